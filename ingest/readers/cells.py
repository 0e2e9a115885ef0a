"""From columns of text to typed ones: numbers where every cell is a number or marks a missing one."""

# pyright: reportAttributeAccessIssue=false
# (pyarrow.compute makes its functions when it is imported)

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial, reduce
from typing import TypeAlias

import pyarrow as pa
import pyarrow.compute as pc

from ...store.errors import LexstoreError, nearest
from ...store.reporting import log
from .layout import MISSING, TableFile, column_names, name_key

Column: TypeAlias = pa.ChunkedArray
LineOf = Callable[[int], int]  # the line of the file on which a filled row stands, by its index

WORD_COLUMNS = ("word", "lemma")
SAMPLE_ROWS = 1000
OTHER_MARK = {".": ",", ",": "."}
THOUSANDS = " '’\xa0\u2009\u202f"
NUMBER = {
    mark: rf"(?i)^[-+−]?((\d+[{mark}]?\d*|[{mark}]\d+)(e[-+]?\d+)?|inf(inity)?"
    rf"|[1-9]\d{{0,2}}([{other}{THOUSANDS}]\d{{3}})+([{mark}]\d+)?)$"
    for mark, other in OTHER_MARK.items()
}
CODE = r"^(0\d+|\d{19,})$"  # digits that a number would not keep: 007, and those beyond 64 bits
TOTALS = ("Total", "Totals", "TOTAL", "Sum", "SUM")


def typed_table(written: Sequence[str], cells: list[Column], line_of: LineOf, file: TableFile) -> pa.Table:
    """Trim the cells, drop empty rows and empty unnamed columns, and find the columns of numbers."""
    cells = [pc.utf8_trim_whitespace(column) for column in cells]
    used = [pc.not_equal(column, "") for column in cells]
    names = column_names(written, file)
    table = pa.table(
        {
            name: column
            for name, text, column, mask in zip(names, written, cells, used, strict=True)
            if text.strip() or pc.any(mask).as_py()
        }
    )
    rows = reduce(pc.or_, used)
    if table.num_columns > 1 and pc.any(pc.equal(cells[0], written[0].strip())).as_py():
        # Joining files repeats their header.
        unlike = (pc.not_equal(column, name.strip()) for name, column in zip(written, cells, strict=True))
        wanted = pc.and_(rows, reduce(pc.or_, unlike))
        line_of, rows = partial(_line_of_kept, wanted.filter(rows), line_of), wanted
    if not pc.all(rows, min_count=0).as_py():
        table = table.filter(rows)
    texts = dict(zip(table.column_names, table.columns, strict=True))
    numbers = number_columns(texts, text_names(table.column_names, file), line_of, file)
    table = pa.table(texts | numbers)
    if len(numbers) < len(texts) and any(column.null_count for column in numbers.values()):
        # A row of no text and no numbers, such as a rule of dashes, is as good as empty.
        said = (pc.is_valid(numbers[name]) if name in numbers else pc.not_equal(texts[name], "") for name in texts)
        table = table.filter(reduce(pc.or_, said))
    return _without_totals(table, file)


def _line_of_kept(kept: Column, line_of: LineOf, row: int) -> int:
    return line_of(pc.indices_nonzero(kept)[row].as_py())


def text_names(names: Sequence[str], file: TableFile) -> set[str]:
    """The columns that are text whatever they hold."""
    asked = {find_column(names, name, file.path) for name in file.text_columns}
    return asked | (set(WORD_COLUMNS) & set(names))


def find_column(names: Sequence[str], wanted: str, source: object) -> str:
    """The name that is `wanted` but for case and stray spaces."""
    for name in names:
        if name_key(name) == name_key(wanted):
            return name
    raise LexstoreError(f"{source} has no column {wanted!r}. {nearest(wanted, names)}")


