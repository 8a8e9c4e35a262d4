"""JSON Lines, a JSON list of records, and an API's pages of them under `results` or `data`."""

import json
import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain, islice
from typing import Any

from citetopics.errors import CitetopicsError
from citetopics.readers import databases, tables
from citetopics.readers.formats import csl, files, openalex, semantic_scholar
from citetopics.readers.formats.files import Reading

START = re.compile(r'\s*(\{\s*["}]|\[\s*[\[{\]])')
_OWN_FIELDS = {"id", "text", "paperId"}
_PAGE_FIELDS = {"total", "offset", "token", "next"}
_SPACE = re.compile(r"\s*")
_SURROGATE = re.compile("[\ud800-\udfff]")
# Numbers stay as typed, or the id 1706.03760 would lose its last digit.
_DECODER = json.JSONDecoder(parse_int=str, parse_float=str, parse_constant=lambda _: None)
_NESTED = (
    (semantic_scholar.is_paper, semantic_scholar.flattened, databases.SEMANTIC_SCHOLAR),
    (csl.is_item, csl.flattened, databases.CSL),
)


def read(name: str, reading: Reading) -> tables.Table:
    values = _values(name, reading)
    first = next(values)
    unit = "line" if _inner(first[1]) is None else "record"
    records = _records(name, chain([first], values), unit, reading)
    if not (head := list(islice(records, 1))):
        raise tables.NoRecords(f"{name} has no records: export it again")
    for is_its, flattened, database in _NESTED:
        if is_its(head[0][1]):
            flat = ((line, flattened(record)) for line, record in chain(head, records))
            return replace(tables.from_records(name, flat, unit), database=database)
    return tables.from_records(name, chain(head, records), unit)


def _inner(value: Any) -> list[Any] | None:
    """The records of a list or a page."""
    if isinstance(value, dict) and ("meta" in value or not value.keys() & _OWN_FIELDS):
        value = value.get("results", value.get("data") if value.keys() & _PAGE_FIELDS else None)
    return value if isinstance(value, list) else None


def _records(
    name: str, values: Iterator[tuple[int, Any]], unit: str, reading: Reading
) -> Iterator[tuple[int, dict[str, Any]]]:
    count = unknown = 0
    for line, value in values:
        inner = _inner(value)
        for record in [value] if inner is None else inner:
            count += 1
            number = line if unit == "line" else count
            where = f"{name}, {unit} {number}"
            if record is None and any(
                isinstance(r, dict) and "paperId" in r for r in (inner or ())[:50]
            ):
                unknown += 1  # Semantic Scholar's answer to an id that it does not know
                continue
            if not isinstance(record, dict):
                raise CitetopicsError(f"{where}: this is not a JSON object: give one for each row")
            if openalex.is_work(record):
                record = openalex.flattened(record, where)
            _check(record, where, reading)
            yield number, {h: v.strip() if type(v) is str else v for h, v in record.items()}
    if unknown:
        reading.notes.append(f"{name}: {unknown:,} of {count:,} records are null, and are left out")


def _check(record: dict[str, Any], where: str, reading: Reading) -> None:
    level: list[Any] = [record]
    depth = 0
    while level:
        depth += 1
        reading.check("nesting", depth, where, "values are nested too deeply")
        inner = [
            item
            for value in level
            for item in (chain(value, value.values()) if isinstance(value, dict) else value)
        ]
        beyond_ascii = (item for item in inner if type(item) is str and not item.isascii())
        if any(map(_SURROGATE.search, beyond_ascii)):
            raise CitetopicsError(
                f"{where}: an escape from \\ud800 to \\udfff lacks its other half: remove it"
            )
        level = [item for item in inner if isinstance(item, dict | list)]


def _values(name: str, reading: Reading) -> Iterator[tuple[int, Any]]:
    """Each top-level value with its first line."""
    lines = enumerate(files.lines(name, reading), 1)
    first = True
    for number, line in lines:
        if first and line.strip():
            first = False
            if _goes_on(line):
                parts, size = [line], len(line)
                for _, more in lines:
                    parts.append(more)
                    size += len(more)
                    reading.check("line", size, name, "its JSON value has too many characters")
                line = "".join(parts)
        yield from _parsed(name, line, number, reading)


def _goes_on(line: str) -> bool:
    """Whether the line ends inside a value, as indented JSON does."""
    try:
        _DECODER.decode(line)
    except json.JSONDecodeError as error:
        return not line[error.pos :].strip()
    except RecursionError:
        pass
    return False


def _parsed(name: str, text: str, line: int, reading: Reading) -> Iterator[tuple[int, Any]]:
    text, start, end = text.rstrip(), 0, 0
    while end < len(text):
        space = _SPACE.match(text, end)
        assert space is not None
        line += text.count("\n", start, space.end())
        start = space.end()
        try:
            value, end = _DECODER.raw_decode(text, start)
        except json.JSONDecodeError as error:
            line += text.count("\n", start, error.pos)
            raise CitetopicsError(
                f"{name}, line {line}: this is not valid JSON ({error.msg.removesuffix(' at')}, "
                f"column {error.colno}): check that the file is whole"
            ) from None
        except RecursionError:
            where = f"{name}, line {line}"
            raise reading.past("nesting", where, "values are nested too deeply") from None
        yield line, value
