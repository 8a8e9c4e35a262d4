"""Section 4.1.2: from raw text to word counts.

The pipeline is described by plain JSON values, so that a saved fit treats new text as it treated
its own. The stop words are spelled out in them, since scikit-learn's list may change.
"""

import math
import re
import unicodedata
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cache
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS, CountVectorizer

from citetopics.corpus.corpus import Corpus
from citetopics.errors import CitetopicsError, whole_number

_SETTINGS = ("stop_words", "min_length", "min_documents")


def default_min_documents(num_documents: int) -> int:
    """1 for a handful of documents, 2 for fifty, 5 for ten thousand, 50 for a million."""
    return 1 if num_documents < 20 else max(2, math.ceil(math.sqrt(num_documents) / 20))


def text_settings(
    num_documents: int,
    *,
    stop_words: Iterable[str] | None = None,
    min_length: int = 3,
    min_documents: int | None = None,
) -> dict[str, Any]:
    """Checked settings; None stands for English stop words and a cut that suits the size."""
    if stop_words is None:
        stop_words = ENGLISH_STOP_WORDS
    is_list = isinstance(stop_words, Iterable) and not isinstance(stop_words, str)
    words = list(stop_words) if is_list else []
    if not is_list or not all(isinstance(word, str) for word in words):
        raise CitetopicsError("stop_words must be a list of words, or None for the English ones")
    if min_documents is None:
        min_documents = default_min_documents(num_documents)
    return {
        "stop_words": sorted({_normalised(word) for word in words}),
        "min_length": whole_number("min_length", min_length),
        "min_documents": whole_number("min_documents", min_documents),
    }


def settings_for_new_text(
    settings: Mapping[str, Any] | None, vocabulary: Sequence[str]
) -> dict[str, Any]:
    """An earlier corpus's settings without its cut: how rare a word is was settled there."""
    if settings is None:
        # Its counts came ready made, so filter nothing that its vocabulary holds.
        return text_settings(
            1,
            stop_words=ENGLISH_STOP_WORDS - set(vocabulary),
            min_length=max(1, min(3, *map(len, vocabulary))),
        )
    if set(settings) != set(_SETTINGS):
        raise CitetopicsError(
            f"this version knows the text settings {', '.join(_SETTINGS)}, "
            f"but was given {', '.join(settings)}: upgrade citetopics"
        )
    return {**settings, "min_documents": 1}


def _normalised(text: str) -> str:
    # NFKC gives an accented letter one spelling, and undoes the ligatures of text from PDFs.
    return unicodedata.normalize("NFKC", text).replace("\N{SOFT HYPHEN}", "").lower()


@cache
def _word_pattern(min_length: int, only_ascii: bool) -> re.Pattern[str]:
    """A word starts with a letter, which leaves out `1990s` and `1e5` but keeps `p53`."""
    if only_ascii:
        first, rest = "[a-z]", "[a-z0-9]"
    else:
        # \w lacks combining marks, and would cut a Hindi or Tamil word at every vowel.
        marks = "".join(c for c in map(chr, range(0xFE00)) if unicodedata.category(c)[0] == "M")
        # Scripts above U+FFFF go in as one range: listing their marks makes `re` many times slower.
        first, rest = r"[^\W\d]", rf"[\w\u200c\u200d{marks}\U00010000-\U0001efff]"
    return re.compile(rf"(?<!{rest}){first}{rest}{{{min_length - 1},}}")


def _analyser(settings: Mapping[str, Any]) -> Callable[[str], list[str]]:
    stop_words, min_length = frozenset(settings["stop_words"]), settings["min_length"]

    def words(text: str) -> list[str]:
        text = _normalised(text).replace("_", " ")
        found = _word_pattern(min_length, text.isascii()).findall(text)
        return [word for word in found if word not in stop_words]

    return words


def count_words(
    texts: Sequence[str], settings: Mapping[str, Any]
) -> tuple[sparse.csr_array, list[str]]:
    """Documents x words, and the words in alphabetical order: none if no word is left."""
    words = _analyser(settings)
    if not any(map(words, texts)):
        return sparse.csr_array((len(texts), 0), dtype=np.int32), []
    vectoriser = CountVectorizer(analyzer=words, dtype=np.int32)
    counts = sparse.csr_array(vectoriser.fit_transform(texts))
    kept = np.flatnonzero(np.bincount(counts.indices) >= settings["min_documents"])
    counts = counts[:, kept]
    counts.sort_indices()
    return counts, vectoriser.get_feature_names_out()[kept].tolist()


def corpus_from_texts(texts: Sequence[str], settings: dict[str, Any], **parts: Any) -> Corpus:
    """A corpus that remembers its settings; `parts` are the other arguments of `Corpus`."""
    counts, vocabulary = count_words(texts, settings)
    corpus = Corpus(counts, vocabulary=vocabulary, **parts)
    corpus.text_settings = settings
    return corpus


def first_words(text: str, width: int = 70) -> str:
    """A stand-in title for a document that has none."""
    start = " ".join(text.split(maxsplit=width)[:width])
    return start if len(start) <= width else start[: width + 1].rsplit(" ", 1)[0][:width] + " ..."
