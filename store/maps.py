"""Saved maps: a record in the catalog, the words that were trained on, and arrays in a segment of their own."""

import json
import os
from collections.abc import Iterator, Mapping
from dataclasses import asdict, dataclass, field, fields
from typing import Any, Self

import numpy as np
import pyarrow as pa

from .catalog import Catalog
from .commit import Commit, check_new_name
from .errors import LexstoreError, nearest
from .locks import COMMIT
from .provenance import Origin
from .segments import SegmentWriter

WORDS = pa.schema({"word": pa.string(), "fold": pa.int32()})


@dataclass(frozen=True)
class MapRecord:
    """How a map was made. Format 1 has the fields up to `features`."""

    space: str
    provenance: list[Origin]  # of each joined space
    keys: list[str]
    method: str
    components: int | None
    reduce: str | None
    rows: int
    features: list[str]
    targets: str | None = None  # the table or query, if the rows came from one
    penalty: float | None = None
    seed: int | None = None
    held_out_fits: int | None = None  # None for a map that did not keep its training words
    folds: str | None = None  # those that gave `scores`
    scores: dict[str, float] = field(default_factory=dict)

    @classmethod
    def from_json(cls, text: str) -> Self:
        names = {each.name for each in fields(cls)}
        values: dict[str, Any] = {name: value for name, value in json.loads(text).items() if name in names}
        values["provenance"] = [Origin.of(part) for part in values["provenance"]]
        return cls(**values)

    def summary(self) -> str:
        return f"{self.method} from {self.space} to {len(self.features)} features"

    def properties(self) -> Iterator[tuple[str, Any]]:
        """Every value under its name, with None for those that do not apply."""
        values = asdict(self)
        for origin in values.pop("provenance"):
            yield from origin.items()
        scores = values.pop("scores")
        yield from values.items()
        yield from scores.items()


@dataclass(frozen=True)
class SavedMap:
    record: MapRecord
    arrays: Mapping[str, np.ndarray]
    fold_of_word: Mapping[str, int]  # each training word, and the held-out fit that has not seen it


def put_map(commit: Commit, name: str, saved: SavedMap, *, replace: bool) -> None:
    if check_new_name(commit, "map", name, replace):
        commit.drop_owner(_find(commit, name)[0])
    words = pa.table({"word": list(saved.fold_of_word), "fold": list(saved.fold_of_word.values())}, WORDS)
    _add(commit, name, json.dumps(asdict(saved.record)), saved.arrays, words)
    commit.note("made", "map", name)


def copy_map(source: Catalog, commit: Commit, name: str) -> None:
    """Copy a map's record as it stands, in the place of any map of that name."""
    original, settings = _find(source, name)
    if commit.find(name, "map"):
        commit.drop_owner(_find(commit, name)[0])
    _add(commit, name, settings, _arrays(source, original), _words(source, original))


def map_record(catalog: Catalog, name: str) -> MapRecord:
    _, settings = _find(catalog, name)
    return MapRecord.from_json(settings)


def read_map(catalog: Catalog, name: str) -> SavedMap:
    owner, settings = _find(catalog, name)
    words = _words(catalog, owner).to_pydict()
    fold_of_word = dict(zip(words["word"], words["fold"], strict=True))
    return SavedMap(MapRecord.from_json(settings), _arrays(catalog, owner), fold_of_word)


def map_digests(catalog: Catalog) -> dict[str, object]:
    """For each map, something that changes with its record or its arrays."""
    query = """SELECT maps.name, settings, list(checksum ORDER BY chunks.name)
               FROM lexstore.maps JOIN lexstore.chunks USING (owner) GROUP BY ALL"""
    return {name: digest for name, *digest in catalog.fetch(query)}


def _add(commit: Commit, name: str, settings: str, arrays: Mapping[str, np.ndarray], words: pa.Table) -> None:
    owner = os.urandom(8).hex()
    writer = SegmentWriter(commit.folder, COMMIT)
    writer.append(arrays)
    writer.finish().record(commit, owner)
    commit.run("INSERT INTO lexstore.maps VALUES (?, ?, ?)", owner, name, settings)
    commit.run('INSERT INTO lexstore.map_words SELECT ?, word, fold FROM "$words"', owner, words=words)


def _find(catalog: Catalog, name: str) -> tuple[str, str]:
    """A map's owner, and its record as JSON."""
    if found := catalog.fetch("SELECT owner, settings FROM lexstore.maps WHERE name = ?", name):
        return found[0]
    known = catalog.names("map")
    hint = nearest(name, known) if known else "Make one with `lexstore map --save`."
    raise LexstoreError(f"there is no map '{name}'. {hint}")


def _arrays(catalog: Catalog, owner: str) -> dict[str, np.ndarray]:
    return {chunk.name: chunk.read(catalog.folder) for chunk in catalog.chunks(owner)}


def _words(catalog: Catalog, owner: str) -> pa.Table:
    """The words that a map was fitted on, each with the fold that held it out. Format 1 kept none."""
    if catalog.format == 1:
        return WORDS.empty_table()
    return catalog.table("SELECT word, fold FROM lexstore.map_words WHERE owner = ?", owner)
