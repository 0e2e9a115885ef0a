"""How often each word occurs with each context."""

import numpy as np
from scipy.sparse import csr_array

from ...store.reporting import progress
from .corpus import Corpus


def count_pairs(corpus: Corpus, rng: np.random.Generator, *, by_distance: bool) -> csr_array:
    """The counts, as (words, contexts). With `by_distance` a pair that is d words apart counts 1/d."""
    shape = len(corpus.words.entries), len(corpus.contexts.entries)
    # Only sums of like size are added together, so the large total is not rewritten for every block.
    sums: list[csr_array] = []
    with progress("Counting pairs", 1) as advance:
        for pairs, share in corpus.pairs(rng):
            weights = 1 / pairs.distances if by_distance else np.ones(len(pairs.words))
            sums.append(csr_array((weights, (pairs.words, pairs.contexts)), shape))
            while len(sums) > 1 and 2 * sums[-1].nnz >= sums[-2].nnz:
                sums.append(sums.pop() + sums.pop())
            advance(share)
    return sum(reversed(sums[:-1]), start=sums[-1])
