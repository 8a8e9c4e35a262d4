"""Whether a fit has settled with most of its topics unused, or copies of one another."""

import numpy as np
from scipy.sparse.csgraph import connected_components

from citetopics.fitting.using.result import Fit

#: Two topics are one if their Bhattacharyya coefficient is above this.
_ALIKE = 0.99
#: A topic is unused below this part of an even share of the words.
_UNUSED = 0.01
#: Proportions that vary by less than this have not left a symmetric start.
_EVEN = 1e-9
#: Before so many iterations, topics may simply not have separated yet.
_LONG_ENOUGH = 100
_DOCUMENTS = 10_000


def collapsed(fit: Fit) -> str | None:
    if not (fit.converged or fit.history.iteration.iloc[-1] >= _LONG_ENOUGH):
        return None
    used = np.ones(fit.num_topics, dtype=bool)
    if fit.theta.family != "none":
        some = slice(None, None, len(fit.training.rows) // _DOCUMENTS + 1)
        shares = fit.theta.take(some).mean()
        if min(shares.shape) > 1 and np.ptp(shares, axis=0).max() < _EVEN and not fit.has_topics:
            return (
                "the topics have collapsed: every document has the same proportions. Give start= "
                "values that tell the topics apart"
            )
        weights = fit.training.lengths[fit.training.rows[some]] @ shares
        used = weights >= _UNUSED * weights.mean()
    number = used.sum()
    if fit.has_topics:
        roots = np.sqrt(fit.table("beta")[used])
        number = connected_components(roots @ roots.T > _ALIKE, directed=False)[0]
    if 2 * number > fit.num_topics:
        return None
    return (
        f"the topics have collapsed: of {fit.num_topics}, only {number} both differ and are used. "
        "Try fewer topics or another seed, or hold= for parameters that settle before the topics do"
    )
