import json

import numpy as np
import pytest

from lexstore.ingest.readers.corpus_file import corpus_files
from lexstore.ingest.training.models import train
from lexstore.ingest.training.settings import Training
from lexstore.ingest.training.train import ingest_train
from lexstore.query.connection import connect
from lexstore.store.errors import LexstoreError

SMALL = {"method": "ppmi", "dim": 3, "min_count": 2, "subsample": 0}


@pytest.fixture
def text(tmp_path):
    (tmp_path / "pets.txt").write_text("The dog chased the cat. A cat bit the dog twice. A dog bit a man.\n" * 2)
    return tmp_path / "pets.txt"


def test_the_space_holds_the_trained_vectors_and_how_they_were_made(tmp_path, text):
    result = ingest_train(tmp_path / "s.lex", "pets", text, **SMALL).rows()[0]
    assert (result["rows"], result["tokens"]) == (8, 32)
    db, trained = connect(tmp_path / "s.lex"), train(corpus_files(text), Training(epochs=1, **SMALL))
    np.testing.assert_array_equal(db.vectors("pets", trained.words), trained.vectors)
    [(model, settings)] = db.sql("SELECT model, settings FROM spaces").fetchall()
    assert model == "ppmi.w2"
    assert json.loads(settings).items() >= (SMALL | {"files": ["pets.txt"]}).items()


def test_a_taken_name_is_refused_before_training_and_a_failure_keeps_the_old_space(tmp_path, text):
    store = tmp_path / "s.lex"
    ingest_train(store, "pets", [text], **SMALL)
    hopeless = SMALL | {"min_count": 1000}
    with pytest.raises(LexstoreError, match="--replace"):
        ingest_train(store, "pets", [text], **hopeless)
    with pytest.raises(LexstoreError, match="--min-count"):
        ingest_train(store, "pets", [text], **hopeless, replace=True)
    assert connect(store).vectors("pets", ["dog"]).shape == (1, 3)


def test_other_vectors_have_another_revision(tmp_path, text):
    ingest_train(tmp_path / "s.lex", "first", [text], **SMALL)
    text.write_text(text.read_text() + "The man chased a dog.")
    ingest_train(tmp_path / "s.lex", "second", [text], **SMALL)
    assert connect(tmp_path / "s.lex").sql("SELECT count(DISTINCT revision) FROM spaces").fetchall() == [(2,)]


def test_numpys_numbers_are_recorded_as_plain_ones(text):
    numbers = {name: np.int64(3) for name in ("dim", "window", "min_count", "epochs", "x_max", "seed", "threads")}
    ingest_train(None, "pets", text, method="glove", subsample=np.float32(0.5), **numbers)
    [(settings,)] = connect().sql("SELECT settings FROM spaces").fetchall()
    assert json.loads(settings).items() >= {"dim": 3, "context": "w3", "x_max": 3, "subsample": 0.5}.items()


def test_greek_is_counted_without_case_and_keeps_its_final_sigma(tmp_path):
    (tmp_path / "text").write_text("Η ΟΔΟΣ σβήνει αργά\nη οδος σβήνει νωρίς\n", "utf-8")
    ingest_train(None, "greek", "text", method="ppmi", dim=1, min_count=2, subsample=0)
    assert ("οδος", 2) in connect().sql("SELECT word, count FROM space_words").fetchall()


@pytest.mark.parametrize(
    ("method", "words", "expected"),
    [
        ("sgns", 500_000, (5, 22, 0.002)),
        ("sgns", 25_000_000, (10, 5, 0.0001)),
        ("sgns", 3_900_000_000, (100, 5, 0.0001)),
        ("glove", 25_000_000, (10, 10, 0)),
        ("ppmi", 0, (5, 1, 0.01)),
    ],
)
def test_defaults_follow_the_size_of_the_corpus(method, words, expected):
    sized = Training(method, unset=frozenset({"min_count", "epochs", "subsample"})).sized(words)
    assert (sized.min_count, sized.epochs, sized.subsample) == expected


@pytest.mark.parametrize(
    ("given", "model", "x_max"),
    [({}, "glove.w10", 5), ({"context": "w2"}, "glove.w2", 5), ({"window": 4, "x_max": 2.5}, "glove.w4", 2.5)],
)
def test_the_chosen_values_are_recorded(text, given, model, x_max):
    ingest_train(None, "pets", text, method="glove", dim=3, min_count=2, **given)
    [(name, settings)] = connect().sql("SELECT model, settings FROM spaces").fetchall()
    assert name == model
    assert json.loads(settings).items() >= {"min_count": 2, "epochs": 50, "subsample": 0, "x_max": x_max}.items()


@pytest.mark.parametrize(
    ("method", "change"), [("glove", {"x_max": 1}), ("glove", {"window": 1}), ("sgns", {"window": 5})]
)
def test_window_and_x_max_reach_the_model(text, method, change):
    common = {"dim": 3, "min_count": 2, "subsample": 0, "threads": 1}
    usual, other = (train(corpus_files(text), Training(method, **common, **own)).vectors for own in ({}, change))
    assert not np.array_equal(usual, other)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"window": 0}, "1 or more"),
        ({"window": 2.5}, "--window must be a whole number, not 2.5"),
        ({"min_count": "2"}, "--min-count must be a whole number"),
        ({"subsample": "1e-4"}, "--subsample must be a number"),
        ({"context": "w10"}, "Use --window 10"),
        ({"window": 51}, "limit of 50"),
        ({"window": 3, "context": "synf"}, "Give one"),
        ({"x_max": 10}, "Leave it out"),
        ({"method": "glove", "x_max": 0}, "above 0"),
    ],
)
def test_settings_that_make_no_sense_are_refused(text, options, message):
    with pytest.raises(LexstoreError, match=message):
        ingest_train(None, "pets", text, **SMALL | options)
