"""Stories a step outside the gallery: each is fitted as it is written, or refused."""

import copy

import numpy as np
import pandas as pd
import pyro
import pyro.distributions as dist
import pytest
import torch
from pyro import poutine
from pyro.infer import MCMC, NUTS
from pyro.ops.indexing import Vindex
from scipy import integrate, special
from sklearn.metrics import adjusted_rand_score
from torch import nn
from torch.distributions import constraints

import citetopics as ct
from citetopics import TableCategorical as Table
from citetopics.guides.lda import lda as lda_guide
from citetopics.guides.link_lda import link_lda as link_guide
from citetopics.guides.pairwise_link_lda_linear import pairwise_link_lda_linear as tied_guide

STEPS = {"max_iterations": 4, "tolerance": 0}


@pytest.fixture(scope="module")
def corpus():
    """Only late in it do words repeat much, and documents cite."""
    generator, size = np.random.default_rng(0), 150
    counts = generator.poisson(0.7, (size, 30))
    counts[141:148, 3] = 20
    links = np.tril(generator.random((size, size)) < 0.03, -1) * (np.arange(size)[:, None] > 60)
    metadata = {"time": generator.beta(2, 2, size), "era": generator.choice(["a", "b"], size)}
    return ct.Corpus(counts, links=links.astype(int), metadata=metadata)


def draw_theta(data):
    with data.plate("documents"):
        return pyro.sample("theta", dist.Dirichlet(data.alpha))


def topics(data, *leading):
    start = data.start.topics(data.num_words)().expand(*leading, -1, -1).clone()
    return pyro.param("beta", start, constraints.simplex)


def lda(word=lambda beta, z, words: Table(beta, z), also=lambda data, z, words: None, shape=()):
    def story(data):
        beta, theta = topics(data, *shape), draw_theta(data)
        with data.plate("words") as words:
            z = pyro.sample("z", Table(theta, words.doc))
            pyro.sample("word", word(beta, z, words), obs=words.value)
            also(data, z, words)
        return theta

    return story


def weighted_links(weight):
    def story(data):
        theta = lda()(data)
        omega = pyro.param("omega", data.start.topics(data.num_targets), constraints.simplex)
        with data.plate("links") as links, poutine.scale(scale=weight(data, links)):
            z = pyro.sample("z_link", Table(theta, links.doc))
            pyro.sample("target", Table(omega, z), obs=links.value)

    return ct.Model(story, num_topics=3)


def assert_same(fit, other, rtol=1e-9):
    np.testing.assert_allclose(fit.history.objective, other.history.objective, rtol=rtol)


WORDS_OVER_LINKS = {
    "whole plates": lambda data, links: data.words.count.sum() / data.links.count.sum(),
    "as a number": lambda data, links: float(data.lengths.sum() / data.links.count.sum()),
    "entries": lambda data, links: data.entries("words").count.sum() / links.count.sum(),
    "lengths": lambda data, links: data.lengths.sum().item() / len(links),
}


@pytest.mark.parametrize("written", WORDS_OVER_LINKS)
def test_a_scale_from_the_data_has_its_true_value(written, corpus):
    model, ratio = weighted_links(WORDS_OVER_LINKS[written]), corpus.counts.sum() / corpus.num_links
    fit = ct.fit(model, corpus, **STEPS)
    assert fit.settings["backend"] == "compiled" and not any("in torch" in n for n in fit.notes)
    assert_same(fit, ct.fit(weighted_links(lambda *_: ratio), corpus, backend="torch", **STEPS))
    assert np.isfinite(fit.link_scores(corpus.take(range(5))).to_numpy()).all()


@pytest.mark.parametrize("written", ["entries", "lengths"])
def test_minibatches_are_refused_where_a_scale_would_be_the_batchs(written, corpus):
    with pytest.raises(ct.CitetopicsError, match=r"biased.*'links'.*data.links"):
        ct.fit(weighted_links(WORDS_OVER_LINKS[written]), corpus, "svi", batch_size=50)


