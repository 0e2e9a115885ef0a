import shlex

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from lexstore.ingest import ingest_tokens, ingest_view
from lexstore.query import connect, get, sql
from lexstore.query.selections import parse_layers
from lexstore.store import LexstoreError


@pytest.fixture
def layers(db):
    return get(db, "bert@all", [5, 2, 5]).array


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
    ingest_tokens(db, "part", model=tiny_gpt2, rows=[1], layers="0,2", pool="last", no_bos=True)
    rows = "SELECT token_id AS verb FROM tokens WHERE form = 'seal'"
    with pytest.raises(LexstoreError, match="never encoded") as error:
        db.vectors("part", rows, key="verb", missing="skip")
    cli(*shlex.split(str(error.value).splitlines()[-1])[1:])
    assert db.vectors("part", rows, key="verb").shape == (2, 24)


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


@pytest.mark.parametrize(
    "text",
    [
        "DROP TABLE nouns",
        "DELETE FROM nouns",
        "COPY nouns TO 'store.lex/catalog.duckdb'",
        "COPY (PIVOT nouns ON size) TO 'out.csv'",
        "WITH x AS (COPY nouns TO 'out.csv') SELECT 1",
        "SELECT 1; COPY nouns TO 'out.csv'",
        "SELECT 1); COPY nouns TO 'out.csv'; FROM (SELECT 1",
        "ATTACH 'other.db'",
        "EXPORT DATABASE 'out'",
        "SET threads = 1",
        "FROM enable_logging /* quietly */ (storage = 'file', storage_path = 'out')",
        """FROM system.main."ENABLE_LOGGING"(storage = 'file', storage_path = 'out')""",
        "FROM query('FROM enable_' || 'logging(storage = ''file'', storage_path = ''out'')')",
        "",
    ],
)
def test_no_sql_text_writes_anything(store, tmp_path, text):
    def files():
        return {path: path.is_file() and path.read_bytes() for path in tmp_path.rglob("*")}

    before = files()
    for attempt in (sql, lambda db, text: get(db, "bert", text), lambda db, text: ingest_view(db, "v", text)):
        with pytest.raises(LexstoreError):
            attempt(connect(store), text)
    assert files() == before


def test_sql_reads_outside_files_but_a_view_may_not(db, tmp_path):
    (tmp_path / "outside.csv").write_text("a\n1\n")
    assert db.sql("FROM 'outside.csv'").fetchall() == [(1,)]
    for query in ("FROM 'outside.csv'", "SELECT vector('bert', 1)"):
        with pytest.raises(LexstoreError, match="--into"):
            ingest_view(db, "v", query)


def test_sql_does_not_see_python_variables(db):
    secret = pa.table({"a": [1]})  # noqa: F841
    with pytest.raises(LexstoreError, match="does not exist"):
        db.sql("FROM secret")
