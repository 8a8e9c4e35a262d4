"""A graph on one corpus: the kernels for its factors, and autograd for the rest."""

import math
from collections.abc import Collection, Iterable, Mapping
from functools import cached_property
from typing import Any

import numpy as np
import torch
from torch import Tensor

from citetopics.data.entries import Values
from citetopics.data.plates import MEAN_ASSIGNMENT
from citetopics.inference.compiled.densities import Densities, Estimated
from citetopics.inference.compiled.gammas import LocalGamma, SharedGamma, TotalRates
from citetopics.inference.compiled.kernels.records import InnerLoop
from citetopics.inference.compiled.layout import KernelLayout
from citetopics.inference.compiled.local import Local, LocalDirichlet, LocalNormal
from citetopics.inference.compiled.pairs import PairBlocks
from citetopics.inference.compiled.part import Part
from citetopics.inference.compiled.shared import Computed, Message, Point, Shared, SharedDirichlet
from citetopics.inference.compiled.sweeps import Sweeps
from citetopics.inference.compiled.workers import Workers
from citetopics.inference.exact.bound import Bound
from citetopics.inference.exact.program import Program
from citetopics.inference.exact.remainder import Remainder
from citetopics.inference.graph import structure
from citetopics.inference.graph.expressions import DRAW
from citetopics.inference.graph.families import GAMMA, NORMAL
from citetopics.inference.graph.observations import Density
from citetopics.inference.graph.roles import TERM_OF_PLATE
from citetopics.inference.loop import Score

#: By the family of a table's guide, unless it is a Dirichlet or a Beta.
_LOCAL: dict[Any, Any] = {NORMAL: LocalNormal, GAMMA: LocalGamma}
_SHARED: dict[Any, Any] = {None: Point, GAMMA: SharedGamma}


