"""The rows of each fold, the loop over folds, and the inner split that tunes a fit.

`fold` is (rows,): folds count from 0, and a row of fold -1 is always trained on and never predicted.
`groups` is (rows,), with one number for rows that are related.
"""

from collections.abc import Callable

import numpy as np

from ...store.errors import LexstoreError
from .models import Model
from .parallel import each


def folds_of(fold: np.ndarray) -> list[int]:
    """The folds that have rows to predict."""
    sizes = np.bincount(fold + 1)[1:]
    if len(fold) - sizes.max(initial=0) < 2:
        raise LexstoreError("a fold leaves fewer than 2 rows to train on. Use more rows, or more folds.")
    return np.flatnonzero(sizes).tolist()


def split(fold: np.ndarray, number: int) -> tuple[np.ndarray, np.ndarray]:
    """The training rows and the held-out rows of one fold."""
    return np.flatnonzero(fold != number), np.flatnonzero(fold == number)


def held_out(
    fit: Callable[[np.ndarray, np.ndarray], Model],
    x: np.ndarray,
    y: np.ndarray,
    fold: np.ndarray,
    bytes_each: int,
) -> np.ndarray:
    """Each fold's predictions by `fit(training rows, held-out rows)`, as (rows, features)."""
    predicted = np.full(y.shape, np.nan)

    def predict(number: int) -> None:
        train, held = split(fold, number)
        predicted[held] = fit(train, held).predict(x, held)

    each(predict, folds_of(fold), bytes_each)
    return predicted


def groups_of(groups: np.ndarray | None, rows: np.ndarray) -> np.ndarray:
    """The groups of `rows`, numbered from 0. Without two groups to set apart, each row is its own."""
    if groups is not None:
        numbers = np.unique(groups[rows], return_inverse=True)[1]
        if numbers.any():
            return numbers
    return np.arange(len(rows))


def validation_mask(groups: np.ndarray, share: float, rng: np.random.Generator) -> np.ndarray:
    """(rows,): true for whole groups, drawn to hold about `share` of the rows, and never all or none."""
    sizes = np.bincount(groups)
    order = rng.permutation(len(sizes))
    # A group too large for the share would leave little to train on, so it is drawn last.
    order = order[np.argsort(np.maximum(sizes[order], share * len(groups)), kind="stable")]
    taken = np.abs(np.cumsum(sizes[order[:-1]]) - share * len(groups)).argmin() + 1
    return np.isin(groups, order[:taken])
