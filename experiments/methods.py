"""SVI against coordinate ascent: every method on every model, from the same starts.

Ten topics on a split of pruned Citeseer, one thread. Seconds are the process's own, so a busy
machine changes them little. Gaps and agreement are measured from default coordinate ascent with
the same seed.
"""

import time
from functools import cache

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from common import Experiment
from scipy.optimize import linear_sum_assignment

import citetopics as ct

MODELS = ("LDA", "LinkLDA", "LinkPLSALDA", "PairwiseLinkLDA", "CTM")
SVI = {"method": "svi"}
METHODS = {
    "cavi, one sweep": {},
    "cavi, paper schedule": {"schedule": "paper"},
    "online": {"method": "online"},
    "derived": {"method": "derived"},
    "svi, exact": SVI,
    "svi, stock": SVI | {"estimator": "stock"},
    "svi, exact, hybrid": SVI | {"hybrid": True},
    "svi, exact, batches of 200": SVI | {"batch_size": 200},
}
RATES = (0.01, 0.03, 0.1, 0.3, 1.0)
#: Derived updates visit every pair, and take quasi-Newton steps for the CTM, so they are cut short.
DERIVED_LIMITS = {"PairwiseLinkLDA": 12, "CTM": 100}
COLOURS = ("#0072B2", "#56B4E9", "#009E73", "#000000", "#D55E00", "#E69F00", "#CC79A7", "#999999")


@cache
def split() -> tuple[ct.Corpus, ct.Corpus]:
    return ct.datasets.citeseer().prune().split(seed=0)


@cache
def reference(model: str, seed: int, limit: int | None) -> ct.Fit:
    return ct.fit(getattr(ct, model)(10), split()[0], seed=seed, threads=1, max_iterations=limit)


def agreement(topics: np.ndarray, others: np.ndarray) -> float:
    """The probability that matched topics share, on average."""
    shared = np.minimum(topics[:, None], others).sum(-1)
    return shared[linear_sum_assignment(shared, maximize=True)].mean()


def options_of(model: str, method: str, limit: int | None) -> dict:
    cut = DERIVED_LIMITS.get(model) if method == "derived" else None
    return METHODS[method] | {"threads": 1, "max_iterations": limit or cut}


def run(model: str, method: str, seed: int, limit: int | None, rate: float | None = None) -> dict:
    (train, test), chosen = split(), getattr(ct, model)(10)
    options = options_of(model, method, limit) | {"seed": seed, "learning_rate": rate}
    if seed == 0 and rate is None:  # Compiling, and torch's imports.
        ct.fit(chosen, ct.datasets.toy(), **options | {"max_iterations": 1})
    started = time.process_time()
    fit = ct.fit(chosen, train, **options)
    seconds, base = time.process_time() - started, reference(model, seed, limit)
    held_out, history = ct.evaluate(fit, test).loc["all"], fit.history
    return {
        "gap_percent": 100 * (fit.elbo / base.elbo - 1),
        "seconds": seconds,
        "passes": history.iteration.iloc[-1],
        "converged": fit.converged,
        "perplexity": held_out.perplexity,
        "rkl": held_out.get("rkl", np.nan),
        "agreement": agreement(fit.params["beta"], base.params["beta"]),
        "curve": {
            "passes": history.iteration.tolist(),
            "seconds": (history.seconds * seconds / history.seconds.iloc[-1]).tolist(),
            "gap": (100 * (history.elbo / base.elbo - 1)).tolist(),
        },
    }


def memory(model: str, method: str) -> dict:
    """A few iterations reach the peak. It includes about half a gigabyte of imports."""
    ct.fit(getattr(ct, model)(10), split()[0], **options_of(model, method, 3))
    return {}


def plot(rows: list[dict]) -> plt.Figure:
    first = [row for row in rows if row["seed"] == 0]
    models = list(dict.fromkeys(row["model"] for row in first))
    figure, axes = plt.subplots(
        len(models),
        2,
        figsize=(9, 1 + 2.1 * len(models)),
        layout="constrained",
        squeeze=False,
        sharey="row",
    )
    for row in first:
        number, curve = list(METHODS).index(row["method"]), row["curve"]
        for ax, along in zip(axes[models.index(row["model"])], ("seconds", "passes"), strict=True):
            style = {
                "color": COLOURS[number],
                "linestyle": ":" if row["method"] == "derived" else "-",
            }
            ax.plot(curve[along][1:], curve["gap"][1:], label=row["method"], **style)
            ax.set(xscale="log", xlabel=along, ylim=(8, -1), title=row["model"])
    figure.supylabel("bound below that of one-sweep coordinate ascent, %")
    figure.legend(*axes[0, 0].get_legend_handles_labels(), loc="outside lower center", ncols=4)
    return figure


def main() -> None:
    experiment = Experiment(__file__, __doc__)
    quick, limit = experiment.quick, 2 if experiment.quick else None
    cases = [(model, method) for model in (MODELS[2:3] if quick else MODELS) for method in METHODS]
    rows = [
        row
        for seed in range(1 if quick else 3)
        for model, method in cases
        for row in experiment.cell(run, model=model, method=method, seed=seed, limit=limit)
    ]
    plot(rows).savefig(experiment.path("", "png"), dpi=90)
    measures = ["gap_percent", "seconds", "passes", "converged", "perplexity", "rkl", "agreement"]
    groups = pd.DataFrame(rows).groupby(["model", "method"], sort=False)
    table = groups[measures].mean().assign(gap_deviation=groups.gap_percent.std())
    for model, method in cases[:1] if quick else cases:
        peak = experiment.cell(memory, alone=True, model=model, method=method)[0]["peak_gb"]
        table.loc[(model, method), "peak_gb"] = peak
    experiment.table(table.reset_index())
    keys = {"model": "LinkPLSALDA", "seed": 0, "limit": limit}
    rates = [
        row
        for method in ("svi, exact", "svi, stock")
        for rate in (RATES[:1] if quick else RATES)
        for row in experiment.cell(run, method=method, rate=rate, **keys)
    ]
    experiment.table(pd.DataFrame(rates)[["method", "rate", *measures]], "rates")


if __name__ == "__main__":
    main()
