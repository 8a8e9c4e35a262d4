"""log p(words) for users' table models, against enumeration and quadrature written out by hand."""

import runpy
from itertools import product
from pathlib import Path

import numpy as np
import pyro
import pyro.distributions as dist
import pytest
import torch
from scipy import special
from table_models import table

import citetopics as ct
from citetopics import TableCategorical as Table
from citetopics.evaluation.importance import log_probabilities

pytestmark = pytest.mark.filterwarnings("ignore::citetopics.CitetopicsWarning")

METADATA = {"authors": ["a", "a;b", "b;c", "c"] * 2, "year": [1.0, 2.0, 3.0, 5.0] * 2}
TRAIN = ct.Corpus(
    np.random.default_rng(0).poisson([[3, 2, 0.3, 0.2, 1], [0.2, 0.3, 2, 3, 1]] * 4),
    links=np.eye(8, k=-1),
    ids=list("abcdefgh"),
    metadata=METADATA,
)
COUNTS = np.array([[2, 1, 0, 1, 0], [0, 0, 0, 0, 0], [0, 0, 3, 0, 1], [1, 0, 0, 0, 0]])
TEST = ct.Corpus(
    COUNTS,
    links=np.eye(4, 8),
    ids=list("wxyz"),
    targets=TRAIN.ids,
    metadata={name: values[:4] for name, values in METADATA.items()},
)


def example(name, *arguments, **settings):
    path = Path(__file__).parents[1] / "examples" / f"{name}.py"
    return runpy.run_path(str(path))["make_model"](*arguments, **settings)


def fitted(model, iterations=8):
    return ct.fit(model, TRAIN, start="random", max_iterations=iterations)


def urn(alpha, values):
    """The probability of a sequence of draws from one Dirichlet-distributed row."""
    alpha = np.asarray(alpha, dtype=float)
    after = alpha + np.bincount(np.asarray(values, dtype=int), minlength=len(alpha))
    logs = [special.gammaln(x).sum() - special.gammaln(x.sum()) for x in (after, alpha)]
    return np.exp(logs[0] - logs[1])


def enumerated(sizes, joint):
    """Each test document's probability: `joint(row, words, *draws)`, summed over all draws."""
    for row, counts in enumerate(COUNTS):
        words, states = np.arange(5).repeat(counts), list(product(*map(range, sizes)))
        every = (np.reshape(x, (-1, len(sizes))).T for x in product(states, repeat=len(words)))
        yield sum(joint(row, words, *draws.astype(int)) for draws in every)


def assert_matches(fit, truth):
    found, errors, _ = log_probabilities(fit, TEST, 20_000, seed=0).T
    gaps = np.abs(found - np.log(list(truth)))
    assert (gaps < 4 * errors + 1e-6).all() and (errors < 0.025).all(), (gaps, errors)


def test_a_switch_for_each_word():
    fit = fitted(example("background_words", 2))
    beta, background = fit.params["beta"], fit.params["background"]

    def joint(row, words, switch, z):
        emitted = np.where(switch, background[words], beta[z, words]).prod()
        return urn([70, 30], switch) * urn([0.1, 0.1], z) * emitted

    assert_matches(fit, enumerated((2, 2), joint))


def test_a_row_for_each_super_topic():
    fit = fitted(example("pachinko", 2, alpha=0.4))

    def joint(row, words, s, z):
        branches = [urn(alpha, z[s == group]) for group, alpha in enumerate(fit.params["priors"])]
        return urn([0.4, 0.4], s) * np.prod(branches) * fit.params["beta"][z, words].prod()

    assert_matches(fit, enumerated((2, 2), joint))


def test_a_model_with_no_table_for_a_document_is_exact():
    fit = fitted(example("author_topic", 2))
    by_author = fit.params["interests"] @ fit.params["beta"]
    words = np.array([by_author[who].mean(0) for who in ([0], [0, 1], [1, 2], [2])])
    assert_matches(fit, (words**COUNTS).prod(1))


def test_one_topic_for_each_document_is_summed_out():
    fit = fitted(example("mixture_of_unigrams", 2))
    assert_matches(fit, (fit.params["beta"] ** COUNTS[:, None]).prod(-1) @ fit.params["pi"])


def test_a_class_for_each_document_beside_its_proportions():
    chances = torch.tensor([[0.2, 0.8], [0.7, 0.3]]).double()

    def story(data):
        dialects = table("dialects", "point", (2, 2, 5))
        with data.plate("documents"):
            theta = pyro.sample("theta", dist.Dirichlet(data.alpha))
            dialect = pyro.sample("dialect", Table(chances, (data.column("year") > 2).long()))
        with data.plate("words") as words:
            z = pyro.sample("z", Table(theta, words.doc))
            pyro.sample("word", Table(dialects, dialect[words.doc], z), obs=words.value)

    fit = fitted(ct.Model(story, num_topics=2), 0)

    def joint(row, words, z):
        emitted = fit.params["dialects"][:, z, words].prod(1)
        return urn([0.1, 0.1], z) * (chances[int(row > 1)].numpy() @ emitted)

    assert_matches(fit, enumerated((2,), joint))


