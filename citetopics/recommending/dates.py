"""Nothing can cite what came out after it."""

import numpy as np
import pandas as pd

from citetopics.corpus.timeline import dates_as_numbers, in_years
from citetopics.errors import CitetopicsError


def known_dates(metadata: pd.DataFrame) -> np.ndarray:
    """Each document's date, or failing that its year, in years; NaN where it has neither."""
    return dates_as_numbers(metadata, strict=False)


def as_date(value: object) -> float:
    """A year, or a date such as "2008-08-24", in years."""
    date = in_years(pd.Series([str(value)]))[0]
    if not abs(date) < 10_000:
        raise CitetopicsError(f"date must be a year, or a date such as 2008-08-24, not {value!r}")
    return date


def is_later(citing: np.ndarray, cited: np.ndarray) -> np.ndarray:
    """Citing x cited. A missing date rules nothing out.

    A bare year, which databases also write as 1 January, may mean any day of that year.
    """
    latest = np.where(citing % 1 == 0, citing + 1 - 1e-6, citing)
    return cited > latest[:, None]
