"""The kinds of factor beyond tables, in combination; observed numbers; and networks."""

import itertools

import numpy as np
import pyro
import pyro.distributions as dist
import pytest
import torch
from cases import example, matching, planted_topics
from family_models import family_corpus, family_model
from scipy import sparse
from test_compiled import assert_same, both
from torch.distributions import constraints

import citetopics as ct
from citetopics import TableCategorical as Table
from citetopics.data.pairs import Pairs


@pytest.mark.parametrize("seed", range(12))
def test_a_random_story_gets_the_updates_and_bound_of_autograd(seed):
    options = {"inner_sweeps": 1 + seed % 2, "max_iterations": 2}
    compiled, plain = both(family_model(seed), family_corpus(seed), **options)
    assert not any(note.startswith("in torch: the plate") for note in compiled.notes)
    assert_same(compiled, plain, rtol=1e-8, atol=1e-10)


@pytest.mark.parametrize("seed", [2, 3, 11])
def test_a_random_story_s_bound_is_the_mean_over_all_of_its_draws(seed):
    counts, metadata = np.eye(3, 4, dtype=int) * [[2], [0], [1]], family_corpus(0).metadata[:3]
    metadata = metadata.assign(venue=["a", "a", "b"]).reset_index(drop=True)
    corpus = ct.Corpus(counts, links=np.tri(3, k=-1) * [1, 0, 0], metadata=metadata)
    model = family_model(seed, points=True)
    state = model.init(corpus).update()
    state = state.update(*(name for name in state.names if name.startswith("phi_z_c")))
    state.to_param_store()
    guide = pyro.poutine.trace(model.guide).get_trace(state.data)
    sites = {
        name: guide.nodes[name]
        for name in guide.stochastic_nodes
        if name in ("grade", "topic", "z")
    }
    sizes, total = [site["value"].numel() for site in sites.values()], 0.0
    for bits in itertools.product([0, 1], repeat=sum(sizes)):
        parts = zip(sites.items(), torch.tensor(bits).split(sizes), strict=True)
        draws = {name: part.to(site["value"]) for (name, site), part in parts}
        logs = {name: site["fn"].log_prob(draws[name]) for name, site in sites.items()}
        story = pyro.poutine.trace(pyro.poutine.condition(model.model, draws))
        gap = story.get_trace(state.data).log_prob_sum()
        gap -= sum((logs[name] * site["scale"]).sum() for name, site in sites.items())
        total += (sum(part.sum() for part in logs.values()).exp() * gap).item()
    assert state.elbo() == pytest.approx(total, rel=1e-7)


@pytest.mark.parametrize("seed", [1, 8])
def test_a_random_story_resumes_runs_online_and_scores_new_documents(seed, tmp_path):
    model, (train, test) = family_model(seed), family_corpus(seed, 20).split(test_share=0.2)
    options = {"method": "online", "batch_size": 6, "inner_sweeps": 2, "tolerance": 0}
    whole = ct.fit(model, train, max_iterations=3, **options)
    assert whole.history.objective.iloc[-1] > whole.history.objective.iloc[0]

    def fail(row):
        if row.iteration == 3:
            raise SystemError("the power failed")

    options |= {"checkpoint": tmp_path / "run", "checkpoint_seconds": 0, "max_iterations": 3}
    with pytest.raises(SystemError):
        ct.fit(model, train, callback=fail, **options)
    assert_same(ct.fit(model, train, **options), whole, rtol=1e-6)
    whole.save(tmp_path / "fit")
    plain = ct.load(tmp_path / "fit", model=model)
    plain.settings["backend"] = "torch"
    got, wanted = (x.posterior_of(test, text_only=False).terms() for x in (whole, plain))
    assert got.keys() == wanted.keys()
    for name in got.keys() - {"shared"}:
        np.testing.assert_allclose(got[name][: len(test)], wanted[name][: len(test)], atol=2e-2)


NUMBERS = {
    "Normal": (constraints.real, constraints.positive),
    "LogNormal": (constraints.real, constraints.positive),
    "Beta": (constraints.positive,) * 2,
    "Gamma": (constraints.positive,) * 2,
    "Exponential": (constraints.positive,),
}


def numbered(kind, observed):
    def story(data):
        beta = pyro.param("beta", data.start.topics(data.num_words), constraints.simplex)
        shape = 2, *observed(data, data.entries("words")).shape[1:]
        tables = [
            pyro.param(f"p{n}", data.start.full(1.0 + n, *shape), constraint)
            for n, constraint in enumerate(NUMBERS[kind])
        ]
        with data.plate("documents"):
            theta = pyro.sample("theta", dist.Dirichlet(data.alpha))
        with data.plate("words") as words:
            z = pyro.sample("z", Table(theta, words.doc))
            pyro.sample("word", Table(beta, z), obs=words.value)
            fn = getattr(dist, kind)(*(table[z] for table in tables)).to_event(len(shape) - 1)
            pyro.sample("number", fn, obs=observed(data, words))

    return ct.Model(story, num_topics=2)


