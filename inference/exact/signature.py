"""A story's log densities at fixed, arbitrary values. Two stories that agree there are the same
model, however they are written, and a site whose density differs is where they part."""

import math
import zlib
from collections.abc import Callable, Mapping

import torch
from torch import Tensor
from torch.distributions import transform_to

from citetopics.data import Data
from citetopics.errors import CitetopicsError
from citetopics.inference.exact.expectations import log_table
from citetopics.inference.graph.lookups import Lookups
from citetopics.inference.graph.networks import Layers
from citetopics.inference.graph.parameters import Declarations
from citetopics.inference.graph.statements import Story
from citetopics.inference.graph.tracing import Site, Trace, trace
from citetopics.inference.priors import Priors
from citetopics.utils.isolation import isolated

_PERIOD = 7919


def _pattern(name: str, shape: tuple[int, ...]) -> Tensor:
    """Between -1 and 1. Saved fits depend on these very numbers, so no generator draws them."""
    size = math.prod(shape)
    steps = torch.arange(min(size, _PERIOD), dtype=torch.float64)
    period = (steps**2 * 0.37 + zlib.crc32(name.encode()) % 1000).sin()
    return period.repeat(size // _PERIOD + 1)[:size].reshape(shape)


def _within(name: str, support: torch.distributions.constraints.Constraint, shape: tuple) -> Tensor:
    transform = transform_to(support)
    raw = _pattern(name, transform.inverse_shape(shape))
    return transform(raw / raw.shape[-1] if transform.domain.event_dim == 2 else raw)


class _Patterned(Declarations):
    """`order` rearranges whatever has a row for each element of `plate`."""

    def __init__(self, plate: str = "", order: Tensor | None = None) -> None:
        super().__init__()
        self.plate, self.order, self._answers = plate, order, dict[str, Tensor]()

    def answer(self, name: str) -> Tensor:
        if name not in self._answers:
            declared = self.found[name]
            self._answers[name] = _within(name, declared.constraint, declared.start.shape)
        return self._answers[name]

    def latent(self, site: Site) -> Tensor:
        fn = site.fn
        if fn.has_enumerate_support:
            support = fn.enumerate_support(expand=False).reshape(-1, *fn.event_shape)
            steps = torch.arange(fn.batch_shape.numel()).reshape(fn.batch_shape)
            value = support[(steps + steps // 3 + zlib.crc32(site.name.encode())) % len(support)]
        elif fn.support.is_discrete:
            value = (_pattern(site.name, fn.shape()) + 2).floor()
        else:
            value = _within(site.name, fn.support, fn.shape())
        if self.order is not None and site.plate == self.plate:
            return value.index_select(-1 - len(fn.event_shape), self.order)
        return value


def _totals(run: Trace) -> dict[str, float]:
    weighted = {name: (s.weight * log_table(s)).where(s.weight > 0, 0.0) for name, s in run.items()}
    shapes = {n: torch.broadcast_shapes(x.shape, run[n].plate_shape) for n, x in weighted.items()}
    return {n: x.nan_to_num(0, 0, 0).expand(shapes[n]).sum().item() for n, x in weighted.items()}


def signature(
    model: Callable, guide: Callable | None, priors: Priors, data: Data
) -> dict[str, float]:
    """By what each number is of, in the words of an error message."""
    found, values = dict[str, float](), _Patterned()
    with isolated(), torch.no_grad():
        for role, program in (("guide", guide), ("model", model)):
            with Lookups(), Layers(role, None), values:
                run = trace(program, (data,), values.latent) if program else Trace()
            found |= {f"site {name!r} in the {role}": x for name, x in _totals(run).items()}
        for name in run.computed.keys() & {"theta", "beta", "omega"}:  # What a fit reports.
            value = torch.as_tensor(run.computed[name])
            found[f"the value of {name!r}"] = (value * _pattern(name, value.shape)).sum().item()
        for name in (priors.on or {}).keys() & values.found.keys():
            prior = priors.log_density({name: values.answer(name)}, data)
            found[f"the prior on {name!r}"] = prior.item()
    return found


def difference(saved: Mapping[str, float], now: Mapping[str, float]) -> str | None:
    pairs = zip(sorted(saved.values()), sorted(now.values()), strict=False)
    if len(saved) == len(now) and all(_close(*pair) for pair in pairs):
        return None  # Though an observed site may have a new name.
    for part in (*saved, *now):
        if (part in saved) != (part in now):
            return f"{part} is {'gone' if part in saved else 'new'}"
    changed = [part for part in saved if not _close(saved[part], now[part])]
    return f"{' and '.join(changed)} {'have' if changed[1:] else 'has'} changed"


def _close(a: float, b: float) -> bool:
    """Another machine may round a story's float32 numbers otherwise."""
    return math.isclose(a, b, rel_tol=1e-7, abs_tol=1e-7)


def check_order(model: Callable, story: Story, data: Data) -> None:
    """A model that reads more than one element at a time must not mind their order."""

    def totals(plate: str, order: Tensor) -> dict[str, float]:
        values, entries = _Patterned(plate, order), {plate: data.entries(plate).take(order)}
        with isolated(), torch.no_grad(), values:
            run = trace(model, (data.with_whole(entries).with_entries(entries),), values.latent)
        # Another plate's sites may number these elements, as slots for a document's authors.
        return {n: x for n, x in _totals(run).items() if "words" in plate or run[n].plate == plate}

    entered = story.plates - {"documents", "pairs"} | {"words", "cited_words"}
    for plate in sorted(entered & (story.whole | story.measured | story.pooled)):
        doc = data.entries(plate).doc
        rising = torch.arange(len(doc), device=doc.device) / len(doc)
        shuffles = rising, 1 - rising, _pattern(plate, doc.shape).to(doc.device).abs()
        first, *others = (totals(plate, (2 * doc + key).argsort()) for key in shuffles)
        kind = "word order" if "words" in plate else f"order of {plate}"
        for name in (n for other in others for n in first if not _close(first[n], other[n])):
            raise CitetopicsError(
                f"site {name!r} depends on the order of a document's {plate}, but a corpus has no "
                f"{kind}: it keeps only the count of each, and lists them by their numbers"
            )
