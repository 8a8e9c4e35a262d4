"""`read_corpus` and the text pipeline. A warning that a test does not expect fails it."""

import csv
import json
import warnings
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from citetopics import CitetopicsError, CitetopicsWarning, Corpus, read_corpus
from citetopics.readers import text

pytestmark = pytest.mark.filterwarnings("error::citetopics.errors.CitetopicsWarning")

PAPERS = """\
id,title,abstract,year,venue
007,Genes,"The genes encode proteins: 20 proteins",2019,01
NA,Stars,Stars orbit a café,2020,NA
12,Cells,Cells hold genes,2021,Cell
1e5,Planets,Planets orbit stars,2018,Icarus
"""
LINKS = "citing,cited\n007,12\nNA,1e5\n1e5,12\n"


@pytest.fixture
def read(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def read(papers=PAPERS, links=None, **options):
        for name, content in (("papers.csv", papers), ("links.csv", links or "")):
            Path(name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_corpus("papers.csv", None if links is None else "links.csv", **options)

    return read


def bag(corpus, row):
    counts = corpus.counts[[row]]
    return {corpus.vocabulary[j]: n for j, n in zip(counts.indices, counts.data, strict=True)}


def named_links(corpus):
    return {(corpus.ids[i], corpus.targets[j]) for i, j in np.argwhere(corpus.links.toarray())}


def assert_is_the_sample(corpus):
    assert corpus.ids == ["007", "NA", "12", "1e5"]
    assert corpus.titles == ["Genes", "Stars", "Cells", "Planets"]
    assert bag(corpus, 0) == {"genes": 1, "encode": 1, "proteins": 2}
    assert bag(corpus, 1) == {"stars": 1, "orbit": 1, "café": 1}
    assert named_links(corpus) == {("007", "12"), ("NA", "1e5"), ("1e5", "12")}
    assert corpus.metadata.to_dict("list") == {
        "year": [2019, 2020, 2021, 2018],
        "venue": ["01", "NA", "Cell", "Icarus"],
    }


SPELLINGS = {
    "clean": lambda table: table,
    "semicolons": lambda table: table.replace(",", ";"),
    "tabs": lambda table: table.replace(",", "\t"),
    "padded": lambda table: table.replace(",", ", "),
    "crlf": lambda table: table.replace("\n", "\r\n"),
    "cr": lambda table: table.replace("\n", "\r"),
    "byte-order mark": lambda table: "\ufeff" + table,
    "empty rows": lambda table: "\n" + table.replace("\n", "\n\n,,\n"),
    "empty last column": lambda table: table.replace("\n", ",\n"),
    "line break in a field": lambda table: table.replace(": ", ":\n"),
    "other headers": lambda table: (
        table.replace("id,", "Paper ID,")
        .replace("abstract", " TEXT ")
        .replace("year", "Publication_Year")
        .replace("citing,cited", "Source,Target")
    ),
}


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_every_spelling_of_a_table_reads_alike(read, spelling):
    assert_is_the_sample(read(SPELLINGS[spelling](PAPERS), SPELLINGS[spelling](LINKS)))


def test_link_columns_go_by_name_and_whole_numbers_match_their_decimals(read):
    assert_is_the_sample(read(links="cited,citing\n12.0,007\n1e5,NA\n12,1e5\n"))
    corpus = read("id,text\n1.0,one cat\n2,two cats\n2.0,more cats\n", "from,to\n1,2.0\n")
    assert named_links(corpus) == {("1.0", "2.0")}


def test_a_heading_and_a_repeated_header_are_skipped_aloud(read):
    pasted = "My papers, 2024\n" + PAPERS.replace("12,", "id,title,abstract,year,venue\n12,")
    with pytest.warns(CitetopicsWarning, match="skipped lines.*: 2, starting at line 1"):
        assert_is_the_sample(read(pasted, LINKS))


def test_the_encoding_is_an_option_and_never_a_guess(read):
    with pytest.raises(CitetopicsError, match=r"papers\.csv .*encoding option"):
        read(PAPERS.encode("cp1252"))
    assert_is_the_sample(read(PAPERS.encode("utf-16"), LINKS.encode("utf-16"), encoding="utf-16"))


def test_columns_can_be_named_outright(read):
    roles = {"id": "key", "text": ["Title", "summary"], "citing": "b", "cited": "a"}
    corpus = read(
        "key,id,title,summary\nx,1,Cats,purr\ny,2,Dogs,bark\n", "a,b\nx,y\n", columns=roles
    )
    assert (corpus.titles, bag(corpus, 0)) == (["Cats", "Dogs"], {"cats": 1, "purr": 1})
    assert named_links(corpus) == {("y", "x")}
    assert corpus.metadata.to_dict("list") == {"id": ["1", "2"]}


def test_irregular_links_are_counted(read):
    account = r"of 8 links, 2 dangling .*'7' to '12' on line 5.* 2 repeated .* 1 from a document"
    with pytest.warns(CitetopicsWarning, match=account) as caught:
        corpus = read(links=LINKS + "7,12\n12,gone\n007,12\n007,12\n12,12\n")
    assert named_links(corpus) == {("007", "12"), ("NA", "1e5"), ("1e5", "12"), ("12", "12")}
    assert corpus.num_links == 4
    assert caught[0].filename == __file__


def test_empty_documents_keep_their_rows(read):
    with pytest.warns(CitetopicsWarning, match="of 3 documents, 2 empty .*line 3"):
        corpus = read("id,text\na,cats\nb,\nc,of the 42\n")
    assert (corpus.ids, corpus.counts.sum(axis=1).tolist()) == (["a", "b", "c"], [1, 0, 0])


def test_a_long_document_is_read_and_the_csv_module_is_left_as_it_was(read):
    limit = csv.field_size_limit()
    assert bag(read("text\n" + "word " * 100_000), 0) == {"word": 100_000}
    assert csv.field_size_limit() == limit


@pytest.mark.parametrize(
    "dates",
    [
        ("2019-03-04", "2020-11-25"),
        ("04/03/2019", "25/11/2020"),
        ("3/4/2019", "11/25/2020"),
        ("4.3.2019 00:00", "25.11.2020 00:00"),
        ("4 March 2019", '"Nov 25, 2020"'),
        ("20190304", "2020-11-25T01:00:00+01:00"),
    ],
)
def test_dates_in_usual_spellings(read, dates):
    corpus = read("text,Date\ncats,{}\ndogs,{}\n".format(*dates))
    assert corpus.metadata["date"].tolist() == [
        pd.Timestamp(2019, 3, 4),
        pd.Timestamp(2020, 11, 25),
    ]


def test_ambiguous_dates_are_refused_or_kept_as_text(read):
    table = "text,date\ncats,01/02/2024\n"
    with pytest.raises(CitetopicsError, match=r"line 2: .*'01/02/2024'.*YYYY-MM-DD"):
        read(table)
    assert read(table, columns={"date": None}).metadata["date"].tolist() == ["01/02/2024"]


@pytest.mark.parametrize(
    ("role", "value"),
    [("year", "in press"), ("year", "20.19"), ("date", "1/2/24"), ("date", "43528")],
)
def test_unreadable_years_and_dates_are_missing_and_reported(read, role, value):
    with pytest.warns(CitetopicsWarning, match=f"1 of 3 {role}s .*'{value}' on line 3"):
        corpus = read(f"text,{role}\ncats,2019\ndogs,{value}\nmice,\n")
    assert corpus.metadata[role].isna().tolist() == [False, True, True]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"papers": ""}, "papers.csv is empty"),
        ({"papers": "id,text\n"}, "papers.csv has a header but no rows"),
        ({"papers": "id;summary\n1;cats\n"}, "papers.csv has no text column among 'id', 'summary'"),
        ({"papers": "summary,kind\ncats,abstract\ndogs,paper\n"}, "no text column among 'summary'"),
        ({"papers": "text,Abstract\na,b\n"}, r"several columns .*\('text', 'Abstract'\)"),
        ({"papers": "text,x,x\ncats,1,2\n"}, "two columns named 'x'"),
        (
            {"papers": 'id,text\n1,"two\nlines"\n1,dogs\n'},
            "line 4: duplicate id '1', also on line 2",
        ),
        ({"papers": "id,text\n,cats\n"}, "line 2: the id is empty"),
        ({"papers": "id,text\n1,cats, dogs\n"}, "line 2: .*row has 3: put quotes"),
        ({"papers": PAPERS[:-15]}, "line 5: .*row has 3: check that the file is whole"),
        ({"papers": PAPERS[:50]}, "line 2: a quoted field does not end"),
        ({"papers": "text\nthe 42\n"}, "papers.csv: the vocabulary is empty"),
        ({"papers": PAPERS.encode("utf-16-le").replace(b"\xe9", b"e")}, "NUL"),
        ({"papers": "text\ncats\n", "links": LINKS}, "papers.csv has no id column"),
        ({"links": "007,12\nNA,12\n"}, "links.csv has no citing column"),
        ({"links": "citing,cited\na,b\n"}, "links.csv, line 2: no link joins two known ids"),
        ({"links": LINKS, "columns": {"citing": "cited", "cited": "cited"}}, "must differ"),
        ({"columns": {"text": "summary"}}, "papers.csv lacks a column .*'summary'"),
        ({"columns": {"txt": "abstract"}}, "unknown column role 'txt'"),
        ({"columns": {"id": 0}}, "must be a header"),
        ({"encoding": "klingon"}, "unknown encoding"),
        ({"stop_words": "english"}, "stop_words must be a list"),
        ({"min_documents": 0.5}, "min_documents must be a whole number"),
        ({"like": "fit.safetensors"}, "like must be a Fit or a Corpus"),
        ({"like": Corpus([[1]])}, "like has no vocabulary"),
        ({"like": Corpus([[1]], vocabulary=["cats"]), "min_length": 2}, "leave out min_length"),
    ],
)
def test_bad_input_gets_one_line_that_names_the_cause(read, arguments, cause):
    with pytest.raises(CitetopicsError, match=cause) as caught:
        read(**arguments)
    assert "\n" not in str(caught.value)


