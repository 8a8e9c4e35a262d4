"""From a run of text between spaces to its tokens: words as they are written, and three marks.

Saved fits name this as word rule 2, so a change to what it gives needs a new number.
"""

import re
import unicodedata
from functools import cache

#: The end of a sentence, a number, and other punctuation. No phrase reaches across any of them.
END, NUMBER, GAP = ".", "0", ""

#: Those that would pass for words. After a number, they are left out with it.
UNITS = frozenset(
    "cm db dl ev ft gb ha hr hz kb kg kj km kv kw lb mb mg mj ml mm ms mv mw ng nm ns pg th yr "  # noqa: SIM905
    "cm2 cm3 km2 m2 m3 mm2 μa μg μl μm μs μw".split()
)
_SUFFIX = re.compile(
    rf"{'|'.join(sorted(UNITS))}|[kmgt](?:hz|pa|bps|wh)|m?ah|mol|min|days?|years?|st|nd|rd|th|[ap]m"
)
#: The -1 of kg-1 is an exponent, and that of IL-1 is part of a name.
_WITH_EXPONENT = re.compile(rf"(?:{_SUFFIX.pattern}|[dghklms]|week|month|plant)-[123]")
#: A numeral and one letter is nearly always a quantity, as in 5V. These are the usual names.
_NUMBERED_NAME = re.compile("[1-6][dDgG]|1[68][sS]|1H|1[34]C|15N|18[FO]|[48]K")
#: Alone, these would be words without a meaning. In CO-induced, the capitals mark a term.
_PREFIX = "[Nn]on|NON|[Ww]i|[Rr]e|[Dd]e|[Uu]n|[Ee]x|bi|co|Co(?=-(?:[ac]|o[cp]))"
_NUMERALS_FIRST = re.compile(r"\d{1,3}([A-Z][^\W_]+)")
_PLAIN_NUMBER = re.compile(r"(\(?)\d+(?:[.,]\d+)*([%),.;]*)")
_ADDRESS = re.compile(
    r"(?:https?://|ftp://|www\.|doi\.org/|doi:|(?<![\w.])10\.\d{4,9}/).*|^[\w.+(<-]+@[\w-]+\.\w.*",
    re.IGNORECASE,
)
_CONTRACTION = re.compile(r"(?<!\w)\w+n['\u2019]t\b|(?<=\w)['\u2019](?:ll|ve|re)\b", re.IGNORECASE)
_RESPELLED = re.compile(r"(?<![\w.-])[1-4]-D\b|\bwell-being\b", re.IGNORECASE)
_ONE_SPELLING = [
    *(("\N{SOFT HYPHEN}", ""), ("İ", "I"), ("™", " ")),
    *((dash, "-") for dash in "\u2010\u2011\u2013"),
]
_ENDS = frozenset(".!?:;[]|。؟।")
_CLOSING = {sign: END if sign in _ENDS else GAP for sign in '.,:;?)"'}


def normalised(word: str) -> str:
    """As a word of the user's is compared with those of a text."""
    return unicodedata.normalize("NFKC", word).replace("\N{SOFT HYPHEN}", "").lower()


@cache
def inner_characters() -> str:
    """For a character class: what may follow the first letter of a word."""
    # \w lacks combining marks, and would cut a Hindi or Tamil word at every vowel.
    marks = "".join(c for c in map(chr, range(0xFE00)) if unicodedata.category(c)[0] == "M")
    # Scripts above U+FFFF go in as one range: listing their marks makes `re` many times slower.
    return rf"\w\u200c\u200d{marks}\U00010000-\U0001efff"


@cache
def _pattern(has_marks: bool) -> re.Pattern[str]:
    letter, inner = r"[^\W\d]", f"[{inner_characters()}]" if has_marks else r"\w"
    return re.compile(
        rf"""
        ( (?:[A-Z]\.){{1,5}} [A-Z](?!\w) \.? )                     # U.S.
        | ( C(?:\+\+|\#)(?!\w)
          | (?:(?:{letter}|{_PREFIX})-(?={letter}{{2}}))?          # X-ray
            {letter} (?:{inner}|\ufffd++(?={letter}))*+            # even with a letter lost
            (?:-\d{{1,3}}+{letter}{{0,2}}+(?![\w%]|[.,]\d))?       # IL-6
            (?:(?<=\d)\.\d(?!\w))? )                               # PM2.5
        | ( \d (?:\w|[.,]\d)*+ )
        | (\S)
        """,
        re.VERBOSE,
    )


def tokens(piece: str) -> list[str]:
    if not piece.isascii():
        for unusual, usual in _ONE_SPELLING:
            piece = piece.replace(unusual, usual)
        # NFKC gives an accented letter one spelling, and undoes the ligatures of text from PDFs.
        piece = unicodedata.normalize("NFKC", piece)
    if piece.isalpha():
        return [piece]
    if (word := piece[:-1]).isalpha() and piece[-1] in _CLOSING:
        return [word, _CLOSING[piece[-1]]]
    if plain := _PLAIN_NUMBER.fullmatch(piece):
        return [GAP] * len(plain[1]) + [NUMBER] + [_CLOSING.get(sign, GAP) for sign in plain[2]]
    return _tokens_of_mixed(piece)


def _tokens_of_mixed(piece: str) -> list[str]:
    if "/" in piece or "." in piece[:-1]:
        piece = _ADDRESS.sub(".", piece)
    if "'" in piece or "\u2019" in piece:
        piece = _CONTRACTION.sub("'", piece)
    if "-" in piece:
        piece = _RESPELLED.sub(lambda found: found[0].replace("-", ""), piece)
    has_marks = not piece.isascii() and any(unicodedata.category(c)[0] in "MC" for c in piece)
    found = []
    for initials, word, number, sign in _pattern(has_marks).findall(piece.replace("_", ",")):
        if word:
            is_unit = "-" in word and _WITH_EXPONENT.fullmatch(word.lower())
            found.append(NUMBER if is_unit else word)
        elif number:
            found.append(number if _is_name(number) else NUMBER)
        elif initials:
            found.append(initials.replace(".", ""))
        elif sign != "-" or piece == sign:  # The halves of cross-validation may form a phrase.
            found.append(END if sign in _ENDS or piece in "/=" else GAP)
    return found


def _is_name(number: str) -> bool:
    """5G and 3GPP, but neither 1990s nor 10MHz."""
    if _NUMBERED_NAME.fullmatch(number):
        return True
    letters = _NUMERALS_FIRST.fullmatch(number)
    return letters is not None and not (
        letters[1][1:].isdigit() or _SUFFIX.fullmatch(letters[1].lower())
    )
