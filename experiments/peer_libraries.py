"""The other libraries, behind one interface: train, and at each mark give the passes made, the
CPU seconds spent training and the parameters. Install them with the `peers` extra."""

import time
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import tomotopy
from common import grid
from gensim.matutils import Sparse2Corpus
from gensim.models import LdaModel
from scipy import sparse
from sklearn.decomposition import LatentDirichletAllocation

ALPHA, PSEUDO_COUNT = 0.1, 0.01
Params = dict[str, np.ndarray]
Marks = list[tuple[int, float, Params]]


class Clock:
    """Stops while parameters are copied out."""

    def __init__(self, marks: Sequence[int]) -> None:
        self.marks, self.found, self.passes = marks, [], 0
        self.started = time.process_time()

    def passed(self, params: Callable[[], Params]) -> None:
        stopped, self.passes = time.process_time(), self.passes + 1
        if self.passes in self.marks:
            self.found.append((self.passes, stopped - self.started, normalised(params())))
        self.started += time.process_time() - stopped


def normalised(params: Params) -> Params:
    values = {name: np.array(value, dtype=np.float64) for name, value in params.items()}
    return values | {"beta": values["beta"] / values["beta"].sum(-1, keepdims=True)}


def averaged(
    model: Any, marks: Sequence[int], read: Callable[[], Params], states: int = 50
) -> Iterator[tuple[int, float, Params]]:
    """Train a tomotopy model. One state of a sampler predicts much worse than the mean of many, so
    each mark gives the mean of `read` over the second half of its sweeps. Reading is not timed."""
    kept = {mark: range(mark, mark // 2, -max(mark // (2 * states), 1)) for mark in marks}
    sums, done, seconds = {mark: {} for mark in marks}, 0, 0.0
    for sweep in sorted(set().union(*kept.values())):
        started = time.process_time()
        model.train(sweep - done, workers=1)
        seconds, done, state = seconds + time.process_time() - started, sweep, read()
        for mark in sums:
            if sweep in kept[mark]:
                sums[mark] = {name: x + sums[mark].get(name, 0) for name, x in state.items()}
        if sweep in sums:
            yield sweep, seconds, {n: x / len(kept[sweep]) for n, x in sums.pop(sweep).items()}


def sampler(counts: sparse.csr_array, size: int, seed: int, eta: float, **options: Any) -> Any:
    if "num_beta_samples" in options:
        model = tomotopy.CTModel(k=size, smoothing_alpha=ALPHA, eta=eta, seed=seed)
    else:
        model = tomotopy.LDAModel(k=size, alpha=ALPHA, eta=eta, seed=seed)
    for name, value in options.items():
        getattr(model, name)  # A misspelt setting would otherwise be accepted and ignored.
        setattr(model, name, value)
    for low, high in zip(counts.indptr, counts.indptr[1:], strict=False):
        model.add_doc(counts.indices[low:high].repeat(counts.data[low:high]).astype(str).tolist())
    model.train(0, workers=1)  # This builds its tables.
    return model


def gibbs(
    counts: sparse.csr_array, size: int, seed: int, marks: Sequence[int], eta: float, **options: Any
) -> Marks:
    model = sampler(counts, size, seed, eta, **options)
    seen = [int(word) for word in model.used_vocabs]

    def params() -> Params:
        beta = np.full((size, counts.shape[1]), eta)  # It never saw the other words.
        beta[:, seen] = [model.get_topic_word_dist(k, normalize=False) for k in range(size)]
        if isinstance(model, tomotopy.CTModel):
            return normalised({"beta": beta, "mu": model.prior_mean, "sigma": model.prior_cov})
        return normalised({"beta": beta, "alpha": model.alpha})

    return list(averaged(model, marks, params))


def scikit_learn(
    counts: sparse.csr_array, size: int, seed: int, marks: Sequence[int], eta: float, **options: Any
) -> Marks:
    class Timed(LatentDirichletAllocation):
        seen = 0

        def _em_step(self, batch: Any, *args: Any, **kwargs: Any) -> None:
            super()._em_step(batch, *args, **kwargs)
            self.seen += batch.shape[0]
            if self.seen % counts.shape[0] == 0:
                clock.passed(lambda: {"beta": self.components_})

    priors = {"doc_topic_prior": ALPHA, "topic_word_prior": eta}
    matrix = counts.astype(options.pop("dtype", "float32"))
    clock = Clock(marks)
    Timed(size, max_iter=marks[-1], random_state=seed, **priors, **options).fit(matrix)
    return clock.found


def gensim(
    counts: sparse.csr_array, size: int, seed: int, marks: Sequence[int], eta: float, **options: Any
) -> Marks:
    class Timed(LdaModel):
        seen = 0

        def do_mstep(self, rho: float, other: Any, extra_pass: bool = False) -> None:
            super().do_mstep(rho, other, extra_pass)
            self.seen += other.numdocs
            if self.seen % counts.shape[0] == 0:
                clock.passed(lambda: {"beta": self.get_topics(), "alpha": self.alpha})

    documents = list(Sparse2Corpus(sparse.csr_matrix(counts), documents_columns=False))
    words = {column: str(column) for column in range(counts.shape[1])}
    fixed = {"alpha": ALPHA, "eta": eta, "eval_every": None, "random_state": seed}
    clock = Clock(marks)
    Timed(documents, size, words, passes=marks[-1], **fixed | options)
    return clock.found


class Peer(NamedTuple):
    """Each of its `settings` is tried for so many `trial` passes, and the best goes on."""

    train: Callable[..., Marks]
    marks: tuple[int, ...]
    trial: int
    settings: list[dict]


_PASSES = (1, 2, 3, 4, 6, 8, 11, 15, 20, 30)
_SWEEPS = (20, 40, 70, 100, 150, 200, 300, 400, 500, 700, 1000)
PEERS = {
    "LDA": {
        "tomotopy, tuned": Peer(
            gibbs, _SWEEPS, 1000, grid(optim_interval=(10,), eta=(0.01, 0.02, 0.05, 0.1, 0.2))
        ),
        "tomotopy, our priors": Peer(
            gibbs, _SWEEPS, 1000, grid(optim_interval=(0,), eta=(PSEUDO_COUNT,))
        ),
        "scikit-learn": Peer(
            scikit_learn,
            _PASSES,
            11,
            grid(learning_method=("batch", "online"), eta=(0.01, 0.03, 0.1, 0.2)),
        ),
        "gensim": Peer(
            gensim,
            _PASSES,
            6,
            grid(chunksize=(256,), offset=(16.0,), alpha=(ALPHA, "auto"), eta=(0.1, 0.2, 0.4)),
        ),
    },
    "CTM": {
        "tomotopy, tuned": Peer(
            gibbs,
            (10, 20, 40, 70, 100, 150, 200),
            40,
            grid(num_beta_samples=(10,), eta=(0.01, 0.1)),
        )
    },
}
