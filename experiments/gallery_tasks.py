"""The held-out task on which each of the gallery's models meets its peer, and the one scorer.

The public corpora have no authors and no ratings. The papers that a Cora abstract cites stand in
for its authors, and whether a Citeseer paper is about information retrieval for its response.
"""

from collections import Counter
from dataclasses import dataclass
from functools import cache

import numpy as np
import pandas as pd
from scipy import sparse

import citetopics as ct
from citetopics.data.training import summarise
from citetopics.fitting.using.completion import split_words

TOPICS, PERIODS, SEED_WEIGHT = 20, 4, 50.0
SEEDS = [["genetic", "evolutionary"], ["reinforcement", "reward"], ["bayesian", "posterior"]]
#: Both libraries' dynamic models keep a dense table for each period, and are slow on all words.
MOST_WORDS = {"dynamic": 1500}
CORPORA = {"supervised": "citeseer", "structural": "citeseer", "dynamic": "associated_press"}


@dataclass
class Guess:
    """About the test documents: proportions, topics (for each period, if they drift), responses."""

    theta: np.ndarray
    topics: np.ndarray
    response: np.ndarray | None = None


@dataclass
class Task:
    """A library is shown `observed`, half of each test document, to predict the `hidden` half. It
    predicts `responses` from the `whole` text."""

    train: ct.Corpus
    observed: ct.Corpus
    hidden: sparse.csr_array
    whole: ct.Corpus
    responses: np.ndarray | None
    seed: int

    def predictions(self, guess: Guess) -> dict[str, np.ndarray]:
        """The probability of each hidden word, and any responses. Those of a sampler's states can
        be averaged, however its topics are numbered in each."""
        hidden, topics = self.hidden.tocoo(), guess.topics.astype(float)
        topics = topics.reshape(-1, *topics.shape[-2:]) / topics.sum(-1, keepdims=True)
        theta = guess.theta / guess.theta.sum(1, keepdims=True)
        period = self.observed.metadata.period.to_numpy()[hidden.row] if len(topics) > 1 else 0
        words = (theta[hidden.row] * topics.transpose(0, 2, 1)[period, hidden.col]).sum(1)
        return {"words": words} | ({} if guess.response is None else {"response": guess.response})

    def score(self, predictions: dict[str, np.ndarray]) -> dict[str, float]:
        times = self.hidden.tocoo().data
        found = {"perplexity": np.exp(-times @ np.log(predictions["words"]) / times.sum())}
        if self.responses is not None:
            errors = self.responses - predictions["response"]
            found["r_squared"] = 1 - np.mean(errors**2) / self.responses.var()
        return found


@cache
def task(model: str, tuning: bool, seed: int, quick: bool) -> Task:
    """A seventh of the documents is the test set. Tuning holds out another seventh in its place."""
    corpus = getattr(ct.datasets, CORPORA.get(model, "cora"))()
    fold = np.random.default_rng(0).permutation(len(corpus)) % (28 if quick else 7)
    fold[pd.Series(summarise(corpus.counts)[3]).duplicated()] = -1  # No text is in two folds.
    fitted = (fold >= 2) & (fold < 7)
    # tomotopy has no probability for a word that it never saw.
    totals = corpus.counts[fitted].sum(0)
    words = np.sort(np.argsort(-totals)[: min(MOST_WORDS.get(model, np.inf), (totals > 0).sum())])
    counts, metadata = corpus.counts[:, words], metadata_for(model, corpus, fitted)
    usable = (counts.sum(1) >= 2) & metadata.notna().all(axis=1).to_numpy()
    train, test = (fitted, fold == 1) if tuning else (fitted | (fold == 1), fold == 0)
    train, test = np.flatnonzero(train & usable), np.flatnonzero(test & usable)
    vocabulary = corpus.vocabulary and [corpus.vocabulary[word] for word in words]

    def part(matrix: sparse.csr_array, rows: np.ndarray, without: list[str]) -> ct.Corpus:
        known = metadata.iloc[rows].drop(columns=without, errors="ignore").to_dict("list")
        return ct.Corpus(matrix, vocabulary=vocabulary, metadata=known or None)

    observed, hidden = split_words(counts[test], 0.5, seed=0)
    return Task(
        part(counts[train], train, []),
        part(observed, test, ["score"]),
        hidden,
        part(counts[test], test, ["score"]),
        metadata.score.to_numpy()[test] if "score" in metadata else None,
        seed,
    )


def metadata_for(model: str, corpus: ct.Corpus, fitted: np.ndarray) -> pd.DataFrame:
    table = pd.DataFrame(index=range(len(corpus)))
    if model == "supervised":
        table["score"] = (corpus.metadata.label == "IR").to_numpy(float)
    elif model == "structural":
        table["label"] = corpus.metadata.label.to_list()
    elif model == "dynamic":  # An id such as AP881218-0003 holds the date.
        months = [12 * int(name[2:4]) + int(name[4:6]) for name in corpus.ids]
        table["period"] = pd.cut(months, PERIODS, labels=False)
    elif model == "author_topic":
        cited = np.split(corpus.links.indices, corpus.links.indptr[1:-1])
        uses = Counter(target for row in np.flatnonzero(fitted) for target in cited[row])
        kept = ([f"p{target}" for target in some if uses[target] >= 2] for some in cited)
        table["authors"] = [";".join(names) or None for names in kept]
    return table
