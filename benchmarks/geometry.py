"""The shape of a space, from the store: `rsa`, `similarity` and `near`."""

from collections.abc import Iterator
from itertools import product
from pathlib import Path

import numpy as np
import pyarrow as pa

from lexstore.analysis import rsa
from lexstore.query import Result, connect, near
from lexstore.store.provenance import Space
from lexstore.store.reporting import size_text
from lexstore.store.spaces import writing

from .harness import LEXSTORE, Figure, process, race, timed


def layered_space(store: Path, name: str, layers: int, rows: int, dim: int) -> np.ndarray:
    """Store words `w0`, `w1` and so on, in layers that each resemble the last. Returns (layers, rows, dim)."""
    rng = np.random.default_rng(layers)
    vectors = np.cumsum(rng.standard_normal((layers, rows, dim), np.float32), axis=0).astype(np.float16)
    space = Space(name, "type", name, layers=tuple(range(layers)), depth=layers - 1)
    with writing(store, space, replace=False) as writer:
        writer.add_words(words(np.arange(rows)), dict(enumerate(vectors)))
    return vectors.astype(np.float32)


def words(numbers: np.ndarray) -> list[str]:
    return [f"w{number}" for number in numbers.tolist()]


def bench_rsa(scratch: Path) -> Iterator[Figure]:
    from rsatoolbox.rdm import RDMs, compare
    from scipy.spatial.distance import squareform

    layers = layered_space(scratch, "s", 13, 2_000, 768)
    ratings = layers[0, :, :65] + np.random.default_rng(0).standard_normal((2_000, 65))
    rows = pa.table({"word": words(np.arange(2_000))} | {f"f{i}": column for i, column in enumerate(ratings.T)})

    def distances(x: np.ndarray) -> np.ndarray:
        """By one product, which is many times faster than SciPy's `pdist`."""
        unit = x / np.linalg.norm(x, axis=1, keepdims=True)
        return squareform(1 - unit @ unit.T, checks=False)

    def peer() -> np.ndarray:
        return compare(RDMs(np.array(list(map(distances, layers)))), RDMs(distances(ratings)[None]), "spearman")[:, 0]

    db = connect(scratch)
    ours, result = timed(lambda: rsa(db, "s@all", rows=rows, features="f*"), 3)
    theirs, scores = timed(peer, 2)
    np.testing.assert_allclose(result["score"], scores, atol=1e-5)
    yield race("`rsa`, 13 layers of 2,000 rows, with intervals", ours, "rsatoolbox, scores alone", theirs, 3)


def bench_cka(scratch: Path) -> Iterator[Figure]:
    layers, db = layered_space(scratch, "s", 25, 5_000, 1_024), connect(scratch)

    def centred_gram(x: np.ndarray) -> np.ndarray:
        x = x - x.mean(0)
        gram = x @ x.T
        np.fill_diagonal(gram, 0)
        levels = gram.sum(0) / (len(x) - 2)
        levels -= levels.sum() / (2 * (len(x) - 1))
        gram -= levels
        gram -= levels[:, None]
        np.fill_diagonal(gram, 0)
        return gram.ravel() / np.linalg.norm(gram)

    def loop() -> list[float]:
        grams = list(map(centred_gram, layers))
        return [a @ b for a, b in product(grams, grams)]

    rows = words(np.arange(5_000))
    ours, result = timed(lambda: rsa(db, "s@all", against="s@all", rows=rows, method="cka"))
    theirs, scores = timed(loop)
    np.testing.assert_allclose(result["score"], scores, atol=5e-3)  # the loop sums 25 million float32 values
    yield race("CKA, 25 by 25 layers of 5,000 x 1,024", ours, "a NumPy loop over kept Gram matrices", theirs, 3)


def bench_similarity(scratch: Path) -> Iterator[Figure]:
    layered_space(scratch, "s", 1, 100_000, 768)
    rng = np.random.default_rng(0)
    a, b = (words(rng.integers(100_000, size=1_000_000)) for _ in "ab")
    Result(pa.table({"a": a, "b": b, "rating": rng.random(1_000_000)})).into(scratch, "pairs")
    run = process(
        LEXSTORE, "-s", scratch, "similarity", "s", "pairs", "--key", "a", "--key", "b", "--against", "rating"
    )
    ours = f"{size_text(run.peak_bytes)}, in {run.seconds:.1f} s"
    yield Figure("Memory of `similarity --against`, a million pairs", ours, "limit: 2 GB", 2e9 / run.peak_bytes, 1)


def bench_near(scratch: Path) -> Iterator[Figure]:
    import faiss

    [vectors], db = layered_space(scratch, "s", 1, 400_000, 300), connect(scratch)
    faiss.normalize_L2(vectors)
    index = faiss.IndexFlatIP(300)
    index.add(vectors)
    for count in (2_000, 100):
        ours, result = timed(lambda count=count: near(db, "s", words(np.arange(count))), 2)
        theirs, (cosines, _) = timed(lambda count=count: index.search(vectors[:count], 11), 2)
        np.testing.assert_allclose(result["cosine"], cosines[:, 1:].ravel(), atol=1e-5)
        yield race(f"`near`, {count:,} queries over 400,000 x 300", ours, "faiss, its flat index in memory", theirs, 1)
