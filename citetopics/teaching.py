"""`check`: tell a student whether the answer to an exercise is right."""

from typing import Any

import numpy as np

__all__ = ["check"]


def check(answer: Any, expected: Any, hint: str, *, tolerance: float = 1e-6) -> None:
    """Print "Right." or "Not yet", with the reason. A wrong answer raises no error, so a notebook
    runs to its end with its exercises unanswered.

    Args:
        answer: the student's number or array, or `...` if there is none yet.
        expected: the right one, best found in a way that does not give the formula away.
        hint: shown with a wrong answer.
        tolerance: the largest difference allowed, relative to any entry that is above 1 in size.
    """
    fault = _fault(answer, _numbers(expected), tolerance)
    print(f"Not yet: {fault}. Hint: {hint}" if fault else "Right.")


def _fault(answer: Any, expected: np.ndarray, tolerance: float) -> str | None:
    if answer is ... or answer is None:
        return "there is no answer"
    try:
        found = _numbers(answer)
    except (TypeError, ValueError):
        return f"the answer is a {type(answer).__name__}, and not a number or an array of them"
    if found.shape != expected.shape:
        return f"the answer has the shape {found.shape}, and should have {expected.shape}"
    with np.errstate(invalid="ignore"):
        near = np.abs(found - expected) <= tolerance * np.maximum(np.abs(expected), 1)
    wrong = ~np.where(np.isfinite(expected), near, found == expected)
    if not wrong.any():
        return None
    first = tuple(np.argwhere(wrong)[0].tolist())
    where = f"entry {list(first)}" if first else "the answer"
    return f"{where} is {found[first]:.7g}, and should be {expected[first]:.7g}"


def _numbers(value: Any) -> np.ndarray:
    return np.asarray(value.detach().cpu() if hasattr(value, "detach") else value, dtype=float)
