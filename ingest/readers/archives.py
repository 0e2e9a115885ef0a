"""Finding files by name in a folder, a zip or a tar archive."""

import shutil
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterator, Sequence
from fnmatch import fnmatchcase
from functools import partial
from itertools import islice
from lzma import LZMAError
from pathlib import Path
from tempfile import mkdtemp
from typing import IO

from ...store.actions import note_input
from ...store.errors import LexstoreError

MAX_UNPACKED_BYTES = 2_000_000_000
MAX_MEMBERS = 100_000
ARCHIVE_SUFFIXES = (".zip", ".tar", ".tar.gz", ".tgz", ".tar.bz2", ".tar.xz")

Member = tuple[str, int, Callable[[], IO[bytes] | None]]  # name, unpacked size, and how to open it


def is_archive(path: Path) -> bool:
    return path.name.lower().endswith(ARCHIVE_SUFFIXES)


def find_members(path: Path, patterns: Sequence[str], scratch: Path) -> dict[str, Path]:
    """Files in a folder or archive whose names fit a glob pattern, whatever their case and depth.

    The keys are their paths within `path`. Members of an archive are copied into `scratch`. A folder with no
    such file is searched through the archives in it.
    """
    if not path.exists():
        raise LexstoreError(f"{path} does not exist. Give the path of a file, a folder or an archive.")
    if not path.is_dir():
        return _unpack(path, patterns, scratch)
    entries = sorted(islice(path.rglob("*"), MAX_MEMBERS + 1))
    if len(entries) > MAX_MEMBERS:
        raise LexstoreError(f"{path} holds over {MAX_MEMBERS:,} files. Give the data set's own folder.")
    files = {file.relative_to(path).as_posix(): file for file in entries if file.is_file()}
    return {name: file for name, file in files.items() if fits(name, patterns)} or {
        f"{name}/{member}": copy
        for name, file in files.items()
        if is_archive(file) and fits(name, ["*"])
        for member, copy in _unpack(file, patterns, scratch).items()
    }


def fits(name: str, patterns: Sequence[str]) -> bool:
    """Whether a path's last part fits a pattern. macOS's `._` companions and Excel's `~$` never do."""
    last = name.rpartition("/")[2].lower()
    return not last.startswith((".", "~$")) and any(fnmatchcase(last, pattern.lower()) for pattern in patterns)


def _unpack(archive: Path, patterns: Sequence[str], scratch: Path) -> dict[str, Path]:
    found = {}
    total = 0
    try:
        for count, (written, size, open_member) in enumerate(_members(archive), 1):
            total += size
            if total > MAX_UNPACKED_BYTES or count > MAX_MEMBERS:
                raise LexstoreError(
                    f"{archive} unpacks to over the limit of {MAX_UNPACKED_BYTES:,} bytes or {MAX_MEMBERS:,} "
                    "files. Unpack the files that are needed, and give their folder."
                )
            name = written.replace("\\", "/")
            if fits(name, patterns) and (source := open_member()):
                # Only the last part of the name is used, less any drive, so none leads out of `scratch`.
                found[name] = Path(mkdtemp(dir=scratch), name.rpartition("/")[2].replace(":", "_"))
                with source, found[name].open("wb") as copy:
                    shutil.copyfileobj(source, copy)
    except (
        tarfile.TarError,
        zipfile.BadZipFile,
        zlib.error,
        LZMAError,
        EOFError,
        OSError,
        RuntimeError,
    ) as error:
        cause = str(error).partition("\n")[0].rstrip(":")
        raise LexstoreError(f"{archive} cannot be unpacked ({cause}). Fetch it again.") from None
    if found:
        note_input(archive)
    return found


def _members(archive: Path) -> Iterator[Member]:
    """An archive's members. Only a plain file opens: a link or a device gives None."""
    if tarfile.is_tarfile(archive) or not zipfile.is_zipfile(archive):
        with tarfile.open(archive) as tar:
            for entry in tar:
                yield (
                    entry.name,
                    entry.size,
                    partial(tar.extractfile, entry) if entry.isfile() else lambda: None,
                )
    else:
        with zipfile.ZipFile(archive) as packed:
            for member in packed.infolist():
                yield (
                    member.filename,
                    member.file_size,
                    partial(packed.open, member) if not member.is_dir() else lambda: None,
                )
