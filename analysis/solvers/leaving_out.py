"""Ridge regression without each group of rows in turn, in closed form.

The vectors are standardised once, on all rows, which sees no rating. With the hat matrix H, a group's errors
when it is left out are `(I - H_gg)⁻¹` times its residuals. `groups`, (rows,), numbers them from 0.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from .models import Model
from .moments import Standardised, column_means
from .penalties import tuning_features
from .splits import groups_of, members_by_size

MOST_CELLS = 2**26  # rows times dimensions
LARGEST_GROUP = 2_000  # Time grows with the cube of a group's rows.
MOST_REFITTED_GROUPS = 20  # Leaving out each of more groups than this is done in closed form.
MOST_REFITTED_FOLDS = 100  # So are this many folds of any kind.
BATCHES = 10


def is_within_limits(x: np.ndarray, groups: np.ndarray) -> bool:
    return x.size <= MOST_CELLS and np.bincount(groups).max() <= LARGEST_GROUP


def suits(x: np.ndarray, fold: np.ndarray, groups: np.ndarray | None) -> bool:
    """Whether there are so many folds that the closed form should take the place of refitting."""
    if fold.min() < 0 or not is_within_limits(x, fold):
        return False
    folds = len(np.unique(fold))
    one_group_each = folds == groups_of(groups, np.arange(len(x))).max() + 1
    return folds > (MOST_REFITTED_GROUPS if one_group_each else MOST_REFITTED_FOLDS)


def cross_validate(
    spectrum: "Spectrum",
    fit_folds: Callable[..., list[Model]],
    x: np.ndarray,
    y: np.ndarray,
    fold: np.ndarray,
    groups: np.ndarray | None,
    seed: int,
) -> np.ndarray:
    """Held-out predictions, (rows, features), by the solver that has this `spectrum` of `x` and this `fit_folds`.

    Folds are dealt into batches. Each takes the penalty of a fit without its batch, which has not seen its ratings.
    """
    fold = np.unique(fold, return_inverse=True)[1]
    batch_of_fold = np.random.default_rng(seed).permutation(fold.max() + 1) % BATCHES
    models = fit_folds(x, tuning_features(y), batch_of_fold[fold], groups, seed)
    penalty_of_batch = np.array([model.penalty for model in models])
    return spectrum.predictions(y, fold, penalty_of_batch[batch_of_fold])


def influences(x: np.ndarray, y: np.ndarray, groups: np.ndarray, penalty: float) -> tuple[np.ndarray, np.ndarray]:
    """P, (rows, dim), and E, (rows, features): leaving out a group's rows g takes P[g]' E[g] from the weights."""
    xs = Standardised.of(x)
    spectrum = Spectrum.of(xs.values)
    pulls = (spectrum.basis / (spectrum.eigenvalues + penalty)) @ (spectrum.basis.T @ xs.values * xs.scale)
    return pulls, spectrum.errors(y, groups, penalty)


@dataclass(frozen=True)
class Spectrum:
    """The eigenvectors and eigenvalues of a centred kernel, such as XX' for centred X."""

    basis: np.ndarray  # (rows, rank)
    eigenvalues: np.ndarray  # (rank,)

    @classmethod
    def of(cls, x: np.ndarray) -> "Spectrum":
        if len(x) <= x.shape[1]:
            return cls.of_kernel(x @ x.T)
        of_columns = cls.of_kernel(x.T @ x)
        return cls(x @ (of_columns.basis / np.sqrt(of_columns.eigenvalues)), of_columns.eigenvalues)

    @classmethod
    def of_kernel(cls, kernel: np.ndarray) -> "Spectrum":
        eigenvalues, basis = np.linalg.eigh(kernel)
        kept = eigenvalues > 1e-13 * eigenvalues[-1]
        return cls(basis[:, kept], eigenvalues[kept])

    def predictions(self, y: np.ndarray, groups: np.ndarray, penalty_of_group: np.ndarray) -> np.ndarray:
        """Each row's prediction, (rows, features), by a fit without its group and with that group's penalty."""
        predicted = np.empty(y.shape)
        for penalty in np.unique(penalty_of_group):
            rows = penalty_of_group[groups] == penalty
            predicted[rows] = y[rows] - self.errors(y, groups, penalty)[rows]
        return predicted

    def errors(self, y: np.ndarray, groups: np.ndarray, penalty: float) -> np.ndarray:
        """Each row's error, (rows, features), when its group is left out."""
        root = self.basis * np.sqrt(self.eigenvalues / (self.eigenvalues + penalty))  # H is root root' + 1 / rows
        errors = y - column_means(y)
        errors -= root @ (root.T @ errors)
        for members in members_by_size(groups):
            hats = root[members] @ root[members].mT + 1 / len(y)
            errors[members] = np.linalg.solve(np.eye(members.shape[1]) - hats, errors[members])
        return errors
