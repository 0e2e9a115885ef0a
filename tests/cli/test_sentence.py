"""`decode --text`, against decoding the same sentence from the store."""

import json
import shutil

import numpy as np
import pytest

from lexstore.analysis import decode, fit_map
from lexstore.cli.sentence import decode_text
from lexstore.ingest import ingest_tokens
from lexstore.store import LexstoreError

TEXT = "She broke the seal on the envelope."
ROWS = f"FROM tokens JOIN sentences USING (sentence_id) WHERE text = '{TEXT}' ORDER BY position"


def save_map(db, space, **options):
    fit_map(db, space, targets="nouns", **options).save(db, "m")


@pytest.mark.parametrize(("space", "combine"), [("bert@1..2", "concat"), ("bert@0+gpt@1..3", "sum")])
def test_a_sentence_is_decoded_as_its_stored_tokens_are(db, tiny_gpt2, space, combine):
    ingest_tokens(db, "gpt", model=tiny_gpt2, corpus="nouns", pool="last", no_bos=True)
    save_map(db, space, combine=combine)
    fresh = decode_text(db, "m", TEXT, top=None)
    assert list(fresh["word"]) == ["She", "broke", "the", "seal", "on", "the", "envelope", "."]
    np.testing.assert_allclose(fresh["alive"], decode(db, "m", space, ROWS, combine=combine)["alive"], atol=0.02)


def test_a_map_of_words_in_their_documents_is_refused(db, tiny_bert):
    ingest_tokens(db, "whole", model=tiny_bert, corpus="nouns", context="document")
    save_map(db, "whole")
    with pytest.raises(LexstoreError, match="whole documents, and --text is one sentence"):
        decode_text(db, "m", TEXT)


def test_a_model_that_has_moved_is_asked_for_and_must_be_the_same(db, tiny_model, tiny_gpt2, cli):
    model = tiny_model("bert", seed=2)
    ingest_tokens(db, "own", model=model, rows="nouns")
    save_map(db, "own")
    before = decode_text(db, "m", TEXT, top=None)["alive"]
    shutil.move(model, "elsewhere")
    assert "Give its folder with --model" in cli("decode", "m", "--text", TEXT, fails=True).stderr
    with pytest.raises(LexstoreError, match="has the revision"):
        decode_text(db, "m", TEXT, model=tiny_gpt2)
    assert "envelope" in cli("decode", "m", "--text", TEXT, "--model", "elsewhere").stdout
    shutil.move("elsewhere", "bert")  # its own name, in the working folder
    np.testing.assert_array_equal(decode_text(db, "m", TEXT, top=None)["alive"], before)


def test_a_models_own_code_runs_only_when_this_command_trusts_it(db, tiny_model, cli, tmp_path, monkeypatch):
    monkeypatch.setattr("transformers.dynamic_module_utils.HF_MODULES_CACHE", str(tmp_path / "modules"))
    monkeypatch.syspath_prepend(tmp_path)  # so that the path is put back afterwards
    model = tiny_model("bert")
    own = {"model_type": "mine", "auto_map": {"AutoConfig": "mine.Config", "AutoModel": "mine.Model"}}
    (model / "config.json").write_text(json.dumps(json.loads((model / "config.json").read_text()) | own))
    (model / "mine.py").write_text(
        "from transformers import BertConfig, BertModel\n"
        "class Config(BertConfig):\n    model_type = 'mine'\n"
        "class Model(BertModel):\n    config_class = Config\n"
    )
    with pytest.raises(LexstoreError, match="add --trust-remote-code"):
        ingest_tokens(db, "own", model=model, rows="nouns")
    ingest_tokens(db, "own", model=model, rows="nouns", trust_remote_code=True)
    save_map(db, "own")
    assert "envelope" in cli("decode", "m", "--text", TEXT, "--trust-remote-code").stdout
    assert "add --trust-remote-code" in cli("decode", "m", "--text", TEXT, fails=True).stderr
