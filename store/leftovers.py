"""Files that a killed run wrote and never committed."""

from pathlib import Path

from .catalog import exists
from .chunks import SEGMENT_NAME, SEGMENTS, bytes_on_disk, delete_segments
from .locks import COMMIT, locked
from .snapshot import Snapshot


def _uncommitted(folder: Path) -> dict[str, list[str]]:
    """Segments that the catalog does not know, by the lock under which they were written."""
    on_disk = [path.name for path in (folder / SEGMENTS).glob("*")]
    known = Snapshot(folder).segments() if on_disk and exists(folder) else set()
    by_lock: dict[str, list[str]] = {}
    for name in on_disk:
        if name not in known and (match := SEGMENT_NAME.fullmatch(name)):
            by_lock.setdefault(match["lock"], []).append(name)
    return by_lock


def sweep(folder: Path, lock: str) -> None:
    """Delete what was left under a lock that the caller holds."""
    if lock in _uncommitted(folder):
        with locked(folder, COMMIT):  # after a second Ctrl-C, a thread may still be committing them
            delete_segments(folder, _uncommitted(folder).get(lock, []))


def leftover_bytes(folder: Path, *, delete: bool = False) -> int:
    """The size of all leftovers, or of those that could be deleted.

    The files of a run that still holds its lock are work in progress.
    """
    size = 0
    for lock in _uncommitted(folder):
        with locked(folder, lock, wait=False) as abandoned:
            if abandoned:
                segments = _uncommitted(folder).get(lock, [])
                size += bytes_on_disk(folder, segments)
                if delete:
                    delete_segments(folder, segments)
                    size -= bytes_on_disk(folder, segments)
    return size
