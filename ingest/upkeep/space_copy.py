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
from ...store.provenance import MadeWith, Space
from ...store.reporting import log, progress
from ...store.segments import token_keys, word_keys
from ...store.snapshot import Snapshot
from ...store.spaces import SpaceWriter, base_among, growing
from ...store.surprisals import surprisals_query
from ...store.vectors import StoredSpace

pc: Any = pyarrow.compute

SEGMENT_BYTES = 1 << 30


@dataclass(frozen=True)
class AskedKeys:
    token_ids: pa.Array
    words: pa.Array


@dataclass(frozen=True)
class Plan:
    space: Space  # as the copy will have it
    keys: pa.Table  # all that it takes from the source, now or in earlier runs
    is_written_anew: bool


class SpaceCopy:
    """Make one for each space, ask each for its `size`, and only then `run` them."""

    def __init__(
        self,
        source: StoredSpace,
        layers: set[int],
        asked: AskedKeys | None,
        folder: Path,
        *,
        replace: bool,
        drop_vectors: bool,
    ) -> None:
        self._source = source
        self._layers = layers
        self._folder = folder
        self._replace = replace
        self._drop_vectors = drop_vectors
        self._name = source.space.name
        self._offered = _keys_and_slots(source)
        self._is_asked = np.ones(len(self._offered), bool)
        if asked is not None:
            # All spellings of a word go together, or a lookup without case would find another vector.
            keys = asked.token_ids if source.space.kind == "token" else source.spellings(asked.words)
            self._is_asked = _is_in(self._offered["key"], keys)
        self._checked: set[Chunk] = set()

    def size(self, held: list[StoredSpace]) -> int:
        """The bytes to write beside the spaces that the copy has. This refuses whatever `run` would."""
        plan = self._plan(held)
        if not len(plan.keys):
            return 0
        self._check_losses(plan, held)
        lacking = _lacking(plan, base_among(held, plan.space, replace=plan.is_written_anew))
        if len(lacking) and not set(plan.space.layers) <= set(self._source.space.layers):
            raise self._refusal("has vectors that the source lacks. Copy to a new folder.")
        return int(self._check_source(plan, lacking) * len(lacking))

    def run(self) -> dict[str, Any]:
        """Copy a segment and a commit at a time, and return the row of the result."""
        plan = self._plan(Snapshot(self._folder).all_spaces)
        row = {"space": self._name, "layers": list(plan.space.layers), "copied": 0, "reused": 0}
        if not len(plan.keys):
            log.warning("Space '%s' has none of the rows, and is not copied.", self._name)
            return row
        with growing(self._folder, plan.space, replace=plan.is_written_anew) as writer:
            self._check_losses(plan, Snapshot(self._folder).all_spaces)  # again, now that no ingest can add to it
            writer.copied_history = entries_of(self._source.catalog, "space", self._name, self._source.owner)
            writer.read_from(self._source.catalog)
            lacking = _lacking(plan, writer.base)
            step = max(1, int(SEGMENT_BYTES / max(self._check_source(plan, lacking), 1)))
            with progress(f"Copying {self._name}", len(lacking)) as advance:
                for start in range(0, len(lacking), step):
                    self._write_segment(lacking[start : start + step], writer)
                    advance(min(step, len(lacking) - start))
            self._add_surprisals(plan, writer)
        return row | {"copied": len(lacking), "reused": len(plan.keys) - len(lacking)}

    def _plan(self, held: list[StoredSpace]) -> Plan:
        original = self._source.space
        old = next((stored for stored in held if stored.space.name == self._name and not stored.draft), None)
        layers, is_wanted, is_written_anew = self._layers, self._is_asked, self._replace
        if old and old.space.is_same_but_for_layers(original):
            # Every segment has every layer, so more layers mean writing the space anew, with all that it had.
            is_written_anew = not layers <= set(old.space.layers)
            layers = layers | set(old.space.layers)
            is_wanted = is_wanted | _is_in(self._offered["key"], _keys_held(old)["key"])
        space = changed(original, layers=tuple(sorted(layers)), made_with=self._made_with())
        return Plan(space, self._offered.filter(is_wanted), is_written_anew)

    def _check_losses(self, plan: Plan, held: list[StoredSpace]) -> None:
        """Refuse to put the space in the place of another, or of a draft, without leave."""
        namesakes = [stored for stored in held if stored.space.name == self._name]
        others = [stored for stored in namesakes if stored.space != plan.space]
        is_held = any(stored.space == plan.space and not stored.draft for stored in namesakes)
        if plan.is_written_anew or not is_held:  # else it is only extended
            for old in others:
                self._check_loss_of(old, plan)

    def _check_loss_of(self, old: StoredSpace, plan: Plan) -> None:
        only_gains_layers = not old.draft and old.space.is_same_but_for_layers(plan.space)
        if not only_gains_layers and not self._replace:
            differences = old.space.differences(plan.space)
            raise self._refusal(f"was made with {differences}. Add --replace to take the source's.")
        loses_vectors = not _covers(plan, old)
        loses_surprisals = not _is_in(_surprisals(old)["token_id"], _surprisals(self._source)["token_id"]).all()
        if loses_vectors and only_gains_layers:
            raise self._refusal("has vectors that the source lacks. Copy to a new folder.")
        if (loses_vectors or loses_surprisals) and not self._drop_vectors:
            what = "rows or layers" if loses_vectors else "surprisals"
            raise self._refusal(f"has {what} that its replacement lacks. Add --drop-vectors to lose them.")

    def _refusal(self, reason: str) -> LexstoreError:
        return LexstoreError(f"space '{self._name}' in {self._folder} {reason}")

    def _made_with(self) -> MadeWith:
        space = self._source.space
        made_with = changed(space.made_with, deepest=space.deepest if space.layers else None)
        if made_with.folder is None:
            return made_with
        return changed(made_with, **folder_record(model_of(self._source), self._folder))

    def _check_source(self, plan: Plan, keys: pa.Table) -> float:
        """Check the chunks that hold these keys, or damage would get a fresh checksum. Return a row's bytes."""
        segments = self._source.segments_of(keys["slot"].to_numpy())
        chunks = [self._source.chunks[layer][segment] for segment in segments for layer in plan.space.layers]
        for chunk in chunks:
            if chunk not in self._checked:
                chunk.check(self._source.catalog.folder)
                self._checked.add(chunk)
        return sum(chunk.bytes / chunk.shape[0] for chunk in chunks) / max(len(segments), 1)

    def _write_segment(self, keys: pa.Table, writer: SpaceWriter) -> None:
        slots = keys["slot"].to_numpy()
        segment = writer.new_segment()
        for layer in writer.space.layers:
            for block in self._source.blocks(layer, slots):
                segment.append({layer: block})
            self._source.unmap()
        if writer.space.kind == "token":
            token_ids = keys["key"].to_numpy()
            index = token_keys(token_ids[slots >= 0], without_vectors=token_ids[slots < 0])
        else:
            index = word_keys(keys["key"].combine_chunks(), keys["count"])
        writer.add(segment.finish(index))
        writer.commit()

    def _add_surprisals(self, plan: Plan, writer: SpaceWriter) -> None:
        """Also of tokens that an earlier run copied, when the source had none yet."""
        if not self._source.space.made_with.surprisal:
            return
        offered = _surprisals(self._source)
        is_lacking = _is_in(offered["token_id"], plan.keys["key"])
        if writer.base:
            is_lacking &= ~_is_in(offered["token_id"], _surprisals(writer.base)["token_id"])
        if is_lacking.any():
            writer.add(writer.new_segment().finish(surprisals=offered.filter(is_lacking)))


def _surprisals(stored: StoredSpace) -> pa.Table:
    return stored.catalog.table(surprisals_query(stored.catalog, stored.owner))


def _lacking(plan: Plan, base: StoredSpace | None) -> pa.Table:
    """The plan's keys that `base` does not hold in a sound segment."""
    if base is None:
        return plan.keys
    held = _keys_held(base)
    return plan.keys.filter(~_is_in(plan.keys["key"], held["key"].filter(held["sound"])))


def _covers(plan: Plan, old: StoredSpace) -> bool:
    """Whether each vector of `old` gets a successor."""
    has_the_layers = old.space.kind == plan.space.kind and set(old.space.layers) <= set(plan.space.layers)
    return has_the_layers and bool(_is_in(_keys_held(old)["key"], plan.keys["key"]).all())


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
