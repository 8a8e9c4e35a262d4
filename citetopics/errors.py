"""The error and the warning that the library raises, and the checks on plain arguments."""

import inspect
import math
import warnings
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from numbers import Integral, Real


class CitetopicsError(ValueError):
    """Input that the library cannot use. The message is one line that names the cause."""


class CitetopicsWarning(UserWarning):
    """The work went ahead, but with a consequence that the caller should know."""


def warn(message: str) -> None:
    """It points at the caller's own line, however deep in the library it arises."""
    level, frame = 1, inspect.currentframe()
    while frame and frame.f_globals.get("__name__", "").startswith("citetopics."):
        level, frame = level + 1, frame.f_back
    warnings.warn(message, CitetopicsWarning, stacklevel=level)


def first_line(error: Exception) -> str:
    return (str(error).strip().splitlines() or [type(error).__name__])[0]


@contextmanager
def attempting(action: str) -> Iterator[None]:
    """Report an `OSError` as "cannot <action>", with its cause."""
    try:
        yield
    except OSError as error:
        raise CitetopicsError(f"cannot {action}: {error.strerror or error}") from error


def whole_number(name: str, value: object, minimum: int = 1) -> int:
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < minimum:
        raise CitetopicsError(f"{name} must be a whole number of at least {minimum}, not {value!r}")
    return int(value)


def positive_number(name: str, value: object, *, or_zero: bool = False) -> float:
    number = float(value) if isinstance(value, Real) and not isinstance(value, bool) else math.nan
    if not math.isfinite(number) or number < 0 or (number == 0 and not or_zero):
        kind = "zero or a positive number" if or_zero else "a positive number"
        raise CitetopicsError(f"{name} must be {kind}, not {value!r}")
    return number


def share(name: str, value: object) -> float:
    if not isinstance(value, Real) or not 0 < float(value) < 1:
        raise CitetopicsError(f"{name} must lie strictly between 0 and 1, not {value!r}")
    return float(value)


def one_of(name: str, value: object, choices: Collection[str]) -> str:
    if not isinstance(value, str) or value not in choices:
        raise CitetopicsError(f"unknown {name} {value!r}: choose from {', '.join(choices)}")
    return value
