"""Whether other fits find the same topics."""

from collections.abc import Iterable

import numpy as np
from scipy.optimize import linear_sum_assignment


def agreement(topics: np.ndarray, others: np.ndarray) -> np.ndarray:
    """Match two topics x words tables one to one, and give each of the first's topics the
    probability that it shares with its match: 1 less their total variation distance."""
    shared = np.array([np.minimum(topic, others).sum(1) for topic in topics])
    return shared[linear_sum_assignment(shared, maximize=True)]


def stability(topics: np.ndarray, others: Iterable[np.ndarray]) -> np.ndarray:
    return np.mean([agreement(topics, other) for other in others], axis=0)
