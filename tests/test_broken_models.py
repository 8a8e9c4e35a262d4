"""A faulty model is refused by its site's name, and an awkward one gets the right number."""

import itertools

import numpy as np
import pyro
import pyro.distributions as dist
import pytest
import torch
from pyro import poutine
from scipy import special
from torch.distributions import constraints

import citetopics as ct
from citetopics import TableCategorical as Table

CORPUS = ct.Corpus([[2, 1, 0], [0, 1, 2]], metadata={"score": [1.0, -0.5], "gap": [1.0, np.nan]})
COUNTS = CORPUS.counts.toarray()


def story(
    theta=lambda theta: theta,
    word=lambda beta, z, words: Table(beta, z),
    after=lambda data, theta, z: None,
    constraint=constraints.simplex,
    plate=lambda data: data.plate("words"),
):
    """LDA, with one part replaced."""

    def model(data):
        beta = pyro.param("beta", data.start.topics(data.num_words), constraint=constraint)
        with data.plate("documents"):
            drawn = pyro.sample("theta", dist.Dirichlet(data.alpha))
        words = data.entries("words")
        with plate(data):
            z = pyro.sample("z", Table(theta(drawn), words.doc))
            pyro.sample("word", word(beta, z, words), obs=words.value)
        after(data, drawn, z)

    return model


def family(
    theta=dist.Dirichlet,
    z=lambda phi, theta, words: dist.Categorical(phi),
    after=lambda data: None,
    constraint=constraints.positive,
    plate=lambda data: data.plate("words"),
):
    """Its guide, with one part replaced."""

    def guide(data):
        with data.plate("documents"):
            gamma = pyro.param("gamma", data.start.gamma(), constraint=constraint)
            drawn = pyro.sample("theta", theta(gamma))
        words = data.entries("words")
        phi = pyro.param("phi", data.start.even(len(words), 2), constraints.simplex)
        with plate(data):
            if z:
                pyro.sample("z", z(phi, drawn, words))
        after(data)

    return guide


def extra(fn, obs=None):
    return lambda *_: pyro.sample("extra", fn, obs=obs)


def observing(column, fn):
    def after(data, theta, z):
        with data.plate("documents"):
            pyro.sample("score", fn(data, theta, z), obs=data.column(column))

    return after


def mean_of_z(data, theta, z):
    """Supervised LDA."""
    words, total = data.entries("words"), torch.zeros(data.num_documents)
    mean = total.index_add(0, words.doc, words.count * z) / data.lengths.clamp_min(1)
    return dist.Normal(2 * mean - 1, 0.3)


def plain_plate(data):
    return pyro.plate("words", len(data.entries("words")))


def over_documents(data, *_):
    pyro.param("fame", data.start.even(data.num_documents), constraints.simplex)


def subsampled(*_):
    with pyro.plate("some", 4, subsample_size=2):
        pyro.sample("extra", dist.Normal(0.0, 1.0), obs=torch.zeros(2))


class Tempered(dist.Categorical):
    def log_prob(self, value):
        return super().log_prob(value) / 2


