"""A Pyro model and guide at work on one corpus: their graph, and their bound."""

import copy
from collections.abc import Callable, Collection, Iterable
from contextlib import ExitStack
from dataclasses import replace
from functools import cached_property, partial

import torch
from torch import Tensor

from citetopics.data import Data
from citetopics.data.entries import Values
from citetopics.inference.cavi.factors.multinomial import sum_by
from citetopics.inference.exact import checks
from citetopics.inference.exact.bound import Bound
from citetopics.inference.exact.signature import check_order
from citetopics.inference.exact.sites import check_sites
from citetopics.inference.graph.assignments import auxiliary_guide
from citetopics.inference.graph.building import graph_of
from citetopics.inference.graph.draws import NotExact
from citetopics.inference.graph.expressions import MIXED
from citetopics.inference.graph.growth import stands_apart
from citetopics.inference.graph.lookups import Lookups
from citetopics.inference.graph.matrices import Matrices
from citetopics.inference.graph.networks import Layers, with_other_weights
from citetopics.inference.graph.reading import read
from citetopics.inference.graph.roles import terms_of
from citetopics.inference.graph.tracing import Parameters
from citetopics.inference.loop import Score
from citetopics.inference.priors import Priors
from citetopics.utils.isolation import isolated

#: Draws behind an estimate of a bound that has no closed form.
ESTIMATE_DRAWS = 16
#: Fewer, where each builds every document's row of counts and so costs as much as a pass.
_DENSE_DRAWS = 4
#: What the numerical checks see of the absent pairs, and of a plate that a kernel can run.
_CHECKED_PAIRS, _CHECKED_ELEMENTS = 2000, 40
#: And of documents that each have a dense row of counts.
_CHECKED_DOCUMENTS = 30
#: Pairs x topics that the bound lists at once; and in all, before SVI's history samples them.
_BLOCK_CELLS, _LISTED_CELLS = 2**20, 5 * 10**7
#: Absent pairs in a sample, for each document.
ABSENT_PAIRS = 20


def _both(first: Callable, second: Callable, data: Data) -> None:
    first(data)
    second(data)


