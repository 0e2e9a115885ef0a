"""Held-out predictions of rated features, and the tables that show them."""

import html
import logging
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import islice
from typing import Any

import numpy as np
import pyarrow as pa

from ...query.columns import GIVEN, column_named, free_name, with_columns
from ...query.results import GROUP, Result, grouped
from ...query.selections import Selection, labels
from ...store.actions import current_action
from ...store.errors import check_choice, listing
from ...store.reporting import progress
from ..cells import Cells, repeated
from ..figures import plots
from ..inference.estimates import comparison_cells, correct_p_values, interval_cells
from ..inference.held_out import Contributions
from ..sampling.codes import subset_codes
from ..sampling.groups import Relations
from ..sampling.samples import Sample
from ..solvers import covariates, sparse_pca
from ..solvers.metrics import training_means
from ..solvers.regressors import Regressor
from .scores import COVARIATE_METRICS, METRICS, SPARSE_METRICS, Scores
from .targets import Targets

BESIDE = {"unique_variance": "covariate_variance", "mean_ap": "mean_ap_baseline"}  # what a metric is read against
BRIEF_FEATURES = 2  # of `--show items`, in a terminal


class MapResult(Result):
    """A table of `map`, which shows the `features` that were predicted below itself."""

    def __init__(
        self, table: pa.Table, draw: Callable[[], Any], brief: Sequence[str | None], features: list[str]
    ) -> None:
        super().__init__(table, draw, brief)
        self.features = features

    @property
    def _footer(self) -> str:
        return f"Features ({len(self.features)}): {listing(self.features, 80)}"

    def __repr__(self) -> str:
        return f"{super().__repr__()}\n{self._footer}"

    def _repr_html_(self) -> str:
        return f"{super()._repr_html_()}<p>{html.escape(self._footer)}</p>"


@dataclass(frozen=True, eq=False)
class Run:
    """One set of held-out predictions, and the cells that label it."""

    label: Cells
    scores: Scores

    def metrics(self, *names: str) -> dict[str, float]:
        """Just these, over all held-out rows."""
        return self.scores.summary(np.ones(len(self.scores.gold), bool), names)


