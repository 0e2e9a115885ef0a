"""`explain`: a probe's successes and mistakes, in terms of decoded features (Chersoni et al. 2021, section 5.2)."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import Any, Literal, get_args

import numpy as np
import pyarrow as pa

from ..query.connection import Connection, Rows, one_snapshot
from ..query.keys import Key
from ..query.results import Result
from ..query.selections import Combine
from ..store.errors import LexstoreError, check_choice, nearest
from ..store.reporting import log, progress
from .decoding import applied
from .figures import plots
from .inference.statistics import bonferroni, rank_test, spearman_test
from .maps.fitted import FeatureMap
from .probing import accuracy_of, item_table
from .sampling.samples import Cv
from .sampling.tasks import Task, tasks_of
from .solvers import logistic

Show = Literal["tasks", "items", "tests"]
Rank = Literal["pattern", "weight"]

TOP = 20
OUTCOMES = ("TP", "TN", "FP", "FN")


def ranked_features(decoded: np.ndarray, positive: np.ndarray, rank: Rank) -> np.ndarray:
    """The features of (rows, features), from the most to the least typical of the `positive` rows.

    Decoded features are collinear, which makes a probe's weights unstable. A feature's pattern, its
    correlation with the probe's score, is not affected.
    """
    if positive.all() or not positive.any():
        raise LexstoreError("a training fold has only one class. Use fewer folds, or another --group.")
    model, spread = logistic.fit(decoded, positive.astype(np.int64)), decoded.std(0)
    if rank == "weight":
        strength = model.weights[:, 0] * spread
    else:
        score = model.predict(decoded)[:, 0]
        strength = (score - score.mean()) @ decoded / np.where(spread > 0, spread, np.inf)
    return np.argsort(-strength, kind="stable")


def overlap_precision(decoded: np.ndarray, top_features: np.ndarray) -> np.ndarray:
    """AP of each of (rows, features): the mean, over r, of the share of its top r that are `top_features`."""
    count = len(top_features)
    hits = np.isin(np.argsort(-decoded, axis=1, kind="stable")[:, :count], top_features)
    return (hits.cumsum(1) / np.arange(1, count + 1)).mean(1)


@dataclass(frozen=True, eq=False)
class Explanation:
    """All three views of one analysis."""

    tasks: Result
    items: Result

    @classmethod
    def joined(cls, parts: Sequence["Explanation"]) -> "Explanation":
        """Explanations of several tasks as one."""
        tasks, items = ([getattr(part, name).table for part in parts] for name in ("tasks", "items"))
        return cls(Result(pa.concat_tables(tasks)), Result(pa.concat_tables(items)))

    def by_outcome(self) -> dict[str, np.ndarray]:
        """The AP of the test items of all tasks, for each outcome that occurs."""
        ap, outcome = self.items["ap"], self.items["outcome"]
        return {name: ap[outcome == name] for name in OUTCOMES if name in outcome}

    def tests(self) -> Result:
        groups = {name: values[:, None] for name, values in self.by_outcome().items()}
        pairs = list(combinations(groups, 2))
        rows = []

        def add(test: str, between: str, n: int, statistic: float, p: float, corrected: float) -> None:
            rows.append(
                {
                    "test": test,
                    "between": between,
                    "n": n,
                    "statistic": statistic,
                    "p": corrected,
                    "p_uncorrected": p,
                }
            )

        if len(groups) > 2:
            [statistic], [p] = rank_test(list(groups.values()))
            add("Kruskal-Wallis", ", ".join(groups), len(self.items), statistic, p, p)
        tested = [rank_test([groups[a], groups[b]]) for a, b in pairs]
        for (a, b), ([u], [p]), corrected in zip(pairs, tested, bonferroni([p for _, [p] in tested]), strict=True):
            add("Mann-Whitney", f"{a}, {b}", len(groups[a]) + len(groups[b]), u, p, corrected)
        rho, p = spearman_test(self.tasks["ap_diff"], self.tasks["accuracy"])
        add("Spearman", "ap_diff, accuracy", len(self.tasks), rho, p, p)
        return Result.of(rows)


@one_snapshot
def explanation(
    db: Connection,
    map: str | FeatureMap,
    space: str,
    *,
    task: Rows,
    key: Key = None,
    cv: Cv = None,
    group: str | None = None,
    top: int | None = None,
    rank: Rank = "pattern",
    positive: object = None,
    seed: int = 0,
    combine: Combine = "mean",
) -> Explanation:
    """The work of `explain`, for programs that want more than one of its tables."""
    check_choice("rank", rank, get_args(Rank))
    fitted, selection, population = applied(db, map, space, task, key, combine)
    top = _top(top, len(fitted.features))
    summaries, items = [], []
    tasks = tasks_of(population, task, cv, group, seed)
    with progress("Explaining", len(tasks)) as advance:
        for each in tasks:
            fold, tested = each.sample.fold, each.sample.tested
            x = population.vectors(selection, each.sample.rows)
            predicted, decoded = logistic.cross_validate(x, each.labels, fold)[tested], fitted.predict(x)
            wanted = _positive_class(each, positive)
            is_positive, ap = each.labels == wanted, np.empty(len(fold))
            for held in (fold == i for i in range(fold.max() + 1)):
                ranking = ranked_features(decoded[~held], is_positive[~held], rank)
                ap[held] = overlap_precision(decoded[held], ranking[:top])
            trained = np.ones(len(fold), bool) if tested.all() else ~tested
            names = [fitted.features[i] for i in ranked_features(decoded[trained], is_positive[trained], rank)[:top]]
            ap, gold, said = ap[tested], is_positive[tested], predicted == wanted
            difference = ap[gold].mean() - ap[~gold].mean() if 0 < gold.sum() < len(gold) else np.nan
            cells = {"task": each.name}
            summaries.append(cells | accuracy_of(each, predicted) | {"ap_diff": difference, "top_features": names})
            outcome = np.where(said == gold, np.where(said, "TP", "TN"), np.where(said, "FP", "FN"))
            items.append(item_table(population, each, cells, predicted, {"outcome": outcome, "ap": ap}))
            advance(1)
    return Explanation(Result.of(summaries), Result(pa.concat_tables(items)))


def explain(
    db: Connection, map: str | FeatureMap, space: str, *, task: Rows, show: Show = "tasks", **options: Any
) -> Result:
    """For tasks of two classes: the `top` features of the positive class, and how far each test item has them.

    `options` are those of `explanation`: `key`, `cv`, `group`, `top`, `rank`, `positive`, `seed` and `combine`.
    """
    check_choice("show", show, get_args(Show))
    found = explanation(db, map, space, task=task, **options)
    shown = found.tests() if show == "tests" else found.items if show == "items" else found.tasks
    return Result(shown.table, lambda: plots.boxes({space: found.by_outcome()}, "AP"))


def _top(top: int | None, features: int) -> int:
    if top is None and features <= TOP:  # with all features on top, every AP would be 1
        log.info("The map has only %d features, so --top is %d.", features, top := max(features // 3, 1))
    if not 1 <= (top := TOP if top is None else top) <= features:
        raise LexstoreError(f"the map has {features} features, so --top must be 1 to {features}, not {top}.")
    return top


def _positive_class(task: Task, positive: object) -> int:
    names = [str(value).lower() for value in task.classes]
    if len(names) != 2:
        raise LexstoreError(
            f"explain takes two classes, and task '{task.name}' has {len(names)}. Try: label = 'x' AS label"
        )
    if positive is None:
        if isinstance(task.classes[1], str):
            log.info("The positive class of '%s' is '%s'. --positive names the other.", task.name, task.classes[1])
        return 1
    if str(positive).lower() not in names:
        raise LexstoreError(f"task '{task.name}' has no label '{positive}'. {nearest(str(positive), names)}")
    return names.index(str(positive).lower())
