"""From each released format to the next. A commit runs these on its copy of the catalog, so they land with it.

A new store is made as format 1 and then migrated, so that it cannot differ from an old one.
"""

from pathlib import Path

import duckdb

from .catalog import FORMAT, Catalog, identifier
from .guard import check_relation, view_query
from .integrity import broken_views
from .pivots import tokens_of
from .reporting import log

SCRIPTS = Path(__file__).parent

# Format 2 gives `sentences` and `tokens` the column `document`. A view of format 1 goes on seeing them without it.
WITHOUT_DOCUMENT = """
    WITH sentences AS (SELECT * EXCLUDE (document) FROM main.sentences),
         tokens AS (SELECT * EXCLUDE (document) FROM main.tokens)"""


def migrate(catalog: Catalog) -> None:
    """Bring a catalog that is open for writing up to `FORMAT`. An empty one has format 0."""
    views = reworded_views(catalog)
    for number in range(catalog.format + 1, FORMAT + 1):
        catalog.run((SCRIPTS / f"format_{number}.sql").read_text("utf-8"))
        catalog.run("UPDATE lexstore.meta SET format = ?", number)
        catalog.format = number
        catalog.define_surprisals()
    for name, query in views.items():
        try:
            catalog.run(f"CREATE OR REPLACE VIEW {identifier(name)} AS {query}")
        except duckdb.Error:
            log.warning("View '%s' stays as it was written, so it now sees the new column `document`.", name)


def reworded_views(catalog: Catalog) -> dict[str, str]:
    """For each view of an old catalog that reaches the corpora, a query that means the same in the present format.

    Each comes after the views that it reads.
    """
    if catalog.format != 1:
        return {}
    broken = broken_views(catalog)
    reached = {name: check_relation(catalog, name) for name in catalog.user_names("view") if name not in broken}
    reading_text = [name for name in reached if reached[name] & {"sentences", "tokens"}]
    reading_text.sort(key=lambda name: len(reached[name]))
    return {name: f"{WITHOUT_DOCUMENT} FROM ({_hiding_qualified(view_query(catalog, name))})" for name in reading_text}


def _hiding_qualified(query: str) -> str:
    """WITH does not hide a table that is named with its schema, as in `main.tokens`, so that becomes a subquery."""
    tokens = tokens_of(query)
    words = [*(token.text.strip('"') for token in tokens), ""]
    data = bytearray(query.encode())
    for last in reversed(range(len(tokens))):
        first = last
        while first >= 2 and words[first - 1] == "." and words[first - 2] in ("MAIN", "STORE"):
            first -= 2
        if first == last or words[last] not in ("SENTENCES", "TOKENS"):
            continue
        table = words[last].lower()
        subquery = f"(SELECT * EXCLUDE (document) FROM main.{table})"
        by_next_word = {".": table, "AS": subquery}  # one of its columns, and the table with an alias
        end = tokens[last].start + len(tokens[last].text)
        data[tokens[first].start : end] = by_next_word.get(words[last + 1], f"{subquery} AS {table}").encode()
    return data.decode()


def corpus_queries(catalog: Catalog) -> dict[str, str]:
    """A query for all rows of `sentences` and of `tokens`, as they are in the present format."""
    if catalog.format > 1:
        return {"sentences": "FROM sentences", "tokens": "FROM tokens"}
    return {
        "sentences": "SELECT *, source AS document FROM sentences",
        "tokens": """SELECT tokens.*, source AS document FROM tokens JOIN sentences USING (sentence_id)
                     ORDER BY tokens.rowid""",
    }
