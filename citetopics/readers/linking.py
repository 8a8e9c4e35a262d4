"""Give a corpus its links, from whichever source has them."""

import os
from collections.abc import Iterable, Mapping
from typing import Any, TypeGuard

import pandas as pd

from citetopics.corpus import checks, foreign
from citetopics.corpus.corpus import Corpus
from citetopics.errors import CitetopicsError
from citetopics.readers import edges, formats, resolving
from citetopics.readers.documents import Documents
from citetopics.readers.formats import companions, matrices
from citetopics.readers.formats.files import Reading
from citetopics.readers.references.matching import Matcher


def is_path(value: object) -> TypeGuard[str | os.PathLike[str]]:
    return isinstance(value, str | os.PathLike)


def sources(links: Any) -> list[Any]:
    """Paths, or else one object."""
    if links is None:
        return []
    if is_path(links):
        return [os.fspath(links)]
    if hasattr(links, "shape") or foreign.is_graph(links):
        return [links]
    if not isinstance(links, Iterable) or isinstance(links, Mapping):
        raise CitetopicsError(
            f"links must be files, a table, pairs, a graph or a matrix, not {type(links).__name__}"
        )
    items = list(links)
    return list(map(os.fspath, items)) if items and all(map(is_path, items)) else [items]


def _is_matrix(given: list[Any], reading: Reading) -> bool:
    if len(given) != 1:
        return False
    if isinstance(given[0], str):
        return formats.kind_of(given[0], reading) == "matrix market"
    return hasattr(given[0], "shape") and not isinstance(given[0], pd.DataFrame)


def read_links(given: list[Any], documents: Documents | None, reading: Reading) -> Any:
    """`Edges`, a matrix or None. `documents` is None for a corpus that came ready made."""
    if documents is not None and documents.references is not None and given:
        reading.notes.append(f"{documents.name}: its references give way to the links option")
    if _is_matrix(given, reading):
        if isinstance(given[0], str):
            return matrices.read_market(given[0], reading)
        return checks.count_matrix("links", given[0])
    if documents is not None and documents.ids is None:
        cause = f"{documents.name} has no id column, so links cannot name its documents"
        if given:
            raise CitetopicsError(
                f"{cause}: add one, or give a sparse matrix or Matrix Market file"
            )
        if documents.references is not None:
            reading.notes.append(f"{cause}, and its references are left out")
        return None
    if documents is not None and not given:
        if documents.references is not None:
            return edges.of_references(documents)
        for name in documents.files:
            if cites := companions.cites_beside(name):
                given = [*given, cites]
            else:
                reading.notes.append(f"{name} has no .cites file beside it, and so no links")
    return edges.joined([edges.read_edges(one, reading) for one in given]) if given else None


def attach(
    corpus: Corpus, links: Any, like: Any, outside_targets: int | None, reading: Reading
) -> dict[str, int]:
    """Set the corpus's links, and return what became of the irregular ones."""
    account: dict[str, int] = {}
    targets = corpus.ids
    if isinstance(links, edges.Edges):
        matcher = Matcher(reading.ids_only, links.descriptions)
        matcher.add(corpus.ids, corpus.titles, corpus.metadata)
        if like is not None:
            # The fit's documents come last, so that a document has the same row and column.
            metadata = getattr(like, "metadata", pd.DataFrame(index=like.ids))
            matcher.add(like.ids, getattr(like, "titles", None), metadata)
        found = resolving.resolve(links, matcher, len(corpus), outside_targets, reading)
        corpus.matches = found.table() if links.are_references else None
        corpus.target_titles = {one.id: one.title for one in found.outside if one.title}
        corpus.target_years = {one.id: one.year for one in found.outside if one.year}
        corpus.near_misses = found.near_misses(matcher) if found.marks.any() else {}
        links, targets = found.matrix(len(corpus)), found.targets
        account = resolving.account(found, links, matcher, reading.notes)
    elif outside_targets is not None:
        raise CitetopicsError("outside_targets needs references, or links that name their ids")
    elif links is None:
        return account
    elif links.shape != (len(corpus), len(corpus)):
        raise CitetopicsError(
            f"links is {links.shape[0]} x {links.shape[1]}, but there are {len(corpus)} documents: "
            "give a matrix with a row and a column for each, or a table of citing and cited ids"
        )
    corpus.links, corpus.roles = checks.count_matrix("links", links), None
    corpus.targets = corpus.ids if len(targets) == len(corpus) else targets
    return account
