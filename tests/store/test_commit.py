import errno
import fcntl
import os
import shutil
import stat

import duckdb
import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from lexstore.ingest import ingest_view, rm, rm_leftovers
from lexstore.query import Result, connect, ls
from lexstore.store import LexstoreError
from lexstore.store.commit import committing
from lexstore.store.indexes import ranges
from lexstore.store.locks import locked
from lexstore.store.provenance import Space
from lexstore.store.reporting import size_text
from lexstore.store.space_index import token_runs
from lexstore.store.spaces import writing
from lexstore.store.vectors import widen

ONE_ROW = Result(pa.table({"a": [1]}))


def test_a_failed_commit_changes_nothing(store):
    before = (store / "catalog.duckdb").read_bytes()
    with pytest.raises(ZeroDivisionError), committing(store) as commit:
        commit.put_table("new", ONE_ROW.table, replace=False)
        raise ZeroDivisionError
    assert (store / "catalog.duckdb").read_bytes() == before
    assert sorted(path.name for path in store.iterdir()) == ["catalog.duckdb", "locks", "segments"]


def test_reading_creates_no_store(tmp_path):
    with pytest.raises(LexstoreError, match="no store"):
        connect(tmp_path / "absent.lex")
    assert not any(tmp_path.iterdir())


def test_an_open_connection_blocks_no_commit_and_sees_it(db):
    earlier = db.sql("SELECT count(*) FROM nouns")
    ONE_ROW.into(db, "nouns", replace=True)
    assert earlier.fetchall() == [(141,)]
    assert db.sql("FROM nouns").fetchall() == [(1,)]


def test_no_name_is_overwritten_unasked(db, add_words):
    with pytest.raises(LexstoreError, match="--replace"):
        ONE_ROW.into(db, "NOUNS")
    with pytest.raises(LexstoreError, match="--replace"):
        ingest_view(db, "nouns", "SELECT 1")
    with pytest.raises(LexstoreError, match="--replace"):
        add_words(db, "static", ["a"], [[1]])
    with pytest.raises(LexstoreError, match="belongs to the catalog"):
        ONE_ROW.into(db, "Tokens", replace=True)


@pytest.mark.parametrize("name", ["../up", "a/b", 'x"; DROP TABLE nouns; --', "it's", "..", "名前", "a.b c"])
def test_a_name_is_never_sql_or_a_path(db, tmp_path, add_words, name):
    ONE_ROW.into(db, name)
    add_words(db, name, ["a"], [[1, 2]])
    assert db.rows(name).to_pylist() == [{"a": 1}]
    assert db.vectors(name, ["a"]).tolist() == [[1, 2]]
    rm(db, name, kind="table")
    rm(db, name)
    assert ls(db)["name"].tolist() == ["nouns", "nouns", "bert", "static"]
    assert [path.name for path in tmp_path.iterdir()] == ["store.lex"]


def test_a_newer_format_is_refused_and_left_alone(store):
    with duckdb.connect(store / "catalog.duckdb") as catalog:
        catalog.execute("UPDATE lexstore.meta SET format = 99")
    before = (store / "catalog.duckdb").read_bytes()
    for attempt in (lambda: connect(store), lambda: ONE_ROW.into(store, "new")):
        with pytest.raises(LexstoreError, match=r"format 99.*Upgrade"):
            attempt()
    assert (store / "catalog.duckdb").read_bytes() == before


def test_a_store_can_be_moved_and_holds_no_absolute_path(db, tmp_path, tiny_bert):
    vectors = db.vectors("bert", "nouns")
    moved = shutil.move(db.folder, tmp_path / "it's moved")
    assert np.array_equal(connect(moved).vectors("bert", "nouns"), vectors)
    for table in ("spaces", "history"):
        assert str(tiny_bert.parent.parent) not in str(connect(moved).sql(f"FROM lexstore.{table}").fetchall())


def test_a_failed_write_keeps_the_old_space_and_leaves_no_files(db):
    before, files = db.vectors("static", ["seal"]), set(db.folder.glob("segments/*"))
    with pytest.raises(KeyboardInterrupt), writing(db, Space("static", "type", "new"), replace=True) as writer:
        writer.add_words(["seal"], {0: np.ones((1, 3), np.float32)})
        raise KeyboardInterrupt
    assert np.array_equal(db.vectors("static", ["seal"]), before)
    assert set(db.folder.glob("segments/*")) == files


