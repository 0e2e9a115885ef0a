"""Where a store's files lie, and how its DuckDB catalog is opened and asked."""

import errno
import os
import re
import tempfile
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, Literal, TypeVar, get_args

import duckdb

from .chunks import Chunk, DamagedChunkError
from .errors import LexstoreError, listing
from .permissions import CATALOG

FORMAT = 2
OWN_TABLES = ("sentences", "tokens", "spaces", "space_words", "space_tokens")

# Older stores may have a table of the user's by this name. So the view is made anew in each connection's memory,
# where SQL looks only after it has looked in the store.
SURPRISALS = "surprisals"
_SURPRISALS_VIEW = """
    SELECT name AS space, token_id, surprisal, entropy
    FROM store.lexstore.surprisals JOIN store.lexstore.spaces USING (owner) WHERE NOT draft"""
_NO_SURPRISALS = "SELECT '' AS space, 0::BIGINT AS token_id, 0::FLOAT AS surprisal, 0::FLOAT AS entropy LIMIT 0"
USE_STORE = "SET search_path = 'store.main,memory.main'"

# A store is named by its folder, by an open connection (which is path-like), or by default.
Store = str | os.PathLike[str] | None
Kind = Literal["corpus", "table", "view", "space", "map"]
KINDS: tuple[Kind, ...] = get_args(Kind)
T = TypeVar("T")

_NAMES: dict[Kind, str] = {
    "corpus": "SELECT DISTINCT corpus FROM sentences",
    "table": "SELECT table_name FROM duckdb_tables() WHERE database_name = 'store' AND schema_name = 'main'",
    "view": "SELECT view_name FROM duckdb_views() WHERE database_name = 'store' AND schema_name = 'main'",
    "space": "SELECT name FROM lexstore.spaces WHERE NOT draft",
    "map": "SELECT name FROM lexstore.maps",
}

# What would run without being asked for. A macro can take the place of any function, and a view that of a table.
_STORED_CODE = """
    SELECT 'macro', function_name FROM system.main.duckdb_functions() WHERE database_name = 'store'
    UNION SELECT 'trigger', trigger_name FROM system.main.duckdb_triggers() WHERE database_name = 'store'
    UNION SELECT 'view', view_name FROM system.main.duckdb_views()
          WHERE database_name = 'store' AND (schema_name <> 'main' OR lower(view_name) IN ('sentences', 'tokens'))
    ORDER BY ALL"""

# An error that vector() raises inside a query comes back as a part of DuckDB's message.
_OWN_ERROR = re.compile(r"executing the UDF: (?P<kind>Lexstore|DamagedChunk)Error: (?P<message>.*)", re.DOTALL)
_BEFORE_QUOTED_SQL = "\n\nLINE"
_STAGE = re.compile(r"^(Parser|Binder|Catalog) Error: ")  # DuckDB's own terms, and two mean other things here


class StaleCatalogError(LexstoreError):
    """On NFS, a commit on another machine has replaced the file that was open."""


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


def name_key(name: str) -> bytes:
    """What DuckDB compares when it looks a table up. It ignores the case of ASCII letters only."""
    return name.encode().lower()


@contextmanager
def sql_errors(context: str = "") -> Iterator[None]:
    """Pass DuckDB's complaint on as the user's mistake that it is."""
    try:
        yield
    except duckdb.Error as error:
        message = str(error).partition(_BEFORE_QUOTED_SQL)[0].strip()
        if own := _OWN_ERROR.search(message):
            kind = DamagedChunkError if own["kind"] == "DamagedChunk" else LexstoreError
            raise kind(own["message"]) from error
        if CATALOG in message and os.strerror(errno.ESTALE) in message:
            raise StaleCatalogError("another machine changed the store just now. Run the command again.") from error
        raise LexstoreError(context + _STAGE.sub("", message)) from error


