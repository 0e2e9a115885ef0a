"""Rank tests, as in Chersoni et al. They take rows as independent and a map as exact, so only the studies run them."""

from collections.abc import Sequence
from typing import Any

import numpy as np


def rank_test(samples: Sequence[np.ndarray], *, paired: bool = False) -> tuple[np.ndarray, np.ndarray]:
    """Statistic and two-sided p for each column of some (rows, columns) samples.

    Two samples get Mann-Whitney's test, or Wilcoxon's if they are `paired`; more get Kruskal-Wallis.
    """
    from scipy import stats

    test: Any
    if paired:
        test = stats.wilcoxon
        varied = (samples[0] != samples[1]).any(0)
    else:
        test = stats.mannwhitneyu if len(samples) == 2 else stats.kruskal
        varied = np.ptp(np.vstack(samples), axis=0) > 0
    results = np.full((2, len(varied)), np.nan)
    for column in np.flatnonzero(varied):  # one at a time, since ties in one column change SciPy's method for all
        results[:, column] = test(*(sample[:, column] for sample in samples))
    return results[0], results[1]


def spearman_test(a: np.ndarray, b: np.ndarray) -> tuple[float, float]:
    from scipy import stats

    defined = ~np.isnan(a + b)
    if defined.sum() < 3 or not np.ptp(a[defined]) or not np.ptp(b[defined]):
        return np.nan, np.nan
    rho, p = np.asarray(stats.spearmanr(a[defined], b[defined]))
    return rho, p
