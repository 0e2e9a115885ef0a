"""CSV and TSV: which separator and quoting a file has. Arrow parses it or, if its rows are uneven, Python's `csv`."""

import csv
import io
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import dropwhile, islice, product
from statistics import mode

import numpy as np
import pyarrow as pa
import pyarrow.csv as arrow_csv

from ...store.errors import LexstoreError
from .arrays import as_one_cell, pc
from .cells import table_of_rows, typed_table
from .layout import HEAD_ROWS, Row, find_header
from .table_file import MAX_TABLE_BYTES, TableFile

SEPARATORS = "\t;,|"
NO_SEPARATOR = "\x1f"

# In these patterns <sep> stands for the separator.
QUOTED_CELL = r'"(?:[^"]|"")*"'
QUOTED_CELL_OF_ONE_LINE = r'"(?:[^"\n]|"")*"'
UNQUOTED_CELL = r' *(?:[^" <sep>\n][^<sep>\n]*)?'  # it may have a quote mark, but not at its start
PAIRED_CELLS = rf"^(?:(?:{QUOTED_CELL}|{UNQUOTED_CELL})[<sep>\n])*"
REGULAR_FILE = rf'^(?:(?:{QUOTED_CELL_OF_ONE_LINE}|[^"<sep>\n]*)[<sep>\n])*$'
SPACES_ROUND_QUOTES = r'(?<![^<sep>\n]) *+("(?:[^"]++|"")*+")(?: +(?=[<sep>\n]))?'
OPENING_QUOTE = r'(?:^|[<sep>\n]) *"'
QUOTED_NAMES = r'^"|^(?:.*\n){1,9}"[^"\n]*"<sep> ?"'  # at the top, or below a title
QUOTED_ROW_NAMES = r'^".*\n+"'
# R's write.table: quoted names between spaces, or one name above a quoted row name and its value.
WRITE_TABLE = re.compile(rb'"[^"\n]*"(?:(?: "[^"\n]*")++\n|\n"[^"\n]*" [^ ,;|])')


@dataclass(frozen=True)
class _Text:
    """A file's UTF-8, and one way to cut it into cells."""

    data: bytes
    file: TableFile
    separator: str
    quoting: bool

    def rows(self) -> Iterator[Row]:
        """The rows that are neither empty nor left out by an option."""
        quoting = csv.QUOTE_MINIMAL if self.quoting else csv.QUOTE_NONE
        skips_spaces = self.separator == " " or not self.file.untrimmed
        lines = map(bytes.decode, io.BytesIO(self.data))
        rows = csv.reader(lines, delimiter=self.separator, quoting=quoting, skipinitialspace=skips_spaces)
        return (Row(n, cells) for n, cells in enumerate(rows, 1) if self.file.wants(n) and "".join(cells).strip())

    def head(self) -> list[Row]:
        return list(islice(self.rows(), HEAD_ROWS))

    def is_even(self) -> bool:
        """Whether all rows, below any titles, have the usual width."""
        width = mode([len(row.cells) for row in self.head() if len(row.cells) > 1] or [1])
        return all(row.fits(width) for row in dropwhile(lambda row: len(row.cells) != width, self.rows()))

    def has(self, pattern: str) -> bool:
        return pc.match_substring_regex(as_one_cell(self.data), self.spelt_out(pattern))[0].as_py()

    def line_after(self, pattern: str) -> int:
        rest = pc.replace_substring_regex(as_one_cell(self.data), self.spelt_out(pattern), "", max_replacements=1)
        return self.data.count(b"\n", 0, -len(rest[0].as_py())) + 1

    def spelt_out(self, pattern: str) -> str:
        return pattern.replace("<sep>", rf"\x{ord(self.separator):02x}")


def read_delimited(data: bytes, file: TableFile) -> pa.Table:
    """The table in `data`, which is UTF-8 with `\\n` after every line."""
    csv.field_size_limit(MAX_TABLE_BYTES)
    text = _Text(data, file, file.separator or _separator(data, file), file.quoting is not False and b'"' in data)
    if text.quoting:
        text = _with_quotes_settled(text)
    head = text.head()
    row_names = file.row_names or _has_row_names(text, head)
    file = replace(text.file, has_semicolons=text.separator == ";", row_names=row_names)
    header = find_header(head, file)
    suits_arrow = file.unit == "line" and text.separator != " "  # spaces come in runs
    if suits_arrow and (columns := _even_columns(text, header)):
        return typed_table(header, columns, np.arange(len(columns[0])) + header.line + 1, file)
    return table_of_rows(text.rows(), header, file)