def test_an_index_from_the_counts_has_its_true_value(corpus):
    model = ct.Model(lda(lambda beta, z, w: Table(beta, w.count >= 15, z), shape=(2,)), 3)
    fit = ct.fit(model, corpus, **STEPS)
    assert fit.settings["backend"] == "compiled"
    assert_same(fit, ct.fit(model, corpus, backend="torch", **STEPS))
    assert (fit.params["beta"][1].argmax(-1) == 3).all()  # The one word that repeats so often.
    assert "average to the whole" in ct.testing.check_model(model, corpus.take(range(138, 150)))


def time_site(data, z, words):
    a, b = (pyro.param(n, data.start.full(2.0, 3), constraints.positive) for n in "ab")
    pyro.sample("time", dist.Beta(a[z], b[z]), obs=data.column("time")[words.doc])


def time_factor(data, z, words):
    a, b = (pyro.param(n, data.start.full(2.0, 3), constraints.positive) for n in "ab")
    pyro.factor("time", dist.Beta(a[z], b[z]).log_prob(data.column("time")[words.doc]))


def time_table(data, z, words):
    eras = pyro.param("eras", data.start.topics(2), constraints.simplex)
    pyro.sample("time", Table(eras, z), obs=data.column("era")[words.doc])


@pytest.mark.parametrize("also", [time_site, time_factor, time_table])
def test_a_further_site_is_scored_apart_and_hidden_from_predictions(also, corpus):
    train, test = corpus.take(range(120)).without_links(), corpus.take(range(120, 140))
    fit = ct.fit(ct.Model(lda(also=also), 3), train, **STEPS)
    # With the time hidden, the model is LDA.
    plain = ct.fit(ct.LDA(3), train, start={"beta": fit.params["beta"]}, max_iterations=0)
    np.testing.assert_allclose(fit.infer(test), plain.infer(test), atol=1e-4)
    np.testing.assert_allclose(fit.infer(ct.Corpus(test.counts)), plain.infer(test), atol=1e-4)
    ours, theirs = (ct.evaluate(one, test).loc["all"] for one in (fit, plain))
    assert ours.perplexity == pytest.approx(theirs.perplexity, rel=1e-5)
    assert ours.bound == pytest.approx(ours.prior_bound + ours.text_bound + ours.time_bound)
    assert ours.prior_bound + ours.text_bound < theirs.bound + 5 and ours.time_bound != 0
    with pytest.raises(ct.CitetopicsError, match="evaluate scores it, as time_bound"):
        fit.predict(test, "time")
    slow = copy.copy(fit)
    slow.settings = fit.settings | {"backend": "torch"}
    slow.settings.pop("opaque", None)
    assert ct.evaluate(slow, test).time_bound["all"] == pytest.approx(ours.time_bound, rel=1e-2)


def test_a_factor_on_the_word_is_normalised_in_predictions(corpus):
    def bonus(data, z, words):
        pyro.factor("bonus", 3.0 * (words.value < 10))

    train, test = corpus.take(range(120)), corpus.take(range(120, 140))
    fit = ct.fit(ct.Model(lda(also=bonus), 1), train, **STEPS)
    tilted = fit.params["beta"] * np.exp(3.0 * (np.arange(30) < 10))
    same = ct.fit(ct.LDA(1), train, start={"beta": tilted / tilted.sum()}, max_iterations=0)
    with pytest.warns(ct.CitetopicsWarning, match="worse than their frequencies"):
        got, wanted = (ct.evaluate(one, test).perplexity["all"] for one in (fit, same))
    assert got == pytest.approx(wanted, rel=1e-9)


def blockmodel(data):
    K = data.num_topics
    eta = pyro.param("eta", data.start.full(data.pairs.density, K, K), constraints.unit_interval)
    theta = draw_theta(data)
    with data.plate("pairs") as pairs:
        citing = pyro.sample("z_citing", Table(theta, pairs.doc))
        cited = pyro.sample("z_cited", Table(theta, pairs.cited))
        pyro.sample("link", dist.Bernoulli(eta[citing, cited]), obs=pairs.value)


def without_words(data):
    with poutine.block(hide=["z", "phi"]), pyro.get_param_store().scope():
        tied_guide(data)