FAULTY = {
    "a missing site": (story(), family(z=None), "no site 'z'.*add it to the guide"),
    "an extra site": (story(), family(after=extra(dist.Normal(0.0, 1.0))), "'extra'.*remove it"),
    "a wrong plate": (
        story(),
        family(z=lambda *_: Table(torch.ones(2) / 2), plate=lambda data: data.plate("documents")),
        "'z'",
    ),
    "one name for two parameters": (
        story(after=lambda data, *_: pyro.param("phi", data.start.even(7), constraints.simplex)),
        family(),
        "'phi' is declared twice",
    ),
    "another plate's rows": (
        story(word=lambda beta, z, words: Table(beta, z.repeat(2))),
        family(),
        r"test_broken_models.py, line \d+.*site word.*a row for each of that plate's entries",
    ),
    "a wrong number of values": (
        story(),
        family(z=lambda *_: Table(torch.tensor([1.0, 0.0, 0.0]))),
        "'z' has 2 values.*3 values.*the same in both",
    ),
    "a wrong shape": (
        story(after=extra(dist.Normal(torch.zeros(5), 1.0), torch.zeros(5))),
        family(),
        "'extra' in the model has batch shape.*to_event",
    ),
    "a non-finite loss": (
        story(after=observing("gap", lambda *_: dist.Normal(0.0, 1.0))),
        family(),
        "'score'.*non-finite.*missing value",
    ),
    "a plate without the counts": (
        story(plate=plain_plate),
        family(plate=plain_plate),
        "'z'.*data.plate",
    ),
    "a subsampled plate": (story(after=subsampled), family(), "'extra'.*batch_size"),
    "an unconstrained table": (
        story(constraint=constraints.real),
        family(),
        "'word'.*constraints.simplex",
    ),
    "an unconstrained gamma": (
        story(),
        family(constraint=constraints.real),
        "'theta'.*give its pyro.param a constraint",
    ),
    "a guide beyond the support": (
        story(after=extra(dist.HalfNormal(1.0))),
        family(after=extra(dist.Normal(50.0, 1.0))),
        "'extra' has support.*stays within",
    ),
    "a guide on the simplex for a normal": (
        story(after=extra(dist.Normal(torch.zeros(2), 1.0).to_event(1))),
        family(after=extra(dist.Dirichlet(torch.ones(2)))),
        "'extra' has support.*stays within",
    ),
    "an observation beyond the support": (
        story(after=observing("score", lambda *_: dist.Bernoulli(0.3))),
        family(),
        "'score'.*outside its support.*covers it",
    ),
    "an index that runs into the next row": (
        story(word=lambda beta, z, words: Table(beta.expand(2, 2, 3), 0 * z, z + 1)),
        family(),
        "'word'.*outside its table.*size",
    ),
    "a changed log_prob": (
        story(word=lambda beta, z, words: Tempered(beta[z])),
        family(),
        "'word'.*subclass.*pyro.factor",
    ),
    "a neighbour's z": (
        story(word=lambda beta, z, words: Table(beta, z.roll(1, -1))),
        family(),
        "'word'.*a corpus has no word order",
    ),
    "a parameter both local and shared": (
        story(after=over_documents),
        family(),
        "'fame' changes shape.*num_targets",
    ),
    "the mean of z, with repeats sharing a draw": (
        story(after=observing("score", mean_of_z)),
        family(),
        "'z'.*by_token=True",
    ),
}


@pytest.mark.parametrize("method", ["derived", "svi"])
@pytest.mark.parametrize("fault", FAULTY)
def test_a_faulty_model_is_refused_before_any_step(fault, method):
    model, guide, message = FAULTY[fault]
    with pytest.raises(ct.CitetopicsError, match=message):
        ct.fit(ct.Model(model, guide, 2), CORPUS, method, max_iterations=0)


def through_log_prob(data, theta, z):
    first = Table(theta, data.documents.doc).log_prob(torch.tensor([0]))
    return dist.Normal(first.exp(), 1.0)


def masked_by_z(data, theta, z):
    with data.plate("words"), poutine.mask(mask=z == 0):
        pyro.sample("extra", dist.Normal(0.0, 1.0), obs=torch.tensor(1.0))


def of_z(function):
    return lambda data, theta, z: pyro.factor("extra", function(z).double())


def one_hot(*_):
    pyro.sample("extra", dist.OneHotCategorical(torch.ones(2) / 2))


