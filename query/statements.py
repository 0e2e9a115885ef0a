"""The guard between a user's SQL and the store: one query, which can write nothing."""

import re
from itertools import pairwise

import duckdb

from ..store.catalog import sql_errors
from ..store.errors import LexstoreError

# Table functions that write files, change settings, or run SQL built from strings.
_SIDE_EFFECTS = re.compile(
    r"(en|dis)able_(logging|profiling)|(force_)?checkpoint|query|json_execute_serialized_sql"
    r"|\w+_external_resource(_type)?|\w+_grammar_extension"
)


def checked(duck: duckdb.DuckDBPyConnection, text: str) -> str:
    """`text` as a subquery, where DuckDB admits nothing but a query.

    A read-only catalog is not enough, since `COPY TO` would still write over its file, and neither
    is a statement's type: `WITH x AS (COPY ...) SELECT` counts as a SELECT, and PIVOT does not.
    """
    with sql_errors():
        count = len(duck.extract_statements(text))
    data = text.encode()  # the tokenizer counts bytes
    starts = [(start, kind) for start, kind in duckdb.tokenize(text)] + [(len(data), None)]
    tokens = [
        (start, data[start:end].decode().strip())
        for (start, kind), (end, _) in pairwise(starts)
        if kind != duckdb.token_type.comment
    ]
    while tokens and tokens[-1][1] == ";":
        data = data[: tokens.pop()[0]]
    for (_, name), (_, following) in pairwise(tokens):
        if following.startswith("(") and _SIDE_EFFECTS.fullmatch(name.strip("\"'").lower()):
            raise LexstoreError(f"{name}() could change the store, so lexstore does not run it.")
    wrapped = f"FROM (\n{data.decode()}\n)"
    try:
        if count == 1 and len(duck.extract_statements(wrapped)) == 1:
            return wrapped
    except duckdb.ParserException:
        pass
    raise LexstoreError(
        "SQL here must be one query, such as SELECT, FROM or PIVOT. "
        "To keep a result, use --into TABLE or -o FILE; to remove something, use `lexstore rm`."
    )
