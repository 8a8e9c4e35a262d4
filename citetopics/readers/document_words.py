"""The words of the documents that were read: choose the settings, clean the text and count it."""

from collections.abc import Mapping, Sequence
from typing import Any, Protocol

import numpy as np
from scipy import sparse

from citetopics.errors import CitetopicsError
from citetopics.readers import cleaning, text, text_settings
from citetopics.readers.documents import Documents
from citetopics.readers.formats.files import Reading
from citetopics.readers.words import languages, segmenting

#: With fewer tokens, a text may well have no function word at all.
_ENOUGH_TOKENS = 1000


class Precedent(Protocol):
    """What `like=` needs of a `Fit` or a `Corpus`."""

    @property
    def ids(self) -> Sequence[str]: ...
    @property
    def vocabulary(self) -> Sequence[str] | None: ...
    @property
    def text_settings(self) -> Mapping[str, Any] | None: ...


def count(
    documents: Documents, like: Precedent | None, options: dict[str, Any], reading: Reading
) -> text.Counted:
    """`options` are those of `read_corpus` that the caller gave. The texts are changed in place."""
    settings = _settings(documents, like, options, "text" in reading.chosen)
    if documents.kind == "text":
        _prepare_texts(documents, settings, like is None, reading)
    find_languages = like is None and "language" in settings and "language" not in options
    with reading.bar("counting words", iterable=documents.texts, unit="doc") as texts:
        counted = text.learn_and_count(texts, settings, options.get("tokenizer"), find_languages)
    if not counted.words:
        return _without_words(documents, counted, like)
    if find_languages and _lacks_a_list(counted):
        reading.notes.append(
            f"{documents.name}: the text is in no language that has a list of function words, so "
            "these are counted too: give them as stop_words, or leave them out with max_share"
        )
    if "stop_words" in options and (back := text.returned_stop_words(counted)):
        reading.notes.append(
            f"stop_words replaces the English list, so {', '.join(map(repr, back))} are now "
            "among the commonest words: to add to that list, use extra_stop_words instead"
        )
    return counted


def _settings(
    documents: Documents, like: Precedent | None, options: dict[str, Any], text_is_chosen: bool
) -> dict[str, Any]:
    options = dict(options)
    tokenizer = options.pop("tokenizer", None)
    if tokenizer is not None and documents.kind == "tokens":
        raise CitetopicsError(f"{documents.name} holds tokens: leave out tokenizer")
    own = (
        text_settings.GIVEN_TOKENS
        if documents.kind == "tokens"
        else text_settings.name_of(tokenizer)
    )
    if like is None:
        is_export = any(documents.databases) and documents.kind == "text"
        is_recipe = _is_the_papers_recipe(options)
        usual: dict[str, Any] = {
            "first_rule": is_recipe,
            "clean": is_export or (not (own or is_recipe) and cleaning.is_needed(documents.texts)),
            "with_titles": is_export and not text_is_chosen,
        }
        return text_settings.text_settings(len(documents.places), tokenizer=own, **usual | options)
    if options:
        raise CitetopicsError(f"like settles how text is treated: leave out {', '.join(options)}")
    if like.vocabulary is None:
        raise CitetopicsError("like has no vocabulary, so new text cannot be matched to its words")
    return text_settings.settings_for_new_text(like.text_settings, like.vocabulary, own)


def _is_the_papers_recipe(options: dict[str, Any]) -> bool:
    return bool(options.get("letters_only")) and "stemmer" in options and "language" not in options


def _prepare_texts(
    documents: Documents, settings: dict[str, Any], learn: bool, reading: Reading
) -> None:
    """Clean the titles and the texts, join them and part their words, as the settings say.

    What is learnt goes into the settings.
    """
    titles, texts = documents.titles, documents.texts
    if not (learn and settings.get("clean")):
        texts[:] = text.cleaned(texts, settings)
    elif repeated := text.clean_and_learn(texts, titles):
        settings["notices"] = repeated
    if titles and settings.get("clean"):
        titles[:] = ("" if cleaning.is_missing(t) else cleaning.without_markup(t) for t in titles)
    if titles and settings.get("with_titles") and "text" not in reading.chosen:
        as_counted = cleaning.plain if "cleaning_rule" in settings else str
        for row, title in enumerate(titles):
            texts[row] = f"{as_counted(title)}. {texts[row]}" if title else texts[row]
        reading.notes.extend(
            f"{name} has no abstracts, so only its titles are counted: export the abstracts too"
            for name in documents.without_abstracts
        )
    damage, rows = text.damage(texts)
    if rows:
        reading.notes.append(
            f"{documents.name}: of {len(texts):,} documents, {len(rows):,} with {damage} (the "
            f"first on {documents.places[rows[0]].within(documents.name)}), so some words are "
            "misspelled: export the file again in UTF-8"
        )
    if "word_rule" not in settings:
        return
    try:
        treatment = segmenting.separate_words(
            texts,
            settings.get("unspaced"),
            learn,
            lambda note: reading.notes.append(f"{documents.name}: {note}"),
        )
    except CitetopicsError as error:
        raise CitetopicsError(f"{documents.name}: {error}") from None
    if treatment:
        settings["unspaced"] = treatment


def _lacks_a_list(counted: text.Counted) -> bool:
    """Whether most of a long text is in an alphabet that English, taken by default, lacks."""
    totals = counted.counts.sum(0)
    if counted.settings["language"] != [languages.ENGLISH] or totals.sum() < _ENOUGH_TOKENS:
        return False
    is_foreign = [
        word > "\u0370" and not segmenting.is_ideograph(word[0]) for word in counted.words
    ]
    return bool(2 * totals[is_foreign].sum() > totals.sum())


def _without_words(
    documents: Documents, counted: text.Counted, like: Precedent | None
) -> text.Counted:
    settings = counted.settings
    if like is None or like.vocabulary is None:
        cuts = (name for name in ("min_length", "min_documents", "max_share") if name in settings)
        raise CitetopicsError(
            f"{documents.name}: the vocabulary is empty, as no word passes stop_words, "
            f"{', '.join(f'{name}={settings[name]}' for name in cuts)}: "
            "relax these, or name another text column with the columns option"
        )
    # New documents may all be empty, but a corpus needs columns.
    counted.counts = sparse.csr_array((len(documents.texts), len(like.vocabulary)), dtype=np.int32)
    counted.words = list(like.vocabulary)
    return counted
