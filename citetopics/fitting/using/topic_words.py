"""The words that stand for each topic, and the label that it goes by wherever it is shown."""

from collections import Counter
from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from citetopics.data.training import Training
from citetopics.errors import CitetopicsError, one_of, whole_number

#: A common word is at least this share of most topics: about one use in two abstracts.
_COMMON_SHARE, _MOST_COMMON = 0.005, 10
#: The most labels that a word may be in, and the words that may be added to tell two labels apart.
_MOST_LABELS, _MORE_WORDS = 2, 4
#: How far down its ranking a topic may look for the words of its label, for each that it needs.
_DEPTH = 5

Names = Mapping[int, str] | None


def top_words(beta: np.ndarray, training: Training, number: int, by: str) -> pd.DataFrame:
    words = training.corpus.vocabulary or [str(column) for column in range(beta.shape[1])]
    if one_of("order of words", by, ["probability", "distinctive"]) == "probability":
        return top_of_each_topic(beta, number, {"word": words}, probability=beta)
    scores = relevance(beta, training)
    order = _distinctive_order(beta, scores)
    table = top_of_each_topic(order, number, {"word": words}, probability=beta, relevance=scores)
    return table[np.isfinite(table.relevance)].reset_index(drop=True)


def relevance(beta: np.ndarray, training: Training) -> np.ndarray:
    """p max(0, log(p / its mean over the topics))^2, where p is p(w | k). -> (K, V).

    A common word gets 0. One that training never saw has only its pseudo-count, and gets minus
    infinity.
    """
    scores = beta * np.log((beta / beta.mean(0).clip(1e-300)).clip(1)) ** 2
    scores[:, _common_columns(beta, training)] = 0
    scores[:, training.frequencies <= 0] = -np.inf
    return scores


def _distinctive_order(beta: np.ndarray, scores: np.ndarray) -> np.ndarray:
    """Words without any relevance follow by their probability."""
    return np.where(scores == 0, beta - 1, scores)


def common_words(beta: np.ndarray, training: Training) -> list[str]:
    """The words of most documents or most topics, such as those of the search that found the
    papers. They say what the collection is about, and nothing of any one topic. Likeliest first.
    """
    return [_word(training, column) for column in _common_columns(beta, training)]


def _common_columns(beta: np.ndarray, training: Training) -> np.ndarray:
    size, num_words = beta.shape
    mean = beta.mean(0)
    least = max(_COMMON_SHARE, 1 / num_words)
    frequent = np.flatnonzero(mean >= least / 2) if size > 1 else np.zeros(0, dtype=int)
    usual = np.sort(beta[:, frequent], axis=0)[(size - 1) // 2]  # More than half reach this.
    # A word that a few topics use far more than the rest is theirs, however frequent it is.
    common = frequent[(usual >= least) & (usual >= mean[frequent] / 2)]
    if widespread := training.corpus.widespread:  # A sampler may gather these in a few topics.
        columns = pd.Index(training.corpus.vocabulary).get_indexer(widespread)
        common = np.union1d(common, columns[columns >= 0])
    return common[np.argsort(-training.frequencies[common], kind="stable")[:_MOST_COMMON]]


def _word(training: Training, column: int) -> str:
    vocabulary = training.corpus.vocabulary
    return vocabulary[column] if vocabulary else f"word {column}"


def labels(
    beta: np.ndarray | None, training: Training, size: int, names: Names, number: int, by: str
) -> list[str]:
    """Each of `size` topics' name, or else its first `number` words.

    Distinctive words go on while two topics have the same ones.
    """
    if names is not None and not isinstance(names, Mapping):
        raise CitetopicsError("names must be a dictionary such as {0: 'genetics'}")
    given = dict(names or {})
    if unknown := [topic for topic in given if topic not in range(size)]:
        raise CitetopicsError(f"names has {unknown[0]!r}, but topics run from 0 to {size - 1}")
    words: list[list[str]] = [[] for _ in range(size)]
    one_of("order of words", by, ["probability", "distinctive"])
    if beta is not None and by == "probability":
        best = np.argsort(-beta, axis=1, kind="stable")[:, : whole_number("number", number)]
        words = [[_word(training, column) for column in row] for row in best]
    elif beta is not None:
        words = _dealt_out(beta, training, whole_number("number", number) + _MORE_WORDS)
    shown = [row[:number] for row in words]
    for length in range(number + 1, number + _MORE_WORDS + 1):
        alike = Counter(map(frozenset, shown))
        shown = [
            row[:length] if alike[frozenset(short)] > 1 else short
            for row, short in zip(words, shown, strict=True)
        ]
    return [str(given.get(k) or "") or ", ".join(shown[k]) or f"topic {k}" for k in range(size)]


def _dealt_out(beta: np.ndarray, training: Training, number: int) -> list[list[str]]:
    """Each topic's most relevant words, of which none is common, nor another's plural or singular.

    Every topic takes its first word before any takes its second, and so on, until a word is in
    as many labels as it may be. A topic that has no relevant word then takes its likeliest.
    """
    scores = relevance(beta, training)
    order = _distinctive_order(beta, scores)
    ranked = np.argsort(-order, axis=1, kind="stable")[:, : _DEPTH * number]
    has_own = scores.max(1) > 0
    common = {_singular(word) for word in common_words(beta, training)}
    words: list[list[str]] = [[] for _ in beta]
    uses: Counter[str] = Counter()
    topics, ranks = np.indices(ranked.shape).reshape(2, -1)
    columns = ranked.ravel()
    for at in np.lexsort((-order[topics, columns], ranks, ~has_own[topics])):
        word, score = _word(training, columns[at]), scores[topics[at], columns[at]]
        stem, own = _singular(word), words[topics[at]]
        # Beside a topic's own words, one that it uses less than the others do would mislead.
        is_usable = score > 0 if has_own[topics[at]] else score == 0
        is_free = uses[stem] < _MOST_LABELS and stem not in common
        if is_usable and is_free and len(own) < number and stem not in map(_singular, own):
            own.append(word)
            uses[stem] += 1
    return words


def _singular(word: str) -> str:
    """One spelling for an English word and its plural. It need not be a word itself."""
    if len(word) < 4:
        return word
    if word.endswith("ies"):
        return f"{word[:-3]}y"
    return word.removesuffix("s").removesuffix("e").removesuffix("s")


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
