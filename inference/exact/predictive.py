"""The probability of unseen elements of a plate, with each continuous site at its mean."""

import math
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from typing import Any

import opt_einsum
import pyro
import pyro.distributions as dist
import torch
from torch import Tensor

from citetopics.corpus.graph import row_blocks
from citetopics.data.entries import Entries, PairEntries, Values
from citetopics.errors import CitetopicsError
from citetopics.inference.exact import expectations
from citetopics.inference.exact.bound import Choices
from citetopics.inference.exact.program import Program
from citetopics.inference.graph import roles
from citetopics.inference.graph.cells import steps
from citetopics.inference.graph.discrete import PLATE_DIMS, Enumerated
from citetopics.inference.graph.draws import Draw, NotExact
from citetopics.inference.graph.expressions import DRAW, POOLED, Expression, evaluate
from citetopics.inference.graph.factors import lookup_of
from citetopics.inference.graph.families import expected, softmax_mean, with_log_softmax
from citetopics.inference.graph.picks import Pick
from citetopics.inference.graph.structure import Lookup, Opaque
from citetopics.inference.graph.tracing import (
    Latent,
    Parameters,
    Site,
    Trace,
    averaged,
    free_dims,
    replay,
    summed,
    trace,
    unwrap,
    values_of,
)
from citetopics.utils.isolation import isolated

_DRAWS = {"exact": 1, "stock": 32, "sampled": 256}
_CELLS, _BATCHES = 2**20, 8


class Means(Choices):
    """Section 4.2.2 predicts from E[theta], where the bound takes E[log theta]."""

    def stand_in(self, site: Site) -> Latent:
        draw = super().stand_in(site)
        assert isinstance(draw, Draw)
        if draw.known.log_softmax:
            return with_log_softmax(draw, lambda loc, variance: softmax_mean(loc, variance).log())
        return draw.at(draw.known("mean"))


def _run(program: Program, estimator: str) -> Trace:
    """The model, at the guide's draws."""
    latents = values_of(trace(program.guide, (program.few_pairs,), Choices(estimator)))
    average = averaged if estimator == "exact" else summed
    return replay(program.model, (program.few_pairs,), latents, average)


def posterior_mean(
    program: Program,
    values: Values,
    quantity: Callable[[Trace], Tensor | Draw],
    draws: int = _DRAWS["sampled"],
) -> Tensor:
    """Of something that the model computes: exactly if the rules allow it, or else over draws."""
    with torch.no_grad(), isolated(), Parameters(values):
        if not program.refusal:
            with suppress(NotExact):
                mean = expected(quantity(_run(program, "exact")), "mean")
                # Further dimensions are those of enumerated sites.
                if not mean.isnan().any() and mean.dim() <= PLATE_DIMS:
                    return mean
        total: Any = sum(quantity(_run(program, "sampled")) for _ in range(draws))
        return total / draws


def batch_statistics(program: Program, values: Values) -> dict[str, Tensor]:
    """What each batch norm sees of the corpus, over draws from the guide."""
    seen = []
    with torch.no_grad(), isolated(), Parameters(values):
        for _ in range(_BATCHES):
            _run(program, "sampled")
            seen.append({n: x for own in program.layers.values() for n, x in own.seen.items()})
    return {name: torch.stack([run[name] for run in seen]).mean(0) for name in seen[0]}


