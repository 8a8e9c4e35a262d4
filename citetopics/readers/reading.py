"""From a user's files to a `Corpus`."""

import copy
import os
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from itertools import repeat
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from citetopics.corpus import foreign, graph, mapped
from citetopics.corpus.corpus import Corpus
from citetopics.errors import CitetopicsError, one_of, warn, whole_number
from citetopics.readers import databases, document_words, linking, merging, resolving
from citetopics.readers.document_words import Precedent
from citetopics.readers.documents import Documents, read_documents
from citetopics.readers.formats import companions
from citetopics.readers.formats.files import Reading, checked_limits
from citetopics.readers.headers import USUAL_NAMES, Chosen
from citetopics.readers.text_settings import Tokenizer

Source: TypeAlias = str | os.PathLike[str] | pd.DataFrame
#: A widespread word is in this share of the documents, and at most this share of the words are.
_MOST_DOCUMENTS, _FEW_WORDS = 0.6, 0.01


def read_corpus(
    source: Source | Sequence[Source] | Corpus,
    links: Any = None,
    *,
    like: Precedent | None = None,
    vocabulary: str | os.PathLike[str] | Sequence[str] | None = None,
    encoding: str = "utf-8-sig",
    columns: Mapping[str, str | Sequence[str] | None] | None = None,
    outside_targets: int | None = None,
    ids_only: bool = False,
    language: str | Sequence[str] | None = None,
    stop_words: Iterable[str] | None = None,
    extra_stop_words: Iterable[str] | None = None,
    min_length: int | None = None,
    min_documents: int | None = None,
    max_share: float | None = None,
    phrases: bool | None = None,
    clean: bool | None = None,
    letters_only: bool | None = None,
    stemmer: str | None = None,
    tokenizer: Tokenizer | None = None,
    limits: Mapping[str, int] | None = None,
    progress: bool | None = None,
) -> Corpus:
    """Read documents and their citations. A file's format is recognised by its content.

    Whatever is irregular, such as a dangling link or an empty document, is counted in the
    corpus's `account` and reported as a `CitetopicsWarning`. Its `matches` lists which
    reference was matched to which document, and how.

    Args:
        source: a file, gzipped or not, a folder, a DataFrame, or a list of these: tables, text
            files, LINQS, LDA-C, UCI, Matrix Market, RIS, BibTeX, and the exports of Scopus, Web of
            Science, OpenAlex, PubMed, Lens, Dimensions, IEEE Xplore, Semantic Scholar, AMiner,
            reference managers and screening tools. A work that is in several exports becomes one
            document. Or a `Corpus`, or the folder of `write_corpus`, to which `links` are added.
        links: files or a DataFrame of citing and cited ids, (citing, cited) pairs, a networkx
            graph, or a documents x documents matrix. By default, the documents' references.
        like: a `Fit` or `Corpus` that these documents are new to. Their text is treated as its
            text was, no word is cut for being rare, and links may point to its ids.
        vocabulary: for a file of counts, its words or a file of them, if not the one beside it.
        encoding: of every file that has no byte-order mark, the links too; UTF-8 by default.
        columns: headers that are not the usual ones, by role: `id`, `title`, `text`, `tokens`,
            `year`, `date`, `references`, `citing` or `cited`. `text` may be a list of headers,
            which are joined. None says that no column has the role. Unless `text` is named, an
            export's titles are counted with its abstracts.
        outside_targets: keep a work that is not among the documents, as a target without text, if
            at least so many of them cite it.
        ids_only: match a reference only by its id or DOI, and merge records only by their id.
        language: whose function words to leave out, such as "de" or ["es", "en"]. By default,
            those of the languages found in the text.
        stop_words: words to leave out, in place of the function words.
        extra_stop_words: words to leave out as well as the stop words.
        min_length: the fewest characters in a word. By default 2, or one Chinese or Korean one.
        min_documents: leave out words that are in fewer documents. The default is 1 below 20
            documents, and then the square root of their number over 20, rounded up, or at least 2.
        max_share: leave out words that are in more than this share of the documents.
        phrases: count words that often stand together as one, such as `neural_network`. It needs
            the `phrases` extra. gensim joins words that meet five times with an NPMI above 0.5,
            into phrases of up to four words that never cross punctuation or a stop word.
        clean: remove markup, placeholders and copyright notices. By default, from a database's
            exports, and from a table in which several texts have tags or notices.
        letters_only: leave out words with a numeral in them, such as `p53`, as the paper does.
        stemmer: "krovetz", as in the paper. It needs the `krovetz` extra. With `letters_only`
            and no `language`, it is the paper's recipe, which keeps scikit-learn's stop list and a
            `min_length` of 3.
        tokenizer: your own function from a text to its words, which are then kept as they come
            unless an option above says otherwise. It is not saved: pass it again with `like`.
        limits: raises `documents`, `words`, `line`, `nesting` or `expansion`.
        progress: whether to show a bar; by default on a terminal, once reading takes a second.
    """
    if not isinstance(encoding, str):
        raise CitetopicsError(f"encoding must be a name such as 'cp1252', not {encoding!r}")
    if outside_targets is not None:
        whole_number("outside_targets", outside_targets)
    if not isinstance(ids_only, bool):
        raise CitetopicsError(f"ids_only must be True or False, not {ids_only!r}")
    needed = ("ids", "vocabulary", "text_settings")
    if like is not None and not all(hasattr(like, name) for name in needed):
        raise CitetopicsError(f"like must be a Fit or a Corpus, not a {type(like).__name__}")
    reading = Reading(
        encoding, checked_limits(limits), _chosen_columns(columns), progress, ids_only
    )
    given = {
        "language": language,
        "stop_words": stop_words,
        "extra_stop_words": extra_stop_words,
        "max_share": max_share,
        "phrases": phrases,
        "clean": clean,
        "min_length": min_length,
        "min_documents": min_documents,
        "letters_only": letters_only,
        "stemmer": stemmer,
        "tokenizer": tokenizer,
    }
    options: dict[str, Any] = {name: value for name, value in given.items() if value is not None}
    link_sources = linking.sources(links)

    documents = None
    if isinstance(source, str | os.PathLike) and mapped.is_mapped(source):
        source = mapped.open_corpus(source)
    if isinstance(source, Corpus):
        unused = [*options, *["vocabulary"] * (vocabulary is not None)]
        _refuse_for_counts("the corpus", unused)
        corpus, citations = copy.copy(source), linking.read_links(link_sources, None, reading)
    else:
        others = [os.fspath(one) for one in [*link_sources, vocabulary] if linking.is_path(one)]
        documents = read_documents(_sources(source), others, reading)
        records = zip(documents.databases, documents.ids or repeat(""), strict=False)
        origins = Counter(databases.origin(one, name) for one, name in records if one)
        documents = merging.merged(documents, reading)
        # Before the words are counted, so that a bad file of links does not waste that work.
        citations = linking.read_links(link_sources, documents, reading)
        corpus = _corpus(documents, like, vocabulary, options, reading)
        corpus.databases = dict(sorted(origins.items()))
    irregular = linking.attach(corpus, citations, like, outside_targets, reading)
    corpus.account = _account(corpus, documents, reading.notes) | irregular
    for note in reading.notes:
        warn(note)
    return corpus


