"""`probe`: how well logistic regression on a space's vectors tells classes apart."""

import logging
from collections.abc import Sequence
from functools import partial
from typing import Literal, get_args

import numpy as np
import pyarrow as pa

from ..query.columns import with_columns
from ..query.connection import Connection, Rows, one_snapshot
from ..query.keys import Key
from ..query.results import Result
from ..query.selections import Combine, labels, select
from ..store.errors import check_choice
from ..store.reporting import progress
from .cells import Cells, repeated
from .figures import plots
from .inference.estimates import interval_cells
from .inference.held_out import Contributions
from .sampling.codes import coded
from .sampling.population import Population
from .sampling.samples import Cv
from .sampling.tasks import Task, tasks_of
from .solvers import metrics
from .solvers.classifiers import Classifier
from .solvers.estimators import Estimator

Show = Literal["summary", "items"]
LEAST_ROWS_FOR_AUC = 10  # in each class. With fewer, holding out one shifts all of its fold's scores.


@one_snapshot
def probe(
    db: Connection,
    spaces: str | Sequence[str],
    *,
    task: Rows,
    key: Key = None,
    cv: Cv = None,
    group: str | None = None,
    c: float | None = None,
    method: Estimator = None,
    control: bool = False,
    show: Show = "summary",
    seed: int = 0,
    combine: Combine = "mean",
) -> Result:
    """Held-out accuracy for each task, space and layer, with a 95% interval.

    Each training fold chooses its penalty, unless `c` fixes it. `method` is a scikit-learn classifier to use instead.
    `majority` is the share of the commonest class among the tested rows. `control` also fits labels
    that are random for each word (Hewitt and Liang 2019); `selectivity` is the accuracy less theirs.
    """
    check_choice("show", show, get_args(Show))
    classifier = Classifier(c, seed, method)
    selections = select(db.snapshot, spaces, combine)
    population = Population(db, task, key, selections)
    tasks = tasks_of(population, task, cv, group, seed)
    words = coded(population.words[0])[1] if control else None
    summaries, items = [], []
    with progress("Probing", len(tasks) * len(selections)) as advance:
        for each in tasks:
            sample = each.sample
            for selection, label in zip(selections, labels(selections), strict=True):
                x = population.vectors(selection, sample.rows)
                cells = {"task": each.name} | label
                predicted, figures = probed(population, each, classifier, x)
                if words is not None:
                    random = control_labels(words[sample.rows], each.labels, seed)
                    guesses = classifier.cross_validate(x, random, sample.fold, sample.groups)[0].labels
                    control_accuracy = (guesses == random)[sample.tested].mean()
                    figures["control_accuracy"] = control_accuracy
                    figures["selectivity"] = figures["accuracy"] - control_accuracy
                summaries.append(cells | figures)
                if show == "items":
                    items.append(item_table(population, each, cells, predicted, {}))
                del x
                advance(1)
    summary = Result.of(summaries)
    table = pa.concat_tables(items, promote_options="default") if items else summary.table
    task_column = "task" if len(tasks) > 1 else None
    brief = [task_column, "space", "layer", "accuracy", "ci_low", "ci_high", "majority", "selectivity"]
    return Result(table, partial(plots.scores, summary.rows(), "accuracy", task_column), () if items else brief)


def probed(population: Population, task: Task, classifier: Classifier, x: np.ndarray) -> tuple[np.ndarray, Cells]:
    """The predicted class of each tested row, and the figures of the probe's summary."""
    sample, gold = task.sample, task.gold
    verdicts, c = classifier.cross_validate(x, task.labels, sample.fold, sample.groups)
    predicted, evidence = verdicts.labels[sample.tested], verdicts.evidence[sample.tested]
    hits = (predicted == gold).astype(np.float64)
    if obstacle := sample.held_out.obstacle("accuracy", np.ones(len(gold), bool)):
        population.say(f"No interval for accuracy: {obstacle}.", logging.WARNING)
    interval = sample.held_out.interval("accuracy", Contributions(hits))
    has_auc = len(task.classes) == 2 and np.bincount(task.labels).min() >= LEAST_ROWS_FOR_AUC
    return predicted, {
        "rows": len(sample.rows),
        "skipped": sample.skipped,
        "tested": len(gold),
        "accuracy": hits.mean(),
        "majority": np.bincount(gold).max() / len(gold),
        **interval_cells(interval),
        "balanced_accuracy": metrics.balanced_accuracy(predicted, gold),
        "auc": metrics.area_under_curve(evidence, gold == 1) if has_auc else np.nan,
        "c": c,
    }


def control_labels(words: np.ndarray, labels: np.ndarray, seed: int) -> np.ndarray:
    """A label for each word, drawn from the task's own distribution and given to all its rows."""
    distinct, word = np.unique(words, return_inverse=True)
    return np.random.default_rng([seed, 1]).choice(labels, len(distinct))[word]


def item_table(
    population: Population,
    task: Task,
    cells: Cells,
    predicted: np.ndarray,
    more: dict[str, np.ndarray],
) -> pa.Table:
    """A task's tested rows in the order of ROWS: `cells`, the keys, fold, label and prediction, and `more`."""
    sample = task.sample
    classes = pa.array(task.classes)
    rows = sample.rows[sample.tested]
    order = np.argsort(rows)
    table = pa.table(repeated(cells, len(rows)))
    keys = {name: population.table[name].take(rows[order]).combine_chunks() for name in population.key_names}
    outcome = {"label": classes.take(task.gold[order]), "predicted": classes.take(predicted[order])}
    others = {"correct": predicted == task.gold, "fold": sample.fold[sample.tested] + 1} | more
    return with_columns(table, keys | outcome | {name: values[order] for name, values in others.items()})
