"""Kernel ridge on more rows than can be factorised: conjugate gradients, for several folds at once.

All folds share the kernel of all rows, and each sees only its training rows of it. Arrays of three
dimensions are (rows, folds, features).
"""

from collections.abc import Iterator

import numpy as np

from ...store.reporting import log
from .models import gaussian
from .moments import Moments, reciprocal
from .parallel import blocks

STRIP_ROWS = 512
MOST_KEPT_BYTES = 18 * 10**8  # of the kernel. The rest is computed again in each step.
LANDMARKS = 1_000
TOLERANCE = 1e-3  # of the residual, as a share of the ratings
MOST_STEPS = 200
WEIGHTS_AT_ONCE = 2**22


def feature_blocks(y: np.ndarray, is_training: np.ndarray) -> list[slice]:
    """The columns of (rows, features) ratings that are solved for at once, with a (rows, folds) mask."""
    return blocks(y.shape[1], is_training.size, WEIGHTS_AT_ONCE)


class KernelSystem:
    """The Gaussian kernel of (rows, dim) `support`, in single precision."""

    def __init__(self, support: np.ndarray, seed: int) -> None:
        self._support = support.astype(np.float32)
        self._kept: dict[int, np.ndarray] = {}
        self._sketch = _sketch(support, seed)
        self._no_ratings = np.empty((len(support), 0))
        self._sketch_moments = Moments.of(self._sketch, self._no_ratings, np.arange(len(support)))
        # The kernel has 1 on its diagonal. What the sketch lacks of that acts as a further penalty.
        self._lost_diagonal = max(1 - float(np.vecdot(self._sketch, self._sketch).mean()), 0)

    def times(self, weights: np.ndarray) -> np.ndarray:
        """The kernel times (rows, ...) weights."""
        flat = weights.reshape(len(weights), -1).astype(np.float32)
        product = np.zeros(flat.shape)
        for start, stop, strip in self._strips():
            product[start:stop] += strip @ flat[:stop]
            product[:start] += strip[:, :start].T @ flat[start:stop]
        return product.reshape(weights.shape)

    def weights(self, y: np.ndarray, is_training: np.ndarray, penalties: np.ndarray) -> np.ndarray:
        """For (rows, features) ratings, a (rows, folds) mask and (folds,) penalties. A fold's weights sum to 0."""
        mask = is_training[:, :, None]
        shifts = penalties + self._lost_diagonal
        inverses = np.array([self._inverse(own, shift) for own, shift in zip(is_training.T, shifts, strict=True)])

        def centred(values: np.ndarray) -> np.ndarray:
            return (values - (values * mask).sum(0) / mask.sum(0)) * mask

        def roughly_solved(residual: np.ndarray) -> np.ndarray:
            """With the sketch in the kernel's place, by Woodbury's identity."""
            reduced = inverses @ np.tensordot(self._sketch.T, residual, 1).swapaxes(0, 1)
            return (residual - centred(np.tensordot(self._sketch, reduced.swapaxes(0, 1), 1))) / shifts[:, None]

        residual = centred((y - y[0])[:, None])
        goal = TOLERANCE**2 * _products(residual, residual)
        weights, direction = np.zeros(residual.shape), np.zeros(residual.shape)
        progress = np.zeros(goal.shape)
        for _ in range(MOST_STEPS):
            is_open = _products(residual, residual) > goal
            if not is_open.any():
                return weights
            guess = roughly_solved(residual)
            earlier, progress = progress, _products(residual, guess)
            direction = guess + progress * reciprocal(earlier) * direction
            effect = centred(self.times(direction)) + penalties[:, None] * direction
            step = is_open * progress * reciprocal(_products(direction, effect))
            weights += step * direction
            residual -= step * effect
        log.warning("Kernel ridge had not converged after %d steps, so its predictions are approximate.", MOST_STEPS)
        return weights

    def _inverse(self, is_training: np.ndarray, shift: float) -> np.ndarray:
        """`(S'S + shift I)⁻¹`, where S is the sketch of one fold's training rows, centred."""
        train, held = np.flatnonzero(is_training), np.flatnonzero(~is_training)
        moments = self._sketch_moments.training(self._sketch, self._no_ratings, train, held)
        return np.linalg.inv(moments.xx + shift * np.eye(len(moments.xx)))

    def _strips(self) -> Iterator[tuple[int, int, np.ndarray]]:
        """The kernel's rows from `start` to `stop`, and its columns up to `stop`. It is symmetric, so that is all."""
        for start in range(0, len(self._support), STRIP_ROWS):
            stop = min(start + STRIP_ROWS, len(self._support))
            strip = self._kept.get(start)
            if strip is None:
                strip = gaussian(self._support[start:stop], self._support[:stop])
                bytes_so_far = strip.itemsize * stop**2 // 2
                if bytes_so_far <= MOST_KEPT_BYTES:
                    self._kept[start] = strip
            yield start, stop, strip


def _sketch(support: np.ndarray, seed: int) -> np.ndarray:
    """(rows, rank), whose products are nearly the kernel (Nyström's method). It only speeds the steps up."""
    landmarks = support[np.random.default_rng(seed).permutation(len(support))[:LANDMARKS]]
    eigenvalues, axes = np.linalg.eigh(gaussian(landmarks, landmarks))
    kept = eigenvalues > 1e-9 * eigenvalues[-1]
    return gaussian(support, landmarks) @ (axes[:, kept] / np.sqrt(eigenvalues[kept]))


def _products(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """(folds, features)."""
    return np.einsum("ijk,ijk->jk", a, b)
