"""A folder of text files, or of exports."""

import os
import re
from collections.abc import Collection
from dataclasses import replace
from pathlib import Path

from citetopics.errors import CitetopicsError
from citetopics.readers import databases, headers, tables
from citetopics.readers.formats import files, is_export, kind_of, read_table
from citetopics.readers.formats.files import Reading

_TEXT = (".txt", ".text", ".md")
_DATA = (
    *(".csv", ".tsv", ".tab", ".xlsx", ".xls", ".parquet", ".json", ".jsonl", ".ndjson"),
    *(".ris", ".bib", ".bibtex", ".nbib", ".ciw", ".isi", ".enw", ".xml", ".zip"),
)
_NOTE = re.compile(r"read.?me|licen[cs]e|changelog|notes?|search.*|quer(y|ies)", re.IGNORECASE)
#: So many other texts beside an export are notes on it too. More may be the documents.
_MOST_NOTES = 3


def contents(folder: str, others: Collection[str], reading: Reading) -> tuple[list[str], list[str]]:
    """Either the files that are a document each, or those that hold many. `others` are in use as
    something else, such as the links."""
    found = _files(folder, others)
    texts, exports, data = list[str](), list[str](), list[str]()
    for name in filter(os.path.isfile, found):
        suffix = Path(files.without_gz(name)).suffix.lower()
        # In 1706.03760 the suffix is part of the name.
        if suffix in _TEXT or not any(map(str.isalpha, suffix)):
            (exports if is_export(name, reading) else texts).append(name)
        elif suffix in _DATA:
            data.append(name)
    prose = [name for name in texts if not _NOTE.fullmatch(Path(name).name.partition(".")[0])]
    if not prose and not exports and not data:
        data = [name for name in found if name not in texts]  # Each says what it is when read.
    if len(prose) > 1 and (len(prose) <= _MOST_NOTES or _size(data) > _size(texts)):
        data = data if any(_holds_documents(name, reading) for name in data) or exports else []
    elif len(prose) > 1:
        data = []
    many = sorted(exports + data)
    if many and len(prose) > _MOST_NOTES:
        raise CitetopicsError(
            f"{folder} holds both exports, such as {many[0]}, and plain texts, such as "
            f"{prose[0]}: name the exports themselves, or move one kind away"
        )
    kept = set(many or texts)
    if rest := [name for name in found if name not in kept]:
        what = "exports or tables" if many else ".txt, .text or .md"
        reading.notes.append(
            f"{folder}: {len(rest):,} of {len(found):,} files are not {what} and are "
            f"left out, such as {rest[0]}"
        )
    return ([], many) if many else (texts, [])


def _size(names: list[str]) -> int:
    return sum(map(os.path.getsize, names))


def _holds_documents(name: str, reading: Reading) -> bool:
    """As opposed to a table that only describes the texts beside it."""
    quiet = replace(reading, progress=False, notes=[])
    try:
        table = read_table(name, kind_of(name, quiet), tables.DOCUMENT_ROLES, quiet)
    except CitetopicsError:
        return False
    header = list(table.columns)
    return bool(
        table.database
        or databases.of_header(header)
        or headers.matches(header, "text", quiet.chosen)
    )


def _files(folder: str, others: Collection[str]) -> list[str]:
    def refuse(error: OSError) -> None:
        raise CitetopicsError(f"cannot read {error.filename}: {error.strerror}")

    hidden = ".", "~$"  # Excel keeps such a file beside an open workbook.
    found, used = [], {os.path.realpath(name) for name in others}
    for parent, folders, names in os.walk(folder, onerror=refuse):
        folders[:] = sorted(name for name in folders if not name.startswith("."))
        # A link to a folder is not followed, but is listed so that it is not lost silently.
        names += [name for name in folders if os.path.islink(os.path.join(parent, name))]
        found += [
            os.path.join(parent, name) for name in sorted(names) if not name.startswith(hidden)
        ]
    found = [name for name in found if not used or os.path.realpath(name) not in used]
    if not found:
        raise CitetopicsError(f"{folder} holds no files")
    return found


def read(folder: str, names: list[str], reading: Reading) -> tables.Table:
    quiet = replace(reading, progress=False)
    paths = [Path(name).relative_to(folder).as_posix() for name in names]
    if odd := [path for path in paths if any("\ud800" <= c <= "\udfff" for c in path)]:
        raise CitetopicsError(f"{folder}: the file name {odd[0]!a} is not valid text: rename it")
    with reading.bar("reading", iterable=names, unit="file") as bar:
        texts = ["".join(files.lines(name, quiet)) for name in bar]
    columns = {"id": list(map(_id, paths)), "text": texts, "file": paths}
    return tables.Table(folder, columns, range(1, len(names) + 1), "file")


def _id(path: str) -> str:
    stem, suffix = os.path.splitext(files.without_gz(path))
    return stem if suffix.lower() in _TEXT else stem + suffix
