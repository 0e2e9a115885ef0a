"""The one place where files are opened, unpacked from gzip and turned into text."""

import codecs
import gzip
import io
import os
import re
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from ...store.errors import LexstoreError
from ...store.reporting import Advance, log

BLOCK_BYTES = 1 << 20
MAX_LINE_CHARS = 120_000_000  # text8, the best-known corpus on one line, has 100 million
MAX_GZIP_RATIO = 200  # prose shrinks 3 times and treebanks 10
GZIP_ALLOWANCE = 1 << 27  # unpacked bytes that any gzip file may hold, whatever its ratio

# In order of precedence: bytes that are valid in one of the first two are never meant as the third.
ENCODINGS = ["utf_8", "utf_16", "cp1252"]
# How other encodings look when read as Windows-1252: UTF-8's accents and quote marks, and non-Latin words.
MOJIBAKE = re.compile("[ÂÃ][\xa0-\xbf]|â€|[À-ÿ]{5}")


@contextmanager
def open_binary(path: Path | str) -> Iterator[io.BufferedIOBase]:
    """Open a file's bytes, unpacked if its content is gzip."""
    path = Path(path)
    if not path.is_file():
        cause = "is a folder" if path.is_dir() else "is no plain file" if path.exists() else "does not exist"
        raise LexstoreError(f"{path} {cause}. Give the path of a file.")
    try:
        file = path.open("rb")
    except OSError as error:
        raise LexstoreError(f"{path} cannot be opened: {error.strerror}.") from None
    with file:
        packed = file.read(2) == b"\x1f\x8b"
        file.seek(0)
        try:
            yield gzip.GzipFile(fileobj=file) if packed else file
        except (EOFError, gzip.BadGzipFile, zlib.error) as error:
            raise LexstoreError(f"{path} is cut short or damaged ({error}). Fetch it again.") from None


def byte_blocks(path: Path | str, advance: Advance | None = None) -> Iterator[bytes]:
    """A file's unpacked bytes, in blocks that end with a line where lines are short.

    `advance` is told how many of the file's own bytes each block took.
    """
    with open_binary(path) as stream:
        consumed = unpacked = 0
        held: list[bytes] = []  # while the ratio is suspect, so that a refusal does not wait for the caller's work
        while block := stream.read(BLOCK_BYTES) + stream.readline(BLOCK_BYTES):
            position = os.lseek(stream.fileno(), 0, os.SEEK_CUR)
            unpacked += len(block)
            if unpacked > max(GZIP_ALLOWANCE, MAX_GZIP_RATIO * position):
                raise LexstoreError(
                    f"{path} unpacks to over {MAX_GZIP_RATIO} times its size, which is the limit. "
                    "If that is as meant, unpack it first."
                )
            held.append(block)
            if unpacked <= MAX_GZIP_RATIO * position:
                yield from held
                held.clear()
            if advance:
                advance(position - consumed)
            consumed = position
        yield from held


def text_blocks(path: Path | str, advance: Advance | None = None) -> Iterator[str]:
    """A file's text in blocks of whole lines, about a megabyte each. Every line ends in `\\n`."""
    newlines = io.IncrementalNewlineDecoder(None, translate=True)
    pending: list[str] = []  # the line that earlier blocks left unfinished
    line = 1
    try:
        for decoded in _decoded(path, advance):
            text = newlines.decode(decoded)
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
    except _UndecodableError as error:
        line += newlines.decode(error.args[0], final=True).count("\n")
        raise LexstoreError(
            f"{path}, line {line}: not text in one of UTF-8, UTF-16 (with its byte order mark) and "
            "Windows-1252. Save the file as plain text in UTF-8."
        ) from None
    if last := _without_marks("".join(pending) + newlines.decode("", final=True)):
        yield last.removesuffix("\n") + "\n"


def lines(path: Path | str, advance: Advance | None = None) -> Iterator[tuple[int, str]]:
    """Each line's number, from 1, and its text without the line ending."""
    return enumerate((line for block in text_blocks(path, advance) for line in block[:-1].split("\n")), 1)


class _UndecodableError(Exception):
    """Holds the text of a block up to the place where it stops making sense."""


def _decoded(path: Path | str, advance: Advance | None) -> Iterator[str]:
    """Decode each block. The first one that is not ASCII settles the encoding, however late it comes."""
    decoder, encoding = codecs.getincrementaldecoder("ascii")(), "ascii"
    try:
        for block in byte_blocks(path, advance):
            if encoding == "ascii" and not block.isascii():
                encoding = _encoding(block)
                decoder = codecs.getincrementaldecoder(encoding)()
            text = decoder.decode(block)
            if "\0" in text:
                raise _UndecodableError(text[: text.index("\0")])
            if encoding == "cp1252" and (mixed := MOJIBAKE.search(text)):
                raise _UndecodableError(text[: mixed.start()])
            yield text
        decoder.decode(b"", final=True)
    except UnicodeDecodeError as error:
        raise _UndecodableError(error.object[: error.start].decode(encoding, "replace")) from None
    if encoding == "cp1252":
        log.warning("%s is not UTF-8, so it was read as Windows-1252. Check its accented letters.", path)


def _encoding(block: bytes) -> str:
    from charset_normalizer import from_bytes

    # A final line feed may be half of a UTF-16 unit. The high threshold admits lists of numbers and
    # symbols, which look like noise beside prose.
    sample = block[: len(block) // 2 * 2] if block.endswith(b"\n") else block
    matches = from_bytes(sample, cp_isolation=ENCODINGS, threshold=100, preemptive_behaviour=False)
    return min((match.encoding for match in matches), key=ENCODINGS.index, default="utf_8")


def _without_marks(block: str) -> str:
    """Drop byte order marks, which joining files leaves at the start of any line."""
    return block.removeprefix("\ufeff").replace("\n\ufeff", "\n")
