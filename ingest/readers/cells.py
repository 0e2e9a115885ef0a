"""From cells of text to a table: trimmed, without empty rows, and with its columns of numbers."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import reduce
from itertools import islice
from math import isclose

import numpy as np
import pyarrow as pa

from .arrays import Indices, Mask, map_columns, mask, pc
from .layout import Row
from .numbers import Column, number_columns
from .table_file import TableFile, column_names

BATCH_CELLS = 10_000  # few, or Python's garbage collector spends its time on the rows
TOTALS = ("total", "totals", "sum")
KEEP_ALL = 0  # as a line of --skip-rows


def table_of_rows(rows: Iterable[Row], header: Row, file: TableFile) -> pa.Table:
    """The table in the rows below the header. Empty cells at the end of a row or of the header do not count."""
    width = len(header.cells)
    named = max(number for number, name in enumerate(header.cells, 1) if name.strip())
    body = (row for row in rows if row.line > header.line)
    batches, lines = [], []
    while batch := list(islice(body, BATCH_CELLS // width + 1)):
        for row in (row for row in batch if len(row.cells) != width):
            if not (named <= len(row.cells) < width or row.fits(width)):
                raise file.error(
                    row.line,
                    f"the table has {named} columns and this line has {len(row.cells)} cells. Give it one for each, "
                    "with quotes round a cell that holds the separator, or name it in --skip-rows. If all rows "
                    "are so, give --separator or --header-row, or --row-names if the first column has no name.",
                )
            row.cells[:] = (row.cells + [""] * width)[:width]
        batches.append(pa.array([row.cells for row in batch], pa.list_(pa.string())))
        lines += (row.line for row in batch)
    grid = pa.chunked_array(batches, pa.list_(pa.string())).combine_chunks()
    columns = [pa.chunked_array([pc.list_element(grid, index)]) for index in range(width)]
    return typed_table(header, columns, np.array(lines, int), file)


def typed_table(header: Row, cells: list[Column], lines: Indices, file: TableFile) -> pa.Table:
    """`cells` has a column for each of the header's names, and `lines` each row's place in the file."""
    names = column_names(header.cells, file)
    trimmed = map_columns(pc.utf8_trim_whitespace, cells)
    keeps_all = KEEP_ALL in file.skip_rows
    wanted = ~(_rows_like(trimmed, [""] * len(names)) | np.isin(lines, list(file.skip_rows)))
    repeats = np.zeros_like(wanted)  # of the header, as in joined files
    if len(names) > 1 and not keeps_all:
        repeats = wanted & _rows_like(trimmed, header.cells)
    wanted &= ~repeats

    texts = {}
    for name, written, raw, column in zip(names, header.cells, cells, trimmed, strict=True):
        column = raw if file.keeps_spaces(name) else column
        column = column if wanted.all() else column.filter(wanted)
        if written.strip() or pc.any(pc.not_equal(column, "")).as_py():
            texts[name] = column
    file = replace(file, header_line=header.line)
    numbers = number_columns(texts, file.text_names(list(texts)), lines[wanted].item, file)
    if keeps_all:
        return pa.table(texts | numbers)
    if repeats.any() and not numbers:
        raise _may_be_no_data(lines[repeats][0], "is like the header", file)
    if _ends_in_totals(texts, numbers):
        raise _may_be_no_data(lines[wanted][-1], "seems to hold totals", file)
    return _without_silent_rows(texts, numbers)


def _may_be_no_data(line: int, sign: str, file: TableFile) -> Exception:
    return file.error(line, f"this row {sign}. Leave it out with --skip-rows {line}, or keep all with --skip-rows 0.")


def _rows_like(columns: list[Column], cells: Sequence[str]) -> Mask:
    """(rows,) which of them have just these cells."""
    alike = np.ones(len(columns[0]), bool)
    for column, cell in zip(columns, cells, strict=True):
        if alike.any():
            alike &= mask(pc.equal(column, cell.strip()))
    return alike


def _without_silent_rows(texts: dict[str, Column], numbers: dict[str, Column]) -> pa.Table:
    """A row with no text and only marks of missing numbers, such as a rule of dashes, is an empty row."""
    table = pa.table(texts | numbers)
    if len(numbers) == len(texts) or not all(column.null_count for column in numbers.values()):
        return table
    filled = (pc.is_valid(numbers[name]) if name in numbers else pc.not_equal(texts[name], "") for name in texts)
    return table.filter(reduce(pc.or_, filled))


def _ends_in_totals(texts: dict[str, Column], numbers: dict[str, Column]) -> bool:
    """Whether the last row is called a total, and holds the sum of a column above it."""
    if not any(len(column) > 2 and column[-1].as_py().lower() in TOTALS for column in texts.values()):
        return False
    sums = ((pc.sum(column[:-1]).as_py(), column[-1].as_py()) for column in numbers.values())
    return any(above and last and isclose(above, last, rel_tol=1e-4) for above, last in sums)
