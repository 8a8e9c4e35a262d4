"""The documents of one or several sources, before their text is counted."""

import os
import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from itertools import chain, islice
from typing import Any

import pandas as pd
from scipy import sparse

from citetopics.errors import CitetopicsError
from citetopics.readers import cleaning, formats, headers, records, tables
from citetopics.readers.formats import folders, frames, matrices
from citetopics.readers.formats.files import Reading
from citetopics.readers.metadata import read_metadata
from citetopics.readers.references.styles import Citations, is_citation
from citetopics.readers.references.works import Work
from citetopics.readers.tables import DOCUMENT_ROLES, Place, Table

#: An id, or several references in words.
Reference = str | Citations
_CUT = 10


@dataclass
class Documents:
    name: str
    #: What is counted: "text", "tokens", or the format of ready-made counts.
    kind: str
    places: list[Place]
    metadata: pd.DataFrame
    databases: list[str]  #: whose export each is from; empty for any other
    ids: list[str] | None = None
    titles: list[str] | None = None
    texts: list[Any] = field(default_factory=list)
    references: list[list[Reference]] | None = None
    counts: list[sparse.csr_array] = field(default_factory=list)  #: a matrix for each file
    files: list[str] = field(default_factory=list)  #: those files
    #: The exports that came without abstracts.
    without_abstracts: list[str] = field(default_factory=list)
    merged: int = 0  #: the records that were the same work as an earlier one
    #: By row, how each record of a merged document describes it.
    descriptions: dict[int, list[Work]] = field(default_factory=dict)


def read_documents(
    sources: Sequence[str | pd.DataFrame], others: Collection[str], reading: Reading
) -> Documents:
    parts: list[Documents] = []
    empty: list[tables.NoRecords] = []

    def add_file(name: str) -> None:
        try:
            parts.append(_of_file(name, reading))
        except tables.NoRecords as error:
            empty.append(error)

    for source in sources:
        if isinstance(source, pd.DataFrame):
            parts.append(_of_table(frames.from_frame(source, "the DataFrame"), reading))
        elif os.path.isdir(source):
            texts, exports = folders.contents(source, others, reading)
            for name in exports:
                add_file(name)
            if texts:
                parts.append(_of_table(folders.read(source, texts, reading), reading))
                parts[-1].places = [Place(name) for name in texts]
        else:
            add_file(source)
    if not parts:
        raise empty[0]
    return parts[0] if len(parts) == 1 else _joined(parts)


def _of_file(name: str, reading: Reading) -> Documents:
    kind = formats.kind_of(name, reading)
    if kind == "linqs":
        counts, table = matrices.read_content(name, reading)
        places = list(map(table.place, range(counts.shape[0])))
        metadata, ids = read_metadata(table, []), table.column("id")
    elif kind in formats.MATRICES:
        counts = formats.MATRICES[kind](name, reading)
        places = [Place(name, "document", row + 1) for row in range(counts.shape[0])]
        metadata, ids = pd.DataFrame(index=range(len(places))), None
    else:
        return _of_table(formats.read_table(name, kind, DOCUMENT_ROLES, reading), reading)
    return Documents(
        name, kind, places, metadata, [""] * len(places), ids, counts=[counts], files=[name]
    )


def _of_table(table: Table, reading: Reading) -> Documents:
    size, database = len(table.lines), records.database_of(table, reading)
    if database:
        table = records.with_fields(table, database, reading)
    else:
        table.roles = headers.find_roles(
            table.name, [*table.columns], DOCUMENT_ROLES, reading.chosen
        )
    ids = read_ids(table, "id", reading.notes) if "id" in table.roles else None
    if database and ids is None and "id" not in reading.chosen:
        ids = [""] * size  # They are made up once it is clear which records are the same work.
    texts: list[Any]
    if "tokens" in table.roles:
        cells = _lists(table, "tokens")
        texts = [cell.split() if isinstance(cell, str) else cell for cell in cells]
    else:
        parts = map(table.strings, table.roles.get("text", ()))
        texts = [" ".join(row) for row in zip(*parts, strict=True)] or [""] * size
    references = _references(table, ids or []) if "references" in table.roles else None
    if references and database and database.cites_in_words and _are_cut_short(references):
        reading.notes.append(
            f"{table.name}: most records have exactly {_CUT} references, so the "
            "database has cut their lists short, and many links are missing: export them again"
        )
    return Documents(
        table.name,
        "tokens" if "tokens" in table.roles else "text",
        list(map(table.place, range(len(texts)))),
        read_metadata(table, reading.notes),
        [database.name if database else ""] * size,
        ids,
        table.column("title"),
        texts,
        references,
        without_abstracts=[table.name] if database and not any(texts) else [],
    )


