"""Read a delimited text file into columns of strings, and find its columns by their names."""

import csv
import os
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import chain, islice

from citetopics.errors import CitetopicsError

#: The headers that usually mean each role, in lower case and without spaces or punctuation.
USUAL_NAMES = {
    "id": ("id", "docid", "documentid", "paperid", "articleid"),
    "title": ("title", "documenttitle", "papertitle", "articletitle"),
    "text": ("text", "abstract", "body", "content", "fulltext"),
    "year": ("year", "publicationyear"),
    "date": ("date", "publicationdate"),
    "citing": ("citing", "citingid", "citingpaperid", "source", "sourceid", "from"),
    "cited": ("cited", "citedid", "citedpaperid", "target", "targetid", "to"),
}
_DELIMITERS = ",;\t|"
_HEADER_WITHIN = 30  # lines

#: The headers that a caller chose for a role. An empty list says that no column has the role.
Chosen = Mapping[str, list[str]]


@dataclass(frozen=True)
class Table:
    name: str  #: the file, as messages call it
    columns: dict[str, list[str]]
    roles: dict[str, list[str]]  #: the headers of each role that was found
    lines: list[int]  #: the line on which each row starts
    skipped: list[int]  #: lines that hold something other than a row, such as a heading

    def column(self, role: str) -> list[str] | None:
        return self.columns[self.roles[role][0]] if role in self.roles else None

    def error(self, row: int, cause: str) -> CitetopicsError:
        return CitetopicsError(f"{self.name}, line {self.lines[row]}: {cause}")


def read_table(
    path: str | os.PathLike[str],
    encoding: str,
    chosen: Chosen,
    required: Sequence[str],
    optional: Sequence[str] = (),
) -> Table:
    name, roles = os.fspath(path), (*required, *optional)
    with _opened(name, encoding) as file:
        head = list(islice(file, _HEADER_WITHIN))
        if any("\0" in line for line in head):
            raise CitetopicsError(
                f"{name} holds NUL characters, so it is not plain text: save it as CSV in UTF-8, "
                "or set the encoding option, such as to utf-16"
            )
        start, delimiter = _find_header(head, roles, chosen)
        records = _records(name, chain(head[start:], file), delimiter, start)
        _, header = next(records, (0, []))
        if not header:
            raise CitetopicsError(f"{name} is empty")
        found = _find_roles(name, header, roles, required, chosen)
        rows, lines, repeats = _rows(name, header, records)
    if not rows:
        raise CitetopicsError(f"{name} has a header but no rows")
    above = [number for number, line in enumerate(head[:start], 1) if re.search(r"\w", line)]
    return Table(name, _columns(name, header, rows), found, lines, above + repeats)


@contextmanager
def _opened(name: str, encoding: str) -> Iterator[Iterable[str]]:
    limit = csv.field_size_limit(2**31 - 1)  # the default refuses the full text of a long paper
    try:
        with open(name, encoding=encoding, newline="") as file:
            yield file
    except OSError as error:
        raise CitetopicsError(f"cannot read {name}: {error.strerror}") from None
    except UnicodeError:
        raise CitetopicsError(
            f"{name} is not {encoding} text: save it as CSV in UTF-8, "
            "or set the encoding option, such as to cp1252 or utf-16"
        ) from None
    except LookupError:
        raise CitetopicsError(f"cannot read {name}: unknown encoding {encoding!r}") from None
    finally:
        csv.field_size_limit(limit)


def _key(header: str) -> str:
    return re.sub(r"[\W_]+", "", header.casefold())


def _matches(header: list[str], role: str, chosen: Chosen) -> list[str]:
    if role not in chosen:
        taken = {_key(name) for names in chosen.values() for name in names}
        # A column that the caller gave another role loses its usual one, but a title may be text.
        free = set(USUAL_NAMES[role]) - (set() if role == "title" else taken)
        return [cell for cell in header if _key(cell) in free]
    return [
        cell
        for name in chosen[role]
        for cell in ([name] if name in header else [c for c in header if _key(c) == _key(name)])
    ]


