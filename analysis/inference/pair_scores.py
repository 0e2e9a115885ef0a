"""The uncertainty of a score over all pairs of rows. Pairs share their rows, so it is groups of rows that count."""

import numpy as np

from . import jackknife
from .estimates import Estimate

LEAST_GROUPS = 10


def can_be_judged(sizes: np.ndarray) -> bool:
    """Whether groups of these sizes are enough for an interval."""
    return len(sizes) >= LEAST_GROUPS and jackknife.effective_count(sizes) >= LEAST_GROUPS / 2


def score_of(sums: np.ndarray) -> np.ndarray:
    """The cosine, from (..., 3) sums of ab, aa and bb."""
    ab, aa, bb = np.moveaxis(sums, -1, 0)
    return (ab / np.sqrt(np.where(aa * bb > 0, aa * bb, np.nan))).clip(-1, 1)


def estimate(sums_by_row: np.ndarray, groups: np.ndarray, kinds: int = 1) -> Estimate:
    """The jackknife that leaves out each group with all its pairs. No pair may lie within a group.

    If pairs were centred within several `kinds` of row, each kind has used up one row, as a mean does.
    """
    total = sums_by_row.sum(0) / 2
    without_each = score_of(total - jackknife.group_sums(sums_by_row, groups))
    free_rows = len(groups) - kinds
    variance = without_each.var() * (len(without_each) - 1) * (len(groups) - 1) / free_rows
    return Estimate(score_of(total), variance, min(jackknife.freedom_of(np.bincount(groups)), free_rows))


def judged(sums_by_row: np.ndarray, groups: np.ndarray, score: float, kinds: int = 1) -> dict[str, float]:
    """The cells of a test on adjusted pairs. The interval also reaches `score`, which is that of the plain ones."""
    found = estimate(sums_by_row, groups, kinds)
    low, high = found.correlation_interval()
    cells = {"score_adjusted": found.value, "ci_low": np.minimum(low, score), "ci_high": np.maximum(high, score)}
    cells |= {"p": np.nan, "p_uncorrected": found.p()}  # `p` is left for `correct_p_values`
    return {name: float(value) for name, value in cells.items()}
