"""The one way to change a store: copy the catalog, change the copy, and rename it into place."""

import errno
import os
import shutil
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import pyarrow as pa

from .actions import Action, current_action
from .catalog import CATALOG, OWN_TABLES, SURPRISALS, Catalog, Kind, Store, folder_of, identifier, sql_errors
from .chunks import delete_segments, sync
from .errors import LexstoreError, listing
from .guard import checked_view_query
from .history import Event, add_entry
from .integrity import broken_views
from .locks import COMMIT, locked
from .migrations import migrate
from .permissions import share_like_catalog
from .snapshot import Snapshot, inspected, stamp_of
from .surprisals import check_not_hidden, has_surprisals
from .token_columns import holds_integers, marked, origin_to_record, record_token_columns

LONGEST_NAME = 200
UPCOMING = "catalog.next"


def check_new_name(catalog: Catalog | None, kind: Kind, name: str, replace: bool) -> bool:
    """Check that a new `kind` may take `name`, and tell whether it then replaces an old one."""
    if not name.strip() or not name.isprintable() or len(name) > LONGEST_NAME:
        raise LexstoreError(f"{name!r} cannot name a {kind}: use 1 to {LONGEST_NAME} printable characters.")
    is_relation = kind in ("table", "view")
    if is_relation and (name.lower() in OWN_TABLES or name.startswith("$")):
        raise LexstoreError(f"the name '{name}' belongs to the catalog. Choose another.")
    if kind == "space" and (name == "random" or set(name) & set("@+:")):
        raise LexstoreError(f"'{name}' cannot name a space, since 'random', @, + and : have a meaning in SPACE.")
    if is_relation and catalog and name.lower() == SURPRISALS and has_surprisals(catalog):
        raise LexstoreError(f"the name '{name}' belongs to the surprisals of this store's spaces. Choose another.")
    rivals: tuple[Kind, ...] = ("table", "view") if is_relation else (kind,)
    found = catalog.find(name, *rivals) if catalog else None
    if found and not replace:
        raise LexstoreError(f"{found[0]} '{found[1]}' exists already. Choose another name, or add --replace.")
    return found is not None


def check_name(store: Store, kind: Kind, name: str, replace: bool) -> None:
    """`check_new_name`, ahead of long work whose commit would be refused."""
    check_new_name(Snapshot.if_any(store), kind, name, replace)


