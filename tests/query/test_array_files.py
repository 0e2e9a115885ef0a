import pickle
import tracemalloc

import numpy as np
import pytest
import xarray
import zarr

from lexstore.ingest import rm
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


def test_xarray_opens_the_zarr(db):
    vectors = get(db, "bert@1,3", "FROM tokens LIMIT 20")
    vectors.write("out.zarr")
    opened = xarray.open_zarr("out.zarr", chunks=None)
    assert np.array_equal(opened["vectors"].sel(layer=3), vectors.array[1])
    assert opened["form"].values.tolist() == vectors["form"][:20].tolist()


def test_only_a_zarr_group_that_lexstore_made_is_replaced(db, tmp_path):
    (tmp_path / "folder.zarr").mkdir()
    zarr.create_group("mine.zarr").create_array("recordings", data=np.arange(3))
    for name in ("folder.zarr", "mine.zarr"):
        with pytest.raises(LexstoreError, match="is a folder that lexstore did not make"):
            get(db, "static", ["seal"]).write(name)
    assert zarr.open_group("mine.zarr", mode="r")["recordings"][:].tolist() == [0, 1, 2]
    for word in ("seal", "the"):
        get(db, "static", [word]).write("out.zarr")
    assert zarr.open_group("out.zarr", mode="r")["word"][:].tolist() == ["the"]


def test_a_large_result_outlives_its_space(db, add_words, streaming):
    layers, words = get(db, "bert@all", "tokens"), get(db, "static", ["seal"])
    expected = [db.vectors(f"bert@{layer}", "tokens") for layer in db.snapshot.space("bert").space.layers]
    seal = db.vectors("static", ["seal"])
    for stored in db.snapshot.all_spaces:
        stored.unmap()
    rm(db, "bert")
    add_words(db, "static", ["seal"], [[1.0]], replace=True)
    layers.write("out.npy")
    assert np.array_equal(np.load("out.npy"), expected)
    assert np.array_equal(layers.array, expected)
    assert np.array_equal(words.array[0], seal)


def test_a_result_of_too_many_chunks_to_hold_says_that_its_space_has_changed(db, streaming, monkeypatch):
    monkeypatch.setattr("lexstore.store.vectors.MOST_MAPPED", 1)
    layers = get(db, "bert@all", "tokens")
    rm(db, "bert")
    with pytest.raises(LexstoreError, match="'bert' has changed since"):
        layers.write("out.npy")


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
