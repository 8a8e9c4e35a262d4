"""Take out of an abstract what its author did not write: markup, placeholders and notices.

Saved fits name this, with `notices.py`, as cleaning rule 2. The first rule uses `without_markup`
too, so what that gives must not change.
"""

import html
import re
from collections.abc import Sequence

from citetopics.readers import hints, notices

_ENTITY = re.compile(r"&#?\w{1,31};")
#: Some databases escape what was escaped already, many times over.
_ESCAPED_AGAIN = re.compile("&(?:amp;)+", re.IGNORECASE)
_TAG = re.compile(
    r"""<(/?)([a-z][\w.-]*(?::[a-z][\w.-]*)?)(?:\s+[\w:.-]+\s*=\s*(?:"[^"<]*"|'[^'<]*'|[^\s<>]+))*+"""
    r"\s*(/?)>",
    re.IGNORECASE,
)
#: These may stand within a word, as in CO<sub>2</sub>. Any other tag parts words.
_INLINE = re.compile("i|b|u|em|strong|italic|bold|underline|sub|sup|inf|sc|scp|small|span")
_HEADING = re.compile(r"<([\w:]+)>\s*(?:abstract|summary)[.:]?\s*</\1>", re.IGNORECASE)
#: Some publishers wrap each formula in a whole LaTeX document.
_PREAMBLE = re.compile(r"\\documentclass.{0,600}?\\begin\{document\}|\\end\{document\}", re.DOTALL)
_COMMENT = re.compile(r"<!--.{0,2000}?-->|<\?.{0,200}?\?>|<!\[CDATA\[|\]\]>", re.DOTALL)
#: A formula's source, which repeats what its MathML says.
_FORMULA = re.compile(r"<((?:mml:)?annotation)\b[^<>]*>[^<]*</\1>")
#: Tags whose partners were lost when the abstract was cut short.
_UNCLOSED = re.compile(
    r"<(?:italic|bold|su[bp]|inf|em|strong|span|div|h[1-6]|li|ul|sec|title|font|img|a(?= href))"
    r"(?: [\w:-]+=[^<>]{0,300})?>",
    re.IGNORECASE,
)
_OTHER_SPACES = "\N{NO-BREAK SPACE}\N{NARROW NO-BREAK SPACE}\N{THIN SPACE}"
_LATEX_ACCENT = re.compile(r"""\\(['"`^~])\{?\\?([A-Za-z])\}?""")
_ACCENTS = dict(zip("'\"`^~", "\u0301\u0308\u0300\u0302\u0303", strict=True))
#: A command goes and its argument stays, unless that is a key. \nThe is an escaped line break.
_LATEX = re.compile(
    r"\\(?:cite[a-z]*|(?:eq)?ref|label|begin|end|color|usepackage)\{[^{}]{0,200}\}"
    r"|\\[nrt](?![a-z])|\\[A-Za-z][a-z]*"
)
#: Web of Science parts an entity from its ampersand, as in & DEG; and & nbsp;.
_BROKEN_ENTITY = re.compile(r"& (#?\w{2,8});")
#: It also spells out each symbol that ASCII lacks, and other hosts put such names in brackets.
_SYMBOLS = {
    "center dot": "·",
    "centre dot": "·",
    "middle dot": "·",
    "vertical bar": "|",
    "broken vertical bar": "|",
    "less than or equal to": "≤",
    "greater than or equal to": "≥",
    "approximate to": "≈",
    "plus-or-minus": "±",
    "plus or minus": "±",
    "right arrow": "→",
    "left arrow": "←",
    "double dagger": "‡",
    "circle times": "⊗",
    "circle plus": "⊕",
    "circle dot": "⊙",
    "long dash": "—",
    "registered trademark": "®",
}
_SYMBOL_NAME = "|".join(name.replace(" ", r"\s") for name in _SYMBOLS)
#: Each can be plain English too, so it must be in brackets or beside a number or a formula.
_SPELLED = re.compile(
    rf"[\[<]({_SYMBOL_NAME})[\]>]|(?<=[\d)(])\s?({_SYMBOL_NAME})\b"
    rf"|\b({_SYMBOL_NAME})(?=\s?[-\d(),]|\s(?-i:[a-zA-Z]{{1,3}}[-(\d]|[A-Z]\w?[A-Z\d]|[a-zA-Z]\b))"
    r"|\bcenter\sdot(?:\scenter\sdot)+|(?<=\))\s?over[ -](?:bar|tilde|cap|dot|arrow)\b"
    r"|(?<=\d)\s?degrees(?=\s?[CFNSEW]\b)|(?<=\d)\s?parts\sper\sthousand|\bsimilar\sto(?=\s\d)"
    r"|(?<=\d)\smu\s(?:mol|atm|pa|[a-z])\b|\((?:sic|tm)\)",
    re.IGNORECASE,
)
_SPELLED_HINTS = (
    *(" dot", " bar", "equal to", "approximate to", "minus", "arrow", "dagger", "circle ", " dash"),
    *("trademark", "over-", "over tilde", "over cap", "degrees", "thousand", "similar to", " mu "),
    *("(sic)", "(tm)"),
)
#: What a database writes where it leaves something out, or to say whose the abstract is.
_MARKER = re.compile(
    r"[\[(](?=[a-z][a-z ]{3})"
    r"(?:(?:graphics?|graphical|email\sprotected|abstract(?: truncated[^\[\]()]{0,30})?"
    r"|(?:figure|formula|equation|image|table|display)s?:? "
    r"(?:presented|omitted|(?:not available: )?see (?:full ?)?text)"
    r"|(?:abstract from|extracted from|abstract shortened by|abstract adapted from) [^\[\]()]{1,40}"
    r"|(?:publication|publisher|periodical|journal|authors?'?s?'?) abstract|as provided"
    r"|contains \d+ (?:table|figure|reference|(?:foot|end)?note)[^\[\]()]{0,60}"
    r"|(?:article )?in (?:chinese|french|german|japanese|portuguese|russian|spanish)"
    r"|author'?s transl|standards-track)\.?[\])]"
    r"|(?-i:English|French|German|Spanish|Portuguese|Russian|Turkish|Chinese)\)(?=\s*(?:\[|$)))",
    re.IGNORECASE,
)
#: Lens and others sometimes give a publisher's whole page for the abstract, with its links' labels.
#: An author may name the same databases, so they go only where something shows it to be a page.
_PAGE_SIGNS = re.compile(
    r"Search for more papers by this author|(?:Science®|Crossref,? ?|\(\d+\) )Google Scholar"
    r"|\. Link [A-Z]\w+, [A-Z]\."
)
_LINK_LABELS = re.compile(
    r"Search for more papers by this author|Google Scholar|Web of Science®|Cross[Rr]ef|PubMed"
    r"|Medline|Scopus \(\d+\)|(?:Abstract |Summary )?Full Text(?: PDF)?|Wiley Online Library"
    r"|View in Article|Corresponding Author|(?:Open|Free) Access|Download (?:PDF|Citations?)"
    r"|Link(?<=\. Link)(?=[ ,|]+[A-Z])"
)
_SHORTEST_PAGE = 3000
_BARE_MARKERS = ("ABSTRACT FROM AUTHOR", "ABSTRACT FROM PUBLISHER", "Summary form only given")
_LABEL = (
    r"(?:abstract|summary|background|introduction|context|importance|rationale|motivation"
    r"|objectives?|aims?|purpose|hypothesis|(?:study |research )?design|settings?|participants"
    r"|patients|subjects|materials?|methods?|methodology|approach|interventions?|measurements"
    r"|(?:main |primary )?outcomes?(?: measures?)?|(?:main |key |recent )?(?:results?|findings)"
    r"|discussion|interpretation|(?:authors' )?conclusions?|(?:research )?limitations|originality"
    r"|(?:practical |social )?implications|(?:clinical )?(?:significance|relevance|importance)"
    r"|value|data (?:sources|synthesis|extraction)|purpose of review|case presentation|key ?words"
    r"|graphical abstract|(?:clinical )?trial registration(?: number)?|level of evidence"
    r"|resum[eo]n?|résumé|objetivos?|objectifs?|m[ée]todos?|méthodes?|metodolog[íi]a|resultados"
    r"|résultats|conclusi[óo]n(?:es)?|conclus(?:ão|ões)|introducci[óo]n|introdução|zusammenfassung"
    r"|hintergrund|ziel|methoden?|ergebnisse|schlussfolgerung(?:en)?|аннотация|цель|методы"
    r"|результаты|выводы|заключение|введение|постановка проблемы|практическая значимость)"
)
_LABELS = rf"(?i:{_LABEL}(?:(?: and | & | y | e | ?/ ?|, ){_LABEL}){{0,3}})"
#: The headings of a structured abstract. Without a colon, a capital must start the next sentence.
#: Passing over the usual openings of a sentence halves the time.
_SECTION = re.compile(
    rf"([.!?)\]]\s*+)(?=[A-ZА-Я])(?!Th|We |In |A |Ho){_LABELS}"  # noqa: RUF001
    r"(?:\s?:|\s[-\u2013\u2014](?=\s)|\.?\s*(?=[A-ZА-Я](?:[a-zа-я]|\s[a-z])))"  # noqa: RUF001
)
_MISSING = re.compile(r"N/?A|NULL|NAN|(?-i:None)|#N/A|<NA>", re.IGNORECASE)
_NO_ABSTRACT = re.compile(
    r"\W*(?:(?:this \w+ (?:has|does not have) )?(?:no|an) abstract(?: is)?(?: available| provided"
    r"| received| found)?(?: for this \w+)?|(?:abstract )?(?:not |un)(?:available|provided)"
    r"|an abstract is not available for this content.*|click to increase image size.*"
    r"|international audience|sin resumen|sem resumo|null|nan|n/?a|none)\W*",
    re.IGNORECASE,
)
#: A plain table is cleaned if this many texts need it, and this share of those looked at.
_SEVERAL, _SHARE, _SAMPLE = 3, 0.02, 300


