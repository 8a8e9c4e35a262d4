"""Four made-up papers, as each database exports them. Every writer returns its file's name."""

import csv
import io
import json
from pathlib import Path
from typing import NamedTuple


class Paper(NamedTuple):
    surname: str
    year: int
    title: str
    abstract: str
    volume: int
    page: int
    cites: tuple[int, ...]

    @property
    def doi(self):
        return f"10.5555/moss.{self.year}"

    @property
    def pages(self):
        return f"{self.page}-{self.page + 8}"


PAPERS = [
    Paper("Aöa", 2011, "Mosses, lichens and their water budgets", "Moss holds rain.", 3, 17, ()),
    Paper("van Bbb", 2014, "Spore release; a study of dry air", "Spores fly far.", 6, 240, (0,)),
    Paper("Ccc-Ddd", 2017, "Peat growth under warm summers", "Peat grows slowly.", 9, 55, (0, 1)),
    Paper("Eee", 2020, "Carbon stores of northern bogs", "Bogs store carbon.", 12, 301, (0, 2)),
]
LINKS = [(row, cited) for row, paper in enumerate(PAPERS) for cited in paper.cites]
SOURCE, SHORT = "Journal of Invented Botany", "J INVENT BOT"
#: A work outside the export, which every paper cites.
CLASSIC = Paper("Zzz", 1950, "The first principles of bryology", "", 1, 99, ())


def write(name, text, encoding="utf-8"):
    Path(name).write_bytes(text.encode(encoding))
    return name


def cited(paper):
    return [CLASSIC, *(PAPERS[row] for row in paper.cites)]


def short(p):
    surname = p.surname.replace("ö", "o").replace("-", "")
    return f"{surname} QR, {p.year}, {SHORT}, V{p.volume}, P{p.page}"


def newer(p):
    return (
        f"{p.surname} Q.R., Yyy S., {p.title}, {SOURCE}, {p.volume}, 2, pp. {p.pages}, ({p.year})"
    )


def older(p):
    return (
        f"{p.surname}, Q.R., Yyy, S., {p.title} ({p.year}) {SOURCE}, {p.volume} (2), pp. {p.pages}"
    )


def full_name(p):
    return f"{p.surname}, Quux R., {p.title}, {SOURCE}, {p.volume}, pp. {p.pages}, ({p.year})"


def barred(p):
    return (
        f"[{p.surname}, Quux; Yyy, S]|[]|{SOURCE}|{p.year}|{p.volume}|2|{p.pages}||pub.{p.year}|4"
    )


def references(paper, style, separator="; "):
    return separator.join(map(style, cited(paper)))


def rows(header, row):
    return [header.split("|"), *map(row, PAPERS)]


def table(name, lines, encoding="utf-8", **dialect):
    text = io.StringIO()
    csv.writer(text, **dialect).writerows(lines)
    return write(name, text.getvalue(), encoding)


def xlsx(name, lines):
    import openpyxl

    book = openpyxl.Workbook()
    for line in lines:
        book.active.append(line)
    book.save(name)
    return name


def xls(name, lines):
    import xlwt

    book = xlwt.Workbook()
    sheet = book.add_sheet("savedrecs")
    for row, line in enumerate(lines):
        for column, value in enumerate(line):
            sheet.write(row, column, value)
    book.save(name)
    return name


def scopus_rows(style=newer):
    return rows(
        "Authors|Title|Year|Source title|Volume|Page start|Cited by|DOI|Abstract|References|EID",
        lambda p: [
            *(f"{p.surname} Q.R.; Yyy S.", p.title, p.year, SOURCE, p.volume, p.page, 7, p.doi),
            f"{p.abstract} © {p.year} Invented Press Ltd. All rights reserved.",
            references(p, style),
            f"2-s2.0-{p.year}",
        ],
    )


def wos_rows(header="PT|AU|TI|SO|AB|CR|PD|PY|VL|BP|DI|UT"):
    return rows(
        header,
        lambda p: [
            *("J", f"{p.surname}, QR; Yyy, S", p.title, SOURCE.upper(), p.abstract),
            *(references(p, short), "MAR 15", p.year, p.volume, p.page, p.doi, f"WOS:{p.year}"),
        ],
    )


def wos_excel_rows():
    return wos_rows(
        "Publication Type|Authors|Article Title|Source Title|Abstract|Cited References|"
        "Publication Date|Publication Year|Volume|Start Page|DOI|UT (Unique WOS ID)"
    )


