"""Tables in any format, told by content: CSV, TSV, spreadsheets, Parquet and JSON Lines. And data frames."""

import re
from collections.abc import Iterable, Mapping
from typing import Any

import pyarrow as pa

from ...query.columns import GIVEN, with_columns
from ...store.errors import LexstoreError, listing
from ...store.reporting import log
from .arrays import pc
from .delimited import read_delimited
from .files import byte_blocks, first_bytes, text_blocks
from .json_lines import read_json_lines
from .numbers import is_missing
from .table_file import MAX_TABLE_BYTES, TableFile, column_names, name_key

WORKBOOK_MARKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
PARQUET_MARK = b"PAR1"
JSON_START = re.compile(rb"""(?:\s+|(?:#|//).*)*+(\[\s*)?\{\s*["'}]""")
CODE_FENCE = re.compile(rb"```\w*(\n.*\n)```\s*", re.DOTALL)  # round a table copied from Markdown
PANDAS_INDEX = re.compile(r"__index_level_\d+__")  # Arrow's name for an index that has none
MAX_PARQUET_VALUES = 500_000_000


def read_table(file: TableFile) -> pa.Table:
    mark = first_bytes(file.path, 4)
    if mark in WORKBOOK_MARKS:
        from .workbooks import read_workbook

        return read_workbook(_whole(byte_blocks(file.path), file), file)
    if file.sheet is not None:
        raise LexstoreError(f"{file.path} is not a workbook, so it has no sheets. Leave out --sheet.")
    if mark == PARQUET_MARK:
        return _tidied(_read_parquet(_whole(byte_blocks(file.path), file), file), file)
    data = _whole(map(str.encode, text_blocks(file.path, encoding=file.encoding)), file)
    if fenced := CODE_FENCE.fullmatch(data):
        data = fenced[1]
    return _tidied(read_json_lines(data, file), file) if JSON_START.match(data) else read_delimited(data, file)


def read_frame(frame: Any, file: TableFile) -> pa.Table:
    """A table of pandas, Polars, Arrow or DuckDB, or a dictionary of columns. `file` has the options."""
    try:
        is_pandas = hasattr(frame, "iloc") and hasattr(frame, "columns")
        table = pa.Table.from_pandas(frame, preserve_index=True) if is_pandas else pa.table(frame)
    except (pa.ArrowException, TypeError, ValueError, OverflowError) as error:
        cause = "; ".join(map(str, error.args))
        raise LexstoreError(f"this {type(frame).__name__} cannot be read as a table: {cause}") from None
    for name in filter(PANDAS_INDEX.fullmatch, table.column_names):
        if pa.types.is_integer(table[name].type):  # the numbers that rows had before a filter
            table = table.drop_columns(name)
    return _tidied(table.replace_schema_metadata(), file)


def stacked(tables: Mapping[str, pa.Table], file: TableFile) -> pa.Table:
    """Several files' tables, by their names, as one with a column `source`. A column is NULL where a file lacks it."""
    spellings: dict[str, str] = {}
    columns: dict[str, dict[str, pa.ChunkedArray]] = {}  # by name, then by source
    for source, table in tables.items():
        for name, column in zip(table.column_names, table.columns, strict=True):
            columns.setdefault(spellings.setdefault(name_key(name), name), {})[source] = column
    if partial := [name for name, parts in columns.items() if len(parts) < len(tables)]:
        log.warning("Some of the files lack these columns, which are NULL in their rows: %s.", listing(partial))
    lengths = {source: len(table) for source, table in tables.items()}
    whole = pa.table({name: _stacked_column(name, parts, lengths, file) for name, parts in columns.items()})
    sources = pa.concat_arrays([pa.repeat(source, length) for source, length in lengths.items()])
    return with_columns(whole, {"source": sources}, GIVEN)


def _stacked_column(
    name: str, parts: dict[str, pa.ChunkedArray], lengths: dict[str, int], file: TableFile
) -> pa.ChunkedArray:
    if any(part.type != pa.string() for part in parts.values()):
        # A file in which every number is missing has given text.
        parts = {
            source: part
            for source, part in parts.items()
            if part.type != pa.string() or not pc.all(is_missing(part, file), min_count=0).as_py()
        }
    tables = [pa.table({name: parts.get(source, pa.nulls(length))}) for source, length in lengths.items()]
    try:
        return pa.concat_tables(tables, promote_options="permissive")[name]
    except pa.ArrowException:
        kinds = {str(part.type): source for source, part in reversed(parts.items())}
        found = " and ".join(f"{kind} in {source}" for kind, source in kinds.items())
        raise LexstoreError(
            f"column {name!r} holds {found}. Correct the cells, name stray ones in --na-values, "
            f"or keep the column as text with --text-columns {name!r}."
        ) from None


def _whole(blocks: Iterable[bytes], file: TableFile) -> bytes:
    on_disk = file.path.stat().st_size
    kept = []
    size = 0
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
    layout = {
        "--columns": file.columns,
        "--header-row": file.header_rows,
        "--skip-rows": file.skip_rows,
        "--row-names": file.row_names,
    }
    if given := [option for option, value in layout.items() if value]:
        raise LexstoreError(f"{file.path} names its own columns. Leave out {given[0]}.")
    if not table.num_columns:
        raise file.empty()
    for field in filter(_is_of_pandas, table.schema):
        remedy = "Make them text first, with .astype(str)."
        raise LexstoreError(f"column {field.name!r} of {file.path} holds periods or intervals of pandas. {remedy}")
    for place, name in enumerate(filter(PANDAS_INDEX.fullmatch, table.column_names)):
        table = table.drop_columns(name).add_column(place, "", table[name])
    names = column_names(table.column_names, file)
    as_text = file.text_names(names)
    columns = []
    for name, column in zip(names, table.columns, strict=True):
        if pa.types.is_dictionary(column.type):
            kind = column.type.value_type
            kind = pa.string() if kind == pa.string_view() else kind  # as Polars has it; Arrow cannot look those up
            column = column.cast(pa.dictionary(column.type.index_type, kind)).cast(kind)
        if pa.types.is_floating(column.type):
            column = column.cast(pa.float32()) if column.type == pa.float16() else column
            column = pc.if_else(pc.is_nan(column), None, column)
        is_text = column.type in (pa.null(), pa.large_string(), pa.string_view())
        if is_text or (name in as_text and not pa.types.is_nested(column.type)):
            column = column.cast(pa.string())
        columns.append(column)
    return pa.table(columns, names)


def _is_of_pandas(field: pa.Field) -> bool:
    """Whether only pandas can read the values. Where it is not imported, the type's name is in the metadata."""
    extension = (field.metadata or {}).get(b"ARROW:extension:name", b"")
    return extension.startswith(b"pandas.") or "extension<pandas." in str(field.type)
