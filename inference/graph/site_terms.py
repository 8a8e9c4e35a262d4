"""Each site's density and expected log density as formulas, whatever runs the site."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import NamedTuple

import pyro.distributions as dist

from citetopics.data import Data
from citetopics.distributions import TableCategorical
from citetopics.inference.graph.expressions import COLUMN, DRAW, MEAN, PARAMETER, Expression
from citetopics.inference.graph.factors import table_and_index
from citetopics.inference.graph.formulas import Printer
from citetopics.inference.graph.notation import (
    Formula,
    cell,
    expected_log,
    function,
    indexed,
    joined,
    line,
    over,
    words,
)
from citetopics.inference.graph.picks import picks_of, with_picks
from citetopics.inference.graph.statements import Statement
from citetopics.inference.graph.structure import BERNOULLI, CATEGORICAL, Graph, Opaque


class Cell(NamedTuple):
    """Of a site whose probability is one cell of a table. The last index is its value."""

    table: Expression
    indices: tuple[Expression, ...]
    argument: str


class Factor(NamedTuple):
    """The guide's probabilities of some discrete sites: a row of a parameter."""

    parameter: str
    row: tuple[str, ...]
    sites: tuple[str, ...]

    def at(self, values: Mapping[str, str] = {}) -> Formula:
        return cell(self.parameter, *self.row, *(values.get(site, site) for site in self.sites))


