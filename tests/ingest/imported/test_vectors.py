"""Importing word vectors into a real store."""

import subprocess
import sys

import numpy as np
import pytest

from lexstore.ingest.imported.vectors import ingest_vectors
from lexstore.query.connection import connect
from lexstore.store.errors import LexstoreError


@pytest.fixture
def store(tmp_path):
    return tmp_path / "store.lex"


@pytest.fixture
def ingest(store, tmp_path):
    """Import a file with this content, and give the one row of the result."""

    def ingest(content, space="v", **options):
        path = tmp_path / "toy.vec"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return ingest_vectors(store, space, path, **options).rows()[0]

    return ingest


def stored_words(store, space="v"):
    return {word for (word,) in connect(store).sql("SELECT word FROM space_words WHERE space = ?", [space]).fetchall()}


def test_a_space_holds_what_gensim_reads(data, store, monkeypatch):
    monkeypatch.setattr("lexstore.ingest.imported.vectors.SEGMENT_WORDS", 8_000)
    path = data / "vectors/spacy-lg-subset.bin"
    expected = pytest.importorskip("gensim.models").KeyedVectors.load_word2vec_format(str(path), binary=True)
    ingest_vectors(store, "lg", path)
    db = connect(store)
    np.testing.assert_array_equal(db.vectors("lg", expected.index_to_key), expected.vectors)
    described = db.sql("SELECT kind, model, dim, dtype, rows FROM spaces").fetchall()
    assert described == [("type", "spacy-lg-subset.bin", 300, "float32", 22_050)]


def test_the_revision_follows_the_content_and_no_path_is_kept(ingest, store, tmp_path):
    for space, content in {"a": "x 1 2\n", "b": "x 1 2\n", "c": "x 1 3\n"}.items():
        ingest(content, space)
    a, b, c = connect(store).sql("SELECT revision FROM spaces ORDER BY name").fetchall()
    assert a == b != c
    assert tmp_path.name not in str(connect(store).sql("FROM spaces").fetchall())


def test_repeated_and_empty_keys_are_reported_and_the_first_vector_stays(ingest, store, caplog):
    result = ingest("6 1\ndog 1\ncafe\u0301 2\ndog 3\ncafé 4\n 5\nhot dog 6\n")
    assert [result[name] for name in ("rows", "repeated", "unnamed", "phrases")] == [3, 2, 1, 1]
    assert connect(store).vectors("v", ["dog", "café", "hot dog"]).tolist() == [[1], [2], [6]]
    assert "2 ('dog', 'café')" in caplog.text


def test_a_repeat_is_found_however_far_back_its_first_is(ingest, store, monkeypatch):
    monkeypatch.setattr("lexstore.ingest.readers.files.BLOCK_BYTES", 32)
    monkeypatch.setattr("lexstore.ingest.imported.vectors.SEGMENT_WORDS", 20)
    result = ingest("".join(f"w{i % 70} {i}\n" for i in range(150)))
    assert (result["rows"], result["repeated"]) == (70, 80)
    assert connect(store).vectors("v", [f"w{i}" for i in range(70)]).ravel().tolist() == list(range(70))


def test_a_repaired_key_is_reported_and_hides_no_other(ingest, store, caplog):
    result = ingest(b"2 1\ncaf\xc3 " + np.float32(1).tobytes() + b"caf " + np.float32(2).tobytes())
    assert (result["rows"], result["repaired"], result["repeated"]) == (2, 1, 0)
    assert connect(store).vectors("v", ["caf"]).tolist() == [[2]]
    assert "not valid UTF-8" in caplog.text


def test_chosen_words_get_the_vectors_that_the_whole_file_would_give(ingest, store, caplog):
    keys = ["Dog", "DOG", "Cat", "cat", "Rose", "rose", "cafe\u0301", "other", "İzmir", "ΟΔΟΣ"]
    content = "".join(f"{key} {i}\n" for i, key in enumerate(keys))
    asked = ["DOG", "dog", "CAT", "Rose", "CAFÉ", "izmir", "οδοσ"]
    ingest(content, "whole")
    result = ingest(content, words=[*asked, "wug", "dog", None])
    db = connect(store)
    np.testing.assert_array_equal(db.vectors("v", asked), db.vectors("whole", asked))
    assert stored_words(store) == {"Dog", "DOG", "cat", "Rose", "café", "İzmir", "ΟΔΟΣ"}
    assert result["not_found"] == 1 and "lacks: 1 ('wug')" in caplog.text


def test_words_may_be_a_query(ingest, store):
    ingest("a 1\nb 2\nc 3\n", "whole")
    ingest("a 1\nb 2\nc 3\n", words="SELECT word FROM space_words WHERE word <> 'b'")
    assert stored_words(store) == {"a", "c"}


def test_fasttext_builds_the_words_it_has_not_seen(data, store):
    path = data / "vectors/formats/lee_fasttext_new.bin"
    expected = pytest.importorskip("gensim.models.fasttext").load_facebook_vectors(str(path))
    (result,) = ingest_vectors(store, "v", path, words=["wugs", "GOVERNMENT", "the", "naïve"]).rows()
    assert (result["rows"], result["from_ngrams"], result["not_found"]) == (4, 2, 0)
    words = ["wugs", "government", "the", "naïve"]
    assert stored_words(store) == set(words)
    np.testing.assert_allclose(connect(store).vectors("v", words), expected[words], atol=1e-6, rtol=0)


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        ("a 2\n", {}, "--replace"),
        ("a 2\nb nan\n", {"replace": True}, "line 2"),
        ("3 1\na 2\n", {"replace": True}, "announces 3"),
        ("a 2\n", {"replace": True, "words": ["wug"]}, r"any word of --words \(wug\)"),
        ("a 2\n", {"replace": True, "corpus": "c"}, "Leave --corpus out"),
    ],
)
def test_a_failed_import_leaves_the_space_as_it_was(ingest, store, content, options, message):
    ingest("a 1\n")
    with pytest.raises(LexstoreError, match=message):
        ingest(content, **options)
    assert connect(store).vectors("v", ["a"]).tolist() == [[1]]
    assert len(list((store / "segments").iterdir())) == 1


def test_a_killed_import_leaves_the_space_as_it_was(ingest, store, tmp_path):
    ingest("a 1\n")
    (tmp_path / "new").write_text("a 2\n")
    script = (
        "import os, sys, lexstore.ingest.imported.vectors as v; v.word_keys = lambda keys: os._exit(9); "
        "v.ingest_vectors(sys.argv[1], 'v', sys.argv[2], replace=True)"
    )
    assert subprocess.run([sys.executable, "-c", script, store, tmp_path / "new"]).returncode == 9
    assert connect(store).vectors("v", ["a"]).tolist() == [[1]]
    ingest("a 3\n", replace=True)
    assert connect(store).vectors("v", ["a"]).tolist() == [[3]]
    assert len(list((store / "segments").iterdir())) == 1
