"""From a user's files to a `Corpus`."""

import os
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Protocol

import numpy as np
from scipy import sparse

from citetopics.corpus import text
from citetopics.corpus.corpus import Corpus
from citetopics.corpus.edges import link_matrix
from citetopics.corpus.metadata import read_metadata
from citetopics.corpus.tables import USUAL_NAMES, Chosen, Table, read_table
from citetopics.errors import CitetopicsError, one_of, warn


class Precedent(Protocol):
    """What `like=` needs of a `Fit` or a `Corpus`."""

    @property
    def ids(self) -> Sequence[str]: ...
    @property
    def vocabulary(self) -> Sequence[str] | None: ...
    @property
    def text_settings(self) -> Mapping[str, Any] | None: ...


def read_corpus(
    source: str | os.PathLike[str],
    links: str | os.PathLike[str] | None = None,
    *,
    like: Precedent | None = None,
    encoding: str = "utf-8-sig",
    columns: Mapping[str, str | Sequence[str] | None] | None = None,
    stop_words: Iterable[str] | None = None,
    min_length: int | None = None,
    min_documents: int | None = None,
) -> Corpus:
    """Read a CSV file of documents and, optionally, one of citations.

    Dangling, repeated and self links, empty documents and skipped lines are counted and reported
    as a `CitetopicsWarning`.

    Args:
        source: a row a document: its text and, optionally, an id, a title, a year and a date.
            Any other column becomes metadata.
        links: a row a citation: the citing id and the cited id.
        like: a `Fit` or `Corpus` that these documents are new to. Their text is treated as its
            text was, no word is cut for being rare, and links may point to its ids.
        encoding: of both files. The default is UTF-8, with or without a byte-order mark.
        columns: headers that are not the usual ones, by role: `id`, `title`, `text`, `year`,
            `date`, `citing` or `cited`. `text` may be a list of headers, which are joined.
            None says that no column has the role.
        stop_words: words to leave out; scikit-learn's English list by default.
        min_length: the fewest characters in a word; 3 by default.
        min_documents: leave out words that are in fewer documents. The default grows with the
            corpus: 2 for fifty documents, 50 for a million.
    """
    for name, path in (("source", source), ("links", "" if links is None else links)):
        if not isinstance(path, str | os.PathLike):
            raise CitetopicsError(f"{name} must be the path of a file, not a {type(path).__name__}")
    if not isinstance(encoding, str):
        raise CitetopicsError(f"encoding must be a name such as 'cp1252', not {encoding!r}")
    chosen = _chosen_columns(columns)
    given = {"stop_words": stop_words, "min_length": min_length, "min_documents": min_documents}
    options: dict[str, Any] = {name: value for name, value in given.items() if value is not None}
    inherited = None if like is None else _inherited_settings(like, options)

    notes: list[str] = []
    required, optional = ["text"], ["title", "year", "date"]
    (optional if links is None else required).append("id")
    documents = _table(source, encoding, chosen, required, optional, notes)
    ids = _ids(documents)
    metadata = read_metadata(documents, notes)
    matrix = targets = None
    if links is not None:
        # The fit's documents come last, so that a document has the same row and column.
        targets = ids if like is None else list(dict.fromkeys([*ids, *like.ids]))
        table = _table(links, encoding, chosen, ["citing", "cited"], [], notes)
        matrix = link_matrix(table, ids, targets, notes)
    settings = inherited or text.text_settings(len(ids), **options)
    counts, vocabulary = _counts(documents, settings, like, notes)

    corpus = Corpus(
        counts,
        links=matrix,
        ids=ids,
        vocabulary=vocabulary,
        titles=documents.column("title"),
        metadata=metadata,
        targets=targets,
    )
    corpus.text_settings = settings
    for note in notes:
        warn(note)
    return corpus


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


def _inherited_settings(like: Precedent, options: dict[str, Any]) -> dict[str, Any]:
    if not all(hasattr(like, name) for name in ("ids", "vocabulary", "text_settings")):
        raise CitetopicsError(f"like must be a Fit or a Corpus, not a {type(like).__name__}")
    if options:
        raise CitetopicsError(f"like settles how text is treated: leave out {', '.join(options)}")
    if like.vocabulary is None:
        raise CitetopicsError("like has no vocabulary, so new text cannot be matched to its words")
    return text.settings_for_new_text(like.text_settings, like.vocabulary)


def _table(
    path: str | os.PathLike[str],
    encoding: str,
    chosen: Chosen,
    required: list[str],
    optional: list[str],
    notes: list[str],
) -> Table:
    own = {role: headers for role, headers in chosen.items() if role in required + optional}
    table = read_table(path, encoding, own, required, optional)
    if table.skipped:
        notes.append(
            f"{table.name}: skipped lines above the header or repeating it: "
            f"{len(table.skipped):,}, starting at line {table.skipped[0]}"
        )
    return table


def _ids(documents: Table) -> list[str]:
    ids = documents.column("id")
    if ids is None:
        return [str(row) for row in range(len(documents.lines))]
    lines: dict[str, int] = {}
    for row, name in enumerate(ids):
        if not name:
            raise documents.error(row, "the id is empty: give every document one")
        if name in lines:
            raise documents.error(
                row, f"duplicate id {name!r}, also on line {lines[name]}: give each its own"
            )
        lines[name] = documents.lines[row]
    return ids


def _counts(
    documents: Table, settings: dict[str, Any], like: Precedent | None, notes: list[str]
) -> tuple[sparse.csr_array, Sequence[str]]:
    headers = documents.roles["text"]
    parts = [documents.columns[header] for header in headers]
    texts = [" ".join(row) for row in zip(*parts, strict=True)]
    vocabulary: Sequence[str]
    counts, vocabulary = text.count_words(texts, settings)
    if not vocabulary:
        if like is None or like.vocabulary is None:
            raise CitetopicsError(
                f"{documents.name}: the vocabulary is empty, as no word of {headers[0]!r} passes "
                f"stop_words, min_length={settings['min_length']} and min_documents="
                f"{settings['min_documents']}: check the text column, or relax these"
            )
        # New documents may all be empty, but a corpus needs columns.
        vocabulary = like.vocabulary
        counts = sparse.csr_array((len(texts), len(vocabulary)), dtype=np.int32)
    empty = np.flatnonzero(np.diff(counts.indptr) == 0)
    if len(empty):
        notes.append(
            f"{documents.name}: of {len(texts):,} documents, {len(empty):,} empty and kept "
            f"without words (the first on line {documents.lines[empty[0]]})"
        )
    return counts, vocabulary
