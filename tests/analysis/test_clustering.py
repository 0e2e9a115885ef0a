import numpy as np
import pyarrow as pa
import pytest

from lexstore.analysis import cluster
from lexstore.query import connect
from lexstore.store import LexstoreError


@pytest.fixture
def uses(tmp_path, add_words):
    """`three` has senses of 20, 12 and 8 uses, and `one` is a single stretched cloud."""
    rng = np.random.default_rng(0)
    sense = np.repeat([0, 1, 2, 0], [20, 12, 8, 40])
    x = 1 + rng.normal(size=(80, 30)) / np.sqrt(np.arange(1, 31)) + 5 * np.eye(30)[20 + sense]
    words = [f"w{i:02}" for i in range(80)]
    add_words(tmp_path / "store.lex", "s", words, x)
    return connect(), pa.table({"word": words, "lemma": ["three"] * 40 + ["one"] * 40, "sense": sense}), x


def test_each_word_gets_its_own_number_of_senses(uses):
    db, rows, x = uses
    items = cluster(db, "s", rows, by="lemma")
    assert (items["cluster"] - 1).tolist() == rows["sense"].to_pylist()
    one, three = cluster(db, "s", rows, by="lemma", gold="sense", show="summary").rows()
    assert (one["clusters"], one["silhouette"], one["ari"]) == (1, None, 1)
    assert (three["sizes"], three["ari"]) == ([20, 12, 8], 1) and three["silhouette"] > 0.5
    unit = x / np.linalg.norm(x, axis=1, keepdims=True)
    central = [a + (unit[a:b] @ unit[a:b].mean(0)).argmax() for a, b in ((0, 20), (20, 32), (32, 40))]
    assert three["example"] == [f"w{i:02}" for i in central]
    assert [axes.get_title() for axes in items.plot().axes] == ["one", "three"]


def test_the_order_of_rows_changes_nothing_and_k_is_obeyed(uses):
    db, rows, _ = uses
    forward, backward = (cluster(db, "s", each, k=7)["cluster"] for each in (rows, rows[::-1]))
    assert forward.tolist() == backward[::-1].tolist() and forward.max() == 7
    with pytest.raises(LexstoreError, match="80 rows cannot make 81"):
        cluster(db, "s", rows, k=81)


def test_noise_is_one_cluster_even_where_rows_repeat(uses):
    words = np.arange(600).astype(str).repeat(3)
    rows = pa.table({"word": words, "lemma": np.arange(1800) // 60})
    counts = cluster(uses[0], "random:20", rows, by="lemma", show="summary")["clusters"]
    assert len(counts) == 30 and (counts > 1).sum() <= 3  # 1 in 40 is expected


def test_tiny_and_constant_groups_are_one_cluster(uses):
    rows = pa.table({"word": ["w00"] * 9 + ["w01", "w02", "w30"], "lemma": ["same"] * 9 + ["alone", None, None]})
    summary = cluster(uses[0], "s", rows, by="lemma", show="summary")
    assert summary["clusters"].tolist() == [1, 1, 1]
    assert cluster(uses[0], "s", rows, by="lemma", k=3, show="summary")["clusters"].tolist() == [2, 1, 1]


def test_an_example_is_a_sentence_with_its_word_marked(db):
    summary = cluster(db, "bert@all", "FROM nouns WHERE noun = 'seal'", k=1, gold="alive", show="summary")
    sentences = {text for (text,) in db.sql("SELECT replace(sentence, 'seal', '[seal]') FROM nouns").fetchall()}
    assert summary["layer"].tolist() == [0, 1, 2, 3]
    assert all("[seal]" in example and example in sentences for [example] in summary["example"])
    assert summary.plot().axes[0].get_ylabel() == "ari"


def test_outliers_and_a_vector_of_zeros_are_no_senses(uses, add_words):
    rng, words = np.random.default_rng(0), np.arange(500).astype(str)
    x = 1 + rng.normal(size=(500, 30)) / np.sqrt(rng.chisquare(5, (500, 1)) / 5)
    add_words(uses[0], "heavy", words, np.where(np.arange(500)[:, None] % 50 == 0, 0, x))
    summary = cluster(uses[0], "heavy", pa.table({"word": words, "g": np.arange(500) // 50}), by="g", show="summary")
    assert summary["rows"].tolist() == [49] * 10 and (summary["clusters"] > 1).sum() <= 1


def test_rows_that_differ_only_in_length_are_one_cluster(uses, add_words):
    rng, words = np.random.default_rng(0), np.arange(120).astype(str)
    add_words(uses[0], "long", words, (1 + rng.normal(size=(120, 30))) * rng.choice([1, 5], (120, 1)))
    summary = cluster(uses[0], "long", pa.table({"word": words, "g": np.arange(120) // 40}), by="g", show="summary")
    assert summary["clusters"].tolist() == [1, 1, 1]


def test_a_terminal_gets_each_example_on_its_own_line(uses):
    shown = repr(cluster(uses[0], "s", uses[1][:40], show="summary")).split("\n")
    assert [line.split()[-2] for line in shown[2:]] == ["1.", "2.", "3."]
