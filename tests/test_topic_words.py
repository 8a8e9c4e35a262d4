"""Distinctive words, and the labels that topics go by."""

from dataclasses import replace

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from planted import fitted, papers

import citetopics as ct
from citetopics.cli.main import main
from citetopics.fitting.using.topic_words import common_words

WORDS = ["study", "paper", *(f"{stem}{n}" for stem in ("gene", "star") for n in range(5)), "unseen"]


@pytest.fixture(scope="module")
def fit():
    """Two planted topics, whose likeliest words are the two that they share."""
    own = np.linspace(0.15, 0.13, 5)
    beta = np.array([[0.16, 0.152, *own, *0 * own, 0], [0.16, 0.152, *0 * own, *own, 0]])
    beta = (beta + 1e-4) / (beta + 1e-4).sum(1, keepdims=True)
    corpus = ct.Corpus(np.rint(500 * beta[[0, 1, 0, 1]]), vocabulary=WORDS)
    return replace(ct.fit(ct.LDA(2), corpus, max_iterations=2), params={"beta": beta})


def test_distinctive_words_are_ranked_by_relevance(fit):
    assert fit.top_words(2).word.tolist() == ["study", "paper"] * 2
    table = fit.top_words(100, by="distinctive")
    assert table[table["rank"] <= 5].word.tolist() == WORDS[2:12]
    assert "unseen" not in set(table.word)
    lift = table.probability / table.word.map(pd.Series(fit.params["beta"].mean(0), WORDS))
    np.testing.assert_allclose(table.relevance, table.probability * np.log(lift).clip(0) ** 2)
    with pytest.raises(ct.CitetopicsError, match="probability, distinctive"):
        fit.top_words(by="lift")


def with_topics(fit, beta):
    return replace(fit, params={"beta": beta}, settings=fit.settings | {"num_topics": len(beta)})


def test_the_searchs_words_are_in_no_label_and_no_word_is_in_three():
    """Every topic uses the query, some twice as much as others, and four of ten share "method"."""
    words = ["query", "queries", "method", *(f"own{n}" for n in range(400))]
    beta = np.hstack([np.zeros((10, 3)), np.kron(np.eye(10), np.linspace(2, 1, 40) / 100)]) + 1e-5
    beta[:, 0], beta[0, 1], beta[:4, 2] = np.linspace(0.15, 0.3, 10), 0.05, [0.2, 0.21, 0.22, 0.23]
    beta /= beta.sum(1, keepdims=True)
    fit = ct.fit(ct.LDA(2), ct.Corpus(np.rint(500 * beta), vocabulary=words), max_iterations=1)
    fit = with_topics(fit, beta)
    assert common_words(beta, fit.training) == ["query"]
    labels = [label.split(", ") for label in fit.topic_labels()]
    assert [k for k, label in enumerate(labels) if "method" in label] == [2, 3]
    for k, label in enumerate(labels):
        assert [w for w in label if w != "method"][:3] == [f"own{40 * k + n}" for n in range(3)]
        assert len(label) == 4 and not {"query", "queries"} & set(label)


def test_a_word_of_most_papers_is_in_no_label_even_if_one_topic_gathers_it(tmp_path):
    texts = [" ".join(["query"] + [f"own{60 * (n % 3) + m}" for m in range(60)]) for n in range(9)]
    corpus = ct.read_corpus(pd.DataFrame({"text": texts}))
    ct.fit(ct.LDA(3), corpus, max_iterations=5).save(tmp_path / "fit")
    fit, column = ct.load(tmp_path / "fit"), corpus.vocabulary.index("query")
    beta = fit.params["beta"].copy()
    beta[:, column] = 0.5, 1e-6, 1e-6
    assert common_words(beta, fit.training) == ["query"]
    assert "query" not in " ".join(with_topics(fit, beta).topic_labels())


def test_topics_with_the_same_first_words_get_longer_labels(fit):
    beta = np.full((5, 13), 1e-3)
    beta[:2, 2:6], beta[0, 6], beta[1, 7] = (
        [[0.24, 0.23, 0.22, 0.21], [0.21, 0.22, 0.23, 0.24]],
        0.01,
        0.01,
    )
    beta[:, -1] += 1 - beta.sum(1)  # To the word that training never saw.
    assert with_topics(fit, beta).topic_labels()[:2] == [
        "gene0, gene1, gene2, gene3, gene4",
        "gene3, gene2, gene1, gene0, star0",
    ]


def test_a_topic_has_one_label_everywhere(fit, tmp_path):
    label = "star0, star1, star2, star3"
    ct.explore.export(fit, tmp_path)
    ct.explore.report(fit, tmp_path / "page.html")
    assert pd.read_csv(tmp_path / "topics.csv").label[1] == label
    assert nx.read_graphml(tmp_path / "topic-correlations.graphml").nodes["1"]["label"] == label
    assert f'"label":"{label}"' in (tmp_path / "page.html").read_text("utf-8")
    assert label in fit._repr_html_()
    ax = ct.explore.plot_topics(fit, [1], ax=Figure().add_subplot())
    assert label in ax.get_yticklabels()[0].get_text()
    assert ax.get_title("right") == "common to the collection: study, paper"


@pytest.mark.parametrize("by", ["distinctive", "probability"])
def test_the_commands_show_either_order(by, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    texts = [f"study study study {word} {word} {word}s" for word in ("gene", "star", "verb") * 3]
    pd.DataFrame({"text": texts}).to_csv("papers.csv", index=False)
    flag = ["--words-by", by] * (by == "probability")
    assert main(["fit", "papers.csv", "--model", "lda", "--topics", "3", "--out", "f", *flag]) == 0
    assert main(["export", "f", "--out", "tables", *flag]) == 0
    saved, printed = ct.load("f"), capsys.readouterr().out
    assert saved.top_words(8, "distinctive").word.tolist() != saved.top_words(8).word.tolist()
    assert pd.read_csv("tables/words.csv").word.tolist() == saved.top_words(20, by).word.tolist()
    for _, words in saved.top_words(8, by).groupby("topic").word:
        assert f"  {words.iloc[0]}" in printed
        assert (", ".join(words) in printed) == (by == "probability")  # No word with its plural.
    assert ("common to the collection: study\n" in printed) == (by == "distinctive")
    assert by == "probability" or all(label in printed for label in saved.topic_labels())


def test_plots_and_exports_take_the_users_names(tmp_path):
    fit, names = fitted(ct.LinkLDA(6), papers(60), 2), {1: "=Stars & $\\co$"}
    for plot in (
        ct.explore.plot_topics,
        ct.explore.plot_citation_graph,
        ct.explore.plot_lasso_graph,
    ):
        ax = plot(fit, ax=Figure().add_subplot(), names=names)
        assert f"{names[1]} · 1" in [text.get_text() for text in ax.get_yticklabels()]
    fit.save(tmp_path / "fit")
    line = ["export", str(tmp_path / "fit"), "--out", str(tmp_path), "--name", f"1={names[1]}"]
    assert main(line) == 0
    assert pd.read_csv(tmp_path / "topics.csv").label[1] == f"'{names[1]}"
    assert nx.read_graphml(tmp_path / "topic-citations.graphml").nodes["1"]["label"] == names[1]
    assert nx.read_graphml(tmp_path / "citations.graphml").nodes["p1"]["topic_label"] == names[1]
