"""The spectral start, the random one, and an alpha for each topic."""

import json
from pathlib import Path

import numpy as np
import pytest
from cases import DIRICHLET, MODELS, example, matching, planted_topics, random_corpus

import citetopics as ct
from citetopics.data import spectral

RELEASED = json.loads((Path(__file__).parent / "fixtures/checkpoints-v1/runs.json").read_text())
BETA = planted_topics(10, 12)


@pytest.fixture(scope="module")
def uneven():
    """Ten topics, of which the largest has eight times the words of the smallest."""
    alpha = np.geomspace(0.4, 0.05, 10)
    return ct.LDA(10, alpha=alpha).simulate({"beta": BETA}, 500, words_per_document=60)


def distances(fit):
    topics = fit.params["beta"]
    return np.abs(topics[matching(BETA, topics)] - BETA).sum(1)


@pytest.mark.parametrize("method", ["cavi", "online"])
def test_the_default_finds_planted_topics_that_a_random_start_misses(method, uneven):
    def worst(start):
        fits = (ct.fit(ct.LDA(10), uneven, method, seed=s, start=start) for s in range(4))
        return max(distances(fit).max() for fit in fits)

    assert worst(None) < 0.5 < 1 < worst("random")


def test_a_users_own_model_has_the_same_start(uneven):
    own = ct.Model(ct.LDA(10).model, num_topics=10)
    fits = [ct.fit(model, uneven, max_iterations=5) for model in (own, ct.LDA(10))]
    np.testing.assert_allclose(*(fit.params["beta"] for fit in fits), atol=1e-9)
    assert [fit.settings["start"] for fit in fits] == ["spectral"] * 2


def test_a_sample_of_a_large_corpus_is_enough(uneven, monkeypatch):
    seen, factorise = [], spectral._factorise
    monkeypatch.setattr(spectral, "_ENTRIES", 0)
    monkeypatch.setattr(spectral, "_ENTRIES_A_TOPIC", 1)
    monkeypatch.setattr(spectral, "_factorise", lambda c, *a: seen.append(c) or factorise(c, *a))
    assert distances(ct.fit(ct.LDA(10), uneven)).max() < 0.5
    assert [counts.shape[0] for counts in seen] == [200]


def test_seed_words_and_alpha_get_the_topics_that_suit_them(uneven):
    seeded = example("seeded").make_model(10, [[9 * 12], [0], [5 * 12]], weight=5.0)
    order = matching(BETA, ct.fit(seeded, uneven, max_iterations=10).params["beta"])
    assert order[[9, 0, 5]].tolist() == [0, 1, 2]
    rising = ct.fit(ct.LDA(10, alpha=np.geomspace(0.05, 0.4, 10)), uneven)
    assert np.corrcoef(matching(BETA, rising.params["beta"]), range(10))[0, 1] < -0.9


@pytest.mark.parametrize(
    "counts",
    [[[3]], [[1, 2, 0]], [[1], [2], [0]], np.ones((4, 4)), np.ones((310, 320)), np.eye(305)],
    ids=["one count", "one document", "one word", "rank one", "large rank one", "no shared word"],
)
def test_counts_that_span_too_few_directions_give_distinct_positive_topics(counts):
    corpus = ct.Corpus(counts)
    first, again = (ct.fit(ct.LDA(5), corpus, max_iterations=0).params["beta"] for _ in range(2))
    np.testing.assert_array_equal(first, again)
    np.testing.assert_allclose(first.sum(1), 1)
    assert first.min() > 0
    assert len(np.unique(first, axis=0)) == (5 if first.shape[1] > 1 else 1)


@pytest.mark.parametrize("run", RELEASED)
def test_the_random_start_gives_the_released_result(run, tmp_path):
    name, options, elbo = (RELEASED[run][key] for key in ("model", "options", "elbo"))
    model = MODELS[name.removeprefix("own ")](2)
    model = ct.Model(model.model, model.guide, 2) if name.startswith("own ") else model
    options = options | {"start": "random", "checkpoint": tmp_path / "run"}
    for limit in (4, 10):  # As the release ran it.
        fit = ct.fit(model, ct.datasets.toy(), max_iterations=limit, **options)
    assert fit.elbo == pytest.approx(elbo, rel=1e-6)


