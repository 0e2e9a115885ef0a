"""Reading a space's vectors, by their slots."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import product

import numpy as np

from .catalog import Catalog
from .machine import usable_cores
from .provenance import Space
from .space_index import SpaceIndex

BLOCK_VALUES = 1 << 17  # a block of this many values stays in a core's cache while it is widened
BLOCKS_PER_THREAD = 32  # fewer are not worth starting one
MOST_MAPPED = 4_096  # chunks of one space. Linux lets a process map 65,530 files.
CORES = min(usable_cores(), 8)


class StoredSpace(SpaceIndex):
    """A space's index, and the vectors behind it."""

    def __init__(self, catalog: Catalog, owner: str, draft: bool, space: Space) -> None:
        super().__init__(catalog, owner, draft, space)
        self._mapped: dict[tuple[int, int], np.ndarray] = {}
        self._held: dict[tuple[int, int], np.ndarray] = {}

    def _array(self, layer: int, segment: int) -> np.ndarray:
        array = self._mapped.get((layer, segment))
        if array is None:
            if len(self._mapped) >= MOST_MAPPED:
                self.unmap()
            chunk = self.chunks[layer][segment]
            if (layer, segment) in self._held and chunk.fault(self.catalog.folder) == "missing":
                return self._held[layer, segment]
            array = self._mapped[layer, segment] = chunk.read(self.catalog.folder)
        return array

    def hold(self, layers: Iterable[int], slots: np.ndarray) -> None:
        """Keep the chunks of some slots readable even if the space is removed, as far as `MOST_MAPPED` allows.

        These maps are read only then, so until that they take no memory.
        """
        for layer, segment in product(layers, self.segments_of(slots)):
            if (layer, segment) not in self._held and len(self._held) < MOST_MAPPED:
                self._held[layer, segment] = self.chunks[layer][segment].read(self.catalog.folder)

    def unmap(self) -> None:
        """Let go of the chunks that were read, and of the memory that their pages take."""
        self._mapped.clear()

    def blocks(self, layer: int, slots: np.ndarray) -> Iterator[np.ndarray]:
        """The vectors at sorted slots, as they are stored, a block at a time."""
        for segment, place in self._places(layer, slots):
            yield self._block(layer, segment, slots[place])

    def _places(self, layer: int, slots: np.ndarray) -> Iterator[tuple[int, slice]]:
        """Cut sorted slots into blocks that fit a core's cache, each within one segment."""
        bounds = np.searchsorted(slots, self.offsets)
        step = max(1, BLOCK_VALUES // max(self.dim(layer), 1))
        for segment in np.flatnonzero(np.diff(bounds)).tolist():
            first, stop = bounds[segment : segment + 2].tolist()
            for start in range(first, stop, step):
                yield segment, slice(start, min(start + step, stop))

    def _block(self, layer: int, segment: int, slots: np.ndarray) -> np.ndarray:
        array, rows = self._array(layer, segment), slots - self.offsets[segment]
        are_consecutive = rows[-1] - rows[0] == len(rows) - 1 and (np.diff(rows) == 1).all()
        return array[rows[0] : rows[-1] + 1] if are_consecutive else array.take(rows, axis=0)

    def visit(self, layer: int, slots: np.ndarray, use: Callable[[slice, np.ndarray], None]) -> None:
        """Call `use(place, float32 vectors of slots[place])` for blocks of sorted slots, on all cores.

        The vectors are valid only during the call.
        """

        def work(places: Sequence[tuple[int, slice]]) -> None:
            scratch = np.empty((max(place.stop - place.start for _, place in places), self.dim(layer)), np.float32)
            for segment, place in places:
                block = self._block(layer, segment, slots[place])
                use(place, block if block.dtype == np.float32 else widen(block, scratch[: len(block)]))

        places = list(self._places(layer, slots))
        threads = min(CORES, len(slots) * self.dim(layer) // (BLOCKS_PER_THREAD * BLOCK_VALUES), len(places))
        if threads > 1:
            with ThreadPoolExecutor(threads) as pool:
                list(pool.map(work, [places[i::threads] for i in range(threads)]))
        elif places:
            work(places)

    def gather(self, layer: int, slots: np.ndarray) -> np.ndarray:
        """The float32 vectors, (slots, dim), in the order asked for. A negative slot gives NaN."""
        out = np.empty((len(slots), self.dim(layer)), np.float32)
        order = np.argsort(slots)
        out[slots < 0] = np.nan

        def put(place: slice, vectors: np.ndarray) -> None:
            out[order[place]] = vectors

        self.visit(layer, slots[order], put)
        return out


def widen(block: np.ndarray, out: np.ndarray) -> np.ndarray:
    """Write finite floats into the float32 array `out`, and return it.

    NumPy's cast from float16 is several times slower than moving the bits into place and
    correcting the exponent's bias by a product.
    """
    if block.dtype != np.float16:
        out[...] = block
        return out
    bits = out.view(np.int32)
    bits[...] = block.view(np.int16)
    bits <<= 13
    bits &= np.int32(-0x70002000)  # keeps the sign, and clears the three copies of it
    out *= np.float32(2.0**112)
    return out


def stored_spaces(catalog: Catalog) -> list[StoredSpace]:
    rows = catalog.table("FROM lexstore.spaces").to_pylist()
    return [StoredSpace(catalog, row["owner"], row["draft"], Space.from_row(row)) for row in rows]
