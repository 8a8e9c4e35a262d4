"""A topic model: a Pyro model and its guide, with their settings."""

import copy
import inspect
from collections.abc import Hashable, Iterable, Mapping
from contextlib import nullcontext, suppress
from numbers import Integral
from typing import Any, Self

import pyro
from numpy.typing import ArrayLike
from torch import Tensor
from torch.distributions import constraints

from citetopics.corpus.corpus import Corpus
from citetopics.data import Data
from citetopics.data.metadata import MissingColumn
from citetopics.data.observed import Alpha
from citetopics.data.sites import FittedScales
from citetopics.data.trial import MADE_UP, trial_corpus
from citetopics.errors import CitetopicsError, one_of, positive_number, whole_number
from citetopics.fitting.defining.simulation import simulate
from citetopics.fitting.running.methods import METHODS
from citetopics.fitting.running.problem import Problem
from citetopics.fitting.running.state import State
from citetopics.fitting.specification import PyroFunction, Record, Specification
from citetopics.inference.gibbs.conditionals import conditionals
from citetopics.inference.graph.equations import Equations, equations
from citetopics.inference.graph.guide import derived_guide
from citetopics.inference.graph.reading import read
from citetopics.utils.isolation import isolated

DEFAULT_PSEUDO_COUNT = 0.01
_PYRO = ("model", "guide")


