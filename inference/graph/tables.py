"""Where the tables that a model looks up come from, and which of them need no autograd."""

from dataclasses import replace

import pyro.distributions as dist
import torch
from torch.distributions import constraints

from citetopics.inference import priors
from citetopics.inference.graph.conjugacy import lower_bound
from citetopics.inference.graph.expressions import (
    COLUMN,
    DRAW,
    ESCAPED,
    MEAN,
    PARAMETER,
    Expression,
    evaluate,
)
from citetopics.inference.graph.factors import leave_pairs
from citetopics.inference.graph.families import BETA, DIRICHLET, GAMMA, NORMAL
from citetopics.inference.graph.observations import Density, estimates_of
from citetopics.inference.graph.rates import rates_of, side_by_side
from citetopics.inference.graph.rules import MOVES
from citetopics.inference.graph.statements import Statement
from citetopics.inference.graph.structure import (
    COMPUTED,
    ESTIMATED,
    LOCAL,
    POINT,
    SHARED,
    TABLE,
    Block,
    Graph,
    Group,
    Lookup,
    Mixture,
    Rate,
    TableSource,
)


def add_tables(graph: Graph) -> None:
    """A variable needs no autograd if all that reads it, beyond its prior, is plain lookups."""
    graph.rates = rates_of(graph)
    tables = _native(graph)
    if graph.pairs and _kind(graph.pairs.theta, tables) != LOCAL:
        leave_pairs(graph)
        tables = _native(graph)
    while left := [rate for rate in graph.rates if not _has_tables(rate, tables)]:
        graph.rates = [rate for rate in graph.rates if rate not in left]
        tables = _native(graph)
    computed: dict[tuple[Expression, str], str] = {}

    def placed(lookup: Lookup) -> Lookup:
        if isinstance(lookup, Density) and (estimates := estimates_of(lookup, graph)):
            graph.tables[lookup.site] = TableSource(ESTIMATED, estimates)
            return replace(lookup, tables=(lookup.site,))
        names = tuple(name for name in tables if name in lookup.table.reads(PARAMETER, DRAW))
        if names and tables[names[0]].kind != COMPUTED:
            return replace(lookup, tables=names, stacked=not _is_direct(lookup, graph))
        name = computed.setdefault((lookup.table.plain, lookup.argument), lookup.site)
        read = lookup.table.reads(PARAMETER)  # Though it be detached.
        held = (n for n, b in graph.blocks.items() if ("model", name) in b.terms or n in read)
        discrete = {*graph.assignments, *graph.shared_draws}
        graph.tables[name] = TableSource(COMPUTED, tuple(n for n in held if n not in discrete))
        return replace(lookup, tables=(name,))

    graph.tables = dict(tables)
    graph.groups = [replace(g, lookups=tuple(map(placed, g.lookups))) for g in graph.groups]
    graph.mixtures = [replace(g, lookups=tuple(map(placed, g.lookups))) for g in graph.mixtures]


def _kind(name: str, tables: dict[str, TableSource]) -> str:
    return tables[name].kind if name in tables else COMPUTED


def _has_tables(rate: Rate, tables: dict[str, TableSource]) -> bool:
    kinds = ((_kind(left, tables), _kind(right, tables)) for left, right, _ in rate.terms)
    return all(pair == (LOCAL, SHARED) for pair in kinds)


