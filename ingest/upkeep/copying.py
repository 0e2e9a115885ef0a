"""`copy`: a smaller, complete store, with only some spaces, layers and rows."""

from collections.abc import Sequence
from dataclasses import replace as changed
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from ...query.commands import folder_record, model_of
from ...query.connection import Connection, Rows, one_snapshot, several
from ...query.keys import Keys, member_type
from ...query.results import Result
from ...query.selections import select
from ...store.catalog import folder_of
from ...store.chunks import DamagedChunkError
from ...store.errors import LexstoreError
from ...store.reporting import log, progress
from ...store.segments import token_keys, word_keys
from ...store.snapshot import Snapshot
from ...store.spaces import SpaceWriter, check_room, growing
from ...store.vectors import StoredSpace
from .catalog_copy import mirror_catalog

SEGMENT_BYTES = 1 << 30


@one_snapshot
def copy(
    db: Connection,
    dest: str | Path,
    spaces: str | Sequence[str] = (),
    *,
    rows: Rows | Sequence[str] = None,
    replace: bool = False,
) -> Result:
    """Copy all corpora, tables, views and maps, and the vectors of `spaces` for `rows`.

    Without `spaces` it takes every layer of every space. `rows` is one ROWS or a list of names and
    queries; every token id and word in them is taken. Calling it again resumes or extends the copy.
    """
    folder = folder_of(dest)
    if folder.resolve().is_relative_to(db.folder.resolve()):
        raise LexstoreError(f"{dest} is the store itself, or lies inside it. Copy to another folder.")
    layers = _layers(db, several(spaces))
    many = isinstance(rows, list | tuple) and all(isinstance(each, str) for each in rows)
    tables = [db.rows(each) for each in (rows if many else [] if rows is None else [rows])]
    asked = _keys_in(db.snapshot, tables) if tables else None
    mirror_catalog(db.snapshot, folder, replace=replace)
    done = [_copy_space(source, chosen, asked, folder, replace) for source, chosen in layers.items()]
    return Result.of(done or [{"space": None, "copied": 0}])


def _layers(db: Connection, spaces: list[str]) -> dict[StoredSpace, set[int]]:
    layers: dict[StoredSpace, set[int]] = {}
    texts = spaces or [f"{name}@all" for name in db.snapshot.names("space")]
    for part in (part for selection in (select(db.snapshot, texts) if texts else []) for part in selection.parts):
        if part.stored:
            layers.setdefault(part.stored, set()).update(part.layers)
    for stored, chosen in layers.items():
        if (name := stored.space.name) in spaces and len(chosen) < len(stored.space.layers):
            log.warning("'%s' stands for its deepest layer. To copy the others too, name %s@all.", name, name)
    return layers


def _keys_in(snapshot: Snapshot, tables: list[pa.Table]) -> tuple[np.ndarray, pa.Table]:
    """The token ids in some rows, and the words: those in `word` columns, and the forms of the tokens."""
    ids, words = [np.empty(0, np.int64)], [pa.array([], pa.string())]
    for table in tables:
        for field in table.schema:
            name, kind = field.name.lower(), member_type(field.type)
            if pa.types.is_integer(kind) and name.endswith("_id") and name != "sentence_id":
                ids.append(Keys.of(table, field.name).members.to_numpy())
            elif "word" in name and (pa.types.is_string(kind) or pa.types.is_large_string(kind)):
                words.append(Keys.of(table, field.name).members)
    token_ids = np.unique(np.concatenate(ids))
    if not len(token_ids) and not sum(map(len, words)):
        raise LexstoreError("--rows names no token and no word. Select a token_id or a word column.")
    forms = snapshot.table(
        'SELECT DISTINCT form FROM tokens SEMI JOIN "$ids" USING (token_id)',
        ids=pa.table({"token_id": token_ids}),
    )
    return token_ids, pa.table({"word": pa.concat_arrays([*words, forms[0].combine_chunks().cast(pa.string())])})


def _held(stored: StoredSpace, *, sound: bool = False) -> tuple[np.ndarray, np.ndarray]:
    """A space's keys and their slots; with `sound`, only those outside damaged segments."""
    if stored.space.kind == "token":
        keys, slots = stored.tokens()
    else:
        words = stored.words()
        keys, slots = words["word"].to_numpy(), words["slot"].to_numpy()
    damaged = [stored.segments.index(name) for name in stored.damaged_segments()] if sound else []
    keep = ~np.isin(np.searchsorted(stored.offsets, slots, "right") - 1, damaged)
    return keys[keep], slots[keep]


