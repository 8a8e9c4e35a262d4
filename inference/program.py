"""A Pyro model and guide at work on one corpus: their parameters, plates and bound."""

from collections.abc import Callable
from functools import cached_property
from typing import Any

import pyro
import torch
from torch import Tensor

from citetopics.data import Data
from citetopics.errors import CitetopicsError
from citetopics.inference.entries import Values
from citetopics.inference.exact.bound import Bound
from citetopics.inference.exact.checks import verify
from citetopics.inference.exact.draws import NotExact
from citetopics.inference.exact.parameters import Declared, declarations
from citetopics.inference.exact.tracing import Parameters, Site
from citetopics.inference.factors.multinomial import sum_by
from citetopics.inference.isolation import isolated
from citetopics.inference.loop import Score

_TERM_OF_PLATE = {
    "documents": "prior",
    "words": "text",
    "links": "links",
    "pairs": "links",
    "cited_words": "cited_text",
}
#: Draws behind an estimate of a bound that has no closed form.
ESTIMATE_DRAWS = 16
#: Absent pairs that are enough to study a model's structure on.
_PROBE_PAIRS = 2000


class Program:
    def __init__(
        self, model: Callable, guide: Callable, log_prior: Callable[..., Tensor], data: Data
    ) -> None:
        self.model, self.guide, self._log_prior, self.data = model, guide, log_prior, data

    @cached_property
    def _tiny(self) -> list[tuple[Data, dict[str, Declared]]]:
        corpora = [self.data._first_document(times) for times in (1, 2)]
        return [(tiny, self._declare(tiny)) for tiny in corpora]

    @cached_property
    def _sites(self) -> list[Site]:
        tiny, declared = self._tiny[0]
        with isolated():
            bound = self.bound({name: p.start for name, p in declared.items()}, tiny, "sampled")
        return list(bound.sites.values())

    @cached_property
    def plates(self) -> set[str]:
        """The corpus's plates that the model or the guide uses."""
        names = {site.plate for site in self._sites}
        return {name for name in names if name is not None and self._tiny[0][0]._has_plate(name)}

    @cached_property
    def generated(self) -> set[str]:
        """The plates whose values the model observes, and does not just read."""
        return {site.plate for site in self._sites if site.observed and site.plate in self.plates}  # type: ignore[misc]

    @property
    def nesting(self) -> int:
        return max(len(site.plate_shape) for site in self._sites)

    @cached_property
    def samples_pairs(self) -> bool:
        """Whether a sample of the pairs will do: no parameter has a row for each one listed."""
        if "pairs" not in self.plates:
            return False
        one, two = (self._declare(self.data.sample_pairs(size)) for size in (1, 2))
        return all(one[name].start.shape == two[name].start.shape for name in one)

    @cached_property
    def probe(self) -> Data:
        """The data, without most of the pairs if possible."""
        return self.data.sample_pairs(_PROBE_PAIRS) if self.samples_pairs else self.data

    @cached_property
    def declared(self) -> dict[str, Declared]:
        return self._declare(self.probe)

    @cached_property
    def local(self) -> dict[str, str | None]:
        """The parameters that grow with the documents, each with the plate that it has a row for."""
        corpora = [(self.probe, self.declared), *self._tiny]
        local = {}
        for name in self.declared:
            shapes = [declared[name].start.shape for _, declared in corpora]
            if len(set(shapes)) > 1:
                fitting = (
                    plate
                    for plate in sorted(
                        self.plates, key=lambda plate: (plate != "documents", plate)
                    )
                    if [(len(data.entries(plate)),) for data, _ in corpora]
                    == [s[:1] for s in shapes]
                )
                local[name] = next(fitting, None)
        return local

    @cached_property
    def point_estimates(self) -> list[str]:
        return [name for name, p in self.declared.items() if p.in_model and name not in self.local]

    @cached_property
    def refusal(self) -> NotExact | None:
        """Why the bound has no closed form, if it has none. A faulty model raises."""
        try:
            verify(self.model, self.guide, (self.probe,), "exact")
        except NotExact as refusal:
            return refusal
        return None

    @property
    def estimator(self) -> str:
        """The least noisy estimator that is right for this model."""
        return self.refusal.estimator if self.refusal else "exact"

    def start(self) -> Values:
        return {name: parameter.start for name, parameter in self.declared.items()}

    def bound(self, values: Values, data: Data | None = None, estimator: str = "exact") -> Bound:
        with Parameters(values), pyro.validation_enabled(False):
            return Bound.of(self.model, self.guide, (data or self.data,), estimator)

    def log_prior(self, values: Values) -> Tensor:
        points = {name: (values[name], self.declared[name]) for name in self.point_estimates}
        return self._log_prior(points, self.data)

    def terms(self, values: Values) -> dict[str, Tensor]:
        """The bound's parts by document, and `shared` for the sites outside the corpus's plates."""
        draws = self._draws(values)
        return {name: torch.stack([draw[name] for draw in draws]).mean(0) for name in draws[0]}

    def score(self, values: Values) -> Score:
        totals = torch.stack([sum(map(torch.sum, draw.values())) for draw in self._draws(values)])
        elbo = totals.mean().item()
        error = (totals.std() / len(totals) ** 0.5).item() if self.refusal else None
        return Score(elbo, elbo + self.log_prior(values).item(), error)

    def _draws(self, values: Values) -> list[dict[str, Any]]:
        # The same draws every time, so that two estimates differ by less than their errors.
        with torch.no_grad(), isolated(self.data.seed):
            number = ESTIMATE_DRAWS if self.refusal else 1
            return [
                self._by_document(self.bound(values, None, self.estimator)) for _ in range(number)
            ]

    def _by_document(self, bound: Bound) -> dict[str, Tensor]:
        terms: dict[str, Tensor] = {}
        for key, site in bound.sites.items():
            name, term = "shared", bound.term(key)
            if site.plate is not None and site.plate in self.plates:
                name, doc = (
                    _TERM_OF_PLATE.get(site.plate, site.plate),
                    self.data.entries(site.plate).doc,
                )
                size = self.data.num_targets if name == "cited_text" else self.data.num_documents
                term = sum_by(doc, term.reshape(-1, len(doc)).sum(0), size)
            terms[name] = terms.get(name, 0) + (term.sum() if name == "shared" else term)
        return terms

    def _declare(self, data: Data) -> dict[str, Declared]:
        try:
            with pyro.validation_enabled(False):
                declared = declarations(self.model, self.guide, (data,))
        except CitetopicsError:
            raise
        except (RuntimeError, IndexError, ValueError) as error:
            site = getattr(error, "after_site", "")
            where = f"after site {site!r}" if site else "before its first site"
            cause = str(error).strip().splitlines()[0]
            raise CitetopicsError(f"the model or guide fails {where}: {cause}") from error
        for name in declared:
            if "$$$" in name:  # Pyro's mark of a module, which keeps using its own tensors.
                raise CitetopicsError(
                    f"parameter {name!r} is a module's: declare it with pyro.param"
                )
        return declared