def score(data, words):
    return data.column("score")[words.doc]


def vector(data, words):
    return (2 + torch.arange(27.0).double().sin().reshape(9, 3))[words.value] / 4


@pytest.mark.parametrize(("kind", "observed"), [*((k, score) for k in NUMBERS), ("Normal", vector)])
def test_an_observed_number_s_estimates_are_where_autograd_s_gradient_vanishes(kind, observed):
    model, corpus = numbered(kind, observed), family_corpus(0)
    fit = ct.fit(model, corpus, max_iterations=1)
    assert f"p0: maximum likelihood ({kind})" in fit.notes
    state = model.init(corpus).update("phi_z", "gamma_theta")
    for name, value in fit.params.items():
        state = state.with_value(name, torch.from_numpy(value))
    assert state.elbo() == pytest.approx(fit.elbo, rel=1e-10)
    state.to_param_store()
    loss = ct.ExactELBO().differentiable_loss(model.model, model.guide, state.data)
    leaves = [pyro.param(f"p{n}").unconstrained() for n in range(len(NUMBERS[kind]))]
    assert max(slope.abs().max() for slope in torch.autograd.grad(loss, leaves)) < 1e-6


def test_a_number_that_its_distribution_cannot_give_is_refused_by_name():
    corpus = family_corpus(0, 60)
    corpus.metadata.iloc[-1, corpus.metadata.columns.get_loc("score")] = 1.0
    with pytest.raises(ct.CitetopicsError, match=r"'number'.*a Beta cannot give.*rescale"):
        ct.fit(numbered("Beta", score), corpus)


@pytest.mark.parametrize("method", ["derived", "online"])
def test_topics_over_time_recovers_each_topic_s_period(method):
    random, beta, planted = np.random.default_rng(0), planted_topics(), [[2, 8], [9, 9], [8, 2]]
    topics = np.arange(600) % 3
    years = np.append(random.beta(*np.array(planted)[topics].T)[:-3], [0, np.nan, 1])
    corpus = ct.Corpus(random.multinomial(20, beta[topics]), metadata={"year": 2000 + years})
    fit = ct.fit(example("topics_over_time").make_model(3, weight=0.1), corpus, method)
    order = matching(beta, fit.params["beta"])
    found = np.column_stack([fit.params["a"], fit.params["b"]])[order]
    np.testing.assert_allclose(found, planted, rtol=0.3)
    assert np.isfinite(ct.evaluate(fit, corpus.take(range(5))).loc["with_copy"].time_bound)


@pytest.mark.parametrize("mixed", [False, True])
def test_a_blockmodel_recovers_a_network_without_text_and_lists_no_pairs(mixed, monkeypatch):
    eta, blocks = (
        np.array([[0.2, 0.01, 0.06], [0.01, 0.15, 0.01], [0.01, 0.01, 0.25]]),
        np.arange(300) % 3,
    )
    links = np.random.default_rng(0).random((300, 300)) < eta[blocks][:, blocks]
    corpus = ct.Corpus(sparse.csr_array((300, 1)), links=links & ~np.eye(300, dtype=bool))
    entries = Pairs.entries

    def few(self, start=0, stop=None):
        assert len(self) < 10_000 or stop is not None
        return entries(self, start, stop)

    monkeypatch.setattr(Pairs, "entries", few)
    fit = ct.fit(example("blockmodel").make_model(3, mixed), corpus, max_iterations=40)
    assert any(note.startswith("compiled: the plates pairs") for note in fit.notes)
    order = matching(np.eye(3)[blocks].T, fit.proportions.to_numpy().T)
    assert (fit.proportions.to_numpy()[:, order].argmax(1) == blocks).mean() > 0.98
    np.testing.assert_allclose(fit.params["eta"][np.ix_(order, order)], eta, atol=0.02)
    new = ct.Corpus([[0]], links=[blocks[:60] == 1], ids=["new"], targets=range(60))
    assert np.isfinite(ct.evaluate(fit, new).loc["all"].link_bound)


def test_a_model_of_words_still_refuses_a_corpus_without_any():
    with pytest.raises(ct.CitetopicsError, match="every document of the corpus is empty"):
        ct.fit(ct.LinkLDA(2), ct.Corpus(np.zeros((3, 1)), links=np.tri(3, k=-1)))
