"""Each textbook extension recovers what its own simulation planted."""

import numpy as np
import pytest
from cases import example, matching
from scipy.special import softmax

import citetopics as ct

BETA = np.kron(np.eye(3), np.ones(6)) * 0.97 / 6 + 0.03 / 18
pytestmark = pytest.mark.filterwarnings("error::citetopics.CitetopicsWarning")


def template(documents, length=36, words=18, **metadata):
    return ct.Corpus(np.full((documents, words), length // words), metadata=metadata or None)


def distance(planted, found):
    """The largest total variation between two rows."""
    return np.abs(planted - found).sum(-1).max() / 2


def topic_order(fit, planted=BETA):
    order = matching(planted, fit.params["beta"])
    assert distance(planted, fit.params["beta"][order]) < 0.08
    return order


def test_author_topic():
    interests = np.array([[0.9, 0.1, 0], [0, 0.8, 0.2], [0.1, 0, 0.9], [0.5, 0.5, 0], [1, 1, 1]])
    interests = np.vstack([np.eye(3), interests + 1e-3])
    interests /= interests.sum(1, keepdims=True)
    pick, model = np.random.default_rng(0), example("author_topic").make_model(3)
    teams = [list(pick.choice(list("abcdefg"), 1 + n % 2, False)) for n in range(200)]
    params = {"beta": BETA, "interests": interests}
    train, test = model.simulate(params, like=template(200, authors=teams)).split()
    fit = ct.fit(model, train)
    order = topic_order(fit)
    assert distance(interests[:7], fit.params["interests"][:7, order]) < 0.1
    # A new document's authors are there at test time, so a word or two is enough to predict.
    scores = ct.evaluate(fit, test, observed_share=0.03).loc["all"]
    lda = ct.evaluate(ct.fit(ct.LDA(3), train), test, observed_share=0.03).loc["all"]
    assert scores.perplexity < 0.95 * min(scores.unigram_perplexity, lda.perplexity)


def test_relational():
    within, between = np.array([0.4, 0.2, 0.1]), 0.005
    theta = np.eye(3)[np.arange(150) % 3] * (1 - 3e-6) + 1e-6  # As the imagined pairs assume.
    params = {"beta": BETA, "within": within, "between": between, "theta": theta}
    corpus = example("relational").make_model(3).simulate(params, like=template(150))
    absent = (150 * 149 - corpus.num_links) / corpus.num_links
    model = example("relational").make_model(3, negatives=absent)
    fit = ct.fit(model, corpus, max_iterations=40)
    order = topic_order(fit)
    # Each topic imagines its share of all the absent pairs, so it is the odds that match.
    found = fit.params["within"][order]
    drawn = [corpus.links[topic::3, topic::3].sum() / (50 * 49) for topic in range(3)]
    np.testing.assert_allclose(found / (1 - found), drawn, rtol=0.1)
    np.testing.assert_allclose(drawn, within, atol=0.025)  # Three standard errors.
    assert fit.params["between"] == pytest.approx(between, rel=0.3)
    scores = fit.link_scores(ct.Corpus(5 * (BETA > 0.1), ids=list("abc"))).to_numpy()
    for topic, row in zip(order, scores, strict=True):
        assert np.corrcoef(np.log(row), fit.proportions[topic])[0, 1] > 0.95


def test_supervised():
    eta, model = np.array([-2.0, 0.5, 3.0]), example("supervised").make_model(3)
    like = template(200, score=np.zeros(200))
    train, test = model.simulate({"beta": BETA, "eta": eta, "sigma": 0.4}, like=like).split()
    fit = ct.fit(model, train, max_iterations=60)
    np.testing.assert_allclose(fit.params["eta"][topic_order(fit)], eta, atol=0.25)
    assert fit.params["sigma"] == pytest.approx(0.4, abs=0.12)
    errors = fit.predict(ct.Corpus(test.counts), "response").to_numpy() - test.metadata.score
    assert errors.std() < 0.55
    table = ct.evaluate(fit, test).loc["all"]
    assert table.bound == pytest.approx(table.prior_bound + table.text_bound + table.response_bound)
    assert table.response_bound / len(test) == pytest.approx(-0.6, abs=0.3)


def test_structural():
    effects = np.array([[0.0, 0.0, 0.0], [2.0, 0.0, -2.0]])
    model, like = example("structural").make_model(3), template(200, 180, year=np.arange(200))
    corpus = model.simulate({"beta": BETA, "effects": effects, "sigma": 2 * np.eye(3)}, like=like)
    fit = ct.fit(model, corpus, max_iterations=40)
    slopes = fit.params["effects"][1, topic_order(fit)]
    np.testing.assert_allclose(slopes - slopes.mean(), effects[1], atol=0.7)


def test_dynamic():
    module, steps = example("dynamic"), np.zeros((2, 3, 18))
    steps[1, 0, :2] = 1.0, -1.0  # In the first topic, one word takes another's place.
    model = module.make_model(3, periods=2, drift=0.5)
    params = {"start": np.log(BETA), "steps": steps}
    corpus = model.simulate(params, like=template(300, 54, year=np.arange(300) % 2))
    fit = ct.fit(model, corpus, max_iterations=40)
    planted = softmax(params["start"] + steps.cumsum(0), axis=-1)
    found = module.topics_by_period(fit)[:, topic_order(fit, planted.mean(0))]
    assert distance(planted, found) < 0.07 < distance(planted[0], planted[1]) / 3


def test_pachinko():
    beta = np.kron(np.eye(4), np.ones(5)) / 5
    priors = np.array([[0.7, 0.7, 0.01, 0.01], [0.01, 0.01, 0.7, 0.7]])
    model = example("pachinko").make_model(4, alpha=0.7)
    corpus = model.simulate({"beta": beta, "priors": priors}, like=template(200, 60, 20))
    fit = ct.fit(model, corpus, start=example("pachinko").start(model, corpus, 2))
    found = fit.params["priors"][:, topic_order(fit, beta)]
    planted, found = (table / table.sum(1, keepdims=True) for table in (priors, found))
    assert distance(planted, found[matching(planted, found)]) < 0.15


def test_stick_breaking():
    model, like = example("stick_breaking").make_model(3, alpha=1.0), template(300)
    sticks = np.random.default_rng(0).beta([0.3, 0.2], [0.2, 0.1], (300, 2))
    params = {"beta": BETA, "a": [0.3, 0.2], "b": [0.2, 0.1], "v": sticks}
    corpus = model.simulate(params, like=like)
    fit = ct.fit(model, corpus, max_iterations=60)
    order, (first, second) = topic_order(fit), sticks.T
    theta = np.column_stack([first, (1 - first) * second, (1 - first) * (1 - second)])
    assert np.abs(fit.proportions.to_numpy()[:, order] - theta).mean() < 0.04
    assert (
        np.abs(fit.infer(ct.Corpus(corpus.counts[:40])).to_numpy()[:, order] - theta[:40]).mean()
        < 0.04
    )
    share = fit.params["a"][0] / (fit.params["a"][0] + fit.params["b"][0])
    assert share == pytest.approx(theta.mean(0)[list(order).index(0)], abs=0.07)


@pytest.mark.parametrize("seeds", [[[12], [0]], [[6, 7], [13]]])
def test_seeded(seeds):
    model = example("seeded").make_model(3, seeds, weight=20.0)
    fit = ct.fit(model, model.simulate({"beta": BETA}, like=template(300)))
    assert [topic_order(fit)[words[0] // 6] for words in seeds] == [0, 1]


def test_background_words():
    beta = np.hstack([np.kron(np.eye(3), np.full(5, 0.2)), np.zeros((3, 3))])
    background = np.append(np.zeros(15), [0.5, 0.3, 0.2])
    model = example("background_words").make_model(3)
    fit = ct.fit(
        model, model.simulate({"beta": beta, "background": background}, like=template(300))
    )
    topic_order(fit, beta)
    assert distance(background, fit.params["background"]) < 0.1


def test_amortised(tmp_path):
    model = example("amortised").make_model(3, alpha=0.2)
    theta = np.random.default_rng(0).dirichlet(np.full(3, 0.2), 150)
    corpus = model.simulate({"beta": BETA, "theta": theta}, like=template(150))
    ct.fit(model, ct.Corpus(corpus.counts[:120]), max_iterations=8).save(tmp_path / "fit")
    fit = ct.load(tmp_path / "fit", model=model)
    found = fit.infer(ct.Corpus(corpus.counts[120:])).to_numpy()[:, topic_order(fit)]
    assert np.abs(found - theta[120:]).mean() < 0.05
