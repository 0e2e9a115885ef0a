"""CSV and TSV: which separator and quoting a file has. Arrow parses it."""

import re
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import product
from statistics import mode
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.csv as arrow_csv

from ...store.errors import LexstoreError
from .arrays import Indices, as_one_cell, pc
from .cells import typed_table
from .layout import HEAD_ROWS, Row, find_header
from .table_file import MAX_COLUMNS, TableFile

SEPARATORS = "\t;,|"
NO_SEPARATOR = "\x1f"
HEAD_BYTES = 1 << 16

# In these patterns <sep> stands for the separator.
CELL_START = r"(?:^|[<sep>\n]) *"
QUOTED_CELL = r'"(?:[^"]|"")*"'
IN_QUOTES_ON_ONE_LINE = r'(?:[^"\n]|"")*'
UNQUOTED_CELL = r' *(?:[^" <sep>\n][^<sep>\n]*)?'  # it may have a quote mark, but not at its start
PAIRED_CELLS = rf"^(?:(?:{QUOTED_CELL}|{UNQUOTED_CELL})[<sep>\n])*"
REGULAR_CELLS = rf'^(?:(?:"{IN_QUOTES_ON_ONE_LINE}"|[^"<sep>\n]*)[<sep>\n])*'
CUT_IN_LAST_CELL = rf'{PAIRED_CELLS} *"{IN_QUOTES_ON_ONE_LINE}\n$'
LINE_BREAK_IN_CELL = rf'{PAIRED_CELLS}"{IN_QUOTES_ON_ONE_LINE}\n'
TAB_IN_CELL = rf'{PAIRED_CELLS}"[^"]*\t'
MARK_IN_UNQUOTED_CELL = rf'{PAIRED_CELLS} *[^" <sep>\n][^<sep>\n]*"'
MARK_BESIDE_TEXT = r'"[^ <sep>\n]|[^ <sep>\n]"'
SPACES_ROUND_QUOTES = r'(?<![^<sep>\n]) *+("(?:[^"]++|"")*+")(?: +(?=[<sep>\n]))?'
QUOTED_NAMES = r'^"|^(?:.*\n){1,9}"[^"\n]*"<sep> ?"'  # at the top, or below a title
QUOTED_ROW_NAMES = r'^".*\n+"'
SURPLUS_SPACES = r"(?<![^ \n]) | ++$"
# R's write.table: quoted names between spaces, or one name above a quoted row name and its value.
WRITE_TABLE = re.compile(rb'"[^"\n]*"(?:(?: "[^"\n]*")++\n|\n"[^"\n]*" [^ ,;|])')


class _Parsed(NamedTuple):
    table: pa.Table  # the rows of the width that was asked for, and empty lines, all as text
    lines: Indices  # (rows,) their places in the file, from 1
    misfits: list[Any]  # the other rows, as Arrow's InvalidRow


@dataclass(frozen=True)
class _Text:
    """A file's UTF-8, and one way to cut it into cells."""

    data: bytes
    file: TableFile
    separator: str
    quoting: bool

    def parse(self, width: int, below: int = 0) -> _Parsed:
        names = list(map(str, range(width)))
        reading = arrow_csv.ReadOptions(column_names=names, skip_rows_after_names=below)
        reading.block_size = max(1 << 23, width << 14)
        parsing = arrow_csv.ParseOptions(delimiter=self.separator, quote_char=self.quoting and '"')
        parsing.ignore_empty_lines = False
        parsing.newlines_in_values = self.file.unit == "row"
        as_text = arrow_csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string()), check_utf8=False)
        with suppress(pa.ArrowInvalid):
            table = arrow_csv.read_csv(pa.BufferReader(self.data), reading, parsing, as_text)
            return _Parsed(table, np.arange(len(table)) + below + 1, [])
        # Arrow numbers its rows only on one thread, and in one block no row is too long.
        misfits = []
        reading.use_threads, reading.block_size = False, len(self.data)
        parsing.invalid_row_handler = lambda row: misfits.append(row) or "skip"
        table = arrow_csv.read_csv(pa.BufferReader(self.data), reading, parsing, as_text)
        lines = np.arange(len(table) + len(misfits)) + below + 1
        return _Parsed(table, np.setdiff1d(lines, [row.number for row in misfits], assume_unique=True), misfits)

    def head(self) -> list[Row]:
        """The first rows, of any width, that are neither empty nor left out by an option."""
        start = replace(self, data=_start(self.data, self.file))
        rows = []
        for width in {1, *(row.actual_columns for row in start.parse(1).misfits)}:
            if width > MAX_COLUMNS:
                raise self.file.too_wide()
            table, lines, _ = start.parse(width)
            cells = zip(*(column.to_pylist() for column in table.columns), strict=True)
            rows += map(Row, lines.tolist(), map(list, cells))
        return sorted(row for row in rows if self.file.wants(*row))[:HEAD_ROWS]

    def has(self, pattern: str) -> bool:
        return pc.match_substring_regex(as_one_cell(self.data), self.spelt_out(pattern))[0].as_py()

    def line_after(self, pattern: str) -> int:
        rest = pc.replace_substring_regex(as_one_cell(self.data), self.spelt_out(pattern), "", max_replacements=1)
        return self.data.count(b"\n", 0, -len(rest[0].as_py())) + 1

    def spelt_out(self, pattern: str) -> str:
        return pattern.replace("<sep>", rf"\x{ord(self.separator):02x}")


