"""A Gibbs sweep's CPU time on one thread: ours against tomotopy's, and a user's story against the
built-in model of the same size.

Every run starts at random with fixed priors, and is timed from sweep 20 to sweep 100. Ours includes
its averaging, its draws and its log joint. The two sides take turns, and each keeps its least time.
"""

import time
from collections.abc import Callable
from functools import partial

import peer_libraries
import pyro
import pyro.distributions as dist
import torch
from common import Experiment

import citetopics as ct

STORIES = ("LDA", "LinkLDA", "LinkPLSALDA", "textbook LDA")


def textbook(data: ct.Data) -> None:
    prior = torch.full((data.num_words,), peer_libraries.PSEUDO_COUNT)
    with pyro.plate("topics", data.num_topics):
        beta = pyro.sample("beta", dist.Dirichlet(prior))
    with data.plate("documents"):
        theta = pyro.sample("theta", dist.Dirichlet(data.alpha))
    with data.plate("words") as words:
        z = pyro.sample("z", dist.Categorical(theta[words.doc]))
        pyro.sample("word", dist.Categorical(beta[z]), obs=words.value)


def ours(model: ct.Model, corpus: ct.Corpus, first: int, last: int) -> float:
    clock = {}

    def note(progress: object) -> None:
        clock[progress.iteration] = time.process_time()

    ct.fit(model, corpus, "gibbs", start="random", max_iterations=last, threads=1, callback=note)
    return clock[last] - clock[first]


def tomotopy(topics: int, corpus: ct.Corpus, first: int, last: int) -> float:
    prior = peer_libraries.PSEUDO_COUNT
    model = peer_libraries.sampler(corpus.counts, topics, 0, prior, optim_interval=0)
    model.train(first, workers=1)
    started = time.process_time()
    model.train(last - first, workers=1)
    return time.process_time() - started


def in_turn(runs: dict[str, Callable], corpus: ct.Corpus, quick: bool) -> dict:
    """Milliseconds a sweep, and the first's over the second's."""
    first, last, turns = (10, 20, 1) if quick else (20, 100, 2)
    seconds = [[run(corpus, first, last) for run in runs.values()] for _ in range(turns)]
    least = [1000 * min(times) / (last - first) for times in zip(*seconds, strict=True)]
    return dict(zip(runs, least, strict=True)) | {"ratio": least[0] / least[1]}


def against_tomotopy(corpus: str, topics: int, quick: bool) -> dict:
    runs = {"ours": partial(ours, ct.LDA(topics)), "tomotopy": partial(tomotopy, topics)}
    return in_turn(runs, ct.Corpus(getattr(ct.datasets, corpus)().counts), quick)


def against_built_in(story: str, topics: int, quick: bool) -> dict:
    built_in = getattr(ct, story.removeprefix("textbook "))(topics)
    function = textbook if story.startswith("textbook") else built_in.model
    own = ct.Model(function, num_topics=topics, cited_text=story == "LinkPLSALDA", name="own")
    runs = {"own": partial(ours, own), "built_in": partial(ours, built_in)}
    return in_turn(runs, ct.datasets.cora(), quick)


if __name__ == "__main__":
    experiment = Experiment(__file__, __doc__)
    quick, some = experiment.quick, slice(1 if experiment.quick else None)
    experiment.table(
        experiment.cell(against_tomotopy, corpus=corpus, topics=topics, quick=quick)[0]
        for corpus in ("cora", "associated_press")[some]
        for topics in (20, 50, 200)[some]
    )
    own = (
        experiment.cell(against_built_in, story=s, topics=50, quick=quick) for s in STORIES[some]
    )
    experiment.table((row for (row,) in own), "own")
