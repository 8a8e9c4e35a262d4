"""Read a story: run it once on the real data, with stand-ins for all that is latent.

The large plates start out `Hollow`, so a corpus on disk stays there. If the story does anything to
a plate's entries but treat each alike, it is run again with the real ones.
"""

import copy
import sys
import traceback
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

import pyro.distributions as dist
import torch
from pyro import poutine
from torch import Tensor
from torch import distributions as base
from torch.distributions import constraints

from citetopics.data import Data
from citetopics.data.observed import DocumentCount
from citetopics.data.plates import LARGE_PLATES
from citetopics.distributions import TableCategorical
from citetopics.errors import CitetopicsError, first_line
from citetopics.inference.graph import expressions as kinds
from citetopics.inference.graph.assignments import auxiliary_guide
from citetopics.inference.graph.expressions import Expression, Source, evaluate
from citetopics.inference.graph.families import family_of
from citetopics.inference.graph.matrices import Matrices
from citetopics.inference.graph.networks import Layers
from citetopics.inference.graph.parameters import Declarations, feasible
from citetopics.inference.graph.recorder import NeedsElements, Recorder
from citetopics.inference.graph.starts import SitePrior
from citetopics.inference.graph.statements import Statement, Story
from citetopics.inference.graph.tracing import Site, match, trace, unwrap
from citetopics.utils.isolation import isolated

_LIBRARIES = {"citetopics", "pyro", "torch", "numpy", "scipy", "pandas", *sys.stdlib_module_names}


def read(model: Callable, guide: Callable | None, data: Data) -> Story:
    elements, defers = frozenset[str](), True
    while True:
        renumbered, reader = data.renumbered, _Reader(data, elements, defers)
        try:
            story = reader.read(model, guide)
        except NeedsElements as plate:
            elements |= {str(plate)}
            continue
        except Exception as error:
            if reader.deferred_in_vain:
                defers = False
                continue
            if isinstance(error, CitetopicsError | torch.OutOfMemoryError):
                raise
            if not isinstance(error, RuntimeError | IndexError | ValueError | ZeroDivisionError):
                raise
            if not (hollow := reader.recorder.hollow.keys()):
                raise _failure(error) from error
            elements |= hollow - {"pairs"} or hollow
            continue
        # A column that proves to be a covariate is not cut at semicolons, and so is numbered anew.
        if data.renumbered == renumbered and not reader.deferred_in_vain:
            return story
        defers &= not reader.deferred_in_vain


