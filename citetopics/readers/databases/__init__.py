"""The bibliographic databases: how each one's export is recognised, and what its columns hold."""

import re
from collections.abc import Iterable

from citetopics.readers.databases.record import DETAILS, Database, key
from citetopics.readers.databases.tables import (
    CSL,
    IEEE,
    KNOWN_BY_HEADER,
    OPENALEX,
    PAPERS,
    SCOPUS,
    SEMANTIC_SCHOLAR,
)
from citetopics.readers.databases.tagged import (
    AMINER,
    BIBTEX,
    COCHRANE,
    ENDNOTE,
    PUBMED,
    REFWORKS,
    RIS,
    WEB_OF_SCIENCE,
)

__all__ = [
    "AMINER",
    "BIBTEX",
    "COCHRANE",
    "CSL",
    "DETAILS",
    "ENDNOTE",
    "IEEE",
    "OPENALEX",
    "PAPERS",
    "PUBMED",
    "REFWORKS",
    "RIS",
    "SCOPUS",
    "SEMANTIC_SCHOLAR",
    "WEB_OF_SCIENCE",
    "WITH_AN_ID_FOR_EACH_COPY",
    "Database",
    "key",
    "of_header",
    "origin",
]
#: By name. A reference manager, for one, may hold a work twice.
WITH_AN_ID_FOR_EACH_COPY = {one.name for one in (*KNOWN_BY_HEADER, CSL) if not one.identifies_works}
#: These may hold the records of any database.
_FORMATS = {one.name for one in (BIBTEX, CSL, ENDNOTE, REFWORKS, RIS, WEB_OF_SCIENCE)}


def origin(database: str, name: str) -> str:
    """Where a record with this id is from. An id may tell more than its file's format does."""
    if name.startswith("2-s2.0-"):
        return SCOPUS.name
    if re.match("[A-Z]+:" if database == WEB_OF_SCIENCE.name else "WOS:|ISI:", name):
        return WEB_OF_SCIENCE.name
    return f"files in {database} format" if database in _FORMATS else database


def of_header(header: Iterable[str]) -> Database | None:
    keys = set(map(key, header))
    return next((database for database in KNOWN_BY_HEADER if database.wrote(keys)), None)
