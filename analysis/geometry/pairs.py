"""A value for every pair of rows, prepared so that RSA's score is the cosine of two such sets of values.

The pairs (i, j) with j < i are held in strips: a strip has some rows i, and the columns j up to its last row.
A cell that is no pair, or a pair that is left out, holds 0.
"""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ...query.scaling import unit_rows
from ...query.sort_keys import INDEX_BITS, LAST_INDEX, indexes_of, sort_keys
from ..inference.jackknife import group_sums

STRIP_ROWS = 256
RANKED_AT_ONCE = 1 << 16

Strips = Iterable[np.ndarray]


@dataclass(frozen=True)
class Pairs:
    """The pairs of rows that are in different `groups`, (rows,), which count from 0."""

    groups: np.ndarray

    @classmethod
    def all_of(cls, rows: int) -> "Pairs":
        return cls(np.arange(rows))

    @cached_property
    def sizes(self) -> np.ndarray:
        return np.bincount(self.groups)

    @property
    def count(self) -> int:
        return int(len(self.groups) ** 2 - np.square(self.sizes).sum()) // 2

    @property
    def bounds(self) -> list[tuple[int, int]]:
        """The first row of each strip, and the row after its last."""
        rows = len(self.groups)
        return [(start, min(start + STRIP_ROWS, rows)) for start in range(0, rows, STRIP_ROWS)]

    def mask(self, start: int, stop: int) -> np.ndarray:
        """The cells of a strip that count."""
        counts = np.tri(stop - start, stop, start - 1, bool)
        if len(self.sizes) < len(self.groups):
            counts &= self.groups[start:stop, None] != self.groups[:stop]
        return counts


def ranked_distances(x: np.ndarray, pairs: Pairs) -> Strips:
    """The ranks of the cosine distances of (rows, dim), less their mean. Ties get their average rank."""
    distances = _distances(x)
    shapes = [(stop - start, stop) for start, stop in pairs.bounds]
    offsets = np.cumsum([0, *(rows * columns for rows, columns in shapes)])
    keys, filled = np.empty(pairs.count, np.uint64), 0
    for (start, stop), offset in zip(pairs.bounds, offsets, strict=False):
        cells = np.flatnonzero(pairs.mask(start, stop))
        keys[filled : filled + len(cells)] = sort_keys(distances(start, stop).take(cells), offset + cells)
        filled += len(cells)
    keys.sort()
    ranks = np.zeros(offsets[-1], np.float32)
    for first, block in _blocks_of_whole_ties(keys):
        ranks[indexes_of(block)] = (first + _average_ranks(block >> INDEX_BITS)) / len(keys) - 0.5
    return [part.reshape(shape) for part, shape in zip(np.split(ranks, offsets[1:-1]), shapes, strict=True)]


def _distances(x: np.ndarray) -> Callable[[int, int], np.ndarray]:
    """A function from a strip's bounds to its distances, from 0 to 2. In double precision, so that ties stay ties."""
    x = x.astype(np.float64)
    if x.shape[1] == 1:  # Every cosine would be 1 or -1, so the difference takes its place.
        x = x / (np.ptp(x) or 1)
        return lambda start, stop: np.abs(x[start:stop] - x[:stop].T)
    x = unit_rows(x)
    return lambda start, stop: 1 - x[start:stop] @ x[:stop].T


def _blocks_of_whole_ties(keys: np.ndarray) -> Iterator[tuple[int, np.ndarray]]:
    """Sorted keys in blocks, each with its first position. Keys of the same distance stay in one block."""
    first = 0
    while first < len(keys):
        last_key = keys[min(first + RANKED_AT_ONCE, len(keys)) - 1]
        stop = int(np.searchsorted(keys, last_key | LAST_INDEX, "right"))
        yield first, keys[first:stop]
        first = stop


def _average_ranks(ordered: np.ndarray) -> np.ndarray:
    """From 0.5, so that their mean is half their number."""
    bounds = np.flatnonzero(np.concatenate([[True], ordered[1:] != ordered[:-1], [True]]))
    return np.repeat((bounds[:-1] + bounds[1:]) / 2, np.diff(bounds))


