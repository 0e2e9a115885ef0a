"""A store tells what made each thing in it."""

import hashlib
import json
import pickle
import zipfile

import pytest

from lexstore.ingest import copy, ingest_corpus, ingest_dataset, ingest_table, ingest_tokens, ingest_types, rm
from lexstore.query import connect, history, show, sql
from lexstore.store import LexstoreError, actions
from lexstore.store.sharing import shareable


def shown(db, name, **options):
    return [(row["property"], row["value"]) for row in show(db, name, **options).rows()]


def hashed(file):
    return f"{file.name} sha256:{hashlib.sha256(file.read_bytes()).hexdigest()}"


@pytest.fixture
def items(tmp_path):
    (tmp_path / "data").mkdir()
    file = tmp_path / "data" / "items.csv"
    file.write_text("sentence,noun\nThe seal sat.,seal\n")
    return file


def test_commands_are_recorded_with_their_options_and_files(cli, items):
    cli("ingest", "table", "items", items, "--sentence", "sentence", "--target=noun", "-s", items.parent / "s.lex")
    cli("-s", items.parent / "s.lex", "sql", f"FROM '{items}'", "--into", "again")
    cli("-s", items.parent / "s.lex", "rm", "again", "-y")
    rows = json.loads(cli("-s", items.parent / "s.lex", "history", "--format", "json").stdout)
    ingest = "lexstore ingest table items items.csv --sentence sentence --target noun"
    assert [(row["command"], row["kind"], row["name"], row["inputs"]) for row in rows] == [
        (ingest, "corpus", "items", [hashed(items)]),
        (ingest, "table", "items", [hashed(items)]),
        ("""lexstore sql "FROM 'items.csv'" --into again""", "table", "again", [hashed(items)]),
        ("lexstore rm again --yes", "table", "again", []),
    ]
    assert {row["version"] for row in rows} == {cli("--version").stdout.split()[-1]}


def test_calls_are_recorded_also_when_their_result_is_saved_later(db, items, monkeypatch):
    monkeypatch.setattr(actions, "LARGE_BYTES", 0)
    ingest_table(db, "items", str(items), text_columns=["noun"])
    result = pickle.loads(pickle.dumps(sql(db, "SELECT noun FROM items")))
    result.into(db, "later")
    assert history(db, "ITEMS")["command"].tolist() == ["ingest_table('items', 'items.csv', text_columns=['noun'])"]
    assert ("input", hashed(items)) in shown(db, "items")
    assert ("made by", "sql('SELECT noun FROM items')") in shown(db, "later")
    with pytest.raises(LexstoreError, match="Did you mean 'items'"):
        history(db, "itmes")


def test_a_file_that_changed_after_it_was_read_gets_no_hash(db, items):
    result = sql(db, f"FROM read_csv('{items.parent}/*.csv')")
    items.write_text("other\n1\n")
    result.into(db, "later")
    assert history(db, "later").rows()[0]["inputs"] == ["items.csv sha256:unknown"]


def test_show_tells_of_the_present_thing_and_history_of_all(db, tiny_bert):
    def encode(rows, **options):
        ingest_tokens(db, "s", model=tiny_bert, rows=rows, **options)

    def events(db):
        return [(key, value.partition("rows=")[2]) for key, value in shown(db, "s") if key.endswith(" by")]

    encode([1])
    encode([2], pool="max", replace=True)
    encode([3], pool="max")
    encode([3], pool="max")
    assert history(db, "s")["event"].tolist() == ["made", "made", "extended"]
    made = [("made by", "[2], pool='max', replace=True)"), ("extended by", "[3], pool='max')")]
    assert events(db) == made
    copy(db, "small", "s@all", rows=[2])
    copy(db, "small", "s@all", rows=[3])
    assert events(connect("small")) == [*made, ("copied by", "[2])"), ("copied by", "[3])")]
    assert history(connect("small"), "nouns")["event"].tolist() == ["made", "made", "copied", "copied"]


def test_a_name_that_is_used_again_does_not_inherit(db, items):
    ingest_corpus(db, "c", items)
    rm(db, "c")
    items.write_text("Other text")
    ingest_corpus(db, "c", items)
    assert [value for key, value in shown(db, "c") if key == "input"] == [hashed(items)]


def test_an_archive_in_a_data_sets_folder_is_its_input(db, items):
    with zipfile.ZipFile(items.with_name("set.zip"), "w") as archive:
        rows = "0,Al melted it.,melt,1,tr,melted\n1,It melted.,melt,1,intr,melted"
        archive.writestr("df_50_causative_alt.csv", f"Sent.id,Sent.,Lemma,Token.id,Use,Token.Form\n{rows}")
    ingest_dataset(db, "alternation", items.parent)
    assert history(db, "alternation").rows()[0]["inputs"] == [hashed(items.with_name("set.zip"))]


def test_show_gives_the_rows_of_an_averaged_space(db):
    ingest_types(db, "words", from_space="bert", rows="SELECT noun AS word, token_id FROM nouns")
    assert dict(shown(db, "words"))["rows"] == "136"


def test_a_saved_map_tells_its_targets_folds_penalty_and_scores(store, cli):
    cli("map", "bert@1", "--targets", "nouns", "--method", "ridge", "--cv", "3", "--save", "m")
    properties = dict(shown(connect(store), "m"))
    assert properties["made by"] == "lexstore map bert@1 --targets nouns --method ridge --cv 3 --save m"
    assert {"targets", "folds", "penalty", "feature_rho"} <= set(properties)


@pytest.mark.parametrize(
    ("given", "kept"),
    [
        ("tls://ann:p@ss/w0rd@scheduler:8786", "tls://scheduler:8786"),
        ("ann:secret@scheduler:8786", "scheduler:8786"),
        ("FROM 'https://ann:secret@host/a.csv?key=secret' LIMIT 1", "FROM 'https://host/a.csv' LIMIT 1"),
        ("{here}/data/items.csv", "items.csv"),
        ("data/new/out.lex", "out.lex"),
        ("FROM 'data/*.csv' WHERE a = '/' OR a = 'and/or'", "FROM '*.csv' WHERE a = '/' OR a = 'and/or'"),
        ("""FROM read_csv(["{here}/it's.csv"])""", """FROM read_csv(["it's.csv"])"""),
        ("google-bert/bert-base-uncased", "google-bert/bert-base-uncased"),
        ("random:768+bert@8", "random:768+bert@8"),
        ("tls://bob:pa ss@h:1", "tls://h:1"),
        ("bob:pw@h", "h"),
        ("-- Ann's\nFROM '{here}/data/items.csv'", "-- Ann's\nFROM 'items.csv'"),
        ("FROM t -- FROM '{here}/data/items.csv'", "FROM t -- FROM 'items.csv'"),
        ("SELECT 'é' FROM read_csv($${here}/data/items.csv$$)", "SELECT 'é' FROM read_csv($$items.csv$$)"),
        ("FROM '{here}/it''s.csv'", "FROM 'it''s.csv'"),
        *((query, query) for query in ["FROM t WHERE a = '../a'", "FROM t WHERE a LIKE 'http://%@%'"]),
        *((query, query) for query in ["FROM t WHERE a IN ('../..', 'http://host/?q=1', '/*')"]),
    ],
)
def test_addresses_lose_their_passwords_and_paths_their_folders(items, tmp_path, given, kept):
    (tmp_path / "it's.csv").touch()
    assert shareable(given.format(here=tmp_path)) == kept
