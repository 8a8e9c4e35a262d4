"""What is kept of a stretch of one chain: sums for its means, and a fixed number of its states."""

from collections import deque
from collections.abc import Mapping

import numpy as np

from citetopics.inference.gibbs.chain import Chain
from citetopics.inference.gibbs.counts import places_in, renamed
from citetopics.inference.gibbs.shared import OwnPrior
from citetopics.inference.gibbs.symmetry import Renaming, Symmetry, values_of
from citetopics.inference.gibbs.tables import CONSTANT

#: Arrays under names such as "mean/beta": what they are, and the table, estimate or site.
Named = dict[str, np.ndarray]


class Window:
    """Every state is relabelled to agree with the one that the stretch began from.

    Attributes:
        start: the sweep that it follows.
        size: the number of states in `sums`.
    """

    def __init__(
        self, chain: Chain, symmetry: Symmetry, estimates: list[str], start: int, draws: int
    ) -> None:
        self.chain, self.symmetry, self.estimates = chain, symmetry, estimates
        self.start, self.size, self.reference = start, 0, symmetry.some_tokens(chain)
        self.sums: Named = {}
        self.draws: deque[Named] = deque(maxlen=draws)

    def add(self, to_sums: bool, to_draws: bool) -> None:
        renaming = self.symmetry.towards_state(self.chain, self.reference)
        if to_sums:
            self.size += 1
            for name, array in relabelled(self._summands(), renaming).items():
                if name in self.sums:
                    self.sums[name] += array
                else:
                    self.sums[name] = array.copy(order="K")
        if to_draws:
            self.draws.append(self._draw(renaming))

    def _summands(self) -> Named:
        chain, layout = self.chain, self.chain.layout
        tables = (name for name, table in layout.tables.items() if table.kind != CONSTANT)
        found = {f"mean/{name}": chain.mean(name) for name in tables}
        found |= {f"total/{name}": rows.of(chain.totals) for name, rows in layout.rows.items()}
        for name, own in chain.drawn.items():
            found |= {f"drawn/{name}": own, f"squares/{name}": own**2}
        found |= {f"chances/{values_of(site)}": own.T for site, own in chain.chances.items()}
        return found | {f"estimate/{name}": chain.values[name].numpy() for name in self.estimates}

    def _draw(self, renaming: Renaming) -> Named:
        chain, layout = self.chain, self.chain.layout
        found: Named = {
            f"drawn/{name}": own.astype(np.float32) for name, own in chain.drawn.items()
        }
        for plate, tokens in zip(layout.plates, chain.tokens, strict=True):
            if isinstance(plate.group, OwnPrior):  # As indicators, which can be relabelled.
                found[f"picked/{values_of(plate.group.site)}"] = (
                    np.arange(plate.group.size)[:, None] == tokens[:, 1]
                )
            for site, size in plate.group.sizes.items() if len(tokens) else ():
                found[f"share/{values_of(site)}"] = np.bincount(
                    plate.values(site, tokens), None, size
                ) / len(tokens)
        found = relabelled(found, renaming) | {"log_joint/": np.array(chain.log_joint())}
        for name in layout.rows:
            cells, counts, _ = chain.counts[name].renamed(renaming.get(name, {}))
            found[f"cells/{name}"] = places_in(layout.tables[name].shape, cells).astype(np.uint32)
            found[f"counts/{name}"] = _narrowed(counts)
        return found

    def means(self) -> Named:
        return {name: total / self.size for name, total in self.sums.items()}

    def state(self) -> Named:
        state = {"start": np.array([self.start]), "size": np.array([self.size])}
        parts = {"sums": self.sums, "reference": self.reference} | dict(enumerate(self.draws))
        return state | {f"{key}/{n}": x for key, part in parts.items() for n, x in part.items()}

    def restore(self, saved: Mapping[str, np.ndarray]) -> None:
        self.start, self.size = int(saved["start"][0]), int(saved["size"][0])
        like, sums = self._summands(), within(saved, "sums")
        self.sums = {name: np.empty_like(like[name]) for name in like if sums}
        for name, total in self.sums.items():
            total[...] = sums[name].reshape(total.shape)
        self.reference = within(saved, "reference")
        self.draws.clear()
        while draw := within(saved, str(len(self.draws))):
            self.draws.append(draw)
            if len(self.draws) == self.draws.maxlen:
                break


def relabelled(arrays: Named, renaming: Renaming) -> Named:
    return {n: renamed(x, renaming.get(n.partition("/")[2], {})) for n, x in arrays.items()}


def within(arrays: Mapping[str, np.ndarray], folder: str) -> Named:
    prefix = f"{folder}/"
    return {n.removeprefix(prefix): x for n, x in arrays.items() if n.startswith(prefix)}


def _narrowed(counts: np.ndarray) -> np.ndarray:
    whole = counts.astype(np.min_scalar_type(int(counts.max(initial=0))))
    return whole if (whole == counts).all() else counts
