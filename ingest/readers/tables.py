"""Tables in any format, told by content: CSV, TSV, spreadsheets, Parquet and JSON Lines."""

# pyright: reportAttributeAccessIssue=false
# (pyarrow.compute makes its functions when it is imported)

import re
from collections.abc import Iterable, Sequence
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from ...store.errors import LexstoreError
from .cells import text_names
from .delimited import read_delimited
from .files import byte_blocks, open_binary, text_blocks
from .json_lines import read_json_lines
from .layout import MAX_TABLE_BYTES, TableFile, column_names

WORKBOOK_MARKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
JSON_START = re.compile(rb"""(?:\s+|(?:#|//).*)*+(\[\s*)?\{\s*["'}]""")
CODE_FENCE = re.compile(rb"```\w*(\n.*\n)```\s*", re.DOTALL)  # round a table copied from Markdown
SEPARATOR_NAMES = {"tab": "\t", "\\t": "\t", "space": " "}
MAX_PARQUET_VALUES = 500_000_000


def read_table(
    path: Path | str,
    *,
    columns: Sequence[str] | str | None = None,
    sheet: str | int | None = None,
    separator: str | None = None,
    header_row: int | None = None,
    decimal: str | None = None,
    text_columns: Sequence[str] | str | None = None,
    na_values: Sequence[str] | str | None = None,
) -> pa.Table:
    """Read a table. The options settle what the file leaves open; a list may be given as `"a,b"`.

    `columns` names the columns of a file with no header. `sheet` is a name, or a number from 1.
    `separator` is one character, `tab` or `space`. `header_row` is the header's line, from 1. `decimal` is
    `.` or `,`. `text_columns` stay text whatever they hold. `na_values` also mark a missing number.
    """
    separator = SEPARATOR_NAMES.get(separator or "", separator)
    if separator is not None and not re.fullmatch(r"[\t !#-/:-@\[-`{-~]", separator):
        raise LexstoreError(f"--separator is one punctuation mark, 'tab' or 'space', not {separator!r}.")
    if decimal not in (None, ".", ","):
        raise LexstoreError(f"--decimal is '.' or ',', not {decimal!r}.")
    if header_row is not None and header_row < 1:
        raise LexstoreError(f"--header-row counts from 1, so {header_row} is none. For no header, give --columns.")
    if not all(name.strip() for name in as_list(columns)):
        raise LexstoreError("--columns has an empty name. Name every column, as in --columns word,rating.")
    file = TableFile(
        Path(path),
        as_list(columns),
        None if sheet is None else str(sheet),
        separator,
        header_row,
        decimal,
        as_list(text_columns),
        as_list(na_values),
    )

    with open_binary(path) as stream:
        mark = stream.read(4)
    if mark in WORKBOOK_MARKS:
        from .workbooks import read_workbook

        return read_workbook(_whole(byte_blocks(path), file), file)
    if sheet is not None:
        raise LexstoreError(f"{path} is not a workbook, so it has no sheets. Leave out --sheet.")
    if mark == b"PAR1":
        return _tidied(_read_parquet(_whole(byte_blocks(path), file), file), file)
    data = _whole(map(str.encode, text_blocks(path)), file)
    if fenced := CODE_FENCE.fullmatch(data):
        data = fenced[1]
    return _tidied(read_json_lines(data, file), file) if JSON_START.match(data) else read_delimited(data, file)


def as_list(names: Sequence[str] | str | None) -> list[str]:
    return names.split(",") if isinstance(names, str) else list(names or ())


def _whole(blocks: Iterable[bytes], file: TableFile) -> bytes:
    kept, size, on_disk = [], 0, file.path.stat().st_size
    for block in blocks:
        kept.append(block)
        size += len(block)
        if max(size, on_disk) > MAX_TABLE_BYTES:
            raise LexstoreError(f"{file.path} is over the limit of {MAX_TABLE_BYTES:,} bytes for a table. Split it.")
    return b"".join(kept)


def _read_parquet(data: bytes, file: TableFile) -> pa.Table:
    from pyarrow.parquet import ParquetFile

    try:
        parquet = ParquetFile(pa.BufferReader(data))
        if parquet.metadata.num_rows * parquet.metadata.num_columns > MAX_PARQUET_VALUES:
            raise LexstoreError(f"{file.path} is over the limit of {MAX_PARQUET_VALUES:,} cells. Split it.")
        return parquet.read()
    except (pa.ArrowException, OSError) as error:
        raise LexstoreError(f"{file.path} is cut short or damaged ({error}). Fetch it again.") from None


def _tidied(table: pa.Table, file: TableFile) -> pa.Table:
    """Give a table that came with its own types the names, words and NULLs that other tables have."""
    if file.columns:
        raise LexstoreError(f"{file.path} names its own columns. Leave out --columns.")
    if not table.num_columns:
        raise LexstoreError(f"{file.path} is empty. Give a file that holds a table.")
    names = column_names(table.column_names, file)
    as_text = text_names(names, file)
    columns = []
    for name, column in zip(names, table.columns, strict=True):
        if pa.types.is_dictionary(column.type):
            column = column.cast(column.type.value_type)
        if pa.types.is_null(column.type) or (name in as_text and not pa.types.is_nested(column.type)):
            column = column.cast(pa.string())
        elif pa.types.is_floating(column.type):
            column = column.cast(pa.float32()) if column.type == pa.float16() else column
            column = pc.if_else(pc.is_nan(column), None, column)
        columns.append(column)
    return pa.table(columns, names)
