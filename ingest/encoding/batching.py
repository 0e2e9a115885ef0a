"""Cutting a passage's pieces into windows that fit a model, and the windows into batches."""

from dataclasses import dataclass

import numpy as np

from ...store.indexes import ranges
from .alignment import Passage, Pieces


@dataclass(frozen=True)
class Batch:
    """Rows of input, and the pieces to pool for each target: those from its entry in `bags` to the next."""

    ids: np.ndarray  # (rows, longest), meaningless past a row's length
    lengths: np.ndarray
    targets: np.ndarray  # indexes into the passage's targets
    rows: np.ndarray  # with `columns`, where in `ids` each pooled piece lies
    columns: np.ndarray
    bags: np.ndarray


def window_starts(first: np.ndarray, last: np.ndarray, size: np.ndarray, room: int, causal: bool) -> np.ndarray:
    """For words at pieces `first` to `last` of sentences of `size`, the window with the most context.

    Windows hold `room` pieces and overlap by half; the last one ends with the sentence.
    """
    stride, latest = max(room // 2, 1), np.maximum(size - room, 0)
    if causal:  # only what precedes a word counts
        return np.clip(-((room - 1 - last) // stride) * stride, 0, np.minimum(latest, first))
    centred = (first + last + 1 - room) / 2
    before = np.clip(centred // stride * stride, 0, latest)
    after = np.minimum(before + stride, latest)
    return np.where(centred - before <= after - centred, before, after).astype(np.int64)


class Windows:
    """The stretches of a passage that the model must read, longest first."""

    def __init__(self, passage: Passage, pieces: Pieces, *, room: int, causal: bool, pool: str) -> None:
        self.pieces = pieces
        counts = np.bincount(pieces.word, minlength=len(passage.sentence))
        self.has_pieces = counts[passage.targets] > 0
        targets = np.flatnonzero(self.has_pieces)
        words = passage.targets[targets]
        pairs, counts = (np.cumsum(counts) - counts)[words], counts[words]

        origin = pieces.bounds[passage.sentence[words]]
        size = pieces.bounds[passage.sentence[words] + 1] - origin
        first, last = pieces.piece[pairs] - origin, pieces.piece[pairs + counts - 1] - origin
        start = window_starts(first, last, size, room, causal)
        starts, window = np.unique(origin + start, return_inverse=True)
        lengths = np.zeros(len(starts), np.int64)
        np.maximum.at(lengths, window, np.minimum((last + 1 if causal else size) - start, room))

        by_length = np.argsort(-lengths, kind="stable")
        self.starts, self.lengths = starts[by_length], lengths[by_length]
        window = np.argsort(by_length)[window]
        order = np.argsort(window, kind="stable")
        self._targets, self._window, counts = targets[order], window[order], counts[order]

        target = np.repeat(np.arange(len(order)), counts)
        column = pieces.piece[ranges(pairs[order], counts)] - self.starts[self._window[target]]
        keep = (column >= 0) & (column < room)  # a word of over half a window keeps the pieces that fit
        target, column = target[keep], column[keep]
        if pool in ("first", "last"):
            edge = np.diff(target, prepend=-1) if pool == "first" else np.diff(target, append=len(order))
            target, column = target[edge > 0], column[edge > 0]
        self._rows, self._columns = self._window[target], column
        self._bags = np.searchsorted(target, np.arange(len(order) + 1))

    def __len__(self) -> int:
        return len(self.starts)

    def batch_end(self, begin: int, pieces: int, padding: int, extra: int) -> int:
        """Where the batch from window `begin` ends: at most `pieces` in all, of which `padding` may be waste.

        Each row grows by `extra` special tokens.
        """
        longest = self.lengths[begin]
        waste = np.cumsum(longest - self.lengths[begin : begin + max(1, pieces // (longest + extra))])
        return begin + int(np.searchsorted(waste, padding, "right"))

    def batch(self, begin: int, end: int) -> Batch:
        lengths = self.lengths[begin:end]
        places = self.starts[begin:end, None] + np.minimum(np.arange(lengths[0]), lengths[:, None] - 1)
        first, stop = np.searchsorted(self._window, [begin, end])
        pooled = slice(self._bags[first], self._bags[stop])
        return Batch(
            self.pieces.ids[places],
            lengths,
            self._targets[first:stop],
            self._rows[pooled] - begin,
            self._columns[pooled],
            self._bags[first:stop] - pooled.start,
        )
