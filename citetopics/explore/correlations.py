"""Which topics go together in documents."""

import numpy as np
import pandas as pd
from scipy import special

from citetopics.errors import one_of, positive_number
from citetopics.fitting.using.citations import expected_logs
from citetopics.fitting.using.result import Fit, require_fit

_PASSES, _TOLERANCE = 100_000, 1e-9
#: The chance of any tie at all among independent topics.
_LEVEL = 0.05
#: On a very large corpus, a correlation may be sure and still too weak to be worth a line.
_WEAKEST = 0.05
#: A document holds a topic if it has this share of it, and more than the mean.
_HELD = 0.1


def ties(fit: Fit) -> pd.DataFrame:
    """Which topics share documents more than chance would have them: a row for every pair.

    Returns:
        topic, neighbour, and
        correlation: between the square roots of their shares, over the documents that have words.
        needed: what it must reach. Independent topics would reach that in any pair one time in
            twenty, and it is raised where two documents would supply most of it.
        papers: the documents that hold both, which `papers_behind` lists.
        supported: whether the correlation is at least what is needed.
    """
    require_fit(fit)
    shares = fit.proportions.to_numpy()[_documents(fit)]
    scores, size = _standardised(np.sqrt(shares)), max(len(shares), 2)
    topic, neighbour = np.triu_indices(fit.num_topics, 1)
    correlation = (scores.T @ scores)[topic, neighbour] / size
    skews = (scores**3).sum(0) / size
    needed = _by_chance(skews[topic] * skews[neighbour], size).clip(_WEAKEST)
    for pair in np.flatnonzero(correlation >= needed):
        products = scores[:, topic[pair]] * scores[:, neighbour[pair]]
        needed[pair] = max(needed[pair], 2 * np.partition(products, -2)[-2:].sum() / size)
    held = _held(shares).astype(np.float64)
    papers = (held.T @ held)[topic, neighbour].astype(np.int64)
    columns = {"topic": topic, "neighbour": neighbour, "correlation": correlation, "needed": needed}
    return pd.DataFrame(columns | {"papers": papers, "supported": correlation >= needed})


def papers_behind(fit: Fit, topic: int, neighbour: int) -> np.ndarray:
    """The fit's rows of the documents that hold both topics, by the smaller of the two shares."""
    rows = _documents(fit)
    shares = fit.proportions.to_numpy()[:, [topic, neighbour]][rows]
    both = _held(shares).all(1)
    return rows[both][np.argsort(-shares[both].min(1), kind="stable")]


def _documents(fit: Fit) -> np.ndarray:
    """Those that have words. Of a document's two rows, the first stands for it."""
    is_first = ~pd.Index(fit.training.original_numbers).duplicated()
    return np.flatnonzero(is_first & (fit.training.lengths > 0))


def _held(shares: np.ndarray) -> np.ndarray:
    return (shares >= _HELD) & (shares * len(shares) > shares.sum(0))


def _standardised(columns: np.ndarray) -> np.ndarray:
    """One that does not vary becomes zeros."""
    size = max(len(columns), 1)
    centred = columns - columns.sum(0) / size
    spread = np.sqrt((centred**2).sum(0) / size)
    return np.divide(centred, spread, out=np.zeros_like(centred), where=spread > 1e-9)


def _by_chance(skews: np.ndarray, size: int) -> np.ndarray:
    """For each pair, the correlation that shuffling one topic's documents gives with a chance of
    `_LEVEL` over the number of pairs. `skews` are the products of the two topics'.

    Two rare topics meet in a few documents or in none, and a normal tail would flatter them. So
    the tail is that of a gamma variable with the shuffled correlation's variance and skew.
    """
    shape = 4 / (skews / np.sqrt(size)).clip(1e-3) ** 2
    point = special.gammainccinv(shape, _LEVEL / max(len(skews), 1))
    return (point - shape) / np.sqrt(shape * (size - 1))


def lasso_graph(
    fit: Fit, sparsity: float = 0.2, rule: str = "and", *, positive: bool = False
) -> pd.DataFrame:
    """Which topics go together, by Meinshausen and Bühlmann's neighbourhood selection.

    The square root of each topic's share in `fit.proportions`, standardised, is regressed on the
    others' with an L1 penalty. Where those are the bound's own E[theta], as under `preset="paper"`,
    it is the CTM's lambda, or another model's E[log theta]. Documents without words are left out.

    Args:
        sparsity: the penalty. A topic has no neighbour whose correlation with it, given its other
            neighbours, is weaker than about this; at 1 the graph is empty.
        rule: "and" joins two topics if each selects the other, and "or" if either does.
        positive: allow only positive coefficients. Proportions sum to 1, so given all the others
            any two topics seem to exclude each other, which can hide those that go together.

    Returns:
        topic, neighbour and weight, the mean of the two coefficients, with each edge once.
    """
    require_fit(fit)
    both = one_of("rule", rule, ["and", "or"]) == "and"
    coefficients = _coefficients(fit, positive_number("sparsity", sparsity), bool(positive))
    selected = coefficients != 0
    topic, neighbour = np.triu(selected & selected.T if both else selected | selected.T).nonzero()
    weight = (coefficients + coefficients.T)[topic, neighbour] / 2
    return pd.DataFrame({"topic": topic, "neighbour": neighbour, "weight": weight})


def _coefficients(fit: Fit, sparsity: float, positive: bool) -> np.ndarray:
    """Row k holds topic k's regression on the others. (K, K)."""
    from sklearn.linear_model import Lasso  # Slow to load, and most commands do without it.

    if fit.left_out is None and fit.settings["method"] != "gibbs":
        evidence = expected_logs(fit.theta)[fit.training.lengths[fit.training.rows] > 0]
    else:  # A logarithm would make much of the differences between shares of next to nothing.
        evidence = np.sqrt(fit.proportions.to_numpy()[_documents(fit)])
    scores, coefficients = _standardised(evidence), np.zeros((fit.num_topics, fit.num_topics))
    varied = np.flatnonzero(scores.any(0))
    if len(varied) < 2:
        return coefficients
    # At most K rows with the same mean products as the documents, and so the same regressions.
    rows = np.linalg.qr(scores[:, varied], mode="r")
    rows *= np.sqrt(len(rows) / len(scores))
    lasso = Lasso(
        sparsity, fit_intercept=False, max_iter=_PASSES, tol=_TOLERANCE, positive=positive
    )
    for place, topic in enumerate(varied):
        others = varied != topic
        coefficients[topic, varied[others]] = lasso.fit(rows[:, others], rows[:, place]).coef_
    return coefficients
