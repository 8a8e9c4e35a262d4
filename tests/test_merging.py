"""Which records become one document, and that their order makes no difference."""

import random

import pandas as pd
import pytest
from exports import table

import citetopics as ct

pytestmark = pytest.mark.filterwarnings("ignore::citetopics.errors.CitetopicsWarning")
TITLE, DOI = "Water storage in upland cushion mosses", "10.5555/moss"
JOURNAL, MEETING = "Bog Botany Letters", "Proceedings - 4th Conference on Upland Soils, CUS 2018"
#: Each has an id, authors, title, year, source, volume, page, DOI, abstract and references.
HEADERS = {
    "2-s2.0-": "EID|Authors|Title|Year|Source title|Volume|Page start|DOI|Abstract|References",
    "WOS:": "UT|AU|TI|PY|SO|VL|BP|DI|AB|CR",
    "K": "Key|Author|Title|Publication Year|Publication Title|Volume|Pages|DOI|Abstract Note|"
    "References",
    "": "key|authors|title|year|journal|volume|pages|doi|abstract|references",
}
SCOPUS, WOS, ZOTERO, SCREENING = HEADERS


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def record(source, volume="", page="", doi="", title=TITLE, year=2018, author="Aa, B"):
    return [author, title, year, source, volume, page, doi, "Moss holds rain.", ""]


def export(name, prefix, records, first=0):
    rows = ([f"{prefix}{number}", *one] for number, one in enumerate(records, first))
    return table(name, [HEADERS[prefix].split("|"), *rows])


@pytest.mark.parametrize("prefixes", [(SCOPUS, WOS), (SCOPUS, SCOPUS), (SCREENING, ZOTERO)])
@pytest.mark.parametrize(
    ("one", "other", "documents"),
    [
        (record(MEETING, doi=DOI), record("2018 UPLAND SOILS CONFERENCE", page=7), 1),
        (record("Lecture Notes in Botany", 99, 7, DOI), record("MOSS AND PEAT, CUS 2018"), 1),
        (record(JOURNAL, 4, 11, DOI), record(""), 1),
        (record(JOURNAL, 4, 11, DOI), record(JOURNAL, page=1), 1),
        (record(JOURNAL, 4, 11, DOI), record(JOURNAL, page=52), 1),
        (record(JOURNAL, 4, 11, DOI), record("Moorbotanische Briefe", 4, 11), 1),
        (record(JOURNAL, 4, 11, DOI), record(MEETING), 2),
        (record("Bryologia", 4, 11, DOI), record(MEETING), 2),
        (record(JOURNAL, 4, 11, DOI), record("arXiv"), 2),
        (record(JOURNAL, 4, 11, DOI), record("Journal of Peat"), 2),
        (record(JOURNAL, 4, 11, DOI), record(JOURNAL, 4, "A652"), 2),
        (record(JOURNAL, 4, 11, DOI), record("Peat News", 9, 11), 2),
        (record(JOURNAL, 4, 11, DOI), record(JOURNAL, author="Other, B"), 2),
        (record(JOURNAL, 4, 11, DOI), record(JOURNAL, title=f"{TITLE}, part 2"), 2),
        (record(MEETING, page=7, doi=DOI), record("Peat Workshop", page=90), 2),
        (record(MEETING, doi=DOI), record(MEETING, doi="10.5555/other"), 2),
        (record(JOURNAL, doi=DOI, title="Editorial"), record("Peat News", title="Editorial"), 2),
    ],
)
def test_one_title_author_and_year_are_one_work_unless_shown_to_be_two(
    prefixes, one, other, documents
):
    files = export("a.csv", prefixes[0], [one]), export("b.csv", prefixes[1], [other], first=1)
    for order in (files, files[::-1]):
        assert len(ct.read_corpus(order)) == documents


def test_a_record_that_fits_two_works_joins_neither_and_does_not_join_them():
    versions = export("a.csv", SCREENING, [record(JOURNAL, 4, 11), record(MEETING, page=7)])
    assert len(ct.read_corpus([versions, export("b.csv", WOS, [record("")])])) == 3
    corpus = ct.read_corpus([versions, export("b.csv", WOS, [record(JOURNAL)])])
    assert corpus.ids[0] == "WOS:0" and corpus.metadata.page.tolist() == ["11", "7"]


