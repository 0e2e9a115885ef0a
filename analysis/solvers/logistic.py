"""L2 logistic regression on standardised vectors, binomial or multinomial, with `c` as scikit-learn's C."""

from collections import defaultdict
from dataclasses import dataclass

import numpy as np

from ...store.errors import LexstoreError
from .descent import Problem, minimise
from .models import Linear
from .moments import Standardised
from .parallel import blocks
from .preconditioners import INTERCEPT
from .splits import folds_of, split

MOST_SCORES = 50_000_000  # rows times classes
SCORES_PER_BLOCK = 2**24
FOLDS_PER_BLOCK = 64


@dataclass(frozen=True)
class Verdicts:
    """What a classifier says of each held-out row. Both arrays are (rows,)."""

    labels: np.ndarray  # -1 for fold -1
    evidence: np.ndarray  # for two classes, the log odds of the larger label less those of the training rows

    @classmethod
    def empty(cls, rows: int) -> "Verdicts":
        return cls(np.full(rows, -1), np.full(rows, np.nan))

    def record(self, held: np.ndarray, scores: np.ndarray, training_labels: np.ndarray) -> None:
        """Fill in one fold, from its scores (outputs, held-out rows) for the classes that it trained on."""
        counts = np.bincount(training_labels)
        present = np.flatnonzero(counts)
        winners = scores.argmax(0) if len(scores) > 1 else (scores[0] > 0).astype(int)
        self.labels[held] = present[winners]
        if len(present) == 2:
            self.evidence[held] = scores[0] - np.log(counts[present[1]] / counts[present[0]])
        elif len(present) == 1:
            self.evidence[held] = 0


def cross_validate(x: np.ndarray, labels: np.ndarray, fold: np.ndarray, c: float = 1.0) -> np.ndarray:
    """The held-out label of each row, (rows,), and -1 for fold -1. `labels` are whole numbers from 0."""
    return verdicts(x, labels, fold, np.full(fold.max() + 1, c)).labels


def verdicts(x: np.ndarray, labels: np.ndarray, fold: np.ndarray, c_of_fold: np.ndarray) -> Verdicts:
    """As `cross_validate`, with a C for each fold, (folds,)."""
    check_classes(labels)
    folds, found = folds_of(fold), Verdicts.empty(len(x))
    alone = _judge_together(x, labels, fold, c_of_fold, found) if len(folds) > 1 else folds
    for number in alone:
        train, held = split(fold, number)
        model = _fit(x, labels, train, float(c_of_fold[number]))
        found.record(held, model.predict(x, held).T, labels[train])
    return found


def fit(x: np.ndarray, labels: np.ndarray, c: float = 1.0) -> Linear:
    """The map to scores: (rows, 1) for two classes, positive for the larger label, else (rows, classes)."""
    if check_classes(labels) < 2:
        raise LexstoreError("a probe needs two or more classes, and these rows all have the same label.")
    return _fit(x, labels, np.arange(len(x)), c)


def check_classes(labels: np.ndarray) -> int:
    """The number of classes, if it is within the limit."""
    classes = len(np.unique(labels))
    if len(labels) * classes > MOST_SCORES:
        raise LexstoreError(
            f"{len(labels):,} rows times {classes:,} classes is over the limit of {MOST_SCORES:,}. "
            "Use fewer rows, or leave out the rare classes."
        )
    return classes


def _fit(x: np.ndarray, labels: np.ndarray, rows: np.ndarray, c: float) -> Linear:
    xs = Standardised.of(x, rows, np.float32)
    codes = np.unique(labels[rows], return_inverse=True)[1]
    [weights] = minimise(Problem(xs.values, codes, np.ones((1, len(rows)), bool), np.ones((1, x.shape[1]))), c).weights
    return Linear.through(xs.mean, INTERCEPT * weights[:, -1], (weights[:, :-1] * xs.scale).T)


def _judge_together(
    x: np.ndarray, labels: np.ndarray, fold: np.ndarray, c_of_fold: np.ndarray, found: Verdicts
) -> list[int]:
    """Fill in `found` for blocks of folds. Returns the folds that differ too much from the whole."""
    xs = Standardised.of(x, dtype=np.float32)
    totals = np.bincount(labels)
    alone = []
    variances = {}  # by fold, those of its training rows
    alike = defaultdict(list)  # the folds that have the same classes and the same C
    for number in folds_of(fold):
        held = np.flatnonzero(fold == number)
        if xs.keeps_variance_without(held):
            present = np.flatnonzero(totals - np.bincount(labels[held], minlength=len(totals)))
            alike[tuple(present), float(c_of_fold[number])].append(number)
            variances[number] = xs.without(held)[1] / (len(x) - len(held))
        else:
            alone.append(number)
    for (present, c), members in alike.items():
        codes = np.searchsorted(present, labels).clip(max=len(present) - 1)
        width = max(len(x) * len(present), SCORES_PER_BLOCK // FOLDS_PER_BLOCK)
        for block in blocks(len(members), width, SCORES_PER_BLOCK):
            numbers = np.array(members[block])
            problem = Problem(xs.values, codes, fold != numbers[:, None], np.array([variances[n] for n in numbers]))
            for scores, train in zip(minimise(problem, c).scores, problem.train, strict=True):
                found.record(~train, scores[:, ~train], labels[train])
    return alone