def test_a_wider_block_widens_its_layer_alone(tmp_path):
    with writing(tmp_path, Space("s", "token", "m", layers=(0, 1), depth=1), replace=False) as writer:
        segment = writer.new_segment()
        segment.append({0: np.float16([[1.5]]), 1: np.float16([[2]])})
        segment.append({0: np.float32([[1e6]]), 1: np.float16([[3]])})
        segment.append({0: np.float16([[4]]), 1: np.float16([[5]])})
        chunks = segment.finish().chunks
        assert [chunk.dtype for chunk in chunks] == ["float32", "float16"]
        assert [chunk.read(tmp_path).ravel().tolist() for chunk in chunks] == [[1.5, 1e6, 4], [2, 3, 5]]
        assert [chunk.thorough_fault(tmp_path) for chunk in chunks] == [None, None]


def test_widening_is_exact_for_every_finite_half():
    halves = np.arange(2**16, dtype=np.uint16).view(np.float16)
    halves = halves[np.isfinite(halves)]
    assert widen(halves, np.empty(len(halves), np.float32)).tobytes() == halves.astype(np.float32).tobytes()


@given(st.dictionaries(st.integers(1, 30), st.integers(-1, 30)))
def test_runs_give_each_token_its_row(rows):
    runs = token_runs(np.array(list(rows), np.int64), np.array(list(rows.values()), np.int64))
    starts, lengths, firsts = (column.fill_null(-1).to_numpy() for column in runs.columns)
    assert dict(zip(ranges(starts, lengths), ranges(firsts, lengths), strict=True)) == rows


def test_a_store_may_lie_under_a_question_mark(tmp_path, add_words):
    store = tmp_path / "why?" / "s.lex"
    add_words(store, "w", ["a"], [[1]])
    ONE_ROW.into(store, "t")
    assert ls(connect(store))["name"].tolist() == ["t", "w"]


def test_a_replacement_that_would_break_a_view_is_refused(db):
    ONE_ROW.into(db, "t")
    ingest_view(db, "v", "SELECT a FROM t")
    with pytest.raises(LexstoreError, match="view v depends on 't'"):
        Result(pa.table({"b": [2]})).into(db, "t", replace=True)
    Result(pa.table({"a": [3], "b": [2]})).into(db, "t", replace=True)
    assert db.sql("FROM v").fetchall() == [(3,)]


@pytest.mark.parametrize(("mode", "umask", "folder_mode"), [(0o664, 0o077, 0o775), (0o600, 0o022, 0o700)])
def test_new_files_get_the_permissions_of_the_store(store, add_words, mode, umask, folder_mode):
    (store / "catalog.duckdb").chmod(mode)
    store.chmod(folder_mode)
    before, usual = set(store.rglob("*")), os.umask(umask)
    try:
        add_words(store, "new", ["a"], [[1]])
    finally:
        os.umask(usual)
    written = set(store.rglob("*")) - before | {store / "catalog.duckdb"}
    assert {(path.is_dir(), stat.S_IMODE(path.stat().st_mode)) for path in written} == {
        (False, mode),
        (True, folder_mode),
    }


def test_files_that_cannot_be_deleted_are_not_counted_as_freed(db, monkeypatch, caplog):
    monkeypatch.setattr(shutil, "rmtree", lambda *_, **__: None)
    assert rm(db, "static")["bytes"] == rm_leftovers(db)["bytes"] == [0]
    assert "could not be deleted" in caplog.text


def test_without_flock_writers_still_take_turns_and_old_lock_files_block_nobody(store, monkeypatch):
    def unsupported(*_):
        raise OSError(errno.ENOSYS, os.strerror(errno.ENOSYS))

    monkeypatch.setattr(fcntl, "flock", unsupported)
    assert (store / "locks" / "commit").exists()
    with locked(store, "commit", wait=False) as first, locked(store, "commit", wait=False) as second:
        assert (first, second) == (True, False)
    ONE_ROW.into(store, "new")


def test_sizes_are_rounded_into_the_next_unit():
    assert [size_text(size) for size in (999, 999_400, 999_700)] == ["999 bytes", "999 kB", "1 MB"]
