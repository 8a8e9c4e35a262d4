"""The one fitting loop: stopping, timing, progress, history, callbacks and interruption."""

import math
import signal
import threading
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from tqdm.auto import tqdm

from citetopics.data.entries import Values
from citetopics.errors import CitetopicsError, warn
from citetopics.utils.processes import ProcessGroup

_SETTLING_SWEEPS, _SETTLED = 200, 1e-9


class Score(NamedTuple):
    elbo: float
    objective: float
    #: The standard error, where the bound has no closed form and is estimated.
    error: float | None = None


class Stepper(ABC):
    """One method at work on one corpus."""

    #: The bound is evaluated every so many iterations.
    stride = 1
    #: What the progress bar calls the score. A sampler has no bound, and gives its log joint.
    quantity = "bound"
    #: The least number of evaluations that can show that progress has stopped.
    patience = 10
    #: For a method that never lowers the objective, the relative fall that rounding explains.
    rounding: float | None = None
    #: The point estimates that `step` must leave as they are; the loop sets this.
    frozen: frozenset[str] = frozenset()

    @abstractmethod
    def step(self, iteration: int) -> None:
        """One pass over the corpus."""

    @abstractmethod
    def score(self) -> Score: ...

    @abstractmethod
    def values(self) -> Values: ...

    @abstractmethod
    def state(self) -> dict[str, np.ndarray]:
        """All that the next step depends on, to the last bit."""

    @abstractmethod
    def restore(self, state: dict[str, np.ndarray]) -> None: ...

    def notes(self) -> list[str]:
        """What a user should know of how this method treats their model."""
        return []

    def refine(self) -> bool:
        """Progress has stopped. Take smaller steps from now on, or return False to finish."""
        return False


@dataclass
class Run:
    """How far a fit has come. With the stepper's state, it is all that resuming needs."""

    iteration: int = 0
    #: Rows of iteration, seconds, elbo, objective.
    history: list[tuple[int, float, float, float]] = field(default_factory=list)
    error: float | None = None
    #: The row of the history at which the method last changed its way of stepping.
    phase_start: int = 0
    holding: bool = False
    converged: bool = False
    interrupted: bool = False
    #: By the callback.
    stopped: bool = False

    @property
    def ended(self) -> bool:
        return self.converged or self.interrupted or self.stopped


@dataclass(frozen=True)
class Plan:
    max_iterations: int
    tolerance: float
    #: Never updated.
    fixed: frozenset[str] = frozenset()
    #: Not updated until the rest have settled, or half the iterations have gone. Any sooner, and
    #: two topics that go together may not have separated yet.
    held: frozenset[str] = frozenset()
    #: The progress bar's label; None for no bar.
    label: str | None = None
    group: ProcessGroup = field(default_factory=ProcessGroup)
    #: The start is the model's own, so it is not an optimum however little the objective moves.
    fresh: bool = False
    #: Called at each new row of the history, off the clock. True ends the fit.
    watch: Callable[[Run], bool] | None = None


def optimise(
    stepper: Stepper,
    plan: Plan,
    started: float,
    run: Run | None = None,
    checkpoint: Callable[[Run, bool], None] = lambda run, last: None,
) -> Run:
    """Step until the objective settles.

    Args:
        started: the `time.perf_counter` of second zero.
        run: where to resume.
        checkpoint: called between iterations, and told whether that was the last.
    """
    if run is None:
        run = Run(holding=bool(plan.held))
        _record(run, stepper, started)
        started += _watch(run, plan)
    started -= run.history[-1][1] if run.iteration else 0.0
    bar = tqdm(
        desc=plan.label,
        initial=run.iteration,
        total=plan.max_iterations,
        disable=plan.label is None,
        delay=1,
        leave=False,
    )
    with bar, _deferred_interrupt() as interrupt:
        while run.iteration < plan.max_iterations and not run.ended:
            checkpoint(run, False)
            if run.holding and run.iteration >= plan.max_iterations // 2:
                run.holding, run.phase_start = False, len(run.history) - 1
            run.iteration += 1
            stepper.frozen = plan.fixed | plan.held if run.holding else plan.fixed
            stepper.step(run.iteration)
            if run.iteration % stepper.stride == 0:
                _record(run, stepper, started)
                _decide(run, stepper, plan)
                started += _watch(run, plan)
                bar.set_postfix_str(f"{stepper.quantity} {run.history[-1][2]:,.0f}", refresh=False)
            run.interrupted = plan.group.any(interrupt.is_set())
            bar.update()
        checkpoint(run, True)
    # After the checkpoint, so that a resumed run sees the rows that an unbroken one would.
    if run.history[-1][0] < run.iteration:
        _record(run, stepper, started)
        _watch(run, plan)
    return run


