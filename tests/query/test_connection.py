import errno
import os
import shlex
import signal
import threading

import duckdb
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from lexstore.ingest import ingest_tokens, ingest_view
from lexstore.query import connect, get, sql
from lexstore.query.connection import one_snapshot
from lexstore.query.selections import parse_layers, select
from lexstore.store import LexstoreError, vectors


@pytest.fixture
def layers(db):
    return get(db, "bert@all", [5, 2, 5]).array


def test_many_lookups_in_one_space_give_what_the_first_gave(db, add_words):
    add_words(db, "w", ["Polish", "polish", "ΟΔΟΣ", "café"], np.eye(4))
    asked = ["POLISH", "Polish", "οδος", "cafe\u0301", "nope"]
    for _ in range(25):
        found = db.vectors("w", asked, missing="nan")
        assert found[:4].argmax(1).tolist() == [1, 0, 2, 3] and np.isnan(found[4]).all()


def test_every_form_of_space(db, layers):
    static = db.vectors("static", [5, 2, 5])
    for space, combine, expected in [
        ("bert", "mean", layers[3]),
        ("bert@0", "mean", layers[0]),
        ("bert@-2", "mean", layers[2]),
        ("bert@1..3", "mean", layers[1:].mean(0)),
        ("bert@-2..-1", "sum", layers[2:].sum(0)),
        ("bert@0..1", "concat", np.hstack(layers[:2])),
        ("bert@1+static", "mean", np.hstack([layers[1], static])),
    ]:
        np.testing.assert_allclose(db.vectors(space, [5, 2, 5], combine=combine), expected, atol=1e-6)


@pytest.mark.parametrize(
    ("space", "message"),
    [
        ("bert@30", "has layers 0 to 3, not 30. Use bert@3, or bert@all"),
        ("bert@-5", "not -5"),
        ("bret", "Did you mean 'bert'"),
        ("bert@x", "does not name layers"),
        ("bert@3..1", "backwards"),
        ("bert@all", "names 4 layers"),
        ("random:0", "dimensions"),
        ("random:999999999", "dimensions"),
    ],
)
def test_a_wrong_space_gets_cause_and_remedy(db, space, message):
    with pytest.raises(LexstoreError, match=message):
        db.vectors(space, [1])


@given(st.integers(0, 40).flatmap(lambda d: st.tuples(st.just(d), st.integers(0, d), st.integers(0, d))))
def test_layers_count_from_either_end(numbers):
    depth, first, last = numbers[0], *sorted(numbers[1:])
    assert parse_layers(f"{first}..{last - depth - 1},{last}", depth) == [tuple(range(first, last + 1)), (last,)]


def test_every_form_of_rows(db, layers):
    query = "SELECT unnest([5, 2, 5]) AS Token_ID; -- three rows"
    ingest_view(db, "three", query)
    frame = pd.DataFrame({"word": ["x"] * 3, "token_id": [5, 2, 5]})
    for rows in ("THREE", query, np.array([5, 2, 5]), (5, 2, 5), frame, frame.token_id, db.sql(query), sql(db, query)):
        assert np.array_equal(db.vectors("bert", rows), layers[3])
    pivoted = "PIVOT (SELECT token_id, 'x' AS k, 1 AS v FROM three WHERE token_id = 2) ON k USING sum(v)"
    assert np.array_equal(db.vectors("bert", pivoted), layers[3, 1:2])
    assert db.vectors("bert", []).shape == (0, 24)


def test_a_frame_of_string_views_can_be_indexed(db):
    frame = pa.record_batch({"word": pa.array(["unheard", "seal"], pa.string_view())})
    assert get(db, "static", frame, missing="skip")["word"].tolist() == ["seal"]
    assert db.vectors("bert", db.sql("FROM nouns").arrow()).shape == (141, 24)


def test_rows_keep_the_order_of_their_query(db):
    forward = db.vectors("bert", "tokens")
    assert np.array_equal(db.vectors("bert", "FROM tokens ORDER BY token_id DESC"), forward[::-1])


def test_two_keys_are_joined_and_a_list_is_averaged(db, layers):
    rows = "SELECT 5 AS verb_id, [2, 5] AS phrase_id"
    expected = np.hstack([layers[3, 0], layers[3, :2].mean(0)])
    np.testing.assert_allclose(db.vectors("bert", rows, key=["verb_id", "PHRASE_ID"])[0], expected, atol=1e-6)


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.lists(st.none() | st.lists(st.integers(1, 995), max_size=5), min_size=1, max_size=8))
def test_lists_of_any_shape(db, monkeypatch, lists):
    monkeypatch.setattr("lexstore.query.lookup.LIST_BLOCK", 3)
    every = db.vectors("bert", np.arange(1, 996))
    expected = [every[np.array(ids) - 1].mean(0) if ids else np.full(24, np.nan) for ids in lists]
    rows = pa.table({"token_id": pa.array(lists, pa.list_(pa.int32()))})
    np.testing.assert_allclose(db.vectors("bert", rows, missing="nan"), expected, atol=1e-5)


def test_words_are_found_in_nfc_exactly_and_then_without_case(db, add_words):
    add_words(db, "w", ["APPLE", "Apple", "apple", "Paris", "café", "null"], np.arange(6)[:, None])
    assert db.vectors("w", ["Apple", "aPPle", "paris", "CAFE\u0301", "null"]).ravel().tolist() == [1, 2, 3, 4, 5]
    assert np.array_equal(db.vectors("static", [1, 2]), db.vectors("static", ["the", "seal"]))


