"""Which axes of which tables a discrete site runs along, as z runs along the rows of beta."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from citetopics.inference.gibbs.tables import Table, cells_of
from citetopics.inference.graph.expressions import DRAW
from citetopics.inference.graph.structure import Graph, Lookup

#: A table's name in the graph, and one of its axes.
Axis = tuple[str, int]


@dataclass(frozen=True)
class Axes:
    """
    Attributes:
        along: for each lookup, the site that indexes each axis, if one does and nothing else.
        irregular: the sites that index in any other way too, as `authors[doc, x]` does.
    """

    along: dict[str, dict[Axis, str]]
    irregular: set[str]

    @staticmethod
    def of(graph: Graph, tables: Mapping[str, Table]) -> "Axes":
        found = Axes({lookup.site: {} for lookup in graph.lookups}, set())
        for group in graph.groups:
            for lookup in group.lookups:
                for axis, index in enumerate(lookup.indices):
                    site = index.leaf(DRAW) or ""
                    whole = group.sizes.get(site) == lookup.shape[axis]
                    own = _source_axes(lookup, axis, graph, tables) if whole else None
                    if own is None:
                        found.irregular.update(index.reads(DRAW))
                    found.along[lookup.site] |= dict.fromkeys(own or (), site)
        return found

    def of_site(self, site: str) -> list[Axis]:
        return [axis for own in self.along.values() for axis in own if own[axis] == site]


def _source_axes(
    lookup: Lookup, axis: int, graph: Graph, tables: Mapping[str, Table]
) -> list[Axis] | None:
    """Those that one axis of a lookup's table is made of; None if it is cut from several."""
    if not lookup.stacked:
        return [(lookup.tables[0], axis)]
    lines = np.moveaxis(cells_of(lookup, graph), axis, -1).reshape(-1, lookup.shape[axis])
    found, first = [], 0
    for name in lookup.tables:
        table, size = tables[name], lines.shape[1]
        own = lines[(first <= lines[:, 0]) & (lines[:, 0] < first + table.size)] - first
        first += table.size
        if (own == own[:, :1]).all():  # The table is repeated along it.
            continue
        for source, length in enumerate(table.shape):
            step = int(np.prod(table.shape[source + 1 :]))
            from_zero = length == size and not (own[:, 0] // step % size).any()
            if from_zero and (np.diff(own) == step).all():
                found.append((name, source))
                break
        else:
            return None
    return found
