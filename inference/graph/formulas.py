"""A story's expressions as formulas. Whatever gets a name of ours also gets a definition."""

from typing import Any

import torch

from citetopics.data import Data
from citetopics.inference.graph import expressions as kinds
from citetopics.inference.graph.expressions import COLUMN, DRAW, MEAN, PARAMETER, Expression
from citetopics.inference.graph.networks import MODULE_MARK
from citetopics.inference.graph.notation import (
    Formula,
    bracketed,
    cell,
    function,
    indexed,
    joined,
    line,
    raised,
    words,
)
from citetopics.inference.graph.statements import Story

_SIGNS = {"add": "+", "sub": "-", "mul": "*", "div": "/", "truediv": "/", "matmul": "@"}
_SIGNS |= {"mod": "mod", "floordiv": "//", "gt": ">", "ge": ">=", "lt": "<", "le": "<="}
_SIGNS |= {"eq": "==", "ne": "!=", "remainder": "mod", "and": "and", "or": "or"}
#: These change only a type or a shape, as a reader takes for granted.
_SILENT = {
    "broadcast",
    "broadcast_to",
    "expand",
    "expand_as",
    "float",
    "int",
    "squeeze",
    "unsqueeze",
}
_MATRICES = {"words": "counts", "links": "citations"}
#: A longer formula gets a name, and so does a constant of more numbers.
_LONGEST, _MOST_NUMBERS = 70, 6