class Commit(Catalog):
    """The next catalog, open for writing. The history puts its changes down to `action`."""

    def __init__(self, folder: Path, file: Path, action: Action | None, *, is_inspected: bool) -> None:
        super().__init__(folder, file, read_only=False, is_inspected=is_inspected)
        self.action = action
        self._dropped: list[str] = []  # tables and views
        self._broken_before: dict[str, str] = {}

    def note(self, event: Event, kind: Kind, name: str, owner: str | None = None) -> None:
        """Add a row to the history. That of a space needs its `owner`, since a draft may share its name."""
        add_entry(self, self.action, event, kind, name, owner)

    def put_table(self, name: str, table: pa.Table, *, replace: bool, foreign: bool = False) -> None:
        """Save a table. A `foreign` one is the user's own data, in which a `verb_id` is not a token's id."""
        self._make_room("table", name, replace)
        self.run(f'CREATE TABLE {identifier(name)} AS FROM "$new"', new=table)
        columns = [marked(column, False) if foreign else column for column in table.schema if holds_integers(column)]
        record_token_columns(self, name, {column.name: origin_to_record(column) for column in columns})
        self.note("made", "table", name)

    def put_view(self, name: str, query: str, *, replace: bool) -> None:
        """Save the user's query, if it reads nothing but the store."""
        self._make_room("view", name, replace)
        try:
            with sql_errors():
                self.run(f"CREATE VIEW {identifier(name)} AS {checked_view_query(self, query)}")
                self.run(f"DESCRIBE {identifier(name)}")
        except LexstoreError as error:
            raise LexstoreError(
                f"cannot save the view '{name}': {error}\nA view may use no vector(), spearman() or outside "
                f"file. To keep such a result, use: lexstore sql QUERY --into TABLE"
            ) from error
        self.note("made", "view", name)

    def drop_relation(self, name: str) -> None:
        """Drop a table or view, if there is one. By the end of the commit, no view may miss it."""
        if found := self.find(name, "table", "view"):
            kind, own = found
            if not self._dropped:
                self._broken_before = broken_views(self)
            self.run(f"DROP {kind} {identifier(own)}")
            if own.lower() == SURPRISALS:  # or a view of it would go on, with other rows
                self.run(f"DROP VIEW IF EXISTS memory.main.{SURPRISALS}")
            record_token_columns(self, own, None)
            self._dropped.append(own)

    def check_views(self) -> None:
        """Refuse the commit if a view ran before it, and no longer does."""
        broken = [view for view in broken_views(self) if view not in self._broken_before] if self._dropped else []
        if broken:
            dropped = listing([f"'{name}'" for name in self._dropped])
            raise LexstoreError(f"view {listing(broken)} depends on {dropped}, and would break. Remove the view first.")

    def drop_owner(self, owner: str) -> None:
        """Forget a space or a map. Its files go once the commit has landed."""
        for table in ("spaces", "maps", "chunks", "token_runs", "words", "map_words", "surprisals"):
            self.run(f"DELETE FROM lexstore.{table} WHERE owner = ?", owner)

    def adopt_store_id(self, original: Catalog) -> None:
        """Make a new store a copy of `original`."""
        self.run("UPDATE lexstore.meta SET store_id = ?", original.store_id)

    def _make_room(self, kind: Kind, name: str, replace: bool) -> None:
        if check_new_name(self, kind, name, replace):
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
    current = folder / CATALOG
    with disk_errors(folder), locked(folder, COMMIT), sql_errors():
        is_inspected = current.exists() and stamp_of(current) in inspected
        with _next_catalog(folder) as file:
            commit = Commit(folder, file, action or current_action(), is_inspected=is_inspected)
            with commit.duck:
                migrate(commit)
                before = commit.segments()
                yield commit
                commit.check_views()
                if has_surprisals(commit):
                    check_not_hidden(commit)
                unused = before - commit.segments()
                commit.run("CHECKPOINT")  # closing would do it too, but would hide a failure
        inspected.add(stamp_of(current))
    delete_segments(folder, unused)


@contextmanager
def _next_catalog(folder: Path) -> Iterator[Path]:
    """Yield a copy of the catalog, or for a new store a free name. It is put in place if the block ends well."""
    current, upcoming = folder / CATALOG, folder / UPCOMING
    with ExitStack() as stack:
        for leftover in (upcoming, folder / f"{UPCOMING}.wal"):
            leftover.unlink(missing_ok=True)
            stack.callback(leftover.unlink, missing_ok=True)
        working = upcoming
        if "?" in str(folder.resolve()):  # DuckDB takes the rest for a URL's query, and misplaces its journal
            working = Path(stack.enter_context(TemporaryDirectory()), UPCOMING)
        if current.exists():
            upcoming.touch()
            share_like_catalog(folder, upcoming)  # before there is anything in it to see
            shutil.copyfile(current, working)
        yield working
        if working != upcoming:
            shutil.copyfile(working, upcoming)
        sync(upcoming)
        with suppress(OSError):  # there is no catalog yet, or the disk has no permissions
            shutil.copymode(current, upcoming)
        _rename(upcoming, current)
        sync(folder)


def _rename(source: Path, target: Path) -> None:
    # Windows refuses for as long as a reader takes to make its private copy.
    for _ in range(100 if os.name == "nt" else 0):
        try:
            source.replace(target)
            return
        except PermissionError:
            time.sleep(0.1)
    source.replace(target)
