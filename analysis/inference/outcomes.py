"""Whether an item's AP says anything about its class.

The probe and the top features are fitted on the same labels, so items that are predicted to be positive have a
higher AP even if the labels are noise. Only items with the same prediction can be compared, or the two true classes.
"""

from dataclasses import dataclass

import numpy as np

from . import jackknife
from .estimates import Estimate
from .jackknife import Links

# A ranking flips where a fit would only shift, so folds depend on each other more than a map's do: ten of them raise
# the variance up to 2.4 times, not twice.
RANKING_INFLATION = 1.5


@dataclass(frozen=True)
class Outcomes:
    """The tested items of all tasks. The arrays are (items,)."""

    task: np.ndarray  # from 0
    is_positive: np.ndarray
    is_called_positive: np.ndarray
    ap: np.ndarray
    links: Links
    inflation: float  # of a variance, by the folds. NaN forbids tests.

    def differences(self) -> dict[str, tuple[int, Estimate]]:
        """Under the names of two kinds of item: their number, and the AP of the first less that of the second."""
        among = {
            "positive, negative": np.ones(len(self.ap), bool),
            "TP, FP": self.is_called_positive,
            "FN, TN": ~self.is_called_positive,
        }
        return {name: (int(rows.sum()), self._within_tasks(rows)) for name, rows in among.items()}

    def _within_tasks(self, rows: np.ndarray) -> Estimate:
        """The slope of AP on the class, with an intercept for each task."""
        task = np.unique(self.task[rows], return_inverse=True)[1]

        def centred(values: np.ndarray) -> np.ndarray:
            return values[rows] - (np.bincount(task, values[rows]) / np.bincount(task))[task]

        label = centred(self.is_positive)
        found = jackknife.ratio(label * centred(self.ap), label**2, [codes[rows] for codes in self.links])
        return found.inflated(self.inflation * RANKING_INFLATION)
