"""The mixture of unigrams of Nigam, McCallum, Thrun and Mitchell (2000).

Each document has one topic, and all of its words come from that. A document's proportions are the
posterior probabilities of its topic.
"""

import pyro
import pyro.distributions as dist
from torch.distributions import constraints

import citetopics as ct


def model(data: ct.Data) -> None:
    pi = pyro.param("pi", data.start.even(data.num_topics), constraints.simplex)
    beta = pyro.param("beta", data.start.topics(data.num_words), constraints.simplex)

    with data.plate("documents"):
        topic = pyro.sample("topic", dist.Categorical(pi))

    with data.plate("words") as words:
        pyro.sample("word", ct.TableCategorical(beta, topic[words.doc]), obs=words.value)


def make_model(num_topics: int, pseudo_count: float = 0.1) -> ct.Model:
    # A topic has only its own documents' words, so it needs more smoothing than one of LDA's.
    return ct.Model(model, None, num_topics, pseudo_count=pseudo_count, name="mixture-of-unigrams")


if __name__ == "__main__":
    fit = ct.fit(make_model(20), ct.datasets.cora())
    print(fit, fit.top_words(5), fit.proportions.idxmax(axis=1).value_counts(), sep="\n")
