"""The words of a text in LaTeX. A command goes, and what it encloses stays.

pylatexenc knows the symbols and accents. Its parser is not used: it drops the argument of any
command that it has no rule for, and fails on a fragment, which an abstract often is.
"""

import re
from functools import cache, lru_cache
from typing import Any

_ARGUMENT = r"(?:\[[^\[\]]{0,200}\])?\{[^{}]*+\}"
#: The first argument of these is an address, a name or a length.
_NOT_TEXT = (
    "href|hyperlink|url|doi|cite[a-z]*|(?:paren|text|auto|foot)cite|(?:eq|auto|page|[Cc])?ref|label|"
    "(?:text)?color|colorbox|[hv]space|begin|end|includegraphics|input|raisebox|fontfamily|"
    "selectlanguage|foreignlanguage"
)
_TOKEN = re.compile(
    rf"\\(?:{_NOT_TEXT})\*?\s?{_ARGUMENT}"
    r"|(?P<accent>\\(?:[`'^\"~=.]|[bcdHkruv](?![A-Za-z])) ?"
    r"(?:\{(?:\\[ij]|\w)?\}|\\[ij](?![A-Za-z]) ?|\w))"
    r"|\\(?P<name>[A-Za-z]++|.)(?P<space> ?)"
    r"|[{}$~]|---?|``|''",
    re.DOTALL,
)
_MARKS = {"~": " ", "--": "\u2013", "---": "\u2014", "``": "\u201c", "''": "\u201d"}
#: The commands that pylatexenc has no plain rule for.
_OWN = {
    **dict.fromkeys(("\\", "par", "newline", "linebreak", "item"), " "),
    **{name: name for name in ("%", "TeX", "LaTeX", "BibTeX")},
    **{"textless": "<", "lt": "<", "textgreater": ">", "gt": ">", "textbar": "|", "slash": "/"},
    **{"textbraceleft": "{", "textbraceright": "}", "textunderscore": "_", "textquotedbl": '"'},
    **{"textpercent": "%", "textampersand": "&", "copyright": "©"},
}


def plain(text: str) -> str:
    """A bare %, & or # is text, as in an export. So are ~ and $ where there is no command."""
    if "\\" not in text:
        return " ".join(text.replace("{", "").replace("}", "").split())
    return " ".join(_TOKEN.sub(_replacement, " ".join(text.split())).split())


def _replacement(token: re.Match[str]) -> str:
    if token["accent"]:
        return _accented(token["accent"])
    if not token["name"]:
        return _MARKS.get(token[0], "")
    symbol = _symbol(token["name"])
    # The space in `Stra\ss e` only ends the command. In `\alpha decay` it is meant.
    is_letter = (
        len(token["name"]) <= 2 and symbol.isalpha() and symbol < "\u0370" and not symbol.isascii()
    )
    return symbol if is_letter else symbol + token["space"]


@lru_cache(2**12)
def _accented(command: str) -> str:
    return str(_converter().latex_to_text(command))


@lru_cache(2**12)
def _symbol(name: str) -> str:
    if name in _OWN:
        return _OWN[name]
    rule = _converter().latex_context.get_macro_spec(name)
    text = getattr(rule, "simplify_repl", None)
    # A rule with % takes arguments, and one in <> names what it leaves out.
    is_symbol = isinstance(text, str) and "%" not in text and not re.search("<.+>", text)
    return str(text) if is_symbol and name != "today" else ""


@cache
def _converter() -> Any:
    from pylatexenc.latex2text import LatexNodes2Text

    return LatexNodes2Text()
