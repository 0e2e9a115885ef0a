"""HDF5: token vectors as AllenNLP and NeuroX save them, or a matrix with a list of its words, as pandas saves it."""

import json
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import h5py
import numpy as np
from numpy.typing import NDArray

from ...store.errors import LexstoreError
from ...store.reporting import Advance
from .files import unpacked_path
from .vectors_block import Block, binary_block, check_dim

MAX_LAYERS = 1_000
BLOCK_VALUES = 1 << 20
PANDAS_COLUMN_NAMES = ("/axis0", "/block0_items")
INDEX = re.compile(r"0|[1-9][0-9]{0,17}")
OCCURRENCE = re.compile(r" \(Occurrence \d+\)$")  # How NeuroX tells equal sentences apart.


def word_blocks(path: Path, advance: Advance | None) -> Iterator[Block]:
    with _opened(path) as file, _readable(path):
        matrix, keys = _matrix_and_keys(path, file)
        rows, dim = matrix.shape
        check_dim(path, dim)
        step = BLOCK_VALUES // dim
        for start in range(0, rows, step):
            with np.errstate(over="ignore"):
                vectors = matrix[start : start + step].astype(np.float32)
            yield binary_block(path, keys[start : start + step].tolist(), vectors)
            if advance:
                advance(path.stat().st_size * len(vectors) / rows)


def _matrix_and_keys(path: Path, file: h5py.File) -> tuple[h5py.Dataset, h5py.Dataset]:
    """The file's one matrix of numbers, and its one list of strings with a word for each row."""
    if any(INDEX.fullmatch(str(name)) for name in file):
        raise LexstoreError(f"{path} has data sets named by number, as for tokens. Name their corpus with --corpus.")
    members: list[object] = []
    file.visititems(lambda _, member: members.append(member))
    datasets = [member for member in members if isinstance(member, h5py.Dataset)]
    matrices = [each for each in datasets if each.ndim == 2 and each.dtype.kind in "fiu"]
    lists = [
        each
        for each in datasets
        if h5py.check_string_dtype(each.dtype)
        and [each.shape] == [matrix.shape[:1] for matrix in matrices]
        and not str(each.name).endswith(PANDAS_COLUMN_NAMES)
    ]
    if len(lists) != 1:
        raise LexstoreError(
            f"{path} is HDF5 in a layout that is not read. Word vectors need one matrix of (words, dimensions), "
            "and one list of the words. Save them so, or as text."
        )
    return matrices[0], lists[0]


@contextmanager
def open_hdf5(path: Path) -> Iterator["SentenceVectors"]:
    with _opened(path) as file:
        with _readable(path):
            vectors = SentenceVectors(path, file)
        yield vectors


@contextmanager
def _opened(path: Path) -> Iterator[h5py.File]:
    with unpacked_path(path) as plain:
        with _readable(path):
            file = h5py.File(plain, "r")
        with file:
            yield file


class SentenceVectors:
    """One data set for each sentence, named by its index.

    `lengths` has the words in each sentence by its index, and `texts` its text if the file gives that.
    """

    def __init__(self, path: Path, file: h5py.File) -> None:
        self.path = path
        self.file = file
        indices = sorted(int(name) for name in map(str, file) if INDEX.fullmatch(name))
        if not indices:
            raise LexstoreError(
                f"{path} has no data sets named 0, 1, 2 and so on. "
                "Save one for each sentence, named by its index, as AllenNLP and NeuroX do. "
                "If it holds vectors of words, leave out --corpus."
            )
        self.layers, _, self.dim = self._shape(indices[0])
        check_dim(path, self.dim)
        self.lengths: dict[int, int] = {}
        for index in indices:
            layers, self.lengths[index], dim = self._shape(index)
            if (layers, dim) != (self.layers, self.dim):
                raise LexstoreError(
                    f"{path}: data set {index} has {layers} layers of {dim} dimensions, and data set "
                    f"{indices[0]} has {self.layers} of {self.dim}. Save each as (layers, words, dimensions)."
                )
        names = json.loads(np.asarray(file.get("sentence_to_index", "{}")).item())
        self.texts = {int(index): OCCURRENCE.sub("", text) for text, index in dict(names).items()}

    def read(self, index: int) -> NDArray[np.float32]:
        """(layers, words, dim). A word that has no vector is NaN throughout, and every other is finite."""
        with _readable(self.path), np.errstate(over="ignore"):
            vectors = np.asarray(self.file[str(index)], np.float32).reshape(self.layers, -1, self.dim)
        if not (sound := np.isfinite(vectors).all(axis=(0, 2)) | np.isnan(vectors).all(axis=(0, 2))).all():
            raise LexstoreError(
                f"{self.path}: word {sound.argmin() + 1} of data set {index} has a value that is not a "
                "finite number. Encode the sentences again, in float32 if the model overflowed."
            )
        return vectors

    def _shape(self, index: int) -> tuple[int, int, int]:
        dataset = self.file[str(index)]
        if isinstance(dataset, h5py.Dataset) and dataset.dtype.kind == "f" and dataset.ndim in (2, 3):
            layers, words, dim = (1, *dataset.shape)[-3:]
            if 0 < layers <= MAX_LAYERS:
                return layers, words, dim
        raise LexstoreError(
            f"{self.path}: data set {index} is not an array of floats shaped (words, dimensions) or "
            f"(layers, words, dimensions), with 1 to {MAX_LAYERS:,} layers. Save it so."
        )


@contextmanager
def _readable(path: Path) -> Iterator[None]:
    try:
        yield
    except (OSError, RuntimeError, LookupError, TypeError, ValueError) as error:
        raise LexstoreError(f"{path} cannot be read as HDF5 ({error}). Fetch it again.") from None
