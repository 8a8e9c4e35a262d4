"""Read an observed number in a plate as a lookup in the table of its densities."""

import math
from dataclasses import dataclass, field
from typing import Any

import torch
from torch import Tensor
from torch.distributions import constraints

from citetopics.data.entries import Entries, Values
from citetopics.errors import CitetopicsError
from citetopics.inference.graph import expressions as kinds
from citetopics.inference.graph.cells import states
from citetopics.inference.graph.densities import LIKELIHOODS, Likelihood
from citetopics.inference.graph.expressions import (
    COLUMN,
    DRAW,
    PARAMETER,
    Expression,
    Source,
    evaluate,
)
from citetopics.inference.graph.picks import picks_of, with_picks
from citetopics.inference.graph.statements import Statement
from citetopics.inference.graph.structure import Graph, Lookup, Opaque


@dataclass(frozen=True, eq=False, kw_only=True)
class Density(Lookup):
    """Its indices are discrete sites, and last the `column` that its observation goes by.

    Attributes:
        arguments: those of its distribution, as functions of the sites in `sizes`.
    """

    statement: Statement
    likelihood: Likelihood
    arguments: tuple[Expression, ...]
    column: str
    sizes: dict[str, int] = field(default_factory=dict)

    @property
    def event(self) -> torch.Size:
        site = self.statement
        return site.shape[len(site.shape) - site.event_dims :]

    def logs(self, values: Values, draws: dict[str, Any]) -> Tensor:
        """The natural parameters, whose product with `statistics` is the table's logs.
        -> (statistics, states, cells of an observation)."""
        leaves = (node for part in self.arguments for node in part.walk(set()))
        own, types = states(self.sizes), {x.leaf(DRAW): x.dtype for x in leaves if not x.operands}
        draws = draws | {name: torch.as_tensor(x).to(types[name]) for name, x in own.items()}
        return self.natural([evaluate(part, values, draws) for part in self.arguments])

    def natural(self, arguments: list) -> Tensor:
        shape = math.prod(self.sizes.values()), *self.event
        parts = (torch.as_tensor(x).double() for x in self.likelihood.natural(*arguments))
        return torch.stack([part.expand(shape).reshape(shape[0], -1) for part in parts])

    def statistics(self, keys: Tensor) -> Tensor:
        """For these documents or values. -> (keys, statistics, cells of an observation)."""
        site, entries = self.statement, Entries(keys, keys, torch.ones(len(keys)).double(), 0)
        value = evaluate(site.value, {}, entries=entries).double().reshape(len(keys), -1)
        weight = evaluate(site.weight, {}, entries=entries) if site.scale is None else 1.0
        weight = torch.as_tensor(weight).double().expand(len(keys))[:, None]
        if not ((self.likelihood.support(value) & value.isfinite()) | (weight == 0)).all():
            raise CitetopicsError(
                f"site {site.name!r} observes a value that is missing, or that a "
                f"{site.kind.__name__} cannot give: mask it out, or rescale the values"
            )
        found = torch.stack(self.likelihood.statistics(value), 1) * weight[..., None]
        return found.where(weight[..., None] != 0, 0.0)


def density_of(site: Statement, graph: Graph) -> Density:
    def opaque(reason: str) -> Opaque:
        return Opaque(f"site {site.name!r} is a {site.kind.__name__} {reason}")

    model, likelihood, weight = graph.story.model, LIKELIHOODS[site.kind], site.weight
    picks = {pick.name: pick for pick in picks_of(model, site.plate)}
    arguments = tuple(with_picks(site.arguments[x], picks.values()) for x in likelihood.arguments)
    if not site.observed or len(site.plates) > 1 or site.reads(kinds.ESCAPED, kinds.MEAN):
        raise opaque("that is latent, in a second plate, or follows a value that leaves torch")
    columns = site.value.reads(COLUMN) | (weight.reads(COLUMN) if site.scale is None else set())
    is_given = not any(part.reads(PARAMETER, DRAW, kinds.ALIGNED) for part in (site.value, weight))
    if columns not in ({"doc"}, {"value"}) or not is_given or not site.value.plate:
        raise opaque("whose value or weight goes by more than the document, or the plate's value")
    if (site.scale is None and not weight.plate) or (site.scale is not None and site.scale <= 0):
        raise opaque("with a weight that is not computed from its own element alone")
    sizes, others = {}, set()
    for source in sorted(frozenset().union(*(part.sources for part in arguments))):
        if source.kind in (COLUMN, kinds.ALIGNED, kinds.MIXED):
            raise opaque("whose parameters go by more than the element's discrete sites")
        if source.kind == DRAW and source.name in picks:
            sizes[source.name] = picks[source.name].size
        elif source.kind == DRAW and (drawn := model[source.name]).is_discrete:
            if drawn.plate != site.plate:
                raise opaque("that reads a discrete draw of another plate")
            sizes[source.name] = drawn.size
        else:
            others.add(source)
    column, plate = columns.pop(), str(site.plate)
    indices = [_leaf(DRAW, name, plate) for name in sizes] + [_leaf(COLUMN, column, plate)]
    shape = torch.Size([*sizes.values(), graph.story.extents[plate][column]])
    table = Expression(
        "density", shape, torch.float64, frozenset(others), torch.exp, (arguments, {})
    )
    return Density(
        site.name,
        table,
        tuple(indices),
        "table",
        site.scale if site.scale is not None and math.isfinite(site.scale) else 1.0,
        picks=tuple(pick for name, pick in picks.items() if name in sizes),
        statement=site,
        likelihood=likelihood,
        arguments=arguments,
        column=column,
        sizes=sizes,
    )


def _leaf(kind: str, name: str, plate: str) -> Expression:
    sources = frozenset([Source(kind, name, plate)])
    return Expression(kind, torch.Size([1]), torch.long, sources, plate=plate)


def estimates_of(density: Density, graph: Graph) -> tuple[str, ...]:
    """The point estimates that are its arguments and nothing else, if each state has its own."""
    story, names = graph.story, []
    for key, argument in zip(density.likelihood.arguments, density.arguments, strict=True):
        node = argument.plain
        node = node.operands[0].plain if node.operation == "broadcast" else node
        table, index = node.call[0] if node.operation == "getitem" else (node, ())
        index = index if isinstance(index, tuple) else (index,)
        sites = [part.leaf(DRAW) if isinstance(part, Expression) else None for part in index]
        name = table.leaf(PARAMETER)
        if not name or sites != list(density.sizes) or name in graph.local:
            return ()
        wanted = constraints.real if key.endswith("loc") else constraints.positive
        readers = [site for site in story.statements.values() if name in site.reads(PARAMETER)]
        is_whole = table.shape == (*density.sizes.values(), *density.event)
        is_free = story.parameters[name].constraint is wanted and name not in (
            graph.priors.on or {}
        )
        if not (is_whole and is_free and readers == [density.statement]) or name in names:
            return ()
        names.append(name)
    return tuple(names)