class Engine:
    """`values` are where the parameters start. It keeps copies of those that it changes in place.

    Attributes:
        tables, local: the tables that documents share, and those that each has for itself.
        moving, by_document: the shared tables that can change, and those that do in the E-step.
        estimates: the point estimates that have a closed form but are no table: alpha, eta, ...
    """

    def __init__(self, program: Program, values: Values, dtype: str) -> None:
        self.program, self.graph = program.without_kernels(), program.graph
        graph, self.values, self.dtype = self.graph, dict(values), np.dtype(dtype)
        self.group, self._rest = program.data.layout.group, math.nan
        storage = self.dtype, Workers(torch.get_num_threads())
        self.tables: dict[str, Shared] = {}
        self.local: dict[str, Local] = {}
        self.autograd = Remainder(self.program, self.tables)
        for name in graph.tables:
            self._add(name, *storage)
        self.message, self.pairs = None, None
        if "words" in graph.compiled and program.story.averaged:
            self.message = Message(MEAN_ASSIGNMENT, program.data.known_assignments(), *storage)
            self.tables[MEAN_ASSIGNMENT] = self.message
        self.sweeps = Sweeps(self.program, values, self.tables, self.local, *storage)
        self.autograd.mixtures += self.sweeps.mixtures
        self.estimates = [name for table in graph.tables.values() for _, name in table.prior]
        if graph.pairs:
            theta = self.local[graph.pairs.theta]
            assert isinstance(theta, LocalDirichlet)
            self.pairs = PairBlocks(graph.pairs, theta, self.program, self.values)
            self.estimates.append(graph.pairs.eta)
        self.rates = TotalRates(self.program, self.local, self.tables) if graph.rates else None
        others = self.pairs, self.rates, self.sweeps.plsa, *self.sweeps.layouts
        self.parts: list[Part] = [
            *self.tables.values(),
            *self.local.values(),
            *filter(None, others),
        ]
        self.by_document = [n for n in self.tables if graph.local.keys() & self.parameters_of(n)]
        self.by_document += self._messages
        self.moving = [name for name in self.tables if self.parameters_of(name)] + self._messages
        learned = {site for block in self.autograd.blocks.values() for _, site in block.terms}
        drawn = self.local | {
            n: t for n, t in self.tables.items() if isinstance(t, SharedDirichlet | SharedGamma)
        }
        self._learned_priors = [table for name, table in drawn.items() if name in learned]
        for name in set(graph.in_kernel) - set(self.estimates):  # Only their shapes are read now.
            self.values[name] = program.release(name)

    def _add(self, name: str, dtype: np.dtype, workers: Workers) -> None:
        source = self.graph.tables[name]
        lookup = next((x for x in self.graph.lookups if x.tables == (name,)), None)
        if isinstance(lookup, Density):
            is_estimated = source.kind == structure.ESTIMATED
            kind, given = (
                (Estimated, self.values) if is_estimated else (Densities, self._logs(name))
            )
            self.tables[name] = kind(lookup, self.program, given, dtype, workers)  # type: ignore[arg-type]
            return
        if source.kind == structure.COMPUTED:
            self.tables[name] = Computed(name, self._logs(name), dtype, workers)
            return
        family = self.graph.blocks[source.parameters[0]].family
        if source.kind == structure.LOCAL:
            local = _LOCAL.get(family, LocalDirichlet)
            self.local[name] = local(name, self.program, self.values)
        else:
            shared = _SHARED.get(family, SharedDirichlet)
            self.tables[name] = shared(name, self.program, self.values, dtype, workers)

    @property
    def _messages(self) -> list[str]:
        return [MEAN_ASSIGNMENT] if self.message else []

    def parameters_of(self, table: str) -> set[str]:
        return set(self.graph.tables[table].parameters if table in self.graph.tables else ())

    @cached_property
    def _run(self) -> Bound:
        """The story's, at the present values. A graph with no remainder never needs one."""
        with torch.no_grad():
            return self.program.bound(self.values, self.autograd.data)

    def _logs(self, table: str) -> Tensor:
        lookup = self.autograd.lookups[table]
        return lookup.logs(
            self.values, self._run.latents if lookup.table.reads(DRAW) else {}
        ).detach()

    @property
    def shared(self) -> list[str]:
        """The parameters of the M-step that are no table's own."""
        return [*self.estimates, *self.autograd.shared]

    @property
    def is_coupled(self) -> bool:
        """Whether a document's E-step needs more than the documents' kernel."""
        return bool(self.pairs or self.by_document or self.autograd.local)

    def exchange(self) -> None:
        """Tell each document what the sites that tie it to others say of it now."""
        if self.pairs:
            self.pairs.visit()
        if self.message:  # Its words go up the gradient of the sites that read their mean.
            shares, data = torch.from_numpy(self.message.shares).requires_grad_(), self.program.data
            with torch.enable_grad():
                bound = self.program.bound(self.values, data.with_assignments(shares))
                total = bound.total(self.graph.remainder)
            if total.requires_grad:
                slope = torch.autograd.grad(total, shares, materialize_grads=True)[0]
                self.message.follow(slope / data.lengths.clamp_min(1)[:, None])

    def sweep_documents(self) -> None:
        """One E-step of an engine that is coupled."""
        self.exchange()
        self.sweeps.visit_all(InnerLoop(1, scored=False), self.by_document)
        self.maximise(self.by_document, self.autograd.local, frozenset())

    def complete(self, names: Collection[str], also: Collection[str] = ()) -> None:
        """Finish these tables' counts. Those of `also` that came with them are kept for later."""
        for mixture in self.sweeps.mixtures:
            mixture.count({*names, *also})
        for layout in self.sweeps.layouts:
            if not layout.keyed.isdisjoint(names):
                layout.fold({*names, *also})
        for name in names:
            self.tables[name].complete()
        if self.sweeps.plsa and self.sweeps.plsa.omega.name in names:
            self.sweeps.plsa.end_pass()
        if self.message and MEAN_ASSIGNMENT in names:
            data = self.program.data
            counted = self.message.counts / data.lengths.clamp_min(1)[:, None]
            self.message.shares[:] = (data.known_assignments() + counted).numpy()

    def maximise(
        self, names: Collection[str], parameters: Iterable[str], frozen: frozenset[str]
    ) -> float:
        """Update these tables from their counts, and then these other parameters. Returns what
        that adds to the kernels' terms."""
        parameters = [name for name in parameters if name not in frozen]
        places = (n for n, name in enumerate(parameters, 1) if name in self.graph.shared_draws)
        last = max(places, default=0)
        gain, parameters = self._redraw(parameters[:last]), parameters[last:]
        self.complete(names)
        for name in names:
            if not self.parameters_of(name) & frozen:
                gain += self.tables[name].maximise()
            elif not isinstance(self.tables[name], Computed):
                self.tables[name].storage.discard()
        gain += sum(table.maximise(self.values, parameters) for table in self.local.values())
        if self.pairs and self.pairs.factor.eta in parameters:
            self.pairs.maximise()
        return gain + self.follow(
            names, [name for name in parameters if name not in self.estimates]
        )

    def _redraw(self, parameters: list[str]) -> float:
        """Update these discrete sites. The elements' expected counts depend on the shared ones."""
        if not parameters:
            return 0.0
        self._synchronise()
        moved = self.autograd.apply(parameters, self.values)
        self.values |= {name: moved[name].contiguous() for name in parameters}
        self._forget_run()
        return sum(mixture.take(self.values) for mixture in self.autograd.mixtures)

    def follow(self, names: Collection[str], parameters: list[str]) -> float:
        """Update these of autograd's parameters, and bring these tables up to date with them."""
        gain = 0.0
        if parameters or MEAN_ASSIGNMENT in names:
            self._synchronise()
            moved = self.autograd.apply(parameters, self.values)
            # One layout, restored or not, since the order of a sum follows it.
            self.values |= {name: moved[name].contiguous() for name in parameters}
            gain = self._rerun(names)
        if self.message and MEAN_ASSIGNMENT in names:
            gain -= self.message.by_document().sum()
        for name in (name for name in names if isinstance(self.tables[name], Computed)):
            self.tables[name].storage.discard()
        for layout in (
            layout for layout in self.sweeps.layouts if not layout.keyed.isdisjoint(names)
        ):
            layout.gather()
        if self.rates:
            self.rates.expose()
        return gain

    def _synchronise(self) -> None:
        """Show autograd what the kernels have changed."""
        for table in self._learned_priors:
            self.values |= table.export()
        if self.message:
            shares = torch.from_numpy(self.message.shares)
            self.autograd.data = self.program.data.with_assignments(shares)

    def _forget_run(self) -> None:
        vars(self).pop("_run", None)
        self._rest = math.nan

    def _rerun(self, names: Collection[str]) -> float:
        self._forget_run()
        computed = (name for name in names if name in self.autograd.lookups)
        gain = sum(self.tables[name].set_logs(self._logs(name)) for name in computed)  # type: ignore[attr-defined]
        return gain + sum(table.set_prior(self.values) for table in self._learned_priors)

    def score(self, visited: float) -> Score:
        """Complete the kernels' terms into the bound and the objective."""
        if math.isnan(self._rest):
            with torch.no_grad():
                terms = self.graph.remainder
                self._rest = self.autograd.share(self._run, terms).item() if terms else 0.0
        elbo = visited + self._rest + sum(part.bound() for part in self.parts)
        points = {name: self.values[name] for name in self.shared}
        prior = self.program.priors.log_density(points, self.program.data).item() / self.group.size
        prior += sum(part.log_prior() for part in self.parts)
        elbo, prior = self.group.total(np.array([elbo, prior])).tolist()
        return Score(elbo, elbo + prior)

    def evaluate(self, held: bool = False) -> Score:
        """The score with the assignments at their best, or if `held`, at their start."""
        visited = self.sweeps.visit_all(InnerLoop(0, held=held), self._messages)
        return self.score(visited + self.maximise(self._messages, [], frozenset()))

    def terms(self) -> dict[str, Tensor]:
        """The compiled plates' parts of the bound, for each document that has a theta."""
        layouts = [*self.sweeps.mixtures, *self.sweeps.citing]
        rows = np.zeros((len(layouts) + 1, self.program.data.num_documents))
        for block in self.sweeps.blocks:
            rows[:, block] = self.sweeps.visit(block, InnerLoop(0), self._messages)
        self.maximise(self._messages, [], frozenset())
        terms = {"text": -self.message.by_document()} if self.message else {}
        for layout, row in zip(layouts, rows, strict=False):
            if isinstance(layout, KernelLayout):
                row[layout.impossible()] = -np.inf
            name = TERM_OF_PLATE.get(layout.group.plate, layout.group.plate)
            terms[name] = terms.get(name, 0) + row
        for table in self.tables.values():
            if isinstance(table, Densities) and table.plate != "cited_words":
                name = TERM_OF_PLATE.get(table.plate, table.plate)
                terms[name] = terms[name] + table.by_document()
        if self.pairs:
            terms["links"] = terms.get("links", 0) + self.pairs.by_document()
        return {name: torch.from_numpy(term) for name, term in terms.items()}

    def export(self, shared: bool = True) -> Values:
        """The parameters. The assignments keep only their shapes, as without `shared` do the tables
        that no document has rows of."""
        values = dict(self.values)
        tables = [
            table for name, table in self.tables.items() if shared or name in self.by_document
        ]
        for part in filter(None, (*tables, *self.local.values(), self.pairs)):
            values |= part.export()
        return values

    def state(self) -> dict[str, np.ndarray]:
        state = {n: self.values[n].numpy() for n in (*self.estimates, *self.autograd.blocks)}
        return state | {name: array for part in self.parts for name, array in part.state().items()}

    def restore(self, saved: Mapping[str, np.ndarray]) -> None:
        for name in (*self.estimates, *self.autograd.blocks):
            self.values[name] = torch.tensor(saved[name]).reshape(self.values[name].shape)
        for part in self.parts:
            part.restore(saved)
        for table in self.local.values():
            table.set_prior(self.values)
        for mixture in self.autograd.mixtures:
            mixture.take(self.values)
        self._synchronise()
        self._rerun(self.moving)
        for layout in self.sweeps.layouts:
            layout.gather()
