import pickle
import tracemalloc

import numpy as np
import pytest
import zarr

from lexstore.query import array_files, extraction, get, near
from lexstore.store import LexstoreError


@pytest.fixture
def streaming(monkeypatch):
    """Every result is a large one, and has several blocks."""
    monkeypatch.setattr(extraction, "READ_AT_ONCE_BYTES", 0)
    monkeypatch.setattr(array_files, "CHUNK_VALUES", 24 * 10)


def test_zarr_has_the_vectors_their_keys_and_each_sentence(db, streaming):
    rows = "FROM tokens WHERE sentence_id > 100"
    get(db, "bert@1,3", rows).write("out.zarr")
    group = zarr.open_group("out.zarr", mode="r")
    assert group["vectors"].metadata.dimension_names == ("layer", "row", "dim")
    assert group["layer"][:].tolist() == [1, 3]
    assert np.array_equal(group["vectors"][:], [db.vectors(f"bert@{layer}", rows) for layer in (1, 3)])
    assert group["sentence_id"][:].tolist() == list(range(101, 142))
    start, length = (int(group[name][4]) for name in ("sentence_offset", "sentence_length"))
    expected = db.sql("SELECT token_id, form FROM tokens WHERE sentence_id = 105").fetchall()
    assert list(zip(*(group[name][start : start + length] for name in ("token_id", "form")), strict=True)) == expected


def test_zarr_takes_words_lists_and_any_name_of_a_column(db, tmp_path):
    rows = """SELECT 'seal' AS "../up", ['the', 'seal'] AS vectors UNION ALL SELECT NULL, ['the']"""
    get(db, "static", rows, key=["../up", "vectors"], missing="nan").write("out.zarr")
    group = zarr.open_group("out.zarr", mode="r")
    assert group["word"][:].tolist() == ["seal", ""]
    assert group["vectors_1"][:].tolist() == ["the", "seal", "the"]
    assert group["vectors_1_offset"][:].tolist() == [0, 2]
    assert np.isnan(group["vectors"][0]).all(1).tolist() == [False, True]
    get(db, "static", []).write("out.zarr")
    assert zarr.open_group("out.zarr", mode="r")["vectors"].shape == (1, 0, 8)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["out.zarr", "store.lex"]


def test_a_folder_that_is_no_zarr_group_is_not_replaced(db, tmp_path):
    (tmp_path / "mine.zarr").mkdir()
    with pytest.raises(LexstoreError, match="is a folder"):
        get(db, "static", ["seal"]).write("mine.zarr")


@pytest.mark.parametrize("file", ["out.npy", "out.zarr"])
def test_a_large_result_is_written_without_being_held(db, add_words, monkeypatch, file):
    monkeypatch.setattr(extraction, "READ_AT_ONCE_BYTES", 0)
    monkeypatch.setattr(array_files, "BLOCK_CHUNKS", 1)
    vectors = np.random.default_rng(0).normal(size=(2, 4096)).astype(np.float32)
    add_words(db, "wide", ["a", "b"], vectors)
    tracemalloc.start()
    get(db, "wide", ["a", "b"] * 1500).write(file)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    written = np.load(file) if file.endswith(".npy") else zarr.open_group(file, mode="r")["vectors"][0]
    assert np.array_equal(written, np.tile(vectors, (1500, 1)))
    assert peak < written.nbytes / 3


def test_results_can_be_pickled(db, streaming, tmp_path):
    vectors = get(db, "bert@all", "FROM tokens LIMIT 20")
    neighbours = near(db, "static", "seal")
    db.close()
    again, neighbours_again = pickle.loads(pickle.dumps([vectors, neighbours]))
    assert again.rows() == vectors.rows()
    assert neighbours_again.rows() == neighbours.rows()
    for file in ("out.npy", "out.h5", "out.zarr"):
        again.write(file)
    assert np.array_equal(np.load("out.npy"), vectors.array)
