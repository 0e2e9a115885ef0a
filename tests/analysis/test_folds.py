import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.sparse.csgraph import connected_components

from lexstore.analysis import map_features, probe
from lexstore.analysis.sampling import folds
from lexstore.query import connect


@given(st.lists(st.tuples(st.integers(-1, 25), st.integers(-1, 25)), min_size=1, max_size=40))
def test_groups_are_the_connected_rows(pairs):
    a, b = np.array(pairs).T
    shared = ((a[:, None] == a) & (a >= 0)) | ((b[:, None] == b) & (b >= 0))
    expected, groups = connected_components(shared)[1], folds.linked(a, b)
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


def test_a_split_column_is_the_default_and_its_other_values_are_left_out(rated):
    rows = "SELECT word, f0 > 0 AS label, ['Train', 'train', 'dev', 'test'][fold + 1] AS split FROM rated"
    [row] = probe(rated[0], "s", task=rows).rows()
    assert (row["rows"], row["tested"], row["skipped"]) == (90, 30, 0)


def test_a_tokens_lemma_keeps_its_forms_together(tmp_path):
    from lexstore.ingest import ingest_corpus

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