def _even_columns(text: _Text, header: Row) -> list[pa.ChunkedArray] | None:
    """A cell for every line below the header, also an empty one. None if a row has another width."""
    names = list(map(str, range(len(header.cells))))
    try:
        return arrow_csv.read_csv(
            pa.BufferReader(text.data),
            arrow_csv.ReadOptions(column_names=names, skip_rows=header.line, block_size=max(1 << 22, len(names) << 14)),
            arrow_csv.ParseOptions(delimiter=text.separator, quote_char=text.quoting and '"', ignore_empty_lines=False),
            arrow_csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string()), check_utf8=False),
        ).columns
    except pa.ArrowInvalid:
        return None


def _separator(data: bytes, file: TableFile) -> str:
    """The separator that cuts most of the first rows to one width. A table of one column has none."""
    if len(file.columns) == 1:
        return NO_SEPARATOR
    if WRITE_TABLE.match(data):
        return " "
    votes: dict[tuple[int, bool], list[str]] = {}  # by how many rows agree, and whether the first does
    for separator, quoting in product(SEPARATORS, (True, False)):
        widths = [len(row.cells) for row in _Text(data, file, separator, quoting).head()] or [1]
        usual = mode(widths)
        # Below a first line that it does not cut, a comma here and there is punctuation.
        cuts_most = usual > 1 and widths.count(usual) >= 0.7 * len(widths[widths.index(usual) :]) > 1
        if widths[0] > 1 or (cuts_most and not file.header_rows):
            votes.setdefault((widths.count(usual) if usual > 1 else 1, widths[0] == usual), []).append(separator)
    if votes:
        best, *rivals = dict.fromkeys(votes[max(votes)])
        if rivals and not file.columns:
            raise LexstoreError(f"{file.path}: {best!r} or {rivals[0]!r} may part the columns. Give --separator.")
        return best
    first, *below = _Text(data, file, " ", quoting=True).head() or [Row(1, [])]
    like_columns = [row for row in below if row.values and row.filled - first.filled in (0, 1)]
    if first.filled > 1 and 2 * len(like_columns) > len(below):
        raise file.error(first.line, "spaces may part the columns. Give --separator space or, for one column, tab.")
    return NO_SEPARATOR


def _has_row_names(text: _Text, head: list[Row]) -> bool:
    """Whether R wrote the file with a first column that has no name. Only between spaces are words sure to be that."""
    rows = [row for row in head[1:] if len(row.cells) == len(head[0].cells) + 1]
    names = {row.cells[0] for row in rows if row.cells[0].isdecimal() or text.separator == " "}
    return text.has(QUOTED_ROW_NAMES) and len(names) == len(head) - 1 and any(row.cells[-1] for row in rows)


def _with_quotes_settled(text: _Text) -> _Text:
    """The one reading of the quote marks that fits the file: round cells, or as text."""
    file = text.file
    literal = replace(text, quoting=False)
    if text.has(REGULAR_FILE):
        return text
    if not text.has(OPENING_QUOTE):
        return literal
    quoted = replace(text, data=re.sub(text.spelt_out(SPACES_ROUND_QUOTES).encode(), rb"\1", text.data))
    if quoted.has(REGULAR_FILE):
        return quoted
    is_quoted = file.quoting or (not file.columns and text.has(QUOTED_NAMES))
    if quoted.has(PAIRED_CELLS + "$"):
        # The two readings number the rows differently, so no row is skipped in judging them.
        if is_quoted or not replace(literal, file=replace(file, skip_rows=frozenset())).is_even():
            return replace(quoted, file=replace(file, unit="row"))
        if not text.has(OPENING_QUOTE + r"[^<sep>\n]"):  # each stands alone, as in a table of tokens
            return literal
        cause = "quote marks may enclose cells, or be text. Give --quoting or --no-quoting."
        raise file.error(text.line_after(rf"(?s)^.*?{OPENING_QUOTE}"), cause)
    if not is_quoted and literal.is_even():
        return literal
    if is_quoted and b'\\"' in text.data:  # R's write.table puts a backslash before a quote mark
        return _with_quotes_settled(replace(text, data=text.data.replace(b'\\"', b'""')))
    remedy = 'Enclose the cell in " and write each " inside it as "". If no cell is quoted, give --no-quoting.'
    raise file.error(quoted.line_after(PAIRED_CELLS), f"the quote marks of a cell do not pair. {remedy}")
