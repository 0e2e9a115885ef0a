"""Dealing groups of rows into folds. Fold -1 is always trained on, and never predicted."""

import heapq

import numpy as np

from ...store.errors import LexstoreError


def draw(cv: int | float | str, groups: np.ndarray, classes: np.ndarray | None, seed: int) -> np.ndarray:
    """The fold of each row, for a number of folds, a test share or `loo`. `classes` are spread evenly."""
    sizes = np.bincount(groups)
    if cv == "loo":
        return groups
    stratum = np.zeros(len(sizes), np.int64)
    if classes is not None:
        pairs, counts = np.unique(groups * (classes.max() + 1) + classes, return_counts=True)
        group, label = np.divmod(pairs[np.argsort(counts, kind="stable")], classes.max() + 1)
        stratum[group] = label  # a group's commonest class is written last
    order = np.random.default_rng(seed).permutation(len(sizes))
    order = order[np.argsort(stratum[order], kind="stable")]
    strata = np.split(order, np.flatnonzero(np.diff(stratum[order])) + 1)
    return (_split(strata, sizes, cv) if isinstance(cv, float) else _deal(strata, sizes, int(cv)))[groups]


def _deal(strata: list[np.ndarray], sizes: np.ndarray, count: int) -> np.ndarray:
    """Each group goes to the fold that has least of its stratum. Large ones go first, so that small ones even out."""
    fold, dealt = np.empty(len(sizes), np.int64), 0
    for members in strata:
        large = sizes[members] * (sizes[members] > sizes[members].sum() / (4 * count))
        heap = [(0, turn, (dealt + turn) % count) for turn in range(min(count, len(members)))]
        for group in members[np.argsort(-large, kind="stable")].tolist():
            load, turn, fold[group] = heap[0]
            heapq.heapreplace(heap, (load + int(sizes[group]), turn, int(fold[group])))
        dealt += len(members)
    return fold


def _split(strata: list[np.ndarray], sizes: np.ndarray, share: float) -> np.ndarray:
    """Groups join the test side for as long as that brings it nearer to its share."""
    fold, wanted = np.full(len(sizes), -1), 0.0
    for members in strata:
        wanted += share * sizes[members].sum()
        for group, size in zip(members.tolist(), sizes[members].tolist(), strict=True):
            if size / 2 < wanted:
                fold[group], wanted = 0, wanted - size
    if (fold == fold[0]).all():
        raise LexstoreError(f"a test share of {share} leaves one side of these {len(sizes)} groups empty. Change --cv.")
    return fold
