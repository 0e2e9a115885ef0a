"""Train a static model on a corpus, and store it as a type space."""

import time
from collections.abc import Sequence
from dataclasses import replace as changed
from importlib.metadata import version
from typing import Any

import xxhash

from ...query.results import Result
from ...store.actions import recorded
from ...store.catalog import Store
from ...store.errors import LexstoreError
from ...store.machine import usable_cores
from ...store.provenance import MadeWith, Settings, Space
from ...store.spaces import writing
from ..readers.corpus_file import corpus_files
from ..readers.files import Files
from .models import library, train
from .settings import GLOVE_WINDOW, Training


@recorded
def ingest_train(
    store: Store,
    space: str,
    files: Files,
    *,
    method: str,
    context: str | None = None,
    window: int | None = None,
    dim: int = 300,
    min_count: int | None = None,
    epochs: int | None = None,
    subsample: float | None = None,
    x_max: float | None = None,
    seed: int = 0,
    threads: int | None = None,
    encoding: str | None = None,
    columns: Sequence[str] | str | None = None,
    replace: bool = False,
) -> Result:
    """Train `ppmi`, `sgns`, `glove` or `fasttext` on plain text, WikiExtractor's output or CoNLL-U.

    A word's contexts are those in a `window` of so many words to each side: 10 for `glove`, and otherwise 2.
    `context` may instead be `w2` (a window of 2), or for `ppmi` and `sgns` on CoNLL-U the words linked by a
    dependency, without (`synf`) or with (`synt`) its relation. `min_count`, `epochs`, `subsample` and GloVe's
    `x_max` follow the size of the corpus unless they are given.

    Only `ppmi`, or one thread, repeats a run exactly. The result has the `rows` stored, and in `tokens`
    how often those words occur. `encoding` and `columns` are those of `ingest_corpus`.
    """
    start = time.perf_counter()
    corpus = corpus_files(files, encoding, columns)
    if window is not None and context is not None:
        raise LexstoreError("--window and --context both choose the contexts. Give one of them.")
    if x_max is not None and method != "glove":
        raise LexstoreError(f"--x-max weights GloVe's pairs, and {method} has no such setting. Leave it out.")
    if window is None:
        window = GLOVE_WINDOW if method == "glove" and context is None else 2
    by_size = {"min_count": min_count, "epochs": epochs, "subsample": subsample, "x_max": x_max}
    given: dict[str, Any] = {name: value for name, value in by_size.items() if value is not None}
    threads = usable_cores() if threads is None else threads
    unset = frozenset(by_size.keys() - given)
    asked = Training(method, context or "w2", dim, seed=seed, threads=threads, window=window, unset=unset, **given)
    described = Space(space, "type", f"{method}.{asked.context_name}")
    with writing(store, described, replace=replace) as writer:
        trained = train(corpus, asked)
        training = trained.settings
        settings = Settings(
            method=method,
            context=training.context_name,
            dim=training.dim,
            min_count=training.min_count,
            epochs=training.epochs,
            subsample=training.subsample,
            x_max=training.x_max if method == "glove" else None,
            seed=training.seed,
            files=[file.source for file in corpus],
        )
        # Each run has axes of its own, so a map fitted on one must refuse the vectors of another.
        revision = xxhash.xxh3_128_hexdigest(trained.vectors.data)
        made_with = MadeWith.of({"threads": training.threads, library(training): version(library(training))})
        writer.space = changed(described, settings=settings, revision=revision, made_with=made_with)
        writer.add_words(trained.words, {0: trained.vectors}, trained.counts)
    sizes = {"rows": len(trained.words), "dim": training.dim, "tokens": int(trained.counts.sum())}
    return Result.of([{"space": space, "model": described.model, **sizes, "seconds": time.perf_counter() - start}])
