"""Section 4.1.2: from raw text to word counts, as the settings of `text_settings.py` say."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from citetopics.corpus.corpus import Corpus
from citetopics.errors import CitetopicsError, one_of, warn
from citetopics.readers import cleaning, counting, notices, phrases
from citetopics.readers.formats.files import optional
from citetopics.readers.text_settings import (
    Tokenizer,
    language_lists,
    language_settings,
)
from citetopics.readers.text_settings import settings_for_new_text as settings_for_new_text
from citetopics.readers.text_settings import text_settings as text_settings
from citetopics.readers.words import cutting, first_rules, languages, segmenting, selecting

_GARBLED = re.compile("Ã[\xa1-\xbc]")
_NUMBER_ENDING = re.compile(r"-\d.*")


@dataclass
class Counted:
    counts: sparse.csr_array
    words: list[str]  #: in alphabetical order; none if no word is left
    settings: dict[str, Any]  #: with what was learnt from the text spelled out
    left_out: dict[str, int]  #: the commonest words that were not counted, and their totals


def cleaned(texts: Iterable[str], settings: Mapping[str, Any]) -> list[str]:
    if not settings.get("clean"):
        return list(texts)
    if "cleaning_rule" not in settings:
        return list(map(first_rules.clean_abstract, texts))
    texts = list(map(cleaning.clean_abstract, texts))
    notices.take_out(settings.get("notices", ()), texts)
    return texts


def clean_and_learn(texts: list[str], titles: Sequence[str] | None) -> list[str]:
    """As `cleaned`, in place. Returns the repeated notices that only the corpus could show."""
    texts[:] = map(cleaning.with_notices, texts)
    repeated = notices.repeated(texts, titles)
    texts[:] = map(cleaning.finished, texts)
    return notices.take_out(repeated, texts)


def damage(texts: Sequence[str]) -> tuple[str, list[int]]:
    """What an earlier program did to the letters of some texts, and which texts."""
    rows = [row for row, text in enumerate(texts) if not text.isascii()]
    if lost := [row for row in rows if "\ufffd" in texts[row]]:
        return "the replacement character U+FFFD, where an earlier program lost a letter", lost
    garbled = [row for row in rows if _GARBLED.search(texts[row])]
    return "letters garbled by a wrong encoding, such as Ã© for é", garbled


def count_words(
    texts: Iterable[str], settings: Mapping[str, Any]
) -> tuple[sparse.csr_array, list[str]]:
    """Documents x words, and the words, of raw texts. Nothing is learnt from them."""
    texts = cleaned(texts, settings)
    if "word_rule" in settings:
        segmenting.separate_words(texts, settings.get("unspaced"), False, warn)
    counted = learn_and_count(texts, settings)
    return counted.counts, counted.words


def learn_and_count(
    texts: Iterable[Any],
    settings: Mapping[str, Any],
    tokenizer: Tokenizer | None = None,
    find_languages: bool = False,
) -> Counted:
    """Count texts that are clean, and have spaces between their words.

    Where the settings name a tokeniser and none is passed, the texts are lists of tokens. Settings
    that spell out the phrases and the too common words keep them, to treat new text as the old.
    """
    learnt = dict(settings)
    left_out: Counter[str] = Counter()
    if "tokenizer" in settings:
        if tokenizer is not None:
            texts = (_tokens(tokenizer, text) for text in texts)
        stream = counting.stream(texts, _token_filter(settings))
    elif "word_rule" in settings:
        stream = counting.stream(map(str.split, texts), cutting.tokens, [cutting.END])
        left_out.update(_select_words(stream, learnt, find_languages))
    else:
        analyse = first_rules.analyser(settings, _stemmer(settings))
        stream = counting.stream(map(str.split, texts), analyse)
    if settings.get("phrases"):
        documents: Iterable[list[str]] = stream.documents()
        if settings["phrases"] is True:
            documents = list(documents)
            learnt["phrases"] = phrases.learn(documents, settings["min_documents"])
        stream = counting.stream(map(phrases.joiner(learnt["phrases"]), documents), lambda w: [w])
    counts, words, rare = counting.count(stream, settings["min_documents"])
    left_out.update(rare)
    if "max_share" in settings:
        shares = np.bincount(counts.indices, minlength=len(words)) / max(counts.shape[0], 1)
        found = [words[column] for column in np.flatnonzero(shares > settings["max_share"])]
        common = set(learnt.setdefault("common_words", found))
        totals = zip(words, counts.sum(0).tolist(), strict=True)
        left_out.update({word: total for word, total in totals if word in common})
        kept = [column for column, word in enumerate(words) if word not in common]
        counts, words = counts[:, kept], [words[column] for column in kept]
    if "word_rule" not in settings:  # It drops its stop words unseen, so a list would mislead.
        left_out.clear()
    listed = counting.commonest(list(left_out), np.array(list(left_out.values()), dtype=np.int64))
    return Counted(counts, words, learnt, listed)


def _select_words(stream: counting.Stream, learnt: dict[str, Any], find: bool) -> dict[str, int]:
    spellings = selecting.Spellings(stream.tokens)
    if find:
        learnt |= language_settings(selecting.find_languages(stream, spellings))
    return selecting.select(stream, spellings, language_lists(learnt), _word_filter(learnt))


def _stemmer(settings: Mapping[str, Any]) -> Callable[[str], str]:
    if "stemmer" not in settings:
        return str
    one_of("stemmer", settings["stemmer"], ["krovetz"])
    stem = optional("krovetzstemmer", "krovetz", "the Krovetz stemmer").Stemmer().stem
    # It knows only English, and works in buffers of a fixed size.
    return lambda word: stem(word) if len(word) < 25 and word.isascii() and word.isalpha() else word


def _word_filter(settings: Mapping[str, Any]) -> Callable[[str], str]:
    """From a word in lower case to what it is counted as, or to a gap."""
    own = settings.get("extra_stop_words", ()) if "language" in settings else settings["stop_words"]
    stop_words, stem, min_length = frozenset(own), _stemmer(settings), settings["min_length"]
    letters_only, ideographs = settings.get("letters_only"), settings.get("single_ideographs")

    def counted_as(word: str) -> str:
        if word in stop_words:
            return cutting.GAP
        if not word.isalpha():
            name = _NUMBER_ENDING.sub("", word)  # Who leaves out covid means covid-19 too.
            if name in stop_words or (letters_only and any(map(str.isdigit, name))):
                return cutting.GAP
            word = name if letters_only else word
        word = stem(word)
        is_kept = len(word) >= min_length or (ideographs and segmenting.is_ideograph(word))
        return word if is_kept else cutting.GAP

    return counted_as


def _token_filter(settings: Mapping[str, Any]) -> Callable[[str], list[str]]:
    """One of the user's tokens keeps its spelling, or becomes a gap."""
    stop_words, stem = frozenset(settings["stop_words"]), _stemmer(settings)

    def counted_as(token: str) -> list[str]:
        if not isinstance(token, str):
            raise CitetopicsError(f"tokenizer must return strings, not {token!r}")
        if not token.strip() or cutting.normalised(token) in stop_words:
            return [cutting.GAP]
        if settings.get("letters_only") and any(map(str.isdigit, token)):
            return [cutting.GAP]
        word = stem(token)
        return [word if len(word) >= settings["min_length"] else cutting.GAP]

    return counted_as


