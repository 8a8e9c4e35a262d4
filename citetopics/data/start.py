"""Where every method starts. One seed gives them all the same values."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache

import numpy as np
import torch
from scipy import sparse
from torch import Tensor

from citetopics.data.layout import Layout
from citetopics.data.observed import Observed
from citetopics.data.spectral import spectral_topics

Initial = Callable[[], Tensor]
#: Random topics differ from uniform by this much. Little noise lets the data separate them, which
#: finds higher bounds than starting far apart.
NOISE = 0.1
#: The share of a document that its block has in a start from the links.
_SURE = 0.9
STARTS = ("spectral", "random")


def started(layout: Layout, start: str, num_topics: int, seed: int) -> Layout:
    """The layout with this start's topics, which are found once, when a model first asks."""
    if start == "random":
        return layout

    @cache
    def topics() -> np.ndarray:
        random = _random_topics(num_topics, layout.counts.shape[1], seed)
        return spectral_topics(layout.counts, random, seed, layout.group)

    if layout.group.size > 1:  # Every rank takes part, and they may not all ask at the same point.
        topics()
    return replace(layout, first_topics=topics)


def memberships(layout: Layout, num_topics: int, seed: int) -> np.ndarray:
    """Proportions that put together the documents which cite, and are cited by, the same ones. They
    are random if the start is. -> (D, K)."""
    size, generator = len(layout.rows), np.random.default_rng(seed)
    if layout.start == "random" or size <= num_topics:
        return generator.dirichlet(np.ones(num_topics), size)
    from sklearn.cluster import KMeans  # Few fits need these, and they are slow to import.
    from sklearn.preprocessing import normalize
    from sklearn.utils.extmath import randomized_svd

    citing, (targets,) = (
        layout.links[layout.rows].astype(float),
        (layout.target_documents >= 0).nonzero(),
    )
    places = np.ones(len(targets)), (layout.target_documents[targets], targets)
    cited = sparse.csr_array(places, citing.shape) @ citing.T
    profiles = sparse.hstack([citing, cited], "csr")
    # Each degree has the mean added, so that documents with few links do not become directions.
    rows, columns = (sparse.diags_array((x + x.mean()) ** -0.5) for x in map(profiles.sum, (1, 0)))
    state = int(generator.integers(2**31))
    directions = randomized_svd(
        rows @ profiles @ columns, num_topics, n_iter=20, random_state=state
    )[0]
    blocks = KMeans(num_topics, n_init=10, random_state=state).fit_predict(normalize(directions))
    return _SURE * np.eye(num_topics)[blocks] + (1 - _SURE) / num_topics


def _random_topics(num_topics: int, size: int, seed: int) -> np.ndarray:
    table = 1.0 + NOISE * np.random.default_rng([seed, size]).random((num_topics, size))
    return table / table.sum(1, keepdims=True)


@dataclass(frozen=True)
class Filled:
    """A start that repeats its value. As a `view` it takes no memory for the repeats."""

    value: float | Tensor
    shape: tuple[int, ...]
    device: str

    def __call__(self) -> Tensor:
        return self.view().clone(memory_format=torch.contiguous_format)

    def view(self) -> Tensor:
        one = torch.as_tensor(self.value, dtype=torch.float64, device=self.device)
        return one.expand(self.shape)


class Start:
    """Initial values for `pyro.param`. Each comes as a function, which Pyro calls only once."""

    def __init__(self, data: Observed) -> None:
        self._data = data

    def topics(self, size: int) -> Initial:
        """K distributions over `size` values, set by the seed. (K, size).

        Over the vocabulary they are the topics that `fit`'s `start` names. Otherwise they are
        random, and nearly uniform.
        """
        data, found = self._data, self._data.layout.first_topics
        if found and size == data.num_words:
            # They come largest first, and the largest goes where alpha is highest.
            ranks = (-data.initial_alpha.cpu().numpy()).argsort(kind="stable").argsort()
            return lambda: data.tensor(found()[ranks])
        return lambda: data.tensor(_random_topics(data.num_topics, size, data.seed))

    def even(self, *shape: int) -> Initial:
        """Uniform distributions over the last dimension."""
        return self.full(1.0 / max(shape[-1], 1), *shape)

    def full(self, value: float, *shape: int) -> Initial:
        """One value in every cell."""
        shape = tuple(max(size, 1) for size in shape)  # An empty plate still has one element.
        return Filled(value, shape, self._data.device)

    def identity(self) -> Initial:
        """(K, K)."""
        return lambda: self._data.tensor(np.eye(self._data.num_topics))

    def alpha(self) -> Initial:
        """As the model was given it: () if all topics share one value, or else (K,)."""
        return lambda: self._data.tensor(np.array(self._data.given_alpha, dtype=np.float64))

    def gamma(self) -> Initial:
        """Each document's words spread evenly over the topics. (D, K)."""
        data = self._data  # The largest alpha keeps it even, and above every topic's prior.
        each = data.initial_alpha.max() + data.lengths.clamp_min(1.0)[:, None] / data.num_topics
        return Filled(each, (len(each), data.num_topics), data.device)
