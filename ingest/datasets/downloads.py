"""Fetching a data set's files once, into a cache, and checking them."""

import hashlib
import logging
from fnmatch import fnmatchcase
from pathlib import Path
from tempfile import TemporaryDirectory

from ...store.errors import LexstoreError
from ...store.reporting import log
from ..readers.archives import find_members
from .dataset import Dataset, Download

CACHE_VARIABLE = "LEXSTORE_CACHE"


def fetch(dataset: Dataset) -> list[Path]:
    """The set's files, from the cache if they are there and sound."""
    import pooch

    pooch.get_logger().setLevel(logging.WARNING)
    folder = pooch.utils.cache_location(pooch.os_cache("lexstore"), CACHE_VARIABLE) / dataset.name
    files = []
    for download in dataset.downloads:
        file = folder / download.url.rpartition("/")[2]
        remedy = f"Get the set another way, and run: lexstore ingest dataset {dataset.name} PATH"
        try:
            if not is_sound(file, download):
                log.info("Downloading %s to %s", download.url, folder)
                file.unlink(missing_ok=True)
                pooch.retrieve(download.url, None, file.name, folder)
                if not is_sound(file, download):
                    file.unlink()
                    raise LexstoreError(f"{download.url} does not have the expected checksum. {remedy}")
        except OSError as error:  # the errors of requests are OSErrors too
            cause = getattr(getattr(error, "response", None), "reason", None) or error.strerror or "no answer"
            raise LexstoreError(f"cannot download {download.url} to {folder}: {cause}. {remedy}") from None
        files.append(file)
    return files


def is_sound(file: Path, download: Download) -> bool:
    if not file.is_file():
        return False
    with TemporaryDirectory() as scratch:
        parts = [file]
        if download.members:
            try:
                found = find_members(file, [download.members.rpartition("/")[2]], Path(scratch))
            except LexstoreError:
                return False
            parts = [found[name] for name in sorted(found) if fnmatchcase(name, download.members)]
        return hashlib.sha256(b"".join(part.read_bytes() for part in parts)).hexdigest() == download.sha256
