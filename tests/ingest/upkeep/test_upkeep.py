"""Replacing and removing corpora, and copying stores."""

import shutil

import numpy as np
import pytest
import zarr

from lexstore.analysis import decode, map_features
from lexstore.cli.demo import SAMPLE
from lexstore.ingest import copy, ingest_corpus, ingest_table, ingest_tokens, ingest_view, rm, verify
from lexstore.query import connect, ls, near, sql
from lexstore.store import LexstoreError
from lexstore.store.commit import committing
from lexstore.store.provenance import Space
from lexstore.store.segments import token_keys
from lexstore.store.spaces import writing


def add_tokens(writer, token_ids, layers):
    segment = writer.new_segment()
    segment.append(layers)
    writer.add(segment.finish(token_keys(token_ids)))


def corpus(store, name, text, tmp_path, **options):
    (tmp_path / "text.txt").write_text(text)
    return ingest_corpus(store, name, tmp_path / "text.txt", **options)


def test_replacing_a_table_keeps_the_vectors_of_unchanged_sentences(db, tmp_path, tiny_bert):
    before = db.vectors("bert", "FROM nouns WHERE noun <> 'seal'")
    (tmp_path / "edited.csv").write_text(SAMPLE.read_text().replace("The seal slid", "A young seal slid"))
    options = {"sentence": "sentence", "target": "noun", "replace": True}
    with pytest.raises(LexstoreError, match="--drop-vectors"):
        ingest_table(db, "nouns", tmp_path / "edited.csv", **options)
    ingest_table(db, "nouns", tmp_path / "edited.csv", drop_vectors=True, **options)
    assert np.array_equal(db.vectors("bert", "FROM nouns WHERE noun <> 'seal'"), before)
    assert db.sql("SELECT min(token_id) FROM tokens WHERE form = 'young'").fetchall() == [(997,)]
    with pytest.raises(LexstoreError, match="no token has the id 2"):
        db.vectors("bert", [2])
    assert ingest_tokens(db, "bert", model=tiny_bert, corpus="nouns")["encoded"] == [11]
    assert min(near(db, "bert", token=14, k=2000)["token_id"]) == 11
    assert set(verify(db)["status"]) == {"ok"}


def test_a_corpus_that_a_table_points_at_stays(db, tmp_path):
    corpus(db, "extra", "One two.", tmp_path)
    sql(db, "SELECT list(token_id) AS arg_id FROM tokens WHERE corpus = 'extra'").into(db, "pointer")
    for attempt in (lambda: rm(db, "extra"), lambda: corpus(db, "extra", "Three.", tmp_path, replace=True)):
        with pytest.raises(LexstoreError, match="table pointer"):
            attempt()
    rm(db, "pointer")
    rm(db, "extra")
    corpus(db, "extra", "Three.", tmp_path)
    assert db.sql("SELECT min(token_id) FROM tokens WHERE corpus = 'extra'").fetchall() == [(999,)]


def test_a_corpus_that_goes_during_an_ingest_gets_no_vectors(db, tmp_path):
    corpus(db, "extra", "One two.", tmp_path)
    with (
        pytest.raises(LexstoreError, match="lost tokens"),
        writing(db, Space("s", "token", "m"), replace=False) as writer,
    ):
        add_tokens(writer, np.array([996]), {0: np.ones((1, 2), np.float32)})
        rm(db, "extra")
    assert set(verify(db)["status"]) == {"ok"}


def test_rm_frees_the_disk_and_spares_what_views_need(db):
    assert rm(db, "bert")["bytes"] == [995 * 4 * 24 * 2]
    assert len(list(db.folder.glob("segments/*"))) == 1
    ingest_view(db, "big", "FROM nouns WHERE size > 3")
    with pytest.raises(LexstoreError, match="view big depends"):
        rm(db, "nouns")
    rm(db, "big")
    assert rm(db, "nouns")["kind"] == ["table, corpus"]
    assert ls(db)["name"].tolist() == ["static"]


def test_on_a_full_disk_rm_deletes_the_files_before_it_commits(db, monkeypatch):
    usage, copyfile, present = shutil.disk_usage(db.folder), shutil.copyfile, []
    monkeypatch.setattr(shutil, "disk_usage", lambda _: usage._replace(free=0))
    monkeypatch.setattr(
        shutil, "copyfile", lambda *paths: [present.extend(db.folder.glob("segments/*")), copyfile(*paths)]
    )
    rm(db, "bert")
    assert [path.name for path in present] == db.snapshot.space("static").segments


