"""Tokenizers that give no offsets."""

import numpy as np
import pytest
import transformers
from hypothesis import given
from hypothesis import strategies as st

from lexstore.ingest import encode
from lexstore.ingest.encoding.alignment import Passage, align
from lexstore.ingest.encoding.models.huggingface.fast_tokenizer import FastTokenizer
from lexstore.ingest.encoding.models.huggingface.slow_tokenizer import SlowTokenizer, offsets_of
from lexstore.ingest.readers.sentences import cut
from lexstore.store import LexstoreError


@pytest.fixture(scope="module")
def wordpiece(tiny_bert):
    return transformers.AutoTokenizer.from_pretrained(tiny_bert)


WORDS = ["The", "seal", "a", "Café", "cafe\u0301", "İstanbul", "don't", "zebra,", '"otter"', "😀", "мама", "ǅa"]


@given(st.lists(st.sampled_from(WORDS), min_size=1, max_size=9).map(" ".join))
def test_pieces_go_to_the_words_that_a_fast_tokenizers_offsets_give(wordpiece, text):
    passage, split = Passage.of([cut(text)]), FastTokenizer(wordpiece).split([text])
    offsets = SlowTokenizer(wordpiece).split([text]).offsets
    np.testing.assert_array_equal(align(passage, split.bounds, offsets), align(passage, split.bounds, split.offsets))


@pytest.mark.parametrize(
    ("pieces", "text", "covered"),
    [
        (["do@@", "g", "ran."], "dog  ran.", ["do", "g", "ran."]),
        (["it</w>", "&apos;s</w>", "o", "k</w>"], "It's OK", ["It", "'s", "O", "K"]),
        (["▁", "<0xC3>", "<0x9E>", "or", "▁hi"], "Þor hi", ["", "Þ", "Þ", "or", "hi"]),
        (["▁well", "▁no"], "Well, no!", ["Well", "no"]),
        (["a", " ", "Ð", "¶"], "a ж", ["a", " ", "ж", "ж"]),
    ],
)
def test_the_marks_of_other_tokenizers(pieces, text, covered):
    assert [text[start:end] for start, end in offsets_of(pieces, text, "<unk>")] == covered


def test_a_huge_sentence_that_its_pieces_do_not_spell_is_refused():
    assert len(offsets_of(["a"] * 20_000, "a " * 20_000, "<unk>")) == 20_000
    with pytest.raises(LexstoreError, match="10,000 characters"):
        offsets_of(["<unk>"] * 20_000, "a " * 20_000, "<unk>")


def with_tokenizer(model, tokenizer):
    for file in model.glob("tokenizer*"):
        file.unlink()
    tokenizer.save_pretrained(model)
    return model


def test_phobert_matches_transformers(tiny_model, tmp_path, oracle):
    (tmp_path / "vocab.txt").write_text("".join(f"{piece} 1\n" for piece in ["c@@", "a@@", "t", "on", "s@@", "."]))
    (tmp_path / "bpe.codes").write_text("o n</w> 1\n")
    model = with_tokenizer(tiny_model("bert"), transformers.PhobertTokenizer("vocab.txt", "bpe.codes"))
    reference = oracle(model)
    states = reference.states(reference.tokenizer("cat x son .")["input_ids"])
    expected = np.stack([states[:, own].mean(1) for own in ([1, 2, 3], [4], [5, 6], [7])], axis=1)
    assert oracle.errors(encode(model, ["cat x son .", "on"]).array[:, :4], expected).max() < 1e-5


def test_byt5_matches_transformers_and_reads_a_control_token_as_text(tiny_model, oracle):
    model = with_tokenizer(tiny_model("t5", d_kv=12, d_ff=8), transformers.ByT5Tokenizer(extra_ids=0))
    states = oracle(model).states([byte + 3 for byte in "«жé» </s>".encode()] + [1])
    encoded = encode(model, "«жé» </s>")
    assert list(encoded["word"]) == ["«", "жé", "»", "<", "/", "s", ">"]
    assert oracle.errors(encoded.array[:, 1], states[:, 2:6].mean(1)).max() < 1e-5
