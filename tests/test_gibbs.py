"""The sampler draws from the posterior: against enumeration, calibration and planted parameters."""

import itertools

import enumerated
import numpy as np
import pyro
import pyro.distributions as dist
import pytest
import torch
from enumerated import ALPHA, PSEUDO_COUNT, moments
from scipy import optimize, special, stats
from torch.distributions import constraints

import citetopics as ct
from citetopics import TableCategorical as Table
from citetopics.inference.gibbs import chain, layout

#: The averaged sweeps are worth at least so many independent states.
SWEEPS, EFFECTIVE = 3000, 300


def assert_is_exact(means, weights, given):
    for name, values in given.items():
        mean, spread = moments(weights, values)
        error = np.abs(means[name] - mean) - 4 * spread / EFFECTIVE**0.5
        assert error.max() < 1e-9, name


def means_of(fit):
    means = fit.params | {"theta": fit.theta.mean()}
    if "rate" in fit.sample.tables:
        ones, zeros = (x for n, x in fit.posterior.items() if "rate" in n)
        means["rate"] = np.stack([zeros, ones], -1) / (zeros + ones)[:, None]
    for name, levels in fit.posterior.items():
        if "levels" in name:
            means["levels"] = levels / levels.sum(-1, keepdims=True)
    return means


def sampled(model, corpus, **options):
    return ct.fit(
        model, corpus, "gibbs", start="random", **{"max_iterations": SWEEPS, "draws": 20} | options
    )


@pytest.mark.parametrize("kind", [ct.LDA, ct.LinkLDA, ct.LinkPLSALDA])
def test_a_built_in_model_has_the_enumerated_posterior(kind):
    corpus, exact = enumerated.built_in(kind.NAME)
    fit = sampled(kind(2, alpha=ALPHA, pseudo_count=PSEUDO_COUNT), corpus)
    assert_is_exact(means_of(fit), *exact)


@pytest.mark.parametrize("seed", range(12))
def test_a_random_table_model_has_the_enumerated_posterior(seed):
    story = enumerated.Random(seed)
    assert_is_exact(means_of(sampled(story.model(), story.corpus)), *story.exact())


@pytest.mark.parametrize("form", ["unigrams", "own topics", "coin by author"])
def test_a_draw_that_tokens_share_has_the_enumerated_posterior(form):
    """Words and tags read it. With "own topics" a word has a site of its own too."""
    generator = np.random.default_rng(0)
    shapes = {"pi": (2,), "beta": (2, 3), "tags": (2, 3), "mix": (2, 2)}
    priors = {name: generator.uniform(0.3, 1.5, shape) for name, shape in shapes.items()}
    if form != "own topics":
        del priors["mix"]
    owner = [0, 1, 0] if form == "coin by author" else [0, 1, 2]

    def story(data):
        t = {
            name: pyro.sample(name, dist.Dirichlet(torch.tensor(prior)).to_event(prior.ndim - 1))
            for name, prior in priors.items()
            if (name, form) != ("pi", "coin by author")
        }
        if form == "coin by author":
            heads = pyro.sample("pi", dist.Beta(*torch.tensor(priors["pi"]).flip(0)))
            with pyro.plate("people", 2):
                c = pyro.sample("c", dist.Bernoulli(heads)).long()[torch.tensor(owner)]
        else:
            with data.plate("documents"):
                c = pyro.sample("c", dist.Categorical(t["pi"]))
        with data.plate("words") as e:
            z = pyro.sample("z", Table(t["mix"], c[e.doc])) if "mix" in t else c[e.doc]
            pyro.sample("word", Table(t["beta"], z), obs=e.value)
        with data.plate("tag") as e, pyro.poutine.scale(scale=1.5):
            pyro.sample("seen", Table(t["tags"], c[e.doc]), obs=e.value)

    def states(j):
        words = [v for d, v in enumerated.tokens(enumerated.COUNTS) if owner[d] == j]
        tags = [v for d, v in [(0, 0), (0, 1), (1, 2)] if owner[d] == j]
        for c in range(2):
            for zs in itertools.product(range(2) if "mix" in priors else [c], repeat=len(words)):
                mixed = [("mix", (c, z), 1) for z in zs if "mix" in priors]
                seen = [("beta", cell, 1) for cell in zip(zs, words, strict=True)]
                yield [("pi", (c,), 1), *mixed, *seen, *(("tags", (c, v), 1.5) for v in tags)]

    corpus = ct.Corpus(enumerated.COUNTS, metadata={"tag": [["a", "b"], ["c"], []]})
    model = ct.Model(story, num_topics=2)
    fit = sampled(model, corpus)
    exact = enumerated.posterior(priors, [list(states(j)) for j in set(owner)])
    pi = fit.params["pi"]
    assert_is_exact(fit.params | {"pi": pi if pi.ndim else np.array([1 - pi, pi])}, *exact)
    assert "p(c | the rest) ∝ (N_" in model.equations(corpus, method="gibbs")


