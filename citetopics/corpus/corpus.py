"""Documents, their words and their citations."""

import copy
from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from citetopics.corpus import checks, foreign, graph
from citetopics.corpus.timeline import latest
from citetopics.errors import CitetopicsError, one_of, share, warn, whole_number
from citetopics.utils.display import notebook_html


class Corpus:
    """Word counts and, optionally, citations.

    Args:
        counts: documents x words, whole numbers; SciPy sparse, anything like an array, or a
            gensim corpus. None for a network of documents that have no text.
        links: documents x documents, where the row cites the column; or a networkx graph of ids.
        ids: a unique name for each document, kept as a string. Row numbers by default.
        vocabulary: the word of each column, a fitted vectoriser or a gensim `Dictionary`.
        titles: a title for each document.
        metadata: a DataFrame with a row for each document, such as labels, authors or a `year`.
        targets: the id of each column of `links`, where these are not the corpus's own
            documents. A test set uses it to cite the training set.

    Attributes:
        counts, links: as CSR arrays. The other arguments are attributes too, and `len(corpus)` is
            the number of documents. `corpus[rows]` gives those documents, for scikit-learn.
        originals: the id of the document that each row is a copy of.
        text_settings: how `read_corpus` turned text into counts.
        account: what it found. `merged_records` counts those, and `matched_by_id`, `_doi`, `_title`
            and `_citation` count references, so a link that two databases give counts twice. An
            unmatched reference is in `dangling_links` if it has a DOI or is one of the
            `ambiguous_references`, and otherwise in `references_without_doi`.
        matches: which reference matched which document. A fit does not keep it.
        texts: each document's text as it was read, or None. No fit or saved corpus keeps it.
        left_out: the hundred commonest words that were not counted, with their totals.
        target_titles, target_years: of outside works. A title is author, year, source, volume
            and page.
    """

    def __init__(
        self,
        counts: Any,
        *,
        links: Any = None,
        ids: Iterable[object] | None = None,
        vocabulary: Iterable[object] | None = None,
        titles: Iterable[object] | None = None,
        metadata: Any = None,
        targets: Iterable[object] | None = None,
    ) -> None:
        vocabulary = foreign.words(vocabulary)
        if counts is None and links is not None:
            if foreign.is_graph(links):
                ids = list(links if ids is None else ids)
                size = len(ids)
            else:
                size = checks.count_matrix("links", links).shape[0]
            # One word, which none has, so that nothing meets a table without columns.
            counts = sparse.csr_array((size, len(vocabulary or [""])), dtype=np.int32)
        counts = foreign.counts(counts, vocabulary)
        self.counts: sparse.csr_array = checks.count_matrix("counts", counts)
        size, num_words = self.counts.shape
        if size == 0 or num_words == 0:
            raise CitetopicsError(f"counts has {size} documents and {num_words} words: it is empty")
        self.ids = checks.unique_names(
            "ids", range(size) if ids is None else ids, size, "documents"
        )
        self.vocabulary: list[str] | None = None
        if vocabulary is not None:
            self.vocabulary = checks.unique_names("vocabulary", vocabulary, num_words, "columns")
        self.titles = None if titles is None else checks.titles(titles, size)
        self.metadata: pd.DataFrame = checks.metadata(metadata, self.ids)
        self.links: sparse.csr_array | None = None
        self.targets = self.ids
        if links is not None:
            if targets is not None and foreign.is_graph(links):
                targets = list(targets)
            self.links = checks.count_matrix("links", foreign.links(links, self.ids, targets))
            rows, columns = self.links.shape
            if rows != size or (targets is None and columns != size):
                raise CitetopicsError(
                    f"links is {rows} x {columns}, but counts has {size} documents"
                )
            if targets is not None:
                self.targets = checks.unique_names("targets", targets, columns, "columns of links")
        elif targets is not None:
            raise CitetopicsError("targets names the columns of links, but no links were given")
        #: How raw text became counts, as plain JSON values; None if the counts came ready made.
        self.text_settings: dict[str, Any] | None = None
        #: Each document's text as it was read, for the browser. No fit or saved corpus keeps it.
        self.texts: list[str] | None = None
        #: How many records `read_corpus` took from each database's exports.
        self.databases: dict[str, int] = {}
        #: What `read_corpus` found, such as the number of `dangling_links`; otherwise None.
        self.account: dict[str, int] | None = None
        #: The commonest words that `read_corpus` did not count, with their totals.
        self.left_out: dict[str, int] = {}
        #: The few words that `read_corpus` found in most documents, such as those of a search.
        self.widespread: list[str] = []
        #: Which reference `read_corpus` matched to which document: citing, reference, cited, by.
        self.matches: pd.DataFrame | None = None
        #: The titles of targets that are not among the documents.
        self.target_titles: dict[str, str] = {}
        #: Their years, where the references give them.
        self.target_years: dict[str, int] = {}
        #: By id, the details that its unmatched references share with targets, which they may be.
        self.near_misses: dict[str, list[str]] = {}
        #: The ids of the empty documents that `closed` made of such targets.
        self.outside: frozenset[str] = frozenset()
        #: The id of the document that each row is a copy of; its own unless `bipartite` made it.
        self.originals = self.ids
        # Row numbers name no document outside this corpus, so they cannot show two to be the same.
        self.has_ids = ids is not None
        # Who cites and who can be cited, once `bipartite` or `split` has settled it. The links
        # alone no longer tell: a split hides the very links that made a document a target.
        self.roles: tuple[np.ndarray, np.ndarray] | None = None

    def __len__(self) -> int:
        return self.counts.shape[0]

    @property
    def shape(self) -> tuple[int, int]:
        """Documents x words."""
        return self.counts.shape

    def __getitem__(self, rows: Any) -> "Corpus":
        """The documents that a slice, a mask or a list of row numbers picks, with their links.
        With `shape`, this lets scikit-learn split a corpus as it does a matrix."""
        chosen = np.arange(len(self))[rows]
        if chosen.ndim != 1 or not 0 < len(np.unique(chosen)) == len(chosen):
            raise CitetopicsError("pick documents by a slice, a mask or a list of distinct rows")
        return self.take(chosen)

    def __repr__(self) -> str:
        return (
            f"Corpus({len(self):,} documents, {self.counts.shape[1]:,} words, "
            f"{self.counts.sum():,} tokens, {self.num_links:,} links)"
        )

    def _repr_html_(self) -> str:
        first = {"title": self.titles[:5]} if self.titles else {}
        frame = pd.DataFrame(first | {"words": self.counts[:5].sum(1)}, self.ids[:5])
        if self.links is not None:
            frame["cites"] = self.links[:5].sum(1)
        return notebook_html(repr(self), pd.concat([frame, self.metadata.head(5)], axis=1))

    @property
    def num_links(self) -> int:
        return 0 if self.links is None else int(self.links.sum())

    @property
    def citing(self) -> np.ndarray:
        """Whether each document has outgoing links."""
        if self.roles is not None:
            return self.roles[0]
        if self.links is None:
            return np.zeros(len(self), dtype=bool)
        return np.diff(self.links.indptr) > 0

    @property
    def citable(self) -> np.ndarray:
        """Whether each document can be cited: it has incoming links, or no links at all."""
        if self.roles is not None:
            return self.roles[1]
        if self.links is None:
            return np.ones(len(self), dtype=bool)
        incoming = np.bincount(self.links_to(self.ids).indices, minlength=len(self)) > 0
        return incoming | ~self.citing

    def prune(self, min_links: int = 2, *, keep_self_links: bool = False) -> "Corpus":
        """Section 4.1.1: remove links, and then documents left without any, until every citing
        document cites `min_links` documents and every cited one is cited by as many."""
        whole = self.closed()
        if whole.links is None:
            raise CitetopicsError("pruning goes by links, and this corpus has none")
        links = whole.links if keep_self_links else graph.without_self_links(whole.links)
        links = graph.core(links, whole_number("min_links", min_links))
        rows = np.union1d(*links.nonzero())
        if len(rows) == 0:
            raise CitetopicsError(
                f"pruning to min_links={min_links} leaves no document: lower it or do not prune"
            )
        pruned = whole.take(rows)
        pruned.links, pruned.targets, pruned.roles = links[rows][:, rows], pruned.ids, None
        return pruned if self.roles is None else pruned.with_roles(pruned.citing, pruned.citable)

    def bipartite(self) -> "Corpus":
        """Section 4.1: give each document with both roles a second row, named `<id> (citing)`,
        that takes over its outgoing links."""
        whole = self.closed()
        if whole.links is None:
            raise CitetopicsError("a bipartite graph needs links, and this corpus has none")
        citing, citable = whole.citing, whole.citable
        both = np.flatnonzero(citing & citable)
        rows = np.concatenate([np.arange(len(whole)), both])
        ids = whole.ids + [f"{whole.ids[row]} (citing)" for row in both]
        doubled = whole.take(rows, checks.unique_names("ids", ids, len(ids), "documents"))
        cited = np.concatenate([citable, np.zeros(len(both), dtype=bool)])
        links = graph.keep_rows(whole.links[rows], ~cited)
        links.resize(len(rows), len(rows))
        doubled.links, doubled.targets = links, doubled.ids
        return doubled.with_roles(~cited, cited)

    def split(
        self, seed: int = 0, *, test_share: float = 0.5, by: str = "random"
    ) -> tuple["Corpus", "Corpus"]:
        """Section 4.1.1: hold out a random share of the citing documents.

        Every document that can be cited stays in training, so a held-out document with both
        roles leaves a copy of its text there, without its outgoing links. A corpus without links
        is split over all its documents.

        With `by="date"`, the latest documents are held out and leave no copy, undated ones stay in
        training, and the seed plays no part.
        """
        whole = self.closed()
        candidates = np.flatnonzero(whole.citing) if whole.num_links else np.arange(len(whole))
        kind = "citing documents" if whole.num_links else "documents"
        if len(candidates) < 2:
            raise CitetopicsError(f"a split needs two {kind}, and this corpus has one")
        if one_of("kind of split", by, ["random", "date"]) == "date":
            held = latest(whole.metadata, candidates, share("test_share", test_share), kind)
            return whole._without_future(held)
        size = np.ceil(share("test_share", test_share) * len(candidates))
        order = np.random.default_rng(whole_number("seed", seed, 0)).permutation(candidates)
        return whole.hold_out(order[: int(min(size, len(candidates) - 1))])

    def shard(self, rank: int, num_ranks: int) -> "Corpus":
        """One of `num_ranks` runs of documents with about equal numbers of words, for a fit with
        `distributed=True`. It cites the whole corpus, and mapped counts stay on disk."""
        if not whole_number("rank", rank, 0) < whole_number("num_ranks", num_ranks) <= len(self):
            raise CitetopicsError(f"{len(self)} documents have no shard {rank} of {num_ranks}")
        whole, numbers = self.closed(), np.arange(num_ranks + 1)
        cuts = np.searchsorted(whole.counts.indptr, whole.counts.nnz * numbers / num_ranks)
        cuts[-1] = len(whole)
        # No shard is left without a document, however long another's are.
        cuts = np.maximum.accumulate(cuts - numbers).clip(0, len(whole) - num_ranks) + numbers
        rows = np.arange(cuts[rank], cuts[rank + 1])
        part = whole.without_counts().take(rows)
        part.counts = graph.row_range(whole.counts, cuts[rank], cuts[rank + 1])
        return part.with_roles(whole.citing[rows], whole.citable[rows])

    def without_counts(self) -> "Corpus":
        outline = copy.copy(self)
        outline.matches = outline.texts = None  # A fit keeps the outline, and holds no text.
        outline.counts = sparse.csr_array(self.counts.shape, dtype=np.int32)
        return outline

    def without_links(self) -> "Corpus":
        text = copy.copy(self)
        text.links, text.targets, text.roles = None, self.ids, None
        return text

    def hold_out(self, rows: np.ndarray) -> tuple["Corpus", "Corpus"]:
        """The split in which these rows are the test set."""
        held = np.zeros(len(self), dtype=bool)
        held[rows] = True
        test = self.take(np.flatnonzero(held))
        if self.links is None or not self.num_links:
            return self.take(np.flatnonzero(~held)), test
        citable = self.citable
        kept = np.flatnonzero(~held | citable)
        train = self.take(kept)
        train.links, train.targets = graph.keep_rows(self.links, ~held)[kept][:, kept], train.ids
        test.links, test.targets = self.links[held][:, kept], train.ids
        return train.with_roles((self.citing & ~held)[kept], citable[kept]), test

    def _without_future(self, held: np.ndarray) -> tuple["Corpus", "Corpus"]:
        """No held-out document stays in training, not even as a target."""
        kept = np.flatnonzero(~held)
        train, test = self.take(kept), self.take(np.flatnonzero(held))
        if self.links is None:
            return train, test
        train.links, train.targets = self.links[kept][:, kept], train.ids
        if lost := int(self.links[kept].sum()) - train.num_links:
            warn(f"{lost:,} links from training documents to held-out ones are left out")
        if self.roles is not None:
            return train.with_roles(self.citing[kept], self.citable[kept]), test
        # Any earlier document may yet be cited. To go by the links would let the future choose.
        return train.with_roles(train.citing, np.ones(len(train), dtype=bool)), test

    def take(self, rows: np.ndarray, ids: list[str] | None = None) -> "Corpus":
        """These rows, with their links to the same targets as before."""
        part = copy.copy(self)
        part.counts = self.counts[rows]
        part.ids = [self.ids[row] for row in rows] if ids is None else ids
        part.originals = [self.originals[row] for row in rows]
        part.titles = None if self.titles is None else [self.titles[row] for row in rows]
        part.texts = None if self.texts is None else [self.texts[row] for row in rows]
        part.metadata = self.metadata.iloc[rows].set_axis(pd.Index(part.ids, name="id"))
        part.roles = None
        if self.links is None:
            part.targets = part.ids
        else:
            part.links = self.links[rows]
        return part

    def with_roles(self, citing: np.ndarray, citable: np.ndarray) -> "Corpus":
        """Settle who cites and who can be cited, in place."""
        self.roles = (citing, citable)
        return self

    def links_to(self, ids: list[str]) -> sparse.csr_array:
        """The links as documents x `ids`, without those that point elsewhere."""
        if self.links is None:
            return sparse.csr_array((len(self), len(ids)), dtype=np.int32)
        return graph.match_columns(self.links, self.targets, ids)

    def closed(self, also: Iterable[str] = ()) -> "Corpus":
        """This corpus with square links: each cited outside target, and each of `also`, becomes an
        empty document."""
        if self.links is None or self.targets == self.ids:
            return self
        known = set(self.ids)
        cited = (self.targets[column] for column in np.unique(self.links.indices))
        outside = [target for target in dict.fromkeys([*also, *cited]) if target not in known]
        whole = copy.copy(self)
        whole.ids = whole.targets = self.ids + outside
        whole.originals, whole.outside = self.originals + outside, self.outside.union(outside)
        whole.texts = None if self.texts is None else self.texts + [""] * len(outside)
        if self.titles is not None or self.target_titles:
            named = [self.target_titles.get(target, "") for target in outside]
            whole.titles = (self.titles or [""] * len(self)) + named
        whole.metadata = self.metadata.reindex(pd.Index(whole.ids, name="id"))
        if (years := pd.Series(self.target_years, outside, dtype=float)).notna().any():
            known = whole.metadata.get("year")
            whole.metadata["year"] = years if known is None else known.fillna(years)
        whole.counts = graph.with_empty_rows(self.counts, len(outside))
        whole.links = graph.with_empty_rows(self.links_to(whole.ids), len(outside))
        if self.roles is not None:
            citing, citable = self.roles
            extra = np.ones(len(outside), dtype=bool)
            whole.with_roles(np.append(citing, ~extra), np.append(citable, extra))
        return whole
