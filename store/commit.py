"""The one way to change a store: copy the catalog, change the copy, and rename it into place."""

import errno
import os
import shutil
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import pyarrow as pa

from .actions import Action, current_action
from .catalog import CATALOG, OWN_TABLES, Catalog, Kind, Store, folder_of, identifier, sql_errors
from .chunks import delete_segments, sync
from .errors import LexstoreError
from .history import Event, add_entry
from .locks import COMMIT, locked
from .migrations import migrate
from .snapshot import Snapshot

LONGEST_NAME = 200


def claim(catalog: Catalog | None, kind: Kind, name: str, replace: bool) -> bool:
    """Check that a new `kind` may take `name`, and tell whether it then replaces an old one."""
    if not name.strip() or not name.isprintable() or len(name) > LONGEST_NAME:
        raise LexstoreError(f"{name!r} cannot name a {kind}: use 1 to {LONGEST_NAME} printable characters.")
    rivals: tuple[Kind, ...] = ("table", "view") if kind in ("table", "view") else (kind,)
    if "table" in rivals and (name.lower() in OWN_TABLES or name.startswith("$")):
        raise LexstoreError(f"the name '{name}' belongs to the catalog. Choose another.")
    if kind == "space" and (name == "random" or set(name) & set("@+:")):
        raise LexstoreError(f"'{name}' cannot name a space, since 'random', @, + and : have a meaning in SPACE.")
    found = catalog.find(name, *rivals) if catalog else None
    if found and not replace:
        raise LexstoreError(f"{found[0]} '{found[1]}' exists already. Choose another name, or add --replace.")
    return found is not None


def check_name(store: Store, kind: Kind, name: str, replace: bool) -> None:
    """`claim`, ahead of long work whose commit would be refused."""
    claim(Snapshot.if_any(store), kind, name, replace)


class Commit(Catalog):
    """The next catalog, open for writing. The history puts its changes down to `action`."""

    def __init__(self, folder: Path, file: Path, action: Action | None) -> None:
        super().__init__(folder, file, read_only=False)
        self.action = action

    def note(self, event: Event, kind: Kind, name: str, owner: str | None = None) -> None:
        """Add a row to the history. That of a space needs its `owner`, since a draft may share its name."""
        add_entry(self, self.action, event, kind, name, owner)

    def put_table(self, name: str, table: pa.Table, *, replace: bool) -> None:
        self._make_room("table", name, replace)
        self.run(f'CREATE TABLE {identifier(name)} AS FROM "$new"', new=table)
        self.note("made", "table", name)

    def put_view(self, name: str, query: str, *, replace: bool) -> None:
        """Save a query that `query.statements.checked` has passed, if it reads nothing but the store."""
        self._make_room("view", name, replace)
        self.duck.execute("SET enable_external_access = false")
        try:
            with sql_errors():
                self.run(f"CREATE VIEW {identifier(name)} AS {query}")
                self.run(f"DESCRIBE {identifier(name)}")
        except LexstoreError as error:
            raise LexstoreError(
                f"cannot save the view '{name}': {error}\nA view may use neither vector() nor an outside "
                f"file. To keep such a result, use: lexstore sql QUERY --into TABLE"
            ) from error
        self.note("made", "view", name)

    def drop_relation(self, name: str) -> None:
        if found := self.find(name, "table", "view"):
            self.run(f"DROP {found[0]} {identifier(name)}")

    def drop_owner(self, owner: str) -> None:
        """Forget a space or a map. Its files go once the commit has landed."""
        for table in ("spaces", "maps", "chunks", "token_runs", "words", "map_words", "surprisals"):
            self.run(f"DELETE FROM lexstore.{table} WHERE owner = ?", owner)

    def _make_room(self, kind: Kind, name: str, replace: bool) -> None:
        if claim(self, kind, name, replace):
            self.drop_relation(name)


@contextmanager
def disk_errors(folder: Path) -> Iterator[None]:
    """Say in plain words that a store cannot be written."""
    try:
        yield
    except OSError as error:
        if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            remedy = "Free some space and run the command again; what was finished is kept."
        elif error.errno in (errno.EROFS, errno.EACCES, errno.EPERM, errno.ENOTDIR, errno.EEXIST):
            remedy = "Name a folder that you may write to with --store."
        else:
            raise
        raise LexstoreError(f"cannot write to {folder}: {error.strerror}. {remedy}") from error


@contextmanager
def committing(store: Store, action: Action | None = None) -> Iterator[Commit]:
    """Yield the next catalog. It lands whole if the block ends well, and otherwise nothing changes.

    DuckDB lets readers and a writer block each other, so the writer works on a copy. The first
    commit creates the store. `action` is what made the data, where that is no longer running.
    """
    folder = folder_of(store)
    current, upcoming, journal = folder / CATALOG, folder / "catalog.next", folder / "catalog.next.wal"
    with disk_errors(folder), locked(folder, COMMIT), sql_errors():
        try:
            upcoming.unlink(missing_ok=True)
            journal.unlink(missing_ok=True)
            if current.exists():
                shutil.copyfile(current, upcoming)
            commit = Commit(folder, upcoming, action or current_action())
            with commit.duck:
                migrate(commit)
                before = commit.segments()
                yield commit
                unused = before - commit.segments()
                commit.duck.execute("CHECKPOINT")  # closing would do it too, but would hide a failure
            sync(upcoming)
            _rename(upcoming, current)
            sync(folder)
        finally:
            upcoming.unlink(missing_ok=True)
            journal.unlink(missing_ok=True)
    delete_segments(folder, unused)


def _rename(source: Path, target: Path) -> None:
    # Windows refuses for as long as a reader takes to make its private copy.
    for _ in range(100 if os.name == "nt" else 0):
        try:
            source.replace(target)
            return
        except PermissionError:
            time.sleep(0.1)
    source.replace(target)