def test_poisson_counts_of_gamma_tables_have_the_posterior_of_weighted_prior_draws():
    counts, links = np.array([[2, 0], [1, 1]]), np.array([[0, 0], [1, 0]])
    shapes, generator = np.array([1.5, 3.0]), np.random.default_rng(0)

    def story(data):
        shape = torch.tensor(shapes)
        beta = pyro.sample("beta", dist.Gamma(shape[:, None].expand(2, 2), 3.0).to_event(2))
        eta = pyro.sample("eta", dist.Gamma(torch.full((2, 1), 2.0), 3.0).to_event(2))
        with data.plate("documents"):
            theta, epsilon = (
                pyro.sample(n, dist.Gamma(shape, 3.0).to_event(1)) for n in ("theta", "epsilon")
            )
            pyro.sample("counts", dist.Poisson(theta @ beta).to_event(1), obs=data.counts)
            pyro.sample(
                "cites", dist.Poisson((theta + epsilon) @ eta).to_event(1), obs=data.citations
            )

    theta, epsilon, beta = generator.gamma(shapes, 1 / 3, (3, 200_000, 2, 2))
    eta = generator.gamma(2.0, 1 / 3, (200_000, 2, 1))
    weights = stats.poisson.pmf(counts, theta @ beta.mT).prod((1, 2))
    weights *= stats.poisson.pmf(links[:, :1], (theta + epsilon) @ eta).prod((1, 2))
    model, corpus = ct.Model(story, num_topics=2), ct.Corpus(counts, links=links)
    fit = sampled(model, corpus, max_iterations=2000)
    names = {"theta": theta, "epsilon": epsilon, "beta": beta.mT, "eta": eta}
    means = {n: fit.posterior[f"shape_{n}"] / fit.posterior[f"rate_{n}"] for n in names}
    assert_is_exact(means, weights / weights.sum(), names)
    assert "its prior's rate + sum(v) beta[k, v] + sum(v) eta[k, v]" in model.equations(
        corpus, method="gibbs"
    )


def test_relabelled_draws_keep_what_labels_do_not_change():
    corpus, (weights, given) = enumerated.built_in("lda", np.full(2, 0.4))
    fit = sampled(ct.LDA(2, alpha=0.4, pseudo_count=PSEUDO_COUNT), corpus, draws=1500)
    found = fit.draws("theta")[0] @ fit.draws("beta")[0]
    assert (
        np.abs(found.mean(0) - np.tensordot(weights, given["theta"] @ given["beta"], 1)).max()
        < 4 * found.std(0).max() / 750**0.5
    )
    assert np.ptp(fit.params["beta"][:, 0]) > 0.2  # Unaligned, the two would have one mean.


