"""Clusters of vectors by cosine, and how many there are. Matrices are (rows, dim)."""

import warnings
from dataclasses import dataclass

import numpy as np

from ...query.scaling import unit_rows

MOST_CHOSEN = 12
TESTED_ROWS = 200  # the sample that decides between one cluster and several
CHOOSING_ROWS = 2_000  # the sample that decides how many, and gives the silhouette
ROTATIONS = 39  # The rows must be more clustered than all of these, which one cloud is in 1 run of 40.
STARTS, TRIAL_STARTS = 10, 3


@dataclass(frozen=True)
class Clusters:
    of_row: np.ndarray  # from 0, the largest first
    centrality: np.ndarray  # each row's cosine with the mean of its cluster
    silhouette: float  # NaN for one cluster

    @property
    def count(self) -> int:
        return int(self.of_row.max()) + 1

    def most_central(self) -> list[int]:
        """A row of each cluster."""
        return [int(np.where(self.of_row == each, self.centrality, -2).argmax()) for each in range(self.count)]


def find_clusters(x: np.ndarray, count: int | None, seed: int) -> Clusters:
    """By k-means on unit vectors. Without a `count`, it is 1 or else the one with the best silhouette."""
    rng = np.random.default_rng(seed)
    sample = np.sort(rng.permutation(len(x))[:CHOOSING_ROWS])
    if count != 1:
        distinct = x[sample[_first_of_each_direction(x[sample])]]
        most = len(distinct) if len(sample) == len(x) else len(x)
        count = _chosen_count(distinct, rng, seed) if count is None else min(count, most)
    directions = unit_rows(x)
    of_row = _k_means(_in_own_span(directions), count, seed, STARTS)
    centrality = np.empty(len(x))
    for each in range(of_row.max() + 1):
        members = directions[of_row == each]
        centrality[of_row == each] = members @ unit_rows(members.mean(0, keepdims=True))[0]
    return Clusters(of_row, centrality, _silhouette(_cosine_distances(directions[sample]), of_row[sample]))


def _chosen_count(distinct: np.ndarray, rng: np.random.Generator, seed: int) -> int:
    if not is_clustered(distinct[rng.permutation(len(distinct))[:TESTED_ROWS]], rng):
        return 1
    directions = _in_own_span(unit_rows(distinct))
    distances = _cosine_distances(directions)
    counts = range(2, min(MOST_CHOSEN, len(distinct) // 2) + 1)
    return max(counts, key=lambda count: _silhouette(distances, _k_means(directions, count, seed, TRIAL_STARTS)))


def is_clustered(x: np.ndarray, rng: np.random.Generator) -> bool:
    """Whether distinct rows fall into clusters, both as they are and at a length of 1.

    Either alone can be fooled. Rows of one direction and many lengths seem clustered as they are, and scaling
    pushes a stretched cloud around the origin toward two poles.
    """
    if len(x) < 4:
        return False
    rank = min(len(x) - 1, x.shape[1])
    rotations = [_random_scores(len(x), rank, rng) for _ in range(ROTATIONS)]
    return _beats_random_clouds(x, rotations) and _beats_random_clouds(unit_rows(x), rotations)


def _beats_random_clouds(x: np.ndarray, rotations: list[np.ndarray]) -> bool:
    """Whether the rows fall into clusters more than one cloud would, however stretched.

    Such clouds are drawn with just the mean and covariance of `x`, by rotating its rows (Langsrud 2005). Each is
    measured as in the gap statistic (Tibshirani et al. 2001), at the number of clusters that suits it best. Only
    a row's direction from the mean counts, so that a few outliers do not pass for a cluster.
    """
    x = _in_own_span(x - x.mean(0, np.float64))
    spreads = np.linalg.svd(x, compute_uv=False)  # along the principal axes
    clouds = [x, *(scores * spreads[: scores.shape[1]] for scores in rotations)]
    left = np.log([_share_left(unit_rows(cloud)) for cloud in clouds])  # (clouds, numbers of clusters)
    gaps = ((left.mean(0) - left) / np.maximum(left.std(0), 1e-12)).max(1)
    return bool(gaps[0] > gaps[1:].max())


def _random_scores(rows: int, rank: int, rng: np.random.Generator) -> np.ndarray:
    """(rows, rank): orthonormal columns with a mean of 0, drawn evenly from all such."""
    noise = rng.standard_normal((rows, rank))
    basis, triangle = np.linalg.qr(noise - noise.mean(0))
    return basis * np.sign(triangle.diagonal())


def _share_left(directions: np.ndarray) -> np.ndarray:
    """The share of the variance that stays within 2, 3 and more of Ward's clusters."""
    from scipy.cluster.hierarchy import ward
    from scipy.spatial.distance import squareform

    distances = np.sqrt(2 * _cosine_distances(directions))
    within = np.cumsum(ward(squareform(distances, checks=False))[:, 2] ** 2)[::-1]  # for 1, 2 and more clusters
    return np.maximum(within[1 : min(MOST_CHOSEN, len(directions) // 2)] / (within[0] or 1), 1e-12)


def _first_of_each_direction(x: np.ndarray) -> np.ndarray:
    """The rows that repeat no earlier one. Tokens of one word in a type space would pass for a perfect cluster."""
    return np.flatnonzero(~np.tril(_cosine_distances(unit_rows(x.astype(np.float64))) < 1e-9, -1).any(1))


def _in_own_span(x: np.ndarray) -> np.ndarray:
    """The same lengths and angles, in no more dimensions than there are rows."""
    return x if len(x) >= x.shape[1] else np.transpose(np.linalg.qr(x.T, mode="r"))


def _cosine_distances(directions: np.ndarray) -> np.ndarray:
    distances = np.maximum(1 - directions @ directions.T, 0)
    np.fill_diagonal(distances, 0)
    return distances


def _k_means(directions: np.ndarray, count: int, seed: int, starts: int) -> np.ndarray:
    """Each row's cluster, numbered by size. Where rows repeat there may be fewer than `count`."""
    if count == 1:
        return np.zeros(len(directions), np.int64)
    from sklearn.cluster import KMeans
    from sklearn.exceptions import ConvergenceWarning

    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        found = KMeans(count, n_init=starts, random_state=seed).fit_predict(directions)  # pyright: ignore[reportArgumentType]
    return np.argsort(np.argsort(-np.bincount(found), kind="stable"))[found]


def _silhouette(distances: np.ndarray, of_row: np.ndarray) -> float:
    if not 1 < len(np.unique(of_row)) < len(of_row):
        return np.nan
    from sklearn.metrics import silhouette_score

    return float(silhouette_score(distances, of_row, metric="precomputed"))
