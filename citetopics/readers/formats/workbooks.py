"""Excel's xlsx, and the older xls that Web of Science writes."""

import io
import re
import warnings
import zipfile
from collections.abc import Iterator, Sequence
from typing import Any

from citetopics.errors import CitetopicsError
from citetopics.readers import headers, tables
from citetopics.readers.formats import files, scopus
from citetopics.readers.formats.files import Reading

_MOST_ROWS = 2**20  # Excel's own
_FIXED_DIGITS = re.compile(r"0+(?:\.(0+))?")

Rows = list[tuple[int, list[str]]]


def read(name: str, kind: str, roles: Sequence[str], reading: Reading) -> tables.Table:
    """The one sheet that has the columns."""
    every = _sheets(name, reading) if kind == "xlsx" else _old_sheets(name, reading)
    sheets = {title: rows for title, rows in every.items() if rows}
    starts, refusals = {}, []
    for title, rows in sheets.items():
        head = [(start, "", cells) for start, (_, cells) in enumerate(rows[: tables.HEADER_WITHIN])]
        start, _ = headers.find_header(head, roles, reading.chosen)
        try:
            headers.check(f"{name}, sheet {title!r}", rows[start][1], roles, reading.chosen)
        except CitetopicsError as error:
            refusals.append(str(error))
        else:
            starts[title] = start
    if not starts:
        raise CitetopicsError("; ".join(refusals[:3]) or f"{name} is empty")
    if len(starts) > 1:
        raise CitetopicsError(
            f"{name} has several sheets that fit ({tables.listing(list(starts))}): "
            "save each that you want as a file of its own"
        )
    ((title, start),) = starts.items()
    rows = sheets.pop(title)
    if sheets:
        reading.notes.append(f"{name}: read sheet {title!r}, not {tables.listing(list(sheets))}")
    width = max(len(cells) for _, cells in rows)
    padded = ((line, cells + [""] * (width - len(cells))) for line, cells in rows[start:])
    above = [line for line, _ in rows[:start]]
    _, header = next(padded)
    records = scopus.realigned(header, padded)
    return tables.from_rows(name, header, records, above, reading.notes, "row")


def _sheets(name: str, reading: Reading) -> dict[str, Rows]:
    with files.opened(name, reading) as (stream, _):
        packed = stream.read()
    try:
        with zipfile.ZipFile(io.BytesIO(packed)) as archive:
            if "[Content_Types].xml" not in archive.namelist():
                raise CitetopicsError(f"{name} is a zip archive, not an xlsx workbook: unpack it")
            reading.check_expansion(name, len(packed), sum(m.file_size for m in archive.infolist()))
        openpyxl = files.optional("openpyxl", "xlsx", f"reading {name}")
        # Its warnings are about styles and extensions, which hold no data.
        with warnings.catch_warnings(action="ignore", category=UserWarning):
            book = openpyxl.load_workbook(io.BytesIO(packed), read_only=True, data_only=True)
            return {s.title: _rows(name, _cells(s), len(packed), reading) for s in book.worksheets}
    except (CitetopicsError, MemoryError):
        raise
    except Exception as error:  # openpyxl passes on whatever its zip and XML parsers raise.
        raise CitetopicsError(
            f"{name} is truncated, damaged or not an xlsx workbook ({error!r:.100}): save it again"
        ) from error


def _old_sheets(name: str, reading: Reading) -> dict[str, Rows]:
    xlrd = files.optional("xlrd", "xlsx", f"reading {name}")
    with files.opened(name, reading) as (stream, _):
        packed = stream.read()

    def shown(cell: Any) -> str:
        if cell.ctype == xlrd.XL_CELL_DATE:
            return tables.as_text(xlrd.xldate_as_datetime(cell.value, book.datemode))
        if cell.ctype != xlrd.XL_CELL_NUMBER:
            return _shown("" if cell.ctype == xlrd.XL_CELL_ERROR else cell.value, "")
        return _shown(
            cell.value, book.format_map[book.xf_list[cell.xf_index].format_key].format_str
        )

    try:
        book = xlrd.open_workbook(
            file_contents=packed, formatting_info=True, ragged_rows=True, logfile=io.StringIO()
        )
        return {
            sheet.name: _rows(name, (list(map(shown, row)) for row in sheet), len(packed), reading)
            for sheet in book.sheets()
        }
    except (CitetopicsError, MemoryError):
        raise
    except Exception as error:  # xlrd too passes on whatever a damaged file causes.
        raise CitetopicsError(
            f"{name} is truncated, encrypted or not an Excel workbook ({error!r:.100}): "
            "save it again, as xlsx or CSV"
        ) from error


def _cells(sheet: Any) -> Iterator[list[str]]:
    sheet.reset_dimensions()  # Some programs declare too few rows, and the rest would be lost.
    for row in sheet.iter_rows():
        yield [_shown(cell.value, cell.number_format) for cell in row]


def _rows(name: str, sheet: Iterator[list[str]], packed: int, reading: Reading) -> Rows:
    rows, size = [], 0
    for number, cells in enumerate(sheet, 1):
        if number > _MOST_ROWS:
            raise CitetopicsError(f"{name} has more rows than a workbook can: save it as CSV")
        # A string is stored once however often it is used, and an empty cell not at all.
        size += sum(map(len, cells)) + 8 * len(cells)
        reading.check_expansion(name, packed, size)
        if any(cells):
            rows.append((number, cells))
    return rows


def _shown(value: Any, number_format: str) -> str:
    """The id 007 may be the number 7 in the format 000."""
    if type(value) in (int, float) and (digits := _FIXED_DIGITS.fullmatch(number_format)):
        shown = f"{value:0{len(digits[0])}.{len(digits[1] or '')}f}"
        if float(shown) == value:
            return shown
    if type(value) in (int, float) and (value % 1 or abs(value) >= 1e15):
        return tables.FromNumber(tables.as_text(value))
    return "" if value is None else tables.as_text(value)
