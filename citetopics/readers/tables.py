"""Columns from any format, and how they are found by their names."""

import ast
import datetime
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from citetopics.errors import CitetopicsError
from citetopics.readers import databases

DOCUMENT_ROLES = ("text", "tokens", "id", "title", "year", "date", "references")
LINK_ROLES = ("citing", "cited")
HEADER_WITHIN = 30  # lines


class FromNumber(str):
    """The spelling of a spreadsheet's number that may have had other digits when it was typed."""


class TitledId(str):
    """An id in a list of references that gives the work's title too, and perhaps its year."""

    label = ""
    year = 0


class NoRecords(CitetopicsError):
    """An API's last page, which is a mistake only if it is all that was given."""


class Place(NamedTuple):
    """Where a row came from."""

    name: str
    unit: str = "line"
    number: int = 0  #: 0 where the row is the whole file

    def __str__(self) -> str:
        return f"{self.name}, {self.unit} {self.number}" if self.number else self.name

    def within(self, name: str) -> str:
        """For a message that has named `name` already."""
        return f"{self.unit} {self.number}" if name == self.name and self.number else str(self)


@dataclass
class Table:
    name: str  #: the file, as messages call it
    columns: dict[str, Any]  #: a list or a Series for each header
    lines: Sequence[int]  #: where each row starts
    unit: str = "line"
    roles: dict[str, list[str]] = field(default_factory=dict)  #: the headers of each role found
    database: databases.Database | None = None  #: whose export it is

    def place(self, row: int) -> Place:
        return Place(self.name, self.unit, self.lines[row])

    def error(self, row: int, cause: str) -> CitetopicsError:
        return CitetopicsError(f"{self.place(row)}: {cause}")

    def column(self, role: str) -> list[str] | None:
        return self.strings(self.roles[role][0]) if role in self.roles else None

    def strings(self, header: str) -> list[str]:
        values = list(self.columns[header])
        for row, value in enumerate(values):
            if type(value) is not str:
                if pd.api.types.is_list_like(value) or isinstance(value, bytes):
                    raise self.error(
                        row,
                        f"{header!r} holds a {type(value).__name__} where text belongs: give "
                        "each document its own row, and lists of words the header 'tokens'",
                    )
                values[row] = as_text(value)
        return values


def as_text(value: Any) -> str:
    """A typed cell as a CSV file would spell it."""
    if isinstance(value, str):
        return str(value).strip()
    if pd.isna(value) is True:
        return ""
    if isinstance(value, float | np.floating) and float(value).is_integer():
        return str(int(value))
    return value.isoformat() if isinstance(value, datetime.date) else str(value)


def spelled_list(cell: str) -> list[str]:
    """Item by item, since Python would read 007 as an error and 1706.03760 as another number."""
    items = re.findall(r"""'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+"|[^\s,;]+""", cell[1:-1])
    return [_unquoted(item) for item in items]


def _unquoted(item: str) -> str:
    if len(item) < 2 or item[0] not in "'\"" or item[0] != item[-1]:
        return item
    if "\\" not in item:
        return item[1:-1]
    try:
        return str(ast.literal_eval(item.replace("\\/", "/")))
    except (SyntaxError, ValueError):
        return item[1:-1]


def listing(names: Sequence[str]) -> str:
    return ", ".join(repr(name[:40]) for name in names[:12]) + (", ..." if names[12:] else "")


def from_rows(
    name: str,
    header: list[str],
    records: Iterable[tuple[int, list[str]]],
    above: list[int],
    notes: list[str],
    unit: str = "line",
) -> Table:
    """`above` are the lines over the header that hold something, such as a heading."""
    width, skipped, lines = len(header), list(above), []
    named = max(place for place, cell in enumerate(header, 1) if cell)
    cells: list[str] = []  # Row after row: a list for each would keep the collector busy.
    for line, row in records:
        if row == header:
            skipped.append(line)
        elif any(row) or width == 1:  # with one column, `""` is an empty document
            if len(row) < named or any(row[width:]):
                remedy = (
                    "check that the file is whole"
                    if len(row) < named
                    else "put quotes around fields that hold the delimiter"
                )
                raise CitetopicsError(
                    f"{name}, {unit} {line}: the header has {width} fields, "
                    f"but this row has {len(row)}: {remedy}"
                )
            cells += row if len(row) == width else row[:width] + [""] * (width - len(row))
            lines.append(line)
    if not lines:
        raise CitetopicsError(f"{name} has a header but no rows")
    if skipped:
        notes.append(
            f"{name}: skipped {unit}s above the header or repeating it: "
            f"{len(skipped):,}, starting at {unit} {skipped[0]}"
        )
    if databases.of_header(header):  # Nobody chose these headers, so nobody need rename them.
        header = [
            f"{cell} (column {place + 1})" if cell and header.index(cell) < place else cell
            for place, cell in enumerate(header)
        ]
    columns = (
        (cell or f"column {place + 1}", values)
        for place, cell in enumerate(header)
        if any(values := cells[place::width]) or cell
    )
    return Table(name, distinct_columns(name, columns), lines, unit)


def distinct_columns(name: str, pairs: Iterable[tuple[str, Any]]) -> dict[str, Any]:
    columns = {}
    for header, values in pairs:
        if header in columns:
            raise CitetopicsError(f"{name} has two columns named {header!r}: rename one")
        columns[header] = values
    return columns


def from_records(name: str, records: Iterable[tuple[int, Mapping[str, Any]]], unit: str) -> Table:
    """A record may leave a field out."""
    columns: dict[str, list[Any]] = {}
    lines: list[int] = []
    for line, record in records:
        for header, value in record.items():
            values = columns.setdefault(header, [])
            if len(values) < len(lines):
                values += [None] * (len(lines) - len(values))
            values.append(value)
        lines.append(line)
        if len(columns) > 16_384:  # as many as a spreadsheet has
            raise CitetopicsError(
                f"{name}, {unit} {line}: the records have over 16,384 different fields: "
                "give every document the same ones, such as id and text"
            )
    if not lines:
        raise CitetopicsError(f"{name} has no records: export it again")
    for values in columns.values():
        values += [None] * (len(lines) - len(values))
    return Table(name, dict(columns), lines, unit)


def from_tags(
    name: str, records: Iterable[tuple[int, Mapping[str, Any]]], database: databases.Database
) -> Table:
    """Of an export's records, with only the tags that are read."""
    kept = ((line, {t: v for t, v in tags.items() if database.reads(t)}) for line, tags in records)
    return replace(from_records(name, kept, "line"), database=database)
