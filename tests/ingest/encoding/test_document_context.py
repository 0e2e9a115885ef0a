"""Spaces whose model read whole documents: how they are planned, and that nothing in them goes stale."""

from pathlib import Path

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from lexstore.analysis import contrast, decode, fit_map
from lexstore.ingest import copy, encode, ingest_corpus, ingest_table, ingest_tokens, ingest_types, verify
from lexstore.ingest.encoding import document_plan, job_runner, stretches
from lexstore.query import connect, get
from lexstore.store import LexstoreError

STORIES = {
    "a.txt": ["The seal swam.", "It was red.", "She saw it.", "It was red."],
    "b.txt": ["It was red.", "He ran."],
}
IN_ORDER = "FROM tokens JOIN sentences USING (sentence_id) ORDER BY source, sentence_number, position"


def load(stories, **options):
    for name, sentences in stories.items():
        Path(name).write_text("\n".join(sentences))
    ingest_corpus(None, "text", list(stories), **options)
    return connect()


def ingest(db, model, space="s", **options):
    options = {"context": "document", "surprisal": True, "dtype": "float32"} | options
    return ingest_tokens(db, space, model=model, corpus=() if "rows" in options else "text", **options).rows()[0]


def assert_reads_as(db, stories, model):
    expected = [encode(model, sentences, context="document", surprisal=True) for sentences in stories.values()]
    found = get(db, "s@all", f"SELECT token_id {IN_ORDER}").array
    np.testing.assert_allclose(found, np.hstack([each.array for each in expected]), atol=1e-4)
    query = f"SELECT (SELECT surprisal FROM surprisals s WHERE s.token_id = tokens.token_id) {IN_ORDER}"
    np.testing.assert_allclose(db.rows(query)[0], np.hstack([each["surprisal"] for each in expected]), atol=1e-3)
    assert set(verify(db)["status"]) == {"ok"}


@pytest.mark.parametrize("causal", [True, False])
def test_a_few_rows_get_the_vectors_of_transformers_on_their_whole_document(causal, tiny_gpt2, tiny_bert, oracle):
    model, db = tiny_gpt2 if causal else tiny_bert, load(STORIES)
    rows = "FROM tokens WHERE form = 'red' ORDER BY token_id"
    assert ingest(db, model, rows=rows, surprisal=False)["encoded"] == 3
    expected = []
    for text in map(" ".join, STORIES.values()):
        spans = [(i, i + 3) for i in range(len(text)) if text.startswith("red", i)]
        expected.append(oracle(model, bos=causal).words(text, spans))
    np.testing.assert_allclose(get(db, "s@all", rows).array, np.hstack(expected), atol=1e-4)


def test_a_long_document_is_never_held_whole_and_jobs_change_no_number(tiny_gpt2, sentences, monkeypatch):
    monkeypatch.setattr(stretches, "STRETCH_CHARACTERS", 500)
    monkeypatch.setattr(stretches, "MARGIN_CHARACTERS", 200)
    monkeypatch.setattr(document_plan, "MOST_CHARACTERS", 1_000)
    monkeypatch.setitem(job_runner.FIRST_SIZE, "cpu", 400)
    monkeypatch.setattr(job_runner, "LARGEST_SIZE", 400)
    held, perform = [], job_runner.perform

    def watched(job, *others):
        held.append(sum(map(len, job.passage.texts)))
        return perform(job, *others)

    monkeypatch.setattr(job_runner, "perform", watched)
    stories = {"book.txt": sentences, "note.txt": sentences[:2]}
    db = load(stories)
    ingest(db, tiny_gpt2, rows="FROM tokens WHERE token_id % 97 = 0")
    ingest(db, tiny_gpt2)
    assert_reads_as(db, stories, tiny_gpt2)
    assert max(held) < 2_100 < sum(map(len, sentences)) / 2


@given(st.lists(st.lists(st.integers(1, 120_000), min_size=1, max_size=12), min_size=1, max_size=4))
def test_stretches_have_their_margins_within_their_document(documents):
    document = np.repeat(np.arange(len(documents)), list(map(len, documents)))
    offsets = np.cumsum([0, *np.concatenate(documents)])
    cut = stretches.stretches_of(document, offsets)
    for line, stretch in enumerate(cut.of_line):
        own = np.flatnonzero(document == document[line])
        first, stop = cut.first[stretch], cut.stop[stretch]
        assert own[0] <= first <= line < stop <= own[-1] + 1
        assert first == own[0] or offsets[line] - offsets[first] >= stretches.MARGIN_CHARACTERS
        assert stop == own[-1] + 1 or offsets[stop] - offsets[line + 1] >= stretches.MARGIN_CHARACTERS
        if sum(documents[document[line]]) <= stretches.STRETCH_CHARACTERS:
            assert stop - first == len(own)


