import random
from itertools import groupby

import pyarrow as pa
import pytest

from lexstore.ingest import ingest_corpus, ingest_table
from lexstore.query.connection import connect
from lexstore.store.commit import committing
from lexstore.store.corpora import changed_contexts, corpus_outline
from lexstore.store.errors import LexstoreError

STORY = ["Mr.", "Lee", "ran,", "and", "fell.", '"Why?"', "he", "asked.", "It", "hurt"]


@pytest.fixture
def store(tmp_path):
    return tmp_path / "store.lex"


def rows(store, sql):
    with connect(store) as db:
        return db.sql(sql).fetchall()


def documents(store):
    found = rows(store, "SELECT source, document, text FROM sentences ORDER BY source, sentence_number")
    return [(name, [text for *_, text in run]) for (_, name), run in groupby(found, lambda row: row[:2])]


def pointed_at(store):
    return rows(store, "SELECT form, tokens.document FROM t JOIN tokens USING (token_id, sentence_id) ORDER BY t.rowid")


def test_each_cell_is_a_token_and_sentences_end_as_in_running_text(store):
    ingest_table(store, "t", {"w": [*STORY, "so", "much."], "d": [1] * 10 + [2, 2]}, word="w", document="d")
    assert documents(store) == [("1", ["Mr. Lee ran, and fell.", '"Why?" he asked.', "It hurt"]), ("2", ["so much."])]
    assert pointed_at(store) == [(word, "1") for word in STORY] + [("so", "2"), ("much.", "2")]
    spelt = "SELECT bool_and(text[start_char + 1:end_char] = form) FROM tokens JOIN sentences USING (sentence_id)"
    assert rows(store, spelt) == [(True,)]


def test_each_file_is_a_document_and_cells_stay_as_written(store, tmp_path):
    (tmp_path / "a.csv").write_text("w,rt\nIn,1.5\n1990,2\nNA,3\n")
    (tmp_path / "b.csv").write_text("w,rt\nNone,1\n007,2\n")
    ingest_table(store, "t", [tmp_path / "a.csv", tmp_path / "b.csv"], word="w")
    assert documents(store) == [("a.csv", ["In 1990 NA"]), ("b.csv", ["None 007"])]


def test_equal_sentences_stay_distinct(store):
    ingest_table(store, "t", {"w": ["The", "dog", "ran.", "The", "dog", "ran.", "The", "dog", "ran."]}, word="w")
    assert rows(store, "SELECT count(DISTINCT sentence_id), count(DISTINCT token_id) FROM t") == [(3, 9)]


def readings(key):
    """Three readers' rows for two texts, sorted by `key`."""
    texts = {"a": STORY, "b": ["We", "all", "sat", "down.", "It", "was", "late."]}
    each = [
        {"reader": reader, "d": name, "n": n, "w": word}
        for reader in "xyz"
        for name, words in texts.items()
        for n, word in enumerate(words)
    ]
    return sorted(each, key=lambda row: [row[name] for name in key])


@pytest.mark.parametrize("key", [("reader", "d", "n"), ("d", "reader", "n"), ("d", "n", "reader")])
@pytest.mark.parametrize("lacking", [None, 0, 2, 12, 20])
def test_rows_for_each_reader_need_a_position(store, key, lacking):
    given = [row for number, row in enumerate(readings(key)) if number != lacking]
    with pytest.raises(LexstoreError, match="add --position"):
        ingest_table(store, "t", pa.Table.from_pylist(given), word="w", document="d")


def files_of(folder, **texts):
    for name, words in texts.items():
        (folder / name).write_text("d\tn\tw\n" + "".join(f"a\t{n}\t{word}\n" for n, word in enumerate(words)))
    return [folder / name for name in texts]


@pytest.mark.parametrize("document", [None, "d"])
def test_a_file_for_each_reader_needs_a_position_and_is_then_one_text(store, tmp_path, document):
    files = files_of(tmp_path, x=STORY, y=STORY[:-1], z=STORY)
    with pytest.raises(LexstoreError, match="add --position"):
        ingest_table(store, "t", files, word="w", document=document)
    ingest_table(store, "t", files, word="w", document=document, position="n")
    assert rows(store, "SELECT count(*), count(DISTINCT token_id) FROM t") == [(29, 10)]


def test_a_file_for_each_text_with_positions_needs_the_source_as_document(store, tmp_path):
    files = files_of(tmp_path, x=["We", "sat."], y=["Go."])
    with pytest.raises(LexstoreError, match="--document source"):
        ingest_table(store, "t", files, word="w", position="n")
    ingest_table(store, "t", files, word="w", position="n", document="source")
    assert documents(store) == [("x", ["We sat."]), ("y", ["Go."])]


@pytest.mark.parametrize("key", [("d", "reader", "n"), ("d", "n", "reader")])
def test_sentences_for_each_reader_are_no_running_text(store, key):
    table = pa.Table.from_pylist(readings(key))
    with pytest.raises(LexstoreError, match=r"leave out --document.*--all-rows"):
        ingest_table(store, "t", table, sentence="w", document="d")
    ingest_table(store, "t", table, sentence="w", document="d", all_rows=True)
    assert rows(store, "SELECT count(*) FROM sentences") == [(51,)]


def test_documents_are_named_as_written(store, tmp_path):
    (tmp_path / "a.csv").write_text("w,Part\nGo.,1.1\nStop.,1.10\n")
    ingest_table(store, "t", tmp_path / "a.csv", word="w", document="part")
    assert documents(store) == [("1.1", ["Go."]), ("1.10", ["Stop."])]
    (tmp_path / "a.csv").write_text("w,Part\nGo.,9\nStop.,10\n")
    ingest_table(store, "t", tmp_path / "a.csv", word="w", document="part", replace=True)
    assert rows(store, "SELECT part FROM t ORDER BY part") == [(9,), (10,)]


