"""Reading a space: from keys to slots, and from slots to vectors.

A slot is a row's number when the space's segments are laid end to end.
"""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
import pyarrow as pa

from .chunks import Chunk, widen
from .indexes import ranges

if TYPE_CHECKING:
    from .snapshot import Snapshot

NO_VECTOR = -1  # the slot of a token without pieces, or of a word that the space lacks
NOT_ENCODED = -2  # the slot of a token that the space has never seen

BLOCK_VALUES = 1 << 17  # a block of this many values stays in a core's cache while it is widened
CORES = min(os.cpu_count() or 1, 8)


@dataclass(frozen=True)
class Space:
    """What a space is. Two ingests may share one only if they agree on all but `made_with`."""

    name: str
    kind: Literal["token", "type"]
    model: str
    revision: str | None = None
    layers: tuple[int, ...] = (0,)
    depth: int = 0  # the model's last layer, stored or not
    settings: dict[str, Any] = field(default_factory=dict)  # all else that decides the vectors, as JSON
    made_with: dict[str, Any] = field(default_factory=dict, compare=False)  # versions and the like

    @property
    def deepest(self) -> int:
        """The layer that the bare name stands for. A copy keeps it, even if it lacks that layer."""
        return self.made_with.get("deepest", self.layers[-1])


