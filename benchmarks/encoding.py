"""Encoding, against ONNX Runtime, OpenVINO, minicons and the machine's limits. Loading the model is left out."""

import json
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import torch
import transformers
from huggingface_hub import hf_hub_download

from lexstore.ingest import ingest_corpus, ingest_dataset, ingest_tokens, rm
from lexstore.ingest.encoding.kernels import MULTIPLIES_BFLOAT16
from lexstore.query import Connection, connect
from lexstore.store.segments import SegmentWriter

from .engines import Engine, Exported, exported, forward_seconds, onnx_runtime, openvino, word_vectors
from .harness import LEXSTORE, Figure, data, process, race, timed
from .stores import DISTILBERT

GPT2 = "openai-community/gpt2"
BLIMP = ("anaphor_gender_agreement", "determiner_noun_agreement_1")

# Two texts: a file, and the tokens to encode. The second has many very short sentences, and some very long ones.
DEV = ("ewt/en-ud-dev.conllu", "FROM tokens WHERE sentence_id <= 1200")
TEST = ("ewt-current/en_ewt-ud-test.conllu", "FROM tokens")


def assert_alike(ours: np.ndarray, theirs: np.ndarray, least: float = 0.9999) -> None:
    cosines = np.vecdot(ours, theirs) / np.linalg.norm(ours, axis=1) / np.linalg.norm(theirs, axis=1)
    assert np.nanmin(cosines) > least, np.nanmin(cosines)


def held_out_part(scratch: Path) -> Connection:
    ingest_corpus(scratch / "s.lex", "ewt", data("ewt/en-ud-test.conllu"))
    return connect(scratch / "s.lex")


def store_of(scratch: Path, file: str) -> Connection:
    ingest_corpus(scratch / "s.lex", "text", data(file))
    return connect(scratch / "s.lex")


def blimp(scratch: Path) -> Connection:
    """Both sentences of 2,000 minimal pairs, as the corpus `text`."""
    pairs = [json.loads(line) for name in BLIMP for line in data(f"blimp/{name}.jsonl").read_bytes().splitlines()]
    file = scratch / "pairs.txt"
    file.write_text("\n".join(pair[f"sentence_{kind}"] for pair in pairs for kind in ("good", "bad")), "utf-8")
    ingest_corpus(scratch / "s.lex", "text", file)
    return connect(scratch / "s.lex")


def texts_of(db: Connection, rows: str) -> list[str]:
    found = db.sql(f"SELECT DISTINCT text FROM sentences SEMI JOIN ({rows}) USING (sentence_id)").fetchall()
    return [text for (text,) in found]


def fastest(engines: dict[str, Engine], model: Exported, db: Connection, rows: str, least: float) -> tuple[str, float]:
    """The faster peer and its time on the sentences of `rows`. Each must agree with the space `s` on the first."""
    first = f"FROM ({rows}) QUALIFY sentence_id = min(sentence_id) OVER () ORDER BY token_id"
    [text] = texts_of(db, first)
    spans = np.array(db.sql(f"SELECT start_char, end_char {first}").fetchall())
    times = {}
    for name, engine in engines.items():
        assert_alike(db.vectors("s", first), word_vectors(engine, model, text, spans), least)
        times[f"{name}, scaled from a sample"] = forward_seconds(engine, model, texts_of(db, rows))
    return min(times.items(), key=lambda item: item[1])


def faster_peer(model: Exported, db: Connection, rows: str) -> tuple[str, float]:
    return fastest({"ONNX Runtime": onnx_runtime(model), "OpenVINO": openvino(model)}, model, db, rows, 0.9999)


def product_rate() -> float:
    """Operations a second on one large product in float32, by the faster of MKL and oneDNN."""
    left, right = torch.randn(2, 2_048, 2_048)
    ways = [lambda: left @ right.T, lambda: torch.ops.mkldnn._linear_pointwise(left, right, None, "none", [], "")]
    return 2 * 2_048**3 / min(timed(way, 5)[0] for way in ways)


def better_of_two(db: Connection, rows: str, precision: str) -> dict:
    """The result's row for encoding `rows` into `s`. The peers also get the best of several runs."""
    options = {"model": DISTILBERT, "rows": rows, "device": "cpu", "precision": precision, "replace": True}
    return min((ingest_tokens(db, "s", **options).rows()[0] for _ in range(2)), key=lambda run: run["seconds"])


def every_word(scratch: Path, file: str, rows: str) -> Iterator[Figure]:
    db = store_of(scratch, file)
    run = better_of_two(db, rows, "float32")
    model = exported(DISTILBERT, scratch, is_causal=False, all_layers=True)
    work = f"Encode {run['encoded']:,} words of {Path(file).name}, DistilBERT, all layers, whole encode"
    yield race(work, run["seconds"], *faster_peer(model, db, rows), 1)

    config = transformers.AutoConfig.from_pretrained(DISTILBERT)
    weights = config.n_layers * (4 * config.dim**2 + 2 * config.dim * config.hidden_dim)  # of the linear layers
    pieces = sum(map(len, model.tokenizer(texts_of(db, rows))["input_ids"]))
    ours, limit = 2 * weights * pieces / run["seconds"], product_rate()
    baseline = f"one large product: {limit / 1e9:.0f} GFLOPS"
    yield Figure("The same, as a rate", f"{ours / 1e9:.0f} GFLOPS", baseline, ours / limit, 0.75)


