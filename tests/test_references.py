"""Matching references to documents, naming outside works, and the networks for VOSviewer."""

import json
from pathlib import Path

import exports
import pandas as pd
import pytest
from exports import EXPORTS, PAPERS, SOURCE, newer, older, short, table

import citetopics as ct
from citetopics import CitetopicsError, CitetopicsWarning
from citetopics.cli.main import main
from citetopics.readers.references.styles import Citations

pytestmark = pytest.mark.filterwarnings("ignore::citetopics.errors.CitetopicsWarning")
MOSS = PAPERS[0]
HEADER = ["EID", "Authors", "Title", "Year", "Source title", "Volume", "Page start", "DOI"]
TALK = "Counting spores with a kitchen sieve"
RECORDS = [
    ["moss", "Aöa Q.R.", MOSS.title, 2011, SOURCE, 3, 17, MOSS.doi],
    ["online", "Quux van Fff", "Ferns of shaded stone walls", 2015, "Open Ferns", 8, "", ""],
    ["twin 1", "Ggg Q.", "A first abstract on liverworts", 2012, SOURCE, 4, 80, "10.5555/both"],
    ["twin 2", "Ggg Q.", "Hornworts seen from a meeting", 2012, SOURCE, 4, 80, "10.5555/both"],
    ["numbered", "Jjj Q.", "Algae on the bark of old trees", 2016, "Open Ferns", 9, "", ""],
    ["team", "Kkk Q.; Lll R.", "Slime on rocks", 2017, SOURCE, 9, 41, ""],
    ["team online", "Mmm Q.; Lll R.", "Spores in the wind", 2017, "Open Ferns", 10, "", ""],
    ["first", "Nnn Q.", "Fronds unrolling", 2018, "Open Ferns", 11, 1, "10.5555/first"],
    ["preface", "Hhh Q.", "Introduction", 2013, SOURCE, 5, 1, ""],
    ["talk", "Ooo Q.", TALK, 2019, "Guild of Soil Engineers Gathering, GSE 2019", "", 88, ""],
]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def citing(*cells, **options):
    """The records above, and one more for each cell of references."""
    rows = [[*HEADER, "Art. No.", "References"]]
    rows += [[*record, "07C121" * (record[0] == "numbered"), ""] for record in RECORDS]
    rows += [[f"new {n}", "Iii Q.", "Review", 2024, *[""] * 5, c] for n, c in enumerate(cells)]
    return ct.read_corpus(table("a.csv", rows), **options)


