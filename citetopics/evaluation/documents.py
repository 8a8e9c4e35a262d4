"""One document's words under a table model, as a function of that document's own draws.

A word's latent sites have a few joint states. In each, its probability is a product of cells: some
of shared tables, which stay as they were fitted, and some of the document's own, such as theta.
A document may also draw a class that all its words share, and is then a mixture over the classes.
"""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pyro.distributions as dist
import torch
from scipy import sparse

from citetopics.data.entries import Entries
from citetopics.errors import CitetopicsError
from citetopics.fitting.using.posterior import Posterior
from citetopics.inference.exact.predictive import Means
from citetopics.inference.graph import roles
from citetopics.inference.graph.cells import steps
from citetopics.inference.graph.draws import Draw, NotExact
from citetopics.inference.graph.expressions import (
    COLUMN,
    DRAW,
    MEAN,
    PARAMETER,
    Expression,
    evaluate,
)
from citetopics.inference.graph.factors import lookup_of, table_and_index
from citetopics.inference.graph.families import expected
from citetopics.inference.graph.picks import Pick
from citetopics.inference.graph.statements import Statement
from citetopics.inference.graph.structure import Lookup, Opaque
from citetopics.inference.graph.tables import softmax_of
from citetopics.inference.graph.tracing import Latent, Parameters, trace, values_of

_NORMALS = (dist.Normal, dist.MultivariateNormal)
_PRECISION: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "covariance_matrix": np.linalg.inv,
    "precision_matrix": np.asarray,
    "scale_tril": lambda root: np.linalg.inv(root @ root.T),
    "scale": lambda scale: np.diag(scale**-2.0),
}


class DirichletPrior(NamedTuple):
    """Rows x cells. A Beta is a row for 0 and 1."""

    alpha: np.ndarray


class NormalPrior(NamedTuple):
    """Of the logits of one row."""

    mu: np.ndarray
    precision: np.ndarray


class OwnTable(NamedTuple):
    """
    Attributes:
        mean: its cells under the variational posterior, flattened.
        cells: for each lookup in it, the cell that each state reads, as states x (words or 1).
            It is -1 where the state reads a training document's table instead.
    """

    prior: DirichletPrior | NormalPrior
    mean: np.ndarray
    cells: list[np.ndarray]


@dataclass(frozen=True)
class Document:
    """In one class, whose prior probability is `chance`. `shared` is states x distinct words, and
    `times` has each word's count."""

    shared: np.ndarray
    times: np.ndarray
    own: list[OwnTable]
    chance: float

    def log_likelihood(self, draws: list[np.ndarray], number: int) -> np.ndarray:
        """From so many draws of each own table's cells. -> (number,)."""
        states, by_word = np.ones((number, len(self.shared))), []
        for table, drawn in zip(self.own, draws, strict=True):
            drawn = np.column_stack([drawn, np.ones(number)])
            for cells in table.cells:
                if cells.shape[1] == 1:
                    states *= drawn[:, cells[:, 0]]
                else:
                    by_word.append((drawn, cells))
        if by_word:  # The document has a distribution over words of its own.
            words = sum(
                math.prod((x[:, cells[s]] for x, cells in by_word), start=states[:, [s]] * row)
                for s, row in enumerate(self.shared)
            )
        else:
            words = states @ self.shared
        return np.log(np.maximum(words, 1e-300)) @ self.times

    def given_means(self, tables: list[OwnTable]) -> np.ndarray:
        """`shared`, times the cells of these tables at their means."""
        cells = (np.append(table.mean, 1.0)[cells] for table in tables for cells in table.cells)
        return math.prod(cells, start=self.shared)


def documents(posterior: Posterior, counts: sparse.csr_array) -> Iterator[list[Document]]:
    """Each document, in each of its classes. A model of another form is refused."""
    try:
        reader = _Reader(posterior)
        for row in range(counts.shape[0]):
            span = slice(*counts.indptr[row : row + 2])
            yield reader.document(row, counts.indices[span], counts.data[span])
    except (Opaque, NotExact) as reason:
        raise CitetopicsError(
            f"importance sampling does not cover this model, since {reason}. Judge it by completion"
        ) from None


