"""Figures 4 and 5 of the CTM slides, ten-fold on Associated Press: held-out log probability against
the number of topics, and perplexity against the share of each article that is observed.

One script makes both because they share their costliest fits. The articles outside the folds are
never tested: they choose LDA's alpha, once for each point of each figure. Each model is fitted
under the paper's preset and with the defaults, and is compared with the LDA fitted the same way.
"""

from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np
import pandas as pd
from common import Experiment
from matplotlib.figure import Figure
from scipy import sparse

import citetopics as ct

FOLDS, FOLD_SIZE = 10, 200
TOPICS, FIGURE_5_TOPICS = (10, 25, 50, 100), 50
WAYS = {"preset": "The paper's preset", "defaults": "Defaults"}
#: Importance sampling is slow, so it takes only the first articles of a fold.
SAMPLED, DRAWS = 100, 1000
#: The first fold's first articles are sampled again, to show how far too few draws fall short.
CHECKED, MORE_DRAWS = 25, 20_000
ALPHAS = (0.05, 0.1, 0.2, 0.35, 0.5, 0.75, 1.0)
SHARES = (0.1, 0.3, 0.6, 0.9)
#: The plain CTM has the maximum-likelihood Sigma, to which the defaults add ten documents' worth
#: of the identity.
LDA, PLAIN, SHRUNK = "LDA, best alpha", "CTM", "CTM, shrinkage 0.5"
STYLES = {
    LDA: ("#000000", "o-"),
    PLAIN: ("#D55E00", "s-"),
    SHRUNK: ("#0072B2", "^-"),
}


@cache
def shuffled() -> sparse.csr_array:
    counts = ct.datasets.associated_press().counts
    return counts[np.random.default_rng(0).permutation(counts.shape[0])]


def fitted(chosen: ct.Model, way: str, train: ct.Corpus, seed: int) -> ct.Fit:
    if way == "defaults":
        return ct.fit(chosen, train, seed=seed, threads=1)
    fit = ct.fit(chosen, train, seed=seed, threads=1, preset="paper", backend="compiled")
    # The same parameters without the preset, under which new documents would take plain torch.
    return ct.fit(chosen, train, start=fit, max_iterations=0)


