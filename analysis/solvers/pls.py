"""Partial least squares regression, equal to scikit-learn's `PLSRegression(scale=True)` at convergence.

This is the kernel algorithm of Dayal and MacGregor (1997), which needs only X'Y and products with X'X.
A fold's X'X is the whole one less its held-out rows', so a block of folds shares each matrix product.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from ...store.errors import LexstoreError
from .eigenvectors import LARGEST_SQUARED, top_eigenvectors
from .models import Linear
from .moments import Moments, Standardised, reciprocal
from .parallel import blocks, cores, each
from .splits import folds_of, split

NEGLIGIBLE_VARIANCE = 1e-11  # of the vectors' total: what lies below it is rounding, and adds no rank
MOST_SHARED_CELLS = 2**25  # of the float64 copy that blocks of folds share
FOLDS_PER_BLOCK = 32

Scatter = Callable[[np.ndarray], np.ndarray]  # (folds, dim) times each fold's own X'X


@dataclass(frozen=True)
class _Components:
    """One fit, for every number of components up to its own."""

    scores: Linear  # vectors to (rows, components)
    loadings: np.ndarray  # (components, features)
    y_mean: np.ndarray  # (features,)


class _RankExhaustedError(Exception):
    """Some fold has no more than `usable` components."""

    def __init__(self, usable: int) -> None:
        self.usable = usable


def cross_validate(x: np.ndarray, y: np.ndarray, fold: np.ndarray, components: Sequence[int]) -> np.ndarray:
    """Held-out predictions for each number of components, as (len(components), rows, features)."""
    folds, most = folds_of(fold), max(components)
    predicted = np.full((len(components), *y.shape), np.nan)

    def predict(number: int, fitted: _Components) -> None:
        held = np.flatnonzero(fold == number)
        scores = fitted.scores.predict(x, held)
        for out, used in zip(predicted, components, strict=True):
            out[held] = scores[:, :used] @ fitted.loadings[:used] + fitted.y_mean

    try:
        _check_count(components, len(x) - np.bincount(fold + 1)[1:].max(initial=0), x.shape[1])
        total = None
        if len(folds) > 1 and x.size <= MOST_SHARED_CELLS and y.shape[1] <= LARGEST_SQUARED:
            folds = _fit_together(x, y, fold, folds, most, predict)
        elif len(folds) > 1 and len(x) > x.shape[1]:
            total = Moments.of(x, y, np.arange(len(x)))
        working = 32 * min(x.shape) * (x.shape[1] + y.shape[1])
        each(lambda f: predict(f, _fit_alone(x, y, *split(fold, f), most, total)), folds, working)
    except _RankExhaustedError as error:
        raise _refusal(most, min(error.usable, _least_rank(x, fold))) from None
    return predicted


def fit(x: np.ndarray, y: np.ndarray, components: int) -> Linear:
    """The map from (rows, dim) to (rows, features), fitted on all rows."""
    fold = np.full(len(x), -1)
    try:
        _check_count([components], *x.shape)
        fitted = _fit_alone(x, y, *split(fold, 0), components, None)
    except _RankExhaustedError as error:
        raise _refusal(components, min(error.usable, _least_rank(x, fold))) from None
    scores = fitted.scores
    return Linear(scores.intercept @ fitted.loadings + fitted.y_mean, scores.weights @ fitted.loadings)


def _extract(scatter: Scatter, cross: np.ndarray, variance: np.ndarray, components: int) -> np.ndarray:
    """The rotations R, (folds, components, dim), for which the scores XR' are orthonormal.

    `cross` is each fold's Y'X, (folds, features, dim), and `variance` the trace of its X'X, (folds,).
    """
    folds, features, dim = cross.shape
    rotations, x_loadings = np.zeros((2, folds, components, dim))
    y_loadings = np.zeros((folds, components, features))
    # Once Y is fitted perfectly there is no direction left to follow. Any will do, as it gets no weight.
    nudges = 1e-30 * np.random.default_rng(0).standard_normal((components, dim))
    gram = cross @ cross.mT  # of the deflated Y'X, which is `cross - q.mT @ p`
    exact_trace, left = gram.trace(0, 1, 2), variance.astype(float)
    for k in range(components):
        if (left <= NEGLIGIBLE_VARIANCE * variance).any():
            raise _RankExhaustedError(k)
        r, p, q = rotations[:, :k], x_loadings[:, :k], y_loadings[:, :k]
        for f in np.flatnonzero(gram.trace(0, 1, 2) < 1e-4 * exact_trace):  # The updates have cost digits.
            deflated = cross[f] - q[f].T @ p[f]
            gram[f] = deflated @ deflated.T
            exact_trace[f] = gram[f].trace()

        mix = top_eigenvectors(gram)[:, None]
        rotation = mix @ cross - (mix @ q.mT) @ p + nudges[k]
        for _ in range(2):  # One pass of Gram-Schmidt lets errors grow.
            rotation -= (rotation @ p.mT) @ r
        pair = np.stack([rotation[:, 0], scatter(rotation[:, 0])], axis=1)
        pair *= reciprocal(np.sqrt(np.abs(np.vecdot(pair[:, 0], pair[:, 1]))))[:, None, None]
        explained = np.vecdot(pair[:, 1], pair[:, 1])

        # Deflating takes (y loading)(x loading)' from Y'X, which changes `gram` by a matrix of rank 2.
        change = pair @ cross.mT - (pair @ p.mT) @ q
        change[:, 1] -= explained[:, None] / 2 * change[:, 0]
        gram -= change.mT @ change[:, ::-1].copy()
        rotations[:, k], x_loadings[:, k], y_loadings[:, k] = pair[:, 0], pair[:, 1], change[:, 0]
        left -= explained
    return rotations


def _fit_together(
    x: np.ndarray,
    y: np.ndarray,
    fold: np.ndarray,
    folds: list[int],
    components: int,
    deliver: Callable[[int, _Components], None],
) -> list[int]:
    """Fit blocks of folds and deliver each. Returns the folds that differ too much from the whole for it."""
    rows, dim = x.shape
    xs, ys = (Standardised.of(a, np.arange(rows)) for a in (x, y))
    yx, y_unit = ys.values.T @ xs.values, reciprocal(ys.scale)
    xx = xs.values.T @ xs.values if dim < min(2 * rows, 4 * len(folds) * components) else None

    def fit_block(numbers: list[int]) -> list[int]:
        held = {f: np.flatnonzero(fold == f) for f in numbers}
        spreads = {f: (xs.without(held[f]), ys.without(held[f])) for f in numbers}
        sound = [f for f in numbers if spreads[f][0][2] and spreads[f][1][2]]
        if not sound:
            return numbers
        x_mean, x_squares, y_mean, y_squares = (
            np.array([spreads[f][side][part] for f in sound]) for side in (0, 1) for part in (0, 1)
        )
        x_scale, y_norm = reciprocal(np.sqrt(x_squares)), np.sqrt(y_squares)

        # Centring on the training mean takes away as much as one more held-out row would.
        removed, cross = [], np.empty((len(sound), *yx.shape))
        for i, f in enumerate(sound):
            root = np.sqrt(rows - len(held[f]))
            removed.append(np.vstack([xs.values[held[f]], root * x_mean[i]]))
            cross[i] = yx - np.vstack([ys.values[held[f]], root * y_mean[i]]).T @ removed[i]
        cross *= x_scale[:, None]
        cross *= reciprocal(y_norm)[:, :, None]
        owner = np.repeat(np.eye(len(sound)), [len(part) for part in removed], axis=1)
        removed = np.vstack(removed)

        def scatter(vectors: np.ndarray) -> np.ndarray:
            vectors = vectors * x_scale
            whole = vectors @ xs.values.T @ xs.values if xx is None else vectors @ xx
            return (whole - (vectors @ removed.T * owner) @ removed) * x_scale

        rotations = _extract(scatter, cross, np.count_nonzero(x_scale, axis=1), components)
        for i, f in enumerate(sound):
            centre = xs.mean + x_mean[i] * reciprocal(xs.scale)
            scores = Linear.through(centre, np.zeros(components), (rotations[i] * (x_scale[i] * xs.scale)).T)
            loadings = rotations[i] @ cross[i].T * (y_norm[i] * y_unit)
            deliver(f, _Components(scores, loadings, ys.mean + y_mean[i] * y_unit))
        return [f for f in numbers if f not in sound]

    size = min(FOLDS_PER_BLOCK, -(-len(folds) // cores()))
    working = 8 * size * dim * (y.shape[1] + 2 * components)
    left = each(fit_block, [folds[block] for block in blocks(len(folds), 1, size)], working)
    return [f for numbers in left for f in numbers]


def _fit_alone(
    x: np.ndarray, y: np.ndarray, train: np.ndarray, held: np.ndarray, components: int, total: Moments | None
) -> _Components:
    """Fit one fold, in memory that does not grow with its rows. `total` is of all rows, if at hand."""
    if len(train) > x.shape[1]:
        moments = total.training(x, y, train, held) if total else Moments.of(x, y, train)
        x_mean, y_mean, scale = moments.x_mean, moments.y_mean, moments.scale
        xy = moments.xy * scale[:, None]
        cross = _fewer_rows((xy * reciprocal(np.sqrt(moments.yy))).T)
        factors = [moments.xx * np.outer(scale, scale)]
    else:
        xs, ys = Standardised.of(x, train), Standardised.of(y, train)
        x_mean, y_mean, scale = xs.mean, ys.mean, xs.scale
        xy = xs.values.T @ ys.values * reciprocal(ys.scale)
        cross = _fewer_rows(ys.values.T) @ xs.values
        factors = [xs.values.T, xs.values]
    variance = np.array([len(train) * np.count_nonzero(scale)])
    rotations = _extract(lambda v: np.linalg.multi_dot([v, *factors]), cross[None], variance, components)[0]
    scores = Linear.through(x_mean, np.zeros(components), (rotations * scale).T)
    return _Components(scores, rotations @ xy, y_mean)


def _fewer_rows(a: np.ndarray) -> np.ndarray:
    """A matrix with the same A'A and no more rows than columns. Rotating Y leaves the components alone."""
    return np.linalg.qr(a, mode="r") if len(a) > a.shape[1] else np.ascontiguousarray(a)


def _check_count(components: Sequence[int], training_rows: int, dim: int) -> None:
    if min(components) < 1:
        raise LexstoreError(f"PLS needs at least 1 component, not {min(components)}.")
    if max(components) > (usable := min(training_rows - 1, dim)):
        raise _RankExhaustedError(usable)


def _least_rank(x: np.ndarray, fold: np.ndarray) -> int:
    """The smallest rank of any fold's centred training vectors, from one factorisation.

    A fold loses the directions that only its held-out rows have: those in which their leverage is 1.
    """
    rows = np.arange(len(x))
    if len(x) > x.shape[1]:
        moments = Moments.of(x, x[:, :1], rows)
        mean, scale = moments.x_mean, moments.scale
        values, axes = np.linalg.eigh(moments.xx * np.outer(scale, scale))
    else:
        xs = Standardised.of(x, rows)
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
        return LexstoreError(
            "the training rows all have one vector, so nothing can be fitted. Use more rows."
        )
    return LexstoreError(
        f"{components} components are more than the training vectors' rank allows. "
        f"Use at most {usable} (--components {usable})."
    )