Finish = Callable[[Stepper, Plan], None]


def finish(stepper: Stepper, plan: Plan, *resuming: Any) -> None:
    """Optimise as one part of a larger job, which has no use for half of it."""
    if optimise(stepper, plan, time.perf_counter(), *resuming).interrupted:
        raise KeyboardInterrupt


def until_settled(sweep: Callable[[], None], bound: Callable[[], float]) -> None:
    """For new documents, whose own parameters are all that moves."""
    previous = -math.inf
    for number in range(_SETTLING_SWEEPS):
        sweep()
        if number % 5 == 4:
            if abs((now := bound()) - previous) <= _SETTLED * abs(now):
                break
            previous = now


def _record(run: Run, stepper: Stepper, started: float) -> None:
    iteration = run.iteration
    elbo, objective, run.error = stepper.score()
    if not math.isfinite(objective) and (iteration or math.isnan(objective)):
        raise CitetopicsError(
            f"the bound became {objective} at iteration {iteration}: "
            "if the method is SVI, lower learning_rate or the optimizer's lr"
        )
    if run.history and stepper.rounding is not None:
        fall = run.history[-1][3] - objective
        if fall > stepper.rounding * max(abs(objective), 1e3):
            warn(
                f"the objective fell by {fall:.3g} at iteration {iteration}, which it never should"
            )
    run.history.append((iteration, time.perf_counter() - started, elbo, objective))


def _watch(run: Run, plan: Plan) -> float:
    """Returns the seconds that the callback took."""
    if plan.watch is None:
        return 0.0
    before = time.perf_counter()
    run.stopped = plan.group.any(plan.watch(run))
    return time.perf_counter() - before


def _decide(run: Run, stepper: Stepper, plan: Plan) -> None:
    recent = [row[3] for row in run.history[max(run.phase_start, len(run.history) - 3) :]]
    patient = len(run.history) - run.phase_start > stepper.patience
    if plan.fresh and _still_at_the_start(run):
        return
    if run.holding:
        if patient and stalled(recent, plan.tolerance):
            run.holding, run.phase_start = False, len(run.history) - 1
    elif patient and plan.tolerance > 0 and stalled(recent, plan.tolerance):
        run.converged, run.phase_start = not stepper.refine(), len(run.history) - 1


def _still_at_the_start(run: Run) -> bool:
    """Whether the objective creeps, and has gained next to nothing since the first iteration.

    Where absent links outweigh the words, gains shrink for a while before they begin to grow.
    """
    first, previous, last = (run.history[row][3] for row in (1, -2, -1))
    scale = max(abs(last), 1.0)
    return last - first < 1e-4 * scale and last - previous > 1e-12 * scale


def stalled(objectives: list[float], tolerance: float) -> bool:
    """Whether the last relative gain is below the tolerance, and gains are not growing.

    Just after a random start the gains are tiny too, but they grow as the topics separate.
    """
    earlier, previous, last = objectives[-3:]
    scale = max(abs(previous), 1.0)
    gain = last - previous
    return gain < tolerance * scale and gain <= max(previous - earlier, 1e-12 * scale)


@contextmanager
def _deferred_interrupt() -> Iterator[threading.Event]:
    """Let Ctrl-C end the loop between iterations, when the parameters are whole. A second one
    interrupts at once."""
    requested = threading.Event()
    usual = signal.getsignal(signal.SIGINT)
    if threading.current_thread() is not threading.main_thread() or not callable(usual):
        yield requested
        return

    def request(*_: object) -> None:
        requested.set()
        signal.signal(signal.SIGINT, usual)

    signal.signal(signal.SIGINT, request)
    try:
        yield requested
    finally:
        signal.signal(signal.SIGINT, usual)
