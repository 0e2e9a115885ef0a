"""Loading a table beside DuckDB itself, and a treebank beside the `conllu` package. Each run makes a new store."""

from collections.abc import Callable, Iterator
from itertools import count
from pathlib import Path

import conllu
import duckdb
import numpy as np
import pyarrow as pa
import pyarrow.csv

from lexstore.ingest import ingest_corpus, ingest_table
from lexstore.query import connect
from lexstore.store.catalog import literal

from .harness import Figure, data, race, timed

ROWS = 1_000_000
REPEATS = 3


def _trials() -> pa.Table:
    """As an experiment logs them: words, a condition, ids, times with gaps, and measures of all lengths."""
    rng = np.random.default_rng(0)
    return pa.table(
        {
            "word": [f"word{number}" for number in rng.integers(0, 50_000, ROWS)],
            "condition": rng.choice(["related", "unrelated"], ROWS),
            "subject": rng.integers(1, 500, ROWS),
            "time": pa.array(rng.lognormal(6, 0.3, ROWS).round(1), mask=rng.random(ROWS) < 0.02),
            "rating": rng.uniform(1, 7, ROWS).round(3),
            "z": rng.normal(size=ROWS),
        }
    )


def _best(load: Callable[[Path], object], folder: Path) -> tuple[float, Path]:
    """The best time of loading into a new path, and the first such path."""
    folder.mkdir()
    paths = (folder / str(number) for number in count())
    return timed(lambda: load(next(paths)), REPEATS)[0], folder / "0"


def bench_table(scratch: Path) -> Iterator[Figure]:
    trials = _trials()
    file = scratch / "trials.csv"

    def create_table_as(path: Path) -> None:
        with duckdb.connect(path) as database:
            database.execute(f"CREATE TABLE t AS FROM read_csv({literal(file)})")

    for style, work in ("none", "A CSV file of a million rows"), ("needed", "The same, with its text in quotes"):
        pyarrow.csv.write_csv(trials, file, pyarrow.csv.WriteOptions(quoting_style=style))
        theirs, database = _best(create_table_as, scratch / f"duckdb-{style}")
        ours, store = _best(lambda path: ingest_table(path, "t", file), scratch / f"lexstore-{style}")
        with duckdb.connect(database) as peer:
            assert connect(store).sql("FROM t").to_arrow_table().equals(peer.sql("FROM t").to_arrow_table())
        yield race(f"{work}, into a store", ours, "DuckDB's CREATE TABLE AS", theirs, 1 / 1.5)


def bench_treebank(scratch: Path) -> Iterator[Figure]:
    file = data("ewt/en-ud-train.conllu")

    def parse() -> list[tuple[str, str]]:
        """Streaming is the package's faster way, since `parse` keeps every token's dictionary."""
        with file.open(encoding="utf-8") as lines:
            return [(token["form"], token["deprel"]) for sentence in conllu.parse_incr(lines) for token in sentence]

    theirs, words = timed(parse, REPEATS)
    ours, store = _best(lambda path: ingest_corpus(path, "ewt", file), scratch / "lexstore")
    assert connect(store).sql("SELECT form, deprel FROM tokens ORDER BY token_id").fetchall() == words
    yield race("EWT's training part, into a store", ours, "conllu, parsing alone", theirs, 3)
