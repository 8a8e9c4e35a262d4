"""The topic browser of two merged databases with outside works, in headless Chromium."""

import json
import re

import numpy as np
import pandas as pd
import pytest
from browsing import downloaded, follow, listed, search, section, unroll, values, wait_for_heading
from browsing import visit as visit
from browsing import window as window
from literature import PAPERS, QUERY, RISKY_TEXT, RISKY_TITLE, SIZE, SURNAMES, write_exports
from playwright.sync_api import expect

import citetopics as ct
from citetopics.cli.main import main

pytestmark = pytest.mark.filterwarnings("ignore::citetopics.CitetopicsWarning")


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("search")


@pytest.fixture(scope="module")
def files(folder):
    return write_exports(folder)


@pytest.fixture(scope="module")
def report(folder, files):
    line = ["fit", *files, "--outside-targets", "3", "--model", "link-lda", "--topics", "3"]
    assert main([*line, "--out", str(folder / "fit"), "--report", str(folder / "page.html")]) == 0
    return folder / "page.html"


@pytest.fixture(scope="module")
def fit(report, folder):
    return ct.load(folder / "fit")


def paper(n):
    return f"#/document/{'2-s2.0-' if n < 70 else 'WOS%3A'}{n}"


def topic_of(fit, n):
    return int(fit.proportions.iloc[n].idxmax())


def written(folder, name, *flags):
    assert main(["report", str(folder / "fit"), "--out", str(folder / name), *map(str, flags)]) == 0
    return folder / name


def test_the_searchs_word_is_shown_once_and_is_in_no_label(visit, report):
    page = visit(report)
    wait_for_heading(page, f"3 topics in {SIZE} documents")
    assert page.locator(".common a").first.text_content() == QUERY
    assert page.locator("main").inner_text().count(QUERY) == 1
    page.locator(".common a").first.click()
    expect(section(page, f"{SIZE} documents")).to_be_visible()


def test_abstracts_are_searched_and_shown_only_when_the_corpus_is_given(
    visit, report, folder, files
):
    assert written(folder, "again.html", "--corpus", *files).read_bytes() == report.read_bytes()
    page = visit(report)
    assert search(page, "xylophone") == [77]
    expect(page.locator("mark")).to_have_text("xylophone")
    follow(page, "1 document")
    expect(page.locator(".text")).to_have_text(PAPERS[77].abstract)
    expect(visit(report, "#/about/").locator("main")).to_contain_text("and their abstracts")
    bare = written(folder, "bare.html")
    assert b"xylophone" not in (folder / "fit").read_bytes() + bare.read_bytes()
    assert search(visit(bare), "xylophone") == []
    expect(page.locator(".note").first).to_contain_text("made without the documents' text")


def test_a_topics_word_finds_the_papers_that_it_was_counted_in(visit, tmp_path):
    """The stem is in neither text as it is spelled."""
    table = pd.DataFrame({"id": ["p0", "p1", "p2"], "text": ["two mice", "mice", "geese fly"]})
    corpus = ct.read_corpus(table, tokenizer=lambda text: text.replace("mice", "mouse").split())
    ct.explore.report(ct.fit(ct.LDA(1), corpus), tmp_path / "page.html", corpus=corpus)
    page = visit(tmp_path / "page.html", "#/topic/0")
    page.get_by_role("link", name="mouse", exact=True).click()
    assert listed(section(page, "2 documents")) == [0, 1]


def test_a_citation_or_a_publishers_address_finds_the_paper(visit, report):
    page, (one, two), (first, *_) = visit(report), PAPERS[100].authors, PAPERS[31].authors
    for query, n in {
        f"{one} and {two} 2018": 100,
        f"({one} & {two}, 2018a, p. 7)": 100,
        f"{first} et al. 2012": 31,
        f"{first} et al.'s (2012)": 31,
        "https://onlinelibrary.example.com/doi/full/10.5555/peat.11?utm=1#top": 11,
        "https://link.example.com/content/pdf/10.5555%2FPEAT.110.pdf": 110,
        "https://www.example.com/articles/peat.12": 12,
        f"{one}, A. (2018). Misremembered. Mire Studies. https://doi.org/10.5555/peat.100.": 100,
    }.items():
        assert search(page, query) == [n], query
    assert search(page, f"{one} and {two} 2011") == search(page, "doi.org/10.5555/peat.1200") == []
    assert search(page, "Zorn and Yew 1950") == []
    expect(section(page, "1 outside work")).to_contain_text("Zorn A")


