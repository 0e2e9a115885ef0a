"""The rows of each fold, the loop over folds, and the inner split that tunes a fit.

`fold` is (rows,): folds count from 0, and a row of fold -1 is always trained on and never predicted.
`groups` is (rows,), with one number for rows that are related.
"""

from collections.abc import Callable

import numpy as np

from ...store.errors import LexstoreError
from .models import Model
from .parallel import each

FitFold = Callable[[np.ndarray, np.ndarray], Model]  # from a fold's training rows and its held-out rows

FEW_FOLDS = 20  # up to this many, there is no limit
VALIDATION_SHARE = 0.2
MOST_VALIDATION_ROWS = 4_000


def check_fold_count(fold: np.ndarray, loo_rows: int, method: str) -> None:
    """Refuse more work than leaving out `loo_rows` rows one at a time would be."""
    count = int(fold.max()) + 1
    if count > FEW_FOLDS and count * len(fold) > loo_rows**2:
        raise LexstoreError(
            f"{count:,} folds of {len(fold):,} rows are over the limit for {method}: folds times rows may be "
            f"{loo_rows**2:,}, which for --cv loo is {loo_rows:,} rows. Use --cv 10."
        )


def folds_of(fold: np.ndarray) -> list[int]:
    """The folds that have rows to predict."""
    sizes = np.bincount(fold + 1)[1:]
    if len(fold) - sizes.max(initial=0) < 2:
        raise LexstoreError("a fold leaves fewer than 2 rows to train on. Use more rows, or more folds.")
    return np.flatnonzero(sizes).tolist()


def split(fold: np.ndarray, number: int) -> tuple[np.ndarray, np.ndarray]:
    """The training rows and the held-out rows of one fold."""
    return np.flatnonzero(fold != number), np.flatnonzero(fold == number)


def fold_models(fit: FitFold, fold: np.ndarray, bytes_each: int) -> list[Model]:
    """Each fold's fit. One takes about `bytes_each` of memory while it runs."""
    return each(lambda number: fit(*split(fold, number)), folds_of(fold), bytes_each)


def held_out(fit: FitFold, x: np.ndarray, y: np.ndarray, fold: np.ndarray, bytes_each: int) -> np.ndarray:
    """Each fold's predictions, as (rows, features), without keeping its fit."""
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


def members_by_size(groups: np.ndarray) -> list[np.ndarray]:
    """For each size that groups have, the rows of those groups, as (groups, size)."""
    sizes = np.bincount(groups)[groups]
    order = np.argsort(groups, kind="stable")
    return [order[sizes[order] == size].reshape(-1, size) for size in np.unique(sizes)]


def validation_rows(groups: np.ndarray, seed: int) -> np.ndarray:
    """The mask of the rows on which ridge tries its penalties, where there are too many to leave out each."""
    share = min(VALIDATION_SHARE, MOST_VALIDATION_ROWS / len(groups))
    return validation_mask(groups, share, np.random.default_rng(seed))


def validation_mask(groups: np.ndarray, share: float, rng: np.random.Generator) -> np.ndarray:
    """(rows,): true for whole groups, drawn to hold about `share` of the rows, and never all or none."""
    sizes = np.bincount(groups)
    order = rng.permutation(len(sizes))
    # A group too large for the share would leave little to train on, so it is drawn last.
    order = order[np.argsort(np.maximum(sizes[order], share * len(groups)), kind="stable")]
    taken = np.abs(np.cumsum(sizes[order[:-1]]) - share * len(groups)).argmin() + 1
    return np.isin(groups, order[:taken])
