"""Metadata as a model reads it: as a plate's elements, or as a covariate."""

import re
from collections.abc import Iterable

import numpy as np
import pandas as pd
from scipy import sparse

from citetopics.corpus.numbers import TEXT_AS_CATEGORIES, as_numbers
from citetopics.data.layout import Layout
from citetopics.errors import CitetopicsError, warn

#: What joins names in files that do not use the semicolon.
_OTHER_SEPARATORS = re.compile(r"[,|&]| and ")


class MissingColumn(CitetopicsError):
    """A model asked for metadata that the corpus lacks."""


class Categories:
    """The numbering of each column's values, which a corpus shares with its samples.

    A plate cuts text at semicolons, since a file cannot hold a list. A covariate takes it whole,
    and as numbers if that is what the text holds.
    """

    def __init__(self, layout: Layout) -> None:
        self._frame, self._group = layout.training_metadata, layout.group
        self.known = {name: pd.Index(values) for name, values in layout.categories.items()}
        self._is_covariate: dict[str, bool] = {}
        self.renumbered = 0
        self._numbers: dict[str, _Numbers | None] = {}
        #: A fit keeps the reading that it was made with.
        self._never_numbers = {n for n, known in self.known.items() if known.dtype.kind == "O"}
        if self._frame.attrs.get(TEXT_AS_CATEGORIES):
            self._never_numbers |= set(self._frame)

    def of(self, name: str) -> pd.Index:
        if name not in self.known:
            own = self._values(_column(self._frame, name), name)
            self.known[name] = _in_order(v for part in self._group.gather(set(own)) for v in part)
        return self.known[name]

    def covariate(self, layout: Layout, name: str, warns: bool) -> np.ndarray:
        column = _column(layout.metadata, name).iloc[layout.rows]
        if pd.api.types.is_numeric_dtype(trained := _column(self._frame, name)):
            if pd.api.types.is_numeric_dtype(column):
                return column.to_numpy(dtype=np.float64, na_value=np.nan)
            return _read(column, like=trained)
        self._use(layout, name, as_covariate=True)
        if numbers := self._written_numbers(name):
            return numbers.of(column)
        each = self._values(column, name)
        if each.index.has_duplicates:
            raise _several(name)
        values = np.full(len(column), -1)
        values[each.index] = codes = self.of(name).get_indexer(each)
        if warns and (codes < 0).any():
            warn(
                f"{(codes < 0).sum():,} values of {name!r}, such as {each[codes < 0].iloc[0]!r}, "
                "never occur in training, so data.column gives -1 for them"
            )
        return values

    def counts(self, layout: Layout, name: str, warns: bool) -> sparse.csr_array:
        """Documents x categories."""
        self._use(layout, name, as_covariate=False)
        categories, size = self.of(name), len(layout.rows)
        shown = size if name in layout.given else size - layout.num_context
        own = layout.rows[: 0 if name in layout.hidden else shown]
        values = self._values(_column(layout.metadata, name).iloc[own], name)
        if len(own) and values.empty and warns:
            warn(f"none of these documents has a value of {name!r}, so its plate is empty")
        if (
            warns
            and layout.metadata is layout.training_metadata
            and (joined := _joined(categories))
        ):
            warn(
                f"{joined!r} counts as one value of {name!r}: "
                "separate several with semicolons, or give a list"
            )
        codes = categories.get_indexer(values)
        known = codes >= 0
        if warns and not known.all():
            warn(f"{(~known).sum()} values of {name!r} never occur in training and are left out")
        cells = (np.ones(known.sum()), (values.index[known], codes[known]))
        return sparse.csr_array(cells, shape=(size, max(len(categories), 1)))

    def _written_numbers(self, name: str) -> "_Numbers | None":
        """None for a column of categories."""
        if name not in self._numbers:
            column, found = self._frame[name], None
            is_text = column.dtype.kind == "O" and column.dtype != "category"
            if is_text and name not in self._never_numbers:
                found = _Numbers.find(pd.concat(self._group.gather(column)))
            self._numbers[name] = found
        return self._numbers[name]

    def _use(self, layout: Layout, name: str, as_covariate: bool) -> None:
        if name not in self._is_covariate:
            self._is_covariate[name] = as_covariate
            if as_covariate and name not in layout.categories:
                before = self.known.pop(name, None)  # It was numbered as a plate's would be.
                self.renumbered += before is not None and not before.equals(self.of(name))
        elif self._is_covariate[name] != as_covariate:
            cells = _column(self._frame, name)
            if any(isinstance(cell, str) and ";" in cell for cell in cells):
                raise _several(name)

    def _values(self, column: pd.Series, name: str) -> pd.Series:
        """A row for each value, indexed by its document's place. A list's items are never cut."""
        if self._is_covariate.get(name) and (numbers := self._written_numbers(name)):
            return pd.Series(numbers.of(column)).dropna()
        column = column.reset_index(drop=True)
        if column.dtype.kind != "O":
            return column.dropna()
        cut = not self._is_covariate.get(name)
        cells = [cell.split(";") if cut and isinstance(cell, str) else cell for cell in column]
        values = pd.Series(cells, dtype=object).explode().dropna()
        stripped = [value.strip() if isinstance(value, str) else value for value in values]
        values = pd.Series(stripped, values.index, dtype=object)
        return values[values != ""]


class _Numbers:
    """A training column whose text holds numbers, which settles the notation of new cells."""

    def __init__(self, column: pd.Series, numbers: np.ndarray) -> None:
        self._column = column
        self._read = dict(zip(map(repr, column), numbers, strict=True))

    @staticmethod
    def find(column: pd.Series) -> "_Numbers | None":
        try:
            numbers = as_numbers(column)
        except CitetopicsError as error:
            raise CitetopicsError(f"{error}; or give the column the dtype 'category'") from None
        return None if numbers is None or np.isnan(numbers).all() else _Numbers(column, numbers)

    def of(self, column: pd.Series) -> np.ndarray:
        cells = list(map(repr, column))
        if all(cell in self._read for cell in cells):
            return np.array([self._read[cell] for cell in cells], dtype=np.float64)
        return _read(column, like=self._column)


def _read(column: pd.Series, like: pd.Series) -> np.ndarray:
    numbers = as_numbers(column, like)
    assert numbers is not None  # With `like`, text is refused.
    return numbers


def _in_order(values: Iterable) -> pd.Index:
    return pd.Index(sorted(set(values), key=lambda value: (isinstance(value, str), value)))


def _several(name: str) -> CitetopicsError:
    return CitetopicsError(
        f"a document has several values of {name!r}, but data.column gives one "
        f"for each: use data.plate({name!r})"
    )


def _column(frame: pd.DataFrame, name: str) -> pd.Series:
    if name not in frame:
        plates = "documents", "words", "links", "cited_words", "pairs"
        known = ", ".join([*plates, *map(str, frame.columns)])
        raise MissingColumn(f"the corpus has no plate or metadata {name!r}; it has {known}")
    return frame[name]


def _joined(categories: pd.Index) -> str | None:
    """A category that is only others strung together, such as "Ng and Li" or "['Ng', 'Li']"."""
    texts = {value.strip("[]'\""): value for value in categories if isinstance(value, str)}
    for text, value in texts.items():
        parts = [part.strip(" '\"") for part in _OTHER_SEPARATORS.split(text)]
        if len(parts) > 1 and all(part in texts for part in parts):
            return value
    return None
