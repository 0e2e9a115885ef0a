"""`near`: exact nearest neighbours by cosine."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from ..store.errors import LexstoreError
from ..store.snapshot import Snapshot
from .connection import Connection, Rows, one_snapshot, several
from .keys import Keys, key_columns, keys_table, token_column
from .lookup import Lookup, centre, part_vectors
from .results import Result
from .selections import Combine, Selection, select_one

MOST_NEIGHBOURS = 100_000
MOST_RESULTS = 50_000_000
SCORES_AT_ONCE = 1 << 26
BLOCK_ROWS = 4_096
BELOW_ANY_COSINE = -2
MOST_CONTEXT_CHARS = 1_000


@dataclass(frozen=True)
class Candidates:
    """What is searched. `slots` has an array for each part of the selection, and the first ascends."""

    selection: Selection
    slots: list[np.ndarray]
    keys: Callable[[np.ndarray], pa.Array]  # the words or token ids at some indexes

    def scan(self, use: Callable[[slice, np.ndarray], None]) -> None:
        first, *others = self.selection.parts
        if first.stored and len(first.layers) == 1 and not others:  # read in place, on all cores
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
    combine: Combine = "mean",
) -> Result:
    """The `k` nearest to each of some `words`, token ids or `rows`, leaving out the query itself.

    `among` narrows the search to some rows. `center` first takes the space's mean from every vector.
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
    origin = centre(selection) if center else None
    queries = lookup.vectors(selection, kept) - (0 if origin is None else origin)

    [keys] = lookup.keys
    own = np.split(lookup.slots(keys, selection.parts[0].stored), np.cumsum(keys.sizes)[:-1])
    found, cosines = _search(candidates, queries, [own[i] for i in np.flatnonzero(kept)], k, origin)
    counts = [len(indexes) for indexes in found]
    neighbours = candidates.keys(np.concatenate([np.empty(0, np.int64), *found]))
    columns = {
        "query": table[keys.name].take(np.repeat(np.flatnonzero(kept), counts)),
        "rank": np.concatenate([np.empty(0, np.int64), *(np.arange(1, count + 1) for count in counts)]),
        "word": neighbours,
        "cosine": np.concatenate([np.empty(0), *cosines]).clip(-1, 1),
    }
    if neighbours.type == pa.int64():
        columns |= _in_context(db.snapshot, neighbours)
    return Result(pa.table(columns))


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
    _, first_of_each_slot = np.unique(by_part[0][kept], return_index=True)
    kept = kept[first_of_each_slot]
    return Candidates(selection, [slots[kept] for slots in by_part], lambda at: keys.members.take(kept[at]))


def _search(
    candidates: Candidates, queries: np.ndarray, own: list[np.ndarray], k: int, origin: np.ndarray | None
) -> tuple[list[np.ndarray], list[np.ndarray]]:
    """For each of (queries, dim), the indexes of its best candidates and their cosines. A zero vector has none."""
    slots = candidates.slots[0]
    found, cosines = [], []
    step = max(1, SCORES_AT_ONCE // max(len(slots), 1))
    for start in range(0, len(queries), step):
        scores = _cosines(candidates, queries[start : start + step], origin)
        for score, itself in zip(scores, own[start : start + step], strict=True):
            places = np.searchsorted(slots, itself, "left")
            is_candidate = places < np.searchsorted(slots, itself, "right")
            score[places[is_candidate]] = -np.inf
            kth_best = np.partition(score, -k)[-k] if len(score) > k else -np.inf
            best = np.flatnonzero(score >= max(kth_best, BELOW_ANY_COSINE))
            found.append(best[np.argsort(-score[best], kind="stable")[:k]])
            cosines.append(score[found[-1]])
    return found, cosines


def _cosines(candidates: Candidates, queries: np.ndarray, origin: np.ndarray | None) -> np.ndarray:
    """(queries, candidates), and minus infinity where it is undefined."""
    scores = np.empty((len(queries), len(candidates.slots[0])), np.float32)
    lengths = np.empty(scores.shape[1], np.float32)

    def use(place: slice, vectors: np.ndarray) -> None:
        vectors = vectors if origin is None else vectors - origin
        scores[:, place] = queries @ vectors.T
        lengths[place] = np.vecdot(vectors, vectors)

    candidates.scan(use)
    with np.errstate(invalid="ignore", divide="ignore"):
        scores /= np.sqrt(lengths)
        scores /= np.linalg.norm(queries, axis=1, keepdims=True)
    scores[~np.isfinite(scores)] = -np.inf
    return scores


def _in_context(snapshot: Snapshot, token_ids: pa.Array) -> dict[str, pa.Array]:
    """Each token's word, position and sentence. Of a very long sentence it gives only what stands near the word."""
    columns = "(form, position, sentence_id, start_char)"
    word, position, sentence_id, start = token_column(snapshot, token_ids, columns).flatten()
    distinct, sentence = np.unique(sentence_id.to_numpy(), return_inverse=True)
    query = 'SELECT text FROM sentences SEMI JOIN "$asked" USING (sentence_id) ORDER BY sentence_id'
    texts = snapshot.table(query, asked=pa.table({"sentence_id": distinct}))["text"].to_pylist()
    contexts = (_around(texts[i], at) for i, at in zip(sentence.tolist(), start.to_pylist(), strict=True))
    return {"word": word, "token_id": token_ids, "position": position, "context": pa.array(contexts, pa.string())}


def _around(text: str, at: int) -> str:
    if len(text) <= MOST_CONTEXT_CHARS:
        return text
    start, stop = max(0, at - MOST_CONTEXT_CHARS // 2), at + MOST_CONTEXT_CHARS // 2
    return ("…" if start else "") + text[start:stop] + ("…" if stop < len(text) else "")