class Model:
    """A generative story and its mean-field family. The built-in models are subclasses.

    Args:
        model, guide: Pyro functions of one argument, the `Data`. Without a guide, the mean-field
            one is derived, with one joint factor over each element's discrete sites.
        num_topics: K.
        alpha: the Dirichlet prior that `data.alpha` holds: one value, or one for each topic.
        estimate_alpha: make alpha a point estimate that starts there (section 4.3). It keeps the
            shape that it was given, so a list lets each topic learn its own. In a guide,
            `data.alpha` is then 0, so that `greater_than(data.alpha)` stays valid.
        pseudo_count: added to every point-estimated table of probabilities, so that an unseen word
            is not impossible. 0.01 by default, and 0 under `preset="paper"`. "auto" learns it from
            the training documents.
        cited_text: as in Link-PLSA-LDA, only citing documents have a theta, and the text of those
            that can be cited arrives in the plate "cited_words".
        by_token: give each token its own element of a plate, where otherwise the repeats of a
            word in a document share one. A model that reads draws across elements needs it.
        absent_pairs: whether the pairs plate lists those without a link. If not, they count as
            unobserved in fitting, as in the relational topic model.
        hold: parameters that keep their initial values until the topics have separated.
        name: what outputs call the model; by default, the function's name.
    """

    def __init__(
        self,
        model: PyroFunction,
        guide: PyroFunction | None = None,
        num_topics: int | None = None,
        *,
        alpha: ArrayLike = 0.1,
        estimate_alpha: bool = False,
        pseudo_count: float | str | None = None,
        cited_text: bool = False,
        by_token: bool = False,
        absent_pairs: bool = True,
        hold: Iterable[str] = (),
        name: str | None = None,
    ) -> None:
        if isinstance(guide, Integral) and num_topics is None:
            guide, num_topics = None, int(guide)
        if not callable(model) or not (guide is None or callable(guide)):
            raise CitetopicsError("a model and a guide must be functions that take the data")
        self.name: str = name or getattr(model, "__name__", "model")
        self.record = Record(self.name, model, guide, cited_text=bool(cited_text))
        self.num_topics = whole_number("num_topics", num_topics)
        self.alpha = _checked_alpha(alpha, self.num_topics)
        self.estimate_alpha = bool(estimate_alpha)
        if isinstance(pseudo_count, str):
            one_of("pseudo_count", pseudo_count, ["auto"])
        elif pseudo_count is not None:
            pseudo_count = positive_number("pseudo_count", pseudo_count, or_zero=True)
        self._pseudo_count = pseudo_count
        self._hold = frozenset([hold] if isinstance(hold, str) else hold)
        self._by_token, self._absent_pairs = bool(by_token), bool(absent_pairs)
        #: Whether `preset="paper"` sets the defaults.
        self.paper = False

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.name!r}, num_topics={self.num_topics})"

    @property
    def pseudo_count(self) -> float | str:
        if self._pseudo_count is not None:
            return self._pseudo_count
        return 0.0 if self.paper else DEFAULT_PSEUDO_COUNT

    def model(self, data: Data) -> None:
        """The generative story, as a plain Pyro function."""
        if self.estimate_alpha:
            alpha = pyro.param("alpha", data.start.alpha(), constraints.positive)
            data = _with_alpha(data, alpha.expand(self.num_topics))
        with FittedScales(data.scales) if data.scales else nullcontext():
            self.record.model(data)

    def guide(self, data: Data) -> None:
        """The variational family, as a plain Pyro function."""
        if self.record.guide is None:
            return derived_guide(self.model, (self.record.model, self.estimate_alpha), data)
        # A guide keeps gamma above alpha; if alpha can move, the only floor is zero.
        data = _with_alpha(data, 0 * data.alpha) if self.estimate_alpha else data
        with FittedScales(data.scales) if data.scales else nullcontext():
            self.record.guide(data)

    def equations(self, corpus: Corpus | None = None, *, method: str | None = None) -> Equations:
        """The joint, Q, the bound and each update, in the model's own names: text, which a
        notebook typesets.

        Args:
            corpus: any that has the metadata that the model reads. By default, a made-up one with
                the columns `label`, `authors`, `year` and `score`.
            method: "gibbs" gives the conditionals that the sampler draws from instead.
        """
        one_of("method", method or "derived", METHODS)
        spec = self.specification()
        with isolated():
            data = spec.prepare(trial_corpus() if corpus is None else corpus, 0)[0]
            try:
                program = spec.program(data)
            except MissingColumn as error:
                raise CitetopicsError(f"{error}: pass equations a corpus that has it") from None
            except CitetopicsError as error:
                if corpus is None:
                    error.args = (f"{error}{MADE_UP}",)
                raise
            if method == "gibbs":
                return conditionals(program.graph, data, self.pseudo_count == "auto")
            return equations(program.graph, data, program.refusal)

    def prepare(
        self, corpus: Corpus, seed: int = 0, *, device: str = "cpu", start: str | None = None
    ) -> Data:
        """The tensors that `model` and `guide` take. `seed` and `start` are as for `fit`."""
        spec = self.specification()
        data = spec.prepare(corpus, seed, device, start=spec.start_name(start))[0]
        if self.record.updates is None:
            # That settles which columns are covariates. A fault shows when the model runs.
            with suppress(Exception):
                read(self.model, None, data)
        return data

    def init(
        self, corpus: Corpus, seed: int = 0, *, preset: str | None = None, start: str | None = None
    ) -> State:
        """The start that `fit` would take, for applying one update at a time."""
        if self.pseudo_count == "auto":
            raise CitetopicsError('pseudo_count="auto" is learned by fit: here, give it a number')
        model = self.with_preset(preset)
        spec = model.specification()
        data, training = spec.prepare(corpus, seed, start=spec.start_name(start))
        with isolated(seed):
            problem = Problem(spec, data)
            problem.check()
            return State(model, problem, training, problem.updates(), problem.start({})[0])

    def simulate(
        self,
        params: Mapping[str, Any],
        num_documents: int | None = None,
        seed: int = 0,
        *,
        words_per_document: int | None = None,
        links_per_document: int | None = None,
        like: Corpus | None = None,
    ) -> Corpus:
        """Run the generative story forwards.

        Args:
            params: a value for each of the model's parameters, and for any latent site to fix.
            num_documents: how many have a theta; 20 by default. Link-PLSA-LDA adds one for each
                column of Omega; in Link-LDA those columns are the first documents.
            words_per_document, links_per_document: 50 and 3 by default.
            like: a corpus to take the sizes from instead, with whatever the model reads and does
                not generate, such as dates. A model that generates metadata needs one.
        """
        given = num_documents, words_per_document, links_per_document
        if like is not None and given != (None, None, None):
            raise CitetopicsError(
                "like sets the number of documents, words and links: give no other"
            )
        size, words, links = (
            d if n is None else n for n, d in zip(given, (20, 50, 3), strict=True)
        )
        seed = whole_number("seed", seed, 0)
        return simulate(self.specification(), params, like, size, words, links, seed)

    def with_preset(self, preset: str | None) -> Self:
        """A copy whose defaults are the preset's."""
        model = copy.copy(self)
        model.paper = preset is not None and one_of("preset", preset, ["paper"]) == "paper"
        return model

    def with_pseudo_count(self, pseudo_count: float) -> Self:
        model = copy.copy(self)
        model._pseudo_count = pseudo_count
        return model

    def candidates(self) -> list[Self]:
        """If a setting is to be chosen on training data, the models to choose among."""
        return []

    def specification(self) -> Specification:
        """The model as the rest of the library sees it."""
        # While the topics are alike every theta looks even, and alpha would grow without end.
        held = self._hold | {"alpha"} if self.estimate_alpha else self._hold
        given: dict[str, Any] = {
            name: getattr(self, name) for name in ("num_topics", "alpha", "estimate_alpha")
        }
        # One that is learned starts at the default.
        count = DEFAULT_PSEUDO_COUNT if isinstance(self.pseudo_count, str) else self.pseudo_count
        smoothing = f"pseudo-count {count:g} on the point estimates"
        return Specification(
            *(self.record, self.model, self.guide),
            **given,
            pseudo_count=count,
            paper=self.paper,
            by_token=self._by_token,
            source=self._source(),
            settings={"model": self.name} | given | {"pseudo_count": self.pseudo_count},
            departures=[smoothing] if self.pseudo_count else [],
            held=held,
            absent_pairs=self._absent_pairs,
        )

    def _source(self) -> Hashable | None:
        """The functions with their code, which a notebook's autoreload replaces in place."""
        if any(getattr(getattr(self, n), "__func__", 0) is not getattr(Model, n) for n in _PYRO):
            return None  # An override may read any attribute.
        priors = self.record.priors or {}
        functions: tuple[Any, ...] = self.record.model, self.record.guide, *priors.values()
        return *priors, *((f, getattr(inspect.unwrap(f), "__code__", None)) for f in functions)


def _checked_alpha(alpha: Any, num_topics: int) -> Alpha:
    alpha = alpha.tolist() if hasattr(alpha, "tolist") else alpha
    if not isinstance(alpha, list | tuple):
        return positive_number("alpha", alpha)
    if len(alpha) != num_topics:
        raise CitetopicsError(
            f"alpha must be one number, or one for each of the {num_topics} topics, "
            f"but it has {len(alpha)}"
        )
    return [positive_number("alpha", value) for value in alpha]


def _with_alpha(data: Data, alpha: Tensor) -> Data:
    changed = copy.copy(data)
    changed.alpha = alpha
    return changed
