"""Which columns of ROWS are a map's features."""

from collections.abc import Iterable, Sequence
from fnmatch import fnmatchcase

import numpy as np
import pyarrow as pa

from ...query.results import find_column
from ...store.errors import LexstoreError, listing, nearest
from ...store.reporting import log

NEVER_FEATURES = {"position", "start_char", "end_char", "sentence_number", "fold", "item"}


def _is_number(kind: pa.DataType) -> bool:
    return pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_decimal(kind)


def feature_names(table: pa.Table, features: str | Sequence[str] | None, named: Iterable[str | None]) -> list[str]:
    """The columns that `features` lists or matches, else the numbers that no option has `named`."""
    reserved = NEVER_FEATURES | {name.lower() for name in named if name}
    numeric = [field.name for field in table.schema if _is_number(field.type)]
    free = [name for name in numeric if name.lower() not in reserved and not name.lower().endswith("_id")]
    if features is None:
        chosen = free
    else:
        whole = isinstance(features, str) and not find_column(table, features)
        patterns = str(features).split(",") if whole else [features] if isinstance(features, str) else features
        chosen = list(dict.fromkeys(name for pattern in patterns for name in _matching(table, pattern.strip(), free)))
    if not chosen:
        raise LexstoreError(f"the rows have no numeric column to predict, only {listing(table.column_names, 12)}.")
    log.info("Features (%d): %s", len(chosen), listing(chosen, 80))
    return chosen


def _matching(table: pa.Table, pattern: str, free: list[str]) -> list[str]:
    if name := find_column(table, pattern):
        if not (_is_number(kind := table[name].type) or pa.types.is_boolean(kind)):
            raise LexstoreError(f"the feature '{name}' holds {kind}, not numbers. For classes, use `lexstore probe`.")
        return [name]
    if matches := [name for name in free if fnmatchcase(name.lower(), pattern.lower())]:
        return matches
    raise LexstoreError(f"no numeric column matches '{pattern}'. {nearest(pattern, free)}")


def feature_matrix(table: pa.Table, names: Sequence[str]) -> np.ndarray:
    """(rows, features) in float64, with NaN for NULL."""
    return np.column_stack([table[name].cast(pa.float64(), safe=False).to_numpy() for name in names])
