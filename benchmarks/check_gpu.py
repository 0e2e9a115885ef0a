"""`make check-gpu`: whether encoding is right on this machine's GPU, and how fast. It needs no network.

Usage: python -m benchmarks.check_gpu [DEVICE]. With `cpu` it tries the checks themselves, on less text.
"""

import logging
import subprocess
import sys
import time
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from logging.handlers import BufferingHandler
from pathlib import Path
from string import ascii_lowercase
from tempfile import TemporaryDirectory
from typing import Any
from unittest.mock import patch

import numpy as np
import torch
import transformers

from lexstore.ingest import encode, ingest_corpus, ingest_tokens, rm, verify
from lexstore.ingest.encoding import encoder
from lexstore.ingest.encoding.devices import device_named
from lexstore.ingest.encoding.models.huggingface import packing
from lexstore.query import connect
from lexstore.store.reporting import log

WORDS = [first + second + third for first in ascii_lowercase for second in "aeiou" for third in ascii_lowercase]
SMALL = {"hidden_size": 64, "intermediate_size": 128, "num_hidden_layers": 3, "num_attention_heads": 4}
BERT_LARGE = {"hidden_size": 1024, "intermediate_size": 4096, "num_hidden_layers": 24, "num_attention_heads": 16}
FAMILIES = {
    "bert": {},
    "gpt2": {},
    "llama": {"num_key_value_heads": 2},
    "t5": {"d_ff": 128},
    "deberta-v2": {"conv_kernel_size": 3},
}
LEAST_COSINES = {"float32": 0.99999, "auto": 0.999, "float16": 0.999, "bfloat16": 0.98}
MOST_BITS_OFF = {"float32": 0.001, "auto": 0.2, "float16": 0.2, "bfloat16": 1.0}
SCARCE_BYTES = 200_000_000

# The command line, with segments so small that a kill falls between two of them.
IN_SMALL_SEGMENTS = """
from lexstore.cli.main import main
from lexstore.ingest.encoding import job_runner
job_runner.FIRST_SIZE.update(cpu=1000, gpu=1000)
job_runner.LARGEST_SIZE = 1000
job_runner.SECONDS_BETWEEN_COMMITS = 0
main()
"""

Finding = tuple[bool, str]  # whether a check passed, and what it saw


def sentences(count: int) -> list[str]:
    """Made-up words, one piece each, in sentences of about 15 words and seldom over 60."""
    random = np.random.default_rng(0)
    return [" ".join(random.choice(WORDS, int(length) + 1)) for length in random.gamma(1.5, 10, count)]


def random_model(
    folder: Path, family: str, last_scale: float = 1, loader: Any = transformers.AutoModel, **values: Any
) -> Path:
    """`last_scale` multiplies a BERT's last layer."""
    tokenizer = transformers.BertTokenizer(
        {p: i for i, p in enumerate(["[PAD]", "[UNK]", "[CLS]", "[SEP]", *WORDS, "[MASK]", "##a"])}
    )
    marks = {"vocab_size": len(tokenizer), "pad_token_id": 0, "bos_token_id": 2, "eos_token_id": 3}
    torch.manual_seed(0)
    model = loader.from_config(transformers.AutoConfig.for_model(family, **SMALL | marks | values))
    if last_scale != 1:
        model.encoder.layer[-1].output.LayerNorm.weight.data *= last_scale
    model.save_pretrained(folder / family)
    tokenizer.save_pretrained(folder / family)
    return folder / family


def store_of(folder: Path, texts: list[str]) -> Path:
    (folder / "text.txt").write_text("\n".join(texts))
    ingest_corpus(folder / "s.lex", "text", folder / "text.txt")
    return folder / "s.lex"


def encode_packed(model: Path, texts: list[str], **options: Any) -> Any:
    """`encode`, with packed batches however little the work."""
    with patch.object(encoder, "BATCHES_BEFORE_PACKING", 0):
        return encode(model, texts, **options)


