"""Stored vectors against transformers, run on one sentence at a time."""

import numpy as np
import pytest
import torch
import transformers

from lexstore.ingest import ingest_corpus, ingest_tokens
from lexstore.ingest.encoding import devices, encoder
from lexstore.ingest.encoding.models import networks
from lexstore.ingest.encoding.recipe import Options, recipe_for
from lexstore.query import connect, get
from lexstore.store import LexstoreError

AWKWARD = [
    "The seal broke the seal.",
    'She wrote "otter" twice.',
    "I don't know.",
    "Two  spaces, cafe\u0301 😀 İstanbul and zebra",
    "Hi",
    "A rather longer sentence stands beside a very short one.",
    "The seal broke the seal.",
]
POOLS = {"mean": lambda s: s.mean(0), "max": lambda s: s.max(0), "first": lambda s: s[0], "last": lambda s: s[-1]}


def encoded(tmp_path, model, texts, **options):
    (tmp_path / "text.txt").write_text("\n".join(texts), "utf-8")
    ingest_corpus(None, "text", tmp_path / "text.txt")
    result = ingest_tokens(None, "s", model=model, corpus="text", **options)
    return connect(), result.rows()[0]


class Oracle:
    def __init__(self, model, bos=False):
        self.tokenizer = transformers.AutoTokenizer.from_pretrained(model)
        self.model = transformers.AutoModel.from_pretrained(model, dtype=torch.float32).eval()
        self.model = self.model.encoder if self.model.config.is_encoder_decoder else self.model
        self.start = [self.tokenizer.bos_token_id] if bos else []

    def states(self, ids):
        with torch.no_grad():
            layers = self.model(torch.tensor([self.start + ids]), output_hidden_states=True).hidden_states
        return torch.cat(layers)[:, len(self.start) : len(self.start) + len(ids)].numpy()

    def check(self, db, pool="mean", layers=slice(None)):
        for sentence, text in db.sql("SELECT sentence_id, text FROM sentences").fetchall():
            words = get(db, "s@all", f"FROM tokens WHERE sentence_id = {sentence} ORDER BY position")
            pieces = self.tokenizer(text, return_offsets_mapping=True)
            states = self.states(pieces["input_ids"])[layers]
            for i, word in enumerate(words.rows()[: words.array.shape[1]]):
                own = [
                    j
                    for j, (start, end) in enumerate(pieces["offset_mapping"])
                    if start < word["end_char"]
                    and end > word["start_char"]
                    and self.tokenizer.decode(pieces["input_ids"][j]).strip()
                ]
                expected = POOLS[pool](states[:, own].swapaxes(0, 1))
                error = np.linalg.norm(words.array[:, i] - expected, axis=1) / np.linalg.norm(expected, axis=1)
                assert error.max() < 1e-3, (text, word["form"])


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
def test_real_models_match_transformers_in_every_layer(data, tmp_path, model, bos):
    db, _ = encoded(tmp_path, model, AWKWARD, precision="float32")
    oracle = Oracle(model, bos)
    oracle.check(db)

    (tmp_path / "more.txt").write_text("Close it with </s> or [SEP] or <|endoftext|>\n" + "word " * 1100 + "zebra")
    ingest_corpus(db, "more", tmp_path / "more.txt")
    assert ingest_tokens(db, "first", model=model, corpus="more", layers=1, pool="first")["without_pieces"] == [0]
    assert np.isfinite(db.vectors("first", "FROM tokens WHERE corpus = 'more'")).all()
    tokenizer = networks.PlainTokenizer(oracle.tokenizer)
    passage = networks.Passage(["a </s> <s> [SEP] <|endoftext|>"], np.array([0]), None, np.array([[0, 1]]), None)
    assert not set(tokenizer.pieces(passage).ids) & set(oracle.tokenizer.all_special_ids) - {
        oracle.tokenizer.unk_token_id
    }


@pytest.mark.parametrize("pool", POOLS)
def test_each_pooling(tmp_path, tiny_bert, pool):
    Oracle(tiny_bert).check(encoded(tmp_path, tiny_bert, AWKWARD, pool=pool)[0], pool)


