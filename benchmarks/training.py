"""Training against gensim's `corpus_file` mode, on one part of the Wikipedia sample, for one epoch."""

import os
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from itertools import pairwise
from pathlib import Path
from tempfile import TemporaryFile

import numpy as np
from gensim.models import FastText, Word2Vec

from lexstore.ingest.readers.corpus_file import corpus_files
from lexstore.ingest.training.corpus import WindowCorpus
from lexstore.ingest.training.gensim_models import BUCKETS_PER_WORD
from lexstore.ingest.training.settings import Training
from lexstore.ingest.training.sgns import train_sgns
from lexstore.ingest.training.train import ingest_train
from lexstore.query.connection import connect

from .harness import Figure, data, race, timed

AS_THE_PEER = {"min_count": 10, "epochs": 1, "subsample": 1e-4}
SETTINGS = Training("sgns", **AS_THE_PEER)
PEER = "gensim's corpus_file"


def tokenised(scratch: Path) -> tuple[Path, list[str]]:
    """A file with a sentence of lower-case words on each line, and its vocabulary."""
    path, every_word = scratch / "tokenised.txt", replace(SETTINGS, min_count=1, subsample=0)
    with TemporaryFile() as spool, path.open("w", encoding="utf-8") as file:
        corpus = WindowCorpus(corpus_files(data("wikipedia/enwiki-part1.txt.gz")), every_word, spool)
        # With a space after it, `l'` would be cut in two by lexstore and not by gensim.
        entries = np.array([entry.replace("'", "_").replace("’", "__") for entry in corpus.words.entries], object)
        for ids, bounds, _ in corpus.sentences(np.random.default_rng(0)):
            file.writelines(" ".join(entries[ids[start:stop]]) + "\n" for start, stop in pairwise(bounds))
    return path, entries[corpus.words.counts >= SETTINGS.min_count].tolist()


def untrained(kind: type[Word2Vec], **options: int) -> Word2Vec:
    shared = {"sg": 1, "vector_size": 300, "window": 2, "negative": 15, "sample": 1e-4, "min_count": 10}
    return kind(epochs=1, workers=os.cpu_count(), **shared, **options)


def fit(model: Word2Vec, path: Path) -> Word2Vec:
    if not model.wv.key_to_index:
        model.build_vocab(corpus_file=str(path))
    model.train(corpus_file=str(path), total_words=model.corpus_total_words, epochs=1)
    return model


def assert_alike(ours: np.ndarray, theirs: np.ndarray) -> None:
    """Two runs never give the same vectors, but they must agree on which words are similar."""
    cosines = [np.corrcoef(v - v.mean(axis=0))[np.triu_indices(len(v), 1)] for v in (ours, theirs)]
    agreement = np.corrcoef(cosines)[0, 1]
    assert agreement > 0.7, agreement


def bench_kernel(scratch: Path) -> Iterator[Figure]:
    """Both sides draw pairs by the same rules from the same words, so the times compare as pairs a second."""
    path, words = tokenised(scratch)
    with TemporaryFile() as spool:
        corpus = WindowCorpus(corpus_files(path), SETTINGS, spool)
        train_sgns(corpus, replace(SETTINGS, dim=1))  # compiles the kernel, or loads it
        ours, vectors = timed(partial(train_sgns, corpus, SETTINGS))
    model = untrained(Word2Vec)
    model.build_vocab(corpus_file=str(path))
    theirs, _ = timed(partial(fit, model, path))
    assert_alike(vectors[:1000], model.wv[words[:1000]])
    yield race("The SGNS kernel, an epoch of 5 million words", ours, PEER, theirs, 1)


def bench_train(scratch: Path) -> Iterator[Figure]:
    path, words = tokenised(scratch)
    store = scratch / "bench.lex"
    peers = {
        "sgns": untrained(Word2Vec),
        "fasttext": untrained(FastText, bucket=BUCKETS_PER_WORD * len(words)),
    }
    for method, model in peers.items():
        ours, _ = timed(partial(ingest_train, store, method, [path], method=method, **AS_THE_PEER))
        theirs, _ = timed(partial(fit, model, path))
        assert len(model.wv) == len(words)
        assert_alike(connect(store).vectors(method, words[:1000]), model.wv[words[:1000]])
        yield race(f"ingest train --method {method}, 5 million words", ours, PEER, theirs, 1 / 1.1)
