"""Reading vectors, and whole commands against the scripts that they replace."""

import json
import sys
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import h5py
import numpy as np

from lexstore.analysis.sampling.features import feature_matrix
from lexstore.analysis.studies.proietti import IN_LEMMA_ORDER
from lexstore.ingest import ingest_corpus, ingest_dataset, ingest_tokens, ingest_vectors
from lexstore.query import connect
from lexstore.store.provenance import Space
from lexstore.store.reporting import size_text
from lexstore.store.segments import token_keys
from lexstore.store.spaces import SpaceWriter, writing

from .harness import LEXSTORE, Figure, data, process, race, timed
from .stores import papers

MAP_SCRIPT = """
import sys, numpy as np
from scipy.stats import spearmanr
from sklearn.cross_decomposition import PLSRegression
from sklearn.metrics import explained_variance_score
from sklearn.model_selection import PredefinedSplit, cross_val_predict
x, y, fold = (np.load(sys.argv[1])[name] for name in ("x", "y", "fold"))
predicted = cross_val_predict(PLSRegression(10), x, y, cv=PredefinedSplit(fold))
mean = y.mean(0)
print(explained_variance_score(y, predicted))
print(np.mean([spearmanr(a, b).statistic for a, b in zip(predicted - mean, y - mean)]))
print(np.mean([spearmanr(a, b).statistic for a, b in zip(predicted.T, y.T)]))
"""
NEAR_SCRIPT = """
import sys
from gensim.models import KeyedVectors
print(*(word for word, _ in KeyedVectors.load(sys.argv[1], mmap="r").most_similar("w7")))
"""


def add_tokens(writer: SpaceWriter, token_ids: np.ndarray, layers: dict[int, np.ndarray]) -> None:
    segment = writer.new_segment()
    segment.append(layers)
    writer.add(segment.finish(token_keys(token_ids)))


