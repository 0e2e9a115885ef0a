"""File locks: one for commits, and one for each space that is being written."""

import errno
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from hashlib import sha256
from pathlib import Path
from typing import TYPE_CHECKING

from .permissions import share_like_folder
from .reporting import log

if TYPE_CHECKING:
    from filelock import BaseFileLock

COMMIT = "commit"
NO_FLOCK = (errno.ENOSYS, errno.ENOLCK, errno.EOPNOTSUPP)
SECONDS_BEFORE_NOTE = 3


def lock_of(space: str) -> str:
    """The name of a space's lock, which also begins the names of the segments written under it."""
    return sha256(space.encode()).hexdigest()[:8]


@contextmanager
def locked(folder: Path, lock: str, *, wait: bool = True) -> Iterator[bool]:
    """Hold a lock, and yield whether that succeeded. The system frees it when a process dies.

    Where the disk has no `flock`, the lock is a file that exists only while it is held. That needs another name,
    since the files of `flock` stay, and come along when a store is copied.
    """
    from filelock import FileLock, SoftFileLock

    file = folder / "locks" / lock
    file.parent.mkdir(parents=True, exist_ok=True)
    note = f"Waiting for another command that is writing to {folder}"
    try:
        held = _acquired(FileLock(file, fallback_to_soft=False), wait, note)
    except OSError as error:
        if error.errno not in NO_FLOCK:
            raise
        held = _acquired(SoftFileLock(f"{file}.held"), wait, f"{note}. If none is running, delete {file}.held")
    try:
        share_like_folder(folder, file.parent, file)
        yield held.is_locked
    finally:
        held.release()


def _acquired(lock: "BaseFileLock", wait: bool, note: str) -> "BaseFileLock":
    with suppress(TimeoutError):
        lock.acquire(timeout=SECONDS_BEFORE_NOTE if wait else 0, poll_interval=0.01)
    if wait and not lock.is_locked:
        log.warning("%s", note)
        lock.acquire()
    return lock
