import numpy as np
import pytest

from lexstore.analysis import decode, fit_map
from lexstore.ingest import encode, ingest_corpus, ingest_tokens, ingest_types
from lexstore.query import get
from lexstore.store import LexstoreError

CLOSE = {"rtol": 2e-3, "atol": 2e-3}


@pytest.fixture
def text(tmp_path, sentences):
    (tmp_path / "text.txt").write_text(" ".join(sentences))
    return tmp_path / "text.txt"


def test_a_type_is_the_mean_of_its_contexts_in_every_layer(db, text, tiny_bert, caplog):
    [result] = ingest_types(db, "types", text, model=tiny_bert, words=["seal", "Steel beams", "unicorn"]).rows()
    assert (result["encoded"], result["without_contexts"], result["contexts"]) == (2, 1, 3)
    assert "unicorn" in caplog.text
    for word, forms in (("seal", "'seal'"), ("steel beams", "'steel', 'beams'")):
        tokens = get(db, "bert@all", f"FROM tokens WHERE form IN ({forms})").array
        np.testing.assert_allclose(get(db, "types@all", [word]).array[:, 0], tokens.mean(1), **CLOSE)
    counts = db.sql("SELECT word, count FROM space_words WHERE space = 'types' ORDER BY count").fetchall()
    assert counts == [("Steel beams", 1), ("seal", 2)]


def test_a_drawn_corpus_holds_the_contexts_of_the_type_space(db, text, tiny_gpt2):
    draw = {"words": ["was", "her"], "contexts": 1, "seed": 3}
    ingest_types(db, "types", text, model=tiny_gpt2, **draw)
    assert ingest_corpus(db, "drawn", text, **draw)["sentences"] == [2]
    ingest_tokens(db, "tokens", model=tiny_gpt2, corpus="drawn")
    was = db.vectors("tokens", "FROM tokens WHERE corpus = 'drawn' AND form = 'was'")
    np.testing.assert_allclose(db.vectors("types", ["was"]), was, **CLOSE)


def test_a_type_space_grows_by_new_words_from_the_same_text_only(db, text, tiny_bert):
    ingest_types(db, "types", text, model=tiny_bert, words=["seal"])
    [result] = ingest_types(db, "types", text, model=tiny_bert, words=["seal", "bat"]).rows()
    assert (result["encoded"], result["reused"]) == (1, 1)
    text.write_text("Another seal.")
    with pytest.raises(LexstoreError, match="was made with text"):
        ingest_types(db, "types", text, model=tiny_bert, words=["seal"])


def test_averaging_stored_tokens_weighs_a_phrase_as_one_context(db):
    rows = {"word": ["x", "x", "y", None], "token_id": [[1, 2], [3], [4], [5]]}
    assert ingest_types(db, "types", from_space="bert", rows=rows)["skipped"] == [1]
    tokens = db.vectors("bert@1", [1, 2, 3, 4])
    expected = [(tokens[:2].mean(0) + tokens[2]) / 2, tokens[3]]
    np.testing.assert_allclose(db.vectors("types@1", ["x", "y"]), expected, rtol=1e-5, atol=1e-6)


def test_a_map_of_types_applies_to_tokens_of_the_same_model_alone(db, text, tiny_bert):
    ingest_types(db, "types", text, model=tiny_bert, words="SELECT noun FROM nouns")
    fitted = fit_map(db, "types", targets="nouns", key="noun", components=3)
    assert len(decode(db, fitted, "bert", "tokens")) == 995
    ingest_tokens(db, "pooled", model=tiny_bert, rows="nouns", pool="first")
    for space, cause in (("bert@1", "layer 3"), ("pooled", "pool mean"), ("static", "model bert")):
        with pytest.raises(LexstoreError, match=f"fitted on {cause}"):
            decode(db, fitted, space, "nouns")


LEMMAS = "SELECT lower(form) AS word, token_id FROM tokens"


@pytest.mark.parametrize(
    ("options", "dtype"), [({"layers": "1..2"}, "float32"), ({"layers": "1,2", "dtype": "float16"}, "float16")]
)
def test_averaging_keeps_the_layers_and_the_dtype_that_are_asked_for(db, options, dtype):
    ingest_types(db, "types", from_space="bert", rows=LEMMAS, pool="mean", **options)
    assert db.sql("SELECT layers, dtype FROM spaces WHERE name = 'types'").fetchall() == [([1, 2], dtype)]
    expected = db.vectors("bert@2", "FROM tokens WHERE form = 'seal'").mean(0)
    np.testing.assert_allclose(db.vectors("types", ["seal"])[0], expected, **CLOSE)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"pool": "first"}, "pooled already"),
        ({"from_space": "bert@1", "layers": 2}, "not in both"),
        ({"from_space": "bert+bert"}, "one token space|two spaces"),
        ({"from_space": "static"}, "one token space"),
        ({"device": "cpu", "contexts": 5}, "no use for --contexts, --device"),
    ],
)
def test_averaging_refuses_what_it_cannot_do(db, options, message):
    with pytest.raises(LexstoreError, match=message):
        ingest_types(db, "types", rows=LEMMAS, **{"from_space": "bert"} | options)


def test_text_in_another_encoding_is_read_as_told_and_only_so_extended(db, tiny_bert, tmp_path):
    (tmp_path / "old.txt").write_text("The café was shut. A seal swam by.", "cp1252")
    with pytest.raises(LexstoreError, match="--encoding"):
        ingest_types(db, "types", "old.txt", model=tiny_bert, words=["café"])
    for word, encoding in (("café", "cp1252"), ("seal", "Windows-1252")):
        assert ingest_types(db, "types", "old.txt", model=tiny_bert, words=[word], encoding=encoding)["encoded"] == [1]
    with pytest.raises(LexstoreError, match="encoding cp1252, not cp1251"):
        ingest_types(db, "types", "old.txt", model=tiny_bert, words=["shut"], encoding="cp1251")


def test_text_with_a_word_on_each_line_is_read_by_its_columns(db, tiny_bert, tmp_path):
    (tmp_path / "tagged.txt").write_text("DT The\nNN seal\nVBD swam\n\n")
    ingest_types(db, "types", "tagged.txt", model=tiny_bert, words=["seal"], columns="xpos,form")
    np.testing.assert_allclose(
        db.vectors("types", ["seal"])[0], encode(tiny_bert, "The seal swam").array[-1, 1], **CLOSE
    )
