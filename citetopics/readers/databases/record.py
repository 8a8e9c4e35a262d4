"""What the readers need to know of a database: a record of names."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property, lru_cache

#: The fields that become metadata under these names, whichever the database.
DETAILS = (
    "source",
    "authors",
    "doi",
    "keywords",
    "volume",
    "page",
    "article_number",
    "short_source",
)


@lru_cache(2**12)
def key(header: str) -> str:
    """One spelling of a header, whatever its case, spaces and punctuation."""
    return re.sub(r"[\W_]+", "", header[:200].casefold())


@dataclass(frozen=True)
class Database:
    name: str
    #: Each field's headers or tags, between bars and in order of preference. A record without a
    #: year takes it from its `date`, or else from the text that `dated` names.
    fields: Mapping[str, str]
    #: A table is its export if it has all the headers of one of these.
    marks: tuple[str, ...] = ()
    #: But with one of these headers it is a user's own.
    unless: str = ""
    #: Whether `references` holds citations in words, and not ids. None if it may hold either.
    cites_in_words: bool | None = True
    #: Whether it gives a work one id. A reference manager gives one to each copy that it holds.
    identifies_works: bool = True
    #: A pattern for what stands between authors where no semicolon or bar does.
    between_authors: str = ""
    #: Whether its titles, abstracts and names are written in LaTeX.
    in_latex: bool = False
    #: Whether its headers are tags, which get the fields' names. Any other tag is left out.
    is_tagged: bool = False
    #: What to tell a user whose export has no references, if it could have had them.
    for_references: str = ""

    @cached_property
    def _keys(self) -> set[str]:
        return {key(name) for names in self.fields.values() for name in names.split("|")}

    def wrote(self, keys: set[str]) -> bool:
        """Whether a table whose headers have these keys is its export."""
        marked = any(keys.issuperset(map(key, mark.split("|"))) for mark in self.marks)
        return marked and keys.isdisjoint(key(name) for name in self.unless.split("|") if name)

    def reads(self, header: str) -> bool:
        return key(header) in self._keys

    def headers(self, field: str, header: Iterable[str]) -> list[str]:
        present = {key(cell): cell for cell in reversed(list(header))}
        wanted = map(key, self.fields[field].split("|") if field in self.fields else ())
        return [present[name] for name in wanted if name and name in present]
