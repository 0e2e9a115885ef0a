"""File locks: one for commits, and one for each space that is being written."""

from collections.abc import Iterator
from contextlib import contextmanager
from hashlib import sha256
from pathlib import Path

from .reporting import log

COMMIT = "commit"


def lock_of(space: str) -> str:
    """The name of a space's lock, which also begins the names of the segments written under it."""
    return sha256(space.encode()).hexdigest()[:8]


@contextmanager
def locked(folder: Path, lock: str, *, wait: bool = True) -> Iterator[bool]:
    """Hold a lock, and yield whether that succeeded. The system frees it when a process dies."""
    from filelock import FileLock, Timeout

    (folder / "locks").mkdir(parents=True, exist_ok=True)
    held = FileLock(folder / "locks" / lock)
    try:
        held.acquire(timeout=3 if wait else 0, poll_interval=0.01)
    except Timeout:
        if wait:
            log.warning("Waiting for another command that is writing to %s", folder)
            held.acquire()
    try:
        yield held.is_locked
    finally:
        held.release()
