"""A sentence as every corpus reader gives it, and the limits on its size."""

from dataclasses import dataclass

from ...store.errors import LexstoreError
from .words import word_spans

MAX_SENTENCE_WORDS = 100_000
MAX_SENTENCE_CHARS = 1_000_000
MAX_WORD_CHARS = 10_000

Span = tuple[int, int]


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


def cut(text: str) -> Sentence:
    """Plain text as a sentence. One that `check_limits` will refuse for its length is not worth cutting."""
    spans = word_spans(text) if len(text) <= MAX_SENTENCE_CHARS else []
    return Sentence(text, [text[start:end] for start, end in spans], spans)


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
