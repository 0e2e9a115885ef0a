"""Spreadsheets: xlsx, and the other formats that calamine reads (xls, xlsb, ods)."""

import io
import re
import zipfile
import zlib

import numpy as np
import pyarrow as pa
from python_calamine import (
    CalamineError,
    CalamineSheet,
    CalamineWorkbook,
    MergedCellsNotSupported,
    SheetTypeEnum,
    SheetVisibleEnum,
)

from ...store.errors import LexstoreError, nearest
from ...store.reporting import log
from .cells import typed_table
from .layout import HEAD_ROWS, Row, find_header
from .table_file import MAX_TABLE_BYTES, TableFile, name_key

MAX_SHEET_CELLS = 50_000_000
CELL_ADDRESS = re.compile(rb"""\br=["']([A-Z]{1,7})(\d{1,10})["']""")


def read_workbook(data: bytes, file: TableFile) -> pa.Table:
    """The table on the chosen sheet, or else on the first visible one that is not empty."""
    try:
        if data.startswith(b"PK"):
            _check_size(data, file)
        sheet = _sheet(CalamineWorkbook.from_filelike(io.BytesIO(data)), file)
    except (CalamineError, zipfile.BadZipFile, zlib.error, RuntimeError) as error:
        raise LexstoreError(
            f"{file.path} is not a workbook that can be read ({error}). Save it again as xlsx, without a password."
        ) from None
    rows = _rows(sheet, file)
    header = find_header(rows[:HEAD_ROWS], file)
    if file.columns and len(file.columns) != sheet.width:
        raise LexstoreError(f"{file.path} has {sheet.width} columns, but --columns names {len(file.columns)}.")
    if file.row_names:  # a sheet shows where the names stand
        raise LexstoreError(f"{file.path} is a workbook, whose columns cannot shift. Leave out --row-names.")
    body = [row for row in rows if row.line > header.line]
    columns = [pa.chunked_array([[row.cells[at] for row in body]], pa.string()) for at in range(sheet.width)]
    return typed_table(header, columns, np.array([row.line for row in body], int), file)


def _check_size(data: bytes, file: TableFile) -> None:
    """Calamine allocates the whole rectangle round a sheet's cells, and ends the process if it cannot."""
    with zipfile.ZipFile(io.BytesIO(data)) as book:
        if sum(member.file_size for member in book.infolist()) > MAX_TABLE_BYTES:
            raise LexstoreError(
                f"{file.path} unpacks to over the limit of {MAX_TABLE_BYTES:,} bytes. Save it as Parquet."
            )
        for name in book.namelist():
            if "sheet" not in name:
                continue
            width = height = 0
            with book.open(name) as stream:
                while block := stream.read(1 << 22):
                    if found := CELL_ADDRESS.findall(block):
                        letters, numbers = zip(*found, strict=True)
                        width = max(width, *map(_column_number, set(letters)))
                        height = max(height, *map(int, set(numbers)))
                    if width * height > MAX_SHEET_CELLS:
                        raise LexstoreError(
                            f"{file.path} has a sheet of {height:,} rows by {width:,} columns, over the "
                            f"limit of {MAX_SHEET_CELLS:,} cells. Delete the cells beyond the table, or "
                            "save it as CSV."
                        )


def _column_number(letters: bytes) -> int:
    return sum((letter - ord("A") + 1) * 26**place for place, letter in enumerate(reversed(letters)))


def _sheet(book: CalamineWorkbook, file: TableFile) -> CalamineSheet:
    sheets = [sheet for sheet in book.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet]
    names = [sheet.name for sheet in sheets]
    if file.sheet is not None:
        known = {str(number): name for number, name in enumerate(names, 1)}
        known |= {name_key(name): name for name in names}
        if name_key(file.sheet) not in known:
            raise LexstoreError(f"{file.path} has no sheet {file.sheet!r}. {nearest(file.sheet, names)}")
        return _load(book, known[name_key(file.sheet)])

    visible = (_load(book, each.name) for each in sheets if each.visible == SheetVisibleEnum.Visible)
    used = (sheet for sheet in visible if sheet.height)
    first, second = next(used, None), next(used, None)
    if first is None:
        raise file.empty()
    if second and second.width > first.width and (first.width == 1 or second.height > first.height):
        raise LexstoreError(
            f"{file.path}: the first sheet may be notes on the second. "
            f"Choose one: --sheet {first.name!r} or --sheet {second.name!r}."
        )
    if second:
        log.warning("%s: read sheet %r. For another, such as %r, give --sheet.", file.path, first.name, second.name)
    return first


def _load(book: CalamineWorkbook, name: str) -> CalamineSheet:
    try:
        return book.get_sheet_by_name(name, load_merged_cells=True)
    except MergedCellsNotSupported:  # in ods
        return book.get_sheet_by_name(name, load_merged_cells=False)


def _rows(sheet: CalamineSheet, file: TableFile) -> list[Row]:
    """The rows that are neither empty nor left out by an option, as the text that a CSV file would hold."""
    top, left = sheet.start or (0, 0)
    values = sheet.to_python()
    for (first, column), (last, _) in sheet.merged_cell_ranges or ():
        if first >= top and 0 <= column - left < sheet.width:
            for row in values[first - top + 1 : last - top + 1]:  # one value, shown beside several rows
                row[column - left] = values[first - top][column - left]

    def text(value: object) -> str:
        if isinstance(value, float):
            return repr(value).removesuffix(".0").replace(".", file.decimal or ".")
        return str(value).upper() if isinstance(value, bool) else str(value)

    rows = (Row(line, list(map(text, row))) for line, row in enumerate(values, top + 1))
    return [row for row in rows if file.wants(*row)]
