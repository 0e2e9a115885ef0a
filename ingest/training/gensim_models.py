"""The two models that gensim has: skip-gram on windows, and FastText."""

from collections.abc import Iterator
from itertools import pairwise
from typing import Any

import numpy as np
from gensim.models import FastText, Word2Vec

from ...store.reporting import Advance, progress
from .corpus import Vectors, WindowCorpus
from .settings import NEGATIVES, SMOOTHING, Training

# FastText's 2 million buckets take 2.4 GB. A small vocabulary has too few n-grams to need them.
MAX_BUCKETS, BUCKETS_PER_WORD = 2_000_000, 40


def train_with_gensim(corpus: WindowCorpus, settings: Training) -> Vectors:
    """(words, dim). gensim is fed from the spool, which is already counted and is subsampled on the way."""
    words = corpus.words.entries
    options: dict[str, Any] = {
        "sg": 1,
        "vector_size": settings.dim,
        "window": settings.window,
        "negative": NEGATIVES,
        "ns_exponent": SMOOTHING,
        "min_count": 1,
        "sample": 0,
        "seed": settings.seed % 2**32,
        "workers": settings.threads,
    }
    buckets = min(MAX_BUCKETS, BUCKETS_PER_WORD * len(words))
    model = FastText(bucket=buckets, **options) if settings.method == "fasttext" else Word2Vec(**options)
    model.build_vocab_from_freq(dict(zip(words, corpus.words.counts.tolist(), strict=True)))
    with progress("Training", settings.epochs) as advance:
        sentences = _all_epochs(corpus, settings, advance)
        model.train(sentences, total_examples=settings.epochs * corpus.sentence_count, epochs=1)
    return model.wv[words]


def _all_epochs(corpus: WindowCorpus, settings: Training, advance: Advance) -> Iterator[list[str]]:
    rng = np.random.default_rng(settings.seed)
    entries = np.array(corpus.words.entries, object)
    for _ in range(settings.epochs):
        for ids, bounds, share in corpus.sentences(rng):
            words = entries[ids].tolist()
            yield from (words[start:stop] for start, stop in pairwise(bounds.tolist()))
            advance(share)
