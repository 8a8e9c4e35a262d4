"""A metadata column as what a regression needs: categories, a line or a spline."""

from collections.abc import Callable
from contextlib import suppress

import numpy as np
import pandas as pd
from scipy import interpolate

from citetopics.corpus import timeline
from citetopics.corpus.numbers import as_numbers, codes_for_unknown, is_missing, without
from citetopics.errors import CitetopicsError, one_of, warn

KINDS = ("category", "linear", "spline")
_GRID, _MOST_CATEGORIES = 50, 1_000
#: A spline gets a knot for so many documents, up to a limit. Three knots make the simplest curve.
_DOCUMENTS_A_KNOT, _MOST_KNOTS = 40, 5
#: So few documents can settle one number of a curve: a knot's height, or a tied value's mean.
_FEWEST = 10

#: From values to the regression's columns, values x columns.
Basis = Callable[[np.ndarray], np.ndarray]


def read(metadata: pd.DataFrame, column: str, kind: str | None) -> tuple[pd.Series, str]:
    """Each document's value, and the kind of effect that was asked for or that suits them."""
    if not isinstance(column, str) or column not in metadata:
        have = ", ".join(map(repr, metadata.columns[:20])) or "none"
        raise CitetopicsError(f"the metadata has no column {column!r}; it has {have}")
    values = metadata[column]
    if values.map(pd.api.types.is_list_like).any():
        raise CitetopicsError(f"{column!r} holds lists: give each document one value")
    is_time = column.lower() in ("year", "date") or pd.api.types.is_datetime64_any_dtype(values)
    if kind is not None and one_of("kind of effect", kind, KINDS) == "category":
        return _as_categories(values, is_time), kind
    if is_time:
        name = column if column.lower() in ("year", "date") else "date"
        return pd.Series(timeline.dates_as_numbers(values.to_frame(name))), kind or "spline"
    if kind is None and (values.dtype == "category" or values[~is_missing(values)].nunique() <= 2):
        return _as_categories(values, is_time), "category"
    try:
        numbers = as_numbers(values)
    except CitetopicsError as error:
        raise CitetopicsError(f"{error}; or ask for the kind 'category'") from error
    if numbers is not None:
        return pd.Series(_without_codes(numbers, values, is_time)), kind or "spline"
    if kind is None:
        return _as_categories(values, is_time), "category"
    raise CitetopicsError(f"a {kind} effect needs numbers or dates, and {column!r} has neither")


def _without_codes(numbers: np.ndarray, values: pd.Series, is_time: bool) -> np.ndarray:
    are_years = is_time or timeline.are_years(numbers)
    codes = timeline.placeholders(numbers) if are_years else codes_for_unknown(numbers)
    return without(codes, numbers, values)


def _as_categories(values: pd.Series, is_time: bool) -> pd.Series:
    """Numbers keep their spelling, but go in the order of their sizes."""
    numbers = None
    with suppress(CitetopicsError):  # Categories need not be numbers.
        numbers = None if values.dtype == "category" else as_numbers(values)
    if numbers is None:
        # Readers keep a cell as it was typed, so an empty one is a missing value.
        return values.mask(values.astype("string").str.strip() == "")
    numbers = _without_codes(numbers, values, is_time)
    known = ~np.isnan(numbers)
    order = values[known].iloc[np.argsort(numbers[known], kind="stable")].unique()
    return pd.Series(pd.Categorical(values.astype(object).where(known), list(order)))


def categories(values: pd.Series, column: str) -> tuple[np.ndarray, np.ndarray]:
    """Each document's category, and the categories."""
    codes, grid = pd.factorize(values, sort=True)
    if len(grid) > _MOST_CATEGORIES or len(grid) == len(values):
        raise CitetopicsError(f"{column!r} has {len(grid):,} different values: group them first")
    return codes, np.asarray(grid)


def line(numbers: np.ndarray) -> tuple[np.ndarray, Basis]:
    """The values at which to give the estimates, and the basis."""
    return _grid(numbers), _natural_splines(numbers, 2)


def spline(numbers: np.ndarray) -> tuple[np.ndarray, Basis]:
    """The same for a curve. A value that many documents share has a mean of its own, and the curve
    is through the others: such a value would take several knots, and is often a case apart."""
    rest, tied = numbers, np.zeros(0)
    while len(rest):
        distinct, sizes = np.unique(rest, return_counts=True)
        takes_two_knots = sizes.max() > len(rest) / (_MOST_KNOTS - 1)
        if len(distinct) > 1 and not (takes_two_knots and sizes.max() >= _FEWEST):
            break
        tied = np.append(tied, distinct[sizes.argmax()])
        rest = rest[rest != tied[-1]]
    if not len(rest):
        return np.sort(tied), lambda at: (at[:, None] == tied).astype(np.float64)
    wanted = np.clip(len(numbers) // _DOCUMENTS_A_KNOT, 3, _MOST_KNOTS)
    curve = _natural_splines(rest, max(2, min(wanted, len(rest) // _FEWEST)))
    if len(curve.x) == 2 and len(np.unique(rest)) > 2:
        which = f" whose value is not {' or '.join(f'{v:g}' for v in tied)}" * bool(len(tied))
        warn(f"the {len(rest):,} documents{which} are too few for a curve, and get a straight line")

    def basis(at: np.ndarray) -> np.ndarray:
        own = at[:, None] == tied
        return np.hstack([own, np.where(own.any(1, keepdims=True), 0, curve(at))])

    return np.union1d(tied, _grid(rest)), basis


def _grid(numbers: np.ndarray) -> np.ndarray:
    grid = np.unique(numbers)
    return grid if len(grid) <= 2 * _GRID else np.linspace(grid[0], grid[-1], _GRID)


def _natural_splines(numbers: np.ndarray, size: int) -> interpolate.CubicSpline:
    """With knots at the quantiles. With two knots they are lines."""
    knots = np.unique(np.quantile(numbers, np.linspace(0, 1, size), method="nearest"))
    return interpolate.CubicSpline(knots, np.eye(len(knots)), bc_type="natural")
