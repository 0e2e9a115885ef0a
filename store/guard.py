"""The guard between SQL and the store. DuckDB parses a query, and all that is in the tree must be on a list.

The user's own query may read files. A stored view may not, since it can come from anyone. Neither can write.
"""

import re
from dataclasses import dataclass

from .catalog import SURPRISALS, Catalog, name_key
from .errors import LexstoreError
from .pivots import pivots_as_unpivots, tokens_of

# A statement's type does not tell that it only reads: `WITH x AS (COPY ...) SELECT` counts as a SELECT.
READING_NODES = {"SELECT_NODE", "SET_OPERATION_NODE", "CTE_NODE", "RECURSIVE_CTE_NODE"}

# The table functions that are allowed, by what they read.
OF_THEIR_ARGUMENTS = {"generate_series", "json_each", "json_tree", "range", "repeat", "repeat_row", "summary", "unnest"}
OF_DUCKDB = {
    *(f"duckdb_{what}" for what in ("columns", "constraints", "databases", "functions", "keywords", "memory")),
    *(f"duckdb_{what}" for what in ("schemas", "settings", "tables", "types", "views")),
    *(f"duckdb_{what}" for what in ("dependencies", "indexes", "optimizers", "sequences", "triggers", "variables")),
    *("pragma_metadata_info", "pragma_platform", "pragma_user_agent"),
    *("icu_calendar_names", "pg_timezone_names", "pragma_collations", "pragma_database_size", "pragma_version"),
}
OF_NAMED_TABLES = {
    *("histogram", "histogram_values", "query_table"),
    *("pragma_show", "pragma_storage_info", "pragma_table_info"),
}
OF_FILES = {
    *(f"read_{what}" for what in ("blob", "csv", "csv_auto", "duckdb", "parquet", "text")),
    *(f"read_{kind}{form}" for kind in ("json", "ndjson") for form in ("", "_auto", "_objects")),
    *(f"parquet_{what}" for what in ("file_metadata", "full_metadata", "kv_metadata", "metadata", "scan", "schema")),
    *("glob", "read_json_objects_auto", "sniff_csv"),
}
IN_VIEWS = OF_THEIR_ARGUMENTS | OF_DUCKDB | OF_NAMED_TABLES
IN_QUERIES = IN_VIEWS | OF_FILES
BINDS_SQL = "json_serialize_plan"  # the one scalar function that looks at what a string of SQL names

NAME = r'(?:(?:"[^"]*")+|[^\s"(),]+)'
CREATE_VIEW = re.compile(rf"CREATE VIEW {NAME}(?: (?P<columns>\({NAME}(?:, {NAME})*\)))? AS (?P<query>.*);", re.DOTALL)
NOT_ONE_QUERY = (
    "SQL here must be one query, such as SELECT, FROM or PIVOT. "
    "To keep a result, use --into TABLE or -o FILE; to remove something, use `lexstore rm`."
)


@dataclass(frozen=True)
class Query:
    """A query that only reads."""

    sql: str  # as a subquery, which also tells columns of the same name apart
    relations: set[str]  # the store's tables and views that it reads, also through views
    functions: list[str]
    files: list[str]  # the strings in it that may name files


@dataclass(frozen=True)
class _Tree:
    """What a parse tree holds, at any depth."""

    error: str | None
    statements: int
    types: list[str]
    functions: list[str]
    table_functions: list[str]
    their_strings: list[str]
    their_first_arguments: list[list[str]]  # each one's name, and its first argument if that is a name or a string
    databases: list[str]  # this and the next two have an entry for each table that is named
    schemas: list[str]
    tables: list[str]


def checked_query(catalog: Catalog, text: str) -> Query:
    """Judge the user's own query, and every stored view that it reaches."""
    sql, tree = _parsed(catalog, text, IN_QUERIES)
    names_any = not OF_NAMED_TABLES.isdisjoint(tree.table_functions)
    relations = _reached(catalog, catalog.names("table", "view") if names_any else tree.tables)
    files = _outside_tables(catalog, tree)
    if OF_FILES.intersection(tree.table_functions) - {"glob"}:
        files += tree.their_strings
    return Query(sql, relations, tree.functions, files)


def checked_view_query(catalog: Catalog, text: str) -> str:
    """Judge a query that is to be saved as a view, and return it as a subquery."""
    sql, tables = _parsed_view(catalog, text)
    _reached(catalog, tables)
    return sql


def check_relation(catalog: Catalog, name: str) -> set[str]:
    """Judge a stored view before it runs, and return the tables and views that it reaches. A table always passes."""
    return _reached(catalog, [name])


