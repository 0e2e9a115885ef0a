"""Cutting a passage's pieces into windows that fit a model, and the windows into batches."""

from dataclasses import dataclass

import numpy as np

from ...store.indexes import ranges
from .alignment import Passage, Pieces
from .sharing import alike_together

NO_LIMIT = 1 << 30
END_OF_TEXT = -1  # in place of a piece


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
class Scored:
    """The pieces whose surprisals make up those of a batch's targets. Each target has at least one.

    They run from the end of the word before, so white space counts for the word after it.
    """

    target: np.ndarray  # an index into the batch's targets, ascending
    rows: np.ndarray
    columns: np.ndarray
    counts: np.ndarray  # false for a piece that an earlier word has already counted
    opens_text: np.ndarray
    following: np.ndarray  # the next piece's id, or END_OF_TEXT
    is_defined: np.ndarray  # for each target: whether the model reads all its pieces, and what they need before them


@dataclass(frozen=True)
class Batch:
    """Rows of input, and the pieces to pool for each target: those from its entry in `bags` to the next."""

    ids: np.ndarray  # (rows, longest), meaningless past a row's length
    lengths: np.ndarray
    targets: np.ndarray  # indexes into the passage's targets
    rows: np.ndarray  # with `columns`, where in `ids` each pooled piece lies
    columns: np.ndarray
    bags: np.ndarray
    scored: Scored | None = None  # if surprisal is wanted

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
    previous: np.ndarray  # the last piece of the words before it, or -1

    def __getitem__(self, which: np.ndarray | slice) -> "_Words":
        return _Words(*(array[which] for array in vars(self).values()))


class Windows:
    """The stretches of a passage that the model must read, longest first. Those that a causal model reads packed
    come last, with those that begin alike together.

    Window `i` is `lengths[i]` pieces from `pieces.ids[starts[i]]`. `has_pieces` has an entry for each target.
    """

    def __init__(self, passage: Passage, pieces: Pieces, limits: Limits, pool: str, *, surprisal: bool = False) -> None:
        self.passage = passage
        self.pieces = pieces
        self.limits = limits
        self._pool = pool
        self._surprisal = surprisal
        words = _wanted_words(passage, pieces)
        self.has_pieces = np.zeros(len(passage.targets), bool)
        self.has_pieces[words.target] = True
        self.starts, self.lengths, window = _choose_windows(words, pieces.ids, limits)

        # The words are kept in the order of their windows, so that a batch's words lie together.
        order = np.argsort(window, kind="stable")
        self._words = words[order]
        self._window = window[order]

    def within(self, limits: Limits) -> "Windows":
        """The same work, arranged for these limits."""
        if limits == self.limits:
            return self
        return Windows(self.passage, self.pieces, limits, self._pool, surprisal=self._surprisal)

    def __len__(self) -> int:
        return len(self.starts)

    def batch_end(self, begin: int, pieces: int, padding: int) -> int:
        """Where the batch from window `begin` ends: at most `pieces` in all, of which `padding` may be waste."""
        limits = self.limits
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
        places = self.starts[begin:end, None] + np.minimum(np.arange(lengths.max()), lengths[:, None] - 1)
        own = slice(*np.searchsorted(self._window, [begin, end]))
        words = self._words[own]
        rows = self._window[own] - begin
        window_start = self.starts[self._window[own]]
        word, columns = _pooled_pieces(self.pieces, words, window_start, self.limits.room, self._pool)
        bags = np.searchsorted(word, np.arange(len(rows)))
        scored = _scored_pieces(self.pieces.ids, words, rows, window_start, self.limits) if self._surprisal else None
        return Batch(self.pieces.ids[places], lengths, words.target, rows[word], columns, bags, scored)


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
        previous=np.where(first_pair > 0, np.maximum(pieces.piece[first_pair - 1] - start, -1), -1),
    )


def _choose_windows(words: _Words, ids: np.ndarray, limits: Limits) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each window's start in `Pieces.ids` and its length, in the order of reading; and each word's window."""
    start = window_starts(words.first, words.last, words.sentence_size, limits.room, limits.causal)
    can_stop_at_word = limits.causal & (words.sentence_size <= limits.alone_above)
    end = np.where(can_stop_at_word, words.last + 1, words.sentence_size)

    starts, window = np.unique(words.sentence_start + start, return_inverse=True)
    lengths = np.zeros(len(starts), np.int64)
    np.maximum.at(lengths, window, np.minimum(end - start, limits.room))
    order = np.argsort(-lengths, kind="stable")
    if limits.causal:
        is_packed = lengths[order] <= limits.packs_up_to
        packed = order[is_packed]
        order[is_packed] = packed[alike_together(ids, starts[packed], lengths[packed])]
    return starts[order], lengths[order], np.argsort(order)[window]


def _pooled_pieces(
    pieces: Pieces, words: _Words, window_start: np.ndarray, room: int, pool: str
) -> tuple[np.ndarray, np.ndarray]:
    """For each piece to pool, its word and its column in that word's window. `window_start` has an entry per word."""
    word = np.repeat(np.arange(len(window_start)), words.pair_count)
    column = pieces.piece[ranges(words.first_pair, words.pair_count)] - window_start[word]
    fits = (column >= 0) & (column < room)  # a word of over half a window keeps the pieces that fit
    word, column = word[fits], column[fits]
    if pool == "first":
        chosen = np.diff(word, prepend=-1) > 0
    elif pool == "last":
        chosen = np.diff(word, append=len(window_start)) > 0
    else:
        return word, column
    return word[chosen], column[chosen]


def _scored_pieces(
    ids: np.ndarray, words: _Words, rows: np.ndarray, window_start: np.ndarray, limits: Limits
) -> Scored:
    """`rows` and `window_start` have an entry per word. Pieces are counted from their sentence's start here."""
    start = window_start - words.sentence_start
    wanted_first = np.minimum(words.previous + 1, words.last)
    first = np.clip(wanted_first, start, start + limits.room - 1)
    last = np.clip(words.last, first, start + limits.room - 1)
    is_defined = (first == wanted_first) & (last == words.last)
    if limits.causal:
        follows_start_token = (start == 0) & (limits.added > 0)
        is_defined &= (first > start) | follows_start_token

    word = np.repeat(np.arange(len(first)), last + 1 - first)
    piece = ranges(first, last + 1 - first)
    next_id = ids.take(words.sentence_start[word] + piece + 1, mode="clip")
    return Scored(
        target=word,
        rows=rows[word],
        columns=piece - start[word],
        counts=piece > words.previous[word],
        opens_text=piece == 0,
        following=np.where(piece + 1 < words.sentence_size[word], next_id, END_OF_TEXT),
        is_defined=is_defined,
    )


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
