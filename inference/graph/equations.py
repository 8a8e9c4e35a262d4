"""A model's joint, variational family, bound and updates, written from the graph that is fitted."""

from collections.abc import Iterator

import pyro.distributions as dist

from citetopics.data import Data
from citetopics.inference.graph.draws import NotExact
from citetopics.inference.graph.expressions import DRAW
from citetopics.inference.graph.notation import (
    Equations,
    Formula,
    bracketed,
    cell,
    continued,
    expectation,
    expected_log,
    function,
    heading,
    indexed,
    joined,
    over,
    raised,
    words,
)
from citetopics.inference.graph.site_terms import SiteTerms
from citetopics.inference.graph.statements import Matrix, Statement
from citetopics.inference.graph.structure import Graph
from citetopics.inference.graph.update_rules import UpdateRules, owners

_ELEMENTS = {
    "pairs": "In pair n, value[n] is 1 if document doc[n] cites document cited[n], or else 0.",
    "": "Element n of a plate is value[n], seen count[n] times in document doc[n].",
}


def equations(graph: Graph, data: Data, refusal: NotExact | None = None) -> Equations:
    """`refusal` is why the bound has no closed form, if it has none."""
    terms = SiteTerms(graph, data)
    lines = [heading("The joint"), *continued(cell("p"), [("*", x) for x in _joint(terms)])]
    lines += [heading("The family"), *continued(cell("Q"), [("*", x) for x in _family(terms)])]
    lines += [heading("The bound"), *continued(cell("L"), list(_bound(terms, refusal is None)))]
    lines.append(heading("The updates"))
    if refusal:
        lines.append(words(f"None has a closed form: site {refusal.site!r} has no exact bound."))
        names, estimator = ", ".join(owners(graph.blocks)), refusal.estimator
        lines.append(
            words(f'{names}: SVI\'s gradient steps on L, with the estimator "{estimator}"')
        )
    rules = UpdateRules(terms, data)
    for block in () if refusal else dict.fromkeys(graph.blocks[name] for name in graph.order):
        lines += rules.of(block)
    if graph.priors.on and graph.priors.pseudo_count:
        smoothed = ", ".join(name for name in graph.point_estimates if name in graph.priors.on)
        objective = f"The objective is L plus the log priors on {smoothed}."
        terms.printer.definitions["objective"] = words(objective)
    listed = {plate if plate == "pairs" else "" for plate in graph.story.plates - {"documents"}}
    notes = [*terms.printer.definitions.values(), *(words(_ELEMENTS[x]) for x in sorted(listed))]
    return Equations.of(lines + ([heading("Where"), *notes] if notes else []))


def _product(terms: SiteTerms, sites: list[Statement], parts: list[Formula]) -> Formula:
    """Over the plate of these sites, which have one weight."""
    found, weights = joined(" * ", parts), terms.weights(sites[0])
    if weights:
        exponent = joined(" * ", weights)
        found = bracketed(found) if len(parts) > 1 else found
        found = raised(found, bracketed(exponent) if " " in exponent.text else exponent)
    return over("prod", ", ".join(where), found) if (where := terms.range(sites[0])) else found


def _joint(terms: SiteTerms) -> Iterator[Formula]:
    """An element's discrete sites go by their bare names, within the product over their plate."""
    story, rows = terms.story, dict[tuple, list[Statement]]()
    augmented = [matrix for matrix in story.matrices.values() if matrix.augmented]
    auxiliary = {name for matrix in augmented for name in (matrix.assignment, matrix.token)}
    for site in (site for site in story.model.values() if site.name not in auxiliary):
        key = (
            (site.plate, site.weight.signature())
            if site.plate not in (None, "documents")
            else (site.name,)
        )
        rows.setdefault(key, []).append(site)
    for sites in rows.values():
        matrix = story.matrices.get(sites[0].name)
        parts = (
            [_poisson(terms, matrix)] if matrix in augmented else list(map(terms.density, sites))
        )
        yield _product(terms, sites, parts)


def _sides(terms: SiteTerms, matrix: Matrix) -> list[Formula]:
    sites = (terms.story.model[name] for name in (matrix.assignment, matrix.token))
    return [terms.printer.table(site.arguments["table"], site.name) for site in sites]


def _counts(matrix: Matrix) -> Formula:
    return cell("counts" if matrix.plate == "words" else "citations", "d", "v")


def _poisson(terms: SiteTerms, matrix: Matrix) -> Formula:
    left, right = _sides(terms, matrix)
    terms.printer.definitions[matrix.assignment] = words(
        f"{matrix.assignment} is the term k of that sum that gave one of the {matrix.plate}."
    )
    rate = over("sum", "k", joined(" * ", [indexed(left, "d", "k"), indexed(right, "k", "v")]))
    return over("prod", "v", function("Poisson", joined(" | ", [_counts(matrix), rate])))


def _family(terms: SiteTerms) -> Iterator[Formula]:
    for sites in _factors(terms):
        site = sites[0]
        if site.is_discrete and (factor := terms.factor(site.name)):
            values = joined(", ", [cell(name) for name in factor.sites])
            part = function(
                "Categorical", joined(" | ", [values, cell(factor.parameter, *factor.row)])
            )
            yield _product(terms, sites, [part])
        else:
            yield _product(terms, sites, list(map(terms.density, sites)))


def _factors(terms: SiteTerms) -> list[list[Statement]]:
    """The guide's sites, with those of a joint factor together."""
    found: dict[str, list[Statement]] = {}
    for site in terms.story.guide.values():
        found.setdefault(site.joint or site.name, []).append(site)
    return list(found.values())


def _bound(terms: SiteTerms, is_exact: bool) -> Iterator[tuple[str, Formula]]:
    story = terms.story
    for site in story.model.values():
        matrix, guide = story.matrices.get(site.name), story.guide.get(site.name)
        if matrix and matrix.augmented:
            left, right = _sides(terms, matrix)
            means = [expectation(indexed(left, "d", "k")), expectation(indexed(right, "k", "v"))]
            factorial = joined("", [_counts(matrix), words("!")])
            total = joined(
                " + ", [over("sum", "k", joined(" * ", means)), function("log", factorial)]
            )
            yield "-", terms.total(site, [bracketed(total)], ["v"])
        elif guide and not site.is_discrete and not issubclass(guide.kind, dist.Delta):
            gap = function("KL", joined(" || ", [terms.density(guide), terms.density(site)]))
            is_random = any(x.reads(DRAW) for x in (*site.inputs, *guide.inputs))
            yield "-", terms.total(site, [expectation(gap) if is_random else gap], [])
        elif is_exact:
            factors = terms.factors(site)
            summed = [name for factor in factors for name in factor.sites]
            yield "+", terms.total(site, [*(x.at() for x in factors), terms.log(site)], summed)
        else:
            yield "+", terms.total(site, [expected_log(terms.density(site))], [])
    for site, *_ in (sites for sites in _factors(terms) if sites[0].is_discrete):
        if factor := terms.factor(site.name):
            yield (
                "-",
                terms.total(site, [factor.at(), function("log", factor.at())], list(factor.sites)),
            )
        else:
            yield "-", terms.total(site, [expected_log(terms.density(site))], [])
