import pytest

from lexstore.ingest import ingest_table, ingest_view
from lexstore.query.connection import connect
from lexstore.store.errors import LexstoreError

NORMS = {"word": ["owl", "owl", "elk"], "feature": ["flies", "it's big", "it's big"], "x": [1, 2, 5], "n": [10, 9, 9]}


@pytest.fixture
def store(tmp_path):
    ingest_table(tmp_path / "store.lex", "norms", NORMS)
    return tmp_path / "store.lex"


def test_a_view_follows_its_table(store):
    assert ingest_view(store, "high", "SELECT word FROM norms WHERE x > 2;").rows()[0]["columns"] == ["word"]
    ingest_table(store, "norms", {"word": ["yak"], "x": [9]}, replace=True)
    assert connect(store).sql("FROM high").fetchall() == [("yak",)]


@pytest.mark.parametrize(
    "query",
    [
        "PIVOT norms ON feature USING sum(x) GROUP BY word ORDER BY word",
        "pivot (SELECT word, n FROM norms) on n -- é\n;",
        "PIVOT norms ON upper(feature), n IN (9), x > 1 USING max(x), count(*) GROUP BY word",
        "WITH big AS (FROM norms WHERE x > 1) FROM (PIVOT big ON n + 1 USING avg(x)) WHERE word <> 'pivot'",
        "PIVOT (PIVOT norms ON feature USING sum(x)) ON word USING sum(flies)",
        "FROM (PIVOT norms ON feature GROUP BY word) JOIN (PIVOT norms ON n GROUP BY word) USING (word)",
        "FROM norms PIVOT (sum(x) FOR n IN (9, 10))",
    ],
)
def test_a_view_of_a_pivot_gives_what_the_query_does(store, query):
    expected = connect(store).sql(query)
    columns, rows = expected.columns, expected.fetchall()
    assert ingest_view(store, "wide", query).rows()[0]["columns"] == columns
    assert sorted(connect(store).sql("FROM wide").fetchall(), key=repr) == sorted(rows, key=repr)


@pytest.mark.parametrize(
    "query",
    [
        "DROP TABLE norms",
        "FROM absent",
        "FROM read_csv('x.csv')",
        "PIVOT 'x.csv' ON a",
        "PIVOT (FROM norms LIMIT 0) ON x",
    ],
)
def test_a_view_is_one_query_on_the_store(store, tmp_path, query):
    (tmp_path / "x.csv").write_text("a,b\n1,2\n")
    with pytest.raises(LexstoreError, match=r"cannot save the view|not in the store|cannot be listed"):
        ingest_view(store, "bad", query)
    assert connect(store).sql("SELECT count(*) FROM norms").fetchall() == [(3,)]
