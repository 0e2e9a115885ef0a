"""Spaces and maps, as the owners of chunks and keys. An owner is a random id, which outlasts no replacement."""

from dataclasses import dataclass
from typing import Literal

from .catalog import Catalog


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