def test_a_checkpoint_keeps_its_start(tmp_path):
    model, corpus, saving = ct.LDA(2), random_corpus(), {"checkpoint": tmp_path / "run"}
    ct.fit(model, corpus, start="random", max_iterations=2, **saving)
    with pytest.raises(ct.CitetopicsError, match="start='random', not 'spectral'"):
        ct.fit(model, corpus, start="spectral", **saving)
    resumed = ct.fit(model, corpus, **saving)
    assert resumed.settings["start"] == "random"
    assert resumed.elbo == ct.fit(model, corpus, start="random").elbo


@pytest.mark.parametrize("kind", [ct.CTM, ct.PairwiseLinkLDA])
def test_without_its_warm_up_a_model_starts_from_ldas_topics(kind):
    def first(model):
        return ct.fit(model, random_corpus(), start="random", max_iterations=0)

    lda, cold, warm = first(ct.LDA(3)), first(kind(3, warm_up=False)), first(kind(3))
    np.testing.assert_allclose(cold.params["beta"], lda.params["beta"])
    assert np.abs(warm.params["beta"] - lda.params["beta"]).max() > 0.05
    assert len(set(warm.departures) - set(cold.departures)) == 1


@pytest.mark.parametrize("estimate", [False, True])
@pytest.mark.parametrize("name", DIRICHLET)
def test_an_alpha_for_each_topic_gives_the_pyro_programs_bound(name, estimate, tmp_path):
    model, corpus = (
        MODELS[name](3, alpha=[0.2, 1.5, 0.05], estimate_alpha=estimate),
        random_corpus(),
    )
    fit, plain = (ct.fit(model, corpus, max_iterations=6, backend=b) for b in (None, "torch"))
    assert fit.settings["method"] == "cavi"
    np.testing.assert_allclose(fit.history.elbo, plain.history.elbo, rtol=1e-8)
    scored = (ct.fit(model, corpus, m, start=fit, max_iterations=0).elbo for m in ("cavi", "svi"))
    assert next(scored) == pytest.approx(next(scored), rel=1e-9)
    fit.save(tmp_path / "fit")
    loaded = ct.load(tmp_path / "fit", model=model)
    np.testing.assert_allclose(loaded.infer(corpus), plain.infer(corpus), atol=1e-4)


def test_empirical_bayes_finds_an_alpha_for_each_topic():
    beta, alpha = planted_topics(), np.array([1.0, 0.5, 0.2])
    corpus = ct.LDA(3, alpha=alpha).simulate({"beta": beta}, 800, words_per_document=100)
    fit = ct.fit(ct.LDA(3, alpha=[0.1] * 3, estimate_alpha=True), corpus)
    assert fit.params["alpha"][matching(beta, fit.params["beta"])] == pytest.approx(alpha, rel=0.25)


def test_equal_blocks_give_one_start_for_one_seed():
    """Their singular values tie, so the solver has to restart."""
    corpus = ct.Corpus(np.kron(np.eye(4), np.ones((100, 110))))
    first, *others = (ct.fit(ct.LDA(6), corpus, max_iterations=0).params["beta"] for _ in range(3))
    assert all(np.array_equal(first, other) for other in others)


def test_many_topics_are_found_too():
    topics = planted_topics(110, 4) ** 3
    topics /= topics.sum(1, keepdims=True)
    counts = np.random.default_rng(0).multinomial(30, topics[np.arange(1100) % 110])
    found = ct.fit(ct.LDA(110), ct.Corpus(counts), max_iterations=0, leave_out=False).params["beta"]
    assert np.minimum(topics, found[matching(topics, found)]).sum(1).min() > 0.4


def test_a_resumed_run_does_not_find_its_start_again(uneven, tmp_path, monkeypatch):
    options = {"checkpoint": tmp_path / "run", "tolerance": 0}
    whole = ct.fit(ct.LDA(10), uneven, max_iterations=4, tolerance=0)
    ct.fit(ct.LDA(10), uneven, max_iterations=2, **options)
    monkeypatch.delattr(spectral, "_factorise")
    resumed = ct.fit(ct.LDA(10), uneven, max_iterations=4, **options)
    np.testing.assert_array_equal(resumed.params["beta"], whole.params["beta"])
