"""How many citations run from one topic to another, and whether chance could explain them.

Most citations stay within a topic, so against a shuffle of them all hardly any flow between topics
would stand out. Chance here shuffles only those that cross from one topic to another.
"""

import numpy as np
import pandas as pd
from scipy import sparse, special

from citetopics.corpus import graph
from citetopics.fitting.using.citations import citations, has_eta, require_links
from citetopics.fitting.using.result import Fit, require_fit

FALSE_DISCOVERY_RATE = 0.05
_PASSES, _TOLERANCE = 2000, 1e-8
#: With less, or a negative one, the tail would be no longer than a normal's.
_LEAST_SKEW = 0.1
#: However unlikely they are by chance, so few documents' citations do not make a flow.
_FEW_BUNCHES = 2


def citation_graph(fit: Fit) -> pd.DataFrame:
    """Figure 4, with the evidence for it: a row for every ordered pair of topics.

    A citation with a document that has no words at either end is left out.

    Returns:
        `citing_topic`, `cited_topic`, and these columns.

        - `probability`: the share of the citing topic's citations that land on the cited topic,
          where a citation is shared among pairs by its two documents' topic proportions.
        - `ratio`: that over the same share for all topics. For a model with eta, these two are eta
          and eta over the prior probability of a link.
        - `citations`: the number from documents mainly about one topic to those about the other.
        - `expected`, `error`: their mean and standard deviation if the citations that cross topics
          were shuffled. The error is larger where a few documents make or receive many of them.
        - `p_value`: the chance that such a shuffle gives at least as many.
        - `needed`: the fewest citations that would pass, at a false discovery rate of 5%. It is
          more than two documents' worth.
        - `supported`: whether there are so many. Within a topic nothing is tested.
    """
    require_fit(fit)
    require_links(fit)
    theta, links = fit.proportions.to_numpy(), _between_texts(fit)
    flow = theta.T @ (links @ theta)
    if has_eta(fit):
        probability = fit.params["eta"]
        ratio = probability / fit.settings["link_density"]
    else:
        probability = flow / flow.sum(1, keepdims=True).clip(1e-300)
        ratio = probability / (flow.sum(0) / max(flow.sum(), 1e-300)).clip(1e-300)
    table = citation_flows(fit)
    table.insert(2, "probability", probability.ravel())
    table.insert(3, "ratio", ratio.ravel())
    return table


