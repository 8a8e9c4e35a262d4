"""The gallery's models beside tomotopy's and gensim's: held-out quality and CPU time, one thread.

Both sides try a few settings, and keep the best on documents held out of the training set. Then
they train on all of it and meet the test set. Our time is the whole `fit` call, once compiled. A
peer's is its training alone, and a sampler's predictions are averaged over its states. Models that
no peer has are set beside our nearest built-in model.
"""

import time
from itertools import product

import gallery_peers as peers
import numpy as np
import pandas as pd
from common import NEAR, Experiment, example, grid, seconds_to
from gallery_tasks import PERIODS, SEED_WEIGHT, SEEDS, TOPICS, Guess, Task, task
from threadpoolctl import threadpool_limits

import citetopics as ct

SMOOTHING = (0.01, 0.1)
OURS = {
    "seeded": grid(alpha=(0.1, 0.3), smoothing=(0.1, 0.3)),
    "author_topic": grid(alpha=(0.1, 1.0), pseudo_count=(0.1, 0.5)),
    "supervised": grid(alpha=(0.1, 0.3), pseudo_count=(0.1, 0.3)),
    "structural": grid(pseudo_count=(0.1, 0.3)),
    "dynamic": grid(drift=(0.1, 0.3)),
    "pachinko": grid(groups=(5,), pseudo_count=(0.03, 0.1)),
    "stick_breaking": grid(num_topics=(100,), pseudo_count=(0.03, 0.1)),
}
THEIRS = {
    "seeded": grid(interval=(0, 10), eta=(0.01, 0.05, 0.1)),
    "author_topic": grid(alpha=(0.1, 1.0), eta=(0.1, 0.5), chunksize=(2000, 256)),
    "supervised": grid(variance=(1.0, 0.2, 0.05), eta=SMOOTHING),
    "structural": grid(sigma=(1.0, 5.0), eta=(0.03, 0.1)),
    "dynamic": grid(lr_a=(0.1, 0.5), phi_var=(1.0,)),
    "pachinko": grid(groups=(5,), interval=(1,), eta=(0.03, 0.1)),
    "stick_breaking": grid(initial_k=(100,), alpha=(0.1,), gamma=(1.0,), eta=(0.03, 0.1)),
}
FIXED = {
    "seeded": {"seeds": SEEDS, "weight": SEED_WEIGHT},
    "structural": {"columns": ("label",)},
    "dynamic": {"column": "period", "periods": PERIODS},
}
#: Each model without a peer, and the built-in one that it is set beside.
ALONE = {"background_words": "LDA", "relational": "PairwiseLinkLDA"}
#: Those that `method="gibbs"` takes. It gets the settings that were chosen for the default method.
SAMPLED = ("seeded", "author_topic", "pachinko")
#: Each side is tuned after one length of run, and meets the test set after several.
ITERATIONS, SHORTER, TUNING_SWEEPS, SWEEPS = 100, [3, 10, 30], 200, [80, 200, 400, 1000]


def timed_fit(model: ct.Model, train: ct.Corpus, **options: object) -> tuple[ct.Fit, float]:
    ct.fit(model, train, options.get("method"), max_iterations=1, threads=1)  # Compiled here.
    started = time.process_time()
    fit = ct.fit(model, train, threads=1, **options)
    return fit, time.process_time() - started


def ours(model: str, settings: dict, tuning: bool, seed: int, quick: bool) -> list[dict]:
    limits = [2] if quick else SHORTER[-1:] if tuning else [*SHORTER, ITERATIONS]
    return [our_run(model, settings, task(model, tuning, seed, quick), limit) for limit in limits]


def sampled(model: str, settings: dict, seed: int, quick: bool) -> list[dict]:
    work = task(model, False, seed, quick)
    return [our_run(model, settings, work, n, "gibbs") for n in ([2] if quick else (60, 300))]


