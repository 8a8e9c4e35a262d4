"""The chains of one fit, as the loop steps them."""

import copy
import math
from collections.abc import Callable, Collection, Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
import torch

from citetopics.data.entries import Values
from citetopics.errors import CitetopicsError
from citetopics.inference.exact.program import Program
from citetopics.inference.gibbs.axes import Axes
from citetopics.inference.gibbs.chain import Chain
from citetopics.inference.gibbs.estimates import Estimates
from citetopics.inference.gibbs.layout import Layout
from citetopics.inference.gibbs.pooling import Pooled, pooled
from citetopics.inference.gibbs.priors import TablePriors, pseudo_count_of
from citetopics.inference.gibbs.sizes import default_draws
from citetopics.inference.gibbs.symmetry import Symmetry
from citetopics.inference.gibbs.tables import CONSTANT, DRAWN, LOGITS, POINT, RATES, readable
from citetopics.inference.gibbs.window import Window, within
from citetopics.inference.loop import Score, Stepper

#: The sweeps between two updates of the point estimates.
_LEARNING = 10
#: The least sweeps between two states that are averaged during the warm-up; and by default between
#: two draws of large tables, since nearer ones are much alike and each costs half a sweep.
_APART = 5
#: Tables of fewer cells cost nothing to average, and fewer tokens are not worth a thread.
_FEW = 50_000
_TREATMENTS = {
    DRAWN: "integrated out",
    LOGITS: "Metropolis steps between sweeps",
    RATES: "drawn between sweeps",
}