@pytest.mark.parametrize(
    "changed",
    [
        ["The seal sank.", "It was red.", "She saw it.", "It was red."],
        ["The seal swam.", "No.", "It was red.", "She saw it.", "It was red."],
        ["It was red.", "She saw it.", "It was red."],
    ],
    ids=["replaced", "inserted", "removed"],
)
def test_a_changed_sentence_leaves_nothing_stale_in_its_document_here_or_in_a_copy(changed, tiny_gpt2):
    db = load(STORIES)
    ingest(db, tiny_gpt2)
    copy(db, "copy.lex")
    stories = STORIES | {"a.txt": changed}
    with pytest.raises(LexstoreError, match="--drop-vectors"):
        load(stories, replace=True)
    load(stories, replace=True, drop_vectors=True)
    for table in ("space_tokens", "surprisals"):
        assert db.sql(f"SELECT DISTINCT document FROM {table} LEFT JOIN tokens USING (token_id)").fetchall() == [
            ("b.txt",)
        ]
    assert ingest(db, tiny_gpt2)["reused"] == 7
    with pytest.raises(LexstoreError, match="--drop-vectors"):
        copy(db, "copy.lex", replace=True)
    copy(db, "copy.lex", replace=True, drop_vectors=True)
    for store in (db, connect("copy.lex")):
        assert_reads_as(store, stories, tiny_gpt2)


def test_a_table_whose_equal_sentences_were_merged_is_not_read_as_a_text(tiny_gpt2):
    def tokens_to_encode(sentences, **options):
        ingest_table(None, "text", pa.table({"s": sentences, "d": ["x"] * len(sentences)}), **options)
        return ingest(connect(), tiny_gpt2, dry_run=True)["to_encode"]

    story, options = STORIES["a.txt"], {"sentence": "s", "replace": True}
    with pytest.raises(LexstoreError, match=r"has 'It was red\.' in several places.*--document COL"):
        tokens_to_encode(story, **options)
    assert tokens_to_encode(story, document="d", **options) == 16
    for for_each_reader in (story[:3] * 2, [story[0], *story[:3]]):
        assert tokens_to_encode(for_each_reader, **options) == 12


def test_a_space_of_sentences_keeps_all_that_a_new_neighbour_cannot_change(tiny_gpt2):
    db = load(STORIES)
    ingest(db, tiny_gpt2, context="sentence")
    load(STORIES | {"b.txt": ["No.", *STORIES["b.txt"]]}, replace=True)
    result = ingest(db, tiny_gpt2, context="sentence")
    assert (result["encoded"], result["surprisals"]) == (2, 2)


def test_nothing_is_kept_of_a_document_that_changes_during_the_ingest(tiny_gpt2, monkeypatch):
    db, perform = load(STORIES), job_runner.perform

    def changing(*arguments):
        load(STORIES | {"b.txt": ["No.", *STORIES["b.txt"]]}, replace=True)
        return perform(*arguments)

    monkeypatch.setattr(job_runner, "perform", changing)
    with pytest.raises(LexstoreError, match="a document changed"):
        ingest(db, tiny_gpt2)
    assert not len(db.rows("space_tokens"))


def test_a_space_and_a_map_keep_to_one_kind_of_context(db, tiny_bert):
    ingest_tokens(db, "whole", model=tiny_bert, rows="nouns", context="document")
    with pytest.raises(LexstoreError, match="context document, not sentence"):
        ingest_tokens(db, "whole", model=tiny_bert, corpus="nouns")
    with pytest.raises(LexstoreError, match="--context document"):  # in the command that would add them
        db.vectors("whole", "tokens")
    ingest_types(db, "averaged", from_space="whole", rows="SELECT noun AS word, token_id FROM nouns")
    words = "SELECT noun AS word FROM nouns"
    for space in ("whole", "bert"):
        fit_map(db, space, targets="nouns", components=2).save(db, f"of_{space}")
    assert len(decode(db, "of_whole", "averaged", words))
    with pytest.raises(LexstoreError, match="fitted on context sentence, and averaged@3 has document"):
        decode(db, "of_bert", "averaged", words)
    with pytest.raises(LexstoreError, match="fitted on context document, and bert@3 has sentence"):
        contrast(db, "of_whole", "bert", "SELECT token_id, alive > 3 AS side FROM nouns", by="side")
