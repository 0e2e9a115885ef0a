"""Files that a killed run wrote and never committed."""

import re
from pathlib import Path

from .catalog import exists
from .chunks import SEGMENTS, delete_segments
from .locks import COMMIT, locked
from .snapshot import Snapshot


def _uncommitted(folder: Path) -> dict[str, list[str]]:
    """Segments that the catalog does not know, by the lock under which they were written."""
    on_disk = [path.name for path in (folder / SEGMENTS).glob("*")]
    known = Snapshot(folder).segments() if on_disk and exists(folder) else set()
    by_lock: dict[str, list[str]] = {}
    for name in on_disk:
        if name not in known and (match := re.fullmatch(r"(\w+)-[0-9a-f]{16}", name)):
            by_lock.setdefault(match[1], []).append(name)
    return by_lock


def sweep(folder: Path, lock: str) -> None:
    """Delete what was left under a lock that the caller holds."""
    if lock in _uncommitted(folder):
        with locked(folder, COMMIT):  # after a second Ctrl-C, a thread may still be committing them
            delete_segments(folder, _uncommitted(folder).get(lock, []))


def leftover_bytes(folder: Path, *, delete: bool = False) -> int:
    """The size of all leftovers. Those of a run that still holds its lock are work in progress."""
    size = 0
    for lock in _uncommitted(folder):
        with locked(folder, lock, wait=False) as abandoned:
            if abandoned:
                segments = _uncommitted(folder).get(lock, [])
                files = (file for name in segments for file in (folder / SEGMENTS / name).rglob("*"))
                size += sum(file.stat().st_size for file in files)
                if delete:
                    delete_segments(folder, segments)
    return size
