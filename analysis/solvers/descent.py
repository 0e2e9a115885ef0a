"""Minimising the loss of logistic regression, for a block of folds at once.

The intercept is free, so a fold's own centring changes nothing, and its own scaling is only a weight on
each dimension's penalty. All folds therefore share one matrix, and each step is two products with it.
The steps are conjugate gradients with a line search, preconditioned by the folds' mean Hessian.
"""

from dataclasses import dataclass

import numpy as np

from ...store.reporting import log
from .preconditioners import INTERCEPT, inverse_hessian, steps_per_refresh

TOLERANCE = 1e-4  # on the Newton decrement, about twice the loss still to gain
MOST_STEPS = 2000


@dataclass(frozen=True)
class Problem:
    x: np.ndarray  # (rows, dim), float32
    codes: np.ndarray  # (rows,): classes, from 0
    train: np.ndarray  # (folds, rows): true where a fold trains on a row
    variances: np.ndarray  # (folds, dim): of the columns of `x`, on each fold's training rows


@dataclass(frozen=True)
class Solution:
    """Two classes have one output, which is positive for the second. More have one each."""

    weights: np.ndarray  # (folds, outputs, dim + 1), the last being the intercept's
    scores: np.ndarray  # (folds, outputs, rows), for all rows


def minimise(problem: Problem, c: float, start: Solution | None = None, tolerance: float = TOLERANCE) -> Solution:
    """Each fold's minimum of its summed log loss plus `|standardised weights|² / 2c`."""
    x, folds, classes = problem.x, len(problem.train), problem.codes.max() + 1
    rows, dim = x.shape
    outputs = classes if classes > 2 else 1
    weights = start.weights.copy() if start else np.zeros((folds, outputs, dim + 1), np.float32)
    scores = start.scores if start else np.zeros((folds, outputs, rows), np.float32)
    if classes == 1:
        return Solution(weights, scores)
    targets = (problem.codes == np.arange(classes)[-outputs:, None]).astype(np.float32)
    mask = problem.train[:, None].astype(np.float32)
    penalty = np.zeros((folds, 1, dim + 1), np.float32)
    penalty[:, 0, :-1] = problem.variances / c

    probabilities = _probabilities(scores)
    precondition = None
    refresh_every = steps_per_refresh(rows, dim, folds, outputs)
    direction = np.zeros_like(weights)
    last_gradient = np.zeros_like(weights)
    last_decrement = np.inf
    for step in range(1, MOST_STEPS):
        errors = (probabilities - targets) * mask
        gradient = penalty * weights
        gradient[..., :-1] += (errors.reshape(-1, rows) @ x).reshape(folds, outputs, dim)
        gradient[..., -1] += INTERCEPT * errors.sum(2)
        if step % refresh_every == 0:
            precondition = inverse_hessian(x, (probabilities * (1 - probabilities) * mask).mean(0), c)
            last_decrement = np.inf
        descent = precondition(gradient) if precondition else c * gradient
        decrement = _dot(gradient, descent)
        if decrement.max() < tolerance:
            return Solution(weights, scores)
        momentum = np.maximum((decrement - _dot(last_gradient, descent)) / last_decrement, 0)  # Polak-Ribière
        direction = (momentum * direction - descent) * (decrement >= tolerance / 100)
        last_gradient = gradient
        last_decrement = np.maximum(decrement, tolerance / 100)

        change = (x @ direction.reshape(-1, dim + 1)[:, :-1].T).T.reshape(scores.shape)
        change = np.add(change, INTERCEPT * direction[..., -1:], order="C")
        slope, bend = _dot(gradient, direction), _dot(penalty * direction, direction)
        length, scores, probabilities = _line_search(scores, probabilities, change, mask, slope, bend)
        weights += length * direction
    log.warning("a probe had not converged after %d steps, so its accuracy is approximate", MOST_STEPS)
    return Solution(weights, scores)


def log_losses(scores: np.ndarray, codes: np.ndarray) -> np.ndarray:
    """The loss of each row, (rows,), from one fold's scores, (outputs, rows)."""
    if len(scores) == 1:
        return np.logaddexp(0, np.where(codes == 1, -scores[0], scores[0]))
    scores = scores - scores.max(0)
    return np.log(np.exp(scores).sum(0)) - scores[codes, np.arange(len(codes))]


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
