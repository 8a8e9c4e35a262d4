"""Parameters planted by simulating from a model come back."""

import numpy as np
import pytest
from cases import MODELS, matching, planted_topics, random_corpus
from sklearn.linear_model import Lasso
from sklearn.preprocessing import scale

import citetopics as ct
from citetopics.fitting.using.citations import expected_logs

BETA = planted_topics()
OMEGA = planted_topics(words_each=10)
ETA = np.array([[0.20, 0.10, 0.005], [0.005, 0.15, 0.005], [0.005, 0.06, 0.25]])
PLANTED = {
    "lda": {},
    "link-lda": {"omega": OMEGA},
    "link-plsa-lda": {"omega": OMEGA, "pi": np.array([0.5, 0.3, 0.2])},
    "pairwise-linear": {"eta": ETA},
    "pairwise-literal": {"eta": ETA},
    "ctm": {"mu": np.zeros(3), "sigma": 4 * np.eye(3)},
}
METHODS = {
    "cavi": {"method": "cavi"},
    "svi": {"method": "svi"},
    "online": {"method": "online", "batch_size": 30},
}
CASES = [(n, m) for n in MODELS for m in METHODS if (n, m) != ("pairwise-literal", "online")]
# These commit early, and about half of their starts end in a poor optimum on this corpus.
METHODS |= {
    "paper": {"preset": "paper", "starts": 4},
    "stock": {"method": "svi", "estimator": "stock"},
    "hybrid": {"method": "svi", "hybrid": True},
    "minibatch": {"method": "svi", "batch_size": 50, "starts": 2},
    "hybrid minibatch": {"method": "svi", "hybrid": True, "batch_size": 50, "starts": 2},
}
CASES += [("link-plsa-lda", method) for method in list(METHODS)[4:]] + [
    ("pairwise-linear", "minibatch"),
    ("link-lda", "paper"),
]


@pytest.mark.parametrize(("name", "method"), CASES)
def test_planted_parameters_come_back(name, method):
    model, planted = MODELS[name](3), {"beta": BETA} | PLANTED[name]
    size = 90 if name == "pairwise-literal" else 150
    corpus = model.simulate(planted, size, words_per_document=60, links_per_document=8)
    fit = ct.fit(model, corpus, max_iterations=150, **METHODS[method])
    order = matching(BETA, fit.params["beta"])
    assert np.abs(fit.params["beta"][order] - BETA).sum(1).max() < 0.2
    if "omega" in planted:
        assert np.abs(fit.params["omega"][order][:, :30] - OMEGA).sum(1).max() < 0.35
    if "pi" in planted:
        assert fit.params["pi"][order] == pytest.approx(planted["pi"], abs=0.04)
    if "eta" in planted:  # The transpose would be out by 0.095.
        assert fit.params["eta"][order][:, order] == pytest.approx(ETA, abs=0.045)


def centred_correlations(sigma):
    centre = np.eye(len(sigma)) - 1 / len(sigma)
    covariance = centre @ sigma @ centre
    return covariance / np.sqrt(np.outer(covariance.diagonal(), covariance.diagonal()))


def correlated_fit(sigma, seed=0, starts=1):
    model, beta = ct.CTM(len(sigma)), planted_topics(len(sigma), 20)
    params = {"beta": beta, "mu": np.zeros(len(sigma)), "sigma": sigma}
    fit = ct.fit(
        model, model.simulate(params, 2000, seed, words_per_document=150), seed=seed, starts=starts
    )
    return fit, matching(beta, fit.params["beta"])


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("variance", [1.0, 3.0])
def test_topic_correlations_come_back(variance, seed):
    sigma = np.eye(6)
    sigma[0, 1] = sigma[1, 0] = 0.9
    sigma[2, 3] = sigma[3, 2] = -0.95
    fit, order = correlated_fit(variance * sigma, seed)
    found, planted = (
        centred_correlations(fit.params["sigma"][order][:, order]),
        centred_correlations(sigma),
    )
    assert planted[0, 1] > 0.75
    assert planted[2, 3] < -0.69
    assert np.abs(found - planted).max() < 0.25


@pytest.mark.parametrize("positive", [False, True])
@pytest.mark.parametrize("leave_out", [False, True])
def test_the_lasso_graph_is_scikit_learns(positive, leave_out):
    fit = ct.fit(ct.CTM(6), random_corpus(documents=60), max_iterations=20, leave_out=leave_out)
    evidence = np.sqrt(fit.proportions.to_numpy()) if leave_out else expected_logs(fit.theta)
    logits = scale(evidence[fit.training.lengths > 0])
    weights = np.zeros((6, 6))
    for topic, others in enumerate(~np.eye(6, dtype=bool)):
        lasso = Lasso(0.05, positive=positive, tol=1e-12, max_iter=10**6)
        weights[topic, others] = lasso.fit(logits[:, others], logits[:, topic]).coef_
    graph = ct.explore.lasso_graph(fit, 0.05, "or", positive=positive)
    found = np.zeros((6, 6))
    found[graph.topic, graph.neighbour] = graph.weight
    assert len(graph) > 0
    np.testing.assert_allclose(found, np.triu(weights + weights.T) / 2, atol=1e-5)


def test_lasso_graph_finds_planted_edges():
    edges, sigma = {(0, 1), (1, 2), (4, 5), (7, 8)}, np.eye(16)
    for a, b in edges:
        sigma[a, b] = sigma[b, a] = 0.75
    sigma[0, 2] = sigma[2, 0] = 0.75**2  # Correlated, but only through topic 1: no edge.
    fit, order = correlated_fit(2 * sigma, starts=4)
    planted_name = np.argsort(order)
    graph = ct.explore.lasso_graph(fit)
    assert {
        tuple(sorted(planted_name[[a, b]]))
        for a, b in zip(graph.topic, graph.neighbour, strict=True)
    } == edges
    assert (graph.weight > 0).all()
    assert len(ct.explore.lasso_graph(fit, 0.05, "or")) > len(
        ct.explore.lasso_graph(fit, 0.05, "and")
    )
    assert ct.explore.lasso_graph(fit, 1.0).empty


@pytest.mark.parametrize("backend", ["compiled", "torch"])
def test_empirical_bayes_finds_alpha(backend):
    corpus = ct.LDA(3, alpha=0.6).simulate({"beta": BETA}, 400, words_per_document=100)
    fit = ct.fit(ct.LDA(3, estimate_alpha=True), corpus, backend=backend)
    assert fit.params["alpha"] == pytest.approx(0.6, abs=0.15)


def test_simulation_is_seeded_and_has_the_sizes_asked_for():
    model, params = ct.LinkPLSALDA(3), {"beta": BETA} | PLANTED["link-plsa-lda"]
    one, same, other = (model.simulate(params, 20, seed) for seed in (0, 0, 1))
    assert (one.counts != same.counts).nnz == 0 < (one.counts != other.counts).nnz
    assert (one.citing.sum(), one.citable.sum(), one.num_links) == (20, 30, 60)
    assert set(one.counts[one.citing].sum(1)) == {50}
    with pytest.raises(ct.CitetopicsError, match="like sets"):
        model.simulate(params, 30, like=one)
    with pytest.raises(ct.CitetopicsError, match="needs a value for 'pi'"):
        model.simulate({"beta": BETA, "omega": OMEGA})
    with pytest.raises(ct.CitetopicsError, match=r"params\['beta'\]"):
        model.simulate(params | {"beta": 2 * BETA})
