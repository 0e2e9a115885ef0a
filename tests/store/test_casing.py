import duckdb
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from lexstore.query import sql
from lexstore.query.columns import GIVEN, free_name, with_columns
from lexstore.store.casing import fold, fold_array, fold_sql


@pytest.mark.parametrize(
    ("one", "other", "same"),
    [("ΟΔΟΣ", "οδος", True), ("İnek", "inek", True), ("CAFE\u0301", "café", True), ("Maße", "Masse", False)],
)
def test_lookups_fold_case_as_python_does(db, add_words, one, other, same):
    add_words(db, "w", [other], [[1]])
    assert (fold(one) == fold(other)) == same
    assert len(db.vectors("w", [one], missing="skip")) == same
    assert sql(db, f"SELECT vector('w', '{one}') IS NOT NULL").fetchall() == [(same,)]


@given(st.lists(st.text("aAİıIΣσςΟßẞǅÉe\u0301\u0307 K") | st.text(st.characters(max_codepoint=0x19A, min_codepoint=1))))
def test_python_arrow_and_sql_fold_alike(words):
    in_sql = duckdb.execute(f"SELECT [{fold_sql('word')} FOR word IN ?::VARCHAR[]]", [words]).fetchall()[0][0]
    assert [fold(word) for word in words] == fold_array(words).to_pylist() == in_sql


def test_a_users_column_steps_aside_for_one_of_the_same_name():
    table = pa.table({"Layer": [1], "layer_1": [2], "size": [3]})
    assert with_columns(table, {"layer": [4]}).column_names == ["Layer_2", "layer_1", "size", "layer"]
    assert with_columns(table, {"size": [4], "given_size": [5]}, GIVEN).to_pylist() == [
        {"Layer": 1, "layer_1": 2, "given_size_1": 3, "size": 4, "given_size": 5}
    ]
    assert free_name("p", ["P", "p_1"]) == "p_2"
