"""Keys: the cells of ROWS that name vectors. Each is a token id, a sentence id, a word, or a list of those."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa

from ..store.catalog import identifier
from ..store.errors import LexstoreError, listing
from ..store.snapshot import Snapshot
from ..store.token_columns import (
    holds_integers,
    holds_sentence_ids,
    holds_token_ids,
    is_list,
    member_type,
    note_if_assumed,
)
from .columns import column_named, find_column

Key = str | Sequence[str] | None
TEXT_TYPES = (pa.string(), pa.large_string(), pa.string_view())


def key_columns(table: pa.Table, key: Key) -> list[str]:
    """The columns that `key` names, else `token_id`, else `word`."""
    if key:
        names = [column_named(table, name) for name in ([key] if isinstance(key, str) else key)]
        for name in names:
            note_if_assumed(table.schema.field(name))
        return names
    if default := find_column(table, "token_id") or find_column(table, "word"):
        return [default]
    remedy = f"Name the key with --key, one of: {listing(table.column_names, 12)}."
    if sentences := next((field.name for field in table.schema if holds_sentence_ids(field)), None):
        remedy += (  # It is no default, since many files number their own sentences under that name.
            f" With --key {sentences}, a row's vector is the mean of its sentence's tokens. "
            f"That needs this store's ids, which `ingest table --sentence` adds, and not a file's own numbers."
        )
    raise LexstoreError(f"the rows have neither a token_id nor a word column. {remedy}")


def keys_table(keys: Iterable[Any]) -> pa.Table:
    """A list or an array of keys as rows."""
    try:
        is_array = isinstance(keys, pa.Array) or getattr(keys, "ndim", 0) == 1
        column = pa.array(keys if is_array else list(keys))
    except (pa.ArrowException, TypeError) as error:
        raise LexstoreError(f"keys must be all words or all token ids, or lists of them: {error}") from error
    return pa.table({"token_id" if pa.types.is_integer(member_type(column.type)) else "word": column})


@dataclass(frozen=True)
class Keys:
    """One column of keys, flattened. `sizes` counts each row's members, which is 0 for NULL."""

    name: str
    members: pa.Array  # int64 ids or words, without NULLs
    sizes: np.ndarray
    has_null: np.ndarray  # for each row: whether it is NULL, an empty list, or a list with a NULL in it
    are_sentences: bool = False

    @classmethod
    def of(cls, table: pa.Table, name: str) -> "Keys":
        field = table.schema.field(name)
        wanted = _key_type(field)
        cells = table[name].combine_chunks()
        lengths = np.ones(len(cells), np.int64)
        if is_list(cells.type):
            lengths = cells.value_lengths().fill_null(0).to_numpy().astype(np.int64)
            cells = cells.flatten()
        sizes = lengths
        if cells.null_count:
            row_of_cell = np.repeat(np.arange(len(lengths)), lengths)
            sizes = np.bincount(row_of_cell[cells.is_valid().to_numpy(zero_copy_only=False)], minlength=len(lengths))
            cells = cells.drop_null()
        members = cells if cells.type == wanted else cells.cast(wanted)
        has_null = (sizes == 0) | (sizes < lengths)
        return cls(name, members, sizes, has_null, are_sentences=holds_sentence_ids(field))

    def with_tokens(self, snapshot: Snapshot) -> "Keys":
        """These keys, with each sentence replaced by its tokens."""
        if not self.are_sentences:
            return self
        asked = pa.table({"sentence_id": self.members, "i": np.arange(len(self.members))})
        query = 'SELECT i, token_id FROM "$asked" JOIN tokens USING (sentence_id) ORDER BY i, position'
        member, token_ids = snapshot.table(query, asked=asked).columns
        has_no_tokens = np.bincount(member, minlength=len(asked)) == 0
        if unknown := self.members.filter(has_no_tokens).unique().to_pylist():
            raise LexstoreError(
                f"no sentence has the id {listing(unknown)}. The key '{self.name}' must hold a sentence_id of the "
                f"table `sentences`, which `ingest table --sentence` adds."
            )
        sizes = np.bincount(self.row_of_member[member.to_numpy()], minlength=len(self.sizes))
        return Keys(self.name, token_ids.combine_chunks(), sizes, self.has_null)

    @property
    def are_tokens(self) -> bool:
        return self.members.type == pa.int64() and not self.are_sentences

    @cached_property
    def starts(self) -> np.ndarray:
        """Where each row's members begin."""
        return np.cumsum(self.sizes) - self.sizes

    @property
    def row_of_member(self) -> np.ndarray:
        return np.repeat(np.arange(len(self.sizes)), self.sizes)


def _key_type(column: pa.Field) -> pa.DataType:
    """int64 for a column of ids, and string for one of words."""
    name = column.name
    if holds_token_ids(column, chosen=True) or holds_sentence_ids(column):
        return pa.int64()
    are_numerals = holds_integers(column) and name.lower() == "word"
    if are_numerals or member_type(column.type) in (*TEXT_TYPES, pa.null()):
        return pa.string()
    quoted = name if name.isidentifier() else identifier(name)
    if holds_integers(column):
        raise LexstoreError(
            f"the key '{name}' holds numbers that are not known to be token ids. To look them up as words, select "
            f"{quoted}::VARCHAR. If they are this store's token ids, call the column token_id, or end its name in "
            f"_token_id."
        )
    raise LexstoreError(
        f"the key '{name}' holds {column.type}, and a key is text or a token id. "
        f"Cast it in the query, as in {quoted}::VARCHAR, or name another column with --key."
    )


def token_column(snapshot: Snapshot, token_ids: pa.Array | np.ndarray, expression: str) -> pa.Array:
    """An SQL expression over `tokens`, for each of `token_ids` in turn. An unknown id is an error."""
    asked = pa.table({"token_id": token_ids, "i": np.arange(len(token_ids))})
    query = f'SELECT i, {expression} FROM "$asked" JOIN tokens USING (token_id) ORDER BY i'
    found = snapshot.table(query, asked=asked)
    if len(found) < len(asked):
        unknown = np.unique(np.delete(asked["token_id"].to_numpy(), found[0].to_numpy())).tolist()
        raise LexstoreError(
            f"no token has the id {listing(unknown)}. A key that is a number must be a token_id of the "
            f"table `tokens`; ids of a corpus that was removed or replaced are gone for good."
        )
    return found[1].combine_chunks()


def sentence_texts(snapshot: Snapshot, sentence_ids: np.ndarray) -> list[str]:
    """The text of each in turn. A sentence that is asked for many times is read once."""
    distinct, place = np.unique(sentence_ids, return_inverse=True)
    query = 'SELECT text FROM sentences SEMI JOIN "$asked" USING (sentence_id) ORDER BY sentence_id'
    texts = snapshot.table(query, asked=pa.table({"sentence_id": distinct}))["text"].to_pylist()
    return [texts[i] for i in place.tolist()]