def bibliometrix_rows():
    """Merged from two databases, so that its references are in both styles."""
    return rows(
        "AU|ID|TI|SO|AB|CR|PY|VL|BP|DI|UT",
        lambda p: [
            *(f"{p.surname} QR;YYY S".upper(), "NA", p.title.upper(), SOURCE.upper()),
            p.abstract.upper(),
            references(p, short if p.year % 2 else older, ";").upper(),
            *(p.year, p.volume, p.page, "NA", "NA"),
        ],
    )


def lens_rows():
    return rows(
        "Lens ID|Title|Publication Year|Source Title|Author/s|Abstract|DOI|References",
        lambda p: [
            *(f"000-{p.year}", p.title, p.year, SOURCE, f"Quux {p.surname}; S Yyy"),
            f"<jats:title>Abstract</jats:title><jats:p>{p.abstract}</jats:p>",
            *(p.doi, references(p, lambda one: f"000-{one.year}")),
        ],
    )


def dimensions_rows():
    notice = ["About the data: made up, for tests."]
    lines = rows(
        "Publication ID|DOI|Title|Abstract|Source title/Anthology title|PubYear|Volume|Pagination|"
        "Authors|Cited references",
        lambda p: [
            *(f"pub.{p.year}", p.doi, p.title, p.abstract, SOURCE, p.year, p.volume, p.pages),
            *(f"{p.surname}, Quux; Yyy, S", references(p, barred, ";")),
        ],
    )
    return [notice, *lines]


def ieee():
    header = '"Document Title",Authors,"Publication Title","Publication Year","Abstract","DOI"\n'
    lines = (
        f'"{p.title}","Q. {p.surname}","{SOURCE}","{p.year}","{p.abstract} "So", "too"","{p.doi}"\n'
        for p in PAPERS
    )
    return write("ieee.csv", header + "".join(lines))


def wos_text(head="FN Clarivate Analytics Web of Science", end="EF"):
    records = (
        f"PT J\nAU {p.surname}, QR\n   Yyy, S\nRID Yyy, S/A-0000\nTI {p.title}\n"
        f"SO {SOURCE.upper()}\n"
        f"AB {p.abstract}\nCR " + references(p, short, "\n   ") + f"\nPY {p.year}\nVL {p.volume}\n"
        f"BP {p.page}\nDI {p.doi}\nUT WOS:{p.year}\nER\n\n"
        for p in PAPERS
    )
    return f"{head}\nVR 1.0\n{''.join(records)}{end}"


def wos_bibtex():
    entries = (
        f"\n@article{{ WOS:{p.year},\nAuthor = {{{p.surname}, Quux R. and Yyy,\n   S.}},\n"
        f"Title = {{{{{p.title}}}}},\nJournal = {{{SOURCE}}},\nYear = {{{{{p.year}}}}},\n"
        f"Volume = {{{p.volume}}},\nPages = {{{p.pages}}},\n"
        f"Abstract = {{{p.abstract} 5\\% \\& 6%}},\n"
        "Cited-References = {{[}Anonymous], 2001, A REPORT.\n   "
        + references(p, short, ".\n   ")
        + f".}},\nUnique-ID = {{WOS:{p.year}}},\n}}\n"
        for p in PAPERS
    )
    return write("savedrecs.bib", "".join(entries).replace("ö", '{\\"o}'))


def scopus_bibtex():
    entries = (
        f"@CONFERENCE PAPER{{Same,\nauthor={{{p.surname}, Q.R. and Yyy, S.}},\n"
        f"title={{{p.title}}},\n"
        f"journal={{{SOURCE}}},\nyear={{{p.year}}},\nvolume={{{p.volume}}},\npages={{{p.pages}}},\n"
        f"url={{https://example.org/record.uri?eid=2-s2.0-{p.year}&md5=0}},\n"
        f"abstract={{{p.abstract}}},\nfunding_details={{A}},\nfunding_details={{B}},\n"
        f"funding_text 1={{C}},\nreferences={{{references(p, older)}}},\n}}\n\n"
        for p in PAPERS
    )
    return write("scopus.bib", "Scopus\nEXPORT DATE: 1 June 2025\n\n" + "".join(entries))


def ris():
    records = (
        f"TY  - JOUR\nAU  - {p.surname}, Q.R.\nAU  - Yyy, S.\nTI  - {p.title}\nT2  - {SOURCE}\n"
        f"PY  - {p.year}/03/15/\nVL  - {p.volume}\nSP  - {p.page}\nAB  - {p.abstract}\n"
        "N1  - Cited By :7\nN1  - References: " + references(p, older, ";\n") + "\nER  - \n\n"
        for p in PAPERS
    )
    return write("scopus.ris", "".join(records))


