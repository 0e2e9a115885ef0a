"""`map`: how well a space's vectors predict named features of held-out rows."""

import dataclasses
from collections.abc import Iterable, Sequence
from math import isnan
from typing import Literal, get_args

import numpy as np

from ..query.columns import column_named
from ..query.connection import Connection, Rows, one_snapshot
from ..query.keys import Key
from ..query.selections import Combine, select, select_one
from ..store.commit import check_new_name
from ..store.errors import LexstoreError, check_choice
from .maps.evaluation import Evaluation, MapResult, Run
from .maps.fitted import FeatureMap, check_can_save
from .maps.scores import METRICS
from .maps.targets import Targets
from .sampling.covariates import Covariates, covariate_matrix, covariate_names
from .sampling.features import Features
from .sampling.groups import Relations
from .sampling.population import Population
from .sampling.samples import Cv, Sampler, asked_column
from .solvers.regressors import Components, Method, Reduce, Regressor

Show = Literal["summary", "features", "items"]


@one_snapshot
def map_features(
    db: Connection,
    spaces: str | Sequence[str],
    *,
    targets: Rows,
    key: Key = None,
    features: Features = None,
    covariates: Covariates = None,
    method: Method = None,
    components: Components = None,
    reduce: Reduce = None,
    cv: Cv = None,
    group: str | None = None,
    by: str | None = None,
    show: Show = "summary",
    metric: str | None = None,
    compare: bool = False,
    save: str | None = None,
    replace: bool = False,
    seed: int = 0,
    combine: Combine = "mean",
) -> MapResult:
    """Predict the features of `targets` from each space, and score the held-out predictions.

    `method` is `ridge` (the default), `pls`, `kernel`, `mlp` or a scikit-learn regressor; `components` implies `pls`.
    `by` scores each value of a column apart. `metric` gets an interval, a plot and, with `compare`, a paired test
    against the first space; it is `feature_rho`, or `mean_ap` if most ratings are 0. `save` fits the map again on
    all the rows, and stores it under that name.

    `covariates` names columns that enter unpenalised. The metric is then `unique_variance`: what the space explains
    beyond `covariate_variance`, which they explain alone.
    """
    check_choice("show", show, get_args(Show))
    if covariates is not None and save is not None:
        raise LexstoreError("--save keeps a map of vectors alone, and does not go with --covariates.")
    evaluation = evaluate(
        db,
        spaces,
        targets=targets,
        key=key,
        features=features,
        covariates=covariates,
        method=method,
        components=components,
        reduce=reduce,
        cv=cv,
        group=group,
        by=by,
        seed=seed,
        combine=combine,
    )
    if compare and (len(evaluation.selections) < 2 or show != "summary"):
        raise LexstoreError("--compare needs two or more spaces or layers, and --show summary.")
    runs: Iterable[Run] = evaluation.runs()
    if save is not None:
        if len(evaluation.selections) > 1 or len(evaluation.regressor.components) > 1:
            raise LexstoreError("--save keeps one map. Name one space, one layer and one number of components.")
        check_can_save(evaluation.regressor.method)
        check_new_name(db.snapshot, "map", save, replace)
        runs = list(runs)
    if show == "summary":
        result = evaluation.summary(runs, by=by, metric=metric, compare=compare)
    elif show == "features":
        result = evaluation.features(runs, by=by)
    else:
        result = evaluation.items(runs, by=by)
    if save is not None:
        _with_scores(evaluation, *runs).save(db, save, replace=replace)
    return result


@one_snapshot
def evaluate(
    db: Connection,
    spaces: str | Sequence[str],
    *,
    targets: Rows,
    key: Key = None,
    features: Features = None,
    covariates: Covariates = None,
    method: Method = None,
    components: Components = None,
    reduce: Reduce = None,
    cv: Cv = None,
    group: str | None = None,
    by: str | None = None,
    seed: int = 0,
    combine: Combine = "mean",
) -> Evaluation:
    """The first half of `map_features`, for programs that show one fit in several ways."""
    regressor = Regressor.of(method, components, reduce, seed)
    selections = select(db.snapshot, spaces, combine)
    population = Population(db, targets, key, selections)
    if by:
        column_named(population.table, by)
    controlled = covariate_names(population.table, covariates)
    rated = Targets(population, targets, features, [asked_column(population.table, cv), group, by, *controlled])
    if both := [name for name in controlled if name in rated.names]:
        raise LexstoreError(f"'{both[0]}' is both a feature and a covariate, and would predict itself.")
    covariate_values = covariate_matrix(population, controlled) if controlled else None
    sampler = Sampler(population, rated.y, rated.names, cv, group, seed)
    sample = sampler.sample(np.ones(len(rated.y), bool))
    return Evaluation(rated, sample, sampler.relations, selections, regressor, covariate_values)


@one_snapshot
def fit_map(
    db: Connection,
    space: str,
    *,
    targets: Rows,
    key: Key = None,
    features: Features = None,
    method: Method = None,
    components: int | None = None,
    reduce: Reduce = None,
    group: str | None = None,
    seed: int = 0,
    combine: Combine = "mean",
) -> FeatureMap:
    """Fit a map on all rows, without scoring or saving it. `decode`, `contrast` and `explain` take it for a name."""
    regressor = Regressor.of(method, components, reduce, seed)
    selection = select_one(db.snapshot, space, combine)
    population = Population(db, targets, key, [selection])
    rated = Targets(population, targets, features, [group])
    return rated.fit(selection, regressor, rated.all_rows(), Relations(population, group, rated.y, rated.names))


def _with_scores(evaluation: Evaluation, run: Run) -> FeatureMap:
    """The map on all the rows that were evaluated, with the folds and scores of that in its record."""
    [selection], sample = evaluation.selections, evaluation.sample
    fitted = evaluation.targets.fit(selection, evaluation.regressor, sample.rows, evaluation.relations)
    names = (*METRICS, "mean_ap") if evaluation.is_sparse else METRICS
    scores = {name: score for name, score in run.metrics(*names).items() if not isnan(score)}
    return dataclasses.replace(
        fitted, record=dataclasses.replace(fitted.record, folds=sample.description, scores=scores)
    )
