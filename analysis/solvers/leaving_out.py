"""Ridge regression without each group of rows in turn, in closed form.

The vectors are standardised once, on all rows, which sees no rating. With the hat matrix H, a group's errors
when it is left out are `(I - H_gg)⁻¹` times its residuals. `groups`, (rows,), numbers them from 0.
"""

from dataclasses import dataclass

import numpy as np

from .moments import Standardised, column_means
from .splits import members_by_size

MOST_CELLS = 2**26  # rows times dimensions
LARGEST_GROUP = 2_000  # Time grows with the cube of a group's rows.


def is_within_limits(x: np.ndarray, groups: np.ndarray) -> bool:
    return x.size <= MOST_CELLS and np.bincount(groups).max() <= LARGEST_GROUP


def predictions(x: np.ndarray, y: np.ndarray, groups: np.ndarray, penalty_of_group: np.ndarray) -> np.ndarray:
    """Each row's prediction, (rows, features), by a fit without its group and with that group's penalty."""
    spectrum = _Spectrum.of(Standardised.of(x, np.arange(len(x))).values)
    predicted = np.empty(y.shape)
    for penalty in np.unique(penalty_of_group):
        rows = penalty_of_group[groups] == penalty
        predicted[rows] = y[rows] - spectrum.errors(y, groups, penalty)[rows]
    return predicted


def influences(x: np.ndarray, y: np.ndarray, groups: np.ndarray, penalty: float) -> tuple[np.ndarray, np.ndarray]:
    """P, (rows, dim), and E, (rows, features): leaving out a group's rows g takes P[g]' E[g] from the weights."""
    xs = Standardised.of(x, np.arange(len(x)))
    spectrum = _Spectrum.of(xs.values)
    pulls = (spectrum.basis / (spectrum.eigenvalues + penalty)) @ (spectrum.basis.T @ xs.values * xs.scale)
    return pulls, spectrum.errors(y, groups, penalty)


@dataclass(frozen=True)
class _Spectrum:
    """The eigenvectors and eigenvalues of XX', for centred X."""

    basis: np.ndarray  # (rows, rank)
    eigenvalues: np.ndarray  # (rank,)

    @classmethod
    def of(cls, x: np.ndarray) -> "_Spectrum":
        is_wide = len(x) <= x.shape[1]
        eigenvalues, axes = np.linalg.eigh(x @ x.T if is_wide else x.T @ x)
        kept = eigenvalues > 1e-13 * eigenvalues[-1]
        basis = axes[:, kept] if is_wide else x @ (axes[:, kept] / np.sqrt(eigenvalues[kept]))
        return cls(basis, eigenvalues[kept])

    def errors(self, y: np.ndarray, groups: np.ndarray, penalty: float) -> np.ndarray:
        """Each row's error, (rows, features), when its group is left out."""
        root = self.basis * np.sqrt(self.eigenvalues / (self.eigenvalues + penalty))  # H is root root' + 1 / rows
        errors = y - column_means(y, np.arange(len(y)))
        errors -= root @ (root.T @ errors)
        for members in members_by_size(groups):
            hats = root[members] @ root[members].mT + 1 / len(y)
            errors[members] = np.linalg.solve(np.eye(members.shape[1]) - hats, errors[members])
        return errors
