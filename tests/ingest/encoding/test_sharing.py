"""Work that is left out, or done another way, with no change in the results."""

import numpy as np
import pytest
import torch
import transformers
from hypothesis import given
from hypothesis import strategies as st
from torch.nn import functional
from torch.nn.attention import varlen

from lexstore.ingest.encoding import kernels
from lexstore.ingest.encoding.batching import Batch
from lexstore.ingest.encoding.models.huggingface import packing
from lexstore.ingest.encoding.sharing import alike_together, shared_slots

PAIRS = ["The seal broke the seal.", "She wrote twice.", "The seal broke the otter.", "The seal", "She wrote."]


@given(st.lists(st.lists(st.sampled_from([1, 2, 256]), min_size=1, max_size=5), min_size=1, max_size=8))
def test_two_pieces_share_a_slot_exactly_if_their_rows_are_equal_up_to_them(rows):
    lengths = np.array(list(map(len, rows)))
    rows = [rows[i] for i in alike_together(np.concatenate(rows), np.cumsum(lengths) - lengths, lengths)]
    batch = Batch.of(list(map(np.array, rows)))
    slots = shared_slots(batch.ids, batch.lengths)[batch.rows, batch.columns]
    beginnings = [tuple(row[: i + 1]) for row in rows for i in range(len(row))]
    assert len(set(zip(slots, beginnings, strict=True))) == len(set(beginnings))
    assert set(slots) == set(range(len(set(beginnings))))


def pieces_read(read, sentences, **options):
    read(sentences)  # which tries packing
    counts = []
    table = read.encoder.network.module.get_input_embeddings()
    with table.register_forward_hook(lambda _, ids, __: counts.append(ids[0].numel())):
        return read(sentences, **options), sum(counts)


def test_a_causal_model_reads_each_beginning_once(tiny_gpt2, reader, oracle, packed_batches):
    found, count = pieces_read(reader(tiny_gpt2, surprisal=True), PAIRS)
    plain = oracle(tiny_gpt2, bos=True)
    rows = plain.tokenizer(PAIRS)["input_ids"]
    assert count == len({tuple(row[:i]) for row in rows for i in range(len(row) + 1)})
    spans = [found.passage.spans[found.passage.sentence == i] for i in range(len(PAIRS))]
    assert oracle.errors(found.vectors, np.hstack(list(map(plain.words, PAIRS, spans)))).max() < 1e-4


def test_a_causal_model_reads_nothing_after_the_last_wanted_word(tiny_gpt2, reader):
    _, count = pieces_read(reader(tiny_gpt2, surprisal=True), PAIRS[:1], targets=[1])
    assert count == 1 + len(transformers.AutoTokenizer.from_pretrained(tiny_gpt2).tokenize("The seal"))


@pytest.mark.parametrize("kernel", ["right", "wrong", "missing"])
@pytest.mark.parametrize("architecture", ["bert", "gpt2"])
def test_variable_length_attention_is_used_only_if_it_agrees(
    request, reader, packed_batches, monkeypatch, architecture, kernel
):
    """It has no kernel for a CPU, so PyTorch checks the arguments on tensors without values, and a loop stands in."""
    model, real, calls = request.getfixturevalue(f"tiny_{architecture}"), varlen.varlen_attn, []

    def stand_in(query, key, value, *rest, **options):
        calls.append(options)
        if kernel == "missing":
            raise RuntimeError("FlashAttention only supports Ampere GPUs or newer.")
        bounds, _, longest, _ = rest
        assert bounds.dtype == torch.int32 and longest == bounds.diff().max() and query.stride(-1) == 1
        real(*(part.to("meta") for part in (query, key, value, bounds, bounds)), longest, longest, **options)
        is_causal = (options["window_size"] == (-1, 0)) == (kernel == "right")
        rows = zip(
            *(part.transpose(0, 1).split(bounds.diff().tolist(), 1) for part in (query, key, value)), strict=True
        )
        mixed = [
            functional.scaled_dot_product_attention(*row, is_causal=is_causal, scale=options["scale"]) for row in rows
        ]
        return torch.cat(mixed, 1).transpose(0, 1)

    expected = reader(model)(PAIRS).vectors
    monkeypatch.setattr(varlen, "varlen_attn", stand_in)
    monkeypatch.setattr(packing, "suits_varlen", lambda query: query.dtype == torch.float16)
    np.testing.assert_allclose(reader(model, precision="float16")(PAIRS).vectors, expected, atol=0.05)
    assert len(calls) == (6 if kernel == "right" else 3)  # each of three layers tries it, and then uses it


@pytest.mark.parametrize("has_the_instructions", [True, False])
@pytest.mark.parametrize(("precision", "most"), [("float32", 1e-5), ("bfloat16", 0.05)])
def test_each_processors_kernels_agree(tiny_gpt2, reader, oracle, monkeypatch, has_the_instructions, precision, most):
    monkeypatch.setattr(kernels, "PREFERS_ONEDNN", has_the_instructions and torch.backends.mkldnn.is_available())
    monkeypatch.setattr(kernels, "MULTIPLIES_BFLOAT16", has_the_instructions)
    found = reader(tiny_gpt2, precision=precision, surprisal=True)(PAIRS[:1])
    assert oracle.errors(found.vectors, oracle(tiny_gpt2, bos=True).words(PAIRS[0], found.passage.spans)).max() < most
