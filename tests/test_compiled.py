"""The engine gives autograd's numbers, on every schedule."""

import copy

import numpy as np
import pandas as pd
import pyro
import pyro.distributions as dist
import pytest
import torch
from cases import example
from scipy import sparse, special
from table_models import TWISTS, random_corpus, random_model
from torch.distributions import constraints

import citetopics as ct
from citetopics import TableCategorical as Table
from citetopics.fitting.saving import checkpoints
from citetopics.inference.compiled import workers

EXACT = {"rtol": 1e-9, "atol": 1e-11}


def both(model, corpus, **options):
    options = {"max_iterations": 3, "tolerance": 0} | options
    return (ct.fit(model, corpus, "derived", backend=b, **options) for b in ("compiled", "torch"))


def assert_same(fit, other, **limits):
    for column in ("elbo", "objective"):
        np.testing.assert_allclose(fit.history[column], other.history[column], **limits)
    assert (fit.params | fit.posterior).keys() == (other.params | other.posterior).keys()
    for name, value in (fit.params | fit.posterior).items():
        wanted = (other.params | other.posterior)[name]
        np.testing.assert_allclose(value, wanted, **limits, err_msg=name)


@pytest.mark.parametrize("seed", range(24))
def test_a_random_table_model_gets_the_updates_and_bound_of_autograd(seed):
    compiled, plain = both(random_model(seed), random_corpus(seed), inner_sweeps=1 + seed % 2)
    assert not any(note.startswith("in torch: the plate") for note in compiled.notes)
    assert_same(compiled, plain, **EXACT)


@pytest.mark.parametrize("seed", range(2 * len(TWISTS)))
def test_scales_masks_indices_and_sites_from_the_data_get_them_too(seed):
    twists = [TWISTS[(seed + 4 * n) % len(TWISTS)] for n in range(4)]
    model, corpus = random_model(100 + seed, twists), random_corpus(seed, size=70)
    options = {"max_iterations": 2, "tolerance": 0}
    fit, plain = (ct.fit(model, corpus, backend=b, **options) for b in (None, "torch"))
    assert_same(fit, plain, **EXACT)
    is_compiled = any(note.startswith("compiled: the plates words") for note in fit.notes)
    assert is_compiled == (twists[0] not in ("mask", "weights"))
    # The story as Pyro runs it, with no graph, at the start that both had.
    state = model.init(corpus)
    state.to_param_store()
    bound = -ct.ExactELBO().loss(model.model, model.guide, state.data)
    assert fit.history.elbo[0] == pytest.approx(bound, rel=1e-6)


@pytest.mark.parametrize("kind", [ct.LDA, ct.LinkLDA, ct.LinkPLSALDA])
@pytest.mark.parametrize("derived_guide", [False, True])
def test_a_wrapped_built_in_model_climbs_as_the_hand_written_updates_do(kind, derived_guide):
    built_in, corpus = kind(3), random_corpus(0)
    guide = None if derived_guide else built_in.guide
    model = ct.Model(built_in.model, guide, 3, cited_text=kind is ct.LinkPLSALDA)
    start = ct.fit(built_in, corpus, max_iterations=2)
    given = start.params | {"gamma_theta" if derived_guide else "gamma": start.posterior["gamma"]}
    options = {"max_iterations": 5, "tolerance": 0}
    ours = ct.fit(model, corpus, start=given, **options)
    theirs = ct.fit(built_in, corpus, start=start, backend="torch", **options)
    assert ours.settings["backend"] == "compiled"
    np.testing.assert_allclose(ours.history.elbo[1:], theirs.history.elbo[1:], rtol=1e-9)
    np.testing.assert_allclose(*ours.posterior.values(), theirs.posterior["gamma"], rtol=1e-8)


@pytest.mark.parametrize("name", ["popularity_switch", "citation_influence", "author_topic"])
def test_new_documents_get_the_same_from_the_kernel_as_from_autograd(name):
    train, test = random_corpus(1).split(test_share=0.3)
    fit = ct.fit(example(name).make_model(2), train, max_iterations=30)
    plain = copy.copy(fit)
    plain.settings = fit.settings | {"backend": "torch"}
    pd.testing.assert_frame_equal(fit.infer(test), plain.infer(test), atol=2e-3)
    if fit.settings["links"]:
        pd.testing.assert_frame_equal(fit.link_scores(test), plain.link_scores(test), atol=2e-3)
    got, wanted = (ct.evaluate(one, test, by_document=True) for one in (fit, plain))
    pd.testing.assert_frame_equal(got, wanted, atol=1e-2)


