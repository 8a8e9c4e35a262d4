"""The plates that a kernel scores under SVI, while Pyro and autograd have the rest of the story."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import torch
from pyro.distributions.distribution import COERCIONS
from pyro.poutine.messenger import Messenger
from torch import Tensor

from citetopics.data import Data
from citetopics.data.entries import Values
from citetopics.inference.compiled.places import Found
from citetopics.inference.exact.program import ESTIMATE_DRAWS, Program
from citetopics.inference.graph.expressions import PARAMETER, STRAY
from citetopics.inference.graph.families import expected
from citetopics.inference.graph.lookups import as_lookup
from citetopics.inference.graph.networks import MODULE_MARK
from citetopics.inference.graph.parameters import feasible
from citetopics.inference.graph.structure import Group
from citetopics.inference.graph.tracing import Parameters, trace
from citetopics.inference.loop import Score
from citetopics.inference.svi.lookups import LookupTerms
from citetopics.inference.svi.pairs import pairs_term
from citetopics.utils.isolation import isolated


class Batch(NamedTuple):
    """`data` is for the story, which passes over the compiled plates."""

    data: Data
    places: list[Found]


class CompiledPlates:
    """
    Args:
        optimal: whether the assignments are to be at their optimum, and not given.
        pairs: whether a blockmodel's pairs all count, and not only those that the data list.

    Attributes:
        assignments: the guide's parameters for the plates' elements. The story gets `stand_ins`
            for them, and the kernel reads their unconstrained values.
    """

    def __init__(self, program: Program, optimal: bool = False, pairs: bool = True) -> None:
        self.program, graph = program, program.graph
        plates = dict.fromkeys(
            group.plate for group in graph.groups if program.data.device == "cpu"
        )
        self.names = {plate for plate in plates if self._can_run(plate, optimal)}
        self.pairs = graph.pairs if pairs and program.samples_pairs else None
        self.names |= {"pairs"} if self.pairs else set()
        # Where pairs are left to autograd, the program scores them a block at a time.
        has_other_pairs = "pairs" in program.story.plates - self.names and pairs
        if self.names and (has_other_pairs or self._draws_random_numbers()):
            self.names, self.pairs = set(), None
        self.lookups = LookupTerms([group for group in graph.groups if group.plate in self.names])
        self.assignments = [a.parameter for group in self.lookups.groups for a in group.assignments]
        starts = {name: program.declared[name].start for name in self.assignments}
        self.stand_ins = {name: x[:1].clone().expand(x.shape) for name, x in starts.items()}
        for stand_in in self.stand_ins.values():  # Or a Categorical would normalise it, in full.
            stand_in.sums_to_one = True  # type: ignore[attr-defined]
        #: Memory that their next gradients may take, if nothing else will read it.
        self.room: Values = {}

    def _can_run(self, plate: str, optimal: bool) -> bool:
        story = self.program.story
        groups = [group for group in self.program.graph.groups if group.plate == plate]
        sites = {site.name for site in story.model.values() if site.plate == plate}
        plain = {lookup.site for group in groups for lookup in group.lookups}
        if sites != plain - self.program.graph.beyond_tables.keys():
            return False
        return story.averaged not in sites and all(self._is_plain(g, optimal) for g in groups)

    def _is_plain(self, group: Group, optimal: bool) -> bool:
        story = self.program.story
        for table in (lookup.table for lookup in group.lookups):
            # The graph has neither a network's dropout nor the gradient of an unregistered one.
            in_network = any(MODULE_MARK in name for name in table.reads(PARAMETER))
            if table.reads(STRAY) or (story.layers and in_network):
                return False
        for name in (assignment.parameter for assignment in group.assignments):
            readers = {s.name for s in story.statements.values() if name in s.reads(PARAMETER)}
            declared = story.parameters[name]
            if readers - group.sizes.keys() or not (declared.is_table or declared.is_probability):
                return False
        return len(group.assignments) <= 1 or not optimal

    def _draws_random_numbers(self) -> bool:
        """As by `torch.rand`, whose first result the graph would keep for good."""
        program = self.program
        with isolated(), torch.no_grad(), Parameters(program.start()):
            before = torch.get_rng_state()
            trace(program.model, (self._passing_over(program.data.hollow(())),), feasible)
            return not before.equal(torch.get_rng_state())

    def _passing_over(self, data: Data) -> Data:
        story = self.program.story
        hollow = data.hollow(self.names - story.elements, self.names)
        return hollow.with_entries(
            {
                n: data.entries(n)
                for n in story.plates - self.names | story.elements
                if not data.is_whole(n)
            }
        )

    def on(self, data: Data) -> Batch:
        """For the whole corpus, or a minibatch of it."""
        return Batch(self._passing_over(data), self.lookups.places(data))

    @torch.no_grad()
    def score(self, values: Values, batches: list[tuple[Batch, Values]]) -> Score:
        """Of the whole corpus, from its minibatches, each with its `free` assignments. Where the
        bound has no closed form, it is an estimate, as `Program.score`'s is."""
        program, totals = self.program, []
        data = self._passing_over(program.data.hollow(()))
        with isolated(data.seed):
            for _ in range(ESTIMATE_DRAWS if program.refusal else 1):
                bound = program.bound(values, data, program.estimator)
                losses = [self._lookups_loss(x, values, bound.latents, free) for x, free in batches]
                terms = self._pairs_term(values, bound.latents) - torch.stack(losses).mean()
                totals.append(bound.total() + terms)
        elbo, spread = torch.stack(totals).mean().item(), torch.stack(totals)
        error = spread.std().item() / len(totals) ** 0.5 if program.refusal else None
        return Score(elbo, elbo + program.log_prior(values).item(), error)

    def loss(
        self, batch: Batch, values: Values, draws: dict[str, Any], free: Mapping[str, Tensor]
    ) -> Tensor:
        """Minus the plates' terms. `free` has the assignments, unconstrained, unless optimal."""
        return self._lookups_loss(batch, values, draws, free) - self._pairs_term(values, draws)

    def _lookups_loss(
        self, batch: Batch, values: Values, draws: dict[str, Any], free: Mapping[str, Tensor]
    ) -> Tensor:
        logits = {
            name: x if x.dim() == 2 else torch.stack([torch.zeros_like(x), x], -1)
            for name, x in free.items()
        }
        return self.lookups.loss(batch.places, values, draws, logits, self.room)

    def _pairs_term(self, values: Values, draws: dict[str, Any]) -> Tensor | float:
        if not self.pairs:
            return 0.0
        theta, eta, (citing, cited) = self.pairs
        parts = expected(draws[theta], "log"), values[citing], values[cited], values[eta]
        return pairs_term(self.program.data.pairs, *parts)


class PassingOver(Messenger):
    """Hides the compiled plates' sites from Pyro's own estimators, and notes the others' draws."""

    def __init__(self) -> None:
        super().__init__()
        self.draws: dict[str, Any] = {}

    def __enter__(self) -> "PassingOver":
        COERCIONS.append(as_lookup)
        return super().__enter__()

    def __exit__(self, *exception: Any) -> None:
        COERCIONS.remove(as_lookup)
        super().__exit__(*exception)

    def _pyro_sample(self, msg: dict) -> None:
        if (entries := msg.get("unread")) is not None:
            if not msg["is_observed"]:
                first = msg["as_written"].enumerate_support(expand=False)[0].reshape(1)
                msg["value"] = first.expand(entries.doc.shape)
            msg.update(done=True, stop=True)

    def _pyro_post_sample(self, msg: dict) -> None:
        self.draws[msg["name"]] = msg["value"]
