"""Published models that are in no example each fit rightly, or are refused with a remedy."""

import numpy as np
import pyro
import pyro.distributions as dist
import pytest
import torch
from cases import example, matching, planted_topics
from test_compiled import with_words
from torch.distributions import constraints

import citetopics as ct
from citetopics import TableCategorical as Table

BETA, gamma = planted_topics(), example("poisson_factorisation").gamma


def template(size, **metadata):
    return ct.Corpus(np.ones((size, 24)), metadata=metadata or None)


def topic_order(found, limit=0.1):
    order = matching(BETA, found)
    assert np.abs(found[order] - BETA).sum(1).max() / 2 < limit
    return order


def labeled_lda(floor):
    """Ramage, Hall, Nallapati and Manning (2009)."""

    def story(data):
        labels = data.entries("labels")
        allowed = torch.zeros(data.num_documents, data.num_topics).double()
        allowed[labels.doc, labels.value] = 1.0
        with data.plate("documents"):
            theta = pyro.sample("theta", dist.Dirichlet(allowed * data.alpha + floor))
        with_words(data, theta)

    return ct.Model(story, num_topics=3, alpha=1.0)


def test_labeled_lda_names_its_zeros_and_then_gives_each_label_its_topic():
    like = template(90, labels=[["a"], ["b", "c"], ["c"], ["a", "b"], ["b"]] * 18)
    corpus = labeled_lda(1e-6).simulate({"beta": BETA}, like=like)
    with pytest.raises(ct.CitetopicsError, match=r"'theta' has a concentration of exactly 0.*1e-6"):
        ct.fit(labeled_lda(0.0), corpus)
    assert list(topic_order(ct.fit(labeled_lda(1e-6), corpus).params["beta"])) == [0, 1, 2]


def test_twitter_lda():
    """Zhao et al. (2011): an author's interests give a post one topic; some words are common."""

    def story(data):
        beta = pyro.param("beta", data.start.topics(24), constraints.simplex)
        common = pyro.param("common", data.start.even(24), constraints.simplex)
        pi = pyro.param("pi", data.start.even(2), constraints.simplex)
        with pyro.plate("authors", 3):
            interests = pyro.sample("interests", dist.Dirichlet(data.alpha))
        with data.plate("documents"):
            topic = pyro.sample("topic", dist.Categorical(interests[data.column("author")]))
        with data.plate("words") as words:
            y = pyro.sample("y", dist.Categorical(pi))
            sources = torch.stack([beta, common.expand(3, 24)])
            pyro.sample("word", Table(sources, y, topic[words.doc]), obs=words.value)

    model, interests = ct.Model(story, num_topics=3), 0.7 * np.eye(3) + 0.1
    params = {"beta": BETA, "common": np.full(24, 1 / 24), "pi": [0.7, 0.3], "interests": interests}
    corpus = model.simulate(params, like=template(240, author=list("abc") * 80))
    fit = ct.fit(model, corpus, max_iterations=15)
    assert "compiled: the plates words" in "".join(fit.notes)
    # How much of each topic is called common is not identified; a post's words' chances are.
    mixed = fit.params["pi"][0] * fit.params["beta"] + fit.params["pi"][1] * fit.params["common"]
    order = matching(BETA, mixed)
    assert np.abs(mixed[order] - (0.7 * BETA + 0.3 / 24)).sum(1).max() / 2 < 0.07
    np.testing.assert_allclose(fit.params["interests"][:, order], interests, atol=0.12)


def test_hierarchical_poisson_factorisation():
    """Gopalan, Hofman and Blei (2015)."""

    def story(data):
        popularity = pyro.sample("popularity", gamma(2.0, 2.0, 24))
        beta = pyro.sample("beta", dist.Gamma(0.3, popularity.expand(3, 24)).to_event(2))
        with data.plate("documents"):
            activity = pyro.sample("activity", gamma(2.0, 2.0))
            theta = pyro.sample(
                "theta", dist.Gamma(0.3, activity[:, None].expand(-1, 3)).to_event(1)
            )
            pyro.sample("counts", dist.Poisson(theta @ beta).to_event(1), obs=data.counts)

    model = ct.Model(story, num_topics=3)
    fit = ct.fit(model, model.simulate({"beta": 30 * BETA}, 120), max_iterations=12)
    assert "rate_activity: closed form (gamma)" in fit.notes
    topic_order(fit.params["beta"])


