"""The Q of section 3.1.2: LDA's, times Mult(z_dd' | lambda_dd') Mult(z_d'd | lambda_d'd) a pair."""

import pyro
import pyro.distributions as dist
from pyro.infer import config_enumerate
from torch.distributions import constraints

from citetopics.data import Data
from citetopics.distributions import TableCategorical


@config_enumerate
def pairwise_link_lda(data: Data) -> None:
    K = data.num_topics

    with data.plate("documents"):
        gamma = pyro.param("gamma", data.start.gamma(), constraints.greater_than(data.alpha))
        pyro.sample("theta", dist.Dirichlet(gamma))

    with data.plate("words") as words:
        phi = pyro.param("phi", data.start.even(len(words), K), constraints.simplex)
        pyro.sample("z", dist.Categorical(phi))

    # A row for every pair, although one step of SVI visits only a sample of the absent ones.
    even = data.start.even(len(data.pairs), K)
    lambda_citing = pyro.param("lambda_citing", even, constraints.simplex)
    lambda_cited = pyro.param("lambda_cited", even, constraints.simplex)
    with data.plate("pairs") as pairs:
        pyro.sample("z_citing", TableCategorical(lambda_citing, pairs.number))
        pyro.sample("z_cited", TableCategorical(lambda_cited, pairs.number))
