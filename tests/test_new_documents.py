"""What a story computes from its corpus must mean the same on other documents, or be refused."""

import numpy as np
import pyro
import pyro.distributions as dist
import pytest
import torch
from pyro import poutine
from test_stories import STEPS, assert_same, corpus, draw_theta, lda, topics  # noqa: F401
from torch import nn
from torch.distributions import constraints

import citetopics as ct
from citetopics import TableCategorical as Table


@pytest.fixture(scope="module")
def split(corpus):  # noqa: F811
    return corpus.take(range(120)), corpus.take(range(120, 140))


def as_lda(fit, train):
    return ct.fit(ct.LDA(3), train, start={"beta": fit.params["beta"]}, max_iterations=0)


def words_scaled(scale):
    def story(data):
        beta, theta = topics(data), draw_theta(data)
        omega = pyro.param("omega", data.start.topics(data.num_targets), constraints.simplex)
        with data.plate("words") as words, poutine.scale(scale=scale(data)):
            pyro.sample(
                "word", Table(beta, pyro.sample("z", Table(theta, words.doc))), obs=words.value
            )
        with data.plate("links") as links:
            z = pyro.sample("z_link", Table(theta, links.doc))
            pyro.sample("target", Table(omega, z), obs=links.value)

    return ct.Model(story, 3)


def test_new_documents_keep_the_scale_of_the_fit(split):
    train, test = split
    ratio = train.links.sum() / train.counts.sum()
    computed = words_scaled(lambda data: data.links.count.sum() / data.words.count.sum())
    ours, theirs = (ct.fit(m, train, **STEPS) for m in (computed, words_scaled(lambda _: ratio)))
    np.testing.assert_allclose(ours.infer(test), theirs.infer(test), atol=1e-6)
    assert ours.infer(test).to_numpy().std() > 0.01


def in_numpy(data, z, words):
    time = torch.tensor(np.clip(data.column("time").numpy(), 0, 1))
    pyro.factor("time", -20 * (time[words.doc] - torch.tensor([0.2, 0.5, 0.8])[z]) ** 2)


def factor_on_documents(data):
    theta = lda()(data)
    with data.plate("documents"):
        pyro.factor("time", 3 * data.column("time") * theta[:, 0].log())


@pytest.mark.parametrize("story", [lda(also=in_numpy), factor_on_documents])
def test_a_factor_on_metadata_is_hidden_and_scored_apart(story, split):
    train, test = (part.without_links() for part in split)
    fit = ct.fit(ct.Model(story, 3), train, **STEPS)
    np.testing.assert_allclose(fit.infer(test), as_lda(fit, train).infer(test), atol=1e-4)
    assert ct.evaluate(fit, test).time_bound["all"] < 0


def test_a_factor_on_every_document_must_be_in_their_plate(split):
    def story(data):
        pyro.factor("time", (data.column("time") * lda()(data)[:, 0]).sum())

    with pytest.raises(ct.CitetopicsError, match=r"'time'.*put it in a data\.plate"):
        ct.fit(ct.Model(story, 3), split[0], **STEPS)


def test_text_that_reads_what_the_model_generates_has_no_prediction(split):
    def story(data):
        beta, theta, era = topics(data, 2), draw_theta(data), data.column("era")
        with data.plate("documents"):
            pyro.sample("era", dist.Categorical(torch.tensor([0.5, 0.5]).double()), obs=era)
        with data.plate("words") as words:
            z = pyro.sample("z", Table(theta, words.doc))
            pyro.sample("word", Table(beta, era[words.doc], z), obs=words.value)

    fit = ct.fit(ct.Model(story, 3), split[0], **STEPS)
    with pytest.raises(ct.CitetopicsError, match="reads 'era', which the model also generates"):
        fit.infer(split[1])


def masked(keep):
    def story(data):
        beta, theta = topics(data), draw_theta(data)
        with data.plate("words") as words, poutine.mask(mask=keep(data, words)):
            pyro.sample(
                "word", Table(beta, pyro.sample("z", Table(theta, words.doc))), obs=words.value
            )

    return ct.Model(story, 3)


