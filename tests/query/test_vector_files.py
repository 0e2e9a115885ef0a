"""The files that `get` writes, read back by lexstore, by gensim and by plain h5py."""

import json

import h5py
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from lexstore.ingest.readers.vectors import vector_blocks
from lexstore.query.vector_files import write_hdf5, write_word2vec
from lexstore.store.errors import LexstoreError

WORDS = ["007", "nan", '"', "a\xa0b", "=1+1", "犬"]
FLOATS = st.floats(width=32, allow_nan=False, allow_infinity=False)


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return tmp_path_factory.mktemp("written") / "file"


@given(
    vectors=arrays(np.float32, st.tuples(st.just(6), st.integers(1, 5)), elements=FLOATS),
    binary=st.booleans(),
)
def test_every_bit_comes_back(path, vectors, binary):
    write_word2vec(path, WORDS, vectors, binary)
    (block,) = vector_blocks(path)
    assert (block.words, block.vectors.tobytes()) == (WORDS, vectors.tobytes())


@pytest.mark.parametrize("binary", [False, True])
def test_gensim_reads_the_same_vectors(path, binary, monkeypatch):
    monkeypatch.setattr("lexstore.query.vector_files.BLOCK_VALUES", 100)
    vectors = np.random.default_rng(0).normal(size=(6, 30)).astype(np.float32)
    write_word2vec(path, WORDS, vectors, binary)
    read = pytest.importorskip("gensim.models").KeyedVectors.load_word2vec_format(str(path), binary=binary)
    assert read.index_to_key == WORDS
    np.testing.assert_array_equal(read.vectors, vectors)


def test_text_keeps_a_phrase_and_writes_a_repeated_word_once(path, caplog):
    write_word2vec(path, ["Apollo 11", "dog", "dog"], np.array([[1, 0.1], [3, 4], [3, 4]]), binary=False)
    assert path.read_bytes() == b"2 2\nApollo 11 1 0.1\ndog 3 4\n"
    assert "gensim does not: 'Apollo 11'" in caplog.text


@pytest.mark.parametrize(
    ("words", "values", "binary", "message"),
    [
        (["ice cream"], [1], True, "'ice cream'.* write .vec"),
        (["a\nb", "", "c "], [1, 2, 3], False, r"'a\\nb', '', 'c '"),
        (["seal", "seal"], [1, 2], False, "several for 'seal'"),
        (["dog", "wug"], [1, np.nan], True, "wug.* --missing skip"),
    ],
)
def test_what_the_format_cannot_hold_is_refused_before_writing(tmp_path, words, values, binary, message):
    with pytest.raises(LexstoreError, match=message):
        write_word2vec(tmp_path / "x", words, np.array(values, np.float32)[:, None], binary)
    assert not (tmp_path / "x").exists()


def test_hdf5_has_a_data_set_for_each_sentence_and_indexes_equal_ones_apart(path):
    vectors = np.arange(30, dtype=np.float32).reshape(2, 5, 3)
    write_hdf5(path, [(0, ["Rain", "fell"]), (1, ["Oh"]), (7, ["Rain", "fell"])], vectors)
    with h5py.File(path) as file:
        index = json.loads(file["sentence_to_index"][0])
        assert index == {"Rain fell": "0", "Oh": "1", "Rain fell (Occurrence 2)": "7"}
        assert [file[name].shape for name in index.values()] == [(2, 2, 3), (2, 1, 3), (2, 2, 3)]
        np.testing.assert_array_equal(np.hstack([file[name] for name in index.values()]), vectors)
