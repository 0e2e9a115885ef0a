"""Write vectors for other tools: word2vec's text and binary formats, and the HDF5 of AllenNLP and NeuroX."""

import json
import re
from collections import Counter
from collections.abc import Sequence
from itertools import compress
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute
from numpy.typing import NDArray

from ..store.errors import LexstoreError, listing, require
from ..store.reporting import log

pc: Any = pyarrow.compute

BLOCK_VALUES = 1 << 20
UNFIT_FOR_BINARY = re.compile(r"^$|[ \n]")
UNFIT_FOR_TEXT = re.compile(r"^$|^[ \t\ufeff]|[ \t\v\f]$|[\0\r\n]")


def write_word2vec(path: Path | str, words: Sequence[str], vectors: NDArray[np.floating], binary: bool) -> None:
    """Write `vectors` (words, dim) as float32. Text has the fewest digits that give each value back."""
    _check_keys(words, binary)
    rows, dim = _distinct_rows(words, vectors), vectors.shape[1]
    step = BLOCK_VALUES // dim + 1
    with Path(path).open("wb") as file:
        file.write(b"%d %d\n" % (len(rows), dim))
        for start in range(0, len(rows), step):
            some = rows[start : start + step]
            block = vectors[some].astype("<f4", copy=False)
            bodies = [vector.tobytes() for vector in block] if binary else _as_text(block)
            file.writelines(b"%s %s\n" % (words[i].encode(), body) for i, body in zip(some, bodies, strict=True))


def write_hdf5(path: Path | str, sentences: Sequence[tuple[int, Sequence[str]]], vectors: NDArray[np.floating]) -> None:
    """Write a data set for each (index, forms), cut in order from `vectors` (layers, words, dim)."""
    require("h5py", "hdf5")
    import h5py

    ends = np.cumsum([0, *(len(forms) for _, forms in sentences)])
    if ends[-1] != vectors.shape[1]:
        raise ValueError(f"{ends[-1]} words but {vectors.shape[1]} vectors")
    names: dict[str, str] = {}
    occurrences: Counter[str] = Counter()
    with h5py.File(path, "w") as file:
        for (index, forms), end in zip(sentences, ends[1:], strict=True):
            file[str(index)] = vectors[:, end - len(forms) : end].astype(np.float32, copy=False)
            # NeuroX reads only the data sets that the index names, and tells equal sentences apart so.
            text = name = " ".join(forms)
            while name in names:
                occurrences[text] += 1
                name = f"{text} (Occurrence {occurrences[text] + 1})"
            names[name] = str(index)
        file.create_dataset("sentence_to_index", data=[json.dumps(names)], dtype=h5py.string_dtype())


def _check_keys(words: Sequence[str], binary: bool) -> None:
    unfit = UNFIT_FOR_BINARY if binary else UNFIT_FOR_TEXT
    if refused := [repr(word) for word in words if unfit.search(word)]:
        rule, others = ("a space", ".vec or .parquet") if binary else ("a space at either end", ".parquet")
        raise LexstoreError(
            f"a key in this format cannot be empty or have a line break or {rule}: {listing(refused)}. "
            f"Leave those rows out, or write {others}."
        )
    if phrases := [repr(word) for word in words if " " in word]:
        log.warning("Keys with spaces, which lexstore reads back but gensim does not: %s.", listing(phrases))


def _distinct_rows(words: Sequence[str], vectors: NDArray[np.floating]) -> list[int]:
    """Each word's first row. The format has one finite vector for a word."""
    finite = np.isfinite(vectors.sum(axis=1, dtype=np.float64))
    if missing := list(compress(words, ~finite)):
        raise LexstoreError(
            f"word2vec's formats cannot mark a missing vector, as for {listing(missing)}. Use --missing skip."
        )
    firsts: dict[str, int] = {}
    for row, word in enumerate(words):
        if (first := firsts.setdefault(word, row)) != row and not np.array_equal(vectors[first], vectors[row]):
            raise LexstoreError(
                f"word2vec's formats hold one vector for each word, and the rows have several for {word!r}. "
                "Write .parquet or .npy."
            )
    if repeats := len(words) - len(firsts):
        log.info("Each word is written once. Rows that repeat one: %s.", f"{repeats:,}")
    return list(firsts.values())


def _as_text(vectors: NDArray[np.floating]) -> list[bytes]:
    numbers = pa.array(vectors.ravel()).cast(pa.string())
    rows = pa.ListArray.from_arrays(np.arange(0, vectors.size + 1, vectors.shape[1], dtype=np.int32), numbers)
    return pc.binary_join(rows, " ").cast(pa.binary()).to_pylist()
