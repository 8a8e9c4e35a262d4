"""Whether other fits find the same topics."""

from collections.abc import Iterable

import numpy as np
from scipy.optimize import linear_sum_assignment


def matches(topics: np.ndarray, others: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Match two topics x words tables one to one. Gives each of the first's topics its match, and
    the probability that they share: 1 less their total variation distance."""
    shared = np.array([np.minimum(topic, others).sum(1) for topic in topics])
    own, theirs = linear_sum_assignment(shared, maximize=True)
    return theirs, shared[own, theirs]


def agreement(topics: np.ndarray, others: np.ndarray) -> np.ndarray:
    return matches(topics, others)[1]


def stability(topics: np.ndarray, others: Iterable[np.ndarray]) -> np.ndarray:
    return np.mean([agreement(topics, other) for other in others], axis=0)
