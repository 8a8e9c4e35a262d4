"""Elements that read their document's discrete draws, as well as any of their own.

State `j * C + c` is the element's own joint value j, of J, with the shared draws' joint value c, of
C. `q` has each document's probabilities of c, and `phi` each element's of j, unless J is 1.
"""

import numpy as np

from citetopics.inference.compiled.kernels import inlined, kernel, special
from citetopics.inference.compiled.kernels.multinomial import Array, Sparse

_SMALLEST_LOG = -120.0


@kernel
def take_logs(table: Array, floor: float, logs: Array) -> None:
    for v in range(len(table)):
        for s in range(table.shape[1]):
            logs[v, s] = special.log(np.float64(table[v, s]) if table[v, s] > floor else floor)


@kernel
def assign(
    matrix: Sparse,
    places: tuple[Array, Array],
    logs: Array,
    q: Array,
    prior: Array,
    phi: Array,
    held: bool,
    found: tuple[Array, Array, Array],
    first: int,
    last: int,
) -> None:
    """Put each element's phi at its best, unless it is `held`.

    Args:
        places: each document's row of the matrix, and its first row of phi.
        logs: keys x states.
        prior: documents x J, the expected log of the lookups on the document's side.
        found: for each document, it gains the expected log of its keys given each c, its expected
            count of each j, and its elements' entropy.
    """
    (indptr, indices, counts), (rows, firsts), (messages, sums, entropy) = matrix, places, found
    own, shared = np.uintp(prior.shape[1]), np.uintp(q.shape[1])
    for d in range(np.uintp(first), np.uintp(last)):
        low = indptr[rows[d]]
        for i in range(low, indptr[rows[d] + 1]):
            key, count, n = np.uintp(indices[i]), np.float64(counts[i]), firsts[d] + i - low
            if own > 1 and not held:
                for j in range(own):
                    total = prior[d, j]
                    for c in range(shared):
                        total += q[d, c] * logs[key, j * shared + c]
                    phi[n, j] = total
                _softmax(phi[n])
            for j in range(own):
                weight = count
                if own > 1:
                    weight *= phi[n, j]
                    entropy[d] -= weight * special.log(max(phi[n, j], 1e-300))
                sums[d, j] += weight
                for c in range(shared):
                    messages[d, c] += weight * logs[key, j * shared + c]


@inlined
def _softmax(row: Array) -> None:
    top = row.max()
    for j in range(len(row)):
        row[j] = special.exp(max(row[j] - top, _SMALLEST_LOG))
    scale = 1 / row.sum()
    for j in range(len(row)):
        row[j] *= scale


@kernel
def scatter(
    matrix: Sparse,
    places: tuple[Array, Array],
    q: Array,
    phi: Array,
    table: Array,
    first: int,
    last: int,
) -> None:
    """Add count * phi * q to `table`, which is keys x states."""
    (indptr, indices, counts), (rows, firsts) = matrix, places
    own, shared = np.uintp(phi.shape[1]), np.uintp(q.shape[1])
    for d in range(np.uintp(first), np.uintp(last)):
        low = indptr[rows[d]]
        for i in range(low, indptr[rows[d] + 1]):
            key, count, n = np.uintp(indices[i]), np.float64(counts[i]), firsts[d] + i - low
            for j in range(own):
                weight = count * phi[n, j] if own > 1 else count
                for c in range(shared):
                    table[key, j * shared + c] += weight * q[d, c]
