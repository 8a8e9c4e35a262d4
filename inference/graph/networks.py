"""Neural networks in a story: their weights, batch norm and dropout."""

from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode

from citetopics.errors import CitetopicsError
from citetopics.inference.graph.rules import mapped

#: Pyro puts it between a module's name and its parameter's.
MODULE_MARK = "$$$"
#: What the names of batch statistics begin with, in a fit's posterior.
BATCH_NORM = f"batch_norm{MODULE_MARK}"
#: Whether a gradient step is being taken. Only then does dropout drop anything.
_DROPS_OUT = ContextVar("drops_out", default=False)


@contextmanager
def dropping_out(is_training: bool) -> Iterator[None]:
    before = _DROPS_OUT.set(is_training)
    try:
        yield
    finally:
        _DROPS_OUT.reset(before)


@contextmanager
def with_other_weights(every: Collection["Layers"]) -> Iterator[None]:
    for layers in every:
        layers.other_weights = True
    try:
        yield
    finally:
        for layers in every:
            layers.other_weights = False


class Substitution(TorchFunctionMode):
    """A module keeps using its own tensors, whatever `pyro.param` returns. This swaps them for
    ours in every operation, and so leaves the user's network as it was."""

    def __init__(self) -> None:
        super().__init__()
        self.pairs: dict[int, tuple[Tensor, Tensor]] = {}

    def __torch_function__(
        self, function: Callable, types: Any, args: tuple = (), kwargs: dict | None = None
    ) -> Any:
        if function.__name__ == "__get__" and not isinstance(own := function(*args), Tensor):
            return own  # Such as `requires_grad`, by which Pyro picks what to register.
        args, kwargs = mapped(lambda x: self.pairs.get(id(x), (x, x))[1], (args, kwargs or {}))
        return function(*args, **kwargs)


class Layers(TorchFunctionMode):
    """Gives a document one answer, whichever others come with it.

    In fitting, batch norm takes the statistics of the training corpus, and they are kept in `seen`.
    New documents are normalised by those, which are then given as `fitted`.
    """

    def __init__(self, role: str, fitted: Mapping[str, Tensor] | None) -> None:
        super().__init__()
        self.role, self.fitted, self.seen = role, fitted, dict[str, Tensor]()
        #: Whether the story has such a layer, and how many batch norms this run has met.
        self.used, self.number = False, 0
        #: Whether the weights are not those that `fitted` goes with, as in a check of the story.
        self.other_weights = False

    def __enter__(self) -> "Layers":
        self.number = 0
        return super().__enter__()

    def __torch_function__(
        self, function: Callable, types: Any, args: tuple = (), kwargs: dict | None = None
    ) -> Any:
        name, kwargs = function.__name__, kwargs or {}
        if "dropout" in name:
            self.used = True
            if not _DROPS_OUT.get():
                return args[0]
        if name != "batch_norm" or not kwargs.get("training"):
            return function(*args, **kwargs)
        self.used, self.number, batch = True, self.number + 1, args[0]
        key = f"{BATCH_NORM}{self.role}.{self.number}"
        if self.fitted is None:
            others = [0, *range(2, batch.dim())]
            self.seen[key] = torch.stack(torch.var_mean(batch.detach(), others, correction=0))
            return function(batch, None, None, **kwargs)
        if key not in self.fitted:
            raise CitetopicsError(
                f"the {self.role} has batch norm, but the fit does not hold the statistics of its "
                "training corpus: fit again, with start= this fit and max_iterations=0"
            )
        if self.other_weights:  # Those statistics could overflow whatever follows.
            return batch.tanh()
        variance, mean = self.fitted[key].to(batch)
        return function(batch, mean, variance, **kwargs | {"training": False})
