"""Writing a space: creating, replacing, growing and repairing it."""

import os
import shutil
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace as changed
from pathlib import Path

import numpy as np
import pyarrow as pa

from .actions import current_action
from .catalog import Catalog, Store, exists, folder_of
from .commit import Commit, check_new_name, committing, disk_errors
from .corpora import document_contexts, have_contexts
from .errors import LexstoreError, counted
from .history import inherit
from .indexes import ranges
from .leftovers import sweep
from .locks import lock_of, locked
from .provenance import Space
from .reporting import log, size_text
from .segments import Segment, SegmentWriter, word_keys
from .snapshot import Snapshot
from .space_index import drop_tokens, drop_words
from .vectors import StoredSpace


def space_to_grow(store: Store, space: Space, *, replace: bool) -> StoredSpace | None:
    """The stored space or draft that an ingest of `space` would grow, if any. Refuses one that differs."""
    check_new_name(None, "space", space.name, replace)
    snapshot = Snapshot.if_any(store)
    return base_among(snapshot.all_spaces if snapshot else [], space, replace=replace)


def base_among(held: list[StoredSpace], space: Space, *, replace: bool) -> StoredSpace | None:
    """As `space_to_grow`, among the spaces and drafts of a store."""
    namesakes = [stored for stored in held if stored.space.name == space.name]
    draft = next((stored for stored in namesakes if stored.draft), None)
    if replace:
        return draft if draft and draft.space == space else None
    old = next((stored for stored in namesakes if not stored.draft), draft)
    if old and old.space != space:
        raise LexstoreError(
            f"space '{space.name}' was made with {old.space.differences(space)}. "
            f"Repeat its settings to extend it, choose another name, or add --replace."
        )
    return old


def check_room(folder: Path, size: int) -> None:
    """Refuse a job of `size` bytes that the disk cannot hold."""
    free = shutil.disk_usage(next(path for path in (folder, *folder.parents) if path.exists())).free
    if size > free:
        raise LexstoreError(
            f"the vectors need {size_text(size)}, and the disk of {folder} has {size_text(free)} free. "
            f"Keep fewer with --layers or --rows, or use a store on a larger disk."
        )