@pytest.mark.parametrize("n", [10, 60, 100])
def test_a_paper_of_either_database_has_its_authors_and_each_detail_once(visit, report, n):
    page = visit(report, paper(n))
    facts = page.locator(".facts").text_content().split(" · ")
    assert [name.split()[0].rstrip(",") for name in facts[0].split("; ")] == PAPERS[n].authors
    assert [fact.lower() for fact in facts[1:]] == [
        str(PAPERS[n].year),
        "mire studies",
        f"doi:{PAPERS[n].doi}",
    ]
    labels, details = (page.locator(tag).all_text_contents() for tag in ("dt", "dd"))
    expected = ["Times cited, by its database", "Volume", "Page", *["Issue"] * (n < 70)]
    assert labels == [*expected, *["Other ids"] * (n == 60), "Id", "Words counted"]
    assert details[:3] == [str(PAPERS[n].times_cited), str(10 + n), str(100 + n)]


def test_outside_works_are_marked_and_counted_apart(visit, report):
    page = visit(report, "#/documents/")
    wait_for_heading(page, f"{SIZE} documents")
    assert sorted(listed(unroll(page.locator("main")))) == list(range(SIZE))
    page.get_by_role("link", name="2 outside works").click()
    expect(page.locator(".tag")).to_have_text(["outside work"] * 2)
    visit(report, paper(115))
    expect(section(page, "Cites 3 in this collection").locator("li")).to_have_count(3)
    assert follow(page, "Cites 2 outside works").startswith("Zorn A")
    expect(page.locator(".caution")).to_contain_text("outside work")
    assert page.locator("h2").all_text_contents() == ["Cited by 105 in this collection"]
    assert "no text" not in visit(report).locator("main").inner_text()


def test_no_suggestion_is_later_or_cited_already_however_it_was_spelled(visit, report):
    def suggested(n):
        page = visit(report, paper(n))
        wait_for_heading(page, PAPERS[n].title)
        return "\n".join(section(page, "Suggested citations").locator("li").all_inner_texts())

    assert "Zorn" in suggested(39) and "Quill" not in suggested(39)
    assert "Quill" in suggested(109)
    assert not any("Zorn" in suggested(n) for n in (40, 41, 42, 43))


def test_a_reading_list_is_counted_complete_and_can_be_downloaded(visit, report, fit, tmp_path):
    page, own = visit(report, f"#/topic/{topic_of(fit, 0)}"), list(range(0, SIZE, 3))
    reading = unroll(section(page, "40 documents on this topic"))
    order = listed(reading)
    assert sorted(order) == own and values(reading) == sorted(values(reading), reverse=True)
    table = pd.read_csv(downloaded(page, "Download as CSV")).set_index(np.array(order))
    assert table.doi.tolist() == [PAPERS[n].doi for n in order]
    assert table.title[3] == f"'{RISKY_TITLE}" and table.abstract[3].endswith(RISKY_TEXT)
    shares = fit.proportions.iloc[order, topic_of(fit, 0)]
    np.testing.assert_allclose(table["share of topic"], shares, atol=0.005)
    again = ct.read_corpus(downloaded(page, "Download as RIS").rename(tmp_path / "list.ris"))
    assert again.titles == [PAPERS[n].title for n in order]
    assert again.metadata.year.tolist() == [PAPERS[n].year for n in order]


@pytest.mark.parametrize("model", [ct.LDA(3), ct.CTM(3, shrinkage=0.1)])
def test_a_topic_has_its_most_cited_papers_under_any_model(visit, files, model, tmp_path):
    corpus = ct.read_corpus(files)
    ct.explore.report(fit := ct.fit(model, corpus, max_iterations=10), tmp_path / "page.html")
    most = section(visit(tmp_path / "page.html", f"#/topic/{topic_of(fit, 1)}"), "Its most cited")
    own = sorted(range(1, SIZE, 3), key=lambda n: -PAPERS[n].times_cited)
    assert listed(most) == own[:10]
    most.get_by_role("button", name="In this collection").click()
    received = [sum(SURNAMES[n] == cited[0] for p in PAPERS for cited in p.references) for n in own]
    assert values(most) == sorted(received, reverse=True)[:10]


def test_a_year_with_one_paper_does_not_set_the_trends_scale(visit, report, fit):
    topic = topic_of(fit, SIZE - 1)
    trend = section(visit(report, f"#/topic/{topic}"), "Share over time")
    assert trend.locator(".period").all_text_contents()[-1] == "2020"
    levels = [text for text in trend.locator("svg text").all_text_contents() if text.endswith("%")]
    assert levels[-1] in ("60%", "80%")  # The full years' range, around a third.
    last = round(100 * fit.proportions.iloc[SIZE - 1, topic])
    assert trend.locator(".share").all_text_contents()[-1] == str(last) and last > 80
    expect(trend.locator(".curve")).to_have_count(9)  # From each of ten years to the next.
    trend.get_by_text("As a table").press("Enter")
    rows = [row.split("\t") for row in trend.locator("tr").all_inner_texts()]
    assert [rows[1][:2], rows[-1][:3]] == [["1961 to 2010", "12"], ["2020", "1", f"{last}%"]]
    ranges = np.array([re.findall(r"[\d.]+", row[3]) for row in rows[1:]], dtype=float)
    assert ((ranges[:-1, 0] < 33) & (ranges[:-1, 1] > 33)).all() and np.ptp(ranges[-1]) > 60


