"""What an analysis fits on: usable rows in a fixed order, their groups, and their folds."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa

from ...query.columns import find_column
from ...store.errors import LexstoreError, counted, nearest
from ..inference.held_out import Tested
from . import folds
from .features import bookkeeping_column
from .given_folds import LEFT_OUT, TRAINING, given_folds
from .groups import DEFAULT_FOLDS, Grouping, Relations
from .population import Population

Cv = int | float | str | None
LEAST_TRAINING_SHARE = 0.1
LEAST_TRAINING_ROWS = 50  # One split may train on a smaller share, if that is this many rows.


@dataclass(frozen=True)
class Sample:
    """Rows of a population, in an order that does not depend on how SQL returned them."""

    rows: np.ndarray  # indexes into the population's table
    groups: np.ndarray
    fold: np.ndarray
    skipped: int
    description: str  # of the folds

    @cached_property
    def tested(self) -> np.ndarray:
        return self.fold >= 0

    @cached_property
    def held_out(self) -> Tested:
        return Tested.of(self.groups, self.fold)


def asked_column(table: pa.Table, cv: Cv) -> str | None:
    """The column that `cv` names, if it names one."""
    if cv is None or cv == "loo" or not isinstance(_parsed(cv), str):
        return None
    if found := find_column(table, str(cv)):
        return found
    raise LexstoreError(
        f"--cv is a number of folds, loo, a test share or a column, and there is no column '{cv}'. "
        f"{nearest(str(cv), table.column_names)}"
    )


class Sampler:
    """Draws samples from a population. `labels`, (rows, columns), holds what is predicted, under `features`."""

    def __init__(
        self, population: Population, labels: np.ndarray, features: Sequence[str], cv: Cv, group: str | None, seed: int
    ) -> None:
        if seed < 0:
            raise LexstoreError(f"--seed must be 0 or more, not {seed}.")
        self.relations = Relations(population, group, labels, features)
        self._population = population
        self._labels = labels
        self._cv = cv
        self._seed = seed
        if cv is None:
            self._column = bookkeeping_column(population.table, "split", features)
        else:
            self._column = asked_column(population.table, cv)

    def sample(self, among: np.ndarray, *, classes: np.ndarray | None = None) -> Sample:
        """Folds for the rows of the mask `among`. Drawn folds get even shares of `classes`, (rows,)."""
        sample = self._given(among, self._column, classes) if self._column else self._drawn(among, classes)
        self._population.say(f"Folds: {sample.description}.")
        return sample

    def _grouping(self, rows: np.ndarray, folds: int, classes: np.ndarray | None) -> Grouping:
        grouping = self.relations.for_folds(rows, folds, are_classes=classes is not None)
        if grouping.dropped:
            self._population.say(
                f"Linking rows by {grouping.dropped[0]} too would join over half of them, so they are grouped by "
                f"{grouping.name} alone. If the label follows what was left out, scores are too high: set --group.",
                logging.WARNING,
            )
        return grouping

    def _drawn(self, among: np.ndarray, classes: np.ndarray | None) -> Sample:
        rows = self._population.ordered(among, self._labels)
        plan = _parsed(DEFAULT_FOLDS if self._cv is None else self._cv)
        grouping = self._grouping(rows, plan if isinstance(plan, int) else DEFAULT_FOLDS, classes)
        _check_groups(plan, grouping, is_default=self.relations.is_default)
        fold = folds.draw(plan, grouping.of_row, None if classes is None else classes[rows], self._seed)
        if isinstance(plan, float):
            how = f"a test share of {plan}"
        else:
            how = "one group out at a time" if plan == "loo" else str(plan)
            _check_training_rows(fold, f"grouped by {grouping.name}", "Name another column with --group")
        description = f"{how}, with rows grouped by {grouping.name}"
        return Sample(rows, grouping.of_row, fold, int(among.sum()) - len(rows), description)

    def _given(self, among: np.ndarray, column: str, classes: np.ndarray | None) -> Sample:
        given = given_folds(self._population.table, column, among, is_asked_for=self._cv is not None)
        if left_out := int((among & (given == LEFT_OUT)).sum()):
            self._population.say(f"{left_out:,} rows are in no fold of column '{column}', and are left out.")
        among = among & (given != LEFT_OUT)
        rows = self._population.ordered(among, self._labels)
        grouping = self._grouping(rows, DEFAULT_FOLDS, classes)
        fold = np.where(given[rows] == TRAINING, -1, np.unique(given[rows].clip(0), return_inverse=True)[1])
        if (fold == fold[0]).all():
            raise LexstoreError(f"column '{column}' puts all usable rows on one side. Choose another --cv.")
        _check_training_rows(fold, f"by column '{column}'", "Choose another --cv, such as --cv 10")
        if shared := _tested_rows_with_relatives(fold, grouping.of_row):
            self._population.say(
                f"Column '{column}' puts related rows (by {grouping.name}) on both sides, for {shared:,} of the "
                f"{(fold >= 0).sum():,} tested rows. Their scores may be too high; --cv 10 keeps them together.",
                logging.WARNING,
            )
        how = "one split" if fold.min() < 0 else f"{fold.max() + 1}"
        description = f"{how}, from column '{column}'; intervals count rows grouped by {grouping.name}"
        return Sample(rows, grouping.of_row, fold, int(among.sum()) - len(rows), description)


def _parsed(cv: int | float | str) -> int | float | str:
    try:
        number = float(cv)
    except ValueError:
        return cv
    if 0 < number < 1:
        return number
    if number >= 2 and number.is_integer():
        return int(number)
    raise LexstoreError(f"--cv {cv} is neither 2 or more folds nor a test share between 0 and 1.")


def _check_groups(plan: int | float | str, grouping: Grouping, *, is_default: bool) -> None:
    sizes, rows = np.bincount(grouping.of_row), len(grouping.of_row)
    needed = plan if isinstance(plan, int) else 2
    remedy = "name another column with --group, or use --group none if the rows are unrelated"
    if len(sizes) < needed:
        fewer = f"Use --cv {len(sizes)}, or " if len(sizes) > 1 else "Please "
        raise LexstoreError(
            f"grouped by {grouping.name}, the {rows:,} rows make {counted(len(sizes), 'group')}, "
            f"and these folds need {needed}. {fewer}{remedy}."
        )
    if is_default and needed > 2 and sizes.max() > 0.75 * rows:
        raise LexstoreError(
            f"grouped by {grouping.name}, {sizes.max():,} of the {rows:,} rows make one group, "
            f"so its fold would have little to train on. Please {remedy}."
        )


def _check_training_rows(fold: np.ndarray, how: str, remedy: str) -> None:
    training = len(fold) - np.bincount(fold[fold >= 0]).max()
    is_one_split = fold.min() < 0
    if training < LEAST_TRAINING_SHARE * len(fold) and not (is_one_split and training >= LEAST_TRAINING_ROWS):
        raise LexstoreError(f"{how}, one fold leaves only {training:,} of {len(fold):,} rows to train on. {remedy}.")


def _tested_rows_with_relatives(fold: np.ndarray, groups: np.ndarray) -> int:
    """How many tested rows have a row of their group among those that train their fold."""
    folds_of_group = np.bincount(np.unique(np.stack([groups, fold]), axis=1)[0])
    return int(((folds_of_group[groups] > 1) & (fold >= 0)).sum())