def compared(found: np.ndarray, on_cpu: np.ndarray, precision: str, what: str) -> Finding:
    cosines = np.vecdot(found, on_cpu) / np.linalg.norm(found, axis=-1) / np.linalg.norm(on_cpu, axis=-1)
    return cosines.min() >= LEAST_COSINES[precision], f"{what}: the least cosine with the CPU is {cosines.min():.6f}"


def check_vectors(folder: Path, device: str) -> Iterator[Finding]:
    """The CPU's batches are padded here, and the device's packed where the family allows it."""
    texts = sentences(200)
    for family, values in FAMILIES.items():
        model = random_model(folder, family, initializer_range=0.1, **values)  # large enough for context to matter
        on_cpu = encode(model, texts, device="cpu").array
        for precision in LEAST_COSINES:
            found = encode_packed(model, texts, device=device, precision=precision).array
            yield compared(found, on_cpu, precision, f"{family} in {precision}")


def check_surprisal(folder: Path, device: str) -> Iterator[Finding]:
    """On sentences of which each two begin alike, and on a document that is longer than the model reads at once."""
    texts = [f"{text} {last}" for text in sentences(30) for last in WORDS[:2]]
    causal, masked = transformers.AutoModelForCausalLM, transformers.AutoModelForMaskedLM
    for family, loader in (("gpt2", causal), ("llama", causal), ("bert", masked)):
        values = FAMILIES[family] | {"initializer_range": 0.1, "max_position_embeddings": 64}
        model = random_model(folder, family, loader=loader, **values)
        for context in ("sentence", "document"):
            options = {"context": context, "surprisal": True, "layers": -1}
            on_cpu = encode(model, texts, device="cpu", **options)
            for precision, most in MOST_BITS_OFF.items():
                found = encode_packed(model, texts, device=device, precision=precision, **options)
                off = np.abs([found[name] - on_cpu[name] for name in ("surprisal", "entropy")]).max()
                what = f"{family} in {precision}, by {context}"
                yield off <= most, f"{what}: surprisal is within {off:.4f} bits of the CPU's"


def check_attention_in_one_call(folder: Path, device: str) -> Iterator[Finding]:
    """Where this kernel fails, encoding quietly takes a slower one. So no check of the vectors would show it."""
    has_kernel = device.startswith("cuda") and torch.backends.cuda.is_flash_attention_available()
    if not has_kernel or torch.cuda.get_device_capability(device) < (8, 0):  # it needs Ampere or newer
        return
    for family in ("bert", "gpt2", "llama"):
        model = random_model(folder, family, initializer_range=0.1, **FAMILIES[family])
        with patch.object(packing, "varlen_agrees", wraps=packing.varlen_agrees) as trial:
            encode_packed(model, sentences(200), device=device, precision="float16")
        layers = {call.args[0] for call in trial.call_args_list}
        using = sum(layer.lexstore_varlen_agrees for layer in layers)
        depth = SMALL["num_hidden_layers"]
        yield using == depth, f"{family}: {using} of {depth} layers use variable-length attention"


def check_overflow(folder: Path, device: str) -> Iterator[Finding]:
    model, texts = random_model(folder, "bert", last_scale=1e5), sentences(200)
    found = encode(model, texts, device=device, precision="float16").array
    yield compared(found, encode(model, texts, device="cpu").array, "float32", "a model that overflows float16")


@contextmanager
def scarce_memory(device: str) -> Iterator[None]:
    """Let PyTorch take only a little of the GPU, while the GPU still says that much is free."""
    if device == "mps":
        backend, total = torch.mps, torch.mps.recommended_max_memory()
    else:
        torch.cuda.set_device(torch.device(device).index or 0)
        backend, total = torch.cuda, torch.cuda.mem_get_info()[1]
    backend.empty_cache()
    backend.set_per_process_memory_fraction(SCARCE_BYTES / total)
    try:
        yield
    finally:
        backend.set_per_process_memory_fraction(1.0)


