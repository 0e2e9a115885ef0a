"""A map's metrics, for all its held-out rows or for some of them."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from ..solvers import metrics
from ..solvers.metrics import defined_mean

METRICS = (
    *("mse", "explained_variance", "top1", "top5", "top10"),
    *("item_rho", "item_rho_centered", "feature_rho", "feature_rho_pooled"),
)
SPARSE_METRICS = ("mean_ap", "mean_ap_baseline")
FEATURE_METRICS = {"feature_rho": "rho", "feature_rho_pooled": "rho_pooled", "explained_variance": "explained_variance"}
ROW_METRICS = {
    "mse": lambda predicted, gold: metrics.mse(predicted.T, gold.T),
    "item_rho": metrics.row_spearman,
    "item_rho_centered": metrics.centered_row_spearman,
    **dict.fromkeys(SPARSE_METRICS, metrics.average_precision),
}


@dataclass(frozen=True, eq=False)
class Scores:
    """Held-out predictions against the gold. All three arrays are (rows, features).

    `baseline` is each row's prediction by its fold's training mean.
    """

    predicted: np.ndarray
    gold: np.ndarray
    baseline: np.ndarray
    _known: dict[str, np.ndarray] = field(default_factory=dict)

    @cached_property
    def _ranks(self) -> np.ndarray:
        if self.gold.shape[1] == 1:  # every cosine would be 1 or -1
            return np.full(len(self.gold), np.nan)
        return metrics.retrieval_ranks(self.predicted, self.gold, top=10)

    def _by_row(self, metric: str) -> np.ndarray:
        """A metric that is a mean over rows. A row is always retrieved among all, and centred by all."""
        if metric.startswith("top"):
            return np.heaviside(int(metric[3:]) - self._ranks, 1)
        if metric not in self._known:
            guess = self.baseline if metric == "mean_ap_baseline" else self.predicted
            self._known[metric] = ROW_METRICS[metric](guess, self.gold)
        return self._known[metric]

    def of_features(self, rows: np.ndarray) -> dict[str, np.ndarray]:
        """Each feature's figures over the mask `rows`."""
        predicted, gold = self.predicted[rows], self.gold[rows]
        return {
            "rho": metrics.column_spearman(predicted - self.baseline[rows], gold),
            "rho_pooled": metrics.column_spearman(predicted, gold),
            "mse": metrics.mse(predicted, gold),
            "explained_variance": metrics.explained_variance(predicted, gold),
        }

    def summary(self, rows: np.ndarray, names: Sequence[str]) -> dict[str, float]:
        """Some metrics over the mask `rows`."""
        features = self.of_features(rows)
        values = (features[FEATURE_METRICS[n]] if n in FEATURE_METRICS else self._by_row(n)[rows] for n in names)
        return {name: float(defined_mean(each)) for name, each in zip(names, values, strict=True)}

    def contributions(self, metric: str, rows: np.ndarray) -> np.ndarray:
        """A value for each row, NaN outside the mask, whose mean is the metric and moves as it does.

        For a metric that is no mean over rows, these are its first-order expansion: the metric plus
        each row's influence on it. Resampling them costs a sum, where recomputing would cost a sort.
        """
        predicted, gold, values = self.predicted[rows], self.gold[rows], np.full(len(rows), np.nan)
        if metric == "explained_variance":
            errors, spread = (np.square(a - a.mean(0)) for a in (predicted - gold, gold))
            explained = metrics.explained_variance(predicted, gold)
            variance = np.where(np.isnan(explained), np.nan, spread.mean(0))
            values[rows] = defined_mean(explained - (errors - (1 - explained) * spread) / variance, 1)
        elif metric.startswith("feature_rho"):
            offset = self.baseline[rows] if metric == "feature_rho" else 0
            rho, influence = metrics.spearman_influence(predicted - offset, gold)
            values[rows] = defined_mean(rho + influence, 1)
        else:
            values[rows] = self._by_row(metric)[rows]
        return values
