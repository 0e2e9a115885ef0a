import csv

import pandas as pd
import polars as pl
import pytest

from lexstore.ingest.text.tables import ingest_table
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
        (("Go.", "go"), {"target": "target", "position": 1}, "not the target's in row 1.*'A' and the target is 'dog'"),
        (("Go.", "x"), {"span": "target", "position": 1}, "Give one of them"),
        (("Go.", "0:2"), {"span": "target"}, "no such span in row 1"),
        (("Go.", "x"), {"target": ["target", "target"]}, "--target is given 2 times for 1 --sentence"),
        (("Die Masse fiel.", "Maße"), {"target": "target"}, "does not occur in row 2"),
        (("猫看见了小猫。", "猫"), {"target": "target"}, "more than once in row 2.*0:1, 5:6.*--span"),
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


def words_at(store, column="token_id"):
    """Each row's target, as the sentence's text has it at the token's own offsets."""
    query = f"""SELECT s.text[start_char + 1 : end_char] FROM items i JOIN tokens t ON t.token_id = i.{column}
                JOIN sentences s ON s.sentence_id = t.sentence_id ORDER BY i.rowid"""
    return [word for (word,) in ask(store, query)]


def test_targets_follow_the_stores_rule_of_case_and_stand_after_elided_articles(store, ingest):
    rows = [("İzmir güzel.", "izmir"), ("Η ΟΔΟΣ.", "οδος"), ("Sull’isola c'è l'uva.", "uva"), ("L'île dort.", "l'")]
    ingest(*rows, sentence="sentence", target="target")
    assert words_at(store) == ["İzmir", "ΟΔΟΣ", "uva", "L'"]


def test_targets_are_cut_out_of_text_without_spaces(store, ingest):
    text = "我用iPhone给妈妈打电话。"
    ingest((text, "妈妈"), (text, "iphone"), ("แมวกินปลา", "กิน"), sentence="sentence", target="target")
    assert words_at(store) == ["妈妈", "iPhone", "กิน"]
    assert ask(store, "SELECT string_agg(form, ' ' ORDER BY token_id) FROM tokens WHERE sentence_id = 1") == [
        ("我用 iPhone 给 妈妈 打电话 。",)
    ]


def test_a_position_is_checked_against_the_rows_word(store, ingest):
    header, text = ("text", "word", "zone"), "Yes, owls hoot."
    ingest((text, "Owls", 3), (text, "hoot.", 4), header=header, sentence="text", position="zone")
    assert words_at(store) == ["owls", "hoot"]
    options = {"header": header, "sentence": "text", "position": "zone", "replace": True}
    with pytest.raises(LexstoreError, match=r"position 3 is 'owls' and the row's word is 'hoot'.*--target none"):
        ingest((text, "hoot", 3), **options)
    ingest((text, "owl", 3), target="none", **options)
    assert words_at(store) == ["owls"]


def test_a_position_chooses_among_a_targets_occurrences(store, ingest):
    ingest(("Ice cream or ice cream?", "ice cream"), sentence="sentence", target="target", position=4)
    assert ask(store, "SELECT token_id FROM items") == [([4, 5],)]


def test_a_span_counts_the_characters_of_the_cell_and_may_divide_a_word(store, ingest, caplog):
    rows = [("  😀 Owls hoot.", "4:8", "owls"), ("A snowball fell.", "6:10", "ball")]
    options = {"header": ("s", "at", "w"), "sentence": "s", "span": "at", "replace": True}
    ingest(*rows, **options, target="w")
    assert words_at(store) == ["Owls", "ball"]
    assert "snow|ball" in caplog.text
    with pytest.raises(LexstoreError, match="3:7 is 'nowb' and the target is 'snow'"):
        ingest(("A snowball fell.", "3:7", "snow"), **options, target="w")
    with pytest.raises(LexstoreError, match="starts or ends in a space"):
        ingest(("Owls hoot.", "1:5", "owls"), **options)


@pytest.mark.parametrize(
    ("options", "second"),
    [({"target": "w"}, "seal"), ({"target": ["w", "v"]}, "broke"), ({"position": [2, "at"]}, "She")],
)
def test_two_sentence_columns_each_get_their_ids(store, ingest, options, second):
    row = ("The seal swam.", "She broke the seal.", "seal", "broke", 1)
    result = ingest(row, header=("One", "Two", "w", "v", "at"), sentence=["one", "two"], **options)
    assert result.rows()[0]["columns"][5:] == ["One_sentence_id", "One_token_id", "Two_sentence_id", "Two_token_id"]
    assert words_at(store, "One_token_id") + words_at(store, "Two_token_id") == ["seal", second]


def saved(tmp_path, **files):
    for folder, text in files.items():
        (tmp_path / folder).mkdir()
        (tmp_path / folder / "rows.csv").write_text(text)
    return [tmp_path / folder / "rows.csv" for folder in files]