class Sampler(Stepper):
    """The second half of the `sweeps` is averaged, and gives each chain so many `draws`.

    The first half is cut into windows that double in length, and the last two are averaged, so a
    fit that is stopped early has means too.

    Args:
        starts: each chain's first values. Chain c has the seed of the program's data, plus c.
        fixed: the point estimates that stay at their start.
        learns_pseudo_counts: whether the tables with several rows learn theirs.
    """

    stride = _LEARNING
    quantity = "log joint"

    def __init__(
        self,
        program: Program,
        starts: Iterable[Values],
        sweeps: int,
        draws: int | None,
        fixed: Collection[str],
        learns_pseudo_counts: bool,
    ) -> None:
        (graph, self.tables), self.seed = readable(program.graph), program.data.seed
        self.priors, axes = TablePriors(program, self.tables), Axes.of(graph, self.tables)
        self.layout = layout = Layout(graph, self.tables, axes, program.data)
        self.chains = [Chain(layout, self.priors, x, self.seed + n) for n, x in enumerate(starts)]
        several = (n for n in self.priors.shapes if math.prod(self.tables[n].shape[:-1]) > 1)
        self.smoothed = list(several) if learns_pseudo_counts else []
        self._shape_pseudo_counts()
        self.estimates = Estimates(self.priors, fixed, self.smoothed)
        for chain in self.chains:
            chain.set_priors(chain.values | self.estimates.start())
        self.symmetry = Symmetry(axes, self.chains[0], self.estimates)
        self.sweeps, self.draws, self.done = sweeps, draws or default_draws(program), 0
        self.windows = [[self._window(chain)] for chain in self.chains]
        tokens = sum(plate.num_tokens for plate in layout.plates)
        #: Averaging a state takes a pass over the tables, which should cost less than a sweep.
        self.spacing = 1 if layout.size < _FEW else math.ceil(layout.size / max(tokens, 1))
        self.least_gap = 1 if draws or layout.size < _FEW else max(self.spacing, _APART)
        threads = min(torch.get_num_threads(), len(self.chains)) if tokens >= _FEW / 10 else 1
        self._pool = ThreadPoolExecutor(threads) if threads > 1 else None

    def _shape_pseudo_counts(self) -> None:
        """Spread each over the values that the data show, by the root of their frequency."""
        story, counts = self.layout.graph.story, self.chains[0].counts
        for name in self.smoothed:
            lookups = [lookup for lookup in self.layout.graph.lookups if name in lookup.tables]
            # A stack's tables share its values out at random, but their sum is the data's.
            stacked = {other for lookup in lookups for other in lookup.tables}
            shape = self.tables[name].shape
            alike = all(self.tables[other].shape[-1] == shape[-1] for other in stacked)
            if alike and all(story.model[lookup.site].observed for lookup in lookups):
                own = (counts[other] for other in sorted(stacked))
                roots = np.sqrt(1 + sum(np.bincount(x.cells[-1], x.values, shape[-1]) for x in own))
                self.priors.shapes[name] = (roots / roots.mean()).reshape(*[1] * len(shape[1:]), -1)

    def _window(self, chain: Chain) -> Window:
        return Window(chain, self.symmetry, self.estimates.names, self.done, self.draws)

    def _each(self, job: Callable[[Any], Any], items: Iterable) -> list:
        return list((self._pool.map if self._pool else map)(job, items))

    def step(self, iteration: int) -> None:
        if self.done in (self.sweeps >> halvings for halvings in range(1, 64)) and self.done:
            is_last = self.done == self.sweeps // 2
            for own in self.windows:
                own[0].draws.clear()
                own[:] = [self._window(own[0].chain), *own[: not is_last]]
        self.done = iteration
        left, length = self.sweeps - iteration, self.sweeps - self.sweeps // 2
        warming = iteration <= self.sweeps // 2
        to_sums = left % max(self.spacing, _APART * warming) == 0
        to_draws = not warming and left % max(length // self.draws, self.least_gap) == 0

        def advance(windows: list[Window]) -> None:
            windows[0].chain.sweep(iteration)
            if to_sums or to_draws:
                windows[0].add(to_sums, to_draws)

        self._each(advance, self.windows)
        for chain in self.chains if self.estimates.names and iteration % _LEARNING == 0 else ():
            # One at a time, since this may run the story, and Pyro's handlers are global.
            chain.set_priors(self.estimates.improved(chain.values, chain.counts, chain.drawn))

    def score(self) -> Score:
        """The chains' mean log joint, in the place of both the bound and the objective."""
        mean = float(np.mean(self._each(Chain.log_joint, self.chains)))
        if not math.isfinite(mean):
            raise CitetopicsError(
                "the model gives the corpus no probability: a constant table has a zero where an "
                "observed value falls"
            )
        return Score(mean, mean)

    def pooled(self) -> Pooled:
        """The means and draws so far. Where there are none yet, the present state stands in."""
        windows = []
        for latest, *earlier in self.windows:
            latest = copy.copy(latest)
            latest.sums = latest.sums if latest.size else {}
            latest.draws = latest.draws.copy()
            latest.add(not latest.size, not latest.draws)
            windows.append([latest, *(window for window in earlier if window.size)])
        return pooled(windows, self.symmetry, self.seed)

    def values(self) -> Values:
        return self.pooled().values

    @property
    def averaged_from(self) -> int:
        """The first sweep in the means."""
        return min(self.windows[0][-1].start + 1, self.done)

    def state(self) -> dict[str, np.ndarray]:
        state = {"done": np.array([self.done])}
        for number, (chain, windows) in enumerate(zip(self.chains, self.windows, strict=True)):
            parts = {"chain": chain.state(self.estimates.names)}
            parts |= {f"window{n}": window.state() for n, window in enumerate(windows)}
            state |= {f"{number}/{k}/{n}": x for k, part in parts.items() for n, x in part.items()}
        return state

    def restore(self, state: dict[str, np.ndarray]) -> None:
        self.done = int(state["done"][0])
        for number, chain in enumerate(self.chains):
            chain.restore(within(state, f"{number}/chain"), self.estimates.names)
            saved = list(filter(None, (within(state, f"{number}/window{n}") for n in (0, 1))))
            saved = saved[: 1 if self.done > self.sweeps // 2 else 2]
            self.windows[number] = [self._window(chain) for _ in saved]
            for window, own in zip(self.windows[number], saved, strict=True):
                window.restore(own)

    def describe(self, values: Values) -> list[str]:
        """How each table and point estimate was treated."""
        notes = []
        for name, table in self.tables.items():
            if table.kind == POINT:
                count, family = (
                    values[pseudo_count_of(name)].item(),
                    "Beta" if table.is_coin else "Dirichlet",
                )
                how = f"a {family} prior of {count:.3g} for each value"
                if self.priors.shapes[name].size > 1:
                    how += " on average, spread by the root of its frequency"
                if name in self.smoothed:
                    chain = self.chains[0]
                    how += ", with that weight learned"
                    how += " but still falling" * self.estimates.is_falling(
                        name, chain.values, chain.counts[name]
                    )
                notes.append(
                    f"{table.name}: a point estimate in the story, given {how}, and integrated out"
                )
            elif table.kind != CONSTANT:
                notes.append(f"{table.name}: {_TREATMENTS[table.kind]}")
        if len(self.chains) > 1 and not self.symmetry.labels:
            notes.append(
                "only their starts match the chains' topics, since none are known to be alike"
            )
        when = f"learned every {_LEARNING} sweeps"
        when += f", so not yet in {self.done}" * (self.done < _LEARNING)
        names = (name for name in self.estimates.names if name in self.priors.program.declared)
        return notes + [f"{name}: a point estimate, {when}" for name in names]
