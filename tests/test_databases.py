"""The exports of bibliographic databases: reading, cleaning and merging them."""

import json
import random
import re
import warnings
from pathlib import Path

import exports
import numpy as np
import pandas as pd
import pytest
from exports import EXPORTS, LINKS, PAPERS, TABLES, TAGGED, scopus_rows, table, write

import citetopics as ct
from citetopics import CitetopicsError, CitetopicsWarning
from citetopics.cli.main import main
from citetopics.readers import cleaning, text

pytestmark = pytest.mark.filterwarnings("ignore::citetopics.errors.CitetopicsWarning")
YEARS = [paper.year for paper in PAPERS]
PLAIN = ct.read_corpus(pd.DataFrame({"text": [f"{p.title} {p.abstract}" for p in PAPERS]}))


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def assert_is_the_sample(corpus, name=""):
    assert [title.lower().rstrip(".") for title in corpus.titles] == [
        p.title.lower() for p in PAPERS
    ]
    assert corpus.metadata["year"].tolist() == YEARS
    assert corpus.vocabulary == PLAIN.vocabulary and (corpus.counts != PLAIN.counts).nnz == 0
    if name in exports.WITHOUT_REFERENCES:
        assert corpus.links is None
    else:
        assert list(map(tuple, np.argwhere(corpus.links.toarray()))) == LINKS


def notes(*arguments, **options):
    with pytest.warns(CitetopicsWarning) as caught:
        corpus = ct.read_corpus(*arguments, **options)
    return corpus, "\n".join(str(warning.message) for warning in caught)


@pytest.mark.parametrize("name", EXPORTS)
def test_every_export_gives_the_same_corpus_alone_and_merged_with_another(name):
    assert_is_the_sample(ct.read_corpus(EXPORTS[name](), progress=False), name)
    both = ct.read_corpus([EXPORTS[name](), table("other.csv", scopus_rows())])
    assert_is_the_sample(both)
    assert both.account["merged_records"] == 4


RESAVED = {
    "semicolons": lambda rows: table("a", rows, delimiter=";"),
    "tabs in UTF-16": lambda rows: table("a", rows, "utf-16", delimiter="\t"),
    "old line ends": lambda rows: table("a", rows, "utf-8-sig", lineterminator="\r"),
    "lower case": lambda rows: table("a", [[str(cell).lower() for cell in row] for row in rows]),
    "upper case": lambda rows: table("a", [[str(cell).upper() for cell in row] for row in rows]),
    "empty rows": lambda rows: table("a", [r for row in rows for r in ([], row, [""] * len(row))]),
    "a title": lambda rows: table("a", [["My search", "2025"], [], *rows]),
    "columns reversed": lambda rows: table("a", [row[::-1] for row in rows]),
}


@pytest.mark.parametrize("name", TABLES)
def test_a_table_saved_again_reads_alike(name):
    for save in RESAVED.values():
        assert_is_the_sample(ct.read_corpus(save(TABLES[name]())), name)


@pytest.mark.parametrize("name", TAGGED)
def test_tagged_text_saved_again_reads_alike(name):
    whole = Path(TAGGED[name]()).read_text()
    for changed in (
        whole.replace("\n", "\r\n"),
        whole.replace("\n", "\r"),
        whole.replace("\n", " \n\n"),
        f"My search, June 2025\n\n{whole}",
        f"{whole}\n{whole}",
    ):
        for encoding in ("utf-8-sig", "utf-16"):
            assert_is_the_sample(ct.read_corpus(write("a", changed, encoding)), name)


@pytest.mark.parametrize("name", TAGGED)
@pytest.mark.parametrize("case", [str.upper, str.lower])
def test_tagged_text_in_another_letter_case_reads_alike_or_is_refused_for_that(name, case):
    path = write("a", case(Path(TAGGED[name]()).read_text()))
    if "bibtex" in name or (case is str.upper) != (name == "aminer"):
        assert_is_the_sample(ct.read_corpus(path), name)
    else:
        with pytest.raises(CitetopicsError, match="letter case"):
            ct.read_corpus(path)


def test_ris_as_other_databases_write_it():
    whole = Path(exports.ris()).read_text()
    for changed in (
        whole.replace("  - ", " - "),
        whole.replace("AB  - ", "N2\xa0\xa0\u2013 "),
        whole.replace("TY  - ", 'Record #1\nContent: text/plain; charset="UTF-8"\n\nTY  -  '),
        whole.replace(" rain.", "\nOF - rain."),
    ):
        assert_is_the_sample(ct.read_corpus(write("a", changed)))
    page = "UR  - https://www.scopus.com/pages/publications/0042?origin=resultslist\nER"
    assert ct.read_corpus(write("a", whole.replace("ER", page, 1))).ids[0] == "2-s2.0-0042"