def test_a_copy_has_the_chosen_layers_and_every_token_id_of_the_rows(db, tmp_path):
    ingest_view(db, "z", "FROM nouns")
    ingest_view(db, "a", "SELECT token_id, token_id + 1 AS arg_id, [1, 3] AS span_id FROM z LIMIT 2")
    map_features(db, "bert@1", targets="nouns", components=2, save="ratings")
    copy(db, tmp_path / "small", ["bert@1", "static"], rows="a")
    small = connect(tmp_path / "small")
    assert sql(small, "SELECT token_id FROM space_tokens ORDER BY 1")["token_id"].tolist() == [1, 2, 3, 14, 15]
    assert small.rows("tokens") == db.rows("tokens")
    assert decode(small, "ratings", "bert@1", "a").rows() == decode(db, "ratings", "bert@1", "a").rows()
    assert np.array_equal(small.vectors("static", "a"), db.vectors("static", "a"))
    with pytest.raises(LexstoreError, match="has layer 1, not 3"):
        small.vectors("bert", "a")
    assert set(verify(small)["status"]) == {"ok"}


def test_copying_again_adds_rows_layers_and_tables(db, tmp_path):
    copy(db, tmp_path / "small", "bert@1", rows="FROM tokens LIMIT 10")
    [again] = copy(db, tmp_path / "small", "bert@1", rows=["FROM tokens LIMIT 15"]).rows()
    assert (again["copied"], again["reused"]) == (5, 10)
    sql(db, "SELECT 1").into(db, "later")
    copy(db, tmp_path / "small", "bert", rows="nouns")
    small = connect(tmp_path / "small")
    for rows in ("FROM tokens LIMIT 15", "nouns"):
        assert np.array_equal(small.vectors("bert@1+bert", rows), db.vectors("bert@1+bert", rows))
    assert len(small.rows("later")) == 1


def test_a_copy_keeps_its_own_work(db, tmp_path):
    copy(db, tmp_path / "small")
    small = connect(tmp_path / "small")
    sql(small, "FROM nouns LIMIT 3").into(small, "nouns", replace=True)
    copy(db, small.folder)
    assert len(small.rows("nouns")) == 3
    copy(db, small.folder, replace=True)
    assert len(small.rows("nouns")) == 141


def test_copying_never_mixes_token_ids(db, tmp_path):
    corpus(tmp_path / "other", "text", "Unrelated words.", tmp_path)
    with pytest.raises(LexstoreError, match="another store"):
        copy(db, tmp_path / "other")
    copy(db, tmp_path / "small")
    corpus(tmp_path / "small", "mine", "On the laptop.", tmp_path)
    corpus(db, "theirs", "On the server.", tmp_path)
    with pytest.raises(LexstoreError, match="mean other tokens"):
        copy(db, tmp_path / "small")
    with pytest.raises(LexstoreError, match="the store itself"):
        copy(db, db.folder)


def test_a_copy_takes_every_spelling_of_a_word(db, tmp_path, add_words):
    add_words(db, "cased", ["Apple", "apple", "pear"], np.eye(3))
    copy(db, tmp_path / "small", "cased", rows="SELECT 'Apple' AS word")
    assert connect(tmp_path / "small").vectors("cased", ["apple"]).tolist() == [[0, 1, 0]]


