"""The embedded topic model of Dieng, Ruiz and Blei (2020), with LDA's prior on the proportions.

Words and topics are vectors in one space, and a topic favours the words that lie in its direction.
The words' vectors are learned too, unless you give some.
"""

from functools import partial

import pyro
import pyro.distributions as dist
import torch
from numpy.typing import ArrayLike
from torch import Tensor

import citetopics as ct


def starting_logits(data: ct.Data) -> Tensor:
    topics = data.start.topics(data.num_words)()
    return (topics + topics.mean(0) / 10).log()


def starting_vectors(data: ct.Data, size: int) -> Tensor:
    """For the words: the directions in which the starting topics differ most. (V, size)."""
    logits = starting_logits(data)
    _, lengths, directions = torch.linalg.svd(logits - logits.mean(0), full_matrices=False)
    vectors = (directions.T * lengths / data.num_topics**0.5)[:, :size]
    return torch.nn.functional.pad(vectors, (0, size - vectors.shape[1]))


def model(data: ct.Data, size: int, vectors: Tensor | None, spread: float) -> None:
    rho = vectors
    if rho is None:
        rho = pyro.param("rho", lambda: starting_vectors(data, size))
        pyro.factor("prior of rho", dist.Normal(0.0, spread).log_prob(rho).sum())
    base = pyro.param("base", lambda: starting_logits(data).mean(0))  # How common each word is.
    topics = pyro.param("topics", lambda: (starting_logits(data) - base) @ rho.pinverse().T)
    pyro.factor("prior of topics", dist.Normal(0.0, 1.0).log_prob(topics).sum())
    beta = pyro.deterministic("beta", (base + topics @ rho.T).softmax(-1))

    with data.plate("documents"):
        theta = pyro.sample("theta", dist.Dirichlet(data.alpha))

    with data.plate("words") as words:
        z = pyro.sample("z", ct.TableCategorical(theta, words.doc))
        pyro.sample("word", ct.TableCategorical(beta, z), obs=words.value)


def make_model(
    num_topics: int, size: int = 10, vectors: ArrayLike | None = None, spread: float = 0.3
) -> ct.Model:
    """`vectors` has a row for each word of the vocabulary."""
    given = None if vectors is None else torch.as_tensor(vectors, dtype=torch.float64)
    story = partial(model, size=size, vectors=given, spread=spread)
    return ct.Model(story, None, num_topics, name="embedded")


if __name__ == "__main__":
    train, test = ct.datasets.cora().split(seed=0)
    fit = ct.fit(make_model(20), train, max_iterations=50)
    print(fit, fit.top_words(5), ct.evaluate(fit, test)["perplexity"], sep="\n")
