"""Sparse PCA of the targets, as Proietti et al. (2024) apply it: as many components as features.

With that many, the penalty drives each component onto one feature or a few, so the reduction mostly centres
the columns and reorders them. Here they keep the features' order, which lines them up across folds.
"""

from dataclasses import dataclass

import numpy as np

from ...store.errors import LexstoreError
from .moments import column_means

MOST_FEATURES = 200


@dataclass(frozen=True, eq=False)
class Reduction:
    """Component j is the one matched to feature j, and loads positively on it."""

    mean: np.ndarray  # (features,)
    loadings: np.ndarray  # (components, features): rows of length 1, or 0 where the penalty left nothing

    @property
    def leading_features(self) -> np.ndarray:
        """(components,): the feature with each one's largest loading, or its own if it has none."""
        sizes = np.abs(self.loadings)
        return np.where(sizes.any(1), sizes.argmax(1), np.arange(len(sizes)))

    def transform(self, y: np.ndarray) -> np.ndarray:
        """(rows, features) to least-squares scores, (rows, components)."""
        return (y - self.mean) @ np.linalg.pinv(self.loadings) * self.loadings.any(1)

    def inverse(self, scores: np.ndarray) -> np.ndarray:
        """(rows, components) back to (rows, features)."""
        return scores @ self.loadings + self.mean


def fit(y: np.ndarray) -> Reduction:
    """scikit-learn's `SparsePCA`, with its default penalty, of the training targets, (rows, features)."""
    from scipy.optimize import linear_sum_assignment
    from sklearn.decomposition import SparsePCA

    features = y.shape[1]
    if features > MOST_FEATURES:
        raise LexstoreError(
            f"sparse PCA takes at most {MOST_FEATURES} features, not {features:,}. "
            "Choose fewer with --features, or leave out --reduce."
        )
    mean = column_means(y)
    varying = np.flatnonzero(np.ptp(y, axis=0))
    loadings = np.zeros((features, features))
    if len(varying):
        # The fit depends on the rows only through Y'Y, so a few rows with the same Y'Y and mean 0 stand in.
        root = np.linalg.qr((y - mean)[:, varying], mode="r") / np.sqrt(2)
        found = SparsePCA(len(varying), method="cd", random_state=0).fit(np.vstack([root, -root])).components_
        found = found[linear_sum_assignment(np.abs(found.T), maximize=True)[1]]
        loadings[np.ix_(varying, varying)] = found * np.where(found.diagonal() < 0, -1, 1)[:, None]
    return Reduction(mean, loadings)
