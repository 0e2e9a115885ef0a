"""Repeating a simulated study, and judging its intervals and p-values."""

from collections.abc import Callable
from dataclasses import dataclass
from zlib import crc32

import numpy as np

LEAST_COVERAGE = 0.92
MOST_WIDTH = 1.6
MOST_FALSE_ALARMS = 0.075
LEAST_POWER = 0.8


@dataclass(frozen=True)
class Interval:
    """It should cover the mean of `value` over all repeats, unless the `truth` is known."""

    value: float
    low: float
    high: float
    must_be_narrow: bool = False
    truth: float | None = None


@dataclass(frozen=True)
class P:
    p: float
    is_planted: bool = False  # whether there is an effect to find


Figures = dict[str, Interval | P]


@dataclass(frozen=True)
class Cell:
    rows: str  # what kind of rows are simulated
    plan: str  # of folds, if there are any
    simulate: Callable[[np.random.Generator], Figures]


@dataclass(frozen=True)
class Verdict:
    figure: str
    kind: str  # coverage, false alarms or power
    share: float  # of the repeats. NaN, which fails, if most gave no interval or p.
    width: float = np.nan  # the mean width, over that of the middle 95% of the estimates

    @property
    def passes(self) -> bool:
        if self.kind == "coverage":
            return self.share >= LEAST_COVERAGE and not self.width > MOST_WIDTH
        return self.share <= MOST_FALSE_ALARMS if self.kind == "false alarms" else self.share >= LEAST_POWER

    def __str__(self) -> str:
        if np.isnan(self.share):
            return "none given"
        return f"{self.share:.1%}" + ("" if np.isnan(self.width) else f", {self.width:.2f}x")


def judge(cell: Cell, repeats: range) -> list[Verdict]:
    """Each repeat's seed follows from the cell's names and its own number."""
    name = crc32(f"{cell.rows} {cell.plan}".encode())
    runs = [cell.simulate(np.random.default_rng([name, repeat])) for repeat in repeats]
    return [_verdict(figure, [run[figure] for run in runs]) for figure in runs[0]]


def _verdict(figure: str, found: list) -> Verdict:
    first = found[0]
    if isinstance(first, P):
        p = np.array([each.p for each in found], float)
        share = np.nan if np.isnan(p).mean() > 0.5 else float(np.mean(p[~np.isnan(p)] < 0.05))
        return Verdict(figure, "power" if first.is_planted else "false alarms", share)
    values, lows, highs = np.array([(each.value, each.low, each.high) for each in found], float).T
    given = ~np.isnan(lows)
    if given.mean() < 0.5:
        return Verdict(figure, "coverage", np.nan)
    truth = np.nanmean(values) if first.truth is None else first.truth
    coverage = float(np.mean((lows[given] <= truth) & (truth <= highs[given])))
    if not first.must_be_narrow:
        return Verdict(figure, "coverage", coverage)
    return Verdict(figure, "coverage", coverage, np.nanmean(highs - lows) / np.ptp(np.percentile(values, [2.5, 97.5])))
