"""Poisson counts of products, Gamma sites, and priors on hyperparameters."""

import numpy as np
import pyro
import pyro.distributions as dist
import pytest
import torch
from cases import example, matching, planted_topics
from scipy import integrate, special, stats
from table_models import random_corpus
from test_compiled import EXACT, assert_same, both, with_words
from torch.distributions import constraints

import citetopics as ct
from citetopics.data import Data

gamma = example("poisson_factorisation").gamma


def factorisation(rate):
    """A story of the words alone, with this function of theta, beta and the data as its rates."""

    def story(data):
        beta = pyro.sample("beta", gamma(0.7, 1.3, data.num_topics, data.num_words))
        with data.plate("documents"):
            theta = pyro.sample("theta", gamma(0.5, 0.8, data.num_topics))
            pyro.sample(
                "counts", dist.Poisson(rate(theta, beta, data)).to_event(1), obs=data.counts
            )

    return story


def test_the_updates_and_the_bound_are_those_of_the_paper():
    """Gopalan, Hofman and Blei (2015), figure 3, without the hierarchy."""
    corpus, model = random_corpus(0), ct.Model(factorisation(lambda t, b, _: t @ b), num_topics=3)
    before = ct.fit(model, corpus, max_iterations=2)
    after = ct.fit(model, corpus, start=before, max_iterations=1)
    counts, names = corpus.counts.toarray(), ("theta", "beta")

    def moments(fit, name):
        shape, rate = (fit.posterior[f"{part}_{name}"] for part in ("shape", "rate"))
        return shape / rate, special.digamma(shape) - np.log(rate), stats.gamma(shape, 0, 1 / rate)

    (_, log_theta, _), (beta, log_beta, _) = (moments(before, name) for name in names)
    phi = special.softmax(log_theta[:, :, None] + log_beta, 1)
    theta_rate = 0.8 + beta.sum(1) + 0 * log_theta
    theta = (theta_shape := 0.5 + (counts[:, None] * phi).sum(2)) / theta_rate
    wanted = {"shape_theta": theta_shape, "rate_theta": theta_rate}
    wanted["shape_beta"] = 0.7 + (counts[:, None] * phi).sum(0)
    wanted["rate_beta"] = 1.3 + theta.sum(0)[:, None] + 0 * beta
    for name, value in wanted.items():
        np.testing.assert_allclose(after.posterior[name], value, rtol=1e-9)

    (theta, log_theta, _), (beta, log_beta, _) = both_moments = [moments(after, n) for n in names]
    bound = (counts[:, None] * phi * (log_theta[:, :, None] + log_beta - np.log(phi))).sum()
    bound -= (theta @ beta).sum() + special.gammaln(counts + 1).sum()
    for (mean, log, q), (a, b) in zip(both_moments, [(0.5, 0.8), (0.7, 1.3)], strict=True):
        bound += (a * np.log(b) - special.gammaln(a) + (a - 1) * log - b * mean + q.entropy()).sum()
    assert after.elbo == pytest.approx(bound, rel=1e-10)

    np.testing.assert_allclose(after.params["beta"], beta / beta.sum(1, keepdims=True))
    shares = theta * beta.sum(1)
    np.testing.assert_allclose(after.theta.mean(), shares / shares.sum(1, keepdims=True))
    new = after.posterior_of(corpus.take([0, 1]))
    rates = (new.values["shape_theta"] / new.values["rate_theta"])[:2].numpy() @ beta
    found = new.predictor.matrix("words", torch.arange(2), torch.arange(9))
    np.testing.assert_allclose(found, rates / rates.sum(1, keepdims=True))


RATES = {
    "by length": lambda theta, beta, data: (theta @ beta) * (1 + data.lengths[:, None]) / 9,
    "with a background": lambda theta, beta, data: theta @ beta + torch.arange(1, 10).double() / 30,
    "of sums": lambda theta, beta, data: (theta + 0.2) @ (beta.T + 0.1).T + 0.5 * theta @ beta,
}


@pytest.mark.parametrize("name", RATES)
def test_a_rate_s_components_add_up_to_the_story_as_written(name):
    """At fixed draws, with the assignments at their best, the bound is the joint density."""
    corpus, generator = random_corpus(1), torch.Generator().manual_seed(0)
    points = {"theta": (14, 2), "beta": (2, 9)}
    points = {n: torch.rand(s, generator=generator).double() + 0.1 for n, s in points.items()}
    story = pyro.poutine.condition(factorisation(RATES[name]), points)
    state = ct.Model(story, lambda data: None, 2).init(corpus).update()
    joint = pyro.poutine.trace(story).get_trace(state.data).log_prob_sum()
    assert state.elbo() == pytest.approx(joint.item(), rel=1e-10)
    compiled, plain = both(
        ct.Model(factorisation(RATES[name]), num_topics=2), corpus, max_iterations=2
    )
    assert "compiled: the plates words" in "".join(compiled.notes)
    assert_same(compiled, plain, **EXACT)