@pytest.mark.parametrize(
    ("reference", "cited", "by"),
    [
        ("Other A, 1999, X, DOI [10.5555/x, DOI 10.5555/MOSS.2011]", "moss", "doi"),
        ("Other A., Web page (1999) Blog, https://doi.org/10.5555/moss.2011.", "moss", "doi"),
        ("[Other, A]|[]|X|1999|||||moss|0", "moss", "id"),
        (short(MOSS), "moss", "citation"),
        ("AOEA Q, 2010, J INVENT BOT, V3, P17", "moss", "citation"),
        ("Aoa, QR, 2011, J INVENT BOT, P17", "moss", "citation"),
        ("Aoa QR, 2011, JIB, V3, P17", "moss", "citation"),
        ("Aöa, Q.R., (2011) J. Invent. Bot., 3, p. 17", "moss", "citation"),
        (newer(MOSS).replace("lichens", "lichen"), "moss", "citation"),
        ("vanFff Q, 2015, OPEN FERNS, V8", "online", "citation"),
        ("Jjj, Q., (2016) Open Ferns, 9, p. 07C121", "numbered", "citation"),
        ("Jjj Q, 2016, OPEN FERNS, V9, P1", "numbered", "citation"),
        ("Nnn Q, 2018, OPEN FERNS, V11, P1", "first", "citation"),
        ("Nnn Q, 2018, OPEN FERNS, V11, P1, DOI 10.5555/second", None, None),
        ("Jjj, Q., (2016) Open Ferns, 9, p. 07B909", None, None),
        ("Jjj, Q., (2016) Open Ferns, 9, p. 222507", None, None),
        ("Kkk Q., Lll R., J. Invent. Bot., 9, (2017)", "team", "citation"),
        ("Kkk Q, Lll R S, J. Invent. Bot., 9, (2017)", "team", "citation"),
        ("Kkk Q., Other R., J. Invent. Bot., 9, (2017)", None, None),
        ("Kkk Q., Et al., J. Invent. Bot., 9, (2017)", None, None),
        ("Mmm Q., Et al., Open Ferns, 10, (2017)", "team online", "citation"),
        ("Mmm Q., Other R., Open Ferns, 10, (2017)", None, None),
        (older(MOSS), "moss", "title"),
        (newer(MOSS).replace("Q.R., ", "Q.R.; "), "moss", "title"),
        (f"Aoa Q., Mosses lichens & their water-budgets, {SOURCE}, (2010)", "moss", "title"),
        (f"{MOSS.title}, (2011)", "moss", "title"),
        (f"Ggg Q., Hornworts seen from a meeting, {SOURCE}, 4, (2012)", "twin 2", "title"),
        (f"Ooo Q., {TALK}, Proceedings of the 2019 GSE Gathering, (2019)", "talk", "title"),
        (f"Ooo Q., {TALK}, In Proc. GSE, Bogtown, pp. 1-6, (2019)", "talk", "title"),
        (f"Ooo, Q., {TALK} (2019) Soil Engineers Conference, pp. 90-95", "talk", "title"),
        (f"Ooo Q., {TALK}, Marrowgate Press, (2019)", "talk", "title"),
        (f"Aöa Q.R., {MOSS.title}, {SOURCE}, 30, pp. 71-79, (2011)", "moss", "title"),
        ("Ooo Q, 2019, P GSE 19, P88", "talk", "citation"),
        ("Ooo Q, 2019, P OTHER CONF, P88", None, None),
        (f"Ooo Q., {TALK}, {SOURCE}, 12, (2019)", None, None),
        (f"Ooo Q., {TALK}, arXiv preprint, (2019)", None, None),
        (f"Ooo Q., {TALK}, Proceedings of a Workshop, pp. 5-9, (2019)", None, None),
        (f"Aöa Q.R., {MOSS.title}, Proceedings of a Meeting, (2011)", None, None),
        (f"Aöa Q.R., {MOSS.title}, Peat Letters, (2011)", None, None),
        (f"Aöa Q.R., {MOSS.title}, part 2, {SOURCE}, 3, pp. 71-79, (2011)", None, None),
        ("Ggg Q, 2012, J INVENT BOT, V4, P80", None, "ambiguous"),
        ("Ggg Q, 2012, X, DOI 10.5555/both", None, "ambiguous"),
        ("Iii Q., Review, Open Ferns, (2024)", None, None),
        ("Aoa QR, 2011, J INVENT BOT, V3, P90", None, None),
        ("Aoa QR, 2011, J INVENT BOT, V3", None, None),
        ("Aoa X, 2011, OTHER LETT, V3, P17", None, None),
        ("Other QR, 2011, J INVENT BOT, V3, P17", None, None),
        ("van Fff X, 2015, OPEN FERNS, V8", None, None),
        ("van Fff Q, 2015, OPEN FERNS LETT, V9", None, None),
        (f"Aöa Q.R., {MOSS.title}, Proceedings of a Meeting, pp. 5-9, (2011)", None, None),
        (f"Aöa Q.R., {MOSS.title}, {SOURCE}, 4, pp. 17-25, (2012)", None, None),
        (f"Aöa Q.R., Correction to: {MOSS.title}, {SOURCE}, 3, (2011)", None, None),
        (f"Other A., {MOSS.title}, (2011)", None, None),
        ("Introduction, (2013)", None, None),
    ],
)
def test_a_reference_matches_its_work_and_no_other(reference, cited, by):
    corpus = citing(reference)
    assert corpus.matches.to_numpy().tolist() == ([["new 0", reference, cited, by]] if by else [])
    assert [corpus.ids[column] for column in corpus.links.indices] == ([cited] if cited else [])
    counted = {
        name for name, n in corpus.account.items() if n and ("by" in name or "ambig" in name)
    }
    assert counted == ({f"matched_by_{by}"} if cited else {"ambiguous_references"} if by else set())


