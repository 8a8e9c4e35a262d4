"""Each parameter's update as a formula."""

from collections.abc import Iterable
from itertools import takewhile

from citetopics.data import Data
from citetopics.inference.graph.densities import LIKELIHOODS
from citetopics.inference.graph.expressions import COLUMN, DRAW, PARAMETER
from citetopics.inference.graph.families import BETA, DIRICHLET, GAMMA, NORMAL
from citetopics.inference.graph.networks import MODULE_MARK
from citetopics.inference.graph.notation import (
    Formula,
    bracketed,
    cell,
    expectation,
    expected_log,
    function,
    indexed,
    joined,
    line,
    over,
    raised,
    words,
)
from citetopics.inference.graph.picks import is_read_twice
from citetopics.inference.graph.rules import MOVES
from citetopics.inference.graph.site_terms import Cell, Factor, SiteTerms
from citetopics.inference.graph.statements import Statement
from citetopics.inference.graph.structure import (
    BERNOULLI,
    CATEGORICAL,
    ESTIMATED,
    GRADIENT,
    LOCAL,
    POSITIVE,
    PROBABILITY,
    TABLE,
    UNUSED,
    Block,
)
from citetopics.inference.priors import pseudo_count_each_way

_BY_GRADIENT = {
    TABLE: "{0} * dF/d{0}, normalised",
    POSITIVE: "s_{0} / t_{0}, where F = s_{0} log {0} - t_{0} {0}",
    PROBABILITY: "s_{0} / (s_{0} + t_{0}), where F = s_{0} log {0} + t_{0} log(1 - {0})",
}
#: By the argument of the prior of site {0}, whose guide has the parameters {1} and {2}.
_OF_A_PRIOR = {
    "concentration": "where digamma(it) - digamma(its sum) is the documents' mean of E[log {0}]",
    "loc": "the documents' mean of {1}",
    "covariance_matrix": "the documents' mean of E[({0} - its prior mean) ({0} - its prior mean)']",
}
_F = "F is the objective without the updated factor's own entropy, for each unit of its weight."
Readers = list[tuple[Statement, Cell]]


def owners(parameters: Iterable[str]) -> tuple[str, ...]:
    """A module's name stands for all of its parameters."""
    return tuple(dict.fromkeys(name.partition(MODULE_MARK)[0] for name in parameters))


