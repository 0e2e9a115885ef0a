"""Surprisals in a store: adding, growing, copying, verifying and removing them."""

import shutil
import subprocess
import sys

import duckdb
import numpy as np
import pytest

from lexstore.ingest import copy, encode, ingest_tokens, ingest_types, ingest_view, rm, verify
from lexstore.query import connect, get, ls, show, sql
from lexstore.store import LexstoreError

FIRST = "FROM tokens WHERE sentence_id <= 3"
SOME = "FROM tokens WHERE sentence_id <= 6"


@pytest.fixture
def ingest(db, tiny_gpt2):
    def run(rows=SOME, space="s", store=db, **options):
        return ingest_tokens(store, space, model=tiny_gpt2, rows=rows, **options).rows()[0]

    return run


@pytest.fixture(scope="module")
def expected(tiny_gpt2, sentences):
    """The `token_id`, `surprisal` and `entropy` of the tokens in `SOME`."""
    words = encode(tiny_gpt2, sentences[:6], surprisal=True, layers="none")
    return np.column_stack([np.arange(len(words)) + 1, words["surprisal"], words["entropy"]])


def surprisals(store, space="s"):
    query = "SELECT token_id, surprisal, entropy FROM surprisals WHERE space = ? ORDER BY token_id"
    return np.array(connect(store).sql(query, [space]).fetchall())


def chunks(db):
    return sorted(db.folder.glob("segments/*/*/c.0.0"))


def test_surprisal_is_added_to_all_of_a_space_without_new_vectors_and_later_rows_get_it(db, ingest, expected):
    held = ingest(FIRST)["encoded"]
    before = chunks(db)
    result = ingest([1], surprisal=True, layers="none")
    assert (result["encoded"], result["reused"], result["surprisals"]) == (0, 1, held)
    assert chunks(db) == before
    assert ingest()["surprisals"] == len(expected) - held
    np.testing.assert_allclose(surprisals(db), expected, atol=1e-3)
    assert len(db.vectors("s", SOME)) == len(expected)
    assert ingest(surprisal=True, dry_run=True)["surprisals"] == 0


def test_one_run_can_add_surprisal_and_rows(db, ingest, expected):
    held = ingest("FROM tokens WHERE token_id IN (2, 3, 11)")["encoded"]
    assert ingest(surprisal=True)["encoded"] == len(expected) - held
    ingest(space="plain")
    np.testing.assert_allclose(db.vectors("s", SOME), db.vectors("plain", SOME), atol=2e-3)
    np.testing.assert_allclose(surprisals(db), expected, atol=1e-3)
    assert set(verify(db)["status"]) == {"ok"}


def test_an_undefined_surprisal_is_null_and_counts_as_done(db, ingest):
    ingest(surprisal=True, no_bos=True)
    query = "SELECT DISTINCT position FROM surprisals JOIN tokens USING (token_id) WHERE surprisal IS NULL"
    assert db.sql(query).fetchall() == [(1,)]
    assert ingest(no_bos=True)["surprisals"] == 0


def test_a_space_without_layers_has_surprisals_alone(db, ingest, expected, cli):
    before = chunks(db)
    with pytest.raises(LexstoreError, match="nothing to keep"):
        ingest(layers="none")
    ingest(FIRST, layers="none", surprisal=True)
    ingest(layers="none")
    assert chunks(db) == before
    [entry] = [row for row in ls(db).rows() if row["name"] == "s"]
    assert (entry["rows"], entry["detail"]) == (len(expected), "tokens of gpt2, surprisal only")
    shown = {row["property"]: row["value"] for row in show(db, "s").rows()}
    assert (shown["layers"], shown["surprisal"], shown["surprisals"]) == ("none", "causal", str(len(expected)))
    for command in (["get", "s", "tokens"], ["map", "s@all", "--targets", "nouns"], ["near", "s@1", "seal"]):
        assert "surprisals and no vectors" in cli(*command, fails=True).output
    with pytest.raises(LexstoreError, match="layers none, not"):
        ingest()
    for folder, spaces in (("whole.lex", ()), ("named.lex", ["s", "static"])):
        copy(db, folder, spaces)
        np.testing.assert_allclose(surprisals(folder), expected, atol=1e-3)
        assert set(verify(folder)["status"]) == {"ok"}
    rm(db, "s")
    assert db.snapshot.value("SELECT count(*) FROM lexstore.surprisals") == 0


def test_a_copy_takes_the_surprisals_of_its_rows_also_afterwards(db, ingest):
    ingest()
    copy(db, "copy.lex", "s@1", rows=FIRST)
    ingest(surprisal=True)
    assert copy(db, "copy.lex", "s@1", rows="FROM tokens LIMIT 1")["copied"] == [0]
    np.testing.assert_array_equal(surprisals("copy.lex"), surprisals(db)[: len(db.rows(FIRST))])
    copy(db, "copy.lex", "s@all")
    np.testing.assert_array_equal(surprisals("copy.lex"), surprisals(db))