def bench_every_word_of_dev(scratch: Path) -> Iterator[Figure]:
    yield from every_word(scratch, *DEV)


def bench_every_word_of_test(scratch: Path) -> Iterator[Figure]:
    yield from every_word(scratch, *TEST)


def bench_bfloat16(scratch: Path) -> Iterator[Figure]:
    """Without instructions for bfloat16 both sides multiply in float32, so a little of each text will do."""
    model = exported(DISTILBERT, scratch, is_causal=False, all_layers=True)
    engines = {"OpenVINO": openvino(model, "bf16")}
    for i, (file, rows) in enumerate((DEV, TEST)):
        db = store_of(scratch / str(i), file)
        rows += "" if MULTIPLIES_BFLOAT16 else " QUALIFY dense_rank() OVER (ORDER BY sentence_id) % 4 = 0"
        run = better_of_two(db, rows, "bfloat16")
        work = f"Encode {run['encoded']:,} words of {Path(file).name} in bfloat16"
        work += "" if MULTIPLIES_BFLOAT16 else ", on a CPU without instructions for it"
        yield race(work, run["seconds"], *fastest(engines, model, db, rows, 0.995), 1)


def under_gpt2(scratch: Path, db: Connection, rows: str, work: str, goal: float) -> Figure:
    """The peers read the whole of each sentence."""
    [ours] = ingest_tokens(db, "s", model=GPT2, rows=rows, layers=-1, device="cpu")["seconds"]
    model = exported(GPT2, scratch, is_causal=True, all_layers=False)
    return race(f"{work}, GPT-2", ours, *faster_peer(model, db, rows), goal)


def one_word_of_each(scratch: Path, file: str, rows: str) -> Figure:
    drawn = f"{rows} QUALIFY row_number() OVER (PARTITION BY sentence_id ORDER BY hash(token_id)) = 1"
    work = f"Encode one word drawn from each sentence of {Path(file).name}"
    return under_gpt2(scratch, store_of(scratch, file), drawn, work, 1.7)


def bench_one_word_of_dev(scratch: Path) -> Iterator[Figure]:
    yield one_word_of_each(scratch, *DEV)


def bench_one_word_of_test(scratch: Path) -> Iterator[Figure]:
    yield one_word_of_each(scratch, *TEST)


def bench_minimal_pairs(scratch: Path) -> Iterator[Figure]:
    yield under_gpt2(scratch, blimp(scratch), "FROM tokens", "Encode every word of 2,000 of BLiMP's pairs", 1.3)


def bench_chosen_words(scratch: Path) -> Iterator[Figure]:
    from minicons.cwe import CWE

    db = held_out_part(scratch)
    verbs = r"""FROM tokens JOIN sentences USING (sentence_id) WHERE sentence_id <= 500 AND upos = 'VERB'
                AND NOT regexp_matches(text[start_char] || text[end_char + 1], '\w') ORDER BY token_id"""
    [ours] = ingest_tokens(db, "s", model=DISTILBERT, rows=verbs, layers=-1, device="cpu")["seconds"]
    rows, peer = db.rows(verbs).to_pylist(), CWE(DISTILBERT)
    pairs = [(row["text"], (row["start_char"], row["end_char"])) for row in rows]
    theirs, found = timed(lambda: [peer.extract_representation(pairs[i : i + 32]) for i in range(0, len(pairs), 32)])
    # minicons takes the last match of a repeated word, so only the others can be compared.
    once = [row["text"].lower().count(row["form"].lower()) == 1 and row["form"].isalpha() for row in rows]
    assert_alike(db.vectors("s", verbs)[once], torch.cat(found).numpy()[once], 0.999)
    yield race(f"Encode the {len(rows):,} verbs of 500 sentences, DistilBERT, CPU", ours, "minicons", theirs, 5)


def bench_memory(scratch: Path) -> Iterator[Figure]:
    ingest_dataset(scratch, "ewt", data("ewt"))
    command = [LEXSTORE, "-s", scratch, "ingest", "tokens", "--model", DISTILBERT, "--device", "cpu"]
    tenth = process(*command, "tenth", "--rows", "FROM tokens WHERE sentence_id % 10 = 0").peak_bytes
    whole = process(*command, "whole", "--corpus", "ewt").peak_bytes
    work = "Peak memory, encoding all of EWT in all layers, DistilBERT"
    yield Figure(work, f"{whole / 1e6:.0f} MB", f"a tenth of EWT: {tenth / 1e6:.0f} MB", tenth / whole, 1 / 1.2)


