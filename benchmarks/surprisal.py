"""Surprisal under GPT-2, against minicons and wordsprobability. Loading the model is left out."""

import math
from collections.abc import Callable, Iterator
from pathlib import Path
from unittest.mock import patch

import numpy as np
import transformers

from lexstore.ingest import ingest_corpus, ingest_table, ingest_tokens
from lexstore.query import Connection, connect

from .encoding import GPT2, blimp
from .harness import LEXSTORE, Figure, data, process, race, timed

SAMPLED_WORDS = 700  # a peer scores about so many, and its time is scaled to the rest
MINICONS_BATCHES = (8, 32)  # texts; it gets the faster

# From texts to the surprisal of each, in bits.
Peer = Callable[[list[str]], np.ndarray]


def minicons_peers() -> Iterator[Peer]:
    from minicons.scorer import IncrementalLMScorer

    scorer = IncrementalLMScorer(GPT2)
    for size in MINICONS_BATCHES:

        def score(texts: list[str], size: int = size) -> np.ndarray:
            batches = [texts[first : first + size] for first in range(0, len(texts), size)]
            scores = [scorer.token_score(b, surprisal=True, bos_token=True, bow_correction=True) for b in batches]
            return np.array([sum(nats for _, nats in text) for batch in scores for text in batch]) / math.log(2)

        yield score


def wordsprobability_peer() -> Peer:
    from wordsprobability import get_surprisal_per_word
    from wordsprobability.models import EnglishGpt2Small

    with patch.object(EnglishGpt2Small, "model_name", GPT2):
        model = EnglishGpt2Small()

    def score(texts: list[str]) -> np.ndarray:
        with patch("wordsprobability.main.get_model", return_value=model):  # or each call would load it again
            words = get_surprisal_per_word("\n".join(texts), "gpt2-small")
        return words["surprisal"].groupby("text_id").sum().to_numpy(float) / math.log(2)

    return score


def against_the_faster_peer(work: str, seconds: float, bits: dict[str, float]) -> Figure:
    """`bits` has lexstore's surprisal of each distinct text. The peers get their sample sorted by its pieces."""
    texts = sorted(text for text in bits if text.isascii())  # wordsprobability fails on some others
    words = sum(len(text.split()) for text in bits)
    sample = texts[:: max(words // SAMPLED_WORDS, 1)]
    tokenizer = transformers.AutoTokenizer.from_pretrained(GPT2)
    sample.sort(key=lambda text: len(tokenizer.tokenize(text)))
    scale = sum(map(len, tokenizer(list(bits))["input_ids"])) / sum(map(len, tokenizer(sample)["input_ids"]))

    # minicons neither corrects a text's first word nor lets a text end, which moves its sum by a little.
    peers = [("wordsprobability", wordsprobability_peer(), 0.01), *(("minicons", p, 1.0) for p in minicons_peers())]
    times = []
    for name, peer, tolerance in peers:
        peer(sample[:1])  # warms it up
        taken, found = timed(lambda peer=peer: peer(sample))
        np.testing.assert_allclose(found, [bits[text] for text in sample], atol=tolerance)
        times.append((taken * scale, name))
    theirs, name = min(times)
    return race(f"Surprisal of {work}, GPT-2", seconds, f"{name}, scaled from a sample", theirs, 2)


def provo(scratch: Path) -> Connection:
    ingest_table(scratch, "text", data("provo/provo-gpt2-small.tsv"), word="word", document="text_id")
    return connect(scratch)


def seconds_for(db: Connection, layers: str, context: str) -> float:
    options = {"layers": layers, "context": context, "surprisal": True, "device": "cpu", "replace": True}
    return ingest_tokens(db, "s", model=GPT2, corpus="text", **options)["seconds"][0]


def bench_provo(scratch: Path) -> Iterator[Figure]:
    db = provo(scratch)
    turns = [[seconds_for(db, layers, "document") for layers in ("none", "all")] for _ in range(2)]
    alone, with_vectors = np.min(turns, axis=0)
    bits = db.sql(
        """SELECT string_agg(form, ' ' ORDER BY token_id), sum(surprisal)
           FROM tokens JOIN surprisals USING (token_id) GROUP BY document"""
    ).fetchall()
    yield against_the_faster_peer("Provo's 55 texts, each read whole", alone, dict(bits))
    yield race("The same, with the vectors of all layers", with_vectors, "surprisal alone", alone, 1 / 1.1)


def bench_blimp(scratch: Path) -> Iterator[Figure]:
    db = blimp(scratch)
    seconds = seconds_for(db, "none", "sentence")
    bits = db.sql(
        """SELECT any_value(text), sum(surprisal) FROM tokens JOIN sentences USING (sentence_id)
           JOIN surprisals USING (token_id) GROUP BY sentence_id"""
    ).fetchall()
    yield against_the_faster_peer("2,000 of BLiMP's pairs", seconds, dict(bits))


def small_gpt2(folder: Path, texts: list[str]) -> Path:
    """With random weights, so few that a book takes seconds, and that they hide no other use of memory."""
    tokenizer = transformers.AutoTokenizer.from_pretrained(GPT2)
    tokenizer = tokenizer.train_new_from_iterator(texts, 2_000, show_progress=False)
    marks = {"bos_token_id": tokenizer.bos_token_id, "eos_token_id": tokenizer.eos_token_id}
    config = transformers.GPT2Config(n_embd=32, n_head=1, n_layer=2, vocab_size=len(tokenizer), **marks)
    transformers.AutoModelForCausalLM.from_config(config).save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return folder


def bench_long_document(scratch: Path) -> Iterator[Figure]:
    """The same words as one document and as a hundred. Each file is a document."""
    sentences = data("ewt/en-ud-train.conllu").read_text("utf-8").strip().split("\n\n")
    texts = [" ".join(row.split("\t")[1] for row in rows.split("\n") if "\t" in row) for rows in sentences]
    model = small_gpt2(scratch / "model", texts)
    peaks = []
    for documents in (1, 100):
        files = [scratch / f"{i}.txt" for i in range(documents)]
        for file, part in zip(files, np.array_split(np.array(texts * 3, object), documents), strict=True):
            file.write_text("\n".join(part), "utf-8")
        store = scratch / f"{documents}.lex"
        ingest_corpus(store, "book", files)
        command = [LEXSTORE, "-s", store, "ingest", "tokens", "s", "--model", model, "--corpus", "book"]
        peaks.append(process(*command, "--context", "document", "--surprisal", "--device", "cpu").peak_bytes)
    one, many = peaks
    [(words,)] = connect(store).sql("SELECT count(*) FROM tokens").fetchall()
    work = f"Peak memory, surprisal and vectors of one document of {words:,} words"
    yield Figure(work, f"{one / 1e6:.0f} MB", f"as 100 documents: {many / 1e6:.0f} MB", many / one, 1 / 1.2)