def view_query(catalog: Catalog, name: str) -> str:
    """A view's query. Names that its CREATE statement gives to the columns are moved into it."""
    parts = CREATE_VIEW.fullmatch(catalog.views()[name])
    if parts is None:
        raise LexstoreError("DuckDB does not tell its query.")
    return f"FROM ({parts['query']}) AS renamed {parts['columns']}" if parts["columns"] else parts["query"]


def _reached(catalog: Catalog, names: list[str]) -> set[str]:
    stored = {name_key(name): name for name in (SURPRISALS, *catalog.names("table", "view"))}
    views = catalog.names("view")
    reached: set[str] = set()
    waiting = list(names)
    while waiting:
        name = stored.get(name_key(waiting.pop()))
        if name is None or name in reached:
            continue
        reached.add(name)
        if name in views:
            try:
                waiting += _parsed_view(catalog, view_query(catalog, name))[1]
            except LexstoreError as error:
                raise LexstoreError(f"lexstore does not run the view '{name}': {error}") from error
    return reached


def _parsed_view(catalog: Catalog, text: str) -> tuple[str, list[str]]:
    """`text` as a subquery, and the tables and views that it names."""
    sql, tree = _parsed(catalog, text, IN_VIEWS)
    if outside := _outside_tables(catalog, tree):
        raise LexstoreError(f"it reads '{outside[0]}', which is not in the store.")
    named = [(function, table) for function, table in tree.their_first_arguments if function in OF_NAMED_TABLES]
    for function, table in named:
        if not table.isidentifier():
            raise LexstoreError(f"{function}() can read what is not in the store, unless it gets a table's plain name.")
    return sql, [*tree.tables, *(table for _, table in named)]


def _outside_tables(catalog: Catalog, tree: _Tree) -> list[str]:
    """DuckDB takes a table that it does not know for a file if there is a dot in its name, as in `norms.csv`."""
    outside = []
    for path in zip(tree.databases, tree.schemas, tree.tables, strict=True):
        written = ".".join(filter(None, path))
        if "." in written and not catalog.has_relation(*path):
            outside.append(written)
    return outside


def _parsed(catalog: Catalog, text: str, table_functions: set[str]) -> tuple[str, _Tree]:
    """`text` as a subquery, and its tree, if that has only reading nodes and these table functions."""
    sql = f"FROM (\n{_without_last_semicolons(text)}\n)"
    tree = _tree(catalog, sql)
    if tree.error:
        tree = _tree(catalog, pivots_as_unpivots(sql))
    if tree.error and (mistake := _tree(catalog, text).error) and not mistake.startswith("Only SELECT"):
        raise LexstoreError(f"the SQL cannot be read: {mistake}")
    nodes = {kind for kind in tree.types if kind.endswith("_NODE")}
    if tree.error or tree.statements != 1 or not nodes <= READING_NODES:
        raise LexstoreError(NOT_ONE_QUERY)
    for name in tree.table_functions:
        if name not in IN_QUERIES:
            raise LexstoreError(f"lexstore runs only table functions that it knows to read, and {name}() is not one.")
        if name not in table_functions:
            raise LexstoreError(f"{name}() can read what is not in the store.")
    if BINDS_SQL in tree.functions:
        raise LexstoreError(f"lexstore does not run {BINDS_SQL}().")
    return sql, tree


def _without_last_semicolons(text: str) -> str:
    data = text.encode()
    tokens = tokens_of(text) if ";" in text else []
    while tokens and tokens[-1].text == ";":
        data = data[: tokens.pop().start]
    return data.decode()


def _tree(catalog: Catalog, sql: str) -> _Tree:
    # DuckDB searches the tree, since a sum of 300 terms is nested too deeply for Python's JSON reader.
    query = """
        SELECT tree ->> '$.error_message', json_array_length(tree, '$.statements'), tree ->> '$..type',
               [lower(name) FOR name IN tree ->> '$..function_name'],
               [lower(name) FOR name IN tree ->> '$..function.function_name'],
               tree ->> '$..function.arguments..literal.text',
               [[lower(json_extract_string(call, '$.function_name')), coalesce(
                   CASE WHEN json_extract_string(call, '$.arguments[0].name') <> '' THEN '' END,
                   json_extract_string(call, '$.arguments[0].expression.literal.text'),
                   array_to_string(json_extract_string(call, '$.arguments[0].expression.column_names[*]'), '.'), ''
               )] FOR call IN json_extract(tree, '$..function')],
               tree ->> '$..catalog_name', tree ->> '$..schema_name', tree ->> '$..table_name'
        FROM (SELECT json_serialize_sql(?::VARCHAR) AS tree)"""
    return _Tree(*catalog.fetch(query, sql)[0])
