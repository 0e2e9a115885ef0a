"""The names of a table's columns. As in SQL, they ignore case.

Where two columns would share a name, lexstore's own keeps it, and the user's steps aside to a free one.
"""

from collections.abc import Iterable, Mapping
from itertools import count
from typing import Any

import pyarrow as pa

from ..store.casing import fold
from ..store.errors import LexstoreError, nearest

GIVEN = "given_"  # marks a user's column beside lexstore's version of the same thing: a rating, or an id


def find_column(table: pa.Table, name: str) -> str | None:
    """The table's own spelling of a column's name."""
    if name in table.column_names:
        return name
    return next((own for own in table.column_names if fold(own) == fold(name)), None)


def column_named(table: pa.Table, name: str) -> str:
    """As `find_column`, for a column that must be there."""
    own = find_column(table, name)
    if own is None:
        raise LexstoreError(f"the rows have no column '{name}'. {nearest(name, table.column_names)}")
    return own


def free_name(name: str, taken: Iterable[str]) -> str:
    """The first of `name`, `name_1`, `name_2` and so on that is not taken."""
    folded = set(map(fold, taken))
    if fold(name) not in folded:
        return name
    return next(f"{name}_{n}" for n in count(1) if fold(f"{name}_{n}") not in folded)


def step_aside(table: pa.Table, names: Iterable[str], prefix: str = "") -> pa.Table:
    """`table` with `names` left free. A column that had one is now `name_1`, or with a prefix `given_name`."""
    wanted = set(map(fold, names))
    columns = table.column_names
    for i, own in enumerate(columns):
        if fold(own) in wanted:
            columns[i] = free_name(prefix + own, [*columns, *wanted])
    return table.rename_columns(columns)


def with_columns(table: pa.Table, columns: Mapping[str, Any], prefix: str = "") -> pa.Table:
    """`table` and then `columns`. Old columns of the same names step aside."""
    table = step_aside(table, columns, prefix)
    for name, values in columns.items():
        table = table.append_column(name, values if isinstance(values, pa.Array) else pa.array(values))
    return table
