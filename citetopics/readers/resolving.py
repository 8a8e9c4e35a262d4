"""Match every link to the documents, and account for those that find none."""

import zlib
from array import array
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import compress, islice

import numpy as np
import pandas as pd
from scipy import sparse

from citetopics.errors import CitetopicsError
from citetopics.readers.edges import Edges
from citetopics.readers.formats import edge_lists
from citetopics.readers.formats.files import Reading
from citetopics.readers.references import matching, outside, styles, works
from citetopics.readers.references.matching import AMBIGUOUS, BY_CITATION, BY_TITLE, Matcher
from citetopics.readers.references.outside import Target

_WAYS = (*matching.WAYS, "outside")
_OUTSIDE, _WITHOUT_DOI = len(matching.WAYS), -2
_NO_MARKS = bytes(4 * len(works.marks(works.Work())))
#: The entries of `Corpus.account` that are about links.
ACCOUNT = (
    "dangling_links",
    "references_without_doi",
    "repeated_links",
    "outside_targets",
    "ambiguous_references",
    *(f"matched_by_{way}" for way in matching.WAYS[:AMBIGUOUS]),
)


@dataclass
class Resolved:
    """The arrays have an element for each link as it was given."""

    edges: Edges
    targets: list[str]
    rows: np.ndarray  #: -1 where the citing id is unknown
    columns: np.ndarray  #: -1 where the cited work is
    ways: np.ndarray
    marks: np.ndarray  #: a row of their checksums for each; no rows unless they are references
    texts: dict[int, str]  #: the references that are listed, by their place in the arrays
    outside: list[Target]

    @property
    def matched(self) -> np.ndarray:
        return (self.rows >= 0) & (self.columns >= 0)

    def matrix(self, size: int) -> sparse.csr_array:
        """A one for each distinct link."""
        cells = self.rows[self.matched], self.columns[self.matched]
        links = sparse.csr_array((np.ones(len(cells[0])), cells), shape=(size, len(self.targets)))
        links.data[:] = 1
        return links

    def table(self) -> pd.DataFrame:
        places = np.array(sorted(self.texts), dtype=int)
        names = np.array([*self.targets, None], dtype=object)
        columns = {
            "citing": names[self.rows[places]],
            "reference": [self.texts[at] for at in places.tolist()],
            "cited": names[self.columns[places]],
        }
        by = pd.Categorical.from_codes(self.ways[places], _WAYS)
        return pd.DataFrame(columns, dtype=object).assign(by=by)

    def near_misses(self, matcher: Matcher) -> dict[str, list[str]]:
        """By citing id, the marks of its unmatched references that a target has too."""
        described = [work for spellings in matcher.works for work in spellings]
        described += [styles.parse(target.title) for target in self.outside]
        known = {_hashed(mark): mark for work in described for mark in works.marks(work) if mark}
        missed = np.flatnonzero((self.rows >= 0) & (self.columns < 0))
        found: dict[str, set[str]] = defaultdict(set)
        for marks in self.marks.T:
            shared = missed[np.isin(marks[missed], list(known))]
            for row, mark in zip(self.rows[shared], marks[shared].tolist(), strict=True):
                found[self.targets[row]].add(known[mark])
        return {citing: sorted(cited) for citing, cited in found.items()}

    def example(self, among: np.ndarray) -> str:
        entry, text, _ = next(islice(self.edges.each(), int(among.argmax()), None))
        place = self.edges.place(entry).within(self.edges.name)
        return f"{self.edges.citing[entry]!r} to {text[:80]!r} on {place}"