def _native(graph: Graph) -> dict[str, TableSource]:
    story, tables = graph.story, {}
    uses = {x.site: (group, x) for group in graph.all_groups for x in group.lookups}
    readers: dict[str, list[Lookup]] = {}
    for block in dict.fromkeys(graph.blocks.values()):
        name = block.sites[0] if block.family else block.names[0]
        kind = DRAW if block.family else PARAMETER
        sites = [s for s in story.statements.values() if name in s.reads(kind)]
        sites = [s for s in sites if not (block.family and s.name == name)]
        paired = graph.pairs and graph.pairs.theta == name and block.family is DIRICHLET
        sites = [s for s in sites if not (paired and s.plate == "pairs")]
        if block.family is GAMMA:  # Its kernel has a place in the rates, and nowhere else.
            own = (story.matrices[rate.site] for rate in graph.rates)
            rated = {site for x in own for site in (x.site, x.assignment, x.token)}
            is_rated = all(site.name in rated for site in sites)
            sites = [site for site in sites if is_rated and site.name not in story.matrices]
        if any(
            s.plate == "pairs" and uses[s.name][1].argument == "table"
            for s in sites
            if s.name in uses
        ):
            continue  # `PairDraws` reads one table whole.
        if not (sites or paired) or not all(s.name in uses for s in sites):
            continue
        readers[name] = [uses[site.name][1] for site in sites]
        if block.form == TABLE and name not in graph.local:
            tables[name] = TableSource(POINT, block.names)
        elif block.family and _is_plain(block, graph):
            is_own = story.model[name].plate and all(_is_own(*uses[s.name], graph) for s in sites)
            order = -1 if block.family is BETA else 1
            if is_own:
                prior = _closed_prior(story.model[name], graph)
                tables[name] = TableSource(LOCAL, block.names[::order], prior)
            elif block.family is not NORMAL and not (
                block.family is GAMMA and story.model[name].plate
            ):
                tables[name] = TableSource(SHARED, block.names[::order])
    while lost := [n for n in tables if not all(_is_of(x, tables, graph) for x in readers[n])]:
        tables = {name: table for name, table in tables.items() if name not in lost}
    return tables


def _is_plain(block: Block, graph: Graph) -> bool:
    """Whether a draw's prior and guide are as its kernel has them."""
    site, guide = (own[block.sites[0]] for own in (graph.story.model, graph.story.guide))
    parameters = [graph.story.parameters[name] for name in block.names]
    rows = site.plate == "documents" and len(site.plates) == 1 if site.plate else True
    fixed_prior = not any(part.reads(DRAW, MEAN, COLUMN, ESCAPED) for part in site.inputs)
    if not (rows and fixed_prior and site.scale == 1 and guide.kind.__module__.startswith("pyro")):
        return False
    arguments = [part.plain for part in guide.arguments.values()]
    if block.family is NORMAL:
        arguments[1] = arguments[1].operands[0].plain if block.squared else arguments[1]
        ranges = parameters[0].constraint is constraints.real, lower_bound(parameters[1].constraint)
        free = ranges[0] and ranges[1] is not None and not ranges[1].any()
        plain = free and len(site.shape) == 2 and covariance_of(site) is not None
    else:
        plain = (
            block.family in (DIRICHLET, BETA, GAMMA)
            and site.kind is guide.kind
            and not block.squared
        )
        for parameter, prior in zip(parameters, site.arguments.values(), strict=False):
            floor, least = lower_bound(parameter.constraint), prior.constant
            plain &= floor is not None and bool((floor <= (0 if least is None else least)).all())
    return bool(plain) and all(x.leaf(PARAMETER) and x.shape == site.shape for x in arguments)


def covariance_of(site: Statement) -> tuple[str, Expression] | None:
    """The argument that gives a normal prior its spread, if that is one for all documents."""
    if site.kind is dist.Normal:
        scale = site.arguments["scale"].unexpanded
        is_one = scale.constant is not None and scale.constant.unique().numel() == 1
        return ("scale", scale) if len(scale.shape) <= 1 or is_one else None
    if site.kind is dist.MultivariateNormal:
        name = next(n for n in site.arguments if n.endswith(("_matrix", "scale_tril")))
        matrix = site.arguments[name].unexpanded
        return (name, matrix) if len(matrix.shape) == 2 else None
    return None


