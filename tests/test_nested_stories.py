"""Published stories in which the topics are not one table, or are not named as usual."""

import numpy as np
import pyro
import pyro.distributions as dist
import pytest
import torch
from cases import matching
from scipy import stats
from torch.distributions import constraints

import citetopics as ct
from citetopics.fitting.using.completion import split_words

TOY = ct.datasets.toy()
NO_PROPORTIONS = "does not say what a document's topic proportions are"


def drawn(topics, size=150, length=60):
    generator = np.random.default_rng(0)
    theta = generator.dirichlet(np.full(len(topics), 0.2), size)
    return ct.Corpus(generator.multinomial(length, theta @ topics)), theta


def sentiment_topic(prior, shown=False):
    """Lin and He (2009)."""

    def story(data):
        S, K, _ = prior.shape
        beta = pyro.sample("beta", dist.Dirichlet(prior).to_event(2))
        with data.plate("documents"):
            pi = pyro.sample("pi", dist.Dirichlet(torch.full((S,), 0.3)))
            theta = pyro.sample("theta", dist.Dirichlet(torch.full((S, K), 0.3)).to_event(1))
        with data.plate("words") as words:
            sentiment = pyro.sample("sentiment", dist.Categorical(pi[words.doc]))
            z = pyro.sample("z", dist.Categorical(theta[words.doc, sentiment]))
            pyro.sample("word", dist.Categorical(beta[sentiment, z]), obs=words.value)
        if shown:
            pyro.deterministic("beta", beta.mean(0))

    return ct.Model(story, num_topics=prior.shape[1])


def test_nested_topics_separate_and_are_not_taken_for_plain_ones():
    topics, prior = np.kron(np.eye(4), np.full(5, 0.2)), torch.full((2, 2, 20), 0.1).double()
    corpus = drawn(topics)[0]
    fit = ct.fit(sentiment_topic(prior), corpus, starts=3)
    found = fit.params["beta"].reshape(4, 20)
    assert np.abs(found[matching(topics, found)] - topics).sum(1).max() / 2 < 0.1
    with pytest.raises(ct.CitetopicsError, match=NO_PROPORTIONS):
        _ = fit.proportions
    with pytest.raises(ct.CitetopicsError, match=r"the shape \(2, 2, 20\)"):
        fit.top_words()
    named = sentiment_topic(prior, shown=True)
    assert len(ct.fit(named, corpus, "svi", estimator="stock", max_iterations=1).top_words(1)) == 2


@pytest.mark.parametrize("method", ["derived", "gibbs"])
def test_a_lexicon_in_the_prior_leads_the_start(method):
    topics = np.hstack([np.kron(np.eye(2), np.full((2, 2), 0.1)), np.kron(np.eye(4), [0.16] * 5)])
    corpus, theta = drawn(topics)
    prior = torch.full((2, 2, 24), 0.1).double()
    prior[0, :, 2:4] = prior[1, :, :2] = 1e-6
    fit = ct.fit(sentiment_topic(prior), corpus, method, max_iterations=200)
    assert fit.params["beta"][prior.numpy() < 0.1].max() < 1e-4
    gamma = fit.posterior["gamma_pi"]
    assert np.corrcoef(gamma[:, 0] / gamma.sum(1), theta[:, :2].sum(1))[0, 1] > 0.9


def test_a_region_with_as_many_values_as_the_topics_is_not_one():
    """Yin, Cao, Han, Zhai and Huang (2011)."""

    def story(data):
        beta = pyro.param("beta", data.start.topics(data.num_words), constraints.simplex)
        mix = pyro.param("mix", data.start.topics(2), constraints.simplex)
        with data.plate("documents"):
            region = pyro.sample("region", dist.Categorical(torch.ones(2)))
        with data.plate("words") as words:
            z = pyro.sample("z", dist.Categorical(mix[region[words.doc]]))
            pyro.sample("word", dist.Categorical(beta[z]), obs=words.value)

    with pytest.raises(ct.CitetopicsError, match=NO_PROPORTIONS):
        _ = ct.fit(ct.Model(story, num_topics=2), TOY, max_iterations=2).proportions


def test_gaussian_lda_finds_its_means_and_predicts_words_by_their_vectors():
    """Das, Zaheer and Dyer (2015)."""
    centres, groups = np.array([[3.0, 0], [-3, 0], [0, 4]]), np.arange(30) % 3
    vectors = centres[groups] + np.random.default_rng(1).normal(0, 0.3, (30, 2))

    def story(data):
        mu = pyro.sample("mu", dist.Normal(torch.zeros(3, 2), 5.0).to_event(2))
        with data.plate("documents"):
            theta = pyro.sample("theta", dist.Dirichlet(data.alpha))
        with data.plate("words") as words:
            z = pyro.sample("z", dist.Categorical(theta[words.doc]))
            seen = torch.tensor(vectors)[words.value]
            pyro.sample("vector", dist.Normal(mu[z], 1.0).to_event(1), obs=seen)

    train, test = drawn(np.eye(3)[groups].T / 10, 80, 30)[0].split()
    fit = ct.fit(ct.Model(story, num_topics=3), train, max_iterations=30)
    mu = fit.params["mu"]
    assert np.linalg.norm(centres[:, None] - mu, axis=2).min(1).max() < 0.4
    seen, hidden = split_words(test.counts, 0.5, 0)
    densities = stats.norm.pdf(vectors, mu[:, None]).prod(2)
    chances = fit.infer(ct.Corpus(seen)).to_numpy() @ densities
    expected = (hidden * np.log(chances / chances.sum(1, keepdims=True))).sum()
    assert ct.evaluate(fit, test).completion["all"] == pytest.approx(expected, rel=1e-3)


