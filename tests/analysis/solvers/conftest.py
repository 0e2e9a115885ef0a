"""Regression problems shaped like real ones: correlated columns with unequal means and scales."""

import numpy as np
import pytest


@pytest.fixture(scope="session")
def problem():
    def make(rows, dim, features, seed=0):
        rng = np.random.default_rng(seed)
        causes = rng.standard_normal((rows, dim)) / np.sqrt(np.arange(1, dim + 1))
        rotation = np.linalg.qr(rng.standard_normal((dim, dim)))[0]
        x = (causes @ rotation + rng.standard_normal(dim)) * rng.uniform(0.1, 10, dim)
        y = causes @ rng.standard_normal((dim, features)) + rng.standard_normal((rows, features))
        return x.astype(np.float32), (y + 3) * rng.uniform(0.5, 2, features)

    return make


@pytest.fixture(scope="session")
def fold_by_fold():
    """Held-out predictions of a scikit-learn estimator, in float64."""

    def predict(estimator, x, y, fold):
        x, predicted = x.astype(float), np.full(y.shape, np.nan)
        for number in np.unique(fold[fold >= 0]):
            held = fold == number
            estimator.fit(x[~held], y[~held])
            predicted[held] = estimator.predict(x[held]).reshape(y[held].shape)
        return predicted

    return predict