def test_a_copy_loses_surprisals_of_its_own_only_when_told_to(db, ingest):
    ingest()
    copy(db, "copy.lex", "s@1")
    ingest(store="copy.lex", layers=1, surprisal=True)
    with pytest.raises(LexstoreError, match="has surprisals that its replacement lacks"):
        copy(db, "copy.lex", "s@all")
    copy(db, "copy.lex", "s@all", drop_vectors=True)
    assert not len(surprisals("copy.lex"))


def test_a_repair_keeps_one_surprisal_for_each_token(db, ingest, expected):
    before = chunks(db)
    ingest(surprisal=True)
    next(path for path in chunks(db) if path not in before).unlink()
    assert ingest([1])["encoded"] == len(expected)
    np.testing.assert_allclose(surprisals(db), expected, atol=1e-3)
    assert get(db, "s@all", SOME).array.shape[1] == len(expected)


@pytest.mark.parametrize(
    ("damage", "fault"),
    [
        ("INSERT INTO lexstore.surprisals FROM lexstore.surprisals LIMIT 1", "a token has two surprisals"),
        ("UPDATE lexstore.surprisals SET token_id = 900 WHERE token_id = 1", "tokens that it does not hold"),
        ("UPDATE lexstore.surprisals SET entropy = 'nan' WHERE token_id = 1", "not finite"),
    ],
)
def test_verify_finds_surprisals_that_cannot_be_right(store, tiny_gpt2, damage, fault):
    ingest_tokens(store, "s", model=tiny_gpt2, rows=FIRST, surprisal=True)
    with duckdb.connect(store / "catalog.duckdb") as catalog:
        catalog.execute(damage)
    assert [fault in row["status"] for row in verify(store).rows() if row["name"] == "s"] == [True]


def test_averaged_words_have_no_surprisal(db, ingest):
    ingest(surprisal=True)
    ingest_types(db, "words", from_space="s", rows=f"SELECT form AS word, token_id {SOME}")
    assert "surprisal" not in show(db, "words")["property"]


def test_views_and_tables_can_be_made_of_surprisals_and_are_copied(db, ingest, expected):
    ingest(surprisal=True)
    ingest_view(db, "hard", "SELECT token_id AS word_at FROM surprisals")
    sql(db, "FROM hard").into(db, "kept")
    assert ("table", "token ids in", "word_at") in show(db, "kept").fetchall()
    copy(db, "copy.lex")
    assert len(connect("copy.lex").rows("hard")) == len(expected)
    with pytest.raises(LexstoreError, match="belongs to the catalog"):
        rm(db, "surprisals")
    with pytest.raises(LexstoreError, match="belongs to the surprisals"):
        sql(db, "SELECT 1").into(db, "Surprisals")


def test_a_table_of_the_users_keeps_the_name_until_it_is_given_up(db, ingest, store):
    assert db.rows("surprisals").column_names == ["space", "token_id", "surprisal", "entropy"]
    other = shutil.copytree(store, store.with_name("other.lex"))
    sql(db, "SELECT 7 AS mine").into(db, "surprisals")
    ingest_view(db, "reader", "FROM surprisals")
    assert db.sql("FROM reader").fetchall() == db.sql("FROM surprisals").fetchall() == [(7,)]
    with pytest.raises(LexstoreError, match="cannot have both"):
        ingest(surprisal=True)
    ingest(store=other, surprisal=True)
    for source, dest in ((db, other), (connect(other), store)):
        with pytest.raises(LexstoreError, match="cannot have both"):
            copy(source, dest)
    with pytest.raises(LexstoreError, match="would break"):
        rm(db, "surprisals")
    rm(db, "reader")
    rm(db, "surprisals")
    assert ingest(surprisal=True)["surprisals"] == len(db.rows("surprisals")) > 0


def test_an_ingest_with_nothing_left_to_do_imports_no_model(db, ingest, tiny_gpt2):
    ingest(surprisal=True, context="document")
    ingest_types(db, "words", model=tiny_gpt2, words=["seal"])
    script = f"""
import sys
from lexstore.ingest import ingest_tokens, ingest_types
print(*ingest_tokens(None, "s", model=sys.argv[1], rows="{SOME}", context="document")["encoded"])
print(*ingest_types(None, "words", model=sys.argv[1], words=["seal"])["encoded"])
print(*{{"torch", "transformers"}} & sys.modules.keys())"""
    output = subprocess.run([sys.executable, "-c", script, tiny_gpt2], capture_output=True, text=True, check=True)
    assert output.stdout.split() == ["0", "0"]