def read_delimited(data: bytes, file: TableFile) -> pa.Table:
    """The table in `data`, which is UTF-8 with `\\n` after every line."""
    if not data:
        raise file.empty()
    text = _Text(data, file, file.separator or _separator(data, file), file.quoting is not False and b'"' in data)
    if text.quoting and not text.has(REGULAR_CELLS + "$"):
        text = _with_quotes_settled(text)
    if text.separator == " ":
        kept = rf"(?<![^ \n]){QUOTED_CELL}" if text.quoting else "(?!)"
        text = replace(text, data=re.sub(rf"(?m)({kept})|{SURPLUS_SPACES}".encode(), rb"\1", text.data))
    head = text.head()
    row_names = file.row_names or _has_row_names(text, head)
    file = replace(text.file, has_semicolons=text.separator == ";", row_names=row_names)
    header = find_header(head, file)
    table, lines, misfits = text.parse(len(header.cells), header.line)
    if misfits := [row for row in misfits if row.number not in file.skip_rows]:
        mended = replace(text, data="".join(_mended(row, header, text) for row in misfits).encode())
        lines = np.append(lines, [row.number for row in misfits])
        table = pa.concat_tables([table, mended.parse(len(header.cells)).table]).take(np.argsort(lines))
        lines.sort()
    return typed_table(header, table.columns, lines, file)


def _mended(row: Any, header: Row, text: _Text) -> str:
    """A row's text at the header's width. Only empty cells beyond the last name may come or go."""
    parts, cells = row.text.split(text.separator), row.actual_columns
    while parts and parts[-1].strip() in ("", '""' if text.quoting else ""):
        parts.pop()
        cells -= 1
    if cells > len(header.cells) or (parts and "".join(header.cells[row.actual_columns :]).strip()):
        raise text.file.error(
            row.number,
            f"the table has {len(header.cells)} columns and this line has {row.actual_columns} cells. Give it one for "
            "each, with quotes round a cell that holds the separator, or name it in --skip-rows. If each line is one "
            "cell, such as a sentence, give --separator tab. If other rows are so too, give --separator or "
            "--header-row, or --row-names if the first column has no name.",
        )
    return text.separator.join(parts + [""] * (len(header.cells) - cells)) + "\n"


def _start(data: bytes, file: TableFile) -> bytes:
    """Enough whole lines to show the layout."""
    end = HEAD_BYTES
    for _ in range(min(max(file.header_rows, default=0) + len(file.skip_rows) + HEAD_ROWS, len(data))):
        end = data.find(b"\n", end) + 1 or len(data)
    return data[:end]


def _separator(data: bytes, file: TableFile) -> str:
    """The separator that cuts most of the first rows to one width. A table of one column has none."""
    if len(file.columns) == 1:
        return NO_SEPARATOR
    if WRITE_TABLE.match(data):
        return " "
    start = _start(data, file).decode()
    heads = [_first_lines(text, file) for text in (re.sub(QUOTED_CELL, "text", start), start)]  # quoted, or not
    votes: dict[tuple[float, bool], list[str]] = {}  # by the share of rows that agree, and whether the first does
    for separator, head in product(SEPARATORS, heads):
        counts = [line.count(separator) for _, line in head]
        usual = mode(counts)
        # Below a first line that it does not cut, a comma here and there is punctuation.
        cuts_most = usual and counts.count(usual) >= 0.7 * len(counts[counts.index(usual) :]) > 1
        if counts[0] or (cuts_most and not file.header_rows):
            share = (counts.count(usual) if usual else 1) / len(counts)
            votes.setdefault((share, counts[0] == usual), []).append(separator)
    if votes:
        best, *rivals = dict.fromkeys(votes[max(votes)])
        if rivals and not file.columns:
            raise LexstoreError(f"{file.path}: {best!r} or {rivals[0]!r} may part the columns. Give --separator.")
        return best
    first, *below = (Row(number, line.split()) for number, line in heads[0])
    like_columns = [row for row in below if row.values and row.filled - first.filled in (0, 1)]
    if first.filled > 1 and 2 * len(like_columns) > len(below):
        raise file.error(first.line, "spaces may part the columns. Give --separator space or, for one column, tab.")
    return NO_SEPARATOR


