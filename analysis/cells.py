"""Parts of a result's rows, which analyses join with `|`."""

from collections.abc import Mapping
from typing import Any

import pyarrow as pa

Cells = dict[str, Any]  # some of one row's values, under their columns' names


def repeated(cells: Mapping[str, Any], rows: int) -> Cells:
    """Each cell as a column of so many rows."""
    return {name: pa.repeat(value, rows) for name, value in cells.items()}
