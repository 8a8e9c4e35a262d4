"""Proportions on a few hundred documents: the bound's own, and with each document left out.

The planted topics share the common words of a Zipf distribution, as the abstracts of one search
do. For real exports, set CITETOPICS_EXPORTS to a folder with a file or a folder for each search.
"""

import os
import time
import warnings
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from common import Experiment
from scipy import special
from scipy.optimize import linear_sum_assignment

import citetopics as ct
from citetopics.explore.correlations import ties

TOPICS, WORDS, LENGTH = 15, 4000, 90
MODELS = {model.NAME: model for model in (ct.LDA, ct.CTM, ct.LinkPLSALDA)}
CONCENTRATIONS = {"mixed": 0.2, "pure": 0.03}
#: The correlated topics, and the correlation and standard deviation of their logits.
PAIRS, CORRELATION, DEVIATION = [(0, 1), (2, 3), (4, 5)], 0.8, 4.0
#: In a trend, the first topic's mean share goes from 1 - this to 1 + this times the others'.
GROWTH = 0.8


def planted(kind: str, documents: int, seed: int) -> tuple[ct.Corpus, np.ndarray, np.ndarray]:
    """The corpus, its proportions and its topics."""
    generator, zipf = np.random.default_rng(seed), 1 / np.arange(1, WORDS + 1)
    own = generator.dirichlet(300 * zipf**0.5 / (zipf**0.5).sum(), TOPICS)
    beta, when = (zipf / zipf.sum() + own) / 2, np.linspace(-1, 1, documents)
    if kind == "correlated":
        sigma = np.eye(TOPICS)
        for pair in PAIRS:
            sigma[pair] = sigma[pair[::-1]] = CORRELATION
        logits = generator.multivariate_normal(np.zeros(TOPICS), DEVIATION**2 * sigma, documents)
        theta = special.softmax(logits, axis=1)
    elif kind == "trend":
        alphas = 0.1 * (1 + GROWTH * np.outer(when, np.eye(TOPICS)[0] - np.eye(TOPICS)[1]))
        theta = np.array([generator.dirichlet(alpha) for alpha in alphas])
    else:
        theta = generator.dirichlet(np.full(TOPICS, CONCENTRATIONS[kind]), documents)
    counts = generator.multinomial(LENGTH, theta @ beta)
    kept = (counts > 0).sum(0) >= 2
    return ct.Corpus(counts[:, kept], metadata={"x": when}), theta, beta[:, kept]


def likeness(fit: ct.Fit, beta: np.ndarray) -> np.ndarray:
    """Planted x fitted topics."""
    return np.sqrt(beta) @ np.sqrt(fit.params["beta"]).T


def both(fit: ct.Fit) -> dict[str, ct.Fit]:
    """As `leave_out=False` would have it, and as it is."""
    return {"bound": replace(fit, left_out=None), "left_out": fit}


def recovery(kind: str, documents: int, model: str, seed: int) -> dict:
    corpus, theta, beta = planted(kind, documents, seed)
    fit = ct.fit(MODELS[model](TOPICS), corpus, seed=seed, threads=1)
    match = linear_sum_assignment(-likeness(fit, beta))[1]
    row = {"true_largest": theta.max(1).mean(), "even_error": error(1 / TOPICS, theta)}
    for name, one in both(fit).items():
        shares = one.proportions.to_numpy()[:, match]
        row |= {f"{name}_largest": shares.max(1).mean(), f"{name}_error": error(shares, theta)}
    return row | {"ties": ties(fit).supported.sum(), "lasso": len(ct.explore.lasso_graph(fit))}


def error(shares: np.ndarray | float, theta: np.ndarray) -> float:
    """The mean total variation."""
    return np.abs(shares - theta).sum(1).mean() / 2


def cost(kind: str, documents: int, model: str) -> dict:
    """The least processor time of a few fits each way, taken in turn."""
    corpus, seconds = planted(kind, documents, 0)[0], {False: [], True: []}
    for leave_out in [False, True] * (3 if documents < 1000 else 1):
        started = time.process_time()
        ct.fit(MODELS[model](TOPICS), corpus, leave_out=leave_out, threads=1)
        seconds[leave_out].append(time.process_time() - started)
    return {"bound_seconds": min(seconds[False]), "left_out_seconds": min(seconds[True])}