def test_a_tiny_prior_does_not_cancel_away():
    """A lone token's own count is then all but all of its topic's weight."""
    corpus = ct.Corpus([[1, 0], [0, 0]])
    fit = sampled(ct.LDA(2, alpha=[1e-9, 3e-9], pseudo_count=1e-9), corpus, max_iterations=1000)
    assert fit.proportions.iloc[0, 0] == pytest.approx(0.25, abs=4 * (0.25 * 0.75 / 500) ** 0.5)


def test_a_heavy_scale_does_not_overflow():
    """A lone token's value is as likely under either topic, however often it counts."""

    def story(data):
        beta = pyro.param("beta", data.start.even(2, 50), constraints.simplex)
        with data.plate("words") as words:
            z = pyro.sample("z", Table(torch.tensor([0.3, 0.7])))
            with pyro.poutine.scale(scale=500.0):
                pyro.sample("word", Table(beta, z), obs=words.value)

    fit = sampled(ct.Model(story, num_topics=2), ct.Corpus([[1]]), max_iterations=400, draws=200)
    assert fit.sample.shares["z"][..., 0].mean() == pytest.approx(0.3, abs=4 * (0.21 / 200) ** 0.5)


@pytest.mark.parametrize("topics", [9, 37, 70])
def test_many_topics_are_drawn_in_proportion(topics):
    """Each document has one word, so its topic's posterior is prior times a constant table."""
    generator = np.random.default_rng(topics)
    alpha, beta = generator.uniform(0.1, 2, topics), generator.dirichlet([1, 1], topics)

    def story(data):
        with data.plate("documents"):
            theta = pyro.sample("theta", dist.Dirichlet(data.alpha))
        with data.plate("words") as words:
            z = pyro.sample("z", Table(theta, words.doc))
            pyro.sample("word", Table(torch.tensor(beta), z), obs=words.value)

    corpus = ct.Corpus(np.tile([1, 0], (2000, 1)))
    fit = sampled(ct.Model(story, num_topics=topics, alpha=alpha), corpus, max_iterations=40)
    seen, chances = fit.sample.shares["z"].sum((0, 1)) * 2000, alpha * beta[:, 0]
    assert stats.chisquare(seen, chances / chances.sum() * seen.sum()).pvalue > 1e-3


#: Calibration takes many corpora from the prior. One story holds all, each with its own topics.
CORPORA, DOCUMENTS, WORDS, LENGTH = 500, 3, 4, 6
MU, SIGMA = np.array([0.5, 0.0, -0.5]), np.array([[2, 1.2, 0], [1.2, 2, 0], [0, 0, 1.0]])
CONCENTRATION = np.array([0.3, 0.6, 1.0])