def test_a_volume_alone_is_ambiguous_once_a_doi_shows_that_its_author_has_two_works_there():
    vague, exact = "Nnn Q, 2018, OPEN FERNS, V11, P1", "Nnn Q., Fronds unrolling, (2018)"
    corpus = citing(vague, exact, f"{vague}, DOI 10.5555/second")
    assert corpus.matches.by.tolist() == ["ambiguous", "title"] and corpus.num_links == 1


def test_a_volume_alone_is_ambiguous_once_one_list_names_it_twice():
    vague = "Jjj Q, 2016, OPEN FERNS, V9"
    assert citing(vague, vague).num_links == 2
    assert citing(vague, f"{vague}; {vague}").matches.by.tolist() == ["ambiguous"] * 3


def test_no_break_spaces_in_a_reference_are_spaces():
    cells = (style(MOSS).replace(" ", "\xa0") for style in (older, newer))
    assert citing(*cells).matches.cited.tolist() == ["moss", "moss"]


def test_ids_only_leaves_descriptions_alone():
    classic = short(exports.CLASSIC)
    cells = f"{short(MOSS)}; {classic}", f"{classic}, DOI 10.5555/c; X A, 1999, X, DOI {MOSS.doi}"
    assert (
        citing(*cells, outside_targets=1).matches.citing.tolist() == ["new 0"] * 2 + ["new 1"] * 2
    )
    corpus = citing(*cells, outside_targets=1, ids_only=True)
    assert corpus.matches.citing.tolist() == ["new 1"] * 2
    assert corpus.matches.cited.tolist() == ["10.5555/c", "moss"]
    with pytest.warns(CitetopicsWarning, match="no reference matches .* leave out ids_only"):
        citing(short(MOSS), ids_only=True)
    files = EXPORTS["scopus"](), EXPORTS["wos text"](), EXPORTS["wos bibtex"]()
    flags = ["--ids-only", "--model", "lda", "--topics", "2", "--max-iterations", "1"]
    assert main(["fit", *files, *flags, "--out", "fit"]) == 0
    assert len(ct.load("fit").ids) == 8


def test_a_list_is_split_between_references_only():
    references = [
        newer(PAPERS[1]),
        "A web page without a year",
        "Aaa B.; Ccc D., Rock &amp; moss | a guide, (2001)",
        "Aaa B, 1998, J X, V4, P3, DOI 10.1002/(SICI)1-2(1998)4:3<3::AID>3.0.CO;2-W",
        "2001, A REPORT",
    ]
    for separator in ("; ", ";"):
        assert Citations(separator.join(references)).split() == references


def test_a_plain_table_may_cite_in_words_too():
    frame = pd.DataFrame(
        {"id": ["a", "b"], "title": [MOSS.title, "Next"], "text": "moss", "year": [2011, 2020]}
    )
    assert ct.read_corpus(frame.assign(references=["", newer(MOSS)])).links[1, 0] == 1


@pytest.mark.parametrize(
    ("name", "change", "cause"),
    [
        ("wos tags", lambda t: t.drop(columns=["VL", "BP"]), "have no volume or page to match"),
        ("wos tags", lambda t: t.head(1), "do not cite one another"),
        ("scopus", lambda t: t.assign(References="see the first paper"), "in no known style"),
        ("lens", lambda t: t.assign(References="W1; W2"), "read as ids, such as 'W1'"),
    ],
)
def test_when_no_reference_matches_the_warning_says_why(name, change, cause):
    header, *rows = exports.TABLES[name]()
    with pytest.warns(CitetopicsWarning, match=f"no reference matches a document, .*{cause}"):
        assert ct.read_corpus(change(pd.DataFrame(rows, columns=header))).num_links == 0


