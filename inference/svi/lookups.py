"""The term of a story's table lookups as one autograd function, with no entries x topics inside."""

import math
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from citetopics.data import Data
from citetopics.data.entries import Values
from citetopics.distributions import TableCategorical
from citetopics.inference.compiled.kernels.runs import LANES
from citetopics.inference.compiled.places import Found, places_of
from citetopics.inference.compiled.workers import Workers
from citetopics.inference.graph.expressions import DRAW, evaluate
from citetopics.inference.graph.families import expected
from citetopics.inference.graph.structure import Group, Lookup
from citetopics.inference.svi.kernels import terms


class _Table(NamedTuple):
    """A lookup's weighted logs within the flat array, stored with `axis` last."""

    lookup: Lookup
    axis: int
    start: int

    def of(self, flat: Tensor) -> Tensor:
        shape = list(self.lookup.shape)
        shape.append(shape.pop(self.axis))
        return flat[self.start : self.start + math.prod(shape)].view(shape).movedim(-1, self.axis)


class LookupTerms:
    """Lookups that read one table alike share its place, and so its logs and their gradient."""

    def __init__(self, groups: Sequence[Group]) -> None:
        self.groups, self.size, self.workers = groups, 0, Workers(torch.get_num_threads())
        self.inner = [_inner_site(group) for group in groups]
        self._table_of, distinct = {}, dict[tuple, _Table]()
        for group, inner in zip(groups, self.inner, strict=True):
            for lookup in group.lookups:
                along = (n for n, x in enumerate(lookup.indices) if inner and x.leaf(DRAW) == inner)
                axis = next(along, len(lookup.shape) - 1)
                key = lookup.table.plain, lookup.argument, lookup.power, axis
                if key not in distinct:
                    distinct[key] = _Table(lookup, axis, self.size)
                    self.size += math.prod(lookup.shape)
                self._table_of[lookup.site] = distinct[key]
        self.tables = list(distinct.values())

    def places(self, data: Data) -> list[Found]:
        """For each group, with the elements' whole weights as their counts."""
        numbers, found = torch.arange(self.size, dtype=torch.int32), []
        for group, inner in zip(self.groups, self.inner, strict=True):
            tables = (self._table_of[lookup.site].of(numbers) for lookup in group.lookups)
            sources = [table.numpy().astype(np.uint32).reshape(-1, 1) for table in tables]
            entries = data.entries(group.plate)
            own = places_of(group, inner, entries, sources)
            assert own is not None
            weights = own.counts * (entries.scale * group.scale)
            order = np.argsort(own.strides[0] == 0, kind="stable")
            first, strides = own.first.take(order, 2), own.strides.take(order, 1)
            found.append(Found(first, strides, weights[: len(weights) * bool(entries.count.any())]))
        return found

    def loss(
        self,
        places: list[Found],
        values: Values,
        draws: dict[str, Any],
        logits: Mapping[str, Tensor],
        room: Mapping[str, Tensor],
    ) -> Tensor:
        """Minus the term. An assignment that has no `logits` is at its optimum.

        Args:
            room: memory for any of their gradients, since fresh pages cost as much as the kernel.
        """
        logs = [_logs(table.lookup, values, draws) for table in self.tables]
        inputs = [x if torch.is_grad_enabled() else x.detach() for x in (*logs, *logits.values())]
        return _Loss.apply(self, places, {name: room.get(name) for name in logits}, *inputs)

    def run(
        self,
        places: list[Found],
        logs: Sequence[Tensor],
        logits: Values,
        slopes: Values,
        carefully: bool = False,
    ) -> tuple[float, list[Tensor]]:
        """The term, and the loss's gradient for each table. The logits' go into `slopes`.

        The quick kernels give NaN for numbers beyond their range, and all then runs `carefully`.
        """
        flat, total = torch.empty(self.size + LANES, dtype=torch.float64), 0.0
        flat[self.size :] = 0
        for table, own in zip(self.tables, logs, strict=True):
            torch.mul(own, table.lookup.power, out=table.of(flat))
        gradients = np.zeros((self.workers.threads, len(flat)))
        products = None if logits or carefully else flat.exp().numpy()
        for group, found in zip(self.groups, places, strict=True):
            names = [assignment.parameter for assignment in group.nested]
            runs = () if carefully else (0,) * int(found.strides[0].sum())
            rows = [
                tuple(x[n].numpy() for n in names) for x in (logits, slopes) if names and logits
            ]
            if rows and runs and len(names) == 1 and len(rows[0][0]) == len(found.counts):
                kernel, cells, more = terms.at_joint_logits, flat.numpy(), [runs]
            elif rows:
                kernel, cells, more = terms.at_logits, flat.numpy(), []
            elif runs and products is not None:
                kernel, cells, more = terms.best_by_products, products, [runs]
            else:
                kernel, cells, more = terms.best_by_logs, flat.numpy(), []
            total += self._shared_out(kernel, cells, group, found, gradients, rows, more)
        if math.isnan(total) and not carefully:
            return self.run(places, logs, logits, slopes, carefully=True)
        summed = torch.from_numpy(gradients.sum(0) if len(gradients) > 1 else gradients[0])
        return total, [_times(table.of(summed), table.lookup.power) for table in self.tables]

    def _shared_out(
        self,
        kernel: Any,
        flat: np.ndarray,
        group: Group,
        found: Found,
        gradients: np.ndarray,
        by_element: Sequence[tuple[np.ndarray, ...]],
        more: list,
    ) -> float:
        size = group.size // found.first.shape[1]

        def job(thread: int, low: int, high: int) -> float:
            room = np.zeros((5 + len(group.assignments), terms.BLOCK * group.size + LANES))
            rows = (tuple(x[low:high] if len(x) > 1 else x for x in own) for own in by_element)
            own = found.first[low:high], found.strides, found.counts[low:high]
            return kernel(flat, *own, size, gradients[thread], room, *rows, *more)

        elements = len(found.counts)
        return sum(self.workers.each(job, self.workers.even(elements), elements * group.size))


