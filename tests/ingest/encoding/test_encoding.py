"""Stored vectors against transformers, run on one sentence at a time."""

import numpy as np
import pytest
import torch

from lexstore.ingest import ingest_corpus, ingest_tokens
from lexstore.ingest.encoding import encoder
from lexstore.ingest.encoding.models.huggingface.fast_tokenizer import FastTokenizer
from lexstore.ingest.encoding.recipe import Options, recipe_for
from lexstore.query import get
from lexstore.store import LexstoreError


@pytest.mark.parametrize(
    ("model", "bos"),
    [
        ("google-bert/bert-base-uncased", False),
        ("FacebookAI/roberta-base", False),
        ("FacebookAI/xlm-roberta-base", False),
        ("google-t5/t5-small", False),
        ("openai-community/gpt2", True),
        ("EleutherAI/pythia-70m", True),
        ("HuggingFaceTB/SmolLM2-135M-Instruct", True),
    ],
)
def test_real_models_match_transformers_in_every_layer(data, tmp_path, model, bos, stored, oracle, awkward):
    db, _ = stored(model, awkward, precision="float32")
    reference = oracle(model, bos)
    reference.check(db)

    (tmp_path / "more.txt").write_text("Close it with </s> or [SEP] or <|endoftext|>\n" + "word " * 1100 + "zebra")
    ingest_corpus(db, "more", tmp_path / "more.txt")
    assert ingest_tokens(db, "first", model=model, corpus="more", layers=1, pool="first")["without_pieces"] == [0]
    assert np.isfinite(db.vectors("first", "FROM tokens WHERE corpus = 'more'")).all()
    ids = FastTokenizer(reference.tokenizer).split(["a </s> <s> [SEP] <|endoftext|>"]).ids
    assert set(ids) & set(reference.tokenizer.all_special_ids) <= {reference.tokenizer.unk_token_id}


@pytest.mark.parametrize("pool", ["mean", "max", "first", "last"])
def test_each_pooling(tiny_bert, pool, stored, oracle, awkward):
    oracle(tiny_bert).check(stored(tiny_bert, awkward, pool=pool)[0], pool)


@pytest.mark.parametrize("no_bos", [False, True])
def test_a_causal_model_gets_its_start_token_unless_told_not_to(tiny_gpt2, no_bos, stored, oracle, awkward):
    oracle(tiny_gpt2, bos=not no_bos).check(stored(tiny_gpt2, awkward, no_bos=no_bos)[0])


def test_stopping_early_spares_a_middle_layer_the_final_norm(tiny_gpt2, stored, oracle, awkward):
    db, _ = stored(tiny_gpt2, awkward, layers="1..2")
    oracle(tiny_gpt2, bos=True).check(db, layers=slice(1, 3))


@pytest.mark.parametrize("invisible", "\u200b\xad\ufffd\ufe0f")
def test_a_word_without_pieces_has_no_vector_and_is_not_encoded_again(tiny_bert, invisible, stored):
    db, result = stored(tiny_bert, [f"red {invisible} fox", "red fox"])
    vectors = db.vectors("s", "tokens", missing="nan")
    assert (result["encoded"], result["without_pieces"]) == (4, 1)
    assert np.isnan(vectors[1]).all()
    np.testing.assert_allclose(vectors[[0, 2]], vectors[3:], rtol=2e-3)
    again = ingest_tokens(db, "s", model=tiny_bert, corpus="text").rows()[0]
    assert (again["encoded"], again["without_pieces"], again["reused"]) == (0, 0, 5)


def test_an_unknown_piece_is_encoded_and_counted(tiny_bert, stored):
    _, result = stored(tiny_bert, ["a 😀 b"])
    assert (result["encoded"], result["unknown_pieces"]) == (3, 1)


def test_a_sentence_with_no_pieces_at_all(tiny_bert, stored):
    db, result = stored(tiny_bert, ["\u200b"])
    assert result["without_pieces"] == 1
    assert len(db.vectors("s", "tokens", missing="skip")) == 0


def test_a_control_token_in_a_sentence_is_text(tiny_bert, stored):
    db, _ = stored(tiny_bert, ["Type [SEP] here.", "Type [ sep ] here."])
    first, second = np.split(db.vectors("s", "tokens"), 2)
    np.testing.assert_allclose(first, second, rtol=2e-3, atol=1e-4)


def test_words_of_a_multiword_token_share_its_pieces(tiny_bert, stored, oracle):
    rows = ["1-2\tim", "1\tin", "2\tdem", "3\tHaus", "3.1\t_"]
    db, result = stored(tiny_bert, [row + "\t_" * 8 for row in rows])
    reference = oracle(tiny_bert)
    states = reference.states(reference.tokenizer("im Haus")["input_ids"])[-1]
    assert result["encoded"] == 3
    np.testing.assert_allclose(db.vectors("s", [1, 2]), [states[1:3].mean(0)] * 2, rtol=2e-3, atol=1e-4)


def test_a_word_of_a_long_sentence_takes_the_window_with_most_context(tiny_bert, stored, oracle):
    words = np.random.default_rng(0).choice(list("abcdefgh"), 100).tolist()
    db, result = stored(tiny_bert, [" ".join(words)])
    reference = oracle(tiny_bert)
    assert result["encoded"] == 100
    for word, start in ((0, 0), (46, 23), (70, 46), (99, 54)):  # windows of 46 pieces, every 23
        states = reference.states(reference.tokenizer(" ".join(words[start : start + 46]))["input_ids"])
        np.testing.assert_allclose(db.vectors("s", [word + 1])[0], states[-1, 1 + word - start], rtol=2e-3, atol=1e-4)


