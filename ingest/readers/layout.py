"""Which of a file's rows are the header, and what the columns are called."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate, pairwise, takewhile, zip_longest

from ...store.reporting import log
from .table_file import MAX_COLUMNS, TableFile, name_key

HEAD_ROWS = 60
NUMBER_LIKE = re.compile(r"\s*[-+−]?[.,]?\d[\d.,]*(e[-+]?\d+)?\s*", re.IGNORECASE)


@dataclass(frozen=True)
class Row:
    line: int  # from 1, counting empty rows too
    cells: list[str]

    @property
    def filled(self) -> int:
        return sum(1 for cell in self.cells if cell.strip())

    @property
    def numbers(self) -> list[str]:
        return [cell.strip() for cell in self.cells if NUMBER_LIKE.fullmatch(cell)]

    def fits(self, width: int) -> bool:
        """Whether it has this many cells, and beyond them only empty ones."""
        return len(self.cells) >= width and not "".join(self.cells[width:]).strip()


def find_header(head: list[Row], file: TableFile, is_quoted: bool = False) -> Row:
    """The names as written, and the line below which the data start. `head` has the first rows that are not empty."""
    if not head and not file.header_rows:
        raise file.empty()
    if any(len(row.cells) > MAX_COLUMNS for row in head):
        raise file.too_wide()
    count = len(file.header_rows) or 1
    if file.header_rows and tuple(row.line for row in head[:count]) != file.header_rows:
        raise file.error(file.header_rows[-1], "it holds no header. Correct --header-row.")
    if file.columns:
        has_header = file.header_rows or list(map(name_key, head[0].cells)) == list(map(name_key, file.columns))
        return Row(head[count - 1].line if has_header else 0, list(file.columns))
    if file.row_names or (is_quoted and _has_row_names(head)):
        return Row(head[count - 1].line, ["", *_joined(head[:count])])
    if file.header_rows:
        return Row(head[count - 1].line, _joined(head[:count]))
    header, *body = head[_title_count(head) :]
    _check_names(header, file)
    if len(body) > 1:
        _check_second_row(header, body[0], body[1], file)
    if header is not head[0]:
        log.info("%s: the header is on line %d, and the title above it is left out.", file.path, header.line)
    return header


def _has_row_names(head: list[Row]) -> bool:
    """Whether the rows start with distinct numbers for which the header has no name, as R writes them."""
    header, *body = head
    numbers = {row.cells[0] for row in body if row.cells[0].isdecimal() and len(row.cells) == len(header.cells) + 1}
    return len(numbers) == len(body) and any(row.cells[-1] for row in body)


def _title_count(head: list[Row]) -> int:
    """How many rows at the top can be no part of the table: comments, or lone cells above names and numbers.

    Those must be set apart by an empty line, or be too narrow for a header even of R's kind.
    """
    top = list(takewhile(lambda row: row.filled == 1 or row.cells[0] == "sep=", head))
    below = head[len(top) :]
    if not top or len(below) < 2 or below[0].numbers:
        return 0
    are_comments = all(row.cells[0].startswith(("#", "sep=")) for row in top)
    are_set_apart = below[0].line > top[-1].line + 1 or len(top[-1].cells) + 1 < len(below[0].cells)
    return len(top) if are_comments or (are_set_apart and below[1].numbers) else 0


def _check_names(header: Row, file: TableFile) -> None:
    """Refuse a header that may be data. Numbers that count up, such as years, are names."""
    numbers = header.numbers
    are_whole = len(numbers) > 2 and all(map(str.isdecimal, numbers))
    count_up = are_whole and all(a < b for a, b in pairwise(map(float, numbers)))
    if numbers and not count_up and "word" not in map(name_key, header.cells):
        remedy = f"Name the columns with --columns A,B, or give the header's line, as in --header-row {header.line}."
        raise file.error(header.line, f"{numbers[0]} looks like a value, not a column's name. {remedy}")


def _check_second_row(header: Row, second: Row, third: Row, file: TableFile) -> None:
    """Refuse a header that may be a title, or the upper half of the real one."""
    pairs = zip_longest(header.cells[1:], second.cells[1:], fillvalue="")
    fills_gaps = any(cell.strip() and not name.strip() for name, cell in pairs)
    is_set_apart = second.line > header.line + 1 and third.line == second.line + 1 and not file.skip_rows
    may_be_names = not second.numbers or not second.cells[0].strip()
    if may_be_names and (fills_gaps or is_set_apart):
        one, two = header.line, second.line
        choices = f"--header-row {one}, --header-row {two}, or for both --header-row {one},{two}"
        raise file.error(one, f"this may be a title or the header. Say which line has the names: {choices}.")


def _joined(rows: Sequence[Row]) -> list[str]:
    """`SIZE` above `M` gives `SIZE_M`. In an upper row, a name also stands for the empty cells to its right."""
    columns = zip_longest(*(map(str.strip, row.cells) for row in rows), fillvalue="")

    def carried(left: tuple[str, ...], column: tuple[str, ...]) -> tuple[str, ...]:
        first_named = next((level for level, name in enumerate(column) if name), 0)
        return left[:first_named] + column[first_named:]

    # A cell that is merged over both rows gives its name to each.
    return ["_".join(dict.fromkeys(filter(None, column))) for column in accumulate(columns, carried)]
