"""Partial least squares regression, equal to scikit-learn's `PLSRegression(scale=True)` at convergence.

A fold's X'X and X'Y are the whole data's less its held-out rows', and its scaling can be applied to the
vectors on either side of them. So when folds are many, a block of them shares every matrix product.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial, reduce

import numpy as np

from ...store.errors import LexstoreError
from .deflation import NEGLIGIBLE_VARIANCE, Problems, Product, RankExhaustedError, extract
from .eigenvectors import LARGEST_SQUARED
from .models import Linear
from .moments import Moments, Standardised, reciprocal
from .parallel import cores, each
from .splits import folds_of, split

MANY_FOLDS = 20  # Fewer are faster one by one, unless the rows are few too.
MOST_SHARED_CELLS = 2**25  # of the float64 copy that blocks of folds share
FOLDS_PER_BLOCK = 48


@dataclass(frozen=True)
class Components:
    """One fit, for every number of components up to its own."""

    scores: Linear  # vectors to (rows, components)
    loadings: np.ndarray  # (components, features)
    y_mean: np.ndarray  # (features,)


def cross_validate(x: np.ndarray, y: np.ndarray, fold: np.ndarray, components: Sequence[int]) -> np.ndarray:
    """Held-out predictions for each number of components, as (len(components), rows, features)."""
    folds, most = folds_of(fold), max(components)
    predicted = np.full((len(components), *y.shape), np.nan)

    def predict(number: int, fitted: Components) -> None:
        held = np.flatnonzero(fold == number)
        scores = fitted.scores.predict(x, held)
        for out, used in zip(predicted, components, strict=True):
            out[held] = scores[:, :used] @ fitted.loadings[:used] + fitted.y_mean

    try:
        _check_count(components, len(x) - np.bincount(fold + 1)[1:].max(initial=0), x.shape[1])
        many = len(folds) >= (MANY_FOLDS // 2 if len(x) < 2 * x.shape[1] else MANY_FOLDS)
        if many and x.size <= MOST_SHARED_CELLS and y.shape[1] <= LARGEST_SQUARED:
            folds = _fit_together(x, y, fold, folds, most, predict)
        total = shared_moments(x, y) if len(folds) > 1 else None
        each(lambda f: predict(f, fit_alone(x, y, *split(fold, f), most, total)), folds, working_bytes(x, y))
    except RankExhaustedError as error:
        raise _refusal(most, min(error.usable, _least_rank(x, fold))) from None
    return predicted


def fit(x: np.ndarray, y: np.ndarray, components: int) -> Linear:
    """The map from (rows, dim) to (rows, features), fitted on all rows."""
    return fit_without(x, y, np.arange(len(x)), np.arange(0), components, None)


def fit_without(
    x: np.ndarray, y: np.ndarray, train: np.ndarray, held: np.ndarray, components: int, total: Moments | None
) -> Linear:
    """As `fit`, on the rows `train`. `total` is of all rows, if at hand."""
    try:
        _check_count([components], len(train), x.shape[1])
        fitted = fit_alone(x, y, train, held, components, total)
    except RankExhaustedError as error:
        raise _refusal(components, min(error.usable, _least_rank(x[train], np.full(len(train), -1)))) from None
    scores = fitted.scores
    intercept = scores.intercept @ fitted.loadings + fitted.y_mean
    return Linear(intercept, scores.weights @ fitted.loadings, components=components)


class _Side:
    """The vectors or the targets, standardised as a whole, as each fold of a block sees them."""

    def __init__(self, whole: Standardised, held: list[np.ndarray]) -> None:
        means, squares = map(np.array, zip(*map(whole.without, held), strict=True))
        self.scale = reciprocal(np.sqrt(squares))  # (folds, columns): gives training columns length 1
        self.own_mean = whole.mean + means * reciprocal(whole.scale)
        self.own_scale = self.scale * whole.scale  # the same for the columns in their own units
        # Centring on the training mean takes as much from a product as one more held-out row would.
        parts = [
            np.vstack([whole.values[rows], np.sqrt(len(whole.values) - len(rows)) * mean])
            for rows, mean in zip(held, means, strict=True)
        ]
        self.removed = np.vstack(parts)
        self.owner = np.repeat(np.eye(len(held), dtype=bool), [len(part) for part in parts], axis=1)

    def product(self, other: "_Side", *whole: np.ndarray) -> Product:
        """Multiplication by each fold's A'B, where the product of `whole` is the A'B of all rows."""

        def times(vectors: np.ndarray) -> np.ndarray:
            vectors = vectors * self.scale
            removed = (vectors @ self.removed.T * self.owner) @ other.removed
            return (reduce(np.matmul, whole, vectors) - removed) * other.scale

        return times


