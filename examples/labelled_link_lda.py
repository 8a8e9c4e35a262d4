"""Link-LDA that also generates each document's class label, from a topic of its own."""

import pandas as pd
import pyro
import pyro.distributions as dist
from torch.distributions import constraints

import citetopics as ct


def model(data: ct.Data) -> None:
    K, V, M = data.num_topics, data.num_words, data.num_targets
    C = data.entries("label").num_values
    beta = pyro.param("beta", data.start.topics(V), constraints.simplex)
    omega = pyro.param("omega", data.start.even(K, M), constraints.simplex)
    classes = pyro.param("classes", data.start.even(K, C), constraints.simplex)

    with data.plate("documents"):
        theta = pyro.sample("theta", dist.Dirichlet(data.alpha))

    with data.plate("words") as words:
        z = pyro.sample("z", ct.TableCategorical(theta, words.doc))
        pyro.sample("word", ct.TableCategorical(beta, z), obs=words.value)

    with data.plate("links") as links:
        z = pyro.sample("z_link", ct.TableCategorical(theta, links.doc))
        pyro.sample("target", ct.TableCategorical(omega, z), obs=links.value)

    with data.plate("label") as labels:  # New: an element for each document that has a label.
        z = pyro.sample("z_label", ct.TableCategorical(theta, labels.doc))
        pyro.sample("class", ct.TableCategorical(classes, z), obs=labels.value)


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
        pyro.sample("z_link", dist.Categorical(varphi))

    with data.plate("label") as labels:
        psi = pyro.param("psi", data.start.even(len(labels), K), constraints.simplex)
        pyro.sample("z_label", dist.Categorical(psi))


def make_model(num_topics: int) -> ct.Model:
    return ct.Model(model, guide, num_topics, name="labelled-link-lda")


def predict_labels(fit: ct.Fit, new: ct.Corpus) -> pd.Series:
    """Each document's likeliest label, from its text alone."""
    names = sorted(set(fit.metadata["label"].dropna()))
    return (fit.infer(new) @ fit.params["classes"]).set_axis(names, axis=1).idxmax(axis=1)


if __name__ == "__main__":
    train, test = ct.datasets.citeseer().prune().split(seed=0)
    fit = ct.fit(make_model(10), train, max_iterations=200)
    print(fit)
    print(f"labels right: {(predict_labels(fit, test) == test.metadata['label']).mean():.0%}")
