"""What the start decides: planted topics found, the training bound, and how well the topics read.

Every figure is from the documents that were fitted, so the choice of start owes nothing to a test
set. One thread, and CPU seconds that include the start.
"""

import itertools
import time
from functools import cache

import numpy as np
import pandas as pd
import peer_libraries as peers
from common import Experiment
from sklearn.decomposition import NMF
from sklearn.feature_extraction.text import TfidfTransformer

import citetopics as ct
from citetopics.evaluation.coherence import coherence
from citetopics.fitting.running.stability import agreement
from citetopics.inference.anchor_start import anchor_topics
from citetopics.utils.processes import ProcessGroup

CORPORA = ("associated_press", "cora", "citeseer")
STARTS = ("spectral", "random", "anchor words", "NMF")
PLANTED, WORDS_SHOWN = 30, 10
#: A planted topic is found if a fitted one has a Bhattacharyya coefficient above this with it.
FOUND = 0.8


@cache
def text(corpus: str) -> ct.Corpus:
    return ct.Corpus(getattr(ct.datasets, corpus)().counts)


@cache
def planted(seed: int, documents: int) -> tuple[np.ndarray, ct.Corpus]:
    """Documents of 80 words from 3,000. Topic k's weight falls as k ** -0.7."""
    beta = np.random.default_rng(seed).dirichlet(np.full(3000, 0.02), PLANTED) + 1e-12
    weights = np.arange(1, PLANTED + 1) ** -0.7
    model = ct.LDA(PLANTED, alpha=2 * weights / weights.sum())
    beta /= beta.sum(1, keepdims=True)
    return beta, model.simulate({"beta": beta}, documents, seed, words_per_document=80)


@cache
def tfidf_nmf(corpus: ct.Corpus, topics: int, seed: int) -> np.ndarray:
    vectors = TfidfTransformer().fit_transform(corpus.counts)
    return NMF(topics, init="nndsvda", max_iter=400, random_state=seed).fit(vectors).components_


def fitted(corpus: ct.Corpus, topics: int, method: str, start: str, seed: int) -> ct.Fit:
    """The two other starts are mixed half and half with random topics, as the spectral one is."""
    model, first = ct.LDA(topics), start
    if start in ("anchor words", "NMF"):
        random = model.prepare(corpus, seed, start="random").start.topics(corpus.counts.shape[1])
        if start == "NMF":
            found = tfidf_nmf(corpus, topics, seed)
            beta = (found / found.sum(1, keepdims=True) + random().numpy()) / 2
        else:
            beta = anchor_topics(corpus.counts, random().numpy(), seed, ProcessGroup())
        first = {"beta": beta}
    return ct.fit(model, corpus, method, start=first, seed=seed, threads=1)


def recovery(method: str, start: str, seed: int, documents: int) -> dict:
    truth, corpus = planted(seed, documents)
    if method == "tomotopy":
        beta = peers.gibbs(corpus.counts, PLANTED, seed, (documents // 3,), 0.01)[0][2]["beta"]
    else:
        beta = fitted(corpus, PLANTED, method, start, seed).params["beta"]
    return {"found": ((np.sqrt(truth) @ np.sqrt(beta).T).max(1) > FOUND).sum()}


def readability(words: np.ndarray, corpus: ct.Corpus) -> dict[str, float]:
    npmi = coherence(words, corpus.counts).mean()
    return {"npmi": npmi, "distinct": len(np.unique(words)) / words.size}


def on_text(corpus: str, topics: int, start: str, seeds: int) -> list[dict]:
    ct.fit(ct.LDA(topics), ct.datasets.toy(), max_iterations=1)  # Compiled, or loaded, here.
    data, rows, tables = text(corpus), [], []
    for seed in range(seeds):
        started = time.process_time()
        fit = fitted(data, topics, "cavi", start, seed)
        seconds = time.process_time() - started
        shares = data.counts.sum(0) / data.counts.sum()
        relevance = fit.params["beta"] / np.where(shares > 0, shares, np.inf) ** 0.4
        words = np.argsort(-relevance, axis=1, kind="stable")[:, :WORDS_SHOWN]
        bound = {"seconds": seconds, "bound_a_word": fit.elbo / data.counts.sum()}
        rows.append(bound | readability(words, data))
        tables.append(fit.params["beta"])
    shared = [agreement(*pair).mean() for pair in itertools.combinations(tables, 2)]
    return [row | {"agreement": np.mean(shared or np.nan)} for row in rows]


def nmf_alone(corpus: str, topics: int) -> dict:
    words = np.argsort(-tfidf_nmf(text(corpus), topics, 0))[:, :WORDS_SHOWN]
    return readability(words, text(corpus)) | {"start": "NMF alone"}


def main() -> None:
    experiment = Experiment(__file__, __doc__)
    quick = experiment.quick
    arms = [(method, start) for method in ("cavi", "online") for start in STARTS]
    rows = [
        experiment.cell(recovery, method=m, start=s, seed=seed, documents=90 if quick else 3000)[0]
        for m, s in [*arms, ("tomotopy", "random")]
        for seed in range(1 if quick else 5)
    ]
    found = pd.DataFrame(rows).groupby(["method", "start"], sort=False).found
    experiment.table(found.agg(["min", "mean", "max"]).reset_index(), "planted")
    rows = []
    for corpus, topics in [("cora", 3)] if quick else itertools.product(CORPORA, (20, 50)):
        keys = {"corpus": corpus, "topics": topics}
        for start in STARTS:
            seeds = 1 if start == "NMF" else 3 if start == "spectral" else 2
            rows += experiment.cell(on_text, start=start, seeds=seeds, **keys)
        rows += experiment.cell(nmf_alone, **keys)
    groups = pd.DataFrame(rows).groupby(["corpus", "topics", "start"], sort=False)
    experiment.table(groups.mean().assign(least_distinct=groups.distinct.min()).reset_index())


if __name__ == "__main__":
    main()
