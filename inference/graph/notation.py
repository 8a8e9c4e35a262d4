"""Formulas that are written twice at once: as plain text, and as LaTeX."""

import re
from collections.abc import Sequence
from typing import NamedTuple

_GREEK = re.compile(
    "alpha|beta|gamma|delta|epsilon|zeta|eta|theta|kappa|lambda|mu|nu|xi|pi|rho|sigma|tau|phi|"
    "varphi|chi|psi|omega"
)
_SIGNS = {" * ": r"\,", " | ": r" \mid ", "∝": r"\propto", " || ": r" \,\|\, "}
_SIGNS |= {" @ ": r"\,", " >= ": r"\ge ", " <= ": r"\le ", " != ": r"\ne ", " == ": "="}
_SIGNS |= {f" {word} ": rf"\text{{ {word} }}" for word in ("mod", "and", "or", "//")}
_FUNCTIONS = {"exp": r"\exp", "log": r"\log", "digamma": r"\Psi"}


class Formula(NamedTuple):
    text: str
    latex: str


class Equations(str):
    """Text, which a notebook typesets. `latex` is the source of that."""

    latex: str

    @staticmethod
    def of(lines: Sequence[Formula]) -> "Equations":
        result = Equations("\n".join(line.text for line in lines))
        rows = " \\\\\n".join(f"& {line.latex}" for line in lines)
        result.latex = f"\\begin{{aligned}}\n{rows}\n\\end{{aligned}}"
        return result

    def __repr__(self) -> str:
        return str(self)

    def _repr_latex_(self) -> str:
        return f"$${self.latex}$$"


def words(text: str) -> Formula:
    # A name is the user's text. What would end the box or start a command is left out of LaTeX.
    pieces = re.sub(r"[\\{}$%#&^~<>]", " ", text).split("_")
    if re.fullmatch(r"[\d.]+", text):
        return Formula(text, text)
    return Formula(text, r"\_".join(rf"\text{{{piece}}}" for piece in pieces))


def _symbol(name: str) -> str:
    head, _, tail = name.partition("_")
    if _GREEK.fullmatch(head):
        sites = ",".join(map(_symbol, tail.split("_")))
        return rf"\{head}" + f"^{{({sites})}}" * bool(tail)
    return name if re.fullmatch(r"[a-zA-Z]'*|\d+", name) else words(name).latex


def _indices(text: str) -> str:
    """Such as "n in words: doc[n] = d"."""
    tokens = re.findall(r"\w+'*|[^\w\s]", text)
    signs = {"in": r"\in ", "is": r"\equiv ", "[": "_{", "]": "}", ":": r":\ "}
    balanced = text.count("[") == text.count("]")
    if not balanced:
        return words(text).latex
    return "".join(signs.get(t) or (t if t in ",=()" else f"{{{_symbol(t)}}}") for t in tokens)


def cell(name: str, *indices: str) -> Formula:
    if not indices:
        return Formula(name, _symbol(name))
    where = ", ".join(indices)
    return Formula(f"{name}[{where}]", f"{_symbol(name)}_{{{_indices(where)}}}")


def joined(sign: str, parts: Sequence[Formula]) -> Formula:
    return Formula(
        sign.join(p.text for p in parts), _SIGNS.get(sign, sign).join(p.latex for p in parts)
    )


def line(left: Formula, sign: str, right: Formula) -> Formula:
    return Formula(
        f"{left.text} {sign} {right.text}", f"{left.latex} {_SIGNS.get(sign, sign)} {right.latex}"
    )


def function(name: str, argument: Formula) -> Formula:
    latex = _FUNCTIONS.get(name) or words(name).latex
    return Formula(f"{name}({argument.text})", rf"{latex}\left({argument.latex}\right)")


def expected_log(argument: Formula) -> Formula:
    return Formula(f"E[log {argument.text}]", rf"\mathrm{{E}}[\log {argument.latex}]")


def over(operator: str, where: str, body: Formula) -> Formula:
    """A sum or a product."""
    return Formula(
        f"{operator}({where}) {body.text}", rf"\{operator}_{{{_indices(where)}}} {body.latex}"
    )


def power(base: Formula, exponent: float) -> Formula:
    return (
        base
        if exponent == 1
        else Formula(f"{base.text}^{exponent:g}", f"{{{base.latex}}}^{{{exponent:g}}}")
    )


def bracketed(inner: Formula) -> Formula:
    return Formula(f"({inner.text})", rf"\left({inner.latex}\right)")


def expectation(argument: Formula) -> Formula:
    return Formula(f"E[{argument.text}]", rf"\mathrm{{E}}[{argument.latex}]")


def raised(base: Formula, exponent: Formula) -> Formula:
    return Formula(f"{base.text}^{exponent.text}", f"{{{base.latex}}}^{{{exponent.latex}}}")


def indexed(whole: Formula, *indices: str) -> Formula:
    """As `cell`, of a formula."""
    if not indices:
        return whole
    where = ", ".join(indices)
    return Formula(f"{whole.text}[{where}]", f"{{{whole.latex}}}_{{{_indices(where)}}}")


def signed(sign: str, part: Formula) -> Formula:
    return Formula(f"{sign} {part.text}", f"{_SIGNS.get(sign, sign)} {part.latex}")


def continued(first: Formula, parts: Sequence[tuple[str, Formula]]) -> list[Formula]:
    """`first` equals these parts, a line each, with their signs between them."""
    (sign, part), *others = parts or [("+", words("0"))]
    lines = [line(first, "=", signed(sign, part) if sign == "-" else part)]
    for sign, part in others:
        latex = r"\times" if sign == "*" else sign
        lines.append(Formula(f"    {sign} {part.text}", rf"\quad {latex} {part.latex}"))
    return lines


def heading(text: str) -> Formula:
    return Formula(text, rf"\textbf{{{text}}}")
