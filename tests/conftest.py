"""Fixtures that all tests share: real data, tiny models, small stores and the command line."""

import csv
import gc
import json
import logging
import os
import shutil
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner
from hypothesis import settings

from lexstore.cli.demo import SAMPLE
from lexstore.cli.main import main
from lexstore.ingest import ingest_table, ingest_tokens
from lexstore.query import connect
from lexstore.store.provenance import Space
from lexstore.store.reporting import log
from lexstore.store.spaces import writing

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=50, database=None)
settings.load_profile("seeded")


def pytest_collection_finish():
    gc.freeze()  # Collections then pass over the libraries' millions of objects.


@pytest.fixture(scope="session")
def data():
    """The folder of real data. Tests that take it are skipped unless `$LEXSTORE_DATA` names one."""
    if "LEXSTORE_DATA" not in os.environ:
        pytest.skip("set LEXSTORE_DATA to run the tests on real data")
    return Path(os.environ["LEXSTORE_DATA"]).resolve(strict=True)


@pytest.fixture(autouse=True)
def _isolated(monkeypatch, tmp_path):
    """No test sees the user's store or terminal, or the logging that an earlier command set up."""
    monkeypatch.delenv("LEXSTORE", raising=False)
    monkeypatch.delenv("COLUMNS", raising=False)
    monkeypatch.chdir(tmp_path)
    log.handlers.clear()
    log.propagate = True
    log.setLevel(logging.NOTSET)


@pytest.fixture(scope="session")
def sentences():
    with SAMPLE.open(encoding="utf-8") as file:
        return [row["sentence"] for row in csv.DictReader(file)]


@pytest.fixture(scope="session")
def tiny_model(tmp_path_factory, sentences):
    """Makes a folder with a random model of three layers and 48 positions, and a tokenizer for the sample."""
    import torch
    import transformers
    from tokenizers import ByteLevelBPETokenizer

    def make(architecture, seed=0, **config):
        folder = tmp_path_factory.mktemp("models") / architecture
        if architecture == "gpt2":
            trained = ByteLevelBPETokenizer()
            trained.train_from_iterator(sentences, 400, special_tokens=["<|endoftext|>"], show_progress=False)
            model = json.loads(trained.to_str())["model"]
            merges = [tuple(pair) for pair in model["merges"]]
            tokenizer = transformers.GPT2Tokenizer(model["vocab"], merges, padding_side="left")
            config |= {"bos_token_id": 0, "eos_token_id": 0}
        else:
            letters = "abcdefghijklmnopqrstuvwxyz"
            words = sorted({word for sentence in sentences[::2] for word in sentence.lower().rstrip(".").split()})
            pieces = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *letters, *".,'\"[]", "don", *words]
            pieces = dict.fromkeys([*pieces, *(f"##{letter}" for letter in letters)])
            tokenizer = transformers.BertTokenizer({piece: i for i, piece in enumerate(pieces)})
            config |= {"intermediate_size": 32, "pad_token_id": 0}
        shape = {"hidden_size": 24, "num_hidden_layers": 3, "num_attention_heads": 2, "max_position_embeddings": 48}
        config = transformers.AutoConfig.for_model(
            architecture, vocab_size=len(tokenizer), initializer_range=0.2, **shape | config
        )
        torch.manual_seed(seed)
        transformers.AutoModel.from_config(config).save_pretrained(folder)
        tokenizer.save_pretrained(folder)
        return folder

    return make


@pytest.fixture(scope="session")
def tiny_bert(tiny_model):
    return tiny_model("bert")


@pytest.fixture(scope="session")
def tiny_gpt2(tiny_model):
    return tiny_model("gpt2")


@pytest.fixture(scope="session")
def add_words():
    """Puts words and their vectors into a store, as a type space."""

    def add(store, name, words, vectors, replace=False):
        with writing(store, Space(name, "type", name), replace=replace) as writer:
            writer.add_words(list(words), {0: np.asarray(vectors, np.float32)})

    return add


@pytest.fixture(scope="session")
def sample_store(tmp_path_factory, tiny_bert, add_words):
    """Not to be changed: the table and corpus `nouns`, its tokens in `bert`, and its words in `static`."""
    folder = tmp_path_factory.mktemp("stores") / "sample.lex"
    ingest_table(folder, "nouns", SAMPLE, sentence="sentence", target="noun")
    ingest_tokens(folder, "bert", model=tiny_bert, corpus="nouns")
    rows = connect(folder).sql("SELECT DISTINCT lower(form) FROM tokens WHERE form <> '.' ORDER BY 1").fetchall()
    add_words(folder, "static", [word for (word,) in rows], np.random.default_rng(0).normal(size=(len(rows), 8)))
    return folder


@pytest.fixture
def store(sample_store, tmp_path):
    """A copy of the sample store, for a test to change."""
    return Path(shutil.copytree(sample_store, tmp_path / "store.lex"))


@pytest.fixture
def db(store):
    return connect(store)


@pytest.fixture
def cli():
    """Runs a command in this process. It must succeed, unless it `fails`, and then without a traceback."""

    def run(*arguments, fails=False, input=None):
        result = CliRunner().invoke(main, list(map(str, arguments)), input=input, catch_exceptions=False)
        assert (result.exit_code != 0) == fails, result.output
        return result

    return run
