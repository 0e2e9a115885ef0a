"""A map's metrics, for all its held-out rows or for some of them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import TypeVar

import numpy as np

from ..inference import held_out
from ..inference.held_out import Contributions, Tested
from ..solvers import metrics
from ..solvers.metrics import defined_mean
from ..solvers.parallel import blocks, each

T = TypeVar("T")
BLOCK_CELLS = 2**18
METRICS = (
    *("mse", "explained_variance", "top1", "top5", "top10"),
    *("item_rho", "item_rho_centered", "item_rho_centered_pooled"),
    *("feature_rho", "feature_rho_pooled", "feature_r"),
)
SPARSE_METRICS = ("mean_ap", "mean_ap_baseline")
COVARIATE_METRICS = ("covariate_variance", "unique_variance")
TOP = {"top1": 1, "top5": 5, "top10": 10}
# The metrics that are means over features, each with its name in the table of features. The rest are means over rows.
FEATURE_METRICS = {
    "feature_rho": "rho",
    "feature_rho_pooled": "rho_pooled",
    "feature_r": "r",
    "explained_variance": "explained_variance",
    **{name: name for name in COVARIATE_METRICS},
}
ROW_METRICS: dict[str, Callable[["Scores"], np.ndarray]] = {
    "mse": lambda s: metrics.mse(s.predicted.T, s.gold.T),
    "item_rho": lambda s: metrics.row_spearman(s.predicted, s.gold),
    "item_rho_centered": lambda s: metrics.centered_row_spearman(s.predicted, s.gold, s.baseline),
    "item_rho_centered_pooled": lambda s: metrics.centered_row_spearman(s.predicted, s.gold),
    "mean_ap": lambda s: metrics.average_precision(s.predicted, s.gold),
    "mean_ap_baseline": lambda s: metrics.average_precision(s.baseline, s.gold),
}


@dataclass(frozen=True, eq=False)
class Scores:
    """Held-out predictions against the gold. All arrays are (rows, features).

    `baseline` is each row's prediction by its fold's training mean, and `by_covariates` that by the covariates alone.
    `rows` is always a mask.
    """

    predicted: np.ndarray
    gold: np.ndarray
    baseline: np.ndarray
    by_covariates: np.ndarray | None = None
    _known: dict[str, np.ndarray] = field(default_factory=dict)

    @cached_property
    def _ranks(self) -> np.ndarray:
        if self.gold.shape[1] == 1:  # every cosine would be 1 or -1
            return np.full(len(self.gold), np.nan)
        return metrics.retrieval_ranks(self.predicted, self.gold, top=10)

    def _by_row(self, metric: str) -> np.ndarray:
        """A metric's value for every row.

        `--by` only picks among these. So a row is always retrieved among all rows, and centred by the mean of all.
        """
        if metric in TOP:
            return np.where(np.isnan(self._ranks), np.nan, self._ranks <= TOP[metric])
        if metric not in self._known:
            self._known[metric] = ROW_METRICS[metric](self)
        return self._known[metric]

    def _in_blocks(self, work: Callable[["Scores"], T], rows: np.ndarray) -> list[T]:
        """`work` on some rows, a block of features at a time and on all cores. There may be 50,000 features."""

        def of_block(features: slice) -> T:
            part = (rows, features)
            by_covariates = None if self.by_covariates is None else self.by_covariates[part]
            return work(Scores(self.predicted[part], self.gold[part], self.baseline[part], by_covariates))

        return each(of_block, blocks(self.gold.shape[1], int(rows.sum()), BLOCK_CELLS))

    @property
    def _learnt(self) -> np.ndarray:
        """What the vectors add to the training mean. Where that is only rounding, it is nothing."""
        learnt = self.predicted - self.baseline
        learnt[np.abs(learnt) < 1e-12 * np.abs(self.baseline)] = 0
        return learnt

    def of_features(self, rows: np.ndarray) -> dict[str, np.ndarray]:
        """Each feature's figures."""
        parts = self._in_blocks(Scores._of_each_feature, rows)
        return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}

    def _of_each_feature(self) -> dict[str, np.ndarray]:
        predicted, gold, learnt = self.predicted, self.gold, self._learnt
        figures = {
            "rho": metrics.column_spearman(learnt, gold),
            "rho_pooled": metrics.column_spearman(predicted, gold),
            "r": metrics.pearson_influence(learnt, gold)[0],
            "mse": metrics.mse(predicted, gold),
            "explained_variance": metrics.explained_variance(predicted, gold),
        }
        if self.by_covariates is not None:
            figures["covariate_variance"] = metrics.explained_variance(self.by_covariates, gold)
            figures["unique_variance"] = figures["explained_variance"] - figures["covariate_variance"]
        return figures

    def summary(self, rows: np.ndarray, names: Sequence[str]) -> dict[str, float]:
        features = self.of_features(rows)

        def values(metric: str) -> np.ndarray:
            return features[FEATURE_METRICS[metric]] if metric in FEATURE_METRICS else self._by_row(metric)[rows]

        return {name: float(defined_mean(values(name))) for name in names}

    def contributions(self, metric: str, rows: np.ndarray, tested: Tested) -> Contributions:
        """A value for each row, NaN outside `rows`, whose mean is the metric and moves as it does.

        For a metric that is no mean over rows, these are its first-order expansion: the metric plus
        each row's influence on it. Leaving a group out of them costs a sum, where recomputing would cost a sort.
        """
        values = np.full(len(rows), np.nan)
        unseen_variance = 0
        if metric == "unique_variance" and self.by_covariates is not None:
            arrays = (self.predicted, self.gold, self.by_covariates, tested.groups)
            values[rows], unseen_variance = held_out.unique_variance(*(array[rows] for array in arrays))
        elif metric in ("explained_variance", "covariate_variance"):
            predicted = self.predicted if metric == "explained_variance" else np.asarray(self.by_covariates)
            arrays = (predicted, self.gold, self.baseline, tested.groups, tested.fold)
            values[rows], unseen_variance = held_out.explained_variance(*(array[rows] for array in arrays))
        elif metric in FEATURE_METRICS:
            sums, counts = zip(*self._in_blocks(lambda block: block._correlations_by_row(metric), rows), strict=True)
            values[rows] = np.sum(sums, axis=0) / (sum(counts) or np.nan)
        else:
            values[rows] = self._by_row(metric)[rows]
        return Contributions(values, unseen_variance)

    def _correlations_by_row(self, metric: str) -> tuple[np.ndarray, int]:
        """Each row's contributions, summed over the features whose correlation is defined; and how many those are."""
        influence_on = metrics.pearson_influence if metric == "feature_r" else metrics.spearman_influence
        predicted = self.predicted if metric == "feature_rho_pooled" else self._learnt
        by_feature, influences = influence_on(predicted, self.gold)
        return np.nansum(by_feature + influences, 1), int(np.count_nonzero(~np.isnan(by_feature)))
