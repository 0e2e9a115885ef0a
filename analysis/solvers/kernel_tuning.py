"""Raising the penalty of kernel ridge on many rows, where those come in groups.

A sample of the rows holds only a few of each group, such as the tokens of one word. All the rows repeat each group's
noise more often, and so need a stronger penalty than the sample chooses.
"""

import numpy as np

from .kernel_system import KernelSystem, feature_blocks
from .penalties import PENALTIES, feature_weights
from .splits import groups_of, validation_rows

STEP = PENALTIES[1] / PENALTIES[0]
LEAST_GROUP_ROWS = 2  # in the group of an average row. With fewer, the sample's penalty stands.


def repeats_rows(groups: np.ndarray) -> bool:
    """Whether groups, (rows,) and from 0, are large enough for the penalty to need raising."""
    return bool(np.bincount(groups)[groups].mean() >= LEAST_GROUP_ROWS)


def raised_penalties(
    system: KernelSystem, y: np.ndarray, is_training: np.ndarray, penalties: np.ndarray, groups: np.ndarray, seed: int
) -> np.ndarray:
    """Each of (folds,) `penalties`, raised for as long as that lowers the error on some of its fold's training groups.

    `y` is (rows, features), and `is_training` is a (rows, folds) mask.
    """
    is_checked = np.zeros_like(is_training)
    for fold, mask in enumerate(is_training.T):
        rows = np.flatnonzero(mask)
        is_checked[rows, fold] = validation_rows(groups_of(groups, rows), seed)
    is_fitted = is_training & ~is_checked

    least_errors = _errors(system, y, is_fitted, is_checked, penalties)
    is_rising = np.ones(len(penalties), bool)
    while is_rising.any():
        errors = _errors(system, y, is_fitted, is_checked, penalties * STEP)
        is_rising &= (errors < least_errors) & ~np.isclose(penalties, PENALTIES[-1])
        penalties = np.where(is_rising, penalties * STEP, penalties)
        least_errors = np.where(is_rising, errors, least_errors)
    return penalties


def _errors(
    system: KernelSystem, y: np.ndarray, is_fitted: np.ndarray, is_checked: np.ndarray, penalties: np.ndarray
) -> np.ndarray:
    """(folds,): the squared error of the standardised ratings, on each fold's checked rows."""
    errors = np.zeros(len(penalties))
    for features in feature_blocks(y, is_fitted):
        ratings = y[:, features]
        predicted = system.times(system.weights(ratings, is_fitted, penalties))
        for fold, (fitted, checked) in enumerate(zip(is_fitted.T, is_checked.T, strict=True)):
            residuals = ratings - predicted[:, fold]
            squares = np.square(residuals[checked] - residuals[fitted].mean(0)).sum(0)
            errors[fold] += squares @ feature_weights(ratings[fitted].var(0))
    return errors
