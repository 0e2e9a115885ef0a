"""The components of partial least squares, for a block of folds at once.

This is the kernel algorithm of Dayal and MacGregor (1997), which needs only products with X'X and X'Y.
Both are of centred and scaled training rows.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from .eigenvectors import top_eigenvectors
from .moments import reciprocal

NEGLIGIBLE_VARIANCE = 1e-11  # of the vectors' total: what lies below it is rounding, and adds no rank

Product = Callable[[np.ndarray], np.ndarray]  # (..., folds, m) to (..., folds, n), by each fold's own matrix


@dataclass(frozen=True)
class Problems:
    """One regression for each fold."""

    times_xx: Product
    times_xy: Product
    times_yx: Product
    yx: Callable[[int], np.ndarray]  # one fold's Y'X itself, (features, dim)
    variance: np.ndarray  # (folds,): the trace of X'X


class RankExhaustedError(Exception):
    """Some fold has no more than `usable` components."""

    def __init__(self, usable: int) -> None:
        self.usable = usable


def extract(problems: Problems, dim: int, components: int) -> tuple[np.ndarray, np.ndarray]:
    """Rotations R, (folds, components, dim), and loadings Q, (folds, components, features).

    The scores XR' are orthonormal, and the first k of them times the first k loadings predict Y.
    """
    folds, left = len(problems.variance), problems.variance.astype(float)
    gram = np.array([yx @ yx.T for yx in map(problems.yx, range(folds))])  # of Y'X as it is deflated
    exact_trace = gram.trace(0, 1, 2)
    rotations, x_loadings = np.zeros((2, folds, components, dim))
    y_loadings = np.zeros((folds, components, gram.shape[1]))
    # Once Y is fitted perfectly there is no direction left to follow. Any will do, as it gets no weight.
    nudges = 1e-30 * np.random.default_rng(0).standard_normal((components, dim))
    for k in range(components):
        if (left <= NEGLIGIBLE_VARIANCE * problems.variance).any():
            raise RankExhaustedError(k)
        r, p, q = rotations[:, :k], x_loadings[:, :k], y_loadings[:, :k]  # The deflated Y'X is Y'X - q'p.
        for f in np.flatnonzero(gram.trace(0, 1, 2) < 1e-4 * exact_trace):  # The updates have cost digits.
            deflated = problems.yx(int(f)) - q[f].T @ p[f]
            gram[f] = deflated @ deflated.T
            exact_trace[f] = gram[f].trace()

        mix = top_eigenvectors(gram)
        rotation = problems.times_yx(mix) - _through(mix, q, p) + nudges[k]
        for _ in range(2):  # One pass of Gram-Schmidt lets errors grow.
            rotation -= _through(rotation, p, r)
        pair = np.stack([rotation, problems.times_xx(rotation)])
        pair *= reciprocal(np.sqrt(np.abs(np.vecdot(*pair))))[:, None]
        explained = np.vecdot(pair[1], pair[1])

        # Deflating takes one outer product from Y'X, which changes `gram` by a matrix of rank 2.
        loading, change = problems.times_xy(pair)
        change -= _through(pair[1], p, q) + explained[:, None] / 2 * loading
        gram -= np.stack([loading, change], axis=2) @ np.stack([change, loading], axis=1)
        rotations[:, k], x_loadings[:, k], y_loadings[:, k] = *pair, loading
        left -= explained
    return rotations, y_loadings


def _through(vectors: np.ndarray, a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """Each fold's vector times its A'B: (folds, m), (folds, k, m) and (folds, k, n) to (folds, n)."""
    return (vectors[:, None] @ a.mT @ b)[:, 0]
