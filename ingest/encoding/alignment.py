"""Which pieces of a tokenizer belong to which words, by character offsets."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np
import pyarrow as pa

from ...store.indexes import ranges
from ..readers.sentences import Sentence

# A longer document is passed in stretches, each with a margin of unwanted text that holds at least half a window.
STRETCH_CHARACTERS = 200_000
MARGIN_CHARACTERS = 50_000


@dataclass(frozen=True)
class Passage:
    """Sentences to encode. `sentence`, `forms` and `spans` have one entry for each of their words, in order."""

    texts: list[str]
    sentence: np.ndarray  # an index into `texts`
    forms: pa.Array
    spans: np.ndarray  # (words, 2), in the characters of the word's text
    targets: np.ndarray  # the words whose vectors are wanted; a word may be wanted many times
    documents: np.ndarray | None = None  # a number for each of `texts`; neighbours with the same are read as one

    @classmethod
    def of(cls, sentences: Sequence[Sentence]) -> "Passage":
        """A passage that wants each of its words once."""
        sentence = np.repeat(np.arange(len(sentences)), [len(s.forms) for s in sentences])
        forms = pa.array([form for s in sentences for form in s.forms], pa.string())
        spans = np.array([span for s in sentences for span in s.spans], np.int64).reshape(-1, 2)
        return cls([s.text for s in sentences], sentence, forms, spans, np.arange(len(sentence)))

    def wanting(self, targets: np.ndarray) -> "Passage":
        return replace(self, targets=targets)

    def joined(self) -> "Passage":
        """The same words, with each document's sentences as one text, a space between each two."""
        if self.documents is None or not self.texts:
            return self
        opens_document = np.append(True, self.documents[1:] != self.documents[:-1])
        document = np.cumsum(opens_document) - 1  # of each sentence
        firsts = np.flatnonzero(opens_document)
        texts = [" ".join(self.texts[first:stop]) for first, stop in pairwise([*firsts, len(self.texts)])]
        origins = np.cumsum([0, *(len(text) + 1 for text in self.texts[:-1])])
        shifts = origins - origins[firsts][document]
        spans = self.spans + shifts[self.sentence, None]
        return Passage(texts, document[self.sentence], self.forms, spans, self.targets)


@dataclass(frozen=True)
class Split:
    """Sentences as a tokenizer cuts them, without special tokens."""

    ids: np.ndarray  # of all sentences, joined
    bounds: np.ndarray  # (sentences + 1,): where each sentence's ids begin
    offsets: np.ndarray  # (pieces, 2), in the characters of the piece's text; empty for white space


@dataclass(frozen=True)
class Pieces:
    """A passage as a model reads it, without special tokens. Piece `piece[i]` belongs to word `word[i]`."""

    ids: np.ndarray  # of all sentences, joined
    bounds: np.ndarray  # (sentences + 1,): where each sentence's ids begin
    word: np.ndarray  # ascending
    piece: np.ndarray
    unknown_id: int | None = None  # stands for whatever the vocabulary lacks

    @property
    def are_unknown(self) -> np.ndarray:
        return self.ids == self.unknown_id


def align(passage: Passage, bounds: np.ndarray, offsets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Every (word, piece) pair that overlaps, as two arrays ordered by word and then by piece.

    `bounds` and `offsets` are those of a `Split`. A piece that covers no character belongs to no word.
    Words may share a span, but neither end of a span ever moves backwards.
    """
    origins = np.cumsum([0, *(len(text) + 1 for text in passage.texts)])
    starts, ends = (passage.spans + origins[passage.sentence, None]).T
    offsets = offsets + np.repeat(origins[:-1], np.diff(bounds))[:, None]
    first = np.searchsorted(ends, offsets[:, 0], "right")
    count = np.searchsorted(starts, offsets[:, 1], "left") - first
    count[offsets[:, 0] >= offsets[:, 1]] = 0
    word = ranges(first, count)
    piece = np.repeat(np.arange(len(offsets)), count)
    order = np.argsort(word, kind="stable")
    return word[order], piece[order]
