"""One Markov chain: every token's discrete sites, any logits, and the priors' point estimates."""

from collections.abc import Mapping
from functools import cached_property

import numpy as np
import torch
from scipy import special

from citetopics.data.entries import Values
from citetopics.inference.compiled.shared import concentration_of
from citetopics.inference.gibbs.counts import Counts
from citetopics.inference.gibbs.kernels import assignments
from citetopics.inference.gibbs.kernels.logits import redraw
from citetopics.inference.gibbs.layout import Layout
from citetopics.inference.gibbs.priors import TablePriors, row_sums
from citetopics.inference.gibbs.tables import CONSTANT, LOGITS, POINT


class Chain:
    """It begins with each token drawn from the tables that `values` describe.

    Attributes:
        store, totals: as `layout.py` describes the first; the second has the rows' totals.
        tokens: each plate's, as (tokens, 2).
    """

    def __init__(self, layout: Layout, priors: TablePriors, values: Values, seed: int) -> None:
        self.layout, self.priors, self.seed = layout, priors, seed
        self.store, self.totals = np.ones(layout.size), np.ones(layout.end_of_rows)
        self.tokens = [np.zeros((plate.num_tokens, 2), np.int32) for plate in layout.plates]
        # Fresh pages for these at each sweep would cost a tenth as much again.
        self._uniforms = [np.empty(plate.num_uniforms) for plate in layout.plates]
        self._room = np.zeros(layout.size)
        self._priors: dict[str, np.ndarray] = {}
        self.logits: dict[str, np.ndarray] = {}
        for name in layout.tables:
            layout.cells[name].of(self.store)[...] = self._first_probabilities(name, values)
        self._draw_tokens(self._generator(0), counting=False)
        self.values = values | priors.start()
        for table in layout.tables.values():  # Only their shapes are read from now on.
            for name in table.parameters:
                self.values[name] = _one_row(values[name])

    def _first_probabilities(self, name: str, values: Values) -> np.ndarray:
        table = self.layout.tables[name]
        if table.kind == CONSTANT:
            lookup = next(x for x in self.layout.graph.lookups if x.site == name)
            return lookup.logs(values, {}).exp().numpy()
        parts = [values[parameter].detach() for parameter in table.parameters]
        if table.kind == LOGITS:
            self.logits[name] = parts[0].numpy().copy(order="C")
            return special.softmax(self.logits[name], -1)
        if table.kind == POINT and table.is_coin:
            parts.insert(0, 1 - parts[0])
        weights = concentration_of(parts).numpy()
        return weights / weights.sum(-1, keepdims=True)

    def set_priors(self, values: Values) -> None:
        """Take these point estimates, and rebuild the tables from the tokens."""
        self.values, layout, tally = values, self.layout, self._tally
        for name, rows in layout.rows.items():
            prior, cells = self.priors.concentration(name, values), layout.cells[name]
            np.add(cells.of(tally), prior.numpy(), out=cells.of(self.store))
            totals = self.counts[name].totals + row_sums(prior, cells.shape[-1]).numpy()
            rows.of(self.totals)[...], rows.of(self.store)[...] = totals, 1 / totals
        self._read_priors()

    def _read_priors(self) -> None:
        self._priors = {
            n: self.priors.concentration(n, self.values).numpy() for n in self.layout.rows
        }
        self._normals = {name: self._normal(name) for name in self.logits}

    def _normal(self, name: str) -> tuple[np.ndarray, np.ndarray]:
        prior, shape = self.priors.normal(name, self.values), self.logits[name].shape
        precision = torch.cholesky_inverse(prior.scale_tril[0]).contiguous().numpy()
        return np.broadcast_to(prior.loc.numpy(), shape).copy(), precision

    def _generator(self, sweep: int) -> np.random.Generator:
        """It follows from the seed and the sweep's number, so a checkpoint needs none."""
        return np.random.Generator(np.random.SFC64([self.seed, sweep]))

    def sweep(self, number: int) -> None:
        generator = self._generator(number)
        self._draw_tokens(generator)
        for name, logits in self.logits.items():
            cells = self.layout.cells[name]
            counts = np.ascontiguousarray(cells.of(self._tally))
            redraw(logits, counts, *self._normals[name], generator)
            cells.of(self.store)[...] = special.softmax(logits, -1)

    def _draw_tokens(self, generator: np.random.Generator, counting: bool = True) -> None:
        self._forget()
        for plate, tokens, uniforms in zip(
            self.layout.plates, self.tokens, self._uniforms, strict=True
        ):
            if plate.group.size > 1:
                places, room = plate.places, np.empty((2, plate.group.size))
                places = places if counting else places._replace(gains=0 * places.gains)
                generator.random(out=uniforms)
                plate.sweep(
                    assignments.State(self.store, self.totals, tokens, uniforms, *room), places
                )

    def _forget(self) -> None:
        for name in ("_tally", "counts"):
            vars(self).pop(name, None)

    @cached_property
    def _tally(self) -> np.ndarray:
        tally = self._room
        if self._priors and self.layout.has_whole_counts:  # A pass over the tables is quicker.
            for name, cells in self.layout.cells.items():
                np.subtract(cells.of(self.store), self._priors[name], out=cells.of(tally))
            return np.rint(tally, out=tally)
        tally.fill(0)
        for plate, tokens in zip(self.layout.plates, self.tokens, strict=True):
            assignments.tally(tally, plate.places, tokens)
        return tally

    @cached_property
    def counts(self) -> dict[str, Counts]:
        return {name: Counts.of(self._tally, cells) for name, cells in self.layout.cells.items()}

    def mean(self, name: str) -> np.ndarray:
        """Of a table, given this state."""
        cells, rows = self.layout.cells[name].of(self.store), self.layout.rows.get(name)
        return cells * rows.of(self.store) if rows else cells.copy(order="K")

    def log_joint(self) -> float:
        """Of the observed sites, the tokens' sites and the logits."""
        tables = self.layout.tables
        total = self.priors.log_density(tables, self.values, self.counts, self.logits).item()
        for name in (name for name, table in tables.items() if not table.is_collapsed):
            cells, counts = self.counts[name][:2]
            total += special.xlogy(counts, self.layout.cells[name].of(self.store)[cells]).sum()
        return total

    def state(self, estimates: list[str]) -> dict[str, np.ndarray]:
        """The tables are kept too, since their sums have rounded."""
        state: dict[str, np.ndarray] = {"store": self.store, "totals": self.totals}
        state |= {f"tokens/{number}": tokens for number, tokens in enumerate(self.tokens)}
        state |= {f"logits/{name}": logits for name, logits in self.logits.items()}
        return state | {f"estimate/{name}": self.values[name].numpy() for name in estimates}

    def restore(self, saved: Mapping[str, np.ndarray], estimates: list[str]) -> None:
        self._forget()
        for name, array in self.state([]).items():
            array[...] = saved[name]
        for name in estimates:
            like = self.values[name]
            self.values[name] = torch.tensor(saved[f"estimate/{name}"]).reshape(like.shape)
        self._read_priors()


def _one_row(value: torch.Tensor) -> torch.Tensor:
    return value[:1].clone().expand(value.shape) if value.dim() > 1 else value