@pytest.mark.parametrize("guide", [None, without_words])
@pytest.mark.parametrize("shift", [0, 1])
def test_a_blockmodel_finds_the_planted_blocks(guide, shift):
    blocks, generator = np.arange(60) % 3, np.random.default_rng(1)
    chances = np.where((blocks[:, None] + shift) % 3 == blocks, 0.4, 0.02) * (1 - np.eye(60))
    corpus = ct.Corpus(np.ones((60, 2)), links=(generator.random((60, 60)) < chances).astype(int))
    fit = ct.fit(ct.Model(blockmodel, guide, 3), corpus, max_iterations=25)
    assert adjusted_rand_score(blocks, fit.proportions.idxmax(axis=1)) == 1
    assert fit.proportions.max(axis=1).mean() > 0.9
    np.testing.assert_allclose(np.sort(fit.params["eta"], None)[[5, 6]], [0.02, 0.4], atol=0.07)
    assert fit.settings["backend"] == "compiled"


def test_proportions_that_never_left_an_even_start_are_said_to_have_collapsed(corpus):
    start = {"gamma_theta": np.ones((30, 3))}
    with pytest.warns(ct.CitetopicsWarning, match="every document has the same proportions"):
        ct.fit(
            ct.Model(blockmodel, 3), ct.Corpus(np.ones((30, 2)), links=np.eye(30, k=1)), start=start
        )


def test_batch_norm_and_dropout_give_a_document_one_answer(corpus, tmp_path):
    torch.manual_seed(0)
    layers = nn.Linear(30, 8), nn.BatchNorm1d(8), nn.Dropout(0.3), nn.Linear(8, 3)
    encoder = nn.Sequential(*layers, nn.BatchNorm1d(3, affine=False)).double()

    def guide(data):
        pyro.module("encoder", encoder)
        counts = torch.zeros(data.num_documents, 30).double()
        counts[data.words.doc, data.words.value] = data.words.count
        with data.plate("documents"):
            pyro.sample("theta", dist.Dirichlet(encoder(counts).exp()))
        with data.plate("words") as words:
            phi = pyro.param("phi", data.start.even(len(words), 3), constraints.simplex)
            pyro.sample("z", dist.Categorical(phi))

    model = ct.Model(lda(), guide, 3)
    ct.fit(model, corpus, "svi", max_iterations=10).save(tmp_path / "fit")
    fit = ct.load(tmp_path / "fit", model=model)
    together, alone = (fit.infer(corpus.take(rows)) for rows in (range(20), [7]))
    pd.testing.assert_frame_equal(together, fit.proportions[:20])
    pd.testing.assert_frame_equal(alone, together[7:8])
    assert not layers[1].running_mean.any()
    by_hand = copy.deepcopy(encoder)
    by_hand[2].p = 0.0
    weights = {n.split("$")[-1]: torch.tensor(x) for n, x in fit.posterior.items() if "enc" in n}
    outputs = torch.func.functional_call(
        by_hand, weights, torch.tensor(corpus.counts.toarray()).double()
    )
    np.testing.assert_allclose(together, outputs.softmax(-1)[:20].detach(), rtol=1e-9)
    fit.posterior = {name: x for name, x in fit.posterior.items() if "batch_norm" not in name}
    with pytest.raises(ct.CitetopicsError, match="does not hold the statistics"):
        fit.infer(corpus)


@pytest.mark.parametrize(
    "index",
    [
        lambda words: words.count.new_tensor(words.count) >= 15,
        lambda words: torch.DoubleTensor(words.count) >= 15,
        lambda words: (words.count >= 15) & (20.0 in words.count),
    ],
)
@pytest.mark.filterwarnings("ignore:To copy construct")
def test_no_way_of_reading_the_counts_goes_unrecorded(index, corpus):
    ours, theirs = (
        ct.fit(indexed_by(lambda data, words, own=own: own(words)), corpus, **STEPS)
        for own in (index, lambda words: words.count >= 15)
    )
    assert_same(ours, theirs, 1e-5)


def without_gradient(beta):
    with torch.no_grad():
        mean = beta.mean(0)
    return (beta + mean) / 2


