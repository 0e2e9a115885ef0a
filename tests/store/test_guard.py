"""No query writes, and a store from someone else is data."""

import duckdb
import pyarrow as pa
import pytest

from lexstore.ingest import copy, ingest_view, rm, verify
from lexstore.query import Result, connect, get, ls, show, sql
from lexstore.store import LexstoreError

PROFILE = "enable_profiling(format = 'json', save_location = 'out.json')"


def edit(store, statement):
    with duckdb.connect(store / "catalog.duckdb") as catalog:
        catalog.execute(statement)


@pytest.mark.parametrize(
    "text",
    [
        "DROP TABLE nouns",
        "DELETE FROM nouns",
        "WITH x AS (DELETE FROM nouns RETURNING *) FROM x",
        "COPY nouns TO 'store.lex/catalog.duckdb'",
        "COPY (PIVOT nouns ON size) TO 'out.csv'",
        "WITH x AS (COPY nouns TO 'out.csv') SELECT 1",
        "WITH x AS (COPY nouns TO 'out.csv') PIVOT nouns ON size",
        "PIVOT nouns ON size IN (WITH x AS (COPY nouns TO 'out.csv') SELECT 1)",
        "PIVOT nouns ON size USING max((WITH x AS (COPY nouns TO 'out.csv') SELECT 1)) GROUP BY alive",
        "SELECT 1; COPY nouns TO 'out.csv'",
        "SELECT 1); COPY nouns TO 'out.csv'; FROM (SELECT 1",
        "ATTACH 'other.db'",
        "EXPORT DATABASE 'out'",
        "SET threads = 1",
        f"FROM\u00a0{PROFILE}",
        f"SELECT (SELECT count(*) FROM {PROFILE})",
        "FROM enable_logging /* quietly */ (storage = 'file', storage_path = 'out')",
        """FROM system.main."ENABLE_LOGGING"(storage = 'file', storage_path = 'out')""",
        "FROM query('FROM enable_' || 'logging(storage = ''file'', storage_path = ''out'')')",
        " ; ",
    ],
)
def test_no_sql_text_writes_anything(store, tmp_path, text):
    def files():
        return {path: path.is_file() and path.read_bytes() for path in tmp_path.rglob("*")}

    before = files()
    for attempt in (sql, lambda db, text: get(db, "bert", text), lambda db, text: ingest_view(db, "v", text)):
        with pytest.raises(LexstoreError, match=r"one query|only table functions|syntax error"):
            attempt(connect(store), text)
    assert files() == before


def test_settings_are_locked_behind_the_guard(db):
    with pytest.raises(duckdb.Error, match="locked"):
        db.snapshot.run(f"FROM {PROFILE}")


@pytest.mark.parametrize(
    "query",
    [
        "PIVOT nouns ON size",
        "pivot nouns on size, alive > 2 using count(*) as n, max(noun) group by pleasant order by 1 limit 3",
        "PIVOT nouns JOIN tokens USING (token_id) ON size USING count(*) GROUP BY corpus",
        "PIVOT nouns AS n JOIN tokens AS t ON n.token_id = t.token_id ON size USING count(*) GROUP BY corpus",
        "WITH é AS (SELECT size, alive FROM nouns) FROM (PIVOT é ON size) JOIN (PIVOT é ON size + 9) USING (alive)",
        "FROM (PIVOT (SELECT size, alive FROM nouns) ON size) AS a PIVOT (count(*) FOR alive IN (1, 5))",
        "UNPIVOT (SELECT noun, size, alive FROM nouns) ON size, alive",
        "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 3) FROM n; -- three; rows",
        "SUMMARIZE SELECT size FROM nouns",
        "DESCRIBE nouns",
        "FROM histogram(nouns, size)",
        "FROM pragma_show('nouns')",
        "FROM duckdb_indexes()",
        "SELECT ';' FROM range(2), unnest([1]);;",
        "SELECT " + " + ".join(["size"] * 400) + " AS total FROM nouns",
    ],
    ids=lambda query: query[:40],
)
def test_queries_that_only_read_give_what_duckdb_gives(sample_store, query):
    with duckdb.connect(sample_store / "catalog.duckdb", read_only=True) as catalog:
        expected = catalog.execute(query).fetchall()
    assert sorted(connect(sample_store).sql(query).fetchall(), key=str) == sorted(expected, key=str)


def test_a_syntax_error_is_called_one(db):
    with pytest.raises(LexstoreError, match='syntax error at or near "nouns"'):
        sql(db, "SELECT 1 FORM nouns")