class _Loss(torch.autograd.Function):
    """The kernel finds the gradients in the same pass as the term."""

    @staticmethod
    def forward(
        context: Any, owner: LookupTerms, places: list, room: dict, *inputs: Tensor
    ) -> Tensor:
        logs, rest = inputs[: len(owner.tables)], inputs[len(owner.tables) :]
        logits = {n: x.detach().double().contiguous() for n, x in zip(room, rest, strict=True)}
        wanted = context.needs_input_grad[3 + len(logs) :]
        slopes = {}
        for (name, own), is_wanted in zip(logits.items(), wanted, strict=True):
            if not is_wanted or len(own) == 1:
                slopes[name] = torch.zeros_like(own[:1])
            elif room[name] is None or room[name].numel() < own.numel():
                slopes[name] = torch.empty_like(own)
            else:
                slopes[name] = room[name].view(-1)[: own.numel()].view(own.shape)
        total, gradients = owner.run(places, [x.detach() for x in logs], logits, slopes)
        context.gradients = [*gradients, *slopes.values()]
        return torch.tensor(-total, dtype=torch.float64)

    @staticmethod
    def backward(context: Any, outer: Tensor) -> tuple:
        # Autograd takes over a gradient that nothing else holds, and would otherwise copy it.
        gradients, context.gradients = context.gradients, None
        if gradients is None:
            raise RuntimeError('the kernel gives its gradients once: use backend="torch" for more')
        gradients = [_times(gradient, outer.item()) for gradient in gradients]
        wanted = context.needs_input_grad[3:]
        return (
            None,
            None,
            None,
            *(x if is_wanted else None for x, is_wanted in zip(gradients, wanted, strict=True)),
        )


def _times(own: Tensor, factor: float) -> Tensor:
    return own if factor == 1 else own.mul_(factor)


def _logs(lookup: Lookup, values: Values, draws: dict[str, Any]) -> Tensor:
    if lookup.argument != "table":
        return lookup.logs(values, draws)
    table = evaluate(lookup.table.plain, values, draws)
    if hasattr(table, "logs"):  # A parameter may come with them.
        return table.logs
    if not isinstance(table, Tensor) or table.min() > 0:
        return expected(table, "log")
    rows = table.reshape(-1, table.shape[-1])  # Zeros count as they do under autograd.
    every = TableCategorical(rows, torch.arange(len(rows))[:, None])
    return every.look_up(torch.arange(rows.shape[1])).reshape(table.shape)


def _inner_site(group: Group) -> str | None:
    """The last, if each lookup that reads it does so once, as a whole index."""
    site = next(reversed(group.sizes), None)
    for lookup in group.lookups:
        reading = [index for index in lookup.indices if site in index.reads(DRAW)]
        if len(reading) > 1 or any(index.leaf(DRAW) != site for index in reading):
            return None
        sizes = (n for n, x in zip(lookup.shape, lookup.indices, strict=True) if x in reading)
        if any(size < group.sizes[str(site)] for size in sizes):
            return None
    return site if site and group.sizes[site] > 1 else None
