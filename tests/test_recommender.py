"""The recommender and its command."""

import copy
import csv
import json
import shlex
import tracemalloc
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from cases import needs_data
from scipy import sparse
from sklearn.feature_extraction.text import TfidfTransformer

import citetopics as ct
from citetopics.cli.main import main
from citetopics.evaluation.ranking import rank_measures
from citetopics.recommending import fitting, signals
from citetopics.recommending.index import Index
from citetopics.recommending.weights import usual_weights
from citetopics.utils import container

FIXTURES = Path(__file__).parent / "fixtures"
SUBJECTS = {"gene": "cell", "star": "orbit", "verb": "noun"}


def library(size=90, famous=0):
    """Three subjects, whose papers cite earlier ones of their own. With `famous`, they cite two
    of so many early papers instead, whatever the subject."""
    random = np.random.default_rng(0)
    vocabulary = [f"{word}{n}" for pair in SUBJECTS.items() for word in pair for n in range(5)]
    counts, links = np.zeros((size, 30), dtype=int), np.zeros((size, size), dtype=int)
    for paper in range(size):
        np.add.at(counts[paper], 10 * (paper % 3) + random.integers(10, size=15), 1)
        np.add.at(counts[paper], random.integers(30, size=3), 1)
        earlier = np.arange(famous) if famous else np.arange(paper % 3, min(paper, size // 2), 3)
        if paper >= (size // 2 if famous else 9):
            links[paper, random.choice(earlier, 2, replace=False)] = 1
    ids = [f"p{paper}" for paper in range(size)]
    return ct.Corpus(counts, links=links, ids=ids, vocabulary=vocabulary)


def as_text(corpus, row):
    return " ".join(np.repeat(corpus.vocabulary, corpus.counts[[row]].toarray()[0]))


@pytest.fixture(scope="module")
def parts():
    return library().split(0)


@pytest.fixture(scope="module")
def recommender(parts):
    return ct.fit_recommender(parts[0])


def test_suggestions_are_of_the_subject_and_their_reasons_are_true(recommender, parts):
    text = "star0 star1 orbit2 orbit2 orbit4"
    table, train = recommender.recommend(text, 5), parts[0]
    scores = recommender.link_scores(text).iloc[0]
    assert scores.sum() == pytest.approx(1)
    assert table.id.tolist() == scores.nlargest(5).index.tolist()
    assert table.score.tolist() == scores.nlargest(5).tolist()
    assert table.cited_by.map(len).sum() > 0
    model = recommender.topic_model
    theta = model.infer(recommender._as_corpus(text)).to_numpy()[0]
    for row in table.itertuples():
        place = train.ids.index(row.id)
        assert int(row.id[1:]) % 3 == 1
        assert set(row.words) == set(text.split()) & set(as_text(train, place).split())
        joint = theta * model.params["omega"][:, model.targets.index(row.id)]
        assert row.topics[0] == joint.argmax()
        assert row.topic_words[0].startswith(("star", "orbit"))
        assert all(train.links[train.ids.index(citer), place] for citer in row.cited_by)


def test_changing_held_out_links_changes_no_score(recommender, parts):
    """The links change in the whole corpus, before the split, so every step could leak them."""
    whole, test = library(), parts[1]
    held = [whole.ids.index(name) for name in test.ids]
    links = whole.links.toarray()
    links[held] = np.roll(links[held], 1, axis=0)  # The same documents stay citable.
    changed = ct.Corpus(whole.counts, links=links, ids=whole.ids, vocabulary=whole.vocabulary)
    other_train, other_test = changed.split(0)
    assert other_test.ids == test.ids and (other_test.links != test.links).nnz > len(test)
    scores = recommender.link_scores(test)
    assert ct.fit_recommender(other_train).link_scores(other_test).equals(scores)
    unlinked = ct.Corpus(test.counts, ids=test.ids, vocabulary=test.vocabulary)
    assert recommender.link_scores(unlinked).equals(scores)


@pytest.mark.parametrize("form", ["self-links", "bipartite", "no ids"])
def test_no_document_is_offered_as_its_own_citation(form):
    whole = library(30)
    links = whole.links + sparse.eye_array(30, dtype=int) * (form == "self-links")
    ids = None if form == "no ids" else whole.ids
    corpus = ct.Corpus(whole.counts, links=links, ids=ids, vocabulary=whole.vocabulary)
    corpus = corpus.bipartite() if form == "bipartite" else corpus
    recommender = ct.fit_recommender(corpus)
    scores, table = recommender.link_scores(corpus), recommender.recommend(corpus, 1000)
    own = np.array(corpus.originals)[:, None] == np.array(recommender.targets)
    assert own.any() and np.array_equal(scores == 0, own)
    assert len(table) == (~own).sum()
    assert not (table.document.str.removesuffix(" (citing)") == table.id).any()
    pasted = recommender.recommend(as_text(corpus, 0), 1000)
    assert set(recommender.targets) - set(pasted.id) == {corpus.ids[0]}


def test_a_text_without_known_words_gets_the_most_cited(recommender, parts):
    with pytest.warns(ct.CitetopicsWarning, match="2 of 3 .* how often they are cited"):
        scores = recommender.link_scores(["unheard of", "gene1", ""])
    cited = 1 + parts[0].links.sum(0)[parts[0].citable]
    assert np.allclose(scores.iloc[[0, 2]], cited / cited.sum())
    assert not np.allclose(scores.iloc[1], cited / cited.sum())
    with pytest.warns(ct.CitetopicsWarning, match="1 of 1"):
        best = recommender.recommend("", 1).iloc[0]
    assert best.id == recommender.targets[cited.argmax()] and best.topics == []


@pytest.mark.parametrize("text", ["gene1 cell2", "gene1 cell2 gene3" + " unheard" * 20])
def test_a_text_with_almost_no_known_words_gets_a_warning(recommender, text):
    with pytest.warns(ct.CitetopicsWarning, match="1 of 2 documents, such as '1', have almost no"):
        recommender.recommend(["gene1 cell2 gene3 unheard", text])


def test_nothing_later_than_the_text_is_suggested():
    plain, text = library(45), "star0 star1 orbit2"
    years = [None] + [1990 + paper for paper in range(1, 45)]
    details = {"ids": plain.ids, "vocabulary": plain.vocabulary, "metadata": {"year": years}}
    corpus = ct.Corpus(plain.counts, links=plain.links, **details)
    recommender = ct.fit_recommender(corpus)

    def suggested(new, **options):
        return {int(name[1:]) for name in recommender.recommend(new, 100, **options).id}

    everything = {int(name[1:]) for name in recommender.targets}
    assert suggested(text) == everything > suggested(text, date=2000)
    for date in (2000, "2000-03-01"):  # p0 has no date, and p10 may be from any day of 2000.
        assert suggested(text, date=date) == everything & set(range(11))
    for new in (corpus.take([10]), as_text(corpus, 10)):  # By its metadata, and by its copy's.
        assert suggested(new) == everything & set(range(10))
        assert suggested(new, use_dates=False) == everything - {10}
    scores = recommender.link_scores(text, date=1991).iloc[0]
    assert scores[["p0", "p1"]].sum() == pytest.approx(1) and (scores > 0).sum() == 2


def test_validation_finds_when_text_says_nothing():
    train, test = library(famous=3).split(0)
    recommender = ct.fit_recommender(train)
    assert recommender.settings["validation_links"] == train.num_links
    assert ct.evaluate(recommender, test).rkl["all"] <= 3
    recommender.weights[:] = usual_weights()
    assert ct.evaluate(recommender, test).rkl["all"] > 5


def test_evaluate_ranks_the_scores_and_counts_the_unranked(recommender, parts):
    test = copy.copy(parts[1])
    test.links = sparse.csr_array(test.links.toarray() * (np.arange(len(test)) > 1)[:, None])
    scores, truth = recommender.link_scores(test), test.links[:, parts[0].citable].toarray() > 0
    last = [
        (row >= row[true].min()).sum()
        for row, true in zip(scores.to_numpy()[2:], truth[2:], strict=True)
    ]
    table = ct.evaluate(recommender, test)
    assert table.rkl["all"] == pytest.approx(np.mean(last)) and table.unranked["all"] == 2
    assert table.documents["with_copy"] == len(set(test.ids) & set(parts[0].ids)) > 0
    both = ct.compare([recommender, recommender.topic_model], test)
    assert both.rkl_difference.iloc[1] == pytest.approx(both.rkl.iloc[1] - np.mean(last))


def test_scores_do_not_depend_on_the_blocks(recommender, parts, monkeypatch):
    together = recommender.link_scores(parts[1])
    monkeypatch.setattr(signals, "_CELLS", 1)
    assert np.allclose(recommender.link_scores(parts[1]), together, rtol=1e-9, atol=0)


def test_a_large_corpus_is_validated_on_one_small_fold():
    assert [len(fold) for fold in fitting._folds(np.arange(100_000))] == [1000]
    assert [len(fold) for fold in fitting._folds(np.arange(2_500))] == [500, 500]
    assert [len(fold) for fold in fitting._folds(np.arange(3))] == [1, 1, 1]


def test_a_hub_does_not_make_the_signals_quadratic():
    """Everyone cites one document, so the square of the link matrix would be dense."""
    size, random = 20_000, np.random.default_rng(0)
    rows = np.repeat(np.arange(size), 5)
    counts = sparse.coo_array((np.ones_like(rows), (rows, random.integers(500, size=len(rows)))))
    links = sparse.coo_array((np.ones(size), (np.arange(size), np.zeros(size, int))), (size, size))
    corpus = ct.Corpus(counts, links=links)
    tracemalloc.start()
    index = Index(corpus)
    texts, targets = index.texts[:3], np.arange(size)
    cosines = index.texts @ texts.T.toarray()
    signals._from_the_words(index, texts, cosines, cosines > 2, targets)
    signals._from_latent_spaces(index, texts, cosines > 2, targets)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    # The latent spaces take a few rows of 200 numbers a document, and the square would take 20,000.
    assert peak < 8 * 1_000 * size


def test_one_link_is_enough_but_cannot_be_validated():
    corpus = ct.Corpus([[1, 0], [1, 1]], links=[[0, 0], [1, 0]], ids=["a", "b"])
    with pytest.warns(ct.CitetopicsWarning, match="usual weights"):
        recommender = ct.fit_recommender(corpus)
    assert recommender.link_scores(corpus).a.tolist() == [0, 1]
    assert recommender.recommend(corpus)[["document", "id"]].to_numpy().tolist() == [["b", "a"]]
    with pytest.raises(ct.CitetopicsError, match="no vocabulary"):
        recommender.recommend("some text")


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda r: ct.fit_recommender("papers.csv"), "takes a Corpus"),
        (lambda r: ct.fit_recommender(ct.Corpus([[1], [2]])), "learns from links"),
        (lambda r: ct.fit_recommender(ct.Corpus([[1], [2]], links=np.eye(2))), "learns from links"),
        (lambda r: ct.fit_recommender(ct.datasets.toy(), seed=-1), "seed must be"),
        (lambda r: r.recommend("gene1", 0), "number must be"),
        (lambda r: r.recommend("gene1", date="last spring"), "date must be a year"),
        (lambda r: r.recommend("gene1", date=2000, use_dates=False), "choose one"),
        (lambda r: r.recommend([]), "list of strings"),
        (lambda r: r.recommend(["gene1", None]), "list of strings"),
        (lambda r: r.recommend(pd.DataFrame({"text": ["gene1"]})), "list of strings"),
        (lambda r: ct.evaluate(r, ct.Corpus(np.ones((1, 30)))), "test set has none"),
        (lambda r: ct.load(FIXTURES / "toy-v1.recommender", ct.LDA(2)), "takes no model"),
    ],
)
def test_bad_input_is_named(recommender, call, message):
    with pytest.raises(ct.CitetopicsError, match=message):
        call(recommender)


