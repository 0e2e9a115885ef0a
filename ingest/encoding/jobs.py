"""Jobs: each turns a passage into one segment, in this process or on a worker."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import TYPE_CHECKING, Protocol

import numpy as np

from ...store.reporting import Advance
from ...store.segments import Segment, SegmentWriter, token_keys, word_keys
from ...store.surprisals import surprisal_rows
from .alignment import Passage
from .batching import Windows
from .narrowing import narrowed

if TYPE_CHECKING:
    from .encoder import Encoder

SENTENCE_COST = 10  # what a sentence costs besides its characters, in characters
SAMPLE_SENTENCES = 128


@dataclass(frozen=True)
class TokenJob:
    """`size` is the work in it, in characters. The two arrays have an entry for each of the passage's targets."""

    passage: Passage
    size: int
    token_ids: np.ndarray
    is_new: np.ndarray  # the space has the others already, and lacks only their surprisal

    def write(self, encoder: Encoder, windows: Windows, segment: SegmentWriter, advance: Advance) -> Segment:
        recipe = encoder.recipe
        stored = [np.empty(0, np.int64)]  # the targets, in the order of their vectors
        surprisal, entropy = np.full((2, len(self.token_ids)), np.nan, np.float32)
        with ThreadPoolExecutor(1) as disk:
            writing = None  # one batch goes to the disk while the next is encoded
            for output in encoder.run(windows, recipe.options.dtype):
                if recipe.options.surprisal:
                    surprisal[output.targets] = output.surprisal
                    entropy[output.targets] = output.entropy
                if recipe.layers:
                    is_new = self.is_new[output.targets]
                    new = slice(None) if is_new.all() else is_new  # a slice copies nothing
                    if writing:
                        writing.result()
                    writing = disk.submit(segment.append, {n: layer[new] for n, layer in output.layers.items()})
                    stored.append(output.targets[new])
                advance(self.size * len(output.targets) / len(self.token_ids))
            if writing:
                writing.result()
        with_vectors = self.token_ids[np.concatenate(stored)]
        keys = token_keys(with_vectors, np.setdiff1d(self.token_ids[self.is_new], with_vectors, assume_unique=True))
        surprisals = surprisal_rows(self.token_ids, surprisal, entropy) if recipe.options.surprisal else None
        return segment.finish(keys, surprisals)


@dataclass(frozen=True)
class TypeJob:
    """All contexts of some words. Each target lies in a `context`, and each context is of a `word`."""

    passage: Passage
    size: int
    words: list[str]
    context: np.ndarray
    word: np.ndarray

    def write(self, encoder: Encoder, windows: Windows, segment: SegmentWriter, advance: Advance) -> Segment:
        # A phrase is the mean of its words, and a word the mean of its contexts.
        members = np.bincount(self.context, windows.has_pieces, len(self.word))  # of each context
        counts = np.bincount(self.word, members > 0, len(self.words)).astype(np.int64)  # of each word
        owner = self.word[self.context]  # of each target
        means = Means(owner, 1 / np.maximum(members[self.context] * counts[owner], 1), len(self.words))
        for output in encoder.run(windows, "float32"):
            means.add(output.targets, output.layers.items())
            advance(self.size * len(output.targets) / len(owner))
        found = np.flatnonzero(counts)
        segment.append({n: narrowed(mean[found], encoder.recipe.options.dtype) for n, mean in means.layers.items()})
        return segment.finish(word_keys([self.words[i] for i in found], counts[found]))


Job = TokenJob | TypeJob


class Plan(Protocol):
    """The work of one ingest."""

    size: int  # in characters
    sample: tuple[str, ...]  # sentences from all over it, to check the model on

    def next_job(self, size: int) -> Job | None:
        """A job of about so many characters, or None when there is no more."""
        ...


def job_end(work_before: np.ndarray, first: int, size: int) -> int:
    """Where a job of about `size` ends, if it starts at item `first`. It has at least one item.

    `work_before` is the work before each item, and then the total.
    """
    reached = np.searchsorted(work_before, work_before[first] + max(size, 1))
    return min(int(reached), len(work_before) - 1)


def spread_sample(texts: Sequence[str]) -> tuple[str, ...]:
    step = len(texts) // SAMPLE_SENTENCES + 1
    return tuple(texts[::step])


class Means:
    """Running weighted sums in each layer: vector `i` adds to row `owner[i]`, with `weight[i]`."""

    def __init__(self, owner: np.ndarray, weight: np.ndarray, rows: int) -> None:
        self._owner = owner
        self._weight = weight.astype(np.float32)
        self._rows = rows
        self.layers: dict[int, np.ndarray] = {}

    def add(self, which: np.ndarray, layers: Iterable[tuple[int, np.ndarray]]) -> None:
        from scipy.sparse import csr_array

        rows, row = np.unique(self._owner[which], return_inverse=True)
        shares = csr_array((self._weight[which], (row, np.arange(len(which)))))
        for layer, vectors in layers:
            if layer not in self.layers:
                self.layers[layer] = np.zeros((self._rows, vectors.shape[1]), np.float32)
            self.layers[layer][rows] += shares @ vectors
