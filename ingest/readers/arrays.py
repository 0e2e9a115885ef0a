"""Arrow's compute functions, and the step from its masks to NumPy's."""

from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute
from numpy.typing import NDArray

pc: Any = pyarrow.compute  # its functions are made at import, so a type checker sees none

Indices = NDArray[np.integer]
Mask = NDArray[np.bool_]


def mask(flags: pa.Array | pa.ChunkedArray) -> Mask:
    return flags.to_numpy(zero_copy_only=False)
