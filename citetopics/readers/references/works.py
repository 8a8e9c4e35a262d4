"""What identifies a work, and when two spellings of an author, a source or a title agree."""

import re
import string
import unicodedata
from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple
from urllib.parse import unquote

import pandas as pd

from citetopics.readers import cleaning, tables
from citetopics.readers.databases import key

_DOI = re.compile(r"(?:https?://(?:dx\.)?doi\.org/|doi:\s*)?(10\.[0-9.]+/.+)", re.IGNORECASE)
#: In an address only after doi.org, or a library's proxy for it: a publisher's may go on.
_DOI_WITHIN = re.compile(r"(?:^|[\s:]|doi[.-]org[^/\s]{0,80}/)(10\.[0-9]{4,9}/\S+)", re.IGNORECASE)
_ACCENTS = re.compile("[\u0300-\u036f]+")
_OTHER_MARKS = re.compile(r"[^\w\0-\x7f]+")
_LETTERS = {"ø": "o", "ł": "l", "đ": "d", "æ": "ae", "œ": "oe", "\u0131": "i"}
_UNDECOMPOSED = re.compile(f"[{''.join(_LETTERS)}]")
_MARKS = (string.punctuation + string.whitespace).replace(",", "").encode()
_WORD = re.compile(r"[^\W_]+")
_NUMBER = re.compile(r"\s*([a-z]{0,4})0*([0-9]+(?:[a-z][0-9]+)?)", re.IGNORECASE)
_INITIALS = re.compile(r"(?:[^\W\d_]\.-?)+[^\W\d_]?|[^\W\d_](?:-?[^\W\d_]){0,2}")
_PARTICLE = re.compile("al|d[aeiou]|de[lnr]|della|dos|el|l[ae]|te[nr]|v[ao]n")
_SMALL_WORDS = {"and", "de", "der", "des", "et", "for", "fur", "in", "of", "on", "the", "to", "und"}
_SUBTITLE = re.compile(r":| - | \(")
_PLACE = re.compile(r"-[A-Z]+$")  # as in SUSTAINABILITY-BASEL
_NOTICE = re.compile(
    r"^\W*(?:(?:author |publisher )?correction(?: to\b|:)|errat(?:um|a)|corrigendum|addendum"
    r"|retraction(?: note| of|:)|(?:reply|response) to\b|comments? on\b)|\(vol [0-9]+, pg ",
    re.IGNORECASE,
)
_CACHED = 2**17
#: With so many letters, a title and a year identify a work even without its author.
LONG_TITLE = 25


class Work(NamedTuple):
    """As a record or a reference describes it. What is not known is empty."""

    author: str = ""  #: the first
    year: int = 0
    source: str = ""
    volume: str = ""
    page: str = ""  #: the first
    #: In a reference, the text from the title on, since nothing marks where a title ends.
    title: str = ""
    dois: tuple[str, ...] = ()
    id: str = ""
    short_source: str = ""
    article_number: str = ""
    second_author: str = ""


class Name(NamedTuple):
    surnames: tuple[bytes, ...]  #: each spelling by which it may be cited, the fullest first
    initials: str
    #: In their place where it is not clear which part is the surname, as in `Wang Wei`.
    parts: tuple[str, ...] = ()


def works_of(titles: Sequence[str] | None, metadata: pd.DataFrame) -> Iterator[Work]:
    """Of documents, from whichever columns their metadata has."""
    # The common field `source` comes before a database's own `Source`, whichever file came first.
    in_order = sorted(metadata.columns, key=lambda header: not header.islower())
    headers = {key(header): header for header in reversed(in_order)}
    fields = ("authors", "year", "source", "volume", "page", "doi", "shortsource", "articlenumber")
    blank = [""] * len(metadata)
    columns = [map(_text, metadata[headers[f]]) if f in headers else blank for f in fields]
    for title, authors, year, source, volume, page, doi, short, article in zip(
        titles or blank, *columns, strict=True
    ):
        first, second, *_ = *re.split("[;|]", authors, maxsplit=2), ""
        yield Work(
            first.strip(),
            int(year) if year.isdecimal() and len(year) == 4 else 0,
            source,
            number(volume),
            number(page),
            cleaning.without_markup(title),
            (bare,) if (bare := bare_doi(doi)) else (),
            short_source=short,
            article_number=number(article),
            second_author=second.strip(),
        )


def _text(value: object) -> str:
    return "; ".join(map(str, value)) if isinstance(value, list) else tables.as_text(value)


def bare_doi(text: str) -> str:
    """In lower case, without an address before it; empty if the text is no DOI."""
    found = _DOI.fullmatch(text)
    return found[1].lower().replace("\u2013", "-").rstrip(".") if found else ""


def own_doi(cell: str) -> str:
    """As a record spells it; empty if it has none. Beside its book's, a chapter's is the longer."""
    if " " not in cell and _DOI.fullmatch(cell):
        return cell
    found = [doi.rstrip(".,;") for doi in _DOI_WITHIN.findall(unquote(cell))]
    longer = (doi for doi in found[1:] if doi.lower().startswith(found[0].lower()))
    return next(longer, found[0] if found else "")


def number(text: str) -> str:
    """One spelling of a volume or a first page: `S0123-9` is `s123`, and `07B909` is `7b909`."""
    if not text or (text.isdecimal() and text[0] != "0"):
        return text
    found = _NUMBER.match(text)
    return found[1].lower() + found[2] if found else ""


