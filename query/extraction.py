"""`get`: rows with their vectors, as a table or as a file for another tool."""

from collections.abc import Callable
from functools import partial
from itertools import groupby
from pathlib import Path

import numpy as np
import pyarrow as pa

from ..store.errors import LexstoreError
from ..store.reporting import log
from ..store.snapshot import Snapshot
from .columns import find_column, with_columns
from .connection import Connection, Missing, Rows, one_snapshot
from .keys import Key, Keys, token_column
from .lookup import Lookup
from .results import Result
from .selections import Combine, labels, select


class Vectors(Result):
    """The rows once for each layer, with a `vector`. `array` holds the vectors as (layers, rows, dim)."""

    def __init__(self, table: pa.Table, array: np.ndarray, key: str, snapshot: Snapshot) -> None:
        super().__init__(table)
        self.array, self._snapshot = array, snapshot
        self._rows, self._key = table[: array.shape[1]], key

    def writers(self) -> dict[str, Callable[[Path], None]]:
        word2vec = {suffix: partial(self._word2vec, binary=suffix == ".bin") for suffix in (".vec", ".bin")}
        return {".npy": self._npy, ".h5": self._hdf5, **word2vec}

    def _npy(self, path: Path) -> None:
        np.save(path, self.array if len(self.array) > 1 else self.array[0])

    def _word2vec(self, path: Path, binary: bool) -> None:
        from .vector_files import write_word2vec

        if len(self.array) > 1:
            raise LexstoreError("word2vec's formats hold one layer. Name one, or write .npy or .h5.")
        write_word2vec(path, self._names(), self.array[0], binary)

    def _names(self) -> list[str]:
        """Each row's key as text. A token goes by the column `word`, if there is one."""
        are_tokens = Keys.of(self._rows, self._key).are_tokens
        names = self._rows[(are_tokens and find_column(self._rows, "word")) or self._key].to_pylist()
        return ["_".join(map(str, name)) if isinstance(name, list) else str(name) for name in names]

    def _hdf5(self, path: Path) -> None:
        from .vector_files import write_hdf5

        keys = Keys.of(self._rows, self._key)
        if not keys.are_tokens or (keys.sizes != 1).any():  # each row stands as a sentence of one word
            write_hdf5(path, [(i, [name]) for i, name in enumerate(self._names())], self.array)
            return
        place = "((SELECT rowid FROM sentences AS s WHERE s.sentence_id = tokens.sentence_id), position, form)"
        places = token_column(self._snapshot, keys.members, place)
        sentence, position, forms = (field.to_numpy(zero_copy_only=False) for field in places.flatten())
        order = np.lexsort((position, sentence))
        sentences = [[forms[i] for i in rows] for _, rows in groupby(order, sentence.__getitem__)]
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
    selections, lookup = select(db.snapshot, space, combine), Lookup(db.snapshot, table, key, rows)
    kept = lookup.kept(selections, missing)
    layers = [lookup.vectors(selection, kept) for selection in selections]
    if len({layer.shape for layer in layers}) > 1:
        raise LexstoreError(f"the layers of '{space}' differ in width. Get them one at a time.")
    array = np.stack(layers) if len(layers) > 1 else layers[0][None]
    table = pa.concat_tables([table if kept.all() else table.filter(kept)] * len(array))
    added = {"layer": np.repeat([label["layer"] for label in labels(selections)], kept.sum())} if layers[1:] else {}
    vector = pa.FixedSizeListArray.from_arrays(pa.array(array.ravel()), array.shape[2] or 1)
    return Vectors(with_columns(table, {**added, "vector": vector}), array, lookup.keys[0].name, db.snapshot)