class _Reader:
    def __init__(self, posterior: Posterior) -> None:
        self.posterior, self.program, self.story = posterior, posterior.program, posterior.story
        sites = self._word_sites()
        self.lookups = [lookup_of(site, self.program.graph, shared=True) for site in sites]
        picks = {pick.name: pick for lookup in self.lookups for pick in lookup.picks}
        self.classes = [self._class_prior(pick) for pick in picks.values()]
        # The classes come first, so that each has a run of states.
        self.sizes = {name: pick.size for name, pick in picks.items()}
        self.sizes |= {site.name: site.size for site in sites if not site.observed}
        self.owners = {lookup: self._owner(lookup) for lookup in self.lookups}
        names = dict.fromkeys(filter(None, self.owners.values()))
        self._check_factors({*names, *self.sizes})
        self.priors = {name: self._prior(self.story.model[name]) for name in names}
        self.tables = {lookup: self._table(lookup) for lookup in self.lookups}

    def document(self, row: int, words: np.ndarray, times: np.ndarray) -> list[Document]:
        value = torch.from_numpy(words.astype(np.int64))
        size = self.posterior.data.num_words
        entries = Entries(torch.full_like(value, row), value, torch.ones(len(value)).double(), size)
        shared = np.ones((math.prod(self.sizes.values()), len(words)))
        own: dict[str, OwnTable] = {}
        for lookup, name in self.owners.items() if len(words) else ():
            parts = (steps(lookup, axis, self.sizes, entries) for axis in range(len(lookup.shape)))
            places, table = sum(part.numpy() for part in parts), self.tables[lookup]
            places = np.broadcast_to(places, (len(shared), np.shape(places)[1]))
            if (places == places[:, :1]).all():
                places = places[:, :1]
            if not name:
                shared *= table[places]
                continue
            width = math.prod(lookup.shape[1:])
            whose, cells = np.divmod(places, width)
            if ((whose != row) & (whose < self.posterior.size)).any():
                raise Opaque(f"site {lookup.site!r} reads another new document's {name!r}")
            shared *= np.where(whose == row, 1.0, table[places])
            mean = table[row * width : (row + 1) * width]
            own.setdefault(name, OwnTable(self.priors[name](row), mean, []))
            own[name].cells.append(np.where(whose == row, cells, -1))
        chances: np.ndarray = np.ones(1)
        for prior in self.classes:
            chances = np.kron(chances, prior[row])
        found, runs = [], np.arange(len(shared)).reshape(len(chances), -1)
        for chance, run in zip(chances, runs, strict=True):
            tables = [t._replace(cells=[cells[run] for cells in t.cells]) for t in own.values()]
            found.append(Document(shared[run], times, tables, chance))
        return found

    def _word_sites(self) -> list[Statement]:
        """The word's site, with the draws in its plate that lead to it."""
        story, further = self.story, roles.further_sites(self.story)
        if "words" not in story.plates or not roles.is_normalised(story, "words"):
            raise Opaque("its words are not drawn by one site of the words plate")
        sites = [s for s in story.model.values() if s.plate == "words" and s.name not in further]
        needed: set[str] = set()
        for site in reversed(sites):
            if site.observed or site.name in needed:
                needed |= {site.name} | site.reads(DRAW)
        return [site for site in sites if site.name in needed]

    def _of_documents(self, expression: Expression) -> set[str]:
        """The documents' draws that it reads."""
        if fitted := expression.reads(PARAMETER) & self.program.local.keys():
            raise Opaque(f"parameter {min(fitted)!r} is fitted to each document, with no prior")
        return {name for name in expression.reads(DRAW) if self.story.model[name].plate}

    def _owner(self, lookup: Lookup) -> str:
        """The documents' site that the lookup's table is, if it is one."""
        if not (read := self._of_documents(lookup.table)):
            return ""
        logits = softmax_of(lookup.table)
        if name := (logits or lookup.table).leaf(DRAW):
            site = self.story.model[name]
            is_normal = bool(logits and len(site.shape) == 2 and site.kind in _NORMALS)
            kinds = {"table": dist.Dirichlet, "probs": dist.Beta}
            is_direct = not logits and site.kind is kinds.get(lookup.argument)
            by_document = site.plate == "documents" and len(site.plates) == 1
            if by_document and (is_direct or (is_normal and lookup.argument == "table")):
                return name
        raise Opaque(
            f"site {lookup.site!r} looks up a table made from site {min(read)!r}, and a "
            "document's own table must be a Dirichlet draw, a Beta draw or a normal one's softmax"
        )

    def _check_factors(self, draws: set[str]) -> None:
        """Whatever else is generated from these draws sums to one. A factor on them does not."""
        hidden, plates = roles.further_sites(self.story), roles.further_plates(self.story)
        for site in self.story.model.values():
            weighs = site.is_factor or (site.observed and site.plate in (None, "documents"))
            reads = site.reads(DRAW) & draws or site.reads(MEAN)
            if weighs and reads and site.name not in hidden and site.plate not in plates:
                raise Opaque(f"site {site.name!r} reweights a document's draws by an unknown total")

    def _prior(self, site: Statement) -> Callable[[int], DirichletPrior | NormalPrior]:
        """From a document's row to its prior."""

        def value(expression: Expression, shape: tuple[int, ...]) -> np.ndarray:
            if self._of_documents(expression) or expression.reads(MEAN):
                raise Opaque(f"the prior of site {site.name!r} reads another of a document's draws")
            found = evaluate(expression, self.posterior.values, self._draws(expression))
            found = expected(found, "mean") if isinstance(found, Draw) else found
            return np.broadcast_to(found.detach().cpu().double().numpy(), shape)

        if site.kind in _NORMALS:
            name = next(name for name in site.arguments if name in _PRECISION)
            shape = site.shape if name == "scale" else (*site.shape, site.shape[1])
            mu, spread = (
                value(site.arguments["loc"], site.shape),
                value(site.arguments[name], shape),
            )
            return lambda row: NormalPrior(mu[row], _PRECISION[name](spread[row]))
        if site.kind is dist.Beta:
            sides = (site.arguments[f"concentration{side}"] for side in (0, 1))
            alpha = np.stack([value(side, site.shape) for side in sides], -1)
        else:
            alpha = value(site.arguments["concentration"], site.shape)
        return lambda row: DirichletPrior(alpha[row].reshape(-1, alpha.shape[-1]))

    def _class_prior(self, pick: Pick) -> np.ndarray:
        """Documents x values."""
        site = self.story.model[pick.site]
        if site.plate != "documents" or pick.index.leaf(COLUMN) != "doc":
            raise Opaque(f"several documents share one draw of site {site.name!r}")
        argument, table, index = table_and_index(site)
        if any(self._of_documents(part) for part in (table, *index)):
            raise Opaque(f"the prior of site {site.name!r} reads another of a document's draws")
        if any(part.reads(DRAW, PARAMETER) for part in index):
            raise Opaque(f"site {site.name!r} has an index that is not computed from the data")
        lookup, rows = Lookup(site.name, table, (), argument, 1.0), self.posterior.data.documents
        places = tuple(evaluate(part, {}, entries=rows).long().cpu().numpy() for part in index)
        chances = self._table(lookup).reshape(lookup.shape)[places]
        return np.broadcast_to(chances, (self.posterior.data.num_documents, pick.size))

    def _table(self, lookup: Lookup) -> np.ndarray:
        """Flattened, with any draw at its posterior mean."""
        with torch.no_grad():
            logs = lookup.logs(self.posterior.values, self._draws(lookup.table))
        return logs.exp().expand(lookup.shape).cpu().double().numpy().reshape(-1)

    def _draws(self, expression: Expression) -> dict[str, Latent]:
        return self._means if expression.reads(DRAW) else {}

    @cached_property
    def _means(self) -> dict[str, Latent]:
        with torch.no_grad(), Parameters(self.posterior.values):
            return values_of(trace(self.program.guide, (self.program.few_pairs,), Means("exact")))
