"""Results as text for programs, and as files."""

import csv
import json
import math
import os
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from decimal import Decimal
from itertools import chain
from pathlib import Path
from typing import Any, TextIO

import pyarrow as pa

from ..store.catalog import CATALOG
from ..store.errors import LexstoreError

VECTOR_FILES = (".npy", ".zarr", ".h5", ".vec", ".bin")
PICTURES = (".png", ".pdf", ".svg")
XLSX_ROWS, XLSX_COLUMNS, XLSX_CELL = 1_048_575, 16_384, 32_767
BATCH_ROWS = 1_024


def _plain(value: Any) -> Any:
    """A cell as JSON has it, where a number that is not finite is null."""
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    if isinstance(value, Decimal):
        return int(value) if value.as_tuple().exponent == 0 else float(value)
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    return value if value is None or isinstance(value, str | int) else str(value)


def _values(column: pa.Array) -> list[Any]:
    simple = pa.types.is_string(column.type) or pa.types.is_integer(column.type)
    return column.to_pylist() if simple else _plain(column.to_pylist())


def _cells(column: pa.Array) -> list[Any]:
    """As `_values`, with a list or a record as JSON text."""
    if pa.types.is_nested(column.type) or pa.types.is_interval(column.type):
        return [None if value is None else json.dumps(value, ensure_ascii=False) for value in _values(column)]
    return _values(column)


def _csv_cells(column: pa.Array) -> list[Any]:
    """Arrow finds a float's shortest digits several times faster than Python."""
    return _cells(column.cast(pa.string()) if pa.types.is_floating(column.type) else column)


def _rows(table: pa.Table, convert: Callable[[pa.Array], list[Any]]) -> Iterator[tuple[Any, ...]]:
    for batch in table.to_batches(BATCH_ROWS):
        yield from zip(*map(convert, batch.columns), strict=True)


class _LineFeeds:
    """Ends rows in a line feed. `csv` quotes a carriage return only if its own rows end in one too."""

    def __init__(self, out: TextIO) -> None:
        self._out = out

    def write(self, row: str) -> None:
        self._out.write(row.removesuffix("\r\n") + "\n")


def write_text(table: pa.Table, out: TextIO, format: str) -> None:
    """Write `csv`, `tsv` or `json`, with numbers in full. In the first two a list is a JSON array."""
    if format == "json":
        out.write("[")
        for i, row in enumerate(_rows(table, _values)):
            if i:
                out.write(",\n")
            out.write(json.dumps(dict(zip(table.column_names, row, strict=True)), ensure_ascii=False))
        out.write("]\n")
    else:
        writer = csv.writer(_LineFeeds(out), delimiter="\t" if format == "tsv" else ",")
        writer.writerow(table.column_names)
        writer.writerows(_rows(table, _csv_cells))


def _text_file(table: pa.Table, path: Path) -> None:
    with path.open("w", encoding="utf-8", newline="") as out:
        write_text(table, out, path.suffix[1:].lower())


def _parquet(table: pa.Table, path: Path) -> None:
    import pyarrow.parquet

    for i, column in enumerate(table.schema):
        if "month_day_nano_interval" in str(column.type):  # which Arrow cannot write to Parquet
            table = table.set_column(i, column.name, pa.array(_cells(table.column(i)), pa.string()))
    flat = [field.name for field in table.schema if not pa.types.is_nested(field.type)]
    try:
        pyarrow.parquet.write_table(table, path, use_dictionary=flat)  # pyright: ignore[reportArgumentType]
    except pa.ArrowNotImplementedError as error:
        raise LexstoreError(f"Parquet cannot hold a column ({error}). Cast it in the query, or write .json.") from error


def _xlsx(table: pa.Table, path: Path) -> None:
    import xlsxwriter

    if len(table) > XLSX_ROWS or table.num_columns > XLSX_COLUMNS:
        raise LexstoreError(f"a sheet holds {XLSX_ROWS:,} rows of {XLSX_COLUMNS:,} columns. Write .parquet or .csv.")
    with xlsxwriter.Workbook(path, {"constant_memory": True}) as book:
        sheet = book.add_worksheet()
        sheet.freeze_panes(1, 0)
        for r, row in enumerate(chain([table.column_names], _rows(table, _cells))):
            for c, value in enumerate(row):
                if not isinstance(value, str):
                    sheet.write(r, c, value)
                elif len(value) <= XLSX_CELL:
                    sheet.write_string(r, c, value)  # `write` would make `=1+1` a formula
                else:
                    raise LexstoreError(
                        f"'{table.column_names[c]}' has a cell of over {XLSX_CELL:,} characters, "
                        f"which a sheet cannot hold. Write .parquet or .csv."
                    )


TABLE_WRITERS: dict[str, Callable[[pa.Table, Path], None]] = {
    ".csv": _text_file,
    ".tsv": _text_file,
    ".json": _text_file,
    ".parquet": _parquet,
    ".xlsx": _xlsx,
}


def check_target(path: Path, suffixes: tuple[str, ...]) -> None:
    """Refuse a file that could not be written, before the work that is to fill it."""
    if path.suffix.lower() not in suffixes:
        raise LexstoreError(f"cannot tell a format from '{path.name}'. End it in one of: {', '.join(suffixes)}.")
    if not path.parent.is_dir():
        raise LexstoreError(f"cannot write {path}: its folder does not exist.")
    if path.is_dir() and not _is_own_zarr(path):
        raise LexstoreError(f"cannot write {path}: it is a folder that lexstore did not make. Choose another name.")
    if any((folder.parent / CATALOG).exists() for folder in path.resolve().parents if folder.name == "segments"):
        raise LexstoreError(f"{path} lies among a store's arrays. Write it elsewhere.")


def _is_own_zarr(path: Path) -> bool:
    """Only such a folder may be replaced. `write_zarr` gives it these attributes."""
    try:
        attributes = json.loads((path / "zarr.json").read_bytes())["attributes"]
    except (OSError, ValueError, KeyError):
        return False
    return path.suffix.lower() == ".zarr" and set(attributes) == {"space", "made_by"}


@contextmanager
def replacing(path: Path, suffixes: tuple[str, ...]) -> Iterator[Path]:
    """Yield a temporary file that then takes the place of `path`, so that a failure spoils no earlier file."""
    check_target(path, suffixes)
    partial = path.with_name(f".{os.urandom(4).hex()}{path.suffix.lower()}")
    earlier = partial.with_suffix(".old")
    try:
        yield partial
        if partial.is_dir() and path.exists():  # a folder cannot be renamed over anything
            path.rename(earlier)
        partial.replace(path)
    finally:
        _delete(partial)
    _delete(earlier)


def _delete(path: Path) -> None:
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)


def write_file(path: Path, table: Callable[[], pa.Table], other_writers: dict[str, Callable[[Path], None]]) -> None:
    """Write a table, or use the writer for the file's extension, which may not need the table to be built."""
    with replacing(path, (*TABLE_WRITERS, *other_writers)) as partial:
        if partial.suffix in other_writers:
            other_writers[partial.suffix](partial)
        else:
            TABLE_WRITERS[partial.suffix](table(), partial)


def write_figure(figure: Any, path: Path) -> None:
    with replacing(path, PICTURES) as partial:
        undated = {".pdf": {"CreationDate": None}, ".svg": {"Date": None}}.get(partial.suffix)
        figure.savefig(partial, dpi=150, metadata=undated)
