"""Classification tasks: rows with a `label`, and with a `task` if there are several."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ...query.columns import find_column
from ...store.errors import LexstoreError, counted, listing
from ..solvers.splits import check_fold_count
from .codes import column_codes
from .groups import Relations
from .population import Population
from .samples import Cv, Sample, Sampler

LOO_ROWS = 5_000


@dataclass(frozen=True, eq=False)
class Task:
    name: Any
    sample: Sample
    classes: list[Any]
    labels: np.ndarray  # for each row of the sample, an index into `classes`
    relations: Relations  # among the rows of all tasks

    @property
    def gold(self) -> np.ndarray:
        return self.labels[self.sample.tested]


def tasks_of(population: Population, source: object, cv: Cv, group: str | None, seed: int) -> list[Task]:
    """Each task with folds of its own. A lone task is named after its table."""
    table = population.table
    if not find_column(table, "label"):
        raise LexstoreError(
            f"a task needs a column named label, and the rows have {listing(table.column_names, 12)}. "
            f"Name one in the query: SELECT *, COLUMN AS label FROM ..."
        )
    values, labels = column_codes(table, "label")
    if find_column(table, "task"):
        names, codes = column_codes(table, "task")
        population.require(codes >= 0, "task")
    else:
        names = [source if isinstance(source, str) and len(source.split()) == 1 else "task"]
        codes = np.zeros(len(table), np.int64)
    population.require(labels >= 0, "label")
    sampler = Sampler(population, labels[:, None], [], cv, group, seed)
    tasks = []
    for code, name in enumerate(names):
        try:
            sample = sampler.sample(codes == code, classes=labels)
            check_fold_count(sample.fold, LOO_ROWS, "probe")
            present, own = np.unique(labels[sample.rows], return_inverse=True)
            if not 2 <= len(present) <= max(2, len(own) / 2):
                raise LexstoreError(
                    f"`label` has {counted(len(present), 'distinct value')} in {len(own):,} rows. A probe needs two "
                    f"or more classes with several rows each; for numbers, use `lexstore map`."
                )
        except LexstoreError as error:
            raise (LexstoreError(f"in task '{name}', {error}") if len(names) > 1 else error) from None
        tasks.append(Task(name, sample, [values[i] for i in present], own, sampler.relations))
    return tasks
