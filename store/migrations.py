"""From each released format to the next. A commit runs these on its copy of the catalog, so they land with it.

A new store is made as format 1 and then migrated, so that it cannot differ from an old one.
"""

from pathlib import Path

from .catalog import FORMAT, Catalog

SCRIPTS = Path(__file__).parent


def migrate(catalog: Catalog) -> None:
    """Bring a catalog that is open for writing up to `FORMAT`. An empty one has format 0."""
    for number in range(catalog.format + 1, FORMAT + 1):
        catalog.run((SCRIPTS / f"format_{number}.sql").read_text("utf-8"))
        catalog.run("UPDATE lexstore.meta SET format = ?", number)
        catalog.format = number
