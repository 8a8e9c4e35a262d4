"""Sampled ranking, refusals of what cannot fit, and commands that load only what they use."""

import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pyro
import pyro.distributions as dist
import pytest
import torch
from cases import random_corpus

import citetopics as ct
from citetopics.inference.cavi.pairwise import PairwiseUpdates
from citetopics.recommending import folding
from citetopics.utils import progress

EXAMPLES = Path(__file__).parents[1] / "examples"
TOY = ct.datasets.toy()


@pytest.fixture(scope="module")
def split():
    generator = np.random.default_rng(0)
    params = {
        "beta": generator.dirichlet([0.1] * 60, 4),
        "omega": generator.dirichlet([0.1] * 80, 4),
    }
    return ct.LinkLDA(4).simulate(params, 600).split(0, test_share=0.5)


@pytest.fixture(scope="module")
def judged(split):
    train, test = split
    return ct.fit(ct.LinkLDA(4), train, max_iterations=10), test


def test_a_sample_ranks_its_documents_as_the_whole_does(judged):
    whole = ct.evaluate(*judged, by_document=True)
    some = ct.evaluate(*judged, by_document=True, ranked_documents=40)
    assert some.sampled.sum() == 40 and some.rkl[~some.sampled].isna().all()
    np.testing.assert_allclose(some[some.sampled][whole.columns] * 1.0, whole[some.sampled] * 1.0)
    assert "rkl_error" not in ct.evaluate(*judged, ranked_documents=10**6)


def test_the_errors_of_a_sample_are_its_spread_about_the_whole(judged):
    whole = ct.evaluate(*judged).loc["all"]
    runs = [ct.evaluate(*judged, ranked_documents=150, seed=seed).loc["all"] for seed in range(40)]
    for name in ("rkl", "reciprocal_rank", "link_prediction"):
        errors = [(run[name] - whole[name]) / run[f"{name}_error"] for run in runs]
        assert 0.7 < np.sqrt(np.mean(np.square(errors))) < 1.35


def test_a_sampled_comparison_is_of_the_totals_that_it_shows(judged, split):
    fit, (train, test) = judged[0], split
    other = ct.fit(ct.LinkLDA(2), train, max_iterations=3)
    table = ct.compare({"a": fit, "b": other}, test, ranked_documents=50)
    gap = table.link_prediction["b"] - table.link_prediction["a"]
    assert table.link_prediction_difference["b"] == pytest.approx(gap)


def test_a_matrix_that_declares_millions_of_empty_documents_is_refused(tmp_path):
    path = tmp_path / "counts.mtx"
    path.write_text("%%MatrixMarket matrix coordinate integer general\n99000000 5 1\n1 1 3\n")
    with pytest.raises(ct.CitetopicsError, match="99,000,000 documents but only 1 counts"):
        ct.read_corpus(path)


def test_commands_on_a_saved_fit_load_nothing_slow(tmp_path):
    corpus = ct.read_corpus(EXAMPLES / "papers.csv", EXAMPLES / "citations.csv")
    ct.fit(ct.LinkPLSALDA(2), corpus).save(tmp_path / "fit")
    ct.fit_recommender(corpus).save(tmp_path / "recommender")
    recommend = ["recommend", "recommender", "--text", " ".join(corpus.vocabulary[:5])]
    program = f"""
import sys
from citetopics.cli.main import main
assert not main({recommend}) and "scipy.stats" not in sys.modules
assert not main(["report", "fit"]) and not main(["export", "fit", "--out", "tables"])
print("loaded:", *{{"torch", "numba", "matplotlib"}} & sys.modules.keys())
"""
    ran = subprocess.run([sys.executable, "-c", program], cwd=tmp_path, capture_output=True)
    assert ran.stdout.splitlines()[-1:] == [b"loaded:"], ran.stderr


@pytest.mark.parametrize("alpha", [0.3, [0.1, 0.5, 2.0]])
def test_a_few_texts_are_folded_in_as_the_kernel_does_it(alpha):
    corpus = random_corpus(documents=14)
    fit = ct.fit(ct.LinkPLSALDA(3, alpha=alpha), corpus)
    found = folding.proportions(fit, corpus, corpus.counts)
    np.testing.assert_allclose(found, fit.infer(corpus), atol=1e-9)


@pytest.mark.parametrize("bipartite", [False, True])
def test_new_pairs_are_bounded_on_the_kernels_as_in_torch(bipartite, monkeypatch):
    train, test = random_corpus(documents=30).split(0)
    fit = ct.fit(ct.PairwiseLinkLDA(3, bipartite=bipartite), train)
    plain = replace(fit, settings=fit.settings | {"backend": "torch"})
    columns = ["bound", "text_bound", "link_bound"]
    expected = ct.evaluate(plain, test, by_document=True)[columns]
    monkeypatch.setattr(PairwiseUpdates, "converge", None)
    np.testing.assert_allclose(
        ct.evaluate(fit, test, by_document=True)[columns], expected, rtol=1e-4
    )


def test_long_work_shows_its_progress(judged, split, monkeypatch, tmp_path):
    labels = set()
    monkeypatch.setattr(progress, "tqdm", lambda steps, label, **_: labels.add(label) or steps)
    ct.explore.report(judged[0], tmp_path / "page.html")
    ct.choose_topics(ct.LinkLDA, split[0], [2], max_iterations=2)
    assert labels == {"similar documents", "suggestions", "numbers of topics", "ranking"}


@pytest.mark.parametrize("saved", [False, True])
def test_a_fit_records_what_its_method_chose(saved, tmp_path):
    for _ in range(1 + saved):
        options = {"checkpoint": tmp_path / "run"} if saved else {}
        fit = ct.fit(ct.PairwiseLinkLDA(2), TOY, "svi", max_iterations=3, **options)
        assert (fit.settings["label"], fit.settings["estimator"]) == ("svi (exact ELBO)", "exact")


@pytest.mark.parametrize("reads", ["nothing", "a word", "a tensor"])
def test_a_story_is_read_on_the_real_vocabulary_and_only_a_few_times(reads):
    size, seen = 7000, []
    counts = np.random.default_rng(0).poisson(0.005, (12, size))
    corpus = ct.Corpus(counts, vocabulary=[f"w{number}" for number in range(size)])

    def story(data):
        seen.append(data.num_words)
        prior = torch.full((size if reads == "a tensor" else data.num_words,), 0.5)
        if reads == "a word":
            prior[{word: at for at, word in enumerate(data.vocabulary)}["w6000"]] = 9.0
        with pyro.plate("topics", 3):
            beta = pyro.sample("beta", dist.Dirichlet(prior))
        with data.plate("documents"):
            theta = pyro.sample("theta", dist.Dirichlet(data.alpha))
        with data.plate("words") as words:
            z = pyro.sample("z", ct.TableCategorical(theta, words.doc))
            pyro.sample("word", ct.TableCategorical(beta, z), obs=words.value)

    fit = ct.fit(ct.Model(story, None, 3), corpus, max_iterations=3)
    assert any(note.startswith("compiled") for note in fit.notes)
    assert set(seen) == {size} and len(seen) <= 4
    plain = ct.fit(fit.model, corpus, max_iterations=3, backend="torch")
    assert fit.elbo == pytest.approx(plain.elbo, rel=1e-9)
