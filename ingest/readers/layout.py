"""Which of a file's rows are the header, and what the columns are called."""

import re
from collections.abc import Sequence
from itertools import accumulate, dropwhile, pairwise, zip_longest
from typing import NamedTuple

from ...store.reporting import log
from .table_file import MISSING, TableFile, name_key

HEAD_ROWS = 60
NUMBER_LIKE = re.compile(r"\s*[-+−]?[.,]?\d[\d.,]*(e[-+]?\d+)?\s*", re.IGNORECASE)
USUAL_NAMES = {"word", "words", "lemma", "token", "form", "sentence", "text", "item", "stimulus", "label", "id"}
QUALTRICS_CELL = '{"ImportId":'


class Row(NamedTuple):
    line: int  # from 1, counting empty rows too
    cells: list[str]

    @property
    def filled(self) -> int:
        return sum(1 for cell in self.cells if cell.strip())

    @property
    def values(self) -> list[str]:
        """The cells that hold a number, or mark a missing one."""
        cells = filter(None, map(str.strip, self.cells))
        return [cell for cell in cells if NUMBER_LIKE.fullmatch(cell) or cell.lower() in MISSING]

    @property
    def may_be_comment(self) -> bool:
        """`#` and `#id` before other names are names."""
        first = self.cells[0].strip()
        return first.startswith("sep=") or (first.startswith("#") and (" " in first or self.filled == 1))


def find_header(head: list[Row], file: TableFile) -> Row:
    """The names as written, and the line below which the data start. `head` has the first rows that are not empty."""
    if not head and not file.header_rows:
        raise file.empty()
    if import_ids := next((row.line for row in head if row.cells[0].startswith(QUALTRICS_CELL)), None):
        lines = f"{import_ids - 1},{import_ids}"
        raise file.error(
            import_ids, f"Qualtrics puts its questions and ids above the answers. Give --skip-rows {lines}."
        )
    count = len(file.header_rows) or 1
    if file.header_rows and tuple(row.line for row in head[:count]) != file.header_rows:
        raise file.error(file.header_rows[-1], "it holds no header. Correct --header-row.")
    if file.columns:
        has_header = file.header_rows or list(map(name_key, head[0].cells)) == list(map(name_key, file.columns))
        return Row(head[count - 1].line if has_header else 0, list(file.columns))
    if file.header_rows or file.row_names:
        names = _joined(head[:count])
        return Row(head[count - 1].line, ["", *names] if file.row_names else names)
    header, *body = _below_title(_below_comments(head))
    if not _are_names(header):
        remedy = f"Name the columns with --columns A,B, or give the header's line, as in --header-row {header.line}."
        raise file.error(header.line, f"{header.values[0]} looks like a value, not a column's name. {remedy}")
    if body and _may_be_above_header(header, body, file):
        one, two = header.line, body[0].line
        choices = f"--header-row {one}, --header-row {two}, or for both --header-row {one},{two}"
        raise file.error(one, f"this may be a title or the header. Say which line has the names: {choices}.")
    if header is not head[0]:
        log.info("%s: the header is on line %d, and the title above it is left out.", file.path, header.line)
    return header


def _below_comments(head: list[Row]) -> list[Row]:
    """Without the comments at the top, as far as they do not have the table's shape."""
    first = next((row for row in head if not row.may_be_comment), head[0])

    def is_comment(row: Row) -> bool:
        return row.may_be_comment and (len(row.cells) != len(first.cells) or row.filled == 1 < first.filled)

    return list(dropwhile(is_comment, head))


def _below_title(head: list[Row]) -> list[Row]:
    """Without lone cells above names and numbers, if they are set apart or too narrow for a header even of R's kind."""
    below = list(dropwhile(lambda row: row.filled == 1, head))
    if not 2 <= len(below) < len(head) or not _are_names(below[0]) or not below[1].values:
        return head
    title = head[-len(below) - 1]
    return below if below[0].line > title.line + 1 or len(title.cells) + 1 < len(below[0].cells) else head


def _are_names(row: Row) -> bool:
    """Numbers are names only as pandas' 0, 1, 2, or in equal steps beside `word` or an empty corner, as years are."""
    values = row.values
    if not values or row.cells in (["", "0"], ["", "0", "1"]):
        return True
    if len(values) < 3 or not all(map(str.isdecimal, values)):
        return False
    steps = {right - left for left, right in pairwise(map(float, values))}
    has_corner = name_key(row.cells[0]) in ("word", "")
    return len(steps) == 1 and min(steps) > 0 and (has_corner or values[:2] == ["0", "1"])


def _may_be_above_header(first: Row, body: list[Row], file: TableFile) -> bool:
    """Whether the first row may be a comment, a title, or the upper half of the names."""
    second = body[0]
    pairs = zip(first.cells[1:], second.cells[1:], strict=False)
    has_gaps = any(cell.strip() and not name.strip() for name, cell in pairs)
    is_set_apart = len(body) > 1 and first.line + 1 < second.line == body[1].line - 1 and not file.skip_rows
    # A value such as `word` beside `nonword` comes again further down.
    names_below = set() if _usual_names([first]) else _usual_names([second])
    has_better_names = bool(names_below and names_below - _usual_names(body[1:]))
    return first.may_be_comment or has_gaps or has_better_names or (is_set_apart and _are_names(second))


def _usual_names(rows: list[Row]) -> set[str]:
    return USUAL_NAMES.intersection(cell.strip().lower() for row in rows for cell in row.cells)


def _joined(rows: Sequence[Row]) -> list[str]:
    """`SIZE` above `M` gives `SIZE_M`. In an upper row, a name also stands for the empty cells to its right."""
    columns = zip_longest(*(map(str.strip, row.cells) for row in rows), fillvalue="")

    def carried(left: tuple[str, ...], column: tuple[str, ...]) -> tuple[str, ...]:
        first_named = next((level for level, name in enumerate(column) if name), 0)
        return left[:first_named] + column[first_named:]

    # A cell that is merged over both rows gives its name to each.
    return ["_".join(dict.fromkeys(filter(None, column))) for column in accumulate(columns, carried)]
