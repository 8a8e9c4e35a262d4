"""The cited documents' words, where they are PLSA's: a topic from pi, and a document from Omega."""

from collections.abc import Collection, Mapping

import numpy as np

from citetopics.inference.compiled import visits
from citetopics.inference.compiled.kernels import plsa
from citetopics.inference.compiled.kernels.records import InnerLoop
from citetopics.inference.compiled.layout import KernelLayout
from citetopics.inference.compiled.part import Part
from citetopics.inference.compiled.shared import Point, Shared
from citetopics.inference.compiled.table import aligned_zeros, padded
from citetopics.inference.graph.expressions import COLUMN, DRAW


class Cited(Part):
    """Its kernel can refine a document's own column of Omega between sweeps, as online needs."""

    def __init__(self, layout: KernelLayout, pi: Point, omega: Point) -> None:
        self.layout, self.pi, self.omega = layout, pi, omega
        pi.storage.steady = omega.storage.steady = False
        self.link_counts = aligned_zeros(0, layout.table.width, layout.table.dtype)
        self.scale = np.zeros(layout.table.width)

    @staticmethod
    def of(layout: KernelLayout, tables: Mapping[str, Shared]) -> "Cited | None":
        group, found = layout.group, {}
        for lookup in (x for x in group.lookups if x.power == 1 and not x.stacked):
            indices = tuple(index.leaf(DRAW) or index.leaf(COLUMN) for index in lookup.indices)
            table = tables.get(lookup.tables[0])
            if isinstance(table, Point):
                found[indices] = table
        z = next(iter(group.sizes), "")
        is_plsa = layout.is_direct and (len(group.lookups), len(group.sizes), group.scale) == (
            3,
            1,
            1,
        )
        if is_plsa and (z,) in found and (z, "doc") in found and found[z, "doc"].rows == group.size:
            return Cited(layout, found[z,], found[z, "doc"])
        return None

    def visit(self, targets: np.ndarray, inner: InnerLoop, collected: Collection[str]) -> float:
        """Equation 9 for these documents, whose bound it returns."""
        layout, omega = self.layout, self.omega.storage
        targets = targets[layout.firsts[targets + 1] > layout.firsts[targets]]  # Those with text.
        visit = visits.Visit(layout, targets, held=False, by_document=False)
        arrays, sweeps = visit.arrays, inner.sweeps * (self.omega.name in collected)
        sweeps = sweeps if len(self.link_counts) else min(sweeps, 1)
        topic_counts = layout.scratch("topics", len(targets), omega.width)
        pi = padded(self.pi.storage.values[:, 0].clip(1e-30), omega.width)
        words = layout.matrix, layout.table.values, arrays["starts"], arrays["ratios"]
        arguments = (
            *(targets, arrays["rows"], words, pi, omega.values, omega.counts),
            *(self.link_counts, self.omega.pseudo_count, self.scale),
            *(sweeps, inner.scored, arrays["weights"], topic_counts),
        )

        def kernel(thread: int, low: int, high: int) -> float:
            return plsa.visit(*arguments, low, high)

        bound = sum(
            visits.run([visit], kernel, layout.table.workers, len(targets), collected, sweeps)
        )
        if self.pi.name in collected:  # Equation 11's sum.
            self.pi.storage.counts[:, 0] += topic_counts.sum(0, dtype=np.float64)[
                : omega.num_topics
            ]
        return bound

    def start_refining(self, tokens: float) -> None:
        omega = self.omega.storage
        self.link_counts = aligned_zeros(omega.size, omega.width, omega.dtype)
        self.scale[: omega.num_topics] = omega.num_topics / max(tokens, 1)

    def end_pass(self) -> None:
        """Omega's counts are complete."""
        if len(self.link_counts):
            self.link_counts += self.omega.storage.counts
            self.scale[:] = self.omega.storage.scale(
                self.omega.totals, self.omega.pseudo_count + 1e-20
            )

    def state(self) -> dict[str, np.ndarray]:
        names = ("link_counts", "scale") if len(self.link_counts) else ()
        return {f"cited/{name}": getattr(self, name) for name in names}

    def restore(self, saved: Mapping[str, np.ndarray]) -> None:
        """A user's model had no such refinement in version 2."""
        super().restore(self.state() | dict(saved))
