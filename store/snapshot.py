"""One state of a store, open for reading. Later commits do not change what it sees."""

import errno
import os
import shutil
import tempfile
from copy import copy
from functools import cached_property
from pathlib import Path

from .catalog import CATALOG, USE_STORE, Catalog, Kind, StaleCatalogError, Store, exists, folder_of
from .errors import LexstoreError, nearest
from .vectors import StoredSpace, stored_spaces

Stamp = tuple[int, ...]

# The catalogs in which this process has found only data, or which it wrote. Looking takes as long as opening.
inspected: set[Stamp] = set()


def stamp_of(catalog: Path) -> Stamp:
    """Something that changes with each commit."""
    status = catalog.stat()
    return status.st_dev, status.st_ino, status.st_mtime_ns, status.st_ctime_ns, status.st_size


class Snapshot(Catalog):
    """With `private` it reads a copy of the catalog.

    Windows needs one, since there an open file cannot be replaced. On NFS it can, and is then lost to its readers.
    """

    def __init__(self, store: Store, *, private: bool = os.name == "nt") -> None:
        folder = folder_of(store)
        if not exists(folder):
            raise LexstoreError(
                f"there is no store at {folder}. Name one with --store or $LEXSTORE, "
                f"or create it with `lexstore ingest`."
            )
        self._names: dict[tuple[Kind, ...], list[str]] = {}
        self._stamp = stamp_of(folder / CATALOG)
        self.is_private = private
        is_inspected = self._stamp in inspected
        try:
            file = self._private_copy(folder) if private else folder / CATALOG
            super().__init__(folder, file, read_only=True, is_inspected=is_inspected)
        except StaleCatalogError:
            self.is_private = True
            super().__init__(folder, self._private_copy(folder), read_only=True)
        inspected.add(self._stamp)

    def _private_copy(self, folder: Path) -> Path:
        self._scratch = tempfile.TemporaryDirectory(ignore_cleanup_errors=True)
        while True:
            try:
                return shutil.copyfile(folder / CATALOG, Path(self._scratch.name, CATALOG))
            except OSError as error:
                if error.errno != errno.ESTALE or self._stamp == stamp_of(folder / CATALOG):
                    raise
                self._stamp = stamp_of(folder / CATALOG)

    @classmethod
    def if_any(cls, store: Store) -> "Snapshot | None":
        """For a writer, whose first commit may be the one that creates the store."""
        return cls(store) if exists(store) else None

    def twin(self) -> "Snapshot":
        """The same state on a connection of its own, for use while this one runs a query."""
        twin = copy(self)
        vars(twin).pop("all_spaces", None)
        twin.duck = self.duck.cursor()
        twin.run(USE_STORE)
        return twin

    def names(self, *kinds: Kind) -> list[str]:
        if kinds not in self._names:
            self._names[kinds] = super().names(*kinds)
        return self._names[kinds]

    def is_stale(self) -> bool:
        return self._stamp != stamp_of(self.folder / CATALOG)

    @cached_property
    def all_spaces(self) -> list[StoredSpace]:
        """Every space, also the drafts that an unfinished ingest is building."""
        return stored_spaces(self)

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