def test_chosen_tokens_of_a_causal_model_equal_those_of_the_whole_corpus(db, tiny_gpt2):
    assert ingest_tokens(db, "some", model=tiny_gpt2, rows="nouns")["encoded"] == [141]
    ingest_tokens(db, "every", model=tiny_gpt2, corpus="nouns")
    assert ingest_tokens(db, "some", model=tiny_gpt2, corpus="nouns")["reused"] == [141]
    np.testing.assert_allclose(db.vectors("some", "tokens"), db.vectors("every", "tokens"), rtol=2e-3, atol=1e-4)


def test_equal_sentences_go_through_the_model_once(tiny_bert, monkeypatch, stored):
    rows, pooled = [], encoder.Encoder._pooled
    monkeypatch.setattr(
        encoder.Encoder, "_pooled", lambda self, batch, **_: rows.append(len(batch.ids)) or pooled(self, batch)
    )
    assert stored(tiny_bert, ["a b c", "a b", "a b c"] * 20)[1]["encoded"] == 160
    assert sum(rows) == 2


@pytest.mark.parametrize("change", [{"pool": "max"}, {"layers": "1"}, {"no_bos": True}])
def test_a_space_is_not_extended_with_other_settings(db, tiny_bert, change):
    with pytest.raises(LexstoreError, match=r"was made with.*--replace"):
        ingest_tokens(db, "bert", model=tiny_bert, corpus="nouns", **change)


def test_a_space_is_not_extended_with_other_weights(db, tiny_model):
    with pytest.raises(LexstoreError, match="was made with revision"):
        ingest_tokens(db, "bert", model=tiny_model("bert", seed=1), corpus="nouns")


def test_a_hub_model_stays_at_the_revision_of_its_space(data, db, monkeypatch):
    model = "EleutherAI/pythia-70m"
    ingest_tokens(db, "hub", model=model, rows=[1], layers=0)
    monkeypatch.setattr("lexstore.ingest.encoding.models.hub.pinned_revision", lambda *_: "f" * 40)  # upstream moves on
    assert ingest_tokens(db, "hub", model=model, rows=[2], layers=0)["encoded"] == [1]
    assert db.snapshot.space("hub").space.revision != "f" * 40


def test_elmo_gives_equal_sentences_equal_vectors(data, stored):
    from lexstore.ingest.encoding.models.elmo import Elmo

    db, _ = stored(data / "elmo", ["Rain fell.", "Stocks rose by a lot.", "Rain  fell."], dtype="float32")
    with torch.no_grad():
        expected = torch.cat(Elmo(data / "elmo")([["Rain", "fell", "."]], 2))
    for sentence in (1, 3):
        np.testing.assert_allclose(
            get(db, "s@all", f"FROM tokens WHERE sentence_id = {sentence}").array, expected, atol=1e-5
        )


def test_a_dry_run_gives_the_size_and_writes_nothing(db, tiny_bert):
    before = sorted(db.folder.rglob("*"))
    [plan] = ingest_tokens(db, "new", model=tiny_bert, corpus="nouns", dry_run=True).rows()
    assert [(plan["to_encode"], plan["bytes"])] == db.sql(
        "SELECT rows, bytes FROM spaces WHERE name = 'bert'"
    ).fetchall()
    assert sorted(db.folder.rglob("*")) == before


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"corpus": "nons"}, "Did you mean 'nouns'"),
        ({"rows": ["dog"]}, "holds words"),
        ({"rows": [10**9]}, "no token has the id"),
        ({"rows": "FROM tokens LIMIT 0"}, "nothing to encode"),
        ({}, "--corpus NAME or --rows"),
        ({"corpus": "nouns", "layers": "9"}, "layers 0 to 3, not 9"),
        ({"corpus": "nouns", "device": "cuda:99"}, "no device 'cuda:99'"),
    ],
)
def test_mistakes_get_a_message_and_make_no_space(db, tiny_bert, options, message):
    with pytest.raises(LexstoreError, match=message):
        ingest_tokens(db, "new", model=tiny_bert, **options)
    assert len(db.snapshot.all_spaces) == 2


@pytest.mark.parametrize("model", [".", "./no/such/folder"])
def test_what_is_no_model_gets_a_message(model):
    with pytest.raises(LexstoreError, match="cannot load the model"):
        recipe_for(model, Options())


def test_sentences_whose_text_was_withheld_are_refused(tiny_bert, stored):
    def sentence(*words):
        return [f"{i}\t{form}\t_\t{upos}" + "\t_" * 6 for i, (form, upos) in enumerate(words, 1)] + [""]

    lines = sentence(("_", "NOUN"), ("_", "PUNCT")) + sentence(("_", "SYM")) + sentence(("a", "DET"), ("_", "NOUN"))
    with pytest.raises(LexstoreError, match=r"in 1 sentence,.* withheld"):
        stored(tiny_bert, lines)
    assert ingest_tokens(None, "s", model=tiny_bert, rows="FROM tokens WHERE sentence_id > 1", dry_run=True)[
        "to_encode"
    ] == [3]


def test_packed_batches_give_the_vectors_of_padded_ones(db, tiny_bert, packed_batches):
    ingest_tokens(db, "packed", model=tiny_bert, corpus="nouns", dtype="float32")
    assert len(packed_batches) > 5 and any(packed_batches)
    np.testing.assert_allclose(get(db, "packed@all", "tokens").array, get(db, "bert@all", "tokens").array, atol=2e-3)
