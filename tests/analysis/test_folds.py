import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.sparse.csgraph import connected_components

from lexstore.analysis import map_features, probe
from lexstore.analysis.sampling import folds
from lexstore.analysis.sampling.groups import linked
from lexstore.ingest import ingest_corpus
from lexstore.query import connect
from lexstore.store import LexstoreError


@given(st.lists(st.tuples(st.integers(-1, 25), st.integers(-1, 25)), min_size=1, max_size=40))
def test_groups_are_the_connected_rows(pairs):
    a, b = np.array(pairs).T
    shared = ((a[:, None] == a) & (a >= 0)) | ((b[:, None] == b) & (b >= 0))
    expected, groups = connected_components(shared)[1], linked(a, b)
    assert np.array_equal(groups[:, None] == groups, expected[:, None] == expected)


@given(st.lists(st.integers(1, 9), min_size=5, max_size=40), st.integers(2, 5), st.integers(1, 3), st.integers(0, 9))
def test_every_fold_gets_rows_and_no_group_is_split(sizes, count, classes, seed):
    groups = np.repeat(np.arange(len(sizes)), sizes)
    fold = folds.draw(count, groups, groups % classes, seed)
    assert set(fold) == set(range(count))
    assert len(set(zip(groups, fold, strict=True))) == len(sizes)
    assert np.ptp(np.bincount(fold)) <= classes * max(sizes)


def test_a_share_is_met_in_each_class():
    classes = np.repeat([0, 1], [80, 20])
    fold = folds.draw(0.2, np.arange(100), classes, 0)
    assert np.bincount(classes[fold == 0]).tolist() == [16, 4]


@pytest.mark.parametrize("options", [{}, {"cv": 0.3}, {"group": "none"}, {"cv": "loo"}])
def test_folds_follow_the_seed_and_not_the_order_of_rows(rated, options):
    def scores(order, seed):
        rows = f"SELECT word, f0 + i AS f0, f1 FROM rated, range(2) AS t(i) ORDER BY {order}"
        return map_features(rated[0], "s", targets=rows, components=2, seed=seed, **options).rows()[0]["mse"]

    assert scores("word", 1) == scores("hash(f0)", 1)
    assert (scores("word", 1) == scores("word", 2)) == (options.get("cv") == "loo")