def test_it_is_the_same_after_saving(recommender, parts, tmp_path):
    recommender.save(path := tmp_path / "saved")
    loaded = ct.load(path)
    assert loaded.link_scores(parts[1]).equals(recommender.link_scores(parts[1]))
    assert loaded.recommend("verb1 noun2").equals(recommender.recommend("verb1 noun2"))
    record, arrays = container.read(path, "recommender", 3)
    container.write(path, "recommender", 4, record, arrays)
    with pytest.raises(ct.CitetopicsError, match="upgrade citetopics"):
        ct.load(path)
    container.write(path, "recommender", 3, record | {"fits": []}, arrays)
    with pytest.raises(ct.CitetopicsError, match="damaged"):
        ct.load(path)


@pytest.mark.parametrize("version", [1, 2, 3])
def test_a_file_of_each_version_still_gives_its_scores(version):
    expected = json.loads((FIXTURES / f"toy-v{version}.recommender.json").read_text())
    scores = ct.load(FIXTURES / f"toy-v{version}.recommender").link_scores(list(expected))
    assert np.allclose(scores, list(expected.values()), rtol=1e-3, atol=0)


@needs_data
def test_it_beats_the_cubed_cosine_baseline_on_citeseer():
    train, test = ct.datasets.citeseer().prune().split(0)
    weights = TfidfTransformer().fit(train.counts)
    near = (weights.transform(test.counts) @ weights.transform(train.counts).T).toarray() ** 3
    own = pd.Index(train.ids).get_indexer(test.ids)
    scores = np.where(train.citable, near + near @ train.links, -1)
    baseline = rank_measures(scores, test.links, own)[:, 0].mean()
    assert ct.evaluate(ct.fit_recommender(train), test).rkl["all"] < 0.8 * baseline


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    corpus = library(18)
    papers = [(name, f"=Paper {name}", as_text(corpus, n)) for n, name in enumerate(corpus.ids)]
    pd.DataFrame(papers, columns=["id", "title", "text"]).to_csv("papers.csv", index=False)
    links = [(f"p{a}", f"p{b}") for a, b in zip(*corpus.links.nonzero(), strict=True)]
    pd.DataFrame(links, columns=["citing", "cited"]).to_csv("links.csv", index=False)

    def run(line, status=0):
        returned, printed = main(shlex.split(line)), capsys.readouterr()
        assert returned == status, printed.err
        return printed

    return run