class StoredSpace:
    """A space as one snapshot has it. Indexes and maps are made on first use and then kept."""

    def __init__(self, snapshot: Snapshot, owner: str, draft: bool, space: Space) -> None:
        self.snapshot, self.owner, self.draft, self.space = snapshot, owner, draft, space
        self._mapped: dict[tuple[int, int], np.ndarray] = {}

    @cached_property
    def chunks(self) -> dict[int, list[Chunk]]:
        """Each layer's chunks, by segment."""
        chunks = self.snapshot.chunks(self.owner)
        rank = {segment: i for i, segment in enumerate(dict.fromkeys(chunk.segment for chunk in chunks))}
        by_layer: dict[int, list[Chunk]] = {layer: [] for layer in self.space.layers}
        for chunk in sorted(chunks, key=lambda chunk: rank[chunk.segment]):
            by_layer[int(chunk.name)].append(chunk)
        return by_layer

    @cached_property
    def segments(self) -> list[str]:
        return [chunk.segment for chunk in self.chunks[self.space.layers[0]]]

    @cached_property
    def offsets(self) -> np.ndarray:
        """The first slot of each segment, and the number of slots."""
        return np.cumsum([0, *(chunk.shape[0] for chunk in self.chunks[self.space.layers[0]])])

    def dim(self, layer: int) -> int:
        return self.chunks[layer][0].shape[1] if self.segments else 0

    def damaged_segments(self) -> list[str]:
        folder = self.snapshot.folder
        return sorted({chunk.segment for chunks in self.chunks.values() for chunk in chunks if chunk.fault(folder)})

    def _keys(self, table: str, query: str, **tables: object) -> pa.Table:
        """Run `query` over `keys`: this space's rows of a key table, each with its `slot`."""
        keys = f"""
            SELECT k.*, coalesce(first + row, {NO_VECTOR}) AS slot FROM lexstore.{table} AS k
            LEFT JOIN (SELECT unnest($2::VARCHAR[]) AS segment, unnest($3::BIGINT[]) AS first) USING (segment)
            WHERE owner = $1"""
        first = self.offsets[:-1].tolist()
        return self.snapshot.table(f"WITH keys AS ({keys}) {query}", self.owner, self.segments, first, **tables)

    @cached_property
    def _runs(self) -> list[np.ndarray]:
        """First token, length and first slot of each run, by token, after an empty run that precedes all."""
        runs = self._keys("token_runs", "SELECT token_id, length, slot FROM keys")
        columns = [column.to_numpy() for column in runs.columns]
        order = np.argsort(columns[0], kind="stable")
        return [np.concatenate([[0], column[order]]) for column in columns]

    def token_slots(self, token_ids: np.ndarray) -> np.ndarray:
        starts, lengths, slots = self._runs
        run = np.searchsorted(starts[1:], token_ids, "right")
        within = token_ids - starts[run]
        return np.where((within >= 0) & (within < lengths[run]), slots[run] + within, NOT_ENCODED)

    def tokens(self) -> tuple[np.ndarray, np.ndarray]:
        """Every token that was encoded, in order, and its slot."""
        starts, lengths, slots = self._runs
        return ranges(starts, lengths), ranges(slots, lengths)

    def word_slots(self, words: pa.Array) -> np.ndarray:
        """Look words up in NFC: exactly, and failing that without case, where lower case wins."""
        slots = np.full(len(words), NO_VECTOR)
        for fold in ("", "lower"):
            if len(lacking := np.flatnonzero(slots < 0)):
                query = f"""
                    SELECT i, arg_min(slot, (keys.word <> lower(keys.word), slot)) FROM "$asked" AS asked
                    JOIN keys ON {fold}(keys.word) = {fold}(nfc_normalize(asked.word)) GROUP BY i"""
                found = self._keys("words", query, asked=pa.table({"i": lacking, "word": words.take(lacking)}))
                slots[found[0].to_numpy()] = found[1].to_numpy()
        return slots

    def words(self, slots: np.ndarray | None = None) -> pa.Table:
        """`word`, `count` and `slot`, by slot: of every word, or of those in `slots`."""
        if slots is None:
            return self._keys("words", "SELECT word, count, slot FROM keys ORDER BY slot")
        query = 'SELECT word, count, slot FROM keys SEMI JOIN "$asked" USING (slot) ORDER BY slot'
        return self._keys("words", query, asked=pa.table({"slot": slots}))

    def words_at(self, slots: np.ndarray) -> pa.Array:
        """The word at each of `slots`."""
        found = self.words(slots)
        return found["word"].take(np.searchsorted(found["slot"].to_numpy(), slots)).combine_chunks()

    def live_slots(self) -> np.ndarray:
        """The slots that a key points to, in order. Repairs and removals leave others behind."""
        if self.space.kind == "token":
            slots = self.tokens()[1]
        elif self.snapshot.value("SELECT count(*) FROM lexstore.words WHERE owner = ?", self.owner) == self.offsets[-1]:
            return np.arange(self.offsets[-1])
        else:
            slots = self.words()["slot"].to_numpy()
        return np.sort(slots[slots >= 0])

    def _array(self, layer: int, segment: int) -> np.ndarray:
        if (layer, segment) not in self._mapped:
            self._mapped[layer, segment] = self.chunks[layer][segment].read(self.snapshot.folder)
        return self._mapped[layer, segment]

    def blocks(self, layer: int, slots: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray, slice]]:
        """Cut sorted slots into cache-sized blocks: a mapped chunk, rows of it, and their place in `slots`."""
        bounds = np.searchsorted(slots, self.offsets).tolist()
        step = max(1, BLOCK_VALUES // max(self.dim(layer), 1))
        for segment, offset in enumerate(self.offsets[:-1].tolist()):
            for start in range(bounds[segment], bounds[segment + 1], step):
                place = slice(start, min(start + step, bounds[segment + 1]))
                yield self._array(layer, segment), slots[place] - offset, place

    def visit(self, layer: int, slots: np.ndarray, use: Callable[[slice, np.ndarray], None]) -> None:
        """Call `use(place, float32 vectors of slots[place])` for blocks of sorted slots, on all cores.

        The vectors are valid only during the call.
        """

        def work(blocks: Sequence[tuple[np.ndarray, np.ndarray, slice]]) -> None:
            scratch = np.empty((max(len(rows) for _, rows, _ in blocks), self.dim(layer)), np.float32)
            for array, rows, place in blocks:
                whole = rows[-1] - rows[0] == len(rows) - 1 and (np.diff(rows) == 1).all()
                block = array[rows[0] : rows[-1] + 1] if whole else array.take(rows, axis=0)
                use(place, block if block.dtype == np.float32 else widen(block, scratch[: len(rows)]))

        blocks = list(self.blocks(layer, slots))
        threads = min(CORES, len(slots) * self.dim(layer) // (32 * BLOCK_VALUES), len(blocks))
        if threads > 1:
            with ThreadPoolExecutor(threads) as pool:
                list(pool.map(work, [blocks[i::threads] for i in range(threads)]))
        elif blocks:
            work(blocks)

    def gather(self, layer: int, slots: np.ndarray) -> np.ndarray:
        """The float32 vectors, (slots, dim), in the order asked for. A negative slot gives NaN."""
        out = np.empty((len(slots), self.dim(layer)), np.float32)
        order = np.argsort(slots)
        out[slots < 0] = np.nan
        self.visit(layer, slots[order], lambda place, vectors: out.__setitem__(order[place], vectors))
        return out