def test_sage():
    """Eisenstein, Ahmed and Xing (2011), with a Laplace prior on each topic's deviations."""

    def story(data):
        eta = pyro.sample("eta", dist.Laplace(torch.zeros(3, 24).double(), 2.0).to_event(2))
        beta = pyro.deterministic("beta", eta.softmax(-1))
        with data.plate("documents"):
            theta = pyro.sample("theta", dist.Dirichlet(data.alpha))
        with data.plate("words") as words:
            z = pyro.sample("z", Table(theta, words.doc))
            pyro.sample("word", Table(beta, z), obs=words.value)

    model = ct.Model(story, num_topics=3)
    fit = ct.fit(
        model, model.simulate({"eta": np.log(BETA)}, like=template(150)), max_iterations=10
    )
    assert fit.elbo_error is None
    topic_order(fit.params["beta"])


def test_dirichlet_multinomial_regression():
    """Mimno and McCallum (2008)."""

    def story(data):
        weights = pyro.sample("weights", dist.Normal(torch.zeros(2, 3).double(), 2.0).to_event(2))
        with data.plate("documents"):
            theta = pyro.sample("theta", dist.Dirichlet(weights[data.column("venue")].exp()))
        with_words(data, theta)

    model, weights = ct.Model(story, num_topics=3), np.log([[0.6, 0.1, 0.1], [0.1, 0.3, 0.3]])
    like = template(300, venue=["a", "b"] * 150)
    # Words that topics share could be explained as well by more mixed documents.
    beta = (own := BETA * (BETA > 0.01)) / own.sum(1, keepdims=True)
    corpus = model.simulate({"beta": beta, "weights": weights}, like=like)
    fit = ct.fit(model, corpus, max_iterations=20)
    np.testing.assert_allclose(
        fit.params["weights"][:, topic_order(fit.params["beta"])], weights, atol=0.5
    )


def test_the_link_communities_of_ball_karrer_and_newman_are_refused_by_name():
    def story(data):
        with data.plate("documents"):
            theta = pyro.sample("theta", gamma(0.5, 1.0, 2))
            rates = theta @ theta[data.target_documents].T
            pyro.sample("links", dist.Poisson(rates).to_event(1), obs=data.citations)

    corpus = ct.Corpus(None, links=np.tri(7, k=-1))
    with pytest.raises(ct.CitetopicsError, match=r"site 'theta'.*`matmul`.*estimator=\"stock\""):
        ct.fit(ct.Model(story, num_topics=2), corpus)


@pytest.mark.parametrize(
    ("chance", "blamed"),
    [
        (lambda x: (x - 1).sigmoid()[:, 0], "sigmoid"),
        (lambda x: x.softmax(-1) @ torch.tensor([0.2, 0.7]).double(), "matmul"),
    ],
)
def test_a_refusal_blames_the_operation_that_lost_what_the_bound_needs(chance, blamed):
    def story(data):
        with data.plate("documents"):
            x = pyro.sample("x", dist.Normal(torch.zeros(2).double(), 1.0).to_event(1))
            pyro.sample("y", dist.Bernoulli(chance(x)), obs=(data.lengths > 24).double())

    with pytest.raises(ct.CitetopicsError, match=rf"'x'.*E\[log\] of what `{blamed}` makes"):
        ct.fit(ct.Model(story, num_topics=2), template(5))


