"""Choosing the number of PLS components for each fold, by the squared error of trial fits."""

from statistics import median_low

import numpy as np

from . import pls
from .deflation import RankExhaustedError
from .models import Linear, Model
from .parallel import each
from .penalties import feature_weights
from .pls import Components, fit_alone
from .splits import fold_models
from .trials import Trial, tuning_for

MOST_COMPONENTS = 50


def cross_validate(
    x: np.ndarray, y: np.ndarray, fold: np.ndarray, groups: np.ndarray | None = None, seed: int = 0
) -> tuple[np.ndarray, int]:
    """Held-out predictions, (rows, features), and the median number of components that the folds chose."""
    chosen = best_components(x, y, fold, groups, seed)
    counts, place = np.unique(chosen, return_inverse=True)
    by_count = pls.cross_validate(x, y, fold, counts.tolist())
    return by_count[place[fold], np.arange(len(x))], median_low(chosen.tolist())


def fit_folds(x: np.ndarray, y: np.ndarray, fold: np.ndarray, groups: np.ndarray | None, seed: int) -> list[Model]:
    """A map for each fold, fitted without it. They share their trials."""
    chosen = best_components(x, y, fold, groups, seed).tolist()
    total = pls.shared_moments(x, y)

    def fit_fold(train: np.ndarray, held: np.ndarray) -> Linear:
        return pls.fit_without(x, y, train, held, chosen[fold[held[0]]], total)

    return fold_models(fit_fold, fold, pls.working_bytes(x, y))


def fit(x: np.ndarray, y: np.ndarray, groups: np.ndarray | None = None, seed: int = 0) -> Linear:
    """The map from (rows, dim) to (rows, features), fitted on all rows."""
    [components] = best_components(x, y, np.full(len(x), -1), groups, seed).tolist()
    return pls.fit(x, y, components)


def best_components(
    x: np.ndarray, y: np.ndarray, fold: np.ndarray, groups: np.ndarray | None = None, seed: int = 0
) -> np.ndarray:
    """The number for each fold, (folds,), from its training rows alone. If every fold is -1, one for all rows."""
    tuning = tuning_for(fold, groups, seed)
    x, y = x[tuning.rows], y[tuning.rows]
    everything = np.arange(len(x))
    total = pls.shared_moments(x, y)

    def errors_of(trial: Trial) -> dict[int, np.ndarray]:
        most = min(MOST_COMPONENTS, len(trial.train) - 1, x.shape[1])
        left_out = np.setdiff1d(everything, trial.train)
        while most:
            try:
                fitted = fit_alone(x, y, trial.train, left_out, most, total)
            except RankExhaustedError as error:
                most = error.usable
            else:
                weights = feature_weights(y[trial.train].var(0))
                return {choice: _errors(fitted, x[rows], y[rows], weights) for choice, rows in trial.checks.items()}
        return {}

    errors = np.zeros((tuning.choices, MOST_COMPONENTS))
    for found in each(errors_of, tuning.trials, pls.working_bytes(x, y)):
        for choice, by_count in found.items():
            errors[choice, : len(by_count)] += by_count
            errors[choice, len(by_count) :] = np.inf
    return (errors.argmin(1) + 1)[tuning.choice_of_fold]


def _errors(fitted: Components, x: np.ndarray, y: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """The weighted squared error with 1, 2, ... components, less that with none."""
    scores = fitted.scores.predict(x)  # (rows, components)
    weighted = fitted.loadings * weights
    overlaps = (scores.T @ scores) * (weighted @ fitted.loadings.T)  # of any two components' predictions
    agreements = np.vecdot(scores.T @ (y - fitted.y_mean), weighted)  # of each with the targets
    return overlaps.cumsum(0).cumsum(1).diagonal() - 2 * agreements.cumsum()