def read_ids(table: Table, role: str, notes: list[str]) -> list[str]:
    header = table.roles[role][0]
    for row, value in enumerate(table.columns[header]):
        inexact = isinstance(value, float) and (value % 1 > 0 or abs(value) >= 2**53)
        if inexact or isinstance(value, tables.FromNumber):
            notes.append(
                f"{table.place(row)}: the id {value} is stored as a number, and may have lost "
                "digits: store ids as text"
            )
            break
    return [name.strip() for name in table.strings(header)]


def _lists(table: Table, role: str, in_words: bool = False) -> list[Any]:
    """Each cell as a list where it is one or spells one, as pandas writes them, or else as text."""
    cells: list[Any] = []
    # A reference in words may itself start with [Anonymous] and end with DOI [x, y].
    spelled = r"""\[(['"].*)?\]""" if in_words else r"\[.*\]"
    for row, cell in enumerate(table.columns[table.roles[role][0]]):
        if isinstance(cell, str) and re.fullmatch(spelled, cell, re.DOTALL):
            cell = tables.spelled_list(cell)
        if not pd.api.types.is_list_like(cell):
            cells.append(tables.as_text(cell))
            continue
        if isinstance(cell, dict) or any(isinstance(item, dict | list) for item in cell):
            raise table.error(
                row,
                f"the {role} are nested: give a plain list, "
                f"or keep them as metadata with the columns option {{{role!r}: None}}",
            )
        kept = (str, tables.TitledId)
        cells.append([item if type(item) in kept else tables.as_text(item) for item in cell])
    return cells


def _references(table: Table, ids: list[str]) -> list[list[Reference]]:
    database, known = table.database, set(ids)
    in_words = database is not None and database.cites_in_words is True
    may_be_in_words = database is None or database.cites_in_words is not False
    cells = _lists(table, "references", in_words)
    if database:
        cells = [
            ""
            if isinstance(cell, str) and cleaning.is_missing(cell) and cell not in known
            else cell
            for cell in cells
        ]
    if may_be_in_words and _are_in_words(cells, known, in_words):
        return [
            [Citations(cell) if isinstance(cell, str) else Citations("\n".join(cell), True)]
            for cell in cells
        ]
    joined = [cell for cell in cells if isinstance(cell, str) and cell not in known]
    # One separator for the column, since an id may hold the others: some DOIs have a semicolon.
    separators = "|;\n," + " " * (not any(" " in name for name in ids))
    separator = next((s for s in separators if any(s in cell for cell in joined)), "|")

    def split(cell: str) -> list[Reference]:
        if cell and cell in known:
            return [cell]
        return [name for part in cell.split(separator) if (name := part.strip())]

    return [split(cell) if isinstance(cell, str) else cell for cell in cells]


def _are_in_words(cells: list[Any], known: set[str], are_expected: bool) -> bool:
    """By the first few. A user may have put ids in an export, or citations in a plain table."""
    first = [
        one
        for cell in islice(filter(None, cells), 100)
        for one in (Citations(cell[:5000]).split() if isinstance(cell, str) else cell)[:20]
    ]
    cited = sum(one not in known and is_citation(one) for one in first)
    if are_expected:
        return cited > 0 or not any(
            part in known for one in first for part in re.split(r"[|,\s]+", one) if part
        )
    return cited > len(first) / 2


def _are_cut_short(references: list[list[Reference]]) -> bool:
    """By the first few. Some exports of Scopus stop at a record's tenth reference."""
    lists = (one for cited in references for one in cited if isinstance(one, Citations))
    sizes = [len(one.split()) for one in islice((one for one in lists if one.text), 100)]
    # A semicolon within a reference may make a list seem longer.
    longer = sum(size > _CUT for size in sizes)
    return sizes.count(_CUT) > max(10, len(sizes) / 2) and longer <= len(sizes) / 25


def _joined(parts: list[Documents]) -> Documents:
    first = parts[0]
    for part in parts:
        if part.kind != first.kind:
            raise CitetopicsError(
                f"{first.name} holds {first.kind} and {part.name} holds {part.kind}: give files "
                "of one kind, and links or a vocabulary by their own options"
            )
        if (part.ids is None) != (first.ids is None):
            raise CitetopicsError(
                f"of {first.name} and {part.name}, only one has ids: give both an id column"
            )

    def column(name: str, blank: Any) -> list[Any] | None:
        if all(getattr(part, name) is None for part in parts):
            return None
        return list(chain(*(getattr(part, name) or [blank] * len(part.places) for part in parts)))

    return Documents(
        f"{first.name} and {len(parts) - 1:,} more",
        first.kind,
        [place for part in parts for place in part.places],
        pd.concat([part.metadata for part in parts], ignore_index=True),
        [name for part in parts for name in part.databases],
        column("ids", ""),
        column("titles", ""),
        [text for part in parts for text in part.texts],
        column("references", []),
        [counts for part in parts for counts in part.counts],
        [name for part in parts for name in part.files],
        [name for part in parts for name in part.without_abstracts],
    )