def pubmed():
    records = (
        f"PMID- {p.year}\nVI  - {p.volume}\nDP  - {p.year} Mar\nTI  - {p.title}.\nPG  - {p.pages}\n"
        f"LID - S1 [pii]\nLID - {p.doi} [doi]\nAB  - "
        + p.abstract.replace(" ", " \n      ", 1)
        + f"\nFAU - {p.surname}, Quux\nAU  - {p.surname} QR\nJT  - {SOURCE}\n\n"
        for p in PAPERS
    )
    return write("pubmed.nbib", "".join(records))


def aminer():
    records = (
        f"#*{p.title}\n#@Quux {p.surname},S Yyy\n#t{p.year}\n#c{SOURCE}\n#index{p.volume}\n"
        + "".join(f"#%{one.volume}\n" for one in cited(p))
        + f"#!{p.abstract}\n\n"
        for p in PAPERS
    )
    return write("aminer.txt", "4\n" + "".join(records))


def semantic_scholar():
    papers = [
        {
            "paperId": f"s{p.year}",
            "externalIds": {"DOI": p.doi},
            "title": p.title,
            "abstract": p.abstract,
            "year": p.year,
            "authors": [{"authorId": None, "name": f"Q. {p.surname}"}],
            "references": [{"paperId": None, "title": "Unknown"}]
            + [
                {"paperId": f"s{one.year}", "title": one.title, "year": one.year}
                for one in cited(p)
            ],
        }
        for p in PAPERS
    ]
    return write("papers.json", json.dumps({"total": 4, "offset": 0, "data": papers}, indent=1))


def openalex():
    works = (
        {
            "id": f"https://openalex.org/W{p.year}",
            "display_name": f"<i>{p.title}</i>",
            "publication_year": p.year,
            "authorships": [{"author": {"display_name": f"Quux {p.surname}"}}],
            "biblio": {"volume": str(p.volume), "first_page": str(p.page)},
            "abstract_inverted_index": {f"&lt;p&gt;{p.abstract}": [0], "&amp;amp;": [1]},
            "referenced_works": [f"https://openalex.org/W{one.year}" for one in cited(p)],
        }
        for p in PAPERS
    )
    return write("works.jsonl", "\n".join(map(json.dumps, works)))


def openalex_rows():
    return rows(
        "Title|Author|Year|Work ID|DOI|Source|Keyword|Abstract|Cites",
        lambda p: [
            *(p.title, f"Quux {p.surname}|S Yyy", p.year, f"W{p.year}"),
            *(f"https://doi.org/{p.doi}", SOURCE, "Moss|Peat", f"<p>{p.abstract}</p>"),
            references(p, lambda one: f"W{one.year}", "|"),
        ],
    )


def tools_rows(header, authors, first=lambda p: "", year="{}"):
    """The columns: any, title, authors, year or date, journal, DOI, abstract, and an empty one."""
    return rows(
        header,
        lambda p: [
            *(first(p), p.title, authors.format(p.surname), year.format(p.year), SOURCE, p.doi),
            *(f"{p.abstract} © {p.year} Invented Press Ltd. All rights reserved.", ""),
        ],
    )


def tagged(template):
    fields = (p._asdict() | {"doi": p.doi, "source": SOURCE} for p in PAPERS)
    return write("tagged.txt", "".join(template.format(**one) + "\n\n" for one in fields))


def arxiv():
    papers = (
        {
            "id": f"{p.year}.03760",
            "authors": f"Q. {p.surname} and S. Yyy".replace("ö", '\\"o'),
            "title": p.title.replace(" ", "\n  ", 1),
            "journal-ref": SOURCE,
            "doi": p.doi,
            "abstract": f"  \\emph{{{p.abstract}}}\n",
            "versions": [
                {"version": "v1", "created": f"Mon, 2 Apr {p.year} 19:18:42 GMT"},
                {"version": "v2", "created": "Tue, 24 Jul 2024 20:10:27 GMT"},
            ],
            "update_date": "2025-11-26",
        }
        for p in PAPERS
    )
    return write("arxiv.json", "\n".join(map(json.dumps, papers)))


def csl():
    items = [
        {
            "id": f"item{p.year}",
            "type": "article-journal",
            "title": p.title,
            "abstract": p.abstract,
            "container-title": SOURCE,
            "DOI": p.doi,
            "author": [{"family": p.surname, "given": "Quux"}, {"literal": "Yyy"}],
            "issued": {"date-parts": [[p.year, 3]]},
        }
        for p in PAPERS
    ]
    return write("items.json", json.dumps(items, indent=1))