class Printer:
    """
    Attributes:
        definitions: by name, in the order of first use.
    """

    def __init__(self, story: Story, data: Data) -> None:
        self.story, self.data = story, data
        self.definitions: dict[str, Formula] = {}
        self._names: dict[Any, str] = {}

    def formula(self, node: Expression) -> Formula:
        """Of a whole tensor. An element's own draw stands for its value."""
        node = _bare(node)
        if node.constant is not None:
            return self._constant(node)
        if node.function is None:
            name = min(node.reads(node.operation))
            if node.operation == MEAN:
                share = f"zbar[d, k] is the share of document d's words whose {name} is k."
                self.definitions["zbar"] = words(share)
            return (
                cell("zbar")
                if node.operation == MEAN
                else cell(name, *["n"] * (node.operation == COLUMN))
            )
        if modules := _modules(node):
            return self._network(node, modules)
        found = self._operation(node)
        return found if len(found.text) <= _LONGEST else self._named(node, "f", found)

    def atom(self, node: Expression) -> Formula:
        """In brackets, if it is no single symbol."""
        found, name = self.formula(node), _bare(node).operation.removeprefix("r")
        has_a_sign = name in _SIGNS or _bare(node).operation in _SIGNS or name == "neg"
        return bracketed(found) if has_a_sign and " " in found.text else found

    def table(self, node: Expression, site: str) -> Formula:
        """A name for the one that a site looks up."""
        is_named = _bare(node).function is None
        return self.formula(node) if is_named else self._named(_bare(node), f"table_{site}")

    def index(self, node: Expression) -> str:
        """Itself if it only looks things up, and otherwise a function of what it reads."""
        node = _bare(node)
        if node.function is None:
            return self.formula(node).text
        parts = _indices_of(node) if node.operation == "getitem" else [None]
        if (
            all(isinstance(part, Expression) for part in parts)
            and not _bare(node.operands[0]).function
        ):
            return self.formula(node).text
        reads = ["n"] * bool(node.reads(COLUMN)) + sorted(node.reads(DRAW))
        if (key := ("index", node.signature())) not in self._names:
            self._names[key] = name = self._fresh("i")
            own = function(name, words(", ".join(reads)))
            self.definitions[name] = line(own, "=", self._operation(node))
        return f"{self._names[key]}({', '.join(reads)})"

    def _named(self, node: Expression, name: str, found: Formula | None = None) -> Formula:
        if (key := node.signature()) not in self._names:
            found = found or self.formula(node)
            if found.text in self.definitions:  # It was too long, and has a name already.
                return found
            self._names[key] = name = name if "_" in name else self._fresh(name)
            self.definitions[name] = line(cell(name), "=", found)
        return cell(self._names[key])

    def _fresh(self, letter: str) -> str:
        taken = {*self._names.values(), *self.story.model, *self.story.parameters}
        return next(name for n in range(1, len(taken) + 2) if (name := f"{letter}{n}") not in taken)

    def _operation(self, node: Expression) -> Formula:
        name, (args, kwargs) = node.operation, node.call
        if name == "getitem":
            return indexed(self.atom(args[0]), *map(self._subscript, _indices_of(node)))
        if name == "setitem":
            index = args[1] if isinstance(args[1], tuple) else args[1:2]
            cells = indexed(self.atom(args[0]), *map(self._subscript, index))
            assigned = joined(" = ", [cells, self._given(args[2])])
            return function("replaced", joined(", ", [self.formula(args[0]), assigned]))
        if name.startswith("r") and name[1:] in {*_SIGNS, "pow"}:
            name, args = name[1:], args[::-1]
        if name in {*_SIGNS, "pow"} and len(args) == 2 and not kwargs:
            a, b = (self.atom(x) if isinstance(x, Expression) else self._given(x) for x in args)
            return raised(a, b) if name == "pow" else joined(f" {_SIGNS[name]} ", [a, b])
        if name == "where" and not args[0].is_mask:  # The method takes its condition second.
            args = args[1], args[0], *args[2:]
        if name in ("T", "mT", "t"):
            return raised(self.atom(args[0]), cell("T"))
        named = [
            joined("=", [words(key), self._given(x)]) for key, x in kwargs.items() if x is not None
        ]
        return function(
            name.replace("invert", "not"), joined(", ", [*map(self._given, args), *named])
        )

    def _given(self, argument: Any) -> Formula:
        if isinstance(argument, Expression):
            return self.formula(argument)
        if isinstance(argument, list | tuple):
            return bracketed(joined(", ", [self._given(part) for part in argument]))
        if isinstance(argument, int | float) and abs(argument) not in (0, 0.5, 1, 2):
            data = self.data
            self.definitions["sizes"] = words(
                f"A number that the story takes from a size is for {data.num_topics} topics, "
                f"{data.num_documents} documents, {data.num_words} words and "
                f"{data.layout.links.nnz} links."
            )
        return words(f"{argument:g}" if isinstance(argument, float) else str(argument))

    def _subscript(self, part: Any) -> str:
        if isinstance(part, Expression):
            return self.index(part)
        if isinstance(part, slice):
            return ":".join("" if end is None else str(end) for end in (part.start, part.stop))
        return "..." if part is ... else str(part)

    def _constant(self, node: Expression) -> Formula:
        value, data = node.constant, self.data
        assert value is not None
        columns, plates = node.reads(kinds.METADATA), node.reads(kinds.WHOLE)
        known = {name: data.column(name) for name in columns & data.columns.keys()}
        known |= {"lengths": data.lengths} if "lengths" in plates else {}
        known |= {
            _MATRICES[plate]: data.dense(plate)
            for plate in plates & _MATRICES.keys()
            if value.dim() == 2
        }
        for name, tensor in (known | {"alpha": data.alpha}).items():
            if _is_same(tensor, value):
                return cell(name)
        distinct = value.flatten()[:1] if (value == value.flatten()[:1]).all() else value
        if (
            not (columns or plates or node.reads(kinds.POOLED))
            and distinct.dim() <= 1
            and distinct.numel() <= _MOST_NUMBERS
        ):
            numbers = [words(f"{number:g}") for number in distinct.flatten().tolist()]
            return numbers[0] if len(numbers) == 1 else bracketed(joined(", ", numbers))
        if (key := ("constant", node.signature())) not in self._names:
            self._names[key] = name = self._fresh("c")
            sources = sorted(node.reads(kinds.METADATA, kinds.WHOLE, kinds.POOLED))
            how = f"computes from the {' and '.join(sources)}" if sources else "gives"
            self.definitions[name] = words(f"{name} is a constant that the story {how}.")
        return cell(self._names[key])

    def _network(self, node: Expression, modules: list[str]) -> Formula:
        if node not in self._names:
            self._names[node] = name = self._fresh("g")
            by = " and ".join(modules)
            self.definitions[name] = words(f"{name} is a function that the network {by} computes.")
        given = [*sorted(node.reads(DRAW)), *sorted(node.reads(kinds.METADATA))]
        given += sorted(_MATRICES.get(plate, plate) for plate in node.reads(kinds.WHOLE))
        return function(self._names[node], joined(", ", [cell(name) for name in given]))


def _modules(node: Expression) -> list[str]:
    names = (name.partition(MODULE_MARK) for name in node.reads(PARAMETER))
    return sorted({module for module, mark, _ in names if mark})


def _bare(node: Expression) -> Expression:
    node = node.plain
    adds_axes = node.operation == "getitem" and not _indices_of(node)
    return _bare(node.operands[0]) if node.operation in _SILENT or adds_axes else node


def _indices_of(node: Expression) -> list:
    """Without those that only add an axis, or that take all of the last ones."""
    index = node.call[0][1]
    parts = [x for x in (index if isinstance(index, tuple) else [index]) if x is not None]
    while parts and not isinstance(parts[-1], Expression) and parts[-1] in (slice(None), ...):
        parts.pop()
    return parts


def _is_same(known: torch.Tensor, value: torch.Tensor) -> bool:
    fits = known.shape in (value.shape[-known.dim() :], value.squeeze().shape)
    value = value.squeeze() if known.shape == value.squeeze().shape else value
    return (
        fits
        and torch.isclose(known.double(), value.double(), 0, 0, equal_nan=True).all().item() is True
    )
