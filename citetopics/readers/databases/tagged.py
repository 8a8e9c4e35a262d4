"""The exports in which each value has a tag or a field's name before it."""

from citetopics.readers.databases.record import Database

FULL_RECORD = (
    "has no cited references (CR): for links, export the 'Full Record and Cited References'"
)
WEB_OF_SCIENCE = Database(
    "Web of Science",
    {
        "id": "UT",
        "title": "TI",
        "abstract": "AB",
        "year": "PY|EY|EA",
        "references": "CR",
        "doi": "DI",
        "authors": "AU",
        "source": "SO",
        "short_source": "J9|JI",
        "volume": "VL",
        "page": "BP|PP",
        "article_number": "AR",
        "keywords": "DE",
        "times_cited": "TC",
    },
    marks=("UT|AB", "UT|TI", "PT|TI|PY", "AU|TI|PY|SO", "TI|AB|CR"),
    unless="text|abstract|body|content",
    is_tagged=True,
    for_references=FULL_RECORD,
)
RIS = Database(
    "RIS",
    {
        "id": "id",
        "title": "TI|T1|CT",
        "abstract": "AB|N2",
        "year": "PY|Y1|DA",
        "references": "references|CR",
        "doi": "DO|DI|L3|M3|UR",
        "authors": "AU|A1",
        "source": "T2|JF|JO|BT|JA",
        "short_source": "J2|JA|J9",
        "volume": "VL|VO",
        "page": "SP",
        "article_number": "C7",
        "keywords": "KW",
    },
    is_tagged=True,
)
BIBTEX = Database(
    "BibTeX",
    {
        "id": "id",
        "title": "title",
        "abstract": "abstract",
        "year": "year|date|earlyaccessdate",
        "references": "cited-references|references",
        "doi": "doi|url",
        "authors": "author",
        "source": "journal|journaltitle|booktitle",
        "short_source": "journal-iso|abbrev_source_title",
        "volume": "volume",
        "page": "pages",
        "article_number": "article-number|art_number",
        "keywords": "author_keywords|keywords",
        "times_cited": "times-cited",
    },
    is_tagged=True,
)
PUBMED = Database(
    "PubMed",
    {
        "id": "PMID",
        "title": "TI|BTI|TT",
        "abstract": "AB|OAB",
        "year": "DP",
        "doi": "doi",
        "authors": "AU",
        "source": "JT",
        "short_source": "TA",
        "volume": "VI",
        "page": "PG",
        "keywords": "OT",
    },
    is_tagged=True,
)
AMINER = Database(
    "AMiner",
    {
        "id": "index",
        "title": "title",
        "abstract": "abstract",
        "year": "t|year",
        "references": "references",
        "authors": "authors",
        "source": "c|conf",
    },
    cites_in_words=False,
    is_tagged=True,
)
COCHRANE = Database(
    "Cochrane Library",
    {
        "id": "ID",
        "title": "TI",
        "abstract": "AB",
        "year": "YR",
        "doi": "DOI",
        "authors": "AU",
        "source": "SO",
        "volume": "VL",
        "page": "PG",
        "keywords": "KY",
    },
    is_tagged=True,
)
ENDNOTE = Database(
    "EndNote",
    {
        "title": "T",
        "abstract": "X",
        "year": "D|8",
        "doi": "R|U",
        "authors": "A",
        "source": "J|B",
        "volume": "V",
        "page": "P",
        "keywords": "K",
    },
    is_tagged=True,
)
REFWORKS = Database(
    "RefWorks",
    {
        "title": "T1",
        "abstract": "AB",
        "year": "YR|FD",
        "doi": "DO",
        "authors": "A1",
        "source": "JF|T2|JO",
        "volume": "VO",
        "page": "SP|OP",
        "keywords": "K1",
    },
    is_tagged=True,
)
