"""Held-out predictions of rated features, and the tables that show them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa

from ...query.results import GROUP, Result, column_named, grouped, with_columns
from ...query.selections import Selection, labels
from ...store.reporting import progress
from ..figures import plots
from ..sampling.features import feature_matrix, feature_names
from ..sampling.samples import Population, Sample, column_codes
from ..solvers import sparse_pca
from ..solvers.metrics import defined_mean, training_means
from ..solvers.regressors import Regressor
from .fitted import FeatureMap
from .scores import METRICS, SPARSE_METRICS, Scores

Features = str | Sequence[str] | None


class Targets:
    """The features of a population's rows."""

    def __init__(self, population: Population, features: Features, named: Sequence[str | None]) -> None:
        self.population = population
        self.names = feature_names(population.table, features, [*population.key_names, *named])
        self.y = feature_matrix(population.table, self.names)
        population.require(np.all(np.isfinite(self.y), axis=1), "value for some feature")
        self.everywhere = np.ones(len(self.y), bool)
        self.tiebreak = (np.nan_to_num(self.y) * np.sqrt(np.arange(2, len(self.names) + 2))).sum(1)

    def fit(self, selection: Selection, regressor: Regressor, rows: np.ndarray, groups: np.ndarray) -> FeatureMap:
        model = regressor.fit(self.population.vectors(selection, rows), self.y[rows], groups)
        settings = {
            "space": str(selection),
            "provenance": [part.provenance() for part in selection.parts],
            "keys": self.population.key_names,
            "method": regressor.method,
            "components": regressor.variants[0],
            "reduce": regressor.reduce,
            "rows": len(rows),
            "features": self.names,
        }
        return FeatureMap(model, settings)


@dataclass(frozen=True, eq=False)
class Run:
    """One set of held-out predictions, and the cells that label it."""

    label: dict[str, Any]
    scores: Scores

    def metrics(self, *names: str) -> dict[str, float]:
        """Just these, over all held-out rows."""
        return self.scores.summary(np.ones(len(self.scores.gold), bool), names)


class Evaluation:
    """Cross-validated predictions, which can be shown in many ways without fitting again.

    `runs` fits as it is read. To look more than once, pass a list of them to each method.
    """

    def __init__(self, targets: Targets, sample: Sample, selections: list[Selection], regressor: Regressor) -> None:
        self.targets, self.sample, self.selections, self.regressor = targets, sample, selections, regressor
        self._table, self._tested = targets.population.table, sample.rows[sample.tested]
        self._y = targets.y[sample.rows]

    @cached_property
    def _basis(self) -> sparse_pca.Reduction | None:
        """Each fold predicts through its own reduction. To pool them, all are scored on the same components."""
        return sparse_pca.fit(self._y) if self.regressor.reduce else None

    @cached_property
    def names(self) -> list[str]:
        if self._basis is None:
            return self.targets.names
        leading = [self.targets.names[i] for i in self._basis.leading_features]
        return [name if name not in leading[:i] else f"{name} ({i + 1})" for i, name in enumerate(leading)]

    def runs(self) -> Iterator[Run]:
        sample, regressor = self.sample, self.regressor

        def scored(values: np.ndarray) -> np.ndarray:
            return self._basis.transform(values[sample.tested]) if self._basis else values[sample.tested]

        gold, baseline = scored(self._y), scored(training_means(self._y, sample.fold))
        with progress("Mapping", len(self.selections)) as advance:
            for selection, label in zip(self.selections, labels(self.selections), strict=True):
                x = self.targets.population.vectors(selection, sample.rows)
                predictions = regressor.cross_validate(x, self._y, sample.fold, sample.groups)
                del x
                for components, predicted in zip(regressor.variants, predictions, strict=True):
                    cells = label | {"method": regressor.method, "components": components}
                    yield Run(cells, Scores(scored(predicted), gold, baseline))
                advance(1)

    def _subsets(self, by: str | None) -> list[tuple[dict[str, Any], np.ndarray]]:
        """Each value of the column `by` as a cell, with its mask over the tested rows."""
        if by is None:
            return [({GROUP: None}, np.ones(len(self._tested), bool))]
        values, codes = column_codes(self._table, by)
        codes = codes[self._tested]
        return [({GROUP: values[code] if code >= 0 else None}, codes == code) for code in np.unique(codes)]

    def summary(
        self,
        runs: Iterator[Run] | list[Run],
        *,
        by: str | None = None,
        metric: str = "feature_rho",
        compare: bool = False,
    ) -> Result:
        sample, subsets, rows = self.sample, self._subsets(by), []
        names = METRICS + SPARSE_METRICS * bool(metric == "mean_ap" or (self._y == 0).mean() > 0.5)
        first: dict[tuple[int | None, int], np.ndarray] = {}
        for run in runs:
            for i, (cell, mask) in enumerate(subsets):
                counts = {"rows": int(mask.sum()) if by else len(sample.rows), "skipped": sample.skipped}
                values = run.scores.contributions(metric, mask)
                low, high = sample.resampler.interval(values)
                row = run.label | cell | counts | run.scores.summary(mask, names)
                row |= {"metric": metric, "ci_low": low, "ci_high": high}
                if compare:
                    reference = first.setdefault((run.label["components"], i), values)
                    gain = np.full(len(values), np.nan) if reference is values else values - reference
                    low, high = sample.resampler.interval(gain)
                    row |= {
                        "difference": float(defined_mean(gain)),
                        "difference_low": low,
                        "difference_high": high,
                    }
                    row["p"] = sample.resampler.paired_p(gain)
                rows.append(row)
        result, column = grouped(rows, by and column_named(self._table, by))
        return Result(result.table, lambda: plots.scores(result.rows(), metric, column))

    def features(self, runs: Iterator[Run] | list[Run], *, by: str | None = None) -> Result:
        subsets, rows = self._subsets(by), []
        for run in runs:
            for cell, mask in subsets:
                figures = run.scores.of_features(mask)
                for i, name in enumerate(self.names):
                    rows.append(run.label | cell | {"feature": name} | {k: float(v[i]) for k, v in figures.items()})
        result, column = grouped(rows, by and column_named(self._table, by))
        return Result(result.table, lambda: plots.feature_scores(result.rows(), [column] if column else []))

    def items(self, runs: Iterator[Run] | list[Run], *, by: str | None = None) -> Result:
        """In the order of ROWS, with the fold that held each row out."""
        order, tables = np.argsort(self._tested), []
        keys = self.targets.population.key_names
        rows = self._table.select(list(dict.fromkeys([*keys, *([column_named(self._table, by)] if by else [])])))
        for run in runs:
            cells = {name: pa.repeat(value, len(order)) for name, value in run.label.items()}
            table = with_columns(
                rows.take(self._tested[order]),
                cells | {"fold": self.sample.fold[self.sample.tested][order] + 1},
            )
            tables.append(with_columns(table, dict(zip(self.names, run.scores.predicted[order].T, strict=True))))
        table = pa.concat_tables(tables, promote_options="default")
        return Result(table, lambda: plots.profiles(tables[0], keys[0], self.names))
