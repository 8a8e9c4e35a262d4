"""A metadata column as numbers, however people and their programs wrote them."""

import re
from numbers import Real

import numpy as np
import pandas as pd

from citetopics.errors import CitetopicsError, warn

#: Set in the `attrs` of the metadata of a fit whose model took numbers in text for categories, as
#: those of release 0.1.0 did. Its parameters mean nothing under another reading.
TEXT_AS_CATEGORIES = "text_as_categories"

#: Missing only among numbers or dates: among categories, NA may be Namibia.
_MISSING = re.compile(
    r"[-\u2013\u2014.?]*|#?n[./]? ?[adv]\.?|k\. ?a\.|s\. ?[df]\.|na[nt]|<na>|null|none|nil|\\n"
    r"|missing|unknown|undated|no da(ta|te)|not (available|applicable|reported)|#[a-z/0]+[!?]",
    re.IGNORECASE,
)
_UNIT = re.compile(r"[%$€£¥₹]")
_SPACES = r"[ \u00a0\u2009\u202f'\u2019]"


def _notation(decimal: str, thousands: str) -> re.Pattern[str]:
    # India groups by twos above the thousands.
    grouped = rf"[1-9]\d{{0,2}}(?:(?:[{thousands}]|{_SPACES})\d{{2,3}})*(?:[{thousands}]|{_SPACES})"
    whole = rf"(?:{grouped}\d{{3}}|\d+)"
    return re.compile(rf"[+-]?(?:{whole}(?:[{decimal}]\d*)?|[{decimal}]\d+)(?:[eE][+-]?\d+)?")


#: By their decimal marks.
_NOTATIONS = {".": _notation(".", ","), ",": _notation(",", ".")}
#: What stands for "unknown" where a program insists on a number.
NINES = [sign * (10**digits - 1) for sign in (1, -1) for digits in range(2, 10)]
#: A code lies at least so many times the range of the other values away from them.
_FAR = 10


def is_missing(column: pd.Series) -> np.ndarray:
    marked = [isinstance(cell, str) and bool(_MISSING.fullmatch(cell.strip())) for cell in column]
    return column.isna().to_numpy() | np.array(marked, dtype=bool)


def cell_at(column: pd.Series, marked: np.ndarray) -> str:
    """The first of the marked cells, for a message."""
    place = int(np.argmax(marked))
    value = column.iloc[place]
    shown = repr(value[:40]) if isinstance(value, str) else str(value).removesuffix(".0")
    return f"{shown} (document {str(column.index[place])!r})"


def as_numbers(column: pd.Series, like: pd.Series | None = None) -> np.ndarray | None:
    """Floats, with NaN where a value is missing; None for a column that is mostly other text.

    A stray cell among numbers is refused, and so is a notation that the column does not settle.

    Args:
        like: a column of numbers whose notation this one shares, such as the training documents'.
    """
    if like is not None:
        both = as_numbers(pd.concat([like.astype(object), column.astype(object)]))
        if both is None:
            raise CitetopicsError(f"{column.name!r} held numbers, but now holds mostly text")
        return both[len(like) :]
    known = ~is_missing(column)
    typed = known & np.array([isinstance(cell, Real | np.bool_) for cell in column], dtype=bool)
    written = column[known & ~typed]
    texts = [_UNIT.sub("", str(cell), 1).strip().replace("\u2212", "-") for cell in written]
    fits = {
        mark: np.array([bool(notation.fullmatch(text)) for text in texts], dtype=bool)
        for mark, notation in _NOTATIONS.items()
    }
    stray = ~(fits["."] | fits[","])
    if known.any() and 2 * stray.sum() >= known.sum():
        return None
    if stray.any():
        raise _refusal(written, stray, "which is not a number: correct it, or leave it empty")
    numbers = np.full(len(column), np.nan)
    numbers[typed] = column[typed].to_numpy(np.float64)
    if texts:
        _check_units(written)
        mark = _decimal_mark(written, texts, fits)
        numbers[known & ~typed] = [_value(text, mark) for text in texts]
    if np.isinf(numbers).any():
        raise _refusal(column, np.isinf(numbers), "which is infinite: leave it empty")
    return numbers


def _value(text: str, mark: str) -> float:
    return float(re.sub(rf"[^\d{mark}eE+-]", "", text).replace(",", "."))


def _check_units(written: pd.Series) -> None:
    units = np.array(["".join(_UNIT.findall(str(cell))) for cell in written])
    if (other := units != units[0]).any():
        raise _refusal(written, other, f"beside {written.iloc[0]!r}: give them all one unit")


def _decimal_mark(written: pd.Series, texts: list[str], fits: dict[str, np.ndarray]) -> str:
    marks = sorted(fits, key=lambda mark: -fits[mark].sum())
    if not fits[marks[0]].all():
        other = cell_at(written, ~fits[marks[1]])
        raise _refusal(written, ~fits[marks[0]], f"but also {other}: use one decimal mark")
    # All that can still be read in two ways is one mark before three digits, as in 1.020.
    twofold = np.array(["." in text or "," in text for text in texts])
    if not fits[marks[1]].all() or not twofold.any():
        return marks[0]
    marked = [text for text, is_twofold in zip(texts, twofold, strict=True) if is_twofold]
    plain = [abs(_value(text, ".")) for text in np.array(texts)[~twofold]]
    used = set(re.findall("[.,]", "".join(marked)))
    found = f"{written.name!r} holds {cell_at(written, twofold)}"
    # A program that pads decimals with zeros would have padded 980 as well.
    padded = any(text.endswith("0") for text in marked)
    if len(used) == 1 and padded and 100 <= max(plain, default=0) < 1000:
        warn(f"{found} among whole numbers in the hundreds, so its mark is taken for thousands")
        return "," if used == {"."} else "."
    if used == {"."} and not any(plain):  # The other reading would only change the unit.
        warn(f"{found}, whose point is taken for a decimal point, and not to mark thousands")
        return "."
    raise CitetopicsError(
        f"{found}, whose mark may be for decimals or for thousands: write whole numbers without "
        "one, and others with a point and more or fewer than three decimals"
    )


def _refusal(column: pd.Series, marked: np.ndarray, cause: str) -> CitetopicsError:
    return CitetopicsError(f"{column.name!r} holds {cell_at(column, marked)}, {cause}")


def codes_for_unknown(numbers: np.ndarray) -> np.ndarray:
    """Which are such as 9999 or -99, where no other value is anywhere near."""
    nines = np.isin(numbers, NINES)
    others = np.unique(numbers[~nines & ~np.isnan(numbers)])
    if len(others) < 3:
        return np.zeros_like(nines)
    far = np.maximum(numbers - others[-1], others[0] - numbers) > _FAR * np.ptp(others)
    return nines & (far | ((numbers < 0) & (others[0] >= 0)))


def without(codes: np.ndarray, numbers: np.ndarray, column: pd.Series) -> np.ndarray:
    """The numbers that were read from a column, with these codes made missing."""
    if codes.any():
        warn(
            f"{codes.sum():,} values of {column.name!r}, such as {cell_at(column, codes)}, "
            "are taken for placeholders, and count as missing"
        )
    return np.where(codes, np.nan, numbers)
