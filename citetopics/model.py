"""A topic model: a Pyro model and its guide, with what the library needs to know about them."""

import copy
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pyro
import torch
from torch import Tensor
from torch.distributions import constraints

from citetopics.corpus.corpus import Corpus
from citetopics.data import Data
from citetopics.errors import CitetopicsError, one_of, positive_number, whole_number
from citetopics.inference.derived import Derived
from citetopics.inference.entries import Values
from citetopics.inference.exact.parameters import Declared
from citetopics.inference.factors import multinomial
from citetopics.inference.isolation import isolated
from citetopics.inference.program import Program
from citetopics.inference.team import Team
from citetopics.inference.updates import Updates
from citetopics.posterior import Posterior, PyroPosterior
from citetopics.simulation import simulate
from citetopics.state import State
from citetopics.training import Training

DEFAULT_PSEUDO_COUNT = 0.01


class Model:
    """A generative story and its mean-field family. The built-in models are subclasses.

    Args:
        model, guide: Pyro functions of one argument, the `Data`.
        num_topics: K.
        alpha: the symmetric Dirichlet prior that `data.alpha` holds.
        estimate_alpha: make alpha a point estimate that starts there (section 4.3).
        pseudo_count: added to every point-estimated table of probabilities, so that an unseen word
            is not impossible. 0.01 by default, and 0 under `preset="paper"`.
        cited_text: as in Link-PLSA-LDA, only citing documents have a theta, and the text of those
            that can be cited arrives in the plate "cited_words".
        by_token: give each token its own element of a plate, where otherwise the repeats of a
            word in a document share one. A model that reads draws across elements needs it.
        hold: parameters that keep their initial values until the topics have separated.
        name: what outputs call the model; by default, the function's name.
    """

    #: Whether new documents need the training documents' posteriors beside them.
    _uses_context = True
    #: How the model starts outside the paper's preset, if not at random.
    _OWN_START = ""

    def __init__(
        self,
        model: Callable[[Data], object],
        guide: Callable[[Data], object],
        num_topics: int,
        *,
        alpha: float = 0.1,
        estimate_alpha: bool = False,
        pseudo_count: float | None = None,
        cited_text: bool = False,
        by_token: bool = False,
        hold: Iterable[str] = (),
        name: str | None = None,
    ) -> None:
        if not (callable(model) and callable(guide)):
            raise CitetopicsError("a model and a guide must be functions that take the data")
        self._model, self._guide, self._cited_text = model, guide, bool(cited_text)
        self.name: str = name or getattr(model, "__name__", "model")
        self.num_topics = whole_number("num_topics", num_topics)
        self.alpha = positive_number("alpha", alpha)
        self.estimate_alpha = bool(estimate_alpha)
        if pseudo_count is not None:
            pseudo_count = positive_number("pseudo_count", pseudo_count, or_zero=True)
        self._chosen_pseudo_count = pseudo_count
        self._hold = frozenset([hold] if isinstance(hold, str) else hold)
        self._by_token, self._paper = bool(by_token), False

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.name!r}, num_topics={self.num_topics})"

    @property
    def pseudo_count(self) -> float:
        if self._chosen_pseudo_count is not None:
            return self._chosen_pseudo_count
        return 0.0 if self._paper else DEFAULT_PSEUDO_COUNT

    def model(self, data: Data) -> None:
        """The generative story, as a plain Pyro function."""
        if self.estimate_alpha:
            alpha = pyro.param("alpha", data.alpha[0].clone, constraints.positive)
            data = _with_alpha(data, alpha.expand(self.num_topics))
        self._model(data)

    def guide(self, data: Data) -> None:
        """The variational family, as a plain Pyro function."""
        # A guide keeps gamma above alpha; if alpha can move, the only floor is zero.
        self._guide(_with_alpha(data, 0 * data.alpha) if self.estimate_alpha else data)

    def prepare(self, corpus: Corpus, seed: int = 0, *, device: str = "cpu") -> Data:
        """The tensors that `model` and `guide` take. The seed sets their initial parameters."""
        data = self._prepare(corpus, seed, device)[0]
        return data._by_token() if self._by_token else data

    def init(self, corpus: Corpus, seed: int = 0, *, preset: str | None = None) -> State:
        """The start that `fit` would take, for applying one update at a time."""
        model = self._under(preset)
        data, training = model._prepare(corpus, seed)
        program = model._program(data)
        with isolated(seed):
            return State(
                model, program, training, model._updates(program), model._start(program, {})
            )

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
        return simulate(self, params, like, size, words, links, whole_number("seed", seed, 0))

    # What follows is how the library sees a model. The built-in ones override it with closed forms.

    def _under(self, preset: str | None) -> "Model":
        model = copy.copy(self)
        model._paper = preset is not None and one_of("preset", preset, ["paper"]) == "paper"
        return model

    def _candidates(self) -> list[Any]:
        """If a setting is to be chosen on training data, the models to choose among."""
        return []

    def _settings(self) -> dict[str, Any]:
        """What the model was given or chose, as JSON values."""
        return {
            "num_topics": self.num_topics,
            "alpha": self.alpha,
            "estimate_alpha": self.estimate_alpha,
            "pseudo_count": self.pseudo_count,
        }

    def _departures(self) -> list[str]:
        smoothing = f"pseudo-count {self.pseudo_count:g} on the point estimates"
        held = f"{' and '.join(sorted(self._held))} held until the topics separate"
        return [smoothing] * (self.pseudo_count > 0) + [held] * bool(self._held)

    def _notes(self, program: Program) -> list[str]:
        if "pairs" not in self._plates(program):
            return []
        return [
            f"{number:,} {what}" for what, number in program.data.pairs.account.items() if number
        ]

    @property
    def _held(self) -> frozenset[str]:
        # While the topics are alike every theta looks even, and alpha would grow without end.
        return self._hold | {"alpha"} if self.estimate_alpha else self._hold

    @property
    def _fixed(self) -> frozenset[str]:
        return frozenset()

    def _parameters(self, program: Program) -> list[str]:
        return list(program.declared)

    def _plates(self, program: Program) -> set[str]:
        return program.plates

    def _all_pairs(self, corpus: Corpus) -> bool:
        """Every ordered pair counts, unless the graph is bipartite or was made so."""
        one_role_each = corpus.num_links and not (corpus.citing & corpus.citable).any()
        return corpus._roles is None and not one_role_each

    def _targets(self, corpus: Corpus) -> np.ndarray:
        return np.flatnonzero(corpus.citable)

    def _prepare(
        self, corpus: Corpus, seed: int, device: str = "cpu", team: Team | None = None
    ) -> tuple[Data, Training]:
        if not isinstance(corpus, Corpus):
            raise CitetopicsError(f"the corpus must be a Corpus, not a {type(corpus).__name__}")
        team = team or Team()
        if team.size > 1:
            corpus, rows, targets = self._shared_roles(corpus, team)
        else:
            corpus = corpus._closed()
            rows = np.flatnonzero(corpus.citing) if self._cited_text else np.arange(len(corpus))
            targets = self._targets(corpus)
        if not team.any(len(rows) > 0):
            raise no_links(self)
        training = Training.of(corpus, rows, targets)
        layout = training.layout(corpus, self._cited_text, self._all_pairs(corpus))
        seed = whole_number("seed", seed, 0)
        return Data(replace(layout, team=team), self.num_topics, self.alpha, seed, device), training

    def _shared_roles(self, shard: Corpus, team: Team) -> tuple[Corpus, np.ndarray, np.ndarray]:
        raise CitetopicsError(f"{self.name} cannot be fitted across processes")

    def _program(self, data: Data) -> Program:
        data = data._by_token() if self._by_token else data
        return Program(self.model, self.guide, self._log_prior, data)

    def _check(self, program: Program) -> None:
        """Refuse a corpus that the model cannot learn from, before any long run."""
        layout = program.data.layout
        if not layout.team.any(layout.counts.nnz > 0):
            raise CitetopicsError("every document of the corpus is empty")
        plates = self._plates(program)
        if plates & {"links", "pairs"} and not layout.team.any(layout.links.nnz > 0):
            raise no_links(self)
        if "pairs" in plates and not program.data.pairs.num_links:
            raise no_links(self)

    def _log_prior(self, points: Mapping[str, tuple[Tensor, Declared]], data: Data) -> Tensor:
        prior = data.alpha.new_zeros(())
        for value, declared in points.values():
            if declared.is_table or declared.is_probability:
                prior = prior + multinomial.log_prior(self.pseudo_count, value)
            if declared.is_probability:
                prior = prior + multinomial.log_prior(self.pseudo_count, 1 - value)
        return prior

    def _updates(self, program: Program) -> Updates:
        self._check(program)
        return Derived(program)

    def _start(self, program: Program, given: Values) -> Values:
        if unknown := self._hold - program.declared.keys():
            raise CitetopicsError(f"hold names {min(unknown)!r}, which is not a parameter")
        values = program.start() | checked_start(given, program.start())
        self._posterior(program, values).theta()  # Without one, fail now and not after the fit.
        return values

    def _posterior(self, program: Program, values: Values) -> Posterior:
        return PyroPosterior(program, values)

    def _infer(self, program: Program, fitted: Values, context: np.ndarray) -> Posterior:
        return PyroPosterior.inferred(program, fitted, context)


def _with_alpha(data: Data, alpha: Tensor) -> Data:
    changed = copy.copy(data)
    changed.alpha = alpha
    return changed


def no_links(model: Model) -> CitetopicsError:
    return CitetopicsError(f"{model.name} needs links between documents, and the corpus has none")


def checked_start(given: Values, like: Mapping[str, Tensor]) -> Values:
    for name, value in given.items():
        if name not in like:
            raise CitetopicsError(f"start names {name!r}, but the parameters are {', '.join(like)}")
        if value.shape != like[name].shape or not torch.isfinite(value).all():
            raise CitetopicsError(
                f"start[{name!r}] must be finite with shape {tuple(like[name].shape)}, "
                f"and has shape {tuple(value.shape)}"
            )
    return given
