"""Choosing the C of logistic regression for each fold, by the log loss of trial fits."""

import numpy as np

from .descent import Problem, log_losses, minimise
from .logistic import check_classes
from .moments import LEAST_SHARE, Standardised
from .trials import MOST_ROWS, Tuning, tuning_for

CANDIDATES = [float(f"{digit}e{power}") for power in range(-6, 2) for digit in (1, 3)][:-1]  # 1e-6, 3e-6, ... 10
LEAST_GAIN = 0.002  # The walk toward weaker penalties stops when a step takes less than this share off the loss.
TOLERANCE = 0.05  # A trial need only be near enough to its minimum to rank the candidates.
MOST_SCORES = 2**21  # rows times classes, in one trial


def candidates_for(rows: int, dim: int) -> list[float]:
    """From the strongest penalty that lets the vectors outweigh one row's pull on the class shares.

    Under a stronger one, a probe would predict its training rows' commonest class. With even classes that is
    always the class that was not held out, and its accuracy would fall far below chance.
    """
    least = 4 / (rows * np.sqrt(dim))
    return [c for c in CANDIDATES if c >= least] or CANDIDATES[-1:]


def best_c(
    x: np.ndarray, labels: np.ndarray, fold: np.ndarray, groups: np.ndarray | None = None, seed: int = 0
) -> np.ndarray:
    """The C of each fold, (folds,), from its training rows alone. If every fold is -1, one C for all rows."""
    tuning = tuning_for(fold, groups, seed, min(MOST_ROWS, MOST_SCORES // check_classes(labels)))
    candidates = candidates_for(*x.shape)
    chosen = np.full(tuning.choices, candidates[0])
    if not tuning.trials:
        return chosen[tuning.choice_of_fold]
    problem = _problem(x, labels, tuning)
    least_loss = np.full(tuning.choices, np.inf)
    is_improving = np.ones(tuning.choices, bool)
    solution = None
    for c in candidates:
        solution = minimise(problem, c, solution, TOLERANCE)
        loss = _losses(problem, solution.scores, tuning)
        is_improving &= loss < (1 - LEAST_GAIN) * least_loss
        if not is_improving.any():
            break
        chosen[is_improving] = c
        least_loss[is_improving] = loss[is_improving]
    return chosen[tuning.choice_of_fold]


def _problem(x: np.ndarray, labels: np.ndarray, tuning: Tuning) -> Problem:
    """All trials as the folds of one problem."""
    xs = Standardised.of(x, tuning.rows, np.float32)
    train = np.zeros((len(tuning.trials), len(tuning.rows)), bool)
    for mask, trial in zip(train, tuning.trials, strict=True):
        mask[trial.train] = True
    variances = np.array([xs.without(np.flatnonzero(~mask))[1] / mask.sum() for mask in train])
    variances[variances < LEAST_SHARE] = 1  # A column that is constant in a trial keeps a weight of 0.
    return Problem(xs.values, np.unique(labels[tuning.rows], return_inverse=True)[1], train, variances)


def _losses(problem: Problem, scores: np.ndarray, tuning: Tuning) -> np.ndarray:
    """For each choice, the loss of the trials that serve it. A class that a trial never saw does not count."""
    total = np.zeros(tuning.choices)
    for trial, own_scores in zip(tuning.trials, scores, strict=True):
        for choice, rows in trial.checks.items():
            rows = rows[np.isin(problem.codes[rows], problem.codes[trial.train])]
            total[choice] += log_losses(own_scores[:, rows], problem.codes[rows]).sum()
    return total
