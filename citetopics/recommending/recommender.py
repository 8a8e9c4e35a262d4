"""A fitted recommender."""

import datetime
import os
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from citetopics.corpus.corpus import Corpus
from citetopics.data.new_documents import New, as_corpus, check_new
from citetopics.errors import CitetopicsError, warn, whole_number
from citetopics.evaluation.ranking import Ranker
from citetopics.fitting.using.result import Fit
from citetopics.recommending import reasons, storage
from citetopics.recommending.dates import as_date, known_dates
from citetopics.recommending.index import Index
from citetopics.recommending.signals import Block, blocks

Date = int | str | datetime.date | None
_COLUMNS = ("document", "rank", "id", "title", "score", *reasons.COLUMNS)
#: A text has almost no known words with fewer than so many, or than this share of its own.
_FEW_WORDS, _FEW_SHARE = 3, 0.2
#: Taken from the logit of a later target, which then scores 0 but keeps its place among those.
_TOO_LATE = 1e6


class Recommender(Ranker):
    """What `fit_recommender` returns, and `load` opens.

    Attributes:
        weights: of each signal, as validation chose them.
        settings: the seed, and the number of `validation_links` behind the weights.
        topic_model: the member of the ensemble whose topics `recommend` names.
        targets: the documents that can be cited.
        ids, titles, vocabulary, metadata, text_settings: as on a `Fit`.
        label: its name in tables.
    """

    label = "validated ensemble"

    def __init__(
        self, weights: pd.Series, settings: dict[str, Any], fits: list[Fit], index: Index
    ) -> None:
        self.weights, self.settings, self._fits, self._index = weights, settings, fits, index
        self.topic_model = first = fits[0]
        self.training, self.ids, self.targets = first.training, first.ids, first.targets
        self.titles, self.metadata = first.titles, first.metadata
        self.vocabulary, self.text_settings = first.vocabulary, first.text_settings

    def __repr__(self) -> str:
        return (
            f"Recommender({len(self.targets):,} targets, weights chosen on "
            f"{self.settings['validation_links']:,} links)"
        )

    def link_scores(self, new: New, *, date: Date = None, use_dates: bool = True) -> pd.DataFrame:
        """New documents x `targets`; higher is likelier, and a row sums to 1.

        A document scores 0 against itself or its copy, and against any later target. One without
        a known word gets scores in proportion to 1 + the times that each target is cited, and a
        warning. The arguments are those of `recommend`.
        """
        corpus = self._as_corpus(new)
        table = np.empty((len(corpus), len(self.targets)))
        dates = _dates(corpus, date, use_dates)
        for block, logits in self._scored(corpus, dates, by_text=corpus is not new):
            table[block.rows] = _shares(block, logits)
        return pd.DataFrame(table, pd.Index(corpus.ids, name="id"), self.targets, copy=False)

    def recommend(
        self, new: New, number: int = 10, *, date: Date = None, use_dates: bool = True
    ) -> pd.DataFrame:
        """The best `number` targets for each document of a corpus, or for each string.

        A row has the new `document`; the target's `rank`, `id`, `title` and `score`; and four
        lists: the `words` that they share, the `topics` of `topic_model` that join them with their
        `topic_words`, and the most similar documents that the target is `cited_by`.

        Args:
            date: when the new documents were written, as a year or a date. By default each has
                that in its metadata, or that of its copy in training. Nothing later is suggested.
            use_dates: if False, later targets are suggested too.
        """
        corpus, number = self._as_corpus(new), whole_number("number", number)
        titles = [(self.titles or self.ids)[row] for row in self.training.targets]
        explain, rows = reasons.Reasons(self._index, self.topic_model).of, []
        dates = _dates(corpus, date, use_dates)
        for block, logits in self._scored(corpus, dates, by_text=not corpus.has_ids):
            scores, barred = _shares(block, logits), block.own | block.later
            for place, row in enumerate(block.rows):
                order = np.argsort(-scores[place], kind="stable")
                for rank, target in enumerate(order[~barred[place, order]][:number], 1):
                    found = self.targets[target], titles[target], scores[place, target]
                    why = explain(block, place, target).values()
                    rows.append((corpus.ids[row], rank, *found, *why))
        return pd.DataFrame(rows, columns=_COLUMNS)

    def save(self, path: str | os.PathLike, *, force: bool = False) -> None:
        """Write one file that `load` opens. It holds the training documents' word counts. It
        replaces an older recommender, and with `force` any other file."""
        storage.write(path, (self.weights, self.settings, self._fits, self._index), force)

    def score_blocks(self, new: Corpus) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        scored = self._scored(new, known_dates(new.metadata), by_text=False)
        return ((block.rows, logits) for block, logits in scored)

    def _scored(
        self, new: Corpus, dates: np.ndarray | None, by_text: bool
    ) -> Iterator[tuple[Block, np.ndarray]]:
        popularity, too_early = np.log1p(self._index.times_cited[self.training.targets]), 0
        self._check_words(new)
        for block in blocks(self._index, self._fits, new, dates, by_text=by_text):
            logits = block.signals @ self.weights.to_numpy()
            logits[block.wordless] = popularity
            logits[block.later] -= _TOO_LATE
            # Finite, so that a document whose only target is itself gets 0 and not NaN.
            logits[block.own] = -1e300
            too_early += ((block.later | block.own).all(1) & block.later.any(1)).sum()
            yield block, logits
        if too_early:
            warn(f"{too_early:,} of {len(new):,} documents are older than all that they could cite")

    def _check_words(self, new: Corpus) -> None:
        counts = self.training.matched_counts(new)
        is_known = (self._index.rarity > 0).astype(np.float64)
        distinct, share = (counts > 0) @ is_known, counts @ is_known / new.counts.sum(1).clip(1)
        if wordless := (distinct == 0).sum():
            warn(
                f"{wordless:,} of {len(new):,} documents have no word that the recommender knows, "
                "so their targets are ranked by how often they are cited"
            )
        if (few := (distinct > 0) & ((distinct < _FEW_WORDS) | (share < _FEW_SHARE))).any():
            warn(
                f"{few.sum():,} of {len(new):,} documents, such as {new.ids[few.argmax()]!r}, have "
                "almost no words that the recommender knows, so their suggestions are unreliable"
            )

    def _as_corpus(self, new: New) -> Corpus:
        if isinstance(new, Corpus):
            check_new(self.training, new, self.training.matched_counts(new))
        return as_corpus(self.training, new)


def _dates(new: Corpus, date: Date, use_dates: bool) -> np.ndarray | None:
    if date is None:
        return known_dates(new.metadata) if use_dates else None
    if not use_dates:
        raise CitetopicsError("a date was given, but dates are to be ignored: choose one")
    return np.full(len(new), as_date(date))


def _shares(block: Block, logits: np.ndarray) -> np.ndarray:
    return special.softmax(logits, axis=1) * ~(block.own | block.later)
