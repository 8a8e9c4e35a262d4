"""Link-PLSA-LDA in which each citation goes either by topic or by popularity."""

import pyro
import pyro.distributions as dist
import torch
from torch.distributions import constraints

import citetopics as ct


def model(data: ct.Data) -> None:
    K, V, M = data.num_topics, data.num_words, data.num_targets
    beta = pyro.param("beta", data.start.topics(V), constraints.simplex)
    omega = pyro.param("omega", data.start.even(K, M), constraints.simplex)
    pi = pyro.param("pi", data.start.even(K), constraints.simplex)
    popularity = pyro.param("popularity", data.start.even(M), constraints.simplex)
    rho = pyro.param("rho", data.start.even(2), constraints.simplex)  # by topic, by popularity

    with data.plate("cited_words") as cited:
        z = pyro.sample("z_cited", ct.TableCategorical(pi))
        pyro.sample("cited_document", ct.TableCategorical(omega, z), obs=cited.doc)
        pyro.sample("cited_word", ct.TableCategorical(beta, z), obs=cited.value)

    with data.plate("documents"):
        theta = pyro.sample("theta", dist.Dirichlet(data.alpha))

    with data.plate("words") as words:
        z = pyro.sample("z", ct.TableCategorical(theta, words.doc))
        pyro.sample("word", ct.TableCategorical(beta, z), obs=words.value)

    tables = torch.stack([omega, popularity.expand(K, M)])  # New: the switch picks a table.
    with data.plate("links") as links:
        switch = pyro.sample("switch", ct.TableCategorical(rho))
        z = pyro.sample("z_link", ct.TableCategorical(theta, links.doc))
        pyro.sample("target", ct.TableCategorical(tables, switch, z), obs=links.value)


def guide(data: ct.Data) -> None:
    K = data.num_topics

    with data.plate("documents"):
        gamma = pyro.param("gamma", data.start.gamma(), constraints.greater_than(data.alpha))
        pyro.sample("theta", dist.Dirichlet(gamma))

    with data.plate("words") as words:
        phi = pyro.param("phi", data.start.even(len(words), K), constraints.simplex)
        pyro.sample("z", dist.Categorical(phi))

    with data.plate("links") as links:
        varphi = pyro.param("varphi", data.start.even(len(links), K), constraints.simplex)
        psi = pyro.param("psi", data.start.even(len(links), 2), constraints.simplex)
        pyro.sample("z_link", dist.Categorical(varphi))
        pyro.sample("switch", dist.Categorical(psi))

    with data.plate("cited_words") as cited:
        xi = pyro.param("xi", data.start.even(len(cited), K), constraints.simplex)
        pyro.sample("z_cited", dist.Categorical(xi))


def make_model(num_topics: int) -> ct.Model:
    # Until the topics separate, popularity explains every citation better and would take them all.
    hold = ("rho", "popularity")
    return ct.Model(model, guide, num_topics, cited_text=True, hold=hold, name="popularity-switch")


if __name__ == "__main__":
    train, test = ct.datasets.citeseer().prune().split(seed=0)
    fits = [ct.fit(m, train, max_iterations=200) for m in (ct.LinkPLSALDA(10), make_model(10))]
    print(f"cited by popularity: {fits[1].params['rho'][1]:.0%}")
    print(ct.compare(fits, test).filter(regex="^(completion|link_prediction|rkl)").T)
