"""Which columns hold token ids. Any small integer is the id of some token, so values cannot tell.

A column's origin decides where it is known, and otherwise its name. In an Arrow table the origin is a mark on
the column's field, and in the catalog it is a row of `lexstore.token_columns`.
"""

import re

import pyarrow as pa

from .catalog import Catalog, identifier
from .reporting import log

MARK = b"lexstore.token_ids"
ALWAYS = re.compile(r"(?!given_)(.*_)?token_id", re.IGNORECASE)
SENTENCE_IDS = re.compile(r"(?!given_)(.*_)?sentence_id", re.IGNORECASE)
BUILT_IN = ("arg_id", "verb_id", "head_id")  # the other names that lexstore's own tables use

Origins = dict[str, bool | None]  # whether each column holds token ids, or None if that is unknown


def is_list(kind: pa.DataType) -> bool:
    return pa.types.is_list(kind) or pa.types.is_large_list(kind) or pa.types.is_fixed_size_list(kind)


def member_type(kind: pa.DataType) -> pa.DataType:
    return kind.value_type if is_list(kind) or pa.types.is_dictionary(kind) else kind


def holds_integers(column: pa.Field) -> bool:
    return pa.types.is_integer(member_type(column.type))


def marked(column: pa.Field, are_token_ids: bool | None) -> pa.Field:
    """None says that the origin was looked for and not found, so that a name in `BUILT_IN` means nothing."""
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
    return name in BUILT_IN and MARK not in (column.metadata or {})


def holds_sentence_ids(column: pa.Field) -> bool:
    return holds_integers(column) and bool(SENTENCE_IDS.fullmatch(column.name)) and not holds_token_ids(column)


def note_if_assumed(column: pa.Field) -> None:
    """Warn if a chosen column is taken for token ids only because its name ends in `_id`."""
    if holds_token_ids(column, chosen=True) and not holds_token_ids(column):
        log.warning(
            "'%s' is taken for token ids, though it is not known to come from any. Other numbers would get the "
            "vectors of unrelated tokens. If they are token ids, end the name in _token_id.",
            column.name,
        )


def with_unknown_origins(table: pa.Table) -> pa.Table:
    """`table`, in which each column of integers that neither a mark nor its name decides is marked as unknown."""
    columns = [
        marked(each, mark_of(each)) if holds_integers(each) and not holds_token_ids(each) else each
        for each in table.schema
    ]
    return pa.Table.from_arrays(table.columns, schema=pa.schema(columns))


def origin_to_record(column: pa.Field) -> bool | None:
    """As its mark says, and without one, as its name does."""
    is_marked = MARK in (column.metadata or {})
    return holds_token_ids(column) or (mark_of(column) if is_marked else False)


def stored_columns(catalog: Catalog, table: str) -> pa.Schema:
    """The columns of a table, marked as far as the catalog knows their origin."""
    columns = catalog.table(f"FROM {identifier(table)} LIMIT 0").schema
    recorded = recorded_token_columns(catalog, table)
    if recorded is None:
        return columns
    return pa.schema(marked(each, recorded.get(each.name, False)) if holds_integers(each) else each for each in columns)


def recorded_token_columns(catalog: Catalog, table: str) -> Origins | None:
    """None for the catalog's own tables, and for those that were made in format 1."""
    if catalog.format == 1:
        return None
    query = "SELECT column_names, unknown_names FROM lexstore.token_columns WHERE table_name = ?"
    for token_ids, unknown in catalog.fetch(query, table):
        return dict.fromkeys(token_ids, True) | dict.fromkeys(unknown, None)
    return None


def record_token_columns(catalog: Catalog, table: str, origins: Origins | None) -> None:
    catalog.run("DELETE FROM lexstore.token_columns WHERE table_name = ?", table)
    if origins is not None:
        token_ids = [name for name, origin in origins.items() if origin]
        unknown = [name for name, origin in origins.items() if origin is None]
        catalog.run("INSERT INTO lexstore.token_columns VALUES (?, ?, ?)", table, token_ids, unknown)
