"""The users' models and the corpora with which releases made the files in tests/fixtures."""

import numpy as np
import pyro
import pyro.distributions as dist
import torch
from torch.distributions import constraints

import citetopics as ct
from citetopics import TableCategorical as Table

SIZES = ["10", "NA", "9", "100", "10", "9"]


def small_corpus():
    """Twelve documents that cite earlier ones. It uses no generator, whose draws could change."""
    rows, columns = np.ogrid[:12, :9]
    counts = (rows * rows + 2 * columns) % 3 * (columns // 3 == rows % 3) + (rows + columns) % 2
    links = np.tril((3 * rows + np.arange(12)) % 4 == 0, -1).astype(int)
    return ct.Corpus(counts, links=links, metadata={"size": SIZES * 2})


def background(data):
    """Link-LDA in which a switch gives some words to a table that has no topics."""
    beta = pyro.param("beta", data.start.topics(data.num_words), constraints.simplex)
    omega = pyro.param("omega", data.start.topics(data.num_targets), constraints.simplex)
    common = pyro.param("common", data.start.even(data.num_words), constraints.simplex)
    share = pyro.param("share", data.start.even(2), constraints.simplex)
    tables = torch.stack([beta, common.expand_as(beta)])
    with data.plate("documents"):
        theta = pyro.sample("theta", dist.Dirichlet(data.alpha))
    with data.plate("words") as words:
        switch = pyro.sample("switch", Table(share))
        z = pyro.sample("z", Table(theta, words.doc))
        pyro.sample("word", Table(tables, switch, z), obs=words.value)
    with data.plate("links") as links:
        y = pyro.sample("y", Table(theta, links.doc))
        pyro.sample("link", Table(omega, y), obs=links.value)


def by_size(data):
    """LDA with a prior for each category of `size`, and a last one for a missing value."""
    size = data.column("size")
    beta = pyro.param("beta", data.start.topics(data.num_words), constraints.simplex)
    even = data.start.full(1.0, len(data.categories("size")) + 1, data.num_topics)
    priors = pyro.param("priors", even, constraints.positive)
    with data.plate("documents"):
        theta = pyro.sample("theta", dist.Dirichlet(priors[size]))
    with data.plate("words") as words:
        z = pyro.sample("z", Table(theta, words.doc))
        pyro.sample("word", Table(beta, z), obs=words.value)