def test_threads_and_a_corpus_on_disk_change_nothing(tmp_path, monkeypatch):
    monkeypatch.setattr(workers, "_WORTH_A_THREAD", 0)
    corpus, options = random_corpus(2), {"max_iterations": 4, "tolerance": 0}
    ct.write_corpus(corpus, tmp_path / "corpus")
    for name in ("popularity_switch", "background_words", "citation_influence"):
        model = example(name).make_model(3)
        alone = ct.fit(model, corpus, threads=1, **options)
        stored = ct.fit(model, ct.open_corpus(tmp_path / "corpus"), threads=3, **options)
        assert_same(stored, alone, **EXACT)


@pytest.mark.parametrize(
    ("name", "method"),
    [
        ("popularity_switch", "derived"),
        ("popularity_switch", "online"),
        ("bayesian_link_lda", "online"),
        ("background_words", "online"),
        ("supervised", "derived"),
    ],
)
def test_a_broken_run_resumes_to_the_same_result(name, method, tmp_path, monkeypatch):
    model, corpus = example(name).make_model(3), random_corpus(3)
    options = {"method": method, "max_iterations": 6, "tolerance": 0}
    options |= {"batch_size": 5} if method == "online" else {}
    whole, offer = ct.fit(model, corpus, **options), checkpoints.Checkpoints.offer

    def failing(self, stepper, run, last):
        offer(self, stepper, run, last)
        if run.iteration == 3:
            raise SystemError("the power failed")

    options |= {"checkpoint": tmp_path / "run", "checkpoint_seconds": 0}
    with monkeypatch.context() as patch, pytest.raises(SystemError):
        patch.setattr(checkpoints.Checkpoints, "offer", failing)
        ct.fit(model, corpus, **options)
    assert_same(ct.fit(model, corpus, **options), whole, rtol=1e-12)


def test_online_with_a_dirichlet_posterior_is_hoffmans_algorithm():
    """Algorithm 2 of Hoffman, Blei and Bach (2010), on batches that hold the whole corpus."""
    counts = np.random.default_rng(0).poisson(1.0, (12, 7))
    model, corpus = example("seeded").make_model(3), ct.Corpus(counts)
    start = ct.fit(model, corpus, max_iterations=2)
    options = {"inner_sweeps": 4, "batch_size": 12, "dtype": "float64", "tolerance": 0}
    fit = ct.fit(model, corpus, "online", start=start, max_iterations=3, **options)

    def geometric_mean(x):
        return np.exp(special.digamma(x) - special.digamma(x.sum(1, keepdims=True)))

    topics, gamma = start.posterior["lambda_beta"], start.posterior["gamma_theta"]
    for step in range(3):
        for _ in range(4):
            phi = geometric_mean(gamma)[:, :, None] * geometric_mean(topics)
            expected = counts[:, None] * phi / phi.sum(1, keepdims=True)
            gamma = 0.1 + expected.sum(2)
        rate = (step + 2) ** -0.5
        topics = (1 - rate) * topics + rate * (0.1 + expected.sum(0))
    np.testing.assert_allclose(fit.posterior["lambda_beta"], topics, rtol=1e-9)


@pytest.mark.parametrize("name", ["background_words", "labelled_link_lda", "author_topic"])
def test_online_comes_close_to_coordinate_ascent(name):
    beta = np.kron(np.eye(3), np.full(3, 1 / 3))
    text = ct.LDA(3).simulate({"beta": beta}, 140, words_per_document=30)
    metadata = pd.concat([random_corpus(0).metadata] * 10, ignore_index=True)
    links = sparse.block_diag([random_corpus(0).links] * 10)
    corpus = ct.Corpus(text.counts, links=links, metadata=metadata)
    model = example(name).make_model(3)
    ascent, online = ct.fit(model, corpus), ct.fit(model, corpus, "online", batch_size=35)
    assert online.elbo - online.history.elbo[0] > 0.9 * (ascent.elbo - online.history.elbo[0])


