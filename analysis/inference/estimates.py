"""A figure with its uncertainty, and the 95% intervals and p-values that follow from that."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

Interval = tuple[np.ndarray, np.ndarray]
COMPARISON = ("difference", "difference_low", "difference_high", "p", "p_uncorrected")


@dataclass(frozen=True)
class Estimate:
    """The arrays have one shape, with a cell for each figure. A variance of NaN gives no interval and no p."""

    value: np.ndarray
    variance: np.ndarray
    freedom: np.ndarray | float  # the degrees of freedom of Student's t

    def inflated(self, factor: float) -> Self:
        return replace(self, variance=self.variance * factor)

    def plus(self, variance: np.ndarray, freedom: float) -> Self:
        """With a second, independent source of error. The degrees of freedom are Welch's."""
        total = self.variance + variance
        spread = self.variance**2 / self.freedom + variance**2 / freedom
        return replace(self, variance=total, freedom=total**2 / np.where(spread > 0, spread, np.nan))

    @property
    def statistic(self) -> np.ndarray:
        return self.value / self._error

    def p(self) -> np.ndarray:
        """Two-sided, against a value of 0."""
        from scipy.special import stdtr

        return 2 * stdtr(self.freedom, -np.abs(self.statistic))

    def interval(self, least: float = -np.inf, most: float = np.inf) -> Interval:
        return np.maximum(self.value - self._margin, least), np.minimum(self.value + self._margin, most)

    def correlation_interval(self) -> Interval:
        """Symmetric on Fisher's scale, and so within -1 and 1."""
        r = np.clip(self.value, -1 + 1e-9, 1 - 1e-9)
        margin = self._margin / (1 - r**2)
        return np.tanh(np.arctanh(r) - margin), np.tanh(np.arctanh(r) + margin)

    def positive_interval(self) -> Interval:
        """Symmetric on the scale of logarithms, which suits a mean of squares."""
        factor = np.exp(self._margin / np.where(self.value > 0, self.value, np.inf))
        return self.value / factor, self.value * factor

    def share_interval(self, least_rows: float, most_rows: float) -> Interval:
        """Wilson's, for as many independent rows as would give this variance (Korn and Graubard 1998).

        Where all rows agree there is no variance to go by, and they count as `least_rows`.
        """
        share, t = self.value, self._quantile
        has_spread = self.variance > 1e-20
        rows = np.where(has_spread, share * (1 - share) / np.where(has_spread, self.variance, 1), least_rows)
        rows = np.where(np.isnan(self.variance), np.nan, np.minimum(rows, most_rows))
        middle = share + t**2 / (2 * rows)
        margin = t * np.sqrt(share * (1 - share) / rows + (t / (2 * rows)) ** 2)
        scale = 1 + t**2 / rows
        return np.clip((middle - margin) / scale, 0, share), np.clip((middle + margin) / scale, share, 1)

    @property
    def _quantile(self) -> np.ndarray:
        from scipy.special import stdtrit

        return stdtrit(self.freedom, 0.975)

    @property
    def _margin(self) -> np.ndarray:
        return self._quantile * self._error

    @property
    def _error(self) -> np.ndarray:
        """NaN where nothing varies, since that is no sign of certainty."""
        return np.sqrt(np.where(self.variance > 1e-30, self.variance, np.nan))


def bonferroni(p: Sequence[float] | np.ndarray) -> np.ndarray:
    """Corrected for the number of tests that are defined."""
    p = np.asarray(p, np.float64)
    return np.minimum(p * np.count_nonzero(~np.isnan(p)), 1)


def interval_cells(interval: Interval) -> dict[str, float]:
    """The columns `ci_low` and `ci_high`, for a single figure."""
    low, high = interval
    return {"ci_low": float(low), "ci_high": float(high)}


def comparison_cells(difference: Estimate | None) -> dict[str, float]:
    """The columns of `--compare`, all NaN for the reference itself. `p` is left for `correct_p_values`."""
    if difference is None:
        return dict.fromkeys(COMPARISON, np.nan)
    values = (difference.value, *difference.interval(), np.nan, difference.p())
    return dict(zip(COMPARISON, map(float, values), strict=True))


def correct_p_values(rows: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """The rows of a table, with `p` filled in from `p_uncorrected`."""
    corrected = bonferroni([row["p_uncorrected"] for row in rows])
    return [row | {"p": p} for row, p in zip(rows, corrected.tolist(), strict=True)]
