"""`ingest table` and `ingest view`: a user's own rows, beside the catalog's."""

from collections.abc import Sequence
from pathlib import Path

import pyarrow as pa

from ...query.results import Result
from ...query.statements import checked
from ...store.catalog import Store, identifier
from ...store.commit import claim, committing
from ...store.errors import LexstoreError
from ...store.reporting import log
from ..readers.cells import find_column
from ..readers.tables import as_list, read_table
from .targets import Positions, SentenceRows


def ingest_table(
    store: Store,
    name: str,
    file: Path | str,
    *,
    columns: Sequence[str] | str | None = None,
    sheet: str | int | None = None,
    sentence: str | None = None,
    target: str | None = None,
    position: int | str | None = None,
    separator: str | None = None,
    header_row: int | None = None,
    decimal: str | None = None,
    text_columns: Sequence[str] | str | None = None,
    na_values: Sequence[str] | str | None = None,
    replace: bool = False,
    drop_vectors: bool = False,
) -> Result:
    """Load a CSV, TSV, xlsx, Parquet or JSON Lines file as the table `name`.

    `sentence` names a column from which to make a corpus, also called `name`, and adds `sentence_id`.
    `target` (a column of words or phrases) or `position` (a number from 1, or a column) adds `token_id`.
    `drop_vectors` lets `replace` remove sentences that were encoded. `read_table` explains the rest.
    """
    if target is not None and position is not None:
        raise LexstoreError("--target and --position both choose the word. Give one of them.")
    if sentence is None and (target is not None or position is not None):
        raise LexstoreError("--target and --position choose a word in a sentence. Add --sentence COL.")
    claim(None, "table", name, replace)
    file = Path(file)
    table = read_table(
        file,
        columns=columns,
        sheet=sheet,
        separator=separator,
        header_row=header_row,
        decimal=decimal,
        text_columns=[*as_list(text_columns), *filter(None, (sentence, target))],
        na_values=na_values,
    )
    if not table.num_rows:
        raise LexstoreError(f"{file} has a header and no rows. If that line is data, give --columns.")

    rows, targets = None, {}
    if sentence is not None:
        rows = SentenceRows({file.name: _texts(table, sentence, file)})
        if target is not None:
            targets["token_id"] = rows.find(_texts(table, target, file))
        elif position is not None:
            targets["token_id"] = _stated_positions(rows, table, position, file)

    with committing(store) as commit:
        if claim(commit, "table", name, replace):
            commit.drop_relation(name)  # so that it no longer holds on to the old corpus's tokens
        if rows:
            ids = rows.add_to(commit, name, replace=replace, drop_vectors=drop_vectors, **targets)
            table = _with_ids(table, ids)
        commit.put_table(name, table, replace=False)
    return Result.of([{"table": name, "rows": table.num_rows, "columns": table.column_names}])


def ingest_view(store: Store, name: str, query: str, *, replace: bool = False) -> Result:
    """Save one query as the view `name`. It may use neither `vector()` nor an outside file."""
    with committing(store) as commit:
        commit.put_view(name, checked(commit.duck, query), replace=replace)
        columns = commit.column(f"DESCRIBE {identifier(name)}")
    return Result.of([{"view": name, "columns": columns}])


def _texts(table: pa.Table, column: str, file: Path) -> list[str | None]:
    values = table[find_column(table.column_names, column, file)]
    if values.type != pa.string():
        raise LexstoreError(f"column {column!r} of {file} holds {values.type}, not text. Choose another.")
    return values.to_pylist()


def _stated_positions(rows: SentenceRows, table: pa.Table, position: int | str, file: Path) -> Positions:
    if isinstance(position, int) or (position.lstrip("-").isdecimal() and position not in table.column_names):
        positions = rows.at([int(position)] * table.num_rows)
    else:
        values = table[find_column(table.column_names, position, file)].to_pylist()
        positions = rows.at([int(v) if isinstance(v, str) and v.isdecimal() else v for v in values])
    # Counting from 0, or without punctuation, gives valid positions of the wrong words. Showing some tells.
    chosen = [sentence.forms[at - 1] for sentence, [at] in zip(rows.rows[:5], positions, strict=False)]
    log.info("The first rows' words at that position: %s", ", ".join(chosen))
    return positions


def _with_ids(table: pa.Table, ids: dict[str, pa.Array]) -> pa.Table:
    """Add the store's ids. A file's own `token_id` is kept aside, or it would be taken for one of them."""
    for name in ("sentence_id", "token_id"):
        if name in table.column_names:
            aside = f"given_{name}"
            while aside in map(str.lower, table.column_names):
                aside = f"given_{aside}"
            log.warning("The file's own column %s is now called %s.", name, aside)
            table = table.rename_columns({name: aside})
        if name in ids:
            table = table.append_column(name, ids[name])
    return table
