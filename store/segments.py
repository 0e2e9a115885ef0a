"""Segments: the unit of writing, resuming and distribution. One never changes once it is written."""

import os
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa

from .catalog import Catalog
from .chunks import Chunk, ChunkWriter, sync
from .space_index import add_keys, token_runs
from .surprisals import add_surprisals

LARGE_BYTES = 1 << 26
WRITERS = 8


@dataclass(frozen=True)
class Segment:
    """Finished files that wait for a commit. `keys` has columns of `token_runs` or of `words`, if any.

    `surprisals` may also be of tokens whose keys lie in earlier segments.
    """

    name: str
    chunks: tuple[Chunk, ...]
    keys: pa.Table | None = None
    surprisals: pa.Table | None = None

    def record(self, commit: Catalog, owner: str) -> None:
        if self.chunks:
            rows = [{**vars(chunk), "bytes": chunk.bytes} for chunk in self.chunks]
            insert = 'INSERT INTO lexstore.chunks BY NAME SELECT ? AS owner, * FROM "$new"'
            commit.run(insert, owner, new=pa.Table.from_pylist(rows))
        if self.keys is not None:
            add_keys(commit, owner, self.name, self.keys)
        if self.surprisals is not None:
            add_surprisals(commit, owner, self.surprisals)


class SegmentWriter:
    """Streams a segment's arrays to disk. It touches no catalog, so any process may run one."""

    def __init__(self, folder: Path, lock: str) -> None:
        self._folder = folder
        self._name = f"{lock}-{os.urandom(8).hex()}"
        self._writers: dict[object, ChunkWriter] = {}

    def append(self, blocks: Mapping[int, np.ndarray] | Mapping[str, np.ndarray]) -> None:
        """Add rows to each array, which is named by its layer or its part in a map."""
        filled = {name: block for name, block in blocks.items() if len(block)}
        for name in filled:
            if name not in self._writers:
                self._writers[name] = ChunkWriter(self._folder, self._name, str(name))
        if len(filled) > 1 and sum(block.nbytes for block in filled.values()) > LARGE_BYTES:
            with ThreadPoolExecutor(WRITERS) as pool:
                list(pool.map(self._append_durably, filled, filled.values()))
        else:
            for name, block in filled.items():
                self._writers[name].append(block)

    def _append_durably(self, name: object, block: np.ndarray) -> None:
        """Flushing as we go keeps the disk busy while a GPU works on the next batch."""
        self._writers[name].append(block)
        sync(self._writers[name].file)

    def finish(self, keys: pa.Table | None = None, surprisals: pa.Table | None = None) -> Segment:
        with ThreadPoolExecutor(WRITERS) as pool:
            return Segment(self._name, tuple(pool.map(ChunkWriter.finish, self._writers.values())), keys, surprisals)


def word_keys(words: Sequence[str] | pa.Array, counts: Sequence[int] | np.ndarray | None = None) -> pa.Table:
    """The keys of a segment with a row for each word, in NFC. `counts` are contexts or corpus frequencies."""
    count = pa.nulls(len(words), pa.int64()) if counts is None else counts
    return pa.table({"row": np.arange(len(words)), "word": pa.array(words, pa.string()), "count": count})


def token_keys(token_ids: np.ndarray, without_vectors: np.ndarray | None = None) -> pa.Table:
    """The keys of a segment with a row for each of `token_ids`; `without_vectors` were encoded and have none."""
    lacking = np.empty(0, np.int64) if without_vectors is None else without_vectors
    rows = np.concatenate([np.arange(len(token_ids)), np.full(len(lacking), -1)])
    return token_runs(np.concatenate([token_ids, lacking]), rows)
