"""Weigh the signals so that held-back citations rank above other targets."""

from collections.abc import Iterator

import numpy as np
from scipy import optimize, sparse, special

from citetopics.recommending.signals import USUAL_WEIGHTS, Block

_RIVALS = 100
#: So that a survey with hundreds of references counts for no more than a few papers.
_MOST_CITATIONS = 8
#: The precision of a normal prior around the usual weights, which decides on a tiny corpus.
_PRIOR = 2.0


def contrasts(
    block: Block, truth: sparse.csr_array, generator: np.random.Generator
) -> Iterator[np.ndarray]:
    """For each true citation, rivals x signals: how far a random wrong target exceeds it."""
    for place in np.flatnonzero(~block.wordless):
        row, own, signals = block.rows[place], block.own[place], block.signals[place]
        cited = np.zeros(len(own), dtype=bool)
        cited[truth.indices[truth.indptr[row] : truth.indptr[row + 1]]] = True
        wrong = np.flatnonzero(~cited & ~own)
        if len(wrong):
            for target in generator.permutation(np.flatnonzero(cited & ~own))[:_MOST_CITATIONS]:
                yield signals[generator.choice(wrong, _RIVALS)] - signals[target]


def best_weights(found: list[np.ndarray]) -> np.ndarray:
    """Minimise the sum over citations of log(1 + mean over rivals of exp(rival's lead)).

    This is convex. It lies between a softmax over all targets, which cares only for the head of
    the ranking, and the pairwise logistic loss, which cares only for the mean rank.
    """
    usual = np.array(list(USUAL_WEIGHTS.values()))
    if not found:
        return usual
    leads = np.concatenate(found)

    def loss(weights: np.ndarray) -> tuple[float, np.ndarray]:
        logits = (leads @ weights).reshape(-1, _RIVALS) - np.log(_RIVALS)
        totals = np.logaddexp(0, special.logsumexp(logits, axis=1, keepdims=True))
        away = weights - usual
        gradient = np.exp(logits - totals).ravel() @ leads + _PRIOR * away
        return totals.sum() + _PRIOR * away @ away / 2, gradient

    return optimize.minimize(loss, usual, jac=True, method="L-BFGS-B").x
