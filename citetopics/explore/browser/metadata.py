"""The documents' metadata as text. No value is ever cut, since search reads it too."""

import re
from typing import Any

import numpy as np
import pandas as pd

from citetopics.readers.databases import key
from citetopics.recommending.dates import known_dates

#: Headers in lower case and without punctuation, the most informative first.
_AUTHORS = ("authors", "author", "authorshipsauthordisplayname", "authorfullnames", "creator", "au")
_DOIS = ("doi", "idsdoi", "di")
_DOI = re.compile(r"(?:https?://(?:dx\.)?doi\.org/|doi:\s*)?(10\.\d{4,9}/\S+)", re.IGNORECASE)
#: Beyond so many characters in all, the largest of the other columns are left off the page.
_BUDGET = 10_000_000


def describe_metadata(metadata: pd.DataFrame, ids: list[str]) -> dict[str, Any]:
    """`authors`, `years` and `dois`, where there are any, and the other columns as `fields`."""
    fields = {name: [_text(value) for value in column] for name, column in metadata.items()}
    fields = {name: values for name, values in fields.items() if any(values)}
    author_column, doi_column = (_column(fields, usual) for usual in (_AUTHORS, _DOIS))
    authors = [_authors(text) for text in fields.pop(author_column, [])]
    typed = fields.get(doi_column, ids)
    dois = [_doi(text) or _doi(name) for text, name in zip(typed, ids, strict=True)]
    if doi_column and all(doi or not text for doi, text in zip(dois, typed, strict=True)):
        del fields[doi_column]
    years = [int(np.floor(date)) if np.isfinite(date) else None for date in known_dates(metadata)]
    sizes = pd.Series({name: sum(map(len, values)) + len(ids) for name, values in fields.items()})
    left_out = sizes.index[sizes.sort_values().cumsum()[sizes.index] > _BUDGET].tolist()
    return {
        "authors": authors or None,
        "years": years if any(years) else None,
        "dois": dois if any(dois) else None,
        "fields": [[name, values] for name, values in fields.items() if name not in left_out],
        "fieldsLeftOut": left_out,
    }


def _column(fields: dict[str, list[str]], usual: tuple[str, ...]) -> str:
    headers = {key(name): name for name in fields}
    return next((headers[name] for name in usual if name in headers), "")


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
