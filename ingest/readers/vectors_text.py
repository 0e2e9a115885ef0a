"""Vectors as text: a key and its numbers on each line.

word2vec and fastText put the count and the dimensions on a line before them, and GloVe does not.
"""

import codecs
import re
from collections import Counter, deque
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, replace
from itertools import chain, takewhile
from pathlib import Path

import numpy as np
import pyarrow as pa

from ...store.errors import LexstoreError
from ...store.reporting import Advance
from .arrays import pc
from .files import text_blocks, wrong_encoding
from .vectors_block import MAX_DIM, Block, check_dim, decode_key

HEADER = re.compile(r"\s*(\d{1,18})[ \t]+(\d{1,18})[ \t]*\n")
# A data frame's header, with enough columns that it cannot be a vector.
COLUMN_NUMBERS = re.compile(r"\S*(\s0)?\s1\s2\s3\s4\s5\s6\s7\s8\s9\s10[ \t\d]*\n")
NUMBER = re.compile(r"[-+]?((\d+([.,]\d*)?|[.,]\d+)(e[-+]?\d+)?|nan|inf|infinity)", re.IGNORECASE | re.ASCII)
# `Apollo 11` and `Web 2.0` are keys, but `cat -0.0412` is a line with a number too many.
STRAY_VALUE = re.compile(r"[ \t][-+]?(\d*[.,]\d{3,}|0[.,]\d+|[\d.,]+[eE][-+]\d+)$")
# Python keeps the bytes 80 to ff, where it cannot decode them, as the surrogates dc80 to dcff.
BEYOND_ASCII = re.compile("[^\0-\x7f\udc80-\udcff]")
CUT_KEY = re.compile("^[^\udc80-\udcff]*[\udcc2-\udcf4][\udc80-\udcbf]{0,2}(?=[ \t][-+.,\\d])")
SAMPLE_LINES = 50
THREADS = 4
LARGEST = float(np.finfo(np.float32).max)


def text_vector_blocks(path: Path, advance: Advance | None, encoding: str | None) -> Iterator[Block]:
    texts = text_blocks(path, advance, encoding, errors="surrogateescape")
    first, line, found = next(texts, ""), 1, 0
    header = HEADER.match(first)
    if heading := header or COLUMN_NUMBERS.match(first):
        first, line = first[heading.end() :] or next(texts, ""), 1 + heading[0].count("\n")
    layout = _Layout.of(path, encoding, first, line, int(header[2]) if header else None)
    for block in _parse_ahead(layout, chain([first], texts), line):
        found += len(block.words)
        yield block
    if header and found != int(header[1]):
        raise LexstoreError(
            f"{path}, line {line - 1}: announces {int(header[1]):,} vectors, but the file has {found:,}. "
            "If it was cut short, fetch it again. If it is as meant, correct or delete that line."
        )


def _parse_ahead(layout: "_Layout", texts: Iterator[str], line: int) -> Iterator[Block]:
    """Parse a few blocks at a time, in order. Arrow does the work and lets go of the interpreter's lock."""
    pending: deque[Future[Block]] = deque()
    with ThreadPoolExecutor(THREADS) as pool:
        for text in texts:
            lines = text.split("\n")
            repaired = layout.repair_keys(lines, line) if _has_undecoded(text) else ()
            pending.append(pool.submit(layout.parse, lines, line, repaired))
            line += len(lines) - 1
            if len(pending) > THREADS:
                yield pending.popleft().result()
        yield from (future.result() for future in pending)


