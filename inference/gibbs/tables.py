"""A story's tables as the sampler treats them, and the stories that it must refuse."""

from dataclasses import dataclass

import numpy as np

from citetopics.errors import CitetopicsError
from citetopics.inference.gibbs.shared import refusal, with_shared_draws
from citetopics.inference.graph import structure
from citetopics.inference.graph.expressions import DRAW, MEAN, PARAMETER
from citetopics.inference.graph.families import BETA, DIRICHLET, GAMMA, NORMAL
from citetopics.inference.graph.observations import Density
from citetopics.inference.graph.statements import Statement
from citetopics.inference.graph.structure import Graph, Lookup
from citetopics.inference.graph.tables import stacked_cells

#: The first two are integrated out: a Dirichlet or Beta site, and a point estimate that is given
#: such a prior. Logits and Gamma rates are drawn between sweeps, and a constant is only read.
DRAWN, POINT, LOGITS, RATES, CONSTANT = "drawn", "point", "logits", "rates", "constant"


@dataclass(frozen=True)
class Table:
    """Probabilities along its last axis, or else Poisson rates.

    Attributes:
        name: its site or parameter; if it is constant, the first site that reads it.
        parameters: those of the model or the guide that stand for it in a fit.
        is_coin: whether the story has only the probability of 1, where the table has 0 and 1.
    """

    name: str
    kind: str
    shape: tuple[int, ...]
    parameters: tuple[str, ...] = ()
    is_coin: bool = False

    @property
    def is_collapsed(self) -> bool:
        return self.kind in (DRAWN, POINT)

    @property
    def size(self) -> int:
        return int(np.prod(self.shape))


def readable(graph: Graph) -> tuple[Graph, dict[str, Table]]:
    """The graph as the sampler reads it, and its tables by their names there. Raises unless the
    sampler has a step for every latent site."""
    _check_plates(graph)
    graph = with_shared_draws(graph)
    _check_sites(graph)
    tables = {name: _table(name, graph) for name in graph.tables}
    known = {table.name for table in tables.values() if table.kind in (DRAWN, LOGITS, RATES)}
    known |= {site for group in graph.groups for site in group.sizes}
    for site in (site for site in graph.story.latents if site.name not in known):
        raise _not_conjugate(site, graph)
    if not tables:
        raise CitetopicsError("gibbs has nothing to sample: the model looks nothing up in a table")
    return graph, tables


def _check_plates(graph: Graph) -> None:
    if "pairs" in graph.compiled:
        link = next(s.name for s in graph.story.model.values() if s.plate == "pairs" and s.observed)
        raise refusal(link, "is seen for every pair of documents, far too many to visit one by one")
    for plate, why in graph.opaque.items():
        raise CitetopicsError(
            f"gibbs cannot sample the plate {plate!r}, since {why}. The other methods can fit it"
        )
    for lookup in (lookup for lookup in graph.lookups if isinstance(lookup, Density)):
        raise refusal(lookup.site, "observes a number, and is no lookup in a table")


def _check_sites(graph: Graph) -> None:
    known = {lookup.site for lookup in graph.lookups} | {rate.site for rate in graph.rates}
    for site in (site for site in graph.story.model.values() if site.name not in known):
        if site.reads(MEAN):
            raise refusal(site.name, "reads the mean of each document's topic assignments")
        if site.name in graph.story.matrices:
            raise refusal(site.name, "is no Poisson of a product whose factors are all Gamma draws")
        if read := {name for part in (*site.inputs, site.weight) for name in part.reads(DRAW)}:
            raise refusal(site.name, f"reads site {min(read)!r}, and is no lookup in a table")
    for group in (group for group in graph.groups if group.scale != 1):
        raise refusal(
            next(iter(group.sizes)),
            "is latent and scaled, which gives a bound but no posterior (an observed site may be)",
        )


def _table(name: str, graph: Graph) -> Table:
    source, story = graph.tables[name], graph.story
    if source.kind == structure.COMPUTED:
        return _computed(next(x for x in graph.lookups if x.site == name), graph)
    shape = tuple(story.parameters[source.parameters[0]].start.shape)
    if source.kind == structure.POINT:
        return Table(name, POINT, shape, source.parameters)
    family = graph.blocks[source.parameters[0]].family
    if family is BETA:
        return Table(name, DRAWN, (*shape, 2), source.parameters, is_coin=True)
    if family is GAMMA:
        return Table(name, RATES, shape, source.parameters)
    if family not in (DIRICHLET, NORMAL):
        raise _not_conjugate(story.model[name], graph)
    return Table(name, LOGITS if family is NORMAL else DRAWN, shape, source.parameters)


def _computed(lookup: Lookup, graph: Graph) -> Table:
    story = graph.story
    if drawn := lookup.table.reads(DRAW):
        raise _not_conjugate(story.model[min(drawn)], graph)
    read = lookup.table.reads(PARAMETER)
    if not read:
        return Table(lookup.site, CONSTANT, lookup.shape)
    name = min(read)
    declared, is_coin = story.parameters[name], lookup.argument == "probs"
    readers = {site.name for site in story.statements.values() if name in site.reads(PARAMETER)}
    alone = readers == {x.site for x in graph.lookups if x.tables == lookup.tables}
    has_range = declared.is_probability if is_coin else declared.is_table
    if lookup.table.leaf(PARAMETER) and lookup.argument != "logits" and has_range and alone:
        return Table(name, POINT, lookup.shape, (name,), is_coin)
    raise refusal(
        lookup.site, f"has a table that is computed from {name!r}, which cannot be integrated out"
    )


def _not_conjugate(site: Statement, graph: Graph) -> CitetopicsError:
    is_table = issubclass(site.kind, (DIRICHLET.distribution, BETA.distribution))
    if is_table and graph.story.guide[site.name].kind is not site.kind:
        return refusal(site.name, "has a guide of another family, which could not hold its mean")
    if is_table:
        return refusal(site.name, "is used in some other way than as a table to look things up in")
    return refusal(site.name, f"is a {site.kind.__name__}, which is not conjugate here")


def cells_of(lookup: Lookup, graph: Graph) -> np.ndarray:
    """For each cell of a lookup's table, its place among its tables' cells laid end to end."""
    if lookup.stacked:
        return stacked_cells(lookup, graph).numpy().reshape(lookup.shape)
    return np.arange(np.prod(lookup.shape)).reshape(lookup.shape)
