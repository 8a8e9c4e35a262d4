"""How text becomes counts, as plain JSON values, so that a saved fit treats new text as its own.

Every list of words is spelled out in them, since the lists that it came from may change.
"""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

from citetopics.errors import CitetopicsError, one_of, share, warn, whole_number
from citetopics.readers.words import cutting, first_rules, languages

_SETTINGS = ("stop_words", "min_length", "min_documents")
#: One that is absent is off.
_OCCASIONAL = (
    "letters_only",
    "stemmer",
    "tokenizer",
    "phrases",
    "max_share",
    "common_words",  # those that max_share left out
    "clean",
    "with_titles",
    "word_rule",  # without it, the first
    "cleaning_rule",  # likewise
    "notices",  # the sentences that cleaning found to be repeated notices
    "language",  # the commonest first; stop_words is its list
    "other_stop_words",  # the other languages' lists
    "extra_stop_words",  # the user's, where stop_words is a language's list
    "single_ideographs",  # whether they are words, whatever min_length says
    "unspaced",  # see segmenting.py
)
_LATEST_RULE = 2
#: In the place of a tokeniser's name, where the documents came as lists of words.
GIVEN_TOKENS = "a column of tokens"

Tokenizer = Callable[[str], Iterable[str]]


def default_min_documents(num_documents: int) -> int:
    """1 for a handful of documents, 2 for fifty, 5 for ten thousand, 50 for a million."""
    return 1 if num_documents < 20 else max(2, math.ceil(math.sqrt(num_documents) / 20))


def text_settings(
    num_documents: int,
    *,
    language: str | Iterable[str] | None = None,
    stop_words: Iterable[str] | None = None,
    extra_stop_words: Iterable[str] = (),
    min_length: int | None = None,
    min_documents: int | None = None,
    max_share: float | None = None,
    phrases: bool = False,
    clean: bool = False,
    with_titles: bool = False,
    letters_only: bool = False,
    stemmer: str | None = None,
    tokenizer: str | None = None,
    first_rule: bool = False,
) -> dict[str, Any]:
    """Checked settings; None stands for English function words and a cut that suits the size.

    `tokenizer` names the user's own, whose words pass unless a filter is asked for. `first_rule`
    asks for the first word rule with its defaults.
    """
    switches = {
        "letters_only": letters_only,
        "phrases": phrases,
        "clean": clean,
        "with_titles": with_titles,
    }
    for name, value in switches.items():
        if not isinstance(value, bool):
            raise CitetopicsError(f"{name} must be True or False, not {value!r}")
    if max_share is not None:
        max_share = None if max_share == 1 else share("max_share", max_share)
    if stemmer is not None:
        one_of("stemmer", stemmer, ["krovetz"])
    if language is not None and stop_words is not None:
        raise CitetopicsError(
            "language and stop_words both choose the list: to add to a language's list, "
            "use extra_stop_words"
        )
    codes = [] if language is None else languages.checked(language)
    own = None if stop_words is None else _word_list("stop_words", stop_words)
    extra = _word_list("extra_stop_words", extra_stop_words)
    occasional: dict[str, Any] = {"stemmer": stemmer, "tokenizer": tokenizer, **switches}
    occasional["max_share"] = max_share
    occasional["cleaning_rule"] = clean and _LATEST_RULE
    lists: dict[str, Any]
    if tokenizer:  # Its tokens have no sentences, so every list holds throughout.
        listed = (own or set()).union(extra, *map(languages.function_words, codes))
        lists, shortest = {"stop_words": sorted(listed)}, 1
    elif first_rule:
        listed = extra.union(first_rules.stop_words() if own is None else own)
        lists, shortest = {"stop_words": sorted(listed)}, first_rules.MIN_LENGTH
    else:
        occasional |= {"word_rule": _LATEST_RULE, "single_ideographs": min_length is None}
        if own is None:
            occasional["extra_stop_words"] = sorted(extra)
            lists = language_settings(codes or [languages.ENGLISH])
        else:
            lists = {"stop_words": sorted(own | extra)}
        shortest = 2
    if min_documents is None:
        min_documents = default_min_documents(num_documents)
    cuts = {
        "min_length": whole_number("min_length", shortest if min_length is None else min_length),
        "min_documents": whole_number("min_documents", min_documents),
    }
    return lists | cuts | {name: value for name, value in occasional.items() if value}


def language_settings(codes: Sequence[str]) -> dict[str, Any]:
    first, *others = (sorted(languages.function_words(code)) for code in codes)
    settings: dict[str, Any] = {"language": list(codes), "stop_words": first}
    if others:
        settings["other_stop_words"] = dict(zip(codes[1:], others, strict=True))
    return settings


def language_lists(settings: Mapping[str, Any]) -> dict[str, list[str]]:
    """Each language's list as it was saved, the commonest first."""
    others = settings.get("other_stop_words", {})
    return {code: others.get(code, settings["stop_words"]) for code in settings.get("language", ())}


def _word_list(name: str, given: object) -> set[str]:
    if isinstance(given, Iterable) and not isinstance(given, str):
        words = list(given)
        if all(isinstance(word, str) for word in words):
            return set(map(cutting.normalised, words))
    raise CitetopicsError(f"{name} must be a list of words, such as ['study', 'paper']")


def name_of(tokenizer: Tokenizer | None) -> str | None:
    """All that is saved of a user's function."""
    if tokenizer is None:
        return None
    if not callable(tokenizer):
        raise CitetopicsError(f"tokenizer must be a function from text to words, not {tokenizer!r}")
    return str(getattr(tokenizer, "__qualname__", type(tokenizer).__qualname__))


def settings_for_new_text(
    settings: Mapping[str, Any] | None, vocabulary: Sequence[str], tokenizer: str | None = None
) -> dict[str, Any]:
    """An earlier corpus's settings without its cut: how rare a word is was settled there."""
    if settings is None and tokenizer:
        return text_settings(1, tokenizer=tokenizer)
    if settings is None:
        # Its counts came ready made, so filter nothing that its vocabulary holds.
        return text_settings(
            1,
            stop_words=first_rules.stop_words() - set(vocabulary),
            min_length=max(1, min(3, *map(len, vocabulary))),
            first_rule=True,
        )
    if set(settings) - set(_OCCASIONAL) != set(_SETTINGS):
        raise CitetopicsError(
            f"this version knows the text settings {', '.join(_SETTINGS + _OCCASIONAL)}, "
            f"but was given {', '.join(settings)}: upgrade citetopics"
        )
    if max(settings.get("word_rule", 1), settings.get("cleaning_rule", 1)) > _LATEST_RULE:
        raise CitetopicsError("the earlier text was read by a later version: upgrade citetopics")
    earlier = settings.get("tokenizer")
    if earlier and not tokenizer:
        raise CitetopicsError(
            f"the earlier words came from {earlier}, and code is never saved: read the new "
            "documents with read_corpus(..., like=..., tokenizer=...), or from a column of tokens"
        )
    if tokenizer and not earlier:
        raise CitetopicsError(
            f"the earlier text was cut into words by the built-in rule, not by {tokenizer}: "
            "give raw text, and no tokenizer"
        )
    if earlier != tokenizer and GIVEN_TOKENS not in (earlier, tokenizer):
        warn(f"the earlier tokenizer was called {earlier}, and this one is {tokenizer}")
    return {**settings, "min_documents": 1}
