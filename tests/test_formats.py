"""Each file format. A warning that a test does not expect fails it."""

import gzip
import json
import sys
from pathlib import Path

import networkx as nx
import numpy as np
import openpyxl
import pandas as pd
import pytest
import samples
from samples import COUNTS, FORMATS, IDS, LINKS, TEXTS, WORDS, WORKS, wos, write
from scipy import sparse
from scipy.io import mmwrite
from sklearn.feature_extraction.text import CountVectorizer

import citetopics as ct
from citetopics import CitetopicsError, CitetopicsWarning, read_corpus
from citetopics.cli.main import main

pytestmark = pytest.mark.filterwarnings("error::citetopics.errors.CitetopicsWarning")
PAIRS = [(IDS[citing], IDS[cited]) for citing, cited in LINKS]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def words_and_counts(name):
    is_export = name.startswith(("wos", "openalex"))
    return (samples.TITLED_WORDS, samples.TITLED_COUNTS) if is_export else (WORDS, COUNTS)


def assert_is_the_sample(corpus, name=""):
    words, counts = words_and_counts(name)
    ids = WORKS if "openalex" in name else IDS
    if name in ("lda-c", "uci", "matrix market"):
        ids = list("01234")
    assert corpus.has_ids == (ids != list("01234"))
    assert sorted(corpus.ids) == sorted(ids) and corpus.vocabulary == words
    rows = [corpus.ids.index(one) for one in ids]
    expected = counts.clip(0, 1) if name == "linqs" else counts
    assert corpus.counts.toarray()[rows].tolist() == expected.tolist()
    assert list(map(tuple, np.argwhere(corpus.links.toarray()[rows][:, rows]))) == LINKS


@pytest.mark.parametrize("zipped", [False, True])
@pytest.mark.parametrize("name", FORMATS)
def test_the_same_corpus_reads_alike_in_every_format(name, zipped):
    sources, links = FORMATS[name]()
    if zipped:
        for path in [path for path in Path().rglob("*") if path.is_file()]:
            Path(f"{path}.gz").write_bytes(gzip.compress(path.read_bytes()))
            path.unlink()
        sources = [one if one == "texts" else f"{one}.gz" for one in sources]
        links = links and f"{links}.gz"
    corpus = read_corpus(sources, links)
    assert_is_the_sample(corpus, name)
    if name not in ("folder", "linqs", "lda-c", "uci", "matrix market"):
        assert corpus.titles == samples.TITLES
        assert corpus.metadata["year"].tolist() == samples.YEARS


def fitted(*flags, model="link-lda"):
    usual = f"--model {model} --topics 2 --max-iterations 2 --out fit".split()
    assert main(["fit", *flags, *usual]) == 0
    return ct.load("fit")


@pytest.mark.parametrize("name", FORMATS)
def test_every_format_reaches_the_fit_command(name, capsys):
    sources, links = FORMATS[name]()
    fit = fitted(*sources, *(["--links", links] if links else []))
    words, _ = words_and_counts(name)
    assert fit.vocabulary == words and fit.links.sum() == 4 and np.isfinite(fit.elbo)
    assert f"read 5 documents, {len(words)} words" in capsys.readouterr().err


def test_a_mapped_folder_is_read_and_can_be_given_links():
    ct.write_corpus(ct.Corpus(COUNTS, ids=IDS, vocabulary=WORDS), "mapped")
    assert_is_the_sample(read_corpus("mapped", PAIRS))
    assert fitted("mapped", "--links", samples.edge_list()).links.sum() == 4
    with pytest.raises(CitetopicsError, match="ready-made counts: leave out min_length"):
        read_corpus("mapped", min_length=2)


@pytest.mark.parametrize(
    "links",
    [
        PAIRS,
        nx.DiGraph(PAIRS),
        pd.DataFrame(PAIRS, columns=["Source", "Target"]),
        sparse.coo_array((np.ones(4), np.transpose(LINKS)), shape=(5, 5)),
    ],
    ids=["pairs", "graph", "frame", "matrix"],
)
def test_links_in_memory(links):
    frame = samples.frame().drop(columns="references").set_index("id")
    assert_is_the_sample(read_corpus(frame, links))


def test_the_objects_of_other_libraries():
    vectoriser = CountVectorizer()
    counts, graph = vectoriser.fit_transform(TEXTS), nx.DiGraph(PAIRS)
    for words in (vectoriser, vectoriser.vocabulary_):
        assert_is_the_sample(ct.Corpus(counts, vocabulary=words, ids=IDS, links=graph))
    bags = ([(int(word), row[word]) for word in row.nonzero()[0]] for row in COUNTS)
    assert_is_the_sample(ct.Corpus(bags, vocabulary=dict(enumerate(WORDS)), ids=IDS, links=graph))
    with pytest.raises(CitetopicsError, match="undirected"):
        ct.Corpus(counts, ids=IDS, links=nx.Graph(PAIRS))
    with pytest.raises(CitetopicsError, match="'007' to '12', which are not both ids"):
        ct.Corpus(counts, links=graph)


