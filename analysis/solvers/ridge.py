"""Ridge regression on standardised vectors, with the penalty chosen from the training rows alone."""

import numpy as np

from . import leaving_out
from .models import Linear, Model
from .moments import Moments, Standardised, column_means, moments_without_each, reciprocal
from .parallel import blocks, each
from .penalties import PENALTIES, best_penalty, dual_weights, feature_weights, tuning_features
from .splits import FitFold, fold_models, folds_of, groups_of, held_out, split, validation_rows

MOST_LEFT_OUT = 5000  # With more training rows than this, one inner split settles the penalty as well.
LARGEST_LEFT_OUT = 1000  # So it does where a group has more rows than this, since time grows with their cube.


def cross_validate(
    x: np.ndarray, y: np.ndarray, fold: np.ndarray, groups: np.ndarray | None = None, seed: int = 0
) -> np.ndarray:
    """Held-out predictions, (rows, features), each fold with its own penalty."""
    if leaving_out.suits(x, fold, groups):
        spectrum = leaving_out.Spectrum.of(Standardised.of(x).values)
        return leaving_out.cross_validate(spectrum, fit_folds, x, y, fold, groups, seed)
    if y.shape[1] > 2 * len(y):
        return _for_many_features(x, y, fold, groups, seed)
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


def _for_many_features(
    x: np.ndarray, y: np.ndarray, fold: np.ndarray, groups: np.ndarray | None, seed: int
) -> np.ndarray:
    """A held-out row's prediction is a weighted sum of the training rows' ratings.

    Those shares, (rows, rows), are fewer than the map's weights, and serve all features alike.
    """
    fit_fold = _fitter(x, tuning_features(y), fold, groups, seed)
    shares = np.zeros((len(y), len(y)))  # (predicted rows, training rows)

    def find_shares(number: int) -> None:
        train, held = split(fold, number)
        xs = Standardised.of(x, train)
        system = xs.values @ xs.values.T
        system[np.diag_indices(len(train))] += fit_fold(train, held).penalty
        likeness = xs.values @ ((x[held] - xs.mean) * xs.scale).T  # (training rows, held-out rows)
        shares[np.ix_(held, train)] = np.linalg.solve(system, likeness).T + 1 / len(train)

    each(find_shares, folds_of(fold), 32 * len(y) ** 2)
    is_tested = fold >= 0
    tested_shares = shares[is_tested]
    y_mean = column_means(y)
    predicted = np.full(y.shape, np.nan)
    for block in blocks(y.shape[1], len(y)):
        predicted[is_tested, block] = tested_shares @ (y[:, block] - y_mean[block]) + y_mean[block]
    return predicted


def _fitter(x: np.ndarray, y: np.ndarray, fold: np.ndarray, groups: np.ndarray | None, seed: int) -> FitFold:
    training_moments = moments_without_each(x, y, fold) if len(x) > x.shape[1] else None

    def fit_fold(train: np.ndarray, held: np.ndarray) -> Linear:
        if training_moments is None or len(train) <= x.shape[1]:
            return _fit_wide(x, y, train, groups)
        return _fit_tall(x, y, train, groups, seed, training_moments(train, held))

    return fit_fold


def _working_bytes(x: np.ndarray, y: np.ndarray) -> int:
    rows, dim = x.shape
    return 64 * min(rows, max(dim, MOST_LEFT_OUT)) * (dim + y.shape[1])


def _fit_wide(x: np.ndarray, y: np.ndarray, rows: np.ndarray, groups: np.ndarray | None) -> Linear:
    """For no more rows than dimensions, from the rows' products with each other."""
    xs = Standardised.of(x, rows)
    y_mean = column_means(y, rows)
    dual, penalty = dual_weights(xs.values @ xs.values.T, y[rows] - y_mean, groups_of(groups, rows), _penalties(x))
    return Linear.through(xs.mean, y_mean, xs.values.T @ dual * xs.scale[:, None], penalty)


def _fit_tall(
    x: np.ndarray, y: np.ndarray, rows: np.ndarray, groups: np.ndarray | None, seed: int, moments: Moments
) -> Linear:
    """For more rows than dimensions, from their `moments`."""
    groups = groups_of(groups, rows)
    if len(rows) <= MOST_LEFT_OUT and np.bincount(groups).max() <= LARGEST_LEFT_OUT:
        eigenvalues, axes = _spectrum(moments)
        basis = (x[rows] - moments.x_mean) @ (axes * reciprocal(np.sqrt(eigenvalues)))
        penalty = best_penalty(basis, eigenvalues, y[rows] - moments.y_mean, groups, _penalties(x))
        weights = axes @ (axes.T @ moments.xy / (eigenvalues + penalty)[:, None])
    else:
        apart = validation_rows(groups, seed)
        validation = Moments.of(x, y, rows[apart])
        inner = moments.less(validation) or Moments.of(x, y, rows[~apart])
        penalty = _validated_penalty(inner, validation, _penalties(x))
        scale = moments.scale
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