@pytest.mark.parametrize(
    "table",
    [
        lambda beta: nn.ReLU(inplace=True)(3.5 + beta.log()).softmax(-1),
        lambda beta: nn.functional.normalize(beta + 0.1, p=1, dim=-1),
        without_gradient,
    ],
)
def test_a_computed_table_is_the_same_on_the_kernel(table, corpus):
    model = ct.Model(lda(lambda beta, z, words: Table(table(beta), z)), 3)
    compiled = ct.fit(model, corpus, dtype="float64", **STEPS)
    assert compiled.settings["backend"] == "compiled"
    assert_same(compiled, ct.fit(model, corpus, backend="torch", **STEPS), 1e-6)


ORDERED = {
    "the previous token": lambda words: words.value.roll(1),
    "the next token": lambda words: torch.cat([words.value[1:], words.value[:1]]),
    "the position": lambda words: torch.arange(len(words)) % 30,
    "a running count": lambda words: words.count.cumsum(0).long() % 30,
}


@pytest.mark.parametrize("by_token", [False, True])
@pytest.mark.parametrize("kind", ORDERED)
def test_a_story_that_needs_word_order_is_refused(kind, by_token, corpus):
    story = lda(lambda beta, z, words: Table(beta, ORDERED[kind](words), z), shape=(30,))
    for method in ("derived", "svi", "online"):
        with pytest.raises(ct.CitetopicsError, match=r"'word'.*a corpus has no word order"):
            ct.fit(ct.Model(story, 2, by_token=by_token), corpus, method)


def test_links_have_no_order_either(corpus):
    def story(data):
        theta, size = lda()(data), data.num_targets
        omega = pyro.param("omega", data.start.even(size, 3, size), constraints.simplex)
        with data.plate("links") as links:
            z = pyro.sample("z_link", Table(theta, links.doc))
            pyro.sample("target", Table(omega, links.value.roll(1), z), obs=links.value)

    with pytest.raises(ct.CitetopicsError, match=r"'target'.*order"):
        ct.fit(ct.Model(story, 3), corpus)


def test_nuts_is_refused_with_repeats_and_right_by_token():
    beta, corpus = torch.tensor([[0.6, 0.4], [0.4, 0.6]]).double(), ct.Corpus([[12, 2]])

    def story(data):
        theta = draw_theta(data)
        with data.plate("words") as words:
            z = pyro.sample("z", Table(theta, words.doc))
            pyro.sample("word", Table(beta, z), obs=words.value)

    def draws(by_token):
        model = ct.Model(story, 2, alpha=1.0, by_token=by_token)
        chain = MCMC(NUTS(model.model, max_tree_depth=3), 120, 30, disable_progbar=True)
        chain.run(model.prepare(corpus))
        return chain.get_samples()["theta"][:, 0, 0]

    with pytest.raises(ct.CitetopicsError, match="by_token=True"):
        draws(False)
    pyro.set_rng_seed(0)
    mass, first = (
        integrate.quad(lambda t, n=n: t**n * (0.4 + 0.2 * t) ** 12 * (0.6 - 0.2 * t) ** 2, 0, 1)[0]
        for n in (0, 1)
    )
    assert draws(True).mean() == pytest.approx(first / mass, abs=0.08)


def with_prior(strength, comment=False):
    def story(data):
        beta = topics(data)
        with data.plate("documents"):
            prior = data.alpha * strength if comment else strength * data.alpha
            theta = pyro.sample("theta", dist.Dirichlet(prior))
        with data.plate("words") as words:
            z = pyro.sample("z", Table(theta, words.doc))
            pyro.sample(
                "word", dist.Categorical(beta[z]) if comment else Table(beta, z), obs=words.value
            )

    return ct.Model(story, 3)


def test_a_file_knows_what_program_made_it(corpus, tmp_path):
    saving = {"checkpoint": tmp_path / "run", "tolerance": 0}
    ct.fit(with_prior(2.0), corpus, max_iterations=2, **saving).save(tmp_path / "fit")
    before, change = (tmp_path / "run").read_bytes(), "site 'theta' in the model has changed"
    with pytest.raises(ct.CitetopicsError, match=change):
        ct.load(tmp_path / "fit", model=with_prior(2.001))
    with pytest.raises(ct.CitetopicsError, match=change):
        ct.fit(with_prior(2.001), corpus, **saving)
    assert (tmp_path / "run").read_bytes() == before
    rewritten = with_prior(2.0, comment=True)
    assert len(ct.load(tmp_path / "fit", model=rewritten).infer(corpus)) == len(corpus)
    resumed = ct.fit(rewritten, corpus, max_iterations=4, **saving)
    assert_same(resumed, ct.fit(with_prior(2.0), corpus, **STEPS))


