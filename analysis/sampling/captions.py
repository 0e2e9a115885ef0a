"""A row as a reader wants to see it: its word, and for a token the sentence around it."""

from dataclasses import dataclass

import numpy as np

from ...query.keys import sentence_texts, token_column
from ...store.indexes import ranges
from .population import Population

MOST_AROUND = 150  # characters on each side


@dataclass(frozen=True)
class Caption:
    before: str
    word: str
    after: str

    def __str__(self) -> str:
        return f"{self.before}[{self.word}]{self.after}" if self.before or self.after else self.word


def captions_of(population: Population, rows: np.ndarray) -> list[Caption]:
    """By the first key. Of a list of tokens, those in the first one's sentence are marked as one stretch."""
    keys = population.lookup.keys[0]
    sizes = keys.sizes[rows]
    members = keys.members.take(ranges(keys.starts[rows], sizes))
    starts = np.cumsum(sizes) - sizes
    if not keys.are_tokens:
        words = members.to_pylist()
        return [
            Caption("", " ".join(words[start : start + size]), "") for start, size in zip(starts, sizes, strict=True)
        ]
    snapshot = population.lookup.snapshot
    places = token_column(snapshot, members, "(sentence_id, start_char, end_char)").flatten()
    sentence, begin, end = (column.to_numpy() for column in places)
    in_first_sentence = sentence == np.repeat(sentence[starts], sizes)
    begins = np.minimum.reduceat(np.where(in_first_sentence, begin, end.max()), starts)
    ends = np.maximum.reduceat(np.where(in_first_sentence, end, 0), starts)
    texts = sentence_texts(snapshot, sentence[starts])
    return [_caption(*each) for each in zip(texts, begins.tolist(), ends.tolist(), strict=True)]


def _caption(text: str, begin: int, end: int) -> Caption:
    before, after = text[max(begin - MOST_AROUND, 0) : begin], text[end : end + MOST_AROUND]
    if len(before) < begin:
        before = "…" + before
    if end + len(after) < len(text):
        after += "…"
    return Caption(before, text[begin:end], after)
