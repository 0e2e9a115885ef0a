import gzip
import json
from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from lexstore.ingest.readers import running_text
from lexstore.ingest.readers.corpus_file import corpus_files
from lexstore.ingest.readers.running_text import read_blocks
from lexstore.ingest.readers.words import split_words
from lexstore.store.casing import fold_array
from lexstore.store.errors import LexstoreError


def read(path):
    """Each sentence's text and its folded words."""
    found = []
    for _, block in read_blocks(corpus_files(path, columns="text"), "Reading"):
        words = block.forms.take(block.words).to_pylist()
        texts = block.sentences(np.arange(len(block.bounds) - 1))
        found += zip(texts, (words[start:stop] for start, stop in pairwise(block.bounds)), strict=True)
    return found


def sentences(folder, content):
    path = folder / "text"
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return [text for text, _ in read(path)]


@pytest.mark.parametrize(
    "expected",
    [
        ["It rained.", "Did it?", "Yes!"],
        ['He said "Go."', '"Why?" she asked.', "(Nobody knew.)", "Then they left"],
        ["Dr. Smith met J. R. Ewing in the U.S. Senate, e.g. on Mt. Hood."],
        ["It cost 3.5 dollars ca. 1900, etc. and  no more."],
        ["Он ушёл.", "Она осталась…", "Élodie aussi."],
        ["वह गया।", "वह आई।"],
        ["The dog ran .", "The cat sat ."],
    ],
)
def test_a_paragraph_is_split_into_sentences_as_written(tmp_path, expected):
    for gap in " ", "  ", "\xa0", "\xa0 ":
        assert sentences(tmp_path, gap.join(expected)) == expected


def test_a_line_ends_a_sentence_and_blank_ones_give_none(tmp_path):
    assert sentences(tmp_path, "\n  the dog ran \r\n\xa0\n\n\tthe cat sat") == ["the dog ran", "the cat sat"]
    assert sentences(tmp_path, "") == sentences(tmp_path, " \n") == []


def test_both_outputs_of_wikiextractor_give_the_articles_alone(tmp_path):
    text = "Dog\n\nDogs bark. They bite.\n"
    tagged = f'<doc id="1" url="http://x/?curid=1" title="A > B">\n{text}</doc>\n' * 2
    as_json = (json.dumps({"id": "1", "title": "Dog", "text": text}) + "\n") * 2
    for content in tagged, gzip.compress(tagged.encode()), as_json:
        assert sentences(tmp_path, content) == ["Dog", "Dogs bark.", "They bite."] * 2


def test_json_without_text_is_refused_by_line(tmp_path):
    with pytest.raises(LexstoreError, match=r'line 2: .* no object with a "text"'):
        sentences(tmp_path, '{"text": "Dogs bark."}\n{"body": "Cats mew."}\n')


def test_one_endless_line_comes_in_short_pieces_and_loses_no_word(tmp_path, monkeypatch):
    monkeypatch.setattr(running_text, "BLOCK_CHARS", 5000)
    words = [f"w{number}" for number in range(10_000)]
    pieces = [piece.split() for piece in sentences(tmp_path, " ".join(words))]
    assert max(map(len, pieces)) == running_text.PIECE_WORDS
    assert [word for piece in pieces for word in piece] == words


def test_a_run_of_data_is_left_out_and_reported(tmp_path, caplog):
    assert sentences(tmp_path, f"see {'a,' * 50_000} for more") == ["see", "for more"]
    assert "no space" in caplog.text


def test_a_missing_file_is_refused_before_any_is_read(tmp_path):
    (tmp_path / "first").write_text("Dogs bark.")
    with pytest.raises(LexstoreError, match="does not exist"):
        corpus_files([tmp_path / "first", tmp_path / "second"])


@given(st.lists(st.sampled_from([*'aB3é×İ.,:!?()"- \t\n\xa0\u0301', "n't", "'s", "l'", "Dog", ". "]), max_size=200))
def test_the_words_are_those_of_the_one_rule(tmp_path_factory, pieces):
    path, text = tmp_path_factory.mktemp("text") / "text", "".join(pieces)
    path.write_text(text, "utf-8")
    found = read(path)
    assert [word for _, words in found for word in words] == fold_array(split_words(text)).to_pylist()
    assert all(words == fold_array(split_words(sentence)).to_pylist() for sentence, words in found)


def test_wikipedia_s_words_are_those_of_the_one_rule(data, tmp_path):
    with gzip.open(data / "wikipedia/enwiki-part0.txt.gz") as file:
        (tmp_path / "slice").write_bytes(b"".join(file.readlines(1_000_000)))
    found = read(tmp_path / "slice")
    assert 15 < np.mean([len(words) for _, words in found]) < 35
    assert all(words == fold_array(split_words(sentence)).to_pylist() for sentence, words in found)
