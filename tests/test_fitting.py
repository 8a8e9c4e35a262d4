"""`fit`: its options, its record, bad input and what it leaves untouched."""

import os
import random
import signal

import numpy as np
import pyro
import pytest
import torch
from cases import MODELS, every_model, needs_data, random_corpus

import citetopics as ct
from citetopics.inference import loop
from citetopics.inference.cavi.ascent import Ascent
from citetopics.inference.compiled.schedules import BatchSchedule

WAYS = [
    {"method": "cavi"},
    {"method": "cavi", "backend": "torch"},
    {"method": "cavi", "schedule": "paper"},
    {"method": "svi"},
    {"method": "svi", "estimator": "stock", "batch_size": 2},
    {"method": "svi", "estimator": "sampled"},
    {"method": "svi", "hybrid": True},
    {"method": "online"},
    {"method": "derived"},
]


def ways(name):
    return [way for way in WAYS if (name, way["method"]) != ("pairwise-literal", "online")]


@every_model
def test_one_seed_gives_every_method_the_same_start_and_the_same_fit_again(name):
    model, corpus = MODELS[name](3), random_corpus()
    start = model.init(corpus, seed=5).elbo()
    assert start != model.init(corpus, seed=6).elbo()
    for way in ways(name):
        fit, again = (ct.fit(model, corpus, seed=5, max_iterations=3, **way) for _ in range(2))
        assert fit.history.elbo[0] == pytest.approx(start, rel=1e-6), way
        assert fit.elbo == again.elbo
        np.testing.assert_array_equal(fit.params["beta"], again.params["beta"])
        assert list(fit.history) == ["iteration", "seconds", "elbo", "objective"]
        assert fit.history.iteration.iloc[-1] == 3
        assert not fit.converged
        assert list(fit.proportions.index) == corpus.ids
        np.testing.assert_allclose(fit.proportions.sum(axis=1), 1)


def test_labels_and_departures():
    model, corpus = ct.LinkPLSALDA(2), ct.datasets.toy()
    paper = ct.fit(model, corpus, preset="paper")
    assert paper.departures == []
    assert paper.converged
    assert paper.history.elbo.equals(paper.history.objective)
    assert ct.fit(ct.PairwiseLinkLDA(2), corpus, preset="paper").departures == []
    smoothed = ct.fit(ct.LinkPLSALDA(2, pseudo_count=0.5), corpus, preset="paper")
    assert smoothed.departures == ["pseudo-count 0.5 on the point estimates"]
    assert len(ct.fit(model, corpus).departures) == 6
    assert len(ct.fit(model, corpus, start="random").departures) == 5
    svi = ct.fit(model, corpus, "svi", estimator="stock", hybrid=True, max_iterations=1)
    assert "svi (stock ELBO, hybrid)" in repr(svi)


def test_plain_svi_moves_phi_by_gradient_steps_alone():
    model, corpus = ct.LDA(2), ct.datasets.toy()
    plain, hybrid = (
        ct.fit(model, corpus, "svi", hybrid=h, max_iterations=5) for h in (False, True)
    )
    for fit, at_optimum in ((plain, False), (hybrid, True)):
        best_phi = ct.fit(model, corpus, start=fit, max_iterations=0).elbo
        assert (fit.elbo == pytest.approx(best_phi, rel=1e-10)) == at_optimum


def test_the_flat_stretch_after_the_start_is_not_convergence():
    assert not loop.stalled([-1000.002, -1000.0015, -1000.0], 1e-4)
    assert loop.stalled([-1000.002, -1000.0005, -1000.0], 1e-4)
    assert not loop.stalled([-1003.0, -1001.0, -1000.0], 1e-4)


@needs_data
def test_the_paper_preset_outlasts_the_pairwise_models_shrinking_first_gains():
    corpus = ct.datasets.citeseer().prune().bipartite().split(seed=0)[0]
    model = ct.PairwiseLinkLDA(50, variant="linear", pseudo_count=0.01)
    fit = ct.fit(model, corpus, preset="paper", backend="compiled")
    objectives = fit.history.objective.tolist()
    assert loop.stalled(objectives[:5], 1e-4), "the case no longer has a flat stretch"
    assert fit.elbo > 0.8 * fit.history.elbo[4]


def test_a_falling_objective_is_reported(monkeypatch):
    scores = iter([loop.Score(-5.0, -5.0), loop.Score(-6.0, -6.0)])
    monkeypatch.setattr(Ascent, "score", lambda _: next(scores))
    with pytest.warns(ct.CitetopicsWarning, match="fell by 1 at iteration 1"):
        ct.fit(ct.LDA(2), ct.datasets.toy(), backend="torch", max_iterations=1)


def test_several_starts_keep_the_best_and_measure_stability():
    corpus = random_corpus(documents=30, words=20)
    singles = [ct.fit(ct.LDA(4), corpus, seed=seed) for seed in (3, 4, 5)]
    best = ct.fit(ct.LDA(4), corpus, seed=3, starts=3)
    assert best.elbo == max(singles, key=lambda fit: fit.history.objective.iloc[-1]).elbo
    random = ct.fit(ct.LDA(4), corpus, seed=3, start="random", starts=3)
    assert random.topic_weights().stability.max() < 0.9  # Noise has no stable topics.
    assert ct.fit(ct.LDA(2), ct.datasets.toy(), starts=3).topic_weights().stability.min() > 0.99