def with_words(data, theta):
    beta = pyro.param("beta", data.start.topics(data.num_words), constraints.simplex)
    with data.plate("words") as words:
        z = pyro.sample("z", Table(theta, words.doc))
        pyro.sample("word", Table(beta, z), obs=words.value)


def test_where_one_plate_cannot_be_compiled_the_others_are():
    def story(data):
        with data.plate("documents"):
            theta = pyro.sample("theta", dist.Dirichlet(data.alpha))
        with_words(data, theta)
        rates = pyro.param("rates", torch.tensor([1.0, 5.0]), constraints.positive)
        with data.plate("links") as links:
            z = pyro.sample("z_link", Table(theta, links.doc))
            pyro.sample("place", dist.Laplace(rates[z], 1.0), obs=links.value.double())

    compiled, plain = both(ct.Model(story, num_topics=2), random_corpus(0))
    notes = "\n".join(compiled.notes)
    assert "compiled: the plates words" in notes
    assert "in torch: the plate links, since site 'place' is a Laplace" in notes
    assert_same(compiled, plain, rtol=1e-6)


def test_what_cannot_be_compiled_runs_in_torch_or_is_refused_by_name():
    def story(data):
        beta = pyro.param("beta", data.start.topics(data.num_words), constraints.simplex)
        with data.plate("documents"):
            theta = pyro.sample("theta", dist.Dirichlet(data.alpha))
        with data.plate("words") as words:
            z = pyro.sample("z", Table(theta, words.doc))
            with pyro.poutine.mask(mask=words.value > 0):
                pyro.sample("word", Table(beta, z), obs=words.value)

    model, corpus = ct.Model(story, num_topics=2), random_corpus(0)
    fit = ct.fit(model, corpus, max_iterations=2)
    assert fit.settings["backend"] == "torch"
    assert any("in torch: everything" in n and "'word' has a mask" in n for n in fit.notes)
    for options, remedy in (({"backend": "compiled"}, "torch"), ({"method": "online"}, "svi")):
        with pytest.raises(ct.CitetopicsError, match=f"'word' has a mask.*{remedy}"):
            ct.fit(model, corpus, **options)


def test_a_guide_that_cannot_be_derived_is_refused_by_name():
    def story(data):
        with data.plate("documents"):
            theta = pyro.sample("theta", dist.Dirichlet(data.alpha))
            pyro.sample("visits", dist.Poisson(3.0))
        with_words(data, theta)

    with pytest.raises(ct.CitetopicsError, match=r"site 'visits'.*write one"):
        ct.fit(ct.Model(story, num_topics=2), random_corpus(0))


def test_the_derived_guide_is_an_ordinary_pyro_guide():
    model, corpus = example("background_words").make_model(2), random_corpus(0)
    data = model.prepare(corpus)
    stock = pyro.infer.TraceEnum_ELBO(num_particles=30, max_plate_nesting=1)
    pyro.set_rng_seed(0)
    svi = pyro.infer.SVI(model.model, model.guide, pyro.optim.Adam({"lr": 0.1}), ct.ExactELBO())
    losses = [svi.step(data) for _ in range(15)]
    assert losses[-1] < losses[0]
    exact = ct.ExactELBO().loss(model.model, model.guide, data)
    assert stock.loss(model.model, model.guide, data) == pytest.approx(exact, rel=0.01)


def test_the_joint_factor_is_tighter_than_a_product():
    story, corpus = example("background_words").model, random_corpus(0)
    joint = ct.Model(story, num_topics=2)

    def product(data):
        hidden = ["switch", "z", "phi_switch_z"]
        with pyro.poutine.block(hide=hidden), pyro.get_param_store().scope():
            joint.guide(data)
        with data.plate("words") as words:
            for name in ("switch", "z"):
                q = pyro.param(f"q_{name}", data.start.even(len(words), 2), constraints.simplex)
                pyro.sample(name, dist.Categorical(q) if name == "z" else dist.Bernoulli(q[:, 1]))

    apart = ct.fit(ct.Model(story, product, 2), corpus, max_iterations=15)
    together = ct.fit(joint, corpus, start=apart, max_iterations=1)
    assert together.elbo > apart.elbo + 0.1
