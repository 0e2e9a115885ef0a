"""Intervals for cross-validated scores.

A tested row also trains the other folds, so the spread of fixed predictions understates a score's. Each pair of rows
meets twice, once on either side, which at worst doubles the variance. One split has only its training rows' share.
"""

from dataclasses import dataclass, replace

import numpy as np

from ..solvers import metrics
from ..solvers.moments import reciprocal
from . import jackknife
from .estimates import Estimate, Interval

LEAST_GROUPS = 5
LEAST_EFFECTIVE_GROUPS = 3
SHARES = ("accuracy", "top1", "top5", "top10")
VARIANCES = ("explained_variance", "covariate_variance", "unique_variance")
# Pearson's r is moved more by an outlying group than first-order influences show. `make calibration` checks the factor.
CORRELATIONS = {"feature_rho": 1.0, "feature_r": 1.25}


@dataclass(frozen=True)
class Contributions:
    """A score as a mean over the tested rows."""

    values: np.ndarray  # (rows,): NaN for a row that does not count
    unseen_variance: float = 0  # of the score, beyond what the values show

    def less(self, other: "Contributions") -> "Contributions":
        return Contributions(self.values - other.values, self.unseen_variance + other.unseen_variance)


@dataclass(frozen=True)
class Tested:
    """The held-out rows of a plan of folds."""

    groups: np.ndarray  # (rows,)
    fold: np.ndarray  # (rows,)
    only_training: int  # the number of rows that are never tested

    @classmethod
    def of(cls, groups: np.ndarray, fold: np.ndarray) -> "Tested":
        """From all rows of a sample."""
        return cls(groups[fold >= 0], fold[fold >= 0], int((fold < 0).sum()))

    @property
    def inflation(self) -> float:
        """What a variance is multiplied by. For one split it is Nadeau and Bengio's (2003)."""
        return 1 + len(self.fold) / self.only_training if self.only_training else 2

    def obstacle(self, metric: str, rows: np.ndarray) -> str | None:
        """Why a metric over the mask `rows` can have no calibrated interval, if it cannot."""
        if metric.endswith("_pooled"):
            return f"it is biased by the folds' own means. Use --metric {metric.removesuffix('_pooled')}"
        if metric in VARIANCES and self.only_training:
            return "on one split it depends too much on which rows trained the map. Use --cv 10"
        sizes = np.bincount(self.groups[rows])
        if np.count_nonzero(sizes) < LEAST_GROUPS:
            return f"the tested rows make fewer than {LEAST_GROUPS} groups"
        if jackknife.effective_count(sizes) < LEAST_EFFECTIVE_GROUPS:
            return "one or two groups hold most of the tested rows"
        return None

    def estimate(self, metric: str, contributions: Contributions) -> Estimate:
        """Of a metric, or of its difference between two spaces."""
        counted = ~np.isnan(contributions.values)
        found = jackknife.mean(contributions.values, [self.groups])
        if self.obstacle(metric, counted):
            return found.inflated(np.nan)
        factor = self.inflation
        if metric in CORRELATIONS:
            groups = len(np.unique(self.groups[counted]))
            factor *= CORRELATIONS[metric] * groups / (groups - 3)  # Fisher's n - 3
        return replace(found, variance=found.variance * factor + contributions.unseen_variance)

    def interval(self, metric: str, contributions: Contributions) -> Interval:
        found = self.estimate(metric, contributions)
        if metric in SHARES:
            sizes = np.bincount(self.groups[~np.isnan(contributions.values)])
            return found.share_interval(jackknife.effective_count(sizes) / self.inflation, sizes.sum() / self.inflation)
        if metric in CORRELATIONS:
            return found.correlation_interval()
        if metric == "mse":
            return found.positive_interval()
        if metric in VARIANCES:
            return found.interval(most=1)
        return found.interval(0 if metric == "mean_ap" else -1, 1)


def explained_variance(
    predicted: np.ndarray, gold: np.ndarray, baseline: np.ndarray, groups: np.ndarray, fold: np.ndarray
) -> tuple[np.ndarray, float]:
    """Each row's contribution, (rows,), and the variance that those do not show. The matrices are (rows, features).

    Where the vectors explain nothing, the score is the sum of two small squares, which first-order influences miss:
    the drift of the training mean from fold to fold, and what a lucky choice of penalty overfits. Each gets a
    variance of its own, and the drift is taken out of the influences.
    """
    explained = metrics.explained_variance(predicted, gold)
    defined = ~np.isnan(explained)
    if not defined.any():
        return np.full(len(gold), np.nan), 0
    predicted, gold, baseline = (matrix[:, defined] for matrix in (predicted, gold, baseline))
    unexplained = np.clip(1 - explained[defined], 0, 1)
    drift = unexplained * (baseline - baseline.mean(0))
    influences = metrics.explained_variance_influence(predicted - drift, gold)[1].mean(1)

    z = (gold - gold.mean(0)) / gold.std(0)
    unseen = _variance_of_drift(z, drift / gold.std(0), fold) + unexplained.mean() ** 2 * _variance_of_tuning(z, groups)
    return explained[defined].mean() + influences, float(unseen)


def unique_variance(
    predicted: np.ndarray, gold: np.ndarray, by_covariates: np.ndarray, groups: np.ndarray
) -> tuple[np.ndarray, float]:
    """As `explained_variance`, for the gain over the covariates. The drift is the same on both sides, and cancels."""
    (explained, influences), (known, known_influences) = (
        metrics.explained_variance_influence(each, gold) for each in (predicted, by_covariates)
    )
    defined = ~np.isnan(explained)
    if not defined.any():
        return np.full(len(gold), np.nan), 0
    gains = (explained - known + influences - known_influences)[:, defined].mean(1)
    left = (gold - by_covariates)[:, defined]
    z = (left - left.mean(0)) * reciprocal(left.std(0))
    unseen = np.clip(1 - explained[defined], 0, 1).mean() ** 2 * _variance_of_tuning(z, groups) if z.any() else 0
    return gains, float(unseen)


def _variance_of_drift(z: np.ndarray, drift: np.ndarray, fold: np.ndarray) -> float:
    """`z` is the standardised gold, and `drift` is in its units.

    A fold's cost is a mean of f squares, whose variance is 2 / (f + 2) of its own square. The factor is 3, not 2,
    since an interval falls short just when that cost happens to be small.
    """
    cost = jackknife.group_sums((2 * z * drift).mean(1), fold) / len(z)  # (folds,)
    sizes = np.unique(fold, return_counts=True)[1]
    share_of_variance = np.square(jackknife.group_sums(z, fold)).mean(1) / sizes / len(z)  # (folds,)
    net_cost = cost - cost.sum() * share_of_variance  # Its mean also raises the variance that it is divided by.
    return 3 * np.square(net_cost).sum() / (_effective_features(z) + 2)


def _variance_of_tuning(z: np.ndarray, groups: np.ndarray) -> float:
    """A lucky penalty costs about what one more parameter would: twice the variance of a feature's mean.

    The f features share it, and it is rarer the more there are. Simulations put its spread at that over f to the 1.5.
    """
    variance_of_a_mean = jackknife.ratio(z, np.ones(len(z)), [groups]).variance.mean()
    return (2 * variance_of_a_mean / _effective_features(z) ** 1.5) ** 2


def _effective_features(z: np.ndarray) -> float:
    """How many uncorrelated features would be worth as much as these standardised ones, (rows, features)."""
    z = z[:: 1 + len(z) // 2_000]
    gram = z @ z.T if len(z) < z.shape[1] else z.T @ z
    return float(gram.trace() ** 2 / np.square(gram).sum())
