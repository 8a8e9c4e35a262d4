"""`read_corpus` on a CSV file of abstracts, against CountVectorizer on the same text in memory.

The abstracts are made up: 150 words from a Zipf law over 300,000, two in five of them stop words,
with capitals and punctuation. With accents, one word in ten has one. Times are CPU seconds, and
memory is what reading adds to the peak of a fresh process.
"""

import csv
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
from common import Experiment, peak_gigabytes
from sklearn.feature_extraction.text import CountVectorizer

from citetopics import read_corpus
from citetopics.readers.text_settings import default_min_documents
from citetopics.readers.words import languages

WORDS, LENGTH, BATCH = 300_000, 150, 500
# Of the shorter ones, As and Be with a capital are elements, which CountVectorizer cannot tell.
STOP_WORDS = sorted(word for word in languages.function_words("en") if len(word) > 2)


def abstracts(documents: int, accents: bool) -> Iterator[str]:
    random, size = np.random.default_rng(0), min(WORDS, 30 * documents)
    letters = random.integers(97, 123, (size, 11), dtype=np.uint8)
    letters[np.arange(11) >= random.integers(4, 12, (size, 1))] = 0
    words = letters.view("S11").ravel().astype(str).tolist()
    if accents:
        words[::10] = [f"{word}é" for word in words[::10]]
    plain = np.array(STOP_WORDS + words, dtype=object)
    forms = np.stack([plain, plain + ",", plain + ".", [word.title() for word in plain]])
    laws = 1 / np.arange(1, len(STOP_WORDS) + 1), np.arange(10, size + 10) ** -1.2
    ends = np.concatenate([0.4 * laws[0] / laws[0].sum(), 0.6 * laws[1] / laws[1].sum()]).cumsum()
    for _ in range(documents // BATCH):
        chosen = ends.searchsorted(ends[-1] * random.random((BATCH, LENGTH)))
        form = random.choice(4, chosen.shape, p=[0.82, 0.06, 0.05, 0.07])
        yield from map(" ".join, forms[form, chosen].tolist())


def path(documents: int, accents: bool) -> Path:
    return Path(tempfile.gettempdir(), f"citetopics-abstracts-{documents}-{accents}.csv")


def write(documents: int, accents: bool) -> None:
    with path(documents, accents).open("w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file)
        writer.writerow(["id", "abstract"])
        writer.writerows(enumerate(abstracts(documents, accents)))


def measure(documents: int, accents: bool) -> dict:
    before, started = peak_gigabytes(), time.process_time()
    corpus = read_corpus(path(documents, accents), progress=False)
    row = {"seconds": time.process_time() - started, "added_gb": peak_gigabytes() - before}
    with path(documents, accents).open(newline="", encoding="utf-8") as file:
        texts = [line["abstract"] for line in csv.DictReader(file)]
    vectoriser = CountVectorizer(
        stop_words=STOP_WORDS,
        min_df=default_min_documents(documents),
    )
    started = time.process_time()
    counts = vectoriser.fit_transform(texts)
    row["count_vectorizer_seconds"] = time.process_time() - started
    assert (counts != corpus.counts).nnz == 0, "the two must do the same work"
    return row | {"ratio": row["seconds"] / row["count_vectorizer_seconds"]}


def main() -> None:
    experiment = Experiment(__file__, __doc__)
    cases = [(10_000, False), (100_000, False), (100_000, True)]
    rows = []
    for documents, accents in [(1000, True)] if experiment.quick else cases:
        write(documents, accents)
        try:
            rows += experiment.cell(measure, alone=True, documents=documents, accents=accents)
        finally:
            path(documents, accents).unlink()
    experiment.table(pd.DataFrame(rows).drop(columns="peak_gb"))


if __name__ == "__main__":
    main()
