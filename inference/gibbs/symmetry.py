"""The labels that a story lets swap, such as LDA's topics, and how to line them up.

Two labels are swapped only where that leaves the joint density as it is, so the aligned draws are
still draws from the posterior.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import combinations, islice, product

import numpy as np
import pandas as pd
import torch
from scipy.optimize import linear_sum_assignment

from citetopics.inference.gibbs.axes import Axes, Axis
from citetopics.inference.gibbs.chain import Chain
from citetopics.inference.gibbs.counts import renamed
from citetopics.inference.gibbs.estimates import Estimates
from citetopics.inference.gibbs.tables import CONSTANT

#: The tokens of a site that a comparison of two states reads, at most.
_COMPARED = 50_000
_MOST_TRIALS = 64
#: For each table, estimate or site, the new labels along each of its axes that moves.
Renaming = dict[str, dict[int, np.ndarray]]


def values_of(site: str) -> str:
    """A site's name in a `Renaming`. A table may go by the name of the site that reads it."""
    return f"values of {site}"


@dataclass(frozen=True)
class Labels:
    """The values that some sites share. Those of one `kind` can be swapped.

    Attributes:
        axes: those of the tables that they number, and then those of the point estimates.
    """

    sites: list[str]
    axes: list[Axis]
    kinds: np.ndarray

    def matched(self, overlap: np.ndarray) -> np.ndarray:
        """The new label of each, from its overlap with each of a reference's."""
        size = len(self.kinds)
        gains = overlap + 1e-9 * (1 + overlap.max()) * np.eye(size)  # A tie moves nothing.
        gains[self.kinds[:, None] != self.kinds] = -np.inf
        return linear_sum_assignment(gains, maximize=True)[1]


