"""SVI's kernels give autograd's loss and gradients, and so its steps."""

import numpy as np
import pyro
import pyro.distributions as dist
import pytest
import torch
from cases import example
from table_models import TWISTS, random_corpus, random_model
from torch.distributions import constraints

import citetopics as ct
from citetopics import TableCategorical as Table
from citetopics.inference.compiled import workers
from citetopics.inference.svi import lookups

EXACT = {"rtol": 1e-9, "atol": 1e-10}
CORPUS = random_corpus(0)
CORPUS.metadata = CORPUS.metadata[["authors"]]
BUILT_IN = [ct.LDA(9), ct.LinkLDA(3), ct.LinkPLSALDA(3), ct.CTM(3), ct.PairwiseLinkLDA(3)]


@pytest.fixture
def kernel_calls(monkeypatch):
    calls, run = [], lookups.LookupTerms.run
    monkeypatch.setattr(lookups.LookupTerms, "run", lambda *a, **k: calls.append(1) or run(*a, **k))
    return calls


def assert_same_gradients(model, corpus, story=None):
    """At random values of every parameter."""
    data, story = model.prepare(corpus, start="random"), story or model.model
    ct.ExactELBO("torch").loss(story, model.guide, data)
    leaves, generator = (
        dict(pyro.get_param_store().named_parameters()),
        torch.Generator().manual_seed(0),
    )
    for raw in leaves.values():
        raw.data = raw.data.clamp_min(-5) + 0.3 * torch.randn(raw.shape, generator=generator).to(
            raw
        )
    losses = [
        ct.ExactELBO(b).differentiable_loss(story, model.guide, data) for b in ("compiled", "torch")
    ]
    np.testing.assert_allclose(*(loss.item() for loss in losses), **EXACT)
    ours, autograds = (
        torch.autograd.grad(3 * x, list(leaves.values()), materialize_grads=True) for x in losses
    )
    for name, found, wanted in zip(leaves, ours, autograds, strict=True):
        np.testing.assert_allclose(found, wanted, **EXACT, err_msg=name)


@pytest.fixture
def in_float64():
    torch.set_default_dtype(torch.float64)
    yield
    torch.set_default_dtype(torch.float32)


@pytest.mark.parametrize("seed", range(14))
def test_a_random_model_gets_autograd_s_loss_and_gradients(seed, kernel_calls, in_float64):
    twists = [TWISTS[(seed + n) % 4] for n in range(4)] if seed % 2 else ()
    assert_same_gradients(random_model(seed, twists), random_corpus(seed))
    assert kernel_calls


@pytest.mark.parametrize("model", BUILT_IN, ids=repr)
def test_a_built_in_model_gets_them_too(model, kernel_calls):
    assert_same_gradients(model, CORPUS)
    assert kernel_calls


def both(model, corpus=CORPUS, **options):
    options = {"max_iterations": 3, "start": "random"} | options
    return [
        ct.fit(model, corpus, "svi", backend=b, leave_out=False, **options)
        for b in ("compiled", "torch")
    ]


def assert_same_fit(fit, other):
    """Adam divides by the gradient's size, so it magnifies rounding where that is next to zero."""
    np.testing.assert_allclose(fit.history.objective, other.history.objective, rtol=1e-7)
    for name, value in (other.params | other.posterior).items():
        np.testing.assert_allclose(
            (fit.params | fit.posterior)[name], value, atol=1e-5, err_msg=name
        )


@pytest.mark.parametrize(
    ("model", "options"),
    [
        *((model, {"hybrid": True}) for model in BUILT_IN),
        (ct.LinkPLSALDA(3), {"batch_size": 4}),
        (ct.LinkLDA(3), {"batch_size": 2, "hybrid": True}),
        (ct.LinkLDA(3), {"estimator": "stock"}),
        (example("background_words").make_model(3), {"hybrid": True}),
        (example("popularity_switch").make_model(3), {"hybrid": True}),
        (example("author_topic").make_model(3), {"batch_size": 5}),
    ],
)
def test_both_backends_take_the_same_steps(model, options):
    assert_same_fit(*both(model, **options))


def test_threads_share_the_elements(monkeypatch):
    monkeypatch.setattr(workers, "_WORTH_A_THREAD", 0)
    for hybrid in (False, True):
        assert_same_fit(*both(ct.LinkLDA(3), threads=2, hybrid=hybrid))


def test_tables_whose_products_underflow_go_by_logs():
    start = {"gamma": np.full((14, 3), 1e-3) * [1, 1.1, 1.2]}
    assert_same_fit(*both(ct.LDA(3, alpha=1e-4), hybrid=True, start=start))


def log_normal_theta(data):
    beta = pyro.param("beta", data.start.topics(data.num_words), constraints.simplex)
    with data.plate("documents"):
        weights = pyro.sample("weights", dist.LogNormal(torch.zeros(3), 1.0).to_event(1))
    theta = weights.tanh() / weights.tanh().sum(-1, keepdim=True)
    with data.plate("words") as words:
        z = pyro.sample("z", Table(theta, words.doc))
        pyro.sample("word", Table(beta, z), obs=words.value)


def test_a_story_whose_other_sites_are_sampled_is_compiled_unless_pyro_s_own_is_asked_for():
    model, corpus = ct.Model(log_normal_theta, num_topics=3), random_corpus(0)
    fit, stock = (
        ct.fit(model, corpus, "svi", estimator=e, max_iterations=3) for e in (None, "stock")
    )
    assert (fit.label, stock.label) == ("svi (stock ELBO, compiled)", "svi (stock ELBO)")
    assert_same_fit(fit, stock)
    assert fit.elbo_error == pytest.approx(stock.elbo_error)


def test_plain_svi_takes_the_same_steps_with_a_story_that_changes(kernel_calls):
    model, heat = ct.Model(ct.LDA(3).model, num_topics=3), [1.0]
    data = model.prepare(random_corpus(0))

    def annealed(function):
        return lambda data: pyro.poutine.scale(function, scale=heat[0])(data)

    def losses(backend):
        with pyro.get_param_store().scope():
            adam = pyro.optim.Adam({"lr": 0.1})
            svi = pyro.infer.SVI(
                annealed(model.model), annealed(model.guide), adam, ct.ExactELBO(backend)
            )
            for heat[0] in (0.2, 0.5, 1.0):
                yield svi.step(data)

    assert list(losses("compiled")) == pytest.approx(list(losses("torch")), rel=1e-8)
    assert len(kernel_calls) == 3


def test_a_handler_around_the_loss_is_obeyed():
    model = ct.LDA(3)
    data = model.prepare(random_corpus(0))
    phi = (
        torch.rand(len(data.words), 3, generator=torch.Generator().manual_seed(0))
        .double()
        .softmax(-1)
    )
    for handler in (pyro.poutine.scale(scale=2.0), pyro.poutine.substitute(data={"phi": phi})):
        with handler:
            found = [
                ct.ExactELBO(b).loss(model.model, model.guide, data) for b in ("compiled", "torch")
            ]
        assert found[0] == pytest.approx(found[1], rel=1e-12)


def test_a_story_that_draws_its_own_noise_is_left_to_torch():
    def story(data):
        logits = pyro.param("logits", torch.zeros(data.num_words))
        with data.plate("words") as words:
            pyro.sample(
                "word", Table((logits + torch.rand(data.num_words)).softmax(-1)), obs=words.value
            )

    fit = ct.fit(ct.Model(story, num_topics=2), random_corpus(0), "svi", max_iterations=1)
    assert fit.settings["backend"] == "torch"
