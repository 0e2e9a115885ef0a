import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import chisquare

from lexstore.ingest.contexts import draw_contexts
from lexstore.ingest.readers import running_text
from lexstore.store.errors import LexstoreError


def drawn(files, words, contexts=100, seed=0):
    """For each word, its contexts as sentences with the occurrence in brackets."""
    draw = draw_contexts(files, words, contexts, seed)
    found = {word: [] for word in words}
    for word, at, first, length in zip(draw.word, draw.sentence, draw.first, draw.length, strict=True):
        sentence = draw.sentences[at]
        text, start, end = sentence.text, sentence.spans[first][0], sentence.spans[first + length - 1][1]
        found[words[word]].append(f"{text[:start]}[{text[start:end]}]{text[end:]}")
    return found


def written(folder, text, name="text"):
    (folder / name).write_text(text, "utf-8")
    return [folder / name]


@pytest.fixture
def numbered(tmp_path):
    return written(tmp_path, "".join(f"a dog and a {'cat' if n % 2 else 'fox'} {n}\n" for n in range(400)))


def test_whole_words_and_phrases_match_in_nfc_without_case(tmp_path):
    text = "Start the DOG's art-house cafe\u0301. No ice\ncream, but Ice  cream cones."
    assert drawn(written(tmp_path, text), ["art", "dog", "Dog", "café", "ice cream", "ice cream van", ""]) == {
        "art": [],
        "dog": ["Start the [DOG]'s art-house cafe\u0301."],
        "Dog": ["Start the [DOG]'s art-house cafe\u0301."],
        "café": ["Start the DOG's art-house [cafe\u0301]."],
        "ice cream": ["cream, but [Ice  cream] cones."],
        "ice cream van": [],
        "": [],
    }


def test_either_apostrophe_matches_the_other(tmp_path):
    found = drawn(written(tmp_path, "I don't at one o’clock"), ["o'clock", "don’t"])
    assert found == {"o'clock": ["I don't at one [o’clock]"], "don’t": ["I [don't] at one o’clock"]}


def test_a_sentence_gives_one_occurrence_and_either_may_be_it(tmp_path):
    contexts = drawn(written(tmp_path, "seal broke seal\n" * 100), ["seal"], 1000)["seal"]
    assert len(contexts) == 100
    assert 35 < contexts.count("[seal] broke seal") < 65


def test_each_sentence_comes_once_in_corpus_order_with_its_file(tmp_path):
    files = written(tmp_path, "Dogs chase cats. Birds sing. Cats nap.", "b") + written(tmp_path, "Dogs dig.", "a")
    draw = draw_contexts(files, ["cats", "dogs"], 5, 0)
    assert draw.sentences.texts() == ["Dogs chase cats.", "Cats nap.", "Dogs dig."]
    assert [sentence.forms for sentence in draw.sentences[2:]] == [["Dogs", "dig", "."]]
    assert draw.sources == ["b", "b", "a"]
    assert list(zip(draw.sentence, draw.word, strict=True)) == [(0, 0), (0, 1), (1, 0), (2, 1)]


def test_a_treebank_keeps_its_own_words_and_annotations(tmp_path):
    rows = [
        "1 Mr. Mr. PROPN _ _ 2 compound _ _",
        "2 Fox Fox PROPN _ _ 3 nsubj _ _",
        "3 ran run VERB _ _ 0 root _ _",
    ]
    files = written(tmp_path, "\n".join(rows).replace(" ", "\t"))
    assert drawn(files, ["mr.", "fox ran"]) == {"mr.": ["[Mr.] Fox ran"], "fox ran": ["Mr. [Fox ran]"]}
    assert draw_contexts(files, ["ran"], 1, 0).sentences[0].lemmas == ["Mr.", "Fox", "run"]


def test_a_draw_follows_the_seed_and_neither_other_words_nor_files(numbered):
    alone = drawn(numbered, ["cat"], 10)["cat"]
    assert len(alone) == 10
    assert drawn(numbered, ["cat"], 10, seed=-1)["cat"] != alone
    assert set(alone) < set(drawn(numbered, ["cat"], 20)["cat"])
    lines = numbered[0].read_text().splitlines(keepends=True)
    parts = [written(numbered[0].parent, "".join(lines[at : at + 20]), str(at))[0] for at in range(0, 400, 20)]
    assert drawn(parts, ["dog", "a cat", "cat", "a"], 10)["cat"] == alone


def test_every_sentence_is_as_likely_as_any_other(numbered):
    draws = [draw_contexts(numbered, ["dog"], 100, seed) for seed in range(60)]
    places = [int(sentence.forms[-1]) for draw in draws for sentence in draw.sentences]
    assert chisquare(np.bincount(places, minlength=400)).pvalue > 0.01
    assert chisquare(np.bincount(np.array(places) // 40)).pvalue > 0.01


def test_a_sentence_of_a_million_words_gives_short_contexts(tmp_path):
    contexts = drawn(written(tmp_path, "the dog and " * 333_333 + "zebra"), ["dog", "zebra"], 5)
    assert [len(found) for found in contexts.values()] == [5, 1]
    assert max(len(context.split()) for context in contexts["dog"]) <= running_text.PIECE_WORDS


def test_nothing_to_find_is_an_empty_draw_and_no_contexts_an_error(tmp_path, numbered):
    for files, words in (numbered, []), (numbered, ["emu"]), (written(tmp_path, "", "empty"), ["dog"]):
        draw = draw_contexts(files, words, 10**30, 0)
        assert len(draw.sentences) == len(draw.word) == 0
    with pytest.raises(LexstoreError, match="--contexts must be 1 or more"):
        draw_contexts(numbered, ["dog"], 0, 0)


phrases = st.lists(st.sampled_from("abc"), min_size=1, max_size=4).map(" ".join)


@given(st.lists(phrases, max_size=20), st.lists(phrases, unique=True), st.integers(1, 5))
def test_counts_equal_those_of_a_plain_search(tmp_path_factory, lines, words, contexts):
    found = drawn(written(tmp_path_factory.mktemp("text"), "\n".join(lines)), words, contexts)
    for word in words:
        assert len(found[word]) == min(contexts, sum(word in line for line in lines))
        assert all(f"[{word}]" in context for context in found[word])
