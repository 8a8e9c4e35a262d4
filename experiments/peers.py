"""citetopics beside tomotopy, scikit-learn and gensim: held-out quality against time.

Everyone gets one thread and the same split. We keep our defaults, or learn our priors. A peer tries
several priors and settings, and keeps the best on documents held out of the training set. A
sampler's topics are averaged over the second half of its sweeps. Every library's topics go through
one scorer: see half of each held-out document, predict the rest. Seconds are CPU time. Ours are the
whole `fit` call with its start, once compiled; a peer's are its training alone, with the corpus
already in its own format.
"""

import time
import warnings
from functools import cache, partial
from typing import NamedTuple

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import peer_libraries as peers
from common import NEAR, Experiment, seconds_to
from threadpoolctl import threadpool_limits

import citetopics as ct

TOPICS = {"LDA": 50, "CTM": 20}
CORPORA = {"associated_press": "Associated Press", "cora": "Cora", "citeseer": "Citeseer"}
LEARNED = {"alpha": [peers.ALPHA] * TOPICS["LDA"], "estimate_alpha": True, "pseudo_count": "auto"}


class Ours(NamedTuple):
    """`limits` are the passes of separate fits, where None is the method's own end."""

    method: str
    limits: tuple[int | None, ...]
    start: str = "spectral"
    priors: dict | None = None
    seeds: int = 1


OURS = {
    "LDA": {
        "gibbs, learned priors": Ours(
            "gibbs", (20, 40, 100, 200, 300, None), priors=LEARNED, seeds=3
        ),
        "gibbs": Ours("gibbs", (None,)),
        "cavi": Ours("cavi", (5, 20, None), seeds=3),
        "cavi, learned pseudo-count": Ours("cavi", (None,), priors={"pseudo_count": "auto"}),
        "cavi, random start": Ours("cavi", (None,), "random"),
        "online": Ours("online", (1, 3, None)),
        "online, random start": Ours("online", (1, 2, 5, None), "random"),
    },
    "CTM": {
        "cavi": Ours("cavi", (5, None)),
        "online": Ours("online", (1, 2, None)),
        "online, random start": Ours("online", (1, 2, 5, None), "random"),
    },
}
STYLES = {
    "gibbs, learned priors": ("#000000", "s-"),
    "gibbs": ("#999999", "s-"),
    "cavi": ("#56B4E9", "s-"),
    "cavi, learned pseudo-count": ("#56B4E9", "*"),
    "cavi, random start": ("#56B4E9", "o"),
    "online": ("#0072B2", "s-"),
    "online, random start": ("#0072B2", "o:"),
    "tomotopy, tuned": ("#D55E00", "^-"),
    "tomotopy, our priors": ("#E69F00", "^-"),
    "scikit-learn": ("#009E73", "D-"),
    "gensim": ("#CC79A7", "v-"),
}


@cache
def split(corpus: str, tuning: bool = False) -> tuple[ct.Corpus, ct.Corpus]:
    """For tuning, the training documents are split again."""
    if tuning:
        return split(corpus)[0].split(seed=1, test_share=0.11)
    return ct.Corpus(getattr(ct.datasets, corpus)().counts).split(seed=0, test_share=0.11)


def perplexity(corpus: str, model: str, params: dict, tuning: bool = False) -> float:
    """The one scorer. It takes a library's topics and prior, and infers new documents itself."""
    train, test = split(corpus, tuning)
    prior = {"alpha": params["alpha"]} if "alpha" in params else {}
    chosen = getattr(ct, model)(TOPICS[model], **prior)
    start = {name: params[name] for name in ("beta", "mu", "sigma") if name in params}
    fit = ct.fit(chosen, train, start=start, max_iterations=0, leave_out=False, threads=1)
    return ct.evaluate(fit, test).perplexity["all"]


def ours(corpus: str, model: str, library: str, seed: int, quick: bool) -> list[dict]:
    (method, limits, start, priors, _), rows = OURS[model][library], []
    train, chosen = split(corpus)[0], getattr(ct, model)(TOPICS[model], **priors or {})
    _compile(model, library)
    for limit in (1,) if quick else limits:
        started = time.process_time()
        fit = ct.fit(chosen, train, method, seed=seed, start=start, max_iterations=limit, threads=1)
        seconds = time.process_time() - started
        score = perplexity(corpus, model, fit.params)
        rows.append({"passes": limit or "default", "seconds": seconds, "perplexity": score})
    return rows


@cache
def _compile(model: str, library: str) -> None:
    method, _, _, priors, _ = OURS[model][library]
    chosen = getattr(ct, model)(TOPICS[model], **priors or {})
    with warnings.catch_warnings(action="ignore"):
        ct.fit(chosen, ct.datasets.toy(), method, max_iterations=20)


def theirs(
    corpus: str, model: str, library: str, settings: dict, marks: list[int], seed: int, tuning: bool
) -> list[dict]:
    train, counts = peers.PEERS[model][library].train, split(corpus, tuning)[0].counts
    with threadpool_limits(1):
        found = train(counts, TOPICS[model], seed, marks, **settings)
    return [
        {"passes": n, "seconds": seconds, "perplexity": perplexity(corpus, model, params, tuning)}
        for n, seconds, params in found
    ]


