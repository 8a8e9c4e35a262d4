"""The Pyro model and guide, the hand-written bound and independent calculations agree."""

import itertools

import numpy as np
import pyro
import pytest
import torch
from cases import DIRICHLET, MODELS, every_model, random_corpus, random_state
from pyro.infer import SVI, TraceEnum_ELBO
from scipy import special, stats

import citetopics as ct


def exact_elbo(state):
    return -ct.ExactELBO().loss(state.model.model, state.model.guide, state.data)


@every_model
@pytest.mark.parametrize("seed", range(3))
def test_exact_elbo_is_the_hand_written_bound(name, seed):
    state = random_state(MODELS[name](2 + seed), random_corpus(seed, dated=seed == 1), seed)
    assert exact_elbo(state) == pytest.approx(state.elbo(), rel=1e-9)


@pytest.mark.parametrize("name", DIRICHLET)
@pytest.mark.parametrize("options", [{"alpha": 0.001}, {"estimate_alpha": True}])
def test_exact_elbo_with_a_tiny_or_estimated_alpha(name, options):
    state = random_state(MODELS[name](3, **options), random_corpus())
    for _ in range(15):  # Far enough for exp(E[log theta]) to underflow.
        state = state.update()
    state.to_param_store()
    assert exact_elbo(state) == pytest.approx(state.elbo(), rel=1e-9)


def softmax_gap(state, draws=200_000):
    """How far zeta's bound on E[log sum exp] lies above it, summed over the words."""
    lam, nu2 = state["lambda"].numpy(), state["nu2"].numpy()
    noise = np.random.default_rng(0).normal(size=(draws, *lam.shape))
    true = special.logsumexp(lam + np.sqrt(nu2) * noise, axis=-1).mean(0)
    return state.data.lengths.numpy() @ (special.logsumexp(lam + nu2 / 2, axis=-1) - true)


@every_model
def test_stock_elbo_agrees_within_its_error(name):
    model = MODELS[name](3)
    state = random_state(model, random_corpus())
    pyro.set_rng_seed(0)
    loss = TraceEnum_ELBO(max_plate_nesting=1)
    draws = [-loss.loss(model.model, model.guide, state.data) for _ in range(300)]
    gap = softmax_gap(state) if name == "ctm" else 0.0
    assert abs(np.mean(draws) - gap - state.elbo()) < 4 * stats.sem(draws)
    assert stats.sem(draws) < 0.005 * abs(state.elbo())
    assert name != "ctm" or gap > 10 * stats.sem(draws)


TINY = ct.Corpus([[1, 1, 0], [0, 0, 1], [0, 1, 0]], links=[[0, 1, 1], [0, 0, 1], [0, 0, 0]])


def log_likelihood(name, p, alpha=0.1):
    """Of TINY with two topics, by summing over every assignment, or by quadrature."""
    tokens = np.argwhere(TINY.counts.toarray())
    beta, links = p["beta"], TINY.links.toarray()
    if name == "ctm":
        nodes, weights = np.polynomial.hermite_e.hermegauss(80)
        spread = np.sqrt(p["sigma"][0, 0] + p["sigma"][1, 1] - 2 * p["sigma"][0, 1])
        first = special.expit(p["mu"][0] - p["mu"][1] + spread * nodes)
        words = np.column_stack([first, 1 - first]) @ beta
        each = [words[:, row > 0].prod(1) @ weights for row in TINY.counts.toarray()]
        return np.log(np.array(each) / weights.sum()).sum()

    # Each draw from a theta: its document, and its log likelihood under either topic.
    total, draws, pairs = 0.0, [(d, np.log(beta[:, w])) for d, w in tokens], []
    if name == "link-plsa-lda":  # Documents 1 and 2 are the targets, and 2 does not cite.
        total = sum(np.log(p["pi"] * p["omega"][:, d - 1] @ beta[:, w]) for d, w in tokens if d > 0)
        draws = [draw for draw in draws if draw[0] < 2]
    if "omega" in p:
        draws += [(d, np.log(p["omega"][:, target - 1])) for d, target in np.argwhere(links)]
    if "eta" in p:
        for d, other in itertools.permutations(range(3), 2):
            pairs.append((len(draws), p["eta"] if links[d, other] else 1 - p["eta"]))
            draws += [(d, np.zeros(2)), (other, np.zeros(2))]
    z = np.array(list(itertools.product([0, 1], repeat=len(draws))))
    logs = sum(table[z[:, n]] for n, (_, table) in enumerate(draws))
    logs += sum(np.log(table[z[:, n], z[:, n + 1]]) for n, table in pairs)
    for d in range(3):
        own = z[:, [owner == d for owner, _ in draws]]
        logs += special.betaln(alpha + own.sum(1), alpha + (1 - own).sum(1))
        logs -= special.betaln(alpha, alpha)
    return total + special.logsumexp(logs)


