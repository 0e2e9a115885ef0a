"""Saved maps: settings as JSON in the catalog, and arrays in a segment of their own."""

import json
import os
from collections.abc import Mapping
from typing import Any

import numpy as np

from .commit import Commit, claim
from .errors import LexstoreError, nearest
from .locks import COMMIT
from .segments import SegmentWriter
from .snapshot import Snapshot


def put_map(
    commit: Commit, name: str, settings: Mapping[str, Any], arrays: Mapping[str, np.ndarray], *, replace: bool
) -> None:
    if claim(commit, "map", name, replace):
        commit.drop_owner(commit.value("SELECT owner FROM lexstore.maps WHERE name = ?", name))
    owner = os.urandom(8).hex()
    writer = SegmentWriter(commit.folder, COMMIT)
    writer.append(arrays)
    writer.finish().record(commit, owner)
    commit.run("INSERT INTO lexstore.maps VALUES (?, ?, ?)", owner, name, json.dumps(settings))


def read_map(snapshot: Snapshot, name: str) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
    """A map's settings and arrays."""
    for owner, settings in snapshot.fetch("SELECT owner, settings FROM lexstore.maps WHERE name = ?", name):
        return json.loads(settings), {chunk.name: chunk.read(snapshot.folder) for chunk in snapshot.chunks(owner)}
    hint = nearest(name, known) if (known := snapshot.names("map")) else "Make one with `lexstore map --save`."
    raise LexstoreError(f"there is no map '{name}'. {hint}")
