"""Q = prod_d prod_k N(logits_dk | lambda_dk, nu2_dk) prod_n Mult(z_dn | phi_dn)."""

import pyro
import pyro.distributions as dist
from pyro.infer import config_enumerate
from torch.distributions import constraints

from citetopics.data import Data


@config_enumerate
def ctm(data: Data) -> None:
    K, D = data.num_topics, data.num_documents

    with data.plate("documents"):
        lam = pyro.param("lambda", data.start.full(0.0, D, K))
        nu2 = pyro.param("nu2", data.start.full(1.0, D, K), constraints.positive)
        pyro.sample("logits", dist.Normal(lam, nu2.sqrt()).to_event(1))

    with data.plate("words") as words:
        phi = pyro.param("phi", data.start.even(len(words), K), constraints.simplex)
        pyro.sample("z", dist.Categorical(phi))
