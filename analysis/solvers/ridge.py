"""Ridge regression on standardised vectors, with the penalty chosen from the training rows alone."""

import numpy as np

from . import leaving_out
from .models import Linear, Model
from .moments import Moments, Standardised, column_means, reciprocal
from .penalties import PENALTIES, best_penalty, dual_weights, feature_weights
from .splits import FitFold, fold_models, groups_of, held_out, validation_mask

MOST_LEFT_OUT = 5000  # With more training rows than this, one inner split settles the penalty as well.
LARGEST_LEFT_OUT = 1000  # So it does where a group has more rows than this, since time grows with their cube.
VALIDATION_SHARE = 0.2
MOST_REFITTED_GROUPS = 20  # Leaving out each of more groups than this is done in closed form.
MOST_REFITTED_FOLDS = 100  # So are this many folds of any kind.
BATCHES = 10


def cross_validate(
    x: np.ndarray, y: np.ndarray, fold: np.ndarray, groups: np.ndarray | None = None, seed: int = 0
) -> np.ndarray:
    """Held-out predictions, (rows, features), each fold with its own penalty."""
    if _has_closed_form(x, fold, groups):
        return _in_closed_form(x, y, np.unique(fold, return_inverse=True)[1], groups, seed)
    return held_out(_fitter(x, y, fold, groups, seed), x, y, fold, _working_bytes(x, y))


def fit_folds(x: np.ndarray, y: np.ndarray, fold: np.ndarray, groups: np.ndarray | None, seed: int) -> list[Model]:
    """A map for each fold, fitted without it."""
    return fold_models(_fitter(x, y, fold, groups, seed), fold, _working_bytes(x, y))


def fit(x: np.ndarray, y: np.ndarray, groups: np.ndarray | None = None, seed: int = 0) -> Linear:
    """The map from (rows, dim) to (rows, features), fitted on all rows."""
    rows = np.arange(len(x))
    if len(x) <= x.shape[1]:
        return _fit_wide(x, y, rows, groups)
    return _fit_tall(x, y, rows, groups, seed, Moments.of(x, y, rows))


def _has_closed_form(x: np.ndarray, fold: np.ndarray, groups: np.ndarray | None) -> bool:
    if fold.min() < 0 or not leaving_out.is_within_limits(x, fold):
        return False
    folds = len(np.unique(fold))
    one_group_each = folds == groups_of(groups, np.arange(len(x))).max() + 1
    return folds > (MOST_REFITTED_GROUPS if one_group_each else MOST_REFITTED_FOLDS)


def _in_closed_form(x: np.ndarray, y: np.ndarray, fold: np.ndarray, groups: np.ndarray | None, seed: int) -> np.ndarray:
    """The folds are dealt into batches, and each takes the penalty that the rows outside its batch choose."""
    batch_of_fold = np.random.default_rng(seed).permutation(fold.max() + 1) % BATCHES
    penalties = np.array([model.penalty for model in fit_folds(x, y, batch_of_fold[fold], groups, seed)])
    return leaving_out.predictions(x, y, fold, penalties[batch_of_fold])


def _fitter(x: np.ndarray, y: np.ndarray, fold: np.ndarray, groups: np.ndarray | None, seed: int) -> FitFold:
    rows, dim = x.shape
    total = Moments.of(x, y, np.arange(rows)) if rows > dim and fold.max() > 0 else None

    def fit_fold(train: np.ndarray, held: np.ndarray) -> Linear:
        if len(train) <= dim:
            return _fit_wide(x, y, train, groups)
        moments = total.training(x, y, train, held) if total else Moments.of(x, y, train)
        return _fit_tall(x, y, train, groups, seed, moments)

    return fit_fold


def _working_bytes(x: np.ndarray, y: np.ndarray) -> int:
    rows, dim = x.shape
    return 64 * min(rows, max(dim, MOST_LEFT_OUT)) * (dim + y.shape[1])


def _fit_wide(x: np.ndarray, y: np.ndarray, rows: np.ndarray, groups: np.ndarray | None) -> Linear:
    xs, y_mean = Standardised.of(x, rows), column_means(y, rows)
    dual, penalty = dual_weights(xs.values @ xs.values.T, y[rows] - y_mean, groups_of(groups, rows), _penalties(x))
    return Linear.through(xs.mean, y_mean, xs.values.T @ dual * xs.scale[:, None], penalty)


def _fit_tall(
    x: np.ndarray, y: np.ndarray, rows: np.ndarray, groups: np.ndarray | None, seed: int, moments: Moments
) -> Linear:
    groups, scale = groups_of(groups, rows), moments.scale
    if len(rows) <= MOST_LEFT_OUT and np.bincount(groups).max() <= LARGEST_LEFT_OUT:
        eigenvalues, axes = _spectrum(moments)
        basis = (x[rows] - moments.x_mean) @ (axes * reciprocal(np.sqrt(eigenvalues)))
        penalty = best_penalty(basis, eigenvalues, y[rows] - moments.y_mean, groups, _penalties(x))
        weights = axes @ (axes.T @ moments.xy / (eigenvalues + penalty)[:, None])
    else:
        apart = validation_mask(groups, VALIDATION_SHARE, np.random.default_rng(seed))
        validation = Moments.of(x, y, rows[apart])
        inner = moments.less(validation) or Moments.of(x, y, rows[~apart])
        penalty = _validated_penalty(inner, validation, _penalties(x))
        system = moments.xx * np.outer(scale, scale) + penalty * np.eye(len(scale))
        weights = np.linalg.solve(system, moments.xy * scale[:, None]) * scale[:, None]
    return Linear.through(moments.x_mean, moments.y_mean, weights, penalty)


def _penalties(x: np.ndarray) -> np.ndarray:
    return PENALTIES * x.shape[1]  # A standardised vector's squared length is about its dimension.


def _spectrum(moments: Moments) -> tuple[np.ndarray, np.ndarray]:
    """The eigenvalues of the standardised X'X, and its eigenvectors in the vectors' own units."""
    scale = moments.scale
    eigenvalues, axes = np.linalg.eigh(moments.xx * np.outer(scale, scale))
    return np.where(eigenvalues > 1e-13 * eigenvalues[-1], eigenvalues, 0), axes * scale[:, None]


def _validated_penalty(inner: Moments, validation: Moments, penalties: np.ndarray) -> float:
    """The penalty whose fit on `inner` has the least squared error on `validation`."""
    eigenvalues, axes = _spectrum(inner)
    projected = axes.T @ inner.xy
    importance = feature_weights(inner.yy / inner.count)

    def error(penalty: float) -> float:
        weights = axes @ (projected / (eigenvalues + penalty)[:, None])
        bias = (validation.x_mean - inner.x_mean) @ weights - (validation.y_mean - inner.y_mean)
        spread = (weights * (validation.xx @ weights - 2 * validation.xy)).sum(0)  # less the constant Y'Y
        return float((spread + validation.count * bias**2) @ importance)

    return min(penalties.tolist(), key=error)