def citation_flows(fit: Fit) -> pd.DataFrame:
    """The counted part of `citation_graph`, which needs no model of the links.

    A strong flow swells its topics' totals, and so distorts what is expected of all the others.
    So the strongest flows are set aside in turn, and the rest are shuffled without them.
    """
    size, links = fit.num_topics, _between_texts(fit)
    main = fit.proportions.to_numpy().argmax(1)
    topics = sparse.csr_array((np.ones(len(main)), (np.arange(len(main)), main)), (len(main), size))
    counts = (topics.T @ links @ topics).toarray()
    ends = main[graph.entry_rows(links)], main[links.indices]
    shuffled = ~np.eye(size, dtype=bool)
    chance = _chance(graph.with_values(links, shuffled[ends]), topics, shuffled)
    # With two topics, say, the totals settle every count, and leave nothing to test.
    step, found = FALSE_DISCOVERY_RATE / max(np.isfinite(chance[-1]).sum(), 1), 0
    while True:
        expected, variance, bunch, unit = chance
        rate, level = variance / unit**2, step * (found + 1)  # Benjamini and Hochberg's levels
        bar = expected + unit * (special.gdtrib(1, level, rate) - rate)
        needed = np.maximum(np.ceil(bar), np.floor(_FEW_BUNCHES * bunch) + 1)
        # A few long lists of references are no flow, but distort the totals as much as one does.
        is_lump = (bunch > _FEW_BUNCHES) & (special.gammainc(counts, expected) < step)
        if not len(passing := np.flatnonzero(shuffled & ((counts >= needed) | is_lump))):
            break
        # Ever more at a time, so that the rounds are few.
        distortion = (counts - expected) / np.sqrt(variance / bunch).clip(1e-9)
        order = np.argsort(-distortion.flat[passing], kind="stable")
        strongest = passing[order[: 1 + (np.count_nonzero(~shuffled) - size) // 2]]
        shuffled.flat[strongest] = False
        found += int((counts >= needed).flat[strongest].sum())
        again = _chance(graph.with_values(links, shuffled[ends]), topics, shuffled)
        chance = np.where(shuffled, again, chance)
    p_value = special.gammainc((rate + (counts - expected) / unit).clip(1e-9), rate)
    np.fill_diagonal(expected, np.nan)
    np.fill_diagonal(variance, np.nan)
    columns = dict(zip(("citing_topic", "cited_topic"), np.indices(counts.shape), strict=True))
    columns |= {"citations": counts.astype(np.int64), "expected": expected}
    columns |= {"error": np.sqrt(variance), "p_value": p_value}
    columns |= {"needed": needed, "supported": counts >= needed}
    return pd.DataFrame({name: table.ravel() for name, table in columns.items()})


def between_topics(table: pd.DataFrame) -> pd.DataFrame:
    """The rows of `citation_graph` that join two topics, from the most citations to the fewest."""
    edges = table[table.citing_topic != table.cited_topic]
    return edges.sort_values("citations", ascending=False, kind="stable")


def _between_texts(fit: Fit) -> sparse.csr_array:
    """One for each pair of documents with words of which the first cites the second."""
    links, worded = citations(fit.training), fit.training.lengths > 0
    kept = worded[graph.entry_rows(links)] & worded[links.indices]
    return graph.with_values(links, kept.astype(np.float64))


def _chance(links: sparse.csr_array, topics: sparse.csr_array, cells: np.ndarray) -> np.ndarray:
    """Each count's mean, variance, bunch size and unit, if these links were shuffled among these
    `cells`. -> (4, K, K).

    Between small topics a flow is a few rare events, and a normal tail would flatter it. So a count
    is taken for a Poisson number of units, shifted to have this mean. The unit gives it the skew of
    a hypergeometric count, and is NaN where the count cannot vary.
    """
    links = links.astype(np.float64)
    expected = _quasi_independent((topics.T @ links @ topics).toarray(), cells)
    bunch = np.maximum(
        _bunch_size(links, topics, expected), _bunch_size(links.T.tocsr(), topics, expected.T).T
    )
    variance = expected * (1 - _leverage(expected)) * bunch
    of_column, of_row = (expected / expected.sum(a, keepdims=True).clip(1e-300) for a in (0, 1))
    unit = bunch * ((1 - 2 * of_column) * (1 - 2 * of_row)).clip(_LEAST_SKEW)
    unit[variance <= 1e-6 * (1 + expected)] = np.nan
    return np.stack([expected, variance, bunch, unit])


def _quasi_independent(counts: np.ndarray, cells: np.ndarray) -> np.ndarray:
    """The table that is a_k b_l in these cells and has these totals, by proportional fitting."""
    made, received, allowed = counts.sum(1), counts.sum(0), cells.astype(np.float64)
    citing, cited = made, received
    for _ in range(_PASSES):
        citing = made / (allowed @ cited).clip(1e-100)
        cited = received / (citing @ allowed).clip(1e-100)
        if np.abs(citing * (allowed @ cited) - made).max() < _TOLERANCE:
            break
    return np.outer(citing, cited) * cells


def _leverage(expected: np.ndarray) -> np.ndarray:
    """The share of a count's variance that goes when its row's and column's totals are known."""
    size = len(expected)
    information = np.block(
        [[np.diag(expected.sum(1)), expected], [expected.T, np.diag(expected.sum(0))]]
    )
    inverse = np.linalg.pinv(information, 1e-12, hermitian=True)
    rows, columns = np.split(inverse.diagonal(), 2)
    return (expected * (rows[:, None] + columns + 2 * inverse[:size, size:])).clip(0, 1)


def _bunch_size(
    links: sparse.csr_array, topics: sparse.csr_array, expected: np.ndarray
) -> np.ndarray:
    """How many citations of each flow count as one event, since those in one row vary together:
    the squared residuals summed by row, over those summed by citation. That is a design effect."""
    share = expected / expected.sum(1, keepdims=True).clip(1e-300)
    to_topic, in_all = links @ topics, links.sum(1)
    counts = (topics.T @ to_topic).toarray()
    # A row's residual is to_topic - share * in_all.
    together = (topics.T @ to_topic.power(2)).toarray()
    together -= 2 * share * (topics.T @ sparse.diags_array(in_all) @ to_topic).toarray()
    together += share**2 * (topics.T @ in_all**2)[:, None]
    apart = counts * (1 - share) ** 2 + (counts.sum(1, keepdims=True) - counts) * share**2
    return (together / apart.clip(1e-9)).clip(1)
