"""A database's export as a table like any other, with the same metadata whichever the database."""

import re
from dataclasses import replace
from itertools import islice
from typing import Any

import pandas as pd

from citetopics.readers import cleaning, databases, headers, latex, tables
from citetopics.readers.databases import Database, key
from citetopics.readers.formats.files import Reading
from citetopics.readers.references import works
from citetopics.readers.tables import Table

_ALWAYS = ("source", "authors", "doi", "keywords")
_LISTED = ("authors", "keywords")
_YEAR = re.compile(r"(?<![0-9])([0-9]{4})(?:[01][0-9][0-3][0-9])?(?![0-9])")
_OPENALEX_ID = re.compile(r"https://openalex\.org/.*|[Ww][0-9]{4,}")
_COUNT = re.compile(r"[0-9]{1,5}(?:[.,]0+)?")
#: Scopus has written `A.B., Surname, Given`.
_INITIALS_FIRST = re.compile(r"(?:^|(?<=; ))(?:-?[^\W\d_]{1,2}\.[ -]?){1,6}, (?=[^,;]{2})")
#: arXiv lists a paper's versions, the first first.
_FIRST_VERSION = re.compile(r"created\W+([^'\"]+)")


def database_of(table: Table, reading: Reading) -> Database | None:
    database = table.database or databases.of_header(table.columns)
    if database is databases.PAPERS and reading.chosen.get("id"):
        return None  # With ids, it is a table of the user's own.
    if database:
        return database
    for header in headers.matches(list(table.columns), "id", {}):
        first = islice(table.columns[header], 20)
        if all(isinstance(name, str) and _OPENALEX_ID.fullmatch(name) for name in first):
            return databases.OPENALEX
    return None


def with_fields(table: Table, database: Database, reading: Reading) -> Table:
    """With its roles found. A user's `columns` may name the file's own headers."""
    chosen = {key(name) for names in reading.chosen.values() for name in names}
    own = set(map(key, table.columns)) - set(map(key, database.fields))
    if database.is_tagged and (table.database or not chosen & own):
        columns = {
            field: values
            for field in dict.fromkeys([*databases.DETAILS, *database.fields])
            if any(values := _field(table, database, field)) or field in (*_ALWAYS, "abstract")
        }
        found = headers.find_roles(table.name, [*columns], tables.DOCUMENT_ROLES, reading.chosen)
    else:
        columns, found = _with_own_columns(table, database, reading)
    references = (cell for header in found.get("references", ()) for cell in columns[header])
    if "references" not in reading.chosen and not any(map(_is_given, references)):
        if database.for_references and (database.cites_in_words or "references" not in found):
            reading.notes.append(f"{table.name} {database.for_references}")
        if database.cites_in_words is not False:
            for header in found.pop("references", ()):
                del columns[header]
    return replace(table, columns=columns, roles=found, database=database)


def _with_own_columns(
    table: Table, database: Database, reading: Reading
) -> tuple[dict[str, Any], dict[str, list[str]]]:
    """The common fields, and after them the file's columns. Also the roles."""
    counts = [
        header
        for header in database.headers("references", table.columns)
        if "references" not in reading.chosen and _holds_counts(table.columns[header])
    ]
    usable = [header for header in table.columns if header not in counts]
    found = headers.export_roles(table.name, usable, database, reading.chosen)
    used = {header for names in found.values() for header in names}
    columns, kept = {}, dict(table.columns)
    for field in databases.DETAILS:
        sources = database.headers(field, table.columns)
        if not sources or field in used:
            continue
        columns[field] = _field(table, database, field)
        if field in kept:
            cells = kept.pop(field)
            if field != sources[0]:  # such as a `source` that says "Scopus", beside the journal
                kept[field.title() if field.title() not in kept else f"{field} (as given)"] = cells
    columns |= kept
    if database.in_latex:
        for header in {*found.get("title", ()), *found.get("text", ())}:
            columns[header] = list(map(latex.plain, table.strings(header)))
    for header in found.get("date", ()):
        columns[header] = list(map(_date, columns[header]))
    if reading.chosen.get("year") != []:
        _add_years(columns, found, database)
    return columns, found


def _add_years(columns: dict[str, Any], found: dict[str, list[str]], database: Database) -> None:
    """In place. A record without a year takes it from a date."""
    dated = [*found.get("date", ()), *database.headers("dated", columns)]
    if "year" not in found and (not dated or "year" in columns):
        return
    (header,) = found.setdefault("year", ["year"])
    given = columns[header] if header in columns else [""] * len(columns[dated[0]])
    years = [_year(text) or text for text in map(_present, given)]
    for other in dated:
        years = [
            old or _year(_present(new)) for old, new in zip(years, columns[other], strict=True)
        ]
    columns[header] = years


def _holds_counts(cells: Any) -> bool:
    """What is called `Cites` or `References` may be their number."""
    given = (cell for cell in cells if _is_given(cell))
    first = [_present(cell) for cell in islice(given, 100)]
    return bool(first) and all(map(_COUNT.fullmatch, first))


def _is_given(cell: Any) -> bool:
    return len(cell) > 0 if pd.api.types.is_list_like(cell) else bool(_present(cell))


def _present(cell: Any) -> str:
    if type(cell) is not str:
        cell = str(cell) if pd.api.types.is_list_like(cell) else tables.as_text(cell)
    return "" if cleaning.is_missing(cell := cell.strip()) else cell


def _year(text: str) -> str:
    return found[1] if (found := _YEAR.search(text)) else ""


def _date(cell: Any) -> str:
    text = _present(cell)
    return found[1] if (found := _FIRST_VERSION.search(text)) else text


def _field(table: Table, database: Database, field: str) -> list[Any]:
    """For each record, from the first of the field's columns in which it has a value."""

    def value(cell: Any) -> Any:
        if type(cell) is not str and pd.api.types.is_list_like(cell):  # the lines of a tag
            if field == "references":
                return cell
            cell = ("; " if field in _LISTED else " ").join(map(str, cell))
        if field == "id":
            return tables.as_text(cell)
        text = _present(cell)
        if field == "year":
            return _year(text) or text
        if field == "doi":
            return works.own_doi(text)
        return _listed(text, database, field) if field in _LISTED else text

    values: list[Any] = [""] * len(table.lines)
    for header in database.headers(field, table.columns):
        values = [old or value(new) for old, new in zip(values, table.columns[header], strict=True)]
    return values


def _listed(text: str, database: Database, field: str) -> str:
    """Authors or keywords, between semicolons."""
    if text[:2] in ("['", '["', "[]") and text[-1] == "]":
        text = "; ".join(tables.spelled_list(text))
    elif ";" not in text and "|" in text:
        text = text.replace("|", "; ")
    if field != "authors":
        return text
    if database.in_latex:
        text = latex.plain(text)
    if _INITIALS_FIRST.match(text):
        return _INITIALS_FIRST.sub("", text)
    if ";" not in text and database.between_authors:
        return re.sub(database.between_authors, "; ", text)
    return text