class Symmetry:
    """
    Attributes:
        fixed: the sites whose values all mean something of their own, and keep their labels.
    """

    def __init__(self, axes: Axes, chain: Chain, estimates: Estimates) -> None:
        self.labels: list[Labels] = []
        self.tables = chain.layout.tables
        sizes = {site: n for group in chain.layout.graph.groups for site, n in group.sizes.items()}
        for sites, own in _shared(axes, list(sizes)):
            reads = ((x.site, x.tables) for x in chain.layout.graph.lookups)
            alike = all(
                a in axes.along[site] for site, names in reads for a in own if a[0] in names
            )
            if not alike or axes.irregular.intersection(sites):
                continue
            size = sizes[sites[0]]
            kinds, moved = _kinds(own, size, chain), _estimates_axes(own, size, chain, estimates)
            if moved is not None and kinds.max() + 1 < size:
                self.labels.append(Labels(sites, own + moved, kinds))
        swapped = {site for labels in self.labels for site in labels.sites}
        self.fixed = [site for site in sizes if site not in swapped]

    def some_tokens(self, chain: Chain) -> dict[str, np.ndarray]:
        """The values of the sites that can be swapped, at evenly spread tokens."""
        found = {}
        for plate, tokens in zip(chain.layout.plates, chain.tokens, strict=True):
            for site in (site for site in plate.group.sizes if site not in self.fixed):
                found[site] = plate.values(site, tokens[:: len(tokens) // _COMPARED + 1]).copy()
        return found

    def towards_state(self, chain: Chain, reference: Mapping[str, np.ndarray]) -> Renaming:
        """What gives the most tokens the values that `some_tokens` found in an earlier state."""
        now, found = self.some_tokens(chain), []
        for labels in self.labels:
            size = len(labels.kinds)
            pairs = np.concatenate([now[site] * size + reference[site] for site in labels.sites])
            found.append(labels.matched(np.bincount(pairs, minlength=size**2).reshape(size, size)))
        return self._renaming(found)

    def towards_counts(
        self, counts: Mapping[str, np.ndarray], reference: Mapping[str, np.ndarray]
    ) -> Renaming:
        """What makes the tables' mean counts overlap most with a reference's."""
        found = []
        for labels in self.labels:
            overlap = np.zeros((len(labels.kinds),) * 2)
            for name, axis in (own for own in labels.axes if own[0] in counts):
                # Other labels are not lined up yet, so their axes are summed over.
                others = (a for other in self.labels for a in other.axes if a != (name, axis))
                summed = tuple(number for table, number in others if table == name)
                ours, theirs = (
                    np.moveaxis(x[name].sum(summed, keepdims=True), axis, 0).reshape(
                        len(overlap), -1
                    )
                    for x in (counts, reference)
                )
                overlap += np.sqrt(ours) @ np.sqrt(theirs).T
            found.append(labels.matched(overlap))
        return self._renaming(found)

    def _renaming(self, found: list[np.ndarray]) -> Renaming:
        renaming: Renaming = {}
        for labels, new in zip(self.labels, found, strict=True):
            if (new != np.arange(len(new))).any():
                for name, axis in (*labels.axes, *((values_of(site), 0) for site in labels.sites)):
                    renaming.setdefault(name, {})[axis] = new
        return renaming


def _shared(axes: Axes, sites: list[str]) -> list[tuple[list[str], list[Axis]]]:
    """The sites that run along a common axis, in sets, each with all of their axes."""
    found: list[tuple[set[str], set[Axis]]] = []
    for site in sites:
        names, own = {site}, set(axes.of_site(site))
        for other in [other for other in found if other[1] & own]:
            found.remove(other)
            names, own = names | other[0], own | other[1]
        found.append((names, own))
    return [(sorted(names), sorted(own)) for names, own in found]


def _kinds(axes: list[Axis], size: int, chain: Chain) -> np.ndarray:
    """A number for each label, equal for two that no fixed prior or constant table tells apart."""
    kinds = np.zeros(size, dtype=np.int64)
    for name, axis in axes:
        table = chain.layout.tables[name]
        if table.kind == CONSTANT:
            known = chain.mean(name)
        elif table.is_collapsed and not chain.priors.reads(name):
            known = chain.priors.concentration(name, chain.values).numpy()
        else:
            continue
        if known.shape[axis] > 1:
            slices = [part.tobytes() for part in np.moveaxis(known, axis, 0)]
            kinds = pd.factorize(kinds * size + pd.factorize(np.array(slices, object))[0])[0]
    return kinds


def _estimates_axes(
    axes: list[Axis], size: int, chain: Chain, estimates: Estimates
) -> list[Axis] | None:
    """The axes of the point estimates that must move with the labels, as alpha's does, for the log
    joint at a random point to stay as it is. None if there are no such axes."""
    priors, generator = chain.priors, np.random.default_rng(0)
    if not any(priors.reads(name) or name in chain.drawn for name, _ in axes):
        return []
    declared = {
        n: priors.program.declared[n] for n in estimates.names if n in priors.program.declared
    }
    values = chain.values | {name: parameter.perturbed() for name, parameter in declared.items()}
    drawn = {name: generator.exponential(size=own.shape) for name, own in chain.drawn.items()}
    expected = estimates.objective(values, chain.counts, drawn).item()

    def stays(moved: list[Axis], new: np.ndarray) -> bool:
        def along(name: str) -> dict[int, np.ndarray]:
            return {axis: new for own, axis in (*axes, *moved) if own == name}

        points = {n: torch.from_numpy(renamed(values[n].numpy(), along(n))) for n in declared}
        counts = {name: own.renamed(along(name)) for name, own in chain.counts.items()}
        others = {name: renamed(own, along(name)) for name, own in drawn.items()}
        found = estimates.objective(values | points, counts, others).item()
        return abs(found - expected) <= 1e-11 * (1 + abs(expected))

    # A turn and one swap generate every other order.
    turn, swap = (
        np.roll(np.arange(size), 1),
        np.append(np.arange(min(size, 2))[::-1], np.arange(2, size)),
    )
    choices = product(*(_subsets(name, values[name].shape, size) for name in declared))
    trials = ([axis for own in choice for axis in own] for choice in islice(choices, _MOST_TRIALS))
    return next((moved for moved in trials if stays(moved, turn) and stays(moved, swap)), None)


def _subsets(name: str, shape: tuple[int, ...], size: int) -> Iterator[tuple[Axis, ...]]:
    axes = [(name, axis) for axis, length in enumerate(shape) if length == size]
    return (own for number in range(len(axes), -1, -1) for own in combinations(axes, number))
