"""Where the kernel finds each number: all tables in one array, and each element's places in it.

The array holds ones, then one over the total of each collapsed row, then count + prior for each
collapsed cell, and then the other tables' probabilities. A lookup is thus always the product of
two of its numbers, a cell's and a row's. A table is stored with the axis of its topics last, so
that an element's weights for all topics are products of a few unbroken runs.
"""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from citetopics.data import Data
from citetopics.inference.compiled.kernels.runs import LANES
from citetopics.inference.compiled.places import Found, places_of
from citetopics.inference.gibbs.axes import Axes
from citetopics.inference.gibbs.kernels import assignments
from citetopics.inference.gibbs.kernels.assignments import Places
from citetopics.inference.gibbs.shared import OwnPrior, first_cells, refusal, shared_site
from citetopics.inference.gibbs.tables import Table, cells_of
from citetopics.inference.graph.cells import outside_table, states
from citetopics.inference.graph.expressions import evaluate
from citetopics.inference.graph.structure import Graph, Group, Lookup, Mixture


class Region(NamedTuple):
    """An array within the one array, stored with `axis` last."""

    start: int
    shape: tuple[int, ...]
    axis: int

    @property
    def stop(self) -> int:
        return self.start + math.prod(self.shape)

    @property
    def stored_shape(self) -> tuple[int, ...]:
        return (*self.shape[: self.axis], *self.shape[self.axis + 1 :], self.shape[self.axis])

    def of(self, array: np.ndarray) -> np.ndarray:
        """A view, in the table's own shape."""
        return self._shaped(array[self.start : self.stop])

    def places(self) -> np.ndarray:
        return self._shaped(np.arange(self.start, self.stop, dtype=np.uint32))

    def _shaped(self, flat: np.ndarray) -> np.ndarray:
        return np.moveaxis(flat.reshape(self.stored_shape), -1, self.axis)


@dataclass(frozen=True)
class Plate:
    """A group's elements. A token's state is two numbers: the joint value of its outer sites, and
    the value of its `inner` site, if it has one that the kernel can run along."""

    group: Group
    inner: str | None
    places: Places
    sweep: Callable
    #: If the inner site is one that tokens share, the number of each token's draw of it.
    draws: np.ndarray | None = None

    @property
    def num_tokens(self) -> int:
        return len(self.places.elements)

    @property
    def num_uniforms(self) -> int:
        return self.num_tokens * (2 if self.sweep is assignments.sweep_products else 1)

    def values(self, site: str, tokens: np.ndarray) -> np.ndarray:
        if site == self.inner:
            return tokens[:, 1]
        outer = {name: size for name, size in self.group.sizes.items() if name != self.inner}
        return states(outer)[site][tokens[:, 0]]


