"""Which parameters have closed-form updates, from the operations that their values go through.

A closed form holds where the bound is linear in a variable's statistics, such as the logs of a
table. `linear` follows that through an expression, as `rules.py` follows expectations.
"""

from collections.abc import Iterator
from functools import cache

import pyro.distributions as dist
import torch
from torch import distributions as base
from torch.distributions import constraints

from citetopics.data import Data
from citetopics.distributions import TableCategorical
from citetopics.inference import priors as prior_kinds
from citetopics.inference.graph.axes import TRANSPOSES
from citetopics.inference.graph.expressions import DRAW, MEAN, PARAMETER, Expression, Source
from citetopics.inference.graph.families import GAMMA, NORMAL, family_of
from citetopics.inference.graph.networks import MODULE_MARK
from citetopics.inference.graph.picks import is_read_twice
from citetopics.inference.graph.rules import MOVES
from citetopics.inference.graph.statements import Statement, Story, Term
from citetopics.inference.graph.structure import (
    BERNOULLI,
    CATEGORICAL,
    GRADIENT,
    POSITIVE,
    PROBABILITY,
    TABLE,
    UNUSED,
    Block,
)
from citetopics.inference.priors import Priors

#: For those of an expression's "mean" (itself), "log" and "complement" that are linear in the
#: variable's, the ones that they need. It has "cell" if each cell is affine in one of its cells.
Linear = dict[str, frozenset[str]]
_STATISTICS = ("mean", "log", "complement", "cell")
_MOVES = MOVES | {"broadcast", "getitem", "pad", "where"}
_SUMS = {"cumsum", "einsum", "linear", "matmul", "mean", "rmatmul", "sum"}
_ONE_TO_ONE = TRANSPOSES | {"expand", "flip", "reshape", "squeeze", "unsqueeze", "view"}
_STATISTICS_OF = {TABLE: {"log"}, PROBABILITY: {"log", "complement"}, POSITIVE: {"log", "mean"}}
_LINEAR_PRIORS = {
    TABLE: (None, prior_kinds.pseudo_count),
    POSITIVE: (None,),
    PROBABILITY: (
        None,
        prior_kinds.pseudo_count,
        prior_kinds.pseudo_count_each_way,
        prior_kinds.pseudo_links,
    ),
}


def linear(expression: Expression, variable: Source) -> Linear:
    @cache
    def of(node: Expression) -> Linear:
        if variable not in node.sources:
            return dict.fromkeys(_STATISTICS, frozenset())
        if node.operation == variable.kind:
            return {name: frozenset([name]) for name in _STATISTICS}
        name, args = node.operation, node.call[0]
        parts = [of(part) for part in node.operands if variable in part.sources]
        if not parts or not node.is_real:
            return {}

        def kept(*names: str, **renamed: str) -> Linear:
            pairs = (dict(zip(names, names, strict=True)) | renamed).items()
            found = ((new, [part.get(old) for part in parts]) for new, old in pairs)
            return {new: frozenset().union(*needs) for new, needs in found if None not in needs}  # type: ignore[arg-type]

        once = ("mean", "cell") if len(parts) == 1 else ()
        if name in _MOVES:
            return kept(*_STATISTICS)
        if name in ("add", "radd", "sub", "rsub", "neg"):
            from_one = name == "rsub" and type(args[1]) in (int, float) and args[1] == 1
            return kept(
                "mean", *once, **{"log": "complement", "complement": "log"} if from_one else {}
            )
        if name in ("mul", "rmul"):
            return kept("log", *once)
        if name in ("div", "truediv", "pow", "sqrt") and len(parts) == 1:
            is_first = variable in getattr(args[0], "sources", ())
            return {} if not is_first else kept("log", *once) if "div" in name else kept("log")
        if name in _SUMS:
            return kept(*once[:1])
        rules = {"cumprod": {"log": "log"}, "prod": {"log": "log"}}
        rules |= {"log": {"mean": "log"}, "exp": {"log": "mean"}}
        return kept(**rules.get(name, {}))

    return of(expression)


def _needs(site: Statement, variable: Source, ones_only: bool) -> frozenset[str] | None:
    """The variable's statistics that a site's term is linear in, or None if it is not."""
    wanted: dict[str, tuple[str, ...]] = {}
    if site.kind is TableCategorical:
        wanted = {"table": ("log",)}
    elif issubclass(site.kind, base.Bernoulli):
        wanted = {"probs": ("log",) if ones_only and site.observed else ("log", "complement")}
    elif issubclass(site.kind, base.Poisson | base.Gamma | base.Exponential):
        wanted = {"rate": ("log", "mean")}
    elif site.is_factor:
        wanted = {"log_factor": ("mean",)}
    elif issubclass(site.kind, base.Normal) and variable.kind == DRAW:
        wanted = {"loc": ("cell",)}
    others = [*site.index, site.hidden, site.weight]
    others += [part for name, part in site.arguments.items() if name not in wanted]
    needs: frozenset[str] = frozenset()
    if site.name == variable.name and variable.kind == DRAW:
        family = family_of(site.kind) or (GAMMA if site.kind is dist.Exponential else None)
        if family is None or any(variable in part.sources for part in site.inputs):
            return None
        return frozenset({"cell"} if family is NORMAL else family.statistics)
    if any(variable in part.sources for part in (*others, site.value)):
        return None
    for name in wanted.keys() & site.arguments.keys():
        found = linear(site.arguments[name], variable)
        if not found.keys() >= set(wanted[name]):
            return None
        needs = needs.union(*(found[statistic] for statistic in wanted[name]))
    return needs


