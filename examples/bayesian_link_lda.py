"""Link-LDA with Dirichlet posteriors over beta and Omega, in place of point estimates."""

import pyro
import pyro.distributions as dist
from torch.distributions import constraints

import citetopics as ct

#: The symmetric Dirichlet prior on each row of beta and of Omega.
PRIOR = 0.1


def model(data: ct.Data) -> None:
    K, V, M = data.num_topics, data.num_words, data.num_targets

    with pyro.plate("topics", K):  # New: sites, where Link-LDA has parameters.
        beta = pyro.sample("beta", dist.Dirichlet(data.start.full(PRIOR, V)()))
        omega = pyro.sample("omega", dist.Dirichlet(data.start.full(PRIOR, M)()))

    with data.plate("documents"):
        theta = pyro.sample("theta", dist.Dirichlet(data.alpha))

    with data.plate("words") as words:
        z = pyro.sample("z", ct.TableCategorical(theta, words.doc))
        pyro.sample("word", ct.TableCategorical(beta, z), obs=words.value)

    with data.plate("links") as links:
        z = pyro.sample("z_link", ct.TableCategorical(theta, links.doc))
        pyro.sample("target", ct.TableCategorical(omega, z), obs=links.value)


def guide(data: ct.Data) -> None:
    K, V, M = data.num_topics, data.num_words, data.num_targets

    with pyro.plate("topics", K):
        above_prior = constraints.greater_than(PRIOR)
        lam = pyro.param("lambda", lambda: PRIOR + V * data.start.topics(V)(), above_prior)
        kappa = pyro.param("kappa", data.start.full(PRIOR + 1, K, M), above_prior)
        pyro.sample("beta", dist.Dirichlet(lam))
        pyro.sample("omega", dist.Dirichlet(kappa))

    with data.plate("documents"):
        gamma = pyro.param("gamma", data.start.gamma(), constraints.greater_than(data.alpha))
        pyro.sample("theta", dist.Dirichlet(gamma))

    with data.plate("words") as words:
        phi = pyro.param("phi", data.start.even(len(words), K), constraints.simplex)
        pyro.sample("z", dist.Categorical(phi))

    with data.plate("links") as links:
        varphi = pyro.param("varphi", data.start.even(len(links), K), constraints.simplex)
        pyro.sample("z_link", dist.Categorical(varphi))


def make_model(num_topics: int) -> ct.Model:
    return ct.Model(model, guide, num_topics, name="bayesian-link-lda")


if __name__ == "__main__":
    fit = ct.fit(make_model(10), ct.datasets.cora().prune(), max_iterations=200)
    # fit.params has the posterior means of beta and omega, and fit.posterior their Dirichlets.
    print(fit, fit.top_words(5).groupby("topic")["word"].agg(" ".join), sep="\n")
