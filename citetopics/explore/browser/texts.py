"""The documents' own text, for the page to show and to search."""

import re
from typing import Any

import numpy as np

from citetopics.explore.own_words import OwnWords
from citetopics.fitting.using.result import Fit
from citetopics.readers import cleaning

#: The most characters of text on a page, and as many again of other words.
_BUDGET = 30_000_000
#: As the page's search cuts a text into words.
_APOSTROPHE, _WORD = re.compile("['\u2018\u2019\u02bc`\u00b4]"), re.compile(r"[^\W_]+")


def describe_texts(fit: Fit, rows: np.ndarray, own: OwnWords) -> dict[str, Any]:
    """`texts`, the places of those that are `shortened`, and each document's `otherWords`.

    Those are the words that were counted in it and are not on the page as they are spelled, such
    as stems, or all of them if the corpus has only counts. So a topic's word finds every document
    that it was counted in.
    """
    whole = [_readable(text, fit) for text in own.texts or [""] * len(rows)]
    most = _longest_allowed([len(text) for text in whole])
    texts = [text if len(text) <= most else text[:most].rsplit(" ", 1)[0] for text in whole]
    titles = [fit.titles[row] if fit.titles else "" for row in rows]
    others = [
        _other_words(own, place, f"{title} {text}", fit.vocabulary)
        for place, (title, text) in enumerate(zip(titles, texts, strict=True))
    ]
    most_others = _longest_allowed([len(words) for words in others])
    kept = [
        one if len(one) <= most_others else one[:most_others].rpartition(",")[0] for one in others
    ]
    return {
        "texts": texts if any(texts) else None,
        "shortened": [place for place, text in enumerate(whole) if len(text) > most],
        "otherWords": kept if any(kept) else None,
        "wordsLeftOut": kept != others,
    }


def _readable(text: str, fit: Fit) -> str:
    if not (fit.text_settings or {}).get("clean"):
        return text.strip()
    is_empty = cleaning.is_missing(text.strip()) or (
        len(text) < 250 and not cleaning.finished(text)
    )
    return "" if is_empty else cleaning.without_markup(text).strip()


def _other_words(own: OwnWords, place: int, shown: str, vocabulary: list[str] | None) -> str:
    """The commonest first."""
    if vocabulary is None:
        return ""
    entries = slice(*own.counts.indptr[place : place + 2])
    columns = own.counts.indices[entries][np.argsort(-own.counts.data[entries], kind="stable")]
    spelled = set(_WORD.findall(_APOSTROPHE.sub("", shown.lower())))
    counted = (vocabulary[column] for column in columns.tolist())
    return ", ".join(word for word in counted if word not in spelled)


def _longest_allowed(lengths: list[int]) -> int:
    """The length to which the longest are cut so that all of them fit in the budget."""
    ordered, left = sorted(lengths), _BUDGET
    for done, length in enumerate(ordered):
        if length * (len(ordered) - done) > left:
            return left // (len(ordered) - done)
        left -= length
    return _BUDGET
