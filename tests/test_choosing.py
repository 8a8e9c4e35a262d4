"""Choosing the number of topics, and the split by date."""

import math
from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from cases import planted_topics
from matplotlib.figure import Figure
from scipy import sparse

import citetopics as ct
from citetopics.cli.main import main
from citetopics.evaluation import model_selection
from citetopics.evaluation.coherence import coherence, exclusivity


@pytest.fixture(scope="module")
def table():
    corpus = ct.LDA(4).simulate({"beta": planted_topics(4, 10)}, num_documents=200, seed=0)
    return ct.choose_topics(ct.LDA, corpus, [12, 1, 4, 2, 4], starts=3)


def test_npmi_agrees_with_counting_sets():
    counts = np.random.default_rng(0).poisson(0.8, (40, 9))
    words = np.array([[0, 3, 5, 8], [7, 1, 3, 2]])
    having = [{d for d in range(40) if counts[d, word]} for word in range(9)]

    def npmi(a, b):
        both = len(having[a] & having[b]) / 40
        return math.log(len(having[a]) / 40 * len(having[b]) / 40, both) - 1

    expected = [np.mean([npmi(*pair) for pair in combinations(row, 2)]) for row in words]
    assert coherence(words, sparse.csr_array(counts)) == pytest.approx(expected, abs=1e-12)


@pytest.mark.filterwarnings("error")
def test_npmi_is_finite_at_its_limits():
    counts = sparse.csr_array([[1, 0, 0, 2, 1, 3], [0, 1, 0, 1, 1, 0]])
    never, unused, everywhere, together = [0, 1], [0, 2], [3, 4], [0, 5]
    words = np.array([never, unused, everywhere, together])
    assert coherence(words, counts) == pytest.approx([-1, -1, 1, 1])


def test_exclusivity_by_hand():
    topics = np.array([[0.6, 0.4, 0.0], [0.2, 0.4, 0.4]])
    assert exclusivity(np.array([[0, 1], [2, 1]]), topics) == pytest.approx([0.625, 0.75])


def test_the_measures_point_to_the_planted_number(table):
    assert table.index.tolist() == [1, 2, 4, 12]
    assert table.perplexity.idxmin() == table.coherence.idxmax() == 4
    assert table.exclusivity[4] > 0.95 > 0.6 > table.exclusivity[12]
    assert table.perplexity[2] - table.perplexity[4] > 3 * table.perplexity_error[2] > 0


@pytest.mark.filterwarnings("ignore::citetopics.CitetopicsWarning")
def test_a_link_model_is_measured_where_every_document_is_cited():
    counts = np.random.default_rng(0).multinomial(30, planted_topics()[np.arange(30) % 3])
    corpus = ct.Corpus(counts, links=1 - np.eye(30), ids=[f"d{n}" for n in range(30)])
    table = ct.choose_topics(ct.LinkPLSALDA, corpus, [1, 3], max_iterations=20)
    assert table.perplexity[3] < 0.7 * table.perplexity[1]


def test_perplexity_leaves_out_copies_and_its_error_matches_a_bootstrap():
    random = np.random.default_rng(0)
    tokens, copied = random.integers(5, 60, 500), np.arange(500) < 100
    logs = {2: -tokens * random.normal(5, 0.5, 500)}
    logs[3] = np.where(copied, 0, logs[2] - tokens * random.normal(0.2, 0.1, 500))
    shared = {"completion_tokens": tokens, "has_copy": copied}
    found = model_selection._perplexities(
        {k: pd.DataFrame(shared | {"completion": v}) for k, v in logs.items()}
    )
    assert found.perplexity[3] == pytest.approx(np.exp(-logs[3][100:].sum() / tokens[100:].sum()))
    draws = random.integers(100, 500, (2000, 400))
    spread = ((logs[3] - logs[2])[draws].sum(1) / tokens[draws].sum(1)).std()
    assert found.perplexity_error.tolist() == pytest.approx([0, found.perplexity[3] * spread], 0.1)


def test_the_plot_draws_the_table_on_the_axes_given(table):
    axes = Figure().subplots(1, 3)
    assert ct.explore.plot_topic_choice(table, axes) == list(axes)
    for ax, name in zip(axes, ["perplexity", "coherence", "exclusivity"], strict=True):
        assert name in ax.get_ylabel()
        assert ax.lines[0].get_xydata().tolist() == table[name].reset_index().to_numpy().tolist()
    with pytest.raises(ct.CitetopicsError, match="three axes"):
        ct.explore.plot_topic_choice(table, axes[0])


