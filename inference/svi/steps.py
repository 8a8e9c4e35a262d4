"""Stochastic variational inference: `pyro.infer.SVI` on the model and guide as they stand."""

from collections.abc import Callable
from contextlib import nullcontext
from typing import Any

import numpy as np
import pyro
import torch
from pyro import poutine
from pyro.infer import SVI, TraceEnum_ELBO, TraceGraph_ELBO, config_enumerate
from pyro.optim import PyroOptim
from torch import Tensor

from citetopics.data import Data
from citetopics.data.entries import Values
from citetopics.inference.exact.bound import Bound
from citetopics.inference.exact.checks import distinct
from citetopics.inference.exact.program import ABSENT_PAIRS, Program
from citetopics.inference.graph.networks import dropping_out
from citetopics.inference.graph.tracing import Parameters, on_device, without_computed
from citetopics.inference.loop import Score, Stepper
from citetopics.inference.svi.batches import batches, check_batched
from citetopics.inference.svi.optimisers import DecayingAdam, Given, Releasing
from citetopics.inference.svi.plates import Batch, CompiledPlates, PassingOver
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
        plates: those that a kernel scores. Their assignments keep only their shapes in `values`.
        held: whether the start is scored with those assignments as given, even if hybrid.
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
        plates: CompiledPlates | None = None,
        held: bool = True,
    ) -> None:
        if estimator == "stock" and program.story.picked and (refusal := program.unfit(estimator)):
            raise refusal
        self.program, self.hybrid, self.plates, self.held = program, hybrid, plates, held
        data, self.estimator = program.data, estimator
        self.stand_ins = plates.stand_ins if plates else {}
        self.samples_pairs = program.samples_pairs and not (plates and plates.pairs)
        listed = program.story.plates - ({"pairs"} if program.samples_pairs else set())
        whole = batch_size is None or batch_size >= data.num_documents
        if not whole:
            check_batched(program.story)
        # The kernels' places count the documents of the whole corpus.
        apart = None if plates or data.layout.num_context else program.story
        parts = [(data, {})] if whole else batches(data, listed, batch_size or 0, apart)
        #: Each minibatch, and its rows of each plate's elements.
        self.batches = [(plates.on(x) if plates else Batch(x, []), rows) for x, rows in parts]
        self.stride = max(2, (100 if estimator == "sampled" else 10) // len(self.batches))
        solved = [name for name, _ in hybrid.assignments] if hybrid else []
        self.solved = [name for name in solved if name not in self.stand_ins]
        #: The kernel's assignments that take gradient steps.
        self.free = [] if hybrid else list(self.stand_ins)
        # Each batch owns its rows of these, so a step costs a batch and not the corpus.
        self.batched = {
            name: plate for name, plate in program.local.items() if plate in self.batches[0][1]
        }
        self.start = values | {n: self.stand_ins[n] for n in self.free}
        self.leaves: Values = {}
        for name, declared in program.declared.items():
            if hybrid and name in self.stand_ins:
                continue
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
        model, guide = (self.learned(self.given(f)) for f in (self._model, self._guide))
        model = model if estimator == "exact" else without_computed(model)
        nesting = max(len(site.plate_shape) for site in program.story.statements.values())
        if estimator == "exact":
            loss: Any = self._exact_loss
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
        free = [self._free(number) for number in range(len(self.batches))]
        if plates:
            plates.room = {
                n: torch.empty_like(max((x[n] for x in free), key=len)) for n in self.free
            }
        optim = Releasing(self.optimiser.optim, {leaf for x in free for leaf in x.values()})
        self.svi = SVI(on_device(model), on_device(guide), optim, loss)

    def _model(self, data: Data, number: int) -> None:
        """The model and the priors on its point estimates, which is the objective."""
        if self.plates and self.estimator != "exact":
            with PassingOver() as run:
                self.program.model(data)
            pyro.factor("compiled plates", -self._plates_loss(number, run.draws))
        else:
            self.program.model(data)
        points = {name: pyro.param(name) for name in self.program.point_estimates}
        pyro.factor("priors on point estimates", self.program.log_prior(points))

    def _guide(self, data: Data, number: int) -> None:
        with PassingOver() if self.plates and self.estimator != "exact" else nullcontext():
            self.program.guide(data)
        for name in self.free:  # A derived guide passes over these, and SVI must see them.
            pyro.param(name)

    def _exact_loss(self, model: Callable, guide: Callable, data: Data, number: int) -> Tensor:
        """`ExactELBO`'s, without its checks and its reading, which the program has made."""
        bound = Bound.of(model, guide, (data, number))
        loss = self._plates_loss(number, bound.latents) if self.plates else 0.0
        return loss - bound.total()

    def _plates_loss(self, number: int, draws: dict[str, Any]) -> Tensor:
        assert self.plates is not None
        values = dict(self.learned.values) | dict(self.given.values)
        return self.plates.loss(self.batches[number][0], values, draws, self._free(number))

    def _free(self, number: int) -> Values:
        leaves = {name: self.leaves[self._key(name, number)] for name in self.free}
        return {name: x.detach() if name in self.frozen else x for name, x in leaves.items()}

    def _key(self, name: str, batch: int) -> str:
        return f"{name}[{batch}]" if name in self.batched else name

    def step(self, iteration: int) -> None:
        reseed(hash((self.program.data.seed, iteration)))  # The same if resumed here.
        store, loss = pyro.get_param_store(), 0.0
        optimal = {name: x for name, x in self.stand_ins.items() if name not in self.free}
        for number in torch.randperm(len(self.batches)).tolist():
            data = self.batches[number][0].data
            if self.samples_pairs:
                data = data.sample_pairs(ABSENT_PAIRS * data.num_documents // len(self.batches) + 1)
            frozen = self.frozen - self.stand_ins.keys()
            names = self.program.declared.keys() - frozen - optimal.keys()
            self.learned.values = {name: self._read(name, number) for name in names}
            given = {name: store[name].detach() for name in frozen} | optimal
            if self.hybrid and self.solved:
                with torch.no_grad():
                    current = given | dict(self.learned.values)
                    current = self.hybrid.on(data).apply(self.solved, current)
                given |= {name: current[name] for name in self.solved}
            self.given.values = given
            with pyro.validation_enabled(False), dropping_out(data.statistics is None):
                loss += self.svi.step(data, number)
        self.optimiser.end_pass(loss / len(self.batches))

    def _read(self, name: str, batch: int) -> torch.Tensor:
        """What `pyro.param` would return, once a step and with a quicker softmax for the tables."""
        key = self._key(name, batch)
        if name not in self.free and not self.program.declared[name].is_table:
            return pyro.get_param_store()[key]
        raw = self.leaves[key]
        value: Any = self.stand_ins.get(name)
        if value is None:
            value, logs = _Softmax.apply(raw)
            value.logs = logs
        value.unconstrained = lambda: raw
        return value

    def refine(self) -> bool:
        self.optimiser.stalled()
        return self.optimiser.stalls <= STALLS

    def score(self) -> Score:
        values, plates = self.values(), self.plates
        if not plates:
            return self.program.score(values)
        at_start = self.held and self.hybrid and not self.optimiser.has_stepped
        start = {name: values[name] for name in plates.assignments if at_start}
        declared = self.program.declared
        start = {name: declared[name].unconstrained(distinct(x)) for name, x in start.items()}
        parts = [(batch, start or self._free(n)) for n, (batch, _) in enumerate(self.batches)]
        return plates.score(values, parts)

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
        others = (name for name in declared if name not in {*self.batched, *self.stand_ins})
        values = {name: store[name].detach() for name in others} | self.stand_ins
        for name, plate in (item for item in self.batched.items() if item[0] not in values):
            values[name] = self.start[name].clone(memory_format=torch.contiguous_format)
            for number, (_, rows) in enumerate(self.batches):
                values[name][rows[plate]] = store[f"{name}[{number}]"]
        return self.hybrid.apply(self.solved, values) if self.hybrid else values


def _pin(name: str, context: int) -> None:
    """Training documents, which stand beside new ones, get no gradient and so stay as fitted."""
    raw = pyro.get_param_store()[name].unconstrained()
    raw.register_hook(lambda grad: torch.cat([grad[:-context], torch.zeros_like(grad[-context:])]))


class _Softmax(torch.autograd.Function):
    """With its logs. Torch's own is several times slower on rows as short as K."""

    @staticmethod
    def forward(context: Any, raw: Tensor) -> tuple[Tensor, Tensor]:
        logs = raw - raw.amax(-1, keepdim=True)
        totals = (value := logs.exp()).sum(-1, keepdim=True)
        context.set_materialize_grads(False)
        context.save_for_backward(value.mul_(1 / totals))
        return value, logs.sub_(totals.log())

    @staticmethod
    def backward(context: Any, of_value: Tensor | None, of_logs: Tensor | None) -> Tensor | None:
        (value,) = context.saved_tensors
        if of_value is not None:
            of_logs = of_value * value if of_logs is None else of_logs.addcmul(of_value, value)
        if of_logs is None:
            return None
        return torch.addcmul(
            of_logs, value, of_logs.sum(-1, keepdim=True), value=-1, out=torch.empty_like(value)
        )
