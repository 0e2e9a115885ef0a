import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from scipy import stats

VALUES = st.sampled_from([None, float("nan"), -1.5, 0.0, 2.0, 3.0, float("inf")])


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=30)
@given(st.lists(st.tuples(st.integers(0, 2), VALUES, VALUES), min_size=1, max_size=40))
def test_each_group_gets_scipys_rho_of_its_complete_rows(db, rows):
    query = """SELECT g, spearman(a, b)
               FROM (SELECT unnest($1) AS g, unnest($2::DOUBLE[]) AS a, unnest($3::DOUBLE[]) AS b) GROUP BY g"""
    for group, rho in db.sql(query, [list(column) for column in zip(*rows, strict=True)]).fetchall():
        own = np.array([row[1:] for row in rows if row[0] == group], float)
        a, b = own[~np.isnan(own).any(1)].T
        assert rho == (pytest.approx(stats.spearmanr(a, b)[0]) if len(set(a)) > 1 and len(set(b)) > 1 else None)


def test_it_takes_any_numbers_and_no_rows_and_keeps_token_ids_traced(db):
    assert db.sql("SELECT SPEARMAN(i, -i * 1.5), spearman(i, i > 0) FROM range(2) AS t(i)").fetchall() == [
        pytest.approx((-1, 1))
    ]
    assert db.sql("SELECT spearman(position, start_char) FROM tokens WHERE false").fetchall() == [(None,)]
    firsts = "SELECT min(token_id) AS first, spearman(position, token_id) FROM tokens GROUP BY sentence_id"
    assert db.vectors("bert", firsts, key="first").shape == (141, 24)