def test_a_tokens_lemma_keeps_its_forms_together(tmp_path):
    lines = (f"1\tv{i % 20}{ending}\tv{i % 20}" + "\t_" * 7 + "\n\n" for i in range(40) for ending in ("s", "ed"))
    (tmp_path / "verbs.conllu").write_text("".join(lines))
    ingest_corpus(None, "verbs", tmp_path / "verbs.conllu")
    items = probe(connect(), "random", task="SELECT token_id, token_id % 2 AS label FROM tokens", show="items")
    assert len(set(zip((items["token_id"] - 1) // 2 % 20, items["fold"], strict=True))) == 20


@pytest.mark.parametrize("related_by", ["word", "item", "second key"])
def test_defaults_score_at_chance_when_only_a_leak_could_help(tmp_path, add_words, related_by):
    rng = np.random.default_rng(0)
    group, words = np.repeat(np.arange(150), 4), [f"w{i}" for i in range(600)]
    add_words(tmp_path / "store.lex", "s", words, rng.normal(size=(150, 200))[group])
    rows = {"label": rng.integers(2, size=150)[group], "y": rng.normal(size=150)[group]}
    same = [words[4 * i] for i in group]
    rows |= {
        "word": {"word": [word.upper() if i % 2 else word for i, word in enumerate(same)]},
        "item": {"word": words, "item": group},
        "second key": {"word": words, "other": same},
    }[related_by]
    db, rows, key = connect(), pa.table(rows), ["word", "other"] if "other" in rows else None
    assert probe(db, "s", task=rows, key=key, group="none")["accuracy"] > 0.95
    assert probe(db, "s", task=rows, key=key)["accuracy"] < 0.62
    for method in ("pls", "ridge", "kernel", "mlp"):
        assert map_features(db, "s", targets=rows, key=key, features="y", method=method)["feature_rho"] < 0.2


@given(st.lists(st.tuples(st.integers(0, 40), st.integers(0, 40)), min_size=1, max_size=30))
def test_a_code_links_rows_whichever_column_it_stands_in(pairs):
    shared = np.array([[bool(set(a) & set(b)) for a in pairs] for b in pairs])
    expected, groups = connected_components(shared)[1], linked(np.array(pairs).T)
    assert np.array_equal(groups[:, None] == groups, expected[:, None] == expected)


def is_whole(items, *columns):
    """Whether rows that agree in these columns are in one fold."""
    return len(set(zip(*columns, items["fold"], strict=True))) == len(set(zip(*columns, strict=True)))


@pytest.mark.parametrize(("vocabulary", "is_dense"), [(5000, False), (25, True)])
def test_a_pair_stays_with_its_reverse(rated, caplog, vocabulary, is_dense):
    rng = np.random.default_rng(0)
    a, b = rng.integers(vocabulary, size=(2, 100)).astype(str)
    rows = pa.table({"a": [*a, *b], "b": [*b, *a], "label": np.tile(rng.integers(2, size=100), 2)})
    items = probe(rated[0], "random:4", task=rows, key=["a", "b"], show="items")
    assert np.array_equal(items["fold"][:100], items["fold"][100:])
    assert is_whole(items, items["a"]) != is_dense
    assert ("over half" in caplog.text) == is_dense


@pytest.mark.parametrize("first_word", ["the", "w{}"])
def test_a_label_of_the_sentence_keeps_its_tokens_together(tmp_path, caplog, first_word):
    (tmp_path / "text.txt").write_text(
        "".join(f"{first_word.format(i)} a{i // 2} w{i + 1}\n" for i in range(0, 200, 2))
    )
    ingest_corpus(None, "text", tmp_path / "text.txt")
    rows = "SELECT token_id, hash({}) % 2 AS label FROM tokens"
    by_sentence, by_word = (
        probe(connect(), "random:4", task=rows.format(source), show="items") for source in ("sentence_id", "form")
    )
    sentence = (by_sentence["token_id"] - 1) // 3
    assert is_whole(by_sentence, sentence)
    assert not is_whole(by_word, sentence)
    assert ("grouped by sentence alone" in caplog.text) == (first_word == "the")


def test_the_link_that_gives_the_label_is_the_one_that_is_kept(rated):
    rows = "SELECT 'a' || i AS a, 'b' || j AS b, hash(j) % 2 AS label FROM range(20) s(i), range(20) t(j)"
    items = probe(rated[0], "random:4", task=rows, key=["a", "b"], show="items")
    assert is_whole(items, items["b"])
    rows = "SELECT 'w' || hash(range) % 40 AS word, range // 2 AS item, hash(word) % 2 AS label FROM range(400)"
    items = probe(rated[0], "random:4", task=rows, show="items")
    assert is_whole(items, items["word"])


@pytest.mark.parametrize("phrase", ["['h' || i, 'x' || i || '-' || j]", "['the', 'x' || i || '-' || j, 'h' || i]"])
def test_lists_that_share_a_word_stay_together(rated, phrase):
    rows = f"SELECT {phrase} AS word, hash(i) % 2 AS label FROM range(50) s(i), range(4) t(j) ORDER BY i"
    assert is_whole(probe(rated[0], "random:4", task=rows, show="items"), np.arange(200) // 4)


def test_items_that_share_words_are_kept_whole_when_both_cannot_be(rated, caplog):
    rows = "SELECT 'w' || range % 7 AS word, range // 2 AS item, range // 2 % 2 AS label FROM range(100)"
    items = probe(rated[0], "random:4", task=rows, show="items")
    assert is_whole(items, np.arange(100) // 2)
    assert "grouped by item alone" in caplog.text


@pytest.mark.parametrize(
    ("values", "rows", "tested"),
    [
        (["Train", "train", "dev", "test"], 90, 30),
        (["train", "train", "train", "dev"], 120, 30),
        (["training", "training", "TESTING", "testing"], 120, 60),
        (["train", "train", "train", "unseen"], 120, 30),
        ([1, 2, 3, 4], 120, 120),
    ],
)
def test_a_split_column_is_the_default_and_never_trains_on_its_test_part(rated, values, rows, tested):
    task = f"SELECT word, f0 > 0 AS label, {values}[fold + 1] AS split FROM rated"
    [row] = probe(rated[0], "s", task=task).rows()
    assert (row["rows"], row["tested"], row["skipped"]) == (rows, tested, 0)


@pytest.mark.parametrize(
    ("split", "message"),
    [
        ("[0, 0, 0, 1][fold + 1]", "do not say what to train on"),
        ("['dev', 'test'][fold % 2 + 1]", "needs train and test"),
        ("['train', 'a', 'b', 'c'][fold + 1]", "needs train and test"),
        ("if(word < 'w005', 'train', 'test')", "only 5 of 120 rows to train on"),
        ("if(word < 'w005', word, 'rest')", "only 5 of 120 rows to train on"),
    ],
)
def test_a_split_that_is_unclear_or_leaves_little_to_train_on_is_refused(rated, split, message):
    with pytest.raises(LexstoreError, match=message):
        probe(rated[0], "s", task=f"SELECT word, f0 > 0 AS label, {split} AS split FROM rated")


def test_a_word_on_both_sides_of_a_given_split_is_reported(rated, caplog):
    rows = "SELECT word, f0 > 0 AS label, if(fold = 0, 'test', 'train') AS split FROM rated"
    probe(rated[0], "s", task=rows)
    assert not caplog.text
    probe(rated[0], "s", task=f"{rows} UNION ALL SELECT 'W001', true, 'test'")
    assert "for 1 of the 31 tested rows" in caplog.text
