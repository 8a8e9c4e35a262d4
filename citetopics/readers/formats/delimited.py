"""CSV and its relatives."""

import csv
import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice
from typing import Any

from citetopics.errors import CitetopicsError
from citetopics.readers import databases, headers, tables
from citetopics.readers.formats import files, r_tables, scopus
from citetopics.readers.formats.files import Reading

_LONGEST_HEADER = 2**16


def read(name: str, roles: Sequence[str], reading: Reading) -> tables.Table:
    # The module's own limit refuses the full text of a long paper.
    usual = csv.field_size_limit(min(reading.limits["line"], 2**31 - 1))
    try:
        lines = files.lines(name, reading)
        head = list(islice(lines, tables.HEADER_WITHIN))
        readings = (
            (start, delimiter, _cells(line[:_LONGEST_HEADER], delimiter))
            for start, line in enumerate(head)
            # Spaces part the fields of a list of links, and those that R has put in quotes.
            for delimiter in ",;\t|" + " " * (roles == tables.LINK_ROLES or '" "' in line)
            if line.strip()
        )
        start, delimiter = headers.find_header(readings, roles, reading.chosen)
        rows: Iterable[str] = chain(head[start:], lines)
        first = _cells("".join(head[start : start + 1])[:_LONGEST_HEADER], delimiter)
        starts_quoted = [line.startswith('"') for line in head[start : start + 2]] or [False]
        is_quoted = True
        if databases.of_header(first) is databases.IEEE:
            rows = (_with_doubled_quotes(line, delimiter, len(first)) for line in rows)
        if starts_quoted[0] and _escapes_quotes(name, delimiter, reading):
            rows = map(r_tables.with_doubled_quotes, rows)
        elif delimiter == "\t":
            is_quoted = not _has_stray_quotes(name, start, reading)
        records = _records(name, rows, delimiter, is_quoted, start, reading)
        _, header = next(records, (0, []))
        if not any(header):
            raise CitetopicsError(f"{name} is empty, or has no header")
        headers.check(name, header, roles, reading.chosen)  # Before a bad row can mislead.
        header, records = r_tables.with_row_names(
            header,
            scopus.realigned(header, records),
            delimiter,
            all(starts_quoted),
            roles == tables.LINK_ROLES,
        )
        above = [number for number, line in enumerate(head[:start], 1) if re.search(r"\w", line)]
        return tables.from_rows(name, header, records, above, reading.notes)
    finally:
        csv.field_size_limit(usual)


def _cells(line: str, delimiter: str) -> list[str]:
    cells = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))
    return [cell.strip() for cell in cells]


def _is_row(line: str, delimiter: str, width: int | None = None) -> bool:
    """Whether the line by itself is well-formed CSV, of so many fields."""
    try:
        cells = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True, strict=True))
    except csv.Error:
        return False
    return width in (None, len(cells))


def _escapes_quotes(name: str, delimiter: str, reading: Reading) -> bool:
    """Whether some line makes sense only if a backslash escapes a quote, as R's does."""
    within_text = re.compile(rf'\\"[^"\s{delimiter}]')
    return any(
        '\\"' in line
        and not _is_row(line, delimiter)
        and (within_text.search(line) or _is_row(r_tables.with_doubled_quotes(line), delimiter))
        for line in files.lines(name, reading)
    )


def _has_stray_quotes(name: str, start: int, reading: Reading) -> bool:
    """Most programs quote nothing between tabs, so a title may start with a quote. That is certain
    where every line has all its tabs, and some line's quotes do not pair up as CSV's do."""
    lines = filter(str.strip, islice(files.lines(name, reading), start, None))
    tabs, found = next(lines, "").rstrip().count("\t"), False
    for line in lines:
        if line.count("\t") < tabs or line.rstrip().count("\t") > tabs:
            return False
        found = found or ('"' in line and not _is_row(line, "\t", line.count("\t") + 1))
    return found and tabs > 0


def _with_doubled_quotes(line: str, delimiter: str, width: int) -> str:
    """IEEE Xplore does not always double the quotes within a field."""
    if _is_row(line, delimiter, width):
        return line
    mark = re.escape(delimiter)
    mended = re.sub(
        rf'(?:^|(?<={mark}))"(.{{0,99999}}?)"(?={mark}(?! )|\s*$)',
        lambda field: '"' + re.sub('""?', '""', field[1]) + '"',
        line,
    )
    return mended if _is_row(mended, delimiter, width) else line


def _records(
    name: str, lines: Iterable[str], delimiter: str, is_quoted: bool, offset: int, reading: Reading
) -> Iterator[tuple[int, list[str]]]:
    """Each record with its first line. pandas would pad a short row, and hide a truncated file."""
    quoting: Any = csv.QUOTE_MINIMAL if is_quoted else csv.QUOTE_NONE
    reader = csv.reader(
        lines, delimiter=delimiter, quoting=quoting, skipinitialspace=True, strict=True
    )
    line = offset + 1
    try:
        for cells in reader:
            if delimiter == "\t" and offset + reader.line_num > line:
                _question_swallowed_rows(name, line, cells, reading)
            if cells:
                yield line, [cell.strip() for cell in cells]
            line = offset + reader.line_num + 1
    except csv.Error as error:
        if "field limit" in str(error):
            raise reading.past("line", f"{name}, line {line}", "a quoted field runs on") from None
        raise CitetopicsError(
            f"{name}, line {line}: a quoted field does not end properly ({error}): "
            "check that the file is whole, and that quotes inside a field are doubled"
        ) from None


def _question_swallowed_rows(name: str, line: int, cells: list[str], reading: Reading) -> None:
    swallows = any(cell.count("\t") >= max(len(cells) - 1, 1) and "\n" in cell for cell in cells)
    if swallows and not any("holds tabs and line breaks" in note for note in reading.notes[-1:]):
        reading.notes.append(
            f"{name}, line {line}: a quoted field holds tabs and line breaks, and is read as one "
            "field: if it is several rows, remove the quote at its start"
        )
