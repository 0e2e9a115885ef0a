"""Regression with covariates that are not penalised, for any method.

In each fold, least squares on the covariates takes its part from the ratings and from the vectors, and the method
then maps what is left of the vectors to what is left of the ratings (Frisch, Waugh and Lovell).
"""

from dataclasses import replace
from statistics import median_high

import numpy as np

from .moments import Standardised
from .parallel import CACHED_CELLS, blocks, each
from .regressors import HeldOut, Regressor, working_bytes
from .splits import check_fold_count, folds_of, split

LOO_ROWS = 1_000  # Every fold is fitted from the start.
LEAST_SHARE = 1e-6  # of its variance that a dimension must keep. Less is the rounding of a copy of the covariates.


def cross_validate(
    regressor: Regressor, x: np.ndarray, y: np.ndarray, covariates: np.ndarray, fold: np.ndarray, groups: np.ndarray
) -> tuple[np.ndarray, list[HeldOut]]:
    """Held-out predictions by the (rows, columns) `covariates` alone, and those with the vectors too."""
    check_fold_count(fold, LOO_ROWS, "--covariates")
    alone = np.full(y.shape, np.nan)

    def gains_in(number: int) -> list[HeldOut]:
        """Fill in one fold's rows of `alone`, and give what the vectors add to them."""
        train, held = split(fold, number)
        basis = _basis(covariates, train)
        fitted = basis @ (basis[train].T @ y[train])
        alone[held] = fitted[held]
        rest = _unexplained(x, basis, train)
        if not rest.any():
            return [HeldOut(np.zeros(y[held].shape), count) for count in regressor.components or [None]]
        one_split = np.where(fold == number, 0, -1)
        variants = regressor.cross_validate(rest, y - fitted, one_split, groups)
        return [replace(variant, predicted=variant.predicted[held]) for variant in variants]

    numbers = folds_of(fold)
    gains_by_fold = each(gains_in, numbers, working_bytes(x))
    together = []
    for gains in zip(*gains_by_fold, strict=True):  # once for each number of components that was asked for
        predicted = alone.copy()
        for number, gain in zip(numbers, gains, strict=True):
            predicted[fold == number] += gain.predicted
        counts = [gain.components for gain in gains if gain.components]
        together.append(HeldOut(predicted, median_high(counts) if counts else None))
    return alone, together


def _basis(covariates: np.ndarray, train: np.ndarray) -> np.ndarray:
    """(rows, rank): a constant and the covariates, mixed so as to be orthonormal over the training rows."""
    scaled = Standardised.of(covariates, train)
    _, lengths, axes = np.linalg.svd(scaled.values, full_matrices=False)
    kept = lengths > 1e-8 * lengths[0]  # A covariate that repeats others adds no axis.
    mixed = ((covariates - scaled.mean) * scaled.scale) @ (axes[kept].T / lengths[kept])
    return np.column_stack([np.full(len(covariates), len(train) ** -0.5), mixed])


def _unexplained(x: np.ndarray, basis: np.ndarray, train: np.ndarray) -> np.ndarray:
    """The vectors less their fit on `basis`, in their own precision."""
    weights = np.zeros((basis.shape[1], x.shape[1]))
    squares = np.zeros(x.shape[1])
    origin = x[train[0]].astype(np.float64)  # Squares about 0 would round away the variance of a large dimension.
    for block in blocks(len(train), x.shape[1], CACHED_CELLS):
        moved = x[train[block]] - origin
        weights += basis[train[block]].T @ moved
        squares += np.einsum("ij,ij->j", moved, moved)
    # The basis is orthonormal, so each of its columns explains its weight squared. The first is the constant.
    about_the_mean = squares - weights[0] ** 2
    about_the_fit = squares - np.square(weights).sum(0)
    keeps_some = about_the_fit > LEAST_SHARE * about_the_mean
    rest = np.empty_like(x)
    for block in blocks(len(x), x.shape[1], CACHED_CELLS):
        rest[block] = (x[block] - origin - basis[block] @ weights) * keeps_some
    return rest