@pytest.mark.parametrize("no_bos", [False, True])
def test_a_causal_model_gets_its_start_token_unless_told_not_to(tmp_path, tiny_gpt2, no_bos):
    Oracle(tiny_gpt2, bos=not no_bos).check(encoded(tmp_path, tiny_gpt2, AWKWARD, no_bos=no_bos)[0])


def test_stopping_early_spares_a_middle_layer_the_final_norm(tmp_path, tiny_gpt2):
    db, _ = encoded(tmp_path, tiny_gpt2, AWKWARD, layers="1..2")
    Oracle(tiny_gpt2, bos=True).check(db, layers=slice(1, 3))


@pytest.mark.parametrize(
    ("architecture", "config"),
    [
        ("albert", {"embedding_size": 8}),  # one block, used three times
        ("convbert", {"embedding_size": 24}),  # convolves over padding
        ("deberta-v2", {}),
        ("modernbert", {"bos_token_id": 2, "eos_token_id": 3, "cls_token_id": 2, "sep_token_id": 3}),
        ("opt", {"ffn_dim": 32, "word_embed_proj_dim": 24, "init_std": 0.2}),
        ("llama", {"num_key_value_heads": 2}),
        ("bloom", {}),
    ],
)
def test_other_architectures(tmp_path, tiny_model, architecture, config):
    model = tiny_model(architecture, **config)
    Oracle(model).check(encoded(tmp_path, model, AWKWARD)[0])


@pytest.mark.parametrize("invisible", "\u200b\xad\ufffd\ufe0f")
def test_a_word_without_pieces_has_no_vector_and_is_not_encoded_again(tmp_path, tiny_bert, invisible):
    db, result = encoded(tmp_path, tiny_bert, [f"red {invisible} fox", "red fox"])
    vectors = db.vectors("s", "tokens", missing="nan")
    assert (result["encoded"], result["without_pieces"]) == (4, 1)
    assert np.isnan(vectors[1]).all()
    np.testing.assert_allclose(vectors[[0, 2]], vectors[3:], rtol=2e-3)
    again = ingest_tokens(db, "s", model=tiny_bert, corpus="text").rows()[0]
    assert (again["encoded"], again["without_pieces"], again["reused"]) == (0, 0, 5)


def test_an_unknown_piece_is_encoded_and_counted(tmp_path, tiny_bert):
    _, result = encoded(tmp_path, tiny_bert, ["a 😀 b"])
    assert (result["encoded"], result["unknown_pieces"]) == (3, 1)


def test_a_sentence_with_no_pieces_at_all(tmp_path, tiny_bert):
    db, result = encoded(tmp_path, tiny_bert, ["\u200b"])
    assert result["without_pieces"] == 1
    assert len(db.vectors("s", "tokens", missing="skip")) == 0


def test_a_control_token_in_a_sentence_is_text(tmp_path, tiny_bert):
    db, _ = encoded(tmp_path, tiny_bert, ["Type [SEP] here.", "Type [ sep ] here."])
    first, second = np.split(db.vectors("s", "tokens"), 2)
    np.testing.assert_allclose(first, second, rtol=2e-3, atol=1e-4)


def test_words_of_a_multiword_token_share_its_pieces(tmp_path, tiny_bert):
    rows = ["1-2\tim", "1\tin", "2\tdem", "3\tHaus", "3.1\t_"]
    db, result = encoded(tmp_path, tiny_bert, [row + "\t_" * 8 for row in rows])
    oracle = Oracle(tiny_bert)
    states = oracle.states(oracle.tokenizer("im Haus")["input_ids"])[-1]
    assert result["encoded"] == 3
    np.testing.assert_allclose(db.vectors("s", [1, 2]), [states[1:3].mean(0)] * 2, rtol=2e-3, atol=1e-4)


