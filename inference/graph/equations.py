"""A model's variational family and updates, written from the graph that the kernels run."""

from collections.abc import Iterable, Iterator

from citetopics.data import Data
from citetopics.inference.graph.expressions import COLUMN, DRAW, PARAMETER, Expression
from citetopics.inference.graph.families import GAMMA, NORMAL
from citetopics.inference.graph.networks import MODULE_MARK
from citetopics.inference.graph.notation import (
    Equations,
    Formula,
    cell,
    expected_log,
    function,
    joined,
    line,
    over,
    power,
    words,
)
from citetopics.inference.graph.picks import Pick
from citetopics.inference.graph.statements import Statement
from citetopics.inference.graph.structure import (
    BERNOULLI,
    CATEGORICAL,
    COMPUTED,
    GRADIENT,
    POINT,
    POSITIVE,
    PROBABILITY,
    TABLE,
    UNUSED,
    Assignment,
    Block,
    Graph,
    Group,
    Lookup,
    Mixture,
)

_BY_GRADIENT = {
    CATEGORICAL: "softmax(dF/d{0})",
    BERNOULLI: "sigmoid(dF/d{0})",
    TABLE: "{0} * dF/d{0}, normalised",
    POSITIVE: "a / b, where F = a log {0} - b {0}",
    PROBABILITY: "a / (a + b), where F = a log {0} + b log(1 - {0})",
}
#: By the argument of the prior of site {0}, whose guide has the parameters {1} and {2}.
_OF_A_PRIOR = {
    "concentration": "where digamma(it) - digamma(its sum) is the documents' mean of E[log {0}]",
    "loc": "the documents' mean of {1}",
    "covariance_matrix": "the documents' mean of E[({0} - its prior mean) ({0} - its prior mean)']",
}


def equations(graph: Graph, data: Data) -> Equations:
    writer = _Writer(graph, data)
    lines = [writer.family()]
    for block in dict.fromkeys(graph.blocks[name] for name in graph.order):
        lines += writer.update(block)
    return Equations.of(lines + list(writer.legend()))


