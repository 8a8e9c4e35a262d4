"""The contents of the topic browser. test_browser.py drives the page itself."""

import json
import re

import pandas as pd
import pytest
from cases import MODELS, every_model, random_corpus

import citetopics as ct
from citetopics.cli.main import main
from citetopics.explore.browser import texts


def contents(path):
    return json.loads(re.search(r'id="contents">(.*?)</script>', path.read_text("utf-8"))[1])


@every_model
def test_the_contents_are_the_fits(name, tmp_path):
    corpus = random_corpus(documents=14, dated=True)
    fit = ct.fit(MODELS[name](3), corpus, max_iterations=20)
    ct.explore.report(fit, tmp_path / "page.html")
    found = contents(tmp_path / "page.html")
    documents = found["documents"]
    largest = [[topic] * (d != 2) for d, topic in enumerate(fit.proportions.idxmax(axis=1))]
    assert [mixture[:1] for mixture in documents["mixtures"]] == largest  # One has no words.
    assert documents["cites"] == [row.nonzero()[0].tolist() for row in corpus.links.toarray()]
    assert sorted(found["graphs"]) == (["flow", "tie"] if name in ("lda", "ctm") else ["flow"])
    assert sorted(found["graphs"]["flow"]["order"]) == [0, 1, 2]
    rows = (corpus.metadata.year == 2002).to_numpy()
    words = corpus.counts.sum(1)[rows] @ fit.proportions[rows]
    period = found["trend"]["names"].index("2002")
    assert found["trend"]["shares"][1][period] == pytest.approx(words[1] / words.sum(), abs=1e-4)
    for d, suggested in enumerate(documents.get("suggested", [])):
        assert bool(suggested) == (d != 2)
        assert not {d, *documents["cites"][d]} & set(suggested)


def test_a_model_of_ones_own_suggests_as_its_built_in_twin_does(tmp_path):
    corpus, built_in = random_corpus(documents=14), ct.LinkLDA(3)
    own = ct.fit(
        ct.Model(built_in.model, built_in.guide, 3), corpus, max_iterations=20, tolerance=0
    )
    own.save(tmp_path / "fit")
    fits = ct.fit(built_in, corpus, max_iterations=20, tolerance=0), own, ct.load(tmp_path / "fit")
    found = []
    for fit in fits:
        ct.explore.report(fit, tmp_path / "page.html")
        found.append(contents(tmp_path / "page.html")["documents"])
    firsts = [[row[:3] for row in documents["suggested"]] for documents in found]
    assert firsts[0] == firsts[1] == firsts[2]


def test_an_undated_work_is_suggested_only_once_it_is_known_to_exist(tmp_path):
    """References by id alone give no year. The first to cite the work is from 2005."""
    table = pd.DataFrame(
        {"id": list("abcd"), "text": "moss peat", "year": [2001, 2005, 2006, 2009]}
    )
    corpus = ct.read_corpus(table, [("b", "work"), ("d", "work")], outside_targets=2)
    ct.explore.report(ct.fit(ct.LinkLDA(1), corpus), tmp_path / "page.html")
    suggested = contents(tmp_path / "page.html")["documents"]["suggested"]
    assert [4 in places for places in suggested[:4]] == [False, False, True, False]


def test_long_texts_are_shortened_and_their_other_words_can_still_be_found(tmp_path, monkeypatch):
    monkeypatch.setattr(texts, "_BUDGET", 60)
    corpus = ct.read_corpus(pd.DataFrame({"text": ["moss peat", "moss " * 40 + "zebra"]}))
    ct.explore.report(ct.fit(ct.LDA(1), corpus), tmp_path / "page.html", corpus=corpus)
    found = contents(tmp_path / "page.html")["documents"]
    assert found["texts"] == ["moss peat", " ".join(["moss"] * 10)]
    assert (found["shortened"], found["otherWords"]) == ([1], ["", "zebra"])


def test_the_commands_refuse_flags_that_cannot_work(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    fit = ["fit", "toy", "--model", "lda", "--topics", "2"]
    assert main([*fit, "--out", "same", "--report", "same"]) == 1
    assert main([*fit, "--report", "nowhere/page.html"]) == 1
    assert not list(tmp_path.iterdir()) and main(fit) == 0
    assert main(["report", "--encoding", "cp1252"]) == 1
    assert "--encoding needs --corpus" in capsys.readouterr().err
    assert main(["report", "--corpus", "toy"]) == 0
    assert contents(tmp_path / "report.html")["documents"]["otherWords"]
