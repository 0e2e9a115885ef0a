"""Spearman's correlation of two columns, with its uncertainty where rows are related."""

from dataclasses import dataclass

import numpy as np

from ..solvers.metrics import spearman_influence
from . import jackknife
from .estimates import Estimate
from .jackknife import Links

LEAST_GROUPS = 5


@dataclass(frozen=True)
class Correlation:
    """`contributions`, (rows,), has rho plus each row's influence on it, and NaN for a row that does not count."""

    contributions: np.ndarray
    links: Links

    @classmethod
    def of(cls, a: np.ndarray, b: np.ndarray, links: Links) -> "Correlation":
        """Both are (rows,). A row with a NaN is left out."""
        defined = ~np.isnan(a + b)
        contributions = np.full(len(a), np.nan)
        if defined.any():
            rho, influences = spearman_influence(a[defined, None], b[defined, None])
            contributions[defined] = rho + influences[:, 0]
        return cls(contributions, links)

    def less(self, other: "Correlation") -> "Correlation":
        return Correlation(self.contributions - other.contributions, self.links)

    def estimate(self) -> Estimate:
        found = jackknife.mean(self.contributions, self.links)
        groups = float(found.freedom) + 1
        return found.inflated(groups / (groups - 3) if groups >= LEAST_GROUPS else np.nan)  # Fisher's n - 3
