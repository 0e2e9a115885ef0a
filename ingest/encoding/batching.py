"""Cutting a passage's pieces into windows that fit a model, and the windows into batches."""

from dataclasses import dataclass

import numpy as np

from ...store.indexes import ranges
from .alignment import Passage, Pieces

NO_LIMIT = 1 << 30


@dataclass(frozen=True)
class Limits:
    """What a model can read at once. Lengths count a row's pieces, without its special tokens."""

    room: int  # the longest row
    added: int = 0  # the special tokens that each row gains
    causal: bool = False  # what follows a word cannot change it
    can_pad: bool = True
    packs_up_to: int = 0  # rows up to this length need no padding
    alone_above: int = NO_LIMIT  # a longer row changes how the whole batch is read, so it runs alone and uncut


@dataclass(frozen=True)
class Batch:
    """Rows of input, and the pieces to pool for each target: those from its entry in `bags` to the next."""

    ids: np.ndarray  # (rows, longest), meaningless past a row's length
    lengths: np.ndarray
    targets: np.ndarray  # indexes into the passage's targets
    rows: np.ndarray  # with `columns`, where in `ids` each pooled piece lies
    columns: np.ndarray
    bags: np.ndarray

    @classmethod
    def of(cls, rows: list[np.ndarray]) -> "Batch":
        """A batch in which every piece is a target."""
        lengths = np.array([len(row) for row in rows])
        ids = np.array([np.pad(row, (0, lengths.max() - len(row)), "edge") for row in rows])
        row, column = np.nonzero(np.arange(lengths.max()) < lengths[:, None])
        each = np.arange(len(row))
        return cls(ids, lengths, each, row, column, each)


@dataclass(frozen=True)
class _Words:
    """The wanted words that have pieces. Every array has one entry for each."""

    target: np.ndarray  # an index into the passage's targets
    first_pair: np.ndarray  # where its pairs begin in `Pieces.word` and `Pieces.piece`
    pair_count: np.ndarray
    sentence_start: np.ndarray  # where its sentence begins in `Pieces.ids`
    sentence_size: np.ndarray
    first: np.ndarray  # its first piece, counted from its sentence's start
    last: np.ndarray


class Windows:
    """The stretches of a passage that the model must read, longest first.

    Window `i` is `lengths[i]` pieces from `pieces.ids[starts[i]]`. `has_pieces` has an entry for each target.
    """

    def __init__(self, passage: Passage, pieces: Pieces, limits: Limits, pool: str) -> None:
        self.pieces = pieces
        words = _wanted_words(passage, pieces)
        self.has_pieces = np.zeros(len(passage.targets), bool)
        self.has_pieces[words.target] = True
        self.starts, self.lengths, window = _choose_windows(words, limits)

        # From here on the words are in the order of their windows, so that a batch's words lie together.
        order = np.argsort(window, kind="stable")
        self._targets = words.target[order]
        self._window = window[order]
        word, self._columns = _pooled_pieces(
            pieces, words.first_pair[order], words.pair_count[order], self.starts[self._window], limits.room, pool
        )
        self._rows = self._window[word]
        self._bags = np.searchsorted(word, np.arange(len(order) + 1))

    def __len__(self) -> int:
        return len(self.starts)

    def batch_end(self, begin: int, pieces: int, padding: int, limits: Limits) -> int:
        """Where the batch from window `begin` ends: at most `pieces` in all, of which `padding` may be waste."""
        lengths = self.lengths[begin : begin + pieces] + limits.added
        if self.lengths[begin] > limits.alone_above:
            rows = 1
        elif self.lengths[begin] <= limits.packs_up_to:
            rows = np.searchsorted(np.cumsum(lengths), pieces, "right")
        else:
            waste = np.cumsum(lengths[0] - lengths[: pieces // lengths[0]])
            rows = np.searchsorted(waste, padding if limits.can_pad else 0, "right")
        return begin + max(int(rows), 1)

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


def _wanted_words(passage: Passage, pieces: Pieces) -> _Words:
    counts = np.bincount(pieces.word, minlength=len(passage.sentence))  # of each word in the passage
    target = np.flatnonzero(counts[passage.targets])
    word = passage.targets[target]
    first_pair = np.searchsorted(pieces.word, word)
    sentence = passage.sentence[word]
    start = pieces.bounds[sentence]
    return _Words(
        target=target,
        first_pair=first_pair,
        pair_count=counts[word],
        sentence_start=start,
        sentence_size=pieces.bounds[sentence + 1] - start,
        first=pieces.piece[first_pair] - start,
        last=pieces.piece[first_pair + counts[word] - 1] - start,
    )


def _choose_windows(words: _Words, limits: Limits) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each window's start in `Pieces.ids` and its length, longest first; and each word's window."""
    start = window_starts(words.first, words.last, words.sentence_size, limits.room, limits.causal)
    can_stop_at_word = limits.causal & (words.sentence_size <= limits.alone_above)
    end = np.where(can_stop_at_word, words.last + 1, words.sentence_size)

    starts, window = np.unique(words.sentence_start + start, return_inverse=True)
    lengths = np.zeros(len(starts), np.int64)
    np.maximum.at(lengths, window, np.minimum(end - start, limits.room))
    by_length = np.argsort(-lengths, kind="stable")
    return starts[by_length], lengths[by_length], np.argsort(by_length)[window]


def _pooled_pieces(
    pieces: Pieces, first_pair: np.ndarray, pair_count: np.ndarray, window_start: np.ndarray, room: int, pool: str
) -> tuple[np.ndarray, np.ndarray]:
    """For each piece to pool, its word and its column in that word's window. Arguments have an entry per word."""
    word = np.repeat(np.arange(len(first_pair)), pair_count)
    column = pieces.piece[ranges(first_pair, pair_count)] - window_start[word]
    fits = (column >= 0) & (column < room)  # a word of over half a window keeps the pieces that fit
    word, column = word[fits], column[fits]
    if pool == "first":
        chosen = np.diff(word, prepend=-1) > 0
    elif pool == "last":
        chosen = np.diff(word, append=len(first_pair)) > 0
    else:
        return word, column
    return word[chosen], column[chosen]


def window_starts(first: np.ndarray, last: np.ndarray, size: np.ndarray, room: int, causal: bool) -> np.ndarray:
    """For words at pieces `first` to `last` of sentences of `size`, the window with the most context.

    Windows hold `room` pieces and overlap by half; the last one ends with the sentence.
    """
    stride = max(room // 2, 1)
    latest = np.maximum(size - room, 0)
    if causal:  # only what precedes a word counts, so it takes the first window that reaches its end
        strides = np.ceil((last + 1 - room) / stride).astype(np.int64)
        return np.clip(strides * stride, 0, np.minimum(latest, first))
    centred = (first + last + 1 - room) / 2
    before = np.clip(centred // stride * stride, 0, latest)
    after = np.minimum(before + stride, latest)
    return np.where(centred - before <= after - centred, before, after).astype(np.int64)