def smallest_p_value(family):
    """Of the true values' ranks among their draws, which are uniform if those are right."""
    generator, size = np.random.default_rng(0), CORPORA * DOCUMENTS
    beta = generator.dirichlet(np.full(WORDS, 0.5), (CORPORA, 3))
    theta = generator.dirichlet(CONCENTRATION, size)
    if family == "normal":
        theta = special.softmax(generator.multivariate_normal(MU, SIGMA, size), 1)

    def chances(theta, beta):
        return theta.reshape(*beta.shape[:-2], DOCUMENTS, 3) @ beta

    counts = generator.multinomial(LENGTH, chances(theta, beta))

    def story(data):
        topics = pyro.sample("topics", dist.Dirichlet(torch.full(beta.shape, 0.5)).to_event(2))
        with data.plate("documents"):
            if family == "normal":
                prior = dist.MultivariateNormal(torch.tensor(MU), torch.tensor(SIGMA))
                shares = pyro.sample("logits", prior).softmax(-1)
            else:
                shares = pyro.sample("theta", dist.Dirichlet(torch.tensor(CONCENTRATION)))
        with data.plate("words") as words:
            z = pyro.sample("z", Table(shares, words.doc))
            pyro.sample("word", Table(topics, words.doc // DOCUMENTS, z), obs=words.value)

    corpus = ct.Corpus(counts.reshape(size, WORDS))
    fit = sampled(ct.Model(story, num_topics=3), corpus, max_iterations=360, draws=9)

    def quantities(theta, beta):
        own, logs = theta[..., ::DOCUMENTS, :], special.xlogy(counts, chances(theta, beta))
        return np.stack(
            [own[..., 0], own.max(-1), beta[..., 0, 0], beta.max((-1, -2)), logs.sum((-1, -2))]
        )

    drawn = quantities(fit.draws("theta")[0], fit.draws("topics")[0])
    ranks = (drawn < quantities(theta, beta)[:, None]).sum(1)
    return min(stats.chisquare(np.bincount(own, minlength=10)).pvalue for own in ranks)


@pytest.mark.parametrize("family", ["dirichlet", "normal"])
def test_simulation_based_calibration_passes(family):
    assert smallest_p_value(family) > 1e-3


def test_calibration_fails_if_the_rows_totals_are_forgotten(monkeypatch):
    build = layout.Layout.__init__

    def without_denominators(self, *arguments):
        build(self, *arguments)
        for places in (plate.places for plate in self.plates):
            rows = places.powers[0] == 0
            places.first[..., rows], places.gains[:, rows] = 0, 0

    monkeypatch.setattr(layout.Layout, "__init__", without_denominators)
    assert smallest_p_value("dirichlet") < 1e-6


def test_calibration_fails_if_the_logits_have_the_wrong_prior(monkeypatch):
    redraw = chain.redraw
    monkeypatch.setattr(chain, "redraw", lambda x, n, mu, p, rng: redraw(x, n, mu, 2 * p, rng))
    assert smallest_p_value("normal") < 1e-6


def observed_topics(prior):
    """Each word is its own topic, so the counts are known and the priors' optimum is too."""

    def story(data):
        concentration = prior(data)
        with data.plate("documents"):
            theta = pyro.sample("theta", dist.Dirichlet(concentration))
        with data.plate("words") as words:
            pyro.sample("word", Table(theta, words.doc), obs=words.value)

    return story


@pytest.mark.parametrize("form", ["one", "each", "computed"])
def test_a_learned_prior_maximises_the_marginal_likelihood(form):
    generator = np.random.default_rng(0)
    counts = generator.multinomial(30, generator.dirichlet([0.3, 0.8, 2.0], 200))
    size = 1 if form == "one" else 3

    def loss(logs):
        return -stats.dirichlet_multinomial.logpmf(counts, np.exp(logs) * np.ones(3), 30).sum()

    def prior(data):
        return pyro.param("logs", torch.zeros(3)).exp() if form == "computed" else data.alpha

    alpha = [1.0] * 3 if form == "each" else 1.0
    model = ct.Model(
        observed_topics(prior), num_topics=3, alpha=alpha, estimate_alpha=form != "computed"
    )
    fit = sampled(model, ct.Corpus(counts), max_iterations=40 if form == "computed" else 400)
    found = np.exp(fit.params["logs"]) if form == "computed" else fit.params["alpha"]
    assert np.ravel(found) == pytest.approx(
        np.exp(optimize.minimize(loss, np.zeros(size)).x), rel=2e-3
    )


def test_a_learned_pseudo_count_is_the_one_that_made_the_topics():
    generator = np.random.default_rng(0)
    counts = generator.multinomial(400, generator.dirichlet(np.full(30, 0.1), 300))

    def story(data):
        beta = pyro.param("table", data.start.even(300, 30), constraints.simplex)
        with data.plate("words") as words:
            pyro.sample("word", Table(beta, words.doc), obs=words.value)

    fit = sampled(
        ct.Model(story, num_topics=2, pseudo_count="auto"), ct.Corpus(counts), max_iterations=200
    )
    assert fit.settings["pseudo_count"] == pytest.approx(0.1, rel=0.06)
