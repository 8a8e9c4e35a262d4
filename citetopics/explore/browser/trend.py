"""Each topic's share of the words, period by period."""

from typing import Any

import numpy as np

from citetopics.fitting.using.result import Fit
from citetopics.recommending.dates import known_dates

#: As many as have room for their counts on a phone.
_MOST_PERIODS = 13
_MONTHS, _YEARS = (1, 3, 6), (1, 2, 3, 5)


def describe_trend(fit: Fit) -> dict[str, Any] | None:
    """Every period from the first to the last: its name, its documents, and the topics' shares."""
    dates = known_dates(fit.metadata)
    known = np.isfinite(dates) & (fit.training.lengths > 0)
    if len(np.unique(dates[known])) < 2:
        return None
    period, starts, names = _periods(dates[known])
    words = np.zeros((len(names), fit.num_topics))
    np.add.at(words, period, (fit.proportions.to_numpy() * fit.training.lengths[:, None])[known])
    return {
        "starts": starts,
        "names": names,
        "documents": np.bincount(period).tolist(),
        "shares": (words / words.sum(1, keepdims=True).clip(1e-300)).round(4).T.tolist(),
    }


def _periods(dates: np.ndarray) -> tuple[np.ndarray, list[str], list[str]]:
    """Each date's period, and each period's start and name."""
    times = years = np.floor(dates).astype(np.int64)
    steps = [step * 10**power for power in range(18) for step in _YEARS]
    by_month = np.ptp(years) < 3 and (dates % 1 > 0).mean() > 0.5
    if by_month:
        days = (years - 1970).astype("datetime64[Y]") + (dates % 1 * 366 + 1e-6).astype("m8[D]")
        times, steps = days.astype("datetime64[M]").astype(np.int64), list(_MONTHS)
    step = next(step for step in steps if np.ptp(times // step) < _MOST_PERIODS)
    firsts = range(times.min() // step * step, times.max() + 1, step)

    def name(time: int) -> str:
        return str(np.datetime64(time, "M") if by_month else time)

    # The first and last periods are named only as far as the documents reach.
    spans = [(max(at, int(times.min())), min(at + step - 1, int(times.max()))) for at in firsts]
    names = [name(a) if a == b else f"{name(a)} to {name(b)}" for a, b in spans]
    return times // step - times.min() // step, [name(at) for at in firsts], names
