"""Discrete draws that many elements share, as the words of a mixture's document share its topic.

The sampler sees such a site in every group that reads it, and in one more for its own prior.
"""

from dataclasses import replace

import numpy as np
import torch

from citetopics.data import Data
from citetopics.errors import CitetopicsError
from citetopics.inference.graph import structure
from citetopics.inference.graph.cells import outside_table
from citetopics.inference.graph.expressions import DRAW, PARAMETER, Expression, Source, evaluate
from citetopics.inference.graph.factors import table_and_index
from citetopics.inference.graph.families import BETA, DIRICHLET
from citetopics.inference.graph.statements import Statement
from citetopics.inference.graph.structure import (
    Assignment,
    Graph,
    Group,
    Lookup,
    Mixture,
    Opaque,
    TableSource,
)


class OwnPrior(Group):
    """The lookup by which a shared site is drawn. Its elements are that site's draws."""

    @property
    def site(self) -> str:
        return self.lookups[0].site


def refusal(site: str, reason: str) -> CitetopicsError:
    return CitetopicsError(
        f"gibbs cannot sample this model, since site {site!r} {reason}: use another method"
    )


def shared_site(group: Group) -> str | None:
    if isinstance(group, Mixture):
        return group.picks[0].site
    return group.site if isinstance(group, OwnPrior) else None


def with_shared_draws(graph: Graph) -> Graph:
    """The same graph, whose `groups` have the mixtures and their sites' priors too."""
    parameters, tables = {}, dict(graph.tables)
    for mixture in graph.mixtures:
        if len(mixture.picks) > 1:
            raise refusal(mixture.lookups[-1].site, "reads two draws that many elements share")
        declared = graph.story.parameters[mixture.shared[0]]
        if not (declared.is_table or declared.is_probability):
            raise refusal(mixture.picks[0].site, "has a guide whose parameter is no probability")
        parameters[mixture.picks[0].site] = mixture.shared[0]
    groups = [*graph.groups, *graph.mixtures]
    for name, parameter in parameters.items():
        site = graph.story.model[name]
        lookup = _lookup(site)
        tables[lookup.tables[0]] = _source(lookup, graph)
        own = Assignment(parameter, (name,), (site.size,))
        groups.append(OwnPrior(site.plate or "", (own,), (lookup,), 1.0))
    return replace(graph, groups=groups, mixtures=[], tables=tables)


def _lookup(site: Statement) -> Lookup:
    try:
        argument, table, index = table_and_index(site)
    except Opaque:
        raise refusal(site.name, "is not drawn from a table") from None
    table = table if index else table.unexpanded  # A plate may have repeated it.
    is_table = len(table.shape) == len(index) + (argument == "table")
    if not is_table or site.scale != 1 or any(part.reads(DRAW, PARAMETER) for part in index):
        raise refusal(site.name, "is not drawn from a table's row that the data choose")
    value = Expression(DRAW, site.shape, torch.long, frozenset([Source(DRAW, site.name)]))
    return Lookup(
        site.name, table, (*index, value), argument, 1.0, (table.leaf(DRAW) or site.name,)
    )


def _source(lookup: Lookup, graph: Graph) -> TableSource:
    name = lookup.table.leaf(DRAW)
    if name is None:
        return TableSource(structure.COMPUTED, ())
    story = graph.story
    readers = {site.name for site in story.statements.values() if name in site.reads(DRAW)}
    block = next((own for own in graph.blocks.values() if own.sites == (name,)), None)
    family = DIRICHLET if lookup.argument == "table" else BETA
    prior, guide = story.model[name], story.guide[name]
    is_plain = block and block.family is family and prior.kind is guide.kind and prior.scale == 1
    is_plain = is_plain and all(x.leaf(PARAMETER) for x in guide.arguments.values())
    if not (block and is_plain) or readers - {name, lookup.site} or lookup.argument == "logits":
        raise refusal(name, "is used in some other way than as a table to look things up in")
    return TableSource(structure.SHARED, block.names[:: -1 if family is BETA else 1])


def first_cells(lookup: Lookup, size: int, data: Data) -> np.ndarray:
    """Where each of a site's draws finds its row in its flattened table."""
    rows = [
        evaluate(x, {}, entries=data.documents).long().expand(size) for x in lookup.indices[:-1]
    ]
    cells = [row.numpy() for row in rows] + [np.zeros(size, np.int64)]
    try:
        return np.ravel_multi_index(cells, lookup.shape)
    except ValueError:
        raise outside_table(lookup.site, lookup.shape) from None
