"""The exports that are tables, or records of JSON."""

from dataclasses import replace

from citetopics.readers.databases.record import Database
from citetopics.readers.databases.tagged import FULL_RECORD, WEB_OF_SCIENCE

#: As in `Aa B., Cc D.` and `Aa, B., Cc, D.`
_AFTER_INITIALS = r"(?<=\.), (?!Jr|JR|II)"

WEB_OF_SCIENCE_EXCEL = Database(
    "Web of Science",
    {
        "id": "UT (Unique WOS ID)|UT (Unique ID)",
        "title": "Article Title",
        "abstract": "Abstract",
        "year": "Publication Year",
        "date": "",  # Its Publication Date has no year.
        "references": "Cited References",
        "doi": "DOI",
        "authors": "Authors",
        "source": "Source Title",
        "short_source": "Journal Abbreviation",
        "volume": "Volume",
        "page": "Start Page",
        "article_number": "Article Number",
        "keywords": "Author Keywords",
    },
    marks=("UT (Unique WOS ID)", "UT (Unique ID)", "Article Title|Source Title|Publication Type"),
    for_references=FULL_RECORD,
)
SCOPUS = Database(
    "Scopus",
    {
        "id": "EID",
        "title": "Title|Titles",
        "abstract": "Abstract",
        "year": "Year",
        "references": "References",
        "doi": "DOI",
        "authors": "Authors",
        "source": "Source title",
        "short_source": "Abbreviated Source Title",
        "volume": "Volume",
        "page": "Page start",
        "article_number": "Art. No.",
        "keywords": "Author Keywords",
    },
    marks=(
        "EID|Source title",
        "EID|Title|Abstract",
        "EID|Title|Authors",
        "Source title|Page start",
    ),
    between_authors=_AFTER_INITIALS,
    for_references="has no References: for links, tick 'Include references' when you export",
)
LENS = Database(
    "Lens",
    {
        "id": "Lens ID",
        "title": "Title",
        "abstract": "Abstract",
        "year": "Publication Year",
        "references": "References",
        "doi": "DOI",
        "authors": "Author/s",
        "source": "Source Title",
        "volume": "Volume",
        "page": "Start Page",
        "keywords": "Keywords",
    },
    marks=("Lens ID|Title",),
    cites_in_words=False,
    for_references="has no References: for links, export that field too",
)
DIMENSIONS = Database(
    "Dimensions",
    {
        "id": "Publication ID",
        "title": "Title",
        "abstract": "Abstract",
        "year": "PubYear",
        "references": "Cited references",
        "doi": "DOI",
        "authors": "Authors",
        "source": "Source title|Source title/Anthology title|Anthology title",
        "volume": "Volume",
        "page": "Pagination",
    },
    marks=("Publication ID|PubYear",),
    for_references="has no Cited references: for links, 'Export for bibliometric mapping'",
)
IEEE = Database(
    "IEEE Xplore",
    {
        "title": "Document Title",
        "abstract": "Abstract",
        "year": "Publication Year",
        "doi": "DOI",
        "authors": "Authors",
        "source": "Publication Title",
        "volume": "Volume",
        "page": "Start Page",
        "keywords": "Author Keywords",
    },
    marks=("Document Title|Publication Title|Authors",),
)
PUBMED_CSV = Database(
    "PubMed",
    {
        "id": "PMID",
        "title": "Title",
        "year": "Publication Year",
        "doi": "DOI",
        "authors": "Authors",
        "source": "Journal/Book",
    },
    marks=("PMID|First Author|Journal/Book",),
    between_authors=", ",
)
#: It is also known by its ids.
OPENALEX = Database(
    "OpenAlex",
    {
        "id": "id|Work ID",
        "references": "referenced_works|Cited References|References|Cites",
        "doi": "doi",
        "authors": "authorships.author.display_name|authorships.raw_author_name|authors|Author",
        "source": "primary_location.source.display_name|source",
        "volume": "biblio.volume|volume",
        "page": "biblio.first_page|First page",
        "keywords": "keywords.display_name|Keyword",
    },
    marks=("Work ID|Title|Citation count", "id|display_name|publication_year|cited_by_count"),
    cites_in_words=False,
    for_references="has no referenced_works, so it gives no links: "
    "export that column too (it may be called Cites), or download the works as JSON",
)
#: These two are known by their records, which `json_records` has flattened.
SEMANTIC_SCHOLAR = Database(
    "Semantic Scholar",
    {"source": "venue"},
    cites_in_words=False,
    for_references="has no references: for links, ask the API for that field too",
)
CSL = Database(
    "CSL JSON",
    {"doi": "DOI", "authors": "author", "source": "container-title"},
    identifies_works=False,
)
ARXIV = Database(
    "arXiv",
    {
        "id": "id|entry_id|arxiv_id",
        "abstract": "abstract|summary",
        "date": "published|published_date|created|versions",
        "doi": "doi",
        "authors": "authors",
        "source": "journal-ref",
    },
    marks=("title|abstract|versions", "title|abstract|journal-ref", "title|summary|entry_id"),
    cites_in_words=None,
    between_authors=",? and |, ",
    in_latex=True,
)
CORD_19 = Database(
    "CORD-19",
    {
        "id": "cord_uid",
        "date": "publish_time",
        "doi": "doi",
        "authors": "authors",
        "source": "journal",
    },
    marks=("cord_uid|title", "title|abstract|publish_time"),
    cites_in_words=None,
    identifies_works=False,
)
ZOTERO = Database(
    "Zotero",
    {
        "id": "Key",
        "abstract": "Abstract Note",
        "doi": "DOI|Url",
        "authors": "Author",
        "source": "Publication Title|Conference Name",
        "short_source": "Journal Abbreviation",
        "volume": "Volume",
        "page": "Pages",
        "keywords": "Manual Tags|Automatic Tags",
    },
    marks=("Title|Abstract Note", "Key|Item Type|Title"),
    cites_in_words=None,
    identifies_works=False,
)
#: Any table of papers that has no ids.
PAPERS = Database(
    "a table of papers",
    {
        "title": "Title|Item Title",
        "abstract": "Abstract",
        "year": "Year|Publication Year|Published Year|Pub Year",
        "dated": "Date of Publication|pubdate|Published",
        "doi": "DOI|Item DOI|digitalObjectIdentifier|URL",
        "authors": "Authors|Author|Author(s)|Author Names|contributors|first_authors",
        "source": "Journal|journal_name|Source title|Publication Title|pubtitle|secondary_title|"
        "venue|Source",
        "volume": "Volume|Journal Volume",
        "page": "Pages|Start Page|First Page|pageStart",
        "keywords": "Keywords|Author Keywords",
    },
    marks=("Title|Abstract|DOI", "Title|Abstract|digitalObjectIdentifier", "Item Title|Item DOI"),
    unless="id|doc id|document id|paper id|article id|work id|text|body|content|full text|tokens",
    cites_in_words=None,
    between_authors=f" and |{_AFTER_INITIALS}",
)
#: Rayyan, Covidence and ASReview. Their numbers mean nothing outside one review.
SCREENING = replace(
    PAPERS,
    name="a screening tool",
    fields={**PAPERS.fields, "id": ""},
    marks=(
        "key|title|authors|journal|abstract",
        "Title|Covidence #",
        "Title|Abstract|Published Year",
        *(
            f"title|abstract|{label}"
            for label in ("asreview_label", "asreview_ranking", "label_included", "cite_source")
        ),
        "record_id|title|abstract|included",
    ),
    unless="",
)
EMBASE = replace(
    PAPERS,
    name="Embase",
    fields={**PAPERS.fields, "dated": "Date of Publication|Source"},
    marks=("Title|Author Names|Source", "Title|Author Names|Source title"),
)
EBSCO = replace(
    PAPERS,
    name="EBSCO",
    fields={
        **PAPERS.fields,
        "title": "Article Title",
        "date": "",  # It is spelled in many ways, and within a spreadsheet's formula.
        "dated": "Publication Date",
        "source": "Journal Title",
        "keywords": "Keywords|Subjects",
    },
    marks=("Article Title|Journal Title|PLink",),
)
REFWORKS_TABLE = replace(
    PAPERS,
    name="RefWorks",
    fields={
        **PAPERS.fields,
        "title": "Title Primary",
        "authors": "Authors, Primary",
        "source": "Periodical Full|Title Secondary",
    },
    marks=("Title Primary|Authors, Primary",),
)
#: These two have only titles.
GOOGLE_SCHOLAR = replace(
    PAPERS,
    name="Google Scholar",
    fields={**PAPERS.fields, "source": "Publication"},
    marks=("Authors|Title|Publication|Volume|Number|Pages|Year",),
)
CITATION_REPORT = replace(
    PAPERS,
    name="a citation report",
    fields={**PAPERS.fields, "date": "", "page": "Beginning Page"},
    marks=("Title|Source Title|Total Citations|Average per Year",),
    for_references="is Web of Science's citation report: for abstracts and links, export the "
    "'Full Record and Cited References' from the list of results",
)
#: In the order in which they are tried.
KNOWN_BY_HEADER = (
    *(WEB_OF_SCIENCE_EXCEL, LENS, DIMENSIONS, SCOPUS, IEEE, PUBMED_CSV, WEB_OF_SCIENCE),
    *(OPENALEX, ARXIV, CORD_19, ZOTERO, SCREENING, EMBASE, EBSCO, REFWORKS_TABLE),
    *(GOOGLE_SCHOLAR, CITATION_REPORT, PAPERS),
)
