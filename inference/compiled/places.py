"""Where each element's lookups land in one flat array, for the sampler and for SVI."""

import math
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
import torch
from scipy import sparse

from citetopics.corpus.graph import entry_rows
from citetopics.data.entries import Entries
from citetopics.inference.graph.cells import steps
from citetopics.inference.graph.structure import Group

#: The elements x states whose places are found at once.
_BLOCK = 2**16


class Found(NamedTuple):
    """With the inner site at k and the others in state `outer`, a factor is at
    `first[element, outer, factor] + k * strides[outer, factor]`."""

    first: np.ndarray
    strides: np.ndarray
    counts: np.ndarray


def places_of(
    group: Group,
    inner: str | None,
    elements: Entries | tuple[sparse.csr_array, np.ndarray],
    sources: Sequence[np.ndarray],
) -> Found | None:
    """None if the strides differ from element to element.

    Args:
        inner: a site that only ever indexes a whole axis by itself.
        elements: or a matrix with each document's row of it, which may stay on disk.
        sources: for each lookup, the places of its factors for each of its cells, (cells, factors).
    """
    outer = {site: size for site, size in group.sizes.items() if site != inner}
    # Two values of the inner site are enough to show each stride.
    width = min(2, group.sizes[inner]) if inner else 1
    sizes = outer | ({inner: width} if inner else {})
    outers, factors, done = math.prod(outer.values()), sum(x.shape[1] for x in sources), 0
    if isinstance(elements, Entries):
        size, blocks = elements.size, _slices(elements, _BLOCK // (outers * width) + 1)
    else:
        size = int(np.diff(elements[0].indptr)[elements[1]].sum())
        blocks = _rows(*elements, _BLOCK // (outers * width) + 1)
    first, counts = np.empty((size, outers, factors), np.uint32), np.empty(size)
    strides = np.zeros((outers, factors), np.uint32)
    for entries in blocks:
        parts = []
        for lookup, source in zip(group.lookups, sources, strict=True):
            axes = (steps(lookup, n, sizes, entries).numpy() for n in range(len(lookup.shape)))
            cells = np.broadcast_to(sum(axes), (outers * width, entries.size))
            parts.append(source.take(cells.T, 0).reshape(entries.size, outers, width, -1))
        found = np.concatenate(parts, -1)
        moved = found[:, :, -1] - found[:, :, 0]
        strides = strides if done else moved[0].copy()
        if (moved != strides).any():
            return None
        span = slice(done, done + entries.size)
        first[span], counts[span], done = found[:, :, 0], entries.count.numpy(), span.stop
    return Found(first, strides, counts)


def _slices(entries: Entries, size: int) -> Iterable[Entries]:
    starts = range(0, entries.size * bool(entries.count.any()), size)
    return (entries.take(slice(low, low + size)) for low in starts)  # type: ignore[arg-type]


def _rows(matrix: sparse.csr_array, rows: np.ndarray, size: int) -> Iterator[Entries]:
    ends = np.cumsum(np.diff(matrix.indptr)[rows])
    cuts = np.unique(np.searchsorted(ends, np.arange(0, ends.max(initial=0), size), "right"))
    for low, high in zip(cuts, [*cuts[1:], len(rows)], strict=False):
        block = matrix[rows[low:high]]
        columns = low + entry_rows(block), block.indices.astype(np.int64), 1.0 * block.data
        doc, value, count = map(torch.from_numpy, columns)
        yield Entries(doc, value, count, matrix.shape[1])
