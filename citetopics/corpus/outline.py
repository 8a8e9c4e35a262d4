"""All of a corpus but its counts, as JSON values and arrays."""

import datetime
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from citetopics.corpus.corpus import Corpus
from citetopics.corpus.numbers import TEXT_AS_CATEGORIES

Arrays = dict[str, np.ndarray]


def pack(corpus: Corpus) -> tuple[dict[str, Any], Arrays]:
    arrays = {} if corpus.links is None else pack_matrix("links", corpus.links)
    if corpus.roles is not None:
        arrays |= {"roles/citing": corpus.roles[0], "roles/citable": corpus.roles[1]}
    record = {
        "ids": corpus.ids,
        "named": corpus.has_ids,
        "originals": None if corpus.originals == corpus.ids else corpus.originals,
        "targets": None if corpus.targets == corpus.ids else corpus.targets,
        "num_words": corpus.counts.shape[1],
        "vocabulary": corpus.vocabulary,
        "titles": corpus.titles,
        "text_settings": corpus.text_settings,
        "metadata": {name: _pack_column(column) for name, column in corpus.metadata.items()},
        "text_as_categories": TEXT_AS_CATEGORIES in corpus.metadata.attrs,
    }
    if corpus.target_titles and corpus.targets != corpus.ids:
        record["target_titles"] = corpus.target_titles
    if corpus.target_years and corpus.targets != corpus.ids:
        record["target_years"] = corpus.target_years
    if outside := [row for row, name in enumerate(corpus.ids) if name in corpus.outside]:
        record["outside"] = outside
    if near := {n: corpus.near_misses[n] for n in corpus.originals if n in corpus.near_misses}:
        record["near_misses"] = near
    if corpus.widespread:
        record["widespread"] = corpus.widespread
    if corpus.account is not None:
        record |= {"account": corpus.account, "databases": corpus.databases}
    return record, arrays


def unpack(record: dict[str, Any], arrays: Arrays, counts: Any = None) -> Corpus:
    ids, targets = record["ids"], record["targets"]
    columns = {name: _unpack_column(column) for name, column in record["metadata"].items()}
    linked = "links/data" in arrays
    fitted = counts is None  # Only the outline in a fit comes without counts.
    if fitted:
        counts = sparse.csr_array((len(ids), record["num_words"]), dtype=np.int32)
    corpus = Corpus(
        counts,
        links=unpack_matrix("links", arrays, len(targets or ids)) if linked else None,
        ids=ids,
        vocabulary=record["vocabulary"],
        titles=record["titles"],
        metadata=columns or None,
        targets=targets,
    )
    corpus.text_settings, corpus.has_ids = record["text_settings"], record["named"]
    if fitted and record.get("text_as_categories", True):
        corpus.metadata.attrs[TEXT_AS_CATEGORIES] = True
    corpus.target_titles = record.get("target_titles", {})
    corpus.target_years = record.get("target_years", {})
    corpus.widespread = record.get("widespread", [])
    corpus.near_misses = record.get("near_misses", {})
    corpus.outside = frozenset(corpus.ids[row] for row in record.get("outside", ()))
    corpus.account, corpus.databases = record.get("account"), record.get("databases", {})
    corpus.originals = record["originals"] or corpus.ids
    if "roles/citing" in arrays:
        corpus.with_roles(arrays["roles/citing"], arrays["roles/citable"])
    return corpus


def pack_matrix(name: str, matrix: sparse.csr_array) -> Arrays:
    return {f"{name}/{part}": getattr(matrix, part) for part in ("data", "indices", "indptr")}


def unpack_matrix(name: str, arrays: Arrays, width: int) -> sparse.csr_array:
    data, indices, indptr = (arrays[f"{name}/{part}"] for part in ("data", "indices", "indptr"))
    matrix = sparse.csr_array((data, indices, indptr), shape=(len(indptr) - 1, width))
    matrix.check_format()
    return matrix


def _pack_column(column: pd.Series) -> dict[str, Any]:
    if isinstance(column.dtype, pd.CategoricalDtype):
        return {
            "dtype": "category",
            "categories": _pack_column(column.cat.categories.to_series()),
            "ordered": bool(column.cat.ordered),
            "values": column.cat.codes.tolist(),
        }
    return {"dtype": str(column.dtype), "values": [_plain(value) for value in column]}


def _unpack_column(packed: dict[str, Any]) -> pd.Series:
    if packed["dtype"] == "category":
        categories = _unpack_column(packed["categories"])
        return pd.Series(pd.Categorical.from_codes(packed["values"], categories, packed["ordered"]))
    column = pd.Series(packed["values"], dtype=object)
    if packed["dtype"].startswith("datetime64"):
        column = pd.to_datetime(column, format="ISO8601", utc="," in packed["dtype"])
    # pandas before 3 has no "str" type, and would turn a missing value into the word "None".
    return column.astype(packed["dtype"]).where(column.notna())


def _plain(value: Any) -> Any:
    """As JSON: lists stay lists, dates become ISO 8601, and other objects their text."""
    if isinstance(value, dict):
        return {str(key): _plain(item) for key, item in value.items()}
    if pd.api.types.is_list_like(value):
        return [_plain(item) for item in value]
    if pd.isna(value):
        return None
    if isinstance(value, datetime.date):
        return value.isoformat()
    value = value.item() if isinstance(value, np.number | np.bool_) else value
    return value if isinstance(value, str | int | float) else str(value)
