"""Any checkpoint works, or is refused by its cause."""

import io
import json
import shutil

import numpy as np
import pytest
import sentencepiece
import torch
import transformers
from safetensors.torch import load_file, save_file

from lexstore.ingest import encode, ingest_corpus, ingest_tokens
from lexstore.ingest.encoding.alignment import Pieces
from lexstore.ingest.encoding.batching import Limits
from lexstore.ingest.encoding.models import folders, kinds, network
from lexstore.store import LexstoreError
from lexstore.store.chunks import checksum_of

TEXT = "The seal broke the seal."


@pytest.fixture
def folder(tiny_bert, tmp_path):
    """A copy of the tiny BERT, to spoil."""
    return shutil.copytree(tiny_bert, tmp_path / "model")


def edit(file, **values):
    file.write_text(json.dumps((json.loads(file.read_text()) if file.exists() else {}) | values))


def remove_tokenizer(folder):
    for file in folder.glob("tokenizer*"):
        file.unlink()


def resize(folder, embeddings):
    model = transformers.AutoModel.from_pretrained(folder)
    model.resize_token_embeddings(embeddings, mean_resizing=False)
    model.save_pretrained(folder)


@pytest.mark.parametrize("files", ["tokenizer*", "tokenizer.json"])
@pytest.mark.parametrize("architecture", ["bert", "gpt2"])
def test_a_folder_without_a_tokenizer_is_refused(tiny_model, architecture, files):
    model = tiny_model(architecture)
    for file in model.glob(files):
        file.unlink()
    with pytest.raises(LexstoreError, match="has no tokenizer"):
        encode(model, TEXT)


def test_a_wrong_path_is_refused_as_one(folder):
    with pytest.raises(LexstoreError, match="there is no such folder"):
        encode(folder / "missing", TEXT)
    with pytest.raises(LexstoreError, match=r"is a file\. Give the model's whole folder"):
        encode(folder / "model.safetensors", TEXT)


def test_a_token_added_without_an_embedding_is_refused_once_a_text_has_it(folder):
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
    tokenizer.add_tokens(["quagga"])
    tokenizer.save_pretrained(folder)
    assert len(encode(folder, TEXT)) == 6
    with pytest.raises(LexstoreError, match=r"more pieces .* than the model has embeddings .* 'quagga' has none"):
        encode(folder, "The quagga broke the seal.")


def test_another_models_tokenizer_is_refused(folder, caplog):
    resize(folder, 9_000)
    assert len(encode(folder, TEXT)) == 6 and "9,000 embeddings" in caplog.text
    edit(folder / "config.json", eos_token_id=7)  # which is a letter to the tokenizer
    with pytest.raises(LexstoreError, match="9,000 embeddings and other special tokens"):
        encode(folder, TEXT)
    resize(folder, 100)
    with pytest.raises(LexstoreError, match="100 embeddings, so they do not belong together"):
        encode(folder, "a")


def test_encoding_stops_if_most_words_are_unknown(tiny_bert, stored):
    with pytest.raises(LexstoreError, match="does not know 6 of 8 sampled words"):
        stored(tiny_bert, ["Мама мыла раму.", "Папа пил чай."])


def test_a_few_foreign_sentences_do_not_stop_it_even_when_only_they_are_left(db, tiny_bert, tmp_path):
    (tmp_path / "more.txt").write_text("Мама мыла раму", "utf-8")
    ingest_corpus(db, "more", tmp_path / "more.txt")
    [result] = ingest_tokens(db, "bert", model=tiny_bert, corpus=["nouns", "more"]).rows()
    assert (result["encoded"], result["unknown_pieces"]) == (3, 3)


@pytest.mark.parametrize("beside_its_base", [True, False])
def test_an_adapter_is_refused_with_the_remedy(folder, beside_its_base):
    edit(folder / "adapter_config.json", peft_type="LORA", base_model_name_or_path="some/base")
    if not beside_its_base:
        (folder / "config.json").unlink()
    with pytest.raises(LexstoreError, match=r"adapter \(LORA\) for 'some/base'.*merge_and_unload"):
        encode(folder, TEXT)


@pytest.mark.parametrize(
    ("values", "cause"),
    [({"quantization_config": {"quant_method": "gptq"}}, r" \(gptq\)"), ({"quantization": {"bits": 4}}, r"\.")],
)
def test_a_checkpoint_that_says_it_is_quantised_is_refused(folder, values, cause):
    edit(folder / "config.json", **values)
    with pytest.raises(LexstoreError, match=f"weights are quantised{cause}"):
        encode(folder, TEXT)


@pytest.mark.parametrize("dtype", [torch.float8_e4m3fn, torch.int8])
def test_so_is_one_that_does_not_say_it(folder, dtype):
    weights = load_file(folder / "model.safetensors")
    name = "encoder.layer.1.output.dense.weight"
    weights |= {name: (weights[name] * 100).to(dtype), f"{name}_scale": torch.tensor(0.01)}
    save_file(weights, folder / "model.safetensors")
    with pytest.raises(LexstoreError, match="weights are quantised"):
        encode(folder, TEXT)


@pytest.mark.parametrize("model", ["quantised", "quantised/model.gguf"])
def test_gguf_is_refused(tmp_path, model):
    (tmp_path / "quantised").mkdir()
    (tmp_path / "quantised/model.gguf").write_bytes(b"GGUF")
    with pytest.raises(LexstoreError, match=r"GGUF.*quantised"):
        encode(model, TEXT)


