"""What mean-field loses against the posterior itself, in spread and in held-out fit.

Each corpus is drawn from the model with its priors, and every method is given those priors. The
posterior's 90% intervals then cover the true theta 90% of the time. "Mean-field" is the default
fit, whose topics are a point estimate, and "Bayesian mean-field" gives them a posterior.
"""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from common import Experiment, example
from scipy import optimize, special

import citetopics as ct

TOPICS, WORDS, LENGTH, ALPHA, ETA = 10, 1000, 80, 0.2, 0.1
TARGETS, LINKS, TEST = 100, 5, 1000
#: Documents, and how many corpora are drawn of that size.
SIZES = {200: 5, 600: 5, 2000: 3, 6000: 2, 20_000: 1}
COLOURS = {"Gibbs": "#000000", "mean-field": "#0072B2", "Bayesian mean-field": "#E69F00"}
#: The CTM's, with correlations of 0.5 among the first five topics and among the others.
SIGMA = 2 * (np.kron(np.eye(2), np.ones((5, 5))) + np.eye(TOPICS))


def drawn(model: str, documents: int, seed: int) -> tuple[ct.Corpus, ct.Corpus, dict]:
    generator, size = np.random.default_rng([documents, seed]), documents + TEST
    beta = generator.dirichlet(np.full(WORDS, ETA), TOPICS)
    theta = generator.dirichlet(np.full(TOPICS, ALPHA), size)
    if model == "CTM":
        theta = special.softmax(generator.multivariate_normal(np.zeros(TOPICS), SIGMA, size), 1)
    counts, links = generator.multinomial(LENGTH, theta @ beta), None
    if model == "LinkLDA":
        omega = generator.dirichlet(np.full(TARGETS, ETA), TOPICS)
        cited = generator.multinomial(LINKS, theta[:documents] @ omega)
        links = np.pad(cited, ((0, 0), (0, documents - TARGETS)))
    train, test = ct.Corpus(counts[:documents], links=links), ct.Corpus(counts[documents:])
    return train, test, {"beta": beta, "theta": theta[:documents]}


def model_named(name: str) -> ct.Model:
    if name == "CTM":
        return ct.CTM(TOPICS, sigma=SIGMA, fix=("mu", "sigma"), pseudo_count=ETA)
    return getattr(ct, name)(TOPICS, alpha=ALPHA, pseudo_count=ETA)


def run(model: str, documents: int, seed: int, limit: int | None) -> list[dict]:
    (train, test, truth), chosen = drawn(model, documents, seed), model_named(model)
    options = {"seed": seed, "max_iterations": limit, "threads": 1}
    fits = {"Gibbs": ct.fit(chosen, train, "gibbs", **options)}
    fits["mean-field"] = ct.fit(chosen, train, **options)
    if model == "LDA":
        bayesian = example("seeded")["make_model"](TOPICS, smoothing=ETA, alpha=ALPHA)
        fits["Bayesian mean-field"] = ct.fit(bayesian, train, **options)
    ideal = ct.fit(chosen, train, start={"beta": truth["beta"]}, max_iterations=0)
    best = ct.evaluate(ideal, test).perplexity["all"]
    rows = [{"method": name} | intervals(fit, truth) for name, fit in fits.items()]
    spread = rows[0]["spread"]
    for row, fit in zip(rows, fits.values(), strict=True):
        row["spread"] *= 100 / spread
        row["excess_perplexity"] = 100 * (ct.evaluate(fit, test).perplexity["all"] / best - 1)
    return rows


def intervals(fit: ct.Fit, truth: dict) -> dict:
    """Choosing cells by the fit's own estimate leaves the posterior's coverage at 90%."""
    order = optimize.linear_sum_assignment(-np.sqrt(truth["beta"]) @ np.sqrt(fit.params["beta"]).T)
    draws = fit.draws("theta")[0][..., order[1]]
    # These quantiles of a few draws have the right chance of holding one more.
    low, high = np.quantile(draws, [0.05, 0.95], axis=0, method="weibull")
    covered, mean = (low <= truth["theta"]) & (truth["theta"] <= high), draws.mean(0)
    return {
        "coverage": 100 * covered.mean(),
        "coverage_of_large": 100 * covered[mean > 0.1].mean(),
        "spread": np.sqrt(draws.var(0).mean()),
        "error": np.abs(mean - truth["theta"]).sum(1).mean() / 2,
    }


def plot(rows: pd.DataFrame) -> plt.Figure:
    figure, axes = plt.subplots(1, 3, figsize=(12, 3.8), layout="constrained")
    labels = {
        "coverage_of_large": "90% intervals that cover theta, %\n(shares estimated above 0.1)",
        "spread": "theta's standard deviation, % of Gibbs's",
        "excess_perplexity": "held-out perplexity above the truth's, %",
    }
    for ax, (measure, label) in zip(axes, labels.items(), strict=True):
        for method, own in rows.groupby("method", sort=False):
            sizes, colour = own.groupby("documents")[measure], COLOURS[method]
            ax.plot(sizes.mean(), "o-", color=colour, label=method, ms=4)
            band = sizes.min().index, sizes.min(), sizes.max()
            ax.fill_between(*band, color=colour, alpha=0.15, lw=0)
        ax.set(xscale="log", xlabel="training documents", ylabel=label)
        ax.set_xticks(list(SIZES), [f"{size:,}" for size in SIZES])
        ax.grid(alpha=0.25)
    axes[0].axhline(90, color="grey", ls=":")
    axes[2].set_yscale("log")
    axes[2].yaxis.set_major_formatter("{x:g}")
    axes[2].legend()
    return figure


if __name__ == "__main__":
    experiment = Experiment(__file__, __doc__)
    cases = [("LDA", size, seeds) for size, seeds in SIZES.items()]
    cases += [("LinkLDA", 600, 3), ("CTM", 600, 3)]
    limit = 20 if experiment.quick else None
    rows = pd.DataFrame(
        row
        for model, size, seeds in ([("LDA", 200, 1)] if experiment.quick else cases)
        for seed in range(seeds)
        for row in experiment.cell(run, model=model, documents=size, seed=seed, limit=limit)
    )
    plot(rows[rows.model == "LDA"]).savefig(experiment.path("", "png"), dpi=90)
    groups = rows.drop(columns=["seed", "limit"]).groupby(
        ["model", "documents", "method"], sort=False
    )
    ranges = {"least_coverage": groups.coverage.min(), "most_coverage": groups.coverage.max()}
    experiment.table(groups.mean().assign(corpora=groups.size(), **ranges).reset_index())