def test_the_command_fits_saves_suggests_and_is_evaluated(run):
    source = "papers.csv --links links.csv --split 0"
    assert "never_cited" in run(f"recommend {source} --out saved --seed 1").out
    expected = ct.load("saved").recommend("star1 orbit2", 2)
    Path("new.csv").write_text("id,abstract\n@new,star1 orbit2\n")
    Path("new.txt").write_text("star1\norbit2\n")
    run("recommend saved --new new.csv --number 2 --out found.csv")
    with open("found.csv", newline="") as file:
        rows = list(csv.DictReader(file))
    assert [(row["document"], row["title"], row["words"]) for row in rows] == [
        ("'@new", f"'=Paper {row.id}", "; ".join(row.words)) for row in expected.itertuples()
    ]
    printed = run("recommend saved --new new.txt").out
    assert expected.title[0] in printed.splitlines()[1]
    assert run(f"recommend {source} --seed 1 --text 'star1 orbit2'").out == printed
    assert "date must be" in run("recommend saved --text star1 --date soon", 1).err
    assert "no word that the recommender knows" in run("recommend saved --text zzz").err
    assert "recall_at_10" in run(f"evaluate saved {source}").out


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("papers.csv --links links.csv", "give --out"),
        ("papers.csv --out saved", "learns from links"),
        ("papers.csv --links links.csv --new missing.csv", "missing.csv"),
        ("papers.csv --links links.csv --out links.csv", "this command reads it"),
        ("{fixtures}/toy-v1.recommender --out other", "--text or --new"),
        ("{fixtures}/toy-v1.recommender --text star --prune", "--prune is for a corpus"),
        ("{fixtures}/toy-v1.recommender --text star --number 0", "--number must be"),
        ("{fixtures}/ctm-v1.fit --text star", "a fit, not a recommender"),
    ],
)
def test_the_command_names_what_is_wrong(run, line, message):
    line = line.format(fixtures=shlex.quote(str(FIXTURES)))
    assert message in run(f"recommend {line}", 1).err.splitlines()[-1]
