"""Arrow's compute functions, and a few steps that the readers take with its arrays."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute
from numpy.typing import NDArray

pc: Any = pyarrow.compute  # its functions are made at import, so a type checker sees none

LONG_COLUMN = 10_000  # on shorter ones, threads would only wait for the interpreter's lock

Indices = NDArray[np.integer]
Mask = NDArray[np.bool_]


def mask(flags: pa.Array | pa.ChunkedArray) -> Mask:
    return flags.to_numpy(zero_copy_only=False)


def changes(values: pa.Array | pa.ChunkedArray) -> Mask:
    """Whether each value differs from the one before it. The first does, and so does any beside a NULL."""
    return np.append(True, mask(pc.not_equal(values[1:], values[:-1]).fill_null(True)))


def map_columns(function: Callable[[Any], Any], columns: Sequence[Any], rows: int) -> list[Any]:
    """`function` of each column, or of its name, on all cores if they have many rows."""
    if rows < LONG_COLUMN:
        return list(map(function, columns))
    with ThreadPoolExecutor(pa.cpu_count()) as pool:
        return list(pool.map(function, columns))


def as_one_cell(data: bytes) -> pa.Array:
    """Without a copy, for Arrow's regular expressions, which take linear time."""
    offsets = pa.py_buffer(np.array([0, len(data)], np.int64))
    return pa.Array.from_buffers(pa.large_binary(), 1, [None, offsets, pa.py_buffer(data)])
