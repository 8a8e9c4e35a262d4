"""What a step of SVI costs beside an iteration of coordinate ascent, with 50 topics on one thread.

Each method runs in a process of its own, for its peak memory. Associated Press has no citations,
so each article is given three at random for the models that need them.
"""

import time
from functools import cache

import numpy as np
import pandas as pd
import pyro
from common import Experiment, grid
from pyro.infer import SVI, TraceEnum_ELBO
from scipy import sparse
from simulated import simulated

import citetopics as ct
from citetopics.data.spectral import spectral_topics
from citetopics.utils.processes import ProcessGroup

MODELS = ("LDA", "LinkLDA", "LinkPLSALDA", "PairwiseLinkLDA", "CTM")
METHODS = {
    "cavi": {"method": "cavi"},
    "hybrid": {"method": "svi", "hybrid": True},
    "pure": {"method": "svi"},
}


@cache
def corpus_named(name: str) -> ct.Corpus:
    corpus = getattr(ct.datasets, name)()
    if corpus.num_links:
        return corpus
    citing = np.arange(1, len(corpus)).repeat(3)
    cited = np.random.default_rng(0).integers(citing)
    links = sparse.coo_array((np.ones(len(citing), int), (citing, cited)), (len(corpus),) * 2)
    return ct.Corpus(corpus.counts, links=links)


def seconds_a_pass(model: ct.Model, corpus: ct.Corpus, passes: int, **options: object) -> float:
    """Over the later passes, with the history that the method keeps."""
    marks = {}
    options = {"max_iterations": 2 * passes, "tolerance": 0, "threads": 1} | options
    ct.fit(
        *(model, corpus),
        **options,
        start="random",
        leave_out=False,
        callback=lambda row: marks.update({row.iteration: time.process_time()}),
    )
    first = max(iteration for iteration in marks if iteration <= passes)
    return (marks[2 * passes] - marks[first]) / (2 * passes - first)


def step(corpus: str, model: str, method: str, passes: int) -> dict:
    cold = {"warm_up": False} if model in ("PairwiseLinkLDA", "CTM") else {}
    chosen = getattr(ct, model)(50, **cold)
    return {"ms": 1e3 * seconds_a_pass(chosen, corpus_named(corpus), passes, **METHODS[method])}


def plain_loop(corpus: str, loss: str, steps: int) -> dict:
    """LDA in a loop of the user's own, with Pyro's Adam."""
    model = ct.LDA(50)
    data = model.prepare(corpus_named(corpus), start="random")
    losses = {
        "TraceEnum_ELBO": TraceEnum_ELBO(max_plate_nesting=1),
        "ExactELBO, torch": ct.ExactELBO("torch"),
        "ExactELBO": ct.ExactELBO(),
    }
    with pyro.get_param_store().scope(), pyro.validation_enabled(False):
        svi = SVI(
            model.model, model.guide, pyro.optim.Adam({"lr": 0.1, "fused": True}), losses[loss]
        )
        svi.step(data)
        started = time.process_time()
        for _ in range(steps):
            svi.step(data)
    return {"ms": 1e3 * (time.process_time() - started) / steps}


def minibatches(documents: int) -> dict:
    corpus, started = simulated(documents, 20_000, 100, 50), time.process_time()
    options = {"hybrid": True, "batch_size": documents // 10, "max_iterations": 2, "threads": 1}
    fit = ct.fit(ct.LDA(50), corpus, "svi", **options)
    gain = (fit.elbo - fit.history.elbo[0]) / corpus.counts.sum()
    return {"seconds": time.process_time() - started, "nats_gained_a_word": gain}


def start(documents: int, topics: int) -> dict:
    counts = simulated(documents, 20_000, 100, 50).counts
    even, started = np.full((topics, counts.shape[1]), 1 / counts.shape[1]), time.process_time()
    spectral_topics(counts, even, 0, ProcessGroup())
    return {"seconds": time.process_time() - started}


def main() -> None:
    experiment = Experiment(__file__, __doc__)
    quick = experiment.quick
    corpora = ("toy",) if quick else ("associated_press", "cora")
    cases = grid(corpus=corpora, model=MODELS[:1] if quick else MODELS, method=tuple(METHODS))
    rows = [experiment.cell(step, alone=not quick, passes=10, **case)[0] for case in cases]
    table = pd.DataFrame(rows).drop(columns="passes")
    measures = table.columns[3:]
    ascent = table.groupby(["corpus", "model"])[measures].transform("first")
    experiment.table(table.join((table[measures] / ascent).add_suffix("_ratio")))
    losses = grid(corpus=corpora, loss=("TraceEnum_ELBO", "ExactELBO, torch", "ExactELBO"))
    loops = [experiment.cell(plain_loop, alone=not quick, steps=3, **case)[0] for case in losses]
    experiment.table(loops, "loops")
    large = experiment.cell(minibatches, alone=not quick, documents=200 if quick else 100_000)
    experiment.table(large, "minibatches")
    sizes = grid(
        documents=(200 if quick else 20_000,), topics=(5,) if quick else (20, 50, 200, 500)
    )
    experiment.table([experiment.cell(start, **size)[0] for size in sizes], "start")


if __name__ == "__main__":
    main()
