"""Tell a file of vectors by its content, and stream it in blocks."""

from collections.abc import Iterator
from pathlib import Path
from typing import Literal

from ...store.errors import LexstoreError, require
from ...store.reporting import Advance
from .files import first_bytes
from .vectors_binary import binary_blocks, is_binary
from .vectors_block import Block
from .vectors_fasttext import is_fasttext, open_fasttext
from .vectors_text import text_vector_blocks

Format = Literal["text", "word2vec", "fasttext", "hdf5"]

HDF5 = b"\x89HDF\r\n\x1a\n"
REFUSED = {
    (b"\x80\x02", b"\x80\x03", b"\x80\x04", b"\x80\x05"): (
        "a Python pickle, which is never loaded because it can run any code. If you trust it, "
        "load it in gensim and write it out with save_word2vec_format."
    ),
    (b"PK\x03\x04",): "a workbook or an archive in an archive. Save the vectors as text, or unpack it.",
    (b"\x93NUMPY",): "a NumPy array, which has no words. Write each word and its numbers on a line of text.",
}


def vector_format(path: Path) -> Format:
    start = first_bytes(path, 1 << 16)
    for signatures, description in REFUSED.items():
        if start.startswith(signatures):
            raise LexstoreError(f"{path} is {description}")
    if start.startswith(HDF5):
        return "hdf5"
    return "fasttext" if is_fasttext(start) else "word2vec" if is_binary(start) else "text"


def vector_blocks(path: Path, advance: Advance | None = None, encoding: str | None = None) -> Iterator[Block]:
    """Every key of a file of word vectors, in order. `advance` is told how many of its bytes are done."""
    match vector_format(path):
        case "text":
            yield from text_vector_blocks(path, advance, encoding)
        case "word2vec":
            yield from binary_blocks(path, advance)
        case "fasttext":
            with open_fasttext(path) as model:
                size = path.stat().st_size
                for block in model.known(range(len(model.keys))):
                    yield block
                    if advance:
                        advance(size * len(block.words) / len(model.keys))
        case "hdf5":
            require("h5py", "hdf5")
            from .vectors_hdf5 import word_blocks

            yield from word_blocks(path, advance)
