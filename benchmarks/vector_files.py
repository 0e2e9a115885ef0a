"""Files of word vectors, in and out, beside gensim."""

import sys
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from gensim.models import KeyedVectors

from lexstore.query.connection import connect
from lexstore.query.vector_files import write_word2vec

from .harness import Figure, process, race, timed

WORDS, DIM = 400_000, 300
WRITTEN = 40_000

# Each side runs as a whole process, and gensim prints a few of its vectors to compare.
OURS = "import sys; from lexstore.ingest import ingest_vectors as f; f(sys.argv[1], 'v', sys.argv[2])"
GENSIM = """
import sys
from gensim.models import KeyedVectors
vectors = KeyedVectors.load_word2vec_format(sys.argv[1], binary=sys.argv[1].endswith('.bin'))
print(vectors.vectors[::4001].tobytes().hex())
"""


def _vectors(count: int) -> tuple[list[str], np.ndarray]:
    """Values with five decimals, about as long as those of the published GloVe files."""
    values = np.random.default_rng(0).standard_normal((count, DIM), np.float32)
    return [f"word{i}" for i in range(count)], np.round(0.4 * values, 5)


def bench_import(scratch: Path) -> Iterator[Figure]:
    words, vectors = _vectors(WORDS)
    for kind, name, goal in (("text", "v.vec", 3), ("binary", "v.bin", 1)):
        path, store = scratch / name, scratch / f"{kind}.lex"
        write_word2vec(path, words, vectors, binary=kind == "binary")
        ours = process(sys.executable, "-c", OURS, store, path)
        theirs = process(sys.executable, "-c", GENSIM, path)
        assert connect(store).vectors("v", words[::4001]).tobytes().hex() == theirs.output.strip()
        path.unlink()
        work = f"Import {WORDS:,} x {DIM} {kind} vectors, whole process"
        yield race(work, ours.seconds, "gensim load_word2vec_format", theirs.seconds, goal)


def bench_export(scratch: Path) -> Iterator[Figure]:
    words, vectors = _vectors(WRITTEN)
    keyed = KeyedVectors(DIM)
    keyed.add_vectors(words, vectors)
    ours, _ = timed(lambda: write_word2vec(scratch / "ours.vec", words, vectors, binary=False))
    theirs, _ = timed(lambda: keyed.save_word2vec_format(str(scratch / "theirs.vec")))
    for name in ("ours.vec", "theirs.vec"):
        written = np.loadtxt(scratch / name, np.float32, skiprows=1, usecols=range(1, DIM + 1))
        assert np.array_equal(written, vectors)
    yield race(f"Write {WRITTEN:,} x {DIM} text vectors", ours, "gensim save_word2vec_format", theirs, 2)
