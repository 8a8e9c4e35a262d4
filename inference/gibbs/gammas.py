"""The Gamma tables of Poisson counts. Given the topics and the others, each is Gamma too."""

from collections.abc import Mapping

import numpy as np

from citetopics.inference.graph.structure import Graph

#: A draw of small shape may underflow, and a rate of zero has no log.
_LEAST = 1e-300


def redrawn(
    name: str,
    graph: Graph,
    prior: tuple[np.ndarray, np.ndarray],
    counts: np.ndarray,
    tables: Mapping[str, np.ndarray],
    generator: np.random.Generator,
) -> np.ndarray:
    shape, rate = prior
    for local, shared, axis in (term for own in graph.rates for term in own.terms):
        if name == local:
            rate = rate + tables[shared].sum(axis)
        if name == shared:
            rate = rate + np.expand_dims(tables[local].sum(0), axis)
    return np.maximum(generator.standard_gamma(shape + counts) / rate, _LEAST)


def total_rate(graph: Graph, tables: Mapping[str, np.ndarray]) -> float:
    terms = (term for own in graph.rates for term in own.terms)
    return sum(tables[local].sum(0) @ tables[shared].sum(axis) for local, shared, axis in terms)