class _Writer:
    def __init__(self, graph: Graph, data: Data) -> None:
        self.graph, self.story, self.data = graph, graph.story, data
        self.uses_gradient = False

    def family(self) -> Formula:
        factors: dict[tuple[str, ...], list[Statement]] = {}
        for name, site in self.story.guide.items():
            parameters = self._parameters(site)
            joint = site.is_discrete and parameters
            factors.setdefault(parameters if joint else (name, *parameters), []).append(site)
        parts = []
        for sites in factors.values():
            site, parameters = sites[0], self._parameters(sites[0])
            at = [("d" if site.plate == "documents" else "n")] * bool(site.plate)
            given = joined(", ", [cell(n, *at * (n in self.graph.local)) for n in parameters])
            drawn = joined(", ", [cell(s.name, *at) for s in sites])
            kind = "Categorical" if site.is_discrete else site.kind.__name__
            factor = function(kind, joined(" | ", [drawn, given]) if parameters else drawn)
            parts.append(over("prod", f"{at[0]} in {site.plate}", factor) if at else factor)
        return line(cell("Q"), "=", joined(" * ", parts))

    def _parameters(self, site: Statement) -> tuple[str, ...]:
        return _owners(name for name in self.story.parameters if name in site.reads(PARAMETER))

    def update(self, block: Block) -> list[Formula]:
        graph, names = self.graph, ", ".join(_owners(block.names))
        for group in graph.all_groups:
            for assignment in (a for a in group.assignments if a.parameter in block.names):
                return [self._assignment(group, assignment, block)]
        for name, table in graph.tables.items():
            for argument in (argument for argument, own in table.prior if own in block.names):
                rule = _OF_A_PRIOR[argument].format(name, *table.parameters)
                return [words(f"{names}: {rule}{', with its prior' * self._has_prior(names)}")]
            if table.kind != COMPUTED and set(table.parameters) == set(block.names):
                if block.family is NORMAL:
                    self.uses_gradient = True
                    return [words(f"{names}: Newton steps on F plus the entropy of q({name})")]
                if not (graph.pairs and graph.pairs.theta == name) and block.family is not GAMMA:
                    return self._table(name)
        if block.form in (GRADIENT, UNUSED):
            return [words(f"{names}: {'no closed form; ' * (block.form == GRADIENT)}{block.form}")]
        self.uses_gradient = True
        if block.family:
            rule = block.family.notation.format(*block.sites)
        else:
            rule = _BY_GRADIENT[block.form].format(names)
        return [words(f"{names}: {'a step towards ' * block.damped}{rule}")]

    def _has_prior(self, name: str) -> bool:
        return name in (self.graph.priors.on or {})

    def _assignment(self, group: Group, own: Assignment, block: Block) -> Formula:
        parts = []
        for lookup in (lookup for lookup in group.lookups if lookup.draws & set(own.sites)):
            entry = cell(self._table_name(lookup), *self._indices(lookup))
            is_random = bool(lookup.table.reads(DRAW))
            others = [a for a in group.assignments if a != own and lookup.draws & set(a.sites)]
            log = expected_log(entry) if is_random else function("log", entry)
            for other in others:
                log = over("sum", ", ".join(other.sites), joined(" * ", [_q(other), log]))
            for pick in lookup.picks:
                log = over("sum", pick.name, joined(" * ", [_picked(group, pick, pick.name), log]))
            is_plain = not (is_random or others or lookup.picks)
            parts.append(power(entry if is_plain else function("exp", log), lookup.power))
        if block.damped:
            self.uses_gradient = True
            pull = words(f"dF/dmean_assignment[doc[n], {self.story.averaged}] / lengths[doc[n]]")
            parts.append(function("exp", pull))
        return line(_q(own), "∝", joined(" * ", parts))

    def _table(self, name: str) -> list[Formula]:
        table = self.graph.tables[name]
        uses = [(g, x) for g in self.graph.all_groups for x in g.lookups if name in x.tables]
        first = next((lookup for _, lookup in uses if not lookup.stacked), None)
        axes = self._axes(first) if first else ["c"]
        if len(table.parameters) == 2:
            return self._beta(name, uses, axes[:-1] if first else axes)
        counts = [self._counts(group, lookup, axes, name) for group, lookup in uses]
        if table.kind == POINT:
            count = self.graph.priors.pseudo_count * self._has_prior(name)
            total = joined(" + ", [words(f"{count:g}")] * bool(count) + counts)
            return [line(cell(name, *axes), "∝", total)]
        prior, alpha = self.story.model[name].arguments["concentration"], self.data.alpha
        is_alpha = prior.constant is not None and prior.constant.equal(alpha)
        called = prior.unexpanded.leaf(PARAMETER) or prior.name
        called = called or ("alpha" if is_alpha else f"prior_{name}")
        own = cell(table.parameters[0], *axes)
        start = cell(called, *axes[max(len(axes) - len(prior.shape), 0) :])
        logs = function("digamma", own), function("digamma", over("sum", axes[-1], own))
        return [
            line(own, "=", joined(" + ", [start, *counts])),
            line(expected_log(cell(name, *axes)), "=", joined(" - ", logs)),
        ]

    def _beta(self, name: str, uses: list[tuple[Group, Lookup]], axes: list[str]) -> list[Formula]:
        """A Bernoulli's ones count towards a, and its zeros towards b."""
        priors, updates, logs = self.story.model[name].arguments.values(), [], []
        b, a = (cell(parameter, *axes) for parameter in self.graph.tables[name].parameters)
        total = function("digamma", joined(" + ", [a, b]))
        for side, own, prior in zip("10", (a, b), priors, strict=True):
            found = [] if prior.constant is None else prior.constant.unique().tolist()
            start = (
                words(f"{found[0]:g}") if len(found) == 1 else cell(f"prior_{name}", *axes, side)
            )
            counts = [self._counts(group, lookup, [*axes, side], name) for group, lookup in uses]
            updates.append(line(own, "=", joined(" + ", [start, *counts])))
            difference = joined(" - ", [function("digamma", own), total])
            logs.append(line(expected_log(cell(name, *axes, side)), "=", difference))
        return [
            *updates,
            *logs,
            words(f"Here {name}[..., 1] is {name}, and [..., 0] is 1 - {name}."),
        ]

    def _counts(self, group: Group, lookup: Lookup, axes: list[str], name: str) -> Formula:
        """The expected counts that one lookup gives to the cell at these axes."""
        indices = self._indices(lookup)
        if lookup.stacked:
            matches = [
                f"{self._table_name(lookup)}[{', '.join(indices)}] is {name}[{', '.join(axes)}]"
            ]
            fixed: dict[str, str] = {}
        else:
            paired = list(zip(lookup.indices, indices, axes[-len(indices) :], strict=False))
            fixed = {text: axis for index, text, axis in reversed(paired) if index.leaf(DRAW)}
            matches = [
                f"{text} = {axis}"
                for index, text, axis in paired
                if not (index.leaf(DRAW) and fixed[text] == axis)
            ]
        factors = [factor for factor in group.assignments if lookup.draws & set(factor.sites)]
        summed = [site for factor in factors for site in factor.sites if site not in fixed]
        summed += [pick.name for pick in lookup.picks if pick.name not in fixed]
        where = (
            ", ".join([f"n in {group.plate}", *summed]) + ": " * bool(matches) + ", ".join(matches)
        )
        weight = [words(f"{group.scale * lookup.power:g}")] * (group.scale * lookup.power != 1)
        q = [cell(f.parameter, "n", *(fixed.get(site, site) for site in f.sites)) for f in factors]
        q += [_picked(group, pick, fixed.get(pick.name, pick.name)) for pick in lookup.picks]
        return over("sum", where, joined(" * ", [*weight, cell("count", "n"), *q]))

    def _axes(self, lookup: Lookup) -> list[str]:
        letters = {"doc": "d", "value": "v"}
        axes = [x.leaf(DRAW) or letters.get(x.leaf(COLUMN) or "", "r") for x in lookup.indices]
        drawn = (n for n, index in enumerate(lookup.indices) if index.leaf(DRAW))
        topics = [n for n in drawn if lookup.shape[n] == self.data.num_topics]
        axes = ["k" if [n] == topics[-1:] else axis for n, axis in enumerate(axes)]
        return [axis + "'" * axes[:n].count(axis) for n, axis in enumerate(axes)]

    def _table_name(self, lookup: Lookup) -> str:
        if not lookup.stacked and lookup.table.plain.function is None and lookup.table.sources:
            return min(lookup.table.reads(PARAMETER, DRAW), default=f"table_{lookup.site}")
        return lookup.table.name or f"table_{lookup.site}"

    def _indices(self, lookup: Lookup) -> list[str]:
        return [_index(index) for index in lookup.indices]

    def legend(self) -> Iterator[Formula]:
        if self.graph.all_groups:
            yield words("Element n of a plate is value[n], seen count[n] times in document doc[n].")
        if self.uses_gradient:
            yield words(
                "F is the objective without the block's own entropy, for each unit of its weight."
            )


def _owners(parameters: Iterable[str]) -> tuple[str, ...]:
    """A module's name stands for all of its parameters."""
    return tuple(dict.fromkeys(name.partition(MODULE_MARK)[0] for name in parameters))


def _index(index: Expression) -> str:
    if index.constant is not None:
        return str(index.constant.item())
    if column := index.leaf(COLUMN):
        return f"{column}[n]"
    arguments = ["n"] * bool(index.reads(COLUMN)) + sorted(index.reads(DRAW))
    return index.leaf(DRAW) or f"{index.name or 'index'}({', '.join(arguments)})"


def _picked(group: Group, pick: Pick, value: str) -> Formula:
    assert isinstance(group, Mixture)
    names = dict(zip((other.name for other in group.picks), group.shared, strict=True))
    return cell(names[pick.name], _index(pick.index), value)


def _q(factor: Assignment) -> Formula:
    return cell(factor.parameter, "n", *factor.sites)