def fit_and_test(
    way: str, model: str, topics: int, alpha: float | None, fold: int, quick: bool
) -> tuple[ct.Fit, sparse.csr_array]:
    """The fold after the last is the articles that choose alpha."""
    counts = shuffled()
    held = np.minimum(np.arange(counts.shape[0]) // FOLD_SIZE, FOLDS) == fold
    train, test = counts[~held], counts[held]
    if quick:
        train, test = train[:20], test[:1]
    if model == LDA:
        chosen = ct.LDA(topics, alpha=alpha, pseudo_count=0.01)
    else:
        chosen = ct.CTM(topics, shrinkage=0.5 if model == SHRUNK else None, pseudo_count=0.01)
    return fitted(chosen, way, ct.Corpus(train), fold), test


def perplexities(fit: ct.Fit, test: sparse.csr_array, shares: list[float]) -> dict:
    tables = {share: ct.evaluate(fit, ct.Corpus(test), observed_share=share) for share in shares}
    return {str(share): table.perplexity["all"] for share, table in tables.items()}


def complete(shares: list[float], **keys: Any) -> dict:
    return perplexities(*fit_and_test(**keys), shares)


def measure(shares: list[float], **keys: Any) -> dict:
    fit, test = fit_and_test(**keys)

    def sampled(number: int, draws: int) -> pd.DataFrame:
        return ct.evaluate(
            fit, ct.Corpus(test[:number]), importance_samples=draws, by_document=True
        )

    found = sampled(SAMPLED, DRAWS)
    row = {
        "log_probability": found.log_probability.mean(),
        "ess_median": found.effective_samples.median(),
        "ess_tenth_percentile": found.effective_samples.quantile(0.1),
    }
    if keys["fold"] == 0:
        gain = sampled(CHECKED, MORE_DRAWS).log_probability - found.log_probability
        row["gain_from_more_draws"] = gain.mean()
    return row | perplexities(fit, test, shares)


def summary(rows: list[dict], along: str, value: str) -> pd.DataFrame:
    """Means over the folds, and each model's difference from LDA with its error over the folds."""
    table = pd.DataFrame(rows)
    pair = ["way", along, "fold"]
    baseline = table[table.model == LDA].set_index(pair)[value].rename("baseline")
    table["difference"] = table[value] - table.join(baseline, on=pair).baseline
    groups = table.drop(columns="fold").groupby(["way", along, "model"], sort=False)
    means = groups.mean()
    means["difference_error"], means["folds"] = groups.difference.sem(), groups.size()
    return means.reset_index().sort_values(["way", along], ascending=[False, True])


def plot(table: pd.DataFrame, along: str, value: str, labels: tuple[str, str, str]) -> Figure:
    figure = Figure((9, 7), layout="constrained")
    panels = figure.subplots(len(WAYS), 2, sharey="col")
    for (way, name), (left, right) in zip(WAYS.items(), panels, strict=True):
        for model, rows in table[table.way == way].groupby("model", sort=False):
            (colour, marks), at = STYLES[model], rows[along]
            left.plot(at, rows[value], marks, color=colour, label=model)
            right.errorbar(
                at, rows.difference, rows.difference_error, fmt=marks, color=colour, capsize=3
            )
        for axes, label in ((left, labels[1]), (right, "less LDA's, ± one standard error")):
            axes.set(title=name, xlabel=labels[0], ylabel=label, xticks=table[along].unique())
            axes.grid(alpha=0.25)
    figure.suptitle(labels[2])
    handles = panels[0, 0].get_legend_handles_labels()
    figure.legend(*handles, loc="outside lower center", ncols=3, frameon=False)
    return figure


def cross_validate(
    experiment: Experiment, way: str, topics: int, shares: list[float]
) -> tuple[list[dict], list[dict]]:
    """The rows of figure 4 at this number of topics, and those of figure 5."""
    quick, by_topics, by_share = experiment.quick, [], []

    def cell(model: str, alpha: float | None, fold: int, job: Callable = measure) -> dict:
        keys = {"way": way, "model": model, "topics": topics, "alpha": alpha, "fold": fold}
        return experiment.cell(job, **keys, shares=shares, quick=quick)[0]

    trials = [cell(LDA, alpha, FOLDS) for alpha in (ALPHAS[:2] if quick else ALPHAS)]
    by_alpha, unwanted = pd.DataFrame(trials).set_index("alpha"), {"quick", "shares"}
    for fold in range(1 if quick else FOLDS):
        for model in STYLES:
            row = cell(model, by_alpha.log_probability.idxmax() if model == LDA else None, fold)
            by_topics.append({k: row[k] for k in row if k not in {*unwanted, *map(str, shares)}})
            for share in shares:
                best = by_alpha[str(share)].idxmin() if model == LDA else None
                own = row if best == row["alpha"] else cell(LDA, best, fold, complete)
                keys = {"way": way, "share": share, "model": model, "alpha": best, "fold": fold}
                by_share.append(keys | {"perplexity": own[str(share)]})
    return by_topics, by_share


def main(experiment: Experiment) -> None:
    by_topics, by_share = [], []
    grid, partly_observed = ((3,), 3) if experiment.quick else (TOPICS, FIGURE_5_TOPICS)
    for topics in grid:
        for way in WAYS:
            shares = list(SHARES) if topics == partly_observed else []
            whole, partial = cross_validate(experiment, way, topics, shares)
            by_topics += whole
            by_share += partial

    table = experiment.table(summary(by_topics, "topics", "log_probability"), "topics")
    labels = "topics", "log probability (nats an article)", "Held-out articles: higher is better"
    plot(table, "topics", "log_probability", labels).savefig(experiment.path("topics", "png"))
    table = experiment.table(summary(by_share, "share", "perplexity"), "shares")
    title = f"Partly observed articles, {partly_observed} topics: lower is better"
    labels = "share of words observed", "perplexity of the other words", title
    plot(table, "share", "perplexity", labels).savefig(experiment.path("shares", "png"))


if __name__ == "__main__":
    main(Experiment(__file__, __doc__))
