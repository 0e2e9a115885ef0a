"""One rule says which columns hold token ids, for keys, for `rm` and for `copy`."""

import numpy as np
import pyarrow as pa
import pytest

from lexstore.ingest import copy, ingest_corpus, ingest_table, ingest_view, rm
from lexstore.query import connect, show, sql
from lexstore.store import LexstoreError


@pytest.fixture
def own(db, tmp_path):
    """A user's file, whose numbers happen to be the ids of tokens."""
    (tmp_path / "own.csv").write_text("verb_id,number,given_token_id\n1,2,3\n")
    ingest_table(db, "own", tmp_path / "own.csv")


@pytest.mark.parametrize(
    "rows",
    [
        "SELECT token_id AS k FROM nouns LIMIT 1",
        "SELECT min(token_id) AS k FROM nouns WHERE token_id % 2 = 0",
        "SELECT list(b.token_id) AS k FROM tokens a JOIN tokens b ON b.token_id = a.token_id + 1 WHERE a.token_id = 1",
        "PIVOT (SELECT 'k' AS kind, token_id FROM nouns LIMIT 1) ON kind USING first(token_id)",
        "WITH v AS (SELECT token_id AS a FROM space_tokens) SELECT a AS k FROM v WHERE a = 2",
        "SELECT token_id AS k, vector('bert', token_id)[1] AS x FROM tokens WHERE token_id = 2",
        "SELECT token_id AS k FROM tokens WHERE vector('static', token_id + 0) IS NOT NULL AND token_id = 2",
        "SELECT token_id AS k, range(token_id, token_id + 2) AS l, token_id::INT AS i FROM tokens WHERE token_id = 2",
        "SELECT token_id AS k FROM tokens, range(token_id, token_id + 1) WHERE token_id = 2",
        "SELECT token_id AS k FROM tokens WHERE token_id & 1 = 0 AND token_id = 2",
    ],
)
def test_a_column_that_came_from_token_ids_is_a_key_under_any_name(db, rows):
    expected = db.vectors("bert", [2])
    sql(db, rows).into(db, "saved")
    for each in (rows, db.sql(rows), sql(db, rows), "saved", "SELECT k FROM saved"):
        assert np.array_equal(db.vectors("bert", each, key="k"), expected)


def test_a_view_passes_the_origin_on_and_an_id_of_unknown_origin_goes_by_its_name(db):
    expected = db.vectors("bert", [2])
    ingest_view(db, "v", "SELECT token_id AS verb FROM nouns LIMIT 1")
    assert np.array_equal(db.vectors("bert", "SELECT verb AS k FROM v", key="k"), expected)
    assert np.array_equal(db.vectors("bert", pa.table({"obj_id": [2]}), key="obj_id"), expected)
    assert {"kind": "view", "property": "token ids in", "value": "verb"} in show(db, "v").rows()


def test_an_unknown_origin_stays_unknown_when_saved_and_copied_and_is_warned_of(db, tmp_path, caplog):
    rows = "SELECT token_id + 1 AS next_id, token_id AS own_id FROM tokens WHERE token_id = 1"
    sql(db, rows).into(db, "saved")
    copy(db, tmp_path / "small", "bert")
    db.vectors("bert", "saved", key="own_id")
    assert "taken for token ids" not in caplog.text
    for store, each in ((db, rows), (db, "saved"), (connect(tmp_path / "small"), "saved")):
        caplog.clear()
        assert np.array_equal(store.vectors("bert", each, key="next_id"), db.vectors("bert", [2]))
        assert caplog.text.count("'next_id' is taken for token ids") == 1


def test_the_verb_id_of_a_file_that_a_query_reads_holds_no_corpus_back(db, tmp_path):
    (tmp_path / "extra.txt").write_text("One two")
    ingest_corpus(db, "extra", tmp_path / "extra.txt")
    (tmp_path / "own.csv").write_text("verb_id\n996\n")
    sql(db, "FROM 'own.csv'").into(db, "own")
    sql(db, "FROM own").into(db, "again")
    for table in ("own", "again"):
        assert "token ids in" not in show(db, table)["property"]
    assert db.sql("SELECT corpus FROM tokens WHERE token_id = 996").fetchall() == [("extra",)]
    rm(db, "extra")


@pytest.mark.parametrize(
    ("rows", "key"),
    [
        ("own", "number"),
        ("own", "verb_id"),
        ("own", "given_token_id"),
        ("SELECT verb_id AS arg_id FROM own", "arg_id"),
        ("SELECT sentence_id AS s_id FROM tokens", "s_id"),
        ("SELECT position FROM tokens", "position"),
        ("SELECT 1 + token_id % 2 AS a, token_id % 7 AS b FROM nouns", "b"),
    ],
)
def test_other_numbers_are_never_read_as_token_ids(db, own, rows, key):
    for space in ("bert", "static"):
        with pytest.raises(LexstoreError, match=f"the key '{key}'"):
            db.vectors(space, rows, key=key)


def test_numerals_in_the_column_word_are_words(db, add_words):
    add_words(db, "numerals", ["2", "1"], [[20], [10]])
    assert db.vectors("numerals", "SELECT unnest([1, 2]) AS word").tolist() == [[10], [20]]


def test_rm_and_copy_go_by_the_same_rule(db, tmp_path):
    (tmp_path / "extra.txt").write_text("One two")
    ingest_corpus(db, "extra", tmp_path / "extra.txt")
    (tmp_path / "own.csv").write_text("verb_id\n996\n5\n")
    ingest_table(db, "unrelated", tmp_path / "own.csv")
    sql(db, "SELECT token_id AS obj_id FROM tokens WHERE token_id IN (2, 996)").into(db, "objects")
    assert {"kind": "table", "property": "token ids in", "value": "obj_id"} in show(db, "objects").rows()

    copy(db, tmp_path / "small", "bert", rows=["unrelated", "objects"])
    small = connect(tmp_path / "small")
    assert small.sql("SELECT token_id FROM space_tokens").fetchall() == [(2,)]
    for store in (db, small):
        with pytest.raises(LexstoreError, match="rows of table objects point"):
            rm(store, "extra")
        rm(store, "objects")
        rm(store, "extra")
