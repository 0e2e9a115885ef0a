"""A store of each released format opens, whole. Never rebuild these archives: add one for a new format."""

import json
import shutil
import tarfile
from pathlib import Path

import duckdb
import numpy as np
import pytest

from lexstore.analysis import decode
from lexstore.ingest import copy, ingest_corpus, ingest_tokens, ingest_view, verify
from lexstore.query import connect, get, history, ls, show, sql
from lexstore.store import LexstoreError, migrations


def unpacked(number, folder):
    """The store, and what was read from it when it was made."""
    with tarfile.open(Path(__file__).with_name(f"format-{number}.tar.gz")) as archive:
        archive.extractall(folder, filter="data")
    return connect(folder / f"format-{number}.lex"), json.loads((folder / "expected.json").read_text())


@pytest.fixture
def old(tmp_path):
    return unpacked(1, tmp_path)


def files_of(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


def assert_has_all_of_format_1(db, expected):
    assert verify(db)["status"].tolist() == ["ok"] * 6
    for name, rows in expected["tables"].items():
        assert db.rows(name).select(list(rows[0])).to_pylist() == rows
    assert get(db, "tiny@all", "tokens", missing="skip").array.tolist() == expected["tiny"]
    assert db.vectors("static", ["Café", "bus"]).tolist() == [[0.5, 0.5, 1], [0, 1, -2]]
    for method in ("pls", "kernel", "mlp"):
        np.testing.assert_allclose(decode(db, method, "tiny", "pets")["size"], expected[method])


def test_format_1_is_read_whole_and_left_as_it_is(old):
    db, expected = old
    before = files_of(db.folder)
    assert_has_all_of_format_1(db, expected)
    assert all(len(show(db, name)) for name in ls(db)["name"])
    assert len(history(db)) == len(history(db, "tiny")) == 0
    assert files_of(db.folder) == before


@pytest.mark.parametrize("number", [1, 2])
def test_an_old_store_has_no_surprisals_and_can_gain_them(number, tmp_path, tiny_gpt2):
    db, _ = unpacked(number, tmp_path)
    assert db.sql("SELECT space, token_id, surprisal, entropy FROM surprisals").fetchall() == []
    ingest_tokens(db, "new", model=tiny_gpt2, rows="tokens", context="document", surprisal=True)
    assert len(db.rows("surprisals")) == len(db.rows("tokens"))


def test_the_first_write_migrates_format_1(old, tmp_path):
    db, expected = old
    sql(db, "SELECT 1").into(db, "new")
    assert db.snapshot.format == 2
    assert_has_all_of_format_1(db, expected)
    query = """SELECT DISTINCT tokens.document = source, sentences.document = source
               FROM tokens JOIN sentences USING (sentence_id)"""
    assert db.sql(query).fetchall() == [(True, True)]

    (tmp_path / "more.txt").write_text("More")
    ingest_corpus(db, "more", tmp_path / "more.txt")
    assert db.sql("SELECT token_id, document FROM tokens WHERE corpus = 'more'").fetchall() == [(22, "more.txt")]
    assert history(db)["name"].tolist() == ["new", "more"]


def test_a_write_that_fails_migrates_nothing(old, tmp_path, monkeypatch):
    db, _ = old
    before = (db.folder / "catalog.duckdb").read_bytes()
    with pytest.raises(LexstoreError, match="cannot save"):
        ingest_view(db, "new", "FROM nowhere")
    script = (migrations.SCRIPTS / "format_2.sql").read_text()
    (tmp_path / "format_2.sql").write_text(script + "SELECT error('cut short')")
    monkeypatch.setattr(migrations, "SCRIPTS", tmp_path)
    with pytest.raises(LexstoreError, match="cut short"):
        ingest_view(db, "new", "FROM pets")
    assert (db.folder / "catalog.duckdb").read_bytes() == before


def test_views_of_format_1_keep_their_meaning_beside_the_new_column(old, tmp_path, caplog):
    folder = old[0].folder
    old[0].close()
    views = {
        "ambiguous": "SELECT document, form FROM tokens JOIN reading USING (token_id)",
        "natural_join": "SELECT form FROM tokens NATURAL JOIN reading",
        "both_": "FROM (FROM words UNION ALL FROM saved) ORDER BY ALL",
        "lambda_": "SELECT list_filter(list(form), lambda w, i: w <> 'a') AS word FROM tokens UNION ALL SELECT ['dog']",
        "comprehension": "SELECT [upper(w) FOR w IN [form] IF w <> 'document'] AS word FROM tokens",
        "qualified": "SELECT document FROM (SELECT *, 7 AS document FROM main.tokens)",
        "hidden": "WITH tokens AS (SELECT 1) SELECT main.tokens.form, s.* FROM main.tokens, main.sentences AS s",
        "unpivoted": "UNPIVOT (FROM sentences) ON COLUMNS(* EXCLUDE (sentence_id, sentence_number))",
        "by_name": "FROM query_table('tokens')",
        "counted": "FROM histogram(tokens, position)",
        "listed": "SELECT form, n FROM tokens JOIN (VALUES (1, 2)) AS t(token_id, n) USING (token_id)",
    }
    with duckdb.connect(folder / "catalog.duckdb") as catalog:
        catalog.execute("""CREATE TABLE reading AS SELECT 2 AS token_id, 'story' AS document;
                           CREATE TABLE saved AS FROM tokens LIMIT 1; CREATE VIEW words AS FROM tokens""")
        for name, query in views.items():
            catalog.execute(f"CREATE VIEW {name} AS {query}")
    db = connect(folder)
    before = {name: db.rows(name) for name in views}
    for _ in range(2):
        copy(db, tmp_path / "copy.lex", "static")
    assert "keeps its own" not in caplog.text
    ingest_view(db, "new", "SELECT 1")
    for store in (db, connect(tmp_path / "copy.lex")):
        assert {name: store.rows(name) for name in views} == before


def test_a_view_that_cannot_be_reworded_stays_and_blocks_nothing(old, tmp_path, caplog):
    folder = old[0].folder
    old[0].close()
    with duckdb.connect(folder / "catalog.duckdb") as catalog:
        catalog.execute("CREATE VIEW numbered AS SELECT rowid AS n, form FROM tokens")
    db = connect(folder)
    before = db.rows("numbered")
    copy(db, tmp_path / "copy.lex", "static")
    ingest_view(db, "new", "SELECT 1")
    assert "'numbered' stays as it was written" in caplog.text
    assert db.rows("numbered") == connect(tmp_path / "copy.lex").rows("numbered") == before


def test_copy_works_between_the_formats(old, tmp_path, caplog):
    db, expected = old
    other_old = shutil.copytree(db.folder, tmp_path / "other.lex")
    before = files_of(db.folder)
    copy(db, tmp_path / "new.lex")
    new = connect(tmp_path / "new.lex")
    assert_has_all_of_format_1(new, expected)
    assert copy(db, new.folder)["copied"].tolist() == [0, 0]
    assert files_of(db.folder) == before

    sql(new, "SELECT 1").into(new, "later")
    assert copy(new, other_old)["copied"].tolist() == [0, 0]
    assert_has_all_of_format_1(connect(other_old), expected)
    assert len(connect(other_old).rows("later")) == 1
    assert "keeps its own" not in caplog.text


def test_format_2_is_read_whole_and_can_be_extended(tmp_path):
    db, expected = unpacked(2, tmp_path)
    assert verify(db)["status"].tolist() == ["ok"] * 7
    for name, rows in expected["tables"].items():
        assert db.rows(name).select(list(rows[0])).to_pylist() == rows
    assert get(db, "tiny@all", "tokens").array.tolist() == expected["tiny"]
    assert db.vectors("tiny", "verbs", key="verb").tolist() == expected["verbs"]
    assert db.vectors("static", ["Café", "bus"]).tolist() == [[0.5, 0.5, 1], [0, 1, -2]]
    for method in ("ridge", "pls", "kernel", "mlp"):
        decoded = decode(db, method, "tiny", "tokens")
        np.testing.assert_allclose(decoded["size"], expected[method], rtol=1e-4, atol=1e-5)
        assert decoded["seen"].tolist() == expected["seen"]
    assert history(db).table.select(["command", "name", "inputs"]).to_pylist() == expected["history"]

    (tmp_path / "more.txt").write_text("More")
    ingest_corpus(db, "more", tmp_path / "more.txt")
    assert db.sql("SELECT token_id FROM tokens WHERE corpus = 'more'").fetchall() == [(len(expected["tiny"][0]) + 1,)]