class Program:
    """Making one reads the story. `shared` is as for `graph_of`."""

    def __init__(
        self,
        model: Callable,
        guide: Callable,
        priors: Priors,
        data: Data,
        shared: Collection[str] = (),
    ) -> None:
        self.data, self.story = data, read(model, guide, data)
        self.graph = graph_of(self.story, priors, data, shared)
        self.declared, self.local = self.story.parameters, self.graph.local
        self.priors, self.point_estimates = self.graph.priors, self.graph.point_estimates
        self.layers = {role: Layers(role, data.statistics) for role in ("model", "guide")}
        #: Without the auxiliary sites of any Poisson counts.
        self.as_written = self._as_run("model", model)
        if augments := any(matrix.augmented for matrix in self.story.matrices.values()):
            guide = partial(_both, guide, partial(auxiliary_guide, self.story))
        if self.story.matrices:
            model = Matrices(model, augments).run
        self.model, self.guide = self._as_run("model", model), self._as_run("guide", guide)
        self._found: dict[str, NotExact | None] = {}

    def _as_run(self, role: str, function: Callable) -> Callable:
        needed = {Lookups(): self.story.textbook, self.layers[role]: self.story.layers}
        modes = [mode for mode, is_needed in needed.items() if is_needed]

        def run(data: Data) -> None:
            with ExitStack() as stack:
                for mode in modes:
                    stack.enter_context(mode)
                function(data)

        return run if modes else function

    def on(self, data: Data) -> "Program":
        """The same graph, on the same documents."""
        moved = copy.copy(self)
        moved.data = data
        vars(moved).pop("few_pairs", None)
        return moved

    def without_kernels(self) -> "Program":
        """What is left to torch when the kernels have all that they can run."""
        compiled = set(self.graph.compiled)
        return self.on(self.data.hollow(compiled - self.story.elements, compiled))

    @property
    def samples_pairs(self) -> bool:
        """Whether a sample of the pairs will do: no parameter has a row for each one listed."""
        listed = "pairs" in {*self.local.values(), *self.story.pooled, *self.data.unread}
        return "pairs" in self.story.plates and self.data.layout.absent_pairs and not listed

    @cached_property
    def few_pairs(self) -> Data:
        """The data, without most of the pairs if possible."""
        return self.data.sample_pairs(_CHECKED_PAIRS) if self.samples_pairs else self.data

    def _verify(self, estimator: str) -> None:
        """The graph vouches for the elements of a plate that it can compile, so a few will do."""
        whole = self.on(self.data.hollow(())).few_pairs
        if stands_apart(self.story) and whole.num_documents > _CHECKED_DOCUMENTS:
            step = whole.num_documents // _CHECKED_DOCUMENTS
            whole = whole.of_documents(torch.arange(0, whole.num_documents, step))
        plates = {group.plate for group in self.graph.all_groups}
        few = {plate: whole.first(plate, _CHECKED_ELEMENTS) for plate in plates}
        programs, at_points = (self.model, self.guide), checks.needs_points(self.graph)
        try:
            return checks.verify(*programs, (whole.with_entries(few),), estimator, at_points)
        except NotExact:
            raise
        except (RuntimeError, IndexError, ValueError):
            if not few:
                raise
        # The story may need all of them.
        return checks.verify(*programs, (whole,), estimator, at_points)

    @property
    def refusal(self) -> NotExact | None:
        """Why the bound has no closed form, if it has none. A faulty model raises."""
        if "refusal" not in self._found:
            check_order(self.model, self.story, self.data.hollow(()))
            refusal = self.unfit("exact")
            self.check_tokens(sampled=refusal is not None)
            self._found["refusal"] = refusal
        return self._found["refusal"]

    def unfit(self, estimator: str) -> NotExact | None:
        """Why this estimator would be wrong, if it would."""
        if checks.is_proved(self.graph):
            return None
        found = None
        try:
            with with_other_weights(self.layers.values()):
                self._verify(estimator)
        except NotExact as error:
            found = error
        return found if estimator == "sampled" else self._shared_otherwise(estimator, found)

    def _shared_otherwise(self, estimator: str, found: NotExact | None) -> NotExact | None:
        """A draw that other elements read comes before what the checks have `found`."""
        sites = self.story.statements.values()
        for site in (site for site in sites if site.reads(MIXED)):
            name = min(site.reads(MIXED))
            if self.story.model[name].plate == "documents" and site.plate != "documents":
                reason = (
                    f"it reads site {name!r} only after that is transformed, where indexing the "
                    f"draw itself, as in table[{name}[words.doc]], would be exact"
                )
                return NotExact(site.name, reason, "sampled")
            reason = f"it reads site {name!r} at other elements than its own"
            return found or NotExact(site.name, reason, "sampled")
        if shared := self.story.picked:
            if estimator == "stock":
                reason = "Pyro cannot enumerate a draw that other plates pick"
                return NotExact(min(shared), reason, "sampled")
            return found and NotExact(found.site, found.reason, "sampled")
        return found

    def check_tokens(self, sampled: bool) -> None:
        checks.check_tokens(self.story, self.data.hollow(()), sampled)

    @property
    def estimator(self) -> str:
        """The least noisy estimator that is right for this model."""
        return self.refusal.estimator if self.refusal else "exact"

    def sums_out(self, plate: str) -> bool:
        """Whether all of a plate's own latent sites can be summed out, with none sampled."""
        own = (site for site in self.story.latents if site.plate == plate)
        return self.estimator != "sampled" and all(site.is_discrete for site in own)

    def start(self) -> Values:
        """One that is the same throughout takes no memory, and must not be written to."""
        return {name: parameter.start for name, parameter in self.declared.items()}

    def release(self, name: str) -> Tensor:
        """Free a start that has been used, and keep its shape."""
        start = self.declared[name].start
        if start.dim() > 1:
            start = start[:1].clone().expand(start.shape)
        self.declared[name] = replace(self.declared[name], start=start)
        return start

    def check_values(self) -> None:
        """Find the faults that depend on the elements, such as an index outside its table."""
        with isolated(), torch.no_grad():
            check_sites(self.bound(self.start(), self.few_pairs, "sampled"))

    def bound(self, values: Values, data: Data | None = None, estimator: str = "exact") -> Bound:
        with Parameters(values):
            return Bound.of(self.model, self.guide, (data or self.data,), estimator)

    def log_prior(self, values: Values) -> Tensor:
        points = {name: values[name] for name in self.point_estimates}
        return self.priors.log_density(points, self.data)

    def terms(self, values: Values) -> dict[str, Tensor]:
        """The bound's parts by document, and `shared` for the sites outside the corpus's plates."""
        draws = self._draws(values, sample_pairs=False)
        return {name: torch.stack([draw[name] for draw in draws]).mean(0) for name in draws[0]}

    def score(self, values: Values) -> Score:
        """An estimate with its error, if there is no closed form or there are too many pairs."""
        sampled = self.samples_pairs and len(self.data.pairs) * self.data.num_topics > _LISTED_CELLS
        draws = ([term.sum() for term in draw.values()] for draw in self._draws(values, sampled))
        totals = torch.stack([torch.stack(draw).sum() for draw in draws])
        elbo = totals.mean().item()
        error = (totals.std() / len(totals) ** 0.5).item() if len(totals) > 1 else None
        return Score(elbo, elbo + self.log_prior(values).item(), error)

    def _draws(self, values: Values, sample_pairs: bool) -> list[dict[str, Tensor]]:
        # The same draws every time, so that two estimates differ by less than their errors.
        with torch.no_grad(), isolated(self.data.seed):
            number = _DENSE_DRAWS if self.story.dense else ESTIMATE_DRAWS
            number = number if self.refusal or sample_pairs else 1
            return [self._by_document(values, self._blocks(sample_pairs)) for _ in range(number)]

    def _blocks(self, sample_pairs: bool) -> Iterable[Data]:
        """The data, with some of the pairs at a time where the model allows it."""
        data = self.data
        if sample_pairs:
            return [data.sample_pairs(ABSENT_PAIRS * data.num_documents)]
        if self.refusal or not self.samples_pairs:
            return [data]
        size = max(_BLOCK_CELLS // data.num_topics, data.num_documents)
        starts = range(0, max(len(data.pairs), 1), size)
        return (data.with_entries({"pairs": data.pairs.entries(n, n + size)}) for n in starts)

    def _by_document(self, values: Values, blocks: Iterable[Data]) -> dict[str, Tensor]:
        terms: dict[str, Tensor] = {}
        names = terms_of(self.story)
        for number, data in enumerate(blocks):
            bound = self.bound(values, data, self.estimator)
            for key, site in bound.sites.items():
                if number and site.plate != "pairs":
                    continue
                name, term = names[site.name], bound.term(key)
                if site.plate is not None and site.in_corpus:
                    doc = data.entries(site.plate).doc
                    size = data.num_targets if site.plate == "cited_words" else data.num_documents
                    term = sum_by(doc, term.reshape(-1, len(doc)).sum(0), size)
                terms[name] = terms.get(name, 0) + (term.sum() if name == "shared" else term)
        return terms
