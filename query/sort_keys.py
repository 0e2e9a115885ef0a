"""A distance and an index in one integer. NumPy sorts integers several times faster than it finds their order."""

import numpy as np

STEPS = 2**30  # in a distance of 1. That is finer than float32, and coarse enough to make rounding errors tie.
INDEX_BITS = np.uint64(32)
LAST_INDEX = np.uint64(2**32 - 1)
LAST_KEY = np.uint64(2**64 - 1)


def sort_keys(distances: np.ndarray, indexes: np.ndarray) -> np.ndarray:
    """Keys that sort by distance, from 0 to 2, and then by index."""
    steps = np.multiply(distances, STEPS, dtype=np.float64)
    steps += 0.5
    keys = steps.clip(0, out=steps).astype(np.int64).view(np.uint64)
    keys <<= INDEX_BITS
    keys |= indexes.astype(np.int64, copy=False).view(np.uint64)
    return keys


def distances_of(keys: np.ndarray) -> np.ndarray:
    return (keys >> INDEX_BITS) / STEPS


def indexes_of(keys: np.ndarray) -> np.ndarray:
    return (keys & LAST_INDEX).view(np.int64)
