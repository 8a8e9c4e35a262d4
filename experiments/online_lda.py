"""Online Bayesian LDA on the kernels, beside the same algorithm in scikit-learn and gensim.

First step for step, and then each library's CPU time to a held-out perplexity. The split, the
priors and the scorer are those of `peers.py`. A peer keeps whichever setting scores best, which
favours it. Ours has its default settings, and its time is the whole `fit` call, once compiled.
"""

import time

import pandas as pd
import peer_libraries
from common import Experiment
from peers import TOPICS, perplexity, split
from same_steps import bayesian_lda, differences
from threadpoolctl import threadpool_limits

import citetopics as ct

ONLINE = {"learning_method": "online", "dtype": "float32"}
SETTINGS = {
    "scikit_learn": [ONLINE, ONLINE | {"batch_size": 256, "learning_decay": 0.51}],
    "gensim": [{"chunksize": 256, "offset": 16.0}, {"chunksize": 256, "offset": 2.0}],
}
PASSES = (1, 2, 4, 8, 15)


def step_for_step(corpus: str, steps: int) -> dict:
    return differences(split(corpus)[0].counts, TOPICS["LDA"], steps)


def ours(corpus: str, start: str, passes: int) -> dict:
    model, train = bayesian_lda(TOPICS["LDA"], peer_libraries.PSEUDO_COUNT), split(corpus)[0]
    ct.fit(model, ct.datasets.toy(), "online", max_iterations=1)  # Compiled, or loaded, here.
    started = time.process_time()
    fit = ct.fit(model, train, "online", start=start, max_iterations=passes, threads=1)
    seconds = time.process_time() - started
    topics = {"beta": fit.params["beta"]}
    return {"seconds": seconds, "perplexity": perplexity(corpus, "LDA", topics)}


def theirs(corpus: str, peer: str, settings: dict, marks: tuple[int, ...]) -> list[dict]:
    train = getattr(peer_libraries, peer)
    with threadpool_limits(1):
        found = train(split(corpus)[0].counts, TOPICS["LDA"], 0, marks, **settings)
    return [
        {"passes": passes, "seconds": seconds, "perplexity": perplexity(corpus, "LDA", params)}
        for passes, seconds, params in found
    ]


def sooner(own: pd.DataFrame, peers: pd.DataFrame) -> list[dict]:
    """For each peer, the time to its best perplexity, and ours to the same or better."""
    rows = []
    for _, best in peers.sort_values("perplexity").groupby(["corpus", "peer"]).head(1).iterrows():
        row = best.drop("marks").to_dict()
        for start, curve in own[own.corpus == best.corpus].groupby("start"):
            seconds = curve.seconds[curve.perplexity <= best.perplexity].min()
            row |= {f"{start}_seconds": seconds, f"{start}_times": best.seconds / seconds}
        rows.append(row)
    return rows


def main() -> None:
    experiment, steps, own, peers = Experiment(__file__, __doc__), [], [], []
    some = slice(1 if experiment.quick else None)
    real = ("cora", "associated_press")
    for corpus in real[some]:
        for number in (1, 4, 32)[some]:
            steps += experiment.cell(step_for_step, corpus=corpus, steps=number)
    for corpus in (*real, "simulated")[some]:
        for start in ("random", "spectral"):
            for passes in PASSES[some]:
                own += experiment.cell(ours, corpus=corpus, start=start, passes=passes)
        for peer, choices in SETTINGS.items():
            for settings in choices[some]:
                keys = {"peer": peer, "settings": settings, "marks": PASSES[some]}
                peers += experiment.cell(theirs, corpus=corpus, **keys)
    experiment.table(steps, "steps")
    experiment.table(sooner(experiment.table(own, "ours"), pd.DataFrame(peers)))


if __name__ == "__main__":
    main()
