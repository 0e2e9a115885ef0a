"""`similarity --against`, `rsa` and `cluster`, simulated on arrays."""

from collections.abc import Iterator
from functools import partial
from itertools import product

import numpy as np

from lexstore.analysis.geometry.clusters import is_clustered
from lexstore.analysis.geometry.pairs import Pairs, sums_by_row
from lexstore.analysis.inference import pair_scores
from lexstore.analysis.inference.correlations import Correlation
from lexstore.analysis.representations import METHODS

from .designs import LAYOUTS, SIGNALS, Design
from .judging import Cell, Figures, Interval, P


def cells() -> Iterator[Cell]:
    for layout, signal, rows in product(LAYOUTS, SIGNALS, (60, 200)):
        design = Design(layout, signal, rows)
        yield Cell(f"against: {rows} rows, {layout}, signal {signal}", "", partial(of_rated_pairs, design))
        yield Cell(f"rsa: {rows} rows, {layout}, signal {signal}", "", partial(of_rsa, design))
    yield Cell("against: all pairs of 20 words", "", of_crossed_pairs)
    for rows, dim in ((20, 100), (60, 10)):
        yield Cell(f"cluster: {rows} rows of {dim} dimensions", "", partial(of_cluster, rows, dim))


def of_rated_pairs(design: Design, rng: np.random.Generator) -> Figures:
    """A rating, and the cosines of two spaces that are equally good."""
    cause, *noises = design.noise(rng, 4).T
    share = SIGNALS[design.signal]
    rating, cosine, other = (np.sqrt(share) * cause + np.sqrt(1 - share) * noise for noise in noises)
    return _correlation_figures(rating.round(), cosine, other, [design.groups()])


def of_crossed_pairs(rng: np.random.Generator) -> Figures:
    """Each word has a level of its own in the ratings, and another in each space."""
    first, second = np.triu_indices(20, 1)
    levels = rng.standard_normal((3, 20))
    return _correlation_figures(
        *(levels[:, first] + levels[:, second] + rng.standard_normal((3, 190))), [first, second]
    )


def _correlation_figures(rating: np.ndarray, cosine: np.ndarray, other: np.ndarray, links: list[np.ndarray]) -> Figures:
    own, equal = (Correlation.of(each, rating, links) for each in (cosine, other))
    found = own.estimate()
    return {
        "`similarity --against`": Interval(float(found.value), *map(float, found.correlation_interval())),
        "`similarity --compare`, equal spaces": P(float(own.less(equal).estimate().p())),
    }


def of_rsa(design: Design, rng: np.random.Generator) -> Figures:
    """Without a signal, the truth is 0, though related rows are alike on both sides."""
    x, _, y = design.draw(rng)
    groups, figures = design.groups(), {}
    for method, prepare in METHODS.items():
        sums = [sums_by_row(prepare(x, p), prepare(y, p), p) for p in (Pairs.all_of(len(x)), Pairs(groups))]
        score = float(pair_scores.score_of(sums[0].sum(0)))
        cells = pair_scores.judged(sums[1], groups, score)
        truth = 0 if design.signal == "none" else None
        figures[f"`rsa --method {method}`"] = Interval(
            cells["score_adjusted"], cells["ci_low"], cells["ci_high"], truth=truth
        )
        if design.signal == "none":
            figures[f"`rsa --method {method}`, unrelated ratings"] = P(cells["p_uncorrected"])
        elif design.rows == 200:
            figures[f"`rsa --method {method}`, ratings that follow"] = P(cells["p_uncorrected"], is_planted=True)
    return figures


def of_cluster(rows: int, dim: int, rng: np.random.Generator) -> Figures:
    """A cloud far from the origin and stretched along a few directions, and the same with a third of it moved."""
    cloud = 3 + rng.standard_normal((rows, dim)) / np.sqrt(np.arange(1, dim + 1))
    moved = cloud.copy()
    moved[: rows // 3, -1] += 6
    heavy = 3 + (cloud - 3) / np.sqrt(rng.chisquare(5, (rows, 1)) / 5)
    return {
        "`cluster`, one stretched cloud": P(0 if is_clustered(cloud, rng) else 1),
        "`cluster`, one cloud with heavy tails": P(0 if is_clustered(heavy, rng) else 1),
        "`cluster`, two clouds": P(0 if is_clustered(moved, rng) else 1, is_planted=True),
    }
