"""`python -m benchmarks.growth` times every command on a small input, a usual one and one ten times that.

It prints the whole process's seconds and peak memory, and the seconds of the command's Python function
in a process that has its libraries loaded.
"""

import gzip
import shlex
import shutil
import sys
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pyarrow as pa

from lexstore import analysis, ingest, query
from lexstore.query.vector_files import write_word2vec

from .harness import LEXSTORE, data, process, timed

SIZES = (200, 20_000, 200_000)
MODEL = "EleutherAI/pythia-70m"
DIM, FEATURES = 768, 14


def prepare(folder: Path, rows: int) -> None:
    """`rows` words with vectors, ratings and labels, and running text of ten times as many words."""
    rng, words = np.random.default_rng(rows), [f"w{i}" for i in range(rows)]
    latent = rng.standard_normal((rows, 40), np.float32)
    x = latent @ rng.standard_normal((40, DIM), np.float32) + 4 * rng.standard_normal((rows, DIM), np.float32)
    y = latent[:, :FEATURES] + rng.standard_normal((rows, FEATURES))
    write_word2vec(folder / "v.bin", words, x, binary=True)
    table = {"word": words, "other": words[::-1], "label": np.where(y[:, 0] > 0, "yes", "no")}
    query.Result(pa.table(table | {f"f{i}": y[:, i].round(3) for i in range(FEATURES)})).write(folder / "t.csv")
    with gzip.open(data("wikipedia/enwiki-part3.txt.gz"), "rt", encoding="utf-8") as lines:
        text = islice((word for line in lines if line[0] != "<" for word in line.split()), 10 * rows)
        (folder / "text.txt").write_text(" ".join(text).replace(". ", ".\n"), "utf-8")


