"""Weigh the signals so that held-back citations rank above other targets."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy import optimize, sparse, special

from citetopics.recommending.signals import SIGNALS, Block

_RIVALS = 100
#: So that a survey with hundreds of references counts for no more than a few papers.
_MOST_CITATIONS = 8
#: The precision of a normal prior around the usual weights, which decides on a tiny corpus.
_PRIOR = 2.0
#: How many of a citation's rivals are the likeliest wrong targets. The rest are random.
_NEAR_RIVALS = 50
#: The ranks around which the loss is steepest.
_RANKS = (3, 300)
_USUAL = {"topics": 0.5, "text_rank": 0.15, "rare_words": 0.1, "nearby": 0.1, "field": 0.5}
_USUAL |= {"speciality": 0.2, "subject_walk": 0.3, "speciality_walk": 0.2}


def usual_weights() -> np.ndarray:
    """Those that the signals have until validation says otherwise."""
    return np.array([_USUAL.get(name, 0.0) for name in SIGNALS])


class Contrast(NamedTuple):
    """One true citation against some wrong targets."""

    #: Rivals x signals: how far each exceeds it.
    leads: np.ndarray
    #: How many of the wrong targets each rival stands for.
    stands_for: np.ndarray
    #: Recall is a mean over documents, so a document's citations share one vote.
    vote: float


def contrasts(
    block: Block, truth: sparse.csr_array, generator: np.random.Generator
) -> Iterator[Contrast]:
    for place in np.flatnonzero(~block.wordless):
        row, signals = block.rows[place], block.signals[place]
        allowed, cited = ~(block.own | block.later)[place], np.zeros(len(signals), dtype=bool)
        cited[truth.indices[truth.indptr[row] : truth.indptr[row + 1]]] = True
        wrong = np.flatnonzero(~cited & allowed)
        if not len(wrong):
            continue
        likeliest = np.argsort(-signals[wrong] @ usual_weights(), kind="stable")
        near = wrong[likeliest[: min(_NEAR_RIVALS, len(wrong) - 1)]]
        far, drawn = np.setdiff1d(wrong, near), _RIVALS - len(near)
        stands_for = np.append(np.ones(len(near)), np.full(drawn, len(far) / drawn))
        targets = generator.permutation(np.flatnonzero(cited & allowed))[:_MOST_CITATIONS]
        for target in targets:
            rivals = np.append(near, generator.choice(far, drawn))
            yield Contrast(signals[rivals] - signals[target], stands_for, 1 / len(targets))


def best_weights(found: list[Contrast]) -> np.ndarray:
    """Minimise the sum over citations of log(1 + n / rank), where n is the sum over wrong targets
    of exp(its lead): a smooth count of those ahead.

    This is convex. At a rank of 1 it is a softmax over all targets, which cares only for the head
    of the list, and at the number of targets it cares for the tail.
    """
    usual = usual_weights()
    if not found:
        return usual
    leads = np.concatenate([contrast.leads for contrast in found])
    stands_for = np.array([contrast.stands_for for contrast in found])
    votes = np.array([[contrast.vote] for contrast in found])

    def loss(trial: np.ndarray) -> tuple[float, np.ndarray]:
        logits = (leads @ trial).reshape(-1, _RIVALS) + np.log(stands_for)
        ahead = special.logsumexp(logits, axis=1, keepdims=True)
        margins, away = ahead - np.log(_RANKS), trial - usual
        slopes = (votes * special.expit(margins)).mean(1, keepdims=True) * np.exp(logits - ahead)
        value = (votes * np.logaddexp(0, margins)).mean(1).sum() + _PRIOR * away @ away / 2
        return value, slopes.ravel() @ leads + _PRIOR * away

    return optimize.minimize(loss, usual, jac=True, method="L-BFGS-B").x