def centred_products(x: np.ndarray, pairs: Pairs) -> Strips:
    """The products of the rows of (rows, dim), less what each row's own level explains.

    Over all pairs that is the U-centring of Székely and Rizzo (2014), which makes linear CKA unbiased.
    """
    x = x - x[0]  # so that equal rows give exactly 0
    x -= x.mean(0)
    x = (x / (np.abs(x).max() or 1)).astype(np.float32, copy=False)
    level = _levels(x, pairs).astype(np.float32)
    return (_products(x, level, start, stop, pairs) for start, stop in pairs.bounds)


def _products(x: np.ndarray, level: np.ndarray, start: int, stop: int, pairs: Pairs) -> np.ndarray:
    products = x[start:stop] @ x[:stop].T
    products -= level[start:stop, None]
    products -= level[:stop]
    products *= pairs.mask(start, stop)
    return products


def _levels(x: np.ndarray, pairs: Pairs) -> np.ndarray:
    """The u, (rows,), for which `u[i] + u[j]` best fits the products of the pairs. No group may have half the rows.

    With r a row's sum of products, n the rows, and U and m the sum of u and the rows of its group, the normal
    equations are `(n - m) u + (total - U) = r`. Summed over a group they give U, and over all groups the total.
    """
    rows, sizes, groups = len(x), pairs.sizes, pairs.groups
    own_group = x if len(sizes) == rows else group_sums(x, groups)[groups]
    row_sums = (x @ x.sum(0) - np.vecdot(x, own_group)).astype(np.float64)
    of_group, spare = np.bincount(groups, row_sums), rows - 2 * sizes
    total = (of_group / spare).sum() / (1 + (sizes / spare).sum())
    group_levels = (of_group - sizes * total) / spare
    return (row_sums - total + group_levels[groups]) / (rows - sizes[groups])


def within_kinds(strips: Strips, pairs: Pairs, kind: np.ndarray) -> Strips:
    """Each pair's value, less the mean of the pairs whose rows are of the same two kinds. `kind` is (rows,), from 0."""
    strips, is_of_kind = list(strips), np.eye(kind.max() + 1, dtype=np.float32)[kind]
    sums, counts = np.zeros((2, kind.max() + 1, kind.max() + 1))
    for (start, stop), strip in zip(pairs.bounds, strips, strict=True):
        sums += is_of_kind[start:stop].T @ strip @ is_of_kind[:stop]
        counts += is_of_kind[start:stop].T @ pairs.mask(start, stop) @ is_of_kind[:stop]
    means = (sums + sums.T) / np.maximum(counts + counts.T, 1)
    for (start, stop), strip in zip(pairs.bounds, strips, strict=True):
        strip -= means[np.ix_(kind[start:stop], kind[:stop])] * pairs.mask(start, stop)
    return strips


def all_scores(geometries: list[Strips], first: list[int], second: list[int]) -> np.ndarray:
    """(first, second): the score of each of some `geometries` with each of some others."""
    products = np.zeros((len(geometries), len(geometries)))
    for strips in zip(*geometries, strict=True):
        values = np.stack([strip.ravel() for strip in strips])
        products += values @ values.T
    lengths = np.sqrt(np.where(products.diagonal() > 0, products.diagonal(), np.nan))
    return (products / np.outer(lengths, lengths))[np.ix_(first, second)].clip(-1, 1)


def sums_by_row(a: Strips, b: Strips, pairs: Pairs) -> np.ndarray:
    """(rows, 3): the sums of ab, aa and bb over each row's pairs. A pair counts for both of its rows."""
    sums = np.zeros((3, len(pairs.groups)))
    for (start, stop), first, second in zip(pairs.bounds, a, b, strict=True):
        for own, (p, q) in zip(sums, ((first, second), (first, first), (second, second)), strict=True):
            own[start:stop] += np.vecdot(p, q)
            own[:stop] += np.einsum("ij,ij->j", p, q)
    return sums.T
