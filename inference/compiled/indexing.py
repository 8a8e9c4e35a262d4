"""Where each element's lookups land in their tables, found a block of documents at a time.

A lookup is on the document's side if it reads nothing else of an element. Otherwise it goes by the
element's *key*: its value, or a number for each distinct set of such lookups.
"""

import math
from dataclasses import dataclass

import numpy as np
import pandas as pd
import torch
from scipy import sparse

from citetopics.corpus import graph
from citetopics.data import Data
from citetopics.data.entries import Entries
from citetopics.inference.graph.cells import states, steps
from citetopics.inference.graph.expressions import COLUMN, DRAW
from citetopics.inference.graph.structure import Group, Lookup


@dataclass
class Cells:
    """In joint state j, document or key r reads cell `rows[r, column[j]] + offset[j]` of the
    flattened table. `rows` has one row if they all read the same."""

    rows: np.ndarray
    column: np.ndarray
    offset: np.ndarray
    by_key: bool = False


@dataclass(frozen=True)
class Indexing:
    #: Counts by document and key, and each document's row of them.
    matrix: sparse.csr_array
    rows: np.ndarray
    cells: dict[str, Cells]


def index(group: Group, data: Data) -> Indexing:
    matrix, rows = data.matrix(group.plate)
    cells, values, renumbers = {}, states(group.sizes), False
    for lookup in group.lookups:
        offset, column = np.zeros((2, group.size), dtype=np.int64)
        for axis in (n for n, part in enumerate(lookup.indices) if not part.reads(COLUMN)):
            offset += steps(lookup, axis, group.sizes, None)[:, 0].numpy()
        for site, size in _varying(lookup, group).items():
            column = column * size + values[site]
        by_key, axes = bool(lookup.columns - {"doc"}), _by_element(lookup)
        size = matrix.shape[1] if by_key else len(rows)
        plain = all(lookup.indices[n].leaf(COLUMN) and lookup.shape[n] >= size for n in axes)
        stride = sum(math.prod(lookup.shape[axis + 1 :]) for axis in axes)
        own = stride * np.arange(size if stride else 1)[:, None]
        if by_key:
            renumbers |= not plain or lookup.columns != {"value"}
        elif not plain:  # A document without elements may have no place in the table.
            (documents,) = np.diff(matrix.indptr)[rows].nonzero()
            own = np.zeros((size, column.max() + 1), np.int64)
            own[documents] = _places(lookup, group, documents, 0 * documents, 1 + 0 * documents)
        cells[lookup.site] = Cells(own, column, offset, by_key or lookup.stacked)
    if renumbers:
        matrix, rows = _by_keys(group, cells, matrix, rows), np.arange(len(rows))
    return Indexing(matrix, rows, cells)


def _by_element(lookup: Lookup) -> list[int]:
    return [axis for axis, part in enumerate(lookup.indices) if part.reads(COLUMN)]


def _varying(lookup: Lookup, group: Group) -> dict[str, int]:
    """The discrete sites that are read together with the element, and their numbers of values."""
    reads = {site for axis in _by_element(lookup) for site in lookup.indices[axis].reads(DRAW)}
    return {site: size for site, size in group.sizes.items() if site in reads}


def _places(lookup: Lookup, group: Group, *columns: np.ndarray) -> np.ndarray:
    """For elements with these documents, values and counts. -> (elements, varying states)."""
    doc, value, count = (torch.tensor(column) for column in columns)
    entries, sizes = Entries(doc.long(), value.long(), count.double(), 0), _varying(lookup, group)
    return sum(steps(lookup, axis, sizes, entries).numpy() for axis in _by_element(lookup)).T  # type: ignore[union-attr]


def _by_keys(
    group: Group, cells: dict[str, Cells], matrix: sparse.csr_array, rows: np.ndarray
) -> sparse.csr_array:
    """The counts by key, whose places go into `cells`."""
    keyed = [lookup for lookup in group.lookups if lookup.columns - {"doc"}]
    widths = [cells[lookup.site].column.max() + 1 for lookup in keyed]
    starts = np.append(0, np.cumsum(np.diff(matrix.indptr)[rows]))
    keys, counts = np.empty((2, starts[-1]), dtype=np.int32)
    distinct = [np.zeros((0, sum(widths)), dtype=np.int64)]
    for low, high in graph.spans(starts, len(rows)):
        if starts[high] > starts[low]:
            block, span = matrix[rows[low:high]], slice(starts[low], starts[high])
            columns = low + graph.entry_rows(block), block.indices, block.data
            numbers, own = _numbered(np.hstack([_places(x, group, *columns) for x in keyed]))
            keys[span], counts[span] = numbers + sum(map(len, distinct)), block.data
            distinct.append(own)
    numbers, table = _numbered(np.vstack(distinct))
    table = table if len(table) else np.zeros((1, table.shape[1]), dtype=np.int64)
    for lookup, part in zip(keyed, np.hsplit(table, np.cumsum(widths)[:-1]), strict=True):
        cells[lookup.site].rows = part
    return sparse.csr_array(
        (counts, numbers[keys].astype(np.int32), starts), (len(rows), len(table))
    )


def _numbered(table: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A number for each row, equal for equal rows, and the row that each number stands for."""
    numbers = np.zeros(len(table), dtype=np.int64)
    for column in table.T:
        numbers = pd.factorize(numbers * (column.max(initial=0) + 1) + column)[0]
    distinct = np.zeros((numbers.max(initial=-1) + 1, table.shape[1]), dtype=np.int64)
    distinct[numbers] = table
    return numbers, distinct
