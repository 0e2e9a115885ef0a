"""A map's metrics, for all its held-out rows or for some of them."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from .solvers import metrics
from .solvers.metrics import defined_mean

METRICS = (
    *("mse", "explained_variance", "top1", "top5", "top10"),
    *("item_rho", "item_rho_centered", "feature_rho", "feature_rho_pooled", "mean_ap"),
)


@dataclass(frozen=True, eq=False)
class Scores:
    """Held-out predictions against the gold. All three arrays are (rows, features).

    `baseline` is each row's prediction by its fold's training mean.
    """

    predicted: np.ndarray
    gold: np.ndarray
    baseline: np.ndarray

    @cached_property
    def _ranks(self) -> np.ndarray:
        return metrics.retrieval_ranks(self.predicted, self.gold, top=10)

    @cached_property
    def _by_row(self) -> dict[str, np.ndarray]:
        """The metrics that are a mean over rows. A row is always retrieved among all, and centred by all."""
        return {
            "mse": np.square(self.predicted - self.gold).mean(1),
            **{f"top{n}": (self._ranks <= n).astype(np.float64) for n in (1, 5, 10)},
            "item_rho": metrics.row_spearman(self.predicted, self.gold),
            "item_rho_centered": metrics.centered_row_spearman(self.predicted, self.gold),
        }

    @cached_property
    def _precision(self) -> dict[str, np.ndarray]:
        return {
            "mean_ap": metrics.average_precision(self.predicted, self.gold),
            "mean_ap_baseline": metrics.average_precision(self.baseline, self.gold),
        }

    def of_features(self, rows: np.ndarray) -> dict[str, np.ndarray]:
        """Each feature's figures over the mask `rows`."""
        predicted, gold = self.predicted[rows], self.gold[rows]
        return {
            "rho": metrics.column_spearman(predicted - self.baseline[rows], gold),
            "rho_pooled": metrics.column_spearman(predicted, gold),
            "mse": metrics.mse(predicted, gold),
            "explained_variance": metrics.explained_variance(predicted, gold),
        }

    def summary(self, rows: np.ndarray, *, precision: bool) -> dict[str, float]:
        """Every metric over the mask `rows`. `precision` adds those for sparse norms."""
        features = self.of_features(rows)
        values = {name: each[rows] for name, each in (self._by_row | (self._precision if precision else {})).items()}
        values |= {"feature_rho": features["rho"], "feature_rho_pooled": features["rho_pooled"]}
        values |= {"explained_variance": features["explained_variance"]}
        return {name: float(defined_mean(values[name])) for name in (*METRICS, "mean_ap_baseline") if name in values}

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
            values[rows] = (self._precision if metric == "mean_ap" else self._by_row)[metric][rows]
        return values