def with_beta(table):
    def story(data):
        beta = table(pyro.param("beta", lambda: data.start.topics(data.num_words)().log()))
        with data.plate("documents"):
            theta = pyro.sample("theta", dist.Dirichlet(data.alpha))
        with data.plate("words") as words:
            z = pyro.sample("z", dist.Categorical(theta[words.doc]))
            pyro.sample("word", dist.Categorical(beta[z]), obs=words.value)

    return ct.fit(ct.Model(story, num_topics=2), TOY, max_iterations=10)


def test_logits_named_beta_are_no_probabilities_and_naming_those_changes_no_prediction():
    plain = with_beta(lambda logits: logits.softmax(-1))
    with pytest.raises(ct.CitetopicsError, match="its rows are not probabilities"):
        plain.top_words()
    named = with_beta(lambda logits: pyro.deterministic("beta", logits.softmax(-1)))
    np.testing.assert_allclose(named.params["beta"].sum(1), 1)
    np.testing.assert_allclose(named.infer("gene gene star"), plain.infer("gene gene star"))


def test_the_topics_of_a_dense_poisson_are_shown_as_probabilities():
    """As in the text-based ideal points of Vafa, Naidu and Blei (2020)."""

    def story(data):
        beta = pyro.sample("beta", dist.Gamma(torch.full((2, 6), 0.3), 0.3).to_event(2))
        with data.plate("documents"):
            theta = pyro.sample("theta", dist.Gamma(torch.full((2,), 0.3), 0.3).to_event(1))
            rate = (theta[..., None] * beta).sum(-2) ** 1.1
            pyro.sample("counts", dist.Poisson(rate).to_event(1), obs=data.counts)

    fit = ct.fit(ct.Model(story, num_topics=2), TOY, "svi", max_iterations=2)
    rates = fit.posterior["shape_beta"] / fit.posterior["rate_beta"]
    np.testing.assert_allclose(fit.top_words(1).probability, rates.max(1) / rates.sum(1))


def test_a_float32_decoder_may_feed_the_words_plate():
    """Miao, Yu and Blunsom (2016)."""
    encoder, decoder = torch.nn.Linear(6, 4), torch.nn.Linear(2, 6)

    def guide(data):
        both = pyro.module("encoder", encoder)(data.counts.log1p())
        with data.plate("documents"):
            pyro.sample("h", dist.Normal(both[:, :2], both[:, 2:].exp()).to_event(1))

    def story(data):
        with data.plate("documents"):
            h = pyro.sample("h", dist.Normal(torch.zeros(2), 1.0).to_event(1))
        logits = pyro.module("decoder", decoder)(h)
        with data.plate("words") as words:
            pyro.sample("word", dist.Categorical(logits=logits[words.doc]), obs=words.value)

    fit = ct.fit(ct.Model(story, guide, 2), TOY, "svi", learning_rate=0.05, max_iterations=60)
    assert fit.elbo > fit.history.elbo[0] and decoder.weight.dtype == torch.float32
    for without_a_corpus in (ct.Model.equations, ct.testing.check_model):
        with pytest.raises(ct.CitetopicsError, match="on a made-up corpus"):
            without_a_corpus(fit.model)


def test_a_link_s_observed_source_is_not_looked_up_for_new_documents():
    """Balasubramanyan and Cohen (2011)."""
    train, test = TOY.split(seed=0)

    def story(data):
        ct.LDA(2).model(data)
        senders = pyro.param("senders", data.start.topics(len(train)), constraints.simplex)
        omega = pyro.param("omega", data.start.topics(data.num_targets), constraints.simplex)
        with data.plate("links") as links:
            block = pyro.sample("block", dist.Categorical(torch.ones(2)))
            pyro.sample("source", dist.Categorical(senders[block]), obs=links.doc)
            pyro.sample("target", dist.Categorical(omega[block]), obs=links.value)

    fit = ct.fit(ct.Model(story, num_topics=2), train, max_iterations=3)
    with pytest.raises(ct.CitetopicsError, match="'source' observes which training document"):
        ct.evaluate(fit, test)
    assert fit.infer(test).shape == (len(test), 2)