def indexed_by(index):
    def story(data):
        lda(lambda beta, z, words: Table(beta, index(data, words).long(), z), shape=(2,))(data)

    return ct.Model(story, 3)


@pytest.mark.parametrize(
    "index",
    [
        lambda limit: lambda data, words: words.count >= limit,
        lambda limit: lambda data, words: (data.lengths > limit)[words.doc],
    ],
)
def test_a_moved_threshold_is_another_program(index, corpus, tmp_path):
    ct.fit(indexed_by(index(15)), corpus, max_iterations=1).save(tmp_path / "fit")
    with pytest.raises(ct.CitetopicsError, match="site 'word' in the model has changed"):
        ct.load(tmp_path / "fit", model=indexed_by(index(16)))


def test_a_story_that_limits_the_counts_is_recorded_too(corpus, tmp_path):
    def limited(power):
        def story(data):
            assert data.words.count.max() <= 20
            lda(lambda beta, z, words: dist.Categorical((beta**power)[z]))(data)

        return ct.Model(story, 3)

    ct.fit(limited(2), corpus, max_iterations=1).save(tmp_path / "fit")
    with pytest.raises(ct.CitetopicsError, match="site 'word' in the model has changed"):
        ct.load(tmp_path / "fit", model=limited(3))


@pytest.mark.parametrize("model", [ct.LDA(3), with_prior(2.0)])
def test_a_checkpoint_is_refused_for_another_start(model, corpus, tmp_path):
    one, other = ({"beta": np.random.default_rng(n).dirichlet(np.ones(30), 3)} for n in (0, 1))
    ct.fit(model, corpus, start=one, max_iterations=1, tolerance=0, checkpoint=tmp_path / "given")
    ct.fit(model, corpus, max_iterations=1, tolerance=0, checkpoint=tmp_path / "named")
    for path, start in (("given", other), ("given", "spectral"), ("named", one)):
        with pytest.raises(ct.CitetopicsError, match=r"start=|another start"):
            ct.fit(model, corpus, start=start, tolerance=0, checkpoint=tmp_path / path)
    for start in (one, None):
        resumed = ct.fit(model, corpus, start=start, checkpoint=tmp_path / "given", **STEPS)
        assert_same(resumed, ct.fit(model, corpus, start=one, **STEPS))


def test_a_checkpoint_is_refused_for_another_hold(corpus, tmp_path):
    ct.fit(ct.Model(lda(), 3), corpus, max_iterations=1, checkpoint=tmp_path / "run")
    with pytest.raises(ct.CitetopicsError, match="hold="):
        ct.fit(ct.Model(lda(), 3, hold="beta"), corpus, checkpoint=tmp_path / "run")


def stacked(beta):
    return torch.stack([beta, beta.flip(0)])


def damped(beta):
    beta = beta.clone()
    beta[:, :4] *= 0.1
    return beta


#: Each with the `TableCategorical` that it means.
TEXTBOOK = {
    "beta[z]": (lambda b, z, w: dist.Categorical(b[z]), lambda b, z, w: Table(b, z)),
    "beta[z, :]": (lambda b, z, w: dist.Categorical(probs=b[z, :]), lambda b, z, w: Table(b, z)),
    "Vindex": (lambda b, z, w: dist.Categorical(Vindex(b)[..., z, :]), lambda b, z, w: Table(b, z)),
    "Vindex of two": (
        lambda b, z, w: dist.Categorical(Vindex(stacked(b))[w.value % 2, z]),
        lambda b, z, w: Table(stacked(b), w.value % 2, z),
    ),
    "index_select": (
        lambda b, z, w: dist.Categorical(stacked(b)[:, 0].index_select(0, w.value % 2)),
        lambda b, z, w: Table(stacked(b)[:, 0], w.value % 2),
    ),
    "changed in place": (
        lambda b, z, w: dist.Categorical(damped(b)[z]),
        lambda b, z, w: Table(damped(b) / damped(b).sum(-1, keepdim=True), z),
    ),
    "logits": (
        lambda b, z, w: dist.Categorical(logits=(2 * b.log())[z]),
        lambda b, z, w: Table((2 * b.log()).softmax(-1), z),
    ),
    "unnormalised": (
        lambda b, z, w: dist.Categorical((b + 0.1)[z]),
        lambda b, z, w: Table((b + 0.1) / (b + 0.1).sum(-1, keepdim=True), z),
    ),
}


