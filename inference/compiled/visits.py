"""A visit to some documents: the kernel's E-step on each thread, and the counts that it leaves."""

from collections.abc import Callable, Collection
from typing import Any

import numpy as np

from citetopics.inference.compiled.kernels import cells, multinomial
from citetopics.inference.compiled.kernels.records import FACTOR, GROUP, filled
from citetopics.inference.compiled.layout import KernelLayout
from citetopics.inference.compiled.workers import Workers

#: A document costs about as much as so many of its entries.
_ENTRIES_A_DOCUMENT = 30


class Visit:
    """One group's part in one call of a kernel. It keeps alive what its record points to.

    Args:
        held: whether the assignments stay at their start.
        by_document: whether the lookups on the document's side are ours to make.
    """

    def __init__(
        self, layout: KernelLayout, documents: np.ndarray, held: bool, by_document: bool = True
    ) -> None:
        self.layout, self.documents, group = layout, documents, layout.group
        self.readers = layout.by_document if by_document else []
        size, width = len(documents), layout.table.width
        starts = np.zeros(size + 1, dtype=np.int64)
        (layout.firsts[1:][documents] - layout.firsts[documents]).cumsum(out=starts[1:])
        self.arrays = arrays = {
            "rows": layout.rows[documents],
            "starts": starts,
            "ratios": layout.scratch("ratios", 1, int(starts[-1]))[0],
            "weights": layout.scratch("weights", size, width),
        }
        if self.readers:
            arrays |= {
                name: layout.wide_scratch(name, size, width) for name in ("shared", "states")
            }
        first = next(iter(layout.assignments.values()), None)
        if held and first is not None and not layout.factorised and len(first) == 1:
            arrays |= {"even": first, "key_bounds": layout.key_bounds(first[0])}
        elif group.assignments and (held or layout.factorised):
            factors = np.zeros(len(group.assignments), FACTOR)
            for place, part in enumerate(group.nested):
                values, turn = layout.assignments[part.parameter], group.assignments.index(part)
                step = part.size * (len(values) == layout.firsts[-1])
                factors[place] = filled(FACTOR, size=part.size, values=values, step=step, turn=turn)
            arrays |= {
                "factors": factors,
                "table": layout.logs(),
                "firsts": layout.firsts[documents],
            }

    def record(self, thread: int, collected: Collection[str]) -> tuple:
        layout, in_kernel = self.layout, self.counts_in_kernel(collected)
        counts = layout.table.counts_of(thread) if in_kernel else 0
        factors = len(self.arrays.get("factors", ()))
        return filled(GROUP, layout.fields, **self.arrays, num_factors=factors, table_counts=counts)

    def counts_in_kernel(self, collected: Collection[str]) -> bool:
        return self.layout.factorised and not self.layout.keyed.isdisjoint(collected)

    def begin(self, span: slice) -> None:
        if self.readers:
            self.arrays["shared"][span], self.arrays["states"][span] = 1.0, 0.0
        for _, storage, places, power in self.readers:
            values, product = storage.values.reshape(-1), self.arrays["shared"][span]
            cells.look_up(self.documents[span], places, values, power, product)

    def collect(self, names: Collection[str], thread: int, span: slice, threaded: bool) -> None:
        """Add the counts of those tables that each thread has a copy of, or else of the others."""
        layout, arrays, scale = self.layout, self.arrays, self.layout.group.scale
        for name, storage, places, power in self.readers:
            if name in names and storage.threaded == threaded:
                counts, states = storage.counts_of(thread).reshape(-1), arrays["states"][span]
                cells.credit(
                    self.documents[span], places, storage.divisors, power * scale, states, counts
                )
        has_ratios = "factors" not in arrays and "even" not in arrays
        if has_ratios and layout.table.threaded == threaded and not layout.keyed.isdisjoint(names):
            if scale != 1:
                arrays["ratios"][slice(*arrays["starts"][[span.start, span.stop]])] *= scale
            parts = (arrays[name] for name in ("rows", "starts", "ratios", "weights"))
            table, counts = layout.table.values, layout.table.counts_of(thread)
            table = table[:0] if layout.table.steady else table
            multinomial.scatter(layout.matrix, *parts, table, counts, span.start, span.stop)


def run(
    visits: list[Visit],
    kernel: Callable[[int, int, int], Any],
    workers: Workers,
    size: int,
    collected: Collection[str],
    sweeps: int,
) -> list:
    """Share so many documents among the threads. Returns what `kernel(thread, low, high)` does."""

    def job(thread: int, low: int, high: int) -> Any:
        for visit in visits:
            visit.begin(slice(low, high))
        found = kernel(thread, low, high)
        for visit in visits:
            visit.collect(collected, thread, slice(low, high), True)
        return found

    unshared = (v.counts_in_kernel(collected) and not v.layout.table.threaded for v in visits)
    if workers.threads == 1 or any(unshared):
        found = [job(0, 0, size)]
    else:
        widths = [visit.layout.table.width for visit in visits]
        load = _ENTRIES_A_DOCUMENT * max(widths, default=1) * np.arange(size + 1)
        load += sum(v.arrays["starts"] * width for v, width in zip(visits, widths, strict=True))
        found = workers.each(job, workers.balanced(load), int(load[-1]) * max(sweeps, 1))
    for visit in visits:
        visit.collect(collected, 0, slice(0, size), False)
    return found
