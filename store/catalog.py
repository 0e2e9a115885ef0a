"""Where a store's files lie, and how its DuckDB catalog is opened and asked."""

import os
import re
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Literal, get_args

import duckdb
import pyarrow as pa

from .chunks import Chunk, DamagedChunkError
from .errors import LexstoreError

FORMAT = 2
CATALOG = "catalog.duckdb"
OWN_TABLES = ("sentences", "tokens", "spaces", "space_words", "space_tokens")

# A store is named by its folder, by an open connection (which is path-like), or by default.
Store = str | os.PathLike[str] | None
Kind = Literal["corpus", "table", "view", "space", "map"]
KINDS: tuple[Kind, ...] = get_args(Kind)

_NAMES: dict[Kind, str] = {
    "corpus": "SELECT DISTINCT corpus FROM sentences",
    "table": "SELECT table_name FROM duckdb_tables() WHERE database_name = 'store' AND schema_name = 'main'",
    "view": "SELECT view_name FROM duckdb_views() WHERE database_name = 'store' AND schema_name = 'main'",
    "space": "SELECT name FROM lexstore.spaces WHERE NOT draft",
    "map": "SELECT name FROM lexstore.maps",
}


def folder_of(store: Store) -> Path:
    """The store's folder: the one given, else `$LEXSTORE`, else `store.lex`."""
    return Path(store or os.environ.get("LEXSTORE") or "store.lex").expanduser().absolute()


def exists(store: Store) -> bool:
    return (folder_of(store) / CATALOG).is_file()


def identifier(name: str) -> str:
    """`name` as a quoted SQL identifier."""
    return '"' + name.replace('"', '""') + '"'


def literal(text: object) -> str:
    """`text` as an SQL string."""
    return "'" + str(text).replace("'", "''") + "'"


@contextmanager
def sql_errors() -> Iterator[None]:
    """Pass DuckDB's complaint on as the user's mistake that it is."""
    try:
        yield
    except duckdb.Error as error:
        # An error that vector() raises inside a query comes back as text.
        *_, kind, message = "", *re.split(r"executing the UDF: (Lexstore|DamagedChunk)Error: ", str(error))
        raised = DamagedChunkError if kind == "DamagedChunk" else LexstoreError
        raise raised(message.split("\n\nLINE")[0].strip()) from error


class Catalog:
    """A private in-memory DuckDB with one catalog file attached.

    `duckdb.connect(file)` would hand a process the instance it has cached, however stale.
    """

    def __init__(self, folder: Path, file: Path, *, read_only: bool) -> None:
        self.folder = folder
        self.duck = duckdb.connect(
            config={
                "autoinstall_known_extensions": False,
                "autoload_known_extensions": False,
                "python_enable_replacements": False,
                "temp_directory": str(Path(tempfile.gettempdir(), f"lexstore-{os.urandom(8).hex()}")),
            }
        )
        new = not read_only and not file.exists()
        options = "READ_ONLY" if read_only else "STORAGE_VERSION 'v1.0.0'"
        try:
            self.duck.execute(f"ATTACH {literal(file)} AS store (TYPE duckdb, {options}); USE store")
            self.format: int = 0 if new else self.value("SELECT format FROM lexstore.meta")
        except duckdb.Error as error:
            raise LexstoreError(f"cannot open the catalog of {folder}: {error}") from error
        if self.format > FORMAT:
            raise LexstoreError(
                f"{folder} has format {self.format}, and this lexstore reads up to format {FORMAT}. Upgrade lexstore."
            )

    def fetch(self, query: str, *parameters: object) -> list[tuple[Any, ...]]:
        return self.duck.execute(query, parameters).fetchall()

    def column(self, query: str, *parameters: object) -> list[Any]:
        return [row[0] for row in self.fetch(query, *parameters)]

    def value(self, query: str, *parameters: object) -> Any:
        return self.fetch(query, *parameters)[0][0]

    def table(self, query: str, *parameters: object, **tables: object) -> Any:
        """A query's result in Arrow. Each of `tables` is visible to it as `$name`, in double quotes."""
        with self.lending(**tables):
            return self.duck.sql(query, params=parameters).to_arrow_table()

    def run(self, statement: str, *parameters: object, **tables: object) -> None:
        """As `table`, for a statement whose result is of no use."""
        with self.lending(**tables):
            self.fetch(statement, *parameters)

    @contextmanager
    def lending(self, **tables: object) -> Iterator[None]:
        """Show Arrow tables to SQL for a while, under names that hide no table of the user's."""
        for name, table in tables.items():
            self.duck.register(f"${name}", table)
        yield
        for name in tables:
            self.duck.unregister(f"${name}")

    def names(self, *kinds: Kind) -> list[str]:
        return sorted(name for kind in kinds for name in self.column(_NAMES[kind]))

    def find(self, name: str, *kinds: Kind) -> tuple[Kind, str] | None:
        """The kind and own spelling of what is called `name`. As in SQL, tables and views ignore case."""
        for kind in kinds:
            for known in self.names(kind):
                if known == name or (kind in ("table", "view") and known.lower() == name.lower()):
                    return kind, known
        return None

    def segments(self) -> set[str]:
        return set(self.column("SELECT DISTINCT segment FROM lexstore.chunks"))

    def chunks(self, owner: str) -> list[Chunk]:
        """The chunks of a space or a map, oldest first."""
        query = "SELECT segment, name, shape, dtype, checksum, damaged FROM lexstore.chunks WHERE owner = ?"
        return [Chunk(segment, name, tuple(shape), *rest) for segment, name, shape, *rest in self.fetch(query, owner)]

    @property
    def store_id(self) -> str:
        """Tells one store from another. Copies share it."""
        return self.value("SELECT store_id FROM lexstore.meta")

    def map_words(self, owner: str) -> pa.Table:
        """The `word`s that a map was fitted on, each with the `fold` that held it out. Format 1 kept none."""
        if self.format == 1:
            return pa.schema({"word": pa.string(), "fold": pa.int32()}).empty_table()
        return self.table("SELECT word, fold FROM lexstore.map_words WHERE owner = ?", owner)
