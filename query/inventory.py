"""`ls` and `show`: what a store holds."""

import json
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import pyarrow as pa

from ..store.catalog import KINDS, OWN_TABLES, Catalog, Kind, identifier
from ..store.errors import LexstoreError, check_choice, listing, nearest
from ..store.leftovers import leftover_bytes
from ..store.reporting import size_text
from ..store.snapshot import Snapshot
from .connection import Connection, one_snapshot
from .results import Result
from .selections import layers_text

LISTING = """
    SELECT corpus AS name, 'corpus' AS kind, rows, NULL::BIGINT AS bytes, detail
    FROM (SELECT corpus, count(*) AS rows FROM tokens GROUP BY corpus)
    JOIN (SELECT corpus, format('{:,} sentences', count(*)) AS detail FROM sentences GROUP BY corpus) USING (corpus)
    UNION ALL BY NAME
    SELECT table_name AS name, 'table' AS kind, estimated_size AS rows, column_count || ' columns' AS detail
    FROM duckdb_tables() WHERE database_name = 'store' AND schema_name = 'main'
    UNION ALL BY NAME
    SELECT view_name AS name, 'view' AS kind FROM duckdb_views() WHERE database_name = 'store' AND schema_name = 'main'
    ORDER BY kind, name
"""


@one_snapshot
def ls(db: Connection) -> Result:
    """Every corpus, table, view, space and map, and what unfinished runs have left."""
    snapshot = db.snapshot
    entries = [row for row in snapshot.fetch(LISTING) if row[1] == "corpus" or row[0] not in OWN_TABLES]
    rows = dict(snapshot.fetch("SELECT name, rows FROM spaces"))
    sizes = dict(snapshot.fetch("SELECT owner, sum(bytes) FROM lexstore.chunks GROUP BY owner"))
    for stored in sorted(snapshot.all_spaces, key=lambda stored: stored.space.name):
        space, size = stored.space, sizes.get(stored.owner, 0)
        if stored.draft:
            remedy = "unfinished: run its ingest again, or `lexstore rm --leftovers`"
            entries.append((space.name, "leftovers", None, size, remedy))
        else:
            layers = f", {layers_text(space.layers)}" if space.depth else ""
            entries.append((space.name, "space", rows[space.name], size, f"{space.kind}s of {space.model}{layers}"))
    for owner, name, text in snapshot.fetch("FROM lexstore.maps ORDER BY name"):
        made = json.loads(text)
        detail = f"{made['method']} from {made['space']} to {len(made['features'])} features"
        entries.append((name, "map", made["rows"], sizes[owner], detail))
    with suppress(OSError):  # on a read-only disk there is no telling whether their run is alive
        if size := leftover_bytes(db.folder):
            entries.append(("", "leftovers", None, size, "files of killed runs: `lexstore rm --leftovers`"))
    schema = pa.schema({"name": "string", "kind": "string", "rows": "int64", "bytes": "int64", "detail": "string"})
    return Result(pa.Table.from_pylist([dict(zip(schema.names, entry, strict=True)) for entry in entries], schema))


def named(catalog: Catalog, name: str, kind: Kind | None) -> list[tuple[Kind, str]]:
    """All that is called `name`: the kinds have names of their own, so there may be several."""
    if kind:
        check_choice("kind", kind, KINDS)
    kinds = (kind,) if kind else KINDS
    if found := [match for each in kinds if (match := catalog.find(name, each))]:
        return found
    raise LexstoreError(f"the store has no {kind or 'entry'} '{name}'. {nearest(name, catalog.names(*kinds))}")


@one_snapshot
def show(db: Connection, name: str, *, kind: Kind | None = None) -> Result:
    """The particulars of whatever is called `name`: a table's columns, a space's provenance, a map's features."""
    return Result.of(
        {
            "kind": found,
            "property": key,
            "value": listing(value, 1000) if isinstance(value, list) else str(value),
        }
        for found, own in named(db.snapshot, name, kind)
        for key, value in _properties(db.snapshot, found, own)
        if value is not None
    )


def _properties(snapshot: Snapshot, kind: Kind, name: str) -> Iterator[tuple[str, Any]]:
    yield "name", name
    if kind == "space":
        [row] = snapshot.table("SELECT * EXCLUDE (name) FROM spaces WHERE name = ?", name).to_pylist()
        settings = json.loads(row.pop("settings"))
        yield from (row | {"size": size_text(row["bytes"])} | settings).items()
    elif kind == "map":
        settings = json.loads(snapshot.value("SELECT settings FROM lexstore.maps WHERE name = ?", name))
        for part in settings.pop("provenance"):
            yield from part.items()
        yield from settings.items()
    elif kind == "corpus":
        query = """SELECT count(DISTINCT sentence_id) AS sentences, count(*) AS tokens, count(lemma) AS lemmatised,
                          count(deprel) AS parsed, list(DISTINCT source ORDER BY source) AS sources
                   FROM tokens JOIN sentences USING (sentence_id) WHERE tokens.corpus = ?"""
        yield from snapshot.table(query, name).to_pylist()[0].items()
    else:
        yield "rows", snapshot.value(f"SELECT count(*) FROM {identifier(name)}")
        for column, data_type, *_ in snapshot.fetch(f"DESCRIBE {identifier(name)}"):
            yield f"column {column}", data_type
        views = "SELECT sql FROM duckdb_views() WHERE database_name = 'store' AND view_name = ?"
        yield from (("query", query) for query in snapshot.column(views, name))
