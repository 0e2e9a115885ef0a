"""Which columns of a query's result came from token ids, whatever the query calls them.

DuckDB is asked for the result's types as they would be if ids had a type of their own. Renaming, joining, grouping,
listing and pivoting keep that type, and arithmetic and casts do not.
"""

from contextlib import ExitStack

import duckdb
import pyarrow as pa

from ..store.catalog import SURPRISALS, Catalog, identifier
from ..store.guard import Query
from ..store.token_columns import ALWAYS, holds_integers, holds_token_ids, is_list, mark_of, marked, stored_columns
from .sql_functions import VECTOR_MACRO

TOKEN_ID = "DECIMAL(25,0)"
OTHER_ID = "DECIMAL(31,0)"  # a sentence's, or one of the user's own
SERIES = ("range", "generate_series")
SERIES_PARAMETERS = ("(a)", "(a, b)", "(a, b, c)")

# What takes the place of a function meanwhile. Most would refuse the new types, and only types count.
STAND_INS = {
    "%": '(a, b) AS system.main."%"(a, b) + 0',  # a remainder alone would keep the type of what was divided
    "vector": "(space, key) AS NULL::FLOAT[]",
    **dict.fromkeys(("&", "|", "<<", ">>", "xor"), "(a, b) AS NULL::BIGINT"),
    **dict.fromkeys(SERIES, ", ".join(f"{parameters} AS [0::BIGINT]" for parameters in SERIES_PARAMETERS)),
}
TABLE_STAND_INS = {
    name: ", ".join(f"{parameters} AS TABLE (SELECT 0::BIGINT AS {name})" for parameters in SERIES_PARAMETERS)
    for name in SERIES
}


def with_origins(catalog: Catalog, query: Query, result: pa.Table, params: object = None) -> pa.Table:
    """The result of `query`, with each column of integers marked by its origin."""
    if all(ALWAYS.fullmatch(column.name) for column in result.schema if holds_integers(column)):
        return result
    try:
        types = _traced_types(catalog, query, params)
    except duckdb.Error:  # it gives an id to a function that wants an integer
        if not query.files:
            return result  # so only names can tell
        types = {}
    columns = [
        marked(each, _origin(types.get(each.name, ""))) if holds_integers(each) else each for each in result.schema
    ]
    return pa.Table.from_arrays(result.columns, schema=pa.schema(columns))


def _origin(traced_type: str) -> bool | None:
    return traced_type.startswith(TOKEN_ID) if traced_type.startswith((TOKEN_ID, OTHER_ID)) else None


def _traced_types(catalog: Catalog, query: Query, params: object) -> dict[str, str]:
    """Each column's type, while temporary views with retyped ids hide the tables that the query reads."""
    tables = query.relations & {*catalog.names("table"), "space_tokens"}
    if SURPRISALS in query.relations and catalog.is_surprisals_view(SURPRISALS):
        tables.add(SURPRISALS)
    casts = {table: _casts(catalog, table) for table in tables}
    if not any(casts.values()):
        return {}
    with ExitStack() as undo:
        functions = STAND_INS.keys() & query.functions
        if not query.relations.isdisjoint(catalog.user_names("view")):
            functions |= STAND_INS.keys() - {"vector"}  # a view may call any of the others
        if "vector" in functions:
            catalog.run("DROP MACRO temp.vector")
            undo.callback(catalog.run, VECTOR_MACRO)
        for kind, macros in (("MACRO", STAND_INS), ("MACRO TABLE", TABLE_STAND_INS)):
            for function in functions & macros.keys():
                catalog.run(f"CREATE TEMP MACRO {identifier(function)}{macros[function]}")
                undo.callback(catalog.run, f"DROP {kind} temp.{identifier(function)}")
        for table in filter(casts.get, tables):
            name = identifier(table)
            home = "memory" if catalog.is_surprisals_view(table) else "store"
            catalog.run(f"CREATE TEMP VIEW {name} AS SELECT * REPLACE ({casts[table]}) FROM {home}.main.{name}")
            undo.callback(catalog.run, f"DROP VIEW temp.{name}")
        described = catalog.duck.execute(f"DESCRIBE {query.sql}", params).fetchall()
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