def test_what_gensim_and_scipy_write():
    corpora = pytest.importorskip("gensim.corpora")
    tokens = [*map(str.split, TEXTS), []]
    words = corpora.Dictionary(tokens)
    bags = list(map(words.doc2bow, tokens))
    expected = [[row.count(words[column]) for column in range(9)] for row in tokens]
    words.save_as_text("words")
    for kind in (corpora.MmCorpus, corpora.BleiCorpus, corpora.UciCorpus):
        kind.serialize("saved", bags, id2word=words)
        with pytest.warns(CitetopicsWarning, match="1 empty"):
            corpus = read_corpus("saved", vocabulary="words" if kind is corpora.MmCorpus else None)
        for one in (corpus, ct.Corpus(kind("saved"), vocabulary=words)):
            assert one.counts.toarray().tolist() == expected
            assert one.vocabulary == [words[column] for column in range(9)]
    for matrix in (COUNTS, COUNTS @ COUNTS.T):
        for form in (np.array, sparse.coo_array):
            mmwrite("a.mtx", form(matrix))
            assert read_corpus("a.mtx").counts.toarray().tolist() == matrix.tolist()


def test_often_cited_outside_works_become_targets_without_text():
    more = "PY {}\r\nCR Ng A, 1999, BOOK\r\n   Ng A, 2003, J Y, DOI 10.5/{}"
    text = wos()
    for year, doi in [(2021, "Classic"), (2020, "CLASSIC"), (2018, "once")]:
        text = text.replace(f"PY {year}", more.format(year, doi))
    write("a.txt", text)
    with pytest.warns(CitetopicsWarning, match="10 references, 6 matching no document"):
        corpus = read_corpus("a.txt")
    assert_is_the_sample(corpus, "wos")
    assert (corpus.account["dangling_links"], corpus.account["references_without_doi"]) == (3, 3)
    with pytest.warns(CitetopicsWarning, match="1 matching no document"):
        corpus = read_corpus("a.txt", outside_targets=2)
    assert corpus.targets == [*IDS, "10.5/classic", "Ng A, 1999, BOOK"]
    assert corpus.account == {
        "documents": 5,
        "words": 10,
        "links": 9,
        "empty_documents": 0,
        "self_links": 0,
        "dangling_links": 1,
        "references_without_doi": 0,
        "repeated_links": 0,
        "outside_targets": 2,
        "merged_records": 0,
        "ambiguous_references": 0,
        "matched_by_id": 0,
        "matched_by_doi": 4,
        "matched_by_citation": 0,
        "matched_by_title": 0,
    }
    fit = fitted("a.txt", "--outside-targets", "2", model="link-plsa-lda")
    assert fit.link_scores(corpus)["10.5/classic"].min() > 0


def test_new_records_cite_a_fit_by_doi_and_overlapping_exports_count_once():
    old = [write("a.txt", wos([2, 3])), write("b.txt", wos([3, 4]))]
    with pytest.warns(CitetopicsWarning, match="1 repeating an earlier id"):
        fit = ct.fit(ct.LinkLDA(2), read_corpus(old), max_iterations=2)
    new = read_corpus(write("c.txt", wos([0, 1])), like=fit)
    assert [new.targets[column] for column in new.links.indices] == ["12", "1e5", "1706.03760"]


def test_openalex_without_an_abstract_or_references_says_so():
    works = list(samples.works())
    works[0]["abstract_inverted_index"] = None
    write("a.json", json.dumps({"results": works}))
    with pytest.warns(CitetopicsWarning, match="1 empty .*record 1.*count the title"):
        assert read_corpus("a.json", columns={"text": "abstract"}).num_links == 4
    assert read_corpus("a.json").counts.sum(1).tolist() == [1, 4, 4, 4, 4]
    titled = read_corpus(pd.DataFrame(works), columns={"text": ["display_name", "abstract"]})
    assert titled.counts.sum(1).tolist() == [1, 4, 4, 4, 4]
    samples.flat(ids=WORKS).drop(columns="references").to_csv("a.csv", index=False)
    with pytest.warns(CitetopicsWarning, match="a.csv has no referenced_works"):
        assert read_corpus("a.csv").links is None