def test_what_is_not_a_file_is_named(tmp_path):
    with pytest.raises(CitetopicsError, match=r"cannot read .*absent\.csv"):
        read_corpus(tmp_path / "absent.csv")
    with pytest.raises(CitetopicsError, match="a DataFrame or a list of them, not a list"):
        read_corpus([["cats"]])


@settings(
    derandomize=True,
    deadline=None,
    database=None,
    max_examples=150,
    suppress_health_check=[HealthCheck.function_scoped_fixture],
)
@given(st.integers(0, len(PAPERS)), st.integers(0, 20), st.text(',;"\n\r\t /.1é\0', max_size=4))
def test_a_damaged_file_gives_a_corpus_or_our_own_error(read, start, length, junk):
    table = PAPERS.replace("venue", "date")
    try:
        with warnings.catch_warnings(action="ignore", category=CitetopicsWarning):
            corpus = read(table[:start] + junk + table[start + length :], LINKS)
    except CitetopicsError as error:
        assert "\n" not in str(error)
    else:
        assert corpus.num_links > 0


def test_new_documents_follow_a_fits_settings_and_cite_its_documents(read):
    old = read(stop_words=["Orbit"], min_length=2, min_documents=2)
    assert old.vocabulary == ["genes", "stars"]
    saved = json.loads(json.dumps(old.text_settings))
    fit = SimpleNamespace(ids=old.ids, vocabulary=old.vocabulary, text_settings=saved)
    with pytest.warns(CitetopicsWarning, match="1 dangling"):
        new = read(
            "id,text\nx,stars orbit us\ny,genes\n", "from,to\nx,007\ny,x\n007,12\n", like=fit
        )
    assert bag(new, 0) == {"stars": 1, "us": 1}
    assert named_links(new) == {("x", "007"), ("y", "x")}
    assert saved["min_documents"] == 2


