"""From each released format to the next. A commit runs these on its copy of the catalog, so they land with it.

A new store is made as format 1 and then migrated, so that it cannot differ from an old one.
"""

import re
from pathlib import Path

from .catalog import FORMAT, OWN_TABLES, Catalog, identifier
from .guard import check_relation, view_query
from .integrity import broken_views

SCRIPTS = Path(__file__).parent

# Format 2 gives `sentences` and `tokens` the column `document`. SQL that has one of these words may be upset by that.
UPSET_BY_DOCUMENT = re.compile(r"\b(document|UNION|EXCEPT|INTERSECT)\b", re.IGNORECASE)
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
    for name, query in views.items():
        catalog.run(f"CREATE OR REPLACE VIEW {identifier(name)} AS {query}")


def reworded_views(catalog: Catalog) -> dict[str, str]:
    """A new query for each view of an old catalog that would break, or change its meaning, in the present format.

    Each comes after the views that it reads.
    """
    if catalog.format != 1:
        return {}
    broken = broken_views(catalog)
    reached = {name: check_relation(catalog, name) for name in catalog.user_names("view") if name not in broken}
    # What an upset view reads must not change either.
    fixed = {name for view in reached if _may_be_upset(catalog, view) for name in reached[view]}
    reading_text = [name for name in reached if name in fixed and reached[name] & {"sentences", "tokens"}]
    reading_text.sort(key=lambda name: len(reached[name]))
    return {name: f"{WITHOUT_DOCUMENT} FROM ({view_query(catalog, name)})" for name in reading_text}


def _may_be_upset(catalog: Catalog, view: str) -> bool:
    users_own = check_relation(catalog, view).difference(OWN_TABLES)
    columns = [column for name in users_own for column in catalog.column(f"DESCRIBE {identifier(name)}")]
    return "document" in map(str.lower, columns) or bool(UPSET_BY_DOCUMENT.search(view_query(catalog, view)))


def corpus_queries(catalog: Catalog) -> dict[str, str]:
    """A query for all rows of `sentences` and of `tokens`, as they are in the present format."""
    if catalog.format > 1:
        return {"sentences": "FROM sentences", "tokens": "FROM tokens"}
    return {
        "sentences": "SELECT *, source AS document FROM sentences",
        "tokens": """SELECT tokens.*, source AS document FROM tokens JOIN sentences USING (sentence_id)
                     ORDER BY tokens.rowid""",
    }
