"""From cells of text to a table: trimmed, without empty rows, and with its columns of numbers."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from .arrays import Indices, Mask, map_columns, mask, pc
from .layout import Row
from .numbers import Column, number_columns
from .table_file import TableFile, column_names

TOTALS = ("total", "totals", "sum")


def typed_table(header: Row, cells: list[Column], lines: Indices, file: TableFile) -> pa.Table:
    """`cells` has a column for each of the header's names, and `lines` each row's place in the file."""
    names = column_names(header.cells, file)
    trimmed = map_columns(pc.utf8_trim_whitespace, cells, len(lines))
    wanted = ~(_rows_like(trimmed, [""] * len(names)) | np.isin(lines, list(file.skip_rows)))
    if len(names) > 1 and wanted.any() and not file.all_rows:
        _check_rows(trimmed, wanted, lines, header, file)
    texts = {}
    for name, written, raw, column in zip(names, header.cells, cells, trimmed, strict=True):
        column = raw if file.keeps_spaces(name) else column
        column = column if wanted.all() else column.filter(wanted)
        if written.strip() or pc.any(pc.not_equal(column, "")).as_py():
            texts[name] = column
    return pa.table(texts | number_columns(texts, file.text_names(list(texts)), lines[wanted].item, file))


def _check_rows(columns: list[Column], wanted: Mask, lines: Indices, header: Row, file: TableFile) -> None:
    """Refuse rows that may be no data: the header again, as in joined files, a rule below it, or a total."""
    is_doubtful = wanted & _rows_like(columns, header.cells)
    first, last = np.flatnonzero(wanted)[[0, -1]]
    is_doubtful[first] |= not any(column[first].as_py().strip("-–—:") for column in columns)
    is_doubtful[last] |= any(column[last].as_py().lower() in TOTALS for column in columns)
    if doubtful := lines[is_doubtful].tolist():
        skipped = ",".join(map(str, sorted([*file.skip_rows, *doubtful[:100]])))
        remedy = f"Leave it out with --skip-rows {skipped}, or keep it with --all-rows."
        raise file.error(doubtful[0], f"this row repeats the header, underlines it or is called a total. {remedy}")


def _rows_like(columns: list[Column], cells: Sequence[str]) -> Mask:
    """(rows,) which of them have just these cells."""
    alike = np.ones(len(columns[0]), bool)
    for column, cell in zip(columns, cells, strict=True):
        if alike.any():
            alike &= mask(pc.equal(column, cell.strip()))
    return alike
