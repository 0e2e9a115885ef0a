"""`ingest view`: a query, saved under a name."""

from itertools import takewhile

from ...query.results import Result
from ...store.actions import recorded
from ...store.catalog import Store, identifier, literal
from ...store.commit import Commit, committing
from ...store.errors import LexstoreError
from ...store.guard import checked_view_query
from ...store.pivots import PIVOT_KEYWORDS, Token, clauses_of, tokens_of
from ...store.reporting import log

# To run a PIVOT, DuckDB makes a temporary type of the values of each expression after ON.
PIVOT_VALUES = "SELECT labels FROM duckdb_types() WHERE starts_with(type_name, '__pivot_enum') ORDER BY type_oid"


@recorded
def ingest_view(store: Store, name: str, query: str, *, replace: bool = False) -> Result:
    """Save one query as the view `name`. It may use neither `vector()` nor an outside file.

    A PIVOT keeps the columns that it has now. Its rows follow the tables, as in any view.
    """
    with committing(store) as commit:
        commit.put_view(name, _with_pivot_values(commit, query), replace=replace)
        columns = commit.column(f"DESCRIBE {identifier(name)}")
    return Result.of([{"view": name, "columns": columns}])


def _with_pivot_values(commit: Commit, query: str) -> str:
    """A view's columns are fixed, so `PIVOT t ON a` becomes `PIVOT t ON a IN ('x', 'y')`."""
    places = _unlisted_expressions(query)
    if not places:
        return query
    columns = _column_names(commit, query)
    value_lists = commit.column(PIVOT_VALUES)
    data = bytearray(query.encode())
    for (start, end), values in reversed(list(zip(places, value_lists, strict=False))):
        data[start:end] = f"({data[start:end].decode()}\n) IN ({', '.join(map(literal, values))}) ".encode()
    listed = data.decode()
    if len(places) != len(value_lists) or not all(value_lists) or _column_names(commit, listed) != columns:
        raise LexstoreError("the values of this PIVOT cannot be listed for a view. Write them: ON col IN ('a', 'b').")
    log.info("The PIVOT keeps the columns that it has now. For new values, save the view again with --replace.")
    return listed


def _column_names(commit: Commit, query: str) -> list[str]:
    return commit.table(f"{checked_view_query(commit, query)} LIMIT 0").column_names


def _unlisted_expressions(query: str) -> list[tuple[int, int]]:
    """The bytes from the start to the end of each expression of a PIVOT's ON that has no IN."""
    tokens = tokens_of(query)
    ends = dict(zip(tokens, [*(token.start for token in tokens[1:]), len(query.encode())], strict=False))
    places = []
    for at in (at for at, token in enumerate(tokens) if token.text in PIVOT_KEYWORDS):
        expressions: list[list[Token]] = []
        for token in takewhile(lambda token: token.text not in ("USING", "GROUP", ";"), clauses_of(tokens, at)):
            if token.text in ("ON", ","):
                expressions.append([])
            else:
                expressions[-1].append(token)
        for expression in filter(None, expressions):
            if all(token.text != "IN" for token in expression):
                places.append((expression[0].start, ends[expression[-1]]))
    return sorted(places)
