"""A model's fitted state on some documents, and what can be predicted from it."""

from collections.abc import Callable
from contextlib import suppress
from functools import cached_property

import numpy as np
import torch
from scipy import special
from torch import Tensor
from torch import distributions as base

from citetopics.data.entries import Entries, Values
from citetopics.data.plates import MEAN_ASSIGNMENT
from citetopics.errors import CitetopicsError, warn
from citetopics.inference.exact.checks import is_proved
from citetopics.inference.exact.predictive import Predictor, batch_statistics, posterior_mean
from citetopics.inference.exact.program import Program
from citetopics.inference.exact.sites import check_arguments
from citetopics.inference.graph.expressions import (
    COLUMN,
    DRAW,
    ESCAPED,
    MEAN,
    PARAMETER,
    Expression,
    evaluate,
)
from citetopics.inference.graph.parameters import feasible
from citetopics.inference.graph.rates import side_by_side
from citetopics.inference.graph.roles import choosing_sites, proportions_of
from citetopics.inference.graph.structure import LOCAL
from citetopics.inference.graph.tables import covariance_of, softmax_of
from citetopics.inference.graph.tracing import (
    Parameters,
    Trace,
    replay,
    summed,
    trace,
    unwrap,
    values_of,
)
from citetopics.inference.theta import Theta, standard_normals


