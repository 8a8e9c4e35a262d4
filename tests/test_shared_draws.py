"""A discrete draw that many elements share gets its exact update."""

import itertools

import numpy as np
import pyro
import pyro.distributions as dist
import pytest
import torch
from cases import example, matching, planted_topics
from scipy import special
from table_models import random_corpus, table
from test_compiled import EXACT, assert_same, both

import citetopics as ct
from citetopics import TableCategorical as Table


@pytest.mark.filterwarnings("ignore:.*worse than their frequencies")
def test_the_mixture_s_bound_is_its_evidence_and_its_predictions_are_bayes_s():
    train, test = random_corpus(0, 30).without_links().split(test_share=0.3)
    fit = ct.fit(example("mixture_of_unigrams").make_model(3), train, tolerance=1e-13)
    pi, beta = fit.params["pi"], fit.params["beta"]

    def joint(corpus):
        return np.log(pi) + corpus.counts @ np.log(beta).T

    assert fit.elbo == pytest.approx(special.logsumexp(joint(train), 1).sum(), rel=1e-7)
    np.testing.assert_allclose(fit.infer(test), special.softmax(joint(test), 1), atol=1e-9)
    bounds = ct.evaluate(fit, test, by_document=True).bound
    np.testing.assert_allclose(bounds, special.logsumexp(joint(test), 1), atol=1e-9)
    found = fit.posterior_of(test).predictor.matrix("words", torch.arange(3), torch.arange(9))
    np.testing.assert_allclose(found, special.softmax(joint(test), 1)[:3] @ beta)


@pytest.mark.parametrize("method", ["derived", "online", "svi"])
def test_the_mixture_recovers_what_was_planted(method):
    beta, pi = planted_topics(), np.array([0.5, 0.3, 0.2])
    model, topics = (
        example("mixture_of_unigrams").make_model(3),
        np.repeat([0, 1, 2], [100, 60, 40]),
    )
    params = {"beta": beta, "pi": pi, "topic": topics}
    corpus = model.simulate(params, 200, words_per_document=15)
    fit = ct.fit(model, corpus, method, max_iterations=60 if method == "svi" else 20)
    order = matching(beta, fit.params["beta"])
    assert np.abs(fit.params["beta"][order] - beta).sum(1).max() < 0.2
    np.testing.assert_allclose(fit.params["pi"][order], pi, atol=0.03)
    assert (fit.proportions.to_numpy()[:, order].argmax(1) == topics).all()


def venues(data):
    """Each year's venue has a class, which shapes its documents' topics and cites for them."""
    beta, year = table("beta", "point", (2, data.num_words)), data.column("year")
    mixing, pi = table("mixing", "dirichlet", (2, 2)), table("pi", "point", (2,))
    omega = table("omega", "point", (2, data.num_targets))
    with pyro.plate("venues", len(data.categories("year"))):
        kind = pyro.sample("kind", dist.Categorical(pi))
    with data.plate("documents"):
        topic = pyro.sample("topic", dist.Categorical(mixing[kind[year]]))
    with data.plate("words") as words:
        pyro.sample("word", dist.Categorical(beta[topic[words.doc]]), obs=words.value)
    with data.plate("links") as links:
        pyro.sample("target", Table(omega, kind[year][links.doc]), obs=links.value)


def undated(corpus):
    return ct.Corpus(corpus.counts, links=corpus.links)


def blocks(data):
    beta, pi = table("beta", "point", (2, data.num_words)), table("pi", "point", (2,))
    eta = torch.tensor([[0.5, 0.1], [0.2, 0.4]], dtype=torch.float64)
    with data.plate("documents"):
        topic = pyro.sample("topic", dist.Categorical(pi))
    with data.plate("words") as words:
        pyro.sample("word", Table(beta, topic[words.doc]), obs=words.value)
    with data.plate("pairs") as pairs:
        chance = eta[topic[pairs.doc], topic[pairs.cited]]
        pyro.sample("link", dist.Bernoulli(chance), obs=pairs.value)


def test_the_bound_is_the_mean_over_every_joint_value_of_the_draws():
    corpus = undated(random_corpus(1, 6))
    model = ct.Model(blocks, num_topics=2)
    state = model.init(corpus)
    q = torch.rand(6, 2, dtype=torch.float64, generator=torch.Generator().manual_seed(0))
    state = state.with_value("phi_topic", q := q / q.sum(1, keepdim=True))
    state.to_param_store()
    total = 0.0
    for topics in map(torch.tensor, itertools.product([0, 1], repeat=6)):
        story = pyro.poutine.condition(model.model, {"topic": topics})
        chance = q[range(6), topics].prod()
        total += chance * (
            pyro.poutine.trace(story).get_trace(state.data).log_prob_sum() - chance.log()
        )
    assert state.elbo() == pytest.approx(total.item(), rel=1e-9)


@pytest.mark.parametrize("story", [venues, blocks])
def test_a_venue_s_draw_and_a_pair_s_two_draws_pass_the_checks(story):
    model, corpus = ct.Model(story, num_topics=2), random_corpus(0)
    corpus = undated(corpus) if story is blocks else corpus
    account = ct.testing.check_model(model, corpus, draws=40)
    assert "(exact) agrees" in account and "kernel: agrees with autograd, and runs words" in account
    compiled, plain = both(model, corpus)
    assert_same(compiled, plain, **EXACT)


def test_new_documents_leave_a_venue_s_draw_as_it_was_fitted():
    train, test = random_corpus(0, 20).split(test_share=0.3)
    fit = ct.fit(ct.Model(venues, num_topics=2), train, max_iterations=5)
    kind = fit.posterior["phi_kind"][test.metadata.year.map({"early": 0, "late": 1, "middle": 2})]
    mixing = fit.posterior["lambda_mixing"]
    logs = special.digamma(mixing) - special.digamma(mixing.sum(1, keepdims=True))
    wanted = special.softmax(kind @ logs + test.counts @ np.log(fit.params["beta"]).T, 1)
    np.testing.assert_allclose(fit.infer(test), wanted, atol=1e-9)
    scores = fit.link_scores(test).to_numpy()
    np.testing.assert_allclose(scores[scores > 0], (kind @ fit.params["omega"])[scores > 0])


@pytest.mark.parametrize(
    ("chance", "reason"),
    [
        (lambda c, data, e: (0.2 + 0.5 * c)[e.doc], r"'x'.*site 'c'.*table\[c\[words.doc\]\]"),
        (lambda c, data, e: 0.2 + 0.5 * c[e.doc] * c[e.doc // 2], "'x'.*reads site 'c' twice"),
    ],
)
def test_what_has_no_exact_bound_is_refused_with_the_site_and_a_remedy(chance, reason):
    def story(data):
        with data.plate("documents"):
            c = pyro.sample("c", dist.Bernoulli(0.5))
        with data.plate("words") as e:
            pyro.sample("x", dist.Bernoulli(chance(c, data, e)), obs=(e.value > 3).double())

    with pytest.raises(ct.CitetopicsError, match=f'{reason}.*estimator="sampled"'):
        ct.fit(ct.Model(story, num_topics=2), random_corpus(0))


def test_pyro_s_own_enumeration_is_refused_for_a_shared_draw():
    model = example("mixture_of_unigrams").make_model(2)
    with pytest.raises(ct.CitetopicsError, match=r"'topic'.*Pyro cannot enumerate"):
        ct.fit(model, random_corpus(0), "svi", estimator="stock")