def files_of(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


def test_copying_never_mixes_sentence_ids(db, tmp_path):
    copy(db, tmp_path / "small", "static")
    corpus(tmp_path / "small", "mine", "One\nTwo\nThree", tmp_path)
    corpus(db, "theirs", "A first draft with one long sentence", tmp_path)
    corpus(db, "theirs", "Fresh start", tmp_path, replace=True)
    with pytest.raises(LexstoreError, match="mean other tokens"):
        copy(db, tmp_path / "small")


def test_a_copy_drops_vectors_only_when_told_to(db, tmp_path):
    corpus(db, "extra", "One", tmp_path)
    copy(db, tmp_path / "old", "static")
    corpus(db, "extra", "One\nTwo", tmp_path, replace=True)
    with writing(db, Space("s", "token", "m"), replace=False) as writer:
        add_tokens(writer, np.array([996, 997]), {0: np.float32([[1], [2]])})
    before = files_of(db.folder)
    with pytest.raises(LexstoreError, match="--drop-vectors"):
        copy(connect(tmp_path / "old"), db.folder, replace=True)
    assert files_of(db.folder) == before
    copy(connect(tmp_path / "old"), db.folder, replace=True, drop_vectors=True)
    assert db.sql("SELECT token_id FROM space_tokens WHERE space = 's'").fetchall() == [(996,)]


def test_a_copy_that_is_refused_for_a_space_changes_nothing(db, tmp_path, add_words):
    copy(db, tmp_path / "small", "static")
    before = files_of(tmp_path / "small")
    sql(db, "SELECT 1").into(db, "later")
    map_features(db, "bert@1", targets="nouns", components=2, save="ratings")
    with writing(db, Space("static", "type", "other"), replace=True) as writer:
        writer.add_words(["seal"], {0: np.float32([[1]])})
    with pytest.raises(LexstoreError, match="was made with model static, not other"):
        copy(db, tmp_path / "small")
    (db.folder / db.snapshot.space("bert").chunks[2][0].path).write_bytes(b"damage")
    for dest in ("small", "new"):
        with pytest.raises(LexstoreError, match="lexstore verify"):
            copy(db, tmp_path / dest, replace=True)
    assert files_of(tmp_path / "small") == before
    assert not (tmp_path / "new").exists()


def test_a_map_is_copied_and_removed_with_its_training_words(db, tmp_path):
    map_features(db, "static", targets="SELECT noun AS word, size FROM nouns", components=2, save="m")
    words = "SELECT word, fold FROM lexstore.map_words ORDER BY ALL"
    copy(db, tmp_path / "small", "static")
    small = connect(tmp_path / "small")
    assert len(small.rows(words)) == 136
    assert small.rows(words) == db.rows(words)
    rm(small, "m")
    assert len(small.rows(words)) == 0


def test_zarr_metadata_may_gain_attributes_and_is_restored_without_costing_a_vector(db):
    before, chunk = db.vectors("bert", "nouns"), db.snapshot.space("bert").chunks[3][0]
    array = (db.folder / chunk.path).parent
    zarr.open_array(array, mode="r+").attrs["note"] = "mine"
    assert set(verify(db)["status"]) == {"ok"}
    (array / "zarr.json").unlink()
    assert "without its zarr.json, which is now restored" in verify(db)["status"]
    assert np.array_equal(db.vectors("bert", "nouns"), before)
    assert zarr.open_array(array, mode="r").shape == chunk.shape


@pytest.mark.parametrize(
    ("statement", "fault"),
    [
        ("INSERT INTO sentences FROM sentences LIMIT 1", "a sentence id is used twice"),
        ("INSERT INTO tokens FROM tokens LIMIT 1", "a token id is used twice"),
        ("DELETE FROM sentences WHERE sentence_id = 3", "tokens lack their sentence"),
        ("UPDATE lexstore.meta SET next_token_id = 9", "it has ids that would be given out again"),
        ("DELETE FROM tokens WHERE token_id = 3", "it holds tokens that no corpus has"),
    ],
)
def test_verify_finds_a_catalog_that_contradicts_itself(db, statement, fault):
    with committing(db) as commit:
        commit.run(statement)
    assert set(verify(db)["status"]) - {"ok"} == {fault}


def test_a_space_is_replaced_by_one_with_fewer_vectors_only_when_told_to(db, tmp_path):
    def remake(model, words):
        with writing(db, Space("w", "type", model), replace=True) as writer:
            writer.add_words(words, {0: np.full((len(words), 1), len(model), np.float32)})

    remake("a", ["one", "two"])
    copy(db, tmp_path / "small", "w")
    small = connect(tmp_path / "small")
    remake("bb", ["two", "three", "one"])
    copy(db, small.folder, "w", replace=True)
    remake("ccc", ["one"])
    with pytest.raises(LexstoreError, match="--drop-vectors"):
        copy(db, small.folder, "w", replace=True)
    assert small.vectors("w", ["one", "three"]).tolist() == [[2], [2]]
    copy(db, small.folder, "w", replace=True, drop_vectors=True)
    assert small.vectors("w", ["one", "three"], missing="skip").tolist() == [[3]]


@pytest.mark.parametrize(
    "query",
    ["SELECT [upper(w) FOR w IN [noun]] AS word FROM nouns", "VALUES (1, 'a')", "FROM (VALUES (1), (2)) AS t(n)"],
)
def test_a_view_is_copied_and_then_equals_its_copy(db, tmp_path, caplog, query):
    ingest_view(db, "v", query)
    for _ in range(2):
        copy(db, tmp_path / "small", "static")
    assert connect(tmp_path / "small").rows("v") == db.rows("v")
    assert "keeps its own" not in caplog.text


def test_a_table_is_not_displaced_by_a_view_that_cannot_be_made(db, tmp_path, monkeypatch):
    copy(db, tmp_path / "small", "static")
    sql(db, "SELECT 1 AS mine").into(tmp_path / "small", "v")
    ingest_view(db, "v", "SELECT 2")
    monkeypatch.setattr("lexstore.ingest.upkeep.catalog_copy.view_query", lambda *_: "SELECT misprinted")
    before = files_of(tmp_path / "small")
    with pytest.raises(LexstoreError, match=r"would replace the table of that name: .*misprinted"):
        copy(db, tmp_path / "small", "static", replace=True)
    assert files_of(tmp_path / "small") == before


def test_rows_with_only_sentence_ids_are_encoded_and_copied_whole_and_hold_their_corpus(db, tmp_path, tiny_bert):
    corpus(db, "extra", "One two.\nThree.\nFour five.", tmp_path)
    sql(db, "SELECT max(sentence_id) AS good_sentence_id FROM sentences").into(db, "pairs")
    assert ingest_tokens(db, "s", model=tiny_bert, rows="pairs", key="good_sentence_id")["encoded"] == [3]
    ingest_tokens(db, "s", model=tiny_bert, corpus="extra")
    assert copy(db, tmp_path / "few", "s", rows="pairs")["copied"] == [3]
    assert copy(db, tmp_path / "one", "s", rows="FROM tokens WHERE form = 'Four'")["copied"] == [1]
    with pytest.raises(LexstoreError, match="rows of table pairs"):
        rm(db, "extra", drop_vectors=True)
