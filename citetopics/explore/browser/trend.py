"""Each topic's share of the words, period by period."""

from typing import Any

import numpy as np

from citetopics.fitting.using.result import Fit
from citetopics.recommending.dates import known_dates

#: As many as have room for their values on a phone.
_MOST_PERIODS = 12
_MONTHS, _YEARS = (1, 3, 6), (1, 2, 3, 5)
#: With fewer documents, a period's shares say more of those documents than of the period.
_ENOUGH = 10
_Z = 1.96


def describe_trend(fit: Fit) -> dict[str, Any] | None:
    """Every period from the first to the last: its names, its documents, and the topics' shares.

    `enough` is how many documents a period needs to set the chart's scale and join its line.
    """
    dates = known_dates(fit.metadata)
    known = np.isfinite(dates) & (fit.training.lengths > 0)
    if len(np.unique(dates[known])) < 2:
        return None
    period, spans = _periods(dates[known])
    theta, lengths = fit.proportions.to_numpy()[known], fit.training.lengths[known]
    words, documents = np.zeros((len(spans), fit.num_topics)), np.bincount(period)
    np.add.at(words, period, theta * lengths[:, None])
    shares = words / words.sum(1, keepdims=True).clip(1e-300)
    # So many documents of equal length would be as precise.
    effective = np.bincount(period, lengths) ** 2 / np.bincount(period, lengths**2).clip(1e-300)
    low, high = _interval(shares, effective, theta)
    return {
        "ends": [last for _, last in spans],
        "names": [last if first == last else f"{first} to {last}" for first, last in spans],
        "documents": documents.tolist(),
        # In a small collection, as many as the two fullest periods have.
        "enough": int(np.clip(np.sort(documents)[-2:][0], 1, _ENOUGH)),
        "shares": shares.round(4).T.tolist(),
        "low": low.round(3).T.tolist(),
        "high": high.round(3).T.tolist(),
    }


def _interval(
    shares: np.ndarray, documents: np.ndarray, theta: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Wilson's at 95%, for as many coin tosses as would vary as these documents' shares do."""
    mean = theta.mean(0)
    tosses = documents[:, None] * mean * (1 - mean) / theta.var(0).clip(1e-12)
    middle = tosses * shares + _Z**2 / 2
    margin = _Z * np.sqrt((tosses * shares * (1 - shares)).clip(0) + _Z**2 / 4)
    return (middle - margin) / (tosses + _Z**2), (middle + margin) / (tosses + _Z**2)


def _periods(dates: np.ndarray) -> tuple[np.ndarray, list[tuple[str, str]]]:
    """Each date's period, and each period's first and last year or month.

    Periods are counted back from the latest date. The first takes in the few earliest documents
    however old they are, so that one classic does not squeeze the rest into a corner.
    """
    times = years = np.floor(dates).astype(np.int64)
    few = min(_ENOUGH - 1, len(dates) // 10)
    steps = [step * 10**power for power in range(18) for step in _YEARS]
    by_month = years.max() - np.sort(years)[few] < 3 and (dates % 1 > 0).mean() > 0.5
    if by_month:
        days = (years - 1970).astype("datetime64[Y]") + (dates % 1 * 366 + 1e-6).astype("m8[D]")
        times, steps = days.astype("datetime64[M]").astype(np.int64), list(_MONTHS)
    first, last = int(times.min()), int(times.max())
    start = max(first, min(int(np.sort(times)[few]), last - 1))
    step = next(step for step in steps if (last - start) // step < _MOST_PERIODS)
    ends = list(range(last, start - 1, -step))[::-1]

    def name(time: int) -> str:
        return str(np.datetime64(time, "M") if by_month else time)

    starts = [first, *(end + 1 for end in ends[:-1])]
    return np.searchsorted(ends, times), list(zip(map(name, starts), map(name, ends), strict=True))
