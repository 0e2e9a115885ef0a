"""Importing token vectors from HDF5 files laid out as AllenNLP and NeuroX do it."""

import gzip
import json

import h5py
import numpy as np
import pytest

from lexstore.ingest import ingest_corpus
from lexstore.ingest.imported.vectors import ingest_vectors
from lexstore.query.connection import connect
from lexstore.query.vector_files import write_hdf5
from lexstore.store.errors import LexstoreError

# Over ten, so that the order of the names as text is not that of the sentences.
TEXTS = ["Rain fell", "Stocks rose", "Rain fell", *(f"It is {i}" for i in range(9))]
SENTENCES = [(index, text.split()) for index, text in enumerate(TEXTS)]
VECTORS = np.random.default_rng(0).normal(size=(3, 33, 4)).astype(np.float32)
TOKENS = "SELECT token_id FROM tokens JOIN sentences USING (sentence_id) ORDER BY sentence_number, position"


def load_corpus(store, texts):
    path = store.with_name("c.conllu")
    rows = ([f"{i}\t{form}" + "\t_" * 8 + "\n" for i, form in enumerate(text.split(), 1)] for text in texts)
    path.write_text("\n".join(map("".join, rows)))
    ingest_corpus(store, "c", path, replace=True)


@pytest.fixture
def store(tmp_path):
    load_corpus(tmp_path / "store.lex", TEXTS)
    return tmp_path / "store.lex"


@pytest.fixture
def path(tmp_path):
    return tmp_path / "elmo.hdf5"


def save(path, datasets):
    with h5py.File(path, "w") as file:
        for name, value in datasets.items():
            file[str(name)] = value
    return path


def test_every_layer_of_every_token_comes_back_exactly(store, path, monkeypatch, caplog):
    monkeypatch.setattr("lexstore.ingest.imported.token_vectors.BATCH_VALUES", 60)
    monkeypatch.setattr("lexstore.ingest.imported.token_vectors.SEGMENT_BATCHES", 3)
    load_corpus(store, TEXTS[::-1][:5])
    load_corpus(store, TEXTS)  # The ids are now out of order.
    write_hdf5(path, SENTENCES, VECTORS)
    (result,) = ingest_vectors(store, "e", path, corpus="c").rows()
    assert [result[name] for name in ("rows", "layers", "dim", "sentences")] == [33, 3, 4, 12]
    for layer, expected in enumerate(VECTORS):
        np.testing.assert_array_equal(connect(store).vectors(f"e@{layer}", TOKENS), expected)
    assert not caplog.text


def test_one_layer_of_some_sentences_with_a_word_that_has_no_vector(store, path, caplog):
    save(path, {1: np.array([[np.nan, np.nan], [1, 2]]), "sentence_to_index": json.dumps({"stocks rose": "1"})})
    (result,) = ingest_vectors(store, "e", path, corpus="c").rows()
    assert (result["rows"], result["without_pieces"]) == (1, 1)
    rows = "SELECT token_id FROM tokens WHERE form IN ('Stocks', 'rose') ORDER BY position"
    np.testing.assert_array_equal(connect(store).vectors("e", rows, missing="nan"), [[np.nan, np.nan], [1, 2]])
    assert "11 of the 12 sentences" in caplog.text and "'stocks rose' for sentence 2" in caplog.text


@pytest.mark.parametrize(
    ("datasets", "message"),
    [
        ({1: np.ones((3, 5, 4))}, r"data set 1 has 5 words, but sentence 2 of 'c' \('Stocks rose'\) has 2"),
        ({12: np.ones((3, 4))}, "only 12 sentences"),
        ({0: np.ones((2, 4)), "sentence_to_index": '{"Stocks rose": "0"}'}, "is for 'Stocks rose', not"),
        ({0: np.ones((2, 4)), "sentence_to_index": "{"}, "cannot be read"),
        ({0: np.ones((2, 4)), 1: np.ones((2, 5))}, "data set 1 has 1 layers of 5"),
        ({0: np.ones(2)}, "not an array of floats shaped"),
        ({0: np.array([[1, 2], [1, np.nan]])}, "word 2 of data set 0"),
        ({0: np.array([[1e60], [1]])}, "word 1 of data set 0"),
        ({"weights": np.ones(2)}, "no data sets named 0"),
    ],
)
def test_a_file_that_does_not_fit_the_corpus_is_refused(store, path, datasets, message):
    with pytest.raises(LexstoreError, match=message):
        ingest_vectors(store, "e", save(path, datasets), corpus="c")
    assert not connect(store).sql("FROM spaces").fetchall()


def test_a_wrong_option_or_a_damaged_file_gets_its_remedy(store, path):
    content = save(path, {0: np.ones((2, 4))}).read_bytes()
    with pytest.raises(LexstoreError, match="Name their corpus with --corpus"):
        ingest_vectors(store, "e", path)
    with pytest.raises(LexstoreError, match="Did you mean 'c'"):
        ingest_vectors(store, "e", path, corpus="cc")
    path.write_bytes(content[:-9])
    with pytest.raises(LexstoreError, match=r"cannot be read as HDF5.*Fetch it again"):
        ingest_vectors(store, "e", path, corpus="c")
    path.write_bytes(gzip.compress(content))
    assert ingest_vectors(store, "e", path, corpus="c").rows()[0]["rows"] == 2