@pytest.mark.parametrize(
    ("model", "sizes", "message"),
    [
        (ct.LDA(3), [2], "not LDA"),
        (lambda size: ct.LDA(3), [2], "with so many"),
        (ct.LDA, 5, "must be a list"),
        (ct.LDA, [2, 0], "at least 1"),
    ],
)
def test_bad_input_is_named(model, sizes, message):
    with pytest.raises(ct.CitetopicsError, match=message):
        ct.choose_topics(model, ct.datasets.toy(), sizes)


def test_the_command_writes_what_python_gives(tmp_path):
    flags = "toy --model link-lda --topics 2 3 --alpha 0.5 --test-share 0.5 --seed 1"
    assert main(["choose-topics", *flags.split(), "--out", str(tmp_path)]) == 0
    expected = ct.choose_topics(
        lambda size: ct.LinkLDA(size, alpha=0.5), ct.datasets.toy(), [2, 3], seed=1, test_share=0.5
    )
    written = pd.read_csv(tmp_path / "topics.csv", index_col="num_topics")
    columns = ["perplexity", "rkl", "coherence", "exclusivity"]
    assert np.allclose(written[columns], expected[columns], rtol=1e-12)
    assert (tmp_path / "topics.png").read_bytes().startswith(b"\x89PNG")


def test_the_command_passes_on_every_flag_of_the_method(tmp_path, capsys):
    command = ["choose-topics", "toy", "--model", "lda", "--topics", "2", "--out", str(tmp_path)]
    assert main([*command, "--checkpoint", str(tmp_path / "run")]) == 0
    assert (tmp_path / "run.2-topics").exists()
    assert main([*command, "--starts", "0"]) == 1
    assert "starts must be" in capsys.readouterr().err


def dated(years, pairs=(), column="year"):
    ids, links = list("abcdefg"[: len(years)]), np.zeros((len(years), len(years)))
    for citing, cited in pairs:
        links[ids.index(citing), ids.index(cited)] = 1
    counts = np.arange(1, 1 + 2 * len(ids)).reshape(-1, 2)
    return ct.Corpus(counts, links=links if pairs else None, ids=ids, metadata={column: years})


def test_a_split_by_date_keeps_the_future_out_of_training():
    years = [2000, 2001, 2002, 2003, 2003, 2004, None]
    corpus = dated(years, ["ba", "cb", "dc", "ed", "ea", "ga", "ge"])
    with pytest.warns(ct.CitetopicsWarning) as caught:
        train, test = corpus.split(by="date")
    assert [str(warning.message) for warning in caught] == [
        "1 of 7 documents have no date, and stay in training",
        "1 links from training documents to held-out ones are left out",
    ]
    assert (train.ids, test.ids) == (list("abcg"), list("def"))
    assert train.num_links == 3 and train.citable.all()
    for fit in (ct.fit(ct.LinkPLSALDA(2), train), ct.fit(ct.PairwiseLinkLDA(2), train)):
        row = ct.evaluate(fit, test).loc["all"]
        assert (row.links, row.unknown_links, row.unranked) == (2, 1, 1)


def test_a_date_is_never_cut_in_two():
    days = ["2020-03-01", "2020-01-05", "2020-02-01", "2020-02-01", "2020-02-01"]
    corpus = dated(days, column="date")
    assert corpus.split(by="date", test_share=0.4)[1].ids == ["a"]
    assert corpus.split(by="date", test_share=0.6)[1].ids == list("acde")
    assert corpus.split(by="date", test_share=0.99)[0].ids == ["b"]


def test_a_copy_stays_uncitable_in_a_split_by_date():
    train, _ = dated([1, 2, 3], ["ba", "cb"]).bipartite().split(by="date")
    assert dict(zip(train.ids, train.citable, strict=True)) == {"a": 1, "b": 1, "b (citing)": 0}


@pytest.mark.parametrize(
    ("corpus", "by", "message"),
    [
        (ct.datasets.toy(), "date", "`date` or `year` column"),
        (dated([1, 2, 2], ["ba", "ca"]), "date", "at least two dates"),
        (dated([1, 2]), "year", "random, date"),
    ],
)
def test_a_split_that_cannot_be_made_says_why(corpus, by, message):
    with pytest.raises(ct.CitetopicsError, match=message):
        corpus.split(by=by)


def test_the_commands_split_by_date(tmp_path):
    papers, saved = tmp_path / "papers.csv", tmp_path / "fit"
    papers.write_text("id,text,year\na,gene,2003\nb,cell,2001\nc,gene,2004\nd,gene,2002\n")
    flags = ["--model", "lda", "--topics", "2", "--split", "0", "--split-by", "date"]
    assert main(["fit", str(papers), *flags, "--out", str(saved)]) == 0
    assert ct.load(saved).ids == ["b", "d"]
