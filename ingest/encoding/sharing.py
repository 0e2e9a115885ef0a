"""Rows that begin alike. A causal model gives their common pieces the same states, so it need read them only once."""

import numpy as np


def alike_together(ids: np.ndarray, starts: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    """An order for rows of `ids` in which those that begin alike are neighbours."""
    rows = [ids[start : start + length].tobytes() for start, length in zip(starts, lengths, strict=True)]
    return np.array(sorted(range(len(rows)), key=rows.__getitem__), np.int64)


def shared_slots(ids: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    """Number the pieces of (rows, longest) from 0. Where a row begins like the one above it, it repeats its numbers.

        the dog ran     0 1 2
        the dog sat     0 1 3
        the cat         0 4

    Numbers past a row's length mean nothing.
    """
    is_real = np.arange(ids.shape[1]) < lengths[:, None]
    repeats = np.zeros_like(is_real)
    repeats[1:] = np.logical_and.accumulate((ids[1:] == ids[:-1]) & is_real[:-1], axis=1)
    is_new = is_real & ~repeats
    slots = np.zeros(ids.shape, np.int64)
    slots[is_new] = np.arange(is_new.sum())
    return np.maximum.accumulate(slots, axis=0)