def _among(keys: np.ndarray, others: np.ndarray) -> np.ndarray:
    if keys.dtype != object:
        return np.isin(keys, others)
    known = set(others)
    return np.array([key in known for key in keys], bool)


def _copy_space(
    source: StoredSpace,
    layers: set[int],
    asked: tuple[np.ndarray, pa.Table] | None,
    folder: Path,
    replace: bool,
) -> dict[str, Any]:
    name = source.space.name
    keys, slots = _held(source)
    if asked is None:
        wanted = np.ones(len(keys), bool)
    elif source.space.kind == "token":
        wanted = np.isin(keys, asked[0])
    else:  # all spellings of a word go together, or a lookup without case would find another vector
        query = """SELECT word FROM lexstore.words
                   WHERE owner = ? AND lower(word) IN (SELECT lower(nfc_normalize(word)) FROM "$asked")"""
        wanted = _among(keys, source.snapshot.table(query, source.owner, asked=asked[1])[0].to_numpy())

    old = Snapshot(folder).find_space(name)
    if old and changed(old.space, layers=source.space.layers) == source.space:
        # Every segment has every layer, so more layers mean writing the space anew, with all that it had.
        had = _held(old)[0]
        replace, layers = not layers <= set(old.space.layers), layers | set(old.space.layers)
        if not layers <= set(source.space.layers) or (replace and not _among(had, keys).all()):
            raise LexstoreError(f"space '{name}' in {folder} has vectors that the source lacks. Copy to a new folder.")
        wanted |= _among(keys, had)
    if not wanted.any():
        log.warning("Space '%s' has none of the rows, and is not copied.", name)
        return {"space": name, "layers": sorted(layers), "copied": 0, "reused": 0}

    made_with = source.space.made_with | {"deepest": source.space.deepest}
    if "folder" in made_with:
        made_with |= folder_record(model_of(source), folder)
    space = changed(source.space, layers=tuple(sorted(layers)), made_with=made_with)
    with growing(folder, space, replace=replace) as writer:
        lacking = wanted & ~_among(keys, _held(writer.base, sound=True)[0]) if writer.base else wanted
        order = np.flatnonzero(lacking)[np.argsort(slots[lacking], kind="stable")]
        _transfer(source, keys[order], slots[order], writer)
    return {
        "space": name,
        "layers": sorted(layers),
        "copied": len(order),
        "reused": int(wanted.sum()) - len(order),
    }


def _transfer(source: StoredSpace, keys: np.ndarray, slots: np.ndarray, writer: SpaceWriter) -> None:
    """Copy the rows at sorted `slots` bit for bit, a segment and a commit at a time."""
    layers, folder = writer.space.layers, source.snapshot.folder
    touched = np.unique(np.searchsorted(source.offsets, slots[slots >= 0], "right") - 1)
    chunks = [source.chunks[layer][i] for layer in layers for i in touched]
    for chunk in chunks:  # or the copy would give damage a fresh checksum
        if fault := chunk.thorough_fault(folder):
            raise DamagedChunkError(f"chunk {chunk.path} of {folder} is {fault}. Run `lexstore verify`.")
    row_bytes = sum(chunk.bytes / chunk.shape[0] for chunk in chunks) / max(len(touched), 1)
    check_room(writer.folder, int(row_bytes * len(slots)))
    step = max(1, int(SEGMENT_BYTES / max(row_bytes, 1)))
    with progress(f"Copying {writer.space.name}", len(slots)) as advance:
        for start in range(0, len(slots), step):
            some, at = keys[start : start + step], slots[start : start + step]
            segment = writer.new_segment()
            for layer in layers:
                for array, rows, _ in source.blocks(layer, at):
                    segment.append({layer: array[rows]})
            if source.space.kind == "token":
                writer.add(segment.finish(token_keys(some[at >= 0], some[at < 0])))
            else:
                writer.add(segment.finish(word_keys(some, source.words(at)["count"])))
            writer.commit()
            advance(len(at))
