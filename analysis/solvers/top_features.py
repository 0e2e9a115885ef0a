"""The decoded features that are most typical of a class, and how far an item's own agree with them."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from ...store.errors import LexstoreError
from . import logistic
from .classifiers import Classifier

Rank = Literal["pattern", "weight"]
MOST_RANKINGS = 10  # More folds share them: with one for each row, a row's own absence could decide its ranking.


@dataclass(frozen=True)
class TopFeatures:
    """`decoded` is (rows, features), and `is_positive` is (rows,)."""

    classifier: Classifier
    rank: Rank
    count: int

    def cross_validate(
        self, decoded: np.ndarray, is_positive: np.ndarray, fold: np.ndarray, groups: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Each tested row's AP by its own training fold's top features; and the top features of all training rows."""
        labels, ap = is_positive.astype(np.int64), np.empty(len(fold))
        fold = np.where(fold < 0, -1, fold % MOST_RANKINGS)
        best = np.empty(0, np.int64)
        for number, c in enumerate(self.classifier.c_of_fold(decoded, labels, fold, groups)):
            held = fold == number
            best = self._best(decoded[~held], labels[~held], c)
            ap[held] = overlap_precision(decoded[held], best)
        if fold.min() >= 0:
            [c] = self.classifier.c_of_fold(decoded, labels, np.full(len(fold), -1), groups)
            best = self._best(decoded, labels, c)
        return ap[fold >= 0], best

    def _best(self, decoded: np.ndarray, labels: np.ndarray, c: float) -> np.ndarray:
        """Decoded features are collinear, which makes a probe's weights unstable.

        A feature's pattern, its correlation with the probe's score, is not affected.
        """
        if not np.ptp(labels):
            raise LexstoreError("a training fold has only one class. Use fewer folds, or another --group.")
        model, spread = logistic.fit(decoded, labels, float(c)), decoded.std(0)
        if self.rank == "weight":
            strength = model.weights[:, 0] * spread
        else:
            score = model.predict(decoded)[:, 0]
            strength = (score - score.mean()) @ decoded / np.where(spread > 0, spread, np.inf)
        return np.argsort(-strength, kind="stable")[: self.count]


def overlap_precision(decoded: np.ndarray, top_features: np.ndarray) -> np.ndarray:
    """AP of each of (rows, features): the mean, over r, of the share of its top r that are `top_features`."""
    count = len(top_features)
    hits = np.isin(np.argsort(-decoded, axis=1, kind="stable")[:, :count], top_features)
    return (hits.cumsum(1) / np.arange(1, count + 1)).mean(1)
