"""Two blockmodels, which need no text: the stochastic blockmodel of Nowicki and Snijders (2001),
and the mixed-membership one of Airoldi, Blei, Fienberg and Xing (2008).

A document of block k cites one of block l with the chance eta[k, l]. Both stories are over every
pair of documents, and both are fitted in time linear in the links.
"""

import pyro
import pyro.distributions as dist
from torch.distributions import constraints

import citetopics as ct


def one_block_each(data: ct.Data) -> None:
    K = data.num_topics
    pi = pyro.param("pi", data.start.even(K), constraints.simplex)
    eta = pyro.param("eta", data.start.full(data.pairs.density, K, K), constraints.unit_interval)

    with data.plate("documents"):
        block = pyro.sample("block", dist.Categorical(pi))

    with data.plate("pairs") as pairs:
        chance = eta[block[pairs.doc], block[pairs.cited]]
        pyro.sample("link", dist.Bernoulli(chance), obs=pairs.value)


def mixed_membership(data: ct.Data) -> None:
    K = data.num_topics
    eta = pyro.param("eta", data.start.full(data.pairs.density, K, K), constraints.unit_interval)

    with data.plate("documents"):
        theta = pyro.sample("theta", dist.Dirichlet(data.alpha))

    with data.plate("pairs") as pairs:
        sender = pyro.sample("sender", ct.TableCategorical(theta, pairs.doc))
        receiver = pyro.sample("receiver", ct.TableCategorical(theta, pairs.cited))
        pyro.sample("link", dist.Bernoulli(eta[sender, receiver]), obs=pairs.value)


def make_model(num_topics: int, mixed: bool = False, **settings: float) -> ct.Model:
    story = mixed_membership if mixed else one_block_each
    return ct.Model(story, None, num_topics, name="blockmodel", **settings)


if __name__ == "__main__":
    corpus = ct.datasets.citeseer()
    fit = ct.fit(make_model(6), ct.Corpus(None, links=corpus.links))
    print(fit, (1000 * fit.params["eta"]).round(1), sep="\n")
