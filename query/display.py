"""Tables as text for people: aligned, rounded, and cut to the width of the terminal."""

import textwrap
from collections.abc import Sequence
from itertools import zip_longest
from typing import Any
from unicodedata import combining, east_asian_width

import pyarrow as pa

from ..store.errors import listing

LIST_ITEMS = 20
NARROWEST = 24  # a text column is wrapped down to this width before columns move to a second block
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
    small = name in SMALL_MATTERS or all(abs(v) < 0.1 for v in values if isinstance(v, float))
    return [cell_text(name), *(cell_text(value, small) for value in values)]


def _width(text: str) -> int:
    if "\n" in text:
        return max(map(_width, text.split("\n")))
    if text.isascii():
        return len(text)
    return sum(2 if east_asian_width(char) in "WF" else 1 for char in text if not combining(char))


def table_text(table: pa.Table, most_rows: int | None = None, width: int | None = None) -> str:
    """A table that is too wide for `width` wraps its long text, and then continues in blocks below."""
    shown = table[:most_rows]
    columns = [_column_text(name, shown.column(i).to_pylist()) for i, name in enumerate(shown.column_names)]
    numeric = [pa.types.is_integer(t) or pa.types.is_floating(t) or pa.types.is_decimal(t) for t in shown.schema.types]
    widths = [max(map(_width, column)) for column in columns]
    blocks = [list(range(len(columns)))]
    if width is not None and columns:
        while sum(widths) + len(GAP) * (len(widths) - 1) > width and max(widths) > NARROWEST:
            widest = widths.index(max(widths))
            widths[widest] = max(NARROWEST, min(width, widths[widest] - 1))
        blocks = _blocks(widths, width, _naming(columns, widths, width))
    text = "\n\n".join(
        _block([columns[i] for i in block], [widths[i] for i in block], [numeric[i] for i in block]) for block in blocks
    )
    return text if len(shown) == len(table) else f"{text}\n… {len(table) - len(shown):,} more rows"


def brief_text(table: pa.Table, brief: Sequence[str | None], most_rows: int, width: int) -> str:
    """The whole table if it fits `width`, or else those of the `brief` columns that say something, with a note."""
    fits = _width(table_text(table, most_rows)) <= width
    shown = [name for name in table.column_names if name in brief and table[name].null_count < len(table)]
    hidden = [name for name in table.column_names if name not in shown]
    if fits or not shown or not hidden:
        return table_text(table, most_rows, width)
    note = f"Not shown: {listing([cell_text(name) for name in hidden], 12)}. To see all, add --format table."
    return f"{table_text(table.select(shown), most_rows, width)}\n{textwrap.fill(note, width)}"


def _naming(columns: list[list[str]], widths: list[int], width: int) -> list[int]:
    """The first column, and as many of the next that vary as it takes to tell rows apart, within half the width."""
    chosen = [0]
    for i in range(1, len(columns)):
        told_apart = len(set(zip(*(columns[j] for j in chosen), strict=True))) == len(columns[0])
        if told_apart or sum(widths[j] + len(GAP) for j in (*chosen, i)) > width / 2:
            break
        if len(set(columns[i][1:])) > 1:
            chosen.append(i)
    return chosen


def _blocks(widths: list[int], width: int, naming: list[int]) -> list[list[int]]:
    """Column numbers for each block. Every block repeats the columns that name the row."""
    blocks = [[0]]
    for i in range(1, len(widths)):
        repeated = [j for j in naming if j < i]
        if blocks[-1] != repeated and sum(widths[j] + len(GAP) for j in blocks[-1]) + widths[i] > width:
            blocks.append(repeated)
        blocks[-1].append(i)
    return blocks


def _block(columns: list[list[str]], widths: list[int], numeric: list[bool]) -> str:
    rows = list(zip(*columns, strict=True))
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