class Catalog:
    """A private in-memory DuckDB with one catalog file attached. SQL cannot change its settings.

    `duckdb.connect(file)` would hand a process the instance it has cached, however stale.
    `is_inspected` says that the file is known to hold only data.
    """

    def __init__(self, folder: Path, file: Path, *, read_only: bool, is_inspected: bool = False) -> None:
        self.folder = folder
        self.duck = duckdb.connect(
            config={
                "autoinstall_known_extensions": False,
                "autoload_known_extensions": False,
                "python_enable_replacements": False,
                "temp_directory": str(Path(tempfile.gettempdir(), f"lexstore-{os.urandom(8).hex()}")),
            }
        )
        is_new = not read_only and not file.exists()
        options = "READ_ONLY" if read_only else "STORAGE_VERSION 'v1.0.0'"
        with sql_errors(f"cannot open the catalog of {folder}: "):
            if not read_only:  # DuckDB prints a stored lambda as `w -> ...`, and a view is made again from that text
                with suppress(duckdb.CatalogException):  # a later DuckDB may lack the setting
                    self.run("SET lambda_syntax = 'ENABLE_SINGLE_ARROW'")
            self.run("SET allowed_configs = ['memory_limit']; SET lock_configuration = true")
            self.run(f"ATTACH {literal(file)} AS store (TYPE duckdb, {options})")
            if not (is_new or is_inspected):
                self._refuse_stored_code()
            self.run(USE_STORE)
            self.format: int = 0 if is_new else self.value("SELECT format FROM lexstore.meta")
        if self.format > FORMAT:
            raise LexstoreError(
                f"{folder} has format {self.format}, and this lexstore reads up to format {FORMAT}. Upgrade lexstore."
            )
        self.define_surprisals()

    def define_surprisals(self) -> None:
        query = _SURPRISALS_VIEW if self.format > 1 else _NO_SURPRISALS
        self.run(f"CREATE OR REPLACE VIEW memory.main.{SURPRISALS} AS {query}")

    def is_surprisals_view(self, name: str) -> bool:
        """Whether `name` stands for lexstore's view of the surprisals, which `names` and `find` leave out."""
        return name_key(name) == name_key(SURPRISALS) and not self.find(name, "table", "view")

    def _refuse_stored_code(self) -> None:
        if found := [f"the {kind} {name!r}" for kind, name in self.fetch(_STORED_CODE)]:
            raise LexstoreError(
                f"the catalog of {self.folder} has {listing(found)}, which lexstore did not write and does not run. "
                f"Ask for a store without that, or drop it with DuckDB."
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

    def interruptibly(self, work: Callable[[], T]) -> T:
        """Do work that runs the user's SQL on another thread. One that is inside a long join sees no Ctrl-C."""
        with ThreadPoolExecutor(1) as pool:
            running = pool.submit(work)
            try:
                return running.result()
            finally:
                while not running.done():
                    self.duck.interrupt()
                    wait([running], timeout=0.05)

    def names(self, *kinds: Kind) -> list[str]:
        return sorted(name for kind in kinds for name in self.column(_NAMES[kind]))

    def user_names(self, *kinds: Literal["table", "view"]) -> list[str]:
        """As `names`, without the catalog's own tables and views."""
        return [name for name in self.names(*kinds) if name not in OWN_TABLES]

    def find(self, name: str, *kinds: Kind) -> tuple[Kind, str] | None:
        """The kind and own spelling of what is called `name`. As in SQL, tables and views ignore case."""
        for kind in kinds:
            for known in self.names(kind):
                if known == name or (kind in ("table", "view") and name_key(known) == name_key(name)):
                    return kind, known
        return None

    def has_relation(self, database: str, schema: str, name: str) -> bool:
        """Whether SQL finds a table or view under a name of up to three parts. Those left out are empty."""
        relations = self.fetch(
            """SELECT database_name, schema_name, table_name FROM duckdb_tables()
               UNION ALL SELECT database_name, schema_name, view_name FROM duckdb_views()"""
        )
        written = [name_key(part) for part in (database, schema, name) if part]
        for relation in relations:
            own_database, own_schema, own_name = map(name_key, relation)
            spellings = [[own_database, own_schema, own_name], [own_schema, own_name]]
            if own_schema == b"main":
                spellings += [[own_database, own_name], [own_name]]
            if written in spellings:
                return True
        return False

    def views(self) -> dict[str, str]:
        """Each view's CREATE statement."""
        query = "SELECT view_name, sql FROM duckdb_views() WHERE database_name = ? AND NOT internal"
        return dict(self.fetch(query, "memory") + self.fetch(query, "store"))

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
