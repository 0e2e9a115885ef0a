"""Folds for rows that are the words of a text."""

import numpy as np
import pyarrow as pa
import pytest

from lexstore.analysis import map_features, probe, rsa
from lexstore.ingest import ingest_table, ingest_tokens
from lexstore.query import connect

ROWS = 600


def story(documents, sentence_words=10):
    """Words whose `time` drifts along the text. Each word belongs to one part of it, as a topic's words do."""
    rng = np.random.default_rng(0)
    place = np.arange(ROWS)
    words = [f"W{i // 20}x{rng.integers(10**6)}" + ("." if (i + 1) % sentence_words == 0 else "") for i in place]
    time = rng.normal(size=30).repeat(20) + rng.normal(size=ROWS) / 5
    ingest_table(
        None, "story", pa.table({"word": words, "text": documents, "time": time}), word="word", document="text"
    )
    return connect()


def folds(db, rows="SELECT token_id, time FROM story", **options):
    return map_features(db, "random:3", targets=rows, show="items", **options)["fold"]


def test_many_documents_stay_whole():
    fold = folds(story(np.arange(ROWS) // 30))
    assert (fold.reshape(20, 30) == fold[::30, None]).all() and np.bincount(fold)[1:].tolist() == [60] * 10


@pytest.mark.parametrize(("cv", "sentence_words"), [(10, 10), (4, 10), (10, 300)])
def test_one_story_is_cut_into_one_stretch_for_each_fold(cv, sentence_words):
    fold = folds(story(np.zeros(ROWS, int), sentence_words), cv=cv)
    assert np.count_nonzero(np.diff(fold)) == cv - 1 and np.ptp(np.bincount(fold)[1:]) <= 10


def test_a_few_uneven_documents_are_cut_but_no_stretch_crosses_one():
    document = np.repeat([0, 1, 2], [400, 170, 30])
    fold = folds(story(document), cv="loo")
    assert np.count_nonzero(np.diff(fold)) + 1 == len(set(fold)) == len(set(zip(fold, document, strict=True))) == 11


def test_vectors_that_only_tell_the_place_score_nothing(add_words, tmp_path):
    db = story(np.zeros(ROWS, int))
    place = np.eye(30).repeat(20, 0) + np.random.default_rng(1).normal(size=(ROWS, 30)) / 100
    add_words(tmp_path / "store.lex", "place", db.rows("story")["word"].to_pylist(), place)
    rows = "SELECT token_id, time, time > 0 AS label FROM story"
    assert map_features(db, "place", targets=rows, group="none")["explained_variance"] > 0.8
    assert map_features(db, "place", targets=rows)["explained_variance"] < 0.05
    assert rsa(db, "place", rows=rows, group="none")["p"] < 0.001 < 0.05 < rsa(db, "place", rows=rows)["p"]
    assert probe(db, "place", task=rows, group="none")["accuracy"] > 0.85
    assert probe(db, "place", task=rows)["accuracy"] < 0.65


@pytest.mark.parametrize(
    "rows",
    [
        "SELECT token_id, time FROM story WHERE token_id % 5 = 0",
        "SELECT token_id, avg(time) OVER (PARTITION BY sentence_id) AS time FROM story ORDER BY token_id",
    ],
    ids=["a few words of each sentence", "a value for each sentence"],
)
def test_whatever_drifts_along_a_marked_document_is_cut_into_stretches(rows):
    assert np.count_nonzero(np.diff(folds(story(np.zeros(ROWS, int)), rows))) == 9


def test_a_few_words_that_do_not_drift_stay_scattered_though_each_has_several_readers():
    rows = "SELECT token_id, hash(token_id) % 100 AS time FROM story, range(3) WHERE token_id % 5 = 0 ORDER BY token_id"
    assert np.count_nonzero(np.diff(folds(story(np.zeros(ROWS, int)), rows))) > 80


def test_one_feature_of_the_word_does_not_scatter_several_that_drift():
    words = [f"W{i % 31}." if i % 10 == 9 else f"W{i % 31}" for i in range(ROWS)]
    ingest_table(None, "story", pa.table({"word": words}), word="word")
    rows = "SELECT token_id, sin(token_id / 30) AS v1, cos(token_id / 40) AS v2, length(word) AS v3 FROM story"
    assert np.count_nonzero(np.diff(folds(connect(), rows, features="v*"))) == 9


def test_sentences_that_a_model_read_as_one_document_are_cut_into_stretches(tiny_gpt2):
    ingest_table(None, "story", pa.table({"text": [f"It was {i}." for i in range(40)]}), sentence="text")
    ingest_tokens(None, "s", model=tiny_gpt2, corpus="story", context="document")
    rows = "SELECT sentence_id, sin(sentence_id / 5) AS time FROM story"
    fold = map_features(connect(), "s", targets=rows, key="sentence_id", show="items")["fold"]
    assert np.count_nonzero(np.diff(fold)) == 9


def test_what_belongs_to_a_word_keeps_its_folds_of_words(db):
    rows = "SELECT token_id, lower(form) AS w, length(form) AS letter_share, length(form) > 3 AS label FROM tokens"
    words = db.rows(rows)["w"].to_pylist()
    for fold in (folds(db, rows, features="letter_share"), probe(db, "random:3", task=rows, show="items")["fold"]):
        assert len(set(zip(words, fold, strict=True))) == len(set(words))
