"""The graph of a story: its variables, its factors, and what is left to autograd.

The derived guide, the equations, the kernels, the proportions and the predictions all read this.
"""

import math
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import torch
from torch import Tensor

from citetopics.data.entries import Values
from citetopics.inference.graph.expressions import COLUMN, DRAW, Expression, evaluate
from citetopics.inference.graph.families import FAMILIES, NORMAL, Family, expected
from citetopics.inference.graph.networks import MODULE_MARK
from citetopics.inference.graph.picks import Pick
from citetopics.inference.graph.statements import Story, Term
from citetopics.inference.priors import Priors

#: A block's form is its guide's family's name, or one of these.
CATEGORICAL, BERNOULLI, TABLE, PROBABILITY = "categorical", "bernoulli", "table", "probability"
POSITIVE = "rate"
GRADIENT, UNUSED = "gradient steps", "left at its start"
#: A table is a point estimate; a draw that documents share; a draw that only its
#: own document reads; or is computed by the model's code, from parameters that autograd updates.
POINT, SHARED, LOCAL, COMPUTED = "point", "shared", "local", "computed"
#: Or it holds an observed number's densities, whose parameters have a closed form.
ESTIMATED = "estimated"


class Opaque(Exception):
    """Why a plate is left to autograd."""


@dataclass(frozen=True)
class Block:
    """Parameters that are updated together.

    Attributes:
        names: for a family, in the order of its arguments.
        terms: those of the bound that hold them.
        sites: the guide's sites that they are the parameters of.
        squared: those that are the square of their argument, as a variance is.
        damped: whether the form gives only a direction, in which a step is cut until it gains.
    """

    names: tuple[str, ...]
    form: str
    terms: tuple[Term, ...]
    sites: tuple[str, ...] = ()
    family: Family | None = None
    squared: tuple[str, ...] = ()
    damped: bool = False

    def describe(self) -> str:
        if self.form in (GRADIENT, UNUSED):
            return self.form
        return f"{'natural-gradient steps' if self.damped else 'closed form'} ({self.form})"


@dataclass(frozen=True, eq=False)
class Lookup:
    """A site whose probability is one cell of a table.

    Attributes:
        indices: one for each dimension of the table. The last is the site's own value.
        argument: "table", or the "probs" or "logits" of a Bernoulli, whose table is of 0 and 1.
        power: its weight, as a multiple of its element's.
        tables: the names of those that it reads: one, or those that its own is stacked from.
        stacked: whether its table is their cells in another arrangement, as `torch.stack` makes.
        picks: the shared draws that its indices read, each as if it were a site of the element.
    """

    site: str
    table: Expression
    indices: tuple[Expression, ...]
    argument: str
    power: float
    tables: tuple[str, ...] = ()
    stacked: bool = False
    picks: tuple[Pick, ...] = ()

    @property
    def shape(self) -> tuple[int, ...]:
        return (*self.table.shape, 2) if self.argument != "table" else tuple(self.table.shape)

    @property
    def columns(self) -> set[str]:
        """Those of its plate's entries that it reads."""
        return {name for index in self.indices for name in index.reads(COLUMN)}

    @property
    def draws(self) -> set[str]:
        return {name for index in self.indices for name in index.reads(DRAW)}

    def logs(self, values: Values, draws: dict[str, Any]) -> Tensor:
        """E[log table]."""
        table = evaluate(self.table, values, draws)
        if self.argument == "logits":
            return torch.nn.functional.logsigmoid(torch.stack([-table, table], -1))
        if self.argument == "probs":
            return torch.stack([expected(table, side) for side in ("complement", "log")], -1)
        return expected(table, "log")


class Assignment(NamedTuple):
    """One of the guide's factors over an element's discrete sites, with their numbers of values."""

    parameter: str
    sites: tuple[str, ...]
    sizes: tuple[int, ...]

    @property
    def size(self) -> int:
        return math.prod(self.sizes)


