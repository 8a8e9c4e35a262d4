"""SVI against coordinate ascent: 50 topics, from the same starts, on one thread.

Seconds are the process's own. Gaps and agreement are measured from batch coordinate ascent with
the same seed.
"""

import time
from dataclasses import replace
from functools import cache

import matplotlib.pyplot as plt
import pandas as pd
from common import Experiment, grid

import citetopics as ct
from citetopics.fitting.running.stability import agreement

CORPORA = {"cora": "Cora", "associated_press": "Associated Press"}
SEEDS = 3
CASES = [(corpus, model) for model in ("LDA", "CTM") for corpus in CORPORA]
CASES += [("cora", model) for model in ("LinkLDA", "LinkPLSALDA", "PairwiseLinkLDA")]
METHODS = {
    "cavi": {},
    "online": {"method": "online"},
    "svi, hybrid": {"method": "svi", "hybrid": True},
    "svi": {"method": "svi"},
}
RATES = (0.01, 0.03, 0.1, 0.3, 1.0)
MEASURES = ["gap_percent", "seconds", "passes", "converged", "agreement", "perplexity", "rkl"]


@cache
def split(corpus: str) -> tuple[ct.Corpus, ct.Corpus]:
    whole = getattr(ct.datasets, corpus)()
    if corpus == "citeseer":
        return whole.prune().split(seed=0)
    return whole.split(seed=0) if whole.num_links else whole.split(seed=0, test_share=0.11)


def fitted(corpus: str, model: str, topics: int, seed: int, limit: int | None, **options) -> ct.Fit:
    options |= {"seed": seed, "threads": 1, "max_iterations": limit, "leave_out": False}
    return ct.fit(getattr(ct, model)(topics), split(corpus)[0], **options)


reference = cache(fitted)


def run(corpus: str, model: str, method: str, seed: int, limit: int | None) -> dict:
    keys = corpus, model, 50 if limit is None else 3, seed, limit
    # This compiles or loads the kernels.
    ct.fit(getattr(ct, model)(2), ct.datasets.toy(), max_iterations=1, **METHODS[method])
    started = time.process_time()
    fit = fitted(*keys, **METHODS[method]) if METHODS[method] else reference(*keys)
    seconds, base, history = time.process_time() - started, reference(*keys), fit.history
    history["seconds"] *= seconds / history.seconds.iloc[-1]
    held_out = ct.evaluate(fit, split(corpus)[1]).loc["all"]
    return {
        "gap_percent": 100 * (fit.elbo / base.elbo - 1),
        "seconds": seconds,
        "passes": history.iteration.iloc[-1],
        "converged": fit.converged,
        "agreement": agreement(fit.params["beta"], base.params["beta"]).mean(),
        "perplexity": held_out["perplexity"],
        "rkl": held_out.get("rkl", float("nan")),
        "history": history.to_dict("list"),
    }


def learning_rate(rate: float, start: str, limit: int | None) -> dict:
    keys = "citeseer", "LinkPLSALDA", 10, 0, limit
    fit = fitted(*keys, method="svi", learning_rate=rate, start=start)
    gap = 100 * (fit.elbo / reference(*keys, start=start).elbo - 1)
    return {"gap_percent": gap, "passes": fit.history.iteration.iloc[-1]}


def plot(table: pd.DataFrame) -> plt.Figure:
    blank = ct.fit(ct.LDA(2), ct.datasets.toy(), max_iterations=0)
    panels = table.groupby(["corpus", "model"], sort=False)
    rows = -(-len(panels) // 2)
    figure = plt.figure(figsize=(10, 0.5 + 2.3 * rows), layout="constrained")
    for number, ((corpus, model), panel) in enumerate(panels):
        fits = [
            [
                replace(blank, history=pd.DataFrame(h), settings=blank.settings | {"label": method})
                for h in seeds.history
            ]
            for method, seeds in panel.groupby("method", sort=False)
        ]
        ax = ct.explore.plot_convergence(fits, figure.add_subplot(rows, 2, number + 1), gap=True)
        ax.set(title=f"{model}, {CORPORA[corpus]}", ylabel="")
        ax.get_legend().remove()
    figure.supylabel("gap to the best bound in the panel (nats)")
    lines = figure.axes[0].get_legend_handles_labels()[0]
    figure.legend(lines, list(METHODS), loc="outside lower center", ncols=len(METHODS))
    return figure


def main() -> None:
    experiment = Experiment(__file__, __doc__)
    quick, limit = experiment.quick, 2 if experiment.quick else None
    rows = [
        experiment.cell(run, corpus=corpus, model=model, method=method, seed=seed, limit=limit)[0]
        for corpus, model in (CASES[-2:-1] if quick else CASES)
        for seed in range(1 if quick else SEEDS)
        for method in METHODS
    ]
    plot(pd.DataFrame(rows)).savefig(experiment.path("", "png"), dpi=90)
    groups = pd.DataFrame(rows).groupby(["corpus", "model", "method"], sort=False)
    spreads = groups[["gap_percent", "perplexity"]].std().add_suffix("_deviation")
    experiment.table(
        groups[MEASURES].mean().join(spreads).assign(seeds=groups.size()).reset_index()
    )
    rates = grid(start=("random", "spectral"), rate=RATES[:1] if quick else RATES)
    experiment.table([experiment.cell(learning_rate, limit=limit, **x)[0] for x in rates], "rates")


if __name__ == "__main__":
    main()
