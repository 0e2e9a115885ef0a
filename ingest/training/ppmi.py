"""Positive pointwise mutual information, reduced by SVD, as Levy, Goldberg and Dagan (2015) advise."""

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.linalg import LinearOperator, svds
from threadpoolctl import threadpool_limits

from ...store.errors import LexstoreError
from ...store.reporting import progress
from .cooccurrence import count_pairs
from .corpus import Corpus, Vectors
from .settings import SMOOTHING, Training

PRODUCTS_PER_DIM = 6  # about what the SVD takes; it only paces the progress bar
ROUNDING = 1e-5  # a row of U that is shorter than this is noise


def train_ppmi(corpus: Corpus, settings: Training) -> Vectors:
    """(words, dim): the rows of U at unit length. A word that the SVD knows nothing of has zeros."""
    rng = np.random.default_rng(settings.seed)
    matrix = ppmi(count_pairs(corpus, rng, by_distance=False))
    with threadpool_limits(1):  # ARPACK's many small products make threads wait for each other
        vectors = left_singular_vectors(matrix, settings.dim, rng)
    lengths = np.linalg.norm(vectors, axis=1, keepdims=True)
    return np.divide(vectors, lengths, out=np.zeros_like(vectors), where=lengths > ROUNDING)


def ppmi(counts: csr_array) -> csr_array:
    """max(0, log P(w, c) / (P(w) P(c))) for counts of (words, contexts), with P(c) smoothed."""
    smoothed = counts.sum(axis=0) ** SMOOTHING
    ratios = counts.data / np.repeat(counts.sum(axis=1), np.diff(counts.indptr))
    ratios *= smoothed.sum() / smoothed[counts.indices]
    matrix = csr_array(counts, dtype=np.float32, copy=True)
    matrix.data[:] = np.log(np.maximum(ratios, 1))
    matrix.eliminate_zeros()
    return matrix


def left_singular_vectors(matrix: csr_array, dim: int, rng: np.random.Generator) -> Vectors:
    """(rows, dim), for the largest singular values, the largest first."""
    rows, columns = np.count_nonzero(np.diff(matrix.indptr)), np.count_nonzero(np.bincount(matrix.indices))
    if dim >= min(rows, columns):
        raise LexstoreError(
            f"{rows:,} words and {columns:,} contexts allow a --dim of {max(min(rows, columns) - 1, 0):,} at "
            f"most, not {dim:,}. Lower --dim or --min-count, or give more text."
        )
    with progress("Reducing by SVD", PRODUCTS_PER_DIM * dim) as advance:

        def product(vector: Vectors) -> Vectors:
            advance(1)
            return matrix @ vector

        back = matrix.T.dot
        operator = LinearOperator(matrix.shape, product, back, matrix.dot, np.float32, back)  # pyright: ignore[reportCallIssue]
        left, values, _ = svds(operator, dim, rng=rng, return_singular_vectors="u")  # pyright: ignore[reportArgumentType]
    assert left is not None
    # Past the matrix's rank the directions are arbitrary.
    return (left * (values > ROUNDING * values.max()))[:, np.argsort(-values)]
