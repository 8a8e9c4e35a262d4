"""Public corpora. Each file's hash is checked first, so the parsers can trust its layout."""

import re
import tarfile

import numpy as np
from scipy import sparse

from citetopics.corpus.corpus import Corpus
from citetopics.datasets.files import fetch
from citetopics.readers import text


def citeseer() -> Corpus:
    """The paper's corpus: 3,312 documents and 4,715 links, 124 of them to the document itself.

    Collected and labelled by Lise Getoor's group (LINQS), and packed by Shchur et al. It records
    only whether each of 3,703 words is present, and not the words' spelling, so it has no
    vocabulary. The metadata column `label` holds one of six classes.
    """
    with np.load(fetch("citeseer.npz"), allow_pickle=False) as arrays:
        counts, cited_by = (
            sparse.csr_array(
                (arrays[f"{name}_data"], arrays[f"{name}_indices"], arrays[f"{name}_indptr"]),
                shape=tuple(arrays[f"{name}_shape"]),
            )
            for name in ("attr", "adj")
        )
        return Corpus(
            counts,
            links=cited_by.T,
            ids=arrays["node_names"].tolist(),
            metadata={"label": arrays["class_names"][arrays["labels"]].tolist()},
        )


def cora() -> Corpus:
    """2,277 machine-learning abstracts and 5,214 links, 230 of them to the document itself.

    Collected by McCallum et al., and prepared by Tu et al. (CANE, ACL 2017). Ids are line numbers
    and titles are first words. The source does not state the links' direction: their degrees
    suggest citing then cited, which is how they are read.
    """
    abstracts = fetch("cora/data.txt").read_text(encoding="utf-8").splitlines()
    citing, cited = np.loadtxt(fetch("cora/graph.txt"), dtype=np.int32, unpack=True)
    size = len(abstracts)
    return text.corpus_from_texts(
        abstracts,
        text.text_settings(size, first_rule=True),
        links=sparse.coo_array((np.ones_like(citing), (citing, cited)), shape=(size, size)),
        titles=[text.first_words(abstract) for abstract in abstracts],
    )


def associated_press() -> Corpus:
    """2,246 news articles without links: the sample distributed with David Blei's lda-c.

    The counts and the 10,473 words are lda-c's own. Ids are the articles' numbers, and titles
    their first words.
    """
    with tarfile.open(fetch("ap.tgz")) as archive:
        members = (archive.extractfile(f"ap/{name}") for name in ("ap.dat", "ap.txt", "vocab.txt"))
        lines, articles, words = (member.read().decode("utf-8") for member in members if member)
    vocabulary = words.split()
    # A line is the number of distinct words, then a `word:count` for each.
    lengths = [int(line.split(maxsplit=1)[0]) for line in lines.splitlines()]
    columns, values = np.array(re.findall(r"(\d+):(\d+)", lines), dtype=np.int32).T
    rows = np.repeat(np.arange(len(lengths)), lengths)
    found = re.findall(r"<DOCNO>(.*?)</DOCNO>\s*<TEXT>(.*?)</TEXT>", articles, re.DOTALL)
    return Corpus(
        sparse.coo_array((values, (rows, columns)), shape=(len(lengths), len(vocabulary))),
        ids=[number.strip() for number, _ in found],
        vocabulary=vocabulary,
        titles=[text.first_words(article) for _, article in found],
    )
