"""Exports as they really come: from other tools, with their databases' faults, and in folders."""

import json
from pathlib import Path

import exports
import pandas as pd
import pytest
from exports import EXPORTS, LINKS, PAPERS, SOURCE, rows, scopus_rows, table, write

import citetopics as ct
from citetopics import CitetopicsError, CitetopicsWarning
from citetopics.readers import latex

pytestmark = pytest.mark.filterwarnings("ignore::citetopics.errors.CitetopicsWarning")
YEARS, TITLES = [p.year for p in PAPERS], [p.title for p in PAPERS]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def links(corpus):
    return list(zip(*corpus.links.nonzero(), strict=True))


@pytest.mark.parametrize("name", exports.OF_OTHER_TOOLS)
def test_each_tools_export_has_the_common_metadata(name):
    metadata = ct.read_corpus(EXPORTS[name]()).metadata
    for paper, authors in zip(PAPERS, metadata.authors, strict=True):
        first, second = authors.split(";")
        assert paper.surname in first and "Yyy" in second
    assert [doi.removeprefix("https://doi.org/") for doi in metadata.doi] == [p.doi for p in PAPERS]
    assert set(metadata.source) == {SOURCE}


def test_arxiv_is_dated_by_the_first_version_in_json_csv_and_a_frame():
    frame = pd.read_json(exports.arxiv(), lines=True, dtype=False)
    frame.to_csv("a.csv", index=False)
    for source in (exports.arxiv(), frame, "a.csv"):
        corpus = ct.read_corpus(source)
        assert corpus.metadata.date.dt.strftime("%Y-%m-%d").tolist() == [
            f"{year}-04-02" for year in YEARS
        ]
        assert corpus.metadata.authors.iloc[0] == "Q. Aöa; S. Yyy"


def test_a_table_with_ids_of_its_own_is_not_taken_for_an_export():
    frame = pd.DataFrame({"title": "Moss", "abstract": "Peat", "doi": ["10.5555/a"] * 2})
    assert ct.read_corpus(frame).ids == ["10.5555/a"]
    for corpus in (
        ct.read_corpus(frame.assign(id=["a", "b"])),
        ct.read_corpus(frame.assign(name=["a", "b"]), columns={"id": "name"}),
    ):
        assert (corpus.ids, corpus.vocabulary) == (["a", "b"], ["peat"])


def test_a_table_without_ids_may_cite_by_doi():
    cited = ["|".join(PAPERS[row].doi for row in p.cites) for p in PAPERS]
    frame = pd.DataFrame(
        {"title": TITLES, "abstract": "Moss", "doi": [p.doi for p in PAPERS], "references": cited}
    )
    assert links(ct.read_corpus(frame)) == LINKS


def test_openalexs_cites_are_references_or_a_count():
    lines = exports.openalex_rows()
    for line in lines[1:]:
        line[-1] = 12
    with pytest.warns(CitetopicsWarning, match="gives no links"):
        corpus = ct.read_corpus(table("a.csv", lines))
    assert corpus.links is None and corpus.metadata["Cites"].tolist() == ["12"] * 4
    assert corpus.metadata.keywords.iloc[0] == "Moss; Peat"


def as_r_writes(lines, delimiter, names):
    def cell(value):
        return str(value) if isinstance(value, int) else '"' + value.replace('"', '\\"') + '"'

    lines = [lines[0], *([*names(number), *line] for number, line in enumerate(lines[1:], 1))]
    return write("a.txt", "".join(delimiter.join(map(cell, line)) + "\n" for line in lines))


@pytest.mark.parametrize("delimiter", " ,;\t")
@pytest.mark.parametrize("names", [lambda n: [], lambda n: [str(n)], lambda n: [f"AA, {n}, J"]])
@pytest.mark.parametrize(
    "title", ['A "dry", "wet" bog', 'A pot of 12"', 'Two "wet"\nlines', "A\\B"]
)
def test_rs_write_table(delimiter, names, title):
    lines = exports.wos_rows()
    lines[2][2] = title
    corpus = ct.read_corpus(as_r_writes(lines, delimiter, names), clean=False)
    assert corpus.titles[1] == title and corpus.ids == [f"WOS:{year}" for year in YEARS]
    assert links(corpus) == LINKS


def test_a_backslash_before_a_doubled_quote_is_text():
    title = 'M\\"oss in C:\\'
    path = table("a.csv", [["title", "text"], [title, "moss"]], quoting=1)
    assert ct.read_corpus(path).titles == [title]


@pytest.mark.parametrize("save", [table, exports.xlsx])
def test_scopus_rows_with_more_or_fewer_funding_texts_than_the_header(save):
    texts = [
        ["Funding Text 1", "Funding Text 2"],
        ["a", "b"],
        ["a"],
        ["a", "b", "", "d"],
        ["a", ""],
    ]
    lines = [[*row[:9], *more, *row[9:]] for row, more in zip(scopus_rows(), texts, strict=True)]
    corpus = ct.read_corpus(save("a.xlsx", lines))
    assert corpus.ids == [f"2-s2.0-{year}" for year in YEARS] and links(corpus) == LINKS
    assert corpus.metadata["Funding Text 2"].tolist() == ["b", "", "b d", ""]
    with pytest.raises(CitetopicsError, match="file is whole"):
        ct.read_corpus(table("a.csv", [*lines[:4], lines[4][:-1]]))