def resolve(
    edges: Edges, matcher: Matcher, size: int, outside_targets: int | None, reading: Reading
) -> Resolved:
    """The matcher's first `size` documents are those that may cite."""
    if edges.are_unpadded:
        short = map(edge_lists.unpadded, matcher.ids)
        matcher.also_called((name, place) for place, name in enumerate(short) if name)

    @lru_cache(2**16)
    def find(text: str, in_words: bool) -> tuple[int, int, bytes]:
        if not in_words or " " not in text:
            return *matcher.by_name(text), _NO_MARKS
        work = styles.parse(text)
        column, way = matcher.by_description(work)
        if way < 0 and text in matcher:
            return *matcher.by_name(text), _NO_MARKS
        way = _WITHOUT_DOI if way < 0 and not work.dois else way
        return column, way, array("I", map(_hashed, works.marks(work))).tobytes()

    citing = [matcher.by_name(name)[0] for name in edges.citing]
    entries, columns, ways, texts = array("i"), array("i"), array("b"), {}
    marks = bytearray()
    with reading.bar("matching", iterable=edges.each(), unit="link") as links:
        for at, (entry, text, in_words) in enumerate(links):
            column, way, own_marks = find(text, in_words)
            if column == citing[entry] and way in (BY_CITATION, BY_TITLE):
                column, way = -1, AMBIGUOUS  # It cites its own earlier version or supplement.
            entries.append(entry)
            columns.append(column)
            ways.append(way)
            if edges.are_references:
                marks += own_marks
            if way >= 0 and edges.are_references:
                texts[at] = text
    for at in _doubted(edges, entries, columns, ways, texts, matcher):
        columns[at], ways[at] = -1, AMBIGUOUS
    rows = np.array([row if row < size else -1 for row in citing], dtype=np.int32)[entries]
    table = np.frombuffer(marks, dtype=np.uint32).reshape(-1, len(_NO_MARKS) // 4)
    arrays = np.array(columns), np.array(ways), table
    found = Resolved(edges, matcher.ids, rows, *arrays, texts, [])
    if outside_targets is not None:
        _add_outside(found, outside_targets, reading.ids_only)
    if not found.matched.any() and not edges.are_references:
        raise CitetopicsError(
            f"{edges.place(0)}: no link joins two known ids, starting with {edges.citing[0]!r} to "
            f"{edges.cited[0]!r}: use the ids of the documents, such as {matcher.ids[0]!r}, or "
            "like= if they cite a corpus that was read before"
        )
    return found


def _hashed(mark: str) -> int:
    return zlib.crc32(mark.encode())


def _doubted(
    edges: Edges,
    entries: Sequence[int],
    columns: Sequence[int],
    ways: Sequence[int],
    texts: dict[int, str],
    matcher: Matcher,
) -> list[int]:
    """The references that name only an author's volume, where that author has two works in it.
    Another DOI shows this, and so does a list that has the same such reference twice."""
    cited = ((at, styles.parse(text)) for at, text in texts.items() if ways[at] == BY_CITATION)
    vague = [at for at, work in cited if matching.is_vague(work) and not work.second_author]
    with_siblings = set(matcher.with_siblings)
    for (entry, column, text), times in Counter(
        (entries[at], columns[at], texts[at]) for at in vague
    ).items():
        lists = (one.split() for one in edges.cited[entry] if isinstance(one, styles.Citations))
        if times > 1 and column not in with_siblings and any(one.count(text) > 1 for one in lists):
            with_siblings.add(column)
    return [at for at in vague if columns[at] in with_siblings]


def _add_outside(found: Resolved, least: int, ids_only: bool) -> None:
    # A reference that fits two documents is unmatched, but no outside work.
    unknown = (found.rows >= 0) & (found.ways < 0)
    if ids_only:
        unknown &= found.ways != _WITHOUT_DOI

    def references(among: np.ndarray = unknown) -> Iterator[outside.Reference]:
        return (link[1:] for link in compress(found.edges.each(), among))

    places, found.outside = outside.often_cited(
        references, found.rows[unknown], least, set(found.targets)
    )
    found.columns[unknown] = np.where(places < 0, -1, len(found.targets) + places)
    kept = unknown & (found.columns >= 0)
    found.ways[kept] = _OUTSIDE
    found.targets = [*found.targets, *(target.id for target in found.outside)]
    if found.edges.are_references:
        texts = (text for text, _ in references(kept))
        found.texts.update(zip(np.flatnonzero(kept).tolist(), texts, strict=True))


def account(
    found: Resolved, links: sparse.csr_array, matcher: Matcher, notes: list[str]
) -> dict[str, int]:
    """Also adds a note on whatever was irregular."""
    matched, edges = found.matched, found.edges
    unnamed, ambiguous = found.ways == _WITHOUT_DOI, found.ways == AMBIGUOUS
    dangling = ~matched & ~unnamed
    repeated = int(matched.sum() - links.nnz)
    by_way = np.bincount(found.ways[matched], minlength=AMBIGUOUS)[:AMBIGUOUS]
    numbers = dangling.sum(), unnamed.sum(), repeated, len(found.outside), ambiguous.sum(), *by_way
    said, left_out = [], ~matched
    if left_out.any():
        fate = "matching no document" if edges.are_references else "dangling"
        said.append(f"{left_out.sum():,} {fate} and left out (such as {found.example(left_out)})")
    if repeated:
        said.append(f"{repeated:,} repeated and counted once")
    if to_itself := np.count_nonzero(links.diagonal()):
        said.append(f"{to_itself:,} from a document to itself and kept")
    if said:
        unit = "references" if edges.are_references else "links"
        note = f"{edges.name}: of {len(matched):,} {unit}, {', '.join(said)}"
        if ambiguous.any():
            note += f"; {ambiguous.sum():,} of those left out are ambiguous"
        if not found.outside and ((found.rows >= 0) & left_out).sum() > matched.sum():
            note += "; the outside_targets option keeps often-cited works from outside the file"
        notes.append(note)
    if edges.are_references and len(matched) and not by_way.any():
        notes.append(
            f"{edges.name}: no reference matches a document, because {_why_none(found, matcher)}"
        )
    return dict(zip(ACCOUNT, map(int, numbers), strict=True))


def _why_none(found: Resolved, matcher: Matcher) -> str:
    sample = list(islice(found.edges.each(), 1000))
    if (found.ways == AMBIGUOUS).any():
        return "those that fit one fit another too, or their own: see the corpus's matches"
    if not sample[0][2]:
        return (
            f"they are read as ids, such as {sample[0][1][:60]!r}, and the documents have other "
            f"ids, such as {matcher.ids[0]!r}: check the id column, or export the cited works too"
        )
    if matcher.ids_only:
        return "none gives a document's id or DOI: leave out ids_only to match by author and title"
    cited = [styles.parse(text) for _, text, _ in sample]
    if sum(bool(work.year or work.dois) for work in cited) < len(cited) / 2:
        unread = next(link[1] for link, work in zip(sample, cited, strict=True) if not work.year)
        return (
            f"they are in no known style, such as {unread[:80]!r}: "
            "use the export as the database wrote it"
        )
    needed = ["year", *(["title"] if any(work.title for work in cited) else ["volume", "page"])]
    known = [work for described in matcher.works for work in described]
    if lacking := [f for f in ("author", *needed) if not any(getattr(w, f) for w in known)]:
        return f"the documents have no {' or '.join(lacking)} to match by: export the full records"
    return "the documents do not cite one another: export more, or set the outside_targets option"
