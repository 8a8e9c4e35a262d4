"""The Q of section 3.1.2 with tied lambdas: each link keeps its own, and all of a document's
absent pairs share one as the citing side and one as the cited side."""

import pyro
import pyro.distributions as dist
from pyro.infer import config_enumerate
from torch.distributions import constraints

from citetopics.data import Data
from citetopics.distributions import TableCategorical


@config_enumerate
def pairwise_link_lda_linear(data: Data) -> None:
    K, L, D = data.num_topics, data.pairs.num_links, data.num_documents

    with data.plate("documents"):
        gamma = pyro.param("gamma", data.start.gamma(), constraints.greater_than(data.alpha))
        pyro.sample("theta", dist.Dirichlet(gamma))

    with data.plate("words") as words:
        phi = pyro.param("phi", data.start.even(len(words), K), constraints.simplex)
        pyro.sample("z", dist.Categorical(phi))

    even = data.start.even(L + D, K)  # a row for each link, then for each document
    lambda_citing = pyro.param("lambda_citing", even, constraints.simplex)
    lambda_cited = pyro.param("lambda_cited", even, constraints.simplex)
    with data.plate("pairs") as pairs:
        citing_row = pairs.number.where(pairs.value == 1, L + pairs.doc)
        cited_row = pairs.number.where(pairs.value == 1, L + pairs.cited)
        pyro.sample("z_citing", TableCategorical(lambda_citing, citing_row))
        pyro.sample("z_cited", TableCategorical(lambda_cited, cited_row))
