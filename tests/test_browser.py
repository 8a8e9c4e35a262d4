"""The topic browser, opened from disk in headless Chromium and Firefox."""

import json
import re
from dataclasses import replace

import browsers
import numpy as np
import pytest
from browsing import downloaded, follow, listed, search, section, unroll, values, wait_for_heading
from browsing import visit as visit
from browsing import window as window
from cases import random_corpus
from planted import fitted, papers, topics
from playwright.sync_api import expect
from scipy import sparse

import citetopics as ct
from citetopics.cli.main import main

MARKUP = [
    "</script><script>document.title='x'</script>",
    '<img src="x"> & "q"',
    "a/b#c%20 d",
    "<!--",
    "{{ 1 }}",
    "__proto__",
]
DOI = "10.1002/(SICI)1097-4571<12::AID>3.0.CO;2-#"
#: Title, authors and DOI. The first is the paper sought, and the others resemble it.
KNOWN = [
    ("Lotka's law of small worlds", "Müller, JA; Okafor, N; Lee, S", DOI),
    ("Worlds, small and large: a law after Lotka's", "Muller, P", f"{DOI}9"),
    ("Beyond Lotka\u2019s law of small worlds", "Ana María Ruiz", ""),
]
KEYWORDS = "a long list of keywords; " * 12 + "zymurgy"


@pytest.fixture(scope="module")
def corpus():
    """300 papers. The last six have no words, and the last hundred cite p1."""
    others = [(f"Paper {n}", f"Author{n}, A", f"10.1000/p{n}") for n in range(3, 300)]
    titles, authors, dois = zip(*KNOWN, *others, strict=True)
    metadata = {"authors": authors, "doi": dois, "keywords": [KEYWORDS] + [""] * 299}
    metadata["year"] = 2000 + np.arange(300) % 10
    links = papers(300).links.toarray().clip(max=1)
    links[200:, 1] = 1
    return papers(300, wordless=6, links=links, titles=titles, metadata=metadata)


@pytest.fixture(scope="module")
def fit(corpus):
    return fitted(ct.LinkPLSALDA(6), corpus)


@pytest.fixture(scope="module")
def report(fit, tmp_path_factory):
    ct.explore.report(fit, path := tmp_path_factory.mktemp("report") / "page.html")
    return path


def test_browsing(visit, tmp_path):
    toy = ct.datasets.toy()
    fit = ct.fit(
        ct.LinkPLSALDA(2),
        ct.Corpus(
            toy.counts,
            links=toy.links,
            ids=toy.ids,
            vocabulary=toy.vocabulary,
            titles=[f"Étude of {i}" for i in toy.ids],
        ),
    )
    fit.save(tmp_path / "fit")
    assert main(["report", str(tmp_path / "fit"), "--out", str(tmp_path / "page.html")]) == 0
    page = visit(tmp_path / "page.html")
    topic = follow(page, "Topics, by")
    document = follow(page, "Most cited by")
    similar = follow(page, "Similar documents")
    nearest = ct.explore.similar_documents(fit, document.removeprefix("Étude of "))
    assert similar in set(nearest.title[nearest.distance < nearest.distance[0] + 1e-6])
    shared = page.url

    page.keyboard.press("/")
    page.keyboard.type(f"ETUDE {toy.ids[0]}\n")
    wait_for_heading(page, f"Search: ETUDE {toy.ids[0]}")
    assert page.locator("main li a").all_text_contents() == [f"Étude of {toy.ids[0]}"]
    for earlier in (similar, document, topic):
        page.go_back()
        wait_for_heading(page, earlier)

    page.get_by_label("Name this topic").fill("Mine")
    page.reload()
    wait_for_heading(page, f"{topic[0]} · Mine")
    page.goto(shared)
    wait_for_heading(page, similar)


def test_markup_stays_text_on_a_narrow_screen(visit, tmp_path):
    toy = ct.datasets.toy()
    corpus = ct.Corpus(
        toy.counts,
        links=toy.links,
        ids=MARKUP,
        vocabulary=MARKUP,
        titles=MARKUP,
        metadata={MARKUP[1]: MARKUP},
    )
    corpus.texts = [f"{text} needle {text}" for text in MARKUP]
    fit = ct.fit(ct.LinkLDA(2), corpus)
    ct.explore.report(fit, tmp_path / "page.html", corpus=corpus, names={0: MARKUP[0]})
    page = visit(tmp_path / "page.html", "#/documents/")
    page.set_viewport_size({"width": 320, "height": 600})
    for text in MARKUP:
        page.get_by_role("link", name=text, exact=True).click()
        wait_for_heading(page, text)
        assert page.locator(".text").text_content() == f"{text} needle {text}"
        page.go_back()
        wait_for_heading(page, "6 documents")
    for place, heading in (
        ("topic/0", f"0 · {MARKUP[0]}"),
        ("about/", "About this page"),
        ("search/needle", "Search: needle"),
        ("flow/constructor", "Not found"),
        ("constructor/%", "Not found"),
        ("", "2 topics in 6 documents"),
    ):
        visit(tmp_path / "page.html", f"#/{place}")
        wait_for_heading(page, heading)
        assert (page.locator("script").count(), page.locator("img").count()) == (2, 0)
        assert page.evaluate("document.documentElement.scrollWidth") <= 320


