"""Copying some layers and rows of one space, bit for bit."""

from dataclasses import dataclass
from dataclasses import replace as changed
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute

from ...query.commands import folder_record, model_of
from ...store.chunks import Chunk
from ...store.errors import LexstoreError
from ...store.history import entries_of
from ...store.indexes import ranges
from ...store.provenance import MadeWith
from ...store.reporting import log, progress
from ...store.segments import token_keys, word_keys
from ...store.spaces import SpaceWriter, base_among, growing
from ...store.vectors import StoredSpace

pc: Any = pyarrow.compute

SEGMENT_BYTES = 1 << 30


@dataclass(frozen=True)
class AskedKeys:
    token_ids: pa.Array
    words: pa.Array


class SpaceCopy:
    """Make one for each space, `plan` them all, and only then `run` them. Only `plan` refuses."""

    def __init__(self, source: StoredSpace, layers: set[int], asked: AskedKeys | None, folder: Path) -> None:
        self._source = source
        self._folder = folder
        self._asked_layers = layers
        self._offered = _keys_and_slots(source)
        self._is_asked = np.ones(len(self._offered), bool)
        if asked is not None:
            # All spellings of a word go together, or a lookup without case would find another vector.
            keys = asked.token_ids if source.space.kind == "token" else source.spellings(asked.words)
            self._is_asked = _is_in(self._offered["key"], keys)
        self._checked: set[Chunk] = set()

    def plan(self, held: list[StoredSpace], *, replace: bool) -> int:
        """Decide what to write beside the spaces that the copy has, and return its size in bytes."""
        original = self._source.space
        namesakes = {stored.draft: stored for stored in held if stored.space.name == original.name}
        old, draft = namesakes.get(False), namesakes.get(True)
        layers, is_wanted = self._asked_layers, self._is_asked
        self._is_written_anew = replace
        if old and old.space.is_same_but_for_layers(original):
            # Every segment has every layer, so more layers mean writing the space anew, with all that it had.
            had = _keys_held(old)["key"]
            self._is_written_anew = not layers <= set(old.space.layers)
            if self._is_written_anew and not _is_in(had, self._offered["key"]).all():
                raise self._source_lacks()
            layers = layers | set(old.space.layers)
            is_wanted = is_wanted | _is_in(self._offered["key"], had)
        self._wanted = self._offered.filter(is_wanted)
        self._space = changed(original, layers=tuple(sorted(layers)), made_with=self._made_with())
        if not len(self._wanted):
            return 0
        if old and not replace and not old.space.is_same_but_for_layers(original):
            raise LexstoreError(
                f"space '{original.name}' in {self._folder} was made with {old.space.differences(self._space)}. "
                f"Add --replace to take the source's, or name only other spaces."
            )
        if self._is_written_anew and not replace and draft and draft.space != self._space:
            raise LexstoreError(
                f"{self._folder} has an unfinished space '{original.name}'. Finish it, or add --replace to discard it."
            )
        lacking = self._lacking(base_among(held, self._space, replace=self._is_written_anew))
        if len(lacking) and not layers <= set(original.layers):
            raise self._source_lacks()
        return int(self._check_source(lacking) * len(lacking))

    def run(self) -> dict[str, Any]:
        """Copy what was planned, a segment and a commit at a time, and return the row of the result."""
        name, lacking = self._space.name, self._wanted
        if not len(self._wanted):
            log.warning("Space '%s' has none of the rows, and is not copied.", name)
        else:
            with growing(self._folder, self._space, replace=self._is_written_anew) as writer:
                writer.copied_history = entries_of(self._source.catalog, "space", name, self._source.owner)
                lacking = self._lacking(writer.base)
                step = max(1, int(SEGMENT_BYTES / max(self._check_source(lacking), 1)))
                with progress(f"Copying {name}", len(lacking)) as advance:
                    for start in range(0, len(lacking), step):
                        self._write_segment(lacking[start : start + step], writer)
                        advance(min(step, len(lacking) - start))
        reused = len(self._wanted) - len(lacking)
        return {"space": name, "layers": list(self._space.layers), "copied": len(lacking), "reused": reused}

    def _source_lacks(self) -> LexstoreError:
        return LexstoreError(
            f"space '{self._source.space.name}' in {self._folder} has vectors that the source lacks. "
            f"Copy to a new folder."
        )

    def _made_with(self) -> MadeWith:
        made_with = changed(self._source.space.made_with, deepest=self._source.space.deepest)
        if made_with.folder is None:
            return made_with
        return changed(made_with, **folder_record(model_of(self._source), self._folder))

    def _lacking(self, base: StoredSpace | None) -> pa.Table:
        """The wanted keys that `base` does not hold in a sound segment."""
        if base is None:
            return self._wanted
        held = _keys_held(base)
        return self._wanted.filter(~_is_in(self._wanted["key"], held["key"].filter(held["sound"])))

    def _check_source(self, keys: pa.Table) -> float:
        """Check the chunks that hold these keys, or damage would get a fresh checksum. Return a row's bytes."""
        segments = self._source.segments_of(keys["slot"].to_numpy())
        chunks = [self._source.chunks[layer][segment] for segment in segments for layer in self._space.layers]
        for chunk in chunks:
            if chunk not in self._checked:
                chunk.check(self._source.catalog.folder)
                self._checked.add(chunk)
        return sum(chunk.bytes / chunk.shape[0] for chunk in chunks) / max(len(segments), 1)

    def _write_segment(self, keys: pa.Table, writer: SpaceWriter) -> None:
        slots = keys["slot"].to_numpy()
        segment = writer.new_segment()
        for layer in self._space.layers:
            for block in self._source.blocks(layer, slots):
                segment.append({layer: block})
            self._source.unmap()
        if self._space.kind == "token":
            token_ids = keys["key"].to_numpy()
            index = token_keys(token_ids[slots >= 0], without_pieces=token_ids[slots < 0])
        else:
            index = word_keys(keys["key"].combine_chunks(), keys["count"])
        writer.add(segment.finish(index))
        writer.commit()


def _keys_and_slots(stored: StoredSpace) -> pa.Table:
    """Every `key` with its `slot`, in the order of the slots. Words also have their `count`."""
    if stored.space.kind == "type":
        return stored.words().rename_columns({"word": "key"})
    token_ids, slots = stored.tokens()
    return pa.table({"key": token_ids, "slot": slots}).sort_by("slot")


def _keys_held(stored: StoredSpace) -> pa.Table:
    """Every `key`, and whether it is `sound`."""
    keys = stored.sound_keys()
    if stored.space.kind == "type":
        return keys.rename_columns({"word": "key"})
    starts, lengths, sound = (column.to_numpy() for column in keys.columns)
    return pa.table({"key": ranges(starts, lengths), "sound": np.repeat(sound, lengths)})


def _is_in(keys: pa.ChunkedArray, others: pa.Array | pa.ChunkedArray) -> np.ndarray:
    return pc.is_in(keys, others).to_numpy()