class SpaceWriter:
    """Adds segments to a space. Get one from `writing` or `growing`.

    `base` is what an earlier run left to build on. `space` may be set anew until the first commit.
    """

    def __init__(self, folder: Path, space: Space, base: StoredSpace | None, *, draft: bool) -> None:
        self.folder = folder
        self.base = base
        self.space = changed(space, made_with=base.space.made_with.updated(space.made_with)) if base else space
        self.lock = lock_of(space.name)
        self.damaged = base.damaged_segments() if base else []
        self.copied_history: pa.Table | None = None  # for a copy, that of its original
        self._contexts: pa.Table | None = None
        self._owner = base.owner if base else os.urandom(8).hex()
        self._draft = draft
        self._pending: list[Segment] = []
        self._added = False
        self._action = current_action()  # commits may come from another thread
        self._is_in_history = False

    @property
    def is_empty(self) -> bool:
        return not (self.base or self._added)

    def read_from(self, catalog: Catalog) -> None:
        """Say which state of a store the tokens were read in, so that nothing is kept of a document that changes."""
        if self.space.context == "document":
            self._contexts = document_contexts(catalog)

    def new_segment(self) -> SegmentWriter:
        return SegmentWriter(self.folder, self.lock)

    def add(self, segment: Segment) -> None:
        """Take a finished segment into the next commit."""
        self._pending.append(segment)
        self._added = True

    def add_words(
        self,
        words: Sequence[str] | pa.Array,
        layers: Mapping[int, np.ndarray],
        counts: Sequence[int] | np.ndarray | None = None,
    ) -> None:
        """Write a segment of distinct NFC words. `layers` holds their finite (words, dim) vectors."""
        segment = self.new_segment()
        segment.append(layers)
        self.add(segment.finish(word_keys(words, counts)))

    def commit(self, *, last: bool = False) -> None:
        """Record the segments added so far. The last commit lets a draft take its name."""
        if not self._pending and not (last and self._draft):
            return
        pending, self._pending = self._pending, []
        with committing(self.folder, self._action) as commit:
            self._put_space(commit, last)
            for segment in pending:
                self._admit(commit, segment)
                segment.record(commit, self._owner)
            if not self._is_in_history:
                self._note(commit)
        self._is_in_history = True

    def _put_space(self, commit: Commit, last: bool) -> None:
        if self._draft:  # it displaces another draft at once, and a finished space only at the end
            rivals = "SELECT owner FROM lexstore.spaces WHERE name = ? AND owner <> ? AND (draft OR ?)"
            for owner in commit.column(rivals, self.space.name, self._owner, last):
                commit.drop_owner(owner)
        row = {"owner": self._owner, "draft": self._draft and not last, **self.space.to_row()}
        commit.run("DELETE FROM lexstore.spaces WHERE owner = ?", self._owner)
        commit.run('INSERT INTO lexstore.spaces BY NAME FROM "$new"', new=pa.Table.from_pylist([row]))

    def _note(self, commit: Commit) -> None:
        if self.copied_history is None:
            commit.note("extended" if self.base else "made", "space", self.space.name, self._owner)
        else:
            inherit(commit, self.copied_history, self._owner)
            commit.note("copied", "space", self.space.name, self._owner)

    def _admit(self, commit: Commit, segment: Segment) -> None:
        """Check that a segment's files and tokens are still there, and take its keys from damaged segments.

        Those give up a key only when a new segment holds it, so that their sound layers last until then.
        """
        if any(chunk.fault(self.folder) for chunk in segment.chunks):
            raise LexstoreError(f"new files vanished from {self.folder} before their commit. Run the command again.")
        if segment.surprisals is not None:
            self._check_tokens(commit, segment.surprisals["token_id"].to_numpy())
        if (keys := segment.keys) is None:
            return
        if self.space.kind == "type":
            drop_words(commit, keys, self.damaged)
            return
        ids = np.sort(ranges(keys["token_id"].to_numpy(), keys["length"].to_numpy()))
        self._check_tokens(commit, ids)
        drop_tokens(commit, ids, self.damaged)

    def _check_tokens(self, commit: Commit, ids: np.ndarray) -> None:
        if len(commit.table('FROM "$new" ANTI JOIN tokens USING (token_id)', new=pa.table({"token_id": ids}))):
            raise LexstoreError(f"a corpus lost tokens while '{self.space.name}' was written. Run the command again.")
        if self._contexts is not None and not have_contexts(commit, ids, self._contexts):
            raise LexstoreError(f"a document changed while '{self.space.name}' was written. Run the command again.")


@contextmanager
def _exclusively(store: Store, name: str) -> Iterator[Path]:
    """Be the only writer of a space, and leave no uncommitted files behind."""
    check_new_name(None, "space", name, replace=False)
    folder, lock = folder_of(store), lock_of(name)
    with disk_errors(folder), locked(folder, lock):
        sweep(folder, lock)
        try:
            yield folder
        finally:
            with suppress(OSError, LexstoreError):
                sweep(folder, lock)


@contextmanager
def writing(store: Store, space: Space, *, replace: bool) -> Iterator[SpaceWriter]:
    """Write a whole space, which lands in one commit when the block ends well.

    The name is checked on entry. A damaged space of the same making needs no `replace`.
    """
    with _exclusively(store, space.name) as folder:
        if snapshot := Snapshot.if_any(folder):
            old = snapshot.find_space(space.name)
            is_repair = old is not None and old.space.is_same_but_for_layers(space) and bool(old.damaged_segments())
            check_new_name(snapshot, "space", space.name, replace or is_repair)
        writer = SpaceWriter(folder, space, None, draft=True)
        yield writer
        writer.commit(last=True)


@contextmanager
def growing(store: Store, space: Space, *, replace: bool) -> Iterator[SpaceWriter]:
    """Write a space over many commits, carrying on from what earlier runs finished.

    A new token space can be read as it grows. A replacement, or a type space, in which an absent
    word is no error, stays a hidden draft until it is whole.
    """
    with _exclusively(store, space.name) as folder:
        base = space_to_grow(folder, space, replace=replace)
        is_replacement = replace and exists(folder) and Snapshot(folder).find_space(space.name) is not None
        is_draft = base.draft if base else is_replacement or space.kind == "type"
        writer = SpaceWriter(folder, space, base, draft=is_draft)
        if writer.damaged:
            log.warning("Rebuilding %s of '%s'", counted(len(writer.damaged), "damaged segment"), space.name)
        yield writer
        writer.commit(last=True)