def _closed_prior(site: Statement, graph: Graph) -> tuple[tuple[str, str], ...]:
    """The point estimates that are a local table's prior and nothing else: alpha, mu and Sigma."""
    allowed = {
        "concentration": (constraints.positive, None),
        "loc": (constraints.real, None),
        "covariance_matrix": (constraints.positive_definite, None, priors.shrinkage),
    }
    found = []
    for argument in (name for name in site.arguments if name in allowed):
        node, (constraint, *known) = site.arguments[argument].unexpanded, allowed[argument]
        name, shapes = node.leaf(PARAMETER), [site.shape[1:], site.shape[1:] * 2]
        if argument == "concentration":
            shapes.append(torch.Size())
        if not name or name in graph.local or len(site.shape) != 2 or node.shape not in shapes:
            continue
        readers = [s for s in graph.story.statements.values() if name in s.reads(PARAMETER)]
        others = (part for key, part in site.arguments.items() if key != argument and key[0] != "_")
        alone = readers == [site] and not any(name in part.reads(PARAMETER) for part in others)
        is_free = graph.story.parameters[name].constraint is constraint
        if alone and is_free and (graph.priors.on or {}).get(name) in known:
            found.append((argument, name))
    return tuple(found)


def softmax_of(table: Expression | None) -> Expression | None:
    """The logits, if each row of the table is the softmax of theirs."""
    if table is None or (table := table.plain).operation != "softmax":
        return None
    args, kwargs = table.call
    is_by_row = kwargs.get("dim", args[1] if args[1:] else None) in (-1, len(table.shape) - 1)
    return args[0] if is_by_row else None


def _is_direct(lookup: Lookup, graph: Graph) -> bool:
    """Whether its table is a variable as its kernel keeps it: a Beta's draw under a Bernoulli, the
    softmax of a normal's, or any other table under a categorical."""
    is_softmax = softmax_of(lookup.table) is not None
    table = softmax_of(lookup.table) or lookup.table
    name = table.leaf(DRAW)
    kind = graph.story.guide[name].kind if name else type(None)
    argument = "probs" if issubclass(kind, BETA.distribution) else "table"
    is_variable = name or table.leaf(PARAMETER)
    is_normal = issubclass(kind, NORMAL.distribution)
    return bool(is_variable) and lookup.argument == argument and is_softmax == is_normal


def _is_own(group: Group, lookup: Lookup, graph: Graph) -> bool:
    first, *others = lookup.indices
    in_kernel = group.plate != "cited_words" and not isinstance(group, Mixture)
    by_document = in_kernel and first.leaf(COLUMN) == "doc"
    is_plain = _is_direct(lookup, graph) or _is_of_a_rate(lookup, graph)
    return by_document and is_plain and not any(x.reads(COLUMN) for x in others)


def _is_of_a_rate(lookup: Lookup, graph: Graph) -> bool:
    matrices = (graph.story.matrices[rate.site] for rate in graph.rates)
    return any(lookup.site in (matrix.assignment, matrix.token) for matrix in matrices)


def own_tables(lookup: Lookup) -> list[str]:
    """Those of a document's own that it reads, as they lie side by side in its table."""
    if not lookup.stacked:
        return list(lookup.tables)
    return [str(part.leaf(DRAW)) for part in side_by_side(lookup.table, 1)]


def _is_of(lookup: Lookup, tables: dict[str, TableSource], graph: Graph) -> bool:
    """Whether its table is one of these, or is stacked together from their cells."""
    if not lookup.table.reads(PARAMETER, DRAW) <= tables.keys():
        return False
    if _is_direct(lookup, graph) or _is_of_a_rate(lookup, graph):
        return True
    nodes = list(lookup.table.walk(set()))
    moves = all(node.operation in MOVES | {"getitem"} for node in nodes if node.function)
    cells = all(not node.is_real for node in nodes if node.constant is not None)
    rows = all(len(tables[name].parameters) == 1 for name in lookup.table.reads(DRAW))
    return moves and cells and rows and lookup.argument == "table" and "doc" not in lookup.columns


def stacked_cells(lookup: Lookup, graph: Graph) -> torch.Tensor:
    """For each cell of a stacked table, its place among its tables' cells laid end to end."""
    numbered, first = {}, 0
    for name in lookup.tables:
        shape = graph.story.parameters[graph.tables[name].parameters[0]].start.shape
        numbered[name] = first + torch.arange(shape.numel()).double().reshape(shape)
        first += shape.numel()
    return evaluate(lookup.table, numbered, numbered).long().reshape(-1)
