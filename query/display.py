"""Tables as text for people: aligned, rounded, and cut to the width of the terminal."""

import textwrap
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import zip_longest
from typing import Any
from unicodedata import combining, east_asian_width

import pyarrow as pa

from ..store.errors import listing

LIST_ITEMS = 20
NARROWEST = 24  # a text column is wrapped down to this width before columns move to a second block
FEW_ROWS, FEW_BLOCKS = 10, 2  # with more of both, a terminal shows the first block alone
GAP = "  "
SMALL_MATTERS = ("p", "p_uncorrected", "p_fixed_map", "c")  # columns in which 0.0001 is not as good as 0
ONE_ON_A_LINE = ("example",)  # columns of lists whose items are sentences


def cell_text(value: Any, small_matters: bool = True) -> str:
    """A value in short. Control characters are spelt out, so that no cell can steer the terminal."""
    if value is None:
        return ""
    if isinstance(value, float):
        extreme = (small_matters and 0 < abs(value) < 0.001) or abs(value) >= 1e15
        return f"{value:.1e}" if extreme else f"{value:z.3f}"
    if isinstance(value, list):
        most = 4 if len(value) > 10 and isinstance(value[0], float) else LIST_ITEMS
        rest = f", … ({len(value):,} in all)" if len(value) > most else ""
        return ", ".join(map(cell_text, value[:most])) + rest
    text = str(value)
    if text.isprintable():
        return text
    return "".join(char if char.isprintable() else repr(char)[1:-1] for char in text)


def _column_text(name: str, values: list[Any]) -> list[str]:
    """Three decimals would hide a p value, or a column that is small throughout."""
    if name in ONE_ON_A_LINE and all(isinstance(value, list) for value in values):
        return [name, *("\n".join(f"{n}. {cell_text(item)}" for n, item in enumerate(value, 1)) for value in values)]
    small = name in SMALL_MATTERS or all(abs(v) < 0.01 for v in values if isinstance(v, float))
    return [cell_text(name), *(cell_text(value, small) for value in values)]


def _width(text: str) -> int:
    if "\n" in text:
        return max(map(_width, text.split("\n")))
    if text.isascii():
        return len(text)
    return sum(2 if east_asian_width(char) in "WF" else 1 for char in text if not combining(char))


@dataclass(frozen=True)
class Column:
    cells: list[str]  # the name comes first
    is_numeric: bool
    width: int  # of its widest cell


def _columns(table: pa.Table) -> list[Column]:
    columns = []
    for field, values in zip(table.schema, table.columns, strict=True):
        cells = _column_text(field.name, values.to_pylist())
        kind = field.type
        is_numeric = pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_decimal(kind)
        columns.append(Column(cells, is_numeric, max(map(_width, cells))))
    return columns


def table_text(table: pa.Table, most_rows: int | None = None, width: int | None = None) -> str:
    """A table that is too wide for `width` wraps its long text, and then continues in blocks below."""
    shown = table[:most_rows]
    columns = _columns(shown)
    text = "\n\n".join(_block_text([columns[i] for i in block], width) for block in _blocks(columns, width))
    return text if len(shown) == len(table) else f"{text}\n… {len(table) - len(shown):,} more rows"


def brief_text(table: pa.Table, brief: Sequence[str | None], most_rows: int, width: int) -> str:
    """What a terminal shows unasked, with notes that say what is left out and how to get it."""
    shown = _brief_columns(table[:most_rows], brief, width)
    notes = []
    if hidden := [cell_text(name) for i, name in enumerate(table.column_names) if i not in shown]:
        notes.append(f"Not shown: {listing(hidden, 12)}. To see all, add --format table.")
    if len(table) > most_rows:
        notes.append("To get all rows, add -o FILE or --format csv.")
    lines = [line for note in notes for line in textwrap.wrap(note, width, break_on_hyphens=False)]
    return "\n".join([table_text(table.select(shown), most_rows, width), *lines])


def _brief_columns(table: pa.Table, brief: Sequence[str | None], width: int) -> list[int]:
    """All columns if they fit. Else those of `brief` that say something, and of a long, wide table just the first."""
    columns = _columns(table)
    shown = list(range(len(columns)))
    if _line_width([column.width for column in columns]) > width:
        filled = {name: i for i, name in enumerate(table.column_names) if table[i].null_count < len(table)}
        shown = [filled[name] for name in dict.fromkeys(brief) if name in filled] or shown
    blocks = _blocks([columns[i] for i in shown], width)
    if len(table) > FEW_ROWS and len(blocks) > FEW_BLOCKS:
        return [shown[i] for i in blocks[0]]
    return shown


def _line_width(widths: Sequence[int]) -> int:
    return sum(widths) + len(GAP) * (len(widths) - 1)


def _narrowed(columns: list[Column], width: int | None) -> list[int]:
    """Each column's width, once the widest have been narrowed until all fit, or until none can give more."""
    widths = [column.width for column in columns]
    while width is not None and _line_width(widths) > width and max(widths) > NARROWEST:
        widest = widths.index(max(widths))
        widths[widest] = max(NARROWEST, min(width, widths[widest] - 1))
    return widths


def _naming(columns: list[Column], widths: list[int], width: int) -> list[int]:
    """The first column, and as many of the next that vary as it takes to tell rows apart, within half the width."""
    chosen = [0]
    for i in range(1, len(columns)):
        told_apart = len(set(zip(*(columns[j].cells for j in chosen), strict=True))) == len(columns[0].cells)
        if told_apart or sum(widths[j] + len(GAP) for j in (*chosen, i)) > width / 2:
            break
        if len(set(columns[i].cells[1:])) > 1:
            chosen.append(i)
    return chosen


def _blocks(columns: list[Column], width: int | None) -> list[list[int]]:
    """Column numbers for each block. Every block repeats the columns that name the row."""
    if width is None or not columns:
        return [list(range(len(columns)))]
    widths = _narrowed(columns, width)
    naming = _naming(columns, widths, width)
    blocks = [[0]]
    for i in range(1, len(widths)):
        repeated = [j for j in naming if j < i]
        if blocks[-1] != repeated and _line_width([widths[j] for j in (*blocks[-1], i)]) > width:
            blocks.append(repeated)
        blocks[-1].append(i)
    return blocks


def _block_text(columns: list[Column], line_width: int | None) -> str:
    widths = _narrowed(columns, line_width)
    numeric = [column.is_numeric for column in columns]
    rows = list(zip(*(column.cells for column in columns), strict=True))
    rows.insert(1, tuple("-" * width for width in widths))
    lines = []
    for row in rows:
        wrapped = [_wrapped(cell, width) for cell, width in zip(row, widths, strict=True)]
        for parts in zip_longest(*wrapped, fillvalue=""):
            lines.append(GAP.join(map(_padded, parts, widths, numeric)).rstrip())
    return "\n".join(lines)


def _wrapped(text: str, width: int) -> list[str]:
    if "\n" in text:
        return [line for item in text.split("\n") for line in _wrapped(item, width)]
    if _width(text) <= width:
        return [text]
    characters = width * len(text) // _width(text)  # fewer than `width`, if some are wide
    return textwrap.wrap(text, max(1, characters))


def _padded(text: str, width: int, to_the_right: bool) -> str:
    padding = " " * (width - _width(text))
    return padding + text if to_the_right else text + padding