#: The model, the guide, the site to be named, and the estimator that is right.
NOT_EXACT = {
    "theta through arithmetic": (story(lambda t: 0.9 * t + 0.05), family(), "theta", "stock"),
    "theta through log_prob": (
        story(after=observing("score", through_log_prob)),
        family(),
        "theta",
        "stock",
    ),
    "theta as an observation": (
        story(after=lambda _, theta, z: extra(dist.Dirichlet(torch.ones(2) * 3), theta[0])()),
        family(),
        "theta",
        "stock",
    ),
    "a guide for z that reads theta": (
        story(),
        family(z=lambda phi, theta, words: dist.Categorical(theta[words.doc])),
        "theta",
        "stock",
    ),
    "the mean of z": (story(after=observing("score", mean_of_z)), family(), "z|word", "sampled"),
    "the largest z": (story(after=of_z(torch.max)), family(), "extra", "sampled"),
    "the smallest z": (story(after=of_z(torch.min)), family(), "extra", "sampled"),
    "the largest z as a topic": (
        story(word=lambda beta, z, words: Table(beta, z.max(-1, keepdim=True)[0].expand(z.shape))),
        family(),
        "word",
        "sampled",
    ),
    "a mask that depends on z": (story(after=masked_by_z), family(), "extra", "sampled"),
    "a one-hot site": (story(after=one_hot), family(after=one_hot), "extra", "sampled"),
}


@pytest.mark.parametrize("kind", NOT_EXACT)
def test_a_sound_model_without_an_exact_bound_is_told_what_to_use(kind):
    model, guide, site, estimator = NOT_EXACT[kind]
    model = ct.Model(model, guide, 2, by_token=True)
    # Enough words that random draws nearly always include the smallest and largest topic.
    corpus = ct.Corpus(10 * COUNTS, metadata=CORPUS.metadata.reset_index(drop=True))
    message = f"site '({site})' has no exact bound.*estimator=\"{estimator}\""
    with pytest.raises(ct.CitetopicsError, match=message):
        ct.fit(model, corpus, "derived")
    with pytest.raises(ct.CitetopicsError, match=message):
        ct.fit(model, corpus, "svi", estimator="exact")
    with pytest.raises(ct.CitetopicsError, match=message):
        ct.ExactELBO().loss(model.model, model.guide, model.prepare(corpus))
    fit = ct.fit(model, corpus, "svi", max_iterations=1)
    assert fit.settings["estimator"] == estimator and fit.elbo_error > 0


BETA = np.array([[0.7, 0.2, 0.1], [0.1, 0.3, 0.6]])
GAMMA = np.array([[4.0, 2.0], [2.0, 5.0]])
LOG_THETA = special.digamma(GAMMA) - special.digamma(GAMMA.sum(1, keepdims=True))
DOC, WORD = np.nonzero(COUNTS)


def lda_bound(table, phi, doc, word, count):
    """Written out in NumPy, at alpha = 1."""
    prior = torch.distributions.Dirichlet(torch.tensor(GAMMA)).entropy().sum().item()
    return prior + count @ (phi * (LOG_THETA[doc] + np.log(table.T[word] / phi))).sum(1)


def mean_estimate(model, start):
    fits = [ct.fit(model, CORPUS, "svi", start=start, max_iterations=0, seed=s) for s in range(8)]
    error = np.sqrt(np.mean([fit.elbo_error**2 for fit in fits]) / len(fits))
    return np.mean([fit.elbo for fit in fits]), error


def test_supervised_lda_agrees_with_a_sum_over_every_assignment():
    doc, word = (np.repeat(part, COUNTS[DOC, WORD]) for part in (DOC, WORD))
    phi = np.array([[0.5, 0.5], [0.5, 0.5], [0.2, 0.8], [0.7, 0.3], [0.5, 0.5], [0.5, 0.5]])
    want = lda_bound(BETA, phi, doc, word, np.ones(6))
    for z in itertools.product((0, 1), repeat=6):
        means = torch.tensor(2 * np.bincount(doc, z) / 3 - 1)
        score = dist.Normal(means, 0.3).log_prob(torch.tensor([1.0, -0.5])).sum().item()
        want += phi[np.arange(6), z].prod() * score
    model = story(after=observing("score", mean_of_z))
    model = ct.Model(model, family(), 2, alpha=1.0, by_token=True)
    got, error = mean_estimate(model, {"beta": BETA, "gamma": GAMMA, "phi": phi})
    assert abs(got - want) < 3 * error < 4.9  # Repeats that shared a draw would cost 4.9 nats.


