"""`map`: how well a space's vectors predict named features of held-out rows."""

from collections.abc import Sequence
from typing import Any, Literal, get_args

from ..query.connection import Connection, Rows, one_snapshot
from ..query.keys import Key
from ..query.results import Result, column_named
from ..query.selections import Combine, select, select_one
from ..store.commit import claim
from ..store.errors import LexstoreError, check_choice
from .maps.evaluation import Evaluation, Features, Targets
from .maps.fitted import FeatureMap
from .maps.scores import METRICS
from .sampling.samples import Cv, Population
from .solvers.regressors import Components, Method, Reduce, Regressor

Show = Literal["summary", "features", "items"]


@one_snapshot
def evaluate(
    db: Connection,
    spaces: str | Sequence[str],
    *,
    targets: Rows,
    key: Key = None,
    features: Features = None,
    method: Method = "pls",
    components: Components = None,
    reduce: Reduce = None,
    cv: Cv = None,
    group: str | None = None,
    by: str | None = None,
    seed: int = 0,
    combine: Combine = "mean",
) -> Evaluation:
    """The first half of `map_features`, for programs that show one fit in several ways."""
    regressor, selections = (
        Regressor.of(method, components, reduce, seed),
        select(db.snapshot, spaces, combine),
    )
    population = Population(db, targets, key, selections)
    if by:
        column_named(population.table, by)
    rated = Targets(population, features, [population.cv_column(cv), group, by])
    return Evaluation(
        rated, population.sample(rated.everywhere, rated.tiebreak, cv, group, seed), selections, regressor
    )


@one_snapshot
def map_features(
    db: Connection,
    spaces: str | Sequence[str],
    *,
    targets: Rows,
    by: str | None = None,
    show: Show = "summary",
    metric: str = "feature_rho",
    compare: bool = False,
    save: str | None = None,
    replace: bool = False,
    **options: Any,
) -> Result:
    """Predict the features of `targets` from each space, and score the held-out predictions.

    `options` are those of `evaluate`: `key`, `features`, `method`, `components` (30 for PLS), `reduce`,
    `cv`, `group`, `seed` and `combine`. `by` scores each value of a column apart. `metric` is the one that
    gets an interval, a plot and, with `compare`, a paired test against the first space. `save` fits the
    map again on all the rows, and stores it under that name.
    """
    check_choice("show", show, get_args(Show))
    check_choice("metric", metric, (*METRICS, "mean_ap"))
    evaluation = evaluate(db, spaces, targets=targets, by=by, **options)
    selections, regressor, sample = evaluation.selections, evaluation.regressor, evaluation.sample
    if compare and (len(selections) < 2 or show != "summary"):
        raise LexstoreError("--compare needs two or more spaces or layers, and --show summary.")
    if save is not None:
        if len(selections) * len(regressor.variants) > 1:
            raise LexstoreError("--save keeps one map. Name one space, one layer and one number of components.")
        claim(db.snapshot, "map", save, replace)
    if show == "summary":
        result = evaluation.summary(evaluation.runs(), by=by, metric=metric, compare=compare)
    else:
        result = (evaluation.features if show == "features" else evaluation.items)(evaluation.runs(), by=by)
    if save is not None:
        evaluation.targets.fit(selections[0], regressor, sample.rows, sample.groups).save(db, save, replace=replace)
    return result


@one_snapshot
def fit_map(
    db: Connection,
    space: str,
    *,
    targets: Rows,
    key: Key = None,
    features: Features = None,
    method: Method = "pls",
    components: int | None = None,
    reduce: Reduce = None,
    group: str | None = None,
    seed: int = 0,
    combine: Combine = "mean",
) -> FeatureMap:
    """Fit a map on all rows, without scoring or saving it. `decode`, `contrast` and `explain` take it for a name."""
    selection = select_one(db.snapshot, space, combine)
    population = Population(db, targets, key, [selection])
    rated = Targets(population, features, [population.cv_column(None), group])
    rows = population.ordered(rated.everywhere, rated.tiebreak)
    return rated.fit(selection, Regressor.of(method, components, reduce, seed), rows, population.groups(rows, group)[0])