def test_the_spellings_of_an_outside_work_are_one_target_with_a_title():
    classic, vague = exports.CLASSIC, "[Anonymous], 2001, NATURE; Www A, 2020, ARXIV"
    corpus = citing(
        f"{short(classic)}, DOI 10.5555/Classic; Xxx A, 1977, LONG BOOK MOSSES; {vague}",
        f"{short(classic)}; Xxx A., Long Book of Mosses, (1977); {vague}",
        f"{older(classic)}; Xxx B, 1977, LONG BOOK MOSSES; Www A, 2005, J X, V1, DOI 10.5555/a",
        f"{short(classic)}; {short(classic)}; Www A, 2005, J X, V1, DOI 10.5555/b",
        "Www A, 2005, J X, V1; Ggg Q, 2012, J INVENT BOT, V4, P80",
        "Www A, 2005, J X, V1; Ggg Q, 2012, J INVENT BOT, V4, P80",
        outside_targets=2,
    )
    book = "Xxx A, 1977, LONG BOOK MOSSES"
    assert corpus.target_titles == {"10.5555/classic": short(classic), book: book}
    assert corpus.links.sum(0)[len(corpus) :].tolist() == [4, 2]
    assert (corpus.matches.by == "outside").sum() == 7
    ct.write_corpus(corpus, "mapped")
    assert ct.open_corpus("mapped").closed().titles[-2:] == [short(classic), book]


def test_an_outside_work_cited_without_page_or_title_joins_its_authors_only_one_in_the_volume():
    vague, paged = "Www A., J. Peat, 7, (2005)", "Www A., J. Peat, 7, pp. 31-39, (2005)"
    corpus = citing(vague, vague, paged, "Www B., J. Peat, 7, (2005)", outside_targets=2)
    assert list(corpus.target_titles.values()) == ["Www A., 2005, J. Peat, V7, P31"]
    assert corpus.links.sum() == 3
    corpus = citing(vague, vague, paged, paged.replace("31-39", "90-99"), outside_targets=2)
    assert list(corpus.target_titles.values()) == ["Www A., 2005, J. Peat, V7"]
    assert corpus.links.sum() == 2


@pytest.mark.parametrize(
    ("spellings", "times"),
    [
        (["Www A, 2005, J PEAT, V7, P31", "Www A, 2005, J PEAT, P31"], [4]),
        (["Www A, 2005, J PEAT, V7, P31", "Www A, 2005, J PEAT, P31, DOI 10.5555/w"], [4]),
        (["Www A, 2005, J PEAT, V7, P31, DOI 10.5555/w", "Www A., 2005, J PEAT"], [4]),
        (["Www A, 2005, J PEAT, V7, DOI 10.5555/w", "Www A., Wet feet, J. Peat, 7, (2005)"], [4]),
        (["Www A, 2005, BOG FEN, V7, P31", "Www A., Wet, Bog, and Fen, 7, pp. 31-39, (2005)"], [4]),
        (
            ["Www A., 2005, LIFE SPORES COLD B", "Www A., Life with Spores in Cold Bogs, (2005)"],
            [4],
        ),
        (["Www A, 2005, OPEN BOGS RES", "Www A, 2005, OPEN BOGS NEW"], [2, 2]),
        (["Www A, 2005, J PEAT, V7, P31", "Www A, 2005, J PEAT, P90"], [2, 2]),
        (["Www A, 2005, J PEAT, V7, P31", "Www B, 2005, J PEAT, P31"], [2, 2]),
        (["Www A, 2005, J PEAT, V7, P31", "Www A, 2005, FERN LETT, P31"], [2, 2]),
        (["Www A, 2005, J PEAT, V7, DOI 10.5555/v", "Www A, 2005, J PEAT, DOI 10.5555/w"], [2, 2]),
        (
            ["Www A, 2005, J PEAT, V7, P31", "Www A, 2005, J PEAT, V8, P9", "Www A, 2005, J PEAT"],
            [2, 2, 2],
        ),
    ],
)
def test_a_spelling_that_says_less_joins_the_one_outside_work_that_it_fits(spellings, times):
    corpus = citing(*spellings * 2, outside_targets=2)
    assert corpus.links.sum(0)[len(corpus) :].tolist() == times
    # Only together are these cited often enough.
    assert citing(*spellings, outside_targets=2).num_links == (2 if times == [4] else 0)