def _sources(source: Any) -> list[Any]:
    several = isinstance(source, Iterable) and not isinstance(source, str | pd.DataFrame | Mapping)
    sources = list(source) if several else [source]
    if not sources:
        raise CitetopicsError("source is an empty list: give at least one file")
    for one in sources:
        if not linking.is_path(one) and not isinstance(one, pd.DataFrame):
            raise CitetopicsError(
                f"source must be a path, a DataFrame or a list of them, not a {type(one).__name__}"
            )
    return [os.fspath(one) if linking.is_path(one) else one for one in sources]


def _chosen_columns(columns: object) -> Chosen:
    if columns is None:
        return {}
    if not isinstance(columns, Mapping):
        raise CitetopicsError("columns must map roles to headers, as in {'text': 'summary'}")
    chosen = {}
    for role, value in columns.items():
        one_of("column role", role, USUAL_NAMES)
        several = role == "text" and isinstance(value, list | tuple)
        chosen[role] = [] if value is None else list(value) if several else [value]
        if not all(isinstance(header, str) and header for header in chosen[role]):
            raise CitetopicsError(f"columns[{role!r}] must be a header, not {value!r}")
    return chosen


def _refuse_for_counts(name: str, options: Iterable[str]) -> None:
    if named := ", ".join(options):
        raise CitetopicsError(f"{name} holds ready-made counts: leave out {named}")


