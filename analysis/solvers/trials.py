"""Trial fits by which each fold chooses a setting, such as a penalty, from its own training rows.

With five or more folds, these are dealt into five parts, and a trial is fitted without each pair of parts. It
then helps to choose for both: its error on the one counts for the other. Ten trials so serve any number of folds.
"""

from dataclasses import dataclass
from itertools import combinations

import numpy as np

from .splits import groups_of

PARTS = 5
MOST_ROWS = 20_000  # Trials run on a sample of this many rows, which settles a setting as well as all would.


@dataclass(frozen=True)
class Trial:
    train: np.ndarray  # row numbers
    checks: dict[int, np.ndarray]  # for each choice that it serves, the rows whose errors count


@dataclass(frozen=True)
class Tuning:
    """Row numbers in `trials` are positions in `rows`. No trial that serves a fold has any of the fold's rows."""

    rows: np.ndarray
    trials: list[Trial]
    choice_of_fold: np.ndarray  # (folds,): folds of one part share a choice

    @property
    def choices(self) -> int:
        return int(self.choice_of_fold.max()) + 1


def tuning_for(fold: np.ndarray, groups: np.ndarray | None, seed: int, most_rows: int = MOST_ROWS) -> Tuning:
    """If every row's fold is -1, there is one choice, for a fit on all rows."""
    rng = np.random.default_rng(seed)
    rows = np.sort(rng.permutation(len(fold))[:most_rows])
    folds = max(int(fold.max()) + 1, 1)
    if folds >= PARTS and fold.min() >= 0:
        choice_of_fold = rng.permutation(folds) % PARTS
        trials = _without_each_pair(choice_of_fold[fold[rows]])
    else:
        choice_of_fold = np.arange(folds)
        trials = []
        for number in range(folds):
            train = np.flatnonzero(fold[rows] != number)
            trials += _within(train, groups_of(groups, rows[train]), number, rng)
    return Tuning(rows, [trial for trial in trials if len(trial.train) >= 2], choice_of_fold)


def _without_each_pair(part: np.ndarray) -> list[Trial]:
    members = [np.flatnonzero(part == number) for number in range(PARTS)]
    return [
        Trial(np.flatnonzero((part != a) & (part != b)), {a: members[b], b: members[a]})
        for a, b in combinations(range(PARTS), 2)
    ]


def _within(train: np.ndarray, groups: np.ndarray, choice: int, rng: np.random.Generator) -> list[Trial]:
    """Plain cross-validation over the rows `train`, in whole groups."""
    part = (rng.permutation(groups.max(initial=0) + 1) % PARTS)[groups]
    return [Trial(train[part != number], {choice: train[part == number]}) for number in np.unique(part)]
