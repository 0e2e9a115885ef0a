"""`near`: exact nearest neighbours by cosine."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from ..store.errors import LexstoreError
from ..store.reporting import log
from ..store.snapshot import Snapshot
from .connection import Connection, Rows, one_snapshot, several
from .keys import Keys, key_columns, keys_table, sentence_texts, token_column
from .lookup import Lookup, part_vectors
from .nearest import Nearest
from .results import Result
from .scaling import Scaling
from .selections import Combine, Selection, select_one

MOST_NEIGHBOURS = 100_000
MOST_RESULTS = 50_000_000
QUERIES_AT_ONCE = 2_048
LARGE_SCAN = 1 << 23  # values
BLOCK_ROWS = 4_096
MOST_CONTEXT_CHARS = 1_000


@dataclass(frozen=True)
class Candidates:
    """What is searched. `slots` has an array for each part of the selection, and that of the finest part ascends."""

    selection: Selection
    slots: list[np.ndarray]
    keys: Callable[[np.ndarray], pa.Array]  # the words or token ids at some indexes

    @property
    def are_read_in_place(self) -> bool:
        """And then on all cores."""
        first, *others = self.selection.parts
        return len(first.layers) == 1 and not others

    def scan(self, use: Callable[[slice, np.ndarray], None]) -> None:
        first = self.selection.parts[0]
        if first.stored and self.are_read_in_place:
            first.stored.visit(first.layers[0], self.slots[0], use)
            return
        for start in range(0, len(self.slots[0]), BLOCK_ROWS):
            place = slice(start, start + BLOCK_ROWS)
            parts = zip(self.selection.parts, self.slots, strict=True)
            use(place, np.hstack([part_vectors(part, slots[place]) for part, slots in parts]))


@one_snapshot
def near(
    db: Connection,
    space: str,
    words: str | Sequence[str] = (),
    *,
    token: int | Sequence[int] = (),
    rows: Rows = None,
    key: str | None = None,
    among: Rows = None,
    k: int = 10,
    center: bool = False,
    standardize: bool = False,
    combine: Combine = "mean",
) -> Result:
    """The `k` nearest to each of some `words`, token ids or `rows`, leaving out the query itself.

    `among` narrows the search to some rows. `center` first takes the space's mean from every vector, and
    `standardize` also divides each dimension by its standard deviation.
    """
    given = [queries for queries in (several(words), np.atleast_1d(token).tolist()) if queries]
    if len(given) + (rows is not None) != 1:
        raise LexstoreError("say what to search for with words, with --token or with --rows, and just one of them.")
    table = db.rows(given[0] if given else rows)
    if not 1 <= k <= MOST_NEIGHBOURS or k * len(table) > MOST_RESULTS:
        raise LexstoreError(f"-k runs from 1 to {MOST_NEIGHBOURS:,}, and to {MOST_RESULTS:,} over all queries.")
    selection = select_one(db.snapshot, space, combine)
    lookup = Lookup(db.snapshot, table, key, rows)
    kept = lookup.kept([selection], "error" if given else "skip", remedy="")
    candidates = _candidates(db, selection, among)
    scaling = Scaling.of(selection, center=center, standardize=standardize)
    queries = scaling(lookup.vectors(selection, kept))

    if zeros := int((~queries.any(1)).sum()):
        log.warning(f"{zeros:,} of the queries have a vector of zeros, and so no neighbours.")

    [keys] = lookup.keys
    most_own = int(keys.sizes.max(initial=0))  # a query finds itself, or each member of its list
    query, candidate, cosine = _search(candidates, queries, k + most_own, scaling)
    row = np.flatnonzero(kept)[query]
    finest = _finest_part(selection)
    own_slots = lookup.slots(keys, selection.parts[finest].stored)
    is_own = _are_among((row, candidates.slots[finest][candidate]), (keys.row_of_member, own_slots))
    others = np.flatnonzero(~is_own)
    rank = 1 + np.arange(len(others)) - np.searchsorted(row[others], row[others])
    best = others[rank <= k]
    neighbours = candidates.keys(candidate[best])
    columns = {
        "query": table[keys.name].take(row[best]),
        "rank": rank[rank <= k],
        "word": neighbours,
        "cosine": cosine[best].clip(-1, 1),
    }
    if neighbours.type == pa.int64():
        columns |= _in_context(db.snapshot, neighbours)
    return Result(pa.table(columns))


def _finest_part(selection: Selection) -> int:
    """The part whose slots tell candidates apart. In `glove+bert` that is bert, since tokens share a word's slot."""
    of_tokens = (i for i, part in enumerate(selection.parts) if part.stored and part.stored.space.kind == "token")
    return next(of_tokens, 0)