class Predictor:
    """An element's own latent sites are summed out under the model, and its further sites are
    left out. Where the model's other sites and factors would not give the plate's values a total
    probability of one, they are normalised.

    Args:
        means: tables whose posterior means are known already.
    """

    def __init__(
        self, program: Program, values: Values, means: Mapping[Expression, Tensor] = {}
    ) -> None:
        self.program, self.values, self.data = program, values, program.data
        self._tables, self._further = dict(means), roles.further_sites(program.story)
        self._columns: dict[Lookup | Pick, tuple[Tensor, Tensor]] = {}
        self._dense: dict[str, Tensor] = {}
        self._found: dict[str, list[Lookup] | None] = {}

    def log_probabilities(self, plate: str, entries: Entries) -> Tensor:
        """Of each of these as one more element of its document. -> (N,)."""
        if roles.is_normalised(self.program.story, plate):
            return self._each(plate, replace(entries, count=torch.ones_like(entries.count))).log()
        documents, rows = entries.doc.unique(return_inverse=True)
        logs = torch.empty_like(entries.count)
        for block in row_blocks(len(documents), entries.num_values, _CELLS):
            own = (rows >= block[0]) & (rows <= block[-1])
            found = self.matrix(plate, documents[block], torch.arange(entries.num_values))
            logs[own] = found[rows[own] - block[0], entries.value[own]].log()
        return logs

    def matrix(self, plate: str, documents: Tensor, columns: Tensor) -> Tensor:
        """The columns are all of the plate's values, or for pairs the documents to be cited."""
        if self.program.story.matrix_of(plate, augmented=False):
            return self._shares(plate)[documents][:, columns]
        lookups, column = self._lookups(plate), "cited" if plate == "pairs" else "value"
        factors = _factors(lookups or [])
        sides = [x.columns & {"doc", column} for x in factors]
        if lookups is None or any(len(side) > 1 for side in sides):
            every = self._entries(plate, *torch.cartesian_prod(documents, columns).T)
            found = self._each(plate, every).reshape(len(documents), len(columns))
        else:
            parts: list = [torch.ones(len(documents)), ["doc"], torch.ones(len(columns)), [column]]
            for lookup, side in zip(factors, sides, strict=True):
                numbers = columns if column in side else documents if side else documents[:1]
                if lookup not in self._columns or not self._columns[lookup][0].equal(numbers):
                    entries = self._entries(plate, numbers, numbers)
                    self._columns[lookup] = numbers, self._cells(lookup, entries)
                cells = self._columns[lookup][1]
                parts += [cells if side else cells[..., 0], [*_sites(lookup), *side]]
            found = _contracted(parts, ["doc", column])
        is_whole = plate == "pairs" or roles.is_normalised(self.program.story, plate)
        return found if is_whole else found / found.sum(1, keepdim=True)

    def _shares(self, plate: str) -> Tensor:
        """Of a site that observes a whole row of counts, the share that it expects of each."""
        if plate not in self._dense:
            (name,) = (x.site for x in self.program.story.matrices.values() if x.plate == plate)
            shown = self.program.on(self.data.hiding(self.data.layout.hidden_sites - {name}))

            def counts(run: Trace) -> Tensor:
                return unwrap(run[name].fn)[0].mean

            mean = posterior_mean(shown, self.values, counts, _DRAWS["stock"])
            self._dense[plate] = mean / mean.sum(-1, keepdim=True)
        return self._dense[plate]

    def table(self, site: str) -> Tensor:
        """The posterior mean of the one that a site looks up."""
        table = self.program.story.model[site].arguments["table"]

        def quantity(run: Trace) -> Tensor:
            return evaluate(table, self.values, values_of(run))

        return posterior_mean(self.program, self.values, quantity, _DRAWS["stock"])

    def _entries(self, plate: str, doc: Tensor, column: Tensor) -> Entries:
        ones = torch.ones(len(doc), dtype=torch.float64)
        if plate == "pairs":
            return PairEntries(doc, ones, ones, 2, column, torch.zeros_like(doc))
        return Entries(doc, column, ones, self.data.entries(plate).num_values)

    def _each(self, plate: str, entries: Entries) -> Tensor:
        size = max(1, _CELLS // self.data.num_topics)
        blocks = [entries.take(rows) for rows in torch.arange(entries.size).split(size)]
        if (lookups := self._lookups(plate)) is None:
            return self._by_running(plate, blocks).exp()
        found = []
        for block in blocks:
            parts: list = [block.count, ["doc"]]
            for lookup in _factors(lookups):
                cells = self._cells(lookup, block)
                parts += [cells.expand(*cells.shape[:-1], block.size), [*_sites(lookup), "doc"]]
            found.append(_contracted(parts, ["doc"]))
        return torch.cat(found)

    def _lookups(self, plate: str) -> list[Lookup] | None:
        """The plate's sites, if the graph alone can predict them."""
        if plate not in self._found:
            sites = (s for s in self.program.story.model.values() if s.plate == plate)
            self._found[plate] = None
            with suppress(Opaque):
                graph, shown = self.program.graph, (s for s in sites if s.name not in self._further)
                if not self.program.refusal:
                    self._found[plate] = [lookup_of(site, graph, True) for site in shown]
        return self._found[plate]

    @cached_property
    def _means(self) -> dict[str, Latent]:
        with torch.no_grad(), Parameters(self.values):
            return values_of(trace(self.program.guide, (self.program.few_pairs,), Means("exact")))

    def _cells(self, lookup: Lookup | Pick, entries: Entries) -> Tensor:
        """Its probability for each value of each site that it reads. -> (*values, N or 1)."""
        if isinstance(lookup, Pick):
            site, shared = self.program.story.guide[lookup.site], self._means[lookup.site]
            assert isinstance(shared, Enumerated)
            index = evaluate(lookup.index, {}, entries=entries)
            return shared.probabilities.expand(*site.shape, -1)[index].T
        key, model = lookup.table.plain, self.program.story.model
        if key not in self._tables or lookup.argument != "table":
            draws = self._means if key.reads(DRAW) else {}
            is_plain = lookup.argument == "table" and not draws
            table = (
                evaluate(key, self.values) if is_plain else lookup.logs(self.values, draws).exp()
            )
            self._tables[key] = table
        picked = {pick.name: pick.size for pick in lookup.picks}
        sizes = {site: picked.get(site) or model[site].size for site in sorted(lookup.draws)}
        places = sum(steps(lookup, axis, sizes, entries) for axis in range(len(lookup.shape)))
        return self._tables[key].take(places).reshape(*sizes.values(), -1)  # type: ignore[arg-type]

    def _by_running(self, plate: str, blocks: list[Entries]) -> Tensor:
        program, draws = self.program, []
        for site in (s for s in program.story.model.values() if s.plate == plate):
            pools = any(plate in part.reads(POOLED) for part in site.inputs)
            if pools and site.name not in self._further:
                raise CitetopicsError(
                    f"site {site.name!r} reads the whole of the plate {plate!r}, so the model does "
                    f"not say what one more element would be: take totals from data.{plate}"
                )
        number = _DRAWS[program.estimator if program.sums_out(plate) else "sampled"]
        with torch.no_grad(), isolated(), Parameters(self.values), pyro.validation_enabled(False):
            for _ in range(number):
                choices = Means(program.estimator)
                latents = values_of(trace(program.guide, (program.few_pairs,), choices))
                draws.append(torch.cat([self._block(latents, plate, b) for b in blocks]))
        return torch.stack(draws).logsumexp(0) - math.log(len(draws))

    def _block(self, latents: dict[str, Latent], plate: str, entries: Entries) -> Tensor:
        estimator = "sampled" if self.program.estimator == "sampled" else "stock"
        own = Choices(estimator, free_dims(latents))

        def choose(site: Site) -> Latent:
            if site.plate != plate:
                return latents[site.name]
            enumerable = own.estimator != "sampled" and site.fn.has_enumerate_support
            return own.enumerate(site) if enumerable else site.fn.sample()

        data = self.program.few_pairs.with_entries({plate: entries}).reading(plate)
        joint = torch.zeros(entries.size)
        whole = trace(self.program.model, (data,), choose, dims=own.dims)
        run = whole.values()
        sites = [site for site in run if site.plate == plate and site.name not in self._further]
        drawn = [site for site in sites if site.observed and not isinstance(site.fn, dist.Unit)]
        for site in (site for site in run if site.plate == plate):
            # A scale or a mask says what counts in fitting, unless the mask picks among sites.
            if site in sites and site.observed and drawn != [site]:
                joint = joint + expectations.log_table(site).where(site.weight != 0, 0.0)
            # A latent site that was sampled is already in proportion to its probability.
            elif site in drawn or not (site.observed or isinstance(site.value, Tensor)):
                joint = joint + expectations.log_table(site)
        for value in (site.value for site in run if site.plate == plate):
            if isinstance(value, Enumerated) and expectations.varies_with(joint, value):
                joint = joint.logsumexp(value.dim, keepdim=True)
        outside = [value for value in latents.values() if isinstance(value, Enumerated)]
        outside += whole.picks
        return expectations.sum_out(joint.exp(), outside).reshape(-1, entries.size).log().sum(0)


def _factors(lookups: list[Lookup]) -> list[Lookup | Pick]:
    """With the guide's probabilities of each shared draw that they read."""
    return [*lookups, *{pick.name: pick for x in lookups for pick in x.picks}.values()]


def _sites(factor: Lookup | Pick) -> list[str]:
    names = [factor.name] if isinstance(factor, Pick) else sorted(factor.draws)
    return [f"site {name}" for name in names]


def _contracted(parts: list, kept: list[str]) -> Tensor:
    """Tensors, each followed by its dimensions' names, summed over all but the `kept` ones."""
    return opt_einsum.contract(*(x.double() if isinstance(x, Tensor) else x for x in parts), kept)
