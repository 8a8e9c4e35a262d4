"""A categorical distribution that looks its probabilities up in a table."""

import copy
import math
from functools import cached_property
from typing import Any, ClassVar

import torch
from pyro.distributions import TorchDistribution
from torch import Tensor
from torch.distributions import constraints

from citetopics.errors import CitetopicsError

#: As good as zero, but it has a log and a gradient, and leaves room to divide by.
FLOOR = 1e-250


class TableCategorical(TorchDistribution):
    """`Categorical(table[index])`, without building `table[index]`.

    With topics enumerated, `Categorical(beta[z])` builds topics x entries x vocabulary numbers,
    and its clamping of small probabilities biases the bound. This does neither. It never
    renormalises, so each row of the table must sum to one.

    Args:
        table: probabilities over the last dimension.
        index: the row, as one integer tensor for each other dimension; they broadcast. With none,
            the table's other dimensions are the batch.
    """

    arg_constraints: ClassVar[dict] = {}
    has_enumerate_support = True
    #: The library's own lookups in the factors of a Poisson's rate are not.
    is_normalised = True

    def __init__(self, table: Tensor, *index: Tensor) -> None:
        shape = table.shape
        if index and len(index) != len(shape) - 1:
            raise CitetopicsError(
                f"TableCategorical got {len(index)} indices for a table of shape {tuple(shape)}: "
                "give one for each dimension but the last"
            )
        self.table, self.num_values = table, shape[-1]
        self.index = tuple(torch.as_tensor(part, device=table.device) for part in index)
        batch = (
            torch.broadcast_shapes(*(part.shape for part in self.index)) if index else shape[:-1]
        )
        super().__init__(batch, validate_args=False)

    @cached_property
    def row(self) -> Tensor:
        """Each one's place among the table's rows."""
        sizes = self.table.shape[:-1]
        if not self.index:
            return torch.arange(math.prod(sizes), device=self.table.device).reshape(sizes)
        row = self.index[0].long()
        for part, size in zip(self.index[1:], sizes[1:], strict=True):
            row = row * size + part.long()
        return row

    @property
    def support(self) -> constraints.Constraint:
        return constraints.integer_interval(0, self.num_values - 1)

    @property
    def probs(self) -> Tensor:
        if not self.index:
            return self.table.expand(*self.batch_shape, -1)
        rows = self.table.reshape(-1, self.num_values).index_select(0, self.row.reshape(-1))
        return rows.view(*self.row.shape, -1).expand(*self.batch_shape, -1)

    def expand(self, batch_shape: Any, _instance: Any = None) -> "TableCategorical":
        expanded = copy.copy(self)
        TorchDistribution.__init__(expanded, torch.Size(batch_shape), validate_args=False)
        return expanded

    def enumerate_support(self, expand: bool = True) -> Tensor:
        values = torch.arange(self.num_values, device=self.table.device)
        values = values.reshape(-1, *[1] * len(self.batch_shape))
        return values.expand(-1, *self.batch_shape) if expand else values

    def sample(self, sample_shape: Any = ()) -> Tensor:
        # Row r's cumulative sums lie in (r, r + 1], so one sorted search serves every row.
        cumulative = self.table.detach().reshape(-1, self.num_values).double().cumsum(-1)
        offsets = torch.arange(len(cumulative), device=self.row.device)[:, None]
        cumulative = (cumulative / cumulative[:, -1:] + offsets).reshape(-1)
        row = self.row.expand(torch.Size(sample_shape) + self.batch_shape)
        uniform = torch.rand(row.shape, dtype=torch.float64, device=row.device)
        found = torch.searchsorted(cumulative, row + uniform, right=True)
        return (found - row * self.num_values).clamp_max(self.num_values - 1)

    def log_prob(self, value: Tensor) -> Tensor:
        found = self.look_up(value, floored=False)
        return found.expand(torch.broadcast_shapes(found.shape, self.batch_shape))

    def look_up(self, value: Tensor, floored: bool = True) -> Tensor:
        """log table[index, value], broadcast no further than the index and the value.

        If `floored`, a zero counts as `FLOOR` where another row can give its value. A guide that
        has not yet learnt to avoid that cell then has a finite bound to climb from.
        """
        table: Any = self.table
        # The exact bound passes a stand-in for a draw, which knows only its expected log.
        logs = _logs(table, floored) if isinstance(table, Tensor) else table.expected_log
        logs, row, value = logs.reshape(-1, self.num_values), self.row, value.long()
        # Where one side is enumerated and the other runs along a plate, copy whole rows.
        if row.shape[-1:] == (1,) and value.dim() == 1:
            return _along_plate(logs.index_select(0, row.reshape(-1)).T, value, row.shape)
        if value.shape[-1:] == (1,) and row.dim() == 1:
            return _along_plate(logs.index_select(1, value.reshape(-1)), row, value.shape)
        return logs[row, value]


def _logs(table: Tensor, floored: bool) -> Tensor:
    if not floored or table.min() > 0:
        return table.log()
    possible = table.reshape(-1, table.shape[-1]).amax(0) > 0
    return table.double().where((table != 0) | ~possible, FLOOR).log()


def _along_plate(rows: Tensor, index: Tensor, enumerated: torch.Size) -> Tensor:
    return rows.contiguous().index_select(0, index).T.view(*enumerated[:-1], len(index))