def bench_weights(scratch: Path) -> Iterator[Figure]:
    """What a bfloat16 checkpoint adds to the peak memory of a tiny model of its family."""
    name, tiny = "HuggingFaceTB/SmolLM2-135M-Instruct", scratch / "tiny"
    config = transformers.AutoConfig.from_pretrained(name, hidden_size=18, head_dim=2, intermediate_size=8)
    transformers.AutoModel.from_config(config).save_pretrained(tiny)
    transformers.AutoTokenizer.from_pretrained(name).save_pretrained(tiny)
    command = [LEXSTORE, "-s", held_out_part(scratch).folder, "ingest", "tokens", "s", "--replace", "--device", "cpu"]
    command += ["--precision", "bfloat16", "--layers=-1", "--rows", "FROM tokens WHERE sentence_id <= 100"]
    base, whole = (process(*command, "--model", model).peak_bytes for model in (tiny, name))
    file = Path(hf_hub_download(name, "model.safetensors")).stat().st_size
    work = "Peak memory above a tiny model's, SmolLM2-135M in bfloat16"
    yield Figure(
        work, f"{(whole - base) / 1e6:.0f} MB", f"its file: {file / 1e6:.0f} MB", file / (whole - base), 1 / 1.4
    )


@contextmanager
def one_thread() -> Iterator[None]:
    before = dict(os.environ)
    os.environ.update(OMP_NUM_THREADS="1", TOKENIZERS_PARALLELISM="false")
    yield
    os.environ.clear()
    os.environ.update(before)


def bench_workers(scratch: Path) -> Iterator[Figure]:
    db = held_out_part(scratch)
    ingest_corpus(db, "dev", data("ewt/en-ud-dev.conllu"))
    command = [LEXSTORE, "-s", db.folder, "ingest", "tokens", "--model", DISTILBERT, "--format", "json", "--layers=-1"]
    with one_thread():
        runs = [
            process(*command, device, "--device", device, "--corpus", "ewt", "dev") for device in ("cpu", "cpu,cpu")
        ]
    one, two = (json.loads(run.output)[0]["seconds"] for run in runs)
    assert_alike(*(db.vectors(space, "tokens", missing="nan") for space in ("cpu", "cpu,cpu")))
    yield race("Encode 50,244 words on two one-core workers", two, "half of one core's time", one / 2, 0.85)


def synced_rate(folder: Path, size: int = 1 << 31) -> float:
    """Bytes a second, for one file written in large blocks and flushed."""
    block = np.random.default_rng(0).bytes(1 << 26)
    with (folder / "plain").open("wb", buffering=0) as file:
        seconds, _ = timed(lambda: ([file.write(block) for _ in range(size // len(block))], os.fsync(file.fileno())))
    (folder / "plain").unlink()
    return size / seconds


def rate_figure(work: str, ours: float, disk: float) -> Figure:
    return Figure(work, f"{ours / 1e9:.2f} GB/s", f"the disk, synced: {disk / 1e9:.2f} GB/s", ours / disk, 0.8)


def bench_writing(scratch: Path) -> Iterator[Figure]:
    """The write path alone, fed batches as a GPU would feed it."""
    batch = dict.fromkeys(range(25), np.random.default_rng(0).normal(size=(24_000, 1024)).astype(np.float16))

    def write() -> int:
        segment = SegmentWriter(scratch, "bench")
        for _ in range(3):
            segment.append(batch)
        return sum(chunk.bytes for chunk in segment.finish().chunks)

    ours, disk = [], []
    for _ in range(4):  # in turns, since a disk's speed drifts
        seconds, size = timed(write)
        shutil.rmtree(scratch / "segments")
        ours.append(size / seconds)
        disk.append(synced_rate(scratch, size))
    yield rate_figure("Write 25 layers of 72,000 x 1,024, with checksums", max(ours), max(disk))


def bench_gpu(scratch: Path) -> Iterator[Figure]:
    """BERT-large's shape with random weights. Without CUDA there is nothing to report."""
    if not torch.cuda.is_available():
        return
    name, model = "google-bert/bert-large-uncased", scratch / "model"
    transformers.AutoModel.from_config(transformers.AutoConfig.from_pretrained(name)).save_pretrained(model)
    transformers.AutoTokenizer.from_pretrained(name).save_pretrained(model)
    ingest_dataset(scratch, "ewt", data("ewt"))
    db, card = connect(scratch), torch.cuda.get_device_name()
    [last] = ingest_tokens(db, "last", model=model, corpus="ewt", layers=-1).rows()
    some = "FROM tokens WHERE sentence_id <= 20"
    ingest_tokens(db, "on_cpu", model=model, rows=some, layers=-1, device="cpu")
    assert_alike(db.vectors("last", some), db.vectors("on_cpu", some), 0.999)
    rate = last["encoded"] / last["seconds"]
    work = f"Encode EWT, BERT-large's shape, last layer, {card}"
    yield Figure(work, f"{rate:,.0f} words/s", "300,000 words/s", rate / 300_000, 1)
    [seconds] = ingest_tokens(db, "every", model=model, corpus="ewt")["seconds"]
    yield rate_figure("The same, all 25 layers", rm(db, "every")["bytes"][0] / seconds, synced_rate(scratch))
