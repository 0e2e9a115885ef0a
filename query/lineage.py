"""Which columns of a query's result came from token ids, whatever the query calls them.

DuckDB is asked for the result's types as they would be if ids had a type of their own. Renaming, joining, grouping,
listing and pivoting keep that type, and arithmetic does not.
"""

from contextlib import ExitStack

import duckdb
import pyarrow as pa

from ..store.catalog import Catalog, identifier
from ..store.guard import Query
from ..store.token_columns import ALWAYS, holds_integers, holds_token_ids, is_list, mark_of, marked, stored_columns

TOKEN_ID = "DECIMAL(25,0)"
OTHER_ID = "DECIMAL(31,0)"  # a sentence's, or one of the user's own
# A remainder alone would keep the type of what was divided.
WIDER_REMAINDER = 'CREATE TEMP MACRO "%"(a, b) AS system.main."%"(a, b) + 0'


def with_origins(catalog: Catalog, query: Query, result: pa.Table, params: object = None) -> pa.Table:
    """The result of `query`, with a mark on each column whose origin is known."""
    if all(ALWAYS.fullmatch(column.name) for column in result.schema if holds_integers(column)):
        return result
    types = _traced_types(catalog, query, params)
    columns = []
    for column in result.schema:
        traced = types.get(column.name, "")
        is_traced = holds_integers(column) and traced.startswith((TOKEN_ID, OTHER_ID))
        columns.append(marked(column, traced.startswith(TOKEN_ID)) if is_traced else column)
    return pa.Table.from_arrays(result.columns, schema=pa.schema(columns))


def _traced_types(catalog: Catalog, query: Query, params: object) -> dict[str, str]:
    """Each column's type, while temporary views with retyped ids hide the tables that the query reads."""
    tables = query.relations & {*catalog.names("table"), "space_tokens"}
    casts = {table: _casts(catalog, table) for table in tables}
    if not any(casts.values()):
        return {}
    with ExitStack() as undo:
        catalog.run(WIDER_REMAINDER)
        undo.callback(catalog.run, 'DROP MACRO temp."%"')
        for table in filter(casts.get, tables):
            name = identifier(table)
            catalog.run(f"CREATE TEMP VIEW {name} AS SELECT * REPLACE ({casts[table]}) FROM store.main.{name}")
            undo.callback(catalog.run, f"DROP VIEW temp.{name}")
        try:
            described = catalog.duck.execute(f"DESCRIBE {query.sql}", params).fetchall()
        except duckdb.Error:  # it gives an id to a function that wants an integer, so only names can tell
            return {}
    return {name: kind for name, kind, *_ in described}


def _casts(catalog: Catalog, table: str) -> str:
    casts = []
    for column in stored_columns(catalog, table):
        if holds_token_ids(column):
            kind = TOKEN_ID
        elif _is_another_id(column):
            kind = OTHER_ID
        else:
            continue
        name = identifier(column.name)
        casts.append(f"{name}::{kind}{'[]' if is_list(column.type) else ''} AS {name}")
    return ", ".join(casts)


def _is_another_id(column: pa.Field) -> bool:
    name = column.name.lower()
    if name == "sentence_id":
        return holds_integers(column)
    return name.endswith("_id") and mark_of(column) is False