@pytest.mark.parametrize("brace", ["{", "}", "{{}"])
def test_a_stray_brace_in_a_field_of_scopuss_bibtex_is_harmless(brace):
    whole = Path(exports.scopus_bibtex()).read_text()
    for word in ("rain.", "bryology"):
        assert_is_the_sample(ct.read_corpus(write("a", whole.replace(word, word + brace))))


def test_pubmeds_table_merges_with_its_own_format_and_xml_is_refused():
    header = "PMID|Title|Authors|First Author|Journal/Book|Publication Year"
    path = table("a.csv", exports.rows(header, lambda p: [p.year, p.title, "", "", "", p.year]))
    assert "only its titles are counted" in notes(path)[1]
    assert_is_the_sample(ct.read_corpus([path, exports.pubmed()]), "pubmed")
    with pytest.raises(CitetopicsError, match=r"a\.xml is XML"):
        ct.read_corpus(write("a.xml", '<?xml version="1.0"?><PubmedArticleSet/>'))


def test_lists_of_references_that_all_stop_at_ten_get_a_warning():
    header, row = scopus_rows()[:2]
    cited = ["; ".join([exports.newer(exports.CLASSIC)] * size) for size in (*[10] * 12, 3, 11)]
    rows = [header, *([*row[:9], cell, f"2-s2.0-{n}"] for n, cell in enumerate(cited))]
    assert "cut their lists short" in notes(table("a.csv", rows[:-1]))[1]
    assert "cut their lists short" not in notes(table("a.csv", rows))[1]
    more = ([*rows[1][:-1], f"2-s2.0-{n}"] for n in range(20, 50))
    assert "cut their lists short" in notes(table("a.csv", [*rows, *more]))[1]


@pytest.mark.parametrize("name", [name for name in EXPORTS if name not in TABLES])
def test_seeded_damage_gives_a_corpus_or_our_own_error(name):
    path = Path(EXPORTS[name]())
    whole, dice = path.read_bytes(), random.Random(name)
    for _ in range(12):
        start = dice.randrange(len(whole))
        junk = bytes(dice.choices(b',;"\n\t -(){}[]|@#\\=', k=dice.randrange(3)))
        path.write_bytes(whole[:start] + junk + whole[start + dice.choice([0, 1, 30]) :])
        try:
            assert len(ct.read_corpus(path, outside_targets=2)) > 0
        except CitetopicsError as error:
            assert "\n" not in str(error)


@pytest.mark.parametrize(
    "name", ["ris", "wos bibtex", "scopus bibtex", "openalex as wos", "wos xls"]
)
def test_a_truncated_export_is_refused(name):
    path = Path(EXPORTS[name]())
    path.write_bytes(path.read_bytes()[: 2000 if name == "wos xls" else -20])
    with pytest.raises(CitetopicsError, match=rf"^{path}.*(truncated|file is whole)"):
        ct.read_corpus(path)


def test_an_export_keeps_its_own_columns_and_gains_the_common_ones():
    corpus = ct.read_corpus(EXPORTS["scopus"]())
    assert corpus.ids == [f"2-s2.0-{year}" for year in YEARS]
    first = corpus.metadata.iloc[0]
    assert (first["Cited by"], first["DOI"], first.doi) == ("7", PAPERS[0].doi, PAPERS[0].doi)
    assert ct.read_corpus(EXPORTS["scopus bibtex"]()).ids == corpus.ids
    assert (
        ct.read_corpus(EXPORTS["wos bibtex"]()).metadata.authors.iloc[0] == "Aöa, Quux R.; Yyy, S."
    )
    named = ct.read_corpus(EXPORTS["wos tags"](), columns={"id": "DI", "text": ["TI", "AB"]})
    assert named.ids == [paper.doi for paper in PAPERS]
    assert_is_the_sample(named)


def test_scopuss_own_name_is_not_the_source_when_headers_are_in_lower_case():
    frame = pd.read_csv(EXPORTS["scopus"]()).assign(Source="Scopus")
    metadata = ct.read_corpus(frame.rename(columns=str.lower)).metadata
    assert metadata["source"].tolist() == frame["Source title"].tolist()


def test_arguments_and_an_earlier_fit_give_the_abstracts_as_they_stand():
    path = EXPORTS["scopus"]()
    raw = ct.read_corpus(path, columns={"text": "Abstract"}, clean=False)
    assert raw.text_settings == text.text_settings(4)
    assert "reserved" in raw.vocabulary and "lichens" not in raw.vocabulary
    assert ct.read_corpus(path, like=raw).vocabulary == raw.vocabulary
    new = pd.DataFrame({"title": ["Lichens"], "abstract": ["<em>Moss</em> &amp; peat"]})
    assert ct.read_corpus(new).vocabulary == ["amp", "em", "moss", "peat"]
    assert ct.read_corpus(new, clean=True).vocabulary == ["moss", "peat"]
    assert ct.read_corpus(new, like=ct.read_corpus(path)).vocabulary == ["lichens", "moss", "peat"]


