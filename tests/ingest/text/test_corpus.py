import gzip
from hashlib import sha256

import pytest

from lexstore.ingest import ingest_corpus
from lexstore.query import connect
from lexstore.store import LexstoreError

TEXT = "The café's closed.\n\n  Well, it rained.  \n"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_plain_text_is_cut_into_words_that_point_into_their_sentence(tmp_path, encoding):
    (tmp_path / "a.txt").write_text(TEXT, encoding, newline="\r\n")
    ingest_corpus(None, "c", "a.txt", encoding="cp1252" if encoding == "cp1252" else None)
    rows = connect().sql(
        """SELECT sentence_number, form, text[start_char + 1 : end_char]
           FROM tokens JOIN sentences USING (sentence_id) ORDER BY token_id"""
    )
    words = [(1, "The café 's closed ."), (2, "Well , it rained .")]
    assert rows.fetchall() == [(number, word, word) for number, text in words for word in text.split()]


def test_heads_are_token_ids_across_files(tmp_path):
    (tmp_path / "a.conllu").write_text("1\tDogs\t_\t_\t_\t_\t2\tnsubj\t_\t_\n2\tbark\t_\t_\t_\t_\t0\troot\t_\t_\n")
    (tmp_path / "b.conllu").write_text((tmp_path / "a.conllu").read_text())
    ingest_corpus(None, "c", ["a.conllu", "b.conllu"])
    assert connect().sql("SELECT token_id, head_id FROM tokens").fetchall() == [(1, 2), (2, None), (3, 4), (4, None)]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (lambda: b"fine\n" + b"word " * 300_000, "line 2: a sentence of"),
        (lambda: gzip.compress(b"a b\n" * 2**22) * 20, "200 times its size"),
        (lambda: b"\n \n", "no sentences"),
    ],
)
def test_input_past_a_limit_is_refused_and_makes_no_store(tmp_path, content, message):
    (tmp_path / "a.txt").write_bytes(content())
    with pytest.raises(LexstoreError, match=message):
        ingest_corpus(None, "c", "a.txt")
    assert not (tmp_path / "store.lex" / "catalog.duckdb").exists()


def test_a_draw_finds_words_after_elided_articles_and_in_any_case_of_greek(tmp_path):
    (tmp_path / "a.txt").write_text("L’île dort.\nIl pleut.\nΗ ΟΔΟΣ.\n", "utf-16-le")
    ingest_corpus(None, "c", "a.txt", words=["île", "οδος"], encoding="utf-16-le")
    assert connect().sql("SELECT text FROM sentences").fetchall() == [("L’île dort.",), ("Η ΟΔΟΣ.",)]


def test_the_history_has_the_files_and_options_of_what_was_read(tmp_path, cli):
    files = {"t.csv": "word;x\nowl;1\n", "c.txt": "big owls hunt small mice\n" * 9, "v.vec": "owl 1 2\n"}
    for name, text in files.items():
        (tmp_path / name).write_text(text, newline="")
    commands = [
        "ingest table t t.csv --decimal ,",
        "ingest corpus drawn c.txt --words SELECT('owls') --seed 3",
        "ingest vectors imported v.vec --encoding ascii",
        "ingest train trained c.txt --method ppmi --dim 2 --min-count 1 --subsample 0",
    ]
    for words in map(str.split, commands):
        cli(*words)
        shown = cli("show", words[2], "--format", "tsv").stdout
        assert " ".join(words[-2:]) in shown
        assert f"{words[3]} sha256:{sha256(files[words[3]].encode()).hexdigest()}" in shown


def test_files_of_different_kinds_make_one_corpus(tmp_path):
    (tmp_path / "a.txt").write_text("Owls hoot.\n")
    (tmp_path / "b.iob").write_text("-DOCSTART- O\n\nLima B-LOC\n")
    ingest_corpus(None, "c", ["a.txt", "b.iob"])
    query = "SELECT source, t.document, form, misc FROM tokens t JOIN sentences USING (sentence_id) WHERE position = 1"
    assert sorted(connect().sql(query).fetchall()) == [
        ("a.txt", "a.txt", "Owls", None),
        ("b.iob", "b.iob#1", "Lima", "NER=B-LOC"),
    ]
