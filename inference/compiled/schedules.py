"""The engine's schedules: batch coordinate ascent, minibatches, and new documents."""

from contextlib import nullcontext

import numpy as np

from citetopics.data.entries import Values
from citetopics.inference.cavi.ascent import PaperAscent
from citetopics.inference.cavi.base import INNER_ITERATIONS, INNER_TOLERANCE
from citetopics.inference.compiled.engine import Engine
from citetopics.inference.compiled.kernels.records import InnerLoop
from citetopics.inference.compiled.minibatches import Minibatches
from citetopics.inference.compiled.shared import Computed
from citetopics.inference.loop import Score, Stepper, until_settled

#: A new document's inference stops when a sweep moves its parameters by less than this in all.
_INFER = InnerLoop(500, scored=False, movement=1e-6)
#: How many times dearer than rewriting a table it is to gather it, and to compute it in torch.
_GATHERED, _COMPUTED = 3, 30


class Schedule(Stepper):
    """`held` is whether the assignments begin at their start, and not at their best."""

    def __init__(self, engine: Engine, held: bool, inner_sweeps: int | None) -> None:
        self.engine, self.held, self.inner_sweeps = engine, held, inner_sweeps

    def score(self) -> Score:
        return self.engine.evaluate(self.held)

    def values(self) -> Values:
        return self.engine.export()

    def state(self) -> dict[str, np.ndarray]:
        return self.engine.state()

    def restore(self, state: dict[str, np.ndarray]) -> None:
        self.engine.restore(state)

    def _end_pass(self, tables: list[str], done: list[str]) -> float:
        engine = self.engine
        rest = [name for name in (*engine.autograd.local, *engine.shared) if name not in done]
        self.held = False
        return engine.maximise(tables, rest, self.frozen - engine.graph.local.keys())


class BatchSchedule(Schedule):
    """The twin of `Ascent`, or with no `inner_sweeps` of `PaperAscent`. The bound comes from the
    E-step's own sums and the M-step's gains, with no further pass."""

    latest: Score | None = None

    def __init__(self, engine: Engine, held: bool, inner_sweeps: int | None) -> None:
        super().__init__(engine, held, inner_sweeps)
        if inner_sweeps is None:
            self.patience = PaperAscent.patience
        # A message's step size is corrected after each step, so one step may lower the bound.
        self.rounding = None if engine.message else 1e-9 if engine.dtype.itemsize == 8 else 1e-5
        self.fell = False

    def step(self, iteration: int) -> None:
        engine, sweeps = self.engine, self.inner_sweeps
        inner = InnerLoop(sweeps) if sweeps else InnerLoop(INNER_ITERATIONS, gain=INNER_TOLERANCE)
        if engine.is_coupled:  # Then all documents sweep in step.
            for _ in range((sweeps or 1) - 1):
                engine.sweep_documents()
            engine.exchange()
            inner = InnerLoop(1)
        visited = engine.sweeps.visit_all(inner, engine.moving)
        score = engine.score(visited + self._end_pass(engine.moving, []))
        before, self.latest = self.latest or score, score
        self.fell = score.objective < before.objective - 1e-7 * abs(before.objective)

    def score(self) -> Score:
        return self.latest or super().score()

    def refine(self) -> bool:
        """A step that lost is no sign of an optimum."""
        return self.fell and self.engine.message is not None


class OnlineSchedule(Schedule):
    """The tables that generate words follow a running average of minibatches' expected counts.

    For a point estimate that is stepwise EM. For a Dirichlet posterior it is the natural-gradient
    SVI of Hoffman, Blei, Wang and Paisley (2013). The rest wait for the end of the pass: a decaying
    average would forget each cited document's text before it came round again, and rewriting all of
    Omega for each batch would make a pass quadratic in the documents.
    """

    patience = 3
    inner_sweeps: int

    def __init__(
        self, engine: Engine, held: bool, inner_sweeps: int, batch_size: int | None
    ) -> None:
        super().__init__(engine, held, inner_sweeps)
        text = [x for x in engine.sweeps.layouts if x.group.plate in ("words", "cited_words")]
        keyed = {name for layout in text for name in layout.keyed} - set(engine.by_document)
        computed = {
            n: engine.parameters_of(n) for n in engine.moving if n in engine.autograd.lookups
        }
        # A parameter moves only when the counts of all the tables that it builds are at hand.
        while late := {
            name
            for name in keyed & computed.keys()
            if any(computed[name] & computed[other] for other in computed.keys() - keyed)
        }:
            keyed -= late
        self.each_batch = [name for name in engine.moving if name in keyed]
        self.each_pass = [name for name in engine.moving if name not in keyed]
        early = {p for name in self.each_batch for p in computed.get(name, ())}
        self.parameters = [name for name in engine.autograd.shared if name in early]
        cost = _COMPUTED if early else 1 if all(x.is_direct for x in text) else _GATHERED
        layout, ranks = engine.program.data.layout, engine.group.size
        self.batches = Minibatches(layout, cost * max(x.table.size for x in text), batch_size)
        for table in (engine.tables[name] for name in self.each_batch):
            table.start_average(self.batches.tokens / (ranks if isinstance(table, Computed) else 1))
        if engine.sweeps.plsa:
            engine.sweeps.plsa.start_refining(
                engine.group.sum(self.batches.lengths[len(layout.rows) :].sum())
            )

    def step(self, iteration: int) -> None:
        engine, inner = self.engine, InnerLoop(self.inner_sweeps, scored=False)
        sweeps = self.inner_sweeps - 1 if engine.is_coupled and not engine.local else 0
        if mixtures := engine.sweeps.mixtures:  # Their shared draws must move before the tables.
            has_own = engine.by_document or any(x.group.assignments for x in mixtures)
            sweeps = max(sweeps, 1) if has_own else 1
        for _ in range(sweeps):
            engine.sweep_documents()
        engine.exchange()
        moving, waiting = (
            [n for n in names if not frozenset() < engine.parameters_of(n) <= self.frozen]
            for names in (self.each_batch, self.each_pass)
        )
        parameters = [name for name in self.parameters if name not in self.frozen]
        for citing, cited, rate, share in self.batches.of(engine.program.data.seed, iteration):
            engine.sweeps.visit(citing, inner, moving + waiting)
            if engine.sweeps.cited:
                engine.sweeps.visit_cited(cited, inner, moving + waiting)
            engine.complete(moving, also=waiting)
            with engine.rates.among(citing) if engine.rates else nullcontext():
                for name in moving:
                    engine.tables[name].blend(1 - rate, rate / share)
            engine.follow(moving, parameters)
        self._end_pass(waiting, self.parameters)


def infer(engine: Engine) -> None:
    """Each document's E-step until it settles, with all that documents share held. With pairs, the
    text comes first, as section 4.2.2 has it, and then the pairs, as section 3.1.2 does."""
    if engine.message:
        engine.evaluate(held=True)
    paired = engine.pairs is not None and len(engine.pairs.pairs) > 0
    apart = not any(layout.factorised for layout in engine.sweeps.citing)
    alone = apart and not (engine.by_document or engine.autograd.local)
    if engine.pairs:
        engine.pairs.offsets[:] = 0.0
    if alone:
        engine.sweeps.visit_all(_INFER, ())
    if engine.pairs:
        engine.pairs.spread()
    if paired or not alone:
        until_settled(engine.sweep_documents, lambda: engine.evaluate().elbo)
