"""A file with a word on each line, cut into columns, a batch at a time."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from ...store.reporting import Advance
from .arrays import Indices, Mask, mask, pc
from .corpus_file import CONLLU, DOCUMENT_START, GLOBAL_COLUMNS, CorpusFile
from .files import text_blocks
from .sentences import MAX_SENTENCE_WORDS

BATCH_CHARS = 1 << 24  # DuckDB stores a large batch faster than several small ones
MAX_RECORD_CHARS = 200 * MAX_SENTENCE_WORDS

TO_LAST_EMPTY_LINE = re.compile(r".*\n[ \t]*\n", re.DOTALL)
# A comment even if it fits the columns. Without the space, `#a=b` and `#newdoc` are words.
NAMED_COMMENT = r"^#( +\w[\w. ]*=| +new(doc|par)\b|(sent_id|text|newdoc id) *=)"


@dataclass(frozen=True)
class Lines:
    """Some of a file's lines. A *record* is a run of lines between empty ones: a sentence, with its comments."""

    cells: dict[str, pa.Array]  # by column, each (lines,)
    numbers: Indices  # (lines,) their places in the file, from 1
    records: Indices  # (lines,) ascending; a record goes by the number of its first line

    def __getitem__(self, column: str) -> pa.Array:
        return self.cells[column]

    def where(self, wanted: Mask) -> "Lines":
        if wanted.all():
            return self
        cells = {column: values.filter(wanted) for column, values in self.cells.items()}
        return Lines(cells, self.numbers[wanted], self.records[wanted])


def rows_and_comments(file: CorpusFile, advance: Advance | None) -> Iterator[tuple[Lines, Lines]]:
    """Whole records: their rows in the file's columns, and their comments in the one column TEXT."""
    line = 1
    held = ""
    for block in text_blocks(file.path, advance, file.encoding):
        held += block
        if len(held) > BATCH_CHARS and (records := TO_LAST_EMPTY_LINE.match(held)):
            yield _split(records[0], line, file)
            line += records[0].count("\n")
            held = held[records.end() :]
        if len(held) > MAX_RECORD_CHARS:
            limit = f"no blank line within {MAX_RECORD_CHARS:,} characters, which is the limit."
            raise file.error(line, f"{limit} Put one after each sentence.")
    yield _split(held, line, file)


def _split(text: str, first_line: int, file: CorpusFile) -> tuple[Lines, Lines]:
    written = pc.split_pattern(pa.array([text]), "\n").values
    trimmed = pc.ascii_trim(written, " \t")
    numbers = np.arange(len(written)) + first_line
    is_empty = mask(pc.equal(trimmed, ""))
    records = np.maximum.accumulate(np.where(is_empty, numbers + 1, first_line))

    is_comment = mask(pc.starts_with(trimmed, "#"))
    if file.columns[0] != "ID":  # a word may start with # too
        fits = pc.equal(_cells(trimmed, file).value_lengths(), len(file.columns))
        is_comment &= ~mask(fits) | mask(pc.match_substring_regex(trimmed, NAMED_COMMENT))
    is_comment |= mask(pc.starts_with(trimmed, DOCUMENT_START))
    comments = Lines({"TEXT": trimmed}, numbers, records).where(is_comment)
    _check_declared_columns(comments, file)
    rows = Lines({"TEXT": written if file.has_tabs else trimmed}, numbers, records).where(~is_empty & ~is_comment)
    return _in_columns(rows, file), comments


def _cells(rows: pa.Array, file: CorpusFile) -> pa.ListArray:
    return pc.split_pattern(rows, "\t") if file.has_tabs else pc.ascii_split_whitespace(rows)


def _in_columns(rows: Lines, file: CorpusFile) -> Lines:
    """Empty cells after the last column, which a spreadsheet leaves, do not count."""
    cells, width = _cells(rows["TEXT"], file), len(file.columns)
    widths = cells.value_lengths().to_numpy()
    is_wrong = widths != width
    if is_wrong.any():
        filled_widths = _cells(pc.ascii_rtrim(rows["TEXT"], " \t"), file).value_lengths().to_numpy()
        is_wrong = (widths < width) | (filled_widths > width)
    if is_wrong.any():
        row = int(is_wrong.argmax())
        due = "CoNLL-U has 10 columns between tabs" if file.columns == CONLLU else f"{' '.join(file.columns)} are due"
        remedy = "Mend it or, if the file has other columns, name them with --columns."
        raise file.error(rows.numbers[row], f"{due}, and this line has {widths[row]}. {remedy}")
    firsts = cells.offsets.to_numpy()[:-1]
    columns = {name: pc.ascii_trim(cells.values.take(firsts + at), " ") for at, name in enumerate(file.columns)}
    return Lines(columns, rows.numbers, rows.records)


def _check_declared_columns(comments: Lines, file: CorpusFile) -> None:
    """Joining files may leave other columns declared further down."""
    declarations = comments.where(mask(pc.match_substring(comments["TEXT"], "global.columns")))
    for line, text in zip(declarations.numbers, declarations["TEXT"].to_pylist(), strict=True):
        declared = GLOBAL_COLUMNS.match(text)
        if declared and line > 1 and tuple(declared[1].upper().split()) != file.columns:
            raise file.error(line, "other columns begin here. Put each part in a file of its own.")