@dataclass(frozen=True)
class Group:
    """Those of an element's discrete sites that are tied together, with the lookups that tie them.

    Attributes:
        assignments: in the order of their updates.
        scale: the weight of an element, beyond its count.
    """

    plate: str
    assignments: tuple[Assignment, ...]
    lookups: tuple[Lookup, ...]
    scale: float

    @property
    def nested(self) -> list[Assignment]:
        """As the joint states nest them. The largest is innermost, to fill vectors."""
        return sorted(self.assignments, key=lambda assignment: assignment.size)

    @property
    def sizes(self) -> dict[str, int]:
        """Each site's number of values, with the last one changing fastest among the states."""
        return {site: n for a in self.nested for site, n in zip(a.sites, a.sizes, strict=True)}

    @property
    def size(self) -> int:
        return math.prod(self.sizes.values())


@dataclass(frozen=True)
class Mixture(Group):
    """Tied sites that also read draws which all of a document's elements share.

    Attributes:
        shared: for each of the `picks`, the parameter that holds its site's probabilities.
    """

    picks: tuple[Pick, ...] = ()
    shared: tuple[str, ...] = ()

    @property
    def sizes(self) -> dict[str, int]:
        return super().sizes | {pick.name: pick.size for pick in self.picks}


class PairFactor(NamedTuple):
    """Each side of a pair draws a topic from its `theta`, and `eta` is the chance of their link. In
    the guide, a document's absent pairs share one row of each of the two `lambdas`."""

    theta: str
    eta: str
    lambdas: tuple[str, str]


class Rate(NamedTuple):
    """The total rate of a site's Poisson counts of a plate's values.

    Attributes:
        terms: it is a sum of products. Each has the documents' table, the shared table, and the
            axis of that along which the plate's values lie.
    """

    site: str
    plate: str
    scale: float
    terms: tuple[tuple[str, str, int], ...]


class TableSource(NamedTuple):
    """One that lookups read. A draw goes by its site's name, and a computed one by a lookup's.

    Attributes:
        parameters: those that it is, or is computed from. A Beta's are (b, a), for 0 and 1.
        prior: of a local table, the parameters of its prior that have a closed form, by argument.
    """

    kind: str
    parameters: tuple[str, ...]
    prior: tuple[tuple[str, str], ...] = ()