def check_running_out_of_memory(folder: Path, device: str) -> Iterator[Finding]:
    if device == "cpu":
        return
    model, texts = random_model(folder, "bert", intermediate_size=16_384), sentences(1_000)
    notes = BufferingHandler(1_000)
    log.addHandler(notes)
    log.setLevel(logging.INFO)
    with scarce_memory(device):
        found = encode(model, texts, device=device, precision="float32").array
    log.removeHandler(notes)
    halvings = sum("Out of memory" in note.getMessage() for note in notes.buffer)
    yield halvings > 0, f"with little memory the batch was halved {halvings} time(s)"
    yield compared(found, encode(model, texts, device="cpu").array, "float32", "after running out of memory")


def check_kill_and_resume(folder: Path, device: str) -> Iterator[Finding]:
    model, texts = random_model(folder, "bert"), sentences(3_000)
    db = connect(store_of(folder, texts))
    command = ["-s", db.folder, "ingest", "tokens", "s", "--model", model, "--corpus", "text", "--device", device]
    with subprocess.Popen([sys.executable, "-c", IN_SMALL_SEGMENTS, *command]) as run:
        while run.poll() is None and not db.sql("FROM spaces").fetchall():
            time.sleep(0.01)
        run.kill()
    [resumed] = ingest_tokens(db, "s", model=model, corpus="text", device=device).rows()
    was_midway = resumed["reused"] > 0 and resumed["encoded"] > 0
    yield was_midway, f"a killed run kept {resumed['reused']:,} tokens, and the next encoded {resumed['encoded']:,}"
    yield set(verify(db)["status"]) == {"ok"}, "the store is verified"
    yield compared(db.vectors("s", "tokens"), encode(model, texts, device="cpu").array[-1], "auto", "after resuming")


def print_rates(folder: Path, device: str) -> None:
    model = random_model(folder, "bert", **BERT_LARGE)
    count = {"cuda": 60_000, "mps": 4_000, "cpu": 20}[torch.device(device).type]
    db = connect(store_of(folder, sentences(count)))
    for layers, rows in (("-1", "tokens"), ("all", "FROM tokens WHERE sentence_id % 10 = 0")):
        [run] = ingest_tokens(db, "s", model=model, rows=rows, layers=layers, device=device).rows()
        precision = db.snapshot.space("s").space.made_with.precision
        [size] = rm(db, "s")["bytes"]
        print(
            f"BERT-large's shape, layers {layers}, {precision}: {run['encoded'] / run['seconds']:,.0f} words/s, "
            f"and {size / run['seconds'] / 1e6:,.0f} MB/s to the disk"
        )


CHECKS = (
    check_vectors,
    check_surprisal,
    check_attention_in_one_call,
    check_overflow,
    check_running_out_of_memory,
    check_kill_and_resume,
)


def findings_of(check: Callable[[Path, str], Iterator[Finding]], device: str) -> Iterator[Finding]:
    """A check that crashes has failed, and the others still run."""
    with TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        try:
            yield from check(Path(folder), device)
        except Exception:
            yield False, f"{check.__name__} crashed:\n{traceback.format_exc()}"


def main(name: str = "auto") -> None:
    device = str(device_named(name))
    if device == "cpu" and name != "cpu":
        sys.exit("There is no GPU that this PyTorch can run on.")
    transformers.logging.disable_progress_bar()
    card = torch.cuda.get_device_name(device) if device.startswith("cuda") else device
    print(f"{card}, torch {torch.__version__}, transformers {transformers.__version__}")
    failures = 0
    for check in CHECKS:
        for passed, seen in findings_of(check, device):
            print("ok    " if passed else "FAILED", seen, flush=True)
            failures += not passed
    with TemporaryDirectory(dir=".", ignore_cleanup_errors=True) as folder:  # the usual place may be in memory
        print_rates(Path(folder), device)
    sys.exit(f"{failures} check(s) failed." if failures else 0)


if __name__ == "__main__":
    main(*sys.argv[1:])
