"""Token vectors as AllenNLP and NeuroX save them: one HDF5 data set for each sentence, named by its index."""

import json
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import h5py
import numpy as np
from numpy.typing import NDArray

from ...store.errors import LexstoreError
from .vectors_block import check_dim

MAX_LAYERS = 1_000
INDEX = re.compile(r"0|[1-9][0-9]{0,17}")
OCCURRENCE = re.compile(r" \(Occurrence \d+\)$")  # How NeuroX tells equal sentences apart.


@contextmanager
def open_hdf5(path: Path) -> Iterator["SentenceVectors"]:
    with _readable(path):
        file = h5py.File(path, "r")
    with file:
        with _readable(path):
            vectors = SentenceVectors(path, file)
        yield vectors


class SentenceVectors:
    """`lengths` has the words in each sentence by its index, and `texts` its text if the file gives that."""

    def __init__(self, path: Path, file: h5py.File) -> None:
        self.path, self.file = path, file
        indices = sorted(int(name) for name in map(str, file) if INDEX.fullmatch(name))
        if not indices:
            raise LexstoreError(
                f"{path} has no data sets named 0, 1, 2 and so on. "
                "Save one for each sentence, named by its index, as AllenNLP and NeuroX do."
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
        raise LexstoreError(
            f"{path} cannot be read as HDF5 ({error}). Unpack it if it is gzipped, or fetch it again."
        ) from None