def test_a_word_of_a_long_sentence_takes_the_window_with_most_context(tmp_path, tiny_bert):
    words = np.random.default_rng(0).choice(list("abcdefgh"), 100).tolist()
    db, result = encoded(tmp_path, tiny_bert, [" ".join(words)])
    oracle = Oracle(tiny_bert)
    assert result["encoded"] == 100
    for word, start in ((0, 0), (46, 23), (70, 46), (99, 54)):  # windows of 46 pieces, every 23
        states = oracle.states(oracle.tokenizer(" ".join(words[start : start + 46]))["input_ids"])
        np.testing.assert_allclose(db.vectors("s", [word + 1])[0], states[-1, 1 + word - start], rtol=2e-3, atol=1e-4)


def test_chosen_tokens_of_a_causal_model_equal_those_of_the_whole_corpus(db, tiny_gpt2):
    assert ingest_tokens(db, "some", model=tiny_gpt2, rows="nouns")["encoded"] == [141]
    ingest_tokens(db, "every", model=tiny_gpt2, corpus="nouns")
    assert ingest_tokens(db, "some", model=tiny_gpt2, corpus="nouns")["reused"] == [141]
    np.testing.assert_allclose(db.vectors("some", "tokens"), db.vectors("every", "tokens"), rtol=2e-3, atol=1e-4)


def test_equal_sentences_go_through_the_model_once(tmp_path, tiny_bert, monkeypatch):
    rows, pooled = [], encoder.Encoder._pooled
    monkeypatch.setattr(
        encoder.Encoder, "_pooled", lambda self, batch: rows.append(len(batch.ids)) or pooled(self, batch)
    )
    assert encoded(tmp_path, tiny_bert, ["a b c", "a b", "a b c"] * 20)[1]["encoded"] == 160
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
    monkeypatch.setattr("lexstore.ingest.encoding.recipe.pinned_revision", lambda *_: "f" * 40)  # upstream moves on
    assert ingest_tokens(db, "hub", model=model, rows=[2], layers=0)["encoded"] == [1]
    assert db.snapshot.space("hub").space.revision != "f" * 40


def scaled(model, factor):
    network = transformers.AutoModel.from_pretrained(model)
    network.encoder.layer[-1].output.LayerNorm.weight.data *= factor
    network.save_pretrained(model)
    return model


@pytest.mark.parametrize("factor", [1e5, 1e-7])
def test_a_layer_that_float16_would_change_is_stored_as_float32(tmp_path, tiny_model, factor):
    model = scaled(tiny_model("bert"), factor)
    db, _ = encoded(tmp_path, model, AWKWARD)
    Oracle(model).check(db)
    assert [chunks[0].dtype for chunks in db.snapshot.space("s").chunks.values()] == ["float16"] * 3 + ["float32"]


def test_a_batch_that_overflows_in_float16_is_redone_in_float32(tmp_path, tiny_model):
    model = scaled(tiny_model("bert"), 6e4)
    Oracle(model).check(encoded(tmp_path, model, AWKWARD, precision="float16")[0])


@pytest.mark.parametrize(("factor", "chosen"), [(1, "float16"), (6e4, "tf32")])
def test_auto_precision_takes_the_first_that_agrees_with_float32(tmp_path, tiny_model, monkeypatch, factor, chosen):
    monkeypatch.setitem(devices.TUNINGS, "cpu", devices.TUNINGS["cuda"])
    db, _ = encoded(tmp_path, scaled(tiny_model("bert"), factor), AWKWARD)
    assert db.snapshot.space("s").space.made_with["precision"] == chosen


def test_out_of_memory_halves_the_batch(tmp_path, tiny_bert, monkeypatch):
    pooled = encoder.Encoder._pooled

    def scarce(self, batch):
        if len(batch.ids) > 1:
            raise torch.OutOfMemoryError("CUDA out of memory")
        return pooled(self, batch)

    monkeypatch.setattr(encoder.Encoder, "_pooled", scarce)
    Oracle(tiny_bert).check(encoded(tmp_path, tiny_bert, AWKWARD)[0])


def test_elmo_gives_equal_sentences_equal_vectors(data, tmp_path):
    from lexstore.ingest.encoding.models.elmo import Elmo

    db, _ = encoded(tmp_path, data / "elmo", ["Rain fell.", "Stocks rose by a lot.", "Rain  fell."], dtype="float32")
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
