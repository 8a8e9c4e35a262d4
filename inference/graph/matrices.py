"""Sites that observe `data.counts` or `data.citations`.

Counts that are Poisson with the rates `left @ right` are run as the story that gives each token a
component, which has the same marginal and visits only the counts that are not zero:

    for each token, of value v in document d:  z has the weight left[d, z] * right[z, v]
    for each document:                         a factor of exp(-its total rate) / its factorials

So they are lookups in two tables, as LDA's words are, though the tables' rows do not sum to one.
"""

import copy
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from typing import Any, NamedTuple

import pyro
import pyro.distributions as dist
import torch
from pyro import poutine
from pyro.poutine.messenger import Messenger
from torch import Tensor

from citetopics.data import Data
from citetopics.distributions import TableCategorical
from citetopics.inference.graph.products import Counts, Deferred, Products, built, is_unbuilt
from citetopics.inference.graph.statements import Matrix
from citetopics.inference.graph.tracing import unwrap


class _Tokens(NamedTuple):
    matrix: Matrix
    left: Any
    right: Any
    scale: Any
    mask: Tensor | None


class Matrices(Messenger):
    """Runs a model. Unless it `augments`, each such site stays as it was written.

    Attributes:
        found: the sites that observe a matrix, though they be hidden.
        deferred: whether the model was given anything in the place of a tensor.
    """

    def __init__(self, model: Callable, augments: bool) -> None:
        super().__init__()
        self.model, self.augments = model, augments
        self.found: dict[str, Matrix] = {}
        self.deferred = False

    def run(self, data: Data) -> None:
        self._mode, self._tokens = Products(data), list[_Tokens]()
        try:
            with self, self._mode, pyro.validation_enabled(False):
                self.model(data)
            for tokens in self._tokens:  # Only now is the documents plate sure to be left.
                _generate(tokens, data)
        finally:
            self.deferred |= bool(self._mode.made)
            del self._mode, self._tokens

    def _pyro_matrix(self, msg: dict) -> None:
        self.deferred = True
        msg["value"] = Counts(self._mode, *msg["args"])

    def _pyro_sample(self, msg: dict) -> None:
        counts, (fn, dims) = msg["value"], unwrap(msg["fn"])
        plates = [frame.name for frame in msg["cond_indep_stack"]]
        if (
            isinstance(counts, Counts)
            and plates == ["documents"]
            and len(msg["fn"].event_shape) == 1
        ):
            is_product = type(fn) is dist.Poisson and is_unbuilt(fn.rate) and dims == 1
            matrix = Matrix(msg["name"], counts.plate, self.augments and is_product)
            self.found[matrix.site] = matrix
            if matrix.augmented:
                with self._mode.standing_aside():
                    self._augment(msg, matrix, fn.rate.terms)
            elif type(fn) is dist.Multinomial and fn.batch_shape == counts.shape[:1]:
                for own in {msg["fn"], msg["as_written"]}:
                    own.log_prob = partial(
                        _multinomial, copy.copy(own), self._mode.data, counts.plate
                    )
        if msg.get("hidden"):
            msg["stop"] = True
            return
        msg["value"] = built(msg["value"])
        for key in msg.keys() & {"fn", "as_written"}:
            own = vars(unwrap(msg[key])[0])
            own |= {name: x.built for name, x in own.items() if isinstance(x, Deferred)}

    def _augment(self, msg: dict, matrix: Matrix, terms: list) -> None:
        lefts, rights = zip(*terms, strict=True)
        left, right = terms[0] if len(terms) == 1 else (torch.cat(lefts, -1), torch.cat(rights, 0))
        # The plate of the tokens has weights of its own, in the place of the documents'.
        scale = msg["scale"] / msg["counts"] if torch.is_tensor(msg["counts"]) else msg["scale"]
        self._tokens.append(_Tokens(matrix, left, right, scale, msg["mask"]))
        factorials = self._mode.data.log_factorials(matrix.plate)
        unit = dist.Unit(-(left @ right.sum(-1)) - factorials)
        msg.update(fn=unit, as_written=unit, value=factorials.new_empty(len(factorials), 0))


def _multinomial(fn: dist.Multinomial, data: Data, plate: str, value: Tensor) -> Tensor:
    """Torch's own takes a log and a log-gamma of every cell, though nearly all counts are zero."""
    probs = fn.probs
    if probs.shape != value.shape:
        return fn.log_prob(value)
    cells = data.remembered(f"cells of {plate}", lambda: value.nonzero(as_tuple=True))
    terms = value[cells] * probs[cells].clamp_min(torch.finfo(probs.dtype).eps).log()
    sums, totals = (
        value.new_zeros(len(value)).index_add(0, cells[0], x) for x in (terms, value[cells])
    )
    return sums + (totals + 1).lgamma() - data.log_factorials(plate)


def _generate(tokens: _Tokens, data: Data) -> None:
    matrix, left, right, scale, mask = tokens
    with ExitStack() as stack:
        entries = stack.enter_context(data.plate(matrix.plate))

        def own(x: Any) -> Any:
            return x[entries.doc] if torch.is_tensor(x) and x.numel() > 1 else x

        stack.enter_context(poutine.scale(scale=own(scale)))
        if mask is not None:
            stack.enter_context(poutine.mask(mask=own(mask)))
        z = pyro.sample(matrix.assignment, _weights(left, entries.doc))
        pyro.sample(matrix.token, _weights(right, z), obs=entries.value)


def _weights(table: Any, index: Tensor) -> TableCategorical:
    fn = TableCategorical(table, index)
    fn.is_normalised = False
    return fn
