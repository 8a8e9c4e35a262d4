"""The words that stand for each topic, and the label that it goes by wherever it is shown."""

from collections import Counter
from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from citetopics.data.training import Training
from citetopics.errors import CitetopicsError, one_of, whole_number

#: Sievert and Shirley's (2014) lambda: 1 ranks by probability alone, and 0 by lift alone.
_LAMBDA = 0.6
_MORE_WORDS = 4

Names = Mapping[int, str] | None


def top_words(beta: np.ndarray, training: Training, number: int, by: str) -> pd.DataFrame:
    words = training.corpus.vocabulary or [str(column) for column in range(beta.shape[1])]
    if one_of("order of words", by, ["probability", "distinctive"]) == "probability":
        return top_of_each_topic(beta, number, {"word": words}, probability=beta)
    scores = relevance(beta, training.frequencies)
    table = top_of_each_topic(scores, number, {"word": words}, probability=beta, relevance=scores)
    return table[np.isfinite(table.relevance)].reset_index(drop=True)


def relevance(beta: np.ndarray, frequencies: np.ndarray) -> np.ndarray:
    """lambda log p(w | k) + (1 - lambda) log(p(w | k) / p(w)). -> (K, V).

    A word that training never saw has only its pseudo-count, and gets minus infinity.
    """
    shares = np.where(frequencies > 0, frequencies / max(frequencies.sum(), 1), np.inf)
    with np.errstate(divide="ignore"):
        return np.log(beta) - (1 - _LAMBDA) * np.log(shares)


def labels(
    beta: np.ndarray | None, training: Training, size: int, names: Names, number: int, by: str
) -> list[str]:
    """Each of `size` topics' name, or else its first `number` words.

    Distinctive words leave out another's plural or singular, and go on while two topics have the
    same ones.
    """
    if names is not None and not isinstance(names, Mapping):
        raise CitetopicsError("names must be a dictionary such as {0: 'genetics'}")
    given = dict(names or {})
    if unknown := [topic for topic in given if topic not in range(size)]:
        raise CitetopicsError(f"names has {unknown[0]!r}, but topics run from 0 to {size - 1}")
    words: list[list[str]] = [[] for _ in range(size)]
    if beta is not None:
        is_plain = by == "probability"
        table = top_words(beta, training, number if is_plain else 2 * number + _MORE_WORDS, by)
        for topic, word in zip(table.topic, table.word, strict=True):
            if is_plain or not any(_differ_in_number(word, other) for other in words[topic]):
                words[topic].append(word if training.corpus.vocabulary else f"word {word}")
    shown = [row[:number] for row in words]
    for length in range(number + 1, number + _MORE_WORDS + 1):
        alike = Counter(map(frozenset, shown))
        shown = [
            row[:length] if alike[frozenset(short)] > 1 else short
            for row, short in zip(words, shown, strict=True)
        ]
    return [str(given.get(k) or "") or ", ".join(shown[k]) or f"topic {k}" for k in range(size)]


def _differ_in_number(word: str, other: str) -> bool:
    singular, plural = sorted((word, other), key=len)
    return plural in (f"{singular}s", f"{singular}es", f"{singular.removesuffix('y')}ies")


def top_of_each_topic(
    scores: np.ndarray, number: int, names: Mapping[str, Sequence[str]], **tables: np.ndarray
) -> pd.DataFrame:
    """The best columns of each row of `scores`: topic, rank, their `names` and their `tables`."""
    best = np.argsort(-scores, axis=1, kind="stable")[:, : whole_number("number", number)]
    topic, rank = np.indices(best.shape).reshape(2, -1)
    columns = best.ravel().tolist()
    named = {name: [values[column] for column in columns] for name, values in names.items()}
    values = {name: table[topic, columns] for name, table in tables.items()}
    return pd.DataFrame({"topic": topic, "rank": rank + 1, **named, **values})