def test_an_export_without_abstracts_or_references_says_how_to_get_them():
    corpus, said = notes(table("a.csv", [row[:8] + row[10:] for row in scopus_rows()]))
    assert "lichens" in corpus.vocabulary and corpus.links is None
    assert "only its titles are counted" in said and "Include references" in said


@pytest.mark.parametrize(
    ("raw", "clean"),
    [
        ("[No abstract available]", ""),
        ("NULL", ""),
        ("nan", ""),
        ("Null models of nan", None),
        ("If a<b and c>d, p < 0.05 or x<y", None),
        ("For 0<i>n, R&D &notes; cost", None),
        ("CO<sub>2</sub> &amp;amp; <I>moss</I>&NBSP;", "CO2 & moss"),
        ('&lt;jats:p id="a"&gt;One&lt;/jats:p&gt;<jats:p>two &lt; 3', "One two < 3"),
        ("Moss. (C) 2016 Invented Ltd. All rights reserved.", "Moss."),
        ("Moss Copyright © 2007 Invented. © 2008 Other.; MEDLINE® is the source.", "Moss"),
        ("Moss.  © Invented Health, Inc.", "Moss."),
        ("Moss. This journal is © The Invented Society.", "Moss."),
        ("Registered as M42  © Invented GmbH 2024.", "Registered as M42"),
        ("Moss grows © Author(s) 2024. Re-use permitted.", "Moss grows"),
        ("Moss grows © The Author(s) 2024.", "Moss grows"),
        ("Moss. ©" + "A Writer, " * 40 + "originally published in a journal.", "Moss."),
        ("p &" + "amp;" * 12 + "#x003C; .05", "p < .05"),
        ("Moss. Published by Elsevier Inc.", "Moss."),
        ("Moss grows (C) 2010 Elsevier Ltd All rights reserved", "Moss grows"),
        ("Moss. [GRAPHICS] (C) The Invented Society, All rights reserved.", "Moss."),
        ("Moss. [Figure not available: see fulltext.] Copyright 2022 © by Invented.", "Moss."),
        ("© 2019 Invented. All rights reserved. Moss grows.", "Moss grows."),
        ("© 2019 Invented. " + "Moss grows. " * 9 + "End", None),
        ("We used Tool© on (a) mice. (c) 2000 patients did well.", None),
        ("Copyright law changed. Copyright 2019 reforms matter.", None),
    ],
)
def test_cleaning(raw, clean):
    assert cleaning.clean_abstract(raw) == (raw if clean is None else clean)


def test_a_merged_work_has_all_its_links_ids_and_the_fullest_text():
    scopus, wos = scopus_rows(), exports.wos_rows()
    scopus[4][8:10] = ["[No abstract available]", exports.newer(PAPERS[0])]
    wos[4][5], wos[4][10] = exports.short(PAPERS[2]), ""
    sources = [table("a.csv", scopus), table("b.csv", wos)]
    corpus = ct.read_corpus(sources)
    assert_is_the_sample(corpus)
    assert corpus.metadata.other_ids.tolist() == [f"WOS:{year}" for year in YEARS]
    assert ct.read_corpus(sources, [("WOS:2020", "2-s2.0-2014")]).links[3, 1] == 1


@pytest.mark.parametrize(
    "changes",
    [
        {"DI": "10.5555/another"},
        {"DI": "", "VL": 44, "BP": 1},
        {"DI": "", "AU": "Other, A"},
        {"DI": "", "TI": f"Correction to: {PAPERS[0].title}"},
        {"TI": "Another chapter that shares the DOI", "BP": 30},
    ],
)
def test_different_works_are_not_merged(changes):
    header, row = exports.wos_rows()[:2]
    other = [changes.get(tag, cell) for tag, cell in zip(header, row, strict=True)]
    assert len(ct.read_corpus([EXPORTS["scopus"](), table("b.csv", [header, other])])) == 5


def test_one_databases_two_ids_stay_two_documents_and_two_databases_numbers_do_not_mix():
    rows = scopus_rows()
    assert len(ct.read_corpus(table("a.csv", [*rows, [*rows[1][:-1], "2-s2.0-9"]]))) == 5
    write("a.txt", Path(exports.aminer()).read_text().replace("#index3", "#index2020"))
    with pytest.raises(CitetopicsError, match="duplicate id '2020'"):
        ct.read_corpus([exports.pubmed(), "a.txt"])


