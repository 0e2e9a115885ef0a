"""A column as colours: a scale for numbers, and a colour for each of the commonest values of anything else."""

from collections import Counter
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from ...query.display import cell_text
from ..sampling.features import holds_numbers

MOST_WHOLE_CLASSES = 10  # Whole numbers with no more values than this are classes, such as clusters.


@dataclass(frozen=True)
class Colouring:
    """Without `classes`, `values` has each row's number, or NaN. With them, it has its index among them."""

    values: np.ndarray
    classes: list[str] | None = None  # the commonest first

    @classmethod
    def of(cls, column: pa.ChunkedArray) -> "Colouring":
        if holds_numbers(column.type) and (
            pa.types.is_floating(column.type) or len(column.unique()) > MOST_WHOLE_CLASSES
        ):
            numbers = column.cast(pa.float64(), safe=False).to_numpy()
            return cls(np.where(np.isfinite(numbers), numbers, np.nan))
        return cls.of_texts([cell_text(value) for value in column.to_pylist()])

    @classmethod
    def of_texts(cls, texts: list[str]) -> "Colouring":
        counts = Counter(texts)
        classes = sorted(counts, key=lambda text: (-counts[text], text))
        index = {text: i for i, text in enumerate(classes)}
        return cls(np.array([index[text] for text in texts]), classes)