def _folded(text: str) -> str:
    if text.isascii():
        return text.lower()
    plain = _ACCENTS.sub("", unicodedata.normalize("NFKD", text)).casefold()
    return _OTHER_MARKS.sub(" ", _UNDECOMPOSED.sub(lambda found: _LETTERS[found[0]], plain))


def letters(text: str) -> bytes:
    """Only the letters and numerals, without case or accents."""
    return b"".join(letters_between_commas(text))


def words(text: str) -> list[str]:
    """Without case, accents, or words such as `of`."""
    return [word for word in _WORD.findall(_folded(text)) if word not in _SMALL_WORDS]


def letters_between_commas(text: str) -> list[bytes]:
    plain = _folded(text).replace("&", "and").encode(errors="replace")
    return plain.translate(None, _MARKS).split(b",")


@lru_cache(_CACHED)
def name_of(author: str) -> Name:
    """Of `van Eck, Nees J.`, `VANECK NJ`, `van Eck N.J., Other A.` or `Nees van Eck`."""
    first, _, given = author.partition(",")
    parts = first.split()
    initials = ""
    while len(parts) > 1 and parts[-1].isupper() and _INITIALS.fullmatch(parts[-1]):
        if given.strip() and first.isupper() and len(parts[-1]) > 1 and "." not in parts[-1]:
            break  # VAN ECK, NJ
        initials = parts.pop() + initials
        if first.isupper() and "." not in initials:
            break  # VAN ECK NJ
    if not initials:
        names = given.partition(",")[0].replace(".", " ").replace("-", " ").split()
        initials = "".join(one if one.isupper() and len(one) < 4 else one[0] for one in names)
    whole = [word for word in _WORD.findall(_folded(" ".join(parts))) if len(word) > 1]
    if whole in (["anonymous"], ["no", "author", "name", "available"]):
        return Name((), "")
    spellings = ["".join(whole), *(word for word in whole[:6] if not _PARTICLE.fullmatch(word))]
    if not initials:  # `Nees van Eck` is cited as VANECK too.
        spellings += ["".join(whole[-2:]), "".join(whole[-3:])]
    surnames = tuple(dict.fromkeys(map(_surname, filter(None, spellings))))
    every = (word for word in _WORD.findall(_folded(first)) if not _PARTICLE.fullmatch(word))
    return Name(surnames, "".join(_WORD.findall(_folded(initials))), () if initials else (*every,))


def _surname(spelling: str) -> bytes:
    """Old references cut a surname at eight letters, and Müller is also Mueller."""
    return re.sub("(?<=[aou])e", "", spelling)[:8].encode()


def marks(work: Work) -> tuple[str, ...]:
    """Details that few other works share, of which a misspelled reference is likely to keep one.
    Each is empty if it is not known."""
    who = b"".join(name_of(work.author).surnames[:1]).decode(errors="ignore")
    page = work.page if work.page != "1" else ""
    start = letters(work.title[: 2 * LONG_TITLE])[:LONG_TITLE].decode(errors="ignore")
    return (
        f"{who} {work.year}" if who and work.year else "",
        f"{who} v{work.volume}" if who and work.volume else "",
        f"{who} p{page}" if who and page else "",
        f"v{work.volume} p{page}" if work.volume and page else "",
        start if len(start) == LONG_TITLE else "",
    )


def same_author(one: str, other: str) -> bool | None:
    """By surname. As below, None says that one of them is not known."""
    first, second = name_of(one).surnames, name_of(other).surnames
    return not set(first).isdisjoint(second) if first and second else None


def same_initials(one: str, other: str) -> bool | None:
    def initials(name: Name, by: Name) -> str:
        given = [part for part in name.parts if _surname(part) not in by.surnames]
        return name.initials or "".join(part[0] for part in given)

    first, second = initials(name_of(one), name_of(other)), initials(name_of(other), name_of(one))
    return first.startswith(second) or second.startswith(first) if first and second else None


def same(one: object, other: object) -> bool | None:
    return one == other if one and other else None


def venue(work: Work) -> str:
    return work.source or work.short_source


@lru_cache(_CACHED)
def source_words(source: str) -> tuple[str, ...]:
    main = _SUBTITLE.split(_PLACE.sub("", source), maxsplit=1)[0]
    return tuple(words(main)[:20])


@lru_cache(_CACHED)
def same_source(one: str, other: str) -> bool | None:
    """Either may be abbreviated: `J AM CHEM SOC` is `Journal of the American Chemical Society`."""
    first, second = source_words(one), source_words(other)
    if not first or not second:
        return None
    if len(first) > len(second):
        first, second = second, first
    rest = iter(second)
    found = sum(any(same_word(word, one) for one in rest) for word in first)
    # A long name may end in an acronym, such as USA. A short one differs by its last word.
    return found >= len(first) - (len(first) > 4) and 3 * found >= 2 * len(second)


def same_word(one: str, other: str) -> bool:
    return _shortens(one, other) or _shortens(other, one)


def _shortens(short: str, word: str) -> bool:
    """`natl` shortens `national`."""
    return word.startswith(short) or (short[-1] == word[-1] and word.startswith(short[:-1] or "?"))


def is_notice(title: str) -> bool:
    """A correction has the author, the source and nearly the title of what it corrects."""
    return _NOTICE.search(title) is not None


def title_share(title: str, text: str) -> float:
    """The share of a title's words that are in a text."""
    own = set(words(title))
    return len(own.intersection(_WORD.findall(_folded(text)))) / max(len(own), 1)


def title_overlap(one: str, other: str) -> float:
    """The share of the shorter title's words that the other has too."""
    return max(title_share(one, other), title_share(other, one))