def bench_gather(scratch: Path) -> Iterator[Figure]:
    rng = np.random.default_rng(0)
    vectors = rng.standard_normal((254_830, 768), np.float32).astype(np.float16)
    ingest_dataset(scratch, "ewt", data("ewt"))
    # As in a real space, runs of 15 tokens lie scattered over the segments.
    order = np.argsort(rng.permutation(len(vectors) // 15 + 1)[np.arange(len(vectors)) // 15], kind="stable")
    with writing(scratch, Space("s", "token", "m"), replace=False) as writer:
        for rows in np.array_split(order, 16):
            add_tokens(writer, rows + 1, {0: vectors[rows]})
    with h5py.File(scratch / "v.h5", "w") as file:
        file["v"] = vectors
    db = connect(scratch)

    def with_h5py(array: h5py.Dataset, rows: np.ndarray) -> np.ndarray:
        ascending = np.argsort(rows)  # as h5py demands
        return array[rows[ascending]][np.argsort(ascending)].astype(np.float32)

    with h5py.File(scratch / "v.h5") as file:
        for count in (2_000, 30_000):
            rows = rng.choice(len(vectors), count, replace=False)
            ours, got = timed(partial(db.vectors, "s", rows + 1), 15)
            theirs, expected = timed(partial(with_h5py, file["v"], rows), 15)
            assert np.array_equal(got, expected)
            yield race(f"`vectors()`, {count:,} scattered rows of 254,830 x 768", ours, "h5py", theirs, 2)


def bench_map(scratch: Path) -> Iterator[Figure]:
    db, rows = papers(), IN_LEMMA_ORDER.format("nsubj")
    table = db.rows(rows)
    y = feature_matrix(table, table.column_names[-15:-1])
    np.savez(scratch / "a.npz", x=db.vectors("distilbert", table), y=y, fold=table["fold"])
    options = ["--components", 10, "--cv", "fold", "--targets", rows, "--format", "json"]
    ours = process(LEXSTORE, "-s", db.folder, "map", "distilbert", *options, repeats=5)
    theirs = process(sys.executable, "-c", MAP_SCRIPT, scratch / "a.npz", repeats=5)
    [row] = json.loads(ours.output)
    figures = [row[name] for name in ("explained_variance", "item_rho_centered_pooled", "feature_rho_pooled")]
    assert np.allclose(figures, np.array(theirs.output.split(), float), atol=1e-3)
    yield race(
        "`lexstore map` on the proto-roles, whole process", ours.seconds, "scikit-learn script", theirs.seconds, 2
    )


def bench_near(scratch: Path) -> Iterator[Figure]:
    from gensim.models import KeyedVectors

    keyed = KeyedVectors(300)
    keyed.add_vectors([f"w{i}" for i in range(400_000)], np.random.default_rng(0).standard_normal((400_000, 300), "f"))
    keyed.save(str(scratch / "v.kv"))
    keyed.save_word2vec_format(str(scratch / "v.bin"), binary=True)
    ingest_vectors(scratch, "s", scratch / "v.bin")
    ours = process(LEXSTORE, "-s", scratch, "near", "s", "w7", "--format", "json", repeats=5)
    theirs = process(sys.executable, "-c", NEAR_SCRIPT, scratch / "v.kv", repeats=5)
    assert [row["word"] for row in json.loads(ours.output)] == theirs.output.split()
    yield race("`lexstore near` over 400,000 x 300, whole process", ours.seconds, "gensim script", theirs.seconds, 2)


def bench_scale(scratch: Path) -> Iterator[Figure]:
    """One layer of a small model, so that the store's own work shows. Numbering keeps the copies distinct."""
    ingest_dataset(scratch / "ewt", "ewt", data("ewt"))
    texts = connect(scratch / "ewt").sql("SELECT text FROM sentences").fetchall()
    encoding, opening = [], []
    for copies in (1, 10):
        store, file = scratch / str(copies), scratch / "text.txt"
        file.write_text("\n".join(f"{i} {text}" for i in range(copies) for (text,) in texts), "utf-8")
        [tokens] = ingest_corpus(store, "c", file)["tokens"]
        [seconds] = ingest_tokens(store, "s", model="EleutherAI/pythia-70m", corpus="c", layers=1)["seconds"]
        rows = np.random.default_rng(0).choice(tokens, 2_000, replace=False) + 1
        encoding.append(seconds / tokens * 1e6)
        opening.append(timed(lambda store=store, rows=rows: connect(store).vectors("s", rows, missing="nan"), 15)[0])
    work = "Encode ten times EWT (2.7 million tokens), a layer of Pythia-70m"
    yield Figure(
        work, f"{encoding[1]:.1f} µs a token", f"EWT: {encoding[0]:.1f} µs", encoding[0] / encoding[1], 1 / 1.2
    )
    yield race("Open that store and read 2,000 rows", opening[1], "EWT", opening[0], 0.5)


def bench_export(scratch: Path) -> Iterator[Figure]:
    """The file is 2.3 GB, and the memory should not follow it."""
    ingest_dataset(scratch, "ewt", data("ewt"))
    vectors = np.random.default_rng(0).standard_normal((254_830, 768), np.float32).astype(np.float16)
    with writing(scratch, Space("s", "token", "m", layers=(0, 1, 2), depth=2), replace=False) as writer:
        add_tokens(writer, np.arange(len(vectors)) + 1, dict.fromkeys(range(3), vectors))
    size = 3 * vectors.size * 4
    for suffix in (".npy", ".zarr"):
        run = process(LEXSTORE, "-s", scratch, "get", "s@all", "tokens", "-o", scratch / f"out{suffix}")
        ours = f"{size_text(run.peak_bytes)}, in {run.seconds:.1f} s"
        yield Figure(f"Memory of `get -o FILE{suffix}`", ours, f"the file: {size_text(size)}", size / run.peak_bytes, 4)


def bench_replace(scratch: Path) -> Iterator[Figure]:
    words = np.random.default_rng(0).zipf(1.15, (250_000, 20)) % 300_000
    np.savetxt(scratch / "text.txt", words, "w%d")
    command = [LEXSTORE, "-s", scratch, "ingest", "corpus", "c", scratch / "text.txt", "--replace"]
    loading, replacing = process(*command).peak_bytes, process(*command).peak_bytes
    work = "Memory of replacing a corpus of 5 million tokens"
    yield Figure(work, size_text(replacing), f"loading it: {size_text(loading)}", loading / replacing, 0.5)