@dataclass(frozen=True)
class _Layout:
    """The last `dim` fields of each line are its vector, and the rest is its key."""

    path: Path
    encoding: str | None
    dim: int
    decimal_comma: bool

    @classmethod
    def of(cls, path: Path, encoding: str | None, text: str, line: int, announced: int | None) -> "_Layout":
        """Unless announced, `dim` is what most of the first lines have: any one key may end in a number."""
        start = text.lstrip("\n \t").split("\n", SAMPLE_LINES)[:SAMPLE_LINES]
        sample = [_trailing_numbers(row) for row in start if row.strip()]
        counts = Counter(sorted(len(numbers) for numbers in sample if numbers))
        if not counts:
            raise LexstoreError(
                f"{path}, line {line}: no word vectors here. Expected word2vec, GloVe or fastText: binary, "
                "or text with a word and its numbers on each line, between spaces or tabs."
            )
        keys = [row.split()[0] for row in start if row.strip()]
        if announced is None and _are_values(keys):
            raise LexstoreError(
                f"{path} has rows of {counts.most_common(1)[0][0] + 1:,} numbers, and no words. Put each word before "
                "its numbers. If the keys are numbers, add a first line with the count and the dimensions."
            )
        dim = counts.most_common(1)[0][0] if announced is None else announced
        check_dim(path, dim)
        values = "".join("".join(numbers[:dim]) for numbers in sample)
        return cls(path, encoding, dim, decimal_comma="," in values and "." not in values)

    def repair_keys(self, lines: list[str], first_line: int) -> tuple[str, ...]:
        """Spell out the bytes of keys that were cut inside a character, in place, and return those keys.

        A last letter in cp1252 looks the same, so the rest of the key must be UTF-8 beyond ASCII, or the user say so.
        """
        damaged = [index for index, line in enumerate(lines) if _has_undecoded(line)]
        is_told = self.encoding and codecs.lookup(self.encoding).name == "utf-8"
        repaired = []
        for index in damaged:
            cut = CUT_KEY.match(lines[index])
            if not cut or not (is_told or BEYOND_ASCII.search(cut[0])) or _has_undecoded(lines[index][cut.end() :]):
                raise wrong_encoding(self.path, first_line + index, self.encoding or "utf-8")
            key = decode_key(cut[0].encode(errors="surrogateescape"))
            lines[index] = key + lines[index][cut.end() :]
            repaired.append(key.strip(" \t"))
        return tuple(repaired)

    def parse(self, lines: list[str], first_line: int, repaired: tuple[str, ...]) -> Block:
        try:
            return replace(self._block(lines), repaired=repaired)
        except ValueError:
            for number, line in enumerate(lines, first_line):
                try:
                    self._block([line])
                except ValueError:
                    shown = line if len(line) < 40 else f"{line[:35]}..."
                    raise LexstoreError(
                        f"{self.path}, line {number} ({shown!r}): expected a word and {self.dim:,} finite "
                        f"numbers, but {self._fault(line)}. Mend or delete that line."
                    ) from None
            raise

    def _block(self, lines: list[str]) -> Block:
        """Raises a ValueError, of which Arrow's own errors are a kind, if any line is at fault."""
        rows = pa.array([row for line in lines if (row := line.rstrip(" \t"))], pa.string())
        fields = pc.ascii_split_whitespace(rows, max_splits=self.dim, reverse=True).values
        if len(fields) != len(rows) * (self.dim + 1):
            raise ValueError
        is_key = np.zeros(len(fields), bool)
        is_key[:: self.dim + 1] = True
        words = [word.strip(" \t") for word in fields.filter(is_key).to_pylist()]
        numbers = fields.filter(~is_key)
        if self.decimal_comma:
            numbers = pc.replace_substring(numbers, ",", ".")
        vectors = numbers.cast(pa.float32()).to_numpy().reshape(-1, self.dim)
        if not np.isfinite(vectors).all() or any(STRAY_VALUE.search(word) for word in words):
            raise ValueError
        return Block(words, vectors)

    def _fault(self, line: str) -> str:
        for field in line.rsplit(None, self.dim)[1:]:
            if not (NUMBER.fullmatch(field) and abs(float(field.replace(",", "."))) <= LARGEST):
                return f"{field[:30]!r} is not one"
        count = len(_trailing_numbers(line))
        return f"it has {count:,}" if count != self.dim else "its decimal mark is not the other lines'"


def _has_undecoded(text: str) -> bool:
    try:
        text.encode()
    except UnicodeEncodeError:
        return True
    return False


def _are_values(keys: list[str]) -> bool:
    """Whether these first fields are a matrix's first column. Numbers as keys, such as ids, are whole and distinct."""
    are_ids = all(map(str.isdecimal, keys)) and len(set(keys)) == len(keys)
    return all(map(NUMBER.fullmatch, keys)) and not are_ids


def _trailing_numbers(line: str) -> list[str]:
    """The numbers that end a line, last first. Its first field is a key even when it is a number."""
    fields = line.encode(errors="replace").rsplit(None, MAX_DIM + 1)[1:]
    return list(takewhile(NUMBER.fullmatch, (field.decode() for field in reversed(fields))))