def test_a_cited_documents_proportions_stay_as_they_were_fitted():
    fit = fitted(example("citation_influence", 2))
    cited = fit.posterior["gamma"] / fit.posterior["gamma"].sum(1, keepdims=True)

    def joint(row, words, slot, z):
        topics = urn([0.1, 0.1], z[slot == 0]) * cited[row, z[slot == 1]].prod()
        return urn([1, 1], slot) * topics * fit.params["beta"][z, words].prod()

    assert_matches(fit, enumerated((2, 2), joint))


def test_words_of_a_documents_own_and_one_table_read_twice():
    def story(data):
        own = torch.linspace(0.2, 1, 20).double().reshape(2, 2, 5)
        with data.plate("documents"):
            theta = pyro.sample("theta", dist.Dirichlet(torch.tensor([0.3, 0.9]).double()))
            words_of = pyro.sample("own", dist.Dirichlet(own).to_event(2))
        with data.plate("words") as words:
            y = pyro.sample("y", Table(theta, words.doc))
            z = pyro.sample("z", Table(theta, words.doc))
            pyro.sample("word", Table(words_of, words.doc, y, z), obs=words.value)

    def joint(row, words, y, z):
        own = np.linspace(0.2, 1, 20).reshape(4, 5)
        emitted = [urn(alpha, words[2 * y + z == state]) for state, alpha in enumerate(own)]
        return urn([0.3, 0.9], np.append(y, z)) * np.prod(emitted)

    assert_matches(fitted(ct.Model(story, num_topics=2)), enumerated((2, 2), joint))


@pytest.mark.parametrize("spread", ["scale", "scale_tril", "precision_matrix"])
def test_normal_logits_with_a_covariate_beside_a_beta_switch(spread):
    root = torch.tensor([[1.5, 0.0], [0.0 if spread == "scale" else -0.6, 0.8]]).double()
    starts = {
        "scale": root.diag(),
        "scale_tril": root,
        "precision_matrix": (root @ root.T).inverse(),
    }
    normal = dist.Normal if spread == "scale" else dist.MultivariateNormal

    def story(data):
        sources = table("sources", "dirichlet", (2, 2, 5))
        mu = data.column("year")[:, None] * torch.tensor([0.3, -0.1])
        given = pyro.param("spread", starts[spread], normal.arg_constraints[spread])
        prior = normal(mu, **{spread: given}).to_event(int(spread == "scale"))
        with data.plate("documents"):
            theta = pyro.sample("logits", prior).softmax(-1)
            rate = pyro.sample("rate", dist.Beta(0.5, 2.0))
        with data.plate("words") as words:
            switch = pyro.sample("switch", dist.Bernoulli(rate[words.doc]))
            z = pyro.sample("z", Table(theta, words.doc))
            pyro.sample("word", Table(sources, switch, z), obs=words.value)

    fit, (nodes, weights) = fitted(ct.Model(story, num_topics=2), 0), special.roots_hermitenorm(60)

    def joint(row, words, switch, z):
        deviation = np.linalg.norm((root[0] - root[1]).numpy())
        first = special.expit(0.4 * METADATA["year"][row] + deviation * nodes)
        topics = weights @ (first ** (z == 0).sum() * (1 - first) ** z.sum()) / weights.sum()
        return urn([2, 0.5], switch) * topics * fit.params["sources"][switch, z, words].prod()

    assert_matches(fit, enumerated((2, 2), joint))


def with_a_twist(twist):
    def story(data):
        beta, rows = table("beta", "point", (2, 5)), data.num_documents
        with data.plate("documents"):
            if twist == "no prior":
                theta = pyro.param("theta", data.start.even(rows, 2), dist.constraints.simplex)
            else:
                theta = pyro.sample("theta", dist.Dirichlet(data.alpha))
            if twist == "factor":
                pyro.factor("tilt", theta[..., 0].log())
        with data.plate("words") as words:
            z = pyro.sample("z", Table(theta, words.doc // (1 + (twist == "neighbour"))))
            pyro.sample("word", Table(beta, z), obs=words.value)
            if twist == "twice":
                pyro.sample("again", Table(beta, z), obs=words.value)

    return ct.Model(story, num_topics=2)


@pytest.mark.parametrize(
    ("twist", "reason"),
    [
        ("no prior", "parameter 'theta' is fitted to each document"),
        ("factor", "site 'tilt' reweights"),
        ("neighbour", "another new document's 'theta'"),
        ("twice", "not drawn by one site"),
        ("stick_breaking", "a table made from site 'v'"),
    ],
)
def test_what_has_no_such_likelihood_is_refused_with_the_reason(twist, reason):
    fit = fitted(example(twist, 2) if twist == "stick_breaking" else with_a_twist(twist), 0)
    with pytest.raises(ct.CitetopicsError, match=reason):
        log_probabilities(fit, TEST, 100, seed=0)


def test_too_few_draws_get_a_warning():
    with pytest.warns(ct.CitetopicsWarning, match="worth only"):
        ct.evaluate(fitted(ct.LDA(2)), TEST, importance_samples=5)
