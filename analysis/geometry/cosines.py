"""The cosine of each row's two keys."""

from dataclasses import dataclass

import numpy as np

from ...query.keys import Keys
from ...query.lookup import means_of_lists
from ...query.scaling import Scaling, unit_rows
from ...query.selections import Selection
from ...store.errors import LexstoreError
from ...store.indexes import ranges
from ..maps.decoder import decoder_of
from ..maps.fitted import FeatureMap
from ..sampling.population import Population
from ..solvers.parallel import CACHED_CELLS, blocks

BLOCK_ROWS = 8_192


@dataclass(frozen=True)
class Cosines:
    """How cosines are taken: the options of `similarity` with the same names."""

    center: bool = False
    standardize: bool = False
    pairwise: bool = False
    map: FeatureMap | None = None

    def __post_init__(self) -> None:
        if self.map and (self.standardize or self.pairwise):
            raise LexstoreError("--map compares decoded features, and goes with neither --standardize nor --pairwise.")

    def of(self, population: Population, selection: Selection, rows: np.ndarray) -> np.ndarray:
        """One for each of `rows`, and NaN where a vector is zero."""
        scaling = Scaling.of(selection, center=self.center, standardize=self.standardize)
        parts = np.array_split(rows, 1 + len(rows) // BLOCK_ROWS)
        if self.map:
            cosines = _of_decoded(self.map, population, selection, parts, scaling)
        elif self.pairwise:
            cosines = [_mean_of_all_pairs(population, selection, part, scaling) for part in parts]
        else:
            sides = (map(scaling, population.lookup.vectors_by_key(selection, part)) for part in parts)
            cosines = [_row_by_row(first, second) for first, second in sides]
        return np.concatenate(cosines).clip(-1, 1)


def _row_by_row(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    cosines = np.empty(len(first))
    for block in blocks(len(first), first.shape[1], CACHED_CELLS):
        a, b = first[block].astype(np.float64), second[block].astype(np.float64)
        lengths = np.sqrt(np.vecdot(a, a) * np.vecdot(b, b))
        cosines[block] = np.vecdot(a, b) / np.where(lengths > 0, lengths, np.nan)
    return cosines


def _mean_of_all_pairs(population: Population, selection: Selection, rows: np.ndarray, scaling: Scaling) -> np.ndarray:
    """The mean cosine over all pairs is the product of the two lists' mean unit vectors."""

    def mean_direction(keys: Keys) -> np.ndarray:
        def directions(members: np.ndarray) -> np.ndarray:
            vectors = unit_rows(scaling(population.lookup.member_vectors(selection, keys, members)).astype(np.float64))
            return np.where(vectors.any(1, keepdims=True), vectors, np.nan)

        return means_of_lists(directions, ranges(keys.starts[rows], keys.sizes[rows]), keys.sizes[rows])

    return np.vecdot(*(mean_direction(keys) for keys in population.lookup.keys))


def _of_decoded(
    fitted: FeatureMap, population: Population, selection: Selection, parts: list[np.ndarray], scaling: Scaling
) -> list[np.ndarray]:
    fitted.check(selection, 1)
    first, second = (decoder_of(fitted, population, selection, key) for key in (0, 1))
    rows = np.concatenate(parts)
    if first.check_held_out(rows):  # One warning is enough.
        second.check_held_out(rows)
    origin = 0 if scaling.origin is None else fitted.predict(scaling.origin)
    cosines = []
    for part in parts:
        a, b = population.lookup.vectors_by_key(selection, part)
        cosines.append(_row_by_row(first.predict(a, part) - origin, second.predict(b, part) - origin))
    return cosines
