"""SVI against coordinate ascent: every method on every model, from the same starts.

Ten topics on a split of pruned Citeseer, one thread. Seconds are the process's own, so a busy
machine changes them little. Gaps and agreement are measured from batch coordinate ascent with
the same start and seed. The random start has no warm-up, so no method is helped by another.
"""

import time
from dataclasses import replace
from functools import cache

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from common import Experiment, example

import citetopics as ct
from citetopics.fitting.running.stability import agreement

#: On the last, whose tables have Dirichlet posteriors, "online" is natural-gradient SVI.
MODELS = ("LDA", "LinkLDA", "LinkPLSALDA", "PairwiseLinkLDA", "CTM", "bayesian_link_lda")
STARTS = ("random", "default")
SVI = {"method": "svi"}
METHODS = {
    "batch, one sweep": {},
    "online": {"method": "online"},
    "svi, exact": SVI,
    "batch, paper schedule": {"schedule": "paper"},
    "derived": {"method": "derived"},
    "svi, exact, hybrid": SVI | {"hybrid": True},
    "svi, exact, batches of 200": SVI | {"batch_size": 200},
    "svi, stock": SVI | {"estimator": "stock"},
}
#: These get three seeds and a band in the plot. The others get the first seed.
MAIN = list(METHODS)[:3]
RATES = (0.01, 0.03, 0.1, 0.3, 1.0)
#: Derived updates visit every pair, and take quasi-Newton steps for the CTM, so they are cut short.
DERIVED_LIMITS = {"PairwiseLinkLDA": 12, "CTM": 100}
MEASURES = ["gap_percent", "seconds", "passes", "converged", "perplexity", "rkl", "agreement"]


@cache
def split() -> tuple[ct.Corpus, ct.Corpus]:
    return ct.datasets.citeseer().prune().split(seed=0)


def model_named(name: str, start: str) -> ct.Model:
    if not hasattr(ct, name):
        return example(name)["make_model"](10)
    cold = start == "random" and name in ("PairwiseLinkLDA", "CTM")
    return getattr(ct, name)(10, **({"warm_up": False} if cold else {}))


def options_of(model: str, method: str, start: str, limit: int | None) -> dict:
    cut = DERIVED_LIMITS.get(model) if method == "derived" else None
    first = {"start": "random"} if start == "random" else {}
    return METHODS[method] | first | {"threads": 1, "max_iterations": limit or cut}


@cache
def reference(model: str, start: str, seed: int, limit: int | None) -> ct.Fit:
    options = options_of(model, MAIN[0], start, limit)
    return ct.fit(model_named(model, start), split()[0], seed=seed, **options)


def run(
    model: str, method: str, start: str, seed: int, limit: int | None, rate: float | None = None
) -> dict:
    (train, test), chosen = split(), model_named(model, start)
    options = options_of(model, method, start, limit) | {"seed": seed, "learning_rate": rate}
    if seed == 0 and rate is None:  # Compiling, and torch's imports.
        ct.fit(chosen, ct.datasets.toy(), **options | {"max_iterations": 1})
    started = time.process_time()
    fit = ct.fit(chosen, train, **options)
    seconds, base = time.process_time() - started, reference(model, start, seed, limit)
    held_out, history = ct.evaluate(fit, test).loc["all"], fit.history
    history["seconds"] *= seconds / history.seconds.iloc[-1]
    return {
        "elbo": fit.elbo,
        "gap_percent": 100 * (fit.elbo / base.elbo - 1),
        "seconds": seconds,
        "passes": history.iteration.iloc[-1],
        "converged": fit.converged,
        "perplexity": held_out.perplexity,
        "rkl": held_out.get("rkl", np.nan),
        "agreement": agreement(fit.params["beta"], base.params["beta"]).mean(),
        "history": history.to_dict("list"),
    }


def memory(model: str, method: str) -> dict:
    """A few iterations reach the peak. It includes about half a gigabyte of imports."""
    ct.fit(model_named(model, "default"), split()[0], **options_of(model, method, "default", 3))
    return {}


def plot(rows: list[dict]) -> plt.Figure:
    table, blank = pd.DataFrame(rows), ct.fit(ct.LDA(2), ct.datasets.toy(), max_iterations=0)
    models = table.model.unique().tolist()
    size = (10, 0.5 + 2.3 * len(models))
    figure = plt.figure(figsize=size, layout="constrained")
    axes = figure.subplots(len(models), len(STARTS), squeeze=False)
    for (model, start), panel in table[table.method.isin(MAIN)].groupby(["model", "start"]):
        fits = [
            [
                replace(blank, history=pd.DataFrame(h), settings=blank.settings | {"label": method})
                for h in seeds.history
            ]
            for method, seeds in panel.groupby("method", sort=False)
        ]
        ax = axes[models.index(model), STARTS.index(start)]
        ct.explore.plot_convergence(fits, ax, gap=True)
        ax.set(title=f"{model}, {start} start", ylabel="")
        ax.get_legend().remove()
    figure.supylabel("gap to the best bound in the panel (nats)")
    figure.legend(*axes[0, 0].get_legend_handles_labels(), loc="outside lower center", ncols=3)
    return figure


def main() -> None:
    experiment = Experiment(__file__, __doc__)
    quick, limit = experiment.quick, 2 if experiment.quick else None
    cases = [
        {"model": model, "method": method}
        for model in (MODELS[2:3] if quick else MODELS)
        for method in (METHODS if hasattr(ct, model) else MAIN)
    ]
    rows = [
        experiment.cell(run, **case, start=start, seed=seed, limit=limit)[0]
        for start in STARTS
        for case in cases
        for seed in range(3 if case["method"] in MAIN and not quick else 1)
    ]
    plot(rows).savefig(experiment.path("", "png"), dpi=90)
    groups = pd.DataFrame(rows).groupby(["start", "model", "method"], sort=False)
    table = groups[["elbo", *MEASURES]].mean()
    table = table.assign(seeds=groups.size(), gap_deviation=groups.gap_percent.std())
    experiment.table(table.reset_index())
    largest = cases[:1] if quick else [c for c in cases if c["model"] == "PairwiseLinkLDA"]
    experiment.table([experiment.cell(memory, alone=True, **c)[0] for c in largest], "memory")
    keys = {"model": "LinkPLSALDA", "method": "svi, exact", "seed": 0, "limit": limit}
    rates = [
        experiment.cell(run, start=start, rate=rate, **keys)[0]
        for start in STARTS
        for rate in (RATES[:1] if quick else RATES)
    ]
    experiment.table(pd.DataFrame(rates)[["start", "rate", *MEASURES]], "rates")


if __name__ == "__main__":
    main()