def steps(folder: Path, rows: int) -> dict[str, tuple[str, object]]:
    """Each command's arguments, and the same as a call on a store. Later ones read what earlier ones wrote."""
    text, some = folder / "text.txt", f"FROM tokens LIMIT {rows}"
    frequent = f"SELECT form AS word FROM tokens GROUP BY 1 ORDER BY count(*) DESC, 1 LIMIT {rows // 100}"
    fortieth = f"FROM t LIMIT {max(rows // 40, 50)}"
    open_, encoder = query.connect, {"model": MODEL, "layers": 1}

    def mapping(method: str) -> tuple[str, object]:
        call = lambda s: analysis.map_features(open_(s), "v", targets="t", method=method, save=method)  # noqa: E731
        return f"map v --targets t --method {method} --save {method}", call

    return {
        "ingest table": (f"ingest table t {folder}/t.csv", lambda s: ingest.ingest_table(s, "t", folder / "t.csv")),
        "ingest view": ("ingest view w 'FROM t'", lambda s: ingest.ingest_view(s, "w", "FROM t")),
        "ingest vectors": (
            f"ingest vectors v {folder}/v.bin",
            lambda s: ingest.ingest_vectors(s, "v", folder / "v.bin"),
        ),
        "ingest corpus": (f"ingest corpus c {text}", lambda s: ingest.ingest_corpus(s, "c", text)),
        "ingest tokens": (
            f"ingest tokens k --model {MODEL} --layers 1 --rows '{some}'",
            lambda s: ingest.ingest_tokens(s, "k", rows=some, **encoder),
        ),
        "ingest types": (
            f"ingest types y {text} --model {MODEL} --layers 1 --contexts 5 --words '{frequent}'",
            lambda s: ingest.ingest_types(s, "y", text, words=frequent, contexts=5, **encoder),
        ),
        "ingest types --from": (
            f"ingest types a --from k --rows 'SELECT form AS word, token_id {some}'",
            lambda s: ingest.ingest_types(s, "a", from_space="k", rows=f"SELECT form AS word, token_id {some}"),
        ),
        "ingest train": (
            f"ingest train g {text} --method sgns --min-count 3 --epochs 1",
            lambda s: ingest.ingest_train(s, "g", text, method="sgns", min_count=3, epochs=1),
        ),
        "ls": ("ls", lambda s: query.ls(open_(s))),
        "show": ("show v", lambda s: query.show(open_(s), "v")),
        "sql": (f"sql '{frequent}' --format csv", lambda s: query.sql(open_(s), frequent)),
        "sql with vector()": (
            "sql \"SELECT avg(vector('v', word)[1]) FROM t\"",
            lambda s: query.sql(open_(s), "SELECT avg(vector('v', word)[1]) FROM t"),
        ),
        "get -o .npy": (f"get v t -o {folder}/x.npy", lambda s: query.get(open_(s), "v", "t").write(folder / "x.npy")),
        "near": ("near v w7", lambda s: query.near(open_(s), "v", "w7")),
        "near --token": ("near k --token 7", lambda s: query.near(open_(s), "k", token=7)),
        "similarity": (
            "similarity v t --key word --key other --by label",
            lambda s: analysis.similarity(open_(s), "v", "t", key=["word", "other"], by="label"),
        ),
        "similarity --against": (
            "similarity v t --key word --key other --against f0",
            lambda s: analysis.similarity(open_(s), "v", "t", key=["word", "other"], against="f0"),
        ),
        "rsa": (f"rsa v --rows '{fortieth}'", lambda s: analysis.rsa(open_(s), "v", rows=fortieth)),
        "cluster": ("cluster v t --show summary", lambda s: analysis.cluster(open_(s), "v", "t", show="summary")),
        "project --plot .html": (
            f"project v t -o {folder}/p.parquet --plot {folder}/p.html",
            lambda s: analysis.project(open_(s), "v", "t").plot(folder / "p.html"),
        ),
        "map": ("map v --targets t", lambda s: analysis.map_features(open_(s), "v", targets="t")),
        "map --covariates": (
            "map v --targets t --features f0 --covariates f1,f2",
            lambda s: analysis.map_features(open_(s), "v", targets="t", features="f0", covariates="f1,f2"),
        ),
        **{f"map --method {method} --save": mapping(method) for method in ("pls", "ridge")},
        "map --method mlp": (
            f"map v --targets '{fortieth}' --method mlp",
            lambda s: analysis.map_features(open_(s), "v", targets=fortieth, method="mlp"),
        ),
        "decode": (
            f"decode pls v t -o {folder}/d.csv",
            lambda s: analysis.decode(open_(s), "pls", "v", "t").write(folder / "d.csv"),
        ),
        "contrast": ("contrast pls v t --by label", lambda s: analysis.contrast(open_(s), "pls", "v", "t", by="label")),
        "probe": ("probe v --task t", lambda s: analysis.probe(open_(s), "v", task="t")),
        "explain": (
            "explain pls v --task t --top 5",
            lambda s: analysis.explain(open_(s), "pls", "v", task="t", top=5),
        ),
        "copy": (f"copy {folder}/cli.copy", lambda s: ingest.copy(open_(s), folder / "api.copy")),
        "verify": ("verify", ingest.verify),
        "rm": ("rm v --yes", lambda s: ingest.rm(s, "v")),
    }


def main() -> None:
    cells: dict[str, list[tuple[float, int, float]]] = {}
    for rows in SIZES:
        with TemporaryDirectory() as scratch:
            prepare(folder := Path(scratch), rows)
            for name, (arguments, call) in steps(folder, rows).items():
                if rows == SIZES[0]:  # loads the libraries, on a store of its own
                    call(folder / "warm")
                    shutil.rmtree(folder / "api.copy", ignore_errors=True)
                run = process(LEXSTORE, "-s", folder / "cli", *shlex.split(arguments))
                seconds, _ = timed(lambda call=call, folder=folder: call(folder / "api"))
                cells.setdefault(name, []).append((run.seconds, run.peak_bytes, seconds))
                print(rows, name, cells[name][-1], file=sys.stderr)
    print("| Command | Seconds | In Python | Peak MB | Growth |\n|---|---|---|---|---|")
    print(f"| `--help` | {process(LEXSTORE, '--help', repeats=3).seconds:.2f} | | | |")
    for name, runs in cells.items():
        whole, peaks, calls = zip(*runs, strict=True)
        columns = ([f"{s:.2f}" for s in whole], [f"{s:.2f}" for s in calls], [f"{p / 1e6:.0f}" for p in peaks])
        print(f"| `{name}` | " + " | ".join(map(" / ".join, columns)) + f" | {calls[2] / calls[1]:.1f}x |")


if __name__ == "__main__":
    main()