def peer_curves(experiment: Experiment, corpus: str, model: str, library: str) -> list[dict]:
    """Its trials, and then its runs with the best settings. A sampler of LDA gets three seeds."""
    peer, quick = peers.PEERS[model][library], experiment.quick
    run = partial(experiment.cell, theirs, corpus=corpus, model=model, library=library)
    best, trials = peer.settings[0], []
    if len(peer.settings) > 1 and not quick:
        for settings in peer.settings:
            trials += run(settings=settings, marks=[peer.trial], seed=0, tuning=True)
        best = min(trials, key=lambda row: row["perplexity"])["settings"]
    seeds = 3 if model == "LDA" and peer.train is peers.gibbs and not quick else 1
    marks = [1] if quick else peer.marks
    runs = (run(settings=best, marks=marks, seed=seed, tuning=False) for seed in range(seeds))
    return trials + [row for rows in runs for row in rows]


def equal_sweeps(corpus: str, iterations: int, dtype: str) -> dict:
    """One batch iteration of 20 inner sweeps, both at the same precision."""
    train, marks = split(corpus)[0], tuple(range(1, iterations + 1))
    with threadpool_limits(1):
        found = peers.scikit_learn(
            train.counts, 50, 0, marks, 0.01, max_doc_update_iter=20, mean_change_tol=0, dtype=dtype
        )
    clock = []
    ct.fit(
        ct.LDA(50),
        train,
        inner_sweeps=20,
        dtype=dtype,
        max_iterations=iterations,
        tolerance=0,
        callback=lambda _: clock.append(time.process_time()),
        threads=1,
    )
    return {
        "peer_seconds": np.median(np.diff([0, *(seconds for _, seconds, _ in found)])),
        "our_seconds": np.median(np.diff(clock)),
    }


def summary(curves: pd.DataFrame) -> list[dict]:
    """For each peer, its time to come near its own best perplexity, and ours to the same."""
    rows = []
    for (corpus, model), panel in curves.groupby(["corpus", "model"], sort=False):
        libraries = dict(list(panel.groupby("library", sort=False)))
        own = [name for name in libraries if name in OURS[model]]
        for peer in (name for name in libraries if name not in own):
            curve = libraries[peer]
            best, target = curve.perplexity.min(), NEAR * curve.perplexity.min()
            row = {"corpus": corpus, "model": model, "peer": peer, "best": best}
            row["seconds"] = seconds = seconds_to(curve, target)
            sooner = {name: seconds / seconds_to(libraries[name], target) for name in own}
            rows.append(row | sooner)
    return rows


def plot(curves: pd.DataFrame) -> plt.Figure:
    figure, axes = plt.subplots(2, len(CORPORA), figsize=(12, 6.5), layout="constrained")
    panels = list(curves.groupby(["model", "corpus"]))
    for (model, corpus), panel in panels:
        ax = axes[list(TOPICS).index(model), list(CORPORA).index(corpus)]
        for library, curve in panel.groupby("library", sort=False):
            (colour, marks), points = STYLES[library], (curve.seconds, curve.perplexity)
            face = "white" if "random" in library else colour
            style = {"fmt": marks, "ms": 4, "color": colour, "mfc": face, "label": library}
            ax.errorbar(*points, curve.deviation.fillna(0), **style)
        title = f"{model}, {TOPICS[model]} topics, {CORPORA[corpus]}"
        ax.set(xscale="log", xlabel="CPU seconds", ylabel="held-out perplexity", title=title)
        best = panel.groupby("library").perplexity.min()
        ax.set_ylim(0.97 * best.min(), 1.1 * best.max())
        ax.xaxis.set_major_formatter("{x:g}")
    for ax in axes.flat:
        ax.set_axis_off() if not ax.lines else ax.grid(alpha=0.25)
    first = next(ax for ax in axes.flat if ax.lines)
    axes[-1, -1].legend(*first.get_legend_handles_labels(), loc="center", frameon=False)
    return figure


def contest(experiment: Experiment, corpus: str, model: str) -> list[dict]:
    quick, rows = experiment.quick, []
    keys = {"corpus": corpus, "model": model, "quick": quick}
    for library, own in OURS[model].items():
        if quick and own.priors and own.method != "gibbs":
            continue  # Its trials are whole fits.
        for seed in range(1 if quick else own.seeds):
            rows += experiment.cell(ours, library=library, seed=seed, **keys)
    for library in peers.PEERS[model]:
        rows += peer_curves(experiment, corpus, model, library)
    return rows


def main() -> None:
    experiment = Experiment(__file__, __doc__)
    corpora = ["cora"] if experiment.quick else list(CORPORA)
    cases = [(corpus, "LDA") for corpus in corpora] + [(corpus, "CTM") for corpus in corpora[:2]]
    rows = pd.DataFrame(row for case in cases for row in contest(experiment, *case))
    rows["settings"], trials = rows.settings.fillna("").map(str), rows.tuning.eq(True)
    columns = ["corpus", "model", "library", "settings", "passes"]
    experiment.table(rows.loc[trials, [*columns, "perplexity"]], "tuning")
    curves = (
        rows[~trials]
        .groupby(columns, sort=False)
        .agg(
            seconds=("seconds", "median"),
            perplexity=("perplexity", "mean"),
            deviation=("perplexity", "std"),
        )
    )
    curves = experiment.table(curves.reset_index(), "curves")
    experiment.table(summary(curves))
    plot(curves).savefig(experiment.path("", "png"), dpi=90)
    iterations = 1 if experiment.quick else 5
    sweeps = pd.DataFrame(
        experiment.cell(equal_sweeps, corpus=corpus, iterations=iterations, dtype=dtype)[0]
        for corpus in corpora[:2]
        for dtype in ("float64", "float32")
    )
    experiment.table(sweeps.assign(times=sweeps.peer_seconds / sweeps.our_seconds), "sweeps")


if __name__ == "__main__":
    main()
