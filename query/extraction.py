"""`get`: rows with their vectors, as a table or as a file for another tool."""

from collections.abc import Callable, Iterator
from functools import cached_property, partial
from itertools import groupby, product
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from ..store.actions import current_action
from ..store.chunks import DamagedChunkError
from ..store.errors import LexstoreError
from ..store.reporting import log
from ..store.snapshot import Snapshot
from .array_files import write_npy, write_zarr
from .columns import find_column, with_columns
from .connection import Connection, Missing, Rows, one_snapshot
from .keys import Key, Keys, token_column
from .lookup import Lookup
from .results import Result
from .selections import Combine, Selection, labels, select

READ_AT_ONCE_BYTES = 1 << 26  # a larger result is read when it is first used, so that it can be streamed instead


class Vectors(Result):
    """The rows once for each layer, with a `vector`. `array` holds the vectors as (layers, rows, dim).

    Writing `.npy` or `.zarr` needs neither, so those files may be larger than memory.
    """

    def __init__(self, rows: pa.Table, lookup: Lookup, selections: list[Selection], kept: np.ndarray) -> None:
        """`kept` has the indexes of the rows to give."""
        self.action = current_action()
        self._folder = lookup.snapshot.folder
        self._lookup = lookup
        self._selections = selections
        self._kept = kept
        self._rows = rows if len(kept) == len(rows) else rows.take(kept)
        self._key_names = [keys.name for keys in lookup.keys]
        self._labels = labels(selections)
        self.brief = [*self._key_names, "form", "word", "layer", "vector"]
        widths = {lookup.vectors(selection, kept[:0]).shape[1] for selection in selections}
        if len(widths) > 1:
            raise LexstoreError(f"the layers of '{selections[0].space}' differ in width. Get them one at a time.")
        self.shape = (len(selections), len(kept), widths.pop())
        if 4 * np.prod(self.shape) <= READ_AT_ONCE_BYTES:
            self.array = self._read()
        else:
            self._hold_chunks()

    def _hold_chunks(self) -> None:
        """So that the vectors can still be read after their space has been removed or replaced."""
        parts = [part for selection in self._selections for part in selection.parts]
        for part, keys in product(parts, self._lookup.keys):
            if part.stored:
                part.stored.hold(part.layers, self._lookup.slots(keys, part.stored))

    def _vectors(self, selection: Selection, rows: np.ndarray) -> np.ndarray:
        try:
            return self._lookup.vectors(selection, rows)
        except DamagedChunkError as error:
            if not self._lookup.snapshot.is_stale():
                raise
            raise DamagedChunkError(
                f"'{selection.space}' has changed since get() was called, and its vectors had not been read. "
                f"Call get() again."
            ) from error

    @cached_property
    def array(self) -> np.ndarray:
        return self._read()

    def _read(self) -> np.ndarray:
        if len(self._selections) == 1:
            return self._vectors(self._selections[0], self._kept)[None]
        array = np.empty(self.shape, np.float32)
        for layer, selection in enumerate(self._selections):
            array[layer] = self._vectors(selection, self._kept)
        return array

    @cached_property
    def table(self) -> pa.Table:
        layers, rows, dim = self.shape
        added: dict[str, Any] = {}
        if layers > 1:
            added["layer"] = np.repeat([label["layer"] for label in self._labels], rows)
        added["vector"] = pa.FixedSizeListArray.from_arrays(pa.array(self.array.ravel()), dim or 1)
        return with_columns(pa.concat_tables([self._rows] * layers), added)

    def __len__(self) -> int:
        return self.shape[0] * self.shape[1]

    def __getstate__(self) -> dict[str, Any]:
        """The vectors, in place of the open store that they come from."""
        state = vars(self) | {"array": self.array}
        return {name: value for name, value in state.items() if name not in ("_lookup", "_selections", "table")}

    def _blocks(self, layer: int, size: int) -> Iterator[np.ndarray]:
        """One layer's vectors, `size` rows at a time."""
        for start in range(0, len(self._kept), size):
            if "array" in vars(self):
                yield self.array[layer, start : start + size]
                continue
            selection = self._selections[layer]
            yield self._vectors(selection, self._kept[start : start + size])
            for part in selection.parts:
                if part.stored:
                    part.stored.unmap()

    def _places(self) -> pa.Table | None:
        """Where each row's token stands, if each has one. `sentence_rank` follows the order of the text."""
        keys = Keys.of(self._rows, self._key_names[0])
        if not keys.are_tokens or (keys.sizes != 1).any():
            return None
        snapshot = Snapshot(self._folder)  # the connection may be closed by now, and an id never changes its meaning
        rank = "(SELECT rowid FROM sentences AS s WHERE s.sentence_id = tokens.sentence_id)"
        places = token_column(snapshot, keys.members, f"(sentence_id, {rank}, position, form)")
        return pa.table(places.flatten(), ["sentence_id", "sentence_rank", "position", "form"])

    def writers(self) -> dict[str, Callable[[Path], None]]:
        word2vec = {suffix: partial(self._word2vec, binary=suffix == ".bin") for suffix in (".vec", ".bin")}
        return {".npy": self._npy, ".zarr": self._zarr, ".h5": self._hdf5, **word2vec}

    def _npy(self, path: Path) -> None:
        write_npy(path, self.shape, self._blocks)

    def _zarr(self, path: Path) -> None:
        keys = [Keys.of(self._rows, name) for name in self._key_names]
        made_by = self.action.command if self.action else None
        write_zarr(
            path, self.shape, self._blocks, labels=self._labels, keys=keys, places=self._places(), made_by=made_by
        )

    def _word2vec(self, path: Path, binary: bool) -> None:
        from .vector_files import write_word2vec

        if self.shape[0] > 1:
            raise LexstoreError("word2vec's formats hold one layer. Name one, or write .npy or .h5.")
        write_word2vec(path, self._names(), self.array[0], binary)

    def _names(self) -> list[str]:
        """Each row's key as text. A token goes by the column `word`, if there is one."""
        column = self._key_names[0]
        if Keys.of(self._rows, column).are_tokens:
            column = find_column(self._rows, "word") or column
        names = self._rows[column].to_pylist()
        return ["_".join(map(str, name)) if isinstance(name, list) else str(name) for name in names]

    def _hdf5(self, path: Path) -> None:
        from .vector_files import write_hdf5

        places = self._places()
        if places is None:  # each row stands as a sentence of one word
            write_hdf5(path, [(i, [name]) for i, name in enumerate(self._names())], self.array)
            return
        sentence, position, forms = (places[name].to_numpy() for name in ("sentence_rank", "position", "form"))
        order = np.lexsort((position, sentence))
        sentences = [[forms[i] for i in rows] for _, rows in groupby(order, lambda i: sentence[i])]
        if not np.array_equal(position[order], [i + 1 for words in sentences for i in range(len(words))]):
            log.warning("The rows are not whole sentences, so each data set holds just the chosen tokens.")
        write_hdf5(path, list(enumerate(sentences)), self.array[:, order])


@one_snapshot
def get(
    db: Connection,
    space: str,
    rows: Rows,
    *,
    key: Key = None,
    missing: Missing = "error",
    combine: Combine = "mean",
) -> Vectors:
    """`rows` in their order, each with its `vector`. With `@all` they repeat for each `layer`."""
    table = db.rows(rows)
    selections = select(db.snapshot, space, combine)
    lookup = Lookup(db.snapshot, table, key, rows)
    return Vectors(table, lookup, selections, np.flatnonzero(lookup.kept(selections, missing)))