def blocks_of(story: Story, local: dict, priors: Priors, data: Data) -> dict[str, Block]:
    """Each parameter's block."""
    held = {key: _held(site, story) for key, site in story.statements.items()}

    def terms(*names: str) -> tuple[Term, ...]:
        return tuple(key for key, holding in held.items() if holding.intersection(names))

    def is_linear(variable: Source, statistics: set[str]) -> bool:
        for (role, name), site in story.statements.items():
            is_own_entropy = role == "guide" and (DRAW, name) == variable[:2]
            if variable in site.sources and not is_own_entropy:
                ones_only = site.plate == "pairs" and not data.layout.absent_pairs
                needs = _needs(site, variable, ones_only) if role == "model" else None
                if needs is None or not needs <= statistics:
                    return False
        return True

    def candidates(name: str) -> Iterator[Block]:
        parameter = story.parameters[name]
        readers = [site for site in story.statements.values() if name in site.reads(PARAMETER)]
        form = TABLE if parameter.is_table else PROBABILITY if parameter.is_probability else ""
        if parameter.in_model:
            form = POSITIVE if parameter.constraint is constraints.positive else form
            statistics = _STATISTICS_OF.get(form, set())
            known_prior = (priors.on or {}).get(name) in _LINEAR_PRIORS.get(form, ())
            if known_prior and is_linear(Source(PARAMETER, name), statistics):
                yield Block((name,), form, terms(name))
        elif form and all(_assignment(site, story) == name for site in readers):
            sites = tuple(site.name for site in readers)
            if len(sites) == 1 or all(site.joint for site in readers):
                form = CATEGORICAL if form == TABLE else BERNOULLI
                # Rows that meet in one term have no joint optimum in closed form.
                meet = any(is_read_twice(s, own) for s in story.model.values() for own in sites)
                yield Block(
                    (name,), form, terms(name), sites, damped=meet or story.averaged in sites
                )
        elif len(readers) == 1 and (family := family_of(readers[0].kind)):
            site = readers[0]
            found = [_argument(site.arguments[key], site) for key in family.arguments]
            names = tuple(own for own, _ in found)
            alone = all(own and _sole_reader(own, story) for own in names)
            if alone and len(set(names)) == len(names) and len({n in local for n in names}) == 1:
                statistics = {"cell"} if family is NORMAL else set(family.statistics)
                closed = is_linear(min(site.value.sources), statistics)
                squared = tuple(own for own, is_square in found if is_square)
                if closed or family is NORMAL:  # Whose form is then the natural gradient.
                    yield Block(
                        names, family.name, terms(*names), (site.name,), family, squared, not closed
                    )

    blocks: dict[str, Block] = {}
    for name in (name for name in story.parameters if name not in blocks):
        module = name.partition(MODULE_MARK)[0] + MODULE_MARK
        names = tuple(n for n in story.parameters if n == name or n.startswith(module))
        block = Block(names, GRADIENT if terms(*names) else UNUSED, terms(*names))
        if block.terms and MODULE_MARK not in name:
            block = next(candidates(name), block)
        blocks |= dict.fromkeys(block.names, block)
    return {name: blocks[name] for name in story.parameters}


def _held(site: Statement, story: Story) -> frozenset[str]:
    """The parameters that a term varies with: its own, and the guide's for the draws it reads."""
    guides = [story.guide[name] for name in site.reads(DRAW, MEAN) if name in story.guide]
    held = (guide.holds if guide.name == site.name else _held(guide, story) for guide in guides)
    escaped = site.hidden.reads(PARAMETER)
    return site.holds.union(escaped, *held)


def _sole_reader(name: str, story: Story) -> bool:
    return sum(name in site.reads(PARAMETER) for site in story.statements.values()) == 1


def _assignment(site: Statement, story: Story) -> str | None:
    """The parameter whose rows are a discrete site's probabilities in the guide."""
    if site.joint:
        return site.joint
    free = [*site.index, site.weight, site.hidden]
    if site.observed or any(part.reads(PARAMETER, DRAW) for part in free):
        return None
    if site.kind is TableCategorical:
        return site.arguments["table"].leaf(PARAMETER)
    if not issubclass(site.kind, base.Bernoulli) or "probs" not in site.arguments:
        return None
    probs = site.arguments["probs"].plain
    if probs.operation == "getitem" and probs.call[0][1] in ((slice(None), 1), (..., 1)):
        name = probs.operands[0].leaf(PARAMETER)  # The second of two columns.
        return name if name and story.parameters[name].is_table and site.size == 2 else None
    name = probs.leaf(PARAMETER)
    return name if name and story.parameters[name].is_probability else None


def _argument(argument: Expression, site: Statement) -> tuple[str, bool]:
    """The parameter whose cells are the argument's one to one, and whether they are its squares."""
    node, squared = argument.plain, False
    while node.operands and node.operands[0].shape.numel() == node.shape.numel():
        is_root = node.operation == "sqrt" or (node.operation, *node.call[0][1:]) == ("pow", 0.5)
        if node.operation not in _ONE_TO_ONE and (squared or not is_root):
            break
        node, squared = node.operands[0].plain, squared or is_root
    whole = node.shape.numel() == site.shape.numel()
    return (node.leaf(PARAMETER) or "") if whole else "", squared


def lower_bound(constraint: constraints.Constraint) -> torch.Tensor | None:
    """Of a constraint that is no more than that."""
    if isinstance(constraint, constraints.greater_than | constraints.greater_than_eq):
        return torch.as_tensor(constraint.lower_bound).detach()
    return None
