"""Each example passes `check_model`, recovers what was planted, and fits a real corpus."""

import ast
import re
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from cases import example as module
from cases import needs_data
from scipy.optimize import linear_sum_assignment

import citetopics as ct
from citetopics.data.trial import trial_corpus

FILES = sorted((Path(__file__).parents[1] / "examples").glob("*.py"))
EXAMPLES = {path.stem: module(path.stem) for path in FILES}
#: Those with a parameter that has no closed form.
CLIMBING = {"correlated_link_lda", "amortised", "pachinko", "stick_breaking"}
CLIMBING |= {"structural", "supervised", "topics_over_time", "embedded"}
WITH_LINKS = [name for name in EXAMPLES if "link" in name]
WITH_LINKS += ["citation_influence", "popularity_switch"]


def blocks(size, each):
    """Each row puts 97% of its probability on its own block."""
    return np.kron(np.eye(size), np.ones(each)) * 0.97 / each + 0.03 / (size * each)


BETA, OMEGA = blocks(3, 6), blocks(3, 4)


def distance(planted, found):
    """The largest total variation between two rows."""
    return np.abs(planted - found).sum(-1).max() / 2


def topic_order(fit):
    order = linear_sum_assignment(np.abs(BETA[:, None] - fit.params["beta"]).sum(-1))[1]
    assert distance(BETA, fit.params["beta"][order]) < 0.08
    return order


@pytest.mark.parametrize("path", FILES, ids=lambda path: path.stem)
def test_an_example_uses_public_names_and_passes_check_model(path):
    for node in ast.walk(ast.parse(path.read_text())):
        assert not (isinstance(node, ast.Attribute) and re.match("_(?!_init__)", node.attr))
        assert not (isinstance(node, ast.ImportFrom) and node.module.startswith("citetopics"))
    account = ct.testing.check_model(EXAMPLES[path.stem].make_model(3))
    assert ("not checked" in account) == (path.stem == "prodlda")  # It has no exact bound.
    assert (": gradient steps" in account) == (path.stem in CLIMBING)


@pytest.mark.parametrize("name", EXAMPLES)
def test_an_example_gives_a_document_one_answer_in_any_company(name):
    corpus, method = trial_corpus(), "svi" if name == "prodlda" else None
    fit = ct.fit(EXAMPLES[name].make_model(3), corpus, method, max_iterations=2)
    together, few = (fit.infer(corpus.take(range(size))) for size in (5, 2))
    np.testing.assert_allclose(few, together[:2], atol=0.02)


def test_labels_are_recovered_and_predicted():
    example, classes = (
        EXAMPLES["labelled_link_lda"],
        np.array([[0.95, 0.05], [0.05, 0.95], [0.95, 0.05]]),
    )
    like = ct.LinkLDA(3).simulate({"beta": BETA, "omega": OMEGA}, 240, words_per_document=30)
    like.metadata = like.metadata.assign(label=["a", "b"] * 120)
    model = example.make_model(3)
    corpus = model.simulate({"beta": BETA, "omega": OMEGA, "classes": classes}, like=like)
    fit = ct.fit(model, corpus, max_iterations=60)
    order = topic_order(fit)
    assert distance(OMEGA, fit.params["omega"][order]) < 0.12
    assert distance(classes, fit.params["classes"][order]) < 0.1
    predicted = example.predict_labels(fit, ct.Corpus(corpus.counts[:60]))
    assert (predicted.to_numpy() == corpus.metadata["label"][:60]).mean() > 0.8


def test_correlations_are_recovered():
    example = EXAMPLES["correlated_link_lda"]
    sigma = 4 * np.array([[1, 0.6, -0.4], [0.6, 1, -0.4], [-0.4, -0.4, 1]])
    params = {"beta": BETA, "omega": OMEGA, "mu": np.zeros(3), "sigma": sigma}
    corpus = example.make_model(3).simulate(params, 200, words_per_document=80)
    fit = ct.fit(example.make_model(3), corpus, max_iterations=80)
    order = topic_order(fit)
    planted = example.correlations(SimpleNamespace(num_topics=3, params=params))
    assert planted[0, 1] > 0  # Independent logits would give -0.5.
    assert np.abs(example.correlations(fit)[np.ix_(order, order)] - planted).max() < 0.2
    assert distance(OMEGA, fit.params["omega"][order]) < 0.2