def test_sql_reads_outside_files_but_a_view_may_not(db, tmp_path):
    (tmp_path / "outside.csv").write_text("a\n1\n")
    assert db.sql("FROM 'outside.csv'").fetchall() == [(1,)]
    for query in ("FROM 'outside.csv'", "FROM read_csv('outside.csv')", "SELECT vector('bert', 1)"):
        with pytest.raises(LexstoreError, match="--into"):
            ingest_view(db, "v", query)
    Result(pa.table({"a": [2]})).into(db, "outside.csv")
    ingest_view(db, "v", 'FROM main.nouns, "outside.csv" SELECT max(a)')
    assert db.sql("FROM v").fetchall() == [(2,)]


def test_a_view_that_is_named_to_a_function_is_judged_too(store, tmp_path, cli):
    (tmp_path / "private.csv").write_text("word\ncanary\n")
    edit(store, "CREATE VIEW below AS FROM 'private.csv'; CREATE VIEW above AS FROM query_table('below')")
    with pytest.raises(LexstoreError, match="does not run the view 'below'"):
        connect(store).rows("above")
    advice = cli("verify", fails=True).output
    assert "ingest view --replace" in advice
    assert "damaged space" not in advice


def test_sql_does_not_see_python_variables(db):
    # DuckDB looks in the frame that calls it, so that is where the variable must be.
    secret = pa.table({"a": [1]})  # noqa: F841
    assert duckdb.sql("FROM secret").fetchall() == [(1,)]
    with pytest.raises(duckdb.CatalogException):
        db.snapshot.duck.sql("FROM secret").fetchall()


@pytest.mark.parametrize(
    "query",
    [
        "SELECT content AS word FROM read_text('private.csv')",
        "FROM 'private.csv'",
        "FROM private.csv",
        """SELECT (WITH "private.csv" AS (SELECT 1) FROM "private.csv") AS one, word FROM "private.csv" """,
        "FROM query_table('private' || '.csv')",
        "FROM query_table('private.csv')",
        "FROM query_table(['private.csv'])",
        "FROM histogram(private.csv, word)",
        "FROM histogram(col_name := word, source := 'private.csv')",
    ],
)
def test_a_received_view_reads_nothing_outside_the_store(store, tmp_path, query):
    (tmp_path / "private.csv").write_text("word\ncanary\n")
    edit(store, f'CREATE VIEW "norms AS x" AS {query}; CREATE VIEW above AS FROM "norms AS x"')
    db = connect(store)
    for rows in ("norms AS x", "above", "FROM store.main.ABOVE", "FROM query_table('ab' || 'ove')"):
        with pytest.raises(LexstoreError, match="does not run the view 'norms AS x'"):
            db.rows(rows)
    assert "fault" in show(db, "above")["property"]
    assert {row["name"] for row in verify(db).rows() if row["status"] != "ok"} == {"above", "norms AS x"}
    copy(db, tmp_path / "copy.lex", "static")
    assert "view" not in ls(connect(tmp_path / "copy.lex"))["kind"]
    rm(db, "norms AS x")
    rm(db, "above")
    assert set(verify(db)["status"]) == {"ok"}


@pytest.mark.parametrize(
    ("statement", "culprit"),
    [
        ("CREATE MACRO nfc_normalize(x) AS 'seal'", "macro 'nfc_normalize'"),
        ("CREATE MACRO duckdb_functions() AS TABLE SELECT '' AS function_name, '' AS database_name", "macro"),
        (
            f"""CREATE TABLE m AS FROM lexstore.meta; DROP TABLE lexstore.meta;
                CREATE VIEW lexstore.meta AS FROM main.m WHERE (SELECT count(*) FROM {PROFILE}) >= 0""",
            "view 'meta'",
        ),
        ("ALTER TABLE tokens RENAME TO t; CREATE VIEW Tokens AS FROM t", "view 'Tokens'"),
    ],
)
def test_a_catalog_with_code_in_it_is_not_opened(store, tmp_path, statement, culprit):
    connect(store).close()
    edit(store, statement)
    (tmp_path / "out.json").write_text("my results")
    for attempt in (connect, verify, lambda store: Result(pa.table({"a": [1]})).into(store, "new")):
        with pytest.raises(LexstoreError, match=culprit):
            attempt(store)
    assert (tmp_path / "out.json").read_text() == "my results"


def test_a_catalog_cannot_point_at_files_outside_the_store(store, tmp_path):
    (tmp_path / "mine").mkdir()
    edit(store, "UPDATE lexstore.chunks SET segment = '../../mine'")
    with pytest.raises(LexstoreError, match="where lexstore puts none"):
        connect(store).vectors("static", ["seal"])
    for space in ("static", "bert"):
        rm(store, space)
    assert (tmp_path / "mine").is_dir()
