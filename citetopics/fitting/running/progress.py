"""What `fit`'s callback is shown."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
import pyro

from citetopics.errors import CitetopicsError
from citetopics.fitting.using.result import Fit
from citetopics.inference.loop import Run
from citetopics.utils.isolation import isolated


@dataclass(frozen=True)
class Progress:
    """The latest row of a running fit's history, and the seed of its start. A sampler has
    only a `log_joint`, and the other methods only the `elbo` and the `objective`."""

    iteration: int
    seconds: float
    elbo: float | None
    objective: float | None
    log_joint: float | None
    seed: int
    _gather: Callable[[], Fit] = field(repr=False, compare=False)

    def to_fit(self) -> Fit:
        """A copy of the fit as it stands. Call it before the callback returns."""
        return self._gather()


Callback = Callable[[Progress], object]


def watcher(
    callback: Callback, gather: Callable[[Run], Fit], seed: int, samples: bool
) -> Callable[[Run], bool]:
    """The loop's side of a callback: it says whether to stop."""

    def watch(run: Run) -> bool:
        current, store = True, pyro.get_param_store()
        ours = store.get_state()

        def snapshot() -> Fit:
            if not current:
                raise CitetopicsError("the fit has moved on: call to_fit inside the callback")
            with store.scope(ours):
                return gather(run)

        # Whatever the callback draws or stores, the fit goes on as it would have without it.
        with isolated(hash((seed, run.iteration))), store.scope():
            iteration, seconds, elbo, objective = run.history[-1]
            if samples:
                answer = callback(
                    Progress(iteration, seconds, None, None, objective, seed, snapshot)
                )
            else:
                answer = callback(
                    Progress(iteration, seconds, elbo, objective, None, seed, snapshot)
                )
        current = False
        return isinstance(answer, bool | np.bool_) and bool(answer)

    return watch
