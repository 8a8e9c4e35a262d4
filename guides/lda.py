"""Q = prod_d Dir(theta_d | gamma_d) prod_n Mult(z_dn | phi_dn)."""

import pyro
import pyro.distributions as dist
from pyro.infer import config_enumerate
from torch.distributions import constraints

from citetopics.data import Data


@config_enumerate
def lda(data: Data) -> None:
    K = data.num_topics

    with data.plate("documents"):
        gamma = pyro.param("gamma", data.start.gamma(), constraints.greater_than(data.alpha))
        pyro.sample("theta", dist.Dirichlet(gamma))

    with data.plate("words") as words:
        phi = pyro.param("phi", data.start.even(len(words), K), constraints.simplex)
        pyro.sample("z", dist.Categorical(phi))
