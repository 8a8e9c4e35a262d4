"""The E-step of a graph's groups and local tables, over any of the documents."""

from collections.abc import Collection, Mapping
from itertools import accumulate

import numpy as np

from citetopics.corpus.graph import spans
from citetopics.data.entries import Values
from citetopics.inference.compiled import visits
from citetopics.inference.compiled.cited import Cited
from citetopics.inference.compiled.kernels import documents as kernel
from citetopics.inference.compiled.kernels.records import GROUP, LOCAL, InnerLoop
from citetopics.inference.compiled.layout import KernelLayout
from citetopics.inference.compiled.local import Local
from citetopics.inference.compiled.mixtures import MixtureLayout
from citetopics.inference.compiled.pair_draws import PairDraws
from citetopics.inference.compiled.shared import Shared
from citetopics.inference.compiled.table import aligned_zeros
from citetopics.inference.compiled.workers import Workers
from citetopics.inference.exact.program import Program

#: The most documents in a kernel call; it bounds the memory for ratios and weights.
BLOCK = 4096
#: Each local table starts at a multiple of this, so that a vector never runs into the next.
_ALIGNMENT = 16


class Sweeps:
    """Each visit adds its expected counts to the tables that are `collected`.

    Attributes:
        citing, cited: the groups of the documents that have a theta, and of the targets' text.
        mixtures: those of the first kind that read shared draws, and have a kernel of their own.
        blocks: the first of those documents, in runs that bound the memory of a visit.
    """

    def __init__(
        self,
        program: Program,
        values: Values,
        tables: Mapping[str, Shared],
        local: Mapping[str, Local],
        dtype: np.dtype,
        workers: Workers,
    ) -> None:
        data, self.local, self.workers = program.data, list(local.values()), workers
        index = np.int32 if data.layout.counts.nnz < 2**31 else np.int64
        self._kinds = np.empty(0, dtype), np.empty(0, index)
        sizes = (table.cells + -table.cells % _ALIGNMENT for table in self.local)
        self._starts = np.cumsum([0, *sizes]).tolist()
        starts = dict(zip(local, self._starts, strict=False))
        self.layouts = [
            KernelLayout(group, program, values, tables, starts, self._kinds, workers)
            for group in program.graph.groups
        ]
        self._widest = max((layout.table.width for layout in self.layouts), default=0)
        shape = kernel.ROWS, self._starts[-1] + self._widest, np.dtype(np.float64)
        self._work = [aligned_zeros(*shape) for _ in range(workers.threads)]
        self.cited = [layout for layout in self.layouts if layout.group.plate == "cited_words"]
        self.citing = [layout for layout in self.layouts if layout not in self.cited]
        self.plsa = Cited.of(self.cited[0], tables) if len(self.cited) == 1 else None
        listed = [
            MixtureLayout(group, program, values, tables, self._kinds, workers)
            for group in program.graph.mixtures
            if group.plate != "pairs"
        ]
        paired = (group for group in program.graph.mixtures if group.plate == "pairs")
        self.mixtures: list[MixtureLayout | PairDraws] = [
            *listed,
            *(PairDraws(group, data.pairs, values, tables) for group in paired),
        ]
        self.layouts += listed
        size = data.num_documents - data.layout.num_context
        self.blocks = _blocks([*self.citing, *listed], size)
        self._cited_blocks = _blocks(self.cited, len(self.cited[0].rows) if self.cited else 0)

    def visit_all(self, inner: InnerLoop, collected: Collection[str]) -> float:
        """Returns this process's share of the kernels' terms."""
        total = sum(self.visit(block, inner, collected).sum() for block in self.blocks)
        return total + sum(self.visit_cited(b, inner, collected) for b in self._cited_blocks)

    def visit(self, documents: np.ndarray, inner: InnerLoop, collected: Collection) -> np.ndarray:
        """Returns their terms: a row for each mixture and each citing group, and one for the local
        tables."""
        rows = [mixture.visit(documents, inner.held) for mixture in self.mixtures]
        if rows and not (self.citing or self.local):
            return np.vstack([*rows, np.zeros(len(documents))])
        found = self._visit(self.citing, self.local, documents, inner, collected)
        return np.vstack([*rows, found]) if rows else found

    def visit_cited(self, targets: np.ndarray, inner: InnerLoop, collected: Collection) -> float:
        if self.plsa and not inner.held:
            return self.plsa.visit(targets, inner, collected)
        return self._visit(self.cited, [], targets, inner, collected).sum()

    def _visit(
        self,
        layouts: list[KernelLayout],
        local: list[Local],
        documents: np.ndarray,
        inner: InnerLoop,
        collected: Collection[str],
    ) -> np.ndarray:
        if not (local or any(layout.factorised for layout in layouts)):
            inner = inner._replace(sweeps=min(inner.sweeps, 1))  # A second would change nothing.
        parts = [visits.Visit(layout, documents, inner.held) for layout in layouts]
        scratch = [0, *accumulate(table.scratch for table in local)]
        places = zip(local, self._starts, scratch, strict=False)
        sites = np.array([table.record(*place) for table, *place in places], LOCAL)
        has_factors = any("factors" in part.arrays for part in parts)
        bounds = np.empty((len(layouts) + 1, len(documents)))

        def job(thread: int, low: int, high: int) -> None:
            groups = np.array([part.record(thread, collected) for part in parts], GROUP)
            newton = np.zeros(scratch[-1]) if scratch[-1] else None
            products = np.zeros((6, 2 * self._widest)) if has_factors else None
            space = self._work[thread], newton, products
            kernel.visit(documents, groups, sites, inner, self._kinds, *space, bounds, low, high)

        visits.run(parts, job, self.workers, len(documents), collected, inner.sweeps)
        return bounds


def _blocks(layouts: list[KernelLayout], size: int) -> list[np.ndarray]:
    firsts = sum((layout.firsts[: size + 1] for layout in layouts), np.zeros(size + 1, int))
    return [np.arange(*span) for span in spans(firsts, BLOCK)]