def our_run(model: str, settings: dict, work: Task, limit: int, method: str | None = None) -> dict:
    module, seed = example(model), work.seed
    chosen = module["make_model"](**{"num_topics": TOPICS} | FIXED.get(model, {}) | settings)
    started = time.process_time()
    start = module["start"](chosen, work.train, settings["groups"]) if model == "pachinko" else None
    starting = time.process_time() - started
    options = {"method": method, "seed": seed, "start": start, "max_iterations": limit}
    fit, seconds = timed_fit(chosen, work.train, **options)
    seconds += starting
    topics = module["topics_by_period"](fit) if model == "dynamic" else fit.params["beta"]
    guess = Guess(fit.infer(work.observed).to_numpy(), topics)
    if model == "supervised":
        guess.response = fit.predict(work.whole, "response").to_numpy()
    scores = work.score(work.predictions(guess))
    return {"passes": fit.history.iteration.iloc[-1], "seconds": seconds} | scores


def theirs(model: str, settings: dict, tuning: bool, seed: int, quick: bool) -> list[dict]:
    work = task(model, tuning, seed, quick)
    marks = [10] if quick else [TUNING_SWEEPS] if tuning else SWEEPS
    with threadpool_limits(1):
        found = getattr(peers, model)(work, marks, **settings)
        return [{"passes": n, "seconds": s} | work.score(guesses) for n, s, guesses in found]


def without_peer(model: str, quick: bool, method: str | None = None) -> dict:
    corpus = ct.datasets.cora()
    linked = model in ("relational", "PairwiseLinkLDA")
    corpus = corpus.prune(4 if quick else 2) if linked else ct.Corpus(corpus.counts)
    train, test = corpus.split(seed=0)
    make = getattr(ct, model) if hasattr(ct, model) else example(model)["make_model"]
    fit, seconds = timed_fit(
        make(TOPICS), train, method=method, max_iterations=2 if quick else None
    )
    scores = ct.evaluate(fit, test).loc["all"]
    ending = {"passes": fit.history.iteration.iloc[-1], "converged": fit.converged}
    return ending | {"seconds": seconds, "perplexity": scores.perplexity, "rkl": scores.get("rkl")}


def loss(row: dict) -> float:
    """A model with a response is tuned to predict it."""
    return np.nan_to_num(-row["r_squared"] if "r_squared" in row else row["perplexity"], nan=np.inf)


def summary(rows: pd.DataFrame) -> list[dict]:
    """Each library's last perplexity, and its time to come near the peer's best."""
    found = []
    for model, panel in rows.groupby("model", sort=False):
        target = NEAR * panel[~panel.library.str.startswith("citetopics")].perplexity.min()
        for library, curve in panel.groupby("library", sort=False):
            last = curve.iloc[-1].filter(["passes", "seconds", "perplexity", "r_squared"])
            near = {"seconds_to_target": seconds_to(curve, target)}
            found.append({"model": model, "library": library, **last, **near})
    return found


def main() -> None:
    experiment, rows, tried = Experiment(__file__, __doc__), [], []
    quick = experiment.quick
    for model, (measure, grids) in product(OURS, ((ours, OURS), (theirs, THEIRS))):
        keys = {"model": model, "quick": quick}
        side = {"library": "gensim" if model == "author_topic" else "tomotopy"}
        side = {"library": "citetopics"} if measure is ours else side
        scores = [
            experiment.cell(measure, settings=settings, tuning=True, seed=0, **keys)[-1]
            for settings in grids[model][: 1 if quick else None]
        ]
        tried += [side | row for row in scores]
        best = min(scores, key=loss)["settings"]
        if not quick:
            found = experiment.cell(measure, settings=best, tuning=False, seed=0, **keys)
            rows += [side | row for row in found]
        if measure is ours and model in SAMPLED[: 1 if quick else None]:
            found = experiment.cell(sampled, settings=best, seed=0, **keys)
            rows += [{"library": "citetopics, gibbs"} | row for row in found]
    curves = pd.DataFrame(rows + tried * quick).drop(columns=["quick", "tuning"])
    experiment.table(pd.DataFrame(tried).drop(columns=["quick", "tuning"]), "tuning")
    experiment.table(summary(experiment.table(curves, "curves")))
    names = dict.fromkeys(name for pair in ALONE.items() for name in pair)
    alone = [experiment.cell(without_peer, model=name, quick=quick)[0] for name in names]
    for name in () if quick else ("background_words", "LDA"):
        alone += experiment.cell(without_peer, model=name, quick=quick, method="gibbs")
    experiment.table(pd.DataFrame(alone).drop(columns="quick"), "alone")


if __name__ == "__main__":
    main()