@pytest.mark.parametrize("written", TEXTBOOK)
def test_the_textbook_form_is_the_same_fit(written, corpus):
    models = [ct.Model(lda(word), 3) for word in TEXTBOOK[written]]
    for options in ({"backend": "torch"}, {"method": "svi"}, {"method": "online"}, {}):
        ours, theirs = (ct.fit(model, corpus, **options, **STEPS) for model in models)
        assert_same(ours, theirs)
        assert ours.notes == theirs.notes
    assert ours.settings["backend"] == "compiled"
    assert models[0].equations() == models[1].equations()


def test_a_story_that_branches_on_a_parameter_runs_in_torch_with_its_reason(corpus):
    def word(beta, z, words):
        return Table(beta if beta.max() < 0.06 else beta.flip(-1), z)

    fit = ct.fit(ct.Model(lda(word), 3), corpus, max_iterations=1)
    assert fit.settings["backend"] == "torch" and "sight, in `bool`" in fit.notes[-1]


def test_what_grows_with_the_corpus_is_told_from_what_happens_to_be_as_long():
    def story(data):
        theta, weights = lda()(data), pyro.param("weights", torch.zeros(3))
        with data.plate("documents"):
            pyro.sample("y", dist.Normal((theta * weights).sum(-1), 1.0), obs=data.column("y"))

    three = ct.Corpus(np.eye(3), metadata={"y": [1.0, 2.0, 3.0]})  # K = V = D = N.
    fit = ct.fit(ct.Model(story, 3), three, max_iterations=2)
    assert (list(fit.params), list(fit.posterior)) == (["beta", "weights"], ["gamma_theta"])


def test_a_users_logistic_normal_and_alpha_get_the_built_ins_kernels(corpus):
    from citetopics.models.ctm import ctm
    from citetopics.models.link_lda import link_lda

    def guide(data):
        D, K = data.num_documents, data.num_topics
        with data.plate("documents"):
            scale = pyro.param("scale", torch.ones(D, K), constraints.positive)
            pyro.sample(
                "logits", dist.Normal(pyro.param("loc", torch.zeros(D, K)), scale).to_event(1)
            )
        with poutine.block(hide=["theta", "gamma"]), pyro.get_param_store().scope():
            lda_guide(data)

    built_in = ct.fit(ct.CTM(3, shrinkage=0), corpus, **STEPS)
    for own in (None, guide):
        fit = ct.fit(ct.Model(ctm, own, 3, hold=("mu", "sigma")), corpus, **STEPS)
        assert_same(fit, built_in)
        np.testing.assert_allclose(fit.proportions, built_in.proportions, atol=1e-9)
    fit = ct.fit(ct.Model(link_lda, link_guide, 3, estimate_alpha=True), corpus, **STEPS)
    assert_same(fit, ct.fit(ct.LinkLDA(3, estimate_alpha=True), corpus, **STEPS))
    assert not any("in torch" in note for note in fit.notes)


def test_a_gamma_site_gets_its_conjugate_posterior(corpus):
    def story(data):
        lda()(data)
        rate = pyro.sample("rate", dist.Gamma(2.0, 3.0))
        with data.plate("documents"):
            pyro.factor("length", data.lengths * rate.log() - rate)

    fit = ct.fit(ct.Model(story, 2), corpus, max_iterations=1)
    assert "shape_rate: closed form (gamma)" in fit.notes
    found = fit.posterior["shape_rate"], fit.posterior["rate_rate"]
    np.testing.assert_allclose(found, [2 + corpus.counts.sum(), 3 + len(corpus)])
    plain, (shape, rate) = ct.fit(ct.LDA(2), corpus, max_iterations=1), found
    evidence = special.gammaln(shape) - shape * np.log(rate) + 2 * np.log(3)
    assert fit.elbo - plain.elbo == pytest.approx(evidence, rel=1e-9)