def test_a_mask_says_what_counts_in_fitting_and_not_what_is_likely(split):
    train, test = (part.without_links() for part in split)
    fit = ct.fit(masked(lambda data, words: data.column("era")[words.doc] == 0), train, **STEPS)
    kept, left_out = (test.take(np.flatnonzero(test.metadata.era == era)) for era in "ab")
    assert ct.evaluate(fit, left_out).perplexity["all"] == pytest.approx(30, rel=0.1)
    ours, theirs = (ct.evaluate(one, kept).perplexity["all"] for one in (fit, as_lda(fit, train)))
    assert ours == pytest.approx(theirs, rel=1e-4)


def test_a_masked_distribution_is_a_masked_site(split):
    def handled(data):
        beta, theta = topics(data), draw_theta(data)
        with data.plate("words") as words:
            z = pyro.sample("z", Table(theta, words.doc))
            with poutine.mask(mask=words.value > 2):
                pyro.sample("word", Table(beta, z), obs=words.value)

    stories = lda(lambda beta, z, words: Table(beta, z).mask(words.value > 2)), handled
    assert_same(*(ct.fit(ct.Model(story, 3), split[0], **STEPS) for story in stories))


def test_batch_norm_in_the_model_keeps_the_statistics_of_its_draws(split):
    torch.manual_seed(0)
    decoder = nn.Sequential(nn.Linear(3, 30), nn.BatchNorm1d(30, affine=False)).double()

    def story(data):
        pyro.module("decoder", decoder)
        rows = decoder(draw_theta(data)).softmax(-1)
        with data.plate("words") as words:
            pyro.sample("word", Table(rows, words.doc), obs=words.value)

    train = split[0].without_links()
    fit = ct.fit(ct.Model(story, 3), train, "svi", max_iterations=60)
    assert ct.evaluate(fit, train).bound.with_copy == pytest.approx(fit.elbo, rel=0.1)


def test_a_statistic_of_the_documents_is_said_to_change_with_them(split):
    def story(data):
        is_late = (data.column("time") > data.column("time").mean()).long()
        lda(lambda beta, z, words: Table(beta, is_late[words.doc], z), shape=(2,))(data)

    fit = ct.fit(ct.Model(story, 3), split[0], **STEPS)
    with pytest.warns(UserWarning, match="'word' reads a statistic of all the documents"):
        fit.infer(split[1])


def test_a_tensor_of_the_training_documents_is_refused_for_new_ones(split):
    groups = torch.arange(120) % 2
    story = lda(lambda beta, z, words: Table(beta, groups[words.doc], z), shape=(2,))
    with pytest.raises(ct.CitetopicsError, match="a row for each training document"):
        ct.fit(ct.Model(story, 3), split[0], **STEPS).infer(split[1])


def test_links_that_only_a_factor_scores_are_hidden(split):
    def story(data):
        theta = lda()(data)
        omega = pyro.param("omega", data.start.topics(data.num_targets), constraints.simplex)
        with data.plate("links") as links:
            z = pyro.sample("z_link", Table(theta, links.doc))
            pyro.factor("cite", omega[z, links.value].log())

    fit = ct.fit(ct.Model(story, 3), split[0], **STEPS)
    np.testing.assert_allclose(fit.infer(split[1]), fit.infer(split[1].without_links()))


def test_a_further_site_of_the_pairs_is_left_out_of_link_scores(corpus):  # noqa: F811
    def story(data, further=True):
        theta, time = lda()(data), data.column("time")
        eta = pyro.param("eta", torch.eye(3).double() / 10 + 0.02, constraints.unit_interval)
        with data.plate("pairs") as pairs:
            own = pyro.sample("own", Table(theta, pairs.doc))
            other = pyro.sample("other", Table(theta, pairs.cited))
            pyro.sample("link", dist.Bernoulli(eta[own, other]), obs=pairs.value)
            gap = time[pairs.doc] - time[pairs.cited]
            pyro.sample("gap", dist.Normal(torch.eye(3).double()[own, other], 0.2), obs=gap)

    train, test = corpus.take(range(100)), corpus.take(range(100, 110))
    fit = ct.fit(ct.Model(story, 3), train, max_iterations=1, leave_out=False)
    targets = fit.proportions.loc[list(fit.targets)].to_numpy()
    expected = fit.infer(test).to_numpy() @ fit.params["eta"] @ targets.T
    np.testing.assert_allclose(fit.link_scores(test), expected, rtol=1e-6)
