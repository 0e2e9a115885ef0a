"""How well predictions match gold ratings. Matrices are (rows, features), without NaN.

A value that is undefined, such as a correlation with a constant, is NaN; `defined_mean` leaves those out.
"""

import numpy as np

from ...query.scaling import unit_rows
from .parallel import CACHED_CELLS, blocks, each

TIED_COSINE = 1e-12  # closer than this, two cosines differ only by rounding
RETRIEVED_AT_ONCE, TILE_ROWS = 2_048, 256  # so that their cosines are counted while in the cache


def defined_mean(values: np.ndarray, axis: int | None = None) -> np.ndarray:
    """The mean of the values that are not NaN, and NaN, with no warning, if there are none."""
    return _ratio(np.nansum(values, axis), np.count_nonzero(~np.isnan(values), axis))


def mse(predicted: np.ndarray, gold: np.ndarray) -> np.ndarray:
    """The mean squared error of each feature, (features,)."""
    return np.square(predicted - gold).mean(0)


def explained_variance(predicted: np.ndarray, gold: np.ndarray) -> np.ndarray:
    """One less the errors' variance over the gold's, for each feature, (features,)."""
    return 1 - _ratio((predicted - gold).var(0), (gold - gold[:1]).var(0))


def explained_variance_influence(predicted: np.ndarray, gold: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """`explained_variance`, (features,), and each row's influence on it, (rows, features)."""
    explained = explained_variance(predicted, gold)
    errors, spread = (np.square(each - each.mean(0)) for each in (predicted - gold, gold))
    return explained, _ratio((1 - explained) * spread - errors, spread.mean(0))


def row_spearman(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """Spearman's correlation across each row, (rows,). Ties get their average rank."""
    rho = np.empty(len(a))

    def correlate(block: slice) -> None:
        u, v = _Order(a[block]).ranks(), _Order(b[block]).ranks()
        rho[block] = _ratio(np.vecdot(u, v), np.sqrt(np.vecdot(u, u) * np.vecdot(v, v)))

    each(correlate, blocks(len(a), a.shape[1], CACHED_CELLS))
    return rho


def column_spearman(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """Spearman's correlation down each column, (features,): `feature_rho_pooled` before its mean."""
    return row_spearman(a.T, b.T)


def centered_row_spearman(predicted: np.ndarray, gold: np.ndarray, baseline: np.ndarray | None = None) -> np.ndarray:
    """`row_spearman` after taking each feature's gold mean from both sides, (rows,).

    With `baseline`, (rows, features), that is taken from the predictions instead.
    """
    mean = gold.mean(0)
    origin = np.broadcast_to(mean if baseline is None else baseline, gold.shape)
    parts = blocks(len(gold), gold.shape[1])
    return np.concatenate([row_spearman(predicted[part] - origin[part], gold[part] - mean) for part in parts])


def pearson_influence(a: np.ndarray, b: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Pearson's correlation down each column, (features,), and each row's influence on it, (rows, features)."""
    u, v = (_ratio(each - each.mean(0), (each - each[:1]).std(0)) for each in (a, b))
    r = (u * v).mean(0)
    return r, u * v - r * (u * u + v * v) / 2


def balanced_accuracy(predicted: np.ndarray, gold: np.ndarray) -> float:
    """The mean, over the classes in `gold`, of the share of their rows that are predicted. Both are (rows,)."""
    return float(defined_mean(_ratio(np.bincount(gold, predicted == gold), np.bincount(gold))))


def area_under_curve(evidence: np.ndarray, is_positive: np.ndarray) -> float:
    """The chance that a positive row has more evidence than a negative one. A tie counts half. Both are (rows,)."""
    pairs = is_positive.sum() * (~is_positive).sum()
    return 0.5 + float(_ratio(_Order(evidence[None]).ranks()[0, is_positive].sum(), pairs))


def training_means(y: np.ndarray, fold: np.ndarray) -> np.ndarray:
    """For each row the mean of its fold's training rows, (rows, features), and NaN for fold -1.

    It is the baseline prediction, and `feature_rho` correlates the predictions less it with the gold.
    """
    sums = np.stack([np.bincount(fold + 1, column) for column in y.T], axis=1)
    means = _ratio(sums.sum(0) - sums, len(y) - np.bincount(fold + 1)[:, None])
    means[0] = np.nan
    return means[fold + 1]


def retrieval_ranks(predicted: np.ndarray, gold: np.ndarray, top: int | None = None) -> np.ndarray:
    """Rank of each row's own gold vector among all of them, by cosine with its prediction, from 1.

    A tie shares the better rank. A prediction of all zeros points nowhere, and ranks last.
    With `top`, every rank past it is given as `top + 1`, which spares most comparisons among many rows.
    """
    predicted = unit_rows(np.asarray(predicted, np.float64))
    gold = unit_rows(np.asarray(gold, np.float64))
    top = top or len(gold)
    own = np.vecdot(predicted, gold)[:, None] + TIED_COSINE
    ranks = np.where(predicted.any(1), 1, len(gold))
    rough_gold = gold.astype(np.float32)
    most_rounding = np.finfo(np.float32).eps * (gold.shape[1] + 2)  # of a cosine in single precision
    bar = (own[:, 0] - most_rounding).astype(np.float32)

    def count_nearer(block: slice) -> None:
        """Single precision finds the rows that may have a nearer vector in a tile, and double precision counts."""
        rows = np.arange(*block.indices(len(gold)))
        rough = predicted[rows].astype(np.float32)
        for tile in blocks(len(gold), 1, TILE_ROWS):
            is_open = ranks[rows] <= top
            if not is_open.all():
                rows, rough = rows[is_open], rough[is_open]
            in_doubt = rows[(rough_gold[tile] @ rough.T).max(0) > bar[rows]]
            ranks[in_doubt] += np.count_nonzero(predicted[in_doubt] @ gold[tile].T > own[in_doubt], axis=1)

    each(count_nearer, blocks(len(gold), 1, RETRIEVED_AT_ONCE))
    return np.minimum(ranks, top + 1)


def average_precision(predicted: np.ndarray, gold: np.ndarray) -> np.ndarray:
    """Each row's average precision, (rows,), where a feature with gold above 0 is relevant.

    Tied predictions are retrieved together, as in scikit-learn. A row with nothing relevant is NaN.
    """
    precision = np.empty(len(gold))
    for block in blocks(len(gold), gold.shape[1], CACHED_CELLS):
        order = _Order(-predicted[block])
        relevant = order.sort(gold[block] > 0)
        found = np.take_along_axis(relevant.cumsum(1), order.last, 1)
        precision[block] = _ratio((relevant * found / (order.last + 1)).sum(1), relevant.sum(1))
    return precision


def spearman_influence(a: np.ndarray, b: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """`column_spearman`, (features,), and each row's influence on it, (rows, features).

    Under weights on the rows, rho moves by about the weighted mean of the influences.
    """
    rows, features = a.shape
    rho, influence = np.empty(features), np.empty((features, rows))
    for block in blocks(features, rows, CACHED_CELLS):
        first, second = _Order(a.T[block]), _Order(b.T[block])
        u, v = first.ranks() / rows, second.ranks() / rows
        uu, vv, uv = ((p * q).mean(1, keepdims=True) for p, q in ((u, u), (v, v), (u, v)))
        # More weight on a row adds its own product, and raises the rank of every row above it.
        d_uv = u * v + (first.sum_above(v) + second.sum_above(u)) / rows
        d_uu, d_vv = u * u + 2 * first.sum_above(u) / rows, v * v + 2 * second.sum_above(v) / rows
        influence[block] = _ratio(d_uv - uv / 2 * (_ratio(d_uu, uu) + _ratio(d_vv, vv)), np.sqrt(uu * vv))
        rho[block] = _ratio(uv, np.sqrt(uu * vv))[:, 0]
    influence -= influence.mean(1, keepdims=True)
    return rho, influence.T


class _Order:
    """Each row's sorted order, with the `first` and `last` sorted position of every value's run of ties."""

    def __init__(self, a: np.ndarray) -> None:
        a = np.ascontiguousarray(a)
        positions = np.arange(a.shape[1])
        self.cells = a.argsort(1) + np.arange(len(a))[:, None] * a.shape[1]
        ordered = self.sort(a)
        starts = np.ones(a.shape, bool)
        starts[:, 1:] = ordered[:, 1:] != ordered[:, :-1]
        self.first = self.last = np.broadcast_to(positions, a.shape)
        if not starts.all():
            runs = np.diff(np.flatnonzero(starts), append=a.size)
            self.first = np.repeat(self.first[starts], runs).reshape(a.shape)
            self.last = self.first + np.repeat(runs - 1, runs).reshape(a.shape)

    def sort(self, values: np.ndarray) -> np.ndarray:
        return values.take(self.cells)

    def unsort(self, ordered: np.ndarray) -> np.ndarray:
        values = np.empty(ordered.size)
        values[self.cells] = ordered
        return values.reshape(ordered.shape)

    def ranks(self) -> np.ndarray:
        """Average ranks, less their mean."""
        return self.unsort((self.first + self.last - (self.cells.shape[1] - 1)) / 2)

    def sum_above(self, values: np.ndarray) -> np.ndarray:
        """For each cell, the sum of `values` where its row is larger, and half of it where it is tied."""
        sums = np.pad(self.sort(values).cumsum(1), ((0, 0), (1, 0)))
        below = np.take_along_axis(sums, self.first, 1) + np.take_along_axis(sums, self.last + 1, 1)
        return self.unsort(sums[:, -1:] - below / 2)


def _ratio(top: np.ndarray, bottom: np.ndarray | int) -> np.ndarray:
    return top / np.where(bottom > 0, bottom, np.nan)