def test_the_influential_citation_is_found():
    example, size = EXAMPLES["citation_influence"], 60
    # The first 30 documents cite nothing. Each other cites two, and borrows from one of them.
    citing, links = np.arange(30, size), np.zeros((size, size), int)
    cited = np.sort([citing - 30, (citing - 29) % 30], axis=0)
    links[citing, cited] = 1
    strong, influence = citing % 2, np.tile([1.0, 0.0, 0.0], (size, 1))
    influence[citing] = np.where(strong[:, None], [0.1, 0.0, 0.9], [0.1, 0.9, 0.0])
    like = ct.Corpus(np.full((size, 18), 3), links=links)
    params = {"beta": BETA, "theta": np.eye(3)[np.arange(size) % 3], "influence": influence}
    corpus = example.make_model(3).simulate(params, like=like)
    assert (corpus.links != like.links).nnz == 0
    fit = ct.fit(example.make_model(3), corpus, max_iterations=80)
    topic_order(fit)
    table = example.influences(fit, corpus)
    assert len(table) == 60
    best = table.loc[table.groupby("citing").influence.idxmax()]
    assert (best.cited.astype(int) == cited[strong, np.arange(30)]).mean() >= 0.9
    with pytest.raises(ct.CitetopicsError, match="does not generate links"):
        fit.link_scores(corpus)
    # A new document that reads a training document's theta does better for citing the right one.
    new = [
        ct.Corpus([5 * (BETA[0] > 0.1)], links=[[1]], ids=["new"], targets=[target])
        for target in ("0", "1")
    ]
    right, wrong = (ct.evaluate(fit, one).bound["all"] for one in new)
    assert right > wrong + 1


def test_dirichlet_posteriors_cover_the_planted_tables():
    model = EXAMPLES["bayesian_link_lda"].make_model(3)
    corpus = model.simulate({"beta": BETA, "omega": OMEGA}, 240, words_per_document=30)
    fit = ct.fit(model, corpus, max_iterations=60)
    order = topic_order(fit)
    assert distance(OMEGA, fit.params["omega"][order]) < 0.12
    concentration = fit.posterior["lambda"][order]
    assert concentration.sum() == pytest.approx(0.1 * BETA.size + corpus.counts.sum())
    spread = np.sqrt(BETA * (1 - BETA) / concentration.sum(1, keepdims=True))
    assert (np.abs(fit.params["beta"][order] - BETA) < 3 * spread).mean() > 0.9
    new = ct.Corpus(corpus.counts[:5], ids=list("abcde"))
    np.testing.assert_allclose(fit.link_scores(new), fit.infer(new) @ fit.params["omega"])


def test_the_share_of_citations_by_popularity_is_recovered():
    model, popularity = EXAMPLES["popularity_switch"].make_model(3), np.eye(12)[[0, 5]].mean(0)
    params = {"beta": BETA, "omega": OMEGA, "pi": np.ones(3) / 3}
    params |= {"rho": [0.6, 0.4], "popularity": popularity}
    corpus = model.simulate(params, 150, words_per_document=60, links_per_document=6)
    fit = ct.fit(model, corpus, max_iterations=150)
    assert distance(OMEGA, fit.params["omega"][topic_order(fit)]) < 0.15
    assert fit.params["rho"][1] == pytest.approx(0.4, abs=0.08)
    assert distance(popularity, fit.params["popularity"]) < 0.15


@pytest.fixture(scope="module")
def citeseer():
    return ct.datasets.citeseer().prune(4)


@needs_data
@pytest.mark.parametrize("method", ["derived", "svi"])
@pytest.mark.parametrize("name", WITH_LINKS)
def test_an_example_climbs_on_a_real_corpus(name, method, citeseer):
    fit = ct.fit(EXAMPLES[name].make_model(3), citeseer, method, max_iterations=4)
    assert (fit.history.objective.diff().dropna() > 0).all()
    assert fit.elbo > fit.history.elbo.iloc[0] and fit.elbo_error is None
    np.testing.assert_allclose(fit.proportions.sum(axis=1), 1.0)
