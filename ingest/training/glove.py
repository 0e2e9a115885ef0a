"""GloVe (Pennington, Socher and Manning 2014), with the constants and the AdaGrad of its authors' code."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
from numba import njit
from numpy.typing import NDArray

from ...store.reporting import progress
from .cooccurrence import count_pairs
from .corpus import Corpus, Vectors
from .settings import Training

RATE = 0.05
ALPHA = 0.75  # a cell's weight is min(1, count / x_max) ** ALPHA
CHUNK_CELLS = 100_000
CELL = np.dtype([("word", np.int32), ("context", np.int32), ("log_count", np.float32), ("weight", np.float32)])


def train_glove(corpus: Corpus, settings: Training) -> Vectors:
    """(words, dim): the sum of each word's two vectors. Threads update them without locks."""
    rng = np.random.default_rng(settings.seed)
    cells = _shuffled_cells(corpus, settings.x_max, rng)
    shape = 2, len(corpus.words.entries), settings.dim + 1
    model = (rng.random(shape, np.float32) - 0.5) / settings.dim
    squares = np.ones(shape, np.float32)
    chunks = np.array_split(cells, len(cells) // CHUNK_CELLS + 1)
    with progress("Training", settings.epochs) as advance, ThreadPoolExecutor(settings.threads) as pool:
        for _ in range(settings.epochs):
            for _ in pool.map(lambda chunk: descend(model, squares, chunk), chunks):
                advance(1 / len(chunks))
    return model[:, :, :-1].sum(axis=0)


def _shuffled_cells(corpus: Corpus, x_max: float, rng: np.random.Generator) -> NDArray[np.void]:
    counts = count_pairs(corpus, rng, by_distance=True).tocoo()
    cells = np.empty(counts.nnz, CELL)
    cells["word"], cells["context"] = counts.coords
    cells["log_count"], cells["weight"] = np.log(counts.data), np.minimum(np.divide(counts.data, x_max), 1) ** ALPHA
    return cells[rng.permutation(len(cells))]


@njit(nogil=True, fastmath=True, cache=True, error_model="numpy")
def descend(model: Vectors, squares: Vectors, cells: NDArray[np.void]) -> None:
    """One AdaGrad step for each cell, in place.

    `model` is (2, words, dim + 1): as word and as context, with the bias last. `squares` has the same shape,
    and holds the sums of the squared steps.
    """
    dim = model.shape[2] - 1
    for cell in cells:
        w, c = cell["word"], cell["context"]
        error = model[0, w, dim] + model[1, c, dim] - cell["log_count"]
        for d in range(dim):
            error += model[0, w, d] * model[1, c, d]
        error *= cell["weight"]
        step = np.float32(RATE) * error
        for d in range(dim):
            of_word, of_context = step * model[1, c, d], step * model[0, w, d]
            model[0, w, d] -= of_word / np.sqrt(squares[0, w, d])
            model[1, c, d] -= of_context / np.sqrt(squares[1, c, d])
            squares[0, w, d] += of_word * of_word
            squares[1, c, d] += of_context * of_context
        for side, row in (0, w), (1, c):
            model[side, row, dim] -= error / np.sqrt(squares[side, row, dim])
            squares[side, row, dim] += error * error
