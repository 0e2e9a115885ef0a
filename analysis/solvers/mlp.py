"""A network with one hidden layer, trained by Adam, with dropout and early stopping on whole groups."""

from collections.abc import Iterator
from itertools import count

import numpy as np

from .models import Network
from .moments import Standardised, reciprocal
from .splits import groups_of, held_out, validation_mask

UNITS = 256
BATCH = 64
RATE = 2e-3
INPUT_DROPOUT, HIDDEN_DROPOUT = 0.3, 0.3
VALIDATION_SHARE = 0.1
MOST_VALIDATION_ROWS = 4000
ROWS_PER_CHECK = 512, 16384  # an epoch, within these bounds
MOST_CHECKS = 100
LEAST_GAIN, PATIENCE = 0.002, 6  # Stop after this many checks in a row that each gain less than that share.


def cross_validate(
    x: np.ndarray, y: np.ndarray, fold: np.ndarray, groups: np.ndarray | None = None, seed: int = 0
) -> np.ndarray:
    """Held-out predictions, (rows, features), each fold stopped by its own validation rows."""
    return held_out(lambda train, _: _fit(x, y, train, groups, seed), x, y, fold, 4 * x.size + 12 * y.size)


def fit(x: np.ndarray, y: np.ndarray, groups: np.ndarray | None = None, seed: int = 0) -> Network:
    """The map from (rows, dim) to (rows, features), fitted on all rows but those that stop it."""
    return _fit(x, y, np.arange(len(x)), groups, seed)


def _fit(x: np.ndarray, y: np.ndarray, rows: np.ndarray, groups: np.ndarray | None, seed: int) -> Network:
    rng = np.random.default_rng(seed)
    xs, ys = Standardised.of(x, rows, np.float32), Standardised.of(y, rows, np.float32)
    share = min(VALIDATION_SHARE, MOST_VALIDATION_ROWS / len(rows))
    apart = validation_mask(groups_of(groups, rows), share, rng)
    x_apart, y_apart = xs.values[apart], ys.values[apart]

    def error(layers: list[np.ndarray]) -> float:
        first, bias, second, intercept = layers
        return np.square(np.maximum(x_apart @ first + bias, 0) @ second + intercept - y_apart).mean()

    checkpoints = _train(xs.values, ys.values, np.flatnonzero(~apart), rng)
    best = next(checkpoints)
    least, waited = error(best), 0
    for layers in checkpoints:
        latest = error(layers)
        waited = 0 if latest < (1 - LEAST_GAIN) * least else waited + 1
        if latest < least:
            best, least = layers, latest
        if waited == PATIENCE:
            break
    first, bias, second, intercept = (layer.astype(np.float64) for layer in best)
    first, y_unit = first * xs.scale[:, None], reciprocal(ys.scale)
    return Network(intercept * y_unit + ys.mean, first, bias - xs.mean @ first, second * y_unit)


def _train(x: np.ndarray, y: np.ndarray, rows: np.ndarray, rng: np.random.Generator) -> Iterator[list[np.ndarray]]:
    """Yield a running average of both layers' weights and biases now and then, from the start on."""
    shapes = [(x.shape[1], UNITS), (UNITS,), (UNITS, y.shape[1]), (y.shape[1],)]
    ends = np.cumsum([np.prod(shape) for shape in shapes])

    def layers(flat: np.ndarray) -> list[np.ndarray]:
        return [part.reshape(shape) for part, shape in zip(np.split(flat, ends[:-1]), shapes, strict=True)]

    def kept(shape: tuple[int, ...], dropout: float) -> np.ndarray:
        return (rng.integers(256, size=shape, dtype=np.uint8) >= 256 * dropout) * np.float32(1 / (1 - dropout))

    weights, gradient, momentum, variance = np.zeros((4, ends[-1]), np.float32)
    (first, bias, second, intercept), slopes = layers(weights), layers(gradient)
    first[:] = rng.standard_normal(first.shape, np.float32) / np.sqrt(len(first))
    average, steps = weights.copy(), count(1)  # With `second` at zero, it starts as the training mean.
    size = int(np.clip(len(rows), *ROWS_PER_CHECK))
    for _ in range(MOST_CHECKS):
        yield layers(average)
        for batch in np.array_split(np.resize(rng.permutation(rows), size), size // BATCH):
            inputs = x[batch] * kept((len(batch), x.shape[1]), INPUT_DROPOUT)
            hidden = inputs @ first + bias
            gate = (hidden > 0) * kept(hidden.shape, HIDDEN_DROPOUT)
            hidden *= gate
            errors = hidden @ second + intercept - y[batch]
            blame = errors @ second.T * gate
            np.matmul(inputs.T, blame, out=slopes[0])
            np.matmul(hidden.T, errors, out=slopes[2])
            slopes[1][:], slopes[3][:] = blame.sum(0), errors.sum(0)

            step = next(steps)
            momentum += 0.1 * (gradient - momentum)
            variance += 0.01 * (np.square(gradient) - variance)
            weights -= RATE * (1 - 0.99**step) ** 0.5 / (1 - 0.9**step) * momentum / (np.sqrt(variance) + 1e-8)
        average = (average + weights) / 2
