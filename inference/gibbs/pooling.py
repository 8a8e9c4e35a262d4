"""Line the chains' topics up, and pool their means and their draws."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np
import torch
from scipy import sparse

from citetopics.data.entries import Values
from citetopics.inference.compiled.shared import as_parameters
from citetopics.inference.gibbs.chain import Chain
from citetopics.inference.gibbs.counts import places_in
from citetopics.inference.gibbs.sample import Collapsed, Sample
from citetopics.inference.gibbs.shared import OwnPrior
from citetopics.inference.gibbs.symmetry import Renaming, Symmetry, values_of
from citetopics.inference.gibbs.tables import DRAWN, POINT, RATES, Table
from citetopics.inference.gibbs.window import Named, Window, relabelled, within
from citetopics.inference.graph.expressions import DRAW, PARAMETER
from citetopics.inference.graph.roles import proportions_of
from citetopics.inference.graph.tables import softmax_of


@dataclass(frozen=True)
class Pooled:
    """
    Attributes:
        values: the model's and the guide's parameters, such that each table has its posterior
            mean; and the pseudo-counts.
        by_chain: each chain's mean of each table, by the story's name for it.
    """

    values: Values
    by_chain: list[Named]
    sample: Sample


def pooled(windows: list[list[Window]], symmetry: Symmetry, seed: int) -> Pooled:
    """Each chain's first window has its draws."""
    chain = windows[0][0].chain
    reference, tables = _mean_counts(windows[0][0]), chain.layout.tables
    by_chain, draws = [], []
    for own in windows:
        means: Named = {}
        for window in own:
            is_reference = window is windows[0][0]
            renaming = (
                {} if is_reference else symmetry.towards_counts(_mean_counts(window), reference)
            )
            for name, total in relabelled(window.sums, renaming).items():
                means[name] = means.get(name, 0) + total / sum(other.size for other in own)
            if window is own[0]:
                draws.append([_relabelled_draw(draw, renaming, tables) for draw in window.draws])
        by_chain.append(means)
    means = {name: np.mean([own[name] for own in by_chain], 0) for name in by_chain[0]}
    values = chain.values | {
        name: torch.from_numpy(np.array(array, order="C"))
        for name, array in _parameters(means, chain)
    }
    named = [{tables[n].name: x for n, x in within(own, "mean").items()} for own in by_chain]
    return Pooled(values, named, _sample(draws, chain, values, seed))


def _mean_counts(window: Window) -> Named:
    """With the priors, which hardly matter to an overlap."""
    means = window.means()
    return {n: mean * means.get(f"total/{n}", 1) for n, mean in within(means, "mean").items()}


def _relabelled_draw(draw: Named, renaming: Renaming, tables: Mapping[str, Table]) -> Named:
    counted = {n: x for n, x in draw.items() if n.startswith(("cells/", "counts/"))}
    for name in (name for name in renaming if f"cells/{name}" in draw):
        cells = list(np.unravel_index(draw[f"cells/{name}"], tables[name].shape))
        for axis, new in renaming[name].items():
            cells[axis] = new[cells[axis]]
        counted[f"cells/{name}"] = places_in(tables[name].shape, tuple(cells)).astype(np.uint32)
    return relabelled({n: x for n, x in draw.items() if n not in counted}, renaming) | counted


def _parameters(means: Named, chain: Chain) -> Iterator[tuple[str, np.ndarray]]:
    graph = chain.layout.graph
    yield from within(means, "estimate").items()
    for name, table in chain.layout.tables.items():
        if table.kind == POINT:
            mean = means[f"mean/{name}"]
            yield table.name, mean[..., 1] if table.is_coin else mean
        elif table.kind == DRAWN:
            weights = means[f"mean/{name}"] * means[f"total/{name}"]
            yield from as_parameters(table.parameters, weights).items()
        elif name in chain.drawn:
            mean = means[f"drawn/{name}"]
            variance = np.maximum(means[f"squares/{name}"] - mean**2, 1e-12 * mean**2 + 1e-300)
            if table.kind == RATES:
                shape = np.maximum(mean**2 / variance, 1e-3)
                parts = shape, shape / np.maximum(mean, 1e-200)
            else:
                is_variance = graph.blocks[table.parameters[0]].squared
                parts = mean, variance if is_variance else np.sqrt(variance)
            yield from zip(table.parameters, parts, strict=True)
    for group in (group for group in graph.groups if isinstance(group, OwnPrior)):
        name, chances = group.assignments[0].parameter, means[f"chances/{values_of(group.site)}"].T
        yield name, chances[:, 1] if chain.values[name].dim() == 1 else chances


def _sample(draws: list[list[Named]], chain: Chain, values: Values, seed: int) -> Sample:
    def stacked(folder: str) -> Named:
        names = within(draws[0][0], folder)
        return {
            n: np.array([[draw[f"{folder}/{n}"] for draw in own] for own in draws]) for n in names
        }

    tables, states = {}, [draw for own in draws for draw in own]
    for name in chain.layout.rows:
        table = chain.layout.tables[name]
        counts, cells = (
            [draw[f"{part}/{name}"] for draw in states] for part in ("counts", "cells")
        )
        ends = np.cumsum([0, *map(len, cells)])
        index = np.int32 if max(ends[-1], table.size) < 2**31 else np.int64
        parts = np.concatenate(counts), np.concatenate(cells, dtype=index), ends.astype(index)
        prior = chain.priors.concentration(name, values).numpy().copy()
        matrix = sparse.csr_array(parts, (len(states), table.size))
        tables[table.name] = Collapsed(table.shape, prior, matrix, table.is_coin)
    shares, picked = (
        {name.removeprefix(values_of("")): own for name, own in stacked(folder).items()}
        for folder in ("share", "picked")
    )
    sites = stacked("drawn") | {
        site: own.argmax(2).astype(np.int32) for site, own in picked.items()
    }
    log_joint = stacked("log_joint")[""].reshape(len(draws), -1)
    return Sample(seed, log_joint, shares, tables, sites, *_theta(chain))


def _theta(chain: Chain) -> tuple[str | None, str]:
    """The site or table that the documents' proportions simply follow from, and how."""
    story, size = chain.layout.graph.story, chain.priors.program.data.num_topics
    theta = proportions_of(story)
    source = softmax_of(theta) or theta
    if source:
        name = source.leaf(DRAW) or source.leaf(PARAMETER)
        return name, "softmax" if name in chain.drawn and softmax_of(theta) else ""
    own = (story.model[site] for site in chain.chances)
    topics = [site.name for site in own if site.plate == "documents" and site.size == size]
    return (topics[0], "indicator") if len(topics) == 1 else (None, "")
