"""The history: a row for each time that something in a store was made, extended, copied or removed."""

import platform
from datetime import UTC, datetime
from typing import Any, Literal

import duckdb
import numpy as np
import pyarrow as pa

from .actions import Action
from .catalog import Catalog, Kind

Event = Literal["made", "extended", "copied", "removed"]

SCHEMA = pa.schema(
    {
        "time": pa.timestamp("us"),
        "command": pa.string(),
        "name": pa.string(),
        "kind": pa.string(),
        "event": pa.string(),
        "inputs": pa.list_(pa.struct({"file": pa.string(), "sha256": pa.string()})),
        "version": pa.string(),
        "libraries": pa.string(),
        "owner": pa.string(),
    }
)


def add_entry(catalog: Catalog, action: Action | None, event: Event, kind: Kind, name: str, owner: str | None) -> None:
    from importlib.metadata import version

    files = list(action.inputs.values()) if action else []
    entry = {
        "time": datetime.now(UTC).replace(tzinfo=None),
        "command": action.command if action else None,
        "name": name,
        "kind": kind,
        "event": event,
        "inputs": [{"file": file.path.name.encode(errors="replace"), "sha256": file.sha256()} for file in files],
        "version": version("lexstore"),
        "libraries": f"Python {platform.python_version()}, duckdb {duckdb.__version__}, numpy {np.__version__}",
        "owner": owner,
    }
    _add(catalog, [entry])


def inherit(catalog: Catalog, entries: pa.Table, owner: str | None = None) -> None:
    """Take over an original's entries for its copy. A space that is extended has some of them already."""
    known = set(catalog.column("SELECT time FROM lexstore.history WHERE owner = ?", owner))
    _add(catalog, [entry | {"owner": owner} for entry in entries.to_pylist() if entry["time"] not in known])


def _add(catalog: Catalog, entries: list[dict[str, Any]]) -> None:
    catalog.run('INSERT INTO lexstore.history BY NAME FROM "$new"', new=pa.Table.from_pylist(entries, SCHEMA))


def all_entries(catalog: Catalog) -> pa.Table:
    """In the order in which they came into this store. Format 1 kept none."""
    if catalog.format == 1:
        return SCHEMA.empty_table()
    return catalog.table("FROM lexstore.history ORDER BY rowid")


def entries_of(catalog: Catalog, kind: Kind, name: str, owner: str | None = None) -> pa.Table:
    """What led to the thing that now has this name, and nothing of earlier ones. A space is known by its `owner`."""
    if catalog.format == 1:
        return SCHEMA.empty_table()
    if owner:
        return catalog.table("FROM lexstore.history WHERE owner = ? ORDER BY rowid", owner)
    query = """
        FROM lexstore.history WHERE kind = ? AND name = ?
        QUALIFY rowid >= coalesce(max(rowid) FILTER (event = 'made') OVER (), 0)
            AND rowid > coalesce(max(rowid) FILTER (event = 'removed') OVER (), -1)
        ORDER BY rowid"""
    return catalog.table(query, kind, name)