class Layout:
    def __init__(self, graph: Graph, tables: Mapping[str, Table], axes: Axes, data: Data) -> None:
        self.graph, self.tables = graph, tables
        inner = [inner_site(group, axes) for group in graph.groups]
        last = dict(axis for site in filter(None, inner[::-1]) for axis in axes.of_site(site))
        self.size = self.ones = max(n for g in graph.groups for n in (1, *g.sizes.values()))
        self.rows: dict[str, Region] = {}
        self.cells: dict[str, Region] = {}
        for name in (name for name, table in tables.items() if table.is_collapsed):
            self.rows[name] = self._region((*tables[name].shape[:-1], 1), last.get(name, -1))
        self.end_of_rows = self.size
        for name, table in tables.items():
            self.cells[name] = self._region(table.shape, last.get(name, -1))
        self.size += LANES
        #: Whether every table holds its counts, and they can be told from its prior by rounding.
        self.has_whole_counts = len(self.rows) == len(tables) and all(
            x.power % 1 == 0 for x in graph.lookups
        )
        _check_shared(graph, axes)
        self.plates = [
            self._plate(group, site, data) for group, site in zip(graph.groups, inner, strict=True)
        ]

    def _region(self, shape: tuple[int, ...], axis: int) -> Region:
        region = Region(self.size, shape, axis % len(shape))
        self.size = region.stop
        return region

    def _plate(self, group: Group, inner: str | None, data: Data) -> Plate:
        sources = [self._sources(lookup) for lookup in group.lookups]
        found, draws = self._found(group, inner, sources, data)
        if found is None and draws is not None:
            raise refusal(str(inner), "picks from tables that differ from element to element")
        if found is None:
            return self._plate(group, None, data)
        first, strides, repeats = found
        powers, gains = np.zeros((2, *strides.shape))
        powers[:, ::2] = [lookup.power for lookup in group.lookups]
        is_collapsed = [lookup.tables[0] in self.rows for lookup in group.lookups]
        gains[:, ::2] = gains[:, 1::2] = powers[:, ::2] * is_collapsed
        elements = np.arange(len(repeats), dtype=np.uint32).repeat(repeats.astype(np.int64))
        size = group.sizes[inner] if inner else 1
        places = Places(first, strides, gains, powers, elements, size, (0, 0, 0))
        if draws is not None:
            return Plate(
                group, inner, places._replace(size=1), assignments.sweep_any, draws[elements]
            )
        read = [name for lookup in group.lookups for name in lookup.tables if name in self.rows]
        if len(set(read)) < len(read) or (powers[:, ::2] != 1).any() or strides.max() > 1:
            return Plate(group, inner, places, assignments.sweep_any)
        sweep = assignments.sweep_one_site if len(strides) == 1 else assignments.sweep_products
        return Plate(group, inner, _runs_first(places), sweep)

    def _found(
        self, group: Group, inner: str | None, sources: list[np.ndarray], data: Data
    ) -> tuple[Found | None, np.ndarray | None]:
        """The places, and each element's draw of any shared site."""
        if isinstance(group, OwnPrior):
            size = self.graph.story.model[group.site].shape.numel()
            cells = first_cells(group.lookups[0], size, data)
            strides = sources[0][min(1, group.size - 1)] - sources[0][0]
            return Found(sources[0][cells, None], strides[None], np.ones(size)), np.arange(size)
        found = places_of(group, inner, data.matrix(group.plate), sources)
        if not isinstance(group, Mixture):
            return found, None
        entries = data.entries(group.plate)
        draws = evaluate(group.picks[0].index, {}, entries=entries).numpy()
        size = self.graph.story.model[group.picks[0].site].shape.numel()
        if draws.min() < 0 or draws.max() >= size:
            raise outside_table(group.picks[0].site, (size,))
        return found, draws

    def _sources(self, lookup: Lookup) -> np.ndarray:
        """The places of the cell and the row of each of a lookup's cells. -> (cells, 2)."""
        parts = []
        for name in lookup.tables:
            cells = self.cells[name].places()
            rows = self.rows[name].places() if name in self.rows else np.uint32(0)
            parts.append(np.stack(np.broadcast_arrays(cells, rows), -1).reshape(-1, 2))
        return (
            np.vstack(parts)[cells_of(lookup, self.graph).ravel()] if lookup.stacked else parts[0]
        )


def _runs_first(places: Places) -> Places:
    """In the order that the kernels of plain products want. The ones fill any gaps."""
    varies, is_cell = places.strides > 0, places.powers > 0
    kinds = varies & is_cell, varies & ~is_cell, ~varies & is_cell, ~varies & ~is_cell
    most = [int(kind.sum(1).max()) for kind in kinds]
    runs, others = max(most[0], most[1] + 1, 2), max(most[2:])
    starts = np.cumsum([0, runs, runs - 1, others, others])
    first = np.zeros((*places.first.shape[:2], starts[-1]), np.uint32)
    strides = np.zeros(first.shape[1:], np.uint32)
    gains, powers = np.zeros((2, *strides.shape))
    for outer in range(len(strides)):
        for kind, start in zip(kinds, starts, strict=False):
            (old,) = kind[outer].nonzero()
            # The last cell is fetched ahead of time, so it is the one that jumps about most.
            old = sorted(
                old, key=lambda n: np.count_nonzero(np.diff(places.first[:1000, outer, n]))
            )
            new = slice(start, start + len(old))
            first[:, outer, new] = places.first[:, outer, old]
            strides[outer, new], gains[outer, new] = (
                places.strides[outer, old],
                places.gains[outer, old],
            )
            powers[outer, new] = places.powers[outer, old]
    return Places(first, strides, gains, powers, places.elements, places.size, (0,) * starts[2])


def _check_shared(graph: Graph, axes: Axes) -> None:
    """The kernel tries all of a shared site's values at once, so each needs cells of its own."""
    for site in filter(None, map(shared_site, graph.groups)):
        lookups = [x for group in graph.groups if shared_site(group) == site for x in group.lookups]
        own = axes.of_site(site)
        alike = all(
            axes.along[x.site].get(a) == site for x in lookups for a in own if a[0] in x.tables
        )
        if site in axes.irregular or not alike:
            raise refusal(
                site, "is shared, and does not simply number an axis of each of its tables"
            )


def inner_site(group: Group, axes: Axes) -> str | None:
    if site := shared_site(group):
        return site
    regular = [site for site, size in group.sizes.items() if size > 1]
    regular = [site for site in regular if site not in axes.irregular]
    return max(regular, key=group.sizes.__getitem__, default=None)
