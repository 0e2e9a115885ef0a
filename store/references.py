"""What points at a corpus's tokens, so that removing them leaves nothing pointing astray."""

import numpy as np

from .catalog import identifier
from .commit import Commit
from .errors import LexstoreError, listing
from .segments import drop_tokens

TOKEN_COLUMNS = r"(.*_)?token_id|arg_id|verb_id|head_id"


def set_aside(commit: Commit, corpus: str) -> None:
    """Take a corpus out of the catalog, into the temporary tables `$tokens` and `$sentences`."""
    for table in ("tokens", "sentences"):
        commit.run(f'CREATE OR REPLACE TEMP TABLE "${table}" AS FROM {table} WHERE corpus = ?', corpus)
        commit.run(f"DELETE FROM {table} WHERE corpus = ?", corpus)


def release(commit: Commit, corpus: str, *, drop_vectors: bool) -> None:
    """Check that what was set aside, and has not come back, is needed by no table and no space."""
    gone = {
        column: f'SELECT {column} FROM "${table}" ANTI JOIN {table} USING ({column})'
        for table, column in (("tokens", "token_id"), ("sentences", "sentence_id"))
    }
    columns = commit.fetch(
        """SELECT table_name, column_name, data_type LIKE '%]' FROM duckdb_columns()
           SEMI JOIN duckdb_tables() USING (table_oid)
           WHERE database_name = 'store' AND schema_name = 'main' AND table_name NOT IN ('tokens', 'sentences')
             AND regexp_full_match(lower(column_name), ?) AND regexp_matches(data_type, 'INT(EGER)?(\\[\\d*\\])?$')""",
        f"{TOKEN_COLUMNS}|sentence_id",
    )
    tables = set()
    for table, column, is_list in columns:
        ids = f"SELECT {'unnest' if is_list else ''}({identifier(column)}) AS id FROM {identifier(table)}"
        lost = gone["sentence_id" if column.lower() == "sentence_id" else "token_id"]
        if commit.value(f"SELECT count(*) FROM ({ids}) WHERE id IN ({lost})"):
            tables.add(table)
    if tables:
        raise LexstoreError(
            f"rows of table {listing(sorted(tables))} point at tokens that corpus '{corpus}' would lose. "
            f"Remove the table first with `lexstore rm`, or give the new corpus another name."
        )
    holders = commit.fetch(
        f"""SELECT DISTINCT name, segment FROM (
                SELECT owner, segment, unnest(range(token_id, token_id + length)) AS id FROM lexstore.token_runs
            ) JOIN lexstore.spaces USING (owner) WHERE id IN ({gone["token_id"]})"""
    )
    if holders and not drop_vectors:
        raise LexstoreError(
            f"space {listing(sorted({name for name, _ in holders}))} holds vectors of tokens that corpus "
            f"'{corpus}' would lose. Add --drop-vectors to discard just those, or keep the corpus."
        )
    if holders:
        token_ids = np.asarray(commit.table(gone["token_id"])[0])
        drop_tokens(commit, token_ids, [segment for _, segment in holders])
