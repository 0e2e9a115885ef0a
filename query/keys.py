"""Keys: the cells of ROWS that name vectors. Each is a token id, a word, or a list of either."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa

from ..store.errors import LexstoreError, listing
from ..store.snapshot import Snapshot
from .columns import column_named, find_column

Key = str | Sequence[str] | None


def key_columns(table: pa.Table, key: Key) -> list[str]:
    """The columns that `key` names, else `token_id`, else `word`."""
    if key:
        return [column_named(table, name) for name in ([key] if isinstance(key, str) else key)]
    if default := find_column(table, "token_id") or find_column(table, "word"):
        return [default]
    raise LexstoreError(
        f"the rows have neither a token_id nor a word column. "
        f"Name the key with --key, one of: {listing(table.column_names, 12)}."
    )


def keys_table(keys: Iterable[Any]) -> pa.Table:
    """A list or an array of keys as rows."""
    try:
        column = pa.array(keys if getattr(keys, "ndim", 0) == 1 else list(keys))
    except (pa.ArrowException, TypeError) as error:
        raise LexstoreError(f"keys must be all words or all token ids, or lists of them: {error}") from error
    return pa.table({"token_id" if pa.types.is_integer(member_type(column.type)) else "word": column})


def is_list(kind: pa.DataType) -> bool:
    return pa.types.is_list(kind) or pa.types.is_large_list(kind) or pa.types.is_fixed_size_list(kind)


def member_type(kind: pa.DataType) -> pa.DataType:
    return kind.value_type if is_list(kind) or pa.types.is_dictionary(kind) else kind


@dataclass(frozen=True)
class Keys:
    """One column of keys, flattened. `sizes` counts each row's members, which is 0 for NULL."""

    name: str
    members: pa.Array  # int64 token ids or words, without NULLs
    sizes: np.ndarray

    @classmethod
    def of(cls, table: pa.Table, name: str) -> "Keys":
        column = table[name].combine_chunks()
        kind = member_type(column.type)
        if pa.types.is_integer(kind):
            wanted = pa.int64()
        elif kind in (pa.string(), pa.large_string(), pa.string_view(), pa.null()):
            wanted = pa.string()
        else:
            raise LexstoreError(
                f"the key '{name}' holds {column.type}, and a key is text or a token id. "
                f"Cast it in the query, as in {name}::VARCHAR, or name another column with --key."
            )
        sizes = np.ones(len(column), np.int64)
        if is_list(column.type) or column.null_count:
            owner = np.arange(len(column))
            if is_list(column.type):
                owner = np.repeat(owner, column.value_lengths().fill_null(0).to_numpy())
                column = column.flatten()
            sizes = np.bincount(owner[column.is_valid().to_numpy(zero_copy_only=False)], minlength=len(sizes))
            column = column.drop_null()
        return cls(name, column if column.type == wanted else column.cast(wanted), sizes)

    @property
    def are_tokens(self) -> bool:
        return self.members.type == pa.int64()

    @cached_property
    def starts(self) -> np.ndarray:
        """Where each row's members begin."""
        return np.cumsum(self.sizes) - self.sizes

    @property
    def row_of_member(self) -> np.ndarray:
        return np.repeat(np.arange(len(self.sizes)), self.sizes)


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
