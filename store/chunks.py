"""Arrays on disk. Each is a zarr v3 array of one uncompressed chunk, written once and read by mapping it."""

import json
import math
import os
import re
import shutil
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa
import xxhash

from .errors import LexstoreError, counted
from .permissions import share_like_catalog, share_like_folder
from .reporting import log

SEGMENTS = "segments"
DATA_FILE = "c"
SEGMENT_NAME = re.compile(r"(?P<lock>\w+)-[0-9a-f]{16}")
CHUNK_NAME = re.compile(r"\w[\w.-]*")


class DamagedChunkError(LexstoreError):
    """A chunk is missing, cut or changed."""


@dataclass(frozen=True)
class Chunk:
    """What the catalog records of one array. `name` is a layer's number, or a part of a map."""

    segment: str
    name: str
    shape: tuple[int, ...]
    dtype: str
    checksum: str = ""
    damaged: bool = False

    def __post_init__(self) -> None:
        if not (SEGMENT_NAME.fullmatch(self.segment) and CHUNK_NAME.fullmatch(self.name)):
            raise LexstoreError(f"the catalog names an array at {self.path!r}, where lexstore puts none.")

    @property
    def bytes(self) -> int:
        return math.prod(self.shape) * np.dtype(self.dtype).itemsize

    @property
    def path(self) -> str:
        """The data file, from the store's folder."""
        return f"{SEGMENTS}/{self.segment}/{self.name}/{DATA_FILE}" + ".0" * len(self.shape)

    def metadata(self) -> dict[str, object]:
        return {
            "zarr_format": 3,
            "node_type": "array",
            "shape": list(self.shape),
            "data_type": self.dtype,
            "chunk_grid": {"name": "regular", "configuration": {"chunk_shape": list(self.shape)}},
            "chunk_key_encoding": {"name": "default", "configuration": {"separator": "."}},
            "fill_value": "NaN" if self.dtype.startswith("float") else 0,
            "codecs": [{"name": "bytes", "configuration": {"endian": "little"}}],
        }

    def read(self, folder: Path) -> np.ndarray:
        """The array, mapped. The map outlives its file descriptor, of which macOS allows only 256."""
        if fault := self.fault(folder):
            raise DamagedChunkError(
                f"chunk {self.path} of {folder} is {fault}. Restore it from a copy, or run the command "
                f"that made it again to rebuild it. `lexstore verify` lists all damage."
            )
        try:
            with pa.memory_map(str(folder / self.path)) as file:
                return np.frombuffer(file.read_buffer(), self.dtype).reshape(self.shape)
        except FileNotFoundError:  # removed since the check, which now says so
            return self.read(folder)

    def fault(self, folder: Path) -> str | None:
        """What is wrong with the file, as far as that is known without reading it."""
        try:
            size = (folder / self.path).stat().st_size
        except FileNotFoundError:
            return "missing"
        if size != self.bytes:
            return f"{size:,} bytes long, not {self.bytes:,}"
        return "damaged" if self.damaged else None

    def thorough_fault(self, folder: Path) -> str | None:
        """What is wrong with the file, by its checksum."""
        try:
            is_sound = checksum_of(folder / self.path) == self.checksum
        except FileNotFoundError:
            return "missing"
        return None if is_sound else self.fault(folder) or "damaged"

    def check(self, folder: Path) -> None:
        """Refuse a chunk that fails its checksum."""
        if fault := self.thorough_fault(folder):
            raise DamagedChunkError(f"chunk {self.path} of {folder} is {fault}. Run `lexstore verify`.")

    def has_metadata(self, folder: Path) -> bool:
        """Whether zarr would read the array rightly. lexstore does not need its `zarr.json`, to which users may add."""
        try:
            found = json.loads((folder / self.path).with_name("zarr.json").read_bytes())
        except (FileNotFoundError, ValueError):
            return False
        return isinstance(found, dict) and all(found.get(key) == value for key, value in self.metadata().items())

    def write_metadata(self, folder: Path) -> Path:
        file = (folder / self.path).with_name("zarr.json")
        file.unlink(missing_ok=True)  # it may be a link to elsewhere
        file.write_text(json.dumps(self.metadata()), "utf-8")
        return file


class ChunkWriter:
    """Writes one array, a block of rows at a time."""

    def __init__(self, folder: Path, segment: str, name: str) -> None:
        self._folder, self._segment, self._name = folder, segment, name
        self.file = folder / SEGMENTS / segment / name / DATA_FILE
        self.file.parent.mkdir(parents=True)
        self._digest = xxhash.xxh3_64()
        self._rows = 0
        self._empty: np.ndarray | None = None  # no rows, but their shape and dtype

    def append(self, block: np.ndarray) -> None:
        """Add rows. A block of a wider dtype widens the whole array."""
        if self._empty is not None and block.itemsize > self._empty.itemsize:
            earlier = np.fromfile(self.file, self._empty.dtype).reshape(-1, *block.shape[1:])
            self.file.unlink()
            self._digest.reset()
            self._rows, self._empty = 0, None
            self.append(earlier.astype(block.dtype))
        if self._empty is None:
            self._empty = block[:0].copy()
        data = np.ascontiguousarray(block, self._empty.dtype).reshape(-1).view(np.uint8).data
        with self.file.open("ab") as file:
            file.write(data)
        self._digest.update(data)
        self._rows += len(block)

    def finish(self) -> Chunk:
        """Give the array its metadata and make it durable."""
        assert self._empty is not None
        shape = (self._rows, *self._empty.shape[1:])
        chunk = Chunk(self._segment, self._name, shape, self._empty.dtype.name, self._digest.hexdigest())
        data = self.file.rename(self._folder / chunk.path)
        files, folders = (data, chunk.write_metadata(self._folder)), data.parents[:3]
        share_like_catalog(self._folder, *files)
        share_like_folder(self._folder, *folders)
        for path in (*files, *folders):
            sync(path)
        return chunk


def checksum_of(*paths: Path) -> str:
    """The XXH3 hash of some files' bytes."""
    digest = xxhash.xxh3_64()
    for path in paths:
        with path.open("rb") as file:
            while block := file.read(1 << 22):
                digest.update(block)
    return digest.hexdigest()


def sync(path: Path) -> None:
    """Flush a file, or a folder's list of names, to the disk."""
    if os.name == "nt" and path.is_dir():
        return
    descriptor = os.open(path, os.O_RDONLY if path.is_dir() else os.O_RDWR)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def delete_segments(folder: Path, segments: Iterable[str]) -> None:
    """Free the disk. What cannot be deleted, such as a mapped file on Windows, shows up later as a leftover."""
    paths = [folder / SEGMENTS / segment for segment in segments if SEGMENT_NAME.fullmatch(segment)]
    for path in paths:
        shutil.rmtree(path, ignore_errors=True)
    if staying := [path for path in paths if path.exists()]:
        log.warning(
            "%s could not be deleted, such as %s. Their owner can run `lexstore rm --leftovers`.",
            counted(len(staying), "segment"),
            staying[0],
        )


def bytes_on_disk(folder: Path, segments: Iterable[str]) -> int:
    """The size of the arrays that are left of some segments."""
    files = (file for segment in segments for file in (folder / SEGMENTS / segment).glob(f"*/{DATA_FILE}*"))
    return sum(file.stat().st_size for file in files)