def _are_among(pairs: tuple[np.ndarray, np.ndarray], known: tuple[np.ndarray, np.ndarray]) -> np.ndarray:
    """A mask of the pairs of a row and a slot that are `known` pairs."""
    slots = np.unique(known[1])
    codes, known_codes = (rows * len(slots) + np.searchsorted(slots, own) for rows, own in (pairs, known))
    return np.isin(pairs[1], slots) & np.isin(codes, known_codes)


def _candidates(db: Connection, selection: Selection, among: Rows) -> Candidates:
    spaces = [part.stored for part in selection.parts if part.stored]
    tokens = next((stored for stored in spaces if stored.space.kind == "token"), None)
    if among is not None:
        table = db.rows(among)
        keys = Keys.of(table, key_columns(table, None)[0])
        as_words = keys.are_tokens and spaces and not tokens
        members = token_column(db.snapshot, keys.members, "form") if as_words else keys.members
    elif tokens:
        ids, slots = tokens.tokens()
        members = ids[slots >= 0]
    elif not spaces:
        raise LexstoreError("'random' has a vector for any key. Say which to search with --among.")
    elif len(selection.parts) > 1:
        members = spaces[0].words()["word"].combine_chunks()
    else:  # a vocabulary may be millions, so only the winners' words are fetched
        slots = spaces[0].live_slots()
        return Candidates(selection, [slots], lambda at: spaces[0].words_at(slots[at]))
    lookup = Lookup(db.snapshot, keys_table(members), source=among)
    [keys] = lookup.keys
    kept = np.flatnonzero(lookup.kept([selection]))
    by_part = [lookup.slots(keys, part.stored) for part in selection.parts]
    _, first_of_each_slot = np.unique(by_part[_finest_part(selection)][kept], return_index=True)
    kept = kept[first_of_each_slot]
    return Candidates(selection, [slots[kept] for slots in by_part], lambda at: keys.members.take(kept[at]))


def _search(
    candidates: Candidates, queries: np.ndarray, k: int, scaling: Scaling
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """As `Nearest.found`, for any number of (queries, dim)."""

    def of_block(start: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        nearest = Nearest(queries[start : start + QUERIES_AT_ONCE], min(k, max(len(candidates.slots[0]), 1)))
        candidates.scan(lambda place, vectors: nearest.offer(place.start, scaling(vectors)))
        query, candidate, cosine = nearest.found()
        return start + query, candidate, cosine

    with _one_thread_for_each_product(candidates, queries):
        blocks = [of_block(start) for start in range(0, max(len(queries), 1), QUERIES_AT_ONCE)]
    query, candidate, cosine = map(np.concatenate, zip(*blocks, strict=True))
    return query, candidate, cosine


def _one_thread_for_each_product(candidates: Candidates, queries: np.ndarray) -> AbstractContextManager[object]:
    """A large scan in place already uses all cores, and BLAS's own threads would get in its way."""
    is_large = len(candidates.slots[0]) * queries.shape[1] >= LARGE_SCAN
    if not (candidates.are_read_in_place and is_large and len(queries) > 1):
        return nullcontext()
    from threadpoolctl import threadpool_limits

    return threadpool_limits(1, "blas")


def _in_context(snapshot: Snapshot, token_ids: pa.Array) -> dict[str, pa.Array]:
    """Each token's word, position and sentence. Of a very long sentence it gives only what stands near the word."""
    columns = "(form, position, sentence_id, start_char)"
    word, position, sentence_id, start = token_column(snapshot, token_ids, columns).flatten()
    contexts = map(_around, sentence_texts(snapshot, sentence_id.to_numpy()), start.to_pylist())
    return {"word": word, "token_id": token_ids, "position": position, "context": pa.array(contexts, pa.string())}


def _around(text: str, at: int) -> str:
    if len(text) <= MOST_CONTEXT_CHARS:
        return text
    start, stop = max(0, at - MOST_CONTEXT_CHARS // 2), at + MOST_CONTEXT_CHARS // 2
    return ("…" if start else "") + text[start:stop] + ("…" if stop < len(text) else "")
