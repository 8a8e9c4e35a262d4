"""The memory estimate beside the measured peak, for each method. Linux only.

Each fit runs in a new process, from the default start, for two iterations on one thread. Its peak
is how far the resident memory rises above what the process held when it called `fit`. The counts
are uniformly random, since only their sizes matter. A shape is named for its largest arrays.
"""

from pathlib import Path
from unittest.mock import patch

import numpy as np
from common import Experiment, example, peak_gigabytes
from scipy import sparse

import citetopics as ct
from citetopics.fitting.running import memory

METHODS = {
    "cavi": {},
    "online": {"method": "online"},
    "cavi in torch": {"backend": "torch"},
    "autograd": {"method": "derived", "backend": "torch"},
    "svi": {"method": "svi"},
    "hybrid svi": {"method": "svi", "hybrid": True},
    "minibatch svi": {"method": "svi", "batch_size": 200},
}
#: Documents, words, words in a document, links from a document, and topics.
SHAPES = {
    "toy": (30, 40, 10, 2, 3),
    "small": (1_000, 3_000, 60, 3, 10),
    "vocabulary": (2_000, 200_000, 30, 2, 100),
    "documents": (300_000, 2_000, 10, 1, 50),
    "links": (10_000, 2_000, 10, 30, 50),
    "tables": (400, 50_000, 20, 2, 100),
    "assignments": (1_000, 2_000, 100, 2, 50),
    "entries": (10_000, 2_000, 100, 2, 3),
}
#: A name in lower case is one of `examples/`, and so a user's model.
FITS = [
    ("LDA", "cavi", ("small", "vocabulary", "documents")),
    ("LinkPLSALDA", "cavi", ("documents",)),
    ("PairwiseLinkLDA", "cavi", ("links",)),
    ("CTM", "cavi", ("vocabulary",)),
    ("bayesian_link_lda", "cavi", ("small", "documents")),
    ("background_words", "cavi", ("tables",)),
    ("LDA", "online", ("vocabulary",)),
    ("LinkLDA", "online", ("documents",)),
    ("bayesian_link_lda", "online", ("vocabulary",)),
    ("LinkPLSALDA", "cavi in torch", ("assignments",)),
    ("LDA", "autograd", ("tables",)),
    ("bayesian_link_lda", "autograd", ("assignments",)),
    ("CTM", "autograd", ("assignments",)),
    ("LDA", "svi", ("small", "entries")),
    ("bayesian_link_lda", "svi", ("assignments",)),
    ("PairwiseLinkLDA", "svi", ("small",)),
    ("LDA", "hybrid svi", ("tables",)),
    ("CTM", "hybrid svi", ("assignments",)),
    ("LinkPLSALDA", "minibatch svi", ("assignments",)),
    ("background_words", "minibatch svi", ("small",)),
]


def random_corpus(documents: int, words: int, length: int, links: int) -> ct.Corpus:
    generator = np.random.default_rng(0)

    def draws(each: int, width: int) -> sparse.csr_array:
        rows = np.arange(documents).repeat(each)
        cells = rows, (rows + generator.integers(1, width, len(rows))) % width
        return sparse.csr_array((np.ones(len(rows), np.int32), cells), (documents, width))

    return ct.Corpus(draws(length, words), links=draws(links, documents) > 0)


def fitted(model: str, method: str, corpus: ct.Corpus, topics: int) -> ct.Fit:
    make = example(model)["make_model"] if model.islower() else getattr(ct, model)
    return ct.fit(make(topics), corpus, max_iterations=2, tolerance=0, threads=1, **METHODS[method])


def measure(model: str, method: str, shape: str) -> dict[str, float]:
    *sizes, topics = SHAPES[shape]
    corpus, estimate, estimates = random_corpus(*sizes), memory.estimate, []
    _ = ct.fit, ct.LDA  # Their imports are no part of a fit's peak.

    def recorded(*arguments: object, **options: object) -> dict[str, float]:
        estimates.append(estimate(*arguments, **options))
        return estimates[-1]

    Path("/proc/self/clear_refs").write_text("5")  # The peak starts again from what is held now.
    before = peak_gigabytes()
    with patch.object(memory, "estimate", recorded):
        fitted(model, method, corpus, topics)
    measured, estimated = peak_gigabytes() - before, sum(estimates[-1].values()) / 1e9
    return {"measured_gb": measured, "estimated_gb": estimated, "ratio": estimated / measured}


def main() -> None:
    experiment, rows = Experiment(__file__, __doc__), []
    for model, method, shapes in FITS[:1] if experiment.quick else FITS:
        fitted(model, method, random_corpus(*SHAPES["toy"][:-1]), 3)  # Compiling takes memory too.
        for shape in shapes[:1] if experiment.quick else shapes:
            rows += experiment.cell(measure, alone=True, model=model, method=method, shape=shape)
    experiment.table(rows)


if __name__ == "__main__":
    main()
