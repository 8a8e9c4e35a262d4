"""Which topics go together in documents."""

import numpy as np
import pandas as pd

from citetopics.errors import one_of, positive_number
from citetopics.fitting.using.citations import expected_logs
from citetopics.fitting.using.result import Fit, require_fit

_PASSES, _TOLERANCE = 100_000, 1e-9


def lasso_graph(
    fit: Fit, sparsity: float = 0.2, rule: str = "and", *, positive: bool = False
) -> pd.DataFrame:
    """Which topics go together, by Meinshausen and Bühlmann's neighbourhood selection.

    Each component of lambda, standardised, is regressed on the others with an L1 penalty. Other
    models stand E[log theta] in for lambda. Documents without words are left out.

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

    logits = expected_logs(fit.theta)[fit.training.lengths[fit.training.rows] > 0]
    size = fit.num_topics
    coefficients = np.zeros((size, size))
    if size < 2 or len(logits) < 2:
        return coefficients
    centred = logits - logits.mean(0)
    spread = centred.std(0)
    varied = np.flatnonzero(spread > 1e-9)
    if len(varied) < 2:
        return coefficients
    # At most K rows with the same mean products as the documents, and so the same regressions.
    rows = np.linalg.qr(centred[:, varied] / spread[varied], mode="r")
    rows *= np.sqrt(len(rows) / len(centred))
    lasso = Lasso(
        sparsity, fit_intercept=False, max_iter=_PASSES, tol=_TOLERANCE, positive=positive
    )
    for place, topic in enumerate(varied):
        others = varied != topic
        coefficients[topic, varied[others]] = lasso.fit(rows[:, others], rows[:, place]).coef_
    return coefficients
