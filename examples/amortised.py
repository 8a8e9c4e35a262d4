"""LDA with an encoder for a guide, in the manner of Srivastava and Sutton (2017).

A network maps a document's words to its posterior, so a new document has no parameters of its own.
Its layers have the shape of LDA's own updates, and its weights are a score for each word and topic.
A general network is free to make each training document's proportions as peaked as the bound likes,
and then predicts new documents badly.
"""

import pyro
import pyro.distributions as dist
import torch
from torch import Tensor
from torch.distributions import constraints

import citetopics as ct


def model(data: ct.Data) -> None:
    beta = pyro.param("beta", data.start.topics(data.num_words), constraints.simplex)

    with data.plate("documents"):
        theta = pyro.sample("theta", dist.Dirichlet(data.alpha))

    with data.plate("words") as words:
        z = pyro.sample("z", ct.TableCategorical(theta, words.doc))
        pyro.sample("word", ct.TableCategorical(beta, z), obs=words.value)


def encode(scores: Tensor, data: ct.Data, layers: int = 8) -> tuple[Tensor, Tensor]:
    """From each word's score for each topic, to each document's counts and weights. (D, K) each.

    A layer shares the words out by their scores and by the last layer's counts, and counts them.
    """
    words = data.words  # Whole, even within a minibatch.
    counts, own = scores.new_zeros(data.num_documents, data.num_topics), scores[words.value]
    for _ in range(layers):
        weights = (data.alpha + counts).digamma().softmax(-1)
        shares = own * weights[words.doc]
        shares = shares * (words.count / shares.sum(-1))[:, None]
        counts = torch.zeros_like(counts).index_add(0, words.doc, shares)
    return counts, weights


def guide(data: ct.Data) -> None:
    topics = data.start.topics(data.num_words)
    scores = pyro.param("scores", lambda: topics().T.log()).softmax(-1)
    counts, weights = encode(scores, data)

    with data.plate("documents"):
        pyro.sample("theta", dist.Dirichlet(data.alpha + counts))

    with data.plate("words") as words:
        pyro.sample("z", dist.Categorical(scores[words.value] * weights[words.doc]))


def make_model(num_topics: int, pseudo_count: float = 0.1, **settings: float) -> ct.Model:
    return ct.Model(
        model, guide, num_topics, pseudo_count=pseudo_count, name="amortised", **settings
    )


if __name__ == "__main__":
    train, test = ct.datasets.cora().split(seed=0)
    fit = ct.fit(make_model(10), train, max_iterations=5)
    print(fit, ct.evaluate(fit, test)["perplexity"], sep="\n")
