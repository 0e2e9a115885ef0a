"""Encoding, against the loop that a careful user writes and against minicons. Loading the model is left out."""

import json
import os
import shutil
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import h5py
import numpy as np
import torch
import transformers
from huggingface_hub import hf_hub_download

from lexstore.ingest import ingest_corpus, ingest_dataset, ingest_tokens, rm
from lexstore.query import Connection, connect
from lexstore.store.segments import SegmentWriter

from .harness import LEXSTORE, Figure, data, process, race, timed
from .stores import DISTILBERT


def batch_loop(db: Connection, model: str | Path, file: Path, device: str = "cpu") -> float:
    """Float32, file order, padded batches of 32, pieces averaged in NumPy, a data set for each sentence."""
    tokenizer = transformers.AutoTokenizer.from_pretrained(model)
    network = transformers.AutoModel.from_pretrained(model, dtype=torch.float32).to(device)
    sentences = db.sql(
        """SELECT any_value(text), list([start_char, end_char] ORDER BY position)
           FROM tokens JOIN sentences USING (sentence_id) GROUP BY sentence_id ORDER BY sentence_id"""
    ).fetchall()
    start = time.perf_counter()
    with h5py.File(file, "w") as out, torch.inference_mode():
        for first in range(0, len(sentences), 32):
            texts, spans = zip(*sentences[first : first + 32], strict=True)
            batch = tokenizer(list(texts), padding=True, return_offsets_mapping=True, return_tensors="pt")
            offsets = batch.pop("offset_mapping").numpy()
            states = network(**batch.to(device)).last_hidden_state.cpu().numpy()
            for i, words in enumerate(map(np.array, spans)):
                overlap = (offsets[i, :, 0] < words[:, 1:]) & (offsets[i, :, 1] > words[:, :1])
                out[str(first + i)] = (overlap / overlap.sum(1, keepdims=True)).astype(np.float32) @ states[i]
    return time.perf_counter() - start


def assert_alike(ours: np.ndarray, theirs: np.ndarray, least: float = 0.9999) -> None:
    cosines = np.vecdot(ours, theirs) / np.linalg.norm(ours, axis=1) / np.linalg.norm(theirs, axis=1)
    assert np.nanmin(cosines) > least, np.nanmin(cosines)


def looped(file: Path) -> np.ndarray:
    with h5py.File(file) as vectors:
        return np.vstack([vectors[str(i)][:] for i in range(len(vectors))])


def held_out_part(scratch: Path) -> Connection:
    ingest_corpus(scratch / "s.lex", "ewt", data("ewt/en-ud-test.conllu"))
    return connect(scratch / "s.lex")


def bench_every_word(scratch: Path) -> Iterator[Figure]:
    db = held_out_part(scratch)
    [ours] = ingest_tokens(db, "s", model=DISTILBERT, corpus="ewt", layers=-1, device="cpu")["seconds"]
    theirs = batch_loop(db, DISTILBERT, scratch / "loop.h5")
    assert_alike(db.vectors("s", "tokens", missing="nan"), looped(scratch / "loop.h5"))
    yield race("Encode EWT's test part (25,096 words), DistilBERT, CPU", ours, "batch-of-32 loop", theirs, 2.5)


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
    theirs = batch_loop(db, model, scratch / "loop.h5", "cuda")
    [last] = ingest_tokens(db, "last", model=model, corpus="ewt", layers=-1).rows()
    assert_alike(db.vectors("last", "tokens", missing="nan"), looped(scratch / "loop.h5"), 0.999)
    yield race(f"Encode EWT, BERT-large's shape, last layer, {card}", last["seconds"], "batch-of-32 loop", theirs, 20)
    rate = last["encoded"] / last["seconds"]
    yield Figure("The same, as a rate", f"{rate:,.0f} words/s", "300,000 words/s", rate / 300_000, 1)
    [seconds] = ingest_tokens(db, "every", model=model, corpus="ewt")["seconds"]
    yield rate_figure("The same, all 25 layers", rm(db, "every")["bytes"][0] / seconds, synced_rate(scratch))
