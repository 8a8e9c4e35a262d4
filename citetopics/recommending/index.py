"""The training documents' words, links and dates, arranged for comparing new text with them."""

from functools import cached_property

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import norm

from citetopics.corpus import graph
from citetopics.corpus.corpus import Corpus
from citetopics.recommending.dates import known_dates
from citetopics.recommending.latent import Space, principal_axes

_PROFILES_AT_ONCE = 2_000
#: The rank of each latent space, and whether it is whitened: for fields, subjects and specialities.
_SPACES = ((25, False), (100, False), (200, True))


class Index:
    """Everything here is sparse, or of a fixed size for each document or word.

    Attributes:
        texts: documents x words, TF-IDF rows of length 1.
        links: documents x documents, 0 or 1, without self-links.
        circle: a document with those that it cites and those that cite it.
        step: the chance that a random walk along links, either way, moves from column to row.
        profile_lengths: a profile is the sum of the texts in a document's circle.
        axes: of the latent spaces. They are saved, as another machine might not find the same.
    """

    def __init__(self, corpus: Corpus, axes: np.ndarray | None = None) -> None:
        self.counts, self.dates = corpus.counts, known_dates(corpus.metadata)
        spread = np.bincount(self.counts.indices, minlength=self.counts.shape[1])
        # A word that no training document uses says nothing about them.
        self.rarity = (np.log((1 + len(corpus)) / (1 + spread)) + 1) * (spread > 0)
        self.texts = self.weighted(self.counts)
        links = graph.without_self_links(corpus.links_to(corpus.ids))
        self.links = graph.with_values(links, np.ones(links.nnz))
        self.times_cited, self.references = self.links.sum(0), self.links.sum(1)
        self.lengths = self.counts.sum(1)
        either = (self.links + self.links.T).tocsr()
        self.circle = either + sparse.eye_array(len(corpus), format="csr")
        self.step = graph.with_values(either, either.data / either.sum(0)[either.indices])
        self.profile_lengths = _lengths_of_sums(self.circle, self.texts)
        mixing = sparse.diags_array(1 / self.profile_lengths) @ self.circle
        self.axes = principal_axes(self.texts, mixing) if axes is None else axes

    def weighted(self, counts: sparse.csr_array) -> sparse.csr_array:
        """(1 + log count) x inverse document frequency, each row scaled to length 1."""
        table = graph.with_values(counts, (1 + np.log(counts.data)) * self.rarity[counts.indices])
        return graph.with_values(table, table.data / norm(table, axis=1)[graph.entry_rows(table)])

    def rare_cosines(self, texts: sparse.csr_array, same: np.ndarray) -> np.ndarray:
        """Profiles x `texts`, with the inverse document frequency applied a second time, and
        without the part of the training documents that are the `same` as each text."""
        rare = graph.with_values(texts, texts.data * self.rarity[texts.indices])
        products = self.texts @ (rare.toarray() * self.rarity).T / norm(rare, axis=1).clip(1e-12)
        return self.circle @ np.where(same, 0, products) / self._rare_lengths[:, None]

    def nearby(self, rows: np.ndarray) -> np.ndarray:
        """Each document's row, plus the mean over one step along links and that over two."""
        return rows + self.step.T @ (rows + self.step.T @ rows)

    @cached_property
    def nearby_lengths(self) -> np.ndarray:
        """Of the `nearby` texts, which are too dense to form, so along the latent axes."""
        directions = self.axes / np.linalg.norm(self.axes, axis=0)
        return np.linalg.norm(self.nearby(self.texts @ directions), axis=1).clip(0.1)

    @cached_property
    def spaces(self) -> list[Space]:
        return [Space(self.axes, self.texts, self.circle, *how) for how in _SPACES]

    @cached_property
    def crowding(self) -> np.ndarray:
        return self.spaces[1].crowding()

    @cached_property
    def _rare_lengths(self) -> np.ndarray:
        rare = graph.with_values(self.texts, self.texts.data * self.rarity[self.texts.indices])
        return _lengths_of_sums(self.circle, rare)


def _lengths_of_sums(circle: sparse.csr_array, texts: sparse.csr_array) -> np.ndarray:
    starts = range(0, circle.shape[0], _PROFILES_AT_ONCE)
    parts = [norm(circle[at : at + _PROFILES_AT_ONCE] @ texts, axis=1) for at in starts]
    return np.concatenate(parts).clip(1e-12)
