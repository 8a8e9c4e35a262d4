"""The same work in several exports becomes one document, whatever the order of the files."""

import re
from collections import Counter, defaultdict
from dataclasses import replace

import pandas as pd

from citetopics.errors import CitetopicsError
from citetopics.readers import cleaning, databases, duplicates
from citetopics.readers.documents import Documents
from citetopics.readers.duplicates import Record
from citetopics.readers.formats.files import Reading
from citetopics.readers.references import outside, works
from citetopics.readers.references.works import Work

#: BibTeX, RIS and bibliometrix's tables may hold the records of either database.
_ISSUER = re.compile(r"[A-Z]+:|2-s2\.0-")
#: Whose record gives a merged document its id and its details. The others follow by name.
_PREFERRED = {"2-s2.0-": 0, "Scopus": 0, "WOS:": 1, "Web of Science": 1, "PubMed": 2}


def merged(documents: Documents, reading: Reading) -> Documents:
    """Each document has its own id afterwards. Outside exports, a repeated id is a mistake."""
    if documents.ids is None:
        return documents
    _check_ids(documents)
    if not any(documents.databases):
        return documents
    described = list(works.works_of(documents.titles, documents.metadata))
    ids = _usable_ids(documents, described, reading.notes)
    records = [
        Record(name, _issuer(name, database), work if database and not reading.ids_only else None)
        for name, database, work in zip(ids, documents.databases, described, strict=True)
    ]
    in_order = duplicates.groups(records)
    rank = _ranks(in_order, records, described, documents)
    groups = [sorted(group, key=rank.__getitem__) if group[1:] else group for group in in_order]
    names, taken = [ids[group[0]] for group in groups], set(ids)
    unnamed = (number for number, name in enumerate(names) if not name)
    for number in sorted(unnamed, key=lambda number: rank[groups[number][0]]):
        name = _made_up_id(described[groups[number][0]])
        names[number] = outside.unused(name, taken.__contains__)
        taken.add(names[number])
    if len(groups) == len(ids):
        return replace(documents, ids=names)
    first = min(group[1] for group in in_order if len(group) > 1)
    reading.notes.append(
        f"{documents.name}: of {len(ids):,} records, {len(ids) - len(groups):,} repeating an "
        "earlier id or work and merged with it "
        f"(the first on {documents.places[first].within(documents.name)})"
    )
    metadata = _filled(documents.metadata, groups)
    others = [
        "; ".join(dict.fromkeys(ids[row] for row in group if ids[row] not in ("", name)))
        for name, group in zip(names, groups, strict=True)
    ]
    titles, texts, lists = documents.titles, documents.texts, documents.references
    return replace(
        documents,
        ids=names,
        places=[documents.places[group[0]] for group in in_order],
        databases=[documents.databases[group[0]] for group in groups],
        metadata=metadata.assign(other_ids=others) if any(others) else metadata,
        titles=titles and [_best_title([titles[row] for row in group]) for group in groups],
        texts=[_fullest([texts[row] for row in group]) for group in groups],
        references=lists and [_all_of([lists[row] for row in group]) for group in groups],
        merged=len(ids) - len(groups),
        descriptions={
            number: list(dict.fromkeys(described[row] for row in group))
            for number, group in enumerate(groups)
            if len(group) > 1
        },
    )


def _check_ids(documents: Documents) -> None:
    rows: dict[str, int] = {}
    places, writers = documents.places, documents.databases
    for row, name in enumerate(documents.ids or ()):
        if not name and not writers[row]:
            raise CitetopicsError(f"{places[row]}: the id is empty: give every document one")
        first = rows.setdefault(name, row)
        # Two databases may give the same number to different works.
        by_chance = name.isdecimal() and writers[first] != writers[row]
        if first != row and (by_chance or not (writers[first] and writers[row])):
            raise CitetopicsError(
                f"{places[row]}: duplicate id {name!r}, also on "
                f"{places[first].within(places[row].name)}: give each its own"
            )


def _usable_ids(documents: Documents, described: list[Work], notes: list[str]) -> list[str]:
    """Empty where several records have the id NA, or a converter gave different works one id."""
    ids = documents.ids or []
    times, sharing = Counter(ids), defaultdict(list)
    for name, work in zip(ids, described, strict=True):
        if times[name] > 1:
            sharing[name].append(work)
    missing = {name for name in sharing if not name or cleaning.is_missing(name)}
    shared = {name for name, found in sharing.items() if _are_unlike(found)} - missing
    if shared:
        notes.append(
            f"{documents.name}: {sum(times[name] for name in shared):,} records share an id, such "
            f"as {min(shared)!r}, with one of another title and author, and get ids of their own"
        )
    return ["" if name in missing or name in shared else name for name in ids]


def _are_unlike(described: list[Work]) -> bool:
    titled = sorted({work for work in described if work.title})
    return any(
        works.title_overlap(titled[0].title, other.title) < 0.5
        and not works.same_author(titled[0].author, other.author)
        and not works.same(titled[0].dois, other.dois)
        for other in titled[1:]
    )


def _issuer(name: str, database: str) -> str:
    if not name or database in databases.WITH_AN_ID_FOR_EACH_COPY:
        return ""
    return found[0] if (found := _ISSUER.match(name)) else database


def _ranks(
    groups: list[list[int]], records: list[Record], described: list[Work], documents: Documents
) -> dict[int, int]:
    """An order by content alone, of the rows that are merged or need an id."""
    rows = [row for group in groups for row in group if group[1:] or not records[row].id]

    def preference(row: int) -> tuple:
        (name, issuer, _), work = records[row], described[row]
        whose = not name, not issuer, _PREFERRED.get(issuer, len(_PREFERRED)), issuer
        return *whose, not work.dois, not work.volume, name, work, str(documents.texts[row])

    keys = {row: preference(row) for row in rows}
    # Two exports of one record may still differ, as in how often it has been cited.
    times = Counter(keys.values())
    tied = [row for row in rows if times[keys[row]] > 1]
    cells = documents.metadata.iloc[tied].sort_index(axis=1).astype(object).to_numpy().tolist()
    for row, values in zip(tied, cells, strict=True):
        cited = documents.references[row] if documents.references else None
        keys[row] += (str(values), documents.titles and documents.titles[row], str(cited))
    return {row: rank for rank, row in enumerate(sorted(rows, key=keys.__getitem__))}


def _made_up_id(work: Work) -> str:
    start = " ".join(work.title.split()[:8])
    return work.dois[0] if work.dois else outside.label(Work(work.author, work.year, start)) or "?"


def _best_title(titles: list[str]) -> str:
    return min(titles, key=lambda title: (not title or cleaning.is_missing(title), title.isupper()))


def _fullest(texts: list[str]) -> str:
    if len(texts) == 1 or not isinstance(texts[0], str):
        return max(texts, key=len)
    return max(texts, key=lambda text: len(cleaning.clean_abstract(text).split()))


def _all_of(lists: list[list]) -> list:
    """A list that two searches both exported is taken once."""
    return [one for at, cited in enumerate(lists) if cited not in lists[:at] for one in cited]


def _filled(metadata: pd.DataFrame, groups: list[list[int]]) -> pd.DataFrame:
    """Each group's first row, with its blanks filled from the others."""
    columns = {}
    for header, column in metadata.items():
        given = [
            not (isinstance(cell, str) and not cell) for cell in column
        ] & column.notna().values
        rows = [next((row for row in group if given[row]), group[0]) for group in groups]
        columns[header] = column.iloc[rows].reset_index(drop=True)
    return pd.DataFrame(columns, index=range(len(groups)))
