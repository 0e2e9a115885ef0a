"""What a writer adds to a store gets the permissions and the group of what is there, whatever the writer's umask."""

import os
import stat
from contextlib import suppress
from pathlib import Path

CATALOG = "catalog.duckdb"


def share_like_catalog(folder: Path, *files: Path) -> None:
    """Whoever may read the catalog may read these. Before there is one, they stay as they are."""
    for file in files:
        _share_like(folder / CATALOG, file)


def share_like_folder(folder: Path, *paths: Path) -> None:
    """Whoever may write to the store's folder may use these folders and lock files."""
    for path in paths:
        _share_like(folder, path)


def _share_like(model: Path, path: Path) -> None:
    # This fails for a file of another user's, for a group that is not the writer's, and on some disks.
    with suppress(OSError):
        wanted, found = model.stat(), path.lstat()
        if stat.S_ISLNK(found.st_mode):
            return
        is_folder = stat.S_ISDIR(found.st_mode)
        mode = stat.S_IMODE(wanted.st_mode) | 0o700 if is_folder else wanted.st_mode & 0o666 | 0o600
        if stat.S_IMODE(found.st_mode) != mode:
            path.chmod(mode)
        if found.st_gid != wanted.st_gid:
            os.chown(path, -1, wanted.st_gid)
