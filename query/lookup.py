"""From the keys of some rows to their vectors, in any selection of spaces and layers."""

import shlex
from collections.abc import Callable, Iterable, Sequence
from functools import cached_property, partial
from itertools import product

import numpy as np
import pyarrow as pa

from ..store.errors import LexstoreError, check_choice, counted, listing
from ..store.indexes import ranges
from ..store.reporting import log
from ..store.snapshot import Snapshot
from ..store.space_index import NOT_ENCODED
from ..store.vectors import StoredSpace
from .commands import encoding_command
from .keys import Key, Keys, key_columns, token_column
from .random_baseline import random_vectors, seeds_of
from .selections import Combine, Part, Selection

LIST_BLOCK = 16_384  # members of lists that are read at once
MOST_LISTED = 20  # token ids in a command
MISSING_REMEDY = "To go on without them, add --missing skip or --missing nan."


class Lookup:
    """The key columns of a table. Each space is asked for their slots once, whatever the layers.

    `source` is the ROWS that the table came from, to quote in a remedy.
    """

    def __init__(self, snapshot: Snapshot, table: pa.Table, key: Key = None, source: object = None) -> None:
        self.snapshot = snapshot
        self.rows = len(table)
        self.source = source
        self.keys = [Keys.of(table, name).with_tokens(snapshot) for name in key_columns(table, key)]
        self._slots: dict[tuple[str, str], np.ndarray] = {}

    def slots(self, keys: Keys, stored: StoredSpace | None) -> np.ndarray:
        """The slot of each member of `keys`. For the random baseline it is a seed."""
        asked = (keys.name, stored.owner if stored else "")
        if asked not in self._slots:
            self._slots[asked] = self._locate(keys, stored)
        return self._slots[asked]

    def _locate(self, keys: Keys, stored: StoredSpace | None) -> np.ndarray:
        if stored is None:
            return seeds_of(keys)
        if stored.space.kind == "type":
            words = token_column(self.snapshot, keys.members, "form") if keys.are_tokens else keys.members
            return stored.word_slots(words)
        name = stored.space.name
        if not keys.are_tokens and len(keys.members):
            raise LexstoreError(
                f"'{name}' is a token space, and the key '{keys.name}' holds words. Select a token_id, or "
                f"average its tokens into words: lexstore ingest types NEW --from {shlex.quote(name)} --rows ROWS"
            )
        token_ids = keys.members.to_numpy() if keys.are_tokens else np.empty(0, np.int64)
        slots = stored.token_slots(token_ids)
        if len(absent := np.unique(token_ids[slots == NOT_ENCODED])):
            corpora = token_column(self.snapshot, absent, "corpus").unique().to_pylist()
            raise LexstoreError(
                f"'{name}' lacks {counted(len(absent), 'token')}, never encoded "
                f"(token_id {listing(absent.tolist(), 3)}). Add them with:\n  {self._command(stored, absent, corpora)}"
            )
        return slots

    def _command(self, stored: StoredSpace, absent: np.ndarray, corpora: list[str]) -> str:
        """The `ingest tokens` that adds these rows to a space."""
        if isinstance(self.source, str):
            named = [keys.name for keys in self.keys if keys.are_tokens]
            what = ["--rows", self.source.strip()]
            if named != ["token_id"]:
                what += ["--key", *named]
        elif len(absent) <= MOST_LISTED:
            what = ["--rows", f"SELECT unnest({absent.tolist()}) AS token_id"]
        else:
            what = ["--corpus", *corpora]
        return encoding_command(stored, what)

    @cached_property
    def _null(self) -> np.ndarray:
        return np.any([keys.has_null for keys in self.keys], axis=0)

    def kept(self, selections: Sequence[Selection], missing: str = "skip", remedy: str = MISSING_REMEDY) -> np.ndarray:
        """A mask of the rows that have a vector in all `selections`. A list needs one for each member."""
        check_choice("missing", missing, ("error", "skip", "nan"))
        lacking = self._null.copy()
        causes = [f"{lacking.sum():,} with a NULL key"] if lacking.any() else []
        spaces = dict.fromkeys(part.stored for selection in selections for part in selection.parts)
        for stored, keys in product(filter(None, spaces), self.keys):
            if (absent := self.slots(keys, stored) < 0).any():
                lacking[keys.row_of_member[absent]] = True
                causes.append(self._cause(keys, absent, stored, suggest=missing == "error"))
        if causes:
            summary = f"{lacking.sum():,} of {self.rows:,} rows have no vector: {'; '.join(causes)}"
            if missing == "error":
                raise LexstoreError(f"{summary}. {remedy}".strip())
            log.warning("%s. They are %s.", summary, "left out" if missing == "skip" else "NaN")
        return ~lacking if missing == "skip" else np.ones(self.rows, bool)

    def _cause(self, keys: Keys, absent: np.ndarray, stored: StoredSpace, suggest: bool) -> str:
        members = keys.members.filter(absent).unique()
        if stored.space.kind == "token":
            return f"'{stored.space.name}' has no pieces for token_id {listing(members.to_pylist())}"
        words = (token_column(self.snapshot, members, "form").unique() if keys.are_tokens else members).to_pylist()
        cause = f"'{stored.space.name}' lacks {listing([repr(word) for word in words])}"
        if suggest and (close := stored.words_like(words[0])):
            cause += f" (nearest to {words[0]!r}: {', '.join(close)})"
        return cause

    def vectors(self, selection: Selection, rows: np.ndarray) -> np.ndarray:
        """(rows, dim) for a mask or for indexes: each key's parts side by side, or NaN throughout."""
        kept = np.flatnonzero(rows) if rows.dtype == bool else rows
        blocks = [self._of_part(keys, part, kept) for keys in self.keys for part in selection.parts]
        if len(blocks) == 1:
            return blocks[0]
        joined = np.hstack(blocks)
        joined[np.any([np.isnan(block[:, :1]).any(1) for block in blocks], axis=0)] = np.nan
        return joined

    def vectors_by_key(self, selection: Selection, rows: np.ndarray) -> list[np.ndarray]:
        """For each key, (rows, dim) at the indexes `rows`."""
        by_key = [[self._of_part(keys, part, rows) for part in selection.parts] for keys in self.keys]
        return [parts[0] if len(parts) == 1 else np.hstack(parts) for parts in by_key]

    def member_vectors(self, selection: Selection, keys: Keys, members: np.ndarray) -> np.ndarray:
        """(members, dim), for indexes into `keys.members`."""
        return np.hstack([part_vectors(part, self.slots(keys, part.stored)[members]) for part in selection.parts])

    def _of_part(self, keys: Keys, part: Part, kept: np.ndarray) -> np.ndarray:
        slots, sizes, has_null = self.slots(keys, part.stored), keys.sizes[kept], keys.has_null[kept]
        if (sizes == 1).all():
            vectors = part_vectors(part, slots[keys.starts[kept]])
        else:
            vectors = means_of_lists(partial(part_vectors, part), slots[ranges(keys.starts[kept], sizes)], sizes)
        vectors[has_null] = np.nan
        return vectors


