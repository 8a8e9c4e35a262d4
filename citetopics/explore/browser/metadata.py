"""The documents' metadata as text. No value is ever cut, since search reads it too."""

import re
from typing import Any

import numpy as np
import pandas as pd

from citetopics.readers.cleaning import is_missing
from citetopics.readers.databases import DETAILS, KNOWN_BY_HEADER, key
from citetopics.readers.references.works import words
from citetopics.recommending.dates import known_dates

#: Headers in lower case and without punctuation, the most informative first.
_AUTHORS = ("authors", "author", "authorshipsauthordisplayname", "authorfullnames", "creator", "au")
_DOIS = ("doi", "idsdoi", "di")
_TIMES_CITED = (
    *("timescited", "citedby", "timescitedwoscore", "citedbycount", "citingworkscount"),
    *("citationcount", "articlecitationcount", "totalcitations"),
)
_DOI = re.compile(r"(?:https?://(?:dx\.)?doi\.org/|doi:\s*)?(10\.\d{4,9}/\S+)", re.IGNORECASE)
#: Beyond so many characters in all, the largest of the other columns are left off the page.
_BUDGET = 10_000_000

Fields = dict[str, list[str]]


def describe_metadata(
    metadata: pd.DataFrame, ids: list[str], titles: list[str] | None
) -> dict[str, Any]:
    """`authors`, `years`, `dois`, `sources` and `timesCited`, where there are any. What else the
    columns say is in `fields`, once."""
    fields = {name: [_text(value) for value in column] for name, column in metadata.items()}
    if is_export := len(set(DETAILS) & set(fields)) > 2:
        _drop_repeats(fields, titles or [""] * len(ids))
    authors = [_authors(text) for text in _take(fields, _AUTHORS, len(ids))]
    dois = _take(fields, _DOIS, len(ids), _DOI)
    dois = [_doi(text) or _doi(name) for text, name in zip(dois, ids, strict=True)]
    counts = _times_cited(fields, len(ids))
    years = [int(np.floor(date)) if np.isfinite(date) else None for date in known_dates(metadata)]
    for name in (name for name in fields if name.lower() == "year"):
        fields[name] = [t * (t != str(year)) for t, year in zip(fields[name], years, strict=True)]
    sources = fields.pop("source", []) if is_export else []
    fields = {name: values for name, values in fields.items() if any(values)}
    sizes = pd.Series({name: sum(map(len, values)) + len(ids) for name, values in fields.items()})
    left_out = sizes.index[sizes.sort_values().cumsum()[sizes.index] > _BUDGET].tolist()
    label = _label if is_export else str
    return {
        "authors": authors if any(authors) else None,
        "years": years if any(years) else None,
        "dois": dois if any(dois) else None,
        "sources": sources if any(sources) else None,
        "timesCited": counts if any(counts) else None,
        "fields": [[label(n), values] for n, values in fields.items() if n not in left_out],
        "fieldsLeftOut": left_out,
    }


def _drop_repeats(fields: Fields, titles: list[str]) -> None:
    """Blank a database's own cell where it is a placeholder or the title, or where the common
    field that was made from it says the same."""
    own = [header for header in fields if header not in DETAILS]
    for header in own:
        cells = zip(fields[header], titles, strict=True)
        fields[header] = [
            "" if text == title or is_missing(text) else text for text, title in cells
        ]
    for field in (field for field in DETAILS if field in fields):
        spellings = "|".join(database.fields.get(field, "") for database in KNOWN_BY_HEADER)
        keys = set(map(key, spellings.split("|")))
        for header in (header for header in own if key(header) in keys):
            fields[header] = [
                "" if text == common or set(words(text)) == set(words(common)) else text
                for text, common in zip(fields[header], fields[field], strict=True)
            ]


def _take(
    fields: Fields, usual: tuple[str, ...], size: int, form: re.Pattern[str] | None = None
) -> list[str]:
    """Move each document's first value of this form out of the columns with these headers. Merged
    databases each fill their own column."""
    taken = [""] * size
    headers = (name for name in fields if key(name) in usual)
    for name in sorted(headers, key=lambda name: (usual.index(key(name)), not name.islower())):
        for row, text in enumerate(fields[name]):
            if taken[row] in ("", text) and (form is None or form.fullmatch(text.strip())):
                taken[row], fields[name][row] = text.strip(), ""
    return taken


def _times_cited(fields: Fields, size: int) -> list[int | None]:
    """Move the databases' counts out of the fields. Of two databases', the higher stands."""
    counts: list[int | None] = [None] * size
    for name in (name for name in fields if key(name) in _TIMES_CITED):
        for row, text in enumerate(fields[name]):
            if re.fullmatch("[0-9]{1,9}", text):
                counts[row], fields[name][row] = max(int(text), counts[row] or 0), ""
    return counts


def _label(header: str) -> str:
    return header.replace("_", " ").capitalize() if header.islower() else header


def _authors(text: str) -> list[str]:
    """A lone comma stays, as it parts a surname from the first names."""
    names = re.split(r"[;|]| and ", text)
    if len(names) == 1 and all(" " in part.strip() for part in text.split(",")[:2]):
        names = text.split(",") if text.count(",") > 1 else names
    return [name.strip() for name in names if name.strip()]


def _doi(text: str) -> str:
    found = _DOI.fullmatch(text.strip())
    return found[1] if found else ""


def _text(value: Any) -> str:
    if pd.api.types.is_list_like(value):
        return "; ".join(map(str, value))
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    return "" if pd.isna(value) else str(value).removesuffix(" 00:00:00")
