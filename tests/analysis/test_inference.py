"""The jackknife against plain loops, and a quick part of `make calibration`."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from calibration import on_a_store, on_arrays
from calibration.judging import LEAST_COVERAGE, Cell, Interval, P, judge
from lexstore.analysis.inference import jackknife
from lexstore.analysis.inference.estimates import Estimate

CELLS = {f"{cell.rows} {cell.plan}".strip(): cell for cell in (*on_arrays.cells(), *on_a_store.cells())}


@given(st.lists(st.integers(2, 9), min_size=3, max_size=20), st.integers(0, 99))
def test_the_variance_is_that_of_leaving_out_each_group(sizes, seed):
    groups = np.random.default_rng(seed).permutation(np.repeat(np.arange(len(sizes)), sizes))
    values = np.random.default_rng(seed).normal(size=len(groups))
    is_first = np.isin(np.arange(len(groups)), np.unique(groups, return_index=True)[1])
    for found, statistic in (
        (jackknife.mean(values, [groups]), lambda rows: values[rows].mean()),
        (
            jackknife.difference(values, is_first, [groups]),
            lambda rows: values[rows & is_first].mean() - values[rows & ~is_first].mean(),
        ),
    ):
        shifts = [statistic(groups != group) - statistic(groups >= 0) for group in range(len(sizes))]
        assert found.value == pytest.approx(statistic(groups >= 0))
        assert found.variance == pytest.approx(np.square(shifts).sum() * (1 - 1 / len(sizes)))


@pytest.mark.parametrize("hits", [0, 1, 20, 50])
def test_a_shares_interval_is_wilsons_and_has_width_when_all_rows_agree(hits):
    share = np.array(hits / 50)
    found = Estimate(share, share * (1 - share) / 50, 1e9).share_interval(50, 50)
    assert found == pytest.approx(stats.binomtest(hits, 50).proportion_ci(method="wilson"))


def test_the_judge_fails_narrow_intervals_wide_ones_and_false_alarms():
    def simulate(rng):
        z = rng.standard_normal()
        intervals = {name: Interval(z, z - half, z + half, True) for name, half in (("a", 1), ("b", 2.1), ("c", 4))}
        return intervals | {"eager": P(rng.random() / 3), "blind": P(rng.random(), is_planted=True), "mute": P(np.nan)}

    assert [each.passes for each in judge(Cell("", "", simulate), range(400))] == [False, True, *[False] * 4]


@pytest.mark.parametrize(
    ("name", "repeats"),
    [
        ("map: grouped, signal none 10 folds", 60),
        ("map: skewed, signal strong one split", 100),
        ("probe: skewed, signal none 10 folds", 100),
        ("contrast: skewed, ridge", 60),
        ("similarity: all pairs of 20 words", 400),
        ("the function behind `similarity`", 200),
    ],
)
def test_a_quick_part_of_the_calibration(name, repeats):
    """So few repeats can only show that a figure is far off, so each may miss its limit by two standard errors."""
    slack = 2 * np.sqrt(LEAST_COVERAGE * (1 - LEAST_COVERAGE) / repeats)
    for verdict in judge(CELLS[name], range(repeats)):
        wrong = {"coverage": 1 - verdict.share, "false alarms": verdict.share, "power": 0.85 - verdict.share}
        assert wrong[verdict.kind] <= 0.08 + slack, verdict
        assert not verdict.width > 2, verdict
