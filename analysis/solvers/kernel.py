"""Kernel ridge regression: a Gaussian kernel on standardised vectors, and a free intercept."""

import numpy as np

from ...store.errors import LexstoreError
from .models import Kernel, gaussian
from .moments import Standardised, column_means
from .penalties import PENALTIES, dual_weights
from .splits import groups_of, held_out

GAMMA = 0.35  # over the dimension
MOST_ROWS = 8000  # Time grows with their cube, and memory with their square.


def cross_validate(
    x: np.ndarray, y: np.ndarray, fold: np.ndarray, groups: np.ndarray | None = None, seed: int = 0
) -> np.ndarray:
    """Held-out predictions, (rows, features), each fold with its own penalty. Nothing is drawn by `seed`."""
    _check_rows(x)
    return held_out(lambda train, _: _fit(x, y, train, groups), x, y, fold, 48 * len(x) ** 2)


def fit(x: np.ndarray, y: np.ndarray, groups: np.ndarray | None = None, seed: int = 0) -> Kernel:
    """The map from (rows, dim) to (rows, features), fitted on all rows. Nothing is drawn by `seed`."""
    _check_rows(x)
    return _fit(x, y, np.arange(len(x)), groups)


def _fit(x: np.ndarray, y: np.ndarray, rows: np.ndarray, groups: np.ndarray | None) -> Kernel:
    xs, y_mean, root_gamma = Standardised.of(x, rows), column_means(y, rows), np.sqrt(GAMMA / x.shape[1])
    support = xs.values * root_gamma
    kernel = gaussian(support, support)
    means = kernel.mean(0)
    kernel -= means
    kernel -= (means - means.mean())[:, None]
    weights, penalty = dual_weights(kernel, y[rows] - y_mean, groups_of(groups, rows), PENALTIES)
    # With weights that sum to zero, centring a new row's kernel only moves the intercept.
    weights -= weights.mean(0)
    return Kernel(y_mean - means @ weights, xs.mean, xs.scale * root_gamma, support, weights, penalty=penalty)


def _check_rows(x: np.ndarray) -> None:
    if len(x) > MOST_ROWS:
        raise LexstoreError(
            f"the kernel method takes at most {MOST_ROWS:,} rows, not {len(x):,}. "
            "Use --method ridge or --method mlp, or fewer rows."
        )
