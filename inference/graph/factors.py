"""Find the factors that a kernel can run: lookups in tables, and the pairs of a blockmodel."""

import math
from dataclasses import replace

import pyro.distributions as dist
import torch

from citetopics.data import Data
from citetopics.data.entries import PairEntries
from citetopics.distributions import TableCategorical
from citetopics.inference.graph import expressions as kinds
from citetopics.inference.graph.densities import LIKELIHOODS
from citetopics.inference.graph.expressions import COLUMN, DRAW, PARAMETER, Expression, evaluate
from citetopics.inference.graph.observations import density_of
from citetopics.inference.graph.picks import Pick, picks_of, with_picks
from citetopics.inference.graph.statements import Statement
from citetopics.inference.graph.structure import (
    BERNOULLI,
    CATEGORICAL,
    PROBABILITY,
    Assignment,
    Graph,
    Group,
    Lookup,
    Mixture,
    Opaque,
    PairFactor,
)

_PAIRS = (
    "a kernel runs only a blockmodel's, with the guide of guides/pairwise_link_lda_linear.py, and "
    "a Dirichlet theta that is compiled too"
)


def add_factors(graph: Graph, data: Data) -> None:
    for plate in dict.fromkeys(site.plate for site in graph.story.model.values()):
        sites = [site for site in graph.story.model.values() if site.plate == plate]
        try:
            if plate == "pairs" and len(sites) == 1 and sites[0].reads(kinds.PICKED):
                graph.mixtures.append(_pair_draws(sites[0], graph))
            elif plate == "pairs":
                graph.pairs = _pairs(sites, graph, data)
            elif plate and plate != "documents":
                groups = _groups(plate, sites, graph)
                graph.groups += [group for group in groups if not isinstance(group, Mixture)]
                graph.mixtures += [group for group in groups if isinstance(group, Mixture)]
        except Opaque as reason:
            graph.opaque[str(plate)] = str(reason)


def leave_pairs(graph: Graph) -> None:
    graph.pairs, graph.opaque["pairs"] = None, _PAIRS


def table_and_index(site: Statement) -> tuple[str, Expression, tuple[Expression, ...]]:
    """Which argument of a discrete site its table is, that table, and the row that it reads."""
    if site.kind is TableCategorical:
        argument, table, index = "table", site.arguments["table"], site.index
    elif site.kind is dist.Categorical:
        argument, table, index = "table", _probabilities(site), ()
    elif site.kind is dist.Bernoulli:
        (argument, table), index = next(iter(site.arguments.items())), ()
        if (table := table.plain).operation == "getitem" and table.plate:
            table, index = table.call[0]
            index = index if isinstance(index, tuple) else (index,)
            if not all(isinstance(part, Expression) and not part.is_mask for part in index):
                raise Opaque(f"site {site.name!r} picks its probabilities by a slice or a mask")
    else:
        raise Opaque(f"site {site.name!r} is a {site.kind.__name__}, for which there is no kernel")
    return argument, table, index


def lookup_of(site: Statement, graph: Graph, shared: bool = False) -> Lookup:
    """Only if `shared` may it read a draw that many elements share."""

    def opaque(reason: str) -> Opaque:
        return Opaque(f"site {site.name!r} {reason}")

    if escapes := site.reads(kinds.ESCAPED):
        raise opaque(
            f"follows a value that leaves torch, or changes out of its sight, in `{min(escapes)}`"
        )
    if not shared and (picked := site.reads(kinds.PICKED)):
        raise opaque(f"reads site {min(picked)!r}, whose draw many elements share")
    argument, table, index = table_and_index(site)
    if len(site.plates) > 1 or site.event_dims or site.scale is None or site.scale <= 0:
        raise opaque("has a mask, a scale that varies, or a second plate")
    latents = (graph.story.model[name] for name in table.reads(DRAW))
    varies = table.reads(COLUMN, kinds.MEAN) or any(x.is_discrete or x.value.plate for x in latents)
    if varies or len(table.shape) != len(index) + (argument == "table"):
        raise opaque(
            "has a row of probabilities for each element: write it as "
            "TableCategorical(table, index), with the table made outside the plate"
        )
    picks = {pick.name: pick for pick in picks_of(graph.story.model, site.plate)}
    indices = tuple(with_picks(part, picks.values()) for part in (*index, site.value))
    for part in indices:
        drawn = (graph.story.model[name] for name in part.reads(DRAW) - picks.keys())
        if part.reads(PARAMETER, kinds.MEAN) or any(x.plate != site.plate for x in drawn):
            raise opaque("has an index that reads a parameter, or a draw from another plate")
        along = (part.plate, part.axis, len(part.shape)) == (site.plate, -1, 1)
        fixed = part.constant is not None and part.shape.numel() == 1
        if not (along or fixed) or part.reads(kinds.ALIGNED, kinds.MIXED):
            raise opaque("has an index that is not computed from its own element alone")
    # A scale of words over links is no number where the links are hidden, and there are none.
    scale = site.scale if math.isfinite(site.scale) else 1.0
    read = (pick for name, pick in picks.items() if any(name in x.reads(DRAW) for x in indices))
    return Lookup(site.name, table, indices, argument, scale, picks=tuple(read))


