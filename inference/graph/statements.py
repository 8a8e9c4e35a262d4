"""What one run of a story shows: its sample statements and parameters, with their expressions."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import pyro.distributions as dist
import torch

from citetopics.inference.graph.expressions import PICKED, Expression, Source
from citetopics.inference.graph.parameters import Declared
from citetopics.inference.graph.starts import SitePrior

#: "model" or "guide", and a site's name.
Term = tuple[str, str]


@dataclass(frozen=True, eq=False, repr=False)
class Statement:
    """One `pyro.sample` or `pyro.factor`.

    Attributes:
        kind: the class of its distribution, under any `to_event`.
        arguments: that distribution's, by name. A `TableCategorical` has a "table", and an `index`.
        weight: its scale times its mask, beyond the counts of its plate.
        plates: the name, dimension and size of each enclosing plate; `plate` is the corpus's.
        shape, batch: of its value in those plates, and of its distribution as it was written.
        size: its number of values if they are the first few whole numbers, and otherwise 0.
        hidden: what else its density depends on, such as a network inside its distribution.
        joint: in a derived guide, the parameter that holds the probabilities of its element.
    """

    name: str
    kind: type
    arguments: dict[str, Expression]
    index: tuple[Expression, ...]
    value: Expression
    weight: Expression
    observed: bool
    plates: frozenset[tuple[str, int, int]]
    plate: str | None
    shape: torch.Size
    batch: torch.Size
    event_dims: int
    is_discrete: bool
    size: int
    hidden: Expression
    prior: SitePrior | None = None
    joint: str = ""

    @property
    def inputs(self) -> list[Expression]:
        """All that its density depends on, but for its own value and its weight."""
        return [*self.arguments.values(), *self.index, self.hidden]

    @cached_property
    def sources(self) -> frozenset[Source]:
        parts = *self.inputs, self.value, self.weight
        return frozenset().union(*(part.sources for part in parts))

    @cached_property
    def holds(self) -> frozenset[str]:
        """The parameters that its gradient reaches, other than through a draw."""
        return frozenset().union(*(part.holds for part in (*self.inputs, self.value, self.weight)))

    def reads(self, *kinds: str) -> set[str]:
        return {source.name for source in self.sources if source.kind in kinds}

    @property
    def is_factor(self) -> bool:
        return issubclass(self.kind, dist.Unit)

    @property
    def scale(self) -> float | None:
        """Its weight, if that is one number."""
        weight = self.weight.constant
        return None if weight is None or weight.numel() != 1 else weight.item()

    @property
    def plate_shape(self) -> torch.Size:
        sizes = {dim: size for _, dim, size in self.plates}
        return torch.Size(sizes.get(dim, 1) for dim in range(min(sizes, default=0), 0))


class Matrix(NamedTuple):
    """A site that observes each document's counts of all of a plate's values.

    Attributes:
        augmented: whether it runs as two sites of that plate, as `matrices.py` says.
    """

    site: str
    plate: str
    augmented: bool

    @property
    def assignment(self) -> str:
        return f"z_{self.site}"

    @property
    def token(self) -> str:
        return f"{self.site}_token"


@dataclass(eq=False, repr=False)
class Story:
    """A model, with its guide if that was read too.

    Attributes:
        starts: each parameter's initial value, as far as its sources go.
        computed: what `pyro.deterministic` gave.
        proportions: the draws and computed values that are a row of probabilities a document.
        averaged: the site whose mean over each document the model takes, if any.
        elements: the large plates that cannot be hollow.
        pooled, measured, whole: the plates whose entries the model pools, those whose length it
            asks for, and those that it reads as `data.words`. `whole_anywhere` has the guide's too.
        dense: the plates whose `data.counts` or `data.citations` it needs every cell of.
        matrices: the sites that observe `data.counts` or `data.citations`, though they be hidden.
        extents: for each plate, how many numbers its columns `doc` and `value` range over.
        textbook, layers: whether it needs `Lookups` to run quickly, and `Layers` to run rightly.
    """

    model: dict[str, Statement] = field(default_factory=dict)
    guide: dict[str, Statement] = field(default_factory=dict)
    parameters: dict[str, Declared] = field(default_factory=dict)
    starts: dict[str, Expression] = field(default_factory=dict)
    computed: dict[str, Expression] = field(default_factory=dict)
    proportions: set[Expression] = field(default_factory=set)
    averaged: str = ""
    elements: frozenset[str] = frozenset()
    pooled: set[str] = field(default_factory=set)
    measured: set[str] = field(default_factory=set)
    whole: set[str] = field(default_factory=set)
    whole_anywhere: set[str] = field(default_factory=set)
    dense: set[str] = field(default_factory=set)
    matrices: dict[str, Matrix] = field(default_factory=dict)
    extents: dict[str, dict[str, int]] = field(default_factory=dict)
    textbook: bool = False
    layers: bool = False

    @cached_property
    def statements(self) -> dict[Term, Statement]:
        roles = {"model": self.model, "guide": self.guide}
        return {(role, name): site for role, own in roles.items() for name, site in own.items()}

    @cached_property
    def plates(self) -> set[str]:
        """The corpus's plates that it uses."""
        return {site.plate for site in self.statements.values() if site.plate}

    @cached_property
    def generated(self) -> set[str]:
        """The plates whose values the model observes, and does not just read or put a factor on."""
        seen = (site for site in self.model.values() if site.observed and not site.is_factor)
        listed = {site.plate for site in seen if site.plate}
        return listed | {matrix.plate for matrix in self.matrices.values()}

    def matrix_of(self, plate: str, augmented: bool) -> Matrix | None:
        """The one site that generates a plate's values, if it is a matrix of this kind."""
        own = [matrix for matrix in self.matrices.values() if matrix.plate == plate]
        listed = [site for site in self.model.values() if site.plate == plate]
        is_alone = len(own) == 1 and own[0].augmented == augmented and len(listed) == 2 * augmented
        return own[0] if is_alone else None

    @cached_property
    def picked(self) -> set[str]:
        """The discrete sites whose draws other plates' elements pick, and so share."""
        return {name for site in self.model.values() for name in site.reads(PICKED)}

    @property
    def latents(self) -> list[Statement]:
        return [site for site in self.model.values() if not site.observed]
