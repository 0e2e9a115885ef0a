"""`explain`: a probe's successes and mistakes, in terms of decoded features (Chersoni et al. 2021, section 5.2)."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Literal, get_args

import numpy as np
import pyarrow as pa

from ..query.connection import Connection, Rows, one_snapshot
from ..query.keys import Key
from ..query.results import Result
from ..query.selections import Combine
from ..store.casing import fold
from ..store.errors import LexstoreError, check_choice, nearest
from ..store.reporting import log, progress
from .figures import charts
from .inference.estimates import bonferroni, interval_cells
from .inference.held_out import LEAST_GROUPS
from .inference.outcomes import Outcomes
from .maps.decoder import rows_for_map
from .maps.fitted import FeatureMap
from .probing import item_table, probed
from .sampling.samples import Cv
from .sampling.tasks import Task, tasks_of
from .solvers.classifiers import Classifier
from .solvers.top_features import Rank, TopFeatures

Show = Literal["tasks", "items", "tests"]

TOP = 20
OUTCOMES = ("TP", "TN", "FP", "FN")
BRIEF = {
    "tasks": ("task", "accuracy", "ci_low", "ci_high", "ap_diff", "top_features"),
    "items": (),
    "tests": ("between", "n", "difference", "ci_low", "ci_high", "p"),
}


@dataclass(frozen=True, eq=False)
class Explanation:
    """All three views of one analysis."""

    tasks: Result
    items: Result
    outcomes: Outcomes

    def by_outcome(self) -> dict[str, np.ndarray]:
        """The AP of the test items of all tasks, for each outcome that occurs."""
        return ap_by_outcome([self])

    def tests(self) -> Result:
        """Whether positive items have a higher AP than negative ones: all, and those that the probe takes alike."""
        differences = self.outcomes.differences()
        corrected = bonferroni([float(found.p()) for _, found in differences.values()])
        rows = []
        for (between, (count, found)), p in zip(differences.items(), corrected, strict=True):
            row = {"test": "t", "between": between, "n": count, "difference": float(found.value)}
            row |= interval_cells(found.interval(-1, 1))
            rows.append(row | {"statistic": float(found.statistic), "p": float(p), "p_uncorrected": float(found.p())})
        result = Result.of(rows)
        result.action = self.tasks.action
        return result


def ap_by_outcome(explanations: Sequence[Explanation]) -> dict[str, np.ndarray]:
    """The AP of the test items of all these, for each outcome that occurs."""
    ap, outcome = (np.concatenate([each.items[name] for each in explanations]) for name in ("ap", "outcome"))
    return {name: ap[outcome == name] for name in OUTCOMES if name in outcome}


@one_snapshot
def explain(
    db: Connection,
    map: str | FeatureMap,
    space: str,
    *,
    task: Rows,
    key: Key = None,
    cv: Cv = None,
    group: str | None = None,
    c: float | None = None,
    top: int | None = None,
    rank: Rank = "pattern",
    positive: object = None,
    show: Show = "tasks",
    seed: int = 0,
    combine: Combine = "mean",
) -> Result:
    """For tasks of two classes: the `top` features of the `positive` class, and how far each test item has them."""
    check_choice("show", show, get_args(Show))
    found = explanation(
        db,
        map,
        space,
        task=task,
        key=key,
        cv=cv,
        group=group,
        c=c,
        top=top,
        rank=rank,
        positive=positive,
        seed=seed,
        combine=combine,
    )
    shown = found.tests() if show == "tests" else getattr(found, show)
    return Result(shown.table, partial(charts.boxes, {space: found.by_outcome()}, "AP"), BRIEF[show])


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
    c: float | None = None,
    top: int | None = None,
    rank: Rank = "pattern",
    positive: object = None,
    seed: int = 0,
    combine: Combine = "mean",
) -> Explanation:
    """The work of `explain`, for programs that want more than one of its tables."""
    check_choice("rank", rank, get_args(Rank))
    classifier = Classifier(c, seed)
    decoder, selection, population = rows_for_map(db, map, space, task, key, combine)
    features = decoder.fitted.features
    top_features = TopFeatures(classifier, rank, _top(top, len(features)))
    tasks = tasks_of(population, task, cv, group, seed)
    summaries, items, outcomes = [], [], []
    with progress("Explaining", len(tasks)) as advance:
        for number, each in enumerate(tasks):
            sample = each.sample
            wanted = _positive_class(each, positive)
            x = population.vectors(selection, sample.rows)
            predicted, figures = probed(population, each, classifier, x)
            decoded = decoder.predict(x, sample.rows)
            ap, best = top_features.cross_validate(decoded, each.labels == wanted, sample.fold, sample.groups)
            is_positive = each.gold == wanted
            is_called_positive = predicted == wanted
            figures["ap_diff"] = _ap_difference(ap, is_positive)
            figures["top_features"] = [features[i] for i in best]
            cells = {"task": each.name}
            summaries.append(cells | figures)
            outcome = _outcome_names(is_positive, is_called_positive)
            items.append(item_table(population, each, cells, predicted, {"outcome": outcome, "ap": ap}))
            outcomes.append((np.full(len(ap), number), is_positive, is_called_positive, ap))
            advance(1)
    tested = np.concatenate([each.sample.rows[each.sample.tested] for each in tasks])
    has_groups = sum(len(np.unique(each.sample.held_out.groups)) for each in tasks) >= LEAST_GROUPS
    can_test = decoder.check_held_out(tested) and has_groups
    inflation = max(each.sample.held_out.inflation for each in tasks) if can_test else np.nan
    numbers, is_positive, is_called_positive, ap = (np.concatenate(column) for column in zip(*outcomes, strict=True))
    pooled = Outcomes(numbers, is_positive, is_called_positive, ap, tasks[0].relations.links(tested), inflation)
    return Explanation(Result.of(summaries), Result(pa.concat_tables(items)), pooled)


def _ap_difference(ap: np.ndarray, is_positive: np.ndarray) -> float:
    has_both_classes = is_positive.any() and not is_positive.all()
    return ap[is_positive].mean() - ap[~is_positive].mean() if has_both_classes else np.nan


def _outcome_names(is_positive: np.ndarray, is_called_positive: np.ndarray) -> np.ndarray:
    return np.where(is_called_positive, np.where(is_positive, "TP", "FP"), np.where(is_positive, "FN", "TN"))


def _top(top: int | None, features: int) -> int:
    if top is None and features <= TOP:  # with all features on top, every AP would be 1
        top = max(features // 3, 1)
        log.info("The map has only %d features, so --top is %d.", features, top)
    if top is not None and not 1 <= top <= features:
        raise LexstoreError(f"the map has {features} features, so --top must be 1 to {features}, not {top}.")
    return top or TOP


def _positive_class(task: Task, positive: object) -> int:
    names = [fold(str(value)) for value in task.classes]
    if len(names) != 2:
        raise LexstoreError(
            f"explain takes two classes, and task '{task.name}' has {len(names)}. Try: label = 'x' AS label"
        )
    if positive is None:
        if isinstance(task.classes[1], str):
            log.info("The positive class of '%s' is '%s'. --positive names the other.", task.name, task.classes[1])
        return 1
    if fold(str(positive)) not in names:
        raise LexstoreError(f"task '{task.name}' has no label '{positive}'. {nearest(str(positive), names)}")
    return names.index(fold(str(positive)))
