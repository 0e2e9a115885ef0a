"""`ingest table`: a user's own rows, beside the catalog's."""

import gc
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace as changed
from pathlib import Path
from typing import Any

import pyarrow as pa

from ...query.columns import GIVEN, step_aside, with_columns
from ...query.results import Result
from ...store.actions import recorded
from ...store.catalog import Store
from ...store.commit import check_new_name, committing
from ...store.errors import LexstoreError
from ...store.reporting import log
from ..readers.arrays import pc
from ..readers.files import Files, check_distinct, paths_of, source_names
from ..readers.sentences import Span
from ..readers.table_file import SEPARATOR_NAMES, TableFile, as_list, line_numbers
from ..readers.tables import read_frame, read_table, stacked
from .pointers import Repeatable, check_word_options, listed, pointers_of
from .table_corpus import TableCorpus
from .table_rows import TableRows
from .word_rows import WordRows

FRAME = "data frame"  # stands for its file's name
ROW_GROUP = 122_880  # DuckDB's
ID_COLUMNS = ("sentence_id", "token_id")


@contextmanager
def _collecting_no_garbage() -> Iterator[None]:
    """Sentences are millions of small objects with no cycles, and looking through them takes a fifth of the time."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


@recorded
@_collecting_no_garbage()
def ingest_table(
    store: Store,
    name: str,
    file: Files | Any,
    *,
    encoding: str | None = None,
    columns: Sequence[str] | str | None = None,
    sheet: str | int | None = None,
    separator: str | None = None,
    quoting: bool | None = None,
    header_row: Sequence[int] | int | str | None = None,
    skip_rows: Sequence[int] | int | str | None = None,
    all_rows: bool = False,
    row_names: bool = False,
    decimal: str | None = None,
    text_columns: Sequence[str] | str | None = None,
    na_values: Sequence[str] | str | None = None,
    sentence: Repeatable = None,
    target: Repeatable = None,
    position: Sequence[int | str] | int | str | None = None,
    span: Repeatable = None,
    word: str | None = None,
    document: str | None = None,
    replace: bool = False,
    drop_vectors: bool = False,
) -> Result:
    """Load a CSV, TSV, xlsx, Parquet or JSON Lines file, a list of such files, or a data frame as the table `name`.

    These settle what a file leaves open. A list may be given as `"a,b"`, and lines count from 1.

    - `encoding` is that of text which is not UTF-8. `sheet` is a name, or a number from 1.
    - `columns` names the columns of a file with no header. `header_row` is the header's line, or its lines.
    - `skip_rows` are lines to leave out. `all_rows` keeps a row that repeats the header or is called a total, and
      running text that repeats itself.
    - `row_names` says that the header has no name for the first column.
    - `separator` is one character, `tab` or `space`. `quoting` says whether quote marks enclose cells.
    - `decimal` is `.` or `,`. `text_columns` stay text. `na_values` also mark a missing number.

    `sentence` names a column from which to make a corpus, also called `name`, and adds `sentence_id`.
    `target` (a column of words or phrases), `position` (a number from 1, or a column) or `span` (a column
    of `START:END`) adds `token_id`. With `sentence=["a", "b"]` the ids are `a_token_id`, `b_token_id` and so on.

    `word` names a column of running text with a word in each row, and adds both ids. `document` names the column
    that tells its texts apart. With `position`, rows of the same document and position are one word.

    `drop_vectors` lets `replace` remove sentences that were encoded.
    """
    check_new_name(None, "table", name, replace)
    check_word_options(word, document, sentence, target, position, span)
    pointers = pointers_of(sentence, target, position, span) if word is None else []
    texts = [*listed(word), *(column for each in pointers for column in each.text_columns)]
    options = TableFile(
        Path(FRAME),
        encoding=encoding,
        columns=as_list(columns),
        sheet=None if sheet is None else str(sheet),
        separator=SEPARATOR_NAMES.get(separator or "", separator),
        quoting=quoting,
        header_rows=line_numbers(header_row, "--header-row"),
        skip_rows=frozenset(line_numbers(skip_rows, "--skip-rows")),
        all_rows=all_rows,
        row_names=row_names,
        decimal=decimal,
        text_columns=[*as_list(text_columns), *texts],
        na_values=as_list(na_values),
        untrimmed=[each.sentence for each in pointers if each.span],
        document=document,
    )
    parts = _read(file, options)
    source = next(iter(parts))
    table = stacked(parts, options) if len(parts) > 1 else parts[source]
    if not table.num_rows:
        raise LexstoreError(f"{source} has a header and no rows. If that line is data, give --columns.")

    rows = TableRows(table, {source: len(part) for source, part in parts.items()}, all_rows)
    words = corpus = None
    places = {}
    if word is not None:
        words = WordRows(rows, word, document, next(map(str, listed(position)), None))
    elif pointers:
        has_targets = bool(target or listed(position) or span)
        corpus = TableCorpus(rows, [each.sentence for each in pointers], document, has_targets)
        places = {each.sentence: each.locate(corpus, rows) for each in pointers}
    if document is not None and document.lower() not in map(str.lower, as_list(text_columns)):
        table = _with_numbers_in(table, rows.own_name(document))
    with committing(store) as commit:
        if check_new_name(commit, "table", name, replace):
            commit.drop_relation(name)  # so that it no longer holds on to the old corpus's tokens
        if words:
            table = _with_ids(table, words.add_to(commit, name, replace=replace, drop_vectors=drop_vectors))
        if corpus:
            corpus.add_to(commit, name, replace=replace, drop_vectors=drop_vectors)
            table = _with_ids(table, _ids_in(corpus, rows, places))
        commit.put_table(name, _in_row_groups(table), replace=False, foreign=True)
    return Result.of([{"table": name, "rows": table.num_rows, "columns": table.column_names}])


def _with_numbers_in(table: pa.Table, column: str) -> pa.Table:
    """Documents are read as text, so that 1.10 is not 1.1. Plain whole numbers lose nothing as numbers."""
    cells = table[column]
    if cells.type != pa.string() or not pc.all(pc.match_substring_regex(cells, r"^(0|[1-9]\d{0,17})$")).as_py():
        return table
    return table.set_column(table.column_names.index(column), column, cells.cast(pa.int64()))


def _in_row_groups(table: pa.Table) -> pa.Table:
    """DuckDB compresses chunks of any other size twice: as they come, and again when it has joined them."""
    return pa.Table.from_batches(table.combine_chunks().to_batches(ROW_GROUP))


def _read(file: Files | Any, options: TableFile) -> dict[str, pa.Table]:
    """Each file's table, by the file's name."""
    files: list[Any] = list(file) if isinstance(file, list | tuple | Iterator) else [file]
    if not files or not all(isinstance(each, str | os.PathLike) for each in files):
        if isinstance(file, list | tuple | Iterator):
            raise LexstoreError(
                "a list must hold the paths of files. Make one data frame of records or frames first, "
                "with pandas.DataFrame(records) or pandas.concat(frames)."
            )
        return {FRAME: read_frame(file, options)}
    paths = paths_of(files)
    check_distinct(paths)
    sources = source_names(paths)
    return {source: read_table(changed(options, path=path)) for source, path in zip(sources, paths, strict=True)}


def _ids_in(corpus: TableCorpus, rows: TableRows, places: dict[str, list[Span] | None]) -> dict[str, pa.Array]:
    ids = {}
    for column, found in places.items():
        prefix = f"{rows.own_name(column)}_" if len(places) > 1 else ""
        ids[f"{prefix}sentence_id"] = corpus.sentence_ids(column)
        if found is not None:
            ids[f"{prefix}token_id"] = corpus.token_ids(column, found)
    return ids


def _with_ids(table: pa.Table, ids: dict[str, pa.Array]) -> pa.Table:
    """Add the store's ids. A file's own `token_id` steps aside, or it would be taken for one of them."""
    with_ids = with_columns(step_aside(table, ID_COLUMNS, GIVEN), ids, GIVEN)
    for old, new in zip(table.column_names, with_ids.column_names, strict=False):
        if old != new:
            log.warning("The file's own column %s is now called %s.", old, new)
    return with_ids
