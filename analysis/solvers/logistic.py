"""L2 logistic regression with C = 1 on standardised vectors, binomial or multinomial as in scikit-learn.

The intercept is free, so a fold's own centring changes nothing, and its own scaling is only a weight on
each dimension's penalty. All folds therefore share one matrix, and each step is two products with it.
The steps are conjugate gradients with a line search, preconditioned by the folds' mean Hessian.
Arrays run over (folds, outputs, rows) or (folds, outputs, dim + 1), the last being the intercept.
"""

from collections import defaultdict

import numpy as np

from ...store.errors import LexstoreError
from ...store.reporting import log
from .models import Linear
from .moments import Standardised
from .parallel import blocks
from .preconditioners import INTERCEPT, inverse_hessian, steps_per_refresh
from .splits import folds_of, split

TOLERANCE = 1e-4  # on the Newton decrement, about twice the loss still to gain
MOST_STEPS = 2000
MOST_SCORES = 50_000_000  # rows times classes
SCORES_PER_BLOCK = 2**24
FOLDS_PER_BLOCK = 64


def cross_validate(x: np.ndarray, labels: np.ndarray, fold: np.ndarray) -> np.ndarray:
    """The held-out label of each row, (rows,), and -1 for fold -1. `labels` are whole numbers from 0."""
    folds, predicted = folds_of(fold), np.full(len(x), -1)
    classes, codes = _classes(labels)
    alone = _predict_together(x, codes, fold, folds, predicted) if len(folds) > 1 else folds
    for number in alone:
        train, held = split(fold, number)
        present, own_codes = np.unique(codes[train], return_inverse=True)
        scores = _fit(x, train, own_codes).predict(x, held)
        predicted[held] = present[_winners(scores.T)]
    return np.where(fold >= 0, classes[predicted], -1)


def fit(x: np.ndarray, labels: np.ndarray) -> Linear:
    """The map to scores: (rows, 1) for two classes, positive for the larger label, else (rows, classes)."""
    classes, codes = _classes(labels)
    if len(classes) < 2:
        raise LexstoreError("a probe needs two or more classes, and these rows all have the same label.")
    return _fit(x, np.arange(len(x)), codes)