class Evaluation:
    """Cross-validated predictions, which can be shown in many ways without fitting again.

    `runs` fits as it is read. To look more than once, pass a list of them to each method.
    """

    def __init__(
        self,
        targets: Targets,
        sample: Sample,
        relations: Relations,
        selections: list[Selection],
        regressor: Regressor,
        covariates: np.ndarray | None = None,
    ) -> None:
        self.targets = targets
        self.sample = sample
        self.relations = relations
        self.selections = selections
        self.regressor = regressor
        self._table = targets.population.table
        self._tested = sample.rows[sample.tested]
        self._y = targets.y[sample.rows]
        self._covariates = None if covariates is None else covariates[sample.rows]
        self._action = current_action()

    @cached_property
    def _basis(self) -> sparse_pca.Reduction | None:
        """Each fold predicts through its own reduction. To pool them, all are scored on the same components."""
        return sparse_pca.fit(self._y) if self.regressor.reduce else None

    @cached_property
    def names(self) -> list[str]:
        """Of the features, or of each sparse component's leading feature, with a number where one leads twice."""
        if self._basis is None:
            return self.targets.names
        leading = [self.targets.names[i] for i in self._basis.leading_features]
        return [f"{name} ({i + 1})" if name in leading[:i] else name for i, name in enumerate(leading)]

    @cached_property
    def is_sparse(self) -> bool:
        """Whether most ratings are 0, where rank correlations mislead. One feature has no order to retrieve in."""
        return bool((self._y == 0).mean() > 0.5) and len(self.names) > 1 and self._basis is None

    @property
    def _usual_metric(self) -> str:
        if self._covariates is not None:
            return "unique_variance"
        return "mean_ap" if self.is_sparse else "feature_rho"

    def runs(self) -> Iterator[Run]:
        sample, regressor = self.sample, self.regressor

        def scored(values: np.ndarray) -> np.ndarray:
            tested = values if sample.tested.all() else values[sample.tested]
            return self._basis.transform(tested) if self._basis else tested

        gold = scored(self._y)
        baseline = scored(training_means(self._y, sample.fold))
        with progress("Mapping", len(self.selections)) as advance:
            for selection, label in zip(self.selections, labels(self.selections), strict=True):
                x = self.targets.population.vectors(selection, sample.rows)
                if self._covariates is None:
                    variants = regressor.cross_validate(x, self._y, sample.fold, sample.groups)
                    by_covariates = None
                else:
                    alone, variants = covariates.cross_validate(
                        regressor, x, self._y, self._covariates, sample.fold, sample.groups
                    )
                    by_covariates = scored(alone)
                del x
                for variant in variants:
                    cells = label | {"method": regressor.method, "components": variant.components}
                    yield Run(cells, Scores(scored(variant.predicted), gold, baseline, by_covariates))
                advance(1)

    def summary(
        self, runs: Iterable[Run], *, by: str | None = None, metric: str | None = None, compare: bool = False
    ) -> MapResult:
        """A row for each run and value of `by`. With `compare`, each is tested against the first space's."""
        added = () if self._covariates is None else COVARIATE_METRICS
        metric = metric or self._usual_metric
        check_choice("metric", metric, (*METRICS, "mean_ap", *added))
        sparse = SPARSE_METRICS if self.is_sparse or metric == "mean_ap" else ()
        names = (*METRICS, *sparse, *added)
        subsets = self._subsets(by)
        tested = self.sample.held_out
        rows = []
        # The first space's, for each number of components that was asked for and each subset
        references: dict[tuple[int | None, int], Contributions] = {}
        for run in runs:
            asked_components = run.label["components"] if self.regressor.components else None
            for number, (cell, mask) in enumerate(subsets):
                if obstacle := tested.obstacle(metric, mask):
                    self.targets.population.say(f"No interval for {metric}: {obstacle}.", logging.WARNING)
                contributions = run.scores.contributions(metric, mask, tested)
                counts = {"rows": int(mask.sum()) if by else len(self.sample.rows), "skipped": self.sample.skipped}
                row = run.label | cell | counts | run.scores.summary(mask, names)
                row |= {"metric": metric} | interval_cells(tested.interval(metric, contributions))
                if compare:
                    reference = references.setdefault((asked_components, number), contributions)
                    is_reference = reference is contributions
                    difference = None if is_reference else tested.estimate(metric, contributions.less(reference))
                    row |= comparison_cells(difference)
                rows.append(row)
        if compare:
            rows = correct_p_values(rows)
        result, column = grouped(rows, by and column_named(self._table, by))
        brief = ["space", "layer", "components", column, "rows", metric]
        brief += ["difference", "p"] if compare else ["ci_low", "ci_high", BESIDE.get(metric, "explained_variance")]
        return self._result(result.table, partial(plots.scores, self._for_plots(result), metric, column), brief)

    def features(self, runs: Iterable[Run], *, by: str | None = None) -> MapResult:
        subsets = self._subsets(by)
        rows = []
        for run in runs:
            for cell, mask in subsets:
                figures = run.scores.of_features(mask)
                for i, name in enumerate(self.names):
                    rows.append(run.label | cell | {"feature": name} | {k: float(v[i]) for k, v in figures.items()})
        result, column = grouped(rows, by and column_named(self._table, by))
        draw = partial(plots.feature_scores, self._for_plots(result), [column] if column else [])
        brief = ["space", "layer", column, "feature", "rho", "explained_variance", "unique_variance"]
        return self._result(result.table, draw, brief)

    def items(self, runs: Iterable[Run], *, by: str | None = None) -> MapResult:
        """In the order of ROWS, with the fold that held each row out, its predictions, and its ratings."""
        order = np.argsort(self._tested)
        keys = self.targets.population.key_names
        shown = dict.fromkeys([*keys, column_named(self._table, by)] if by else keys)
        rows = self._table.select(list(shown)).take(self._tested[order])
        tables = []
        for run in runs:
            table = with_columns(rows, repeated(run.label, len(order)) | {"fold": self.sample.held_out.fold[order] + 1})
            table = with_columns(table, dict(zip(self.names, run.scores.predicted[order].T, strict=True)))
            for name, ratings in zip(self.names, run.scores.gold[order].T, strict=True):
                table = table.append_column(free_name(GIVEN + name, table.column_names), pa.array(ratings))
            tables.append(table)
        table = pa.concat_tables(tables, promote_options="default")
        beside_its_rating = (column for name in self.names for column in (name, GIVEN + name))
        brief = [*shown, "space", "layer", *islice(beside_its_rating, 2 * BRIEF_FEATURES)]
        return self._result(table, partial(plots.profiles, tables[0], keys[0], self.names), brief)

    def _subsets(self, by: str | None) -> list[tuple[Cells, np.ndarray]]:
        """Each value of the column `by` as a cell, with its mask over the tested rows."""
        values, codes = subset_codes(self._table, by)
        codes = codes[self._tested]
        return [({GROUP: values[code]}, codes == code) for code in np.unique(codes)]

    def _for_plots(self, result: Result) -> list[Cells]:
        """The number of components tells curves apart only if it was asked for."""
        return [row if self.regressor.components else row | {"components": None} for row in result.rows()]

    def _result(self, table: pa.Table, draw: Callable[[], Any], brief: Sequence[str | None] = ()) -> MapResult:
        result = MapResult(table, draw, brief, self.names)
        result.action = self._action
        return result
