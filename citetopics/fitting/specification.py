"""All that the library knows of a model: its record, and the settings that it was given."""

import sys
from collections.abc import Callable, Collection, Hashable, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from citetopics.corpus.corpus import Corpus
from citetopics.data import Data
from citetopics.data.entries import Values
from citetopics.data.layout import Layout
from citetopics.data.observed import Alpha
from citetopics.data.shards import shared_roles
from citetopics.data.start import STARTS, started
from citetopics.data.training import Training
from citetopics.errors import CitetopicsError, one_of, whole_number
from citetopics.inference.cavi.base import HandWritten
from citetopics.inference.exact.program import Program
from citetopics.inference.graph.reading import read
from citetopics.inference.loop import Finish
from citetopics.inference.priors import Prior, Priors
from citetopics.utils.processes import ProcessGroup

PyroFunction = Callable[[Data], object]


@dataclass(frozen=True)
class Record:
    """A model, whatever its number of topics.

    Attributes:
        guide: None if it is derived from the model.
        priors: on the point estimates; by default, the pseudo-count on all probabilities.
        updates: coordinate ascent by hand. It is used only while it agrees with the Pyro program.
        compiles: whether the kernels can run all of it, as those updates would.
        cited_text: as for `Model`.
    """

    name: str
    model: PyroFunction
    guide: PyroFunction | None
    priors: Mapping[str, Prior] | None = None
    updates: type[HandWritten] | None = None
    cited_text: bool = False
    compiles: bool = True

    def __getstate__(self) -> dict[str, Any]:
        for function in (self.model, self.guide):
            _name_what_it_wraps(function)
        return vars(self)


def _name_what_it_wraps(function: Any) -> None:
    """Pickle finds a function by its name, but a Pyro handler used as a decorator, such as
    `config_enumerate`, takes that name and is pickled with the function inside it."""
    layers = [function]
    while isinstance(layers[-1], partial) and layers[-1].args and callable(layers[-1].args[-1]):
        layers.append(layers[-1].args[-1])
    inner = layers[-1]
    module = sys.modules.get(getattr(inner, "__module__", ""))
    named = getattr(module, getattr(inner, "__qualname__", ""), None)
    if inner is not function and named is function:
        vars(function)["undecorated"] = inner
        inner.__qualname__ += ".undecorated"


class WarmUp(NamedTuple):
    """What a model makes of the start before any method begins."""

    #: From the hand-written updates, and a function like `finish` that runs any fit it needs.
    values: Callable[[Any, Finish], Values]
    #: How that departs from the paper, if it does.
    departure: str = ""


@dataclass(frozen=True, eq=False)
class Specification:
    """What `Model.specification` gives. `model` and `guide` are the functions that run."""

    record: Record
    model: PyroFunction
    guide: PyroFunction
    num_topics: int
    alpha: Alpha
    estimate_alpha: bool
    pseudo_count: float
    paper: bool
    by_token: bool
    #: Equal for two specifications whose code is; None if that cannot be told.
    source: Hashable | None
    #: As a fit records them.
    settings: dict[str, Any]
    departures: list[str]
    #: Parameters that keep their start until the topics have separated, and for good.
    held: frozenset[str] = frozenset()
    fixed: frozenset[str] = frozenset()
    #: Initial values that the model was given.
    initial: Mapping[str, np.ndarray] = field(default_factory=dict)
    #: By the name of the start that it follows.
    warm_ups: Mapping[str, WarmUp] = field(default_factory=dict)
    #: The strength of `priors.shrinkage`.
    shrinkage: Callable[[Data], float] = lambda data: 0.0
    #: Whether pairs are citing x citable documents; None to go by the corpus.
    bipartite: bool | None = None
    #: Whether a pair without a link counts as observed.
    absent_pairs: bool = True
    #: Whether every document is a target when all pairs count.
    pairs_are_targets: bool = False
    #: Raises if the data are too large for the model.
    check_size: Callable[[Data], None] = lambda data: None

    @property
    def name(self) -> str:
        return self.settings["model"]

    def start_name(self, start: str | None) -> str:
        if start is None:
            return "random" if self.paper else "spectral"
        return one_of("start", start, STARTS)

    def priors(self, data: Data) -> Priors:
        strengths = self.pseudo_count, self.shrinkage(data), self.estimate_alpha
        return Priors(self.record.priors, *strengths)

    def data_on(self, layout: Layout, seed: int, device: str = "cpu") -> Data:
        data = Data(layout, self.num_topics, self.alpha, seed, device)
        return data.by_token() if self.by_token else data

    def program(self, data: Data, shared: Collection[str] = ()) -> Program:
        self.check_size(data)
        return Program(self.model, self.guide, self.priors(data), data, shared)

    def prepare(
        self,
        corpus: Corpus,
        seed: int,
        device: str = "cpu",
        group: ProcessGroup | None = None,
        start: str = "random",
    ) -> tuple[Data, Training]:
        if not isinstance(corpus, Corpus):
            raise CitetopicsError(f"the corpus must be a Corpus, not a {type(corpus).__name__}")
        group, cited_text = group or ProcessGroup(), self.record.cited_text
        if group.size > 1:
            plates = self._plates(corpus)
            if "pairs" in plates:  # Each would need the other rank's gamma at every sweep.
                raise CitetopicsError(f"{self.name} cannot be fitted across processes")
            linked = "links" in plates or cited_text
            corpus, rows, targets = shared_roles(corpus, group, linked, cited_text)
        else:
            corpus = corpus.closed()
            rows = np.flatnonzero(corpus.citing) if cited_text else np.arange(len(corpus))
            everyone = self.pairs_are_targets and self._all_pairs(corpus)
            targets = np.flatnonzero(corpus.citable | everyone)
        if not group.any(len(rows) > 0):
            raise self.no_links()
        seed = whole_number("seed", seed, 0)
        return self._laid_out(corpus, rows, targets, group, seed, device, start)

    def _laid_out(
        self,
        corpus: Corpus,
        rows: np.ndarray,
        targets: np.ndarray,
        group: ProcessGroup,
        seed: int = 0,
        device: str = "cpu",
        start: str = "random",
    ) -> tuple[Data, Training]:
        training = Training.of(corpus, rows, targets)
        layout = training.layout(corpus, self.record.cited_text, self._all_pairs(corpus))
        layout = replace(layout, group=group, absent_pairs=self.absent_pairs)
        layout = started(layout, start, self.num_topics, seed)
        return self.data_on(layout, seed, device), training

    def _plates(self, shard: Corpus) -> set[str]:
        """Those that the model uses, found without a word with the other processes."""
        few = shard.take(np.arange(1)).without_links()
        data = self._laid_out(few, np.arange(1), np.arange(1), ProcessGroup())[0]
        data.warns = False
        return read(self.model, None, data).plates

    def no_links(self) -> CitetopicsError:
        return CitetopicsError(
            f"{self.name} needs links between documents, and the corpus has none"
        )

    def _all_pairs(self, corpus: Corpus) -> bool:
        """Every ordered pair counts, unless the graph is bipartite or was made so."""
        if self.bipartite is not None:
            return not self.bipartite
        one_role_each = corpus.num_links and not (corpus.citing & corpus.citable).any()
        return corpus.roles is None and not one_role_each
