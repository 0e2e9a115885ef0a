"""The space `random`: values in [0, 1) that depend on the key alone, and not on which rows were asked for."""

from unicodedata import normalize

import numpy as np
import xxhash

from ..store.indexes import scramble
from .keys import Keys

MEAN, VARIANCE = 1 / 2, 1 / 12
SPLITMIX_STEP = 0x9E3779B97F4A7C15
FLOAT_BITS = 24  # as many as a float32 holds exactly
BLOCK_VALUES = 32_768


def seeds_of(keys: Keys) -> np.ndarray:
    """For each member of `keys`: a token's id, or a word's hash."""
    if keys.are_tokens:
        return keys.members.to_numpy()
    hashes = [xxhash.xxh3_64_intdigest(normalize("NFC", word).encode()) >> 1 for word in keys.members.to_pylist()]
    return np.array(hashes, np.int64)


def random_vectors(seeds: np.ndarray, dim: int) -> np.ndarray:
    """(seeds, dim). Each row is the start of the SplitMix64 sequence of its scrambled seed."""
    out = np.empty((len(seeds), dim), np.float32)
    steps = np.arange(1, dim + 1, dtype=np.uint64) * SPLITMIX_STEP
    block = max(1, BLOCK_VALUES // dim)
    for start in range(0, len(seeds), block):
        states = scramble(seeds[start : start + block].astype(np.uint64))[:, None] + steps
        out[start : start + block] = scramble(states) >> (64 - FLOAT_BITS)
    out *= np.float32(2.0**-FLOAT_BITS)
    return out
