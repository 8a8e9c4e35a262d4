"""A graph on one corpus: the kernels for its factors, and autograd for the rest."""

from collections.abc import Collection, Iterable, Mapping
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from citetopics.corpus.graph import spans
from citetopics.data.entries import Values
from citetopics.data.plates import MEAN_ASSIGNMENT
from citetopics.inference.compiled import visits
from citetopics.inference.compiled.cited import Cited
from citetopics.inference.compiled.kernels import documents as kernel
from citetopics.inference.compiled.kernels.records import GROUP, LOCAL, InnerLoop
from citetopics.inference.compiled.layout import KernelLayout
from citetopics.inference.compiled.local import Local, LocalDirichlet, LocalNormal
from citetopics.inference.compiled.pairs import Pairs
from citetopics.inference.compiled.shared import Computed, Dirichlet, Message, Point, Shared
from citetopics.inference.compiled.table import aligned_zeros
from citetopics.inference.compiled.workers import Workers
from citetopics.inference.exact.bound import Bound
from citetopics.inference.exact.program import Program
from citetopics.inference.exact.remainder import Remainder
from citetopics.inference.graph import structure
from citetopics.inference.graph.expressions import DRAW
from citetopics.inference.graph.families import NORMAL
from citetopics.inference.graph.roles import TERM_OF_PLATE
from citetopics.inference.loop import Score

#: The most documents in a kernel call; it bounds the memory for ratios and weights.
BLOCK = 4096
#: Each local table starts at a multiple of this, so that a vector never runs into the next.
_ALIGNMENT = 16


