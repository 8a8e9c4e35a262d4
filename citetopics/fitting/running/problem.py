"""A model on one corpus: its graph, its hand-written twin if it has one, and its start."""

from collections.abc import Collection, Mapping

import pyro.distributions as dist
import torch
from torch import Tensor

from citetopics.data import Data
from citetopics.data.entries import Values
from citetopics.data.plates import MEAN_ASSIGNMENT
from citetopics.data.training import Training
from citetopics.errors import CitetopicsError, warn
from citetopics.fitting.agreement import disagreement
from citetopics.fitting.provenance import Provenance
from citetopics.fitting.running.link_start import from_the_links
from citetopics.fitting.specification import Specification
from citetopics.inference.exact.ascent import Derived
from citetopics.inference.exact.program import Program
from citetopics.inference.graph import expressions as kinds
from citetopics.inference.graph.networks import MODULE_MARK
from citetopics.inference.graph.roles import proportions_of
from citetopics.inference.loop import Finish, finish
from citetopics.inference.updates import Updates


class Problem:
    """What every method starts from.

    Attributes:
        hand_written: the record's updates, if it has any and they agree with the program.
        edit: how they differ, if they do not.
        starter: the hand-written updates, if their start suits the program.
        finish: what runs a fit that a warm-up needs.
    """

    def __init__(self, spec: Specification, data: Data) -> None:
        self.spec, self.data, self.program = spec, data, spec.program(data)
        story = self.program.story
        reads_words = {"words", "cited_words"} & (
            story.plates | story.generated | story.whole | story.dense
        )
        if reads_words and not data.layout.group.any(data.layout.counts.nnz > 0):
            raise CitetopicsError(
                f"every document of the corpus is empty, and {spec.name} needs words"
            )
        found, kind = disagreement(spec), spec.record.updates
        updates = kind(data, spec.priors(data)) if kind else None
        self.edit = found.cause if found else None
        self.hand_written = None if found else updates
        self.starter = updates if not found or found.same_parameters else None
        self.finish: Finish = finish
        self._provenance: Provenance | None = None

    def check(self) -> None:
        """Refuse a corpus that the model cannot learn from, or a faulty model, before any run."""
        layout, story = self.data.layout, self.program.story
        if {"links", "pairs"} & (story.plates | story.generated) and not layout.group.any(
            layout.links.nnz > 0
        ):
            raise self.spec.no_links()
        if "pairs" in story.plates and not self.data.pairs.num_links:
            raise self.spec.no_links()
        if layout.group.size > 1:
            self._check_shareable()
        _ = self.program.refusal, proportions_of(story)
        held = frozenset().union(*(site.holds for site in story.statements.values()))
        for name in (name for name in story.parameters if name not in held):
            warn(
                f"parameter {name.replace(MODULE_MARK, '.')!r} never gets a gradient, so the "
                "corpus cannot move it: no site uses it, or it is detached"
            )
        if stray := [site.name for site in story.statements.values() if site.reads(kinds.STRAY)]:
            warn(
                f"site {stray[0]!r} uses a network or tensor that is never trained: register it "
                "with pyro.module or pyro.param, or freeze it with requires_grad_(False)"
            )

    def _check_shareable(self) -> None:
        story, group = self.program.story, self.data.layout.group
        sites = story.statements.values()
        pooled = story.pooled.union(*(site.reads(kinds.POOLED) for site in sites)) & story.plates
        if whole := sorted(story.whole_anywhere | pooled):
            raise CitetopicsError(
                f"this model cannot be fitted across processes, since it reads data.{whole[0]} as "
                "a whole, of which each has only a part"
            )
        own = tuple(self.program.graph.notes()), tuple(site.scale for site in sites)
        if len(set(group.gather(own))) > 1:
            raise CitetopicsError(
                "the processes read the model differently: give each the same, and no scale that "
                "depends on its own documents"
            )

    def check_elements(self) -> None:
        """What laying the plates out for the kernels would have found, for a method in torch."""
        if not self.hand_written and self.program.graph.all_groups:
            self.program.check_values()

    def not_compiled(self) -> str | None:
        """Why the kernels cannot run it, if they cannot."""
        graph = self.program.graph
        if self.program.refusal:
            raise self.program.refusal
        if self.data.device != "cpu":
            return "they run on the CPU"
        if self.hand_written and graph.opaque:
            return "they do not have the literal pairwise variant"
        reasons = "; ".join(f"in the plate {name!r}, {why}" for name, why in graph.opaque.items())
        return None if graph.compiled else reasons or "it has no plate but the documents'"

    def notes(self) -> list[str]:
        account = self.data.pairs.account if "pairs" in self.program.story.plates else {}
        edited = [f"the Pyro program ran, and not the hand-written updates, since {self.edit}"]
        counted = [f"{n:,} {what}" for what, n in account.items() if n]
        story = self.program.story
        points = (s for s in story.latents if issubclass(story.guide[s.name].kind, dist.Delta))
        counted += [
            f"site {site.name!r} is a point estimate, so elbo is no bound on the evidence"
            for site in points
        ]
        return edited + counted if self.edit else counted

    def provenance(self, training: Training) -> Provenance:
        self._provenance = self._provenance or Provenance.of(self.spec, training)
        return self._provenance

    def derived(self) -> Derived:
        self.check_elements()
        return Derived(self.program)

    def updates(self) -> Updates:
        return self.hand_written or self.derived()

    def start(self, given: Values, in_kernel: Collection[str] = ()) -> tuple[Values, bool]:
        """The first values, and whether the topic assignments stay at their own start. After a
        warm-up or the caller's start, a built-in model's are put at their best.

        Those `in_kernel` are left to it, and may be views of one row.
        """
        values, starter, spec = self.program.start(), self.starter, self.spec
        if not self.edit and (unknown := spec.held - values.keys()):
            raise CitetopicsError(f"hold names {min(unknown)!r}, which is not a parameter")
        assignments = dict(starter.assignments) if starter else {}
        given = _checked({n: x for n, x in given.items() if n not in assignments}, values)
        for name, value in given.items():
            if starter and (fault := starter.fault(name, value)):
                raise CitetopicsError(f"start[{name!r}] must {fault}")
        warm_up = spec.warm_ups.get(self.data.layout.start) if starter and not given else None
        own = (
            warm_up.values(starter, self.finish)
            if warm_up
            else from_the_links(self.program, values)
        )
        # The caller's start comes before the model's, but for the parameters that are fixed.
        initial = {n: self.data.tensor(a) for n, a in spec.initial.items() if n in values}
        values |= own | initial | given | {n: initial[n] for n in spec.fixed & initial.keys()}
        values = {n: x if n in in_kernel else x.contiguous() for n, x in values.items()}
        if not (starter and (given or own)):
            return values, True
        updates = starter if self.hand_written or self.program.refusal else Derived(self.program)
        return updates.apply([name for name in assignments if name not in in_kernel], values), False

    def as_fitted(self, values: Values) -> Program:
        """The program that these values suit. A kernel keeps only the assignments' shapes."""
        graph = self.program.graph
        if all(values[name].stride(0) for name in graph.assignments):
            return self.program
        program = self.program.without_kernels()
        if MEAN_ASSIGNMENT in values:
            program = program.on(program.data.with_assignments(values[MEAN_ASSIGNMENT]))
        return program


def _checked(given: Values, like: Mapping[str, Tensor]) -> Values:
    for name, value in given.items():
        if name not in like:
            raise CitetopicsError(f"start names {name!r}, but the parameters are {', '.join(like)}")
        if value.shape != like[name].shape or not torch.isfinite(value).all():
            raise CitetopicsError(
                f"start[{name!r}] must be finite with shape {tuple(like[name].shape)}, "
                f"and has shape {tuple(value.shape)}"
            )
    return given