@pytest.mark.parametrize("size", [1, 4])
def test_a_bare_corpus_too_large_to_show_whole(visit, tmp_path, size):
    fit = ct.fit(ct.CTM(size), ct.Corpus(random_corpus(documents=60).counts), max_iterations=20)
    ct.explore.report(fit, tmp_path / "page.html", max_documents=12)
    page = visit(tmp_path / "page.html")
    assert "12 of the 60 documents" in page.locator("footer").text_content()
    assert "word " in follow(page, "Topics, by")
    assert follow(page, "on this topic").startswith("Document ")


def test_search_finds_the_paper_first(visit, report):
    page = visit(report)
    for query, found in {
        "https://doi.org/10.1002/(sici)1097-4571%3C12::aid%3E3.0.co;2-%23": [0],
        f"doi:{DOI}": [0],
        "10.1002/(SICI)1097": [1, 0],
        "https://doi.org/10.1000/p10": [10],
        "Lotka\u2019s law of small worlds": [0, 2],
        '"small worlds" beyond': [2],
        "\u201cworlds, small\u201d": [1],
        "Johanna Müller": [0],
        "Ruiz, Ana Maria": [2],
        "zymurgy 2000": [0],
        "zymurgy 2001": [],
    }.items():
        assert search(page, query) == found, query
    assert search(page, "paper 10")[0] == 10


def test_a_paper_is_shown_whole_with_all_that_cite_it(visit, report, corpus):
    page, cited = visit(report, "#/document/p0"), corpus.links.sum(0)
    assert KEYWORDS in page.locator("dd").all_text_contents()
    link = page.get_by_role("link", name=f"doi:{DOI}").get_attribute("href")
    assert link == "https://doi.org/10.1002/(SICI)1097-4571%3C12%3A%3AAID%3E3.0.CO%3B2-%23"
    assert search(page, "lotka") == [1, *sorted([0, 2], key=lambda row: -cited[row])]
    bylines = page.locator("small").all_text_contents()
    assert bylines[0] == f"Muller, P · 2001 · cited by {cited[1]} in this collection"
    assert any(line.startswith("Müller, JA et al. · 2000") for line in bylines)
    follow(page, "3 documents")
    citers = unroll(section(page, f"Cited by {cited[1]} in this collection"))
    assert sorted(listed(citers)) == corpus.links[:, [1]].nonzero()[0].tolist()
    assert cited[1] >= 100


def test_no_suggestion_is_later_and_a_paper_without_words_gets_nothing(visit, report):
    for row in (10, 12, 25):
        page = visit(report, f"#/document/p{row}")
        wait_for_heading(page, f"Paper {row}")
        suggested = listed(section(page, "Suggested citations"))
        assert len(suggested) == 8 and max(other % 10 for other in suggested) == row % 10
    visit(report, "#/document/p299")
    expect(page.locator(".caution")).to_contain_text("no text")
    assert [text.split()[0] for text in page.locator("h2").all_text_contents()] == [
        *("Cites", "Cited", "Details")
    ]
    search(page, "Paper 299")
    expect(page.locator("small")).to_contain_text("no text")


def test_back_returns_to_the_place_in_a_list_and_the_focus_follows(visit, report):
    page = visit(report, "#/documents/")
    page.get_by_role("button", name="Show more").click()
    link = page.locator("main li a").nth(150)
    link.focus()
    title, place = link.text_content(), page.evaluate("scrollY")
    page.keyboard.press("Enter")
    wait_for_heading(page, title)
    expect(page.locator("h1")).to_be_focused()
    assert page.evaluate("scrollY") == 0
    page.go_back()
    expect(link).to_be_focused()
    assert page.evaluate("scrollY") == place > 5_000


def test_two_tabs_keep_each_others_names_which_the_commands_then_take(visit, report, fit, tmp_path):
    tabs = [visit(report, f"#/topic/{topic}", new_tab=topic > 0) for topic in (0, 1)]
    for tab, name in zip(tabs, ("Genes", "Étoiles"), strict=True):
        tab.get_by_label("Name this topic").fill(name)
        expect(section(tabs[1], "Topics beside it")).to_contain_text("0 · Genes")
    tabs[0].reload()
    wait_for_heading(tabs[0], "0 · Genes")
    names = downloaded(visit(report, "#/about/"), "Download the names")
    assert json.loads(names.read_text("utf-8")) == {"0": "Genes", "1": "Étoiles"}
    fit.save(saved := tmp_path / "fit")
    assert main(["export", str(saved), "--out", str(tmp_path), "--names", str(names)]) == 0
    assert "Étoiles" in (tmp_path / "topics.csv").read_text("utf-8")


