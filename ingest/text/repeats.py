"""Running text with a row for each reader would make a text that nobody read, so it is refused."""

import numpy as np
import pyarrow as pa

from ..readers.arrays import Indices, changes
from .table_rows import TableRows

MOST_REPEATS = 1 / 3  # of the rows; two readers give a half


def refuse_rows_for_each_reader(
    rows: TableRows, in_text: Indices, column: str, document: str | None, phrase: int, remedy: str
) -> None:
    """`column` has words or sentences, and `in_text` are the rows that each add one to the text.

    Readers take turns row by row, or their rows stand together. Then another column changes between them, and runs of
    `phrase` cells come again after it has. The files are compared too, since each may be a reader's.
    """
    if rows.may_repeat or len(in_text) <= phrase:
        return
    remedy += " If the text does repeat itself, give --all-rows."
    cells = _codes(rows.filled(column, "text"))[in_text]
    documents = np.zeros_like(cells) if document is None else _codes(rows.documents(document))[in_text]
    is_as_above = (np.diff(cells) == 0) & (np.diff(documents) == 0)
    if is_as_above.mean() > MOST_REPEATS and cells.max() > 1:
        row = int(in_text[is_as_above.argmax() + 1])
        raise rows.error(row, f"this row and many others repeat the one above. {remedy}")

    first_seen = _first_occurrences(cells, documents, phrase)
    for name, runs in _long_runs(rows.table, in_text, phrase):
        comes_again = runs[first_seen] < runs[: len(first_seen)]
        is_in_repeat = np.convolve(comes_again, np.ones(phrase)) > 0
        if is_in_repeat.mean() > MOST_REPEATS:
            cause = f"the text comes again after {name!r} has changed."
            other_cause = f"If each {name!r} is a text of its own, give --document {name!r}."
            raise rows.error(int(in_text[comes_again.argmax()]), f"{cause} {other_cause} {remedy}")


def _codes(values: pa.Array) -> Indices:
    """Equal values get one number, from 0."""
    return values.dictionary_encode().indices.to_numpy().astype(np.int64)


def _first_occurrences(cells: Indices, documents: Indices, phrase: int) -> Indices:
    """(cells - phrase + 1,) for the phrase that starts at each cell, where its document has it first."""
    count = len(cells) - phrase + 1
    phrases = documents[:count]
    for offset in range(phrase):
        phrases = _codes(pa.array(phrases * (cells.max() + 1) + cells[offset : offset + count]))
    return np.unique(phrases, return_index=True)[1][phrases]


def _long_runs(table: pa.Table, in_text: Indices, length: int) -> list[tuple[str, Indices]]:
    """The columns that keep a value for `length` rows on average, slowest first, each with the run of each row."""
    found = []
    for name, column in zip(table.column_names, table.columns, strict=True):
        if not pa.types.is_nested(column.type):
            starts_run = changes(column.take(in_text))
            if 1 < starts_run.sum() <= len(in_text) / length:
                found.append((name, np.cumsum(starts_run, dtype=np.int32)))
    return sorted(found, key=lambda each: each[1][-1])
