"""Stochastic variational inference: `pyro.infer.SVI` on the model and guide as they stand."""

from typing import Any

import numpy as np
import pyro
import torch
from pyro import poutine
from pyro.infer import SVI, TraceEnum_ELBO, TraceGraph_ELBO, config_enumerate
from pyro.optim import PyroOptim

from citetopics.data import Data
from citetopics.data.entries import Values
from citetopics.inference.exact.elbo import ExactELBO
from citetopics.inference.exact.program import ABSENT_PAIRS, Program
from citetopics.inference.graph.networks import dropping_out
from citetopics.inference.graph.tracing import Parameters, on_device
from citetopics.inference.loop import Score, Stepper
from citetopics.inference.svi.batches import batches, check_batched
from citetopics.inference.svi.optimisers import DecayingAdam, Given
from citetopics.inference.updates import Updates
from citetopics.utils.isolation import reseed

#: By estimator. Sampling the topics is so noisy that it also needs longer to show progress.
LEARNING_RATES = {"exact": 0.1, "stock": 0.1, "sampled": 0.03}
ESTIMATORS = tuple(LEARNING_RATES)
#: The fit goes on after progress has stopped so many times.
STALLS = 2


class SVISteps(Stepper):
    """Gradient steps on every parameter. An iteration is one step on each minibatch.

    Args:
        optimiser: a Pyro optimiser or scheduler, or else the first learning rate of our Adam.
        hybrid: if given, its topic assignments are set to their optimum at each step.
    """

    patience = 2

    def __init__(
        self,
        program: Program,
        values: Values,
        estimator: str,
        optimiser: PyroOptim | float,
        batch_size: int | None,
        hybrid: Updates | None,
    ) -> None:
        if estimator == "stock" and program.story.picked and (refusal := program.unfit(estimator)):
            raise refusal
        self.program, self.hybrid = program, hybrid
        data = program.data
        plates = program.story.plates - ({"pairs"} if program.samples_pairs else set())
        whole = batch_size is None or batch_size >= data.num_documents
        if not whole:
            check_batched(program.story)
        self.batches = [(data, {})] if whole else batches(data, plates, batch_size or 0)
        self.stride = max(2, (100 if estimator == "sampled" else 10) // len(self.batches))
        self.solved = [name for name, _ in hybrid.assignments] if hybrid else []
        # Each batch owns its rows of these, so a step costs a batch and not the corpus.
        self.batched = {
            name: plate for name, plate in program.local.items() if plate in self.batches[0][1]
        }
        self.start = values
        self.leaves: Values = {}
        for name, declared in program.declared.items():
            if name in self.batched:
                for number, (_, rows) in enumerate(self.batches):
                    part = rows[self.batched[name]]
                    key, own = f"{name}[{number}]", values[name][part if len(part) else [0]]
                    self.leaves[key] = declared.store(key, own)
            else:
                self.leaves[name] = declared.store(name, values[name])
            if data.layout.num_context and program.local.get(name) == "documents":
                _pin(name, data.layout.num_context)

        self.learned, self.given = Parameters({}, hide=False), Parameters({})
        model, guide = (self.learned(self.given(f)) for f in (self._model, program.guide))
        nesting = max(len(site.plate_shape) for site in program.story.statements.values())
        if estimator == "exact":
            loss = ExactELBO()
        elif estimator == "stock":
            guide = config_enumerate(guide)
            loss = TraceEnum_ELBO(max_plate_nesting=nesting, strict_enumeration_warning=False)
        else:
            # Without a baseline the discrete sites' gradients are nearly all noise. Pyro's is
            # shaped as the site, which differs between minibatches.
            baseline = {"use_decaying_avg_baseline": True, "baseline_beta": 0.5}
            config: Any = {"enumerate": None, "baseline": baseline if whole else {}}
            guide = poutine.infer_config(guide, lambda _: config)
            loss = TraceGraph_ELBO()
        fast = [name for name in program.point_estimates if program.declared[name].is_table]
        self.optimiser = (
            Given(optimiser)
            if isinstance(optimiser, PyroOptim)
            else DecayingAdam(optimiser, fast if len(self.batches) == 1 else [])
        )
        self.svi = SVI(on_device(model), on_device(guide), self.optimiser.optim, loss)
        if isinstance(loss, ExactELBO):  # The program has verified what these wrap.
            loss.verified.append((self.svi.model, self.svi.guide))

    def _model(self, data: Data) -> None:
        """The model and the priors on its point estimates, which is the objective."""
        self.program.model(data)
        points = {name: pyro.param(name) for name in self.program.point_estimates}
        pyro.factor("priors on point estimates", self.program.log_prior(points))

    def step(self, iteration: int) -> None:
        reseed(hash((self.program.data.seed, iteration)))  # The same if resumed here.
        store, loss = pyro.get_param_store(), 0.0
        for number in torch.randperm(len(self.batches)).tolist():
            data = self.batches[number][0]
            if self.program.samples_pairs:
                data = data.sample_pairs(ABSENT_PAIRS * data.num_documents // len(self.batches) + 1)
            names = self.program.declared.keys() - self.frozen
            self.learned.values = {name: self._read(name, number) for name in names}
            given = {name: store[name].detach() for name in self.frozen}
            if self.hybrid:
                with torch.no_grad():
                    current = given | dict(self.learned.values)
                    current = self.hybrid.on(data).apply(self.solved, current)
                given |= {name: current[name] for name in self.solved}
            self.given.values = given
            with pyro.validation_enabled(False), dropping_out(data.statistics is None):
                loss += self.svi.step(data)
        self.optimiser.end_pass(loss / len(self.batches))

    def _read(self, name: str, batch: int) -> torch.Tensor:
        """What `pyro.param` would return, once a step and with a quicker softmax for the tables."""
        store, key = pyro.get_param_store(), f"{name}[{batch}]" if name in self.batched else name
        if not self.program.declared[name].is_table:
            return store[key]
        raw = self.leaves[key]
        value = _Softmax.apply(raw)
        value.unconstrained = lambda: raw
        return value

    def refine(self) -> bool:
        self.optimiser.stalled()
        return self.optimiser.stalls <= STALLS

    def score(self) -> Score:
        return self.program.score(self.values())

    def state(self) -> dict[str, np.ndarray]:
        parameters = pyro.get_param_store().named_parameters()
        values = {f"value/{name}": raw.detach().cpu().numpy() for name, raw in parameters}
        return values | self.optimiser.state()

    @torch.no_grad()
    def restore(self, state: dict[str, np.ndarray]) -> None:
        for name, raw in pyro.get_param_store().named_parameters():
            raw.copy_(torch.tensor(state[f"value/{name}"]))
        self.optimiser.restore(state)

    @torch.no_grad()
    def values(self) -> Values:
        if not self.optimiser.has_stepped:
            return self.start
        store, declared = pyro.get_param_store(), self.program.declared
        values = {name: store[name].detach() for name in declared if name not in self.batched}
        for name, plate in self.batched.items():
            values[name] = self.start[name].clone(memory_format=torch.contiguous_format)
            for number, (_, rows) in enumerate(self.batches):
                values[name][rows[plate]] = store[f"{name}[{number}]"]
        return self.hybrid.apply(self.solved, values) if self.hybrid else values


def _pin(name: str, context: int) -> None:
    """Training documents, which stand beside new ones, get no gradient and so stay as fitted."""
    raw = pyro.get_param_store()[name].unconstrained()
    raw.register_hook(lambda grad: torch.cat([grad[:-context], torch.zeros_like(grad[-context:])]))


class _Softmax(torch.autograd.Function):
    """Torch's own is several times slower on rows as short as K."""

    @staticmethod
    def forward(context: Any, raw: torch.Tensor) -> torch.Tensor:
        value = (raw - raw.amax(-1, keepdim=True)).exp_()
        context.save_for_backward(value.mul_(1 / value.sum(-1, keepdim=True)))
        return value

    @staticmethod
    def backward(context: Any, gradient: torch.Tensor) -> torch.Tensor:
        (value,) = context.saved_tensors
        weighted = gradient * value
        return weighted.addcmul_(value, weighted.sum(-1, keepdim=True), value=-1)