def is_missing(cell: str) -> bool:
    """Whether it is how R, pandas or a database writes an empty cell."""
    return _MISSING.fullmatch(cell) is not None


def without_markup(text: str) -> str:
    """A tag goes if it is closed or has a namespace, so the signs of `a<b and c>d` stay."""
    if "&" in text:
        text = _ENTITY.sub(_character, _ESCAPED_AGAIN.sub("&", text))
    if "<" not in text:
        return text
    closed = {tag[2].lower() for tag in _TAG.finditer(text) if tag[1] or tag[3] or ":" in tag[2]}
    closed |= {"p", "br"}

    def replacement(tag: re.Match[str]) -> str:
        if (name := tag[2].lower()) not in closed:
            return tag[0]
        return "" if _INLINE.fullmatch(name.rpartition(":")[2]) else " "

    return " ".join(_TAG.sub(replacement, _HEADING.sub(" ", text)).split())


def _character(entity: re.Match[str]) -> str:
    # bibliometrix writes everything in upper case, and `unescape` alone reads &notes; as ¬es;.
    found = (html.unescape(spelling) for spelling in (entity[0], entity[0].lower()))
    return next((one for one in found if len(one) <= 2), entity[0])


def plain(text: str) -> str:
    """Without markup of any kind, spelled-out symbols or markers."""
    if "& " in text:
        text = _BROKEN_ENTITY.sub(_mended_entity, text)
    if "<" in text:
        text = _FORMULA.sub(" ", text)
    text = without_markup(text)
    for space in () if text.isascii() else _OTHER_SPACES:
        text = text.replace(space, " ")
    if "<" in text:
        text = _UNCLOSED.sub(" ", _COMMENT.sub(" ", text))
    if "\\" in text:
        text = _LATEX_ACCENT.sub(lambda one: one[2] + _ACCENTS[one[1]], _PREAMBLE.sub(" ", text))
        text = _LATEX.sub(" ", text)
    if places := hints.places(text, _SPELLED_HINTS):
        text = _with_symbols(text, places)
    if "[" in text or "(" in text:
        text = _MARKER.sub(" ", text)
    return text.strip()