@pytest.mark.parametrize("way", WAYS)
def test_a_fit_leaves_the_callers_state_alone(way):
    mine = pyro.param("beta", torch.ones(2))
    states = torch.get_rng_state(), np.random.get_state()[1].copy(), random.getstate()
    handler = signal.getsignal(signal.SIGINT)
    fit = ct.fit(ct.LinkLDA(2), ct.datasets.toy(), max_iterations=2, threads=2, **way)
    ct.evaluate(fit, ct.datasets.toy())
    assert list(pyro.get_param_store().keys()) == ["beta"]
    assert pyro.param("beta") is mine
    assert torch.equal(torch.get_rng_state(), states[0])
    assert (np.random.get_state()[1] == states[1]).all()
    assert random.getstate() == states[2]
    assert (torch.get_default_dtype(), torch.get_num_threads()) == (torch.float32, 1)
    assert signal.getsignal(signal.SIGINT) is handler


def test_ctrl_c_keeps_the_fit_so_far(monkeypatch, usual_ctrl_c):
    model, corpus, step = ct.LinkPLSALDA(2), ct.datasets.toy(), BatchSchedule.step
    expected = ct.fit(model, corpus, max_iterations=3)

    def interrupted(self, iteration):
        if iteration == 3:
            os.kill(os.getpid(), signal.SIGINT)
        step(self, iteration)

    monkeypatch.setattr(BatchSchedule, "step", interrupted)
    with pytest.warns(ct.CitetopicsWarning, match="after 3 iterations"):
        fit = ct.fit(model, corpus, starts=5)
    assert fit.interrupted
    assert not fit.converged
    np.testing.assert_array_equal(fit.params["omega"], expected.params["omega"])


TEXT = ct.Corpus([[1, 2], [3, 0]])


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: ct.LDA(0), "num_topics must be"),
        (lambda: ct.CTM(2.5), "num_topics must be"),
        (lambda: ct.LDA(2, alpha=0), "alpha must be"),
        (lambda: ct.LDA(2, alpha=[0.1, 0]), "alpha must be a positive"),
        (lambda: ct.LDA(2, alpha=np.ones(3)), "each of the 2 topics, but it has 3"),
        (lambda: ct.fit(ct.LDA(2), TEXT, start="nmf"), "unknown start 'nmf'"),
        (lambda: ct.LDA(2, pseudo_count=float("nan")), "pseudo_count must be"),
        (lambda: ct.fit(ct.LinkLDA(2), TEXT), "needs links"),
        (lambda: ct.fit(ct.LinkPLSALDA(2), TEXT, "svi"), "needs links"),
        (lambda: ct.fit(ct.PairwiseLinkLDA(2), TEXT), "needs links"),
        (
            lambda: ct.fit(ct.PairwiseLinkLDA(2), ct.Corpus(np.eye(2), links=np.eye(2))),
            "needs links",
        ),
        (lambda: ct.LinkLDA(2).init(TEXT), "needs links"),
        (lambda: ct.fit(ct.LDA(2), ct.Corpus(np.zeros((2, 2)))), "empty"),
        (lambda: ct.fit(ct.LDA(2), TEXT, "nuts"), "unknown method 'nuts'"),
        (lambda: ct.fit(ct.LDA(2), TEXT, preset="book"), "unknown preset"),
        (lambda: ct.fit(ct.LDA(2), TEXT, learning_rate=1), "option of svi, not cavi"),
        (lambda: ct.fit(ct.LDA(2), TEXT, backend="torch", dtype="float32"), "needs the compiled"),
        (lambda: ct.fit(ct.LDA(2), TEXT, seed=-1), "seed must be"),
        (lambda: ct.fit(ct.LDA(2), TEXT, threads=0), "threads must be"),
        (lambda: ct.fit(ct.LDA(2), TEXT, device="tpu"), "unknown device"),
        (lambda: ct.fit(ct.LDA(2), TEXT, start={"beta": np.ones((2, 2))}), "rows of probabilities"),
        (lambda: ct.fit(ct.LDA(2), TEXT, start={"beta": np.eye(3)}), r"shape \(2, 2\)"),
        (lambda: ct.fit(ct.LDA, TEXT), "must be a Model"),
        (lambda: ct.fit(ct.LDA(2), TEXT.counts), "must be a Corpus"),
        (lambda: ct.fit(ct.LDA(2), TEXT).link_scores(TEXT), "does not generate links"),
        (lambda: ct.fit(ct.LDA(2), TEXT).infer(ct.Corpus([[1, 2, 3]])), "3 words"),
    ],
)
def test_bad_input_gets_one_line(call, cause):
    with pytest.raises(ct.CitetopicsError, match=cause) as error:
        call()
    assert "\n" not in str(error.value)


@needs_data
@pytest.mark.parametrize("corpus", ["citeseer", "cora"])
def test_link_plsa_lda_ranks_citations_better_than_link_lda(corpus):
    train, test = getattr(ct.datasets, corpus)().prune().split(seed=0)
    models = ct.LinkLDA(25), ct.LinkPLSALDA(25), ct.PairwiseLinkLDA(25)
    link_lda, link_plsa, pairwise = (ct.evaluate(ct.fit(m, train), test).loc["all"] for m in models)
    assert link_plsa.rkl < 0.8 * link_lda.rkl
    assert pairwise.rkl < 0.5 * pairwise.chance_rkl


@needs_data
def test_svi_ends_near_coordinate_ascent_on_citeseer():
    corpus, model = ct.datasets.citeseer().prune(), ct.LinkPLSALDA(10)
    assert ct.fit(model, corpus, "svi").elbo == pytest.approx(ct.fit(model, corpus).elbo, rel=0.01)


@needs_data
@pytest.mark.parametrize("model", [ct.LDA(10), ct.LinkLDA(10), ct.LinkPLSALDA(10)])
def test_derived_ends_where_coordinate_ascent_does_on_citeseer(model):
    corpus = ct.datasets.citeseer().prune()
    assert ct.fit(model, corpus, "derived").elbo == pytest.approx(
        ct.fit(model, corpus).elbo, rel=1e-4
    )
