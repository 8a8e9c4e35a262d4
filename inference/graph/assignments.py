"""A guide's factor over the discrete sites of one element."""

import math
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

import pyro
import pyro.distributions as dist
import torch
from pyro import poutine
from torch import Tensor
from torch.distributions import constraints

from citetopics.data import Data
from citetopics.distributions import TableCategorical
from citetopics.inference.cavi.factors.multinomial import safe_log
from citetopics.inference.graph.expressions import evaluate
from citetopics.inference.graph.statements import Statement, Story


@contextmanager
def within(site: Statement, data: Data) -> Iterator[tuple[int, ...]]:
    """Enter a site's plates, scale and mask. Yields the plates' shape."""
    shape, entries = list(site.plate_shape), None
    with ExitStack() as stack:
        for name, dim, size in sorted(site.plates, key=lambda plate: -plate[1]):
            if site.plate and dim == -1:
                entries = stack.enter_context(data.plate(name))
                shape[-1] = entries.size
                continue
            with poutine.block():  # A traced plate could not be entered a second time.
                plate = pyro.plate(name, int(size), dim=dim, device=data.device)
            stack.enter_context(plate)
        if site.scale != 1:
            weight = evaluate(site.weight, {}, entries=entries)
            stack.enter_context(poutine.scale(scale=weight.where(weight > 0, 1.0)))
            if site.scale is None or not site.scale > 0:
                stack.enter_context(poutine.mask(mask=weight > 0))
        yield tuple(shape)


def joint(sites: list[Statement], shape: tuple[int, ...], data: Data) -> None:
    """q(a, b, ...) as q(a) q(b | a) ..., all read from one table of joint probabilities."""
    sizes, plate = [site.size for site in sites], sites[0].plate
    name = "_".join(["phi", *(site.name for site in sites)])
    # It is stored with a row for each element of the corpus's plate, as the library expects.
    stored = (*shape[-1:], *shape[:-1]) if plate else shape
    phi = pyro.param(name, data.start.even(*stored, math.prod(sizes)), constraints.simplex)
    rows = len(data.entries(plate).doc) if plate else 0
    if plate and (len(sites) > 1 or sites[0].kind is dist.Bernoulli) and rows < len(phi):
        phi = phi[:rows]  # The plate is hollow.
    phi = phi.movedim(0, len(shape) - 1) if plate and len(shape) > 1 else phi
    drawn: list[Tensor] = []
    for number, site in enumerate(sites):
        table = phi
        if len(sites) > 1:
            table = phi.reshape(rows, *sizes[: number + 1], -1).sum(-1).clamp_min(1e-300)
            table = table / table.sum(-1, keepdim=True)
        index = (torch.arange(rows, device=data.device), *drawn) if drawn else ()
        if issubclass(site.kind, torch.distributions.Bernoulli):
            logs = safe_log(table)
            fn = dist.Bernoulli(logits=(logs[..., 1] - logs[..., 0])[index])
        else:
            fn = TableCategorical(table, *index)
        settings = {"enumerate": "parallel", "joint": name}
        drawn.append(pyro.sample(site.name, fn, infer=settings).long())


def auxiliary_guide(story: Story, data: Data) -> None:
    """For the sites that `matrices.py` adds to a model, which no guide of the user's can know."""
    for matrix in (matrix for matrix in story.matrices.values() if matrix.augmented):
        if matrix.plate not in data.unread:
            with within(site := story.model[matrix.assignment], data) as shape:
                joint([site], shape, data)
