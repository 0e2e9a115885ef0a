"""The top eigenvector of symmetric matrices, to rounding error, at a fraction of LAPACK's cost for all."""

import numpy as np

from .moments import reciprocal

LARGEST_SQUARED = 128


def top_eigenvectors(matrices: np.ndarray) -> np.ndarray:
    """(count, size, size), positive semi-definite, to (count, size). Lengths and signs are arbitrary."""
    if matrices.shape[1] <= LARGEST_SQUARED:
        return _by_squaring(matrices)
    return np.array([_by_lanczos(matrix) for matrix in matrices])


def _by_squaring(matrices: np.ndarray) -> np.ndarray:
    """Each squaring squares the ratio of the top two eigenvalues, and is one batched product."""
    power = matrices * reciprocal(np.abs(matrices.trace(0, 1, 2)))[:, None, None]
    for _ in range(40):  # Only a tie lasts so long, and then any of the tied vectors will do.
        power = power @ power.mT
        purity = power.trace(0, 1, 2)  # 1 for a matrix of rank one
        power *= reciprocal(purity)[:, None, None]
        if ((purity > 0.7) | (purity == 0)).all():
            break
    # The other eigenvalues now sum to about 0.05 of the top one at most, so twelve factors leave 1e-15.
    vectors = power[np.arange(len(power)), power.diagonal(0, 1, 2).argmax(1), None]
    for _ in range(11):
        vectors = vectors @ power
    return vectors[:, 0]


def _by_lanczos(matrix: np.ndarray) -> np.ndarray:
    """Lanczos' iteration, with full reorthogonalisation."""
    size = len(matrix)
    basis, diagonal, below = np.empty((size, size)), [], []
    vector = np.random.default_rng(0).standard_normal(size)
    length = np.linalg.norm(vector)
    while True:
        done = basis[: len(diagonal) + 1]
        done[-1] = vector / length
        vector = matrix @ done[-1]
        diagonal.append(vector @ done[-1])
        for _ in range(2):
            vector -= (done @ vector) @ done
        length = np.sqrt(vector @ vector)
        exhausted = len(done) == size or length <= 1e-13 * abs(diagonal[0])
        if exhausted or len(done) % 8 == 0:
            values, vectors = np.linalg.eigh(np.diag(diagonal) + np.diag(below, -1))
            if exhausted or length * abs(vectors[-1, -1]) <= 1e-13 * abs(values[-1]):
                return vectors[:, -1] @ done
        below.append(length)
