"""The one place where files are opened, unpacked and turned into text."""

import bz2
import codecs
import io
import lzma
import os
import zipfile
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from itertools import chain
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, BinaryIO

from xopen import xopen

from ...store.actions import note_input
from ...store.errors import LexstoreError, listing
from ...store.reporting import Advance

BLOCK_BYTES = 1 << 20
MAX_LINE_CHARS = 120_000_000  # text8, the best-known corpus on one line, has 100 million
MAX_PACKING_RATIO = 200  # prose shrinks 3 to 5 times and treebanks 10 to 20
PACKING_ALLOWANCE = 1 << 27  # unpacked bytes that any packed file may hold, whatever its ratio

BYTE_ORDER_MARKS = {
    codecs.BOM_UTF8: "utf-8",
    codecs.BOM_UTF32_LE: "utf-32-le",  # it begins like UTF-16's, so it comes first
    codecs.BOM_UTF32_BE: "utf-32-be",
    codecs.BOM_UTF16_LE: "utf-16-le",
    codecs.BOM_UTF16_BE: "utf-16-be",
}
STREAM_UNPACKERS = {b"BZh": bz2.BZ2Decompressor, b"\xfd7zXZ\0": lzma.LZMADecompressor}
WORKBOOK_MEMBERS = {"[Content_Types].xml", "xl/workbook.xml", "mimetype"}  # xlsx, xlsb and ods are zip files

Files = Sequence[Path | str] | Path | str


def paths_of(files: Files) -> list[Path]:
    """A command's input files, noted for the history. Each is opened now: a typo in the last must not waste hours."""
    paths = [Path(file).expanduser() for file in ([files] if isinstance(files, os.PathLike | str) else files)]
    for path in paths:
        _opened(path).close()
        note_input(path)
    return paths


def source_names(paths: Sequence[Path]) -> list[str]:
    """The files' names or, where those do not tell them apart, their paths below the folder that they share."""
    full = [Path(os.path.normpath(path.absolute())) for path in paths]
    if len({path.name for path in full}) == len(set(full)):
        return [path.name for path in full]
    shared = os.path.commonpath(full)
    return [path.relative_to(shared).as_posix() for path in full]


def check_distinct(paths: Sequence[Path]) -> None:
    for source, times in Counter(source_names(paths)).items():
        if times > 1:
            raise LexstoreError(f"{source} is given twice, which would repeat what it holds.")


def total_bytes(paths: Sequence[Path]) -> int:
    return sum(path.stat().st_size for path in paths)


def byte_blocks(path: Path | str, advance: Advance | None = None) -> Iterator[bytes]:
    """A file's unpacked bytes, in blocks. `advance` is told how many of the file's own bytes each block took."""
    with _unpacking(path) as (file, stream):
        consumed = unpacked = 0
        held: list[bytes] = []  # while the ratio is suspect, so that a refusal does not wait for the caller's work
        while block := stream.read(BLOCK_BYTES) + stream.readline(BLOCK_BYTES):
            position = file.tell()
            unpacked += len(block)
            if unpacked > max(PACKING_ALLOWANCE, MAX_PACKING_RATIO * position):
                raise LexstoreError(
                    f"{path} unpacks to over {MAX_PACKING_RATIO} times its size, which is the limit. "
                    "If that is as meant, unpack it first."
                )
            held.append(block)
            # The unpacker reads ahead, so only the bytes that it has moved on from are sure to be used up.
            if position > consumed and unpacked <= MAX_PACKING_RATIO * consumed:
                yield from held
                held.clear()
            if advance:
                advance(position - consumed)
            consumed = position
        yield from held


def first_bytes(path: Path | str, count: int) -> bytes:
    with _unpacking(path) as (_, stream):
        return stream.read(count)


@contextmanager
def unpacked_path(path: Path) -> Iterator[Path]:
    """For formats that are read out of order: the file itself or, if it is packed, a temporary copy of its content."""
    with _unpacking(path) as (file, stream):
        is_packed = stream is not file
    if not is_packed:
        yield path
        return
    with TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        with Path(folder, "unpacked").open("wb") as copy:
            copy.writelines(byte_blocks(path))
        yield Path(copy.name)


def text_blocks(
    path: Path | str, advance: Advance | None = None, encoding: str | None = None, errors: str = "strict"
) -> Iterator[str]:
    """A file's text in blocks of whole lines, about a megabyte each. Every line ends in `\\n`.

    A byte order mark gives the encoding. Without one it is `encoding`, or UTF-8. `errors` is as in `bytes.decode`.
    """
    blocks = byte_blocks(path, advance)
    first = next(blocks, b"")
    marked = next((name for mark, name in BYTE_ORDER_MARKS.items() if first.startswith(mark)), None)
    encoding = _known_encoding(marked or encoding or "utf-8")
    newlines = io.IncrementalNewlineDecoder(None, translate=True)
    pending: list[str] = []  # the line that earlier blocks left unfinished
    line = 1
    try:
        for text in map(newlines.decode, codecs.iterdecode(chain([first], blocks), encoding, errors)):
            if "\0" in text:
                line += text.count("\n", 0, text.index("\0"))
                raise LexstoreError(
                    f"{path}, line {line}: holds a NUL, which text does not. If this is an archive, unpack it. "
                    "If it is UTF-16 without a byte order mark, give --encoding utf-16-le or utf-16-be."
                )
            cut = text.rfind("\n") + 1
            if sum(map(len, pending)) + (text.find("\n") if cut else len(text)) > MAX_LINE_CHARS:
                raise LexstoreError(
                    f"{path}, line {line}: longer than the limit of {MAX_LINE_CHARS:,} characters. Break it into lines."
                )
            if cut:
                yield _without_marks("".join([*pending, text[:cut]]))
                line += text.count("\n")
                pending.clear()
            pending.append(text[cut:])
    except UnicodeDecodeError as error:
        sound = error.object[: error.start].decode(encoding, "replace")
        raise wrong_encoding(path, line + newlines.decode(sound, final=True).count("\n"), encoding) from None
    except UnicodeError:  # plain `utf-16` wants a byte order mark
        raise wrong_encoding(path, line, encoding) from None
    if last := _without_marks("".join(pending) + newlines.decode("", final=True)):
        yield last.removesuffix("\n") + "\n"