def number_columns(texts: dict[str, Column], as_text: set[str], line_of: LineOf, file: TableFile) -> dict[str, Column]:
    """Those of the columns that hold numbers, as int64 or float64. Those in `as_text` are passed over."""
    texts = {name: column for name, column in texts.items() if name not in as_text}
    markers = pc.ascii_lower(pa.array([*MISSING, *map(str.strip, file.na_values)]))
    with ThreadPoolExecutor(pa.cpu_count()) as pool:
        by_column = pool.map(lambda name: _readings(name, texts[name], markers, line_of, file), texts)
        readings = dict(zip(texts, by_column, strict=True))
    shown = {mark for found in readings.values() if len(found) == 1 for mark in found}

    numbers = {}
    for name, found in readings.items():
        if len(found) < 2 or found["."].equals(found[","]):
            numbers.update((name, column) for column in found.values())
            continue
        # Every cell is like 1,234 or 1.234. The file's other columns may show what the mark means.
        row = pc.index(pc.not_equal(found["."], found[","]), True).as_py()
        cell = texts[name][row].as_py()
        marks = shown
        if "." in cell and file.separator != ";":  # a point is decimal unless something speaks against it
            marks = {".", ","} if shown == {","} else {"."}
        if len(marks) != 1:
            raise file.error(
                line_of(row),
                f"{cell} in column {name!r} may be {found['.'][row]} or {found[','][row]}. "
                "Give the decimal mark: --decimal . or --decimal ,",
            )
        numbers[name] = found[min(marks)]
    return numbers


def _readings(name: str, text: Column, markers: pa.Array, line_of: LineOf, file: TableFile) -> dict[str, Column]:
    """The column's numbers under each decimal mark that fits all its cells. Nothing, if it is text."""

    def present(cells: Column) -> Column:
        absent = pc.is_in(pc.ascii_lower(cells), markers)
        return pc.if_else(absent, None, cells) if pc.any(absent).as_py() else cells

    # A sample turns away most columns of words, and most wrong marks, at no cost.
    sample = present(text[:SAMPLE_ROWS]).drop_null()
    fits = {mark: pc.match_substring_regex(sample, pattern) for mark, pattern in NUMBER.items()}
    if len(sample) and not pc.any(pc.or_(*fits.values())).as_py():
        return {}
    cells = present(text)
    if cells.null_count == len(cells) or pc.any(pc.match_substring_regex(cells, CODE)).as_py():
        return {}

    marks = [file.decimal] if file.decimal else list(NUMBER)
    found = {
        mark: numbers
        for mark in marks
        if pc.all(fits[mark], min_count=0).as_py() and (numbers := _parsed(cells, mark)) is not None
    }
    if not found:
        _refuse_stray_text(name, cells, marks, line_of, file)
    return found


def _parsed(cells: Column, mark: str) -> Column | None:
    if mark == "." or pc.all(pc.ascii_is_decimal(cells)).as_py():
        with suppress(pa.ArrowInvalid):
            return _cast(cells)
    if not pc.all(pc.match_substring_regex(cells, NUMBER[mark])).as_py():
        return None
    cells = pc.replace_substring_regex(cells, f"[{OTHER_MARK[mark]}{THOUSANDS}]", "")
    return _cast(pc.replace_substring(pc.replace_substring(cells, mark, "."), "−", "-"))


def _cast(cells: Column) -> Column:
    floats = cells.cast(pa.float64())  # first, since the parser of integers also takes 0x1F
    if pc.all(pc.equal(floats, pc.floor(floats))).as_py():
        with suppress(pa.ArrowInvalid):
            return pc.ascii_ltrim(cells, "+").cast(pa.int64())
    return floats


def _refuse_stray_text(name: str, cells: Column, marks: list[str], line_of: LineOf, file: TableFile) -> None:
    """A slip among ratings must not turn them into text, which analyses would pass over."""
    fits = [pc.match_substring_regex(cells, NUMBER[mark]) for mark in marks]
    best = max(fits, key=lambda mask: pc.mean(mask).as_py())
    numbers = cells.filter(reduce(pc.or_, fits))
    share = len(numbers) / (len(cells) - cells.null_count)
    # Whole numbers mix with words in labels and item codes, so they need a larger majority.
    if share >= 0.9 or (share > 0.5 and pc.any(pc.match_substring_regex(numbers, "[.,]")).as_py()):
        row = pc.index(best, False).as_py()
        raise file.error(
            line_of(row),
            f"{cells[row].as_py()[:40]!r} does not fit among the numbers of column {name!r}. Correct it, "
            "name it in --na-values to make it NULL, or keep the column as text with "
            f"--text-columns {name!r}.",
        )


def _without_totals(table: pa.Table, file: TableFile) -> pa.Table:
    """Drop a last row that is called a total and holds the sum of a column above it."""
    if table.num_rows > 2 and any(column[-1].as_py() in TOTALS for column in table.columns):
        for column in table.columns:
            last = column[-1].as_py()
            if isinstance(last, int | float) and abs((pc.sum(column[:-1]).as_py() or 0) - last) < 1e-4 * last:
                log.warning("%s: the last row holds totals, and is left out.", file.path)
                return table[:-1]
    return table
