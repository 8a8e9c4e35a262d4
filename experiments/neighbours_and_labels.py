"""How many linked papers a paper's ten nearest hold, and how often labels repeat a word.

A paper is linked to those that it cites and those that cite it. The fit is LDA's, which never sees
the links. For real exports, set CITETOPICS_EXPORTS to a folder in which each file, or each folder
of files, is one search.
"""

import os
import warnings
from collections import Counter
from pathlib import Path

import numpy as np
import pandas as pd
from common import Experiment
from sklearn.feature_extraction.text import TfidfTransformer

import citetopics as ct

NEAREST = 10


def read(search: str) -> ct.Corpus:
    if search == "sample":
        examples = Path(__file__).parents[1] / "examples"
        return ct.read_corpus(examples / "papers.csv", examples / "citations.csv")
    if search == "cora":
        return ct.datasets.cora()
    return ct.read_corpus(Path(os.environ["CITETOPICS_EXPORTS"], search))


def measure(search: str, topics: int, seed: int) -> dict:
    whole = read(search)
    corpus = whole[whole.counts.sum(1) > 0]
    links = corpus.links_to(corpus.ids).toarray() > 0
    linked = (links | links.T) & ~np.eye(len(corpus), dtype=bool)
    corpus = corpus.without_links()
    fit = ct.fit(ct.LDA(topics), corpus, seed=seed, threads=1)

    def by_tf_idf(sublinear: bool) -> float:
        vectors = TfidfTransformer(sublinear_tf=sublinear).fit_transform(corpus.counts)
        cosines = (vectors @ vectors.T).toarray() - 2 * np.eye(len(corpus))
        nearest = np.argsort(-cosines, axis=1, kind="stable")[:, :NEAREST]
        return np.take_along_axis(linked, nearest, 1).sum() / linked.sum()

    def by_us(given: ct.Corpus | None) -> float:
        found = ct.explore.similar_documents(fit, number=NEAREST, corpus=given)
        rows = pd.Index(corpus.ids).get_indexer
        return linked[rows(found.document), rows(found.id)].sum() / linked.sum()

    words = Counter(word for label in fit.topic_labels() for word in label.split(", "))
    return {
        "documents": len(corpus),
        "linked_pairs": linked.sum() // 2,
        "topics_alone": by_us(None),
        "with_corpus": by_us(corpus),
        "tf_idf": by_tf_idf(False),
        "sublinear_tf_idf": by_tf_idf(True),
        "most_labels_with_one_word": max(words.values()),
    }


if __name__ == "__main__":
    experiment = Experiment(__file__, __doc__)
    warnings.simplefilter("ignore", ct.CitetopicsWarning)
    folder = os.environ.get("CITETOPICS_EXPORTS")
    searches = [*(sorted(os.listdir(folder)) if folder else ()), "cora"]
    cells = [(search, topics) for search in searches for topics in (10, 20)]
    experiment.table(
        row
        for search, topics in ([("sample", 3)] if experiment.quick else cells)
        for row in experiment.cell(measure, search=search, topics=topics, seed=0)
    )