class SiteTerms:
    def __init__(self, graph: Graph, data: Data) -> None:
        self.graph, self.story, self.printer = graph, graph.story, Printer(graph.story, data)

    def element(self, site: Statement) -> tuple[str, ...]:
        """The letter that runs over its plate, if it has one."""
        if site.plate:
            return ("d" if site.plate == "documents" else "n",)
        return ("m",) if len(site.plates) == 1 else ()

    def range(self, site: Statement) -> list[str]:
        plate = site.plate or min((name for name, _, _ in site.plates), default="")
        return [f"{letter} in {plate}" for letter in self.element(site)]

    def weights(self, site: Statement, counted: bool = True) -> list[Formula]:
        found = [] if site.scale == 1 else [self._of_element(site.weight, site, 0)]
        if found and " " in found[0].text:
            own = cell(f"w_{site.name}", *self.element(site))
            self.printer.definitions[own.text], found = line(own, "=", found[0]), [own]
        return found + [cell("count", "n")] * (
            counted and site.plate not in (None, "documents", "pairs")
        )

    def _own(self, node: Expression, site: Statement) -> Expression:
        return with_picks(node, picks_of(self.story.model, site.plate))

    def _of_element(self, node: Expression, site: Statement, event_dims: int) -> Formula:
        """An argument or a value, with the element's letter if it has a row for each."""
        shape, size = node.unexpanded.shape, site.plate_shape[-1:]
        has_rows = (
            len(shape) > event_dims and shape[-event_dims - 1 :][:1] == size and not node.plate
        )
        if has_rows and (node.constant is None or node.sources):
            return indexed(self.printer.atom(node), *self.element(site))
        return self.printer.formula(node)

    def density(self, site: Statement, of_value: bool = False) -> Formula:
        """With `of_value`, a discrete site stands for a value, and not for the element's draw."""

        def shown(node: Expression, event_dims: int) -> Formula:
            return self._of_element(self._own(node, site) if of_value else node, site, event_dims)

        if site.is_factor:
            return function("exp", shown(site.arguments["log_factor"], 0))
        is_categorical = issubclass(site.kind, TableCategorical | dist.Categorical)
        given = {name: x for name, x in site.arguments.items() if not name.startswith("_")}
        given = dict(sorted(given.items(), key=lambda item: item[0] != "loc"))
        if site.index:
            indices = (
                self.printer.index(self._own(x, site) if of_value else x) for x in site.index
            )
            arguments = [indexed(self.printer.table(given["table"], site.name), *indices)]
        else:
            extra = {name: is_categorical + name.endswith(("_matrix", "_tril")) for name in given}
            arguments = [shown(x, site.event_dims + extra[name]) for name, x in given.items()]
            if "logits" in given:
                arguments = [function("softmax" if is_categorical else "sigmoid", arguments[0])]
        value = cell(site.name, *self.element(site) * (not site.is_discrete))
        value = shown(site.value, site.event_dims) if site.observed else value
        kind = "Categorical" if is_categorical else site.kind.__name__
        return function(kind, joined(" | ", [value, joined(", ", arguments)]))

    def cell_of(self, site: Statement) -> Cell | None:
        with suppress(Opaque):
            argument, table, index = table_and_index(site)
            draws = (self.story.model[name] for name in table.reads(DRAW))
            varies = table.reads(COLUMN, MEAN) or any(x.is_discrete or x.value.plate for x in draws)
            if not varies and len(table.shape) == len(index) + (argument == "table"):
                return Cell(
                    table, tuple(self._own(x, site) for x in (*index, site.value)), argument
                )
        return None

    def indices(self, site: Statement, found: Cell) -> list[str]:
        columns = (x.constant is not None and x.shape.numel() > 1 for x in found.indices)
        return [
            indexed(words(self.printer.index(x)), *self.element(site) * is_a_column).text
            for x, is_a_column in zip(found.indices, columns, strict=True)
        ]

    def probability(self, site: Statement) -> tuple[Formula, bool]:
        """At given values of the discrete sites, and whether it still varies with other draws."""
        parts = *site.inputs, site.value
        draws = (self.story.model[name] for part in parts for name in part.reads(DRAW))
        is_random = any(not x.is_discrete for x in draws) or bool(site.reads(MEAN))
        found = self.cell_of(site)
        if not found or found.argument == "logits":
            return self.density(site, of_value=True), is_random
        name = self.printer.table(found.table, site.name)
        if found.argument == "probs":
            sides = (
                f"{name.text}[..., 1] is {name.text}, and {name.text}[..., 0] is 1 - {name.text}."
            )
            self.printer.definitions[f"{name.text}[]"] = words(f"Here {sides}")
        return indexed(name, *self.indices(site, found)), is_random

    def log(self, site: Statement) -> Formula:
        found, is_random = self.probability(site)
        return expected_log(found) if is_random else function("log", found)

    def factor(self, name: str) -> Factor | None:
        """A discrete site's own, if its guide has a parameter for that."""
        guide = self.story.guide[name]
        for parameter in sorted(guide.reads(PARAMETER)):
            block = self.graph.blocks[parameter]
            if block.form in (CATEGORICAL, BERNOULLI) and name in block.sites:
                is_tied = guide.index and not guide.joint
                row = (
                    tuple(map(self.printer.index, guide.index)) if is_tied else self.element(guide)
                )
                return Factor(parameter, row, block.sites)
        return None

    def factors(self, site: Statement) -> list[Factor]:
        """Those of the discrete sites that a site's density reads, its own among them."""
        picks = {pick.name: pick for pick in picks_of(self.story.model, site.plate)}
        parts = (self._own(part, site) for part in (*site.inputs, site.value))
        read, found = {name for part in parts for name in part.reads(DRAW)}, []
        for name in (name for name in (*self.story.model, *picks) if name in read):
            pick = picks.get(name)
            if not pick and not self.story.model[name].is_discrete:
                continue
            own = self.factor(pick.site if pick else name)
            own = own or Factor(f"q_{name}", self.element(site), (name,))
            if pick:
                row = indexed(
                    words(self.printer.index(pick.index)),
                    *self.element(site) * (pick.index.constant is not None),
                )
                own = Factor(own.parameter, (row.text,), (name,))
            found.append(own)
        return list(dict.fromkeys(found))

    def total(
        self, site: Statement, parts: list[Formula], summed: list[str], matches: Sequence[str] = ()
    ) -> Formula:
        """The sum of a product over a site's plate and these values, where the `matches` hold."""
        where = ", ".join([*self.range(site), *summed]) + ": " * bool(matches) + ", ".join(matches)
        product = joined(" * ", [*self.weights(site), *parts] or [words("1")])
        return over("sum", where, product) if where else product