def correlations(documents: int, model: str, seed: int) -> list[dict]:
    """A fit may make one topic of two that go together, and then no graph can join them."""
    corpus, _, beta = planted("correlated", documents, seed)
    fit, rows = ct.fit(MODELS[model](TOPICS), corpus, seed=seed, threads=1), []
    nearest = likeness(fit, beta).argmax(1)
    apart = {tuple(sorted(nearest[[a, b]])) for a, b in PAIRS if nearest[a] != nearest[b]}
    for name, one in both(fit).items():
        table = ties(one)
        drawn = set(zip(*table[table.supported][["topic", "neighbour"]].T.to_numpy(), strict=True))
        found = {"apart": len(apart), "drawn": len(drawn & apart), "others": len(drawn - apart)}
        rows.append({"proportions": name, "planted": len(PAIRS)} | found)
    return rows


def trend(documents: int, seed: int) -> list[dict]:
    """The slopes of the topic that grows and of the one that shrinks, and the flat ones'."""
    corpus, _, beta = planted("trend", documents, seed)
    fit, rows = ct.fit(ct.LDA(TOPICS), corpus, seed=seed, threads=1), []
    match = linear_sum_assignment(-likeness(fit, beta))[1]
    truth = GROWTH / TOPICS * (np.eye(TOPICS)[0] - np.eye(TOPICS)[1])
    for name, one in both(fit).items():
        lines = ct.explore.effects(one, "x", kind="linear").groupby("topic").first().loc[match]
        slopes, margins = lines.slope.to_numpy(), 1.96 * lines.slope_error.to_numpy()
        held = np.abs(slopes - truth) <= margins
        rows.append(
            {"proportions": name, "slope_found": (slopes[:2] / truth[:2]).mean()}
            | {"detected": (slopes * np.sign(truth) > margins)[:2].mean()}
            | {"trend_covered": held[:2].mean(), "flat_covered": held[2:].mean()}
        )
    return rows


def real(search: str, model: str, topics: int) -> dict:
    """A fifth of the papers are held out, with no copy in training."""
    path = Path(os.environ["CITETOPICS_EXPORTS"], search)
    with warnings.catch_warnings(action="ignore"):
        corpus = ct.read_corpus(sorted(path.iterdir()) if path.is_dir() else path)
    order = np.random.default_rng(0).permutation(np.flatnonzero(corpus.counts.sum(1)))
    test, train = (corpus.take(np.sort(rows)) for rows in np.split(order, [len(order) // 5]))
    fit = ct.fit(MODELS[model](topics), train, threads=1)
    row = {"papers": len(order), "held_out_largest": fit.infer(test).max(axis=1).mean()}
    for name, one in both(fit).items():
        row[f"{name}_largest"] = one.proportions[fit.training.lengths > 0].max(axis=1).mean()
    return row


if __name__ == "__main__":
    experiment = Experiment(__file__, __doc__)
    cell, quick = experiment.cell, experiment.quick
    sizes, seeds = ((100,), range(1)) if quick else ((400, 4000), range(5))
    cases = [
        {"documents": documents, "kind": kind, "model": model}
        for documents in sizes
        for kind in (["pure"] if quick else CONCENTRATIONS)
        for model in ("lda", "ctm")
    ]

    def summary(rows: list[dict], by: list[str], how: str, part: str) -> None:
        table = pd.DataFrame(rows).drop(columns="seed").groupby(by, sort=False).agg(how)
        experiment.table(table.round(3).reset_index(), part)

    rows = [row for case in cases for seed in seeds for row in cell(recovery, **case, seed=seed)]
    summary(rows, list(cases[0]), "mean", "")
    experiment.table(
        [row for case in cases[: 1 if quick else None] for row in cell(cost, **case)], "cost"
    )
    rows = [
        row
        for model in ("lda", "ctm")
        for seed in seeds
        for row in cell(correlations, documents=sizes[0], model=model, seed=seed)
    ]
    summary(rows, ["documents", "model", "proportions"], "sum", "ties")
    many = range(4 * len(seeds) - 3 * quick)
    rows = [row for seed in many for row in cell(trend, documents=sizes[0], seed=seed)]
    summary(rows, ["documents", "proportions"], "mean", "trend")
    if "CITETOPICS_EXPORTS" in os.environ and not quick:
        names = sorted(os.listdir(os.environ["CITETOPICS_EXPORTS"]))
        cases = [
            {"search": n, "model": m, "topics": k} for n in names for m in MODELS for k in (10, 20)
        ]
        experiment.table([row for case in cases for row in cell(real, **case)], "real")