TOOLS_TABLES = {
    "zotero": lambda: tools_rows(
        "Key|Title|Author|Date|Publication Title|DOI|Abstract Note|References",
        *("{}, Quux; Yyy, S", lambda p: f"K{p.year}X", "{}-03"),
    ),
    "rayyan": lambda: tools_rows(
        "key|title|authors|year|journal|doi|abstract|notes", "{}, Quux and Yyy, S"
    ),
    "covidence": lambda: tools_rows(
        "Covidence #|Title|Authors|Published Year|Journal|DOI|Abstract|Ref", "{}, Quux; Yyy, S"
    ),
    "asreview": lambda: tools_rows(
        "id|title|authors|publication_year|secondary_title|doi|abstract|asreview_label",
        *("['{}, Quux', 'Yyy, S']", lambda p: 1, "{}//"),
    ),
    "embase": lambda: tools_rows(
        "Source|Title|Author Names|Date of Publication|Source title|DOI|Abstract|Editors",
        *("{} Q., Yyy S.", lambda p: "A journal (1999)", "1 Mar {}"),
    ),
    "ebsco": lambda: tools_rows(
        "an|title|contributors|publicationDate|source|doi|abstract|plink",
        *("{}, Quux; Yyy, S", lambda p: 1, "{}0301"),
    ),
    "ebsco, older": lambda: tools_rows(
        "ISSN|Article Title|Author|Publication Date|Journal Title|DOI|Abstract|PLink",
        *("{}, Quux; Yyy, S", lambda p: '="0000"', '="Jun{}"'),
    ),
    "refworks table": lambda: tools_rows(
        "Reference Id|Title Primary|Authors, Primary|Pub Year|Periodical Full|DOI|Abstract|Notes",
        "{},Quux;Yyy,S.",
    ),
    "cord-19": lambda: tools_rows(
        "cord_uid|title|authors|publish_time|journal|doi|abstract|sha",
        *("{}, Quux; Yyy, S", lambda p: f"zq{p.year}", "{}-05-01"),
    ),
}
TOOLS_TAGGED = {
    "cochrane": lambda: tagged(
        "Record #{volume} of 12\nID: CN-{year}\nAU: {surname} Q\nAU: Yyy S\nTI: {title}\n"
        "SO: {source}\nYR: {year}\nDOI: {doi}\nAB: {abstract}"
    ),
    "endnote": lambda: tagged(
        "%0 Journal Article\n%T {title}\n%A {surname}, Q\n%A Yyy, S\n%J {source}\n%D {year}\n"
        "%@ 0000-0000\n%R {doi}\n%X\n{abstract}"
    ),
    "refworks": lambda: tagged(
        "RT Journal Article\nSR 1\nA1 {surname}, Q\nA1 Yyy, S\nT1 {title}\nJF {source}\n"
        "YR {year}\nDO {doi}\nAB {abstract}"
    ),
}
OF_OTHER_TOOLS = (*TOOLS_TABLES, *TOOLS_TAGGED, "openalex csv", "arxiv", "csl")
TABLES = {
    **TOOLS_TABLES,
    "openalex csv": openalex_rows,
    "scopus": scopus_rows,
    "scopus, older": lambda: scopus_rows(older),
    "scopus, full names": lambda: scopus_rows(full_name),
    "wos tags": wos_rows,
    "wos long headers": wos_excel_rows,
    "bibliometrix": bibliometrix_rows,
    "lens": lens_rows,
    "dimensions": dimensions_rows,
}
TAGGED = {
    **TOOLS_TAGGED,
    "wos text": lambda: write("savedrecs.txt", wos_text()),
    "openalex as wos": lambda: write("works.txt", wos_text("FN OpenAlex", "")),
    "wos bibtex": wos_bibtex,
    "scopus bibtex": scopus_bibtex,
    "ris": ris,
    "pubmed": pubmed,
    "aminer": aminer,
}
EXPORTS = {
    **{name: lambda name=name: table(f"{name}.csv", TABLES[name]()) for name in TABLES},
    **TAGGED,
    "wos utf-16": lambda: table("tabs.txt", wos_rows(), "utf-16", delimiter="\t"),
    "wos quoted": lambda: table("quoted.txt", wos_rows(), delimiter="\t", quoting=csv.QUOTE_ALL),
    "wos xls": lambda: xls("savedrecs.xls", wos_excel_rows()),
    "wos xlsx": lambda: xlsx("savedrecs.xlsx", wos_excel_rows()),
    "bibliometrix xlsx": lambda: xlsx("m.xlsx", bibliometrix_rows()),
    "dimensions xlsx": lambda: xlsx("dimensions.xlsx", dimensions_rows()),
    "ieee": ieee,
    "semantic scholar": semantic_scholar,
    "openalex": openalex,
    "arxiv": arxiv,
    "csl": csl,
}
WITHOUT_REFERENCES = ("pubmed", "ieee", "arxiv", "csl", *TOOLS_TABLES, *TOOLS_TAGGED)
