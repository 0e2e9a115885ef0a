"""One cell for each command, through its public function, on words whose vectors are the `random` baseline's."""

from collections.abc import Iterator
from functools import cache
from tempfile import TemporaryDirectory

import numpy as np
import pyarrow as pa

from lexstore.analysis import contrast, explain, fit_map, map_features, probe, rsa, similarity
from lexstore.query import Connection, Result, connect

from .judging import Cell, Figures, Interval, P

SPACE = "random:100"


def cells() -> Iterator[Cell]:
    for simulate in (of_map, of_probe, of_contrast, of_explain, of_similarity, of_rsa):
        yield Cell(f"the function behind `{simulate.__name__.removeprefix('of_')}`", "", simulate)


@cache
def _store() -> tuple[Connection, TemporaryDirectory]:
    """The folder lasts as long as the object that is returned with the connection."""
    folder = TemporaryDirectory()
    Result(pa.table({"n": [0]})).into(folder.name, "nothing")
    return connect(folder.name), folder


def _words(rng: np.random.Generator, count: int) -> np.ndarray:
    """New ones, and so new vectors."""
    return rng.integers(2**62, size=count).astype(str)


def _ratings(rng: np.random.Generator, words: np.ndarray, features: int) -> pa.Table:
    return pa.table({"word": words} | {f"f{i}": rng.standard_normal(len(words)) for i in range(features)})


def _interval(row: dict, value: str, truth: float | None = None) -> Interval:
    return Interval(row[value], row["ci_low"], row["ci_high"], truth=truth)


def of_map(rng: np.random.Generator) -> Figures:
    ratings = _ratings(rng, _words(rng, 200), 50)
    first, second = map_features(_store()[0], [SPACE, "random:20"], targets=ratings, compare=True).rows()
    return {
        "`map`, 50 features of noise, covers 0": _interval(first, "feature_rho", 0),
        "`map --compare`": P(second["p"]),
    }


def of_probe(rng: np.random.Generator) -> Figures:
    """Each word has three rows, and one label."""
    task = pa.table({"word": _words(rng, 80).repeat(3), "label": rng.integers(2, size=80).repeat(3)})
    return {"`probe`, labels of noise": _interval(probe(_store()[0], SPACE, task=task).rows()[0], "accuracy")}


def of_contrast(rng: np.random.Generator) -> Figures:
    db, ratings = _store()[0], _ratings(rng, _words(rng, 150), 8)
    rows = pa.table({"word": ratings["word"], "is_high": ratings["f0"].to_numpy() > 0})
    result = contrast(db, fit_map(db, SPACE, targets=ratings), SPACE, rows, by="is_high")
    by_vector = pa.table({"word": ratings["word"], "is_high": db.vectors(SPACE, ratings)[:, :10].mean(1) > 0.5})
    few = fit_map(db, SPACE, targets=ratings, features="f0,f1")
    return {
        "`contrast` of a map's own words, split by a rating": P(result["p"].min()),
        "`contrast` of a map's own words, split by their vectors": P(
            contrast(db, few, SPACE, by_vector, by="is_high")["p"].min()
        ),
    }


def of_explain(rng: np.random.Generator) -> Figures:
    db, ratings = _store()[0], _ratings(rng, _words(rng, 150), 12)
    task = pa.table({"word": ratings["word"], "label": ratings["f0"].to_numpy() > 0})
    tests = explain(db, fit_map(db, SPACE, targets=ratings), SPACE, task=task, show="tests")
    return {"`explain` of a map's own words, split by a rating": P(np.fmin.reduce(tests["p"]))}


def of_similarity(rng: np.random.Generator) -> Figures:
    rows = pa.table({"a": _words(rng, 20).repeat(10), "b": _words(rng, 200), "kind": ["pair"] * 200})
    [row] = similarity(_store()[0], SPACE, rows, key=["a", "b"], by="kind").rows()
    return {"`similarity --by`, 20 words with 10 partners each": _interval(row, "cosine")}


def of_rsa(rng: np.random.Generator) -> Figures:
    """The mean of a longer list lies nearer to the middle of any space."""
    rows = pa.table({"word": [_words(rng, length).tolist() for length in rng.integers(1, 30, size=60)]})
    p = {
        method: rsa(_store()[0], SPACE, against=SPACE, rows=rows, method=method)["p"][0]
        for method in ("spearman", "cka")
    }
    return {f"`rsa --method {method}`, lists of many lengths": P(own) for method, own in p.items()}
