"""When each document was written, from its metadata, and the split into past and future."""

import numpy as np
import pandas as pd

from citetopics.corpus.numbers import NINES, cell_at, codes_for_unknown, is_missing, without
from citetopics.errors import CitetopicsError, warn

_FIRST_MODERN, _LAST_MODERN = 1500, 2200


def dates_as_numbers(metadata: pd.DataFrame, *, strict: bool = True) -> np.ndarray:
    """Years with their fractions, from a `date` or else a `year`; NaN where there is neither.

    Args:
        strict: refuse a cell that is no date. Otherwise it is missing, and a column that is
            mostly such cells is passed over, since a column of that name need not hold dates.
    """
    columns = {name.lower(): column for name, column in metadata.items() if column.notna().any()}
    dates = np.full(len(metadata), np.nan)
    for column in (columns[name] for name in ("date", "year") if name in columns):
        if not (unknown := np.isnan(dates)).any():
            break
        years = in_years(column)
        if (unread := unknown & np.isnan(years) & ~is_missing(column)).any():
            found = f"the metadata column {column.name!r} holds {cell_at(column, unread)}"
            if strict:
                raise CitetopicsError(f"{found}: give years, or dates such as 2008-08-24")
            if unread.sum() >= np.isfinite(years).sum():
                continue
            warn(f"{found}, which is no date: {unread.sum():,} such values count as missing")
        dates[unknown] = without(unknown & placeholders(years), years, column)[unknown]
    return dates


def in_years(column: pd.Series) -> np.ndarray:
    """Each year or ISO date as it stands, and NaN for anything else."""
    if pd.api.types.is_numeric_dtype(column):
        years = column.to_numpy(dtype=np.float64, na_value=np.nan)
        return np.where(np.isinf(years), np.nan, years)
    texts = column.astype("string").str.strip().mask(is_missing(column))
    # A spreadsheet may write 2.019 or 2019,0, and not every pandas can hold the year 9999.
    texts = texts.str.replace(r"^([12])[., ]([0-9]{3})$", r"\1\2", regex=True)
    texts = texts.str.replace(r"^([0-9]{4}),0+$|^(9999)-.*|^(0)00[01]-.*", r"\1\2\3", regex=True)
    numbers = pd.to_numeric(texts.astype(object), errors="coerce").astype(np.float64)
    moments = pd.to_datetime(
        texts.where(numbers.isna()), errors="coerce", format="ISO8601", utc=True
    )
    days = moments.dt.day_of_year - 1 + (moments - moments.dt.normalize()) / pd.Timedelta(days=1)
    return in_years(numbers.where(numbers.notna(), (moments.dt.year + days / 366).to_numpy(float)))


def placeholders(years: np.ndarray) -> np.ndarray:
    """Which years stand for "unknown". That depends on the others: 0 may be a study's first."""
    codes = np.isin(np.floor(years), [0, -1, *NINES])
    others = years[~codes & ~np.isnan(years)]
    if not len(others):
        return codes
    if (usual := np.median(others)) < 1000:
        return codes_for_unknown(years)
    if _FIRST_MODERN <= usual <= _LAST_MODERN:
        codes |= (years < 1000) | (years > _LAST_MODERN)
    # An empty date becomes the day from which spreadsheets count, or Unix does.
    origins = [(years >= 1899.99) & (years <= 1900)]
    if (others % 1 > 0).mean() > 0.5:  # Among bare years, 1970 is a year like any other.
        origins.append(years == 1970)
    for origin, gap in zip(origins, (50, 20), strict=False):
        if origin.any() and usual > years[origin][0] + gap:
            codes |= origin & ~(years[~origin & ~codes] < years[origin][0] + gap).any()
    return codes


def are_years(numbers: np.ndarray) -> bool:
    """Whether a column by any name holds only a run of modern years, and codes for none."""
    others = np.unique(numbers[~np.isin(numbers, [0, -1, *NINES]) & ~np.isnan(numbers)])
    modern = (others % 1 == 0) & (others >= _FIRST_MODERN) & (others <= _LAST_MODERN)
    return bool(len(others) > 2 and modern.all() and np.median(np.diff(others)) <= 5)


def latest(
    metadata: pd.DataFrame, candidates: np.ndarray, test_share: float, kind: str
) -> np.ndarray:
    """Whether each document is held out: all from the date that holds out nearest to `test_share`
    of the dated `candidates`, which are documents of this `kind`."""
    dates = dates_as_numbers(metadata)
    undated = np.isnan(dates)
    if undated.all():
        raise CitetopicsError("a split by date needs a `date` or `year` column in the metadata")
    distinct, sizes = np.unique(dates[candidates[~undated[candidates]]], return_counts=True)
    if len(distinct) < 2:
        raise CitetopicsError(f"a split by date needs {kind} of at least two dates")
    later_shares = 1 - np.cumsum(sizes)[:-1] / sizes.sum()
    held = dates >= distinct[1 + np.argmin(np.abs(later_shares - test_share))]
    if undated.any():
        warn(f"{undated.sum():,} of {len(dates):,} documents have no date, and stay in training")
    return held