def _corpus(
    documents: Documents,
    like: Precedent | None,
    vocabulary: Any,
    options: dict[str, Any],
    reading: Reading,
) -> Corpus:
    settings, left_out = None, {}
    texts = list(documents.texts) if documents.kind == "text" else None  # Counting changes them.
    words: Sequence[str] | None
    if documents.counts:
        _refuse_for_counts(documents.name, options)
        counts, words = companions.with_words(
            documents.files, documents.counts, documents.kind, foreign.words(vocabulary), reading
        )
        if words is None and documents.kind == "lda-c" and like is not None:
            # The format does not say how many words there are beyond the last one used.
            earlier: Any = like.training.corpus if hasattr(like, "training") else like
            counts.resize(counts.shape[0], max(counts.shape[1], earlier.counts.shape[1]))
    elif vocabulary is not None:
        raise CitetopicsError(f"{documents.name} holds text: vocabulary is for files of counts")
    else:
        counted = document_words.count(documents, like, options, reading)
        counts, words = counted.counts, counted.words
        settings, left_out = counted.settings, counted.left_out
    corpus = Corpus(
        counts,
        ids=documents.ids,
        vocabulary=words,
        titles=documents.titles,
        metadata=documents.metadata,
    )
    corpus.text_settings, corpus.left_out, corpus.texts = settings, left_out, texts
    corpus.widespread = _widespread(corpus)
    return corpus


def _widespread(corpus: Corpus) -> list[str]:
    """None if there are many, since in long texts or a small vocabulary that is no distinction."""
    counts = corpus.counts
    documents = sum(
        np.bincount(graph.row_range(counts, *span).indices, minlength=counts.shape[1])
        for span in graph.spans(counts.indptr)
    )
    columns = np.flatnonzero(
        documents >= _MOST_DOCUMENTS * np.count_nonzero(np.diff(counts.indptr))
    )
    if corpus.vocabulary is None or len(columns) > _FEW_WORDS * counts.shape[1]:
        return []
    return [corpus.vocabulary[column] for column in columns]


def _account(corpus: Corpus, documents: Documents | None, notes: list[str]) -> dict[str, int]:
    empty = np.flatnonzero(np.diff(corpus.counts.indptr) == 0)
    if len(empty) and documents is not None:
        titled = (
            corpus.titles is not None and corpus.titles[empty[0]] and not documents.texts[empty[0]]
        )
        notes.append(
            f"{documents.name}: of {len(corpus):,} documents, {len(empty):,} empty and kept "
            f"without words (the first on {documents.places[empty[0]].within(documents.name)})"
            + ("; the columns option can count the title as text too" if titled else "")
        )
    return {
        "documents": len(corpus),
        "words": corpus.counts.shape[1],
        "links": corpus.num_links,
        "empty_documents": len(empty),
        "self_links": int(np.count_nonzero(corpus.links_to(corpus.ids).diagonal())),
        "merged_records": documents.merged if documents else 0,
    } | dict.fromkeys(resolving.ACCOUNT, 0)
