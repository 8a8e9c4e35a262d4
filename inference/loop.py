"""The one fitting loop: stopping, timing, progress, history and interruption for every method."""

import math
import signal
import threading
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import NamedTuple

from tqdm.auto import tqdm

from citetopics.errors import CitetopicsError, warn
from citetopics.inference.entries import Values

#: Held parameters are freed once the objective's relative gain falls below this.
SEPARATED = 1e-4


class Score(NamedTuple):
    elbo: float
    objective: float
    #: The standard error, where the bound has no closed form and is estimated.
    error: float | None = None


class Stepper(ABC):
    """One method at work on one corpus."""

    #: The bound is evaluated every so many iterations.
    stride = 1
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

    def refine(self) -> bool:
        """Progress has stopped. Take smaller steps from now on, or return False to finish."""
        return False


@dataclass
class Run:
    """How far a fit has come. With the stepper's values, it is all that resuming needs."""

    #: Rows of iteration, seconds, elbo, objective.
    history: list[tuple[int, float, float, float]] = field(default_factory=list)
    error: float | None = None
    #: The row of the history at which the method last changed its way of stepping.
    phase_start: int = 0
    holding: bool = False
    converged: bool = False
    interrupted: bool = False


@dataclass(frozen=True)
class Plan:
    max_iterations: int
    tolerance: float
    #: Never updated.
    fixed: frozenset[str] = frozenset()
    #: Not updated until the topics have separated, or for at most `hold_limit` iterations.
    held: frozenset[str] = frozenset()
    hold_limit: int = 0
    #: The progress bar's label; None for no bar.
    label: str | None = None


def climb(
    stepper: Stepper,
    plan: Plan,
    started: float,
    run: Run | None = None,
    after_score: Callable[[Run], None] | None = None,
) -> Run:
    """Step until the objective settles. `started` is the `time.perf_counter` of second zero."""
    if run is None:
        run = Run(holding=bool(plan.held))
        _record(run, stepper, 0, started)
    iteration = run.history[-1][0]
    bar = tqdm(
        desc=plan.label,
        initial=iteration,
        total=plan.max_iterations,
        disable=plan.label is None,
        delay=1,
        leave=False,
    )
    with bar, _deferred_interrupt() as interrupt:
        while iteration < plan.max_iterations and not (run.converged or run.interrupted):
            if run.holding and iteration >= plan.hold_limit:
                run.holding, run.phase_start = False, len(run.history) - 1
            iteration += 1
            stepper.frozen = plan.fixed | plan.held if run.holding else plan.fixed
            stepper.step(iteration)
            run.interrupted = interrupt.is_set()
            bar.update()
            if (
                iteration % stepper.stride == 0
                or iteration == plan.max_iterations
                or run.interrupted
            ):
                _record(run, stepper, iteration, started)
                _decide(run, stepper, plan)
                bar.set_postfix_str(f"bound {run.history[-1][2]:,.0f}", refresh=False)
                if after_score:
                    after_score(run)
        run.interrupted = interrupt.is_set()
    return run


def finish(stepper: Stepper, plan: Plan) -> None:
    """Climb as one part of a larger job, which has no use for half of it."""
    if climb(stepper, plan, time.perf_counter()).interrupted:
        raise KeyboardInterrupt


def _record(run: Run, stepper: Stepper, iteration: int, started: float) -> None:
    elbo, objective, run.error = stepper.score()
    if not math.isfinite(objective) and (iteration or math.isnan(objective)):
        raise CitetopicsError(
            f"the bound became {objective} at iteration {iteration}: "
            "if the method is SVI, lower learning_rate"
        )
    if run.history and stepper.rounding is not None:
        fall = run.history[-1][3] - objective
        if fall > stepper.rounding * max(abs(objective), 1e3):
            warn(
                f"the objective fell by {fall:.3g} at iteration {iteration}, which it never should"
            )
    run.history.append((iteration, time.perf_counter() - started, elbo, objective))


def _decide(run: Run, stepper: Stepper, plan: Plan) -> None:
    recent = [row[3] for row in run.history[max(run.phase_start, len(run.history) - 3) :]]
    patient = len(run.history) - run.phase_start > stepper.patience
    if run.holding:
        if patient and stalled(recent, SEPARATED):
            run.holding, run.phase_start = False, len(run.history) - 1
    elif patient and plan.tolerance > 0 and stalled(recent, plan.tolerance):
        run.converged, run.phase_start = not stepper.refine(), len(run.history) - 1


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