class Posterior:
    """`terms` gives the bound's parts, if the program and the values alone cannot."""

    def __init__(
        self, program: Program, values: Values, terms: Callable[[], dict[str, Tensor]] | None = None
    ) -> None:
        self.program, self.data, self.story = program, program.data, program.story
        self.values, self._terms = values, terms or (lambda: program.terms(values))
        #: The documents before any that are there only as context.
        self.size = self.data.num_documents - self.data.layout.num_context

    def kept(self) -> tuple[list[str], list[str]]:
        """The names of the point estimates, and of the variational parameters that a fit keeps."""
        program, points = self.program, self.program.point_estimates
        read = set().union(*(site.reads(PARAMETER) for site in self.story.statements.values()))
        others = [n for n, block in program.graph.blocks.items() if read.intersection(block.names)]
        others = [name for name in others if program.local.get(name, "documents") == "documents"]
        # A point estimate whose name reports something else is kept as it is too.
        raw = [name for name in points if name in {*self._normalised_tables, *self.story.computed}]
        return points, [name for name in others if name not in points] + raw

    @cached_property
    def _guide(self) -> Trace:
        program, arguments = self.program, (self.program.few_pairs,)
        with torch.no_grad(), Parameters(self.values):
            guide = trace(program.guide, arguments, feasible)
            model = replay(program.model, arguments, values_of(guide), summed)
        for site in (*guide.values(), *model.values()):  # A long run may leave what was checked.
            check_arguments(site)
        return guide

    def shared_means(self) -> dict[str, np.ndarray]:
        """The posterior mean of each continuous site that all documents share."""
        means, shared = {}, [site.name for site in self.story.latents if not site.plate]
        for name, site in (
            self._guide if shared or not is_proved(self.program.graph) else {}
        ).items():
            if name in shared and name not in self.values:
                with suppress(NotImplementedError):
                    if site.fn.mean.isfinite().all():
                        means[name] = _array(site.fn.mean)
        return means | self._normalised_tables | self._computed("beta", "omega")

    @cached_property
    def _normalised_tables(self) -> dict[str, np.ndarray]:
        """Of Poisson counts: each topic's rates, as a distribution over the words or targets."""
        story, found = self.story, {}
        for name, plate in (("beta", "words"), ("omega", "links")):
            if not (matrix := story.matrix_of(plate, augmented=True)) or name in story.computed:
                continue
            first, *others = side_by_side(story.model[matrix.token].arguments["table"], 0)
            is_one = first.shape[0] == self.data.num_topics and all(x is first for x in others)
            is_taken = name in {*story.model, *self.values} - first.reads(DRAW, PARAMETER)
            if is_one and not is_taken:
                rates = self._rates.table(matrix.token)[: first.shape[0]]
                found[name] = _array(rates / rates.sum(1, keepdim=True))
        return found

    @cached_property
    def _rates(self) -> Predictor:
        return Predictor(self.program, self.values)

    def _shares_of_the_rate(self) -> np.ndarray | None:
        """Each topic's share of a document's expected words, or without those, of its links."""
        matrix = self.story.matrix_of("words" if "words" in self.story.generated else "links", True)
        if not matrix or self.story.model[matrix.assignment].size != self.data.num_topics:
            return None
        rates = self._rates.table(matrix.assignment) * self._rates.table(matrix.token).sum(1)
        return _array(rates / rates.sum(1, keepdim=True))

    def by_document(self) -> dict[str, np.ndarray]:
        """What later documents may read of these, beyond their parameters."""
        found = self._computed(MEAN_ASSIGNMENT)
        statistics = batch_statistics(self.program, self.values) if self.story.layers else {}
        return found | {name: _array(seen) for name, seen in statistics.items()}

    def _computed(self, *names: str) -> dict[str, np.ndarray]:
        def mean(name: str) -> Tensor:
            node = self.story.computed[name]
            is_normed = any(part.operation == "batch_norm" for part in node.walk(set()))
            if not (node.reads(DRAW, MEAN, COLUMN, ESCAPED) or is_normed):
                return evaluate(node, self.values)
            return posterior_mean(self.program, self.values, lambda run: run.computed[name])

        return {name: _array(mean(name)) for name in names if name in self.story.computed}

    def theta(self) -> Theta:
        story, table = self.story, proportions_of(self.story)
        topics = [
            s for s in story.latents if s.plate == "documents" and s.size == self.data.num_topics
        ]
        topics = [
            site
            for site in topics
            if site.name == "theta" or (table is None and site.name in choosing_sites(story))
        ]
        if len(topics) == 1 and "theta" not in story.computed:  # A topic for each document.
            probs = getattr(self._guide[topics[0].name].fn, "probs", torch.empty(0))
            if probs.dim() == 2:
                return Theta("point", [_array(probs)])
        if table is None:
            shares = self._shares_of_the_rate()
            return Theta("none", []) if shares is None else Theta("point", [shares])
        logits = softmax_of(table)
        name = (logits or table).leaf(DRAW)
        if name and story.model[name].plate == "documents":
            kind, expected = story.guide[name].kind, base.Normal if logits else base.Dirichlet
            if issubclass(kind, expected):
                return Theta("logistic_normal" if logits else "dirichlet", self._parameters(name))

        def quantity(run: Trace) -> Tensor:
            if "theta" in run.computed:
                return run.computed["theta"]  # type: ignore[return-value]
            return evaluate(table, self.values, values_of(run))

        return Theta("point", [_array(posterior_mean(self.program, self.values, quantity))])

    def _parameters(self, site: str) -> list[np.ndarray]:
        """A Dirichlet guide's concentration, or a normal one's mean and variance."""
        graph = self.program.graph
        if site in graph.tables and graph.tables[site].kind == LOCAL:
            first, *second = names = graph.tables[site].parameters
            if second == list(graph.blocks[first].squared):
                return [_array(self.values[name]) for name in names]
        fn = unwrap(self._guide[site].fn)[0]
        parts = [fn.concentration] if isinstance(fn, base.Dirichlet) else [fn.loc, fn.scale**2]
        return [_array(part) for part in parts]

    @cached_property
    def _mean(self) -> np.ndarray:
        """An empty document gets the prior's own mean, which no diagonal normal Q can match."""
        mean, logits = self.theta().mean(), softmax_of(proportions_of(self.story))
        graph, name = self.program.graph, logits and logits.leaf(DRAW)
        if not name or name not in graph.tables or graph.remainder:
            return mean
        matrices = (self.data.matrix(plate) for plate in graph.compiled if plate != "cited_words")
        elements = sum(np.diff(matrix.indptr)[rows] for matrix, rows in matrices)
        (empty,) = (np.asarray(elements)[: self.size] == 0).nonzero()
        site = self.story.model[name]
        if len(empty) and (spread := covariance_of(site)) and spread[0] == "covariance_matrix":
            root = np.linalg.cholesky(_array(evaluate(spread[1], self.values)))
            mu = _array(evaluate(site.arguments["loc"], self.values).expand(site.shape)[empty])
            distinct, which = np.unique(mu, axis=0, return_inverse=True)
            noise = standard_normals(8192, len(root)) @ root.T
            mean[empty] = np.array([special.softmax(m + noise, 1).mean(0) for m in distinct])[which]
        return mean

    def proportions(self) -> np.ndarray:
        return self._mean[: self.size]

    def terms(self) -> dict[str, Tensor]:
        """The bound's parts."""
        for name in self.program.local:
            if self.program.declared[name].in_model:
                warn(
                    f"parameter {name!r} is estimated for each document with no prior, so the "
                    "bound flatters new documents: compare by completion"
                )
        return self._terms()

    @cached_property
    def predictor(self) -> Predictor:
        table, means = proportions_of(self.story), dict[Expression, Tensor]()
        if table and (softmax_of(table) or table).leaf(DRAW) and self.theta().family != "point":
            means[table.plain] = torch.from_numpy(self._mean)
        return Predictor(self.program, self.values, means)

    def log_words(self, words: Entries) -> Tensor:
        """The log probability of each entry's word as a further word of its document."""
        if not words.count.any():
            return torch.zeros_like(words.count)
        if "words" not in self.story.plates | self.story.generated:
            raise CitetopicsError(
                "the model has no words plate and no site with obs=data.counts, so it cannot "
                "predict words"
            )
        return self.predictor.log_probabilities("words", words)

    def link_kind(self) -> str | None:
        """The plate that generates links: "links", "pairs", or None."""
        return next((name for name in ("links", "pairs") if name in self.story.generated), None)

    def link_probabilities(self, citing: np.ndarray, cited: np.ndarray) -> np.ndarray:
        """citing x cited. `cited` is all targets for the links plate, and documents for pairs."""
        rows, columns = torch.as_tensor(citing), torch.as_tensor(cited)
        return self.predictor.matrix(str(self.link_kind()), rows, columns).contiguous().numpy()


def _array(tensor: Tensor) -> np.ndarray:
    return tensor.detach().cpu().contiguous().numpy()
