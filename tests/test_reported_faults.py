"""The faults that users of other topic-model libraries report, for every model."""

from dataclasses import replace
from functools import cache

import numpy as np
import pytest
from cases import DIRICHLET, MODELS, every_model, random_corpus
from scipy import special, stats

import citetopics as ct

WORDS = list("abcdefg")
NEW = np.array([[3, 0, 1, 0, 0, 2, 0], [0] * 7, [0, 4, 0, 1, 1, 0, 0], [1, 1, 0, 0, 9, 0, 2]])


def corpus(counts=None):
    made = random_corpus()
    counts = made.counts if counts is None else counts
    return ct.Corpus(counts, links=made.links, ids=list("ABCDEFGHI"), vocabulary=WORDS)


def new(counts=NEW, words=WORDS):
    return ct.Corpus(counts, vocabulary=words, ids=[f"n{row}" for row in range(len(counts))])


def fresh(name, seed=0):
    return ct.fit(MODELS[name](3), corpus(), seed=seed, max_iterations=60)


fitted = cache(fresh)


@every_model
def test_an_empty_document_keeps_its_row_and_gets_the_prior(name):
    fit = fitted(name)
    assert fit.proportions.index.tolist() == corpus().ids
    assert fit.proportions.loc["C"].sum() == pytest.approx(1)
    shares = fit.infer(new())
    assert shares.index.tolist() == ["n0", "n1", "n2", "n3"]
    if name == "ctm":
        draws = stats.multivariate_normal(fit.params["mu"], fit.params["sigma"]).rvs(10**5, 0)
        prior, error = special.softmax(draws, axis=1).mean(0), 0.01
    else:
        prior, error = np.full(3, 1 / 3), 1e-12
    assert shares.loc["n1"].to_numpy() == pytest.approx(prior, abs=error)
    assert np.abs(shares.loc["n3"] - prior).max() > 0.02


@every_model
def test_new_words_are_matched_by_word(name):
    fit, lacking = fitted(name), NEW * (np.arange(7) != 4)
    order = [6, 2, 0, 5, 1, 3]
    shuffled = new(np.c_[[5, 0, 2, 1], NEW[:, order]], ["unseen", *(WORDS[n] for n in order)])
    assert fit.infer(shuffled).equals(fit.infer(new(lacking)))
    assert not fit.infer(shuffled).equals(fit.infer(new()))


@every_model
def test_inference_depends_on_the_document_and_the_fit_alone(name, tmp_path):
    fit = fitted(name)
    first = fit.infer(new())
    assert fit.infer(new()).equals(first)
    other = ct.fit(fit.model, random_corpus(1, words=5), seed=1, max_iterations=2)
    assert other.params["beta"].shape == (3, 5) and fit.infer(new()).equals(first)
    fit.save(tmp_path / "fit")
    assert ct.load(tmp_path / "fit").infer(new()).equals(first)
    alone = np.vstack([fit.infer(new(NEW[[row]])) for row in range(len(NEW))])
    np.testing.assert_allclose(alone, first, rtol=0, atol=1e-12)


@every_model
def test_the_same_seed_gives_the_same_fit(name):
    fit, again = fitted(name), fresh(name)
    assert again.elbo == fit.elbo and again.proportions.equals(fit.proportions)
    assert all(np.array_equal(again.params[key], value) for key, value in fit.params.items())
    assert not np.array_equal(fresh(name, seed=1).params["beta"], fit.params["beta"])


def assert_finite(model, documents):
    fit = ct.fit(model, documents, max_iterations=3)
    assert np.isfinite(fit.elbo) and all(np.isfinite(a).all() for a in fit.params.values())
    for shares in (fit.proportions, fit.infer(documents)):
        np.testing.assert_allclose(shares.to_numpy().sum(1), 1)
    if fit.settings["links"]:
        assert np.isfinite(fit.link_scores(documents).to_numpy()).all()


@every_model
@pytest.mark.parametrize("topics", [12, 250])
def test_more_topics_than_documents(name, topics):
    assert_finite(MODELS[name](topics), corpus())


@every_model
def test_a_document_of_a_hundred_thousand_words(name):
    counts = corpus().counts.toarray()
    counts[1] = [70_000, 20_000, 9_999, 1, 0, 0, 0]
    assert_finite(MODELS[name](3), corpus(counts))


@pytest.mark.parametrize("name", DIRICHLET)
def test_a_tiny_alpha(name):
    assert_finite(MODELS[name](3, alpha=1e-8), corpus())


@every_model
def test_perplexity_is_per_token_whatever_the_size_of_the_test_set(name):
    fit = fitted(name)
    # With one word to a document, it does not matter which half of it is held out.
    counts = np.diag([2, 4, 6, 8, 10, 12, 14])
    once, often = (ct.evaluate(fit, new(np.tile(counts, (n, 1)))).iloc[0] for n in (1, 20))
    assert often["perplexity"] == pytest.approx(once["perplexity"], rel=1e-9)
    uniform = replace(fit, params=fit.params | {"beta": np.full((3, 7), 1 / 7)})
    assert ct.evaluate(uniform, new()).iloc[0]["perplexity"] == pytest.approx(7)
