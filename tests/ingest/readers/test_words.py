import pytest
from hypothesis import given
from hypothesis import strategies as st

from lexstore.ingest.readers.words import split_words, word_spans


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ('She wrote "otter" (twice).', 'She wrote " otter " ( twice ) .'),
        ("The dog's bone isn’t the dogs'", "The dog 's bone is n’t the dogs '"),
        ("I CAN'T, shouldn't've", "I CA N'T , should n't 've"),
        ("do n't , dog 's", "do n't , dog 's"),
        ("O'Brien's well-known 'dog'", "O'Brien 's well-known ' dog '"),
        ("L'eau qu’il n'a jusqu'à aujourd'hui", "L' eau qu’ il n' a jusqu' à aujourd'hui"),
        ("dell'acqua, un'ora, l'8", "dell' acqua , un' ora , l' 8"),
        ("c'mon y'all, D'Arcy, that's all'", "c'mon y'all , D'Arcy , that 's all '"),
        ("$3.5 or 1,000 at 12:30. 4, 5", "$ 3.5 or 1,000 at 12:30 . 4 , 5"),
        ("the U.S. said--no...", "the U.S. said -- no ..."),
        ("cafe\u0301, हिन्दी। می\u200cروم؟", "cafe\u0301 , हिन्दी । می\u200cروم ؟"),
        ("red\u200bfox\xa0ran", "red \u200b fox ran"),
        ("go👍🏽👩\u200d🔬🇫🇷!", "go 👍🏽 👩\u200d🔬 🇫🇷 !"),
    ],
)
def test_text_is_cut_into_words(text, words):
    assert [text[start:end] for start, end in word_spans(text)] == words.split(" ")


@given(st.text(st.sampled_from("nts'.-3 \x1c\x85\u200d\u0301") | st.characters()))
def test_words_cover_all_but_white_space_and_never_depend_on_what_lies_across_it(text):
    words = [text[start:end] for start, end in word_spans(text)]
    assert "".join(words) == "".join(text.split())
    assert words == [word for part in text.split() for word in split_words(part)]
