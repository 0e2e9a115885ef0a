"""What every reader of word vectors yields, and the rules for keys and values that they share."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from ...store.errors import LexstoreError

MAX_DIM = 65_536
MAX_KEY_BYTES = 10_000


@dataclass(frozen=True)
class Block:
    """Some keys in the file's order, their vectors (words, dim), and those keys that had to be repaired."""

    words: list[str]
    vectors: NDArray[np.float32]
    repaired: tuple[str, ...] = ()

    def take(self, rows: list[int]) -> "Block":
        words = [self.words[row] for row in rows]
        return Block(words, self.vectors[rows], tuple(sorted(set(self.repaired).intersection(words))))


def decode_key(key: bytes) -> str:
    """A byte that is no part of a UTF-8 character is spelled `\\xc3`, so keys that differ stay apart."""
    return key.decode(errors="backslashreplace")


def binary_block(path: Path, keys: list[bytes], vectors: NDArray[np.float32]) -> Block:
    """The block for keys as a binary file has them."""
    words = [decode_key(key) for key in keys]
    if not (finite := np.isfinite(vectors).all(axis=1)).all():
        raise LexstoreError(
            f"{path}: the vector of {words[finite.argmin()]!r} has a value that is not a finite number. "
            "Fetch or train the vectors again."
        )
    repaired = tuple(word for word, key in zip(words, keys, strict=True) if word.encode() != key)
    return Block(words, vectors, repaired)


def check_dim(path: Path, dim: int) -> None:
    if not 0 < dim <= MAX_DIM:
        raise LexstoreError(f"{path} has vectors of {dim:,} dimensions, and the limit is 1 to {MAX_DIM:,}.")
