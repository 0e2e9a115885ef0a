"""New files get the permissions and the group of the store's catalog, whatever the writer's umask."""

import os
import stat
from contextlib import suppress
from pathlib import Path

CATALOG = "catalog.duckdb"


def share_like_catalog(folder: Path, *paths: Path) -> None:
    """Before there is a catalog, and on a disk that has no permissions, the paths stay as they are."""
    with suppress(OSError):
        catalog = (folder / CATALOG).stat()
        for path in paths:
            _share(path, catalog)


def _share(path: Path, catalog: os.stat_result) -> None:
    status = path.stat()
    mode = catalog.st_mode & 0o666 | 0o600
    if stat.S_ISDIR(status.st_mode):
        may_enter = (mode & 0o444) >> 2  # whoever may read
        mode |= may_enter | status.st_mode & stat.S_ISGID
    if status.st_gid != catalog.st_gid:
        with suppress(PermissionError):  # the writer is not in that group
            os.chown(path, -1, catalog.st_gid)
    if stat.S_IMODE(status.st_mode) != mode:
        with suppress(PermissionError):  # a folder that another user made
            path.chmod(mode)
