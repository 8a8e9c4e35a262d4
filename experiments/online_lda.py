"""Online Bayesian LDA on the kernels, beside the same algorithm in scikit-learn and gensim.

First step for step, and then each library's CPU time to a held-out perplexity. The split and the
scorer are those of `peers.py`. All three get a prior of 0.1 on the topics, which that script finds
to suit the peers. A peer keeps whichever schedule does best on documents held out of the training
set. Ours has its default, and its time is the whole `fit` call, once compiled.
"""

import time
from functools import partial

import pandas as pd
import peer_libraries
from common import NEAR, Experiment, seconds_to
from peers import TOPICS, perplexity, split
from same_steps import bayesian_lda, differences
from threadpoolctl import threadpool_limits

import citetopics as ct

ONLINE = {"learning_method": "online", "dtype": "float32"}
SETTINGS = {
    "scikit_learn": [ONLINE, ONLINE | {"batch_size": 256, "learning_decay": 0.51}],
    "gensim": [{"chunksize": 256, "offset": 16.0}, {"chunksize": 256, "offset": 2.0}],
}
ETA, TRIAL, PASSES = 0.1, 4, (1, 2, 3, 4, 6, 8, 11, 15)


def step_for_step(corpus: str, steps: int) -> dict:
    return differences(split(corpus)[0].counts, TOPICS["LDA"], steps)


def ours(corpus: str, start: str, passes: int) -> dict:
    model, train = bayesian_lda(TOPICS["LDA"], ETA), split(corpus)[0]
    ct.fit(model, ct.datasets.toy(), "online", max_iterations=1)  # Compiled, or loaded, here.
    started = time.process_time()
    fit = ct.fit(model, train, "online", start=start, max_iterations=passes, threads=1)
    seconds = time.process_time() - started
    topics = {"beta": fit.params["beta"]}
    return {"seconds": seconds, "perplexity": perplexity(corpus, "LDA", topics)}


def theirs(corpus: str, peer: str, settings: dict, marks: list[int], tuning: bool) -> list[dict]:
    train, counts = getattr(peer_libraries, peer), split(corpus, tuning)[0].counts
    with threadpool_limits(1):
        found = train(counts, TOPICS["LDA"], 0, marks, ETA, **settings)
    return [
        {"passes": n, "seconds": seconds, "perplexity": perplexity(corpus, "LDA", params, tuning)}
        for n, seconds, params in found
    ]


def sooner(own: pd.DataFrame, peers: pd.DataFrame) -> list[dict]:
    """For each peer, its time to come near its own best perplexity, and ours to the same."""
    rows = []
    for (corpus, peer), curve in peers.groupby(["corpus", "peer"], sort=False):
        best = curve.perplexity.min()
        row = {"corpus": corpus, "peer": peer, "settings": curve.settings.iloc[0], "best": best}
        row["seconds"] = seconds_to(curve, NEAR * best)
        for start, mine in own[own.corpus == corpus].groupby("start"):
            row[f"{start}_times"] = row["seconds"] / seconds_to(mine, NEAR * best)
        rows.append(row)
    return rows


def main() -> None:
    experiment, steps, own, peers = Experiment(__file__, __doc__), [], [], []
    some = slice(1 if experiment.quick else None)
    for corpus in ("cora", "associated_press")[some]:
        for number in (1, 4, 32)[some]:
            steps += experiment.cell(step_for_step, corpus=corpus, steps=number)
        for start in ("random", "spectral"):
            for passes in (1, 2, 4, 8, 15)[some]:
                own += experiment.cell(ours, corpus=corpus, start=start, passes=passes)
        for peer, choices in SETTINGS.items():
            run = partial(experiment.cell, theirs, corpus=corpus, peer=peer)
            trials = (run(settings=each, marks=[TRIAL], tuning=True)[0] for each in choices)
            best = choices[0]
            if not experiment.quick:
                best = min(trials, key=lambda row: row["perplexity"])["settings"]
            peers += run(settings=best, marks=PASSES[some], tuning=False)
    experiment.table(steps, "steps")
    experiment.table(sooner(experiment.table(own, "ours"), pd.DataFrame(peers)))


if __name__ == "__main__":
    main()