def test_a_word_that_is_lacking(db, caplog):
    with pytest.raises(LexstoreError, match=r"lacks 'sael' \(nearest to 'sael': seal"):
        db.vectors("static", ["seal", "sael"])
    assert len(db.vectors("static", ["seal", "sael", None], missing="skip")) == 1
    assert "2 of 3 rows" in caplog.text
    assert np.isnan(db.vectors("static", [["seal", "sael"], ["seal"]], missing="nan")).all(1).tolist() == [True, False]


def test_a_token_that_was_never_encoded_prints_a_command_that_adds_it(db, cli, tiny_gpt2):
    ingest_tokens(db, "part", model=tiny_gpt2, rows=[1], layers="0,2", pool="last", no_bos=True, dtype="float32")
    rows = "SELECT token_id AS verb FROM tokens WHERE form = 'seal'"
    with pytest.raises(LexstoreError, match="never encoded") as error:
        db.vectors("part", rows, key="verb", missing="skip")
    cli(*shlex.split(str(error.value).splitlines()[-1])[1:])
    assert db.vectors("part", rows, key="verb").shape == (2, 24)
    assert db.sql("SELECT dtype FROM spaces WHERE name = 'part'").fetchall() == [("float32",)]


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("noun", "Did you mean 'nouns'"),
        ("SELECT true AS word", "text or a token id"),
        ("SELECT 1 AS a", "--key"),
        (["seal"], "ingest types"),
        ([1, "a"], "all words or all token ids"),
    ],
)
def test_wrong_rows_get_cause_and_remedy(db, rows, message):
    with pytest.raises(LexstoreError, match=message):
        db.vectors("bert", rows)


def test_random_vectors_are_uniform_and_depend_on_the_key_alone(db):
    many = db.vectors("random:64", np.arange(5000))
    assert np.histogram(many, 10, (0, 1))[0] == pytest.approx([32_000] * 10, rel=0.03)
    assert np.abs(np.corrcoef(many.T) - np.eye(64)).max() < 0.07
    assert np.array_equal(db.vectors("random:64", [7, 3]), many[[7, 3]])
    dog, cat, again = db.vectors("random", ["dog", "cat", "dog"])
    assert np.array_equal(dog, again)
    assert not np.array_equal(dog, cat)


def test_vector_in_sql(db, layers):
    query = """SELECT vector('bert@' || layer, 2), vector('static', 'SEAL'), vector('static', 'unheard'),
                      vector('bert', [5, 2]), vector('bert', NULL::INT) FROM (SELECT unnest([3, 0, 3]) AS layer)"""
    by_layer, word, lacking, mean, null = zip(*db.sql(query).fetchall(), strict=True)
    assert np.array_equal(by_layer, layers[[3, 0, 3], 1])
    assert np.array_equal(word[0], db.vectors("static", ["seal"])[0])
    assert lacking == null == (None,) * 3
    np.testing.assert_allclose(mean[0], layers[3, :2].mean(0), atol=1e-6)
    with pytest.raises(LexstoreError, match=r"^there is no space 'nope'"):
        sql(db, "SELECT vector('nope', 1)")


def test_a_list_with_a_null_has_no_vector(db):
    rows = "SELECT unnest([['seal', NULL], ['seal'], [NULL]]) AS word"
    assert np.isnan(db.vectors("static", rows, missing="nan")).all(1).tolist() == [True, False, True]
    assert len(db.vectors("static", rows, missing="skip")) == 1


def test_a_joined_space_reports_the_layer_of_the_part_that_has_layers(db):
    spaces = ["static+bert@2", "random+bert@1", "bert@1+bert@2,3", "static+random"]
    assert [selection.layer for selection in select(db.snapshot, spaces)] == [2, 1, 2, 3, 0]


def test_a_space_keeps_few_chunks_mapped(db, layers, monkeypatch):
    monkeypatch.setattr(vectors, "MOST_MAPPED", 2)
    db = connect(db.folder)
    assert np.array_equal(get(db, "bert@all", [5, 2, 5]).array, layers)
    assert len(db.snapshot.space("bert")._mapped) == 2


def test_ctrl_c_ends_a_runaway_query_and_the_connection_goes_on(db):
    words = "(SELECT list(md5(range::VARCHAR)) FROM range(100_000))"
    runaway = f"SELECT count(*) FROM unnest({words}) a(x), unnest({words}) b(y) WHERE levenshtein(x, y) = 1"
    usual = signal.signal(signal.SIGINT, signal.default_int_handler)
    threading.Timer(0.5, os.kill, [os.getpid(), signal.SIGINT]).start()
    with pytest.raises(KeyboardInterrupt):
        sql(db, runaway)
    signal.signal(signal.SIGINT, usual)
    assert sql(db, "SELECT count(*) FROM nouns").fetchall() == [(141,)]


def test_a_reader_that_loses_its_catalog_on_nfs_goes_on_with_a_private_copy(db):
    @one_snapshot
    def count(db):
        [(file,)] = db.sql("SELECT path FROM duckdb_databases() WHERE database_name = 'store'").fetchall()
        if file == str(db.folder / "catalog.duckdb"):
            raise duckdb.IOException(f'IO Error: Could not read from file "{file}": {os.strerror(errno.ESTALE)}')
        return len(db.rows("nouns"))

    assert count(db) == 141
    sql(db, "FROM nouns LIMIT 2").into(db, "nouns", replace=True)
    assert count(db) == 2
