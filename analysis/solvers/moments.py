"""Means, scales and scatter matrices of chosen rows, in float64 and a block at a time."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from .parallel import CACHED_CELLS, blocks, each

# A training fold's scatter is the total's less the held-out rows'. Where less than this share of
# a column's is left, the subtraction has lost too many digits, and the fold is summed afresh.
LEAST_SHARE = 1e-4
MOST_KEPT_BYTES = 10**9  # of the moments of all folds


def reciprocal(values: np.ndarray) -> np.ndarray:
    """`1 / values`, and 0 for 0: scaling by it drops a constant column."""
    return np.divide(1, values, out=np.zeros_like(values), where=values > 0)


def column_means(a: np.ndarray, rows: np.ndarray | None = None) -> np.ndarray:
    """The means of `a[rows]`, or of all rows. Summed about the first row, so that a constant column's is exact."""
    rows = np.arange(len(a)) if rows is None else rows
    first = a[rows[0]].astype(np.float64)
    total = sum((a[rows[block]] - first).sum(0) for block in blocks(len(rows), a.shape[1], CACHED_CELLS))
    return first + total / len(rows)


@dataclass(frozen=True)
class Standardised:
    """Rows with columns of mean 0 and variance 1, or all 0 where they were constant."""

    values: np.ndarray  # (rows, columns): `(a - mean) * scale`
    mean: np.ndarray  # (columns,)
    scale: np.ndarray  # (columns,)

    @classmethod
    def of(cls, a: np.ndarray, rows: np.ndarray | None = None, dtype: type = np.float64) -> "Standardised":
        """`a[rows]`, or all of `a`, standardised."""
        rows = np.arange(len(a)) if rows is None else rows
        mean = column_means(a, rows)
        squares = np.zeros(a.shape[1])
        values = np.empty((len(rows), a.shape[1]), dtype)
        for block in blocks(len(rows), a.shape[1], CACHED_CELLS):
            values[block] = centred = a[rows[block]] - mean
            squares += np.einsum("ij,ij->j", centred, centred)
        scale = reciprocal(np.sqrt(squares / len(rows)))
        values *= scale.astype(dtype)
        return cls(values, mean, scale)

    def without(self, held: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The means of `values` less the rows `held`, and the sums of squares about them."""
        values = self.values[held]
        left = len(self.values) - len(held)
        mean = -values.sum(0, dtype=np.float64) / left
        removed = np.einsum("ij,ij->j", values, values, dtype=np.float64) + left * mean**2
        return mean, len(self.values) * (self.scale > 0) - removed

    def keeps_variance_without(self, held: np.ndarray) -> bool:
        """Whether every column keeps enough of its variance without these rows to subtract them."""
        return bool((self.without(held)[1] >= LEAST_SHARE * len(self.values) * (self.scale > 0)).all())


@dataclass(frozen=True)
class Moments:
    """All that a linear regression needs of its rows. Products are of centred columns."""

    count: int
    x_mean: np.ndarray  # (dim,)
    y_mean: np.ndarray  # (features,)
    xx: np.ndarray  # (dim, dim)
    xy: np.ndarray  # (dim, features)
    yy: np.ndarray  # (features,): the diagonal only

    @classmethod
    def of(cls, x: np.ndarray, y: np.ndarray, rows: np.ndarray) -> "Moments":
        """The moments of `x[rows]` and `y[rows]`."""
        x_mean, y_mean = column_means(x, rows), column_means(y, rows)
        dim, features = len(x_mean), len(y_mean)
        xx, xy, yy = np.zeros((dim, dim)), np.zeros((dim, features)), np.zeros(features)
        for block in blocks(len(rows), dim):
            a, b = x[rows[block]] - x_mean, y[rows[block]] - y_mean
            xx += a.T @ a
            xy += a.T @ b
            yy += np.einsum("ij,ij->j", b, b)
        return cls(len(rows), x_mean, y_mean, xx, xy, yy)

    @classmethod
    def joined(cls, parts: "list[Moments]") -> "Moments":
        """The moments of all the parts' rows together."""
        counts = np.array([part.count for part in parts])
        x_means, y_means = np.array([part.x_mean for part in parts]), np.array([part.y_mean for part in parts])
        # About the first part's, so that a constant column's mean is exact.
        x_mean, y_mean = (means[0] + counts @ (means - means[0]) / counts.sum() for means in (x_means, y_means))
        dx, dy = x_means - x_mean, y_means - y_mean
        xx = sum((part.xx for part in parts), (dx.T * counts) @ dx)
        xy = sum((part.xy for part in parts), (dx.T * counts) @ dy)
        yy = sum((part.yy for part in parts), counts @ dy**2)
        return cls(int(counts.sum()), x_mean, y_mean, xx, xy, yy)

    def less(self, part: "Moments") -> "Moments | None":
        """The moments without a part of the rows, or None where subtracting would not be exact enough."""
        count = self.count - part.count
        dx, dy = part.x_mean - self.x_mean, part.y_mean - self.y_mean
        weight = self.count * part.count / count
        xx = self.xx - part.xx
        xx -= np.outer(weight * dx, dx)
        yy = self.yy - part.yy - weight * dy**2
        if (xx.diagonal() < LEAST_SHARE * self.xx.diagonal()).any() or (yy < LEAST_SHARE * self.yy).any():
            return None
        xy = self.xy - part.xy - np.outer(weight * dx, dy)
        shift = part.count / count
        return Moments(count, self.x_mean - shift * dx, self.y_mean - shift * dy, xx, xy, yy)

    def training(self, x: np.ndarray, y: np.ndarray, train: np.ndarray, held: np.ndarray) -> "Moments":
        """The moments of the rows `train`, when these are of `train` and `held` together."""
        if not len(held):
            return self
        by_subtraction = self.less(Moments.of(x, y, held)) if len(held) < len(train) else None
        return by_subtraction or Moments.of(x, y, train)

    @property
    def scale(self) -> np.ndarray:
        """(dim,): what standardises the vectors."""
        return reciprocal(np.sqrt(self.xx.diagonal() / self.count))


def moments_without_each(x: np.ndarray, y: np.ndarray, fold: np.ndarray) -> Callable[[np.ndarray, np.ndarray], Moments]:
    """A function from a fold's training rows and held-out rows to the moments of the former.

    Each row's products are summed once if the moments of all folds can be kept, and otherwise twice.
    """
    if fold.max() == 0:  # One split has nothing to share.
        return lambda train, _: Moments.of(x, y, train)
    numbers = np.unique(fold).tolist()
    bytes_of_a_fold = 8 * x.shape[1] * (x.shape[1] + y.shape[1])
    if bytes_of_a_fold * len(numbers) > MOST_KEPT_BYTES:
        return partial(Moments.of(x, y, np.arange(len(x))).training, x, y)
    parts = each(lambda number: Moments.of(x, y, np.flatnonzero(fold == number)), numbers)
    total = Moments.joined(parts)

    def training(train: np.ndarray, held: np.ndarray) -> Moments:
        held_part = parts[numbers.index(fold[held[0]])]
        return total.less(held_part) or Moments.of(x, y, train)

    return training
