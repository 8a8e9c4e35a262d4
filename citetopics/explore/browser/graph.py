"""The overview's graphs: their edges in the order that the slider adds them, and their layout."""

from typing import Any

import numpy as np
import pandas as pd

from citetopics.explore import arcs
from citetopics.explore.citation_flow import between_topics, citation_flows
from citetopics.explore.correlations import papers_behind, ties
from citetopics.fitting.using.result import Fit

#: Clear edges for each topic: at first, and with the slider at its end.
_AT_FIRST, _AT_MOST = 1.5, 3

Edge = dict[str, Any]


def describe_graphs(fit: Fit, place: dict[int, int]) -> dict[str, Any]:
    """`flow` where there are citations, and `tie` unless a model of them drew the topics.

    Args:
        place: on the page, of each row of the fit that is there.
    """
    has_links = fit.links is not None and fit.links.nnz > 0
    graphs = {"flow": _flows(fit)} if has_links else {}
    if not (has_links and fit.settings["links"]):
        graphs["tie"] = _ties(fit, place)
    return graphs


def _flows(fit: Fit) -> dict[str, Any]:
    table = citation_flows(fit)
    flows = between_topics(table)
    edges = [
        {"from": row.citing_topic, "to": row.cited_topic, "weight": row.citations}
        | {"expected": round(row.expected, 1), "clear": row.supported}
        | {"needed": None if np.isnan(row.needed) else int(row.needed)}
        for row in _chosen(flows[flows.citations > 0], fit.num_topics).itertuples()
    ]
    counts = {"total": int(table.citations.sum()), "between": int(flows.citations.sum())}
    return _laid_out(edges, int(flows.supported.sum()), fit.num_topics) | counts


def _ties(fit: Fit, place: dict[int, int]) -> dict[str, Any]:
    table = ties(fit).sort_values("correlation", ascending=False, kind="stable")
    edges = []
    for row in _chosen(table[table.correlation >= 0.01], fit.num_topics).itertuples():
        both = papers_behind(fit, row.topic, row.neighbour).tolist()
        # Rounding must not make a tie seem to reach a bar that it misses.
        weight, needed = round(row.correlation, 2), round(row.needed, 2)
        edges.append(
            {"from": row.topic, "to": row.neighbour, "clear": row.supported, "weight": weight}
            | {"needed": needed if row.supported else max(needed, round(weight + 0.01, 2))}
            | {"documents": len(both), "places": [place[d] for d in both if d in place]}
        )
    return _laid_out(edges, int(table.supported.sum()), fit.num_topics)


def _chosen(table: pd.DataFrame, size: int) -> pd.DataFrame:
    """The first of the clear edges, and after them the first of the rest."""
    clear = table.supported
    return pd.concat([table[clear].head(_AT_MOST * size), table[~clear].head(size)])


def _laid_out(edges: list[Edge], num_clear: int, size: int) -> dict[str, Any]:
    shown = min(num_clear, round(_AT_FIRST * size))
    weighted = [(edge["from"], edge["to"], edge["weight"]) for edge in edges]
    order = arcs.row_order(size, weighted[:shown] or weighted)
    for edge, heights in zip(edges, arcs.ends(order, weighted), strict=True):
        edge["heights"] = heights.round(3).tolist()
    return {"edges": edges, "numClear": num_clear, "shown": shown, "order": order}
