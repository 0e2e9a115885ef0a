"""`ls`, `show` and `history`: what a store holds, and how that was made."""

import json
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import pyarrow as pa

from ..store.catalog import KINDS, OWN_TABLES, SURPRISALS, Catalog, Kind, identifier, name_key, sql_errors
from ..store.errors import LexstoreError, check_choice, listing, nearest
from ..store.guard import check_relation, checked_query
from ..store.history import all_entries, entries_of
from ..store.leftovers import leftover_bytes
from ..store.maps import map_record
from ..store.owners import Owner, owners
from ..store.reporting import size_text
from ..store.snapshot import Snapshot
from ..store.surprisals import count_surprisals
from ..store.token_columns import holds_token_ids
from .connection import Connection, one_snapshot
from .lineage import with_origins
from .results import Result
from .selections import layers_text

Properties = Iterator[tuple[str, Any]]

MOST_ITEMS = 1_000  # of a list in `show`
LISTING = pa.schema({"name": "string", "kind": "string", "rows": "int64", "bytes": "int64", "detail": "string"})
CORPORA_TABLES_AND_VIEWS = """
    SELECT corpus AS name, 'corpus' AS kind, rows, detail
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
    entries = [
        entry
        for entry in snapshot.table(CORPORA_TABLES_AND_VIEWS).to_pylist()
        if entry["kind"] == "corpus" or entry["name"] not in OWN_TABLES
    ]
    for owner in sorted(owners(snapshot), key=lambda owner: owner.kind == "map"):
        entries.append({"name": owner.name, "kind": owner.kind, "bytes": owner.bytes} | _detail(snapshot, owner))
    with suppress(OSError):  # on a read-only disk there is no telling whether their run is alive
        if size := leftover_bytes(db.folder):
            detail = "files of killed runs: `lexstore rm --leftovers`"
            entries.append({"name": "", "kind": "leftovers", "bytes": size, "detail": detail})
    return Result(pa.Table.from_pylist(entries, LISTING))


def _detail(snapshot: Snapshot, owner: Owner) -> dict[str, Any]:
    if owner.draft:
        return {"kind": "leftovers", "detail": "unfinished: run its ingest again, or `lexstore rm --leftovers`"}
    if owner.kind == "map":
        record = map_record(snapshot, owner.name)
        return {"rows": record.rows, "detail": record.summary()}
    stored = snapshot.space(owner.name)
    space = stored.space
    details = [f"{space.kind}s of {space.model}"]
    if space.context == "document":
        details.append("in documents")
    if space.layers and space.depth:
        details.append(layers_text(space.layers))
    if space.made_with.surprisal:
        details.append("with surprisal" if space.layers else "surprisal only")
    rows = stored.count_vectors() if space.layers else count_surprisals(snapshot, owner.id)
    return {"rows": rows, "detail": ", ".join(details)}


def named(catalog: Catalog, name: str, kind: Kind | None) -> list[tuple[Kind, str]]:
    """All that is called `name`: the kinds have names of their own, so there may be several."""
    if kind:
        check_choice("kind", kind, KINDS)
    kinds = (kind,) if kind else KINDS
    found: list[tuple[Kind, str]] = [match for each in kinds if (match := catalog.find(name, each))]
    if "view" in kinds and catalog.is_surprisals_view(name):
        found.append(("view", SURPRISALS))
    if found:
        return found
    raise LexstoreError(f"the store has no {kind or 'entry'} '{name}'. {nearest(name, catalog.names(*kinds))}")


@one_snapshot
def history(db: Connection, name: str | None = None) -> Result:
    """What made, extended, copied or removed each thing, or each that was called `name`, oldest first.

    `time` is in UTC, and `inputs` has the files that were read, each with its SHA-256.
    """
    entries = all_entries(db.snapshot).to_pylist()
    if name is not None:
        entries = [entry for entry in entries if _is_about(entry, name)]
        if not entries:
            named(db.snapshot, name, None)  # what is from format 1 has no history, and a misspelt name gets an error
    rows = {}
    for entry in sorted(entries, key=lambda entry: entry["time"]):
        # What was copied back and forth has the same entry several times.
        rows[entry["time"], entry["kind"], entry["name"]] = entry | {"inputs": list(map(_input_text, entry["inputs"]))}
    text = pa.string()
    schema = {"time": pa.timestamp("s"), "command": text, "name": text, "kind": text, "inputs": pa.list_(text)}
    table = pa.Table.from_pylist(list(rows.values()), pa.schema(schema | {"version": text, "event": text}))
    return Result(table, brief=["time", "name", "kind", "command"])


def _is_about(entry: dict[str, Any], name: str) -> bool:
    if entry["kind"] in ("table", "view"):
        return name_key(entry["name"]) == name_key(name)
    return entry["name"] == name


def _input_text(file: dict[str, str | None]) -> str:
    return f"{file['file']} sha256:{file['sha256'] or 'unknown'}"


@one_snapshot
def show(db: Connection, name: str, *, kind: Kind | None = None) -> Result:
    """The particulars of whatever is called `name`, and the commands and files that made it."""
    snapshot = db.snapshot
    describers = {"corpus": _corpus, "table": _relation, "view": _view, "space": _space, "map": _map}
    rows = []
    for found, own in named(snapshot, name, kind):
        for key, value in [("name", own), *describers[found](snapshot, own), *_making(snapshot, found, own)]:
            if value is not None:
                rows.append({"kind": found, "property": key, "value": _value_text(value)})
    return Result.of(rows)


def _value_text(value: Any) -> str:
    if isinstance(value, list):
        return listing(value, MOST_ITEMS)
    return f"{value:.4g}" if isinstance(value, float) else str(value)


def _corpus(snapshot: Snapshot, name: str) -> Properties:
    query = """SELECT count(DISTINCT sentence_id) AS sentences, count(*) AS tokens, count(lemma) AS lemmatised,
                      count(deprel) AS parsed, list(DISTINCT source ORDER BY source) AS sources
               FROM tokens JOIN sentences USING (sentence_id) WHERE tokens.corpus = ?"""
    yield from snapshot.table(query, name).to_pylist()[0].items()


def _relation(snapshot: Snapshot, name: str) -> Properties:
    query = checked_query(snapshot, f"FROM {identifier(name)} LIMIT 0")
    yield "rows", snapshot.interruptibly(lambda: snapshot.value(f"SELECT count(*) FROM {identifier(name)}"))
    for column, data_type, *_ in snapshot.fetch(f"DESCRIBE {identifier(name)}"):
        yield f"column {column}", data_type
    columns = with_origins(snapshot, query, snapshot.table(query.sql)).schema
    yield "token ids in", [each.name for each in columns if holds_token_ids(each)] or None


def _view(snapshot: Snapshot, name: str) -> Properties:
    try:
        with sql_errors():
            yield from _relation(snapshot, name)
    except LexstoreError as error:
        yield "fault", error
    yield "query", snapshot.views()[name]


def _space(snapshot: Snapshot, name: str) -> Properties:
    check_relation(snapshot, "spaces")
    [row] = snapshot.table("SELECT * EXCLUDE (name) FROM spaces WHERE name = ?", name).to_pylist()
    settings = json.loads(row.pop("settings"))
    settings["rows_hash"] = settings.pop("rows", None)
    frames = settings.pop("frames", [])
    stored = snapshot.space(name)
    if not stored.space.layers:
        row["layers"] = "none"
    yield from (row | {"size": size_text(row["bytes"]), "context": stored.space.context} | settings).items()
    for frame in frames:
        yield "frame", frame
    if stored.space.made_with.surprisal:
        yield "surprisals", count_surprisals(snapshot, stored.owner)


def _map(snapshot: Snapshot, name: str) -> Properties:
    yield from map_record(snapshot, name).properties()


def _making(snapshot: Snapshot, kind: Kind, name: str) -> Properties:
    owner = snapshot.space(name).owner if kind == "space" else None
    for entry in entries_of(snapshot, kind, name, owner).to_pylist():
        yield f"{entry['event']} by", entry["command"]
        yield "time", f"{entry['time']:%Y-%m-%d %H:%M:%S} UTC"
        for file in entry["inputs"]:
            yield "input", _input_text(file)
        yield "versions", f"lexstore {entry['version']}, {entry['libraries']}"
