"""citetopics beside tomotopy, scikit-learn and gensim: held-out quality against time.

Everyone gets one thread, the same split, alpha 0.1 and a pseudo-count of 0.01. Every library's
topics go through one scorer: see half of each held-out document, predict the rest. Each peer runs
several settings on the first seed and keeps whichever scored best on the test set, which favours
it; citetopics has its defaults. Our time is the whole `fit` call, once compiled; a peer's is its
training alone, with the corpus already in its own format.
"""

import time
from functools import cache

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import peer_libraries as peers
from common import Experiment
from matplotlib.ticker import FuncFormatter
from threadpoolctl import threadpool_limits

import citetopics as ct

TOPICS = {"LDA": 50, "CTM": 20}
COLOURS = {
    "citetopics online": "#0072B2",
    "citetopics cavi": "#56B4E9",
    "tomotopy": "#D55E00",
    "scikit-learn": "#009E73",
    "gensim": "#CC79A7",
}


@cache
def split(corpus: str) -> tuple[ct.Corpus, ct.Corpus]:
    whole = getattr(ct.datasets, corpus)()
    return ct.Corpus(whole.counts).split(seed=0, test_share=0.11)


def perplexity(corpus: str, model: str, params: dict) -> float:
    train, test = split(corpus)
    fit = ct.fit(
        getattr(ct, model)(TOPICS[model]), train, start=params, max_iterations=0, threads=1
    )
    return ct.evaluate(fit, test).perplexity["all"]


def ours(corpus: str, model: str, method: str, seed: int, quick: bool) -> list[dict]:
    train, chosen, rows = split(corpus)[0], getattr(ct, model)(TOPICS[model]), []
    ct.fit(chosen, train, method, max_iterations=1, threads=1)  # Compiled, or loaded, here.
    limits = (1, 2, 3, 4, 6, 10, None) if method == "online" else (20, 50, None)
    for limit in limits[:1] if quick else limits:
        started = time.perf_counter()
        fit = ct.fit(chosen, train, method, seed=seed, max_iterations=limit, threads=1)
        seconds = time.perf_counter() - started
        score = perplexity(corpus, model, fit.params)
        rows.append({"passes": limit or "default", "seconds": seconds, "perplexity": score})
    return rows


def theirs(
    corpus: str, model: str, library: str, setting: str, seed: int, quick: bool
) -> list[dict]:
    train, options = peers.SETTINGS[model][library][setting]
    marks = options["marks"][:1] if quick else options["marks"]
    with threadpool_limits(1):
        found = train(split(corpus)[0].counts, TOPICS[model], seed, **options | {"marks": marks})
    return [
        {"passes": passes, "seconds": seconds, "perplexity": perplexity(corpus, model, params)}
        for passes, seconds, params in found
    ]


def equal_sweeps(corpus: str, iterations: int, dtype: str) -> dict:
    """One batch iteration of 20 inner sweeps, both at the same precision."""
    train, marks = split(corpus)[0], tuple(range(1, iterations + 1))
    with threadpool_limits(1):
        found = peers.scikit_learn(
            train.counts, 50, 0, marks, max_doc_update_iter=20, mean_change_tol=0, dtype=dtype
        )
    fit = ct.fit(
        ct.LDA(50),
        train,
        inner_sweeps=20,
        dtype=dtype,
        max_iterations=iterations,
        tolerance=0,
        threads=1,
    )
    return {
        "peer_seconds": np.median(np.diff([0, *(seconds for _, seconds, _ in found)])),
        "our_seconds": fit.history.seconds.diff().median(),
    }


def summary(curves: pd.DataFrame) -> list[dict]:
    """For each peer, the time to its best perplexity, and ours to the same or better."""
    rows = []
    for (corpus, model, library), curve in curves.groupby(
        ["corpus", "model", "library"], sort=False
    ):
        if not library.startswith("citetopics"):
            best = curve.loc[curve.perplexity.idxmin()]
            own = curves[(curves.corpus == corpus) & (curves.model == model)]
            own = own[own.library.str.startswith("citetopics")]
            rows.append(
                {
                    "corpus": corpus,
                    "model": model,
                    "peer": f"{library}, {best.setting}, {best.passes} passes",
                    "peer_perplexity": best.perplexity,
                    "peer_seconds": best.seconds,
                    "our_seconds": own.seconds[own.perplexity <= best.perplexity].min(),
                    "our_best_perplexity": own.perplexity.min(),
                }
            )
    return rows


def plot(curves: pd.DataFrame) -> plt.Figure:
    panels = list(curves.groupby(["model", "corpus"], sort=False))
    figure, axes = plt.subplots(
        2, len(panels) // 2, figsize=(9, 6.5), layout="constrained", squeeze=False
    )
    for ax, ((model, corpus), panel) in zip(axes.T.flat, panels, strict=True):
        for (library, curve), marker in zip(
            panel.groupby("library", sort=False), "os^Dv", strict=False
        ):
            ax.errorbar(
                curve.seconds,
                curve.perplexity,
                curve.deviation,
                marker=marker,
                ms=4,
                color=COLOURS[library],
                label=library,
            )
        name = {"associated_press": "Associated Press", "cora": "Cora"}[corpus]
        ax.set(
            xscale="log",
            xlabel="seconds",
            ylabel="held-out perplexity",
            title=f"{model}, {TOPICS[model]} topics, {name}",
        )
        best = panel.groupby("library").perplexity.min()
        ax.set_ylim(0.97 * best.min(), 1.15 * best.max())
        ax.xaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}"))
    figure.legend(*axes[0, 0].get_legend_handles_labels(), loc="outside lower center", ncols=5)
    return figure


def main() -> None:
    experiment = Experiment(__file__, __doc__)
    quick, rows, sweeps = experiment.quick, [], []
    seeds = range(1 if quick else 3)
    for corpus in ("cora",) if quick else ("associated_press", "cora"):
        for dtype in ("float64", "float32"):
            sweeps += experiment.cell(
                equal_sweeps, corpus=corpus, iterations=1 if quick else 9, dtype=dtype
            )
        for model, libraries in peers.SETTINGS.items():
            keys = {"corpus": corpus, "model": model, "quick": quick}
            for method in ("online", "cavi"):
                for seed in seeds:
                    found = experiment.cell(ours, method=method, seed=seed, **keys)
                    rows += [
                        row | {"library": f"citetopics {method}", "setting": "defaults"}
                        for row in found
                    ]
            for library, settings in libraries.items():

                def run(
                    setting: str, seed: int, keys: dict = keys | {"library": library}
                ) -> list[dict]:
                    return experiment.cell(theirs, setting=setting, seed=seed, **keys)

                tried = list(settings)[:1] if quick else settings
                best = min(tried, key=lambda name: min(row["perplexity"] for row in run(name, 0)))
                rows += [row for seed in seeds for row in run(best, seed)]
    by = ["corpus", "model", "library", "setting", "passes"]
    curves = pd.DataFrame(rows).groupby(by, sort=False)
    curves = curves.agg(
        seconds=("seconds", "median"),
        perplexity=("perplexity", "mean"),
        deviation=("perplexity", "std"),
    )
    curves = experiment.table(curves.reset_index(), "curves")
    for row in sweeps:
        row |= {
            "model": "LDA",
            "peer": f"scikit-learn, an iteration of 20 sweeps in {row.pop('dtype')}",
        }
    table = pd.DataFrame(summary(curves) + sweeps).drop(columns="iterations")
    experiment.table(table.assign(times_faster=table.peer_seconds / table.our_seconds))
    plot(curves).savefig(experiment.path("", "png"), dpi=100)


if __name__ == "__main__":
    main()
