"""The columns of a table that are neither id, title nor text. Years and dates get their types."""

import pandas as pd

from citetopics.corpus.timeline import in_years, placeholders
from citetopics.errors import CitetopicsError
from citetopics.readers.tables import Table

_YEAR = r"^(-?[0-9]{1,4})(?:[.,]00?)?$"  # a spreadsheet may write 2019.0
_GROUPED_YEAR = r"^([12])[.,\s]([0-9]{3})$"  # or 2,019
_YEAR_LAST = r"^[A-Za-z, ]*([0-9]{1,2})[-/.] ?([0-9]{1,2})[-/.] ?([0-9]{4})(?![0-9])(.*)"
_FULL_YEAR = r"(?<![0-9])(?:[12][0-9]{3}|[12][0-9]{7})(?![0-9])"


def read_metadata(table: Table, notes: list[str]) -> pd.DataFrame:
    """Values stay as they were typed, except in the columns that become `year` and `date`."""
    used = {header for headers in table.roles.values() for header in headers}
    frame = pd.DataFrame(
        {header: values for header, values in table.columns.items() if header not in used},
        index=range(len(table.lines)),
    )
    for role in ("year", "date"):
        if (column := table.column(role)) is None:
            continue
        if role in frame:
            raise CitetopicsError(
                f"{table.name}: {table.roles[role][0]!r} becomes the {role}, "
                f"but another column is named {role!r}: rename that one"
            )
        typed = pd.Series(column, dtype=object)
        frame[role] = _years(typed) if role == "year" else _dates(typed, table)
        frame[role] = frame[role].mask(placeholders(in_years(frame[role])))
        unread = frame[role].isna() & (typed != "")
        if unread.any():
            first = int(unread.argmax())
            notes.append(
                f"{table.name}: {unread.sum():,} of {len(typed):,} {role}s cannot be read and are "
                f"left missing, such as {column[first][:40]!r} on {table.unit} {table.lines[first]}"
            )
    return frame


def _years(typed: pd.Series) -> pd.Series:
    typed = typed.str.replace(_GROUPED_YEAR, r"\1\2", regex=True)
    return pd.to_numeric(typed.str.extract(_YEAR, expand=False))


def _dates(typed: pd.Series, table: Table) -> pd.Series:
    parts = typed.str.extract(_YEAR_LAST).dropna()
    if len(parts):
        first, second = parts[0].astype(int), parts[1].astype(int)
        day_first, month_first = (first > 12).any(), (second > 12).any()
        if day_first == month_first and (first != second).any():
            row = int((first != second).idxmax())
            raise table.error(
                row,
                f"the dates, such as {typed[row]!r}, do not settle whether day or month comes "
                "first: write them as YYYY-MM-DD, or keep them as text with the columns option "
                "{'date': None}",
            )
        day, month = (parts[0], parts[1]) if day_first else (parts[1], parts[0])
        typed = typed.copy()
        typed[parts.index] = parts[2] + "-" + month.str.zfill(2) + "-" + day.str.zfill(2) + parts[3]
    # Without a four-digit year the parser would guess the century, or fill in today's date.
    typed = typed.where(typed.str.contains(_FULL_YEAR) & (typed.str.len() < 100))
    dates = pd.to_datetime(typed, format="mixed", errors="coerce", utc=True)
    return dates.dt.tz_localize(None)