def test_cited_training_documents_keep_the_authors_that_a_story_reads():
    def story(data):
        authors = data.entries("authors")
        team = torch.zeros(data.num_documents).double().index_add(0, authors.doc, authors.count)
        with data.plate("links") as links:
            chances = (1 + team[data.target_documents]) / (1 + team[data.target_documents]).sum()
            pyro.sample("target", Table(chances), obs=links.value)

    metadata = {"authors": [["a", "b", "c"], ["a"], []]}
    train = ct.Corpus(np.ones((3, 2)), links=[[0, 0, 0], [0, 0, 0], [1, 1, 0]], metadata=metadata)
    new = ct.Corpus([[2, 1]], links=[[1]], ids=["new"], targets=["0"], metadata={"authors": ["b"]})
    fit = ct.fit(ct.Model(story, num_topics=2), train, max_iterations=1)
    np.testing.assert_allclose(fit.link_scores(new), [[4 / 6, 2 / 6]])
    assert fit.posterior_of(new, text_only=False).terms()["links"][0] == pytest.approx(
        np.log(4 / 6)
    )


def test_prodlda_s_minibatches_are_unbiased_and_its_encoder_finds_the_topics():
    def story(data):
        beta = pyro.param("logits", lambda: data.start.topics(data.num_words)().log())
        with data.plate("documents"):
            theta = pyro.sample("theta", dist.Dirichlet(1 + data.alpha))
            counts = dist.Multinomial(int(data.lengths.max()), (theta @ beta).softmax(-1))
            pyro.sample("counts", counts, obs=data.counts)
        pyro.factor("unused", 0 * data.counts.sum().item() * beta.sum())

    assert "minibatches: 3 average" in ct.testing.check_model(ct.Model(story, 3), draws=20)
    topics = np.arange(150) % 3
    counts = np.random.default_rng(0).multinomial(30, BETA[topics])
    model = example("prodlda").make_model(3, width=16, dropout=0.0)
    options = {"batch_size": 40, "learning_rate": 0.05, "max_iterations": 30}
    fit = ct.fit(model, ct.Corpus(counts[:120]), "svi", **options)
    order, new = topic_order(fit.params["beta"], 0.35), ct.Corpus(counts[120:], ids=range(120, 150))
    assert (fit.infer(new).to_numpy()[:, order].argmax(1) == topics[120:]).all()
    scores = ct.evaluate(fit, new).loc["all"]
    assert scores.perplexity < 0.6 * scores.unigram_perplexity


def test_prodlda_takes_new_documents_however_small_its_batch_norm_s_variance():
    corpus = ct.Corpus(np.random.default_rng(0).poisson(3, (30, 1000)))
    fit = ct.fit(example("prodlda").make_model(3), corpus, "svi", max_iterations=0)
    np.testing.assert_allclose(fit.infer(corpus[:4]), fit.proportions[:4], atol=0.1)


def test_the_embedded_model_recovers_topics_from_given_vectors():
    vectors = np.log(BETA).T - np.log(BETA).mean()
    corpus = ct.LDA(3).simulate({"beta": BETA}, 150)
    for model in (
        example("embedded").make_model(3, vectors=vectors),
        example("embedded").make_model(3, 2, spread=3.0),
    ):
        topic_order(ct.fit(model, corpus, max_iterations=8).params["beta"])


def test_a_new_document_with_only_a_second_field_is_told_why_it_gets_the_prior():
    def story(data):
        tags = pyro.param("tags", data.start.even(3, 3), constraints.simplex)
        with data.plate("documents"):
            theta = pyro.sample("theta", dist.Dirichlet(data.alpha))
        with_words(data, theta)
        with data.plate("tag") as entries:
            z = pyro.sample("z_tag", Table(theta, entries.doc))
            pyro.sample("seen", Table(tags, z), obs=entries.value)

    counts = np.random.default_rng(0).multinomial(60, BETA[np.arange(30) % 3])
    corpus = ct.Corpus(counts, metadata={"tag": list("abc") * 10})
    fit = ct.fit(ct.Model(story, num_topics=3), corpus, max_iterations=10)
    new = ct.Corpus(np.zeros((2, 24)), ids=["x", "y"], metadata={"tag": ["b", None]})
    with pytest.warns(ct.CitetopicsWarning, match=r"1 documents have no words.*'tag'.*text_only"):
        np.testing.assert_allclose(fit.infer(new), 1 / 3)
    assert fit.infer(new, text_only=False).iloc[0, topic_order(fit.params["beta"])[1]] > 0.8
