"""Intervals and tests."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np

RESAMPLES = 1_000
MOST_RESAMPLED_GROUPS = 5_000  # beyond this the bootstrap's distribution is normal, and its spread is known
NORMAL_975 = 1.959963984540054


class Resampler:
    """The uncertainty of a mean over rows, when whole groups of rows are what was sampled."""

    def __init__(self, groups: np.ndarray, seed: int) -> None:
        _, self._groups, self._sizes = np.unique(groups, return_inverse=True, return_counts=True)
        self._seed = seed

    @cached_property
    def _weights(self) -> np.ndarray:
        """How often each resample takes each group, (resamples, groups)."""
        count = len(self._sizes)
        drawn = np.random.default_rng(self._seed).integers(count, size=(RESAMPLES, count), dtype=np.int32)
        drawn += np.arange(RESAMPLES, dtype=np.int32)[:, None] * count
        return np.bincount(drawn.ravel(), minlength=drawn.size).reshape(drawn.shape).astype(np.float64)

    def _totals(self, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each group's sum and count of the values that are defined."""
        defined = ~np.isnan(values)
        return np.bincount(self._groups, np.where(defined, values, 0)), np.bincount(self._groups, defined)

    def interval(self, values: np.ndarray) -> tuple[float, float]:
        """The 95% percentile interval of the mean of (rows,). NaN marks a row that does not count."""
        sums, counts = self._totals(values)
        if np.count_nonzero(counts) < 2:
            return np.nan, np.nan
        if len(sums) > MOST_RESAMPLED_GROUPS:
            mean, error = _mean_and_error(sums, counts)
            return mean - NORMAL_975 * error, mean + NORMAL_975 * error
        totals, rows = (self._weights @ np.column_stack([sums, counts])).T
        low, high = np.percentile(totals[rows > 0] / rows[rows > 0], [2.5, 97.5])
        return float(low), float(high)

    def paired_p(self, differences: np.ndarray) -> float:
        """Two-sided p that the mean of (rows,) is 0: a t-test whose standard error is clustered by group."""
        from scipy.special import stdtr

        sums, counts = self._totals(differences)
        if (groups := np.count_nonzero(counts)) < 2:
            return np.nan
        mean, error = _mean_and_error(sums, counts)
        return float(2 * stdtr(groups - 1, -abs(mean) / error)) if error else float(mean == 0)


def _mean_and_error(sums: np.ndarray, counts: np.ndarray) -> tuple[float, float]:
    mean, groups = sums.sum() / counts.sum(), np.count_nonzero(counts)
    return mean, np.sqrt(np.square(sums - mean * counts).sum() * groups / (groups - 1)) / counts.sum()


def bonferroni(p: Sequence[float] | np.ndarray) -> np.ndarray:
    """Corrected for the number of tests that are defined."""
    p = np.asarray(p, np.float64)
    return np.minimum(p * np.count_nonzero(~np.isnan(p)), 1)


def rank_test(samples: Sequence[np.ndarray], *, paired: bool = False) -> tuple[np.ndarray, np.ndarray]:
    """Statistic and two-sided p for each column of some (rows, columns) samples.

    Two samples get Mann-Whitney's test, or Wilcoxon's if they are `paired`; more get Kruskal-Wallis.
    """
    from scipy import stats

    test: Any = stats.wilcoxon if paired else stats.mannwhitneyu if len(samples) == 2 else stats.kruskal
    varied = np.ptp(np.vstack(samples), axis=0) > 0 if not paired else (samples[0] != samples[1]).any(0)
    results = np.full((2, len(varied)), np.nan)
    for column in np.flatnonzero(varied):  # one at a time, since ties in one column change SciPy's method for all
        results[:, column] = test(*(sample[:, column] for sample in samples))
    return results[0], results[1]


def spearman_test(a: np.ndarray, b: np.ndarray) -> tuple[float, float]:
    from scipy import stats

    defined = ~np.isnan(a + b)
    if defined.sum() < 3 or not np.ptp(a[defined]) or not np.ptp(b[defined]):
        return np.nan, np.nan
    rho, p = np.asarray(stats.spearmanr(a[defined], b[defined]))
    return rho, p
