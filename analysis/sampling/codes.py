"""Values as codes: each distinct one gets a number from 0, in sorted order, and a missing one gets -1."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from ...query.columns import column_named
from ...store.errors import LexstoreError
from ...store.token_columns import member_type


def coded(values: Sequence[Any]) -> tuple[list[Any], np.ndarray]:
    """The distinct values in order, and each value's index among them: -1 for NULL, NaN or an empty cell."""
    values = [tuple(value) if isinstance(value, list) else value for value in values]
    distinct = [value for value in set(values) if not _is_missing(value)]
    are_lists = any(isinstance(value, tuple) for value in distinct)
    distinct.sort(key=repr if are_lists else None)  # A list may hold NULL, which has no order.
    index = {value: i for i, value in enumerate(distinct)}
    return distinct, np.array([index.get(value, -1) for value in values], np.int64)


def _is_missing(value: object) -> bool:
    is_nan = value != value
    return is_nan or value in (None, "")


def column_codes(table: pa.Table, name: str) -> tuple[list[Any], np.ndarray]:
    """As `coded`, for a column."""
    column = table[column_named(table, name)]
    if pa.types.is_nested(member_type(column.type)):
        raise LexstoreError(f"the column '{name}' holds {column.type}, which cannot name groups. Cast it to VARCHAR.")
    if column.type == pa.string() or pa.types.is_integer(column.type):
        return _coded_by_arrow(column.combine_chunks())
    return coded(column.to_pylist())


def subset_codes(table: pa.Table, by: str | None) -> tuple[list[Any], np.ndarray]:
    """As `column_codes`, for the option --by. The last value, that of code -1, is None. Without `by`, all have it."""
    if not by:
        return [None], np.full(len(table), -1)
    values, codes = column_codes(table, by)
    return [*values, None], codes


def _coded_by_arrow(values: pa.Array) -> tuple[list[Any], np.ndarray]:
    """As `coded`, for text or whole numbers, and several times faster."""
    import pyarrow.compute

    pc: Any = pyarrow.compute
    distinct = values.unique().drop_null().sort()
    if values.type == pa.string():
        distinct = distinct.filter(pc.not_equal(distinct, ""))
    return distinct.to_pylist(), pc.index_in(values, distinct).fill_null(-1).to_numpy().astype(np.int64)


def places_by_code(codes: np.ndarray) -> list[tuple[int, np.ndarray]]:
    """Each distinct code, in order, with the indexes at which it stands."""
    order = np.argsort(codes, kind="stable")
    distinct, starts = np.unique(codes[order], return_index=True)
    return list(zip(distinct.tolist(), np.split(order, starts[1:]), strict=False))


def coded_together(columns: Sequence[list[str]]) -> list[np.ndarray]:
    """Codes for several columns of words, in which a word has the same code wherever it stands."""
    words = pa.concat_arrays([pa.array(column, pa.string()) for column in columns])
    return np.split(_coded_by_arrow(words)[1], len(columns))
