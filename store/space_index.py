"""The index of a space: from its keys, which are token ids or words, to its rows.

A slot is a row's number when the space's segments are laid end to end.
"""

from collections import Counter
from collections.abc import Sequence
from functools import cached_property

import numpy as np
import pyarrow as pa

from .casing import fold_sql
from .catalog import Catalog, literal
from .chunks import Chunk
from .indexes import ranges
from .provenance import Space

NO_VECTOR = -1  # the slot of a token without pieces or in a space without layers, or of a word that it lacks
NOT_ENCODED = -2  # the slot of a token that the space has never seen
KEY_TABLES = {"token": "token_runs", "type": "words"}
BEST_SLOT = "arg_min(slot, (keys.word <> lower(keys.word), slot))"
SCANS_BEFORE_A_DICTIONARY = 20


class SpaceIndex:
    """A space's segments and keys, as one state of the catalog has them. Each is read on first use and then kept."""

    def __init__(self, catalog: Catalog, owner: str, draft: bool, space: Space) -> None:
        self.catalog = catalog
        self.owner = owner
        self.draft = draft
        self.space = space
        self._scans: Counter[str] = Counter()
        self._dictionaries: dict[str, dict[str, int]] = {}

    @cached_property
    def chunks(self) -> dict[int, list[Chunk]]:
        """Each layer's chunks, by segment."""
        chunks = self.catalog.chunks(self.owner)
        rank = {segment: i for i, segment in enumerate(dict.fromkeys(chunk.segment for chunk in chunks))}
        by_layer: dict[int, list[Chunk]] = {layer: [] for layer in self.space.layers}
        for chunk in sorted(chunks, key=lambda chunk: rank[chunk.segment]):
            by_layer[int(chunk.name)].append(chunk)
        return by_layer

    @property
    def _chunks_of_one_layer(self) -> list[Chunk]:
        return next(iter(self.chunks.values()), [])

    @cached_property
    def segments(self) -> list[str]:
        return [chunk.segment for chunk in self._chunks_of_one_layer]

    @cached_property
    def offsets(self) -> np.ndarray:
        """The first slot of each segment, and the number of slots."""
        return np.cumsum([0, *(chunk.shape[0] for chunk in self._chunks_of_one_layer)])

    def dim(self, layer: int) -> int:
        return self.chunks[layer][0].shape[1] if self.segments else 0

    def segments_of(self, slots: np.ndarray) -> list[int]:
        """The indexes of the segments in which some slots lie."""
        return np.unique(np.searchsorted(self.offsets, slots[slots >= 0], "right") - 1).tolist()

    def count_vectors(self) -> int:
        """How many keys have one."""
        count = "sum(length) FILTER (row IS NOT NULL)" if self.space.kind == "token" else "count(*)"
        query = f"SELECT coalesce({count}, 0) FROM lexstore.{KEY_TABLES[self.space.kind]} WHERE owner = ?"
        return self.catalog.value(query, self.owner)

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
        for own, asked in (("keys.word", "nfc_normalize(asked.word)"), (fold_sql("keys.word"), fold_sql("asked.word"))):
            if len(lacking := np.flatnonzero(slots < 0)):
                slots[lacking] = self._slots_where_equal(own, asked, words.take(lacking))
        return slots

    def _slots_where_equal(self, own: str, asked: str, words: pa.Array) -> np.ndarray:
        """Compares two SQL expressions: one of the space's words, and one of `words`.

        Each call reads the whole vocabulary, until there have been so many that a dictionary of it pays.
        """
        table = pa.table({"i": np.arange(len(words)), "word": words})
        self._scans[own] += 1
        if self._scans[own] <= SCANS_BEFORE_A_DICTIONARY:
            query = f'SELECT i, {BEST_SLOT} FROM "$asked" AS asked JOIN keys ON {own} = {asked} GROUP BY i'
            places, found = self._ask(query, asked=table).columns
            slots = np.full(len(words), NO_VECTOR)
            slots[places.to_numpy()] = found.to_numpy()
            return slots
        if own not in self._dictionaries:
            spellings, found = self._ask(f"SELECT {own}, {BEST_SLOT} FROM keys GROUP BY 1").columns
            self._dictionaries[own] = dict(zip(spellings.to_pylist(), found.to_pylist(), strict=True))
        spellings = self.catalog.table(f'SELECT {asked} FROM "$asked" AS asked ORDER BY i', asked=table)[0]
        return np.array([self._dictionaries[own].get(each, NO_VECTOR) for each in spellings.to_pylist()])

    def words(self, slots: np.ndarray | None = None) -> pa.Table:
        """`word`, `count` and `slot`, by slot: of every word, or of those in `slots`."""
        if slots is None:
            return self._ask("SELECT word, count, slot FROM keys ORDER BY slot")
        query = 'SELECT word, count, slot FROM keys SEMI JOIN "$asked" USING (slot) ORDER BY slot'
        return self._ask(query, asked=pa.table({"slot": slots}))

    def spellings(self, words: pa.Array) -> pa.Array:
        """The space's words that equal one of `words` but for case."""
        query = f'SELECT word FROM keys WHERE {fold_sql("word")} IN (SELECT {fold_sql("word")} FROM "$asked")'
        return self._ask(query, asked=pa.table({"word": words}))["word"].combine_chunks()

    def words_like(self, word: str) -> list[str]:
        """Up to three of the space's words that `word` may be a misspelling of."""
        query = """SELECT word FROM keys
                   WHERE abs(length(word) - length($1)) < 3 AND damerau_levenshtein(word, $1) <= 1 + length($1) // 5
                   ORDER BY damerau_levenshtein(word, $1), -jaro_winkler_similarity(word, $1), word LIMIT 3"""
        return self._ask(query, word)["word"].to_pylist()

    def words_at(self, slots: np.ndarray) -> pa.Array:
        """The word at each of `slots`."""
        found = self.words(slots)
        return found["word"].take(np.searchsorted(found["slot"].to_numpy(), slots)).combine_chunks()

    def live_slots(self) -> np.ndarray:
        """The slots that a key points to, in order. Repairs and removals leave others behind."""
        if self.space.kind == "token":
            slots = self.tokens()[1]
        elif self.count_vectors() == self.offsets[-1]:
            return np.arange(self.offsets[-1])
        else:
            slots = self.words()["slot"].to_numpy()
        return np.sort(slots[slots >= 0])


