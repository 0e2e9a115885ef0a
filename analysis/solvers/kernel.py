"""Kernel ridge regression: a Gaussian kernel on standardised vectors, and a free intercept."""

from collections.abc import Iterator

import numpy as np

from ...store.errors import LexstoreError
from . import leaving_out
from .kernel_system import KernelSystem
from .models import Kernel, Model, gaussian
from .moments import Standardised, column_means
from .parallel import blocks, each
from .penalties import PENALTIES, dual_weights, tuning_features
from .splits import FitFold, check_fold_count, fold_models, folds_of, groups_of, held_out

GAMMA = 0.35  # over the dimension
MOST_FACTORISED = 2_500  # rows. Time grows with their cube.
MOST_ROWS = 60_000
TUNING_ROWS = 1_500
LEAST_ITERATED_PENALTY = 1e-3  # A smaller one would be lost in the rounding of the kernel.
FOLDS_AT_ONCE = 10
WEIGHTS_AT_ONCE = 2**22


def cross_validate(
    x: np.ndarray, y: np.ndarray, fold: np.ndarray, groups: np.ndarray | None = None, seed: int = 0
) -> np.ndarray:
    """Held-out predictions, (rows, features), each fold with its own penalty."""
    if len(x) > MOST_FACTORISED:
        check_fold_count(fold, 1_000, "kernel on so many rows")
        predicted, numbers = np.full(y.shape, np.nan), folds_of(fold)
        for number, model in zip(numbers, _iterated(x, y, [fold != n for n in numbers], groups, seed), strict=True):
            predicted[fold == number] = model.predict(x, np.flatnonzero(fold == number))
        return predicted
    if leaving_out.suits(x, fold, groups):
        fold, sample = np.unique(fold, return_inverse=True)[1], tuning_features(y)
        penalties = leaving_out.batch_penalties(lambda batch: fit_folds(x, sample, batch, groups, seed), fold, seed)
        support = Standardised.of(x, np.arange(len(x))).values * _root_gamma(x)
        return leaving_out.Spectrum.of_kernel(_centred_kernel(support)[0]).predictions(y, fold, penalties)
    return held_out(_exact_fitter(x, y, groups), x, y, fold, 48 * len(x) ** 2)


def fit_folds(x: np.ndarray, y: np.ndarray, fold: np.ndarray, groups: np.ndarray | None, seed: int) -> list[Model]:
    """A map for each fold, fitted without its ratings."""
    if len(x) > MOST_FACTORISED:
        return list(_iterated(x, y, [fold != number for number in folds_of(fold)], groups, seed))
    return fold_models(_exact_fitter(x, y, groups), fold, 48 * len(x) ** 2)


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
    xs = Standardised.of(x, np.arange(len(x)))
    support = np.multiply(xs.values, _root_gamma(x), out=xs.values)
    system = KernelSystem(support, seed)
    shuffled, fit_sample = np.random.default_rng(seed).permutation(len(x)), _exact_fitter(x, tuning_features(y), groups)

    def penalty_for(is_training: np.ndarray) -> float:
        """The best penalty is the ratio of noise to signal, which a sample of the training rows tells."""
        sample = shuffled[is_training[shuffled]][:TUNING_ROWS]
        return max(fit_sample(sample, sample[:0]).penalty or 0, LEAST_ITERATED_PENALTY)

    for start in range(0, len(trainings), FOLDS_AT_ONCE):
        masks = trainings[start : start + FOLDS_AT_ONCE]
        penalties = each(penalty_for, masks)
        parts = blocks(y.shape[1], len(x) * len(masks), WEIGHTS_AT_ONCE)
        weights = np.dstack([system.weights(y[:, part], np.column_stack(masks), np.array(penalties)) for part in parts])
        fitted = system.times(weights)
        for i, (mask, penalty) in enumerate(zip(masks, penalties, strict=True)):
            intercept = column_means(y - fitted[:, i], np.flatnonzero(mask))
            yield Kernel(
                intercept, xs.mean, xs.scale * _root_gamma(x), support[mask], weights[mask, i], penalty=penalty
            )


def _exact_fitter(x: np.ndarray, y: np.ndarray, groups: np.ndarray | None) -> FitFold:
    def fit_fold(rows: np.ndarray, _: np.ndarray) -> Kernel:
        xs, y_mean = Standardised.of(x, rows), column_means(y, rows)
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


def _root_gamma(x: np.ndarray) -> float:
    return (GAMMA / x.shape[1]) ** 0.5
