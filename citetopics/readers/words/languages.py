"""Each language's function words."""

import tomllib
import unicodedata
from collections.abc import Iterable
from functools import cache
from importlib.resources import files
from typing import Any

import stopwordsiso

from citetopics.errors import CitetopicsError

ENGLISH = "en"
_MOST_PUBLISHED = (ENGLISH, "es", "pt", "fr", "de", "zh", "ru", "it")


@cache
def _corrections() -> dict[str, dict[str, Any]]:
    return tomllib.loads(files(__package__).joinpath("function_words.toml").read_text("utf-8"))


def codes() -> list[str]:
    """ISO 639-1. Where a short text fits several languages equally, the first is taken."""
    return list(dict.fromkeys([*_MOST_PUBLISHED, *_corrections()]))


def name_of(code: str) -> str:
    return _corrections().get(code, {}).get("name", code)


def checked(language: object) -> list[str]:
    """The codes of what a user typed: `"de"`, `"German"`, `"pt-BR"`, `"de,en"` or a list."""
    given = language.split(",") if isinstance(language, str) else language
    names = list(given) if isinstance(given, Iterable) else [given]
    known = {key: code for code in codes() for key in (code, name_of(code).lower())}
    found = []
    for name in names or [language]:
        key = name.strip().lower().replace("_", "-").split("-")[0] if isinstance(name, str) else ""
        if key not in known:
            raise CitetopicsError(
                f"unknown language {name!r}: choose from {', '.join(sorted(codes()))}, "
                "or give its function words as stop_words"
            )
        found.append(known[key])
    return list(dict.fromkeys(found))


@cache
def function_words(code: str) -> frozenset[str]:
    entry = _corrections()[code]
    listed = entry["words"].split() if "words" in entry else stopwordsiso.stopwords(code)
    words = {*listed, *entry.get("missing", "").split()}
    subject_words = set(entry.get("subject_words", "").split())
    words -= subject_words
    if entry.get("unaccented"):
        words |= {_unaccented(word) for word in words if not word.isascii()} - subject_words
    # The lists also hold numerals, punctuation and phrases, which no word of a text can equal.
    return frozenset(
        unicodedata.normalize("NFKC", word)
        for word in words
        if word.isalpha() or all(unicodedata.category(c)[0] in "LM" or c == "\u200c" for c in word)
    )


def _unaccented(word: str) -> str:
    return "".join(c for c in unicodedata.normalize("NFD", word) if not unicodedata.combining(c))
