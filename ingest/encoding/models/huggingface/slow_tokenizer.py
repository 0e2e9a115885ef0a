"""A tokenizer written in Python (PhoBERT, XLM, ByT5). It gives no offsets, so its pieces are looked for in the text."""

import re
import unicodedata
from difflib import SequenceMatcher
from functools import cache, lru_cache
from typing import Any

import numpy as np

from .....store.errors import LexstoreError
from ....readers.words import word_spans
from ...alignment import Split

MOST_CHARACTERS = 10_000  # in a sentence whose pieces do not spell it; comparing the two takes quadratic time
JOINING_MARKS = re.compile(r"^##(?=.)|(?<=.)@@$|</w>$|▁")
BYTE_PIECE = re.compile(r"<0x[0-9A-F]{2}>")
CHUNK = re.compile(r"\S+")
UNSPELT = "\0"  # stands for a piece that does not say which characters it covers


class SlowTokenizer:
    def __init__(self, tokenizer: Any) -> None:
        self._tokenizer = tokenizer
        self._special = tokenizer.all_special_tokens
        self._placed_in_chunk = lru_cache(1 << 16)(self._place_in_chunk)

    def example(self) -> tuple[list[int], list[int]]:
        """The ids of a short text with the usual special tokens, and a 1 for each id that is one of those."""
        encoding = self._tokenizer("a", return_special_tokens_mask=True)
        return encoding["input_ids"], encoding["special_tokens_mask"]

    def split(self, texts: list[str]) -> Split:
        ids = []
        bounds = [0]
        offsets = [np.empty((0, 2), np.int64)]
        for text in texts:
            pieces = self._pieces(text)
            ids += self._tokenizer.convert_tokens_to_ids(pieces)
            bounds.append(len(ids))
            offsets += self._offsets(pieces, text)
        return Split(np.array(ids, np.int64), np.array(bounds), np.concatenate(offsets))

    def _pieces(self, text: str) -> list[str]:
        # `[SEP]` in a sentence is text. The option also splits the words that were added to a vocabulary.
        has_special = any(token in text for token in self._special)
        return self._tokenizer.tokenize(text, split_special_tokens=has_special)

    def _offsets(self, pieces: list[str], text: str) -> list[np.ndarray]:
        """Most tokenizers cut each chunk between spaces by itself, and in a chunk there is less to mistake."""
        chunk_pieces, offsets = [], []
        for chunk in CHUNK.finditer(text):
            own_pieces, own_offsets = self._placed_in_chunk(chunk[0])
            chunk_pieces += own_pieces
            offsets.append(own_offsets + chunk.start())
        return offsets if chunk_pieces == pieces else [offsets_of(pieces, text, self._tokenizer.unk_token)]

    def _place_in_chunk(self, chunk: str) -> tuple[list[str], np.ndarray]:
        pieces = self._pieces(chunk)
        return pieces, offsets_of(pieces, chunk, self._tokenizer.unk_token)


def offsets_of(pieces: list[str], text: str, unknown: str | None) -> np.ndarray:
    """(pieces, 2): the characters of `text` that each piece covers. A piece of white space covers none."""
    if pieces == [chr(byte) for byte in text.encode()]:
        starts = np.repeat(np.arange(len(text)), [len(character.encode()) for character in text])
        return np.column_stack([starts, starts + 1])

    # The letters of the pieces and those of the text, each with the piece or the character that it came from.
    spellings = [_spelling(piece, unknown) for piece in pieces]
    piece_of = np.repeat(np.arange(len(pieces)), [len(spelling) for spelling in spellings])
    letters = [_letters(character) for character in text]
    character_of = np.repeat(np.arange(len(text)), [len(each) for each in letters])

    starts = np.full(len(pieces), len(text))
    ends = np.zeros(len(pieces), np.int64)
    for change, first, stop, text_first, text_stop in _changes("".join(spellings), "".join(letters)):
        owners = piece_of[first:stop]
        characters = character_of[text_first:text_stop]
        if change == "equal":
            spans = np.column_stack([characters, characters + 1])
        elif change == "replace":
            owners = np.unique(owners)
            spans = _shared_out(text, characters[0], characters[-1] + 1, len(owners))
        else:
            continue
        np.minimum.at(starts, owners, spans[:, 0])
        np.maximum.at(ends, owners, spans[:, 1])
    return np.column_stack([np.minimum(starts, ends), ends])


def _changes(spelt: str, written: str) -> list[Any]:
    """The stretches in which the two are equal or differ, as difflib's opcodes."""
    if spelt == written:
        return [("equal", 0, len(spelt), 0, len(written))]
    if len(written) > MOST_CHARACTERS:
        raise LexstoreError(
            f"this model's tokenizer gives no offsets, so a sentence may have {MOST_CHARACTERS:,} characters "
            f"at most. Split the one that has {len(written):,}."
        )
    return SequenceMatcher(None, spelt, written, autojunk=False).get_opcodes()


def _shared_out(text: str, start: int, end: int, pieces: int) -> np.ndarray:
    """Spans for pieces that stand for `text[start:end]`: a word each if they are as many, or else all of it."""
    words = word_spans(text[start:end])
    return np.array(words) + start if len(words) == pieces else np.tile([start, end], (pieces, 1))


def _spelling(piece: str, unknown: str | None) -> str:
    if piece == unknown or BYTE_PIECE.fullmatch(piece):
        return UNSPELT
    return "".join(map(_letters, JOINING_MARKS.sub("", piece)))


@cache
def _letters(character: str) -> str:
    """A character without what tokenizers often drop: its case, its accents, or all of it if it is white space."""
    parts = unicodedata.normalize("NFKD", character).casefold()
    return "".join(part for part in parts if not (part.isspace() or unicodedata.combining(part)))
