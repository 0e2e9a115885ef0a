"""The checks of `verify` that concern the catalog. A chunk checks itself."""

from collections.abc import Iterable

import duckdb

from .catalog import SURPRISALS, Catalog, identifier, sql_errors
from .chunks import Chunk
from .errors import LexstoreError
from .guard import check_relation

HELD_TOKENS = "SELECT owner, unnest(range(token_id, token_id + length)) AS token_id FROM lexstore.token_runs"

# Each query gives the owners for which the catalog contradicts itself.
OF_SPACES = {
    "a segment lacks a layer, or its layers differ in rows": """
        SELECT owner FROM lexstore.chunks JOIN lexstore.spaces USING (owner) GROUP BY owner, segment, layers
        HAVING count(*) <> len(layers) OR count(DISTINCT shape[1]) > 1""",
    "keys point past the rows of a segment": """
        SELECT owner FROM (
            SELECT owner, segment, row + length AS needed FROM lexstore.token_runs
            UNION ALL SELECT owner, segment, row + 1 FROM lexstore.words
        ) LEFT JOIN (SELECT segment, min(shape[1]) AS held FROM lexstore.chunks GROUP BY segment) USING (segment)
        WHERE needed > coalesce(held, 0)""",
    "a key has two vectors": f"""
        SELECT owner FROM ({HELD_TOKENS}) GROUP BY owner, token_id HAVING count(*) > 1
        UNION ALL SELECT owner FROM lexstore.words GROUP BY owner, word HAVING count(*) > 1""",
    "it holds tokens that no corpus has": f"SELECT owner FROM ({HELD_TOKENS}) ANTI JOIN tokens USING (token_id)",
}

# The same, from format 2 on.
OF_SURPRISALS = {
    "a token has two surprisals": "SELECT owner FROM lexstore.surprisals GROUP BY owner, token_id HAVING count(*) > 1",
    "it has surprisals of tokens that it does not hold": f"""
        SELECT owner FROM lexstore.surprisals ANTI JOIN ({HELD_TOKENS}) USING (owner, token_id)""",
    "a surprisal is not finite": """
        SELECT owner FROM lexstore.surprisals WHERE NOT (isfinite(surprisal) AND isfinite(entropy))""",
}

# And each of these gives the corpora.
OF_CORPORA = {
    "a sentence id is used twice": """
        SELECT unnest(list(corpus)) FROM sentences GROUP BY sentence_id HAVING count(*) > 1""",
    "a token id is used twice": """
        SELECT corpus FROM tokens WHERE token_id IN (SELECT token_id FROM tokens GROUP BY ALL HAVING count(*) > 1)""",
    "tokens lack their sentence": "SELECT corpus FROM tokens ANTI JOIN sentences USING (sentence_id, corpus)",
    "it has ids that would be given out again": """
        SELECT corpus FROM tokens, lexstore.meta WHERE token_id >= next_token_id OR sentence_id >= next_sentence_id""",
}


def contradictions(catalog: Catalog, checks: dict[str, str]) -> list[tuple[str, str]]:
    """Each culprit that one of the checks finds, with its fault."""
    return [
        (culprit, fault)
        for fault, query in checks.items()
        for culprit in catalog.column(f"SELECT DISTINCT * FROM ({query}) ORDER BY 1")
    ]


def unreadable_tables(catalog: Catalog) -> dict[str, str]:
    """Each with its error. DuckDB checks the blocks of the catalog as it reads them."""
    errors = {}
    tables = {name: identifier(name) for name in catalog.names("table")}
    if catalog.format > 1:
        tables.setdefault(SURPRISALS, "lexstore.surprisals")
    for table, source in tables.items():
        try:
            catalog.run(f"SELECT max(hash(COLUMNS(*))) FROM {source}")
        except duckdb.Error as error:
            errors[table] = str(error)
    return errors


def broken_views(catalog: Catalog) -> dict[str, str]:
    """The views that cannot run, or may not, each with its error."""
    errors = {}
    for view in catalog.names("view"):
        try:
            check_relation(catalog, view)
            with sql_errors():
                catalog.run(f"DESCRIBE {identifier(view)}")
        except LexstoreError as error:
            errors[view] = str(error).splitlines()[0]
    return errors


def mark_damaged(catalog: Catalog, chunks: Iterable[Chunk], damaged: bool) -> None:
    """Reads refuse a chunk that is marked, and the command that made it rebuilds it."""
    paths = [f"{chunk.segment}/{chunk.name}" for chunk in chunks]
    update = "UPDATE lexstore.chunks SET damaged = ? WHERE segment || '/' || name IN (SELECT unnest(?::VARCHAR[]))"
    catalog.run(update, damaged, paths)
