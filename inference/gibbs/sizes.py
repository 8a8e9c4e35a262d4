"""The memory that the sampler takes, from a graph's sizes alone."""

from typing import NamedTuple

import numpy as np

from citetopics.inference.exact.program import Program
from citetopics.inference.gibbs.axes import Axes
from citetopics.inference.gibbs.layout import inner_site
from citetopics.inference.gibbs.shared import OwnPrior
from citetopics.inference.gibbs.tables import CONSTANT, readable

#: A chain keeps the most, unless they could take more than so many bytes.
_MOST_DRAWS, _LEAST_DRAWS, _FOR_DRAWS = 100, 20, 10**9
#: Bytes for each cell: a chain's table, tally, two windows' sums, and what pooling them takes.
_A_CELL, _A_KEPT_COUNT = 7 * 8, 6


class _Sizes(NamedTuple):
    """In bytes."""

    places: int
    chain: int
    draw: int


def default_draws(program: Program) -> int:
    return int(np.clip(_FOR_DRAWS // max(_sizes(program).draw, 1), _LEAST_DRAWS, _MOST_DRAWS))


def sampler_bytes(program: Program, chains: int, draws: int | None) -> int:
    """The draws count twice, since pooling copies them."""
    sizes = _sizes(program)
    return sizes.places + chains * (
        sizes.chain + 2 * sizes.draw * (draws or default_draws(program))
    )


def _sizes(program: Program) -> _Sizes:
    graph, tables = readable(program.graph)
    axes, lookups = Axes.of(graph, tables), dict.fromkeys(tables, 0)
    places, chain = 0, _A_CELL * sum(table.size for table in tables.values())
    for group in (group for group in graph.groups if not isinstance(group, OwnPrior)):
        matrix, rows = program.data.matrix(group.plate)
        entries, tokens = int(np.diff(matrix.indptr)[rows].sum()), int(matrix.sum(1)[rows].sum())
        outer = group.size // group.sizes.get(inner_site(group, axes) or "", 1)
        places, chain = places + entries * (4 + 8 * outer * len(group.lookups)), chain + 24 * tokens
        for name in (name for lookup in group.lookups for name in lookup.tables):
            lookups[name] += tokens
    kept = (
        min(table.size, lookups[name]) if table.is_collapsed else table.size
        for name, table in tables.items()
        if table.kind != CONSTANT
    )
    return _Sizes(places, chain, _A_KEPT_COUNT * sum(kept))