def returned_stop_words(counted: Counted) -> list[str]:
    """The English stop words among the ten commonest, if the user's own list seems to have been
    meant as an addition. An empty list, or one with "the" in it, is meant as it stands."""
    counts, words, settings = counted.counts, counted.words, counted.settings
    own = settings["stop_words"]
    if not own or "the" in own or "tokenizer" in settings:
        return []
    commonest = [words[column] for column in np.argsort(-counts.sum(0), kind="stable")[:10]]
    if not {"the", "and"} & set(commonest):
        return []
    return [word for word in commonest if word in languages.function_words(languages.ENGLISH)]


def _tokens(tokenizer: Tokenizer, text: str) -> Iterable[str]:
    tokens: object = tokenizer(text)
    if isinstance(tokens, str) or not isinstance(tokens, Iterable):
        raise CitetopicsError(f"tokenizer must return a list, not a {type(tokens).__name__}")
    return tokens


def corpus_from_texts(texts: Sequence[str], settings: dict[str, Any], **parts: Any) -> Corpus:
    """A corpus that remembers its settings; `parts` are the other arguments of `Corpus`."""
    counts, vocabulary = count_words(texts, settings)
    corpus = Corpus(counts, vocabulary=vocabulary, **parts)
    corpus.text_settings, corpus.texts = settings, list(texts)
    return corpus


def first_words(text: str, width: int = 70) -> str:
    """A stand-in title for a document that has none."""
    start = " ".join(text.split(maxsplit=width)[:width])
    return start if len(start) <= width else start[: width + 1].rsplit(" ", 1)[0][:width] + " ..."
