"""Kernel ridge regression: a Gaussian kernel on standardised vectors, and a free intercept."""

from collections.abc import Iterator

import numpy as np

from ...store.errors import LexstoreError
from . import kernel_tuning, leaving_out
from .kernel_system import KernelSystem, feature_blocks
from .models import Kernel, Model, gaussian
from .moments import Standardised, column_means
from .parallel import each
from .penalties import PENALTIES, dual_weights, tuning_features
from .splits import FitFold, check_fold_count, fold_models, folds_of, groups_of, held_out

GAMMA = 0.35  # over the dimension
MOST_FACTORISED = 2_500  # rows. Time grows with their cube.
MOST_ROWS = 60_000
TUNING_ROWS = 1_500
LEAST_ITERATED_PENALTY = 1e-3  # A smaller one would be lost in the rounding of the kernel.
FOLDS_AT_ONCE = 10


def cross_validate(
    x: np.ndarray, y: np.ndarray, fold: np.ndarray, groups: np.ndarray | None = None, seed: int = 0
) -> np.ndarray:
    """Held-out predictions, (rows, features), each fold with its own penalty."""
    if len(x) > MOST_FACTORISED:
        check_fold_count(fold, 1_000, "kernel on so many rows")
        numbers = folds_of(fold)
        models = _iterated(x, y, [fold != number for number in numbers], groups, seed)
        predicted = np.full(y.shape, np.nan)
        for number, model in zip(numbers, models, strict=True):
            held = np.flatnonzero(fold == number)
            predicted[held] = model.predict(x, held)
        return predicted
    if leaving_out.suits(x, fold, groups):
        support = Standardised.of(x).values * _root_gamma(x)
        spectrum = leaving_out.Spectrum.of_kernel(_centred_kernel(support)[0])
        return leaving_out.cross_validate(spectrum, fit_folds, x, y, fold, groups, seed)
    return held_out(_exact_fitter(x, y, groups), x, y, fold, _working_bytes(x))


def fit_folds(x: np.ndarray, y: np.ndarray, fold: np.ndarray, groups: np.ndarray | None, seed: int) -> list[Model]:
    """A map for each fold, fitted without its ratings."""
    if len(x) > MOST_FACTORISED:
        return list(_iterated(x, y, [fold != number for number in folds_of(fold)], groups, seed))
    return fold_models(_exact_fitter(x, y, groups), fold, _working_bytes(x))


def fit(x: np.ndarray, y: np.ndarray, groups: np.ndarray | None = None, seed: int = 0) -> Model:
    """The map from (rows, dim) to (rows, features), fitted on all rows."""
    if len(x) > MOST_FACTORISED:
        return next(_iterated(x, y, [np.ones(len(x), bool)], groups, seed))
    return _exact_fitter(x, y, groups)(np.arange(len(x)), np.arange(0))


def _iterated(
    x: np.ndarray, y: np.ndarray, trainings: list[np.ndarray], groups: np.ndarray | None, seed: int
) -> Iterator[Kernel]:
    """A map for each mask of training rows. The vectors are scaled once, on all rows, which sees no rating."""
    if len(x) > MOST_ROWS:
        raise LexstoreError(
            f"the kernel method takes at most {MOST_ROWS:,} rows, not {len(x):,}. "
            "Use --method ridge or --method mlp, or fewer rows."
        )
    xs = Standardised.of(x)
    scale = xs.scale * _root_gamma(x)
    support = np.multiply(xs.values, _root_gamma(x), out=xs.values)
    system = KernelSystem(support, seed)
    for start in range(0, len(trainings), FOLDS_AT_ONCE):
        is_training = np.column_stack(trainings[start : start + FOLDS_AT_ONCE])
        penalties = _iterated_penalties(system, x, tuning_features(y), is_training, groups, seed)
        weights = np.dstack(
            [system.weights(y[:, part], is_training, penalties) for part in feature_blocks(y, is_training)]
        )
        fitted = system.times(weights)
        for i, (mask, penalty) in enumerate(zip(is_training.T, penalties.tolist(), strict=True)):
            intercept = column_means(y - fitted[:, i], np.flatnonzero(mask))
            yield Kernel(intercept, xs.mean, scale, support[mask], weights[mask, i], penalty=penalty)


def _iterated_penalties(
    system: KernelSystem, x: np.ndarray, y: np.ndarray, is_training: np.ndarray, groups: np.ndarray | None, seed: int
) -> np.ndarray:
    """(folds,), for a (rows, folds) mask. The best is the ratio of noise to signal, which a sample of rows tells."""
    shuffled = np.random.default_rng(seed).permutation(len(x))
    fit_sample = _exact_fitter(x, y, groups)

    def of_sample(mask: np.ndarray) -> float:
        sample = shuffled[mask[shuffled]][:TUNING_ROWS]
        return max(fit_sample(sample, np.arange(0)).penalty or 0, LEAST_ITERATED_PENALTY)

    penalties = np.array(each(of_sample, list(is_training.T)))
    groups = groups_of(groups, np.arange(len(x)))
    if kernel_tuning.repeats_rows(groups):
        return kernel_tuning.raised_penalties(system, y, is_training, penalties, groups, seed)
    return penalties


def _exact_fitter(x: np.ndarray, y: np.ndarray, groups: np.ndarray | None) -> FitFold:
    def fit_fold(rows: np.ndarray, _: np.ndarray) -> Kernel:
        xs = Standardised.of(x, rows)
        y_mean = column_means(y, rows)
        support = xs.values * _root_gamma(x)
        kernel, means = _centred_kernel(support)
        weights, penalty = dual_weights(kernel, y[rows] - y_mean, groups_of(groups, rows), PENALTIES)
        # With weights that sum to zero, centring a new row's kernel only moves the intercept.
        weights -= weights.mean(0)
        return Kernel(y_mean - means @ weights, xs.mean, xs.scale * _root_gamma(x), support, weights, penalty=penalty)

    return fit_fold


def _centred_kernel(support: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """(rows, rows), and the means that its columns had."""
    kernel = gaussian(support, support)
    means = kernel.mean(0)
    kernel -= means
    kernel -= (means - means.mean())[:, None]
    return kernel, means


def _working_bytes(x: np.ndarray) -> int:
    return 48 * len(x) ** 2


def _root_gamma(x: np.ndarray) -> float:
    return (GAMMA / x.shape[1]) ** 0.5
