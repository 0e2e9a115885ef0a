"""Fitted maps. Each is some arrays of one or two dimensions, from which `cls(**model.arrays())` rebuilds it."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field

import numpy as np

from .parallel import blocks


@dataclass(frozen=True, eq=False)
class Model(ABC):
    """A map from vectors to features."""

    intercept: np.ndarray  # (features,)
    penalty: float | None = field(default=None, kw_only=True)  # this and the next are for the record
    components: int | None = field(default=None, kw_only=True)

    def arrays(self) -> dict[str, np.ndarray]:
        return {name: value for name, value in vars(self).items() if isinstance(value, np.ndarray)}

    def predict(self, x: np.ndarray, rows: np.ndarray | None = None) -> np.ndarray:
        """(rows, dim) to (rows, features), in float64. `rows` picks rows of `x` without copying them all."""
        predicted = np.empty((len(x if rows is None else rows), len(self.intercept)))
        widest = max(max(array.shape) for array in self.arrays().values())
        for block in blocks(len(predicted), widest):
            vectors = x[block if rows is None else rows[block]]
            predicted[block] = self._apply(np.asarray(vectors, dtype=np.float64)) + self.intercept
        return predicted

    @abstractmethod
    def _apply(self, x: np.ndarray) -> np.ndarray:
        """The predictions for one block, less the intercept."""


@dataclass(frozen=True, eq=False)
class Linear(Model):
    """`x @ weights + intercept`, in the vectors' own units."""

    weights: np.ndarray  # (dim, features)

    @classmethod
    def through(
        cls, x_mean: np.ndarray, y_mean: np.ndarray, weights: np.ndarray, penalty: float | None = None
    ) -> "Linear":
        """The map with these weights that takes `x_mean` to `y_mean`."""
        return cls(y_mean - x_mean @ weights, weights, penalty=penalty)

    def _apply(self, x: np.ndarray) -> np.ndarray:
        return x @ self.weights


@dataclass(frozen=True, eq=False)
class Kernel(Model):
    """A weighted sum of Gaussians, one on each training vector."""

    mean: np.ndarray  # (dim,)
    scale: np.ndarray  # (dim,): standardises, and holds the root of gamma
    support: np.ndarray  # (training rows, dim), centred and scaled
    weights: np.ndarray  # (training rows, features)

    def _apply(self, x: np.ndarray) -> np.ndarray:
        return gaussian((x - self.mean) * self.scale, self.support) @ self.weights


@dataclass(frozen=True, eq=False)
class Network(Model):
    """One hidden layer of rectified units, in the vectors' own units."""

    hidden_weights: np.ndarray  # (dim, units)
    hidden_bias: np.ndarray  # (units,)
    weights: np.ndarray  # (units, features)

    def _apply(self, x: np.ndarray) -> np.ndarray:
        return np.maximum(x @ self.hidden_weights + self.hidden_bias, 0) @ self.weights


def gaussian(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """`exp(-|a_i - b_j|²)` for (m, dim) and (n, dim), as (m, n)."""
    exponent = a @ b.T
    exponent *= 2
    exponent -= np.vecdot(a, a)[:, None]
    exponent -= np.vecdot(b, b)
    return np.exp(exponent, out=exponent)
