"""Public data sets that have no loader of their own load as published, in one command each."""

import csv
import json

from lexstore.query import connect


def ask(query):
    return connect().sql(query).fetchall()


def unquoted_rows(path):
    with path.open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file, delimiter="\t", quoting=csv.QUOTE_NONE))


def test_raw_c_has_its_word_in_both_sentences(data, cli):
    pairs = ["--sentence", "sentence1", "--sentence", "sentence2"]
    cli("ingest", "table", "rawc", data / "raw-c/raw-c.csv", *pairs, "--target", "string")
    for column in "sentence1", "sentence2":
        assert ask(
            f"""SELECT count(*), max(mean_relatedness) FROM rawc r JOIN tokens t ON t.token_id = {column}_token_id
                JOIN sentences s USING (sentence_id) WHERE lower(form) = lower(string) AND text = trim({column})"""
        ) == [(672, 4)]


def test_nordiachange_has_a_token_at_each_span_of_its_forty_files(data, cli):
    files = sorted(data.glob("nordiachange/subset1/data/*/uses.tsv"))
    cli("ingest", "table", "uses", *files, "--sentence", "context", "--span", "indexes_target_token")
    expected = []
    for file in files:
        for row in unquoted_rows(file):
            start, end = map(int, row["indexes_target_token"].split(":"))
            expected.append((f"{file.parent.name}/uses.tsv", row["context"], row["context"][start:end]))
    assert (len(files), len(expected)) == (40, 875)
    assert ask("SELECT source, context, form FROM uses JOIN tokens USING (token_id) ORDER BY uses.rowid") == expected


def test_provo_keeps_every_word_and_time(data, cli):
    file = data / "provo/provo-gpt2-small.tsv"
    cli("ingest", "table", "provo", file)
    with file.open(encoding="utf-8", newline="") as lines:
        rows = list(csv.DictReader(lines, delimiter="\t"))
    assert len(rows) == 2745
    assert ask("SELECT word, time FROM provo") == [
        (row["word"], float(row["time"]) if row["time"] else None) for row in rows
    ]


def test_blimp_gives_a_pair_of_sentences_for_each_line(data, cli):
    files = sorted(data.glob("blimp/*.jsonl"))
    sentences = ["--sentence", "sentence_good", "--sentence", "sentence_bad"]
    cli("ingest", "table", "blimp", *files, *sentences)
    records = [json.loads(line) for file in files for line in file.read_text("utf-8").splitlines()]
    assert len(records) == 2000
    assert ask(
        """SELECT good.text, bad.text FROM blimp JOIN sentences good ON good.sentence_id = sentence_good_sentence_id
           JOIN sentences bad ON bad.sentence_id = sentence_bad_sentence_id ORDER BY blimp.rowid"""
    ) == [(record["sentence_good"], record["sentence_bad"]) for record in records]
