"""The exact bound as a loss for `pyro.infer.SVI`."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any

import pyro
import torch
from pyro.infer import ELBO
from pyro.poutine.messenger import Messenger
from torch import Tensor

from citetopics.data import Data
from citetopics.data.entries import Values
from citetopics.errors import CitetopicsError, one_of
from citetopics.inference.exact.bound import Bound
from citetopics.inference.exact.checks import verify
from citetopics.inference.exact.program import Program
from citetopics.inference.priors import Priors
from citetopics.inference.svi.plates import CompiledPlates

#: Below so many entries x topics, autograd takes less time than reading the story does.
_WORTH_A_KERNEL = 10**6


class ExactELBO(ELBO):
    """The mean-field bound with no sampling, for use wherever `TraceEnum_ELBO` is.

    Discrete sites are summed out, a Dirichlet draw enters by its E[log theta], and the softmax of
    a normal draw by the zeta bound. The first call with a model and guide tests that this is
    right for them, and otherwise raises an error that names the site.

    Args:
        backend: "compiled" gives the plates of table lookups to a kernel, and "torch" leaves all
            to autograd. By default the corpus's size decides. Both give the same numbers.
    """

    def __init__(self, backend: str | None = None) -> None:
        super().__init__()
        self.backend = backend and one_of("backend", backend, ["compiled", "torch"])
        #: The pairs of model and guide that have passed the test.
        self.verified: list[tuple[Callable, Callable]] = []

    def differentiable_loss(
        self, model: Callable, guide: Callable, *args: Any, **kw: Any
    ) -> Tensor:
        programs, is_new = (
            (partial(model, **kw), partial(guide, **kw)),
            (model, guide) not in self.verified,
        )
        plates = self._compiled(programs, args, is_new)
        if is_new and not plates:
            verify(*programs, args, "exact")
        self.verified += [(model, guide)] * is_new
        loss = _with_kernels(plates, args[0]) if plates else None
        return -Bound.of(*programs, args).total() if loss is None else loss

    def _compiled(
        self, programs: tuple[Callable, Callable], args: tuple, is_new: bool
    ) -> CompiledPlates | None:
        """The story is read at every step, since it may change, as it does in annealing."""
        data = args[0] if args else None
        if self.backend == "torch" or not isinstance(data, Data) or not data.is_whole("words"):
            return None
        if not self.backend and data.layout.counts.nnz * data.num_topics < _WORTH_A_KERNEL:
            return None
        model, guide = (partial(_with_others, function, args[1:]) for function in programs)
        with suppress(
            CitetopicsError
        ):  # Autograd may serve what the graph cannot, or says why not.
            program = Program(model, guide, Priors({}, 0.0), data)
            if not (is_new and program.refusal):
                plates = CompiledPlates(program, pairs=data.is_whole("pairs"))
                return plates if plates.names else None
        return None

    def loss(self, model: Callable, guide: Callable, *args: Any, **kw: Any) -> float:
        with torch.no_grad():
            return self.differentiable_loss(model, guide, *args, **kw).item()

    def loss_and_grads(self, model: Callable, guide: Callable, *args: Any, **kw: Any) -> float:
        loss = self.differentiable_loss(model, guide, *args, **kw)
        if loss.requires_grad:
            loss.backward()
        return loss.item()

    def _get_trace(self, *_: Any) -> None:
        raise NotImplementedError("the exact bound draws no traces")


def _with_others(function: Callable, others: tuple, data: Data) -> None:
    function(data, *others)


def _with_kernels(plates: CompiledPlates, data: Data) -> Tensor | None:
    """None if a handler around the loss changes the plates, which the story does not show."""
    program, store, batch = plates.program, pyro.get_param_store(), plates.on(data)
    for name in (name for name in plates.assignments if name not in store):
        program.declared[name].store(name, program.declared[name].start)
    leaves = dict(store.named_parameters())
    free = {name: leaves[name] for name in plates.assignments}
    for name, stand_in in plates.stand_ins.items():
        if free[name].shape != stand_in.shape:
            return None
        stand_in.unconstrained = partial(free.get, name)  # type: ignore[attr-defined]
    with _Watching(plates.stand_ins) as seen:
        bound = Bound.of(program.model, program.guide, (batch.data,))
    scales = {
        site.name: site.scale for site in program.story.model.values() if site.plate in plates.names
    }
    if any(seen.values.get(name, x) is not x for name, x in plates.stand_ins.items()) or any(
        seen.scales.get(name) != scale for name, scale in scales.items()
    ):
        return None
    for name, leaf in free.items():  # SVI leaves zeros, which the next gradient can replace.
        if torch.is_grad_enabled() and leaf.grad is not None and not leaf.grad.any():
            plates.room[name], leaf.grad = leaf.grad.double(), None
    return plates.loss(batch, seen.values, bound.latents, free) - bound.total()


class _Watching(Messenger):
    """Gives the story its assignments' stand-ins, and notes its parameters and scales."""

    def __init__(self, stand_ins: Values) -> None:
        super().__init__()
        self.stand_ins, self.values, self.scales = stand_ins, dict[str, Tensor](), dict[str, Any]()

    def __enter__(self) -> "_Watching":
        super().__enter__()
        for name in self.stand_ins:  # So that SVI steps them, though a derived guide skips them.
            pyro.param(name)
        return self

    def _pyro_param(self, msg: dict) -> None:
        if msg["name"] in self.stand_ins:
            msg.update(value=self.stand_ins[msg["name"]], done=True)

    def _pyro_post_param(self, msg: dict) -> None:
        self.values[msg["name"]] = msg["value"]

    def _pyro_post_sample(self, msg: dict) -> None:
        is_plain = msg["mask"] is None or msg["mask"] is True
        scale = torch.as_tensor(msg["scale"], dtype=torch.float64)
        self.scales[msg["name"]] = scale.item() if is_plain and scale.numel() == 1 else None