@pytest.mark.filterwarnings("error::citetopics.CitetopicsWarning")
@pytest.mark.parametrize("method", ["derived", "online"])
def test_planted_rates_are_recovered_without_a_dense_matrix(method, monkeypatch, tmp_path):
    beta, eta = planted_topics(), planted_topics(3, 5)
    like = ct.Corpus(np.ones((300, 24)), links=np.tile(np.arange(300) < 15, (300, 1)))
    model = example("poisson_factorisation").make_model(3)
    params = {"beta": 30 * beta, "eta": 3 * eta, "epsilon": np.full((300, 3), 0.01)}
    corpus = model.simulate(params, like=like)
    train, test = corpus.take(range(270)).closed(), corpus.take(range(270, 300))
    dense = Data.dense

    def only_for_the_signature(data, plate):
        assert data.num_documents == 100
        return dense(data, plate)

    monkeypatch.setattr(Data, "dense", only_for_the_signature)
    ct.fit(model, train, method, max_iterations=30).save(tmp_path / "fit")
    fit = ct.load(tmp_path / "fit", model=model)
    order = matching(beta, fit.params["beta"])
    assert np.abs(fit.params["beta"][order] - beta).sum(1).max() < 0.15
    omega = fit.params["omega"][order][:, [fit.targets.index(str(n)) for n in range(15)]]
    assert np.abs(omega - eta).sum(1).max() < 0.35
    scores = ct.evaluate(fit, test).loc["all"]
    assert scores.perplexity < 0.7 * scores.unigram_perplexity and scores.rkl < scores.chance_rkl
    assert scores.bound == pytest.approx(scores.prior_bound + scores.text_bound + scores.link_bound)
    # From text alone, the citations are unknown, and are not taken to be none.
    alone = fit.posterior_of(test).values["rate_theta"][0]
    exposure = (fit.posterior["shape_beta"] / fit.posterior["rate_beta"]).sum(1)
    np.testing.assert_allclose(alone, 0.3 + exposure)


def test_point_estimated_factors_are_a_nonnegative_matrix_factorisation():
    def story(data):
        beta = pyro.param("beta", lambda: 3 * data.start.topics(9)(), constraints.positive)
        with data.plate("documents"):
            theta = pyro.sample("theta", gamma(0.5, 0.8, 2))
            pyro.sample("counts", dist.Poisson(theta @ beta).to_event(1), obs=data.counts)

    corpus = random_corpus(2)
    fit = ct.fit(ct.Model(story, num_topics=2), corpus, max_iterations=4)
    assert "beta: closed form (rate)" in fit.notes
    theta = fit.posterior["shape_theta"] / fit.posterior["rate_theta"]
    np.testing.assert_allclose((theta @ fit.posterior["beta"]).sum(0), corpus.counts.sum(0))
    np.testing.assert_allclose(fit.params["beta"].sum(1), 1)
    assert fit.infer(corpus.take([0])).shape == (1, 2)


def test_a_rate_that_can_be_negative_is_refused_by_name():
    model = ct.Model(factorisation(lambda t, b, _: (t + -0.1) @ b), num_topics=2)
    with pytest.raises(ct.CitetopicsError, match=r"'z_counts'.*negative.*positive"):
        ct.fit(model, random_corpus(0))


def test_a_gamma_site_gets_its_exact_posterior():
    def story(data):
        rate = pyro.sample("rate", dist.Exponential(torch.tensor(2.0).double()))
        with data.plate("documents"):
            pyro.sample("length", dist.Poisson(3 * rate), obs=data.lengths)
            pyro.sample("wait", dist.Gamma(2.0, rate), obs=data.column("score").exp())

    corpus = random_corpus(0)
    fit = ct.fit(ct.Model(story, num_topics=2), corpus, max_iterations=1)
    lengths, waits = corpus.counts.sum(1), np.exp(corpus.metadata.score)
    shape, rate = 1 + lengths.sum() + 2 * 14, 2 + 3 * 14 + waits.sum()
    assert (fit.posterior["shape_rate"], fit.posterior["rate_rate"]) == pytest.approx((shape, rate))
    evidence = np.log(2) + lengths.sum() * np.log(3) - special.gammaln(lengths + 1).sum()
    evidence += np.log(waits).sum() + special.gammaln(shape) - shape * np.log(rate)
    assert fit.elbo == pytest.approx(evidence)


def test_a_gamma_prior_on_alpha_keeps_the_kernels_and_finds_alpha():
    def story(data):
        alpha = pyro.sample("alpha", dist.Gamma(torch.tensor(2.0).double(), 1.0))
        with data.plate("documents"):
            theta = pyro.sample("theta", dist.Dirichlet(alpha.expand(3)))
        with_words(data, theta)

    model = ct.Model(story, num_topics=3)
    corpus = model.simulate({"beta": planted_topics(), "alpha": 0.3}, 200)
    fit = ct.fit(model, corpus, max_iterations=20)
    assert fit.params["alpha"] == pytest.approx(0.3, abs=0.06)
    assert any("and the updates of" in note and "gamma_theta" in note for note in fit.notes)
    assert any("'alpha' is a point estimate" in note for note in fit.notes)
    assert fit.infer(corpus.take([0])).shape == (1, 3)


def test_a_laplace_prior_has_its_exact_expectation():
    def story(data):
        pyro.sample("effect", dist.Laplace(torch.tensor(0.4).double(), 0.7))

    state = ct.Model(story, num_topics=2).init(random_corpus(0))
    state = state.with_value("mean_effect", torch.tensor(-0.3).double())
    state = state.with_value("variance_effect", torch.tensor(0.5).double())
    q, prior = stats.norm(-0.3, 0.5**0.5), stats.laplace(0.4, 0.7)
    wanted = integrate.quad(lambda x: q.pdf(x) * prior.logpdf(x), -9, 9, points=[0.4])[0]
    assert state.elbo() == pytest.approx(wanted + q.entropy(), rel=1e-6)
