import csv
import json

import numpy as np
import openpyxl
import pyarrow as pa
import pyarrow.parquet
import pytest

from lexstore.ingest import ingest_table, ingest_vectors
from lexstore.query import Result, get, sql
from lexstore.store import LexstoreError

WORDS = ["null", "NA", "nan", "TRUE", "no", "007", '"', "=1+1", "<b>", "a,b", "http://x.y"]


@pytest.mark.parametrize("suffix", [".csv", ".tsv", ".xlsx", ".parquet"])
def test_words_stay_words_out_and_in(db, tmp_path, suffix):
    table = pa.table({"word": WORDS, "rating": np.linspace(0, 1, len(WORDS)) / 3})
    Result(table).write(tmp_path / f"out{suffix}")
    ingest_table(db, "back", tmp_path / f"out{suffix}")
    assert db.rows("back")["word"].to_pylist() == WORDS
    assert db.rows("back")["rating"].to_pylist() == pytest.approx(table["rating"].to_pylist(), rel=1e-15)


def test_text_is_no_formula_and_no_markup(tmp_path):
    result = Result(pa.table({"=A1": WORDS}))
    result.write(tmp_path / "out.xlsx")
    assert {cell.data_type for (cell,) in openpyxl.load_workbook(tmp_path / "out.xlsx").active} == {"s"}
    assert "<b>" not in result._repr_html_()
    assert "\x1b" not in repr(Result(pa.table({"a": ["\x1b[2J"]})))


def test_json_has_numbers_in_full_and_null_for_the_undefined(db, tmp_path):
    sql(db, "SELECT 1 / 3 a, 'nan'::DOUBLE b, 1.50 c, sum(2) d, [1.0::FLOAT] e, DATE '2020-01-02' f").write("out.json")
    assert json.loads((tmp_path / "out.json").read_text()) == [
        {"a": 1 / 3, "b": None, "c": 1.5, "d": 2, "e": [1.0], "f": "2020-01-02"}
    ]


def test_get_writes_each_format(db, tmp_path):
    result = get(db, "static", "SELECT noun AS word, size FROM nouns ORDER BY noun DESC LIMIT 5")
    vectors = result["vector"]
    assert result.columns == ["word", "size", "vector"]
    for suffix in (".npy", ".parquet", ".csv", ".vec", ".bin"):
        result.write(tmp_path / f"out{suffix}")
    assert np.array_equal(np.load("out.npy"), vectors)
    assert np.array_equal(pyarrow.parquet.read_table("out.parquet")["vector"].to_pylist(), vectors)
    with (tmp_path / "out.csv").open() as file:
        assert np.array_equal([json.loads(row["vector"]) for row in csv.DictReader(file)], vectors)
    for suffix in ("vec", "bin"):
        ingest_vectors(db, suffix, f"out.{suffix}")
        assert np.array_equal(db.vectors(suffix, result), vectors)


def test_hdf5_comes_back_as_the_same_token_space(db):
    get(db, "bert@all", "FROM tokens ORDER BY form").write("out.h5")
    ingest_vectors(db, "back", "out.h5", corpus="nouns")
    assert np.array_equal(get(db, "back@all", "tokens").array, get(db, "bert@all", "tokens").array)


def test_a_failed_write_spares_the_earlier_file(db, tmp_path):
    (tmp_path / "out.vec").write_text("earlier")
    with pytest.raises(LexstoreError, match="one layer"):
        get(db, "bert@all", [1]).write("out.vec")
    assert (tmp_path / "out.vec").read_text() == "earlier"
    assert sorted(path.name for path in tmp_path.iterdir()) == ["out.vec", "store.lex"]


def test_a_carriage_return_stays_inside_its_cell(db, tmp_path):
    sql(db, "SELECT 'a' || chr(13) || 'b' AS t, 1 AS n").write("out.csv")
    assert (tmp_path / "out.csv").read_bytes() == b't,n\n"a\rb",1\n'


def test_an_interval_goes_into_parquet_as_it_does_into_csv(db):
    sql(db, "SELECT INTERVAL 2 DAY AS d").write("out.parquet")
    assert sql(db, "FROM 'out.parquet'").fetchall() == [("[0, 2, 0]",)]
