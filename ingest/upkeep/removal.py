"""`rm`: taking things out of a store, and freeing the disk."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext

from ...query.connection import connect
from ...query.inventory import named
from ...query.results import Result
from ...store.actions import recorded
from ...store.catalog import CATALOG, OWN_TABLES, Kind, Store
from ...store.chunks import bytes_on_disk, delete_segments
from ...store.commit import Commit, committing, disk_errors
from ...store.corpora import release, take_out
from ...store.errors import LexstoreError
from ...store.leftovers import leftover_bytes
from ...store.locks import lock_of, locked
from ...store.owners import Owner, owners
from ...store.snapshot import Snapshot


def what_rm_removes(store: Store, name: str, kind: Kind | None = None) -> list[tuple[Kind, str]]:
    """One thing, or a table and then the corpus of the same name."""
    snapshot = connect(store).snapshot
    is_only_a_draft = snapshot.find_space(name, draft=True) and not snapshot.find_space(name)
    if kind in (None, "space") and is_only_a_draft:
        return [("space", name)]
    found = named(snapshot, name, kind)
    if name.lower() in OWN_TABLES or snapshot.is_surprisals_view(name):
        found = [entry for entry in found if entry[0] not in ("table", "view")]
    if not found:
        raise LexstoreError(f"'{name}' belongs to the catalog, and cannot be removed.")
    kinds = [each for each, _ in found]
    if len(found) > 1 and kinds != ["corpus", "table"]:
        raise LexstoreError(f"'{name}' names a {' and a '.join(kinds)}. Say which with --kind.")
    return found[::-1]


@recorded
def rm(store: Store, name: str, *, kind: Kind | None = None, drop_vectors: bool = False) -> Result:
    """Remove a corpus, table, view, space or map, without asking.

    What a view or a table depends on stays. A corpus that has vectors goes only with `drop_vectors`.
    """
    db = connect(store)
    removed = what_rm_removes(db, name, kind)
    is_space = removed[0][0] == "space"
    with disk_errors(db.folder), _clearing_space(db.snapshot, name) if is_space else nullcontext():
        with committing(db) as commit:
            size, segments = _bytes(commit), commit.segments()
            for found, own in removed:
                _remove(commit, found, own, drop_vectors)
            size -= _bytes(commit)
            segments -= commit.segments()
        freed = size - bytes_on_disk(db.folder, segments)
    return Result.of([{"removed": name, "kind": ", ".join(found for found, _ in removed), "bytes": freed}])


def _remove(commit: Commit, kind: Kind, name: str, drop_vectors: bool) -> None:
    if kind == "corpus":
        release(commit, name, take_out(commit, name), drop_vectors=drop_vectors)
    elif kind in ("table", "view"):
        commit.drop_relation(name)
    else:
        for owner in owners(commit):
            if (owner.kind, owner.name) == (kind, name):
                commit.drop_owner(owner.id)
    commit.note("removed", kind, name)


@contextmanager
def _clearing_space(snapshot: Snapshot, name: str) -> Iterator[None]:
    """Keep ingests away from a space. On a full disk its files go first, since a commit copies the catalog."""
    with locked(snapshot.folder, lock_of(name), wait=False) as is_idle:
        if not is_idle:
            raise LexstoreError(f"an ingest is writing to space '{name}'. Stop it, or wait for it.")
        if shutil.disk_usage(snapshot.folder).free < 3 * (snapshot.folder / CATALOG).stat().st_size:
            for stored in snapshot.all_spaces:
                if stored.space.name == name:
                    delete_segments(snapshot.folder, stored.segments)
        yield


@recorded
def rm_leftovers(store: Store) -> Result:
    """Remove what killed runs left: files that were never committed, and unfinished spaces."""
    snapshot = connect(store).snapshot
    with disk_errors(snapshot.folder):
        freed = leftover_bytes(snapshot.folder, delete=True)
        freed += sum(_remove_if_abandoned(snapshot, owner) for owner in owners(snapshot) if owner.draft)
    return Result.of([{"removed": "leftovers", "bytes": freed}])


def _remove_if_abandoned(snapshot: Snapshot, draft: Owner) -> int:
    """The bytes that this frees."""
    with locked(snapshot.folder, lock_of(draft.name), wait=False) as is_idle:
        if not is_idle:
            return 0
        with committing(snapshot.folder) as commit:
            if draft not in owners(commit):  # its run has finished it meanwhile
                return 0
            commit.drop_owner(draft.id)
            commit.note("removed", "space", draft.name, draft.id)
    return draft.bytes


def _bytes(commit: Commit) -> int:
    return sum(owner.bytes for owner in owners(commit))