def lines(path: Path | str, advance: Advance | None = None, encoding: str | None = None) -> Iterator[tuple[int, str]]:
    """Each line's number, from 1, and its text without the line ending."""
    blocks = text_blocks(path, advance, encoding)
    return enumerate((line for block in blocks for line in block[:-1].split("\n")), 1)


def wrong_encoding(path: Path | str, line: int, encoding: str) -> LexstoreError:
    return LexstoreError(
        f"{path}, line {line}: not text in {encoding.upper()}. Name the file's encoding with --encoding, which "
        "holds for every file of the command that has no byte order mark. "
        "Excel on Windows saves in cp1252 for Western languages, cp1250 for Central European ones, cp1251 for Cyrillic."
    )


def _known_encoding(name: str) -> str:
    try:
        b"a".decode(name, "replace")  # idna and the like, which are not for files, refuse this
    except (LookupError, ValueError):
        raise LexstoreError(f"--encoding {name!r} is unknown. Use a name such as utf-8, cp1252 or gb18030.") from None
    return name


def _without_marks(block: str) -> str:
    """Drop byte order marks, which joining files leaves at the start of any line."""
    return block.removeprefix("\ufeff").replace("\n\ufeff", "\n")


def _opened(path: Path) -> BinaryIO:
    if not path.is_file():
        cause = "is a folder" if path.is_dir() else "is no plain file" if path.exists() else "does not exist"
        raise LexstoreError(f"{path} {cause}. Give the path of a file.")
    try:
        return path.open("rb")
    except OSError as error:
        raise LexstoreError(f"{path} cannot be opened: {error.strerror}.") from None


@contextmanager
def _unpacking(path: Path | str) -> Iterator[tuple[BinaryIO, BinaryIO]]:
    """A file, and the stream of its content. They are one object unless the file is packed."""
    # Opened by its descriptor the file has no name, so xopen goes by its content.
    with _opened(Path(path)) as named, open(named.fileno(), "rb", closefd=False) as file:
        try:
            yield file, _content(file, path)
        except (LexstoreError, MemoryError):
            raise
        except Exception as error:  # each of the libraries that xopen may choose has errors of its own
            raise LexstoreError(f"{path} is cut short or damaged ({error}). Fetch it again.") from None


def _content(file: io.BufferedReader, path: Path | str) -> Any:
    start = file.peek(6)
    for mark, new_unpacker in STREAM_UNPACKERS.items():
        if start.startswith(mark):
            return io.BufferedReader(_Streams(file, new_unpacker))
    return _only_member(file, path) if start.startswith(b"PK\3\4") else xopen(file, "rb", threads=0)


class _Streams(io.RawIOBase):
    """The content of all streams of a bz2 or xz file. Python's own readers take a damaged or padded one for the end."""

    def __init__(self, file: BinaryIO, new_unpacker: Callable[[], Any]) -> None:
        self._pieces = iter(lambda: file.read(io.DEFAULT_BUFFER_SIZE), b"")
        self._new_unpacker = new_unpacker
        self._unpacker = new_unpacker()

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        data = b""
        while not data:
            packed = b""
            if self._unpacker.eof:
                unpadded = (piece.lstrip(b"\0") for piece in chain([self._unpacker.unused_data], self._pieces))
                if not (packed := next(filter(None, unpadded), b"")):
                    return 0
                self._unpacker = self._new_unpacker()
            elif self._unpacker.needs_input and not (packed := next(self._pieces, b"")):
                raise EOFError("it ends inside a stream")
            data = self._unpacker.decompress(packed, len(buffer))
        buffer[: len(data)] = data
        return len(data)


def _only_member(file: BinaryIO, path: Path | str) -> Any:
    """The one file in a zip archive, beside what macOS adds. A workbook is left as it is."""
    archive = zipfile.ZipFile(file)
    names = [name for name in archive.namelist() if not name.endswith(("/", ".DS_Store")) and "__MACOSX/" not in name]
    if WORKBOOK_MEMBERS.intersection(names):
        file.seek(0)
        return file
    if len(names) != 1:
        raise LexstoreError(f"{path} is an archive of {len(names):,} files ({listing(names)}). Unpack it first.")
    try:
        return archive.open(names[0])
    except RuntimeError:
        raise LexstoreError(f"{path} has a password, or a rare kind of packing. Unpack it first.") from None
