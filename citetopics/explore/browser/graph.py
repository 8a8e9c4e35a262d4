"""The overview's graph: its edges in the order that the slider adds them, and their layout."""

from typing import Any

from citetopics.explore import arcs
from citetopics.explore.browser.topics import rounded
from citetopics.explore.citation_flow import ERRORS, between_topics, citation_graph
from citetopics.explore.correlations import lasso_graph
from citetopics.fitting.using.result import Fit

#: Edges for each topic: at first, and with the slider at its end.
_AT_FIRST, _AT_MOST = 1.5, 3
#: The lasso's penalty, in standard errors of a correlation, and the least that is worth a line.
_PENALTY, _LEAST_SPARSITY = 3, 0.05


def describe_graph(fit: Fit) -> dict[str, Any]:
    size, has_links = fit.num_topics, fit.links is not None and fit.links.nnz > 0
    graph, edges = _citations(fit) if fit.settings["links"] and has_links else _together(fit)
    first = min(sum(edge["clear"] for edge in edges), round(_AT_FIRST * size))
    weighted = [(edge["from"], edge["to"], edge["weight"]) for edge in edges]
    order = arcs.row_order(size, weighted[:first] or weighted)
    for edge, heights in zip(edges, arcs.ends(order, weighted), strict=True):
        edge["heights"] = heights.round(3).tolist()
    return graph | {"edges": edges, "first": first, "order": order}


def _citations(fit: Fit) -> tuple[dict[str, Any], list[dict[str, Any]]]:
    """The flows that exceed chance, and after them the largest of the rest."""
    table = citation_graph(fit)
    flows = between_topics(table)
    others = flows[~flows.supported & (flows.citations >= 1)].head(fit.num_topics)
    edges = [
        {"from": row.citing_topic, "to": row.cited_topic, "weight": round(row.citations, 1)}
        | {"expected": round(row.expected, 1), "margin": rounded(ERRORS * row.error)}
        | {"clear": row.supported}
        for part in (flows[flows.supported].head(_AT_MOST * fit.num_topics), others)
        for row in part.itertuples()
    ]
    counts = {"total": round(table.citations.sum()), "between": round(flows.citations.sum())}
    return {"kind": "citations", **counts}, edges


def _together(fit: Fit) -> tuple[dict[str, Any], list[dict[str, Any]]]:
    documents = max((fit.training.lengths[fit.training.rows] > 0).sum(), 1)
    table = lasso_graph(fit, max(_PENALTY / documents**0.5, _LEAST_SPARSITY), positive=True)
    edges = [
        {"from": row.topic, "to": row.neighbour, "weight": rounded(row.weight), "clear": True}
        for row in table.nlargest(_AT_MOST * fit.num_topics, "weight").itertuples()
    ]
    return {"kind": "together"}, edges