class UpdateRules:
    def __init__(self, terms: SiteTerms, data: Data) -> None:
        self.terms, self.data = terms, data
        self.graph, self.story, self.printer = terms.graph, terms.story, terms.printer

    def of(self, block: Block) -> list[Formula]:
        names = ", ".join(owners(block.names))
        if block.form in (CATEGORICAL, BERNOULLI):
            return [self._assignment(block)]
        if (found := self._of_the_kernel(block)) is not None:
            return found
        if block.form in (GRADIENT, UNUSED):
            return [words(f"{names}: {'no closed form; ' * (block.form == GRADIENT)}{block.form}")]
        if block.family in (None, DIRICHLET, BETA, GAMMA) and (found := self._from_counts(block)):
            return found
        self.printer.definitions["F"] = words(_F)
        rule = (
            block.family.notation.format(*block.sites) if block.family else _BY_GRADIENT[block.form]
        )
        rule = rule if block.family else rule.format(names)
        return [words(f"{names}: {'a step towards ' * block.damped}{rule}")]

    def _of_the_kernel(self, block: Block) -> list[Formula] | None:
        """The forms that autograd does not know."""
        for name, table in self.graph.tables.items():
            for argument in (argument for argument, own in table.prior if own in block.names):
                rule = _OF_A_PRIOR[argument].format(name, *table.parameters)
                has_prior = block.names[0] in (self.graph.priors.on or {})
                return [words(f"{block.names[0]}: {rule}{', with its prior' * has_prior}")]
            if table.kind == LOCAL and block.family is NORMAL and name in block.sites:
                self.printer.definitions["F"] = words(_F)
                return [
                    words(f"{', '.join(block.names)}: Newton steps on F plus q({name})'s entropy")
                ]
            if table.kind == ESTIMATED and block.names[0] in table.parameters:
                site = self.story.model[name]
                rule = LIKELIHOODS[site.kind].notation.format(*table.parameters)
                parts = [*self.terms.weights(site), *(x.at() for x in self.terms.factors(site))]
                parts = [
                    words(f"{rule} the values of {name}, each weighted by "),
                    joined(" * ", parts),
                ]
                return [joined("", parts)] * (block.names[0] == table.parameters[0])
        return None

    def _assignment(self, block: Block) -> Formula:
        terms, guide = self.terms, self.story.guide[block.sites[0]]
        own, parts = terms.factor(guide.name), []
        assert own is not None
        is_tied = own.row != terms.element(guide)
        sites = [s for s in self.story.model.values() if s.reads(DRAW) & set(block.sites)]
        if any(is_read_twice(s, name) for s in sites for name in block.sites):
            return self._coupled(own, sites)
        for site in sites:
            factors = terms.factors(site)
            for read in (x for x in factors if x.parameter == own.parameter):
                others = [x for x in factors if x != read]
                if read == own and site.plate == guide.plate and not is_tied:
                    parts.append(self._within(site, guide, others))
                else:
                    parts.append(self._gathered(site, read, others, "r" if is_tied else own.row[0]))
        if self.story.averaged in block.sites:
            self.printer.definitions["F"] = words(_F)
            pull = words(f"dF/dzbar[doc[n], {self.story.averaged}] / lengths[doc[n]]")
            parts.append(function("exp", pull))
        product = joined(" * ", parts)
        if is_tied:
            rows = terms.total(guide, [], [], [f"{own.row[0]} = r"])
            product = raised(bracketed(product), bracketed(joined(" / ", [words("1"), rows])))
        return line(
            (Factor(own.parameter, ("r",), own.sites) if is_tied else own).at(), "∝", product
        )

    def _coupled(self, own: Factor, sites: list[Statement]) -> Formula:
        """Where a site reads two draws, row r and value k have letters that neither of them has."""
        parts = []
        for site in sites:
            factors = self.terms.factors(site)
            for read in (x for x in factors if x.parameter == own.parameter):
                more = [f"{read.sites[0]} = k"]
                parts.append(
                    self._gathered(site, read, [x for x in factors if x != read], "r", more)
                )
        rule = line(cell(own.parameter, "r", "k"), "∝", joined(" * ", parts))
        return joined("", [rule, words(", in a step that is halved until it gains")])

    def _within(self, site: Statement, guide: Statement, others: list[Factor]) -> Formula:
        """What a site says of a discrete site of its own element."""
        (found, is_random), log = self.terms.probability(site), self.terms.log(site)
        for other in others:
            log = over("sum", ", ".join(other.sites), joined(" * ", [other.at(), log]))
        found = function("exp", log) if is_random or others else found
        if site.weight.signature() == guide.weight.signature():
            return found
        own = self.terms.weights(site, counted=False) or [words("1")]
        weight = joined(" / ", [*own, *self.terms.weights(guide, counted=False)])
        return raised(found, bracketed(weight) if " " in weight.text else weight)

    def _gathered(
        self,
        site: Statement,
        read: Factor,
        others: list[Factor],
        row: str,
        more: Iterable[str] = (),
    ) -> Formula:
        """What the elements that share a row say of it."""
        matches = [f"{read.row[0]} = {row}", *more]
        summed = [x for other in others for x in other.sites]
        parts = [*(other.at() for other in others), self.terms.log(site)]
        return function("exp", self.terms.total(site, parts, summed, matches))

    def _from_counts(self, block: Block) -> list[Formula]:
        """Nothing, unless all that reads the variable looks it up."""
        name, kind = (block.sites[0], DRAW) if block.family else (block.names[0], PARAMETER)
        sites = [s for s in self.story.model.values() if name in s.reads(kind)]
        sites = [s for s in sites if not (block.family and s.name == name)]
        found = [(site, self.terms.cell_of(site)) for site in sites]
        readers = [(site, x) for site, x in found if x and _only_moves(x)]
        others = [site.name for site in sites if all(site is not x for x, _ in readers)]
        if block.family is GAMMA:
            return self._gamma(name, block, readers) if self._exposure(name) else []
        is_a_coin = block.family is BETA or block.form == PROBABILITY
        if not readers or block.form == POSITIVE or (others and is_a_coin):
            return []
        axes = self._axes(readers, self.story.parameters[block.names[0]].start.dim() + is_a_coin)
        if axes == ["k", "v"] and self.graph.local.get(block.names[0]) == "documents":
            axes = ["d", "k"]
        if is_a_coin:
            return self._coin(name, block, readers, axes[:-1])
        counts = [self._counts(site, x, axes, name) for site, x in readers]
        if others:
            entry, part = cell(name, *axes).text, f"F_{name}"
            self.printer.definitions[part] = words(
                f"{part} is the bound's terms of {', '.join(others)}."
            )
            counts.append(
                words(f"d{part}/dE[log {entry}]" if block.family else f"{entry} * d{part}/d{entry}")
            )
        if not block.family:
            return [line(cell(name, *axes), "∝", joined(" + ", self._pseudo_count(name) + counts))]
        own = cell(block.names[0], *axes)
        logs = function("digamma", own), function("digamma", over("sum", axes[-1], own))
        return [
            line(own, "=", joined(" + ", [self._prior(name, 0, axes), *counts])),
            line(expected_log(cell(name, *axes)), "=", joined(" - ", logs)),
        ]

    def _pseudo_count(self, name: str) -> list[Formula]:
        priors = self.graph.priors
        count = priors.pseudo_count * (name in (priors.on or {}))
        return [words(f"{count:g}")] * bool(count)

    def _prior(self, name: str, number: int, axes: list[str]) -> Formula:
        prior = list(self.story.model[name].arguments.values())[number]
        found, dims = self.printer.atom(prior), len(prior.unexpanded.shape)
        if prior.constant is not None:  # Its rows may be views of one.
            dims -= len(list(takewhile(lambda step: not step, prior.constant.stride()[:-1])))
        is_a_number = found.text[0].isdigit()
        found = indexed(found, *axes[max(len(axes) - dims, 0) :] * (not is_a_number))
        return expectation(found) if prior.reads(DRAW) else found

    def _coin(self, name: str, block: Block, readers: Readers, axes: list[str]) -> list[Formula]:
        """A Bernoulli's ones count towards a, and its zeros towards b."""
        ones, zeros = ([self._counts(*x, [*axes, side], name) for x in readers] for side in "10")
        if not block.family:
            count = self._pseudo_count(name)
            is_even = not count or (self.graph.priors.on or {})[name] is pseudo_count_each_way
            sums = count + ones, (count if is_even else [words("its prior's count")]) + zeros
            sides = zip("10", sums, strict=True)
            return [line(cell(name, *axes, side), "∝", joined(" + ", own)) for side, own in sides]
        a, b = (cell(parameter, *axes) for parameter in block.names)
        total, lines = function("digamma", joined(" + ", [a, b])), []
        for number, (own, counts) in enumerate(((a, ones), (b, zeros))):
            lines.append(line(own, "=", joined(" + ", [self._prior(name, number, axes), *counts])))
        for side, own in zip("10", (a, b), strict=True):
            difference = joined(" - ", [function("digamma", own), total])
            lines.append(line(expected_log(cell(name, *axes, side)), "=", difference))
        return lines

    def _gamma(self, name: str, block: Block, readers: Readers) -> list[Formula]:
        axes = ["d", "k"] if self.story.model[name].plate else ["k", "v"]
        is_transposed = any((name, 0) == x[1:] for rate in self.graph.rates for x in rate.terms)
        axes = axes[::-1] if is_transposed else axes
        shape, rate = (cell(parameter, *axes) for parameter in block.names)
        counts = [self._counts(site, x, axes, name) for site, x in readers]
        logs = joined(" - ", [function("digamma", shape), function("log", rate)])
        return [
            line(shape, "=", joined(" + ", [self._prior(name, 0, axes), *counts])),
            line(rate, "=", joined(" + ", [self._prior(name, 1, axes), *self._exposure(name)])),
            line(expectation(cell(name, *axes)), "=", joined(" / ", [shape, rate])),
            line(expected_log(cell(name, *axes)), "=", logs),
        ]

    def _exposure(self, name: str) -> list[Formula]:
        found = []
        for rate in self.graph.rates:
            for left, right, axis in (term for term in rate.terms if name in term[:2]):
                other = (
                    cell(left, "d", "k") if name == right else cell(right, *"kv"[:: 2 * axis - 1])
                )
                parts = [*[words(f"{rate.scale:g}")] * (rate.scale != 1), expectation(other)]
                found.append(over("sum", "d" if name == right else "v", joined(" * ", parts)))
        return found

    def _counts(self, site: Statement, found: Cell, axes: list[str], name: str) -> Formula:
        """The expected counts that one lookup gives to the cell at these axes."""
        indices, factors = self.terms.indices(site, found), self.terms.factors(site)
        if _is_stacked(found):
            own = indexed(self.printer.table(found.table, site.name), *indices)
            matches, fixed = [f"{own.text} is {name}[{', '.join(axes)}]"], dict[str, str]()
        else:
            paired = list(zip(found.indices, indices, axes[-len(indices) :], strict=False))
            fixed = {text: axis for index, text, axis in reversed(paired) if index.leaf(DRAW)}
            matches = [f"{text} = {axis}" for _, text, axis in paired if fixed.get(text) != axis]
        summed = [name for factor in factors for name in factor.sites if name not in fixed]
        return self.terms.total(site, [factor.at(fixed) for factor in factors], summed, matches)

    def _axes(self, readers: Readers, dims: int) -> list[str]:
        found = next((x for _, x in readers if not _is_stacked(x)), None)
        if not found:
            return {1: ["v"], 2: ["k", "v"]}.get(dims) or [f"r{n}" for n in range(1, dims + 1)]
        letters = {"doc": "d", "value": "v"}
        axes = [x.leaf(DRAW) or letters.get(x.leaf(COLUMN) or "", "r") for x in found.indices]
        drawn = (n for n, index in enumerate(found.indices) if index.leaf(DRAW))
        topics = [n for n in drawn if found.table.shape[n : n + 1] == (self.data.num_topics,)]
        axes = ["k" if [n] == topics[-1:] else axis for n, axis in enumerate(axes)]
        return [axis + "'" * axes[:n].count(axis) for n, axis in enumerate(axes)]


def _is_stacked(found: Cell) -> bool:
    return found.table.plain.function is not None


def _only_moves(found: Cell) -> bool:
    nodes = (node for node in found.table.walk(set()) if node.function)
    return found.argument != "logits" and all(x.operation in MOVES | {"getitem"} for x in nodes)