def test_about_has_a_paragraph_for_a_methods_section(visit, report, fit):
    page = visit(report, "#/about/")
    paragraph, reference = page.locator(".methods p").all_text_contents()
    among = sum(name in SURNAMES for p in PAPERS for name, *_ in p.references)
    for fact in (
        "70 records from Scopus and 70 records from Web of Science, and merged 20 duplicates",
        "120 documents, dated 1961 to 2020",
        "the function words of English",
        "words in fewer than 2 documents",
        f"{among} citations among the documents, and 148 to 2 works outside",
        "left out 3 references that",
        "a topic model with 3 topics: Link-LDA (Nallapati et al., 2008)",
        f"variational inference in citetopics {ct.__version__}",
        f"converged after {fit.history.iteration.iloc[-1]} iterations",
    ):
        assert fact in paragraph
    assert "Joint latent topic models" in reference
    page.get_by_role("button", name="Copy").click()
    assert paragraph in page.evaluate("getSelection().toString()")


def test_a_sampled_fit_is_described_as_one_and_shows_no_bound(visit, files, tmp_path):
    fit = ct.fit(ct.LDA(3), ct.read_corpus(files), "gibbs", starts=2, max_iterations=40)
    ct.explore.report(fit, tmp_path / "page.html")
    page = visit(tmp_path / "page.html", "#/about/")
    page.get_by_text("Technical details").click()
    text = page.locator("main").inner_text()
    assert (
        "collapsed Gibbs sampling" in text
        and "2 chains of 40 sweeps, and averaged sweeps 2" in text
    )
    assert "The log joint probability" in text and "sweep 40" in text
    assert not re.search(
        "elbo|bound|variational|iteration", text.replace("max_iterations", ""), re.I
    )


def test_downloaded_names_load_again_in_the_page_and_through_the_command(visit, report, folder):
    name = 'Mosses & "<b>spores'
    visit(report, "#/topic/2").get_by_label("Name this topic").fill(name)
    names = downloaded(page := visit(report, "#/about/"), "Download the names")
    page.evaluate("localStorage.clear()")
    for contents, outcome in (
        (b"[1]", "must hold numbers and names"),
        (b'{"0": "Lost", "3": "Beyond"}', "run from 0 to 2"),
        (names.read_bytes(), "Loaded 1 name."),
    ):
        with page.expect_file_chooser() as chooser:
            page.get_by_role("button", name="Load names").click()
        chooser.value.set_files({"name": "n.json", "mimeType": "text/plain", "buffer": contents})
        expect(section(page, "Your names").locator("output")).to_contain_text(outcome)
    shown = section(visit(report, "#/"), "Topics, by")
    expect(shown).to_contain_text(f"2 · {name}")
    expect(shown).not_to_contain_text("Lost")
    page.evaluate("localStorage.clear()")
    named = written(folder, "named.html", "--names", names)
    wait_for_heading(visit(named, "#/topic/2"), f"2 · {name}")
    again = downloaded(visit(named, "#/about/"), "Download the names")
    assert json.loads(again.read_text("utf-8")) == {"2": name}


def test_a_page_that_is_cut_says_what_each_list_lacks(visit, report, folder, files, fit):
    cut = written(folder, "cut.html", "--max-documents", 50, "--corpus", *files)
    page = visit(cut, "#/documents/")
    wait_for_heading(page, f"{SIZE} documents")
    kept = listed(page.locator("main"))
    expect(page.locator("footer")).to_contain_text("48 of the 120 documents and 2 of the 2 outside")
    reading = section(visit(cut, f"#/topic/{topic_of(fit, 0)}"), "40 documents on this topic")
    shown = listed(unroll(reading))
    assert sorted(shown) == sorted(n for n in kept if n % 3 == 0)
    expect(reading).to_contain_text(f"{40 - len(shown)} of them are not on this page")
    visit(cut, paper(kept[-1]))
    expect(page.locator(".text")).to_have_text(PAPERS[kept[-1]].abstract)
    assert set(listed(section(page, "Similar documents"))) < set(kept)
    wait_for_heading(visit(cut, paper(max({*range(SIZE)} - {*kept}))), "Not found")
