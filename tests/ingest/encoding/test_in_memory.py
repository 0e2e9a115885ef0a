import numpy as np
import pytest

from lexstore.ingest import encode
from lexstore.query import get
from lexstore.store import LexstoreError


def test_encode_gives_what_a_store_would_hold(tiny_gpt2, stored, awkward, tmp_path):
    options = {"layers": "1,3", "pool": "last", "no_bos": True}
    encoded = encode(tiny_gpt2, iter(awkward), **options)
    assert not list(tmp_path.iterdir())
    db, _ = stored(tiny_gpt2, awkward, dtype="float32", **options)
    assert (
        encoded.fetchall() == db.sql("SELECT sentence_id, position, form, start_char, end_char FROM tokens").fetchall()
    )
    np.testing.assert_allclose(encoded.array, get(db, "s@all", "tokens").array, atol=1e-5)
    assert list(encoded.vectors) == [1, 3]


def test_an_empty_sentence_and_a_word_without_pieces_keep_their_numbers(tiny_bert):
    encoded = encode(tiny_bert, ["", "red \u200b fox"], layers=-1)
    assert [row[:3] for row in encoded.fetchall()] == [(2, 1, "red"), (2, 3, "fox")]
    np.testing.assert_allclose(encoded.array, encode(tiny_bert, "red fox", layers=-1).array, atol=1e-6)


@pytest.mark.parametrize(
    ("texts", "message"),
    [
        ([], "no words"),
        (" ", "no words"),
        ("\u200b", "drops every word"),
        ([["a", "b"]], "must be a string"),
        ("a" * 10_001, "over the limit"),
    ],
    ids=range(5),
)
def test_mistakes_get_a_message(tiny_bert, texts, message):
    with pytest.raises(LexstoreError, match=message):
        encode(tiny_bert, texts)
