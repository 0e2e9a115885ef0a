"""CSV and TSV: which separator and quoting a file has. Arrow parses it or, if its rows are uneven, Python's `csv`."""

import csv
import io
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import dropwhile, islice
from statistics import mode

import numpy as np
import pyarrow as pa
import pyarrow.csv as arrow_csv

from .arrays import as_one_cell, pc
from .cells import table_of_rows, typed_table
from .files import MAX_LINE_CHARS
from .layout import HEAD_ROWS, Row, find_header
from .table_file import TableFile

SEPARATORS = "\t;,|"  # in a tie, the earlier wins
NO_SEPARATOR = "\x1f"
HEAD_BYTES = 1 << 16
QUOTED_HEADER = re.compile(rb'\A"|\n"[^"\n]*"[\t;,|] ?"[^"\n]*"')  # at the top, or below a title
QUOTED_NAMES_BETWEEN_SPACES = re.compile(rb'"[^"\n]*"(?: "[^"\n]*")++\n')  # as R's write.table has them

# Kinds of cell, as patterns in which S stands for the separator.
UNQUOTED = r' *(?:[^" S\n][^S\n]*)?'
QUOTED = r' *"(?:[^"]|"")*" *'
QUOTED_ON_ONE_LINE = r' *"(?:[^"\n]|"")*" *'
TIGHTLY_QUOTED = r'"(?:[^"\n]|"")*"'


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
        skips_spaces = not self.file.untrimmed or f'{self.separator} "'.encode() in self.data
        lines = map(bytes.decode, io.BytesIO(self.data))
        reader = csv.reader(lines, delimiter=self.separator, quoting=quoting, skipinitialspace=skips_spaces)
        with suppress(csv.Error):  # a quote mark that never closes, which `_with_quoting` deals with
            for line, cells in enumerate(reader, 1):
                if self.file.wants(line) and "".join(cells).strip():
                    yield Row(line, cells)

    def head(self) -> list[Row]:
        return list(islice(self.rows(), HEAD_ROWS))

    def columns_below(self, header: Row) -> list[pa.ChunkedArray]:
        """With a cell for every line, also an empty one."""
        names = list(map(str, range(len(header.cells))))
        quote = '"' if self.quoting else False
        return arrow_csv.read_csv(
            pa.BufferReader(self.data),
            arrow_csv.ReadOptions(column_names=names, skip_rows=header.line, block_size=max(1 << 22, len(names) << 14)),
            arrow_csv.ParseOptions(delimiter=self.separator, quote_char=quote, ignore_empty_lines=False),
            arrow_csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string()), check_utf8=False),
        ).columns

    def has_only(self, quoted: str) -> bool:
        """Whether every cell is either unquoted or quoted in this way."""
        return pc.match_substring_regex(as_one_cell(self.data), self._cells(quoted) + "$")[0].as_py()

    def first_other(self, quoted: str) -> int:
        """The line of the first cell that is not."""
        rest = pc.replace_substring_regex(as_one_cell(self.data), self._cells(quoted), "", max_replacements=1)
        return self.data.count(b"\n", 0, -len(rest[0].as_py())) + 1

    def _cells(self, quoted: str) -> str:
        return rf"^(?:(?:{quoted}|{UNQUOTED})[S\n])*".replace("S", rf"\x{{{ord(self.separator):x}}}")


def read_delimited(data: bytes, file: TableFile) -> pa.Table:
    """The table in `data`, which is UTF-8 with `\\n` after every line."""
    csv.field_size_limit(max(csv.field_size_limit(), MAX_LINE_CHARS))
    text = _Text(data, file, file.separator or _separator(data, file), file.quoting is not False and b'"' in data)
    needs_care = text.quoting and not text.has_only(TIGHTLY_QUOTED)
    if needs_care:
        text = _with_quoting(text)
    header = find_header(text.head(), text.file, is_quoted=data.startswith(b'"'))
    file = replace(text.file, has_semicolons=text.separator == ";")
    if not (needs_care and text.quoting) and text.separator != " ":  # spaces come in runs
        with suppress(pa.ArrowInvalid):  # a row of another width
            columns = text.columns_below(header)
            return typed_table(header, columns, np.arange(len(columns[0])) + header.line + 1, file)
    return table_of_rows(text.rows(), header, file)


def _separator(data: bytes, file: TableFile) -> str:
    """The separator that cuts most of the first rows to one width. A table of one column has none."""
    if len(file.columns) == 1:
        return NO_SEPARATOR
    if QUOTED_NAMES_BETWEEN_SPACES.match(data):
        return " "
    votes: list[tuple[int, bool, str]] = []  # how many rows agree, whether the first does, and the separator
    for separator in (mark for mark in SEPARATORS if mark.encode() in data[: 1 << 24]):
        for quoting in True, False:
            widths = [len(row.cells) for row in _Text(data, file, separator, quoting).head()] or [1]
            usual = mode(widths)
            # Below a first line that it does not cut, a comma here and there is punctuation.
            cuts_most = usual > 1 and widths.count(usual) >= 0.7 * len(widths[widths.index(usual) :]) > 1
            if widths[0] > 1 or (cuts_most and not file.header_rows):
                votes.append((widths.count(usual) if usual > 1 else 1, widths[0] == usual, separator))
    if votes:
        return max(votes, key=lambda vote: vote[:2])[2]
    first, *below = _Text(data, file, " ", quoting=True).head() or [Row(1, [])]
    if first.filled > 1 and below and all(row.numbers and row.filled == below[0].filled for row in below):
        raise file.error(first.line, "spaces may part the columns. Give --separator space or, for one column, tab.")
    return NO_SEPARATOR


def _with_quoting(text: _Text) -> _Text:
    """Decide whether quote marks that do not simply enclose cells are text, as tools that never quote leave them."""
    if text.has_only(QUOTED_ON_ONE_LINE):
        return text
    literal = replace(text, quoting=False)
    unskipped = replace(literal, file=replace(text.file, skip_rows=frozenset()))  # the two ways number rows apart
    unpaired = not text.has_only(QUOTED)
    has_quoted_names = not text.file.columns and QUOTED_HEADER.search(text.data[:HEAD_BYTES])
    may_be_literal = not text.file.quoting and not has_quoted_names and _is_even(literal if unpaired else unskipped)
    if not unpaired and not may_be_literal:
        return replace(text, file=replace(text.file, unit="row"))
    # No real cell has line breaks and tabs in just the table's shape, or quote marks that stand alone at both ends.
    if may_be_literal and (unpaired or text.separator == "\t" or any('"' in row.cells for row in literal.rows())):
        return literal
    if not unpaired:
        cause = "a quote mark may open a cell of several lines, or be text. Give --quoting or --no-quoting."
        raise text.file.error(text.first_other(QUOTED_ON_ONE_LINE), cause)
    if has_quoted_names and b'\\"' in text.data:  # R's write.table puts a backslash before a quote mark
        return _with_quoting(replace(text, data=text.data.replace(b'\\"', b'""')))
    remedy = 'Enclose the cell in " and write each " inside it as "". If no cell is quoted, give --no-quoting.'
    raise text.file.error(text.first_other(QUOTED), f"the quote marks of a cell do not pair. {remedy}")


def _is_even(text: _Text) -> bool:
    """Whether all rows, below any titles, have the usual width."""
    width = mode([len(row.cells) for row in text.head() if len(row.cells) > 1] or [1])
    return all(row.fits(width) for row in dropwhile(lambda row: len(row.cells) != width, text.rows()))
