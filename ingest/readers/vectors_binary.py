"""word2vec's binary format: a line with the count and the dimensions, then each key, a space and floats."""

import re
from collections.abc import Iterator
from itertools import chain
from pathlib import Path

import numpy as np

from ...store.errors import LexstoreError
from ...store.reporting import Advance
from .files import byte_blocks
from .vectors_block import MAX_KEY_BYTES, Block, binary_block, check_dim

HEADER = re.compile(rb" *(\d{1,18}) +(\d{1,18}) *\r?\n")


def is_binary(start: bytes) -> bool:
    """Whether a file that starts so is in this format. The text format has the same first line."""
    if not (header := HEADER.match(start)):
        return False
    body = start[header.end() :]
    numbers = re.compile(rb"(?:[ \t]+[-+.,\deE]+){%d}[ \t]*$" % min(int(header[2]), 4))
    is_text = any(numbers.search(line.rstrip()[-200:]) for line in body.splitlines()[:5])
    return not is_text and re.search(rb"[^\s!-~]", body) is not None


def binary_blocks(path: Path, advance: Advance | None = None) -> Iterator[Block]:
    chunks = byte_blocks(path, advance)
    first = next(chunks)
    header = HEADER.match(first)
    assert header, "is_binary has seen it"
    if header[0].endswith(b"\r\n"):
        raise LexstoreError(f"{path} is binary, but its line endings were changed as if it were text. Fetch it again.")
    count, dim = int(header[1]), int(header[2])
    check_dim(path, dim)
    # The original tool ends each vector with a newline, and gensim does not.
    record = re.compile(rb"\n?([^ ]{0,%d}) (.{%d})" % (MAX_KEY_BYTES, 4 * dim), re.DOTALL)
    rest = b""
    done = 0
    for chunk in chain([first[header.end() :]], chunks):
        rest += chunk
        keys, values = [], []
        position = 0
        while match := record.match(rest, position):
            keys.append(match[1])
            values.append(match[2])
            position = match.end()
        rest = rest[position:]
        done += len(keys)
        if done > count or len(rest) > MAX_KEY_BYTES + 4 * dim + 1:
            break
        if keys:
            yield binary_block(path, keys, np.frombuffer(b"".join(values), "<f4").reshape(-1, dim))
    if done != count or rest.strip():
        fault = f"it is cut short or damaged after {done:,}" if done < count else "it goes on after them"
        raise LexstoreError(
            f"{path} announces {count:,} binary vectors of {dim:,} dimensions, but {fault}. Fetch it again. "
            "If its keys hold spaces, which this format cannot, save it in the text format."
        )
