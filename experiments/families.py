"""The models beyond tables on real corpora: speed, memory, held-out words, citations and blocks.

One thread, one split and one seed. Where a model has a grid, the setting is chosen on a fifth of
the training documents. The peer for Poisson factorisation needs `pip install hpfrec`.
"""

import time
from functools import cache
from importlib.util import find_spec

import numpy as np
import pandas as pd
import torch
from common import Experiment, example, grid
from families_peers import hpfrec, pyro_prodlda
from recommender import Split, lexical
from simulated import simulated
from sklearn.metrics import adjusted_rand_score
from threadpoolctl import threadpool_limits

import citetopics as ct
from citetopics.fitting.using.completion import split_words
from citetopics.utils.isolation import isolated

PEERS = {"hpfrec": hpfrec, "pyro_prodlda": pyro_prodlda}
SMOOTHING = [{"pseudo_count": count} for count in (0.01, 0.1, 0.3, 1.0)]
SHAPES = [{"shape": shape} for shape in (0.03, 0.1, 0.3, 1.0)]
PRIORS = grid(shape=(0.3, 0.1, 0.03), rate=(0.3, 3.0))
#: By model: its settings to choose among, and the options of its fit.
TEXT = {
    "LDA": (SMOOTHING, {}),
    "mixture_of_unigrams": (SMOOTHING, {}),
    "poisson_factorisation": ([{"citations": False} | shape for shape in SHAPES], {}),
    "hpfrec": (SHAPES, {"max_iterations": 100}),
    "embedded": ([{}], {"max_iterations": 20}),
    "amortised": ([{}], {"max_iterations": 5}),
    "prodlda": (
        [{}],
        {"method": "svi", "batch_size": 64, "learning_rate": 0.01, "max_iterations": 40},
    ),
    "pyro_prodlda": ([{}], {"max_iterations": 50}),
}
TIMED = {
    "LDA": {},
    "mixture_of_unigrams": {},
    "poisson_factorisation": {"citations": False},
    "poisson_factorisation with citations": {},
    "topics_over_time": {},
}


def model_of(name: str, topics: int, **settings: object) -> ct.Model:
    make = getattr(ct, name, None) or example(name.partition(" ")[0])["make_model"]
    return make(topics, **settings)


@cache
def corpus_of(name: str, quick: bool) -> ct.Corpus:
    corpus = getattr(ct.datasets, name)()
    if name == "associated_press":  # An id such as AP881218-0003 holds the date.
        corpus.metadata["year"] = [int(x[2:4]) + (int(x[4:6]) - 1) / 12 for x in corpus.ids]
    elif name == "cora":  # It has no dates, and any will do for timing.
        corpus.metadata["year"] = np.random.default_rng(0).integers(1980, 2000, len(corpus))
    return corpus.take(range(150)).closed() if quick else corpus


def timed(model: ct.Model, corpus: ct.Corpus, **options: object) -> tuple[ct.Fit, float]:
    if options.get("method") != "svi":
        ct.fit(model, corpus, max_iterations=0)  # The kernels are loaded here.
    started = time.process_time()
    fit = ct.fit(model, corpus, threads=1, **options)
    return fit, time.process_time() - started


def speed(rounds: int, quick: bool) -> list[dict]:
    """The median iteration on Cora at 50 topics, with the models taken in turn."""
    found: dict[str, list] = {name: [] for name in TIMED}
    for name, settings in [*TIMED.items()] * rounds:
        ticks: list[float] = []
        options = {"max_iterations": 3 if quick else 15, "tolerance": 0, "threads": 1}
        model, corpus = model_of(name, 50, **settings), corpus_of("cora", quick)
        ct.fit(
            model, corpus, callback=lambda _, at=ticks: at.append(time.process_time()), **options
        )
        found[name] += list(np.diff(ticks)[1:])
    medians = {name: 1e3 * np.median(seconds) for name, seconds in found.items()}
    return [{"model": n, "ms": ms, "times_lda": ms / medians["LDA"]} for n, ms in medians.items()]


def large(documents: int, citations: bool) -> dict:
    corpus = simulated(documents, 20_000 if documents > 1000 else 300, 120, 50, links=5)
    model = model_of("poisson_factorisation", 50, citations=citations)
    started = time.process_time()
    fit = ct.fit(model, corpus, max_iterations=5, threads=1)
    each = fit.history.seconds.diff().iloc[-1]
    return {
        "entries": corpus.counts.nnz,
        "seconds": time.process_time() - started,
        "last_iteration": each,
    }


def words(
    model: str, corpus: str, settings: dict, options: dict, tuning: bool, quick: bool
) -> dict:
    """Each library sees half of a held-out document, and predicts the rest."""
    train, test = corpus_of(corpus, quick).without_links().split(seed=0)
    train, test = train.split(seed=1, test_share=0.2) if tuning else (train, test)
    options = options | {"max_iterations": 1} if quick else options
    seen, hidden = split_words(test.counts, 0.5, 0)
    if model in PEERS:
        chances, seconds = PEERS[model](train.counts, seen, 20, **settings, **options)
    else:
        fit, seconds = timed(model_of(model, 20, **settings), train, **options)
        with isolated():
            new = fit.posterior_of(ct.Corpus(seen, metadata=test.metadata.reset_index(drop=True)))
            chances = new.predictor.matrix("words", *map(torch.arange, seen.shape)).numpy()
    logs = hidden.data @ np.log(chances[hidden.nonzero()])
    return {"perplexity": np.exp(-logs / hidden.sum()), "seconds": seconds}


