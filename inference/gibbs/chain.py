"""One Markov chain: the discrete sites, the tables that are drawn, and the priors' estimates."""

from collections.abc import Mapping
from functools import cached_property

import numpy as np
import torch
from scipy import special

from citetopics.data.entries import Values
from citetopics.inference.compiled.shared import concentration_of
from citetopics.inference.gibbs import gammas
from citetopics.inference.gibbs.counts import Counts
from citetopics.inference.gibbs.kernels import assignments
from citetopics.inference.gibbs.kernels.logits import redraw
from citetopics.inference.gibbs.kernels.shared import Readers, sweep_draws
from citetopics.inference.gibbs.layout import Layout
from citetopics.inference.gibbs.priors import TablePriors, row_sums
from citetopics.inference.gibbs.tables import CONSTANT, LOGITS, POINT, RATES


class Chain:
    """It begins with each token drawn from the tables that `values` describe.

    Attributes:
        store, totals: as `layout.py` describes the first; the second has the rows' totals.
        tokens: each plate's, as (tokens, 2).
        drawn: the logits and the Gamma tables.
        chances: for each shared site, its draws' conditionals as they were last drawn.
    """

    def __init__(self, layout: Layout, priors: TablePriors, values: Values, seed: int) -> None:
        self.layout, self.priors, self.seed = layout, priors, seed
        self.store, self.totals = np.ones(layout.size), np.ones(layout.end_of_rows)
        self.tokens = [np.zeros((plate.num_tokens, 2), np.int32) for plate in layout.plates]
        # Fresh pages for these at each sweep would cost a tenth as much again.
        self._uniforms = [np.empty(plate.num_uniforms) for plate in layout.plates]
        self._room = np.zeros(layout.size)
        self._priors: dict[str, np.ndarray] = {}
        self.drawn: dict[str, np.ndarray] = {}
        for name in layout.tables:
            layout.cells[name].of(self.store)[...] = self._first_probabilities(name, values)
        self._shared = _readers(layout, self.tokens)
        self.chances = {
            site: np.empty((len(own[-1].order), layout.graph.story.model[site].size))
            for site, own in self._shared.items()
        }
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
            self.drawn[name] = parts[0].numpy().copy(order="C")
            return special.softmax(self.drawn[name], -1)
        if table.kind == RATES:
            self.drawn[name] = (parts[0] / parts[1]).numpy().copy(order="C")
            return self.drawn[name]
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
        self._of_drawn = {name: self._prior_of(name) for name in self.drawn}

    def _prior_of(self, name: str) -> tuple[np.ndarray, np.ndarray]:
        """A Gamma's shape and rate, or a normal's means and precision."""
        prior, shape = self.priors.distribution(name, self.values), self.drawn[name].shape
        if self.layout.tables[name].kind == RATES:
            return prior.concentration.numpy(), prior.rate.numpy()
        precision = torch.cholesky_inverse(prior.scale_tril[0]).contiguous().numpy()
        return np.broadcast_to(prior.loc.numpy(), shape).copy(), precision

    def _generator(self, sweep: int) -> np.random.Generator:
        """It follows from the seed and the sweep's number, so a checkpoint needs none."""
        return np.random.Generator(np.random.SFC64([self.seed, sweep]))

    def sweep(self, number: int) -> None:
        generator = self._generator(number)
        self._draw_tokens(generator)
        for name, own in self.drawn.items():
            cells, prior = self.layout.cells[name], self._of_drawn[name]
            counts = np.ascontiguousarray(cells.of(self._tally))
            if self.layout.tables[name].kind == RATES:
                own[...] = gammas.redrawn(
                    name, self.layout.graph, prior, counts, self.drawn, generator
                )
                cells.of(self.store)[...] = own
            else:
                redraw(own, counts, *prior, generator)
                cells.of(self.store)[...] = special.softmax(own, -1)

    def _draw_tokens(self, generator: np.random.Generator, counting: bool = True) -> None:
        """Without `counting`, the tables stay as they are."""

        def counted(places: assignments.Places) -> assignments.Places:
            return places if counting else places._replace(gains=0 * places.gains)

        def state(tokens: np.ndarray, uniforms: np.ndarray, size: int) -> assignments.State:
            generator.random(out=uniforms)
            return assignments.State(
                self.store, self.totals, tokens, uniforms, *np.empty((2, size))
            )

        self._forget()
        for site, plates in self._shared.items():
            readers, chances = (
                tuple(x._replace(places=counted(x.places)) for x in plates),
                self.chances[site],
            )
            sweep_draws(
                state(plates[0].tokens, np.empty(len(chances)), chances.shape[1]), readers, chances
            )
            self.store[: len(self.totals)] = 1 / self.totals.clip(1e-300)
        for plate, tokens, uniforms in zip(
            self.layout.plates, self.tokens, self._uniforms, strict=True
        ):
            if plate.places.size * len(plate.places.strides) > 1:
                plate.sweep(state(tokens, uniforms, plate.group.size), counted(plate.places))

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
        """Of the observed sites, the discrete sites and the tables that are drawn."""
        tables = self.layout.tables
        total = self.priors.log_density(tables, self.values, self.counts, self.drawn).item()
        for name in (name for name, table in tables.items() if not table.is_collapsed):
            cells, counts = self.counts[name][:2]
            total += special.xlogy(counts, self.layout.cells[name].of(self.store)[cells]).sum()
        graph, data = self.layout.graph, self.priors.program.data
        total -= sum(data.log_factorials(rate.plate).sum().item() for rate in graph.rates)
        return total - gammas.total_rate(graph, self.drawn)

    def state(self, estimates: list[str]) -> dict[str, np.ndarray]:
        """The tables are kept too, since their sums have rounded."""
        state: dict[str, np.ndarray] = {"store": self.store, "totals": self.totals}
        state |= {f"tokens/{number}": tokens for number, tokens in enumerate(self.tokens)}
        state |= {f"drawn/{name}": own for name, own in self.drawn.items()}
        state |= {f"chances/{site}": own for site, own in self.chances.items()}
        return state | {f"estimate/{name}": self.values[name].numpy() for name in estimates}

    def restore(self, saved: Mapping[str, np.ndarray], estimates: list[str]) -> None:
        self._forget()
        for name, array in self.state([]).items():
            array[...] = saved[name]
        for name in estimates:
            like = self.values[name]
            self.values[name] = torch.tensor(saved[f"estimate/{name}"]).reshape(like.shape)
        self._read_priors()


def _readers(layout: Layout, tokens: list[np.ndarray]) -> dict[str, tuple[Readers, ...]]:
    """For each shared site, the plates that read it, with its own prior last."""
    found: dict[str, tuple[Readers, ...]] = {}
    for plate, own in zip(layout.plates, tokens, strict=True):
        if plate.draws is not None and (site := plate.inner):
            order, size = (
                plate.draws.argsort(kind="stable"),
                layout.graph.story.model[site].shape.numel(),
            )
            starts = np.searchsorted(plate.draws[order], np.arange(size + 1))
            found[site] = (*found.get(site, ()), Readers(plate.places, own, order, starts))
    return found


def _one_row(value: torch.Tensor) -> torch.Tensor:
    return value[:1].clone().expand(value.shape) if value.dim() > 1 else value