def test_firefox_keeps_names_between_tabs_and_after_it_restarts(report, tmp_path, monkeypatch):
    firefox = browsers.firefox(tmp_path, monkeypatch)
    try:
        firefox.start_session()
        tabs = [firefox.current_window_handle, firefox.open("tab")["handle"]]
        for topic, tab in enumerate(tabs):
            firefox.switch_to_window(tab)
            firefox.navigate(f"{report.as_uri()}#/topic/{topic}")
        for tab, name in zip(tabs, ("Genes", "Stars"), strict=True):
            firefox.switch_to_window(tab)
            firefox.find_element("css selector", "main input").send_keys(name)
        firefox.quit()
        firefox.start_session()
        firefox.navigate(report.as_uri())
        labels = {link.text for link in firefox.find_elements("css selector", ".bars a")}
        assert labels > {"0 · Genes", "1 · Stars"}
    finally:
        firefox.cleanup()


@pytest.mark.parametrize("model", [ct.LinkPLSALDA, ct.PairwiseLinkLDA])
def test_the_graph_draws_the_evidence_clear_of_its_labels(visit, model, tmp_path):
    fit = fitted(model(6), papers(300), 5)
    ct.explore.report(fit, tmp_path / "page.html")
    page, edges = visit(tmp_path / "page.html"), ".edge"
    expect(page.locator(edges)).to_have_count(2)
    flows = ct.explore.citation_graph(fit).set_index(["citing_topic", "cited_topic"]).citations
    for pair in ((0, 1), (2, 3)):
        arrow = page.locator('[data-from="{}"][data-to="{}"]'.format(*pair))
        expect(arrow).to_contain_text(f"{flows[pair]} citations: clearly more than chance")
    tips = page.locator("polygon").evaluate_all("(heads) => heads.map((head) => head.points[0].y)")
    assert [tip % 48 for tip in tips] == [24, 24]  # At the middle of a row, whatever is hidden.
    page.get_by_role("slider").press("End")
    expect(page.locator(f"{edges}.unclear")).to_have_count(6)
    for width in (1200, 320):
        page.set_viewport_size({"width": width, "height": 600})
        page.evaluate("new Promise((done) => requestAnimationFrame(() => setTimeout(done)))")
        labels, frame = (page.locator(f".graph {part}").bounding_box() for part in ("ol", "svg"))
        assert labels["x"] + labels["width"] - 0.5 <= frame["x"] <= width - frame["width"]
        corners = "(svg) => { const b = svg.getBBox(); return [b.x, b.y, b.width, b.height]; }"
        left, top, wide, high = page.locator(".graph svg").evaluate(corners)
        assert 0 <= left < left + wide < frame["width"] and 0 < top < top + high < frame["height"]
    for label in page.locator(".graph li a").all():
        assert label.evaluate("(link) => link.scrollHeight <= link.clientHeight")
        assert label.evaluate("(link) => parseFloat(getComputedStyle(link).fontSize)") > 12
    page.get_by_role("slider").press("Home")
    expect(page.locator(edges)).to_have_count(0)


def test_each_flow_shows_the_test_that_decides_it_and_leads_to_its_citations(
    visit, report, fit, corpus
):
    page = visit(report)
    lines = unroll(section(page, "Which topics cite which")).locator("small").all_text_contents()
    said = [re.match(r"(\d+) citations: (clearly|could).* takes (\d+) ", line) for line in lines]
    assert [one[2] for one in said] == ["clearly"] * 2 + ["could"] * 6
    assert all((int(one[1]) >= int(one[3])) == (one[2] == "clearly") for one in said)
    page.locator('[data-from="0"][data-to="1"] text').click()
    main = fit.proportions.to_numpy().argmax(1)[:294]
    links = corpus.links.toarray()[:294, :294] * np.outer(main == 0, main == 1)
    expect(page.locator(".note")).to_contain_text(f"{links.sum()} citations: clearly")
    for title, counts in (("From", links.sum(1)), ("To", links.sum(0))):
        part = unroll(section(page, f"{title} {np.count_nonzero(counts)} documents"))
        shown = [int(text.split()[0]) for text in part.locator(".value").all_text_contents()]
        assert dict(zip(listed(part), shown, strict=True)) == {
            row: n for row, n in enumerate(counts) if n
        }


