"""Coordinate ascent on any story's exact bound, by automatic differentiation.

A block whose graph gives it a closed form takes that. Any other takes steps that must go uphill.
"""

import copy
from collections.abc import Callable, Collection, Iterable
from contextlib import suppress
from functools import partial

import torch
from torch import Tensor
from torch.distributions import transform_to

from citetopics.data import Data
from citetopics.data.entries import Values
from citetopics.distributions import FLOOR
from citetopics.inference.exact.bound import Bound
from citetopics.inference.exact.closed_forms import solve
from citetopics.inference.exact.program import Program
from citetopics.inference.graph.statements import Term
from citetopics.inference.graph.structure import CATEGORICAL, GRADIENT, UNUSED, Block
from citetopics.inference.updates import Updates

_QUASI_NEWTON_STEPS, _HALVINGS = 5, 12


class Derived(Updates):
    """Of all the program's parameters but those that are `left_out`."""

    def __init__(self, program: Program, left_out: Collection[str] = ()) -> None:
        if program.refusal:
            raise program.refusal
        self.program, self.data, graph = program, program.data, program.graph
        self.blocks = {name: graph.blocks[name] for name in graph.order if name not in left_out}
        # An author's draw, say, belongs to the E-step of a fit, and new documents leave it alone.
        moving = {*program.local, *(graph.shared_draws if self.data.statistics is None else ())}
        self.local = tuple(name for name in self.blocks if name in moving)
        self.shared = tuple(name for name in self.blocks if name not in moving)

    def describe(self) -> list[str]:
        return self.program.graph.describe()

    def on(self, data: Data) -> "Derived":
        moved = copy.copy(self)
        moved.data = data
        return moved

    @property
    def assignments(self) -> tuple[tuple[str, str], ...]:  # type: ignore[override]
        closed = [name for name in self.local if self.blocks[name].form == CATEGORICAL]
        plates = [(name, self.program.local.get(name)) for name in closed]
        return tuple((name, plate) for name, plate in plates if plate and plate != "documents")

    def terms(self, values: Values) -> dict[str, Tensor]:
        return self.program.terms(values)

    def log_prior(self, values: Values) -> Tensor:
        return self.program.log_prior(values)

    def updated(self, name: str, values: Values) -> Tensor:
        return self._update(self.blocks[name], values)[name]

    def apply(self, names: Iterable[str], values: Values) -> Values:
        """A parameter takes the others of its block with it."""
        done: set[str] = set()
        for name in names:
            if name in done:
                done.remove(name)
            else:
                moved = self._update(self.blocks[name], values)
                values, done = values | moved, done | moved.keys() - {name}
        return values

    def bound_of(
        self, block: Block, terms: tuple[Term, ...], values: Values
    ) -> tuple[Bound, Tensor]:
        """The run at these values, and this process's share of the sum of these terms."""
        bound = self.program.bound(values, self.data)
        return bound, self.share(bound, terms)

    def share(self, bound: Bound, terms: Iterable[Term]) -> Tensor:
        """Every process has the sites that lie outside the corpus's plates."""
        if (size := self.data.layout.group.size) == 1:
            return bound.total(terms)
        own, common = (
            [t for t in terms if bound.sites[t].in_corpus == inside] for inside in (True, False)
        )
        return bound.total(own) + bound.total(common) / size

    def _objective(
        self, block: Block, terms: tuple[Term, ...], values: Values
    ) -> tuple[Bound, Tensor]:
        bound, total = self.bound_of(block, terms, values)
        points = {n: values[n] for n in block.names if n in self.program.point_estimates}
        prior = self.program.priors.log_density(points, self.data)
        return bound, total + prior / self.data.layout.group.size

    def _summed(self, block: Block, tensor: Tensor) -> Tensor:
        """Over the processes, if they share the block."""
        group = self.data.layout.group
        if group.size == 1 or block.names[0] in self.program.local:
            return tensor
        return torch.from_numpy(group.total(tensor.detach().numpy().copy()))

    def _gradients(self, block: Block, objective: Tensor, *tensors: Tensor) -> tuple[Tensor, ...]:
        slopes = [torch.zeros_like(tensor) for tensor in tensors]
        held = [
            n
            for n, tensor in enumerate(tensors)
            if tensor.requires_grad and objective.requires_grad
        ]
        if held:
            found = torch.autograd.grad(
                objective, [tensors[n] for n in held], materialize_grads=True, retain_graph=True
            )
            for number, slope in zip(held, found, strict=True):
                slopes[number] = slope
        return tuple(self._summed(block, slope) for slope in slopes)

    def _update(self, block: Block, values: Values) -> Values:
        if block.form == UNUSED:
            return {name: values[name] for name in block.names}
        declared = self.program.declared
        floored = (
            n
            for n in block.names
            if declared[n].is_table and (declared[n].in_model or len(block.sites) > 1)
        )
        values = values | {name: values[name].clamp_min(FLOOR) for name in floored}
        without_entropy = tuple(
            t for t in block.terms if t[0] != "guide" or t[1] not in block.sites
        )

        def objective(leaves: Values) -> tuple[Bound, Callable[..., tuple[Tensor, ...]]]:
            bound, total = self._objective(block, without_entropy, values | leaves)
            return bound, partial(self._gradients, block, total)

        with torch.enable_grad():
            moved = {} if block.form == GRADIENT else solve(block, values, objective)
            # A constraint may rule the optimum out, and a factor's negative weight may undo it.
            if not moved or not (block.damped or all(declared[n].allows(moved[n]) for n in moved)):
                moved = self._ascend(block, values)
        moved = {n: self._pinned(n, value, values).detach() for n, value in moved.items()}
        return self._uphill(block, values, moved) if block.damped else moved

    def _value(self, block: Block, values: Values) -> float:
        with torch.no_grad():
            return self._summed(block, self._objective(block, block.terms, values)[1]).item()

    def _uphill(self, block: Block, values: Values, target: Values) -> Values:
        """The longest of the steps towards the target, halving each time, that does not lose."""
        before = self._value(block, values)
        for halving in range(_HALVINGS):
            moved = {name: values[name].lerp(target[name], 0.5**halving) for name in target}
            if self._value(block, values | moved) >= before:
                return moved
        return {name: values[name] for name in target}

    def _ascend(self, block: Block, values: Values) -> Values:
        declared = {name: self.program.declared[name] for name in block.names}
        raw = {n: p.unconstrained(values[n]).clone().requires_grad_() for n, p in declared.items()}
        optimiser = torch.optim.LBFGS(
            raw.values(), max_iter=_QUASI_NEWTON_STEPS, line_search_fn="strong_wolfe"
        )
        best: tuple[float, Values] = torch.inf, {name: values[name] for name in raw}

        def loss() -> Tensor:
            nonlocal best
            moved = {
                n: self._pinned(n, transform_to(declared[n].constraint)(raw[n]), values)
                for n in raw
            }
            loss = -self._objective(block, block.terms, values | moved)[1]
            slopes, loss = self._gradients(block, loss, *raw.values()), self._summed(block, loss)
            for leaf, slope in zip(raw.values(), slopes, strict=True):
                leaf.grad = slope.contiguous()
            if not (loss.isfinite() and all(slope.isfinite().all() for slope in slopes)):
                raise FloatingPointError
            if loss.item() < best[0]:
                best = loss.item(), {name: value.detach().clone() for name, value in moved.items()}
            return loss.detach()

        # A trial step may overflow, or leave a covariance singular; the best one so far stands.
        with suppress(FloatingPointError, torch.linalg.LinAlgError):
            optimiser.step(loss)
        return best[1]

    def _pinned(self, name: str, value: Tensor, values: Values) -> Tensor:
        """Training documents, which stand beside new ones, keep their fitted rows."""
        context = self.data.layout.num_context
        if not context or self.program.local.get(name) != "documents":
            return value
        return torch.cat([value[:-context], values[name][-context:]])
