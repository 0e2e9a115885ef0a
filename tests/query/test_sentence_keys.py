import numpy as np
import pyarrow as pa
import pytest
import zarr

from lexstore.analysis import map_features, similarity
from lexstore.ingest import ingest_table
from lexstore.query import connect, get, near
from lexstore.store import LexstoreError


def mean_of(db, sentence):
    return db.vectors("bert@2", f"FROM tokens WHERE sentence_id = {sentence}").mean(0)


def test_a_sentences_vector_is_the_mean_of_its_tokens(db, tmp_path):
    result = get(db, "bert@2", "SELECT unnest([7, NULL, 3, 7]) AS sentence_id", key="sentence_id", missing="skip")
    assert result.array[0] == pytest.approx(np.array([mean_of(db, n) for n in (7, 3, 7)]), abs=1e-6)
    result.write(tmp_path / "out.zarr")
    assert zarr.open_group(tmp_path / "out.zarr")["sentence_id"][:].tolist() == [7, 3, 7]


def test_analyses_take_one_or_two_columns_of_sentences(db):
    a, b = mean_of(db, 1), mean_of(db, 2)
    pair = "SELECT 1 AS good_sentence_id, 2 AS bad_sentence_id"
    found = similarity(db, "bert@2", pair, key=["good_sentence_id", "bad_sentence_id"])["cosine"]
    assert found == pytest.approx([a @ b / np.linalg.norm(a) / np.linalg.norm(b)], abs=1e-6)
    assert map_features(db, "bert", targets="nouns", key="sentence_id")["rows"] == [141]
    assert near(db, "bert", rows="FROM sentences LIMIT 1", key="sentence_id", k=2)["query"].tolist() == [1, 1]


def test_the_key_must_be_asked_for_and_hold_the_stores_ids(db):
    with pytest.raises(LexstoreError, match="With --key sentence_id"):
        db.vectors("bert", "sentences")
    with pytest.raises(LexstoreError, match="no sentence has the id 999"):
        db.vectors("bert", "SELECT 999 AS sentence_id", key="sentence_id")


def fold_changes(key, rows, document=None):
    """How often the fold changes from one row to the next, along a story of 60 sentences in 20 texts."""
    place = np.arange(600)
    words = [f"W{i}." if i % 10 == 9 else f"W{i}" for i in place]
    story = pa.table({"word": words, "text": place // 30, "scan": place // 4, "time": np.sin(place / 50)})
    ingest_table(None, "story", story, word="word", document=document, replace=True)
    fold = map_features(connect(), "random:3", targets=rows, key=key, show="items")["fold"]
    return np.count_nonzero(np.diff(fold))


def test_sentences_keep_to_their_documents_fold_and_unrelated_ones_are_scattered():
    rows = "SELECT sentence_id, avg(time) AS time FROM story GROUP BY sentence_id ORDER BY sentence_id"
    assert 9 < fold_changes("sentence_id", rows, document="text") <= 19
    assert fold_changes("sentence_id", rows) > 40


def test_the_scans_of_one_story_are_cut_into_stretches():
    rows = "SELECT list(token_id) AS token_id, avg(time) AS time FROM story GROUP BY scan ORDER BY scan"
    assert fold_changes("token_id", rows) == 9
    assert fold_changes("token_id", rows, document="text") == 9  # since some scans hold words of two documents
