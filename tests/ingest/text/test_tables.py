import csv

import pytest

from lexstore.ingest.text.tables import ingest_table, ingest_view
from lexstore.query.connection import connect
from lexstore.store.errors import LexstoreError


@pytest.fixture
def store(tmp_path):
    return tmp_path / "store.lex"


@pytest.fixture
def ingest(store, tmp_path):
    def ingest(*rows, header=("Sentence", "Target"), name="items", **options):
        with (tmp_path / "items.csv").open("w", newline="", encoding="utf-8") as file:
            csv.writer(file).writerows([header, *rows])
        return ingest_table(store, name, tmp_path / "items.csv", **options)

    return ingest


def ask(store, query):
    with connect(store) as db:
        return db.sql(query).fetchall()


def chosen(store):
    return ask(store, "SELECT form, t.position FROM items JOIN tokens t USING (token_id) ORDER BY items.rowid")


def test_a_table_lands_under_any_name_with_its_types(store, ingest):
    result = ingest(("null", "1.5"), ("007", "na"), header=("Word", 'a"b'), name='my "norms"; --')
    assert result.rows() == [{"table": 'my "norms"; --', "rows": 2, "columns": ["word", 'a"b']}]
    assert ask(store, 'FROM "my ""norms""; --"') == [("null", 1.5), ("007", None)]


def test_a_target_is_a_whole_word_in_exact_case_before_any(store, ingest):
    ingest(
        ("Start the art class.", "art"),
        ("Rose picked a rose.", "rose"),
        ("Water fell.", "water"),
        ("The dog's cafe\u0301.", "café"),
        ("Room 007, please.", "007"),
        sentence="sentence",
        target=" TARGET",
    )
    assert chosen(store) == [("art", 3), ("rose", 4), ("Water", 1), ("cafe\u0301", 4), ("007", 2)]


def test_a_phrase_gives_a_list(store, ingest):
    ingest(("I like ice cream.", "ice cream"), ("Ice melts.", "ice"), sentence="sentence", target="target")
    forms = "SELECT list(form ORDER BY position) FROM tokens t WHERE t.token_id IN items.token_id"
    assert ask(store, f"SELECT ({forms}) FROM items ORDER BY sentence_id") == [
        (["ice", "cream"],),
        (["Ice"],),
    ]


def test_equal_sentences_are_one_sentence_of_a_corpus_with_the_tables_name(store, ingest):
    ingest(
        ("Dogs bark.", "dogs"),
        ("Cats purr.", "purr"),
        ("Dogs bark.", "bark"),
        sentence="sentence",
        target="target",
    )
    assert ask(store, "SELECT corpus, source, text FROM sentences") == [
        ("items", "items.csv", "Dogs bark."),
        ("items", "items.csv", "Cats purr."),
    ]
    assert chosen(store) == [("Dogs", 1), ("purr", 2), ("bark", 2)]


@pytest.mark.parametrize(("position", "forms"), [(3, ["seal", "ran"]), ("3", ["seal", "ran"]), ("AT", [",", "A"])])
def test_a_position_is_a_number_or_a_column(store, ingest, position, forms):
    ingest(("Well, seal it.", "2.0"), ("A seal ran.", "1"), header=("s", "at"), sentence="s", position=position)
    assert [form for form, _ in chosen(store)] == forms


@pytest.mark.parametrize(
    ("row", "options", "message"),
    [
        (
            ("The seal broke the seal.", "seal"),
            {"target": "target"},
            "more than once in row 2.*2, 5.*--position",
        ),
        (("Start now.", "art"), {"target": "target"}, "does not occur in row 2.*'art'"),
        (("Start now.", ""), {"target": "target"}, "does not occur in row 2"),
        (("", "art"), {}, "no sentence in row 2"),
        (("Go.", "x"), {"position": 3}, "position in row 2.*3 is not 1 to 2"),
        (("Go.", "x"), {"position": 0}, "rows 1, 2.*count from 1"),
        (("Go.", "x"), {"target": "targt"}, "Did you mean 'Target'"),
        (("Go.", "x"), {"target": "target", "position": 1}, "Give one of them"),
        (("a" * 10_001, "x"), {}, "row 2: a word of 10,001 characters"),
    ],
)
def test_a_row_that_names_no_single_word_is_refused_and_nothing_lands(store, ingest, row, options, message):
    with pytest.raises(LexstoreError, match=message):
        ingest(("A dog barked.", "dog"), row, sentence="sentence", **options)
    assert not store.exists()


def test_a_files_own_ids_are_kept_aside(store, ingest):
    ingest(("Dogs bark.", 70, 80), header=("s", "sentence_id", "Token_ID"), sentence="s")
    assert ask(store, "FROM items SELECT * EXCLUDE (s)") == [(70, 80, 1)]
    assert ask(store, "SELECT given_sentence_id, given_token_id FROM items") == [(70, 80)]


def test_replacing_needs_leave_and_keeps_the_ids_of_unchanged_sentences(store, ingest):
    options = {"sentence": "sentence", "target": "target"}
    ingest(("Cats purr.", "cats"), ("Dogs bark.", "dogs"), **options)
    before = ask(store, "SELECT token_id FROM items WHERE target = 'dogs'")
    with pytest.raises(LexstoreError, match="--replace"):
        ingest(("Dogs bark.", "dogs"), **options)
    ingest(("Owls hoot.", "owls"), ("Dogs bark.", "dogs"), **options, replace=True)
    assert ask(store, "SELECT token_id FROM items WHERE target = 'dogs'") == before
    assert chosen(store) == [("Owls", 1), ("Dogs", 1)]


def test_a_view_follows_its_table(store, ingest):
    ingest(("dog", 1), ("cat", 5), header=("word", "x"))
    assert ingest_view(store, "high", "SELECT word FROM items WHERE x > 2;").rows()[0]["columns"] == ["word"]
    ingest(("owl", 9), header=("word", "x"), replace=True)
    assert ask(store, "FROM high") == [("owl",)]


@pytest.mark.parametrize("query", ["DROP TABLE items", "FROM absent", "FROM read_csv('{file}')"])
def test_a_view_is_one_query_on_the_store(store, ingest, tmp_path, query):
    ingest(("dog", 1), header=("word", "x"))
    with pytest.raises(LexstoreError, match=r"one query|cannot save the view"):
        ingest_view(store, "bad", query.format(file=tmp_path / "items.csv"))
    assert ask(store, "FROM items") == [("dog", 1)]