def _probabilities(site: Statement) -> Expression:
    """Of a `Categorical`, which has normalised whichever it was given."""
    name, given = next(iter(site.arguments.items()))
    if name == "probs" or given.plate:
        return given
    if given.constant is not None:
        return Expression.fixed(given.constant.exp(), *given.sources)
    return replace(given, operation="exp", function=torch.exp, call=((given,), {}))


def _groups(plate: str, sites: list[Statement], graph: Graph) -> list[Group]:
    lookups = [
        density_of(s, graph) if s.kind in LIKELIHOODS else lookup_of(s, graph, True) for s in sites
    ]
    for other in (site for site in graph.story.statements.values() if site.plate != plate):
        if read := other.reads(DRAW) & {site.name for site in sites}:
            raise Opaque(f"site {min(read)!r} is read outside the plate, by site {other.name!r}")
    assignments = _assignments(plate, [site for site in sites if not site.observed], graph)
    tied: list[set[str]] = []
    for together in [set(part.sites) for part in assignments] + [x.draws for x in lookups]:
        touched = (other for other in tied if other & together)
        tied = [other for other in tied if not other & together] + [together.union(*touched)]
    groups: list[Group] = []
    for names in dict.fromkeys(map(frozenset, tied)):
        scales = {x.power for x in lookups if x.site in names} or {1.0}
        if len(scales) > 1:
            raise Opaque(f"sites {sorted(names)} are tied together but scaled differently")
        scale = scales.pop()
        # Lookups that read no latent site make one group of their own.
        own = [x for x in lookups if x.draws & names or x.draws == names]
        own = [replace(x, power=x.power / scale) for x in own]
        theirs = [part for part in assignments if names.issuperset(part.sites)]
        parts = plate, tuple(theirs), tuple(own), scale
        if picks := tuple({pick.name: pick for x in own for pick in x.picks}.values()):
            shared = tuple(_shared(pick, Group(*parts), picks, graph) for pick in picks)
            groups.append(Mixture(*parts, picks, shared))
        else:
            groups.append(Group(*parts))
    return groups


def _shared(pick: Pick, group: Group, picks: tuple[Pick, ...], graph: Graph) -> str:
    """The parameter that has a row of probabilities for each draw of a picked site."""
    site = graph.story.guide[pick.site]
    if pick.index.reads(COLUMN) != {"doc"} or group.plate == "cited_words":
        raise Opaque(f"site {site.name!r} is picked by something other than the document")
    if sum(other.site == site.name for other in picks) > 1:
        raise Opaque(f"an element reads two draws of site {site.name!r}")
    if len(group.assignments) > 1:
        raise Opaque(f"the sites that read site {site.name!r} have several factors in the guide")
    return _probabilities_of(site, graph)


def _probabilities_of(site: Statement, graph: Graph) -> str:
    for name in (name for name in graph.shared_draws if graph.blocks[name].sites == (site.name,)):
        start = graph.story.parameters[name].start
        if not site.index and start.shape in (site.shape, (*site.shape, site.size)):
            return name
    raise Opaque(f"the guide of site {site.name!r} has no probabilities of its own for each draw")


