"""Reading a space's vectors, by their slots."""

import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from .catalog import Catalog
from .chunks import widen
from .index import SpaceIndex
from .provenance import Space

BLOCK_VALUES = 1 << 17  # a block of this many values stays in a core's cache while it is widened
CORES = min(os.cpu_count() or 1, 8)


class StoredSpace(SpaceIndex):
    """A space's index, and the vectors behind it."""

    def __init__(self, catalog: Catalog, owner: str, draft: bool, space: Space) -> None:
        super().__init__(catalog, owner, draft, space)
        self._mapped: dict[tuple[int, int], np.ndarray] = {}

    def _array(self, layer: int, segment: int) -> np.ndarray:
        if (layer, segment) not in self._mapped:
            self._mapped[layer, segment] = self.chunks[layer][segment].read(self.catalog.folder)
        return self._mapped[layer, segment]

    def blocks(self, layer: int, slots: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray, slice]]:
        """Cut sorted slots into cache-sized blocks: a mapped chunk, rows of it, and their place in `slots`."""
        bounds = np.searchsorted(slots, self.offsets).tolist()
        step = max(1, BLOCK_VALUES // max(self.dim(layer), 1))
        for segment, offset in enumerate(self.offsets[:-1].tolist()):
            for start in range(bounds[segment], bounds[segment + 1], step):
                place = slice(start, min(start + step, bounds[segment + 1]))
                yield self._array(layer, segment), slots[place] - offset, place

    def visit(self, layer: int, slots: np.ndarray, use: Callable[[slice, np.ndarray], None]) -> None:
        """Call `use(place, float32 vectors of slots[place])` for blocks of sorted slots, on all cores.

        The vectors are valid only during the call.
        """

        def work(blocks: Sequence[tuple[np.ndarray, np.ndarray, slice]]) -> None:
            scratch = np.empty((max(len(rows) for _, rows, _ in blocks), self.dim(layer)), np.float32)
            for array, rows, place in blocks:
                whole = rows[-1] - rows[0] == len(rows) - 1 and (np.diff(rows) == 1).all()
                block = array[rows[0] : rows[-1] + 1] if whole else array.take(rows, axis=0)
                use(place, block if block.dtype == np.float32 else widen(block, scratch[: len(rows)]))

        blocks = list(self.blocks(layer, slots))
        threads = min(CORES, len(slots) * self.dim(layer) // (32 * BLOCK_VALUES), len(blocks))
        if threads > 1:
            with ThreadPoolExecutor(threads) as pool:
                list(pool.map(work, [blocks[i::threads] for i in range(threads)]))
        elif blocks:
            work(blocks)

    def gather(self, layer: int, slots: np.ndarray) -> np.ndarray:
        """The float32 vectors, (slots, dim), in the order asked for. A negative slot gives NaN."""
        out = np.empty((len(slots), self.dim(layer)), np.float32)
        order = np.argsort(slots)
        out[slots < 0] = np.nan
        self.visit(layer, slots[order], lambda place, vectors: out.__setitem__(order[place], vectors))
        return out
