"""Turn what a caller passes to `Corpus` into checked matrices and names."""

from collections import Counter
from collections.abc import Iterable, Mapping, Set
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from citetopics.corpus.numbers import TEXT_AS_CATEGORIES
from citetopics.errors import CitetopicsError

LARGEST_COUNT = np.iinfo(np.int32).max


def count_matrix(name: str, matrix: Any) -> sparse.csr_array:
    """A CSR matrix of positive int32 counts with sorted columns. A clean input is not copied."""
    if not sparse.issparse(matrix):
        try:
            if isinstance(matrix, pd.DataFrame):
                matrix = matrix.to_numpy(dtype=np.float64, na_value=np.nan)
            matrix = np.ma.filled(np.ma.asarray(matrix, dtype=np.float64), np.nan)
        except (TypeError, ValueError):
            raise CitetopicsError(f"{name} must be a matrix of numbers") from None
    if matrix.ndim != 2:
        raise CitetopicsError(f"{name} must have two dimensions, not {matrix.ndim}")
    # Converting sums repeated coordinates, which would hide a bad entry or overflow a small type.
    if sparse.issparse(matrix) and matrix.format == "coo":
        _check_values(name, matrix)
        matrix = matrix.astype(np.int64)
    matrix = sparse.csr_array(matrix)
    try:  # The kernels trust the indices.
        matrix.check_format()
    except ValueError as error:
        raise CitetopicsError(f"{name} is not a valid sparse matrix: {error}") from None
    _check_values(name, matrix)
    if not matrix.has_canonical_format or matrix.data.min(initial=1) == 0:
        matrix = matrix.astype(np.int64)
        matrix.sum_duplicates()
        matrix.eliminate_zeros()
        _check_values(name, matrix)
    return matrix.astype(np.int32, copy=False)


def _check_values(name: str, matrix: sparse.sparray) -> None:
    values = matrix.data
    if values.dtype.kind not in "biuf":
        raise CitetopicsError(f"{name} must be a matrix of whole numbers, not {values.dtype}")
    if values.dtype.kind == "f" and np.isnan(values).any():
        fault, where = "a missing value", np.isnan(values)
    elif values.min(initial=0) < 0:
        fault, where = "a negative value", values < 0
    elif float(values.max(initial=0)) > LARGEST_COUNT:
        fault, where = f"a value above {LARGEST_COUNT:,}", values == values.max()
    elif values.dtype.kind == "f" and (values % 1).any():
        fault, where = "a fractional value", values % 1 != 0
    else:
        return
    first, cells = int(where.argmax()), matrix.tocoo()
    raise CitetopicsError(
        f"{name} has {fault} ({values[first]}) at row {cells.row[first]}, "
        f"column {cells.col[first]}: give whole counts, zero or more"
    )


def _listed(name: str, values: Iterable[object], size: int, unit: str) -> list[object]:
    if isinstance(values, str | Mapping | Set) or not isinstance(values, Iterable):
        raise CitetopicsError(f"{name} must be a list in order, not a {type(values).__name__}")
    listed = list(values)
    if len(listed) != size:
        raise CitetopicsError(f"{name} has {len(listed)} entries for {size} {unit}")
    return listed


def unique_names(name: str, values: Iterable[object], size: int, unit: str) -> list[str]:
    listed = _listed(name, values, size, unit)
    missing = pd.Series(listed, dtype=object).isna()
    if missing.any():
        raise CitetopicsError(f"{name} has a missing value at position {missing.argmax()}")
    names = [str(value) for value in listed]
    if len(set(names)) < size:
        repeated, times = Counter(names).most_common(1)[0]
        raise CitetopicsError(f"{name} has a duplicate: {repeated!r} appears {times} times")
    return names


def titles(values: Iterable[object], size: int) -> list[str]:
    listed = pd.Series(_listed("titles", values, size, "documents"), dtype=object)
    return [str(title) for title in listed.where(listed.notna(), "")]


def metadata(frame: Any, ids: list[str]) -> pd.DataFrame:
    """A row a document, indexed by id. Rows go by position unless the index holds the ids."""
    if frame is None:
        return pd.DataFrame(index=pd.Index(ids, name="id"))
    try:
        frame = pd.DataFrame(frame)
    except (TypeError, ValueError) as error:
        raise CitetopicsError(f"metadata must be a DataFrame or its columns: {error}") from None
    if len(frame) != len(ids):
        raise CitetopicsError(f"metadata has {len(frame)} rows for {len(ids)} documents")
    columns = unique_names("metadata's columns", frame.columns, frame.shape[1], "columns")
    if not pd.api.types.is_numeric_dtype(frame.index) and set(frame.index) == set(ids):
        frame = frame.loc[ids]
    frame = frame.set_axis(columns, axis=1).set_axis(pd.Index(ids, name="id"))
    frame.attrs.pop(TEXT_AS_CATEGORIES, None)  # That was said of a fit, and this is a new corpus.
    return frame
