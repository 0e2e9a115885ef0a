"""A token space's surprisals. They lie in the catalog, and land in the same commit as their vectors."""

import numpy as np
import pyarrow as pa

from .catalog import SURPRISALS, Catalog, literal
from .errors import LexstoreError

COLUMNS = pa.schema({"token_id": pa.int64(), "surprisal": pa.float32(), "entropy": pa.float32()})


def surprisal_rows(token_ids: np.ndarray, surprisal: np.ndarray, entropy: np.ndarray) -> pa.Table:
    """Rows for a segment, in bits. NaN, for a value that is undefined, becomes NULL."""
    values = [pa.array(column, mask=np.isnan(column)) for column in (surprisal, entropy)]
    return pa.table([token_ids, *values], schema=COLUMNS)


def surprisals_query(catalog: Catalog, owner: str | None) -> str:
    """SQL for one space's `token_id`, `surprisal` and `entropy`. Without an owner it gives no rows."""
    if owner is None or catalog.format == 1:
        return "SELECT 0::BIGINT AS token_id, 0::FLOAT AS surprisal, 0::FLOAT AS entropy LIMIT 0"
    return f"SELECT token_id, surprisal, entropy FROM lexstore.surprisals WHERE owner = {literal(owner)}"


def count_surprisals(catalog: Catalog, owner: str) -> int:
    return catalog.value(f"SELECT count(*) FROM ({surprisals_query(catalog, owner)})")


def add_surprisals(commit: Catalog, owner: str, rows: pa.Table) -> None:
    """A token that has one already keeps it, as when only its vectors are rebuilt."""
    insert = f"""INSERT INTO lexstore.surprisals BY NAME SELECT ? AS owner, * FROM "$new"
                 ANTI JOIN ({surprisals_query(commit, owner)}) USING (token_id) ORDER BY token_id"""
    commit.run(insert, owner, new=rows)


def drop_surprisals(commit: Catalog, owner: str, token_ids: np.ndarray) -> None:
    delete = 'DELETE FROM lexstore.surprisals WHERE owner = ? AND token_id IN (FROM "$gone")'
    commit.run(delete, owner, gone=pa.table({"token_id": token_ids}))


def check_not_hidden(catalog: Catalog) -> None:
    """For a store that has surprisals, or is about to: a user's own `surprisals` would hide them from SQL."""
    if found := catalog.find(SURPRISALS, "table", "view"):
        raise LexstoreError(
            f"a store cannot have both the surprisals of a space and a {found[0]} of your own called '{found[1]}', "
            f"since SQL knows them by one name. Give yours another. For one that is in the store, run "
            f'`lexstore sql "FROM {SURPRISALS}" --into NAME` and then `lexstore rm {SURPRISALS}`.'
        )


def has_surprisals(catalog: Catalog) -> bool:
    return catalog.format > 1 and bool(catalog.fetch("FROM lexstore.surprisals LIMIT 1"))
