"""The states that a fit keeps of its chains, and draws of the tables that were integrated out."""

import zlib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse, special


class Collapsed(NamedTuple):
    """Given a state, each of its rows is Dirichlet(prior + counts).

    Attributes:
        counts: the states of each chain in turn x the table's cells.
        is_coin: whether the story has only the last of each row's two probabilities.
    """

    shape: tuple[int, ...]
    prior: np.ndarray
    counts: sparse.csr_array
    is_coin: bool


@dataclass(frozen=True)
class Sample:
    """All arrays begin with chains x draws.

    Attributes:
        shares: for each discrete site, the share of its tokens that have each value.
        sites: the draws of those that were not integrated out, and have no value for each token.
        theta, theta_as: the table or site that the documents' proportions simply follow from, if
            any; and "softmax" or "indicator" if they are not that itself.
    """

    seed: int
    log_joint: np.ndarray
    shares: dict[str, np.ndarray]
    tables: dict[str, Collapsed]
    sites: dict[str, np.ndarray]
    theta: str | None
    theta_as: str

    @property
    def names(self) -> list[str]:
        return list(dict.fromkeys([*["theta"] * bool(self.theta), *self.tables, *self.sites]))

    def each(self, name: str) -> Iterator[np.ndarray]:
        """Each chain's draws in turn. They are the same every time."""
        if name != "theta" or not self.theta:
            return self._of_site(name)
        if self.theta_as == "indicator":
            return (np.eye(self.shares[self.theta].shape[-1])[x] for x in self._of_site(self.theta))
        if self.theta_as == "softmax":
            return (special.softmax(logits, -1) for logits in self._of_site(self.theta))
        return self._of_site(self.theta)

    def together(self, names: list[str], means: bool = False) -> Iterator[dict[str, np.ndarray]]:
        """Joint draws of sites, which are independent given a state, or their `means` there."""
        for draws in zip(*(self._of_site(name, means) for name in names), strict=True):
            yield dict(zip(names, draws, strict=True))

    def _of_site(self, name: str, means: bool = False) -> Iterator[np.ndarray]:
        if name in self.sites:
            kind = np.result_type(self.sites[name], np.int64)
            yield from (draw.astype(kind) for chain in self.sites[name] for draw in chain)
            return
        (shape, prior, counts, is_coin), generator = (
            self.tables[name],
            generator_for(name, self.seed),
        )
        for state in range(counts.shape[0]):
            weights = counts[[state]].toarray().reshape(shape) + prior
            table = (
                weights / weights.sum(-1, keepdims=True) if means else dirichlet(weights, generator)
            )
            yield table[..., 1] if is_coin else table

    def pack(self) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
        arrays = {"log_joint": self.log_joint}
        arrays |= {f"shares/{name}": shares for name, shares in self.shares.items()}
        arrays |= {f"sites/{name}": own for name, own in self.sites.items()}
        for name, table in self.tables.items():
            arrays[f"prior/{name}"] = table.prior
            arrays |= {f"{part}/{name}": getattr(table.counts, part) for part in _CSR}
        tables = {n: {"shape": t.shape, "is_coin": t.is_coin} for n, t in self.tables.items()}
        names = {"shares": list(self.shares), "sites": list(self.sites), "tables": tables}
        return names | {"seed": self.seed, "theta": [self.theta, self.theta_as]}, arrays

    @staticmethod
    def unpack(record: Mapping[str, Any], arrays: Mapping[str, np.ndarray]) -> "Sample":
        tables, states = {}, arrays["log_joint"].size
        for name, table in record["tables"].items():
            parts, shape = tuple(arrays[f"{part}/{name}"] for part in _CSR), tuple(table["shape"])
            counts = sparse.csr_array(parts, (states, int(np.prod(shape))))
            counts.check_format()
            tables[name] = Collapsed(shape, arrays[f"prior/{name}"], counts, table["is_coin"])
        shares, sites = ({n: arrays[f"{g}/{n}"] for n in record[g]} for g in ("shares", "sites"))
        return Sample(record["seed"], arrays["log_joint"], shares, tables, sites, *record["theta"])


_CSR = ("data", "indices", "indptr")


def generator_for(name: str, seed: int) -> np.random.Generator:
    return np.random.default_rng([seed, zlib.crc32(name.encode())])


def dirichlet(concentration: np.ndarray, generator: np.random.Generator) -> np.ndarray:
    """One draw of each row. It goes by logs, since a small concentration's gammas all underflow."""
    logs = np.log(generator.standard_gamma(concentration + 1))
    logs -= generator.standard_exponential(concentration.shape) / concentration
    return special.softmax(logs, -1)
