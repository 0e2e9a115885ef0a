"""One state of a store, open for reading. Later commits do not change what it sees."""

import os
import shutil
import tempfile
from copy import copy
from functools import cached_property

from .catalog import CATALOG, Catalog, Kind, Store, exists, folder_of
from .errors import LexstoreError, nearest
from .provenance import Space
from .vectors import StoredSpace


class Snapshot(Catalog):
    def __init__(self, store: Store) -> None:
        folder = folder_of(store)
        self._file = file = folder / CATALOG
        if not file.is_file():
            raise LexstoreError(
                f"there is no store at {folder}. Name one with --store or $LEXSTORE, "
                f"or create it with `lexstore ingest`."
            )
        self._names: dict[tuple[Kind, ...], list[str]] = {}
        self._stamp = self._current_stamp()
        if os.name == "nt":  # where an open file cannot be replaced
            self._private = tempfile.TemporaryDirectory(ignore_cleanup_errors=True)
            file = shutil.copyfile(file, folder_of(self._private.name) / CATALOG)
        super().__init__(folder, file, read_only=True)

    @classmethod
    def if_any(cls, store: Store) -> "Snapshot | None":
        """For a writer, whose first commit may be the one that creates the store."""
        return cls(store) if exists(store) else None

    def twin(self) -> "Snapshot":
        """The same state on a connection of its own, for use while this one runs a query."""
        twin = copy(self)
        twin.__dict__.pop("all_spaces", None)
        twin.duck = self.duck.cursor()
        twin.run("USE store")
        return twin

    def names(self, *kinds: Kind) -> list[str]:
        if kinds not in self._names:
            self._names[kinds] = super().names(*kinds)
        return self._names[kinds]

    def is_stale(self) -> bool:
        return self._stamp != self._current_stamp()

    def _current_stamp(self) -> tuple[int, ...]:
        status = self._file.stat()
        return status.st_ino, status.st_mtime_ns, status.st_size

    @cached_property
    def all_spaces(self) -> list[StoredSpace]:
        """Every space, also the drafts that an unfinished ingest is building."""
        rows = self.table("FROM lexstore.spaces").to_pylist()
        return [StoredSpace(self, row["owner"], row["draft"], Space.from_row(row)) for row in rows]

    def find_space(self, name: str, *, draft: bool = False) -> StoredSpace | None:
        return next((s for s in self.all_spaces if s.space.name == name and s.draft == draft), None)

    def space(self, name: str) -> StoredSpace:
        if found := self.find_space(name):
            return found
        if self.find_space(name, draft=True):
            raise LexstoreError(f"space '{name}' is unfinished. Run its ingest again to complete it.")
        raise LexstoreError(f"there is no space '{name}'. {nearest(name, self.names('space'))}")

    def check_corpus(self, name: str) -> None:
        if not self.find(name, "corpus"):
            raise LexstoreError(f"there is no corpus '{name}'. {nearest(name, self.names('corpus'))}")
