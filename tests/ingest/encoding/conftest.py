"""The oracle for every encoding test: transformers in float32, run on one sentence at a time."""

from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
import torch
import transformers

from lexstore.ingest import ingest_corpus, ingest_tokens
from lexstore.ingest.encoding import devices, encoder
from lexstore.ingest.encoding.alignment import Passage
from lexstore.ingest.encoding.recipe import Options, recipe_for
from lexstore.ingest.readers.sentences import cut
from lexstore.query import connect, get

POOLS = {"mean": lambda s: s.mean(0), "max": lambda s: s.max(0), "first": lambda s: s[0], "last": lambda s: s[-1]}


class Oracle:
    """`part` is the path to the module that reads text, if that is not the whole model or its encoder."""

    def __init__(self, model, bos=False, part=None):
        self.tokenizer = transformers.AutoTokenizer.from_pretrained(model)
        whole = transformers.AutoModel.from_pretrained(model, dtype=torch.float32).eval()
        self.model = whole.get_submodule(part or ("encoder" if whole.config.is_encoder_decoder else ""))
        self.start = [self.tokenizer.bos_token_id] if bos else []

    def states(self, ids):
        """(layers, pieces, dim)."""
        with torch.no_grad():
            layers = self.model(torch.tensor([self.start + ids]), output_hidden_states=True).hidden_states
        return torch.cat(layers)[:, len(self.start) : len(self.start) + len(ids)].numpy()

    def words(self, text, spans, pool="mean"):
        """(layers, words, dim) for the words at these (start, end) of a sentence."""
        pieces = self.tokenizer(text, return_offsets_mapping=True)
        states = self.states(pieces["input_ids"])
        pooled = []
        for word_start, word_end in spans:
            own = [
                j
                for j, (start, end) in enumerate(pieces["offset_mapping"])
                if start < word_end and end > word_start and self.tokenizer.decode(pieces["input_ids"][j]).strip()
            ]
            pooled.append(POOLS[pool](states[:, own].swapaxes(0, 1)))
        return np.stack(pooled, axis=1)

    def like(self, encoded, texts):
        """What `encoded.array` should be."""
        spans = np.column_stack([encoded["start_char"], encoded["end_char"]])
        return np.hstack([self.words(text, spans[encoded["sentence"] == i]) for i, text in enumerate(texts, 1)])

    @staticmethod
    def errors(found, expected):
        """Of each vector, as a share of its length."""
        return np.linalg.norm(found - expected, axis=-1) / np.linalg.norm(expected, axis=-1).clip(1e-30)

    def check(self, db, pool="mean", layers=slice(None)):
        """Compare the space `s` with transformers."""
        for sentence, text in db.sql("SELECT sentence_id, text FROM sentences").fetchall():
            rows = f"FROM tokens WHERE sentence_id = {sentence} ORDER BY position"
            spans = db.sql(f"SELECT start_char, end_char {rows}").fetchall()
            assert self.errors(get(db, "s@all", rows).array, self.words(text, spans, pool)[layers]).max() < 1e-3, text


@pytest.fixture
def oracle():
    return Oracle


@pytest.fixture
def awkward():
    return [
        "The seal broke the seal.",
        'She wrote "otter" twice.',
        "I don't know.",
        "Two  spaces, cafe\u0301 😀 İstanbul and zebra",
        "Hi",
        "A rather longer sentence stands beside a very short one.",
        "The seal broke the seal.",
    ]


@pytest.fixture
def stored(tmp_path):
    """Encodes sentences into the space `s` of a new store. Gives a connection, and the result's row."""

    def run(model, texts, **options):
        (tmp_path / "text.txt").write_text("\n".join(texts), "utf-8")
        ingest_corpus(None, "text", tmp_path / "text.txt")
        result = ingest_tokens(None, "s", model=model, corpus="text", **options)
        return connect(), result.rows()[0]

    return run


class Reader:
    """An encoder for which each call gives whole arrays, with a row for each target."""

    def __init__(self, model, **options):
        self.encoder = encoder.Encoder(recipe_for(model, Options(**options)), "cpu", ["The seal broke the seal."])

    def __call__(self, sentences, documents=None, targets=None):
        passage = Passage.of([cut(s) if isinstance(s, str) else s for s in sentences])
        passage = replace(passage, documents=None if documents is None else np.array(documents))
        passage = passage if targets is None else passage.wanting(np.array(targets))
        outputs = list(self.encoder.run(self.encoder.prepare(passage), "float32"))
        order = np.argsort(np.concatenate([output.targets for output in outputs]))
        assert len(order) == len(passage.targets)
        found = SimpleNamespace(passage=passage)
        if outputs[0].layers:
            found.vectors = np.hstack([np.stack(list(output.layers.values())) for output in outputs])[:, order]
        if outputs[0].surprisal is not None:
            found.surprisal = np.concatenate([output.surprisal for output in outputs])[order]
            found.entropy = np.concatenate([output.entropy for output in outputs])[order]
        return found


@pytest.fixture
def reader():
    return Reader


@pytest.fixture
def packed_batches(monkeypatch):
    """Has even a small job try packing. The list gains, for each batch of the job, whether it was packed."""
    monkeypatch.setattr(encoder, "BATCHES_BEFORE_PACKING", 0)
    monkeypatch.setitem(devices.TUNINGS, "cpu", replace(devices.TUNINGS["cpu"], pieces=160))
    were_packed, pooled = [], encoder.Encoder._pooled

    def watched(self, batch, **options):
        were_packed.append(len(set(batch.lengths)) > 1 and batch.lengths.max() <= self.network.limits.packs_up_to)
        return pooled(self, batch, **options)

    monkeypatch.setattr(encoder.Encoder, "_pooled", watched)
    return were_packed
