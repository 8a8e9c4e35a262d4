"""No measure of text counts a text that was trained on, and errors include the seeds' variation."""

import runpy
import warnings
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

import citetopics as ct
from citetopics.evaluation import comparison

#: Few words for each topic to learn from, so that the topics memorise their documents.
COUNTS = np.random.default_rng(0).poisson(0.12, (60, 300))


@pytest.fixture(scope="module")
def fit():
    return ct.fit(ct.LDA(10), ct.Corpus(COUNTS[:40], ids=[f"old{n}" for n in range(40)]))


@pytest.mark.filterwarnings("ignore:lda predicts held-out words worse")
@pytest.mark.parametrize("ids", [None, [f"new{n}" for n in range(30)]])
def test_a_duplicate_under_another_id_is_not_held_out(fit, ids, tmp_path):
    fit.save(tmp_path / "fit")
    table = ct.evaluate(ct.load(tmp_path / "fit"), ct.Corpus(COUNTS[30:], ids=ids))
    clean = ct.evaluate(fit, ct.Corpus(COUNTS[40:])).loc["all"]
    assert table.documents.tolist() == [30, 10, 20, 30]
    pd.testing.assert_series_equal(table.iloc[0][1:], clean[1:], rtol=1e-5)
    assert table.perplexity.paper < 0.8 * clean.perplexity


def test_texts_that_are_alike_by_chance_are_held_out():
    counts = np.random.default_rng(0).multinomial(60, np.full(20, 0.05), 6000)
    counts[0] = counts[-1] = np.arange(20) < 2
    fit = ct.fit(ct.LDA(1), ct.Corpus(counts[:3000]), max_iterations=0)
    assert not ct.evaluate(fit, ct.Corpus(counts[3000:]), by_document=True).has_copy.any()


def test_training_documents_get_no_held_out_score(fit):
    with pytest.warns(ct.CitetopicsWarning, match="no held-out text"):
        table = ct.evaluate(fit, ct.Corpus(COUNTS[:40]), importance_samples=100)
    measures = ["bound", "completion", "perplexity", "log_probability"]
    assert table.loc["all", measures].isna().all() and table.texts["all"] == 0
    assert table.loc["with_copy", measures].notna().all()
    with pytest.warns(ct.CitetopicsWarning, match="no held-out text"):
        row = ct.compare([fit, fit], ct.Corpus(COUNTS[:40])).iloc[1]
    assert row[[*measures[:3], "completion_difference"]].isna().all()


@pytest.mark.filterwarnings("ignore:lda predicts held-out words worse")
def test_a_text_that_one_fit_saw_is_scored_for_none(fit):
    more = ct.fit(ct.LDA(10), ct.Corpus(COUNTS[:50]))
    table, clean = (ct.compare([fit, more], ct.Corpus(COUNTS[n:])) for n in (40, 50))
    pd.testing.assert_frame_equal(*(t.drop(columns="documents") for t in (table, clean)), rtol=1e-4)


@pytest.mark.filterwarnings("ignore:.* predicts held-out words worse")
@pytest.mark.parametrize("model", [ct.LDA, ct.LinkLDA])
def test_choose_topics_has_new_texts_though_every_document_is_cited(model):
    ring = sum(np.roll(np.eye(60), step, axis=1) for step in (1, 2, 3))
    table = ct.choose_topics(model, ct.Corpus(COUNTS, links=ring), [1, 20], max_iterations=30)
    assert table.perplexity[20] > table.perplexity[1]  # The words are noise.


@pytest.mark.filterwarnings("ignore:lda predicts held-out words worse")
def test_a_list_is_several_seeds():
    train, test = ct.Corpus(COUNTS[:40]), ct.Corpus(COUNTS[40:])
    options = {"start": "random", "max_iterations": 10}
    fits = {k: [ct.fit(ct.LDA(k), train, seed=s, **options) for s in range(3)] for k in (2, 3)}
    table = ct.compare(fits, test)
    each = {k: pd.DataFrame(ct.evaluate(f, test).iloc[0] for f in fits[k]) for k in fits}
    row, difference = table.loc[3], (each[3] - each[2]).completion.mean()
    assert row.seeds == 3 and row.completion_difference == pytest.approx(difference)
    assert row.perplexity == pytest.approx(np.exp(np.log(each[3].perplexity).mean()))
    assert row.perplexity_deviation == pytest.approx(each[3].perplexity.std())
    assert row.training_bound == pytest.approx(np.mean([fit.elbo for fit in fits[3]]))
    assert table.completion_difference_error[2] == 0 < row.completion_difference_error
    assert ct.compare([fits[2], fits[3][0]], test).seeds.tolist() == [3, 1]

    with pytest.warns(ct.CitetopicsWarning, match="same fit twice"):
        ct.compare([[fits[2][0]] * 2], test)
    other = ct.fit(ct.LDA(2), ct.Corpus(COUNTS[:30]), **options)
    for entry, cause in [
        ([fits[2][0], fits[3][0]], "2 topics .* and lda with 3 topics"),
        ([fits[2][0], other], "different corpora"),
        ([], "list of fits"),
        ("fit", "list of fits"),
    ]:
        with pytest.raises(ct.CitetopicsError, match=cause):
            ct.compare({"entry": entry}, test)


def test_a_model_without_words_is_judged_by_every_documents_links():
    model = runpy.run_path(str(Path(__file__).parents[1] / "examples" / "blockmodel.py"))
    train, test = ct.datasets.toy().split()
    fit = ct.fit(model["make_model"](2), train, max_iterations=2)
    with warnings.catch_warnings(action="ignore"):  # Without text, all new documents rank alike.
        table, each = ct.evaluate(fit, test), ct.evaluate(fit, test, by_document=True)
    assert "perplexity" not in table and each.has_copy.any()
    assert table.link_bound["all"] == pytest.approx(each.link_bound.sum())


@pytest.mark.parametrize(("by_seed", "by_both"), [(0.3, 0.5), (0.05, 2.0)])
def test_the_error_is_the_spread_over_new_documents_and_new_seeds(by_seed, by_both):
    random, found = np.random.default_rng(0), []

    def entry(ease):
        values = ease + random.normal(0, 0.5, 50) + random.normal(0, by_seed, (4, 1))
        values += random.normal(0, by_both, values.shape)
        return SimpleNamespace(values=lambda measure: values)

    for ease in random.normal(0, 5, (400, 50)):
        found.append(comparison._paired("rkl", entry(ease), entry(ease)))
    differences, errors = np.transpose(found)
    truth = np.sqrt(2 * (0.5**2 / 50 + by_seed**2 / 4 + by_both**2 / 200))
    # A component that is estimated below zero is taken as zero, which errs on the safe side.
    assert 0.95 < np.sqrt(np.mean(errors**2)) / truth < 1.15
    assert differences.std() == pytest.approx(truth, rel=0.15)