def test_several_files_make_one_table_by_the_names_of_their_columns(store, tmp_path):
    files = saved(tmp_path, a="s,x,source\nGo.,1,web\n", b="X;S\n2,5;Run.\n", c="s,x\nGo.,NA\n")
    ingest_table(store, "items", files, sentence="s")
    assert ask(store, "SELECT s, x, given_source, source, sentence_id FROM items") == [
        ("Go.", 1, "web", "a/rows.csv", 1),
        ("Run.", 2.5, None, "b/rows.csv", 2),
        ("Go.", None, None, "c/rows.csv", 1),
    ]
    assert ask(store, "SELECT source FROM sentences") == [("a/rows.csv",), ("b/rows.csv",)]


def test_a_fault_in_one_of_several_files_is_placed_there(store, tmp_path):
    files = saved(tmp_path, a="s,w,x\nGo.,go,1\n", b="s,w,x\nRun.,run,?\nSit.,sat,?\n")
    with pytest.raises(LexstoreError, match=r"'x' holds string in b/rows\.csv and int64 in a/rows\.csv.*--na-values"):
        ingest_table(store, "items", files)
    with pytest.raises(LexstoreError, match=r"b/rows\.csv: the target does not occur in row 2"):
        ingest_table(store, "items", files, na_values="?", sentence="s", target="w")
    with pytest.raises(LexstoreError, match="given twice"):
        ingest_table(store, "items", files[:1] * 2)


def test_a_data_frame_is_a_table(store):
    frame = pd.DataFrame({"S": ["Owls hoot.", "Go.", "Elks run."], "Word": ["owls", "go", "run"], "7": [1.5, 2, None]})
    ingest_table(store, "items", frame.astype({"Word": "category"}).iloc[[2, 0, 0]], sentence="s", target="word")
    assert words_at(store) == ["run", "Owls", "Owls"]
    assert ask(store, "SELECT * EXCLUDE (sentence_id, token_id) FROM items LIMIT 1") == [("Elks run.", "run", None)]
    result = ingest_table(store, "indexed", frame[["7"]].set_axis(["a", "b", "c"]))
    assert result.rows()[0]["columns"] == ["column_1", "7"]
    ingest_table(store, "numbered", pd.DataFrame({"x": [1.5]}, index=pd.RangeIndex(5, 6, name="item")))
    assert ask(store, "SELECT item, x FROM numbered") == [(5, 1.5)]
    with pytest.raises(LexstoreError, match="DataFrame cannot be read as a table"):
        ingest_table(store, "mixed", pd.DataFrame({"x": [1, "a"]}))


def test_a_polars_frame_is_a_table(store):
    columns = {"S": ["Owls hoot.", "Elks run."], "Word": ["owls", "run"], "x": [1.5, float("nan")], "l": [["a"], []]}
    ingest_table(store, "items", pl.DataFrame(columns).cast({"Word": pl.Categorical}), sentence="s", target="word")
    assert words_at(store) == ["Owls", "run"]
    assert ask(store, "SELECT word, x, l FROM items") == [("owls", 1.5, ["a"]), ("run", None, [])]


@pytest.mark.parametrize("values", [pd.cut([1, 5], 2), pd.period_range("2020-01", periods=2, freq="M")])
def test_values_that_only_pandas_can_read_are_refused(store, values):
    with pytest.raises(LexstoreError, match=r"column 'x' .* \.astype\(str\)"):
        ingest_table(store, "t", pd.DataFrame({"x": values}))


@pytest.mark.parametrize("rows", [[{"x": 1}], [pd.DataFrame({"x": [1]})], []])
def test_a_list_of_anything_but_paths_is_refused(store, rows):
    with pytest.raises(LexstoreError, match="a list must hold the paths of files"):
        ingest_table(store, "t", rows)


def test_a_target_that_also_stands_within_a_run_of_letters_occurs_twice(ingest):
    with pytest.raises(LexstoreError, match="more than once"):
        ingest(("苹果，我喜欢吃苹果。", "苹果"), sentence="sentence", target="target")


def test_a_position_does_not_pass_for_a_part_of_the_rows_phrase(ingest):
    with pytest.raises(LexstoreError, match="--target word"):
        ingest(("I like ice cream.", "ice cream"), header=("s", "word"), sentence="s", position=4)


def test_quoting_is_switched_on_or_off_but_not_both(store, tmp_path, cli):
    (tmp_path / "t.tsv").write_text('n\ts\n1\t"No."\n')
    command = ["ingest", "table", "t", tmp_path / "t.tsv", "--store", store]
    assert "contradict" in cli(*command, "--quoting", "--no-quoting", fails=True).output
    cli(*command, "--no-quoting")
    assert ask(store, "SELECT s FROM t") == [('"No."',)]
