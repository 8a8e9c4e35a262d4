"""Fit new documents' own parameters, with all else as it was fitted."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
import pyro
import torch
from torch import Tensor

from citetopics.corpus.corpus import Corpus
from citetopics.data import Data
from citetopics.data.entries import Values
from citetopics.data.observed import Observed
from citetopics.data.plates import MEAN_ASSIGNMENT
from citetopics.data.training import Training
from citetopics.errors import CitetopicsError
from citetopics.fitting.agreement import disagreement
from citetopics.fitting.specification import Specification
from citetopics.fitting.using.posterior import Posterior
from citetopics.inference.cavi.base import HandWritten
from citetopics.inference.cavi.lda import LDAUpdates
from citetopics.inference.cavi.pairwise import PairwiseUpdates
from citetopics.inference.compiled import schedules
from citetopics.inference.compiled.engine import Engine
from citetopics.inference.exact.ascent import Derived
from citetopics.inference.graph.growth import check_new_documents, is_read_by_others, stands_apart
from citetopics.inference.graph.networks import BATCH_NORM, MODULE_MARK
from citetopics.inference.graph.reading import read
from citetopics.inference.graph.roles import (
    TERM_OF_PLATE,
    check_hidden,
    further_plates,
    further_sites,
    terms_of,
)
from citetopics.inference.loop import Plan, finish, until_settled
from citetopics.inference.svi.steps import SVISteps

_SVI_STEPS = 400
#: For hand-written updates outside the paper's preset: the tolerance and the most sweeps.
_WITH_PAIRS, _ALONE = (1e-7, 200), (1e-10, 500)
_SAME_MODEL = "pass the model that made it"


class NewDocuments:
    """A fit's story, read on other documents. With `text_only`, all that it generates but their
    text is hidden from it.

    Attributes:
        context: the fitted row of each training document that follows the new ones.
    """

    def __init__(
        self,
        spec: Specification,
        settings: dict[str, Any],
        params: dict[str, np.ndarray],
        posterior: dict[str, np.ndarray],
        training: Training,
        new: Corpus,
        text_only: bool,
    ) -> None:
        self.spec, self.kind = spec, None if disagreement(spec) else spec.record.updates
        self.fitted = {
            name: torch.from_numpy(array) for name, array in (params | posterior).items()
        }
        # Any Pyro program may read a training document's theta; by hand, only pairs do.
        context = (not self.kind or "pairs" in self.kind.plates) and not spec.record.cited_text
        if context and not self.kind and any(MODULE_MARK in name for name in self.fitted):
            with suppress(CitetopicsError):  # A network would be run on each of them, for nothing.
                layout = training.new_layout(
                    new.take(np.arange(min(len(new), 3))), hidden=frozenset(), context=False
                )
                few = spec.data_on(layout, 0)
                few.warns, few.statistics = False, self._statistics
                context = not stands_apart(read(spec.model, spec.guide, few))
        self.context = training.target_documents[: len(training.targets) * context]

        shared = [*params, *(n for n, x in posterior.items() if x.shape[:1] != training.rows.shape)]
        self.text_only = text_only

        def laid_out(hidden: set[str], given: Iterable[str] = ()) -> Data:
            layout = training.new_layout(new, hidden=frozenset(hidden), context=context)
            layout = replace(
                layout,
                absent_pairs=spec.absent_pairs,
                categories=settings.get("categories", {}),
                given=frozenset(given),
            )
            return self._with_what_was_fitted(spec.data_on(layout, settings["seed"]), settings)

        data = laid_out({"links"} if text_only else set())
        if not self.kind and (text_only or len(self.context) * training.corpus.metadata.shape[1]):
            data.warns = False
            story = read(spec.model, None, data)
            hidden = further_plates(story) if text_only else set()
            sites = further_sites(story) if text_only else set()
            check_hidden(story, hidden, sites)
            data = laid_out(hidden, data.numbering().keys() - story.plates).hiding(sites)
        self.program = spec.program(data, shared)
        # With as many documents as in training, a tensor's rows do not show whose they are.
        size = None if data.num_documents == len(training.rows) else len(training.rows)
        if (size or len(self.context)) and not self.kind:
            check_new_documents(self.program.story, size, data.layout.hidden)

    def unseen(self, new: Corpus) -> str | None:
        """Why those that have no words get the prior, though they have something else to go by."""
        layout, wordless = self.program.data.layout, np.diff(new.counts.indptr) == 0
        fields = layout.hidden.intersection(new.metadata) - TERM_OF_PLATE.keys()
        for plate in sorted(fields) if wordless.any() else ():
            data = self.spec.data_on(replace(layout, hidden=frozenset()), 0)
            data.warns = False
            entries = np.diff(data.matrix(plate)[0].indptr)[: len(new)]
            if number := np.count_nonzero(entries[wordless]):
                return (
                    f"{number:,} documents have no words, and get the prior: the model generates "
                    f"their {plate!r}, so that is hidden. infer(..., text_only=False) sees it"
                )
        return None

    @property
    def _statistics(self) -> Values:
        return {name: x for name, x in self.fitted.items() if name.startswith(BATCH_NORM)}

    def _with_what_was_fitted(self, data: Data, settings: dict[str, Any]) -> Data:
        data.statistics = self._statistics
        data.scales = settings.get("scales", {})
        if data.scales and "links" in data.layout.hidden:
            # Its scales are replaced, but a story must not first fail in dividing by no links.
            data = data.with_whole({"links": replace(data.links, count=data.links.count + 1e-100)})
        if MEAN_ASSIGNMENT in self.fitted:
            own = data.known_assignments()[: data.num_documents - len(self.context)]
            data = data.with_assignments(
                torch.cat([own, self.fitted[MEAN_ASSIGNMENT][self.context]])
            )
        return data

    def inferred(self, compiled: bool) -> Posterior:
        program, graph, values = self.program, self.program.graph, self._start()
        if self.kind and (self.spec.paper or graph.opaque or not compiled):
            return self._by_hand(self.kind(program.data, program.priors), values)
        if program.refusal and not program.local:  # An encoder has answered already.
            return Posterior(program, values)
        if program.refusal:
            with pyro.get_param_store().scope():
                svi = SVISteps(program, values, program.estimator, 0.1, None, None)
                svi.stride, shared = 50, frozenset(values.keys() - program.local.keys())
                finish(svi, Plan(_SVI_STEPS, 1e-4, fixed=shared))
                return Posterior(program, svi.values())
        if (
            compiled
            and graph.compiled
            and not (self._has_further_terms() and program.story.averaged)
        ):
            return self._by_kernels(values)
        updates = Derived(program)

        def sweep() -> None:
            values.update(updates.apply(updates.local, values))

        def bound() -> float:
            terms = program.terms(values).items()
            return sum(t.nan_to_num(neginf=0).sum().item() for name, t in terms if name != "shared")

        until_settled(sweep, bound)
        return Posterior(program, values)

    def as_fitted(self, rows: np.ndarray) -> Posterior:
        """If these are training documents, with these rows of the fit's posterior."""
        values, places = self.program.start(), np.append(rows, self.context)
        for name, start in values.items():
            known = self.fitted.get(name)
            if known is not None and name not in self.program.local:
                values[name] = known
            elif known is not None and known.shape[1:] == start.shape[1:]:
                values[name] = known[places]
        return Posterior(self.program, values)

    def _has_further_terms(self) -> bool:
        """Whether a compiled plate has several parts of the bound, where its kernel sums one."""
        story, plates = self.program.story, self.program.graph.compiled
        sites = ((story.model[name].plate, term) for name, term in terms_of(story).items())
        return any(
            plate in plates and term != TERM_OF_PLATE.get(plate, plate) for plate, term in sites
        )

    def _by_kernels(self, values: Values) -> Posterior:
        engine = Engine(self.program, values, "float64")
        schedules.infer(engine)
        summed, program = engine.terms(), engine.program
        shared = {name: x for name, x in values.items() if name not in program.local}
        values = engine.export(shared=False) | shared
        if MEAN_ASSIGNMENT in values:
            program = program.on(program.data.with_assignments(values[MEAN_ASSIGNMENT]))

        def terms() -> dict[str, Tensor]:
            if not self._has_further_terms():
                rest = program.terms(values)
                return rest | {name: term + rest.get(name, 0) for name, term in summed.items()}
            names, state = program.graph.assignments, engine.state()
            kept = {name: torch.from_numpy(state[name]) for name in names if name in state}
            return self.program.terms(Derived(self.program).apply(names, values | kept))

        return Posterior(program, values, terms)

    def _by_hand(self, updates: HandWritten, values: Values) -> Posterior:
        data, paper, names = self.program.data, self.spec.paper, dict(updates.assignments)

        def converged(updates: HandWritten, values: Values) -> Values:
            values = updates.apply(dict(updates.assignments), values)
            return updates.converge(values, *() if paper else _ALONE)

        if not isinstance(updates, PairwiseUpdates):
            values = converged(updates, values)
        else:  # Text first, as section 4.2.2 has it; then with the pairs, as section 3.1.2 does.
            size = data.num_documents - len(self.context)
            alone = replace(data.layout, rows=data.layout.rows[:size], num_context=0)
            text = LDAUpdates(Observed(alone, data.num_topics, data.given_alpha), updates.priors)
            gamma = converged(text, values | {"gamma": values["gamma"][:size]})["gamma"]
            values["gamma"] = torch.cat([gamma, values["gamma"][size:]])
            if not self.text_only:
                values = updates.converge(updates.spread(values), *() if paper else _WITH_PAIRS)
        return Posterior(
            self.program, values, lambda: updates.document_terms(updates.apply(names, values))
        )

    def _start(self) -> Values:
        """The shared parameters and the context's rows as they were fitted."""
        program, fitted, restored = self.program, self.fitted, set()
        values, story = program.start(), program.story
        for name, start in values.items():
            plate, known = program.local.get(name, "shared"), name in fitted
            if not (known or program.graph.blocks[name].terms or program.declared[name].in_model):
                continue  # It serves only sites that are hidden.
            if plate == "shared" and known and fitted[name].shape == start.shape:
                values[name] = fitted[name]
            elif plate == "shared" or (plate == "documents" and not known):
                raise CitetopicsError(
                    f"the model's parameter {name!r} is not the fit's: {_SAME_MODEL}"
                )
            # A table as wide as the longest list of citations, say, may not fit the old rows.
            elif plate == "documents" and fitted[name].shape[1:] == start.shape[1:]:
                parts = start[: len(start) - len(self.context)], fitted[name][self.context]
                values[name] = torch.cat(parts)
                restored.add(name)
        own = values.keys() | story.model.keys() | story.computed.keys()
        own |= {"beta", "omega"} if story.matrices else set()  # Reported from their rates.
        if unused := [n for n in fitted if n not in own and not n.startswith(BATCH_NORM)]:
            raise CitetopicsError(
                f"the fit's parameter {min(unused)!r} is not the model's: {_SAME_MODEL}"
            )
        for site in (site for site in story.model.values() if site.plate == "words"):
            if site.scale is not None and not 0 < site.scale < np.inf:
                raise CitetopicsError(
                    f"site {site.name!r} has a scale of {site.scale} here, and the fit does "
                    "not hold its own: fit again, with start= this fit and max_iterations=0"
                )
        # Shared sites, and the training documents that new ones read, must stay as fitted.
        for site in (site for site in story.guide.values() if site.plate in (None, "documents")):
            local = site.holds & program.local.keys()
            is_read = len(self.context) and is_read_by_others(story, site.name)
            if (is_read and not (local and local <= restored)) if site.plate else local:
                raise CitetopicsError(
                    f"new documents read site {site.name!r} as it was fitted, but its guide cannot "
                    "be rebuilt from the fit: give it parameters of its own, of a fixed width"
                )
        return values
