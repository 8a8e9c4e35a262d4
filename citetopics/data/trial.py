"""A made-up corpus on which to study a model."""

import numpy as np

from citetopics.corpus.corpus import Corpus

#: What an error on it should add, since a story may have sizes of its own.
MADE_UP = " (on a made-up corpus of 12 documents and 17 words: you may pass your own)"


def trial_corpus() -> Corpus:
    """Its sizes all differ, so that one used for another shows."""
    generator, size = np.random.default_rng(0), 12
    counts = generator.poisson(0.8, (size, 17))
    links = np.tril(generator.random((size, size)) < 0.35, -1).astype(int)
    metadata = {
        "label": [None, *"abc" * 3, "a", "d"],
        "authors": [
            list(generator.choice(list("uvwxyz"), 1 + row % 3, False)) for row in range(size)
        ],
        "year": 2000 + np.arange(size) // 2,
        "score": np.cos(np.arange(size)),
    }
    return Corpus(counts, links=links, metadata=metadata)
