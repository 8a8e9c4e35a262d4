"""The first rules for cleaning text and cutting it into words, which must never change.

The ready-made data sets and the paper's recipe use this word rule, and so does any saved fit whose
settings name no later one.
"""

import re
from collections.abc import Callable, Mapping
from functools import cache
from typing import Any

from citetopics.readers import cleaning
from citetopics.readers.words import cutting

MIN_LENGTH = 3
_HYPHEN = re.compile("[-\u2010\u2011]")
#: Some publishers wrap each formula in a whole LaTeX document.
_PREAMBLE = re.compile(r"\\documentclass.{0,600}?\\begin\{document\}|\\end\{document\}", re.DOTALL)
#: What a database writes where it leaves out a picture or a formula.
_LEFT_OUT = re.compile(
    r"[\[(](?:graphics|(?:figure|formula|equation|image|table)s? "
    r"(?:presented|omitted|(?:not available: )?see (?:full ?)?text))\.?[\])]",
    re.IGNORECASE,
)
_NO_ABSTRACT = re.compile(
    r"\W*(?:no abstract(?: is)?(?: available| provided)?|(?:abstract )?(?:not |un)available"
    r"|null|nan|n/?a|none)\W*",
    re.IGNORECASE,
)
_SIGN = r"(?:©|Ⓒ|\([Cc]\))"
_PUBLISHER = r"(?i:elsevier|oxford university|john wiley|wiley|springer|AIP|IEEE|IOP)\b"
_NOTICE = re.compile(
    # Within a sentence, the sign alone is not safe: "SPSS© was used", "(c) 2000 patients".
    r"(?:(?i:(?:crown )?copyright):? ?)?[©Ⓒ] ?(?:(?:19|20)\d\d\b|(?i:(?:the )?author))"
    r"|(?:(?i:this journal is) +|  )[©Ⓒ]"
    rf"|{_SIGN} ?(?:19|20)\d\d[,.]? (?i:published by )?{_PUBLISHER}"
    r"|(?:^|(?<=[.!?)\"”])\s*)"
    rf"(?:[©Ⓒ]|(?i:(?:crown )?copyright):? ?(?:{_SIGN}|(?:19|20)\d\d[,.]? (?:by |[A-Z©]))"
    rf"|{_SIGN} ?(?:19|20)\d\d[,.]? (?:by |[A-Z])|\(PsycI(?:NFO|nfo) Database"
    rf"|(?i:published by ){_PUBLISHER}|{_SIGN} [^.]{{1,100}}(?i:all rights reserved)"
    r"|(?i:all rights reserved|this article is protected by copyright|this record is sourced from))"
)
_HINTS = ("©", "ⓒ", "(c)", "copyright", "published by", "rights reserved", "is sourced from")
_LICENCE = re.compile("licen[cs]e|creative commons|permission|originally published", re.IGNORECASE)
_LEADING_NOTICE = re.compile(r"(?:Copyright )?©.{0,150}?All rights reserved\.?", re.IGNORECASE)
#: The longest notice, and the longest one that quotes a licence.
_SHORT, _LONG = 300, 900


def clean_abstract(text: str) -> str:
    text = _LEFT_OUT.sub(" ", cleaning.without_markup(text)).strip()
    if "\\" in text:
        text = _PREAMBLE.sub(" ", text)
    if leading := _LEADING_NOTICE.match(text):
        text = text[leading.end() :].lstrip()
    end = text[-_LONG:].lower()
    if any(hint in end for hint in _HINTS):
        for notice in _NOTICE.finditer(text, max(0, len(text) - _LONG)):
            tail = text[notice.start() :]
            # At the very start, or without a sign, a notice may run on into the abstract.
            is_doubtful = tail == text or notice[0].lower().endswith("reserved")
            longest = 80 if is_doubtful else _LONG if _LICENCE.search(tail) else _SHORT
            if len(tail) <= longest:
                text = text[: notice.start()].rstrip()
                break
    return "" if len(text) < 60 and _NO_ABSTRACT.fullmatch(text) else text


def stop_words() -> frozenset[str]:
    """Loaded on use: scikit-learn takes a second, and a saved fit has its own list."""
    from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS

    return ENGLISH_STOP_WORDS


@cache
def _word_pattern(min_length: int, only_ascii: bool) -> re.Pattern[str]:
    """A word starts with a letter, which leaves out `1990s` and `1e5` but keeps `p53`."""
    if only_ascii:
        first, rest = "[a-z]", "[a-z0-9]"
    else:
        first, rest = r"[^\W\d]", f"[{cutting.inner_characters()}]"
    return re.compile(rf"(?<!{rest}){first}{rest}{{{min_length - 1},}}")


def analyser(settings: Mapping[str, Any], stem: Callable[[str], str]) -> Callable[[str], list[str]]:
    """From a run of text without spaces to its words, with gaps if phrases are wanted."""
    left_out, min_length = frozenset(settings["stop_words"]), settings["min_length"]
    letters_only = settings.get("letters_only")

    def words(piece: str) -> list[str]:
        piece = cutting.normalised(piece).replace("_", " ")
        found = _word_pattern(min_length, piece.isascii()).findall(piece)
        found = [word for word in found if word not in left_out]
        if letters_only:
            found = [word for word in found if not any(map(str.isdigit, word))]
        return [word for word in map(stem, found) if len(word) >= min_length]

    def words_and_gaps(piece: str) -> list[str]:
        gap = cutting.GAP
        found: list[str] = []
        for part in _HYPHEN.split(piece):
            spaced = [item for word in words(part) for item in (gap, word)] or [gap, gap]
            found += spaced[part[:1].isalnum() :] + [gap] * (not part[-1:].isalnum())
        return found

    return words_and_gaps if settings.get("phrases") else words