def token_runs(token_ids: np.ndarray, rows: np.ndarray) -> pa.Table:
    """Tokens and their rows (-1 for none), packed into runs in which both count up by one."""
    order = np.argsort(token_ids, kind="stable")
    token_ids, rows = token_ids[order], rows[order]
    begins_run = np.ones(len(rows), bool)
    begins_run[1:] = (np.diff(token_ids) != 1) | (np.diff(rows) != 1) | (rows[:-1] < 0)
    starts = np.flatnonzero(begins_run)
    lengths = np.diff(starts, append=len(rows))
    row = pa.array(rows[starts], mask=rows[starts] < 0)
    return pa.table({"token_id": token_ids[starts], "length": lengths, "row": row})


def add_keys(catalog: Catalog, owner: str, segment: str, keys: pa.Table) -> None:
    table = KEY_TABLES["type" if "word" in keys.column_names else "token"]
    insert = f'INSERT INTO lexstore.{table} BY NAME SELECT ? AS owner, ? AS segment, * FROM "$new"'
    catalog.run(insert, owner, segment, new=keys)


def segments_holding(catalog: Catalog, owner: str, token_ids: np.ndarray) -> list[str]:
    """The segments of a space that hold any of some sorted tokens."""
    runs = catalog.table("SELECT segment, token_id, length FROM lexstore.token_runs WHERE owner = ?", owner)
    starts, lengths = runs["token_id"].to_numpy(), runs["length"].to_numpy()
    holding = runs.filter(np.searchsorted(token_ids, starts) < np.searchsorted(token_ids, starts + lengths))
    return holding["segment"].unique().to_pylist()


def drop_tokens(catalog: Catalog, token_ids: np.ndarray, segments: Sequence[str]) -> None:
    """Forget that `segments` hold some sorted tokens. A segment that is left with none goes."""
    for segment in segments:
        own = "FROM lexstore.token_runs WHERE segment = ?"
        runs = catalog.table(f"SELECT owner, token_id, length, coalesce(row, {NO_VECTOR}) {own}", segment)
        catalog.run(f"DELETE {own}", segment)
        owners, starts, lengths, first_rows = (column.to_numpy() for column in runs.columns)
        held, rows = ranges(starts, lengths), ranges(first_rows, lengths)
        stays = np.searchsorted(token_ids, held, "left") == np.searchsorted(token_ids, held, "right")
        if stays.any():
            add_keys(catalog, owners[0], segment, token_runs(held[stays], rows[stays]))
        else:
            catalog.run("DELETE FROM lexstore.chunks WHERE segment = ?", segment)


def drop_words(catalog: Catalog, words: pa.Table, segments: Sequence[str]) -> None:
    """As `drop_tokens`, for the column `word`."""
    for segment in segments:
        delete = 'DELETE FROM lexstore.words WHERE segment = ? AND word IN (SELECT word FROM "$gone")'
        catalog.run(delete, segment, gone=words)
        if not catalog.value("SELECT count(*) FROM lexstore.words WHERE segment = ?", segment):
            catalog.run("DELETE FROM lexstore.chunks WHERE segment = ?", segment)