def _assignments(plate: str, latents: list[Statement], graph: Graph) -> list[Assignment]:
    assignments = []
    for name in (name for name, follows in graph.local.items() if follows == plate):
        block, start = graph.blocks[name], graph.story.parameters[name].start
        sizes = tuple(graph.story.guide[site].size for site in block.sites)
        whole = start.shape[1:] == ((math.prod(sizes),) if block.form == CATEGORICAL else ())
        if block.terms and (block.form not in (CATEGORICAL, BERNOULLI) or not whole):
            raise Opaque(f"its parameter {name!r} is not a free table of probabilities")
        if block.terms:
            assignments.append(Assignment(name, block.sites, sizes))
    covered = [site for part in assignments for site in part.sites]
    for site in latents:
        if covered.count(site.name) != 1:
            raise Opaque(
                f"the guide of site {site.name!r} has no probabilities of its own for each "
                "element: give it some, or leave the guide out"
            )
    return sorted(assignments, key=lambda part: graph.blocks[part.parameter].form == BERNOULLI)


def _pair_draws(site: Statement, graph: Graph) -> Mixture:
    """A link's chance is a table's cell, by a draw of each of the two documents."""
    link = lookup_of(site, graph, shared=True)
    sides = {pick.index.leaf(COLUMN): pick.name for pick in link.picks}
    indices = [index.leaf(DRAW) or index.leaf(COLUMN) for index in link.indices]
    is_plain = len(link.picks) == 2 and sides.keys() == {"doc", "cited"} and link.shape[-1] == 2
    if (
        not is_plain
        or len(indices) != 3
        or (set(indices[:2]), indices[2]) != (set(sides.values()), "value")
    ):
        raise Opaque(f"site {site.name!r} is not a table's cell by one draw of each document")
    if link.shape[:2] != tuple(
        next(x.size for x in link.picks if x.name == n) for n in indices[:2]
    ):
        raise Opaque(f"site {site.name!r} has a table of another size than its draws")
    shared = tuple(_probabilities_of(graph.story.guide[pick.site], graph) for pick in link.picks)
    return Mixture("pairs", (), (link,), 1.0, link.picks, shared)


def _pairs(sites: list[Statement], graph: Graph, data: Data) -> PairFactor:
    lookups = {site.name: lookup_of(site, graph) for site in sites}
    link = next((lookups[site.name] for site in sites if site.observed), None)
    if len(lookups) != 3 or not link or link.argument != "probs" or len(link.indices) != 3:
        raise Opaque(_PAIRS)
    eta, thetas, lambdas = link.table.leaf(PARAMETER) or "", set(), []
    for index, column in zip(link.indices, ("doc", "cited"), strict=False):
        side = lookups.get(index.leaf(DRAW) or "")
        if not side or len(side.indices) != 2 or side.indices[0].leaf(COLUMN) != column:
            raise Opaque(_PAIRS)
        thetas.add(side.table.leaf(DRAW))
        lambdas.append(_tied(graph.story.guide[side.site], column, graph, data))
    block, theta = graph.blocks.get(eta), thetas.pop()
    alone = block and block.form == PROBABILITY and block.terms == (("model", link.site),)
    plain = link.indices[2].leaf(COLUMN) == "value" and all(x.power == 1 for x in lookups.values())
    if thetas or not (theta and alone and plain and all(lambdas)) or eta in graph.local:
        raise Opaque(_PAIRS)
    return PairFactor(theta, eta, (lambdas[0], lambdas[1]))


def _tied(site: Statement, column: str, graph: Graph, data: Data) -> str:
    """The parameter in which a link reads its own row, and an absent pair its document's."""
    name = site.arguments["table"].leaf(PARAMETER) if len(site.index) == 1 else None
    if not name or graph.blocks[name].form != CATEGORICAL or site.index[0].operation != "where":
        return ""
    index, links, size = site.index[0], data.pairs.num_links, data.num_documents
    reads = [part.reads(COLUMN) for part in index.operands]
    if sorted(map(sorted, reads)) != sorted([["value"], ["number"], [column]]):
        return ""
    # Each branch reads one column, so these are all the cases that there are.
    rows = torch.arange(links + size, device=data.device)
    own, value = (rows - links).clamp_min(0), (rows < links).double()
    every = PairEntries(own, value, value, 2, own, rows.where(rows < links, -1))
    whole = len(graph.story.parameters[name].start) == len(rows)
    return name if whole and evaluate(index, {}, entries=every).equal(rows) else ""
