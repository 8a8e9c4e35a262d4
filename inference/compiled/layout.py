"""A plate's tied sites on one corpus, as the documents' kernel reads them."""

import math
from collections.abc import Collection, Mapping
from functools import cached_property
from typing import NamedTuple

import numpy as np
import torch
from scipy import special

from citetopics.data.entries import Values
from citetopics.data.plates import MEAN_ASSIGNMENT
from citetopics.inference.compiled.indexing import Cells, index
from citetopics.inference.compiled.kernels import cells
from citetopics.inference.compiled.kernels.records import addressed
from citetopics.inference.compiled.part import Part
from citetopics.inference.compiled.shared import Shared
from citetopics.inference.compiled.table import Scratch, Table, as_arrays
from citetopics.inference.compiled.workers import Workers
from citetopics.inference.exact.program import Program
from citetopics.inference.graph.cells import states
from citetopics.inference.graph.structure import Group, Lookup
from citetopics.inference.graph.tables import own_tables, stacked_cells


class Reader(NamedTuple):
    """One lookup's way into one table, as the functions of `kernels.cells` take it."""

    name: str
    storage: Table
    places: tuple
    power: float


class KernelLayout(Part):
    """`starts` is where each local table begins among a document's cells.

    Attributes:
        table: keys x states. It is the model's own table where that has this layout, as beta has.
        assignments: each factor's probabilities, with one row if the elements' are not kept.
    """

    def __init__(
        self,
        group: Group,
        program: Program,
        values: Values,
        tables: Mapping[str, Shared],
        starts: Mapping[str, int],
        kinds: tuple[np.ndarray, np.ndarray],
        workers: Workers,
    ) -> None:
        indexing, dtype = index(group, program.data), kinds[0].dtype
        self.group, self.rows, found = (
            group,
            indexing.rows.astype(np.int64, copy=False),
            indexing.cells,
        )
        self.matrix = as_arrays(indexing.matrix, kinds[1].dtype)
        self.firsts = np.append(0, np.cumsum(np.diff(self.matrix[0])[self.rows]))
        self.factorised = len(group.assignments) > 1
        self.assignments = _assignments(group, values)
        self._coins = {name for name in self.assignments if values[name].dim() == 1}
        self._held: np.ndarray | None = None
        self.scratch, self.wide_scratch = Scratch(dtype), Scratch(np.dtype(np.float64))

        local = [x for x in group.lookups if x.tables[0] in starts]
        places = [_own_cells(x, starts, program)[found[x.site].offset] for x in local]
        self.cells = np.array(places, dtype=np.uint32).reshape(len(local), group.size)
        self.powers = np.array([lookup.power for lookup in local], dtype=np.float64)
        is_a_run = self.powers.tolist() == [1] and (np.diff(places[0]) == 1).all()
        self.run = int(places[0][0]) if is_a_run else -1

        keyed = [x for x in group.lookups if found[x.site].by_key and x not in local]
        self.by_document = [
            _by_document(x.tables[0], tables, found[x.site], x.power)
            for x in group.lookups
            if x not in local and x not in keyed
        ]
        if program.story.averaged in group.sizes:  # The message to its words is one more lookup.
            topic = states(group.sizes)[program.story.averaged]
            own = Cells(
                program.data.num_topics * np.arange(len(self.rows))[:, None], 0 * topic, topic
            )
            self.by_document.append(_by_document(MEAN_ASSIGNMENT, tables, own, 1 / group.scale))

        self.keyed = {name for lookup in keyed for name in lookup.tables}
        self.by_key: list[Reader] = []
        keys, first = indexing.matrix.shape[1], keyed[0] if len(keyed) == 1 else None
        plain = first and first.power == 1 and not (first.stacked or self.factorised)
        self.is_direct = bool(
            first and plain and _is_transposed(found[first.site], tables[first.tables[0]], keys)
        )
        if first and self.is_direct:
            self.table = tables[first.tables[0]].storage
            return
        self.table = Table(torch.ones(()).expand(group.size, max(keys, 1)), dtype, workers)
        self.table.steady = not self.factorised
        for lookup in keyed:
            self._read_by_key(lookup, found[lookup.site], keys, tables, program)
        self.gather()

    def _read_by_key(
        self,
        lookup: Lookup,
        found: Cells,
        keys: int,
        tables: Mapping[str, Shared],
        program: Program,
    ) -> None:
        size, low = self.group.size, 0
        flat = np.broadcast_to(found.rows[:, found.column] + found.offset, (keys, size)).ravel()
        flat = stacked_cells(lookup, program.graph).numpy()[flat] if lookup.stacked else flat
        for name in lookup.tables:
            table = tables[name]
            (chosen,) = np.nonzero((flat >= low) & (flat < low + table.shape.numel()))
            targets = (chosen // size * self.table.width + chosen % size).astype(np.uint32)
            moves = targets, table.cells(flat[chosen] - low)
            self.by_key.append(Reader(name, table.storage, moves, lookup.power))
            low += table.shape.numel()

    def gather(self) -> None:
        """Bring the keys' table up to date with the model's."""
        if self.is_direct:
            return
        values = self.table.values
        values[:, : self.group.size] = 1.0
        for reader in self.by_key:
            source = reader.storage.values.reshape(-1)
            cells.gather(*reader.places, source, reader.power, values.reshape(-1))
        if len(self.by_key) > 1 or any(reader.power != 1 for reader in self.by_key):
            own = values[:, : self.group.size]
            np.maximum(own, self.table.floor, out=own)
        self._logs = self._take_logs() if self.factorised else None

    def fold(self, names: Collection[str]) -> None:
        """Pass the keys' counts on to these of the model's tables."""
        if self.is_direct:
            return
        self.table.complete()
        gathered = self.table.counts.reshape(-1)
        for reader in (reader for reader in self.by_key if reader.name in names):
            counts = reader.storage.counts.reshape(-1)
            cells.fold(*reader.places, reader.storage.divisors, reader.power, gathered, counts)
        gathered[:] = 0.0

    @cached_property
    def fields(self) -> dict:
        """Those of its `GROUP` record that are the same at every visit."""
        (indptr, indices, counts), table = self.matrix, self.table
        matrix = addressed(indptr=indptr, indices=indices, counts=counts, entries=len(indices))
        keys = addressed(table=table.values, keys=table.size, width=table.width)
        local = addressed(cells=self.cells, powers=self.powers, lookups=len(self.powers))
        return (
            matrix
            | keys
            | local
            | {"run": self.run, "size": self.group.size, "scale": self.group.scale}
        )

    def logs(self) -> np.ndarray:
        """Of the keys' table."""
        return self._logs if self.factorised else self._take_logs()  # type: ignore[return-value]

    def _take_logs(self) -> np.ndarray:
        return np.log(self.table.values.clip(self.table.floor))

    def key_bounds(self, q: np.ndarray) -> np.ndarray:
        """E[log of each key's lookups - log q], for elements whose states all have this q."""
        if self._held is None:  # Only a start is held, so the table cannot have changed.
            self._held = self._take_logs()[:, : len(q)] @ q + special.entr(q).sum()
        return self._held

    def state(self) -> dict[str, np.ndarray]:
        """Of the factors that are read before they are updated. A Bernoulli's is its ones'."""
        kept = list(self.assignments.items())[1:]
        return {name: rows[:, 1] if name in self._coins else rows for name, rows in kept}

    def restored(self) -> None:
        for name in self._coins & self.state().keys():
            self.assignments[name][:, 0] = 1 - self.assignments[name][:, 1]

    def impossible(self) -> np.ndarray:
        """The documents with an element that no state can give, which the floor has hidden."""
        unlikely = self.table.values.max(1) <= 2 * self.table.floor
        (entries,) = unlikely[self.matrix[1]].nonzero()
        return np.flatnonzero(
            np.isin(self.rows, np.searchsorted(self.matrix[0], entries, "right") - 1)
        )


def _own_cells(lookup: Lookup, starts: Mapping[str, int], program: Program) -> np.ndarray:
    """Where each cell of a document's row of the lookup's table lies among its local cells."""
    names = own_tables(lookup)
    if len(names) == 1:
        return starts[names[0]] + np.arange(math.prod(lookup.shape[1:]))
    sizes = (program.story.model[name].shape[-1] for name in names)
    return np.hstack([starts[name] + np.arange(n) for name, n in zip(names, sizes, strict=True)])


def _assignments(group: Group, values: Values) -> dict[str, np.ndarray]:
    """The first is updated before it is read, so it needs its rows only if they start apart."""
    found = {}
    for number, part in enumerate(group.assignments):
        start = values[part.parameter]
        start = start if number or start.stride(0) else start[:1]
        start = start if start.dim() == 2 else torch.stack([1 - start, start], -1)
        found[part.parameter] = start.numpy().copy(order="C")
    return found


def _by_document(name: str, tables: Mapping[str, Shared], found: Cells, power: float) -> Reader:
    table = tables[name]
    places = table.cells(found.rows), found.column.astype(np.uint32), table.cells(found.offset)
    return Reader(name, table.storage, places, power)


def _is_transposed(found: Cells, table: Shared, keys: int) -> bool:
    """Whether key v in state j reads the table's cell (j, v)."""
    size = table.storage.size
    by_state = np.array_equal(found.offset, size * np.arange(table.rows))
    return by_state and np.array_equal(found.rows, np.arange(keys)[:, None]) and keys <= size
