"""Simulated corpora for timing, kept on disk between runs. They stand in for no real result."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
from scipy import sparse

import citetopics as ct

_PART = 25_000


def simulated(
    documents: int, words: int, length: int, topics: int, links: int = 0, cited: int = 0
) -> ct.Corpus:
    """LDA text with Zipfian words. Each link goes to a document whose main topic is one of the
    citing document's, more often to popular ones. With `cited`, only the first so many documents
    are cited and only the others cite."""
    folder = Path("out/simulated") / f"{documents}-{words}-{length}-{topics}-{links}-{cited}"
    if not folder.exists():
        folder.parent.mkdir(parents=True, exist_ok=True)
        ct.write_corpus(_parts(documents, words, length, topics, links, cited), folder)
    return ct.open_corpus(folder)


def _parts(
    documents: int, words: int, length: int, topics: int, links: int, cited: int
) -> Iterator[ct.Corpus]:
    generator, ids = np.random.default_rng(0), [f"d{number}" for number in range(documents)]
    beta = generator.gamma(0.1, size=(topics, words)) / np.arange(30, words + 30) + 1e-12
    beta /= beta.sum(1, keepdims=True)
    for start in range(0, documents, _PART):
        rows = np.arange(start, min(start + _PART, documents))
        theta = generator.gamma(2 / topics, size=(len(rows), topics)) + 1e-12
        theta[np.arange(len(rows)), rows % topics] += 2  # Document d's main topic is d mod K.
        theta /= theta.sum(1, keepdims=True)
        params = {"beta": beta, "theta": theta}
        text = ct.LDA(topics).simulate(params, len(rows), start, words_per_document=length)
        if not links:
            yield ct.Corpus(text.counts, ids=ids[start : start + _PART])
            continue
        source = np.flatnonzero(rows >= cited).repeat(links)
        topic = (generator.random((len(source), 1)) > theta.cumsum(1)[source, :-1]).sum(1)
        place = generator.random(len(source)) ** 3 * ((cited or documents) // topics)
        targets, column = np.unique(place.astype(int) * topics + topic, return_inverse=True)
        matrix = sparse.csr_array(
            (np.ones(len(source)), (source, column)), (len(rows), len(targets))
        )
        yield ct.Corpus(
            text.counts,
            links=matrix > 0,
            ids=ids[start : start + _PART],
            targets=[ids[t] for t in targets],
        )
