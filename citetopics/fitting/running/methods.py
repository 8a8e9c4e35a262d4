"""The methods of `fit`. Each is a small class of its settings, which knows how to start it."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, fields
from typing import Any, ClassVar, NamedTuple

from pyro.optim import PyroOptim

from citetopics.data.entries import Values
from citetopics.errors import CitetopicsError, one_of, positive_number, whole_number
from citetopics.fitting.running.problem import Problem
from citetopics.fitting.running.sampling import as_sampled, chain_starts
from citetopics.inference.cavi.ascent import Ascent, PaperAscent
from citetopics.inference.compiled import schedules
from citetopics.inference.compiled.engine import Engine
from citetopics.inference.exact.ascent import Derived
from citetopics.inference.exact.program import Program
from citetopics.inference.gibbs.sampler import Sampler
from citetopics.inference.loop import Stepper
from citetopics.inference.svi.optimisers import described, name_of
from citetopics.inference.svi.plates import CompiledPlates
from citetopics.inference.svi.steps import ESTIMATORS, LEARNING_RATES, SVISteps

#: Section 4.3.
_PAPER_STOPPING = {"max_iterations": 100, "tolerance": 1e-4}
_PYROS = ("stock", "sampled")
_CHOICES = {
    "schedule": ("sweep", "paper"),
    "backend": ("compiled", "torch"),
    "dtype": ("float64", "float32"),
    "estimator": ESTIMATORS,
}


class Outcome(NamedTuple):
    """What a stepper has reached, and what is left to do once that is gathered into a `Fit`."""

    values: Values
    notes: list[str]
    amend: Callable[[Any], None] = lambda fit: None


@dataclass
class Method(ABC):
    """A setting that is None gets its value from the model or the corpus, in `stepper`."""

    name: ClassVar[str]
    max_iterations: int = 1000
    tolerance: float = 1e-6

    @classmethod
    def defaults(cls, given: dict[str, Any], paper: bool, compiles: bool) -> dict[str, Any]:
        """Those that depend on the preset, or on whether there are kernels to run."""
        return {}

    @abstractmethod
    def stepper(self, problem: Problem, start: Values) -> Stepper: ...

    def outcome(self, stepper: Stepper, problem: Problem) -> Outcome:
        return Outcome(stepper.values(), stepper.notes())

    @property
    def compiled(self) -> bool:
        return False

    def details(self) -> list[str]:
        return []

    def settings(self) -> dict[str, Any]:
        """As a saved fit or a checkpoint records them."""
        return {field.name: getattr(self, field.name) for field in fields(self)}

    @property
    def label(self) -> str:
        return f"{self.name} ({', '.join(self.details())})" if self.details() else self.name

    def departures(self) -> list[str]:
        found = self._unlike_the_printed_updates()
        if self.compiled:
            found.append(f"compiled kernels in {self.settings()['dtype']}")
        if (self.max_iterations, self.tolerance) != tuple(_PAPER_STOPPING.values()):
            found.append(
                f"stops at a gain of {self.tolerance:g} or {self.max_iterations} iterations"
            )
        return found

    def _unlike_the_printed_updates(self) -> list[str]:
        return [f"fitted by {self.label}, not by the printed updates"]


@dataclass
class CAVI(Method):
    name = "cavi"
    schedule: str = "sweep"
    inner_sweeps: int | None = 1
    backend: str = "compiled"
    dtype: str = "float64"

    @classmethod
    def defaults(cls, given: dict[str, Any], paper: bool, compiles: bool) -> dict[str, Any]:
        printed = paper or given.get("schedule") == "paper"
        chosen = _PAPER_STOPPING | {"schedule": "paper"} if printed else {}
        return chosen | {"backend": "compiled" if compiles and not paper else "torch"}

    def __post_init__(self) -> None:
        if self.dtype == "float32" and not self.compiled:
            raise CitetopicsError('dtype="float32" needs the compiled backend')
        if self.schedule == "paper":
            if self.inner_sweeps not in (1, None):
                raise CitetopicsError("inner_sweeps has no place in the paper's schedule")
            self.inner_sweeps = None

    @property
    def compiled(self) -> bool:
        return self.backend == "compiled"

    def details(self) -> list[str]:
        sweeps = "one sweep" if self.inner_sweeps == 1 else f"{self.inner_sweeps} sweeps"
        return [sweeps if self.inner_sweeps else "paper schedule", self.backend]

    def _unlike_the_printed_updates(self) -> list[str]:
        if self.inner_sweeps is None:
            return []
        return [f"{self.details()[0]} for each M-step, not a converged inner loop"]

    def stepper(self, problem: Problem, start: Values) -> Stepper:
        updates = problem.hand_written
        if updates is None:
            raise _not_by_hand(self.name, problem)
        if self.compiled:
            return schedules.BatchSchedule(*_engine(problem, start, self.dtype), self.inner_sweeps)
        if self.inner_sweeps is None:
            return PaperAscent(updates, problem.start(start)[0])
        return Ascent(updates, problem.start(start)[0], self.inner_sweeps)


@dataclass
class SVI(Method):
    name = "svi"
    max_iterations: int = 2000
    tolerance: float = 1e-4
    estimator: str | None = None
    hybrid: bool = False
    learning_rate: float | None = None
    batch_size: int | None = None
    optimizer: PyroOptim | None = None
    #: By default compiled, if any plate can be and the caller has named none of Pyro's estimators.
    backend: str | None = None

    @classmethod
    def defaults(cls, given: dict[str, Any], paper: bool, compiles: bool) -> dict[str, Any]:
        return {"backend": "torch"} if paper else {}

    def __post_init__(self) -> None:
        if self.optimizer and self.learning_rate:
            raise CitetopicsError("learning_rate is for the default Adam: set optimizer's own lr")

    def details(self) -> list[str]:
        own = [name_of(self.optimizer)] if self.optimizer else []
        hybrid = ["hybrid"] if self.hybrid else []
        kernels = ["compiled"] if self.backend == "compiled" and self.estimator != "exact" else []
        return [f"{self.estimator} ELBO", *kernels, *hybrid, *own, *_batches(self.batch_size)]

    def settings(self) -> dict[str, Any]:
        return super().settings() | {"optimizer": self.optimizer and described(self.optimizer)}

    def stepper(self, problem: Problem, start: Values) -> Stepper:
        program, plates = problem.program, self._plates(problem.program)
        if self.backend == "compiled" and not plates:
            raise CitetopicsError(
                'no plate of this model can be compiled for SVI: use backend="torch"'
            )
        self.estimator = self.estimator or program.estimator
        self.backend = "compiled" if plates else "torch"
        values, held = problem.start(start, plates.assignments if plates and self.hybrid else ())
        optimiser = self.optimizer or self.learning_rate or LEARNING_RATES[self.estimator]
        self.learning_rate = None if isinstance(optimiser, PyroOptim) else optimiser
        averaged = program.story.averaged
        if program.refusal or averaged:
            if refusal := program.unfit(self.estimator):
                raise refusal
            program.check_tokens(sampled=self.estimator != "exact")
        if not plates or plates.names != program.story.plates - {"documents"}:
            problem.check_elements()
        if averaged and (self.batch_size or self.hybrid):
            raise CitetopicsError(
                f"SVI takes no batch_size or hybrid here, since site {averaged!r} is "
                'averaged over whole documents: use method="online"'
            )
        hybrid = (problem.hand_written or Derived(program)) if self.hybrid else None
        settings = self.estimator, optimiser, self.batch_size, hybrid
        return SVISteps(program, values, *settings, plates, held)

    def is_compiled(self, program: Program | None) -> bool:
        """Whether kernels will score all of its plates; before it is read, whether they may."""
        if program is None:
            return self.backend == "compiled" or not (self.backend or self.estimator in _PYROS)
        plates = self._plates(program)
        return plates is not None and program.story.plates - {"documents"} <= plates.names

    def _plates(self, program: Program) -> CompiledPlates | None:
        plates = CompiledPlates(program, self.hybrid) if self.is_compiled(None) else None
        return plates if plates and plates.names else None


@dataclass
class Online(Method):
    name = "online"
    max_iterations: int = 20
    tolerance: float = 1e-4
    inner_sweeps: int = 10
    batch_size: int | None = None
    dtype: str = "float32"

    @property
    def compiled(self) -> bool:
        return True

    def details(self) -> list[str]:
        return _batches(self.batch_size)

    def stepper(self, problem: Problem, start: Values) -> Stepper:
        graph = problem.program.graph
        if "words" not in graph.compiled:
            why = graph.opaque.get("words", "the model has none")
            raise CitetopicsError(
                f"online needs the compiled kernel, but the plate 'words' is not compiled, since "
                f'{why}; or use "svi" with a batch_size'
            )
        engine = _engine(problem, start, self.dtype)
        stepper = schedules.OnlineSchedule(*engine, self.inner_sweeps, self.batch_size)
        self.batch_size = stepper.batches.size
        return stepper


@dataclass
class DerivedAscent(Method):
    name = "derived"
    inner_sweeps: int = 1
    #: By default compiled, if any of the model can be.
    backend: str | None = None
    dtype: str = "float64"

    @classmethod
    def defaults(cls, given: dict[str, Any], paper: bool, compiles: bool) -> dict[str, Any]:
        return {"backend": "torch"} if paper else {}

    def __post_init__(self) -> None:
        if self.dtype == "float32" and not self.compiled:
            raise CitetopicsError('dtype="float32" needs the compiled backend')

    @property
    def compiled(self) -> bool:
        return self.backend != "torch"

    def stepper(self, problem: Problem, start: Values) -> Stepper:
        is_asked_for = self.backend or self.dtype == "float32" or problem.data.layout.group.size > 1
        if self.compiled and (is_asked_for or not problem.not_compiled()):
            self.backend = "compiled"
            return schedules.BatchSchedule(*_engine(problem, start, self.dtype), self.inner_sweeps)
        self.backend, why = "torch", problem.not_compiled()
        notes = [f"in torch: everything, since {why}"] if why else []
        return Ascent(problem.derived(), problem.start(start)[0], self.inner_sweeps, notes)


@dataclass
class Gibbs(Method):
    name = "gibbs"
    tolerance: float = 0.0
    draws: int | None = None
    chains: int = 1

    def __post_init__(self) -> None:
        if self.tolerance:
            raise CitetopicsError(
                "gibbs has no bound to converge, so it takes no tolerance: set max_iterations"
            )

    def details(self) -> list[str]:
        return [f"{self.chains} chains"] if self.chains > 1 else []

    def departures(self) -> list[str]:
        return ["sampled by collapsed Gibbs, not fitted by the printed updates"]

    def stepper(self, problem: Problem, start: Values) -> Stepper:
        if problem.data.device != "cpu":
            raise CitetopicsError("gibbs runs on the CPU: leave device out")
        spec, starts = problem.spec, chain_starts(problem, start, self.chains)
        learns = spec.settings["pseudo_count"] == "auto"
        return Sampler(problem.program, starts, self.max_iterations, self.draws, spec.fixed, learns)

    def outcome(self, stepper: Stepper, problem: Problem) -> Outcome:
        assert isinstance(stepper, Sampler)
        pooled = stepper.pooled()
        return Outcome(pooled.values, [], lambda fit: as_sampled(fit, stepper, pooled, problem))


METHODS: dict[str, type[Method]] = {
    kind.name: kind for kind in (CAVI, SVI, Online, DerivedAscent, Gibbs)
}


def configured(name: str, given: dict[str, Any], paper: bool, compiles: bool) -> Method:
    """The method with the settings that are not None."""
    given = {key: _checked(key, value) for key, value in given.items() if value is not None}
    takes = {other: {field.name for field in fields(kind)} for other, kind in METHODS.items()}
    if stray := given.keys() - takes[one_of("method", name, METHODS)]:
        users = [other for other in METHODS if min(stray) in takes[other]]
        raise CitetopicsError(f"{min(stray)} is an option of {' and '.join(users)}, not {name}")
    return METHODS[name](**METHODS[name].defaults(given, paper, compiles) | given)


def _checked(name: str, value: Any) -> Any:
    if name in _CHOICES:
        return one_of(name, value, _CHOICES[name])
    if name in ("tolerance", "learning_rate"):
        return positive_number(name, value, or_zero=name == "tolerance")
    if name == "hybrid":
        return bool(value)
    if name == "optimizer":
        if not isinstance(value, PyroOptim):
            raise CitetopicsError(
                "optimizer must be a Pyro optimiser or scheduler, such as "
                f'pyro.optim.Adam({{"lr": 0.1}}), not a {type(value).__name__}'
            )
        return value
    return whole_number(name, value, 0 if name == "max_iterations" else 1)


def _batches(size: int | None) -> list[str]:
    return [f"batches of {size}"] if size else []


def _not_by_hand(method: str, problem: Problem) -> CitetopicsError:
    fault = f", but {problem.spec.name}'s differ from its Pyro program, since {problem.edit}"
    fault = fault if problem.edit else ""
    return CitetopicsError(f'{method} needs hand-written updates{fault}: use "derived" or "svi"')


def _engine(problem: Problem, start: Values, dtype: str) -> tuple[Engine, bool]:
    """The engine at its start, and whether its assignments are at theirs."""
    if why := problem.not_compiled():
        raise CitetopicsError(
            f"the compiled kernels, which method online needs too, cannot run this model, since "
            f'{why}; or use backend="torch", or "svi" with a batch_size'
        )
    values, held = problem.start(start, problem.program.graph.in_kernel)
    return Engine(problem.program, values, dtype), held
