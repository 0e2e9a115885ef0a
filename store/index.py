"""The index of a space: from its keys, which are token ids or words, to its rows.

A slot is a row's number when the space's segments are laid end to end.
"""

from functools import cached_property

import numpy as np
import pyarrow as pa

from .casing import fold_sql
from .catalog import Catalog, literal
from .chunks import Chunk
from .indexes import ranges
from .provenance import Space

NO_VECTOR = -1  # the slot of a token without pieces, or of a word that the space lacks
NOT_ENCODED = -2  # the slot of a token that the space has never seen
KEY_TABLES = {"token": "token_runs", "type": "words"}


class SpaceIndex:
    """A space's segments and keys, as one state of the catalog has them. Each is read on first use and then kept."""

    def __init__(self, catalog: Catalog, owner: str, draft: bool, space: Space) -> None:
        self.catalog = catalog
        self.snapshot = catalog  # TRANSITIONAL
        self.owner = owner
        self.draft = draft
        self.space = space

    @cached_property
    def chunks(self) -> dict[int, list[Chunk]]:
        """Each layer's chunks, by segment."""
        chunks = self.catalog.chunks(self.owner)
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
        folder = self.catalog.folder
        return sorted({chunk.segment for chunks in self.chunks.values() for chunk in chunks if chunk.fault(folder)})

    def sound_keys(self) -> pa.Table:
        """Every key, with `sound`: whether its segment is undamaged. The others need encoding or copying again.

        For a type space the keys are each `word`. For a token space they are runs: `length` tokens from `token_id`.
        """
        columns = "word" if self.space.kind == "type" else "token_id, length"
        damaged = pa.table({"segment": pa.array(self.damaged_segments(), pa.string())})
        return self._ask(f'SELECT {columns}, segment NOT IN (FROM "$damaged") AS sound FROM keys', damaged=damaged)

    def _ask(self, query: str, *parameters: object, **tables: object) -> pa.Table:
        """Run `query` over `keys`: this space's rows of its key table, each with its `slot`."""
        keys = f"""
            SELECT own.*, coalesce(first_slot + row, {NO_VECTOR}) AS slot
            FROM lexstore.{KEY_TABLES[self.space.kind]} AS own LEFT JOIN "$segments" USING (segment)
            WHERE owner = {literal(self.owner)}"""
        segments = pa.table({"segment": pa.array(self.segments, pa.string()), "first_slot": self.offsets[:-1]})
        return self.catalog.table(f"WITH keys AS ({keys}) {query}", *parameters, segments=segments, **tables)

    @cached_property
    def _runs(self) -> list[np.ndarray]:
        """First token, length and first slot of each run, by token, after an empty run that precedes all."""
        runs = self._ask("SELECT token_id, length, slot FROM keys")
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
        exactly = "keys.word = nfc_normalize(asked.word)"
        without_case = f"{fold_sql('keys.word')} = {fold_sql('asked.word')}"
        for is_match in (exactly, without_case):
            if len(lacking := np.flatnonzero(slots < 0)):
                query = f"""
                    SELECT i, arg_min(slot, (keys.word <> lower(keys.word), slot)) FROM "$asked" AS asked
                    JOIN keys ON {is_match} GROUP BY i"""
                found = self._ask(query, asked=pa.table({"i": lacking, "word": words.take(lacking)}))
                slots[found[0].to_numpy()] = found[1].to_numpy()
        return slots

    def words(self, slots: np.ndarray | None = None) -> pa.Table:
        """`word`, `count` and `slot`, by slot: of every word, or of those in `slots`."""
        if slots is None:
            return self._ask("SELECT word, count, slot FROM keys ORDER BY slot")
        query = 'SELECT word, count, slot FROM keys SEMI JOIN "$asked" USING (slot) ORDER BY slot'
        return self._ask(query, asked=pa.table({"slot": slots}))

    def words_at(self, slots: np.ndarray) -> pa.Array:
        """The word at each of `slots`."""
        found = self.words(slots)
        return found["word"].take(np.searchsorted(found["slot"].to_numpy(), slots)).combine_chunks()

    def live_slots(self) -> np.ndarray:
        """The slots that a key points to, in order. Repairs and removals leave others behind."""
        if self.space.kind == "token":
            slots = self.tokens()[1]
        elif self.catalog.value("SELECT count(*) FROM lexstore.words WHERE owner = ?", self.owner) == self.offsets[-1]:
            return np.arange(self.offsets[-1])
        else:
            slots = self.words()["slot"].to_numpy()
        return np.sort(slots[slots >= 0])
