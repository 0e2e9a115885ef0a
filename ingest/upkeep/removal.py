"""`rm`: taking things out of a store, and freeing the disk."""

import shutil
from contextlib import ExitStack

import duckdb

from ...query.connection import connect
from ...query.inventory import named
from ...query.results import Result
from ...store.catalog import CATALOG, OWN_TABLES, Catalog, Kind, Store, identifier
from ...store.chunks import delete_segments
from ...store.commit import committing, disk_errors
from ...store.errors import LexstoreError, listing
from ...store.leftovers import leftover_bytes
from ...store.locks import lock_of, locked
from ...store.references import release, set_aside
from ...store.snapshot import Snapshot

OWNERS = {"space": "lexstore.spaces", "map": "lexstore.maps"}


def doomed(store: Store, name: str, kind: Kind | None = None) -> list[tuple[Kind, str]]:
    """What `rm` would remove: one thing, or a table and then the corpus of the same name."""
    snapshot = connect(store).snapshot
    if kind in (None, "space") and snapshot.find_space(name, draft=True) and not snapshot.find_space(name):
        return [("space", name)]
    found = [pair for pair in named(snapshot, name, kind) if pair[0] == "corpus" or pair[1] not in OWN_TABLES]
    if not found:
        raise LexstoreError(f"'{name}' belongs to the catalog, and cannot be removed.")
    kinds = [kind for kind, _ in found]
    if len(found) > 1 and kinds != ["corpus", "table"]:
        raise LexstoreError(f"'{name}' names a {' and a '.join(kinds)}. Say which with --kind.")
    return found[::-1]


def rm(store: Store, name: str, *, kind: Kind | None = None, drop_vectors: bool = False) -> Result:
    """Remove a corpus, table, view, space or map, without asking.

    What a view or a table depends on stays. A corpus that has vectors goes only with `drop_vectors`.
    """
    db, removed = connect(store), doomed(store, name, kind)
    with disk_errors(db.folder), ExitStack() as held:
        if removed[0][0] == "space":
            if not held.enter_context(locked(db.folder, lock_of(name), wait=False)):
                raise LexstoreError(f"an ingest is writing to space '{name}'. Stop it, or wait for it.")
            _make_room(db.snapshot, name)
        commit = held.enter_context(committing(db))
        size, broken = _bytes(commit), _broken_views(commit)
        for found, own in removed:
            if found == "corpus":
                set_aside(commit, own)
                release(commit, own, drop_vectors=drop_vectors)
            elif found in OWNERS:
                for owner in commit.column(f"SELECT owner FROM {OWNERS[found]} WHERE name = ?", own):
                    commit.drop_owner(owner)
            else:
                commit.drop_relation(own)
        if needy := sorted(_broken_views(commit) - broken):
            raise LexstoreError(f"view {listing(needy)} depends on '{name}'. Remove the view first.")
        freed = size - _bytes(commit)
    return Result.of([{"removed": name, "kind": ", ".join(found for found, _ in removed), "bytes": freed}])


def rm_leftovers(store: Store) -> Result:
    """Remove what killed runs left: files that were never committed, and unfinished spaces."""
    db = connect(store)
    with disk_errors(db.folder):
        freed = leftover_bytes(db.folder, delete=True)
        for draft in (stored for stored in db.snapshot.all_spaces if stored.draft):
            with locked(db.folder, lock_of(draft.space.name), wait=False) as abandoned:
                if abandoned:
                    with committing(db) as commit:
                        size = _bytes(commit)
                        if commit.fetch("FROM lexstore.spaces WHERE owner = ? AND draft", draft.owner):
                            commit.drop_owner(draft.owner)
                        freed += size - _bytes(commit)
    return Result.of([{"removed": "leftovers", "bytes": freed}])


def _make_room(snapshot: Snapshot, space: str) -> None:
    """A commit needs room for a second catalog. On a full disk, the space's files must go before its record."""
    if shutil.disk_usage(snapshot.folder).free < 3 * (snapshot.folder / CATALOG).stat().st_size:
        for stored in (stored for stored in snapshot.all_spaces if stored.space.name == space):
            delete_segments(snapshot.folder, stored.segments)


def _bytes(catalog: Catalog) -> int:
    return catalog.value("SELECT coalesce(sum(bytes), 0) FROM lexstore.chunks")


def _broken_views(catalog: Catalog) -> set[str]:
    broken = set()
    for view in set(catalog.names("view")) - set(OWN_TABLES):
        try:
            catalog.run(f"DESCRIBE {identifier(view)}")
        except duckdb.Error:
            broken.add(view)
    return broken