def test_outside_works_have_their_years():
    corpus = ct.read_corpus(EXPORTS["scopus"](), outside_targets=2)
    years = [*(paper.year for paper in PAPERS), 1950]
    ct.write_corpus(corpus, "mapped")
    ct.fit(ct.LinkLDA(2), corpus, max_iterations=1).save("fit")
    for kept in (corpus.closed(), ct.open_corpus("mapped").closed(), ct.load("fit")):
        assert kept.metadata.year.tolist() == years
    papers = ct.read_corpus(exports.semantic_scholar(), outside_targets=2)
    assert papers.target_years == {"s1950": 1950}


def test_new_papers_cite_a_saved_fits_documents_and_outside_works():
    old = table("old.csv", exports.wos_rows()[:4])
    ct.fit(ct.LinkLDA(2), ct.read_corpus(old, outside_targets=2), max_iterations=2).save("fit")
    fit, rows = ct.load("fit"), exports.scopus_rows()
    assert short(exports.CLASSIC) in set(fit.influential_documents().title)
    new = ct.read_corpus(table("new.csv", rows[:1] + rows[4:]), like=fit)
    assert new.matches.cited.tolist() == [short(exports.CLASSIC), "WOS:2011", "WOS:2017"]
    titles = ct.read_corpus(exports.semantic_scholar(), outside_targets=2).target_titles
    assert titles == {"s1950": exports.CLASSIC.title}


def network(path):
    content = json.loads(Path(path).read_text())["network"]
    items = {item["id"]: item for item in content["items"]}
    links = {(link["source_id"], link["target_id"]): link["strength"] for link in content["links"]}
    assert {item["cluster"] for item in items.values()} == {
        c["cluster"] for c in content["clusters"]
    }
    return items, links


@pytest.mark.parametrize("bipartite", [False, True])
def test_the_networks_for_vosviewer(bipartite):
    corpus = ct.read_corpus(EXPORTS["scopus"](), outside_targets=2)
    corpus.titles[0] = "<img src=x> {label}"
    fit = ct.fit(ct.LinkLDA(2), corpus.bipartite() if bipartite else corpus, max_iterations=5)
    fit.save("fit")
    assert main(["export", "fit", "--out", "out", "--vosviewer", "--name", "1=Mine"]) == 0
    clusters = json.loads(Path("out/vosviewer-citation.json").read_text())["network"]["clusters"]
    labels = {f"0 · {fit.topic_labels()[0]}", "1 · Mine"}
    assert {cluster["label"] for cluster in clusters} <= labels
    items, links = network("out/vosviewer-citation.json")
    inside = {(cited + 1, row + 1) for row, cited in exports.LINKS}
    assert links == dict.fromkeys(inside | {(row, 5) for row in range(1, 5)}, 1)
    assert [item["weights"]["Citations"] for item in items.values()] == [3, 1, 1, 0, 4]
    shares = fit.proportions.to_numpy()[:4]
    largest = [*shares.argmax(1), shares.mean(0).argmax()]
    assert [item["cluster"] - 1 for item in items.values()] == largest
    assert items[1]["description"].startswith("&lt;img src=x&gt; &#123;label}<br>")
    assert (items[1]["label"], items[1]["scores"]["Year"]) == ("Aöa Q.R. (2011)", 2011)
    assert items[1]["url"] == f"https://doi.org/{MOSS.doi}"
    items, links = network("out/vosviewer-co-citation.json")
    assert items[4]["label"].startswith("Zzz Q.R., 1950, Journal")
    assert links == {(1, 2): 1, (1, 3): 1, (1, 4): 3, (2, 4): 1, (3, 4): 1}
    with pytest.warns(CitetopicsWarning, match="the 2 most cited of 4"):
        ct.explore.write_vosviewer(fit, "few.json", "co-citation", max_documents=2)
    assert network("few.json")[1] == {(1, 2): 3}


def test_a_network_needs_links():
    fit = ct.fit(ct.LDA(2), ct.read_corpus(exports.pubmed()), max_iterations=1)
    with pytest.raises(CitetopicsError, match="needs links"):
        ct.explore.write_vosviewer(fit, "a.json")
