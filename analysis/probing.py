"""`probe`: how well logistic regression on a space's vectors tells classes apart."""

from collections.abc import Sequence
from typing import Any, Literal, get_args

import numpy as np
import pyarrow as pa

from ..query.connection import Connection, Rows, one_snapshot
from ..query.keys import Key
from ..query.results import Result, with_columns
from ..query.selections import Combine, labels, select
from ..store.errors import check_choice
from ..store.reporting import progress
from .figures import plots
from .sampling.samples import Cv, Population
from .sampling.tasks import Task, tasks_of
from .solvers import logistic

Show = Literal["summary", "items"]


@one_snapshot
def probe(
    db: Connection,
    spaces: str | Sequence[str],
    *,
    task: Rows,
    key: Key = None,
    cv: Cv = None,
    group: str | None = None,
    control: bool = False,
    show: Show = "summary",
    seed: int = 0,
    combine: Combine = "mean",
) -> Result:
    """Held-out accuracy for each task, space and layer, with a 95% interval that resamples whole groups.

    `majority` is the share of the commonest class among the tested rows. `control` also fits labels
    that are random for each word (Hewitt and Liang 2019); `selectivity` is the accuracy less theirs.
    """
    check_choice("show", show, get_args(Show))
    selections = select(db.snapshot, spaces, combine)
    population = Population(db, task, key, selections)
    tasks = tasks_of(population, task, cv, group, seed)
    summaries, items = [], []
    with progress("Probing", len(tasks) * len(selections)) as advance:
        for each in tasks:
            sample = each.sample
            for selection, label in zip(selections, labels(selections), strict=True):
                x = population.vectors(selection, sample.rows)
                predicted = logistic.cross_validate(x, each.labels, sample.fold)[sample.tested]
                cells = {"task": each.name} | label
                summaries.append(cells | accuracy_of(each, predicted))
                if control:
                    random = control_labels(population.words[0][sample.rows], each.labels, seed)
                    hits = (logistic.cross_validate(x, random, sample.fold) == random)[sample.tested].mean()
                    summaries[-1] |= {
                        "control_accuracy": hits,
                        "selectivity": summaries[-1]["accuracy"] - hits,
                    }
                if show == "items":
                    items.append(item_table(population, each, cells, predicted, {}))
                del x
                advance(1)
    summary = Result.of(summaries)
    table = pa.concat_tables(items, promote_options="default") if items else summary.table
    return Result(table, lambda: plots.scores(summary.rows(), "accuracy", "task" if tasks[1:] else None))


def accuracy_of(task: Task, predicted: np.ndarray) -> dict[str, Any]:
    sample, hits = task.sample, (predicted == task.gold).astype(np.float64)
    low, high = sample.resampler.interval(hits)
    counts = {"rows": len(sample.rows), "skipped": sample.skipped, "tested": len(hits)}
    majority = np.bincount(task.gold).max() / len(hits)
    return counts | {"accuracy": hits.mean(), "majority": majority, "ci_low": low, "ci_high": high}


def control_labels(words: np.ndarray, labels: np.ndarray, seed: int) -> np.ndarray:
    """A label for each word, drawn from the task's own distribution and given to all its rows."""
    distinct, word = np.unique(words, return_inverse=True)
    return np.random.default_rng([seed, 1]).choice(labels, len(distinct))[word]


def item_table(
    population: Population,
    task: Task,
    cells: dict[str, Any],
    predicted: np.ndarray,
    more: dict[str, np.ndarray],
) -> pa.Table:
    """A task's tested rows in the order of ROWS: `cells`, the keys, fold, label and prediction, and `more`."""
    sample, classes = task.sample, pa.array(task.classes)
    order = np.argsort(rows := sample.rows[sample.tested])
    table = pa.table({name: pa.repeat(value, len(rows)) for name, value in cells.items()})
    keys = {name: population.table[name].take(rows[order]).combine_chunks() for name in population.key_names}
    outcome = {"label": classes.take(task.gold[order]), "predicted": classes.take(predicted[order])}
    others = {"correct": predicted == task.gold, "fold": sample.fold[sample.tested] + 1} | more
    return with_columns(table, keys | outcome | {name: values[order] for name, values in others.items()})