@dataclass(eq=False, repr=False)
class Graph:
    """
    Attributes:
        local: the parameters that grow with the corpus, each with the plate that its rows follow.
        blocks: each parameter's, which says how it is updated.
        groups, mixtures, rates, pairs: the factors that a kernel can run.
        opaque: why each of the other plates is left to autograd.
    """

    story: Story
    local: dict[str, str | None]
    priors: Priors
    blocks: dict[str, Block]
    groups: list[Group] = field(default_factory=list)
    mixtures: list[Mixture] = field(default_factory=list)
    rates: list[Rate] = field(default_factory=list)
    pairs: PairFactor | None = None
    tables: dict[str, TableSource] = field(default_factory=dict)
    opaque: dict[str, str] = field(default_factory=dict)

    @property
    def point_estimates(self) -> list[str]:
        parameters = self.story.parameters.items()
        return [name for name, p in parameters if p.in_model and name not in self.local]

    @property
    def order(self) -> list[str]:
        """The parameters as a sweep takes them: the documents' own, and then the shared ones."""
        forms = [CATEGORICAL, BERNOULLI, *(family.name for family in FAMILIES)]
        forms += [GRADIENT, TABLE, PROBABILITY, POSITIVE, UNUSED]

        def place(name: str) -> tuple[bool, float]:
            if name in self.shared_draws:  # They follow the assignments of the elements.
                return False, forms.index(BERNOULLI) + 0.5
            return name not in self.local, forms.index(self.blocks[name].form)

        return sorted(self.blocks, key=place)

    @cached_property
    def shared_draws(self) -> list[str]:
        """The parameters that are the probabilities of discrete sites which other plates pick."""
        picked = self.story.picked
        return [name for name, block in self.blocks.items() if picked.intersection(block.sites)]

    @property
    def beyond_tables(self) -> dict[str, str]:
        """The sites of the compiled plates that `groups` and Dirichlet tables do not explain."""
        picks = (pick for mixture in self.mixtures for pick in mixture.picks)
        found = {pick.site: "a draw that many elements share" for pick in picks}
        densities = (x.site for x in self.lookups if x.table.operation == "density")
        found |= dict.fromkeys(densities, "an observed number that depends on an element's sites")
        return found | dict.fromkeys(self.story.matrices, "a matrix of counts")

    def describe(self, in_kernel: bool = False) -> list[str]:
        """How each parameter is updated. The kernels know a few forms that autograd does not."""
        forms = {n.partition(MODULE_MARK)[0]: block.describe() for n, block in self.blocks.items()}
        for table in (table for table in self.tables.values() if in_kernel and table.kind == LOCAL):
            forms |= {name: f"closed form ({argument})" for argument, name in table.prior}
            if self.blocks[table.parameters[0]].family is NORMAL:
                forms |= dict.fromkeys(table.parameters, "Newton steps (logistic normal)")
        for name, table in self.tables.items():
            if in_kernel and table.kind == ESTIMATED:
                form = f"maximum likelihood ({self.story.model[name].kind.__name__})"
                forms |= dict.fromkeys(table.parameters, form)
        return [f"{name}: {form}" for name, form in forms.items()]

    def notes(self) -> list[str]:
        """What the engine runs where, and why."""
        plates, updates = ", ".join(self.compiled), ", ".join(self.in_kernel) or "nothing"
        notes = [f"compiled: the plates {plates}, and the updates of {updates}"]
        notes += [f"in torch: the plate {name}, since {why}" for name, why in self.opaque.items()]
        computed = (item for item in self.tables.items() if item[1].kind == COMPUTED)
        sites = {parameter: name for name, table in computed for parameter in table.parameters}
        for name in (name for name in self.blocks if name not in self.in_kernel):
            why = "it is not just a table of the compiled plates"
            if name in self.shared_draws:
                why = "other sites may read its draw; the kernel gives what its elements say of it"
            if name in sites:
                why = f"the model computes the table of site {sites[name]!r} from it"
            notes.append(f"in torch: the update of {name.partition(MODULE_MARK)[0]}, since {why}")
        return self.describe(in_kernel=True) + list(dict.fromkeys(notes))

    @property
    def compiled(self) -> list[str]:
        """The plates that the kernels have."""
        plates = list(dict.fromkeys(group.plate for group in self.all_groups))
        return [*plates, "pairs"] if self.pairs else plates

    @property
    def all_groups(self) -> list[Group]:
        return [*self.groups, *self.mixtures]

    @property
    def lookups(self) -> list[Lookup]:
        return [lookup for group in self.all_groups for lookup in group.lookups]

    @property
    def assignments(self) -> list[str]:
        return [part.parameter for group in self.all_groups for part in group.assignments]

    @property
    def in_kernel(self) -> list[str]:
        """The parameters that need no autograd."""
        native = [table for table in self.tables.values() if table.kind != COMPUTED]
        names = [name for table in native for name in table.parameters]
        names += [name for table in native for _, name in table.prior]
        return (
            self.assignments + names + ([*self.pairs.lambdas, self.pairs.eta] if self.pairs else [])
        )

    @property
    def remainder(self) -> list[Term]:
        """The terms of the bound that are neither a kernel's nor a table's own."""
        drawn = {name for name, table in self.tables.items() if table.kind in (SHARED, LOCAL)}
        drawn |= {rate.site for rate in self.rates}
        statements = self.story.statements.items()
        return [
            key for key, s in statements if s.plate not in self.compiled and s.name not in drawn
        ]
