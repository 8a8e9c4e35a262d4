"""What a document's topics tend to cite, and it does not."""

import numpy as np
import pandas as pd
from scipy import sparse

from citetopics.corpus import graph
from citetopics.fitting.using.citations import citations, citations_received
from citetopics.fitting.using.result import Fit
from citetopics.readers.references import styles, works
from citetopics.recommending.dates import is_later, known_dates
from citetopics.utils.progress import tracked

_NUMBER, _CELLS = 8, 2**22


def suggestions(fit: Fit, rows: np.ndarray) -> list[list[int]]:
    """For each of `rows`, places among them. A document without words gets none. None may be later
    than its document, or a work that it cites already in another spelling."""
    training, dates, links = fit.training, known_dates(fit.metadata), _links_of_works(fit)
    theta = fit.proportions.to_numpy() * (training.lengths > 0)[:, None]
    # A target counts as cited once by its own topics, so that one not yet cited has a chance.
    table = citations_received(fit) + theta[training.targets].T
    shown = np.isin(training.targets, rows)
    table = table[:, shown] / table.sum(1, keepdims=True).clip(1e-300)
    targets, originals = training.targets[shown], training.original_numbers
    latest, (may_cite, may_be) = _latest_dates(dates, links), _doubts(fit, links)
    may_be = may_be[targets].T.tocsr()
    places, number = np.searchsorted(rows, targets), min(_NUMBER, len(targets))
    found: list[list[int]] = [[] for _ in rows]
    for block in tracked(
        graph.row_blocks(len(rows) if number else 0, len(targets), _CELLS), "suggestions"
    ):
        citing = rows[block]
        scores = theta[citing] @ table
        scores[originals[citing, None] == originals[targets]] = 0
        scores[is_later(dates[citing], latest[targets])] = 0
        scores[links[citing][:, targets].nonzero()] = 0
        scores[(may_cite[citing] @ may_be).nonzero()] = 0
        best = np.argpartition(-scores, number - 1, axis=1)[:, :number]
        for place, chosen, values in zip(block, best, scores, strict=True):
            ranked = chosen[np.argsort(-values[chosen], kind="stable")]
            found[place] = places[ranked[values[ranked] > 0]].tolist()
    return found


def _links_of_works(fit: Fit) -> sparse.csr_array:
    """Where `bipartite` gave a work two rows, each has all its citations."""
    rows = _one_hot(fit.training.original_numbers, len(fit.ids))
    return rows @ (rows.T @ citations(fit.training))


def _latest_dates(dates: np.ndarray, links: sparse.csr_array) -> np.ndarray:
    """An undated work is no later than the first that cites it, and otherwise may be any age."""
    first_cited = np.full(len(dates), np.inf)
    np.fmin.at(first_cited, links.indices, dates[graph.entry_rows(links)])
    return np.where(np.isnan(dates), first_cited, dates)


def _doubts(fit: Fit, links: sparse.csr_array) -> tuple[sparse.csr_array, sparse.csr_array]:
    """Two tables of documents x marks, whose product shows what a document may cite already.

    A reference that matched nothing may be to any work that shares one of its `works.marks`, and so
    may one that became an outside work. The collection's own documents are distinct from one
    another, so citing one of them casts doubt only on outside works.
    """
    corpus = fit.training.corpus
    is_outside = np.array([name in corpus.outside for name in corpus.ids])
    described = list(works.works_of(corpus.titles, fit.metadata))
    for row in np.flatnonzero(is_outside) if corpus.titles else ():
        described[row] = styles.parse((corpus.titles or [])[row])
    own = [[mark for mark in works.marks(work) if mark] for work in described]
    known = pd.Index([mark for marks in own for mark in marks], dtype=object).unique()
    marked = _table(own, known)
    inside, outside = graph.keep_rows(marked, ~is_outside), graph.keep_rows(marked, is_outside)
    unmatched = _table([corpus.near_misses.get(name, []) for name in corpus.originals], known)
    # An outside work with a document's own marks may be that very document.
    may_cite = sparse.hstack([links @ outside + unmatched, links @ inside + inside], "csr")
    return may_cite, sparse.hstack([marked, outside], "csr")


def _table(lists: list[list[str]], known: pd.Index) -> sparse.csr_array:
    """Lists x the known marks."""
    rows = np.repeat(np.arange(len(lists)), list(map(len, lists)))
    columns = known.get_indexer([mark for marks in lists for mark in marks])
    return sparse.csr_array(_one_hot(rows, len(lists)).T @ _one_hot(columns, len(known)))


def _one_hot(codes: np.ndarray, width: int) -> sparse.csr_array:
    """A row is empty where its code is -1."""
    known = np.flatnonzero(codes >= 0)
    return sparse.csr_array((np.ones(len(known)), (known, codes[known])), (len(codes), width))
