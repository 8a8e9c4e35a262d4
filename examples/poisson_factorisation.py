"""Collaborative topic Poisson factorisation, after Gopalan, Charlin and Blei (2014).

A document's topic intensities theta generate its words. With its offsets epsilon, they generate
its citations too: each paper that can be cited plays the part of one of CTPF's readers. The rates
are never built, so the cost follows the counts that are not zero.
"""

from functools import partial

import pyro
import pyro.distributions as dist
import torch

import citetopics as ct


def gamma(shape: float, rate: float, *size: int) -> dist.Distribution:
    return dist.Gamma(torch.tensor(shape, dtype=torch.float64), rate).expand(size).to_event()


def model(data: ct.Data, shape: float, rate: float, citations: bool) -> None:
    K, V, M = data.num_topics, data.num_words, data.num_targets
    beta = pyro.sample("beta", gamma(shape, rate, K, V))
    if citations:
        eta = pyro.sample("eta", gamma(shape, rate, K, M))

    with data.plate("documents"):
        theta = pyro.sample("theta", gamma(shape, rate, K))
        pyro.sample("counts", dist.Poisson(theta @ beta).to_event(1), obs=data.counts)
        if citations:
            epsilon = pyro.sample("epsilon", gamma(shape, rate, K))
            cites = dist.Poisson((theta + epsilon) @ eta).to_event(1)
            pyro.sample("citations", cites, obs=data.citations)


def make_model(
    num_topics: int, shape: float = 0.3, rate: float = 0.3, citations: bool = True
) -> ct.Model:
    story = partial(model, shape=shape, rate=rate, citations=citations)
    return ct.Model(story, None, num_topics, name="poisson-factorisation")


if __name__ == "__main__":
    train, test = ct.datasets.cora().split(seed=0)
    fit = ct.fit(make_model(20), train)
    print(fit, fit.top_words(5), ct.evaluate(fit, test)[["perplexity", "rkl"]], sep="\n")
