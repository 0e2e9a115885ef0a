"""Independent pieces of work on all cores, and blocks of rows that keep memory bounded."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import TypeVar

from threadpoolctl import ThreadpoolController

from ...store import machine

Item = TypeVar("Item")
Result = TypeVar("Result")

WORKING_BYTES = 2 * 10**9
BLOCK_CELLS = 2**21  # enough for matrix products to run at full speed
CACHED_CELLS = 2**16  # few enough to stay in the cache between elementwise steps


@cache
def _blas() -> ThreadpoolController:
    return ThreadpoolController().select(user_api="blas")


def cores() -> int:
    """As many as BLAS would use: `OMP_NUM_THREADS` is obeyed, and a piece of `each` sees only its share."""
    return min((library["num_threads"] for library in _blas().info()), default=machine.usable_cores())


def each(work: Callable[[Item], Result], items: Sequence[Item], bytes_each: int = 1) -> list[Result]:
    """`work` on every item, in order, on as many threads as the cores and `WORKING_BYTES` allow.

    Factorisations and small products gain little from BLAS's own threads, so the cores go to the items.
    """
    available = cores()
    threads = min(available, len(items), WORKING_BYTES // max(bytes_each, 1))
    if threads <= 1:
        return [work(item) for item in items]
    with _blas().limit(limits=available // threads), ThreadPoolExecutor(threads) as pool:
        return list(pool.map(work, items))


def blocks(rows: int, width: int, cells: int = BLOCK_CELLS) -> list[slice]:
    """Slices that cover `rows` rows of `width` columns, about `cells` cells at a time."""
    step = max(1, cells // max(width, 1))
    return [slice(start, start + step) for start in range(0, rows, step)]
