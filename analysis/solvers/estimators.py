"""A user's scikit-learn estimator, in the place of one of lexstore's own. It gets the vectors as they are."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ...store.errors import LexstoreError
from .logistic import Verdicts
from .models import Model
from .splits import folds_of, split

Estimator = Any


@dataclass(frozen=True, eq=False)
class FittedEstimator(Model):
    estimator: Estimator

    def _apply(self, x: np.ndarray) -> np.ndarray:
        return self.estimator.predict(x).reshape(len(x), -1)


def check_kind(estimator: Estimator, kind: str) -> None:
    """`kind` is `regressor` or `classifier`."""
    from sklearn.base import BaseEstimator, is_classifier

    if not isinstance(estimator, BaseEstimator) or not hasattr(estimator, "predict"):
        raise LexstoreError(f"method is a name, or a scikit-learn {kind} such as Ridge() or SVC(), not {estimator!r}.")
    if is_classifier(estimator) != (kind == "classifier"):
        raise LexstoreError(f"{estimator!r} is not a {kind}. Regressors are for map_features, classifiers for probe.")


def fit_regressor(estimator: Estimator, x: np.ndarray, y: np.ndarray, groups: np.ndarray, seed: int) -> Model:
    """One that predicts a single target is fitted for each feature."""
    from sklearn.multioutput import MultiOutputRegressor
    from sklearn.utils import get_tags

    own = _fresh(estimator, seed)
    if y.shape[1] == 1 or not get_tags(own).target_tags.multi_output:
        own = MultiOutputRegressor(own)
    return FittedEstimator(np.zeros(y.shape[1]), own.fit(x.astype(np.float64), y))


def verdicts(estimator: Estimator, x: np.ndarray, labels: np.ndarray, fold: np.ndarray, seed: int) -> Verdicts:
    """As `logistic.verdicts`. The evidence is the estimator's own score, less its mean on the training rows."""
    found = Verdicts.empty(len(x))
    for number in folds_of(fold):
        train, held = split(fold, number)
        if not np.ptp(labels[train]):
            found.record(held, np.zeros((1, len(held))), labels[train])
            continue
        fitted = _fresh(estimator, seed).fit(x[train], labels[train])
        found.labels[held] = fitted.predict(x[held])
        if labels.max() == 1:
            scores = _scores(fitted, x)
            found.evidence[held] = scores[held] - scores[train].mean()
    return found


def _scores(classifier: Estimator, x: np.ndarray) -> np.ndarray:
    """(rows,): higher for the second of two classes."""
    if hasattr(classifier, "decision_function"):
        return classifier.decision_function(x)
    if hasattr(classifier, "predict_proba"):
        return classifier.predict_proba(x)[:, 1]
    return classifier.predict(x)


def _fresh(estimator: Estimator, seed: int) -> Estimator:
    """An unfitted copy, in which all that would be left to chance follows `seed`."""
    from sklearn.base import clone

    own: Estimator = clone(estimator)
    unseeded = [name for name, value in own.get_params().items() if name.endswith("random_state") and value is None]
    return own.set_params(**dict.fromkeys(unseeded, seed))
