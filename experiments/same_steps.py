"""Online Bayesian LDA (Hoffman, Blei and Bach, 2010) in three libraries, with the same steps.

Each function makes one pass over `counts` from the topics' parameters `start`, and returns where
they end. The batches, their weights and the number of updates of each gamma are the same.
"""

import numpy as np
from common import example
from gensim.matutils import Sparse2Corpus
from gensim.models import LdaModel
from scipy import sparse
from sklearn.decomposition import LatentDirichletAllocation

import citetopics as ct
from citetopics.inference.compiled.minibatches import DECAY, DELAY, Minibatches

#: The peers add 2e-16 to each word's normaliser. Under a prior of 0.01 that swamps a rare word's
#: weights, which fall to 1e-47, and they lose its count. This prior keeps the weights above it.
ALPHA, ETA, UPDATES = 0.1, 0.2, 5


class Given(np.random.RandomState):
    """The peers draw their starts at random. This hands them our topics, and our even gamma."""

    def __init__(self, topics: np.ndarray) -> None:
        super().__init__(0)
        self.topics = topics

    def gamma(self, shape: float, scale: float, size: tuple[int, int]) -> np.ndarray:
        return self.topics.copy() if size == self.topics.shape else np.ones(size)


def bayesian_lda(num_topics: int, smoothing: float = ETA) -> ct.Model:
    return example("seeded")["make_model"](num_topics, smoothing=smoothing, alpha=ALPHA)


def ours(counts: sparse.csr_array, start: np.ndarray, size: int) -> np.ndarray:
    # The peers update phi once more after gamma's last update. For us that is a sweep.
    options = {"batch_size": size, "inner_sweeps": UPDATES + 1, "dtype": "float64"}
    model, corpus = bayesian_lda(len(start)), ct.Corpus(counts)
    fit = ct.fit(model, corpus, "online", start={"lambda_beta": start}, max_iterations=1, **options)
    return fit.posterior["lambda_beta"]


def in_our_order(counts: sparse.csr_array, size: int) -> sparse.csr_matrix:
    batches = Minibatches(ct.LDA(2).init(ct.Corpus(counts)).data.layout, 0, size).of(0, 1)
    return sparse.csr_matrix(counts[np.concatenate([rows for rows, *_ in batches])], dtype=float)


def scikit_learn(counts: sparse.csr_array, start: np.ndarray, size: int) -> np.ndarray:
    model = LatentDirichletAllocation(
        len(start),
        doc_topic_prior=ALPHA,
        topic_word_prior=ETA,
        learning_decay=DECAY,
        learning_offset=DELAY - 1,  # It counts batches from 1.
        batch_size=size,
        total_samples=counts.shape[0],
        max_doc_update_iter=UPDATES,
        mean_change_tol=0,
        random_state=Given(start),
    )
    return model.partial_fit(in_our_order(counts, size)).components_


def gensim(counts: sparse.csr_array, start: np.ndarray, size: int) -> np.ndarray:
    model = LdaModel(
        None,
        len(start),
        {column: str(column) for column in range(counts.shape[1])},
        alpha=ALPHA,
        eta=ETA,
        decay=DECAY,
        offset=DELAY,
        chunksize=size,
        iterations=UPDATES,
        gamma_threshold=0,
        eval_every=None,
        dtype=np.float64,
        random_state=Given(start - ETA),  # It keeps the counts apart from the prior.
    )
    model.sync_state()  # Its first E-step would otherwise leave the prior out.
    model.update(list(Sparse2Corpus(in_our_order(counts, size), documents_columns=False)))
    return model.state.get_lambda()


def differences(counts: sparse.csr_array, num_topics: int, steps: int) -> dict[str, float]:
    """After so many steps, the largest relative difference of any entry of lambda from ours."""
    counts = counts[counts.sum(1) > 0]
    size = counts.shape[0] // steps
    counts = counts[: size * steps]
    start = np.random.default_rng(0).gamma(100, 0.01, (num_topics, counts.shape[1]))
    found = ours(counts, start, size)
    rows = {"start": start} | {p.__name__: p(counts, start, size) for p in (scikit_learn, gensim)}
    return {name: np.abs(theirs / found - 1).max() for name, theirs in rows.items()}
