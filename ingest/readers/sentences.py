"""Sentences as the corpus readers give them, one by one or many as columns, and the limits on their size."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain, islice, pairwise
from typing import Self

import numpy as np
import pyarrow as pa

from ...store.errors import LexstoreError
from ...store.indexes import ranges
from .words import word_spans

MAX_SENTENCE_WORDS = 100_000
MAX_SENTENCE_CHARS = 1_000_000
MAX_WORD_CHARS = 10_000
BATCH_SENTENCES = 8_192

Span = tuple[int, int]

# Each column of annotations in `Batch.words`, and the field of `Sentence` that holds it.
ANNOTATIONS = {
    "lemma": "lemmas",
    "upos": "upos",
    "xpos": "xpos",
    "feats": "feats",
    "head": "heads",
    "deprel": "deprels",
    "misc": "misc",
}


@dataclass(slots=True)
class Sentence:
    """Each list has one entry per word. An annotation is None where the source lacks it."""

    text: str
    forms: list[str]
    spans: list[Span]  # start_char and end_char in `text`
    sent_id: str | None = None
    lemmas: list[str | None] | None = None
    upos: list[str | None] | None = None
    xpos: list[str | None] | None = None
    feats: list[str | None] | None = None
    heads: list[int | None] | None = None  # the head's position from 1, and 0 for the root
    deprels: list[str | None] | None = None
    misc: list[str | None] | None = None
    document: str | None = None


@dataclass(frozen=True)
class Batch:
    """Consecutive sentences of one file, as columns. Every column is there, and is NULL where the source lacks it."""

    sentences: pa.Table  # text, sent_id, document, and length in words
    words: pa.Table  # form, start_char, end_char and the ANNOTATIONS, sentence after sentence

    @classmethod
    def of(cls, sentences: Sequence[Sentence]) -> Self:
        lengths = [len(sentence.forms) for sentence in sentences]

        def of_words(field: str, kind: pa.DataType) -> pa.Array:
            lists = [getattr(sentence, field) for sentence in sentences]
            if not any(lists):  # as in plain text
                return pa.nulls(sum(lengths), kind)
            padded = (values or [None] * length for values, length in zip(lists, lengths, strict=True))
            return pa.array(list(chain.from_iterable(padded)), kind)

        spans = chain.from_iterable(sentence.spans for sentence in sentences)
        edges = np.fromiter(chain.from_iterable(spans), np.int32)
        words = {"form": of_words("forms", pa.string()), "start_char": edges[::2], "end_char": edges[1::2]}
        for column, field in ANNOTATIONS.items():
            words[column] = of_words(field, pa.int64() if column == "head" else pa.string())
        columns = {
            field: pa.array([getattr(sentence, field) for sentence in sentences], pa.string())
            for field in ("text", "sent_id", "document")
        }
        return cls(pa.table(columns | {"length": pa.array(lengths, pa.int64())}), pa.table(words))

    def __len__(self) -> int:
        return self.sentences.num_rows

    def __iter__(self) -> Iterator[Sentence]:
        words = self.words.to_pydict()
        spans = list(zip(words["start_char"], words["end_char"], strict=True))
        for row, (start, stop) in zip(self.sentences.to_pylist(), pairwise(self.bounds.tolist()), strict=True):
            yield Sentence(
                row["text"],
                words["form"][start:stop],
                spans[start:stop],
                sent_id=row["sent_id"],
                document=row["document"],
                **{field: words[column][start:stop] for column, field in ANNOTATIONS.items()},
            )

    def take(self, sentences: np.ndarray) -> "Batch":
        bounds = self.bounds
        words = ranges(bounds[sentences], np.diff(bounds)[sentences])
        return Batch(self.sentences.take(sentences), self.words.take(words))

    @property
    def bounds(self) -> np.ndarray:
        """(sentences + 1,) where each sentence starts in `words`."""
        return np.append(0, np.cumsum(self.sentences["length"].to_numpy()))


def in_batches(sentences: Iterable[Sentence]) -> Iterator[Batch]:
    remaining = iter(sentences)
    while some := list(islice(remaining, BATCH_SENTENCES)):
        yield Batch.of(some)


def cut(text: str) -> Sentence:
    """Plain text as a sentence. One that `check_limits` will refuse for its length is not worth cutting."""
    spans = word_spans(text) if len(text) <= MAX_SENTENCE_CHARS else []
    return Sentence(text, [text[start:end] for start, end in spans], spans)


def cut_at(sentence: Sentence, breaks: Iterable[int]) -> Sentence:
    """A sentence of plain text, with its words cut further at these characters."""
    ordered = sorted(breaks)
    spans: list[Span] = []
    for start, end in sentence.spans:
        spans += pairwise([start, *ordered[bisect_right(ordered, start) : bisect_left(ordered, end)], end])
    return replace(sentence, forms=[sentence.text[start:end] for start, end in spans], spans=spans)


def check_limits(sentence: Sentence, source: object, number: int, place: str = "line") -> Sentence:
    """Return the sentence, or refuse it for its size. The other arguments say where it starts."""
    if len(sentence.text) > MAX_WORD_CHARS:  # a shorter text is within all three limits
        for what, size, limit, unit in (
            ("sentence", len(sentence.text), MAX_SENTENCE_CHARS, "characters"),
            ("sentence", len(sentence.forms), MAX_SENTENCE_WORDS, "words"),
            ("word", max(map(len, sentence.forms), default=0), MAX_WORD_CHARS, "characters"),
        ):
            if size > limit:
                raise LexstoreError(
                    f"{source}, {place} {number}: a {what} of {size:,} {unit} is over the limit of "
                    f"{limit:,}. Split it or leave it out."
                )
    return sentence
