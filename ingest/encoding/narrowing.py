"""When float32 vectors may be stored as float16."""

from typing import Any, Literal

import numpy as np

Dtype = Literal["float16", "float32"]

MOST_CHANGE = 1e-3  # of a vector's length


def half_keeps(half: Any, exact: Any) -> Any:
    """Whether float16 keeps every one of (rows, dim) to 0.1%. It fails for values too large or too small.

    Both are arrays, or both are tensors: a GPU answers this itself, and `--from` runs without torch.
    """
    change = half - exact
    return ((change * change).sum(1) <= MOST_CHANGE**2 * (exact * exact).sum(1)).all()


def narrowed(vectors: np.ndarray, dtype: Dtype) -> np.ndarray:
    """Float32 vectors as float16, if that is asked for and keeps them."""
    if dtype == "float32":
        return vectors
    with np.errstate(over="ignore"):
        half = vectors.astype(np.float16)
        return half if half_keeps(half, vectors) else vectors