def test_a_topic_for_each_document_gives_the_evidence_at_the_true_posterior():
    def model(data):
        beta = pyro.param("beta", data.start.topics(3), constraints.simplex)
        with data.plate("documents"):
            topic = pyro.sample("topic", Table(torch.ones(2) / 2))
        with data.plate("words") as words:
            pyro.sample("word", Table(beta, topic[words.doc]), obs=words.value)

    def guide(data):
        with data.plate("documents"):
            q = pyro.param("q", data.start.even(data.num_documents, 2), constraints.simplex)
            pyro.sample("topic", dist.Categorical(q))

    model = ct.Model(model, guide, 2)
    joint = np.exp(COUNTS @ np.log(BETA.T)) / 2
    posterior = joint / joint.sum(1, keepdims=True)
    fit = ct.fit(model, CORPUS, "svi", start={"beta": BETA, "q": posterior}, max_iterations=0)
    assert fit.elbo == pytest.approx(np.log(joint.sum(1)).sum(), abs=1e-10)
    np.testing.assert_allclose(fit.proportions, posterior)


def test_a_mixed_table_has_an_exact_bound_and_takes_gradient_steps():
    model = story(word=lambda beta, z, words: Table(0.7 * beta + 0.1, z))
    model, phi = ct.Model(model, family(), 2, alpha=1.0), np.array([[0.6, 0.4], [0.1, 0.9]] * 2)
    fit = ct.fit(model, CORPUS, start={"beta": BETA, "gamma": GAMMA, "phi": phi}, max_iterations=8)
    want = lda_bound(0.7 * BETA + 0.1, phi, DOC, WORD, COUNTS[DOC, WORD])
    assert fit.history.elbo.iloc[0] == pytest.approx(want, abs=1e-10)
    assert {"beta: gradient steps", "phi: closed form (categorical)"} <= set(fit.notes)
    assert (fit.history.objective.diff().dropna() > 0).all()


def test_a_tied_parameter_gets_the_optimum_of_the_tied_family():
    def by_word(phi, theta, words):
        return Table(pyro.param("tied", torch.ones(3, 2) / 2, constraints.simplex), words.value)

    model = ct.Model(story(), family(z=by_word), 2, alpha=1.0)
    start = {"beta": BETA, "gamma": GAMMA}
    fit = ct.fit(model, CORPUS, start=start, max_iterations=0)
    state = model.init(CORPUS)
    state.to_param_store()
    for name, value in start.items():
        pyro.get_param_store()[name] = torch.tensor(value)
    state = state.from_param_store().update("tied")
    tied = special.softmax(np.log(BETA.T) + COUNTS.T @ LOG_THETA / COUNTS.sum(0)[:, None], axis=1)
    np.testing.assert_allclose(state["tied"], tied)
    assert fit.elbo < state.elbo()
    assert state.elbo() == pytest.approx(lda_bound(BETA, tied[WORD], DOC, WORD, COUNTS[DOC, WORD]))


def test_a_model_without_proportions_is_fitted_and_says_that_it_has_none():
    def model(data):
        beta = pyro.param("beta", data.start.even(3), constraints.simplex)
        with data.plate("words") as words:
            pyro.sample("word", Table(beta), obs=words.value)

    fit = ct.fit(ct.Model(model, lambda data: None, 2, pseudo_count=0), CORPUS)
    np.testing.assert_allclose(fit.params["beta"], COUNTS.sum(0) / COUNTS.sum())
    with pytest.raises(ct.CitetopicsError, match='"theta"'):
        _ = fit.proportions
