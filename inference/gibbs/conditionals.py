"""The conditionals that the sampler draws from, written from the same graph."""

from citetopics.data import Data
from citetopics.inference.gibbs.shared import OwnPrior, shared_site
from citetopics.inference.gibbs.tables import DRAWN, LOGITS, POINT, RATES, Table, readable
from citetopics.inference.graph.expressions import DRAW, PARAMETER
from citetopics.inference.graph.formulas import Printer
from citetopics.inference.graph.notation import (
    Equations,
    Formula,
    cell,
    function,
    joined,
    line,
    over,
    power,
    words,
)
from citetopics.inference.graph.structure import Graph, Group, Lookup


def conditionals(graph: Graph, data: Data, learns_pseudo_counts: bool) -> Equations:
    writer = _Writer(graph, data, learns_pseudo_counts)
    groups = writer.graph.groups
    lines = [writer.conditional(g) for g in groups if g.sizes.keys() - {shared_site(g)}]
    lines += [writer.shared(group) for group in groups if isinstance(group, OwnPrior)]
    lines += [_rates(t.name, graph) for t in writer.tables.values() if t.kind == RATES]
    for table in (table for table in writer.tables.values() if table.kind == LOGITS):
        lines.append(_logits(table.name))
        writer.legend["logits"] = (
            f"Each cell of {table.name} takes a Metropolis step after a sweep."
        )
    lines += writer.printer.definitions.values()
    return Equations.of(lines + [words(text) for text in writer.legend.values()])


class _Writer:
    def __init__(self, graph: Graph, data: Data, learns_pseudo_counts: bool) -> None:
        (self.graph, self.tables), self.printer = readable(graph), Printer(graph.story, data)
        self.data, self.learns = data, learns_pseudo_counts
        self.legend = {
            "n": "Token n of a plate is value[n], in document doc[n].",
            "N": "N_t counts the tokens that look up each cell of table t, without token n.",
        }

    def conditional(self, group: Group) -> Formula:
        read = [name for lookup in group.lookups for name in lookup.tables]
        if any(read.count(name) > 1 and self.tables[name].is_collapsed for name in read):
            self.legend["twice"] = "A factor's counts include token n's own lookups to its left."
        sites = joined(", ", [cell(site) for site in group.sizes if site != shared_site(group)])
        given = words(f"the rest, for token n in {group.plate}")
        factors = joined(" * ", [self._factor(lookup) for lookup in group.lookups])
        return line(function("p", joined(" | ", [sites, given])), "∝", factors)

    def shared(self, own: OwnPrior) -> Formula:
        parts = [self._factor(own.lookups[0])]
        for group in (g for g in self.graph.groups if shared_site(g) == own.site and g is not own):
            factors = (self._factor(x) for x in group.lookups if own.site in x.draws)
            parts.append(over("prod", f"n in {group.plate}", joined(" * ", list(factors))))
        self.legend[own.site] = (
            f"For a draw of {own.site}, n runs over the tokens that read it. N leaves them all "
            "out, and then counts each in turn."
        )
        left = function("p", joined(" | ", [cell(own.site), words("the rest")]))
        return line(left, "∝", joined(" * ", parts))

    def _factor(self, lookup: Lookup) -> Formula:
        indices, table = (
            [self.printer.index(x) for x in lookup.indices],
            self.tables[lookup.tables[0]],
        )
        if lookup.stacked and table.kind != RATES:
            name = self.printer.table(lookup.table, lookup.site).text
            parts = " or ".join(lookup.tables)
            self.legend[name] = (
                f"Each cell of {name} is one of {parts}, and stands for its count plus its prior, "
                "over its row's total of those."
            )
            return power(cell(name, *indices), lookup.power)
        if not table.is_collapsed:
            name = self.printer.table(lookup.table, lookup.site).text
            return power(cell(name, *indices), lookup.power)
        own, row = (self._smoothed(table, at) for at in (indices, [*indices[:-1], "j"]))
        above, below = own, over("sum", "j", row)
        if lookup.power != 1:
            self.legend["rising"] = "rising(x, p) is Gamma(x + p) / Gamma(x)."
            weight = words(f"{lookup.power:g}")
            above, below = (function("rising", joined(", ", [x, weight])) for x in (above, below))
        if not any(index.reads(DRAW) for index in lookup.indices[:-1]) and not self._is_shared(
            lookup
        ):
            return above  # Its row is the same in every state.
        return Formula(
            f"{above.text} / ({below.text})", rf"\frac{{{above.latex}}}{{{below.latex}}}"
        )

    def _is_shared(self, lookup: Lookup) -> bool:
        (group,) = (group for group in self.graph.groups if lookup in group.lookups)
        return sum(lookup.tables[0] in other.tables for other in group.lookups) > 1

    def _smoothed(self, table: Table, indices: list[str]) -> Formula:
        total = joined(" + ", [cell(f"N_{table.name}", *indices), self._prior(table, indices)])
        return Formula(f"({total.text})", rf"\left({total.latex}\right)")

    def _prior(self, table: Table, indices: list[str]) -> Formula:
        name = f"prior_{table.name}"
        if table.kind == POINT and not self.learns:
            return words(f"{self.graph.priors.pseudo_count:g}")
        prior = (
            self.graph.story.model[table.name].arguments.get("concentration")
            if table.kind == DRAWN
            else None
        )
        if prior is not None:
            is_alpha = prior.unexpanded.constant is not None and prior.unexpanded.constant.equal(
                self.data.alpha
            )
            if called := prior.unexpanded.leaf(PARAMETER) or "alpha" * is_alpha:
                return cell(called, *indices[len(indices) - len(prior.unexpanded.shape) :])
        what = "learned pseudo-count" if table.kind == POINT else "prior's concentration"
        self.legend[name] = f"{name} is the {what} of {table.name}."
        return cell(name, *indices)


def _rates(name: str, graph: Graph) -> Formula:
    at, rates = ["i", "j"], [words("its prior's rate")]
    for local, shared, axis in (term for rate in graph.rates for term in rate.terms):
        if name == local:
            at = ["d", "k"]
            rates.append(over("sum", "v", cell(shared, *(["k", "v"] if axis else ["v", "k"]))))
        if name == shared:
            at = ["k", "v"] if axis else ["v", "k"]
            rates.append(over("sum", "d", cell(local, "d", "k")))
    shape = joined(" + ", [words("its prior's shape"), cell(f"N_{name}", *at)])
    left = function("p", joined(" | ", [cell(name, *at), words("the rest")]))
    return line(left, "=", function("Gamma", joined(", ", [shape, joined(" + ", rates)])))


def _logits(name: str) -> Formula:
    own = cell(name, "d")
    shares = function("softmax", own)
    counted = cell(f"N_{name}", "d", "k")
    each = Formula(f"{shares.text}[k]^{counted.text}", f"{shares.latex}_k^{{{counted.latex}}}")
    right = joined(" * ", [function("prior", own), over("prod", "k", each)])
    return line(function("p", joined(" | ", [own, words("the rest")])), "∝", right)