@pytest.mark.parametrize(
    ("given", "authors"),
    [
        ("Q.R., Aöa, Quux R.; J.-P., van Yyy, Jo", "Aöa, Quux R.; van Yyy, Jo"),
        ("Aöa Q.R., Yyy S., Jr., Zzz T.", "Aöa Q.R.; Yyy S., Jr.; Zzz T."),
        ("Aöa, Q.R., Yyy, S.", "Aöa, Q.R.; Yyy, S."),
        ("Food and Moss Council", "Food and Moss Council"),
    ],
)
def test_scopuss_ways_to_list_authors(given, authors):
    header, row = scopus_rows()[:2]
    corpus = ct.read_corpus(table("a.csv", [header, [given, *row[1:]]]))
    assert corpus.metadata.authors.iloc[0] == authors


def test_web_of_science_with_tabs_after_tags_and_wrapped_lines():
    text = exports.wos_text().replace("AB ", "DE Moss; Upland\n   ridges; Peat;\n   Rain\nAB\t")
    text = text.replace("PT ", "PT\t").replace("V3, P17", f"DOI\n   {PAPERS[0].doi}")
    corpus = ct.read_corpus(write("a.txt", text))
    assert set(corpus.metadata.keywords) == {"Moss; Upland ridges; Peat; Rain"}
    assert links(corpus) == LINKS and corpus.account["matched_by_doi"] == 3
    assert "spores" in corpus.vocabulary


@pytest.mark.parametrize("separator", ",. \xa0")
def test_years_that_a_spreadsheet_wrote_in_thousands(separator):
    lines = exports.wos_rows()
    for line in lines[1:]:
        line[7] = f"{line[7]:,}".replace(",", separator)
    corpus = ct.read_corpus(table("a.csv", lines))
    assert corpus.metadata.year.tolist() == YEARS and links(corpus) == LINKS


def test_a_carriage_return_that_was_pasted_into_a_value_does_not_end_it():
    text = exports.wos_text().replace("Peat growth ", "Peat growth \r")
    assert ct.read_corpus(write("a.txt", text)).titles == TITLES


def test_a_bibtex_key_may_hold_commas():
    whole = Path(exports.scopus_bibtex()).read_text().replace("{Same,", "{Same1995104,106,")
    assert ct.read_corpus(write("a.bib", whole)).titles == TITLES


@pytest.mark.parametrize(
    ("header", "advice"),
    [
        ("Title|Year|Authors|Publication|Volume|Number|Pages", "export the abstracts too"),
        (
            "Title|Publication Year|Authors|Source Title|Total Citations|Average per Year|2020",
            "citation report: .* 'Full Record and Cited References'",
        ),
    ],
)
def test_a_list_of_titles_is_read_and_says_what_it_lacks(header, advice):
    lines = rows(header, lambda p: [p.title, p.year, p.surname, SOURCE, 1, 2, 3])
    with pytest.warns(CitetopicsWarning, match=advice):
        corpus = ct.read_corpus(table("a.csv", lines))
    assert corpus.titles == TITLES and corpus.metadata.year.tolist() == YEARS
    assert set(corpus.metadata.source) == {SOURCE}


def test_ris_without_types_with_tags_after_its_end_or_with_keywords_under_one_tag():
    whole = Path(exports.ris()).read_text()
    for changed in (
        whole.replace("TY  - JOUR\n", ""),
        whole.replace("ER  - \n", "ER  -\nNL  - J\n"),
    ):
        corpus = ct.read_corpus(write("a", changed))
        assert corpus.titles == TITLES and links(corpus) == LINKS
    corpus = ct.read_corpus(write("a", whole.replace("VL  -", "KW  - Peat moss\nRain\nVL  -")))
    assert set(corpus.metadata.keywords) == {"Peat moss; Rain"}
    early = whole.replace("PY  - 2020/03/15/", "C6  - MAR 2020\nAN  - WOS:1")
    assert ct.read_corpus(write("a", early)).metadata.year.tolist() == YEARS


@pytest.mark.parametrize(
    "lines",
    [
        "DO  - 10.5555/bog.1\nDO  - 10.5555/bog",
        "DO  - 10.5555/bog\nDO  - 10.5555/bog.1",
        "DO  - 10.5555/bog.1\nDO  - 10.7777/a.data.set",
        "L3  - 10.5555/bog.1",
        "UR  - https://example.org/doi/10.5555/bog.1/full\nUR  - https://doi.org/10.5555/bog.1",
        "DO  - https://dx-doi-org.proxy.example.org/10.5555%2Fbog.1",
    ],
)
def test_a_records_own_doi(lines):
    assert ct.read_corpus(write("a", f"TY  - CHAP\nTI  - Moss\n{lines}\nER  - \n")).ids == [
        "10.5555/bog.1"
    ]


