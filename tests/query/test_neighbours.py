import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import cdist

from lexstore.ingest import ingest_corpus
from lexstore.query import near
from lexstore.query.nearest import Nearest
from lexstore.store import LexstoreError


def nearest(vectors, query, k):
    cosines = 1 - cdist(vectors[[query]], vectors, "cosine")[0]
    order = [i for i in np.argsort(-cosines) if i != query][:k]
    return order, cosines[order]


@pytest.mark.parametrize("space", ["bert", "bert@0..2", "bert@1+random:4"])
@pytest.mark.parametrize("center", [False, True])
def test_tokens_match_a_plain_search(db, space, center):
    vectors = db.vectors(space, "tokens").astype(np.float64)
    mean = np.concatenate([vectors[:, :24].mean(0), np.full(vectors.shape[1] - 24, 0.5)])
    order, cosines = nearest(vectors - center * mean, 13, 5)
    found = near(db, space, token=14, k=5, center=center)
    assert (found["token_id"] - 1).tolist() == order
    np.testing.assert_allclose(found["cosine"], cosines, atol=1e-5)
    assert all(row["word"] in row["context"] for row in found.rows())


def test_tokens_of_one_word_stay_apart_when_a_type_space_is_joined_first(db):
    space = "static+bert"
    tokens = db.rows("SELECT token_id FROM nouns")["token_id"].to_numpy()
    order, cosines = nearest(db.vectors(space, tokens).astype(np.float64), 0, len(tokens))
    found = near(db, space, token=tokens[0], among="nouns", k=len(tokens))
    assert found["token_id"].tolist() == tokens[order].tolist()
    np.testing.assert_allclose(found["cosine"], cosines, atol=1e-5)


def test_many_words_over_many_blocks(db, add_words, monkeypatch):
    monkeypatch.setattr("lexstore.query.neighbours.QUERIES_AT_ONCE", 7)
    vectors = np.random.default_rng(0).normal(size=(40_000, 256)).astype(np.float32)
    add_words(db, "big", [f"w{i}" for i in range(len(vectors))], vectors)
    found = near(db, "big", ["W7", "w39999", "w0"], k=3)
    assert found["word"].tolist() == [f"w{i}" for query in (7, 39_999, 0) for i in nearest(vectors, query, 3)[0]]
    assert found["rank"].tolist() == [1, 2, 3] * 3


def test_among_narrows_and_a_zero_vector_is_nobodys_neighbour(db, add_words):
    add_words(db, "w", "abcde", [[1, 0], [1, 0.1], [1, 1], [0, 0], [-1, 0]])
    assert near(db, "w", "a")["word"].tolist() == ["b", "c", "e"]
    assert near(db, "w", "a", among=["e", "c", "c", "a", "unknown"])["word"].tolist() == ["c", "e"]
    assert len(near(db, "w", "d")) == 0
    assert len(near(db, "static", rows="nouns", among="nouns", k=2)) == 2 * 141


@pytest.mark.parametrize(
    ("options", "message"), [({"k": 0}, "-k runs"), ({"k": 10**9}, "-k runs"), ({"token": 1}, "just one")]
)
def test_mistakes(db, options, message):
    with pytest.raises(LexstoreError, match=message):
        near(db, "static", "seal", **options)


def test_of_a_very_long_sentence_the_context_is_what_stands_near_the_word(db, tmp_path):
    (tmp_path / "long.txt").write_text(" ".join(f"w{i}" for i in range(2000)))
    ingest_corpus(db, "long", tmp_path / "long.txt")
    [row] = near(db, "random", token=1, among="FROM tokens WHERE form = 'w1000'").rows()
    assert len(row["context"]) == 1002
    assert row["context"][496:512] == "w999 w1000 w1001"


@given(st.integers(1, 300), st.integers(1, 40), st.integers(1, 20), st.integers(0, 999))
def test_blocks_in_any_order_give_the_best_with_ties_to_the_lower_index(rows, k, block, seed):
    rng = np.random.default_rng(seed)
    vectors = (np.eye(4)[rng.integers(4, size=rows)] * rng.integers(-1, 3, (rows, 1))).astype(np.float32)
    queries = rng.normal(size=(6, 4)).astype(np.float32)
    nearest = Nearest(queries, k)
    for first in rng.permutation(np.arange(0, rows, block)):
        nearest.offer(first, vectors[first : first + block])
    query, candidate, _ = nearest.found()
    defined = np.flatnonzero(vectors.any(1))
    for i, scores in enumerate(queries @ np.sign(vectors[defined]).T):
        assert candidate[query == i].tolist() == defined[np.argsort(-scores, kind="stable")[:k]].tolist()