class Engine:
    """`values` are where the parameters start. It keeps copies of those that it changes in place.

    Attributes:
        tables, local: the tables that documents share, and those that each has for itself.
        moving, by_document: the shared tables that can change, and those that do in the E-step.
        estimates: the point estimates that have a closed form but are no table: alpha, eta, ...
    """

    def __init__(self, program: Program, values: Values, dtype: str) -> None:
        self.program, self.graph = program.without_kernels(), program.graph
        data, graph = self.program.data, self.graph
        self.group, self.dtype = data.layout.group, np.dtype(dtype)
        self.workers, self.values = Workers(torch.get_num_threads()), dict(values)
        self.size = data.num_documents - data.layout.num_context
        self.kinds = (
            np.empty(0, dtype),
            np.empty(0, "i4" if data.layout.counts.nnz < 2**31 else "i8"),
        )
        self.tables: dict[str, Shared] = {}
        self.local: dict[str, Local] = {}
        self.autograd = Remainder(self.program, self.tables)
        for name in graph.tables:
            self._add(name)
        self.message = None
        if "words" in graph.compiled and program.story.averaged:
            self.message = Message(
                MEAN_ASSIGNMENT, data.known_assignments(), self.dtype, self.workers
            )
            self.tables[MEAN_ASSIGNMENT] = self.message
        sizes = [table.cells + -table.cells % _ALIGNMENT for table in self.local.values()]
        self._starts = np.cumsum([0, *sizes]).tolist()
        shared = (
            self.program,
            values,
            self.tables,
            dict(zip(self.local, self._starts, strict=False)),
        )
        self.layouts = [KernelLayout(g, *shared, self.kinds, self.workers) for g in graph.groups]
        self.cited = [layout for layout in self.layouts if layout.group.plate == "cited_words"]
        self.citing = [layout for layout in self.layouts if layout not in self.cited]
        self.plsa = Cited.of(self.cited[0], self.tables) if len(self.cited) == 1 else None
        self.pairs = None
        if graph.pairs:
            theta = self.local[graph.pairs.theta]
            assert isinstance(theta, LocalDirichlet)
            self.pairs = Pairs(graph.pairs, theta, self.program, self.values)
        self.estimates = [
            name for table in self.local.values() for name in table.estimates.values()
        ]
        self.estimates += [graph.pairs.eta] if graph.pairs else []
        self.moving = [n for n in self.tables if self.parameters_of(n) or n == MEAN_ASSIGNMENT]
        self.by_document = [
            n
            for n in self.moving
            if n == MEAN_ASSIGNMENT or graph.local.keys() & self.parameters_of(n)
        ]
        learned = {site for block in self.autograd.blocks.values() for _, site in block.terms}
        self._learned_priors = [table for name, table in self._drawn().items() if name in learned]
        for name in set(graph.in_kernel) - set(self.estimates):  # Only their shapes are read now.
            self.values[name] = program.release(name)
        self._rest: float | None = None

    def _add(self, name: str) -> None:
        program, table, storage = self.program, self.graph.tables[name], (self.dtype, self.workers)
        if table.kind == structure.LOCAL:
            is_normal = self.graph.blocks[table.parameters[0]].family is NORMAL
            self.local[name] = (LocalNormal if is_normal else LocalDirichlet)(
                name, program, self.values
            )
        elif table.kind == structure.COMPUTED:
            self.tables[name] = Computed(name, self._logs(name), *storage)
        else:
            kind = Point if table.kind == structure.POINT else Dirichlet
            self.tables[name] = kind(name, program, self.values, *storage)

    def parameters_of(self, table: str) -> set[str]:
        return set(self.graph.tables[table].parameters if table in self.graph.tables else ())

    def _drawn(self) -> dict[str, Local | Dirichlet]:
        return self.local | {n: t for n, t in self.tables.items() if isinstance(t, Dirichlet)}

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

    def visit(
        self, documents: np.ndarray, inner: InnerLoop, collected: Collection[str]
    ) -> np.ndarray:
        """The E-step of these documents that have a theta. Returns their terms: a row for each
        group, and one for the local tables."""
        return self._visit(self.citing, list(self.local.values()), documents, inner, collected)

    def visit_cited(
        self, targets: np.ndarray, inner: InnerLoop, collected: Collection[str]
    ) -> float:
        if self.plsa and not inner.held:
            return self.plsa.visit(targets, inner, collected)
        return self._visit(self.cited, [], targets, inner, collected).sum()

    def _visit(
        self,
        layouts: list[KernelLayout],
        local: list[Local],
        documents: np.ndarray,
        inner: InnerLoop,
        collected: Collection[str],
    ) -> np.ndarray:
        if not (local or any(layout.factorised for layout in layouts)):
            inner = inner._replace(sweeps=min(inner.sweeps, 1))  # A second would change nothing.
        parts = [visits.Visit(layout, documents, inner.held) for layout in layouts]
        scratch = np.cumsum([0, *(table.scratch for table in local)]).tolist()
        places = zip(local, self._starts, scratch, strict=False)
        sites = np.array([table.record(*place) for table, *place in places], LOCAL)
        widest = max((layout.table.width for layout in layouts), default=0)
        has_factors = any("factors" in part.arrays for part in parts)
        bounds = np.empty((len(layouts) + 1, len(documents)))

        def job(thread: int, low: int, high: int) -> None:
            groups = np.array([part.record(thread, collected) for part in parts], GROUP)
            work = aligned_zeros(kernel.ROWS, self._starts[-1] + widest, np.dtype("f8"))
            newton = np.zeros(scratch[-1]) if scratch[-1] else None
            products = np.zeros((6, 2 * widest)) if has_factors else None
            space = work, newton, products
            kernel.visit(documents, groups, sites, inner, self.kinds, *space, bounds, low, high)

        visits.run(parts, job, self.workers, len(documents), collected, inner.sweeps)
        return bounds

    @cached_property
    def _blocks(self) -> tuple[list[np.ndarray], ...]:
        """The citing documents and the cited, in runs that bound the memory of a visit."""
        citing = sum((x.firsts[: self.size + 1] for x in self.citing), np.zeros(self.size + 1, int))
        cited = sum((layout.firsts for layout in self.cited), np.zeros(1, int))
        return tuple(
            [np.arange(*span) for span in spans(firsts, BLOCK)] for firsts in (citing, cited)
        )

    def visit_all(self, inner: InnerLoop, collected: Collection[str]) -> float:
        """Returns this process's share of the kernels' terms."""
        total = sum(self.visit(block, inner, collected).sum() for block in self._blocks[0])
        return total + sum(self.visit_cited(block, inner, collected) for block in self._blocks[1])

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
        self.visit_all(InnerLoop(1, scored=False), self.by_document)
        self.maximise(self.by_document, self.autograd.local, frozenset())

    def complete(self, names: Collection[str], also: Collection[str] = ()) -> None:
        """Finish these tables' counts. Those of `also` that came with them are kept for later."""
        for layout in self.layouts:
            if not layout.keyed.isdisjoint(names):
                layout.fold({*names, *also})
        for name in names:
            self.tables[name].complete()
        if self.plsa and self.plsa.omega.name in names:
            self.plsa.end_pass()
        if self.message and MEAN_ASSIGNMENT in names:
            data = self.program.data
            counted = self.message.counts / data.lengths.clamp_min(1)[:, None]
            self.message.shares[:] = (data.known_assignments() + counted).numpy()

    def maximise(
        self, names: Collection[str], parameters: Iterable[str], frozen: frozenset[str]
    ) -> float:
        """Update these tables from their counts, and then these other parameters. Returns what
        that adds to the kernels' terms."""
        self.complete(names)
        gain, parameters = 0.0, [name for name in parameters if name not in frozen]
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
        for layout in (layout for layout in self.layouts if not layout.keyed.isdisjoint(names)):
            layout.gather()
        return gain

    def _synchronise(self) -> None:
        """Show autograd what the kernels have changed."""
        for table in self._learned_priors:
            self.values |= table.export()
        if self.message:
            shares = torch.from_numpy(self.message.shares)
            self.autograd.data = self.program.data.with_assignments(shares)

    def _rerun(self, names: Collection[str]) -> float:
        vars(self).pop("_run", None)
        self._rest, computed = None, (n for n in names if n in self.autograd.lookups)
        gain = sum(self.tables[name].set_logs(self._logs(name)) for name in computed)  # type: ignore[attr-defined]
        return gain + sum(table.set_prior(self.values) for table in self._learned_priors)

    def score(self, visited: float) -> Score:
        """Complete the kernels' terms into the bound and the objective."""
        if self._rest is None:
            with torch.no_grad():
                terms = self.graph.remainder
                self._rest = self.autograd.share(self._run, terms).item() if terms else 0.0
        parts = [*self.tables.values(), *self.local.values(), *([self.pairs] if self.pairs else [])]
        elbo = visited + self._rest + sum(part.bound() for part in parts)  # type: ignore[attr-defined]
        points = {name: self.values[name] for name in self.shared}
        prior = self.program.priors.log_density(points, self.program.data).item() / self.group.size
        prior += sum(table.log_prior() for table in self.tables.values())
        elbo, prior = self.group.total(np.array([elbo, prior])).tolist()
        return Score(elbo, elbo + prior)

    def evaluate(self, held: bool = False) -> Score:
        """The score with the assignments at their best, or if `held`, at their start."""
        names = [MEAN_ASSIGNMENT] if self.message else []
        visited = self.visit_all(InnerLoop(0, held=held), names)
        return self.score(visited + self.maximise(names, [], frozenset()))

    def terms(self) -> dict[str, Tensor]:
        """The compiled plates' parts of the bound, for each document that has a theta."""
        names = [MEAN_ASSIGNMENT] if self.message else []
        rows = np.zeros((len(self.citing) + 1, self.program.data.num_documents))
        for block in self._blocks[0]:
            rows[:, block] = self.visit(block, InnerLoop(0), names)
        self.maximise(names, [], frozenset())
        terms = {"text": -self.message.by_document()} if self.message else {}
        for layout, row in zip(self.citing, rows, strict=False):
            name, row[layout.impossible()] = (
                TERM_OF_PLATE.get(plate := layout.group.plate, plate),
                -np.inf,
            )
            terms[name] = terms.get(name, 0) + row
        if self.pairs:
            terms["links"] = terms.get("links", 0) + self.pairs.by_document()
        return {name: torch.from_numpy(term) for name, term in terms.items()}

    def export(self, local: bool = False) -> Values:
        """The parameters, of which the assignments keep only their shapes. With `local`, so do the
        tables that no document has rows of."""
        values = dict(self.values)
        for name, table in (self.tables | self.local).items():
            if not local or name in self.local or name in self.by_document:
                values |= table.export()
        if self.pairs:
            values |= {name: torch.from_numpy(lam) for name, lam in self.pairs.state().items()}
        if self.message:
            values[MEAN_ASSIGNMENT] = torch.from_numpy(self.message.shares)
        return values

    def state(self) -> dict[str, np.ndarray]:
        """All that the next step depends on, with the parameters under their own names."""
        state = {
            name: self.values[name].numpy() for name in (*self.estimates, *self.autograd.blocks)
        }
        for part in (*self.tables.values(), *self.local.values(), self.pairs, self.plsa):
            state |= part.state() if part else {}
        for layout in self.layouts:
            for name, rows in list(layout.assignments.items())[1:]:
                state[name] = rows if self.values[name].dim() == 2 else rows[:, 1]
        return state

    def restore(self, saved: Mapping[str, np.ndarray]) -> None:
        for name in (*self.estimates, *self.autograd.blocks):
            self.values[name] = torch.tensor(saved[name]).reshape(self.values[name].shape)
        for part in (*self.tables.values(), *self.local.values(), self.pairs):
            if part:
                part.restore(saved)
        for name, array in (self.plsa.state() if self.plsa else {}).items():
            array[...] = saved.get(name, array)
        for layout in self.layouts:
            for name, rows in list(layout.assignments.items())[1:]:
                kept = saved[name]
                rows[...] = kept if kept.ndim == 2 else np.stack([1 - kept, kept], -1)
        for table in self.local.values():
            table.set_prior(self.values)
        self._synchronise()
        self._rerun(self.moving)
        for layout in self.layouts:
            layout.gather()
