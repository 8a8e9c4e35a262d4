"""The closed-form update of a block of parameters, from autograd's gradients.

Write F for the objective without the block's own entropy. Where F is linear in the block's mean
parameters, its optimum is a function of the gradient. Each family has its own, and the others are:

    categorical q(z) = phi        phi   = softmax(dF/dphi / weight)
    Bernoulli   q(s) = p          p     = sigmoid(dF/dp / weight)
    table of probabilities beta   beta  ∝ dF/dlog beta
    probability eta               eta   = a / (a + b), where F = a log eta + b log(1 - eta)
    positive rate r               r     = a / b, where F = a log r - b r
"""

from collections.abc import Callable
from functools import partial
from typing import Protocol

import torch
from torch import Tensor

from citetopics.data.entries import Values
from citetopics.distributions import TableCategorical
from citetopics.inference.cavi.factors import multinomial
from citetopics.inference.exact.bound import Bound
from citetopics.inference.graph.structure import CATEGORICAL, POSITIVE, PROBABILITY, TABLE, Block
from citetopics.inference.graph.tracing import Site, unwrap

#: Where a family's update is only a direction, its first argument moves at most this far.
_LONGEST_STEP = 2.0


class Objective(Protocol):
    """F for one block."""

    def __call__(self, leaves: Values) -> tuple[Bound, Callable[..., tuple[Tensor, ...]]]:
        """The run at these values, and a function from tensors to F's gradients."""


def solve(block: Block, values: Values, objective: Objective) -> Values:
    leaves = {name: values[name].detach().requires_grad_() for name in block.names}
    if block.form == PROBABILITY:
        return {name: _probability(name, leaf, objective) for name, leaf in leaves.items()}
    if block.form == POSITIVE:
        return _positive(*next(iter(leaves.items())), objective)
    bound, gradients = objective(leaves)
    name, leaf = next(iter(leaves.items()))
    if block.form == TABLE:
        return {name: multinomial.update_table(0.0, leaf * gradients(leaf)[0])}
    site = bound.sites["guide", block.sites[0]]
    if block.form == CATEGORICAL:
        weight = _row_weights(site, leaf)
        return {name: (gradients(leaf)[0] / weight).softmax(-1).where(weight > 0, leaf)}
    weight, family = site.weight[(..., *[None] * len(site.fn.event_shape))], block.family
    if family is None:
        return {name: (gradients(leaf)[0] / weight).sigmoid().where(weight > 0, leaf)}
    now = [getattr(unwrap(site.fn)[0], argument) for argument in family.arguments]
    slopes = gradients(*map(site.value.expectation, family.statistics))
    best = list(family.update(*now, *(slope / weight for slope in slopes)))
    if block.damped:
        best[0] = now[0] + (best[0] - now[0]).clamp(-_LONGEST_STEP, _LONGEST_STEP)
    moved = {}
    for (name, leaf), old, new in zip(leaves.items(), now, best, strict=True):
        power, new = 1 + (name in block.squared), new.where(weight > 0, old)
        # Where the argument is the parameter rearranged, the backward pass puts each cell back.
        moved[name] = torch.autograd.grad(old**power, leaf, new**power, retain_graph=True)[0]
    return moved


def _row_weights(site: Site, leaf: Tensor) -> Tensor:
    """The total weight of the elements that each row of a categorical's parameter serves."""
    fn, rows = site.fn, leaf.numel() // leaf.shape[-1]
    tied = isinstance(fn, TableCategorical) and fn.table is leaf
    row = fn.row if tied else TableCategorical(leaf).row
    row = row if tied or row.dim() < 2 or not site.in_corpus else row.movedim(0, -1)
    row, weight, _ = torch.broadcast_tensors(row, site.weight, row.new_empty(site.plate_shape))
    weight = multinomial.sum_by(row.reshape(-1), weight.reshape(-1), rows)
    return weight.reshape(*leaf.shape[:-1], 1)


def _slope(name: str, leaf: Tensor, objective: Objective, at: float) -> Tensor:
    moved = torch.full_like(leaf, at).requires_grad_()
    return objective({name: moved})[1](moved)[0]


def _positive(name: str, leaf: Tensor, objective: Objective) -> Values:
    """Nothing, if F has no maximum."""
    slope = partial(_slope, name, leaf, objective)
    tiny = 1e-100 if leaf.dtype == torch.float64 else 1e-20
    a, b = tiny * slope(tiny), -slope(1 / tiny)  # The slope is a / r - b.
    a, is_unused = a.where(a.abs() > tiny**0.5, 0.0), (a == 0) & (b == 0)
    if not (((a >= 0) & (b > tiny**0.5)) | is_unused).all():
        return {}
    return {name: (a / b).clamp_min(tiny**0.5).where(~is_unused, leaf)}


def _probability(name: str, leaf: Tensor, objective: Objective) -> Tensor:
    slope = partial(_slope, name, leaf, objective)
    a = (1e-100 * slope(1e-100)).clamp_min(0)  # The slope is a / eta - b / (1 - eta).
    b = (a - slope(0.5) / 2).clamp_min(0)
    return (a / (a + b)).where(a + b > 0, leaf)
