"""Differences between the mean predictions of levels, such as two conditions of an experiment."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from . import jackknife
from .estimates import Estimate, bonferroni
from .jackknife import Links, group_sums


@dataclass(frozen=True)
class Levels:
    """Two levels make one contrast, the first less the second. More make one each, against all other rows."""

    level: np.ndarray  # (rows,), from 0
    links: Links
    pair: np.ndarray | None = None  # (rows,), from 0, for two levels. Every pair has rows of both.

    @cached_property
    def _cells(self) -> np.ndarray:
        """A code for the rows that are averaged first."""
        return self.level if self.pair is None else 2 * self.pair + self.level

    def _cell_means(self, values: np.ndarray) -> np.ndarray:
        return group_sums(values.astype(np.float64, copy=False), self._cells) / np.bincount(self._cells)[:, None]

    def means(self, values: np.ndarray) -> np.ndarray:
        """(rows, columns) to (levels, columns). Each pair counts alike."""
        cells = self._cell_means(values)
        return cells if self.pair is None else np.stack([cells[0::2].mean(0), cells[1::2].mean(0)])

    def contrasts(self, values: np.ndarray) -> np.ndarray:
        """(rows, columns) to (contrasts, columns)."""
        means, sizes = self.means(values), np.bincount(self.level)[:, None]
        if len(means) == 2:
            return means[:1] - means[1:]
        return means - ((means * sizes).sum(0) - means * sizes) / (sizes.sum() - sizes)

    def estimates(self, values: np.ndarray) -> list[Estimate]:
        """Each contrast of (rows, columns), with the uncertainty that comes of sampling the rows."""
        if self.pair is None:
            count = self.level.max() + 1
            tested = range(count if count > 2 else 1)
            return [jackknife.difference(values, self.level == number, self.links) for number in tested]
        cells, first_rows = self._cell_means(values), np.unique(self._cells, return_index=True)[1]
        links = [codes[first_rows[side::2]] for codes in self.links for side in (0, 1)]
        return [jackknife.ratio(cells[0::2] - cells[1::2], np.ones(len(cells) // 2), links)]


@dataclass(frozen=True)
class Tests:
    """All are (features,). With more than two levels there is no one difference, so the interval is NaN."""

    low: np.ndarray
    high: np.ndarray
    p: np.ndarray  # corrected for the number of features
    p_uncorrected: np.ndarray
    p_fixed_map: np.ndarray  # corrected too


def tests_of(levels: Levels, predicted: np.ndarray, variance_of_map: Callable[..., tuple[np.ndarray, float]]) -> Tests:
    """`variance_of_map(levels.contrasts)` gives (contrasts, features), and its degrees of freedom."""
    fixed = levels.estimates(predicted)
    variances, freedom = variance_of_map(levels.contrasts)
    counted = [estimate.plus(variance, freedom) for estimate, variance in zip(fixed, variances, strict=True)]
    low, high = counted[0].interval() if len(counted) == 1 else np.full((2, predicted.shape[1]), np.nan)
    p = _least_p(counted)
    return Tests(low, high, bonferroni(p), p, bonferroni(_least_p(fixed)))


def _least_p(contrasts: list[Estimate]) -> np.ndarray:
    """For each feature, the p that no level differs: the least of theirs, corrected for their number."""
    p = np.array([estimate.p() for estimate in contrasts])
    return np.minimum(np.fmin.reduce(p) * np.count_nonzero(~np.isnan(p), axis=0), 1)