def test_a_split_by_date_goes_by_the_year_where_a_date_has_none():
    plain = pd.DataFrame(
        {"text": "moss", "year": YEARS, "date": ["MAR", "", "JUN 3", "2020-01-04"]}
    )
    for source in (plain, EXPORTS["wos xlsx"]()):
        test = ct.read_corpus(source).without_links().split(by="date")[1]
        assert test.metadata["year"].tolist() == YEARS[2:]


def test_an_empty_page_is_an_error_only_on_its_own():
    empty = write("last.json", json.dumps({"meta": {"count": 4}, "results": []}))
    assert_is_the_sample(ct.read_corpus([exports.openalex(), empty]))
    with pytest.raises(CitetopicsError, match=r"last\.json has no records"):
        ct.read_corpus(empty)


def test_stray_quotes_between_tabs_are_text_and_real_ones_still_quote():
    titles = ['"Moss', 'A pot of 12"', '"Dry" peat']
    for kept in (titles, titles[:2]):
        lines = "".join(f"{row}\t{title}\tmoss\n" for row, title in enumerate(kept))
        assert ct.read_corpus(write("a.tsv", f"id\ttitle\ttext\n{lines}")).titles == kept
    titles.append("two\nlines")
    rows = [["title", "text"], *([title, "wet\nmoss"] for title in titles)]
    assert ct.read_corpus(table("a.tsv", rows, delimiter="\t")).titles == titles
    _, said = notes(write("a.tsv", 'id\ttitle\ttext\n1\t"Moss\twet\n2\n3\tPot 12"\tdry\n'))
    assert "line 2: a quoted field holds tabs and line breaks" in said


@pytest.mark.parametrize(
    "content",
    [
        "# Directed graph\n# Nodes: 3 Edges: 2\n# FromNodeId\tToNodeId\n1001\t9304045\n7\t1001\n",
        "# FromNodeId ToNodeId\n1001 9304045\n\n# a remark\n7  1001\n",
        '"from" "to"\n"4" "hep-th/0001001" "9304045"\n"9" "7" "hep-th/0001001"\n',
        '"from" "to" \n"4" "hep-th/0001001" "9304045" \n"9" "7" "hep-th/0001001" \n',
        "from\tto\t\n1\thep-th/0001001\t9304045\t\n2\t7\thep-th/0001001\t\n",
        "from\tto\n1\thep-th/0001001\t9304045\n2\t7\thep-th/0001001\n",
    ],
)
def test_edge_lists_of_snap_and_r(content):
    papers = pd.DataFrame({"id": ["hep-th/0001001", "9304045", "7"], "text": "moss"})
    with warnings.catch_warnings(action="error"):
        corpus = ct.read_corpus(papers, write("links", content))
    assert np.argwhere(corpus.links.toarray()).tolist() == [[0, 1], [2, 0]]
    with pytest.raises(CitetopicsError, match="this row has 3"):  # Row names, or weights?
        ct.read_corpus(papers, write("links", "from to\n7 9304045 1\n"))


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16-le", "utf-32"])
def test_links_are_in_the_encoding_of_the_documents_unless_they_have_a_mark(encoding):
    papers = write("a.csv", "id,text\nZoë,moss\nb,peat\n", encoding)
    for of_links in (encoding, "utf-8-sig", "utf-16")[: 1 if encoding == "utf-32" else 3]:
        links = write("b.csv", "from,to\nb,Zoë\n", of_links)
        assert ct.read_corpus(papers, links, encoding=encoding).links[1, 0] == 1


def test_links_in_another_encoding_than_the_documents_show_the_cause():
    papers = write("a.csv", "id,text\nZoë,moss\nb,peat\nc,bog\n", "cp1252")
    with pytest.raises(CitetopicsError, match=r"b\.csv is not cp1252 text: save all the files in"):
        ct.read_corpus(papers, write("b.csv", "from,to\nb,Álvaro\n"), encoding="cp1252")
    _, said = notes(papers, write("b.csv", "from,to\nb,Zoë\nb,c\n"), encoding="cp1252")
    assert "b.csv (read as cp1252): of 2 links, 1 dangling" in said


def test_two_exports_become_a_report_with_no_other_flags(capsys):
    files = f"{EXPORTS['scopus']()} {EXPORTS['wos text']()}"
    assert main(f"fit {files} --model link-plsa-lda --topics 2".split()) == 0
    said = capsys.readouterr().err
    assert re.search(
        "read 4 documents.* 5 links\nmatched references: 5 by citation, 5 by title", said
    )
    assert main(["report"]) == 0
    assert Path("report.html").stat().st_size > 0
    assert ct.load("fit.safetensors").titles[3] == PAPERS[3].title