def test_new_text_loses_no_word_of_a_ready_made_vocabulary(read):
    like = Corpus([[1, 1]], vocabulary=["fire", "tv"])
    assert bag(read("text\nThe TV on fire\n", like=like), 0) == {"fire": 1, "tv": 1}
    with pytest.warns(CitetopicsWarning, match="1 empty"):
        assert read("text\nthe\n", like=like).counts.toarray().tolist() == [[0, 0]]


@pytest.mark.parametrize(
    ("raw", "words"),
    [
        ("The 1990s: 3.14, 1e10 or 100th of p53 in snake_case", "case p53 snake"),
        ("The 1990s: 1e10 or 100th of p53 à snake_case", "case p53 snake"),
        ("Café CAFE\u0301 \ufb01lter hy\u00adphen", "café filter hyphen"),
        ("Москва हिन्दी 機械学習 ١٢٣٤", "москва हिन्दी 機械学習"),
    ],
)
def test_the_pipeline_keeps_words_in_any_script_and_no_numerals(raw, words):
    assert text.count_words([raw], text.text_settings(1))[1] == words.split()


@pytest.mark.parametrize(("size", "cut"), [(6, 1), (50, 2), (10**6, 50)])
def test_the_default_cut_grows_with_the_corpus(size, cut):
    assert text.text_settings(size)["min_documents"] == cut
