"""Spaces and maps, as the owners of chunks and keys. An owner is a random id, which outlasts no replacement."""

import os
from dataclasses import dataclass
from typing import Literal

from .catalog import Catalog
from .locks import COMMIT
from .segments import SegmentWriter


@dataclass(frozen=True)
class Owner:
    id: str
    name: str
    kind: Literal["space", "map"]
    draft: bool
    bytes: int


def owners(catalog: Catalog) -> list[Owner]:
    """Spaces, drafts and maps, by name."""
    query = """
        SELECT owner, name, kind, draft, coalesce(bytes, 0)
        FROM (SELECT owner, name, 'space' AS kind, draft FROM lexstore.spaces
              UNION ALL SELECT owner, name, 'map', false FROM lexstore.maps)
        LEFT JOIN (SELECT owner, sum(bytes) AS bytes FROM lexstore.chunks GROUP BY owner) USING (owner)
        ORDER BY name, kind DESC, draft"""
    return [Owner(*row) for row in catalog.fetch(query)]


def map_digests(catalog: Catalog) -> dict[str, object]:
    """For each map, something that changes with its record or its arrays."""
    query = """SELECT maps.name, settings, list(checksum ORDER BY chunks.name)
               FROM lexstore.maps JOIN lexstore.chunks USING (owner) GROUP BY ALL"""
    return {name: digest for name, *digest in catalog.fetch(query)}


def copy_map(source: Catalog, commit: Catalog, name: str) -> None:
    """Add a map to a commit that has none of this name. Its record is copied as it stands."""
    [(original, settings)] = source.fetch("SELECT owner, settings FROM lexstore.maps WHERE name = ?", name)
    owner = os.urandom(8).hex()
    writer = SegmentWriter(commit.folder, COMMIT)
    writer.append({chunk.name: chunk.read(source.folder) for chunk in source.chunks(original)})
    writer.finish().record(commit, owner)
    commit.run("INSERT INTO lexstore.maps VALUES (?, ?, ?)", owner, name, settings)
    commit.run('INSERT INTO lexstore.map_words SELECT ?, * FROM "$words"', owner, words=source.map_words(original))
