"""What lexstore adds to SQL: `vector(space, key)` and `spearman(a, b)`."""

import threading

import numpy as np
import pyarrow as pa
from duckdb.func import FunctionNullHandling, PythonUDFType

from ..store.errors import LexstoreError
from ..store.snapshot import Snapshot
from .keys import keys_table
from .lookup import Lookup
from .selections import select_one

KEY_TYPES = ("BIGINT", "VARCHAR", "BIGINT[]", "VARCHAR[]")
VECTOR_MACRO = "CREATE TEMP MACRO vector" + ", ".join(
    f"(space VARCHAR, key {kind}) AS lexstore_vector_{i}(space, key)" for i, kind in enumerate(KEY_TYPES)
)
SPEARMAN_MACRO = "CREATE TEMP MACRO spearman(a, b) AS lexstore_spearman(list({'a': a::DOUBLE, 'b': b::DOUBLE}))"


def define_vector(snapshot: Snapshot) -> None:
    """Give a snapshot the function. A key without a vector gives NULL.

    A Python function cannot be overloaded, so a typed macro picks one for each kind of key. Nor can
    it use the connection that calls it, so it looks keys up through a twin.
    """
    twin = snapshot.twin()
    one_at_a_time = threading.Lock()

    def vectors(spaces: pa.ChunkedArray, keys: pa.ChunkedArray) -> pa.Array:
        pieces, places = [], []
        with one_at_a_time:
            for space in spaces.unique().to_pylist():
                if space is None:
                    raise LexstoreError("vector() takes a space's name first, and got NULL.")
                rows = np.flatnonzero(spaces.to_numpy() == space)
                lookup = Lookup(twin, keys_table(keys.take(rows).combine_chunks()))
                pieces.append(_lists(lookup.vectors(select_one(twin, space), np.ones(len(rows), bool))))
                places.append(rows)
        if len(pieces) == 1:
            return pieces[0]
        return pa.concat_arrays(pieces).take(np.argsort(np.concatenate(places)))

    for i, kind in enumerate(KEY_TYPES):
        snapshot.duck.create_function(
            f"lexstore_vector_{i}",
            vectors,
            ["VARCHAR", kind],
            "FLOAT[]",
            type=PythonUDFType.ARROW,
            null_handling=FunctionNullHandling.SPECIAL,
        )
    snapshot.run(VECTOR_MACRO)


def define_spearman(snapshot: Snapshot) -> None:
    """Give a snapshot the aggregate. Like `corr`, it leaves out a row with a NULL, and here one with NaN too."""

    def correlations(groups: pa.ChunkedArray) -> pa.Array:
        lists = groups.combine_chunks()
        pairs = np.array([side.to_numpy(zero_copy_only=False) for side in lists.flatten().flatten()])
        ends = np.cumsum(lists.value_lengths().fill_null(0).to_numpy())
        return pa.array(map(_spearman, np.hsplit(pairs, ends[:-1])), pa.float64())

    snapshot.duck.create_function(
        "lexstore_spearman",
        correlations,
        ["STRUCT(a DOUBLE, b DOUBLE)[]"],
        "DOUBLE",
        type=PythonUDFType.ARROW,
        null_handling=FunctionNullHandling.SPECIAL,
    )
    snapshot.run(SPEARMAN_MACRO)


def _spearman(pairs: np.ndarray) -> float | None:
    """Of (2, rows). It is None if a side does not vary."""
    ranks = []
    for side in pairs[:, ~np.isnan(pairs).any(0)]:
        _, value, counts = np.unique(side, return_inverse=True, return_counts=True)
        if len(counts) < 2:
            return None
        ranks.append((np.cumsum(counts) - counts / 2)[value])
    return np.corrcoef(ranks)[0, 1]


def _lists(vectors: np.ndarray) -> pa.Array:
    offsets = np.arange(len(vectors) + 1, dtype=np.int32) * vectors.shape[1]
    return pa.ListArray.from_arrays(offsets, vectors.ravel(), mask=pa.array(np.isnan(vectors[:, :1]).all(1)))


FUNCTIONS = {"vector": define_vector, "spearman": define_spearman}