def test_missing_weights_are_refused_unless_they_would_not_run(folder):
    weights = load_file(folder / "model.safetensors")
    save_file({name: w for name, w in weights.items() if "pooler" not in name}, folder / "model.safetensors")
    assert len(encode(folder, TEXT)) == 6
    save_file({name: w for name, w in weights.items() if "layer.2" not in name}, folder / "model.safetensors")
    with pytest.raises(LexstoreError, match=r"lacks weights, such as encoder\.layer\.2"):
        encode(folder, TEXT)


def test_a_model_of_images_is_refused(tmp_path):
    transformers.ViTConfig().save_pretrained(tmp_path)
    with pytest.raises(LexstoreError, match="'vit' does not read text"):
        encode(tmp_path, TEXT)


def test_a_model_of_speech_is_refused(tiny_model):
    sizes = {"encoder_ffn_dim": 8, "decoder_ffn_dim": 8, "decoder_layers": 1, "decoder_attention_heads": 2}
    with pytest.raises(LexstoreError, match="'whisper' does not read text"):
        encode(tiny_model("whisper", **sizes), TEXT)


def test_sentence_transformers_subfolder_is_found_and_hashed(tiny_bert, tiny_model, tmp_path, db):
    outer = tmp_path / "outer"
    shutil.copytree(tiny_bert, outer / "0_Transformer")
    edit(outer / "config.json", __version__="0.3.8")
    modules = [{"path": "0_Transformer", "type": "sentence_transformers.models.Transformer"}]
    (outer / "modules.json").write_text(json.dumps(modules))
    np.testing.assert_array_equal(encode(outer, TEXT).array, encode(tiny_bert, TEXT).array)
    assert ingest_tokens(db, "bert", model=outer, corpus="nouns")["reused"] == [995]

    (outer / "modules.json").write_text(json.dumps([{"path": "", "type": "models.StaticEmbedding"}]))
    with pytest.raises(LexstoreError, match=r"begins with models\.StaticEmbedding"):
        encode(outer, TEXT)


def test_an_encoder_that_was_saved_without_its_decoder(tiny_model, oracle):
    model = tiny_model("t5", d_kv=12, d_ff=8)
    expected = oracle(model).words(TEXT, [(0, 3)])
    transformers.T5EncoderModel.from_pretrained(model).save_pretrained(model)
    assert oracle.errors(encode(model, TEXT).array[:, :1], expected).max() < 1e-5


def test_a_tokenizer_that_is_only_a_sentencepiece_model(tiny_model, sentences, oracle, awkward):
    model, trained = tiny_model("deberta-v2"), io.BytesIO()
    remove_tokenizer(model)
    special = {"pad": "[PAD]", "bos": "[CLS]", "eos": "[SEP]", "unk": "[UNK]"}
    options = {f"{name}_piece": piece for name, piece in special.items()}
    options |= {f"{name}_id": i for i, name in enumerate(special)}
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter(sentences), model_writer=trained, vocab_size=120, minloglevel=2, num_threads=1, **options
    )
    (model / "spm.model").write_bytes(trained.getvalue())
    encoded = encode(model, awkward)
    assert oracle.errors(encoded.array, oracle(model).like(encoded, awkward)).max() < 1e-4


def test_files_beside_the_weights_do_not_change_a_models_revision(db, folder):
    edit(folder / "eval_results.json", accuracy=0.9)
    (folder / "training_args.bin").write_bytes(b"1")
    assert ingest_tokens(db, "bert", model=folder, corpus="nouns")["reused"] == [995]
    edit(folder / "tokenizer_config.json", do_lower_case=False)
    with pytest.raises(LexstoreError, match="was made with"):
        ingest_tokens(db, "bert", model=folder, corpus="nouns")


def test_a_space_whose_revision_hashes_those_files_too_still_grows(db, tiny_model, monkeypatch):
    folder = tiny_model("bert", seed=1)
    edit(folder / "eval_results.json", accuracy=0.9)
    with monkeypatch.context() as as_in_format_1:
        as_in_format_1.setattr(folders, "MODEL_FILES", ["*"])
        ingest_tokens(db, "old", model=folder, rows=[1])
    assert ingest_tokens(db, "old", model=folder, rows=[1, 2])["encoded"] == [1]
    ingest_tokens(db, "new", model=folder, rows=[1])
    assert db.snapshot.space("new").space.revision == checksum_of(*sorted(folder.iterdir()))


class WordLengths(network.Network):
    """The least that a kind of model needs: a word's vector is its length, twice."""

    recognises = staticmethod(lambda source: source.endswith("lengths"))
    shape = staticmethod(lambda checkpoint: network.Shape(depth=0, dim=2))

    def __init__(self, checkpoint, *, bos, head):
        self.module, self.limits = torch.nn.Identity(), Limits(room=100)

    def pieces(self, passage):
        words = np.arange(len(passage.forms))
        bounds = np.searchsorted(passage.sentence, np.arange(len(passage.texts) + 1))
        return Pieces(np.diff(passage.spans).ravel(), bounds, words, words)

    def run(self, batch, layers, take):
        take(0, torch.from_numpy(batch.ids[batch.rows, batch.columns])[:, None].repeat(1, 2))


def test_a_new_kind_of_model_is_one_class_and_one_line(db, tmp_path, monkeypatch):
    monkeypatch.setattr(kinds, "KINDS", [WordLengths, *kinds.KINDS])
    (tmp_path / "lengths").mkdir()
    ingest_tokens(db, "new", model="lengths", corpus="nouns")
    expected = db.sql("SELECT length(form), length(form) FROM tokens").fetchall()
    np.testing.assert_array_equal(db.vectors("new", "tokens"), expected)
