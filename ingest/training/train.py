"""Train a static model on a corpus, and store it as a type space."""

import time
from collections.abc import Sequence
from dataclasses import replace as changed
from importlib.metadata import version

import xxhash

from ...query.results import Result
from ...store.actions import recorded
from ...store.catalog import Store
from ...store.machine import usable_cores
from ...store.provenance import MadeWith, Settings, Space
from ...store.spaces import writing
from ..readers.corpus_file import corpus_files
from ..readers.files import Files
from .models import library, train
from .settings import EPOCHS, Training


@recorded
def ingest_train(
    store: Store,
    space: str,
    files: Files,
    *,
    method: str,
    context: str = "w2",
    dim: int = 300,
    min_count: int = 100,
    epochs: int | None = None,
    subsample: float = 1e-4,
    seed: int = 0,
    threads: int | None = None,
    encoding: str | None = None,
    columns: Sequence[str] | str | None = None,
    replace: bool = False,
) -> Result:
    """Train `ppmi`, `sgns`, `glove` or `fasttext` on plain text, WikiExtractor's output or CoNLL-U.

    `context` is a window of two words (`w2`), or for `ppmi` and `sgns` on CoNLL-U the words linked by a
    dependency, without (`synf`) or with (`synt`) its relation. `epochs` is 25 for `glove`, and otherwise 5.
    Only `ppmi`, or one thread, repeats a run exactly. The result has the `rows` stored, and in `tokens`
    how often those words occur. `encoding` and `columns` are those of `ingest_corpus`.
    """
    start = time.perf_counter()
    corpus = corpus_files(files, encoding, columns)
    epochs = EPOCHS.get(method, 1) if epochs is None else epochs
    threads = usable_cores() if threads is None else threads
    training = Training(method, context, dim, min_count, epochs, subsample, seed, threads)
    settings = Settings(
        method=method,
        context=context,
        dim=dim,
        min_count=min_count,
        epochs=epochs,
        subsample=subsample,
        seed=seed,
        files=[file.source for file in corpus],
    )
    described = Space(space, "type", f"{method}.{context}", settings=settings)
    with writing(store, described, replace=replace) as writer:
        trained = train(corpus, training)
        # Each run has axes of its own, so a map fitted on one must refuse the vectors of another.
        revision = xxhash.xxh3_128_hexdigest(trained.vectors.data)
        made_with = MadeWith.of({"threads": threads, library(training): version(library(training))})
        writer.space = changed(described, revision=revision, made_with=made_with)
        writer.add_words(trained.words, {0: trained.vectors}, trained.counts)
    sizes = {"rows": len(trained.words), "dim": dim, "tokens": int(trained.counts.sum())}
    return Result.of([{"space": space, "model": described.model, **sizes, "seconds": time.perf_counter() - start}])
