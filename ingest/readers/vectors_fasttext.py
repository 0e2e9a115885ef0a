"""fastText's binary models, in which a word's vector is the mean of its own row and its n-grams' rows.

The layout is that of `FastText::saveModel`: settings, dictionary, then the input matrix, which is mapped.
"""

import mmap
import struct
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from ...store.errors import LexstoreError
from .files import unpacked_path
from .vectors_block import MAX_DIM, MAX_KEY_BYTES, Block, binary_block

MAGIC = struct.pack("<i", 793712314)  # Models from before April 2017 have neither it nor a version.
SETTINGS = struct.Struct("<12id")
CLASSIFIER = 3
BLOCK_VALUES = 1 << 18
FNV_OFFSET, FNV_PRIME = 2166136261, 16777619


def is_fasttext(start: bytes) -> bool:
    """Whether a file that starts so is a fastText model. An old one is told by settings that make sense."""
    if start.startswith(MAGIC) or len(start) < SETTINGS.size:
        return start.startswith(MAGIC)
    dim, _, _, _, _, _, loss, model, *_ = SETTINGS.unpack_from(start)
    return 0 < dim <= MAX_DIM and 1 <= loss <= 4 and 1 <= model <= CLASSIFIER


@contextmanager
def open_fasttext(path: Path) -> Iterator["FastText"]:
    with unpacked_path(path) as plain, plain.open("rb") as file:
        content = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
        try:
            model = FastText(path, content)
        except (struct.error, ValueError):
            raise LexstoreError(f"{path} is a fastText model, but cut short or damaged. Fetch it again.") from None
        yield model


class FastText:
    """A model's vocabulary, `keys`, and the vector of any word in or out of it."""

    def __init__(self, path: Path, content: mmap.mmap) -> None:
        def take(layout: str) -> tuple[int, ...]:
            return struct.unpack(layout, content.read(struct.calcsize(layout)))

        self.path = path
        is_new = content[:4] == MAGIC
        content.seek(8 if is_new else 0)  # past the magic number and the version
        self.dim, _, _, _, _, _, _, model, self.buckets, self.shortest, self.longest, *_ = take(SETTINGS.format)
        if model == CLASSIFIER:
            raise LexstoreError(f"{path} is a fastText classifier. Give the .vec file that was saved with it.")
        size, *_ = take("<3i2q" if is_new else "<3iq")
        self.keys: list[bytes] = []
        position = content.tell()
        for _ in range(size):
            if (end := content.find(b"\0", position, position + MAX_KEY_BYTES + 1)) < 0:
                raise ValueError("a key has no end")
            self.keys.append(content[position:end])
            position = end + 10  # Its zero, its count and its kind.
        if is_new:
            position += 1  # The flag for quantisation, which only a classifier sets.
        content.seek(position)
        rows, dim = take("<2q")
        if (rows, dim) != (size + self.buckets, self.dim) or self.buckets < 0 or not 0 < dim <= MAX_DIM:
            raise ValueError("the matrix is not the size that the settings give")
        # As bytes, because the matrix starts at any offset and NumPy is slow on floats that are not aligned.
        self.matrix = np.frombuffer(content, np.uint8, rows * dim * 4, content.tell()).reshape(rows, -1)

    def known(self, indices: Sequence[int]) -> Iterator[Block]:
        """The vectors of the keys at `indices`."""
        return self._blocks([self.keys[index] for index in indices], indices)

    def unseen(self, words: Sequence[str]) -> Iterator[Block]:
        """Vectors from n-grams alone. A word too short to have any is left out."""
        return self._blocks([key for word in words if self._ngram_rows(key := word.encode())], [])

    def _blocks(self, keys: list[bytes], own_rows: Sequence[int]) -> Iterator[Block]:
        step = BLOCK_VALUES // self.dim
        for start in range(0, len(keys), step):
            some = keys[start : start + step]
            vectors = np.empty((len(some), self.dim), np.float32)
            for index, (key, vector) in enumerate(zip(some, vectors, strict=True), start):
                rows = [*own_rows[index : index + 1], *self._ngram_rows(key)]
                np.add.reduce(self.matrix.take(rows, axis=0).view("<f4"), out=vector)
                vector /= len(rows)
            yield binary_block(self.path, some, vectors)

    def _ngram_rows(self, key: bytes) -> list[int]:
        """Each n-gram's row, by the FNV-1a hash of its bytes, which fastText takes as signed."""
        if not self.buckets:
            return []
        characters: list[list[int]] = []
        for byte in b"<" + key + b">":
            if byte & 0xC0 != 0x80:
                characters.append([])
            characters[-1].append(byte if byte < 0x80 else byte | 0xFFFFFF00)
        rows = []
        first = len(self.keys)  # the n-grams' rows follow the words'
        for start in range(len(characters)):
            shortest = self.shortest if 0 < start < len(characters) - 1 else max(self.shortest, 2)
            state = FNV_OFFSET
            for length, character in enumerate(characters[start : start + self.longest], 1):
                for byte in character:
                    state = (state ^ byte) * FNV_PRIME & 0xFFFFFFFF
                if length >= shortest:
                    rows.append(first + state % self.buckets)
        return rows