def means_of_lists(
    vectors_of: Callable[[np.ndarray], np.ndarray], members: np.ndarray, sizes: np.ndarray
) -> np.ndarray:
    """(lists, dim), for lists of these `sizes` whose `members` are laid end to end."""
    from scipy.sparse import csr_array

    none = vectors_of(members[:0])
    means = np.zeros((len(sizes), none.shape[1]), none.dtype)
    row_of_member = np.repeat(np.arange(len(sizes)), sizes)
    # Lists repeat their members (a verb's fillers), so read a block's distinct ones and sum by a product.
    for start in range(0, len(members), LIST_BLOCK):
        rows = row_of_member[start : start + LIST_BLOCK]
        distinct, member = np.unique(members[start : start + LIST_BLOCK], return_inverse=True)
        shares = csr_array(((1 / sizes[rows]).astype(none.dtype), (rows - rows[0], member)))
        means[rows[0] : rows[-1] + 1] += shares @ vectors_of(distinct)
    return means


def part_vectors(part: Part, slots: np.ndarray) -> np.ndarray:
    """(slots, dim), with the part's layers combined."""
    if part.stored is None:
        return random_vectors(slots ^ part.random_salt, part.random_dim)
    stored = part.stored
    if part.combine != "concat" and len({stored.dim(layer) for layer in part.layers}) > 1:
        raise LexstoreError(f"layers {part.layer} of '{stored.space.name}' differ in width. Use --combine concat.")
    return combined((stored.gather(layer, slots) for layer in part.layers), part.combine)


def combined(layers: Iterable[np.ndarray], combine: Combine) -> np.ndarray:
    """One (rows, dim) array from one for each layer. It may overwrite the first."""
    if combine == "concat":
        return np.hstack(list(layers))
    remaining = iter(layers)
    total, count = next(remaining), 1
    for layer in remaining:
        total += layer
        count += 1
    if combine == "mean" and count > 1:
        total /= count
    return total
