"""Which columns of ROWS are a map's features."""

from collections.abc import Iterable, Sequence
from fnmatch import fnmatchcase

import numpy as np
import pyarrow as pa

from ...query.columns import column_named, find_column
from ...store.casing import fold
from ...store.errors import LexstoreError, listing, nearest
from ...store.reporting import log
from ...store.token_columns import holds_token_ids
from .ratings import check_one_kind, ratings_among

Features = str | Sequence[str] | None
CATALOG_COLUMNS = {"position", "start_char", "end_char", "sentence_number", "fold"}  # if they hold whole numbers


def feature_names(table: pa.Table, features: Features, named: Iterable[str | None]) -> list[str]:
    """The columns that `features` lists or matches, else the ratings. No option has `named` those."""
    free = _free_numbers(table, named)
    chosen = _ratings(table, free) if features is None else _listed(table, features, free)
    log.info("Features (%d): %s", len(chosen), listing(chosen, 80))
    return chosen


def bookkeeping_column(table: pa.Table, name: str, features: Sequence[str]) -> str | None:
    """The column `split` or `item`, unless it is one of `features`, or a rating that happens to be called so."""
    column = find_column(table, name)
    if column is None or column in features:
        return None
    if not _is_number(table[column].type):
        return column
    numeric = {each: _floats(table, each) for each in _free_numbers(table, ["label"])}
    return None if column in ratings_among(numeric) else column


def feature_matrix(table: pa.Table, names: Sequence[str]) -> np.ndarray:
    """(rows, features) in float64, with NaN for NULL."""
    return np.column_stack([_floats(table, name) for name in names])


def numeric_column(table: pa.Table, name: str, option: str) -> np.ndarray:
    """The column that an option names, in float64, with NaN for NULL."""
    name = column_named(table, name)
    if not holds_numbers(table[name].type):
        raise LexstoreError(f"{option} takes a column of numbers, and '{name}' holds {table[name].type}.")
    return _floats(table, name)


def numbers_matching(table: pa.Table, pattern: str) -> list[str]:
    return _matching(table, pattern, _free_numbers(table, []))


def holds_numbers(kind: pa.DataType) -> bool:
    """True and false count as 1 and 0."""
    return _is_number(kind) or pa.types.is_boolean(kind)


def _free_numbers(table: pa.Table, named: Iterable[str | None]) -> list[str]:
    """The numeric columns, less those that are `named`, ids, and the catalog's own."""
    taken = {fold(name) for name in named if name}
    return [
        field.name
        for field in table.schema
        if _is_number(field.type)
        and fold(field.name) not in taken
        and not (fold(field.name).endswith("_id") or holds_token_ids(field))
        and not (fold(field.name) in CATALOG_COLUMNS and not (_floats(table, field.name) % 1 > 0).any())
    ]


def _is_number(kind: pa.DataType) -> bool:
    return pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_decimal(kind)


def _floats(table: pa.Table, name: str) -> np.ndarray:
    return table[name].cast(pa.float64(), safe=False).to_numpy()


def _ratings(table: pa.Table, free: list[str]) -> list[str]:
    numeric = {name: _floats(table, name) for name in free}
    ratings = {name: numeric[name] for name in ratings_among(numeric)}
    if not ratings:
        raise LexstoreError(
            f"the rows have no numeric column to predict, only {listing(table.column_names, 12)}. "
            f"If one of those is meant, name it with --features."
        )
    left_out = [name for name in free if name not in ratings]
    check_one_kind(ratings, left_out)
    if left_out:
        log.warning("Not taken for ratings: %s. To predict one, name it with --features.", listing(left_out, 8))
    return list(ratings)


def _listed(table: pa.Table, features: str | Sequence[str], free: list[str]) -> list[str]:
    if isinstance(features, str):
        features = [features] if find_column(table, features) else features.split(",")
    item = bookkeeping_column(table, "item", [])
    matchable = [name for name in free if name != item]
    chosen = [name for pattern in features for name in _matching(table, pattern.strip(), matchable)]
    if not chosen:
        raise LexstoreError("name at least one feature.")
    return list(dict.fromkeys(chosen))


def _matching(table: pa.Table, pattern: str, matchable: list[str]) -> list[str]:
    if name := find_column(table, pattern):
        kind = table[name].type
        if not holds_numbers(kind):
            raise LexstoreError(f"the feature '{name}' holds {kind}, not numbers. For classes, use `lexstore probe`.")
        return [name]
    if matches := [name for name in matchable if fnmatchcase(fold(name), fold(pattern))]:
        return matches
    raise LexstoreError(f"no numeric column matches '{pattern}'. {nearest(pattern, matchable)}")
