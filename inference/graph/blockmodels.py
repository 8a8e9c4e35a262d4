"""The pairs plates that need not be listed: those of the two blockmodels."""

import pyro
import pyro.distributions as dist
from torch.distributions import constraints

from citetopics.data import Data
from citetopics.distributions import TableCategorical
from citetopics.inference.graph.expressions import COLUMN, DRAW, PARAMETER, Expression
from citetopics.inference.graph.statements import Statement, Story


def mixed_memberships(story: Story) -> list[Statement]:
    """If each side of a pair draws a topic from its own row of one Dirichlet, and a parameter
    has the chance of a link for each two: the citing side's site and the cited side's."""
    sites = [site for site in story.model.values() if site.plate == "pairs"]
    links = [site for site in sites if site.observed and site.kind is dist.Bernoulli]
    if len(sites) != 3 or len(links) != 1 or any(site.scale != 1 for site in sites):
        return []
    chance = links[0].arguments.get("probs")
    if not chance or chance.plain.operation != "getitem":
        return []
    table, index = chance.plain.call[0]
    eta = story.parameters.get(table.leaf(PARAMETER) or "")
    is_a_table = eta and eta.is_probability and len(table.shape) == 2 and isinstance(index, tuple)
    if not is_a_table or not all(isinstance(part, Expression) for part in index):
        return []
    drawn = {part.leaf(DRAW) for part in index}
    sides = {
        site.index[0].leaf(COLUMN): site
        for site in sites
        if site.name in drawn and site.kind is TableCategorical and len(site.index) == 1
    }
    theta, *others = {site.arguments["table"].leaf(DRAW) for site in sides.values()} or {None}
    if sides.keys() != {"doc", "cited"} or others or not theta:
        return []
    return [sides["doc"], sides["cited"]] if story.model[theta].kind is dist.Dirichlet else []


def tied_guide(sides: list[Statement], data: Data) -> None:
    """Each link has probabilities of its own, and all of a document's absent pairs share theirs."""
    links = data.pairs.num_links
    with data.plate("pairs") as pairs:
        for site, own in zip(sides, (pairs.doc, pairs.cited), strict=True):
            start = data.start.even(links + data.num_documents, site.size)
            phi = pyro.param(f"phi_{site.name}", start, constraints.simplex)
            row = pairs.number.where(pairs.value == 1, links + own)
            pyro.sample(site.name, TableCategorical(phi, row), infer={"enumerate": "parallel"})
