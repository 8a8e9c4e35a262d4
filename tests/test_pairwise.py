"""Pairwise Link-LDA against brute force over its pairs."""

import itertools
import tracemalloc

import numpy as np
import pytest
import torch
from cases import random_corpus, random_state
from scipy import sparse, stats
from scipy.special import digamma, xlogy

import citetopics as ct

VARIANTS = pytest.mark.parametrize("variant", ["linear", "literal"])


def possible_pairs(corpus, bipartite):
    """Links, and then absent pairs, straight from the rules."""
    links = corpus.links.toarray() > 0
    year = corpus.metadata.get("year", np.full(len(corpus), np.nan)).tolist()
    pairs = list(itertools.permutations(range(len(corpus)), 2))
    roles = [(a, b) for a, b in pairs if not bipartite or (corpus.citing[a] and corpus.citable[b])]
    absent = [(a, b) for a, b in roles if not links[a, b] and not year[a] < year[b]]
    return [(a, b) for a, b in pairs if links[a, b]], absent


@VARIANTS
@pytest.mark.parametrize("dated", [False, True])
@pytest.mark.parametrize("bipartite", [False, True])
def test_bound_against_brute_force(variant, dated, bipartite):
    corpus = random_corpus(4, documents=7, dated=dated)
    state = random_state(ct.PairwiseLinkLDA(3, variant=variant, bipartite=bipartite), corpus)
    gamma, phi, beta, eta, citing, cited = (
        state[n].numpy() for n in ("gamma", "phi", "beta", "eta", "lambda_citing", "lambda_cited")
    )
    log_theta = digamma(gamma) - digamma(gamma.sum(1, keepdims=True))
    bound = sum(stats.dirichlet(row).entropy() for row in gamma) - 0.9 * log_theta.sum()
    bound += 7 * (stats.dirichlet([0.1] * 3).logpdf([1 / 3] * 3) + 2.7 * np.log(1 / 3))
    for q, (d, w) in zip(phi, np.argwhere(corpus.counts.toarray()), strict=True):
        bound += corpus.counts[d, w] * q @ (log_theta[d] + np.log(beta[:, w]) - np.log(q))

    links, absent = possible_pairs(corpus, bipartite)
    listed = state.data.entries("pairs")
    row_of = {
        pair: n
        for n, pair in enumerate(zip(listed.doc.tolist(), listed.cited.tolist(), strict=True))
    }
    assert sorted(row_of) == sorted(links + absent)
    assert len(listed) == len(links + absent)
    for a, b in links + absent:
        shared = variant == "linear" and (a, b) in absent
        left, right = (len(links) + a, len(links) + b) if shared else (row_of[a, b],) * 2
        for k, j in itertools.product(range(3), repeat=2):
            q = citing[left, k] * cited[right, j]
            chance = eta[k, j] if (a, b) in links else 1 - eta[k, j]
            bound += q * (log_theta[a, k] + log_theta[b, j] + np.log(chance)) - xlogy(q, q)
    assert state.elbo() == pytest.approx(bound, rel=1e-10)


def test_untying_the_lambdas_can_only_raise_the_bound():
    corpus = random_corpus(2, documents=12)
    linear = ct.fit(ct.PairwiseLinkLDA(3), corpus)
    literal = ct.PairwiseLinkLDA(3, variant="literal")
    assert ct.fit(literal, corpus, start=linear, max_iterations=30).elbo > linear.elbo
    assert (
        linear.settings["variant"],
        ct.fit(literal, corpus, max_iterations=1).settings["variant"],
    ) == ("linear", "literal")


@VARIANTS
def test_sampling_absent_pairs_is_unbiased(variant):
    model = ct.PairwiseLinkLDA(3, variant=variant)
    state = random_state(model, random_corpus(dated=True))
    torch.manual_seed(0)
    loss, samples = ct.ExactELBO(), [state.data.sample_pairs(7) for _ in range(400)]
    assert {int(sample.entries("pairs").value.sum()) for sample in samples} == {
        state.data.pairs.num_links
    }
    draws = [-loss.loss(model.model, model.guide, sample) for sample in samples]
    assert abs(np.mean(draws) - state.elbo()) < 4 * stats.sem(draws) < 0.01 * abs(state.elbo())


