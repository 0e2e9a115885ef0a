"""Which columns of text hold numbers: those in which every cell is a number or marks a missing one."""

import re
from collections.abc import Callable
from contextlib import suppress
from functools import cache, reduce
from typing import TypeAlias

import pyarrow as pa

from .arrays import map_columns, pc
from .table_file import MISSING, TableFile

Column: TypeAlias = pa.ChunkedArray
LineOf = Callable[[int], int]  # the line of the file on which a row stands, by its index

SAMPLE_ROWS = 1000
THOUSANDS = {".": ", '’\xa0\u2009\u202f", ",": ". '’\xa0\u2009\u202f"}  # what groups digits, under each decimal mark
NUMBER = {
    mark: re.compile(
        rf"(?i)^[-+−]?((\d+[{mark}]?\d*|[{mark}]\d+)(e[-+]?\d+)?|inf(inity)?"
        rf"|[1-9]\d{{0,2}}([{between}]\d{{3}})+([{mark}]\d+)?)$"
    )
    for mark, between in THOUSANDS.items()
}


def number_columns(texts: dict[str, Column], as_text: set[str], line_of: LineOf, file: TableFile) -> dict[str, Column]:
    """Those of the columns that hold numbers, as int64 or float64. Those in `as_text` are passed over."""
    names = [name for name in texts if name not in as_text]
    rows = max(map(len, texts.values()), default=0)
    readings = map_columns(lambda name: _readings(name, texts[name], line_of, file), names, rows)
    shown = {mark for found in readings if len(found) == 1 for mark in found}
    numbers = {}
    for name, found in zip(names, readings, strict=True):
        if len(found) == 2 and not found["."].equals(found[","]):  # every cell is like 1,234 or 1.234
            row = pc.index(pc.not_equal(found["."], found[","]), True).as_py()
            cell = texts[name][row].as_py()
            if not (mark := _decimal_mark(cell, shown, file)):
                doubt = f"{cell} in column {name!r} may be {found['.'][row]} or {found[','][row]}."
                raise file.error(line_of(row), f"{doubt} Give the decimal mark: --decimal . or --decimal ,")
            numbers[name] = found[mark]
        elif found:
            numbers[name] = next(iter(found.values()))
    return numbers


def _decimal_mark(cell: str, shown: set[str], file: TableFile) -> str | None:
    """For a cell that both marks fit. `shown` has those that the file's other columns use."""
    if "." in cell and not file.has_semicolons:  # a point is decimal unless something speaks against it
        return None if shown == {","} else "."
    return min(shown) if len(shown) == 1 else None


def is_missing(text: Column, file: TableFile) -> Column:
    """Which cells would stand for a missing number."""
    return pc.is_in(pc.ascii_lower(text), _markers(tuple(file.na_values)))


@cache
def _markers(na_values: tuple[str, ...]) -> pa.Array:
    return pc.ascii_lower(pa.array([None, *MISSING, *map(str.strip, na_values)]))


def _has_codes(cells: Column) -> bool:
    """Whether there are digits that a number would not keep: 007, or more than 64 bits hold."""
    if not pc.any(are_digits := pc.ascii_is_decimal(cells)).as_py():
        return False
    lengths = pc.binary_length(cells)
    are_padded = pc.and_(pc.starts_with(cells, "0"), pc.greater(lengths, 1))
    return pc.any(pc.and_(are_digits, pc.or_(are_padded, pc.greater(lengths, 18)))).as_py()


def _cast(cells: Column) -> Column | None:
    numbers = None
    with suppress(pa.ArrowInvalid):
        numbers = cells.cast(pa.float64())  # first, since the parser of integers also takes 0x1F
        if pc.all(pc.equal(numbers, pc.floor(numbers))).as_py():
            numbers = pc.ascii_ltrim(cells, "+").cast(pa.int64())
    return numbers


def _readings(name: str, text: Column, line_of: LineOf, file: TableFile) -> dict[str, Column]:
    """A column's numbers under each decimal mark that fits all its cells. Nothing, if it is text."""
    absent = is_missing(text, file)
    cells = pc.if_else(absent, None, text) if pc.any(absent).as_py() else text
    sample = list(filter(None, cells[:SAMPLE_ROWS].to_pylist()))
    if sample and not any(pattern.match(cell) for cell in sample for pattern in NUMBER.values()):
        return {}
    if cells.null_count == len(cells) or _has_codes(cells):
        return {}
    marks = file.decimal or ".,"
    likely = [mark for mark in marks if all(map(NUMBER[mark].match, sample))]
    plain = _cast(cells) if "." in likely else None
    if plain is not None and plain.type == pa.int64():
        return dict.fromkeys(marks, plain)
    readings = {}
    for mark in likely:
        if mark == "." and plain is not None:
            readings[mark] = plain
        elif pc.all(pc.match_substring_regex(cells, NUMBER[mark].pattern)).as_py():
            ungrouped = pc.replace_substring_regex(cells, f"[{THOUSANDS[mark]}]", "")
            readings[mark] = _cast(pc.replace_substring(pc.replace_substring(ungrouped, mark, "."), "−", "-"))
    if not readings:
        _refuse_stray_text(name, cells, line_of, file)
    return readings


def _refuse_stray_text(name: str, text: Column, line_of: LineOf, file: TableFile) -> None:
    """A slip among ratings, or a row of units, must not turn them into text, which analyses would pass over."""
    fits = [pc.match_substring_regex(text, NUMBER[mark].pattern) for mark in file.decimal or ".,"]
    are_numbers = reduce(pc.or_, fits)  # NULL where a cell is missing
    share = pc.mean(are_numbers).as_py()
    # Whole numbers mix with words in labels and item codes, so they need a larger majority.
    have_decimals = share > 0.5 and pc.any(pc.match_substring_regex(text.filter(are_numbers), "[.,]")).as_py()
    is_text_on_top = share > 0.3 and pc.all(are_numbers[pc.index(are_numbers, True).as_py() :]).as_py()
    if share >= 0.9 or have_decimals or is_text_on_top:
        row = pc.index(max(fits, key=lambda fit: pc.mean(fit).as_py()), False).as_py()
        raise file.error(
            line_of(row),
            f"{text[row].as_py()[:40]!r} does not fit among the numbers of column {name!r}. Correct it, name it in "
            f"--na-values to make it NULL, or keep the column as text with --text-columns {name!r}. "
            "If this row is no data, name its line in --skip-rows or --header-row.",
        )