@pytest.mark.parametrize(
    "abstract",
    [
        "Moss holds rain.\nWe sort a set A = {a1, a2} of lichens.",
        "Moss holds {a1, a2},\nB = {b1} and lichens {c1.",
        "Moss holds \\{rain\\\n   } on lichens.",
    ],
)
def test_a_bibtex_abstract_of_several_lines_is_whole(abstract):
    whole = Path(exports.scopus_bibtex()).read_text().replace("Mosses, lichens", "Mosses")
    corpus = ct.read_corpus(write("a.bib", whole.replace("Moss holds rain.", abstract)))
    assert len(corpus) == 4 and links(corpus) == LINKS and "lichens" in corpus.vocabulary


def test_a_bibtex_entry_may_end_on_its_last_fields_line():
    entries = (f"@article{{k,\n  year={{{p.year}}},\n  title={{{p.title}}},}}\n" for p in PAPERS)
    assert ct.read_corpus(write("a.bib", "".join(entries))).titles == TITLES


@pytest.mark.parametrize(
    ("written", "read"),
    [
        (r"See \href{https://example.org/a_b%20}{our page}.", "See our page."),
        (r"\texttt{mossfit}, \mbox{MCMC} and \textsf{\unheardof{bogs}}", "mossfit, MCMC and bogs"),
        (
            r"{\it Moss} \textcolor[rgb]{1,0,0}{grows}\footnote{ fast}~\citep[p.~2]{k}",
            "Moss grows fast",
        ),
        (r"{\textless}p{\textgreater}Moss\textless{}/p\textgreater{}", "<p>Moss</p>"),
        (
            r"M\"{u}ller, Ca\c con, {\v S}im, Stra\ss e, Mart\'{\i}n",
            "Müller, Caçon, Šim, Straße, Martín",
        ),
        (r"$\alpha$-helix, \beta decay, 5\% & 6% #1", "\u03b1-helix, \u03b2 decay, 5% & 6% #1"),
        (r"\begin{itemize}\item one\item two\end{itemize}", "one two"),
        (r"Unfinished \frac \sqrt \href \input{/a/file} \'", "Unfinished"),
        ("About ~5 {DNA} tests for $3", "About ~5 DNA tests for $3"),
    ],
)
def test_latex_keeps_what_a_command_encloses(written, read):
    assert latex.plain(written) == read
    entry = write("a.bib", f"@article{{k,\ntitle={{{written}}},\nabstract={{Moss}},\n}}")
    assert ct.read_corpus(entry, clean=False).titles == [read]


@pytest.mark.parametrize(
    ("content", "advice"),
    [
        ("Scopus\nEXPORT DATE: 1 June 2025\n\nAa B.\nMoss\n", "plain text: export .* CSV, RIS"),
        ("<1>\nTitle\n  Moss\nAbstract\n  Peat\n", "Ovid's plain text: export the records as RIS"),
        ("1. J Bot. 2020;1:2.\n\nMoss.\n\nPMID: 12\n", "save in the format 'PubMed'"),
        ("{Reference Type}: Journal Article\n{Title}: Moss\n", "export for RefWorks or EndNote"),
        ("<xml><records><record/></records></xml>", "is XML: export the records as RIS"),
        ("<!DOCTYPE html><html></html>", "a web page: export"),
        ("Titel: Moos\nJahr: 2020\n", "export it again as RIS"),
        ("ID da lente,Título,Resumo\n1,Musgo,Turfa\n", "with headers in English"),
    ],
)
def test_a_format_that_is_not_read_says_what_to_export(content, advice):
    with pytest.raises(CitetopicsError, match=advice):
        ct.read_corpus(write("a.txt", content))


@pytest.mark.parametrize("name", ["scopus", "ris", "wos text", "wos xlsx", "cochrane", "openalex"])
@pytest.mark.parametrize("others", [["README.md"], ["my plan.txt", "to do.txt", "prisma.pdf"]])
def test_a_folder_with_an_export_and_notes_is_the_export(name, others):
    EXPORTS[name]()
    for other in others:
        write(other, "Searched for mosses in June.")
    with pytest.warns(CitetopicsWarning, match=f"left out, such as .*{others[0]}"):
        assert len(ct.read_corpus(".")) == len(PAPERS)


def test_a_note_is_not_read_in_place_of_an_export_that_cannot_be():
    write("about.txt", "Searched for mosses in June.")
    write("records.xml", '<?xml version="1.0"?><records/>')
    with pytest.raises(CitetopicsError, match=r"records\.xml is XML"):
        ct.read_corpus(".")


def test_a_folder_of_texts_may_hold_a_table_about_them():
    write("a.txt", "Moss")
    write("b.txt", "Peat")
    table("about.csv", rows("file|year", lambda p: ["a.txt", p.year]))
    write("settings.json", json.dumps({"topics": 2}))
    assert ct.read_corpus(".").ids == ["a", "b"]
    for name in "cde":
        write(f"{name}.txt", "Bogs")
    EXPORTS["scopus"]()
    with pytest.raises(CitetopicsError, match="both exports"):
        ct.read_corpus(".")