@pytest.mark.parametrize("seed", range(3))
def test_rows_at_one_position_share_a_token_in_any_order(store, seed):
    given = readings(["reader"])[4:]  # one reader skipped some words
    random.Random(seed).shuffle(given)
    ingest_table(store, "t", pa.Table.from_pylist(given), word="w", document="d", position="n")
    assert dict(documents(store))["b"] == ["We all sat down.", "It was late."]
    assert pointed_at(store) == [(row["w"], row["d"]) for row in given]
    assert rows(store, "SELECT count(*) FROM tokens") == [(17,)]


@pytest.mark.parametrize(
    ("positions", "after_gap"),
    [([1, 2, 4, 1], 4), ([3, 4, 5, 1], 3), ([1, 2, 3, 3], 3), ([0, 1, 2, 1], 1), ([1, 2, 3, 1], 0), ([1, 2, 3, 4], 0)],
)
def test_skipped_positions_are_reported(store, caplog, positions, after_gap):
    ingest_table(
        store, "t", {"w": list("abcd"), "d": list("xxxy"), "n": positions}, word="w", document="d", position="n"
    )
    assert f"in 1 places, first before word {after_gap}" in caplog.text if after_gap else "skipped" not in caplog.text


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"word": "gap"}, "row 2 .*no word"),
        ({"word": "w", "document": "gap"}, "row 2 .*no document"),
        ({"word": "w", "document": "n"}, "row 3 .*goes on here"),
        ({"sentence": "w", "document": "n"}, "row 3 .*goes on here"),
        ({"word": "w", "position": "n"}, "row 3 .*'c' here, and 'a'"),
        ({"word": "w", "position": "w"}, "must be a whole number"),
        ({"word": "w", "sentence": "w"}, "Leave out --sentence"),
        ({"word": "rows"}, "row 2 .*line break.*--no-quoting"),
        ({"document": "n"}, "Add --word"),
    ],
)
def test_faults_are_named(store, options, message):
    table = {"w": ["a", "b", "c"], "gap": ["a", None, "c"], "n": [1, 2, 1], "rows": ["a", "b\nc", "d"]}
    with pytest.raises(LexstoreError, match=message):
        ingest_table(store, "t", table, **options)


def test_sentences_with_documents_are_running_text(store):
    table = {"s": ["Go on.", "Go on.", "No.", "Go on.", "Go on."], "d": list("aaaab"), "n": [1, 2, 1, 1, 1]}
    ingest_table(store, "t", table, sentence="s", document="d")
    assert documents(store) == [("a", ["Go on.", "Go on.", "No.", "Go on."]), ("b", ["Go on."])]
    ingest_table(store, "t", table, sentence="s", document="d", position="n", replace=True)
    assert documents(store) == [("a", ["Go on.", "No.", "Go on."]), ("b", ["Go on."])]
    assert pointed_at(store) == [("Go", "a"), ("on", "a"), ("No", "a"), ("Go", "a"), ("Go", "b")]


def treebank(path, texts):
    """Each letter of a text is a sentence."""
    word = "1\t{}" + "\t_" * 8 + "\n\n"
    path.write_text("".join(f"# newdoc id = {name}\n" + "".join(map(word.format, text)) for name, text in texts))
    return path


def test_a_repeated_id_starts_another_document(store, tmp_path):
    ingest_corpus(store, "c", treebank(tmp_path / "c.conllu", [("x", "a"), ("x", "b")]))
    assert documents(store) == [("x", ["a"]), ("x#2", ["b"])]


def test_drawn_sentences_are_no_neighbours(store, tmp_path):
    (tmp_path / "c.txt").write_text("The dog ran far away. The cat sat on it. The dog sat down there.\n")
    ingest_table(store, "t", {"word": ["dog"]})
    ingest_corpus(store, "c", tmp_path / "c.txt", words="t")
    assert [len(texts) for _, texts in documents(store)] == [1, 1]


def test_a_file_given_twice_is_refused(store, tmp_path):
    with pytest.raises(LexstoreError, match="given twice"):
        ingest_corpus(store, "c", [treebank(tmp_path / "c.conllu", [("x", "a")])] * 2)


@pytest.mark.parametrize(
    ("texts", "changed"),
    [
        ([("z", "de"), ("renamed", "abc")], ""),
        ([("x", "abnc"), ("y", "de")], "abc"),
        ([("x", "abdc"), ("y", "de")], "abc"),
        ([("w", "e"), ("x", "abc"), ("y", "de")], ""),
        ([("x", "ac"), ("y", "de")], "ac"),
        ([("x", "abc"), ("y", "ed")], "de"),
        ([("x", "abcde")], "abcde"),
    ],
)
def test_a_replacement_keeps_the_order_and_tells_which_contexts_changed(store, tmp_path, texts, changed):
    ingest_corpus(store, "c", treebank(tmp_path / "c.conllu", [("x", "abc"), ("y", "de")]))
    with committing(store) as commit:
        old = corpus_outline(commit, "c")
    ingest_corpus(store, "c", treebank(tmp_path / "c.conllu", texts), replace=True)
    assert documents(store) == [(name, list(text)) for name, text in texts]
    with committing(store) as commit:
        assert "".join("abcde"[token - 1] for token in changed_contexts(commit, "c", old)) == changed


def test_provo_loads_in_one_command(store, data):
    ingest_table(store, "t", data / "provo" / "provo-gpt2-small.tsv", word="word", document="text_id")
    same = "SELECT count(*), count(DISTINCT document) FROM t JOIN tokens USING (token_id)"
    assert rows(store, f"{same} WHERE word = form AND document = text_id::VARCHAR") == [(2745, 55)]
