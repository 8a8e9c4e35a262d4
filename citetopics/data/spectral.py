"""Topics from the leading singular vectors of the counts.

The leading K directions span the topics. A document has few topics, so the rotation of those
directions that makes the documents sparsest, varimax, nearly separates them (Rohe and Zeng's
vintage sparse PCA). A few steps of non-negative matrix factorisation then sharpen them.
"""

import numpy as np
from scipy import linalg, sparse
from scipy.sparse.linalg import aslinearoperator, eigsh

from citetopics.corpus.graph import entry_rows
from citetopics.utils.processes import ProcessGroup

#: A larger corpus is sampled: so many documents, or so many for each topic if that is more.
_DOCUMENTS, _DOCUMENTS_A_TOPIC = 10_000, 25
#: Long documents are sampled more thinly, down to so many for each topic, to bound the memory.
_ENTRIES, _ENTRIES_A_TOPIC, _FEWEST_A_TOPIC = 500_000, 40_000, 20
_ROTATIONS, _FACTORISATION_STEPS = 100, 10
#: A matrix whose shorter side is below this is decomposed whole.
_SMALL = 300
#: The dense steps cost the square of the topics. Beyond so many, they are in float32, the singular
#: vectors are only approximate, and the rotations are cut in proportion.
_MANY_TOPICS = 100
#: The rows that are prepared together for their least squares, which stay in the cache.
_ROWS_AT_ONCE = 32
#: A smaller share of the largest singular value is rounding.
_LEAST = {"float64": 1e-6, "float32": 1e-3}
#: The found topics' share of the start; the rest is random, so that no word starts impossible.
_SHARE = 0.5


def spectral_topics(
    counts: sparse.csr_array, random_topics: np.ndarray, seed: int, group: ProcessGroup
) -> np.ndarray:
    """(K, V), largest first. If the counts span fewer than K directions, the rest stay random."""
    size = len(random_topics)
    sample = _sample(counts, size, group)
    topics = np.zeros_like(random_topics)
    if group.rank == 0 and sample.nnz:  # One rank works, so that all start alike to the last bit.
        words = np.unique(sample.indices)
        found = _factorise(sample[:, words], size, np.random.default_rng(seed))
        topics[: len(found), words] = _SHARE * found
    group.total(topics)
    topics += (1 - topics.sum(1, keepdims=True)) * random_topics
    return topics


def _sample(counts: sparse.csr_array, size: int, group: ProcessGroup) -> sparse.csr_array:
    """Documents with words, from the whole corpus, however the ranks have cut it."""
    rows = np.flatnonzero(np.diff(counts.indptr))
    firsts = np.cumsum([0, *group.gather(len(rows))])
    affordable = (
        max(_ENTRIES, _ENTRIES_A_TOPIC * size) * firsts[-1] // max(group.sum(counts.nnz), 1)
    )
    most = max(_DOCUMENTS, _DOCUMENTS_A_TOPIC * size)
    most = int(np.clip(affordable, _FEWEST_A_TOPIC * size, most))
    if firsts[-1] > most:
        chosen = np.sort(np.random.default_rng(0).choice(firsts[-1], most, replace=False))
        low, high = firsts[group.rank : group.rank + 2]
        rows = rows[chosen[(low <= chosen) & (chosen < high)] - low]
    return sparse.vstack(group.gather(counts[rows]), format="csr")


def _factorise(counts: sparse.csr_array, size: int, generator: np.random.Generator) -> np.ndarray:
    # The root tames a word that one document repeats. Words and documents are then scaled by their
    # noise, and adding the mean keeps the rare ones quiet.
    scaled = counts.astype(float).sqrt()
    word_scale, document_scale = ((s + s.mean()) ** -0.5 for s in (scaled.sum(0), scaled.sum(1)))
    scaled.data *= word_scale[scaled.indices] * document_scale[entry_rows(scaled)]

    scaled = scaled.astype(np.float32) if size > _MANY_TOPICS else scaled

    documents = _varimax(_leading(scaled, size, generator), generator).T
    topics, weights = (np.ascontiguousarray(a.clip(0)) for a in (documents @ scaled, documents))
    for _ in range(_FACTORISATION_STEPS):
        _improve(weights, topics, scaled)
        _improve(topics, weights, scaled.T)

    topics = topics / word_scale
    shares = topics.sum(1) * (weights / document_scale).sum(1)
    topics = topics[np.argsort(-shares)[: np.count_nonzero(shares)]]
    return topics / topics.sum(1, keepdims=True)


def _leading(matrix: sparse.csr_array, size: int, generator: np.random.Generator) -> np.ndarray:
    """The left singular vectors of the largest values that are not zero. (D, at most `size`)."""
    shorter = min(matrix.shape)
    is_large, wide = shorter > max(_SMALL, 2 * size), matrix.shape[0] == shorter
    if is_large and size > _MANY_TOPICS:
        from sklearn.utils.extmath import randomized_svd  # It is slow to import.

        state = int(generator.integers(2**31))
        vectors, values, _ = randomized_svd(matrix, size, n_iter=4, random_state=state)
    else:
        side = aslinearoperator(matrix) if is_large else matrix.astype(float)
        gram = side @ side.T if wide else side.T @ side
        if is_large:  # Equal blocks make it restart, and `svds` would do that unseeded.
            first, restarts = generator.normal(size=shorter), generator.spawn(1)[0]
            squares, vectors = eigsh(gram, size, tol=0.03**2, v0=first, rng=restarts)
        else:
            squares, vectors = linalg.eigh(gram.toarray())
        kept = squares.argsort(kind="stable")[-size:]
        values, vectors = squares[kept].clip(1e-30) ** 0.5, vectors[:, kept]
        vectors = vectors if wide else matrix @ vectors / values
    vectors = vectors[:, values > _LEAST[values.dtype.name] * values.max()]
    signs = np.sign(generator.normal(size=len(vectors)) @ vectors)  # Not the solver's.
    return (vectors * signs).astype(matrix.dtype)


def _varimax(vectors: np.ndarray, generator: np.random.Generator) -> np.ndarray:
    """Rotate until the squares vary most, with each column's long tail positive.

    This has many local optima, and the first rotation is random, which is how seeds differ.
    """
    rotation, before = linalg.qr(generator.normal(size=(vectors.shape[1],) * 2))[0], 0.0
    rotation, size = rotation.astype(vectors.dtype), vectors.shape[1]
    for _ in range(_ROTATIONS * _MANY_TOPICS // max(size, _MANY_TOPICS)):
        rotated = vectors @ rotation
        pull = rotated * rotated
        pull -= pull.mean(0)
        pull *= rotated
        left, values, right = np.linalg.svd(vectors.T @ pull)
        rotation = left @ right
        if values.sum() <= before * (1 + 1e-6):
            break
        before = values.sum()
    rotated = vectors @ rotation
    return rotated * np.sign((rotated * rotated * rotated).sum(0))


def _improve(factor: np.ndarray, other: np.ndarray, data: sparse.sparray) -> None:
    """Least squares for each row in turn, kept non-negative, so that data ~ factor^T other."""
    gram = other @ other.T
    for low in range(0, len(factor), _ROWS_AT_ONCE):
        rows = slice(low, low + _ROWS_AT_ONCE)
        own, outside = gram[rows, rows], gram[rows].copy()
        outside[:, rows] = 0
        block, rest = factor[rows], outside @ factor
        np.subtract((data @ other[rows].T).T, rest, out=rest)
        for k in np.flatnonzero(own.diagonal()):
            block[k] = (block[k] + (rest[k] - own[k] @ block) / own[k, k]).clip(0)
