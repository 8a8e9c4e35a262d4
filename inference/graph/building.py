"""From a model and guide on a corpus to their graph."""

import math
from collections.abc import Collection
from dataclasses import replace

from citetopics.data import Data
from citetopics.errors import CitetopicsError, warn
from citetopics.inference.graph.conjugacy import blocks_of
from citetopics.inference.graph.factors import add_factors
from citetopics.inference.graph.growth import check_plates, local_parameters
from citetopics.inference.graph.statements import Statement, Story
from citetopics.inference.graph.structure import Graph
from citetopics.inference.graph.tables import add_tables
from citetopics.inference.priors import Priors, pseudo_count, pseudo_count_each_way


def graph_of(story: Story, priors: Priors, data: Data, shared: Collection[str] = ()) -> Graph:
    """`shared` are the parameters that an earlier fit has shown not to grow with the corpus."""
    check_plates(story, data)
    for site in story.latents:
        _check_match(site, story.guide[site.name])
    graph = Graph(story, local_parameters(story, data, shared), priors, {})
    graph.priors = _priors(graph)
    graph.blocks = blocks_of(story, graph.local, graph.priors, data)
    add_factors(graph, data)
    add_tables(graph)
    return graph


def _priors(graph: Graph) -> Priors:
    """Those that the model names, or else the pseudo-count on all of its probabilities."""
    if graph.priors.on is not None:
        for name in sorted(graph.priors.on.keys() - graph.point_estimates):
            warn(f"the prior on {name!r} is left out: the model has no such point estimate")
        return graph.priors
    points = {name: graph.story.parameters[name] for name in graph.point_estimates}
    on = {name: pseudo_count for name, p in points.items() if p.is_table}
    either = {name: pseudo_count_each_way for name, p in points.items() if p.is_probability}
    return replace(graph.priors, on=on | either)


def _check_match(model: Statement, guide: Statement) -> None:
    def describe(site: Statement) -> str:
        plates = ", ".join(sorted(f"{name} ({size})" for name, _, size in site.plates)) or "none"
        event = tuple(site.shape[len(site.shape) - site.event_dims :])
        return f"{f'{site.size} values' if site.size else f'shape {event}'} and plates {plates}"

    if describe(model) != describe(guide):
        raise CitetopicsError(
            f"site {model.name!r} has {describe(model)} in the model, "
            f"but {describe(guide)} in the guide: give it the same in both"
        )
    if model.scale is None or guide.scale is None or not math.isfinite(model.scale):
        return
    if not math.isclose(model.scale, guide.scale, rel_tol=1e-12):
        raise scaled_differently(model.name)


def scaled_differently(site: str) -> CitetopicsError:
    return CitetopicsError(
        f"site {site!r} is scaled differently in the model and the guide: "
        "use data.plate, and any mask, in both"
    )
