"""CSV and TSV. Arrow reads a regular file; Python's reader takes the rest, and knows the line numbers."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import islice

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv as arrow_csv

from .cells import typed_table
from .files import MAX_LINE_CHARS
from .layout import HEAD_ROWS, MAX_COLUMNS, Row, TableFile, filled, find_header, text_columns

SEPARATORS = "\t;,|"  # the rarer in running text, the earlier, but for the bar, which cells hold too
NO_SEPARATOR = "\x1f"


@dataclass(frozen=True)
class _Text:
    """A file's UTF-8, and one way to cut it into cells."""

    data: bytes
    file: TableFile
    separator: str
    quoted: bool

    def rows(self, after: int = 0) -> Iterator[Row]:
        """The rows below line `after` that are not empty."""
        quoting = csv.QUOTE_MINIMAL if self.quoted else csv.QUOTE_NONE
        reader = csv.reader(self._lines(after), delimiter=self.separator, quoting=quoting, skipinitialspace=True)
        line = after + 1
        try:
            for cells in reader:
                if "".join(cells).strip():
                    yield line, cells
                line = after + reader.line_num + 1
        except csv.Error:
            raise self.file.error(line, "a quote mark opens a cell and none closes it. Add one.") from None

    def head(self) -> list[Row]:
        return list(islice(self.rows((self.file.header_row or 1) - 1), HEAD_ROWS))

    def _lines(self, after: int) -> Iterator[str]:
        for number, line in enumerate(islice(map(bytes.decode, io.BytesIO(self.data)), after, None), after + 1):
            if len(line) > MAX_COLUMNS and line.count(self.separator) >= MAX_COLUMNS:
                raise self.file.error(number, f"over the limit of {MAX_COLUMNS:,} columns. Keep fewer.")
            yield line

    def matches(self, cell: str) -> bool:
        """Whether the whole text is cells of this pattern, in which S stands for the separator."""
        pattern = rf"^(?:(?:{cell})[S\n])*$".replace("S", rf"\x{{{ord(self.separator):x}}}")
        ends = pa.array([0, len(self.data)], pa.int64()).buffers()[1]
        whole = pa.Array.from_buffers(pa.large_binary(), 1, [None, ends, pa.py_buffer(self.data)])  # no copy
        return pc.call_function("match_substring_regex", [whole], pc.MatchSubstringOptions(pattern))[0].as_py()


def read_delimited(data: bytes, file: TableFile) -> pa.Table:
    """The table in `data`, which is UTF-8 with `\\n` after every line."""
    csv.field_size_limit(max(csv.field_size_limit(), MAX_LINE_CHARS))
    text = _Text(data, file, file.separator or _separator(data, file), quoted=True)
    plainly_quoted = b'"' not in data or text.matches(r'"(?:[^"\n]|"")*"| *(?:[^" S\n][^S\n]*)?')
    if not plainly_quoted:
        text = _settle_quotes(text)

    line, names = find_header(text.head(), file)
    regular = (plainly_quoted or not text.quoted) and text.separator != " "  # spaces come in runs
    cells = _regular_columns(text, line, len(names)) if regular else None
    cells = cells or text_columns(_even_rows(text, line, names), len(names))

    def line_of(row: int) -> int:
        return next(islice(text.rows(line), row, None))[0]

    return typed_table(names, cells, line_of, replace(file, separator=text.separator))


def _separator(data: bytes, file: TableFile) -> str:
    """The separator that cuts most of the first rows to one width. A table of one column has none."""
    votes = {NO_SEPARATOR: 0}
    for separator in (mark for mark in SEPARATORS if mark.encode() in data):
        for quoted in (True, False):
            widths = [len(cells) for _, cells in _Text(data, file, separator, quoted).head()] or [1]
            width, count = Counter(widths).most_common(1)[0]
            # Below a first line that it does not cut, a comma here and there is punctuation.
            below_title = width > 1 and count >= 0.7 * (len(widths) - widths.index(width)) > 1
            if len(file.columns) != 1 and (widths[0] > 1 or (below_title and not file.header_row)):
                votes[separator] = max(votes.get(separator, 0), count if width > 1 else 1)
    return max(votes, key=votes.__getitem__)


def _settle_quotes(text: _Text) -> _Text:
    """Decide whether quote marks that do not simply enclose cells are part of the text."""
    sound = text.matches(r' *"(?:[^"]|"")*" *| *(?:[^" S\n][^S\n]*)?')
    if sound and text.matches(r' *"(?:[^"\n]|"")*" *| *(?:[^" S\n][^S\n]*)?'):
        return text

    # Cells run over line ends, or quotes do not pair. Tools that never quote write such files.
    literal = replace(text, quoted=False)
    if text.separator == NO_SEPARATOR:
        return text if sound and b'\n"\n' not in b"\n" + text.data else literal
    line, names = find_header(literal.head(), text.file)
    if all(len(cells) == len(names) for _, cells in literal.rows(line)) and (sound or '"' not in "".join(names)):
        return literal
    if sound:
        return text
    if text.separator == "\t":
        return literal
    end = re.escape(text.separator.encode()) + rb"\n"
    good = re.match(rb'(?:(?: *+"(?:[^"]++|"")*+" *+| *+(?!")[^%s]*+)[%s])*+' % (end, end), text.data)
    raise text.file.error(
        text.data.count(b"\n", 0, good.end() if good else 0) + 1,
        'the quote marks of a cell do not pair. Enclose the cell in " and write each " inside it as "".',
    )


def _regular_columns(text: _Text, after: int, width: int) -> list[pa.ChunkedArray] | None:
    """The cells below line `after`, if every line has `width` of them."""
    names = [str(index) for index in range(width)]
    with suppress(pa.ArrowInvalid):
        return arrow_csv.read_csv(
            pa.BufferReader(text.data),
            arrow_csv.ReadOptions(column_names=names, skip_rows=after, block_size=max(1 << 22, width << 15)),
            arrow_csv.ParseOptions(delimiter=text.separator, quote_char='"' if text.quoted else False),
            arrow_csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string()), check_utf8=False),
        ).columns
    return None


def _even_rows(text: _Text, after: int, names: list[str]) -> Iterator[list[str]]:
    """Rows as wide as the header. Empty cells at the end of either do not count."""
    width = len(names)
    named = max(index for index, name in enumerate(names, 1) if name.strip())
    for line, cells in text.rows(after):
        if len(cells) != width:
            if len(cells) < named or filled(cells[width:]):
                raise text.file.error(
                    line,
                    f"the table has {named} columns and this line has {len(cells)} cells. Give it one "
                    "for each, and put quotes round a cell that holds the separator. If the separator or the "
                    "header was mistaken, give --separator or --header-row.",
                )
            cells = (cells + [""] * width)[:width]
        yield cells
