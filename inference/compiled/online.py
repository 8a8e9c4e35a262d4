"""Stepwise EM: the topics follow a running average of minibatches' expected counts."""

import numpy as np

from citetopics.inference.compiled.engine import Engine
from citetopics.inference.compiled.table import aligned_zeros
from citetopics.inference.entries import Values
from citetopics.inference.loop import Score, Stepper
from citetopics.inference.observed import row_sums

#: Batch t has weight (t + DELAY) ** -DECAY.
DELAY, DECAY = 2.0, 0.5
MIN_BATCH = 128
TOLERANCE = 0.0


class Stepwise(Stepper):
    """An iteration is a pass over the corpus in a fresh order.

    Only beta moves with every batch. The other estimates wait for the end of the pass: a decaying
    average would forget each cited document's text before it came round again, and rewriting all of
    Omega for each batch would make a pass quadratic in the documents.
    """

    patience = 3

    def __init__(
        self, engine: Engine, inner_sweeps: int, batch_size: int | None, random_start: bool
    ) -> None:
        self.engine, self.sweeps, self.random_start = engine, inner_sweeps, random_start
        beta, layout = engine.beta, engine.data.layout
        rows = np.append(layout.rows, layout.cited_rows)
        self.lengths = row_sums(layout.counts)[rows]
        sizes = [len(rows), np.diff(layout.counts.indptr)[rows].sum(), self.lengths.sum()]
        documents, entries, self.tokens = engine.total(np.array(sizes, dtype=np.float64))
        # Rewriting beta costs a row for each word, so a batch should have at least as many entries.
        self.batch_size = batch_size or max(MIN_BATCH, int(beta.size * documents / entries))
        self.num_batches = int(np.ceil(documents / self.batch_size))
        self.average = aligned_zeros(beta.size, beta.width, beta.dtype)
        np.multiply(
            beta.values, self.tokens / beta.num_topics, out=self.average, casting="same_kind"
        )
        self.totals = self.average.sum(0, dtype=np.float64)
        self.stepped = False
        if engine.cited:
            omega = engine.cited.omega
            engine.cited.link_counts = aligned_zeros(omega.size, omega.width, omega.dtype)
            engine.cited.scale[: omega.num_topics] = omega.num_topics / max(
                self.lengths[len(layout.rows) :].sum(), 1
            )

    def step(self, iteration: int) -> None:
        engine, num_citing = self.engine, self.engine.data.num_documents
        if engine.pairs:
            engine.pairs.visit()
        order = np.random.default_rng([engine.data.seed, iteration]).permutation(len(self.lengths))
        for number, batch in enumerate(np.array_split(order, self.num_batches)):
            batch.sort()
            citing = batch[batch < num_citing]
            engine.documents.visit(citing, self.sweeps, scored=False)
            if engine.cited:
                engine.cited.visit(batch[len(citing) :] - num_citing, self.sweeps, scored=False)
            self._blend(batch, (iteration - 1) * self.num_batches + number)
        if "omega" in engine.tables:
            self._maximise_omega()
        engine.maximise_rest(engine.moments(), self.frozen)
        self.stepped = True

    def _blend(self, batch: np.ndarray, t: int) -> None:
        engine, beta = self.engine, self.engine.beta
        engine.total(beta.counts)
        totals = beta.totals()
        if totals.sum() > 0:
            rate = (t + DELAY) ** -DECAY
            add = rate * self.tokens / totals.sum()
            self.totals = (1 - rate) * self.totals + add * totals
            beta.blend(self.average, 1 - rate, add, engine.priors.pseudo_count, self.totals)

    def _maximise_omega(self) -> None:
        engine, omega = self.engine, self.engine.tables["omega"]
        engine.total(omega.counts)
        totals = omega.totals()
        if engine.cited:
            engine.cited.scale = omega.scale(totals, engine.priors.pseudo_count + 1e-20)
        omega.maximise(engine.priors.pseudo_count, totals)

    def score(self) -> Score:
        at_random = self.random_start and not self.stepped
        return self.engine.evaluate_random_start() if at_random else self.engine.evaluate()

    def values(self) -> Values:
        return self.engine.export()