def tuned(
    experiment: Experiment, model: str, corpus: str, tried: list[dict], options: dict
) -> list:
    keys = {"model": model, "corpus": corpus, "options": options, "quick": experiment.quick}
    best = tried[0]
    if len(tried) > 1 and not experiment.quick:
        rows = [experiment.cell(words, settings=x, tuning=True, **keys)[0] for x in tried]
        best = min(rows, key=lambda row: row["perplexity"])["settings"]
    return experiment.cell(words, settings=best, tuning=False, **keys)


def citations(corpus: str, quick: bool) -> list[dict]:
    """The Poisson model with its paper's priors and with tuned ones, and in the recommender."""
    min_links = 4 if quick else 2
    split = Split(corpus, min_links, 0)
    rows = [row for row in lexical(corpus, min_links, 0) if row["method"] == "TF-IDF"]
    inner, held = split.train.split(seed=1, test_share=0.3)

    def fitted(name: str, corpus: ct.Corpus, **settings: float) -> ct.Fit:
        return ct.fit(model_of(name, 25, **settings), corpus, threads=1)

    def recall(priors: dict) -> float:
        fit = fitted("poisson_factorisation", inner, **priors)
        return ct.evaluate(fit, held).recall_at_10["all"]

    priors = PRIORS[0] if quick else max(PRIORS, key=recall)
    for name, settings in (
        ("LinkLDA", {}),
        ("LinkPLSALDA", {}),
        ("poisson_factorisation", PRIORS[0]),
        ("poisson_factorisation", priors),
    ):
        scores = fitted(name, split.train, **settings).link_scores(split.test).to_numpy()
        rows.append(split.judge(name, str(settings or ""), scores))
    own = ct.fit_recommender(split.train, 0, threads=1).link_scores(split.test).to_numpy()
    own, poisson = own.clip(1e-300), scores.clip(1e-300)
    for weight in (0, 0.1, 0.3, 1):
        blend = np.log(own) + weight * np.log(poisson)
        rows.append(split.judge("recommender", f"with Poisson to the power {weight}", blend))
    return [{n: row[n] for n in ("method", "setting", "recall_at_10", "rkl")} for row in rows]


def blocks(model: str, quick: bool) -> dict:
    """How well six blocks match Citeseer's six classes."""
    corpus = corpus_of("citeseer", False).prune(4) if quick else corpus_of("citeseer", False)
    if model == "PairwiseLinkLDA":
        fit, seconds = timed(ct.PairwiseLinkLDA(6), corpus, max_iterations=2 if quick else 1000)
    else:
        chosen, network = (
            model_of(model, 6, mixed="mixed" in model),
            ct.Corpus(None, links=corpus.links),
        )
        fit, seconds = timed(chosen, network, max_iterations=2 if quick else 200)
    agreement = adjusted_rand_score(corpus.metadata["label"], fit.proportions.idxmax(axis=1))
    iterations = fit.history.iteration.iloc[-1]
    return {
        "rand_index": agreement,
        "iterations": iterations,
        "converged": fit.converged,
        "seconds": seconds,
    }


if __name__ == "__main__":
    experiment = Experiment(__file__, __doc__)
    quick = experiment.quick
    with threadpool_limits(1):
        experiment.table(experiment.cell(speed, rounds=1 if quick else 3, quick=quick), "speed")
        rows = []
        for cites in (True,) if quick else (False, True):
            rows += experiment.cell(
                large, alone=not quick, documents=500 if quick else 100_000, citations=cites
            )
        experiment.table(rows, "memory")
        rows = []
        for name, (tried, options) in TEXT.items():
            if name != "hpfrec" or find_spec("hpfrec"):
                rows += tuned(experiment, name, "cora", tried, options)
        weights = [{"weight": weight, "pseudo_count": 0.1} for weight in (0.01, 0.1, 1.0)]
        for name, tried in (("LDA", [{"pseudo_count": 0.1}]), ("topics_over_time", weights)):
            rows += tuned(experiment, name, "associated_press", tried, {"tolerance": 1e-5})
        experiment.table(pd.DataFrame(rows).drop(columns=["tuning", "quick"]), "words")
        names = ("blockmodel", "blockmodel mixed", "PairwiseLinkLDA")
        experiment.table(
            [experiment.cell(blocks, model=n, quick=quick)[0] for n in names], "blocks"
        )
        rows = []
        for name in ("citeseer",) if quick else ("citeseer", "cora"):
            rows += experiment.cell(citations, corpus=name, quick=quick)
        experiment.table(rows, "citations")