def _find_header(head: list[str], roles: Sequence[str], chosen: Chosen) -> tuple[int, str]:
    """The first line, and the delimiter, that name the most roles."""
    best, most = (0, ","), (-1, 0)
    widest = dict.fromkeys(_DELIMITERS, 0)
    for start, line in enumerate(head):
        for delimiter in _DELIMITERS if line.strip() else "":
            cells = _stripped(next(csv.reader([line], delimiter=delimiter, skipinitialspace=True)))
            named = sum(bool(_matches(cells, role, chosen)) for role in roles)
            width = sum(map(bool, cells))
            # One name, under a line just as wide, is a row that happens to say "abstract".
            is_row = named == 1 and width <= widest[delimiter]
            widest[delimiter] = max(widest[delimiter], width)
            # Of a line's readings the widest wins, but a later line must name more.
            if not is_row and (named > most[0] or (start == best[0] and (named, width) > most)):
                best, most = (start, delimiter), (named, width)
    return best


def _stripped(cells: list[str]) -> list[str]:
    # Files pasted together keep their byte-order marks.
    return [cell.lstrip("\ufeff").strip() for cell in cells]


def _records(
    name: str, lines: Iterable[str], delimiter: str, offset: int
) -> Iterator[tuple[int, list[str]]]:
    """Each record with its first line. pandas would pad a short row, and hide a truncated file."""
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True)
    line = offset + 1
    try:
        for cells in reader:
            if cells:
                yield line, _stripped(cells)
            line = offset + reader.line_num + 1
    except csv.Error as error:
        raise CitetopicsError(
            f"{name}, line {line}: a quoted field does not end properly ({error}): "
            "check that the file is whole, and that quotes inside a field are doubled"
        ) from None


def _find_roles(
    name: str, header: list[str], roles: Sequence[str], required: Sequence[str], chosen: Chosen
) -> dict[str, list[str]]:
    found = {role: _matches(header, role, chosen) for role in roles}
    for role, headers in found.items():
        wanted = len(chosen[role]) if role in chosen else 1
        if len(headers) > wanted:
            raise CitetopicsError(
                f"{name} has several columns that could be the {role} ({_listing(headers)}): "
                f"choose with the columns option, as in {{{role!r}: {headers[0]!r}}}"
            )
        if role in chosen and len(headers) < wanted:
            raise CitetopicsError(
                f"{name} lacks a column named for the {role} ({_listing(chosen[role])}): "
                f"its header has {_listing(header)}"
            )
        if role in required and not headers:
            raise CitetopicsError(
                f"{name} has no {role} column among {_listing(header)}: "
                f"give one the header {role!r}, or name it with the columns option"
            )
    return {role: headers for role, headers in found.items() if headers}


def _listing(names: list[str]) -> str:
    return ", ".join(repr(name[:40]) for name in names[:12]) + (", ..." if names[12:] else "")


def _rows(
    name: str, header: list[str], records: Iterable[tuple[int, list[str]]]
) -> tuple[list[list[str]], list[int], list[int]]:
    """The rows, their lines, and the lines that only repeat the header."""
    rows, lines, repeats = [], [], []
    width = len(header)
    named = max(place for place, cell in enumerate(header, 1) if cell)
    for line, cells in records:
        if cells == header:
            repeats.append(line)
        elif any(cells) or width == 1:  # with one column, `""` is an empty document
            if len(cells) < named or any(cells[width:]):
                remedy = (
                    "check that the file is whole"
                    if len(cells) < named
                    else "put quotes around fields that hold the delimiter"
                )
                raise CitetopicsError(
                    f"{name}, line {line}: the header has {width} fields, "
                    f"but this row has {len(cells)}: {remedy}"
                )
            rows.append(cells[:width] + [""] * (width - len(cells)))
            lines.append(line)
    return rows, lines, repeats


def _columns(name: str, header: list[str], rows: list[list[str]]) -> dict[str, list[str]]:
    columns: dict[str, list[str]] = {}
    for place, cell in enumerate(header):
        values = [row[place] for row in rows]
        if cell in columns:
            raise CitetopicsError(f"{name} has two columns named {cell!r}: rename one")
        if cell or any(values):
            columns[cell or f"column {place + 1}"] = values
    return columns
