"""Poisson counts whose rates are products of Gamma draws, so that they need no autograd."""

import pyro.distributions as dist

from citetopics.inference.graph.expressions import DRAW, Expression
from citetopics.inference.graph.structure import Graph, Rate


def side_by_side(table: Expression, dim: int) -> list[Expression]:
    """The matrices that it is joined from along this dimension, or else itself."""
    table = table.plain
    if table.operation != "cat" or len(table.shape) != 2:
        return [table]
    args, kwargs = table.call
    return list(args[0]) if kwargs.get("dim", args[1] if args[1:] else 0) % 2 == dim else [table]


def rates_of(graph: Graph) -> list[Rate]:
    """Those that may need none. That also depends on what else reads their draws."""
    story, found = graph.story, []
    for matrix in story.matrices.values():
        if not matrix.augmented or matrix.plate not in graph.compiled:
            continue
        lefts, rights = (
            side_by_side(story.model[site].arguments["table"], dim)
            for site, dim in ((matrix.assignment, 1), (matrix.token, 0))
        )
        if [x.shape[1] for x in lefts] != [x.shape[0] for x in rights]:
            continue
        terms = tuple(_term(left, right) for left, right in zip(lefts, rights, strict=True))
        names = [name for left, right, _ in terms for name in (left, right)]
        factor = story.model.get(matrix.site)  # A hidden one has no part in the bound.
        scale = factor.scale if factor else 0.0
        if scale is not None and all(
            name and story.model[name].kind is dist.Gamma for name in names
        ):
            found.append(Rate(matrix.site, matrix.plate, scale, terms))
    return found


def _term(left: Expression, right: Expression) -> tuple[str, str, int]:
    is_transposed = right.operation in ("T", "mT", "t", "transpose")
    right = right.operands[0] if is_transposed else right
    return left.leaf(DRAW) or "", right.leaf(DRAW) or "", 0 if is_transposed else 1