def test_shuffled_links_leave_a_sentence_and_no_empty_diagram(visit, tmp_path):
    ct.explore.report(fitted(ct.LinkPLSALDA(6), papers(300, shuffled=True)), tmp_path / "page.html")
    page = visit(tmp_path / "page.html")
    expect(page.locator("main")).to_contain_text("No topic cites another")
    expect(page.locator("main")).to_contain_text("citations: could be chance")
    expect(page.locator(".graph")).to_have_count(0)


def test_the_ctms_graph_joins_the_topics_that_go_together(visit, tmp_path):
    random = np.random.default_rng(0)
    logits = random.normal(size=(400, 6))
    logits[:, 4] = logits[:, 1] + 0.5 * logits[:, 4]
    theta = np.exp(logits) / np.exp(logits).sum(1, keepdims=True)
    fit = fitted(ct.CTM(6), ct.Corpus(random.multinomial(200, theta @ topics())))
    ct.explore.report(fit, tmp_path / "page.html")
    page, shares = visit(tmp_path / "page.html"), fit.proportions.to_numpy()
    expect(page.locator(".edge title")).to_contain_text(["1 and 4. Correlation 0."])
    number = page.locator(".edge text")
    assert float(number.text_content()) == pytest.approx(np.corrcoef(theta.T)[1, 4], abs=0.2)
    number.click()
    both = np.flatnonzero((shares > shares.mean(0).clip(0.1))[:, [1, 4]].all(1)).tolist()
    assert sorted(listed(unroll(section(page, f"{len(both)} documents about both")))) == both


def test_a_topics_page(visit, report, fit, corpus):
    page = visit(report, "#/topic/1")
    words = fit.top_words(15, "distinctive").query("topic == 1 and relevance > 0").word.tolist()
    assert sorted(words) == [f"star{n}" for n in range(10)]
    assert section(page, "Words").locator("a").all_text_contents() == words
    styles = [row.get_attribute("style") for row in section(page, "Words").locator("li").all()]
    bars = [float(style.removeprefix("--share:").rstrip("%")) for style in styles]
    assert bars == sorted(bars, reverse=True)
    most = fit.most_cited(10).query("topic == 1")
    assert [f"p{row}" for row in listed(section(page, "Most cited by"))] == most.id.tolist()
    assert values(section(page, "Most cited by")) == pytest.approx(most.citations.tolist(), abs=0.5)
    counts = corpus.metadata.year[:294].value_counts().sort_index()
    assert page.locator(".chart .count").all_text_contents() == [str(n) for n in counts]
    assert page.locator(".chart .period").all_text_contents()[-1] == "2009"


def test_a_reading_list_is_not_padded(visit, tmp_path):
    shares = np.tile([0.96, 0.04], (12, 1))
    shares[3], shares[5], shares[7] = [0.4, 0.6], [0.7, 0.3], [0.8, 0.2]
    fit = ct.fit(ct.LDA(2), papers(12), max_iterations=1)
    ct.explore.report(replace(fit, left_out=shares), tmp_path / "page.html")
    typical = section(visit(tmp_path / "page.html", "#/topic/1"), "2 documents on this topic")
    assert (listed(typical), values(typical)) == ([3, 5], [60, 30])


def test_about_is_in_plain_words_until_the_details_are_opened(visit, report):
    page = visit(report, "#/about/")
    jargon = re.compile(r"\b(elbo|bound|nats|posterior|variational|cavi|alpha|lda)\b", re.I)
    text = page.locator("main").inner_text().replace(page.locator(".methods").inner_text(), "")
    assert "but not their abstracts" in text
    assert "6 of the 300 documents have no text" in text and not jargon.search(text)
    page.get_by_text("Technical details").click()
    assert jargon.search(page.locator("main").inner_text())


def test_more_documents_than_a_page_holds(visit, tmp_path):
    """Everyone cites the last paper, which only that earns a place on the page. Few have words,
    since finding their neighbours would take most of the time."""
    size, random = 21_000, np.random.default_rng(0)
    rows = np.arange(size - 1)
    corpus = ct.Corpus(
        random.multinomial(10 * (np.arange(size) % 21 == 0), topics(2)[np.arange(size) % 2]),
        links=sparse.coo_array((np.ones_like(rows), (rows, 0 * rows + size - 1)), (size, size)),
        ids=[f"p{row}" for row in range(size)],
    )
    ct.explore.report(ct.fit(ct.LinkLDA(2), corpus, max_iterations=2), tmp_path / "page.html")
    page = visit(tmp_path / "page.html", "#/documents/")
    expect(page.locator("footer")).to_contain_text("20,000 of the 21,000 documents")
    page.locator("main li a").first.click()
    wait_for_heading(page, "Document p20999")
    citers = section(page, "Cited by 20,999 in this collection")
    expect(citers).to_contain_text("1,000 of them are not on this page")
    row = listed(citers)[-1]
    assert search(page, f"p{row}")[0] == row
