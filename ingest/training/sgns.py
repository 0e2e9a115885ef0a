"""Skip-gram with negative sampling on any pairs of word and context (Levy and Goldberg 2014)."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
from numba import njit

from ...store.reporting import progress
from ..readers.arrays import Indices
from .corpus import Corpus, Vectors
from .settings import NEGATIVES, SMOOTHING, Training

FIRST_RATE, LAST_RATE = 0.025, 0.0001  # as in gensim
CHUNK_PAIRS = 10_000


def train_sgns(corpus: Corpus, settings: Training) -> Vectors:
    """(words, dim). Threads update the vectors without locks, as word2vec's do."""
    rng = np.random.default_rng(settings.seed)
    words = (rng.random((len(corpus.words.entries), settings.dim), np.float32) * 2 - 1) / settings.dim
    contexts = np.zeros((len(corpus.contexts.entries), settings.dim), np.float32)
    table = negative_table(corpus.contexts.counts)
    done = 0.0
    with progress("Training", settings.epochs) as advance, ThreadPoolExecutor(settings.threads) as pool:
        for pairs, share in (block for _ in range(settings.epochs) for block in corpus.pairs(rng)):
            # word2vec draws each window's width, so that near words count for more.
            near = pairs.distances <= rng.integers(1, settings.window + 1, len(pairs.words), np.int8)
            ids = np.column_stack([pairs.words[near], pairs.contexts[near]])
            chunks = np.array_split(ids, len(ids) // CHUNK_PAIRS + 1)
            elapsed = np.linspace(done, done + share, len(chunks), endpoint=False) / settings.epochs
            jobs = [
                pool.submit(descend, words, contexts, chunk, table, rate, own)
                for chunk, rate, own in zip(
                    chunks,
                    FIRST_RATE + (LAST_RATE - FIRST_RATE) * elapsed,
                    rng.spawn(len(chunks)),
                    strict=True,
                )
            ]
            for job in jobs:
                job.result()
            done += share
            advance(share)
    return words


def negative_table(counts: Indices) -> Indices:
    """Context ids, each repeated in proportion to its smoothed count: a uniform pick is a negative."""
    weights = counts**SMOOTHING
    return np.repeat(np.arange(len(counts), dtype=np.int32), np.rint(4 * weights / weights.min()).astype(int))


@njit(nogil=True, fastmath=True, cache=True)
def descend(
    words: Vectors, contexts: Vectors, pairs: Indices, table: Indices, rate: float, rng: np.random.Generator
) -> None:
    """One step of gradient descent for each row of `pairs`, (pairs, 2), in place."""
    dim = words.shape[1]
    rows = np.empty(NEGATIVES + 1, np.int32)  # the true context, then the negatives
    steps = np.empty(NEGATIVES + 1, np.float32)
    change = np.empty(dim, np.float32)
    for pair in range(len(pairs)):
        word = pairs[pair, 0]
        rows[0] = pairs[pair, 1]
        for k in range(1, NEGATIVES + 1):
            rows[k] = table[int(rng.random() * len(table))]
        # All the products come before any update, so that the rows are fetched from memory side by side.
        for k in range(NEGATIVES + 1):
            row, score = rows[k], np.float32(0)
            for d in range(dim):
                score += words[word, d] * contexts[row, d]
            steps[k] = score
        for k in range(NEGATIVES + 1):
            chance = 1 / (1 + np.exp(min(-steps[k], np.float32(30))))
            steps[k] = rate * ((k == 0) - chance) if k == 0 or rows[k] != rows[0] else 0
        change[:] = 0
        for k in range(NEGATIVES + 1):
            row, step = rows[k], steps[k]
            for d in range(dim):
                change[d] += step * contexts[row, d]
                contexts[row, d] += step * words[word, d]
        for d in range(dim):
            words[word, d] += change[d]