def _fit_together(
    x: np.ndarray,
    y: np.ndarray,
    fold: np.ndarray,
    folds: list[int],
    components: int,
    deliver: Callable[[int, Components], None],
) -> list[int]:
    """Fit blocks of folds and deliver each. Returns the folds that differ too much from the whole for it."""
    rows, dim = x.shape
    xs, ys = Standardised.of(x), Standardised.of(y)
    yx = ys.values.T @ xs.values
    xx = [xs.values.T, xs.values]
    if dim < min(2 * rows, 4 * len(folds) * components):  # X'X pays for itself.
        xx = [xs.values.T @ xs.values]

    def fit_block(numbers: list[int]) -> None:
        a, b = (_Side(whole, [held[f] for f in numbers]) for whole in (xs, ys))

        def own_yx(i: int) -> np.ndarray:
            own = yx - b.removed[b.owner[i]].T @ a.removed[a.owner[i]]
            own *= a.scale[i]
            own *= b.scale[i, :, None]
            return own

        products = a.product(a, *xx), a.product(b, yx.T), b.product(a, yx)
        rotations, loadings = extract(Problems(*products, own_yx, (a.scale > 0).sum(1)), dim, components)
        for i, f in enumerate(numbers):
            scores = Linear.through(a.own_mean[i], np.zeros(components), (rotations[i] * a.own_scale[i]).T)
            deliver(f, Components(scores, loadings[i] * reciprocal(b.own_scale[i]), b.own_mean[i]))

    held = {f: np.flatnonzero(fold == f) for f in folds}
    alike = [f for f in folds if xs.keeps_variance_without(held[f]) and ys.keeps_variance_without(held[f])]
    count = cores() * math.ceil(len(alike) / (cores() * FOLDS_PER_BLOCK))
    working = 16 * FOLDS_PER_BLOCK * dim * components
    each(fit_block, [alike[start::count] for start in range(min(count, len(alike)))], working)
    return sorted(set(folds) - set(alike))


def shared_moments(x: np.ndarray, y: np.ndarray) -> Moments | None:
    """Those of all rows, from which each fit subtracts its own. Wide data is fitted without them."""
    return Moments.of(x, y, np.arange(len(x))) if len(x) > x.shape[1] else None


def working_bytes(x: np.ndarray, y: np.ndarray) -> int:
    """Of one `fit_alone`."""
    return 32 * min(x.shape) * (x.shape[1] + y.shape[1])


def fit_alone(
    x: np.ndarray, y: np.ndarray, train: np.ndarray, held: np.ndarray, components: int, total: Moments | None
) -> Components:
    """Fit one fold, in memory that does not grow with its rows. `total` is of all rows, if at hand."""
    if len(train) > x.shape[1]:
        moments = total.training(x, y, train, held) if total else Moments.of(x, y, train)
        x_mean, y_mean, scale = moments.x_mean, moments.y_mean, moments.scale
        yx = _fewer_rows((moments.xy * scale[:, None] * reciprocal(np.sqrt(moments.yy))).T)
        xx, xy = [moments.xx * np.outer(scale, scale)], [moments.xy * scale[:, None]]
    else:
        xs, ys = Standardised.of(x, train), Standardised.of(y, train)
        x_mean, y_mean, scale = xs.mean, ys.mean, xs.scale
        yx = _fewer_rows(ys.values.T) @ xs.values
        xx, xy = [xs.values.T, xs.values], [xs.values.T, y[train] - y_mean]
    times_xx, times_xy, times_yx = (partial(reduce, np.matmul, factors) for factors in (xx, [yx.T], [yx]))
    variance = np.array([len(train) * np.count_nonzero(scale)])
    problem = Problems(times_xx, times_xy, times_yx, lambda _: yx, variance)
    rotations = extract(problem, len(scale), components)[0][0]
    scores = Linear.through(x_mean, np.zeros(components), (rotations * scale).T)
    return Components(scores, reduce(np.matmul, xy, rotations), y_mean)


def _fewer_rows(a: np.ndarray) -> np.ndarray:
    """A matrix with the same A'A and no more rows than columns. Rotating Y leaves the components alone."""
    return np.ascontiguousarray(np.linalg.qr(a, mode="r") if len(a) > a.shape[1] else a)


def _check_count(components: Sequence[int], training_rows: int, dim: int) -> None:
    if min(components) < 1:
        raise LexstoreError(f"PLS needs at least 1 component, not {min(components)}.")
    if max(components) > (usable := min(training_rows - 1, dim)):
        raise RankExhaustedError(usable)


def _least_rank(x: np.ndarray, fold: np.ndarray) -> int:
    """The smallest rank of any fold's centred training vectors, from one factorisation.

    A fold loses the directions that only its held-out rows have: those in which their leverage is 1.
    """
    if len(x) > x.shape[1]:
        moments = Moments.of(x, x[:, :1], np.arange(len(x)))
        mean, scale = moments.x_mean, moments.scale
        values, axes = np.linalg.eigh(moments.xx * np.outer(scale, scale))
    else:
        xs = Standardised.of(x)
        mean, scale = xs.mean, xs.scale
        axes, singular, _ = np.linalg.svd(xs.values.T, full_matrices=False)
        values = singular**2
    kept = values > NEGLIGIBLE_VARIANCE * values.sum()
    if not kept.any():
        return 0
    whiten = axes[:, kept] * scale[:, None] / np.sqrt(values[kept])
    basis = Linear.through(mean, np.zeros(kept.sum()), whiten)
    nearly_one, lost = 1 - 1e-12 - 1e-14 * values.max() / values[kept].min(), 0
    for number in folds_of(fold):
        held = basis.predict(x, split(fold, number)[1])
        held = np.column_stack([held, np.full(len(held), len(x) ** -0.5)])
        leverages = np.linalg.eigvalsh(held @ held.T if len(held) < held.shape[1] else held.T @ held)
        lost = max(lost, np.count_nonzero(leverages > nearly_one))
    return int(kept.sum() - lost)


def _refusal(components: int, usable: int) -> LexstoreError:
    if usable < 1:
        return LexstoreError("the training rows all have one vector, so nothing can be fitted. Use more rows.")
    return LexstoreError(
        f"{components} components are more than the training vectors' rank allows. "
        f"Use at most {usable} (--components {usable})."
    )