def _mended_entity(entity: re.Match[str]) -> str:
    whole = f"&#{entity[1]};" if re.fullmatch(r"x[\dA-F]+", entity[1]) else f"&{entity[1]};"
    character = without_markup(whole)
    return entity[0] if character == whole else character


def _with_symbols(text: str, places: list[int]) -> str:
    parts, done = [], 0
    for found in hints.matches(_SPELLED, text, places):
        parts += [text[done : found.start()], _symbol(found)]
        done = found.end()
    return "".join([*parts, text[done:]])


def _symbol(spelled: re.Match[str]) -> str:
    name = spelled[1] or spelled[2] or spelled[3] or ""
    return f" {_SYMBOLS.get(' '.join(name.lower().split()), '')} "


def clean_abstract(text: str) -> str:
    return finished(with_notices(text))


def with_notices(text: str) -> str:
    """The first half of `clean_abstract`, after which repeated notices can be looked for."""
    text = plain(text)
    if len(text) > _SHORTEST_PAGE and _PAGE_SIGNS.search(text):
        text = _LINK_LABELS.sub(" ", text)
    for marker in _BARE_MARKERS:
        text = text.replace(marker, "")
    return text


def finished(text: str) -> str:
    """The second half."""
    text = notices.remove(text).strip()
    if len(text) < 250 and _NO_ABSTRACT.fullmatch(text):
        return ""
    if not text.isupper() or ":" in text:
        # The full stop lets the first heading be found as the others are, and twice over
        # for "Abstract Background".
        text = _SECTION.sub(r"\1", f".{text}")
        if heading := _SECTION.match(text):
            return text[heading.end() :].strip()
        return text[1:].strip()
    return text


def is_needed(texts: Sequence[str]) -> bool:
    """Whether a plain table's texts came from a database, as its notices and tags show."""
    sample = texts[:: 1 + len(texts) // _SAMPLE]
    marked = sum(
        len(text) < 10_000
        and (
            notices.remove(text.strip()) != text.strip()
            or ("</" in text and bool(_TAG.search(text)))
        )
        for text in sample
    )
    return marked >= max(_SEVERAL, _SHARE * len(sample))
