"""`--center` and `--standardize`: moving and stretching vectors by the statistics of their whole space."""

from dataclasses import dataclass

import numpy as np

from .lookup import part_vectors
from .random_baseline import MEAN, VARIANCE
from .selections import Part, Selection

BLOCK_ROWS = 4_096


@dataclass(frozen=True)
class Scaling:
    """Call it on (rows, dim) vectors. Both arrays are (dim,), and None leaves that step out.

    A vector of zeros stands for none in some files, and stays as it is.
    """

    origin: np.ndarray | None = None
    factor: np.ndarray | None = None

    @classmethod
    def of(cls, selection: Selection, *, center: bool = False, standardize: bool = False) -> "Scaling":
        if not (center or standardize):
            return cls()
        mean, variance = np.hstack([_mean_and_variance(part) for part in selection.parts])
        factor = z_factor(variance).astype(np.float32) if standardize else None
        return cls(mean.astype(np.float32), factor)

    def __call__(self, vectors: np.ndarray) -> np.ndarray:
        if self.origin is None:
            return vectors
        moved = vectors - self.origin
        if self.factor is not None:
            moved *= self.factor
        moved[~vectors.any(1)] = 0
        return moved


def z_factor(variance: np.ndarray) -> np.ndarray:
    """What gives each dimension a variance of 1. A constant one is multiplied by 0."""
    return 1 / np.sqrt(np.where(variance > 0, variance, np.inf))


def unit_rows(vectors: np.ndarray) -> np.ndarray:
    """Each row scaled to a length of 1. A row of zeros stays so."""
    return vectors * z_factor(np.vecdot(vectors, vectors))[:, None]


def _mean_and_variance(part: Part) -> np.ndarray:
    """(2, dim), over all the vectors that the part's space holds."""
    if part.stored is None:
        return np.full((part.random_dim, 2), [MEAN, VARIANCE]).T
    slots = part.stored.live_slots()
    first = part_vectors(part, slots[:1])[0]  # Summed about this, a constant dimension's variance is exactly 0.
    sums, squares = np.zeros((2, len(first)))
    for start in range(0, len(slots), BLOCK_ROWS):
        block = part_vectors(part, slots[start : start + BLOCK_ROWS]) - first
        sums += block.sum(0, np.float64)
        squares += np.einsum("ij,ij->j", block, block, dtype=np.float64)
    shift = sums / len(slots)
    return np.array([first + shift, squares / len(slots) - shift**2])