class _Reader(Declarations):
    def __init__(self, data: Data, elements: frozenset[str], defers: bool) -> None:
        super().__init__()
        self.defers, self._points = defers, dict[str, Tensor]()
        self._matrices: Matrices | None = None
        self.recorder, self.story = Recorder(data.num_documents), Story(elements=elements)
        self.whole = data.hollow(())
        self.whole.note = lambda *_: None
        self.data = data.hollow(LARGE_PLATES - elements)
        self.data.weighted, self.data.note = False, self.recorder.note
        self.data.num_documents = DocumentCount(data.num_documents)
        self._answers: dict[str, Tensor] = {}
        self._settings: dict[str, tuple[dict, frozenset[Source]]] = {}

    def read(self, model: Callable, guide: Callable | None) -> Story:
        story, recorder = self.story, self.recorder
        with isolated(), poutine.block(), torch.enable_grad(), recorder:
            if guide:
                story.guide = self._run("guide", guide)
            story.whole_anywhere, self.in_model = set(recorder.whole), True
            recorder.whole, recorder.pooled, recorder.escaped = set(), set(), frozenset()
            for asked in self._measured().values():
                asked.clear()
            if self.defers:
                known = (
                    x.is_discrete or x.name in self._points or family_of(x.kind)
                    for x in story.guide.values()
                )
                self._matrices = Matrices(model, augments=all(known))
                model, story.matrices = self._matrices.run, self._matrices.found
            story.model = self._run("model", model)
            if guide and any(matrix.augmented for matrix in story.matrices.values()):
                self.in_model = False
                story.guide |= self._run("guide", partial(auxiliary_guide, story))
        if guide:
            match(story.model, [name for name, site in story.guide.items() if not site.observed])
        story.parameters, story.textbook = self.found, recorder.used
        story.pooled, story.whole, story.dense = recorder.pooled, recorder.whole, recorder.dense
        story.whole_anywhere |= recorder.whole
        story.measured = {plate for plate, asked in self._measured().items() if asked}
        story.measured |= story.elements
        data = self.whole.hollow(LARGE_PLATES)
        for plate in story.plates:
            size = data.num_targets if plate == "cited_words" else data.num_documents
            story.extents[plate] = {"doc": size, "value": data.entries(plate).num_values}
        return story

    @property
    def deferred_in_vain(self) -> bool:
        """Then the story is read again, with nothing but tensors."""
        return bool(self._matrices and self._matrices.deferred and not self._matrices.found)

    def _measured(self) -> dict[str, list[bool]]:
        return {plate: entries.measured for plate, entries in self.recorder.hollow.items()}

    def _run(self, role: str, program: Callable) -> dict[str, Statement]:
        with Layers(role, self.data.statistics) as layers, self:
            run = trace(program, (self.data,), self._stand_in, self._mean)
        self.story.layers |= layers.used
        if role == "model":
            self.story.averaged = run.averaged
            self.story.computed = {name: self._noted(x) for name, x in run.computed.items()}
        return {name: self._statement(site, role) for name, site in run.items()}

    def first_use(self, name: str, start: Tensor) -> Tensor:
        self.story.starts[name] = expression = self.recorder.of(start)
        with self.recorder.paused():
            if expression.plate in self.recorder.hollow:
                entries = self.whole.entries(expression.plate)
                start = evaluate(expression, self._answers, entries=entries)
            return super().first_use(name, start)

    def answer(self, name: str) -> Tensor:
        if name not in self._answers:
            with self.recorder.paused():
                value = self.found[name].start.detach()
                value.requires_grad_(value.is_floating_point())
            source, holds = Source(kinds.PARAMETER, name), frozenset([name])
            self._answers[name] = self.recorder.leaf(value, source, holds=holds)
        return self._answers[name]

    def _pyro_sample(self, msg: dict) -> None:
        self._settings[msg["name"]] = msg["infer"], self.recorder.escaped

    def _stand_in(self, site: Site) -> Tensor:
        plate, fn = site.plate if site.in_corpus else None, unwrap(site.as_written)[0]
        if isinstance(fn, dist.Delta) and not (plate or self.in_model):  # It is its parameter.
            self._points[site.name] = fn.v if fn.v.shape == site.fn.shape() else site.fn.rsample()
        if site.name in self._points:
            return self._points[site.name]
        with self.recorder.paused():
            value: Any = feasible(site).detach()
            axis = -1 - len(site.fn.event_shape)
            if plate in self.recorder.hollow:
                value = value.narrow(axis, 0, 1)
            is_discrete = site.fn.has_enumerate_support or site.fn.support.is_discrete
            value.requires_grad_(not is_discrete)
            value.sums_to_one = isinstance(unwrap(site.fn)[0], base.Dirichlet)
        if is_discrete and site.is_shareable:
            self.recorder.shareable.add(site.name)
        along = plate if is_discrete or plate != "documents" else None
        source = Source(kinds.DRAW, site.name, along or "")
        return self.recorder.leaf(value, source, plate=along, axis=axis)

    def _mean(self, site: str, z: Any, data: Data) -> Tensor:
        with self.recorder.paused():
            shares = data.start.even(data.num_documents, data.num_topics).view().requires_grad_()  # type: ignore[attr-defined]
        return self.recorder.leaf(shares, Source(kinds.MEAN, site))

    def _noted(self, value: Any) -> Expression:
        """Its expression, which joins the story's proportions if it is such."""
        expression, shape = self.recorder.of(value), (self.data.num_documents, self.data.num_topics)
        if expression.shape == shape and expression.is_real:
            with self.recorder.paused(), torch.no_grad():
                if constraints.simplex.check(value).all():
                    self.story.proportions.add(expression)
        return expression

    def _statement(self, site: Site, role: str) -> Statement:
        recorder, fn = self.recorder, unwrap(site.as_written)[0]
        (settings, escaped), family = self._settings[site.name], family_of(type(fn))
        plate = site.plate if site.in_corpus else None
        names = (
            ("table",) if isinstance(fn, TableCategorical) else family.arguments if family else ()
        )
        with recorder.paused(records=True):
            tensors = {name: getattr(fn, name) for name in names} or dict(_tensors(fn))
            hidden = Expression.fixed(torch.zeros(()), *escaped)
            if type(fn).__module__.partition(".")[0] not in ("torch", "pyro", "citetopics"):
                with suppress(RuntimeError, IndexError, ValueError):  # The checks will name it.
                    hidden = copy.copy(recorder.of(site.as_written.log_prob(site.value)))
                    hidden.sources, hidden.plate = hidden.sources | escaped, None
        note = self._noted if role == "model" else recorder.of
        with recorder.paused():
            is_discrete, size = site.fn.has_enumerate_support, 0
            if is_discrete and not site.fn.event_shape:
                support = site.fn.enumerate_support(expand=False)
                numbered = isinstance(fn, dist.Bernoulli) or not support.is_floating_point()
                size = len(support) * numbered
            has_prior = role == "model" and not (is_discrete or site.observed)
            return Statement(
                name=site.name,
                kind=type(fn),
                arguments={name: note(tensor) for name, tensor in tensors.items()},
                index=tuple(map(recorder.of, getattr(fn, "index", ()))),
                value=note(site.value),
                weight=recorder.of(site.weight),
                observed=site.observed,
                plates=site.plates,
                plate=plate,
                shape=site.fn.shape(),
                batch=site.as_written.batch_shape,
                event_dims=len(site.fn.event_shape),
                is_discrete=is_discrete,
                size=size,
                hidden=hidden,
                prior=_prior(site, plate) if has_prior else None,
                joint=settings.get("joint", ""),
            )


