"""The classifier of `probe` and `explain`: logistic regression, or a user's estimator."""

from dataclasses import dataclass
from math import isfinite
from statistics import median_low

import numpy as np

from ...store.errors import LexstoreError
from . import estimators, logistic
from .estimators import Estimator
from .logistic import Verdicts
from .logistic_tuning import best_c

LEAST_C, MOST_C = 1e-8, 1e6


@dataclass(frozen=True)
class Classifier:
    c: float | None  # None lets each fold choose its own
    seed: int
    estimator: Estimator = None

    def __post_init__(self) -> None:
        if self.estimator is not None:
            estimators.check_kind(self.estimator, "classifier")
            if self.c is not None:
                raise LexstoreError("c is for lexstore's own probe. Set the penalty in the estimator.")
        if self.c is not None and not (isfinite(self.c) and LEAST_C <= self.c <= MOST_C):
            raise LexstoreError(f"--c must be {LEAST_C:g} to {MOST_C:g}, not {self.c:g}. A smaller one penalises more.")

    def c_of_fold(self, x: np.ndarray, labels: np.ndarray, fold: np.ndarray, groups: np.ndarray) -> np.ndarray:
        """(folds,). If every fold is -1, there is one C, for all rows."""
        if self.c is None:
            return best_c(x, labels, fold, groups, self.seed)
        return np.full(max(fold.max() + 1, 1), float(self.c))

    def cross_validate(
        self, x: np.ndarray, labels: np.ndarray, fold: np.ndarray, groups: np.ndarray
    ) -> tuple[Verdicts, float]:
        """The held-out verdicts, and the median C of the folds, which is NaN for an estimator."""
        if self.estimator is not None:
            return estimators.verdicts(self.estimator, x, labels, fold, self.seed), np.nan
        c_of_fold = self.c_of_fold(x, labels, fold, groups)
        return logistic.verdicts(x, labels, fold, c_of_fold), median_low(c_of_fold.tolist())
