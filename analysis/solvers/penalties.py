"""The ridge penalty with the least leave-one-group-out error, from one eigendecomposition.

With the hat matrix H, a group's errors when it is left out are `(I - H_gg)⁻¹` times its residuals.
"""

import numpy as np

from .moments import reciprocal
from .parallel import blocks
from .splits import members_by_size

# For a kernel with 1 on its diagonal. One penalty serves all features.
PENALTIES = np.logspace(-4, 3, 15)
MOST_TUNING_FEATURES = 500
NEGLIGIBLE_VARIANCE = 1e-24  # what rounding leaves of a constant feature's


def feature_weights(variances: np.ndarray) -> np.ndarray:
    """What each feature's squared error counts for when a setting is chosen, so that its unit does not matter."""
    return reciprocal(np.where(variances > NEGLIGIBLE_VARIANCE, variances, 0.0))


def tuning_features(y: np.ndarray) -> np.ndarray:
    """Of very many features, such as voxels, a fixed sample, which settles the one penalty as well as all would."""
    if y.shape[1] <= MOST_TUNING_FEATURES:
        return y
    return y[:, np.sort(np.random.default_rng(0).permutation(y.shape[1])[:MOST_TUNING_FEATURES])]


def best_penalty(
    basis: np.ndarray, eigenvalues: np.ndarray, y: np.ndarray, groups: np.ndarray, penalties: np.ndarray
) -> float:
    """The best of `penalties` for a regression with a free intercept.

    `basis`, (rows, rank), and `eigenvalues`, (rank,), are of the centred kernel, and `y`, (rows, features),
    is centred. `groups`, (rows,), numbers two or more groups from 0.
    """
    rows = len(y)
    y = tuning_features(y)
    y = y * np.sqrt(feature_weights(y.var(0)))
    by_size = members_by_size(groups)
    shrinkage = eigenvalues / (eigenvalues + penalties[:, None])  # (penalties, rank)
    projected, errors = basis.T @ y, np.zeros(len(penalties))
    for some in blocks(len(penalties), max(y.size, np.square(np.bincount(groups)).sum())):
        shrunk = shrinkage[some]
        fitted = basis @ (shrunk.T[:, :, None] * projected[:, None]).reshape(len(projected), -1)
        residuals = y[:, None] - fitted.reshape(rows, len(shrunk), -1)
        for members in by_size:
            size = members.shape[1]
            own = basis[members]  # (groups, size, rank)
            if size == 1:
                kept = 1 - 1 / rows - np.square(own[:, 0]) @ shrunk.T
                part = residuals[members[:, 0]]
                errors[some] += (np.vecdot(part, part) / kept**2).sum(0)
            else:
                hats = np.stack([half @ half.mT for half in (own * root for root in np.sqrt(shrunk))], axis=1)
                left_out = np.linalg.solve(np.eye(size) - 1 / rows - hats, residuals[members].swapaxes(1, 2))
                errors[some] += np.square(left_out).sum((0, 2, 3))
    return float(penalties[errors.argmin()])


def dual_weights(
    kernel: np.ndarray, y: np.ndarray, groups: np.ndarray, penalties: np.ndarray
) -> tuple[np.ndarray, float]:
    """`(kernel + penalty I)⁻¹ y`, (rows, features), and the best penalty. `kernel` and `y` must be centred."""
    eigenvalues, basis = np.linalg.eigh(kernel)
    eigenvalues = eigenvalues.clip(min=0)
    penalty = best_penalty(basis, eigenvalues, y, groups, penalties)
    return basis @ (basis.T @ y / (eigenvalues + penalty)[:, None]), penalty
