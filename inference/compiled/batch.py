"""Batch coordinate ascent on the kernels: the twin of `Ascent` over the hand-written updates."""

from citetopics.inference.compiled.engine import Engine
from citetopics.inference.entries import Values
from citetopics.inference.loop import Score, Stepper


class CompiledAscent(Stepper):
    """The bound comes from the E-step's own sums and the M-step's gains, with no further pass."""

    def __init__(self, engine: Engine, inner_sweeps: int, random_start: bool) -> None:
        self.engine, self.inner_sweeps, self.random_start = engine, inner_sweeps, random_start
        self.rounding = 1e-9 if engine.beta.dtype.itemsize == 8 else 1e-5
        self.latest: Score | None = None

    def step(self, iteration: int) -> None:
        engine, sweeps = self.engine, self.inner_sweeps
        if engine.pairs:
            for _ in range(sweeps - 1):  # Pairs tie the documents together, so sweeps go in step.
                engine.pairs.visit()
                engine.visit_all(1)
            if sweeps > 1:
                engine.beta.counts[:] = 0.0
            engine.pairs.visit()
        bound = engine.visit_all(1 if engine.pairs else sweeps)
        bound += sum(engine.maximise_table(name, self.frozen) for name in engine.tables)
        moments = engine.moments()
        bound += engine.maximise_rest(moments, self.frozen)
        self.latest = engine.score(bound, moments)

    def score(self) -> Score:
        if self.latest is not None:
            return self.latest
        return self.engine.evaluate_random_start() if self.random_start else self.engine.evaluate()

    def values(self) -> Values:
        return self.engine.export()