def _first_lines(text: str, file: TableFile) -> list[tuple[int, str]]:
    wanted = [(number, line) for number, line in enumerate(text.split("\n"), 1) if file.wants(number, [line])]
    return [(number, line) for number, line in wanted if not line.startswith("# ")][:HEAD_ROWS] or [(1, "")]


def _has_row_names(text: _Text, head: list[Row]) -> bool:
    """Whether R wrote the file with a first column that has no name. Only between spaces are words sure to be that."""
    rows = [row for row in head[1:] if len(row.cells) == len(head[0].cells) + 1]
    names = {row.cells[0] for row in rows if row.cells[0].isdecimal() or text.separator == " "}
    return len(names) == len(head) - 1 and any(row.cells[-1] for row in rows) and text.has(QUOTED_ROW_NAMES)


def _with_quotes_settled(text: _Text) -> _Text:
    """The one reading of the quote marks that fits the file: round cells, or as text."""
    file = text.file
    is_proved = file.quoting or _has_cell_that_needs_quotes(text)
    if not is_proved and not text.has(MARK_BESIDE_TEXT):  # each is a cell of its own, as in a table of tokens
        return replace(text, quoting=False)
    is_likely = is_proved or (not file.columns and text.has(QUOTED_NAMES))
    quoted = text
    if not text.has(PAIRED_CELLS + "$"):
        data = text.data.replace(b'\\"', b'""') if is_likely else text.data  # as R's write.table has it
        quoted = replace(text, data=re.sub(text.spelt_out(SPACES_ROUND_QUOTES).encode(), rb"\1", data))
    if not quoted.has(PAIRED_CELLS + "$"):
        if not is_likely and not quoted.has(CUT_IN_LAST_CELL):
            return replace(text, quoting=False)
        raise file.error(
            quoted.line_after(PAIRED_CELLS),
            "the quote marks of a cell do not pair. If the file was cut short, fetch it again. Otherwise enclose the "
            'cell in " and write each " inside it as "". If no cell is quoted, give --no-quoting.',
        )
    has_line_breaks = quoted.has(LINE_BREAK_IN_CELL)
    is_mixed = quoted.has(MARK_IN_UNQUOTED_CELL) and quoted.has(CELL_START + '"')
    is_doubtful = (is_mixed or _may_enclose_rows(quoted)) if has_line_breaks else (is_mixed and not is_likely)
    if is_doubtful and not is_proved:
        cause = "quote marks may enclose cells, or be text. Give --quoting or --no-quoting."
        raise file.error(quoted.line_after(REGULAR_CELLS), cause)
    return replace(quoted, file=replace(file, unit="row" if has_line_breaks else "line"))


def _has_cell_that_needs_quotes(text: _Text) -> bool:
    """One with `""` or the separator. A tab proves nothing: a quotation may start in one cell and end in the next."""
    special = '""' if text.separator == "\t" else '(?:""|<sep>)'
    return text.has(rf'{CELL_START}"[^"\n]*{special}{IN_QUOTES_ON_ONE_LINE}" *[<sep>\n]')


def _may_enclose_rows(text: _Text) -> bool:
    """Whether cells with line breaks may be rows in a quotation: they hold a tab, or most lines are a row wide."""
    if text.separator == "\t" and text.has(TAB_IN_CELL):
        return True
    lines = pc.split_pattern(as_one_cell(text.data), "\n").values
    marks, separators = (pc.count_substring(lines, each).to_numpy() for each in ('"', text.separator))
    ends_in_cell = np.cumsum(marks) % 2 == 1
    is_enclosed = ends_in_cell | np.roll(ends_in_cell, 1)
    usual = mode([count for count in separators[~is_enclosed][:HEAD_ROWS] if count] or [0])
    return bool(np.mean(separators[is_enclosed] == usual) > 0.5)