def test_a_reference_manager_may_hold_a_work_many_times():
    copies = [record(JOURNAL, 4, 11, DOI), record(JOURNAL, 4, 11, f"{DOI}.")]
    assert ct.read_corpus(export("a.csv", ZOTERO, copies)).ids == ["K0"]
    assert ct.read_corpus(export("a.csv", ZOTERO, copies * 30)).ids == ["K0"]
    assert ct.read_corpus(export("a.csv", SCREENING, copies * 30)).ids == [DOI]


def test_different_works_that_a_converter_gave_one_id_stay_apart():
    rows = [record(JOURNAL), record(JOURNAL, title="Ferns of walls", author="Cc, D")]
    path = table("a.csv", [HEADERS[WOS].split("|"), *(["CNKI:0", *row] for row in rows * 2)])
    with pytest.warns(ct.CitetopicsWarning, match="4 records share an id, such as 'CNKI:0'"):
        assert ct.read_corpus(path).titles == [TITLE, "Ferns of walls"]
    assert len(ct.read_corpus(path, ids_only=True)) == 4


def test_a_reference_may_follow_any_record_of_a_merged_work():
    citing = [*record(JOURNAL, title="A review", year=2020)[:-1], "Aa B, 2018, MOSS PEAT, P7"]
    scopus = export("a.csv", SCOPUS, [record("Botanical Series", 99, 7, DOI)])
    wos = export("b.csv", WOS, [record("MOSS AND PEAT", page=7, doi=DOI), citing])
    assert ct.read_corpus([scopus, wos]).matches.cited.tolist() == ["2-s2.0-0"]


def messy_files(dice):
    """Few titles, authors and years, so that many records nearly fit one another."""

    def maybe(value):
        return value if dice.random() < 0.6 else ""

    def work(number):
        title = dice.choice([TITLE, "Peat growth under warm summers", "Editorial"])
        place = dice.choice([JOURNAL, MEETING]), dice.choice([4, 5]), dice.choice([1, 11, 52])
        return (
            *place,
            f"{DOI}.{number}",
            title,
            dice.choice([2018, 2019]),
            dice.choice(["Aa", "Cc"]),
        )

    def reference(source, volume, page, doi, title, year, surname):
        numbers = maybe(f", V{volume}") + maybe(f", P{page}") + maybe(maybe(f", DOI {doi}"))
        short = f"{surname} B, {year}, {source.upper()[:20]}{numbers}"
        return dice.choice(
            [short, f"{surname} B., {title}, {source}{maybe(f', {volume}')}, ({year})"]
        )

    known = [work(number) for number in range(12)]
    for name in range(4):
        prefix = dice.choice(list(HEADERS))
        rows = [HEADERS[prefix].split("|")]
        for number in dice.sample(range(8), 5):
            *details, title, year, surname = known[number]
            title = dice.choice([title, title.upper(), f"{title}."])
            described = record(*map(maybe, details), title, year, f"{surname}, B")[:-2]
            cited = "; ".join(reference(*one) for one in dice.sample(known, 4))
            rows.append([f"{prefix}{number}", *described, dice.choice(["Moss", "Peat"]), cited])
        yield table(f"{name}.csv", rows)


def content(corpus):
    """All of it, by id."""
    metadata = corpus.metadata.sort_index(axis=1).astype(object).fillna("")
    words = pd.DataFrame(corpus.counts.toarray(), corpus.ids, corpus.vocabulary)
    links = zip(*corpus.links.nonzero(), strict=True)
    return (
        dict(zip(corpus.ids, corpus.titles, strict=True)),
        metadata.to_dict("index"),
        words.to_dict("index"),
        {(corpus.ids[row], corpus.targets[column]) for row, column in links},
        corpus.target_titles,
        corpus.account,
    )


@pytest.mark.parametrize("seed", range(15))
def test_any_order_of_files_gives_the_same_documents_and_links(seed):
    dice = random.Random(seed)
    files = list(messy_files(dice))
    first = ct.read_corpus(files, outside_targets=2)
    assert first.account["merged_records"] and first.num_links
    for order in (files[::-1], dice.sample(files, 4), dice.sample(files, 4)):
        assert content(ct.read_corpus(order, outside_targets=2)) == content(first)
