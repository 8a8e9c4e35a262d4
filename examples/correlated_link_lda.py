"""Link-LDA under the Correlated Topic Model's prior: theta is the softmax of a normal draw."""

import numpy as np
import pyro
import pyro.distributions as dist
from torch.distributions import constraints

import citetopics as ct


def model(data: ct.Data) -> None:
    K, V, M = data.num_topics, data.num_words, data.num_targets
    beta = pyro.param("beta", data.start.topics(V), constraints.simplex)
    omega = pyro.param("omega", data.start.even(K, M), constraints.simplex)
    mu = pyro.param("mu", data.start.full(0.0, K))
    sigma = pyro.param("sigma", data.start.identity(), constraints.positive_definite)

    with data.plate("documents"):  # New: in place of the Dirichlet.
        theta = pyro.sample("logits", dist.MultivariateNormal(mu, sigma)).softmax(-1)

    with data.plate("words") as words:
        z = pyro.sample("z", ct.TableCategorical(theta, words.doc))
        pyro.sample("word", ct.TableCategorical(beta, z), obs=words.value)

    with data.plate("links") as links:
        z = pyro.sample("z_link", ct.TableCategorical(theta, links.doc))
        pyro.sample("target", ct.TableCategorical(omega, z), obs=links.value)


def guide(data: ct.Data) -> None:
    K, D = data.num_topics, data.num_documents

    with data.plate("documents"):
        lam = pyro.param("lambda", data.start.full(0.0, D, K))
        nu2 = pyro.param("nu2", data.start.full(1.0, D, K), constraints.positive)
        pyro.sample("logits", dist.Normal(lam, nu2.sqrt()).to_event(1))

    with data.plate("words") as words:
        phi = pyro.param("phi", data.start.even(len(words), K), constraints.simplex)
        pyro.sample("z", dist.Categorical(phi))

    with data.plate("links") as links:
        varphi = pyro.param("varphi", data.start.even(len(links), K), constraints.simplex)
        pyro.sample("z_link", dist.Categorical(varphi))


def make_model(num_topics: int) -> ct.Model:
    # Estimated from topics that are still alike, Sigma collapses and never recovers.
    return ct.Model(model, guide, num_topics, hold=("mu", "sigma"), name="correlated-link-lda")


def correlations(fit: ct.Fit) -> np.ndarray:
    """Between the topics' logits less their mean, which the softmax ignores. (K, K)."""
    centring = np.eye(fit.num_topics) - 1 / fit.num_topics
    covariance = centring @ fit.params["sigma"] @ centring
    return covariance / np.sqrt(np.outer(covariance.diagonal(), covariance.diagonal()))


if __name__ == "__main__":
    fit = ct.fit(make_model(10), ct.datasets.citeseer().prune(), max_iterations=100)
    print(fit, *fit.notes, correlations(fit).round(2), sep="\n")