def _prior(site: Site, plate: str | None) -> SitePrior:
    fn = unwrap(site.fn)[0]
    support = fn.support
    while isinstance(support, constraints.independent):
        support = support.base_constraint
    return SitePrior(fn, support, site.fn.shape(), plate, len(site.plate_shape) - 1)


def _tensors(holder: Any, prefix: str = "") -> Iterator[tuple[str, Tensor]]:
    """A distribution's arguments, with those of the distributions and transforms in it."""
    parts = enumerate(holder) if isinstance(holder, list) else vars(holder).items()
    for name, part in parts:
        if isinstance(part, Tensor) and name != "_param":
            yield f"{prefix}{name}", part
        elif isinstance(part, base.Distribution | base.Transform | list) and name != "_inv":
            yield from _tensors(part, f"{prefix}{name}.")


def _failure(error: Exception) -> CitetopicsError:
    site, cause = getattr(error, "after_site", ""), first_line(error)
    where = f"after site {site!r}" if site else "before its first site"
    if "Shape mismatch inside plate" in cause:
        cause += "; give it a row for each of that plate's entries, as theta[entries.doc]"
    place = ""  # The last line of the user's own code on the way to the error.
    for frame, line in traceback.walk_tb(error.__traceback__):
        if frame.f_globals.get("__name__", "").partition(".")[0] not in _LIBRARIES:
            place = f" ({Path(frame.f_code.co_filename).name}, line {line})"
    return CitetopicsError(f"the model or guide fails {where}{place}: {cause}")
