"""What turns SVI's gradients into steps: our Adam, or the caller's Pyro optimiser."""

import copy
import io
from abc import ABC, abstractmethod
from collections.abc import Collection, Mapping
from typing import Any

import numpy as np
import pyro
import torch
from pyro.optim import PyroLRScheduler, PyroOptim
from torch import Tensor
from torch.optim.adam import adam
from torch.optim.lr_scheduler import ReduceLROnPlateau

BETAS = (0.9, 0.99)
#: On the full batch, point-estimated tables learn this much faster than the rest. If they lag, phi
#: commits to topics that are still noise, and the fit ends about 0.5% lower.
TABLE_RATE = 5.0
#: Whenever progress stops, Adam's learning rate falls by this factor.
DECAY = 0.3
_MOMENTS = ("exp_avg", "exp_avg_sq", "step")


class Optimiser(ABC):
    #: What `pyro.infer.SVI` is given.
    optim: PyroOptim
    #: How often progress has stopped.
    stalls = 0

    def end_pass(self, loss: float) -> None:
        return

    def stalled(self) -> None:
        self.stalls += 1

    @property
    def has_stepped(self) -> bool:
        return bool(self.optim.optim_objs)

    @abstractmethod
    def state(self) -> dict[str, np.ndarray]: ...

    @abstractmethod
    def restore(self, state: dict[str, np.ndarray]) -> None: ...


class Releasing(PyroOptim):
    """Lets go of these parameters' gradients after each step, where SVI would allocate zeros."""

    def __init__(self, optim: PyroOptim, large: set[Tensor]) -> None:
        self.optim, self.large = optim, large

    def __call__(self, parameters: Collection[Tensor]) -> None:
        self.optim(parameters)
        for parameter in self.large.intersection(parameters):
            parameter.grad = None


class _Adam:
    """Torch's fused Adam on one tensor. Its class would import the compiler, which takes over a
    second and a hundred megabytes."""

    def __init__(self, parameters: list[Tensor], lr: float) -> None:
        (self.raw,), self.lr = parameters, lr
        self.state = {key: torch.zeros_like(self.raw) for key in ("exp_avg", "exp_avg_sq")}
        self.state["step"] = torch.zeros((), dtype=torch.float32, device=self.raw.device)

    @torch.no_grad()
    def step(self) -> None:
        if self.raw.grad is not None:
            mean, square, step = ([self.state[key]] for key in _MOMENTS)
            rates: dict[str, Any] = {
                "lr": self.lr,
                "beta1": BETAS[0],
                "beta2": BETAS[1],
                "eps": 1e-8,
            }
            plain: dict[str, Any] = {"amsgrad": False, "weight_decay": 0.0, "maximize": False}
            adam([self.raw], [self.raw.grad], mean, square, [], step, fused=True, **rates, **plain)


class DecayingAdam(Optimiser):
    """`fast` names the parameters that learn at `TABLE_RATE` times the rate."""

    def __init__(self, learning_rate: float, fast: Collection[str]) -> None:
        self.learning_rate, self.fast = learning_rate, fast
        self.optim = PyroOptim(_Adam, self._settings)

    def _settings(self, name: str) -> dict[str, Any]:
        factor = TABLE_RATE if name in self.fast else 1.0
        return {"lr": self.learning_rate * factor}

    def stalled(self) -> None:
        super().stalled()
        self.learning_rate *= DECAY
        for raw, own in self.optim.optim_objs.items():
            own.lr = self._settings(pyro.get_param_store().param_name(raw))["lr"]

    def state(self) -> dict[str, np.ndarray]:
        state = {"schedule": np.array([self.learning_rate, self.stalls])}
        for raw, own in self.optim.optim_objs.items():
            name = pyro.get_param_store().param_name(raw)
            state |= {f"{key}/{name}": part.cpu().numpy() for key, part in own.state.items()}
        return state

    def restore(self, state: dict[str, np.ndarray]) -> None:
        self.learning_rate, self.stalls = float(state["schedule"][0]), int(state["schedule"][1])
        for name, raw in pyro.get_param_store().named_parameters():
            if f"step/{name}" in state:
                self.optim([raw])  # With no gradient, this only makes the parameter's Adam.
                moments = {key: state[f"{key}/{name}"] for key in _MOMENTS}
                self.optim.optim_objs[raw].state = {
                    key: torch.tensor(a, device=raw.device) for key, a in moments.items()
                }


class Given(Optimiser):
    """A fresh copy of the caller's optimiser, so that theirs serves any number of fits."""

    def __init__(self, optim: PyroOptim) -> None:
        self.optim = copy.copy(optim)
        PyroOptim.__init__(
            self.optim, optim.pt_optim_constructor, optim.pt_optim_args, optim.pt_clip_args
        )
        #: Pyro takes up a restored state only at the parameter's next step.
        self.restored: dict[str, Any] = {}

    def end_pass(self, loss: float) -> None:
        if isinstance(self.optim, PyroLRScheduler):
            for scheduler in self.optim.optim_objs.values():
                scheduler.step(*[loss] * isinstance(scheduler, ReduceLROnPlateau))

    @property
    def has_stepped(self) -> bool:
        return super().has_stepped or bool(self.restored)

    def state(self) -> dict[str, np.ndarray]:
        torch.save(self.restored | self.optim.get_state(), saved := io.BytesIO())
        saved_bytes = np.frombuffer(saved.getbuffer(), np.uint8)
        return {"stalls": np.array([self.stalls]), "optimizer": saved_bytes}

    def restore(self, state: dict[str, np.ndarray]) -> None:
        self.stalls = int(state["stalls"][0])
        self.restored = torch.load(io.BytesIO(state["optimizer"].tobytes()), weights_only=True)
        self.optim.set_state(self.restored)


def name_of(optim: PyroOptim) -> str:
    return " with ".join(_plain(kind) for kind, _ in _parts(optim))


def described(optim: PyroOptim) -> str:
    """With its arguments, in words that are the same in every process."""
    clipping = f", clipped by {_plain(optim.pt_clip_args)}" if optim.pt_clip_args else ""
    return " with ".join(f"{_plain(k)}({_plain(args)})" for k, args in _parts(optim)) + clipping


def _parts(optim: PyroOptim) -> list[tuple[Any, Any]]:
    parts: list[tuple[Any, Any]] = [(optim.pt_optim_constructor, optim.pt_optim_args)]
    if isinstance(optim, PyroLRScheduler):
        parts.append((optim.pt_scheduler_constructor, optim.kwargs))
    return parts


def _plain(value: Any) -> str:
    if isinstance(value, Mapping):
        return ", ".join(f"{key}={_plain(value[key])}" for key in sorted(value))
    if isinstance(value, list | tuple):
        return f"({', '.join(map(_plain, value))})"
    return getattr(value, "__name__", type(value).__name__) if callable(value) else str(value)
