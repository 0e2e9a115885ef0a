"""Segments: the unit of writing, resuming and distribution. One never changes once it is written."""

import os
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa

from .chunks import Chunk, ChunkWriter, sync
from .commit import Commit
from .indexes import ranges

LARGE_BYTES = 1 << 26
WRITERS = 8


@dataclass(frozen=True)
class Segment:
    """Finished files that wait for a commit. `keys` has columns of `token_runs` or of `words`, if any."""

    name: str
    chunks: tuple[Chunk, ...]
    keys: pa.Table | None = None

    def record(self, commit: Commit, owner: str) -> None:
        if self.chunks:
            rows = [{**vars(chunk), "bytes": chunk.bytes} for chunk in self.chunks]
            insert = 'INSERT INTO lexstore.chunks BY NAME SELECT ? AS owner, * FROM "$new"'
            commit.run(insert, owner, new=pa.Table.from_pylist(rows))
        if self.keys is not None:
            table = "words" if "word" in self.keys.column_names else "token_runs"
            insert = f'INSERT INTO lexstore.{table} BY NAME SELECT ? AS owner, ? AS segment, * FROM "$new"'
            commit.run(insert, owner, self.name, new=self.keys)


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

    def finish(self, keys: pa.Table | None = None) -> Segment:
        with ThreadPoolExecutor(WRITERS) as pool:
            return Segment(self._name, tuple(pool.map(ChunkWriter.finish, self._writers.values())), keys)


def word_keys(words: Sequence[str] | pa.Array, counts: Sequence[int] | np.ndarray | None = None) -> pa.Table:
    """The keys of a segment with a row for each word, in NFC. `counts` are contexts or corpus frequencies."""
    count = pa.nulls(len(words), pa.int64()) if counts is None else counts
    return pa.table({"row": np.arange(len(words)), "word": pa.array(words, pa.string()), "count": count})


def token_keys(token_ids: np.ndarray, without_pieces: np.ndarray | None = None) -> pa.Table:
    """The keys of a segment with a row for each of `token_ids`; `without_pieces` were encoded and have none."""
    lacking = np.empty(0, np.int64) if without_pieces is None else without_pieces
    rows = np.concatenate([np.arange(len(token_ids)), np.full(len(lacking), -1)])
    return token_runs(np.concatenate([token_ids, lacking]), rows)


def token_runs(token_ids: np.ndarray, rows: np.ndarray) -> pa.Table:
    """Tokens and their rows (-1 for none), packed into runs in which both count up by one."""
    order = np.argsort(token_ids, kind="stable")
    token_ids, rows = token_ids[order], rows[order]
    continues = (np.diff(token_ids) == 1) & (np.diff(rows) == 1) & (rows[:-1] >= 0)
    starts = np.flatnonzero(np.concatenate([[True], ~continues])[: len(rows)])
    lengths = np.diff(starts, append=len(rows))
    row = pa.array(rows[starts], mask=rows[starts] < 0)
    return pa.table({"token_id": token_ids[starts], "length": lengths, "row": row})


def drop_tokens(commit: Commit, token_ids: np.ndarray, segments: Sequence[str]) -> None:
    """Forget that `segments` hold these tokens. A segment that is left with none goes."""
    for segment in segments:
        own = "FROM lexstore.token_runs WHERE segment = ?"
        runs = commit.table(f"SELECT owner, token_id, length, coalesce(row, -1) {own}", segment)
        commit.run(f"DELETE {own}", segment)
        owners, starts, lengths, rows = (column.to_numpy() for column in runs.columns)
        held = ranges(starts, lengths)
        if (keep := ~np.isin(held, token_ids)).any():
            Segment(segment, (), token_runs(held[keep], ranges(rows, lengths)[keep])).record(commit, owners[0])
        else:
            commit.run("DELETE FROM lexstore.chunks WHERE segment = ?", segment)


def drop_words(commit: Commit, words: pa.Table, segments: Sequence[str]) -> None:
    """As `drop_tokens`, for the column `word`."""
    for segment in segments:
        delete = 'DELETE FROM lexstore.words WHERE segment = ? AND word IN (SELECT word FROM "$gone")'
        commit.run(delete, segment, gone=words)
        if not commit.value("SELECT count(*) FROM lexstore.words WHERE segment = ?", segment):
            commit.run("DELETE FROM lexstore.chunks WHERE segment = ?", segment)