def _classes(labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The distinct labels in order, and each row's place among them."""
    classes, codes = np.unique(labels, return_inverse=True)
    if len(labels) * len(classes) > MOST_SCORES:
        raise LexstoreError(
            f"{len(labels):,} rows times {len(classes):,} classes is over the limit of {MOST_SCORES:,}. "
            "Use fewer rows, or leave out the rare classes."
        )
    return classes, codes


def _fit(x: np.ndarray, rows: np.ndarray, codes: np.ndarray) -> Linear:
    xs = Standardised.of(x, rows, np.float32)
    weights = _minimise(xs.values, codes, np.ones((1, len(rows)), bool), np.ones((1, x.shape[1])))[0][0]
    return Linear.through(xs.mean, INTERCEPT * weights[:, -1], (weights[:, :-1] * xs.scale).T)


def _predict_together(
    x: np.ndarray, codes: np.ndarray, fold: np.ndarray, folds: list[int], predicted: np.ndarray
) -> list[int]:
    """Fill in `predicted` for blocks of folds. Returns the folds that differ too much from the whole."""
    xs, totals = Standardised.of(x, np.arange(len(x)), np.float32), np.bincount(codes)
    alone, by_classes = [], defaultdict(list)
    for number in folds:
        held = np.flatnonzero(fold == number)
        if xs.can_spare(held):
            present = np.flatnonzero(totals - np.bincount(codes[held], minlength=len(totals)))
            by_classes[tuple(present)].append((number, xs.without(held)[1] / (len(x) - len(held))))
        else:
            alone.append(number)
    for present, members in by_classes.items():
        own_codes = np.searchsorted(present, codes).clip(max=len(present) - 1)
        width = max(len(x) * len(present), SCORES_PER_BLOCK // FOLDS_PER_BLOCK)
        for block in blocks(len(members), width, SCORES_PER_BLOCK):
            numbers, variances = map(np.array, zip(*members[block], strict=True))
            train = fold != numbers[:, None]
            for scores, used in zip(_minimise(xs.values, own_codes, train, variances)[1], train, strict=True):
                predicted[~used] = np.take(present, _winners(scores[:, ~used]))
    return alone


def _winners(scores: np.ndarray) -> np.ndarray:
    """(outputs, rows) to the class of each row."""
    return scores.argmax(0) if len(scores) > 1 else (scores[0] > 0).astype(int)


def _probabilities(scores: np.ndarray) -> np.ndarray:
    if scores.shape[1] == 1:
        return 0.5 + 0.5 * np.tanh(0.5 * scores)
    odds = scores - scores.max(1, keepdims=True)
    np.exp(np.maximum(odds, -30, out=odds), out=odds)  # Smaller ones would lead to slow, subnormal floats.
    odds /= odds.sum(1, keepdims=True)
    return odds


def _dot(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """One inner product for each fold, (folds, 1, 1)."""
    return np.vecdot(a.reshape(len(a), -1), b.reshape(len(a), -1))[:, None, None]


def _minimise(
    x: np.ndarray, codes: np.ndarray, train: np.ndarray, variances: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The weights, and the scores of all rows, for folds that train on the rows `train`, (folds, rows).

    `variances`, (folds, dim), are those of the columns of `x` on each fold's training rows.
    """
    (rows, dim), folds, classes = x.shape, len(train), codes.max() + 1
    outputs = classes if classes > 2 else 1
    weights, scores = (np.zeros((folds, outputs, size), np.float32) for size in (dim + 1, rows))
    if classes == 1:
        return weights, scores
    targets = (codes == np.arange(classes)[-outputs:, None]).astype(np.float32)
    mask, penalty = train[:, None].astype(np.float32), np.zeros((folds, 1, dim + 1), np.float32)
    penalty[:, 0, :-1] = variances

    probabilities, precondition, due = (
        _probabilities(scores),
        None,
        steps_per_refresh(rows, dim, folds, outputs),
    )
    direction, last_gradient, last_decrement = np.zeros_like(weights), np.zeros_like(weights), np.inf
    for step in range(1, MOST_STEPS):
        errors = (probabilities - targets) * mask
        gradient = penalty * weights
        gradient[..., :-1] += (errors.reshape(-1, rows) @ x).reshape(folds, outputs, dim)
        gradient[..., -1] += INTERCEPT * errors.sum(2)
        if step % due == 0:
            precondition = inverse_hessian(x, (probabilities * (1 - probabilities) * mask).mean(0))
            last_decrement = np.inf
        descent = precondition(gradient) if precondition else gradient
        decrement = _dot(gradient, descent)
        if decrement.max() < TOLERANCE:
            return weights, scores
        momentum = np.maximum((decrement - _dot(last_gradient, descent)) / last_decrement, 0)  # Polak-Ribière
        direction = (momentum * direction - descent) * (decrement >= TOLERANCE / 100)
        last_gradient, last_decrement = gradient, np.maximum(decrement, TOLERANCE / 100)

        change = (x @ direction.reshape(-1, dim + 1)[:, :-1].T).T.reshape(scores.shape)
        change = np.add(change, INTERCEPT * direction[..., -1:], order="C")
        slope, bend = _dot(gradient, direction), _dot(penalty * direction, direction)
        length, scores, probabilities = _line_search(scores, probabilities, change, mask, slope, bend)
        weights += length * direction
    log.warning("a probe had not converged after %d steps, so its accuracy is approximate", MOST_STEPS)
    return weights, scores


def _line_search(
    scores: np.ndarray,
    start: np.ndarray,
    change: np.ndarray,
    mask: np.ndarray,
    slope: np.ndarray,
    bend: np.ndarray,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """How much of `change` each fold should add to its scores, and the scores and probabilities after it.

    `start` is the probabilities before it, `slope` the loss's derivative there, and `bend` the penalty's
    second derivative. This is Newton's method, which bisects when it would leave the minimum's bracket.
    """
    masked, moved, probabilities, derivative = change * mask, scores, start, slope
    length, low, high = (np.full_like(slope, value) for value in (0, -np.inf, np.inf))
    for _ in range(20):
        weighted = probabilities * masked
        mean = weighted.sum(1) if scores.shape[1] > 1 else weighted
        curvature = np.maximum(_dot(weighted, masked) - _dot(mean, mean), 0) + bend + 1e-20
        low, high = np.where(derivative <= 0, length, low), np.where(derivative > 0, length, high)
        length = length - derivative / curvature
        length = np.where((length < low) | (length > high), (low + high) / 2, length)
        moved = scores + length * change
        probabilities = _probabilities(moved)
        derivative = slope + _dot(probabilities - start, masked) + length * bend
        if (np.abs(derivative) <= 0.1 * np.abs(slope)).all():
            break
    return length, moved, probabilities
