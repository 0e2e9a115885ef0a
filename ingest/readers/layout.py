"""Where a table stands among a file's rows, and what its columns are called."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice, pairwise
from pathlib import Path
from statistics import median

import pyarrow as pa

from ...store.errors import LexstoreError
from ...store.reporting import log

MAX_TABLE_BYTES = 2_000_000_000
MAX_COLUMNS = 20_000
HEAD_ROWS = 60  # the header is sought in the first half of these
BATCH_CELLS = 200_000

# Commands give these names a meaning, so they have one spelling in the store.
KEY_NAMES = {"word", "lemma", "token_id", "sentence_id", "label", "task", "item", "split", "fold"}
MISSING = ("", ".", "-", "–", "—", "na", "n/a", "n.a.", "nan", "null", "none", "#n/a", "#div/0!", "#value!",
           "#ref!", "#num!", "#name?", "#null!")  # fmt: skip
NUMBER_LIKE = re.compile(r"[-+−]?[.,]?\d[\d.,]*(e[-+]?\d+)?", re.IGNORECASE)

Row = tuple[int, list[str]]  # the line on which it starts, from 1, and its cells


@dataclass(frozen=True)
class TableFile:
    """A file, and what the user has said about how to read it. See `read_table`."""

    path: Path
    columns: Sequence[str] = ()
    sheet: str | None = None
    separator: str | None = None
    header_row: int | None = None
    decimal: str | None = None
    text_columns: Sequence[str] = ()
    na_values: Sequence[str] = ()

    def error(self, line: int, cause: str) -> LexstoreError:
        return LexstoreError(f"{self.path}, line {line}: {cause}")


def filled(cells: Sequence[str]) -> int:
    return sum(1 for cell in cells if cell.strip())


def find_header(head: list[Row], file: TableFile) -> Row:
    """The line after which the data start, and the names as written. `head` has the first filled rows."""
    if not head:
        raise LexstoreError(f"{file.path} is empty. Give a file that holds a table.")
    if file.header_row:
        if head[0][0] != file.header_row:
            raise file.error(file.header_row, "it holds no header. Correct --header-row.")
        return file.header_row, list(file.columns or head[0][1])
    if file.columns:
        line, cells = head[0]
        named = [name_key(cell) for cell in cells] == [name_key(name) for name in file.columns]
        return line if named else line - 1, list(file.columns)

    line, names = _below_titles(head, file)
    numbers = [name.strip() for name in names if NUMBER_LIKE.fullmatch(name.strip())]
    counts_up = len(numbers) > 2 and all(
        a.isdecimal() and b.isdecimal() and (len(a), a) < (len(b), b) for a, b in pairwise(numbers)
    )  # dimensions or years
    if numbers and not counts_up and "word" not in map(name_key, names):
        raise file.error(
            line,
            f"{numbers[0]} looks like a value, not a column's name. "
            f"Name the columns with --columns A,B, or confirm this header with --header-row {line}.",
        )
    if line != head[0][0]:
        log.info("%s: the header is on line %d, and the lines above it are left out.", file.path, line)
    return line, names


def _below_titles(head: list[Row], file: TableFile) -> Row:
    """The first row, unless a fuller one below shows itself to be the header."""
    header = head[0]
    for index, ((above, before), (line, cells)) in enumerate(pairwise(head[: HEAD_ROWS // 2]), 2):
        below = [row for _, row in head[index:]]
        size = filled(header[1])
        set_apart = line > above + 1 or before[0].startswith(("#", "sep="))
        if index == 2 and set_apart and below and head[2][0] == line + 1 and max(map(filled, below)) == size == 1:
            raise _title_or_header(header[0], line, file)  # above a single column, nothing tells them apart
        if filled(cells) <= size or not below:
            continue
        outgrown = median(map(filled, below)) > size
        only_names = not any(NUMBER_LIKE.fullmatch(cell.strip()) for cell in cells)
        if (set_apart and size == 1) or (outgrown and only_names and (set_apart or _over_numbers(cells, below))):
            header = line, cells
        elif outgrown and only_names and size == 1:
            raise _title_or_header(header[0], line, file)
    return header


def _title_or_header(first: int, second: int, file: TableFile) -> LexstoreError:
    return file.error(
        first,
        "this may be a title or the header. "
        f"Say which line is the header: --header-row {first} or --header-row {second}.",
    )


def _over_numbers(names: list[str], below: list[list[str]]) -> bool:
    """Whether one of these cells is a name at the top of a column of numbers."""
    for name, *cells in zip(names, *below, strict=False):
        values = [cell.strip() for cell in cells if cell.strip().lower() not in MISSING]
        if values and name.strip().lower() not in MISSING and all(map(NUMBER_LIKE.fullmatch, values)):
            return True
    return False


def text_columns(rows: Iterable[list[str]], width: int) -> list[pa.ChunkedArray]:
    """Turn rows of `width` cells into columns, a batch at a time."""
    remaining: Iterator[list[str]] = iter(rows)
    batches = []
    while batch := list(islice(remaining, BATCH_CELLS // width + 1)):
        batches.append([pa.array(cells, pa.string()) for cells in zip(*batch, strict=True)])
    return [pa.chunked_array([batch[index] for batch in batches], pa.string()) for index in range(width)]


def name_key(name: str) -> str:
    """What is compared when a column is looked up."""
    return " ".join(name.split()).lower()


def column_names(written: Sequence[str], file: TableFile) -> list[str]:
    """Names without stray spaces that differ in more than case. An unnamed third column is `column_3`."""
    names: dict[str, str] = {}
    reserved = set(map(name_key, written))
    for number, text in enumerate(written, 1):
        name = base = " ".join(text.split()) or f"column_{number}"
        copy = 1
        while name.lower() in names or (name != " ".join(text.split()) and name.lower() in reserved):
            copy += 1
            name = f"{base}_{copy}"
        if copy > 1:
            log.warning("%s: the name %r is taken, so column %d is %r.", file.path, base, number, name)
        names[name.lower()] = name.lower() if name.lower() in KEY_NAMES else name
    return list(names.values())
