"""The connection: SQL picks the rows, and a space supplies their vectors."""

from __future__ import annotations

import functools
import glob
import os
import re
from collections.abc import Callable, Sequence
from typing import Any, Concatenate, Literal, ParamSpec, TypeVar
from weakref import WeakKeyDictionary

import duckdb
import numpy as np
import pyarrow as pa

from ..store.actions import note_input, recorded
from ..store.catalog import StaleCatalogError, Store, folder_of, identifier, sql_errors
from ..store.chunks import DamagedChunkError
from ..store.errors import LexstoreError, nearest
from ..store.guard import Query, checked_query
from ..store.snapshot import Snapshot
from .keys import Key, keys_table
from .lineage import with_origins
from .lookup import Lookup
from .results import Result
from .selections import Combine, select_one
from .sql_functions import FUNCTIONS

# A table's or view's name, one query, a list or array of keys, a data frame, a relation or a result.
Rows = Any
Missing = Literal["error", "skip", "nan"]

ONE_WORD = re.compile(r"[^\s(]*")  # which is no query

P = ParamSpec("P")
T = TypeVar("T")


def one_snapshot(function: Callable[Concatenate[Connection, P], T]) -> Callable[Concatenate[Connection, P], T]:
    """Make a public function of a connection: it sees one state of the store, and its results remember the call."""
    return recorded(_pinning(function))


def _pinning(function: Callable[Concatenate[Connection, P], T]) -> Callable[Concatenate[Connection, P], T]:
    """Run a function on the newest state of the store, and on that state alone.

    If a commit removes a file from under it, it starts again on the state that the commit left. On NFS that
    file may be the catalog, and the connection then goes on with private copies of it.
    """

    @functools.wraps(function)
    def pinned(db: Connection, /, *args: P.args, **kwargs: P.kwargs) -> T:
        if db._pinned:
            return function(db, *args, **kwargs)
        while True:
            snapshot = db.snapshot
            db._pinned = True
            try:
                with sql_errors():
                    return function(db, *args, **kwargs)
            except DamagedChunkError:
                if not snapshot.is_stale():
                    raise
            except StaleCatalogError:
                if snapshot.is_private:
                    raise
                db._open(Snapshot(db.folder, private=True))
            finally:
                db._pinned = False

    return pinned


class Connection:
    """A store, open for reading. It blocks no writer, and each call sees the latest commit.

    Use one connection per thread.
    """

    def __init__(self, store: Store = None) -> None:
        self.folder = folder_of(store)
        self._pinned = False
        self._open(Snapshot(self.folder))

    def _open(self, snapshot: Snapshot) -> None:
        self._snapshot = snapshot
        self._defined: set[str] = set()
        self._queries: WeakKeyDictionary[duckdb.DuckDBPyRelation, tuple[Query, object]] = WeakKeyDictionary()

    @property
    def snapshot(self) -> Snapshot:
        if not self._pinned and self._snapshot.is_stale():
            self._open(Snapshot(self.folder, private=self._snapshot.is_private))
        return self._snapshot

    def __fspath__(self) -> str:
        return str(self.folder)

    def __repr__(self) -> str:
        return f"connect({str(self.folder)!r})"

    def __enter__(self) -> Connection:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._snapshot.duck.close()

    @_pinning
    def sql(self, query: str, params: object = None) -> duckdb.DuckDBPyRelation:
        """One query as a DuckDB relation: `.fetchall()`, `.df()`, `.pl()`, `.arrow()`.

        `params` fills its `?` or `$name` placeholders.
        """
        snapshot = self.snapshot
        checked = checked_query(snapshot, query)
        for name in (FUNCTIONS.keys() - self._defined).intersection(checked.functions):
            FUNCTIONS[name](snapshot)
            self._defined.add(name)
        for pattern in checked.files:
            _note_matching_files(pattern)

        def bind() -> duckdb.DuckDBPyRelation:
            relation = snapshot.duck.sql(checked.sql, params=params)
            relation.columns  # noqa: B018 - so that a mistake shows here
            return relation

        relation = snapshot.interruptibly(bind)
        self._queries[relation] = (checked, params)
        return relation

    @_pinning
    def rows(self, rows: Rows) -> pa.Table:
        """Any form of ROWS as an Arrow table."""
        snapshot = self.snapshot
        if isinstance(rows, str):
            if snapshot.find(rows, "table", "view") or snapshot.is_surprisals_view(rows):
                rows = f"FROM {identifier(rows)}"
            elif ONE_WORD.fullmatch(rows):
                known = snapshot.names("table", "view")
                raise LexstoreError(f"there is no table or view '{rows}'. {nearest(rows, known)}")
            rows = self.sql(rows)
        if isinstance(rows, duckdb.DuckDBPyRelation) and rows in self._queries:
            query, params = self._queries[rows]
            return snapshot.interruptibly(lambda: with_origins(snapshot, query, rows.to_arrow_table(), params))
        if isinstance(rows, duckdb.DuckDBPyRelation):
            return rows.to_arrow_table()
        if isinstance(rows, Result):
            return rows.table
        if type(rows).__module__.startswith("pandas") and hasattr(rows, "columns"):
            return pa.Table.from_pandas(rows, preserve_index=False)
        if isinstance(rows, dict | pa.Table | pa.RecordBatchReader):
            return pa.table(rows)
        if hasattr(rows, "columns"):  # DuckDB turns Polars' string views, which Arrow cannot index, into strings
            return self.snapshot.table('FROM "$frame"', frame=pa.table(rows))
        return keys_table(rows)

    @_pinning
    def vectors(
        self,
        space: str,
        rows: Rows,
        *,
        key: Key = None,
        missing: Missing = "error",
        combine: Combine = "mean",
    ) -> np.ndarray:
        """The float32 vectors of `rows`, shaped (rows, dim), in the order asked for.

        A row without a vector is an `error`, or is left out (`skip`), or is filled with `nan`.
        """
        table = self.rows(rows)
        lookup = Lookup(self.snapshot, table, key, rows)
        selection = select_one(self.snapshot, space, combine)
        return lookup.vectors(selection, lookup.kept([selection], missing))


def _note_matching_files(pattern: str) -> None:
    # Path has no glob for an absolute pattern, and raises where `~` names no user.
    for file in sorted(glob.glob(os.path.expanduser(pattern), recursive=True)):  # noqa: PTH111, PTH207
        note_input(file, hash_ahead=False)


def connect(store: Store = None) -> Connection:
    """Open a store for reading: the folder given, else `$LEXSTORE`, else `store.lex`."""
    return store if isinstance(store, Connection) else Connection(store)


@one_snapshot
def sql(db: Connection, query: str) -> Result:
    """Run one query to its end. It may use `vector('bert@8', token_id)` and the aggregate `spearman(a, b)`."""
    return Result(db.rows(query))


def several(values: str | Sequence[str] | None) -> list[str]:
    """An argument that takes one name or many, as a list."""
    return [values] if isinstance(values, str) else list(values or ())
