"""How many citations run from one topic to another, and whether chance could explain them."""

import numpy as np
import pandas as pd
from scipy import sparse, special

from citetopics.corpus import graph
from citetopics.fitting.using.citations import citations, has_eta, require_links
from citetopics.fitting.using.result import Fit, require_fit

_FALSE_DISCOVERY_RATE = 0.05
#: The one-sided 95% point of a normal.
ERRORS = 1.645


def citation_graph(fit: Fit) -> pd.DataFrame:
    """Figure 4, with the evidence for it: a row for every ordered pair of topics.

    A citation is shared among pairs by its two documents' topic proportions, so one with a
    document that has no words at either end is left out.

    Returns:
        citing_topic, cited_topic, and
        probability: the share of the citing topic's citations that land on the cited topic.
        ratio: that over the same share for all topics, which is `citations` over `expected`.
            For a model with eta, these two are eta and eta over the prior probability of a link.
        citations, expected: how many there are, and would be if the links were shuffled.
        error: the standard error of their difference, where one document's links vary together.
        p_value: the chance that shuffled links give at least as many; NaN within a topic.
        supported: whether `p_value` passes at a false discovery rate of 5%, and the difference
            is more than 1.645 errors, so that it does not rest on a few documents.
    """
    from scipy.stats import false_discovery_control  # Slow to load, and few commands need it.

    require_fit(fit)
    require_links(fit)
    worded = np.flatnonzero(fit.training.lengths)
    links = citations(fit.training)[worded][:, worded].astype(np.float64)
    theta = fit.proportions.to_numpy()[worded]
    flow = theta.T @ (links @ theta)
    expected = np.outer(flow.sum(1), flow.sum(0)) / max(flow.sum(), 1e-300)
    if has_eta(fit):
        probability = fit.params["eta"]
        ratio = probability / fit.settings["link_density"]
    else:
        probability = flow / flow.sum(1, keepdims=True).clip(1e-300)
        ratio = flow / expected.clip(1e-300)
    # Each end's proportions, less their mean over the links.
    citing, cited = (theta - flow.sum(axis) / max(flow.sum(), 1e-300) for axis in (1, 0))
    error = _clustered_error(links, citing, cited)
    p_value = _shuffle_p_value(links, citing, cited, flow - expected)
    own, supported = np.eye(len(flow), dtype=bool), flow - expected > ERRORS * error
    # Fitting draws linked documents into the same topics, even if the links are shuffled.
    p_value[own], supported[own] = np.nan, False
    supported[~own] &= false_discovery_control(p_value[~own].clip(0, 1)) <= _FALSE_DISCOVERY_RATE
    columns = dict(zip(("citing_topic", "cited_topic"), np.indices(flow.shape), strict=True))
    columns |= {"probability": probability, "ratio": ratio, "citations": flow}
    columns |= {"expected": expected, "error": error, "p_value": p_value, "supported": supported}
    return pd.DataFrame({name: table.ravel() for name, table in columns.items()})


def between_topics(table: pd.DataFrame) -> pd.DataFrame:
    """The rows of `citation_graph` that join two topics, from the most citations to the fewest."""
    edges = table[table.citing_topic != table.cited_topic]
    return edges.sort_values("citations", ascending=False, kind="stable")


def _clustered_error(links: sparse.csr_array, citing: np.ndarray, cited: np.ndarray) -> np.ndarray:
    """Cameron, Gelbach and Miller's (2011) two-way clustering: by citing and by cited document."""
    squares = graph.with_values(links, links.data**2)
    by_link = (citing**2).T @ (squares @ cited**2)
    by_citing = (citing**2).T @ (links @ cited) ** 2
    by_cited = ((links.T @ citing) ** 2).T @ cited**2
    return np.sqrt(np.maximum(by_citing + by_cited - by_link, by_link))


def _shuffle_p_value(
    links: sparse.csr_array, citing: np.ndarray, cited: np.ndarray, excess: np.ndarray
) -> np.ndarray:
    """From the exact second and third moments of the flow when the links' cited ends are permuted.

    Between two small topics the flow is a few rare events, and a normal tail would flatter it.
    So the tail is that of a Poisson variable, shifted and scaled to have those moments.
    """
    made, received, size = links.sum(1), links.sum(0), links.sum()
    if size < 3:
        return np.ones_like(excess)
    variance = np.outer(made @ citing**2, received @ cited**2).clip(1e-30) / (size - 1)
    third = np.outer(made @ citing**3, received @ cited**3) * size / (size - 1) / (size - 2)
    # With next to no skew, or a negative one, this is a normal tail.
    unit = np.maximum(third / variance, 1e-3 * np.sqrt(variance))
    rate = variance / unit**2
    return np.where(variance > 1e-20, special.gammainc((rate + excess / unit).clip(1e-9), rate), 1)