def test_ids_that_are_stored_as_numbers():
    lines = '{"id": 1706.03760, "text": "cats"}\n{"id": 1e5, "text": "dogs"}'
    assert read_corpus(write("a.jsonl", lines)).ids == ["1706.03760", "1e5"]
    book = openpyxl.Workbook()
    for row in [["My papers"], [], ["ID", "Text"], [7, "cats"], [12.0, "dogs"], [1.5, "mice"]]:
        book.active.append(row)
    book.active["A4"].number_format = "000"
    links = book.create_sheet("links")
    links.append(["from", "to"])
    links.append([12, "007"])
    book.save("a.xlsx")
    with pytest.warns(CitetopicsWarning) as caught:
        corpus = read_corpus("a.xlsx", "a.xlsx")
    assert (corpus.ids, corpus.links[1, 0]) == (["007", "12", "1.5"], 1)
    assert "row 6: the id 1.5 is stored as a number" in str([str(w.message) for w in caught])


def test_a_folder_names_what_it_leaves_out_and_may_hold_exports():
    FORMATS["folder"]()
    write("texts/paper.pdf", "%PDF")
    with pytest.warns(CitetopicsWarning, match="1 of 6 files .* left out, such as texts/paper.pdf"):
        corpus = read_corpus("texts", [(f"{a}.txt", b) for a, b in PAIRS])
    assert_is_the_sample(corpus)
    Path("exports").mkdir()
    write("exports/a.txt", wos([0, 1]))
    write("exports/b.txt", wos([2, 3, 4]))
    assert_is_the_sample(read_corpus("exports"), "wos")
    for name in "cdef":
        write(f"exports/{name}.txt", "A paper's text")
    with pytest.raises(CitetopicsError, match="both exports"):
        read_corpus("exports")


@pytest.mark.parametrize(("name", "module"), [("parquet", "pyarrow.parquet"), ("xlsx", "openpyxl")])
def test_a_missing_extra_is_named(name, module, monkeypatch):
    sources, _ = FORMATS[name]()
    monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(CitetopicsError, match=rf"pip install 'citetopics\[{name}\]'"):
        read_corpus(sources)


def test_the_papers_pipeline_is_saved_with_the_fit(monkeypatch):
    write("a.csv", "text\nStudies of p53 in cafés\nA study of proteins\n")
    fit = fitted("a.csv", "--stemmer", "krovetz", "--letters-only", model="lda")
    assert fit.vocabulary == ["cafés", "protein", "study"]
    new = pd.DataFrame({"text": ["Proteins, p53, studies"]})
    assert read_corpus(new, like=fit).vocabulary == ["protein", "study"]
    monkeypatch.setitem(sys.modules, "krovetzstemmer", None)
    with pytest.raises(CitetopicsError, match=r"citetopics\[krovetz\]"):
        read_corpus(new, like=fit)


def test_own_tokens_are_kept_as_they_come_and_must_be_given_again():
    def by_slash(text):
        return text.split("/")

    frame, tokens = (
        pd.DataFrame({"text": ["New York/学习/the/42"]}),
        ["New York", "学习", "the", "42"],
    )
    ct.fit(ct.LDA(2), read_corpus(frame, tokenizer=by_slash), max_iterations=2).save("fit")
    fit = ct.load("fit")
    assert fit.vocabulary == sorted(tokens)
    with pytest.raises(CitetopicsError, match=r"by_slash, and code is never saved"):
        read_corpus(frame, like=fit)
    assert read_corpus(frame, like=fit, tokenizer=by_slash).vocabulary == fit.vocabulary
    listed = pd.DataFrame({"tokens": [tokens]})
    assert read_corpus(listed, like=fit).vocabulary == fit.vocabulary
    assert read_corpus(listed, stop_words=["The"], min_length=3).vocabulary == ["New York"]
    with pytest.warns(CitetopicsWarning, match="this one is str.split"):
        read_corpus(frame, like=fit, tokenizer=str.split)


def test_counting_in_blocks_agrees_with_scikit_learn(monkeypatch, capsys):
    monkeypatch.setattr("citetopics.readers.counting._BLOCK_PIECES", 40)
    monkeypatch.setattr("citetopics.readers.counting._REMEMBERED_PIECES", 10)
    random = np.random.default_rng(0)
    texts = [" ".join(f"Wé{n},x{n}x" for n in random.zipf(1.5, 12)) for _ in range(60)]
    corpus = read_corpus(pd.DataFrame({"text": texts}), progress=True)
    theirs = CountVectorizer(min_df=2)
    assert (corpus.counts != theirs.fit_transform(texts)).nnz == 0
    assert corpus.vocabulary == theirs.get_feature_names_out().tolist()
    assert "counting words" in capsys.readouterr().err