@every_model
def test_bound_lies_below_the_log_likelihood(name):
    state = random_state(MODELS[name](2), TINY)
    points = {
        n: state[n].numpy() for n in {"beta", "omega", "pi", "eta", "mu", "sigma"} & {*state.names}
    }
    truth, before = log_likelihood(name, points), state.elbo()
    for _ in range(100):
        state = state.update(*[n for n in state.names if n not in points])
    assert before < state.elbo() < truth
    assert truth - state.elbo() < 2.5  # About log 2 a document: Q sits in one of two modes.


@every_model
def test_bound_is_the_log_likelihood_with_one_topic(name):
    """Q is then exact, so this pins every constant. The CTM's zeta bound loses nu2 / 2 a word."""
    state = MODELS[name](1, pseudo_count=0).init(TINY).update().update()
    words = np.array([1, 2, 2 if name == "link-plsa-lda" else 1])  # One document has both roles.
    expected = words @ np.log(words / words.sum())
    if name == "link-lda":
        expected += np.log(1 / 3) + 2 * np.log(2 / 3)
    if name == "link-plsa-lda":  # Each target has a word; they have one link and two.
        expected += 2 * np.log(2 / 5) + 3 * np.log(3 / 5)
    if name.startswith("pairwise"):
        expected += 6 * np.log(1 / 2)
    if name == "ctm":
        q = torch.distributions.Normal(state["lambda"], state["nu2"].sqrt())
        prior = torch.distributions.Normal(state["mu"], state["sigma"].sqrt())
        lost = (
            torch.distributions.kl_divergence(q, prior).sum()
            + state.data.lengths @ state["nu2"] / 2
        )
        expected -= lost.item()
    assert state.elbo() == pytest.approx(expected, rel=1e-10)


@every_model
@pytest.mark.parametrize("loss", [lambda: TraceEnum_ELBO(max_plate_nesting=1), ct.ExactELBO])
def test_a_bare_svi_loop_raises_the_bound(name, loss):
    model, corpus = MODELS[name](2), ct.datasets.toy()
    data, start = model.prepare(corpus), model.init(corpus)
    pyro.set_rng_seed(0)
    svi = SVI(model.model, model.guide, pyro.optim.Adam({"lr": 0.1}), loss())
    svi.step(data)
    first = start.from_param_store().elbo()
    for _ in range(60):
        svi.step(data)
    assert start.from_param_store().elbo() > first + 3


def test_stock_elbo_works_without_arguments():
    model = ct.LinkPLSALDA(2)
    svi = SVI(model.model, model.guide, pyro.optim.Adam({"lr": 0.1}), TraceEnum_ELBO())
    data = model.prepare(ct.datasets.toy())
    pyro.set_rng_seed(0)
    losses = [svi.step(data) for _ in range(80)]
    assert np.mean(losses[-10:]) < np.mean(losses[:10]) - 3


def test_table_categorical_matches_categorical_and_never_clamps():
    table = torch.tensor(
        [[[0.2, 0.8, 0.0], [1e-200, 0.5, 0.5]], [[1, 0, 0], [0.1, 0.2, 0.7]]], dtype=torch.float64
    )
    first, second = torch.tensor([0, 0, 1]), torch.tensor([0, 1, 1])
    lookup = ct.TableCategorical(table, first, second)
    logs = lookup.log_prob(lookup.enumerate_support(expand=False))
    assert torch.equal(logs, table[first, second].log().T)
    torch.manual_seed(0)
    shares = torch.nn.functional.one_hot(lookup.sample((20_000,)), 3).double().mean(0)
    assert torch.allclose(shares, table[first, second], atol=0.015)
    assert shares[0, 2] == 0