def test_odd_links_and_dates_are_counted():
    links = np.zeros((5, 5))
    links[[0, 1, 2, 3, 4], [1, 2, 2, 0, 0]] = [1, 1, 1, 2, 1]
    dates = ["2001-05-01", "2003-01-01", "2003-01-01", None, "2004-02-29"]
    fit = ct.fit(ct.PairwiseLinkLDA(2), ct.Corpus(np.eye(5), links=links, metadata={"Date": dates}))
    for kind in ("to itself", "repeated", "to a newer", "of one date", "without a date"):
        assert [note[:2] for note in fit.notes if kind in note] == ["1 "]
    # Ten pairs in time order less document 3's four, its eight, a tie and a link against time.
    assert fit.settings["link_density"] == 4 / (6 + 8 + 1 + 1)
    with pytest.raises(ct.CitetopicsError, match="'date' holds 'last May'"):
        ct.fit(
            ct.PairwiseLinkLDA(2),
            ct.Corpus(np.eye(5), links=links, metadata={"date": ["last May"] * 5}),
        )


def test_a_document_is_never_paired_with_its_copy():
    corpus = ct.datasets.toy().bipartite()
    data = ct.PairwiseLinkLDA(2).prepare(corpus)
    assert len(data.pairs) == corpus.citing.sum() * corpus.citable.sum() - 1


def test_the_literal_variant_is_refused_before_it_allocates():
    size = 30_000
    corpus = ct.Corpus(sparse.eye(size), links=sparse.eye(size, k=1))
    tracemalloc.start()
    with pytest.raises(ct.CitetopicsError, match=r'about 720.0 GB .* variant="linear"'):
        ct.fit(ct.PairwiseLinkLDA(25), corpus, preset="paper")
    assert tracemalloc.get_traced_memory()[1] < 50e6
    tracemalloc.stop()


@pytest.mark.parametrize(
    "options", [{}, {"backend": "torch"}, {"preset": "paper"}, {"method": "svi"}]
)
def test_an_eta_of_zero_or_one_stays_finite(options):
    model, corpus = ct.PairwiseLinkLDA(3), random_corpus()
    fit = ct.fit(model, corpus, start={"eta": np.eye(3)}, max_iterations=10, **options)
    assert np.isfinite(fit.history.elbo).all()
    assert np.isfinite(fit.link_scores(corpus)).all(axis=None)
    complete = ct.Corpus(np.ones((3, 2)), links=1 - np.eye(3))
    assert np.isfinite(ct.fit(model, complete, max_iterations=10, **options).elbo)


@VARIANTS
def test_held_out_inference_leaves_the_cited_documents_as_fitted(variant):
    train, test = random_corpus(documents=14).split()
    fit = ct.fit(ct.PairwiseLinkLDA(3, variant=variant), train, max_iterations=30)
    posterior = fit.posterior_of(test, text_only=False)
    gamma = posterior.values["gamma"].numpy()
    np.testing.assert_array_equal(gamma[len(test) :], fit.posterior["gamma"][train.citable])
    copies = np.isin(test.ids, fit.targets)
    draws = test.counts.sum(1) + len(fit.targets) - copies
    np.testing.assert_allclose(gamma[: len(test)].sum(1), 0.3 + draws)


def test_links_in_every_direction():
    corpus, new = (
        random_corpus(),
        ct.Corpus([[4, 0, 0, 0, 1, 0, 0], [0, 0, 3, 3, 0, 0, 1]], ids=["x", "y"]),
    )
    fit = ct.fit(ct.PairwiseLinkLDA(3), corpus)
    theta, eta, old = fit.infer(new).to_numpy(), fit.params["eta"], fit.fitted_means
    np.testing.assert_allclose(fit.link_scores(new), theta @ eta @ old.T)
    np.testing.assert_allclose(fit.link_scores(new, "incoming"), theta @ eta.T @ old.T)
    np.testing.assert_allclose(
        fit.link_scores(new, "within"), theta @ eta @ theta.T * (1 - np.eye(2))
    )
    graph = ct.explore.citation_graph(fit).set_index(["citing_topic", "cited_topic"])
    assert graph.ratio[0, 2] == pytest.approx(eta[0, 2] / (corpus.num_links / (9 * 8)))
