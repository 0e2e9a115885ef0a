"""Which columns hold token ids. Any small integer is the id of some token, so values cannot tell.

A column's origin decides where it is known, and otherwise its name. In an Arrow table the origin is a mark on
the column's field, and in the catalog it is a row of `lexstore.token_columns`.
"""

import re

import pyarrow as pa

from .catalog import Catalog, identifier

MARK = b"lexstore.token_ids"
ALWAYS = re.compile(r"(?!given_)(.*_)?token_id", re.IGNORECASE)
BUILT_IN = ("arg_id", "verb_id", "head_id")  # the other names that lexstore's own tables use


def is_list(kind: pa.DataType) -> bool:
    return pa.types.is_list(kind) or pa.types.is_large_list(kind) or pa.types.is_fixed_size_list(kind)


def member_type(kind: pa.DataType) -> pa.DataType:
    return kind.value_type if is_list(kind) or pa.types.is_dictionary(kind) else kind


def holds_integers(column: pa.Field) -> bool:
    return pa.types.is_integer(member_type(column.type))


def marked(column: pa.Field, are_token_ids: bool) -> pa.Field:
    return column.with_metadata({MARK: str(are_token_ids)})


def mark_of(column: pa.Field) -> bool | None:
    """Whether a column came from token ids, or None if its origin is unknown."""
    return {b"True": True, b"False": False}.get((column.metadata or {}).get(MARK, b""))


def holds_token_ids(column: pa.Field, *, chosen: bool = False) -> bool:
    """Whether a column holds token ids, or lists of them.

    One that the user has `chosen` for its ids, and whose origin is unknown, may have any name that ends in `_id`.
    """
    if not holds_integers(column):
        return False
    if ALWAYS.fullmatch(column.name):
        return True
    if (mark := mark_of(column)) is not None:
        return mark
    name = column.name.lower()
    if chosen and name.endswith("_id") and not name.endswith("sentence_id"):
        return True
    return name in BUILT_IN


def stored_columns(catalog: Catalog, table: str) -> pa.Schema:
    """The columns of a table, marked as far as the catalog knows their origin."""
    columns = catalog.table(f"FROM {identifier(table)} LIMIT 0").schema
    recorded = recorded_token_columns(catalog, table)
    if recorded is None:
        return columns
    return pa.schema(marked(each, each.name in recorded) if holds_integers(each) else each for each in columns)


def recorded_token_columns(catalog: Catalog, table: str) -> list[str] | None:
    """None for the catalog's own tables, and for those that were made in format 1."""
    if catalog.format == 1:
        return None
    found = catalog.column("SELECT column_names FROM lexstore.token_columns WHERE table_name = ?", table)
    return found[0] if found else None


def record_token_columns(catalog: Catalog, table: str, names: list[str] | None) -> None:
    catalog.run("DELETE FROM lexstore.token_columns WHERE table_name = ?", table)
    if names is not None:
        catalog.run("INSERT INTO lexstore.token_columns VALUES (?, ?)", table, names)
