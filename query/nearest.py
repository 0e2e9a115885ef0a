"""The exact search behind `near`: each block of candidates is scored while it is in the cache, and then forgotten."""

import threading

import numpy as np

from .scaling import unit_rows, z_factor
from .sort_keys import LAST_KEY, distances_of, indexes_of, sort_keys

MOST_OFFERED = 512  # candidates at a time, where there are many queries
SCORES_AT_ONCE = 1 << 20
BELOW_ANY_COSINE = -2
ROUNDING = 1e-6


class Nearest:
    """The `k` best candidates so far for each of (queries, dim). Several threads may offer candidates."""

    def __init__(self, queries: np.ndarray, k: int) -> None:
        self._queries = unit_rows(queries)
        self._k = k
        self._step = max(MOST_OFFERED, min(SCORES_AT_ONCE // max(len(queries), 1), 8 * MOST_OFFERED))
        # Each query has a row of sort keys. When `2 * k` are filled, the worse half goes and the bar is raised.
        self._keys = np.full((len(queries), 2 * k + self._step), LAST_KEY)
        self._filled = np.zeros(len(queries), np.int64)
        self._bar = np.where(queries.any(1), BELOW_ANY_COSINE, np.inf).astype(np.float32)
        self._lock = threading.Lock()

    def offer(self, first: int, vectors: np.ndarray) -> None:
        """`vectors`, (candidates, dim), have the indexes from `first` on."""
        for start in range(0, len(vectors), self._step):
            cosines = self._cosines(vectors[start : start + self._step])
            hopeful = np.flatnonzero(cosines >= self._bar[:, None])  # far faster than a search in two dimensions
            if len(hopeful):
                query, candidate = np.divmod(hopeful, cosines.shape[1])
                distances = 1 - cosines.take(hopeful).astype(np.float64)
                with self._lock:
                    self._add(query, sort_keys(distances, first + start + candidate))

    def found(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Query, candidate and cosine, by query and then best first.

        Of equal cosines the lower index wins. They are float32, so two copies of a vector may differ in the last digit.
        """
        best = np.sort(self._keys)[:, : self._k]
        query, rank = np.nonzero(best != LAST_KEY)
        return query, indexes_of(best[query, rank]), 1 - distances_of(best[query, rank])

    def _cosines(self, vectors: np.ndarray) -> np.ndarray:
        """(queries, candidates), and minus infinity for a vector of zeros."""
        factors = z_factor(np.vecdot(vectors, vectors))
        if len(self._queries) > vectors.shape[1]:  # scale whichever array is smaller
            cosines = self._queries @ (vectors * factors[:, None]).T
        else:
            cosines = self._queries @ vectors.T
            cosines *= factors
        cosines[:, np.flatnonzero(factors == 0)] = -np.inf
        return cosines

    def _add(self, query: np.ndarray, keys: np.ndarray) -> None:
        """`query` is sorted, and has a query for each of `keys`."""
        earlier_of_same_query = np.arange(len(query)) - np.searchsorted(query, query)
        self._keys[query, self._filled[query] + earlier_of_same_query] = keys
        self._filled += np.bincount(query, minlength=len(self._filled))
        full = np.flatnonzero(self._filled >= 2 * self._k)
        if len(full):
            used = self._filled[full].max()
            best = np.partition(self._keys[full, :used], self._k - 1)
            best[:, self._k :] = LAST_KEY
            self._keys[full, :used] = best
            self._filled[full] = self._k
            self._bar[full] = 1 - distances_of(best[:, self._k - 1]) - ROUNDING
