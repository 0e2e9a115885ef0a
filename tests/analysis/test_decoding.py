"""`decode`, `contrast` and `similarity`, and the held-out fits that they use."""

import tarfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import pyarrow as pa
import pytest
from scipy import stats
from scipy.spatial.distance import cdist
from sklearn.cross_decomposition import PLSRegression

from lexstore.analysis import contrast, decode, fit_map, load_map, map_features, similarity
from lexstore.ingest import ingest_corpus
from lexstore.query import connect, show

FEATURES = [f"f{i}" for i in range(6)]
FIRST_HALF, SECOND_HALF = "FROM rated WHERE word < 'w060'", "FROM rated WHERE word >= 'w060'"


def matrix(result):
    return np.column_stack([result[name] for name in FEATURES])


@pytest.mark.parametrize("method", ["pls", "ridge", "kernel", "mlp"])
def test_a_saved_map_decodes_and_tests_as_when_it_was_fitted(rated, method):
    db, x, _ = rated
    options = {"targets": FIRST_HALF, "method": method}
    assert map_features(db, "s", save="m", cv=3, **options)["feature_rho"] > 0.3
    fitted, decoded = fit_map(db, "s", **options), decode(db, "m", "s", "rated")
    assert decoded.table == decode(db, fitted, "s", "rated").table
    assert contrast(db, "m", "s", "rated", by="kind").table == contrast(db, fitted, "s", "rated", by="kind").table
    assert decoded["seen"].tolist() == [True] * 60 + [False] * 60
    np.testing.assert_allclose(matrix(decoded)[60:], fitted.predict(x[60:]))
    np.testing.assert_allclose(load_map(db, "m").predict(x[70]), matrix(decoded)[70])
    top = decode(db, "m", "s", ["w007"], top=2).rows()[0]
    assert top["top_features"] == [FEATURES[i] for i in np.argsort(-matrix(decoded)[7])[:2]]


def test_a_seen_word_gets_its_folds_prediction_moved_to_the_overall_mean(rated):
    db, x, y = rated
    fitted = fit_map(db, "s", targets="rated", components=3)
    fold = np.array([fitted.held_out.fold_of_word[f"w{i:03}"] for i in range(120)])
    held = fold == fold[0]
    without = PLSRegression(3, tol=1e-24, max_iter=50_000).fit(x[~held], y[~held])
    expected = without.predict(x[held]) - y[~held].mean(0) + y.mean(0)
    np.testing.assert_allclose(matrix(decode(db, fitted, "s", "rated"))[held], expected, atol=1e-8)


@pytest.mark.parametrize("options", [{}, {"components": 20}, {"method": "kernel", "group": "none", "cv": 0.5}])
def test_a_map_recalls_none_of_its_training_words(rated, options):
    db = rated[0]
    map_features(db, "random", targets="FROM rated UNION ALL FROM rated", save="m", **options)
    decoded = decode(db, "m", "random", "rated")
    assert abs(np.mean([stats.pearsonr(decoded[f], decoded[f"given_{f}"]).statistic for f in FEATURES])) < 0.15
    assert contrast(db, "m", "random", "SELECT word, f0 > 0 AS high FROM rated", by="high")["p"].min() > 0.05


def test_a_word_is_seen_in_any_case_form_or_list(tmp_path):
    lines = (f"1\tv{i}{ending}\tv{i}" + "\t_" * 7 + "\n\n" for ending in ("s", "ed") for i in range(30))
    (tmp_path / "verbs.conllu").write_text("".join(lines))
    ingest_corpus(None, "verbs", tmp_path / "verbs.conllu")
    db = connect()
    fitted = fit_map(db, "random", targets="SELECT token_id, sin(token_id) AS y FROM tokens WHERE token_id <= 20")
    assert decode(db, fitted, "random", "tokens")["seen"].tolist() == ([True] * 20 + [False] * 10) * 2
    assert decode(db, fitted, "random", ["V3", "v3s", "v25"])["seen"].tolist() == [True, True, False]
    assert decode(db, fitted, "random", [["new", "v3"], ["new", "v25"]])["seen"].tolist() == [True, False]


def test_a_list_of_training_words_is_the_mean_of_their_held_out_predictions(rated, caplog):
    db = rated[0]
    fitted, words = fit_map(db, "random", targets="rated", components=20), [f"w{i:03}" for i in range(120)]
    alone = matrix(decode(db, fitted, "random", words))
    in_fives = matrix(decode(db, fitted, "random", [words[i : i + 5] for i in range(0, 120, 5)]))
    np.testing.assert_allclose(in_fives, alone.reshape(24, 5, 6).mean(1), atol=1e-5)
    assert not caplog.text


def test_a_second_key_that_no_fit_leaves_out_is_seen_and_forbids_tests(rated, caplog):
    db, key = rated[0], ["a", "b"]
    rows = "SELECT '{}' || i a, 'b' || j b, sin(j) + sin(i) / 9 y, j % 2 odd FROM range(20) s(i), range(20) t(j)"
    fitted = fit_map(db, "random:8", targets=rows.format("a"), key=key, features="y")
    assert decode(db, fitted, "random:8", rows.format("new"), key=key)["seen"].all()
    assert np.isnan(contrast(db, fitted, "random:8", rows.format("new"), key=key, by="odd")["p"]).all()
    assert "For 400 of the 400 rows" in caplog.text


def test_held_out_fits_take_fewer_components_where_their_rows_are_too_few(rated):
    fitted = fit_map(rated[0], "random", targets="FROM rated LIMIT 32", components=30)
    assert (fitted.record.components, fitted.held_out.models[0].components) == (30, 27)


def test_a_map_of_one_word_decodes_with_a_warning_and_tests_nothing(rated, caplog):
    db = rated[0]
    fitted = fit_map(db, "s", targets="SELECT 'w001' AS word, f0 FROM rated")
    assert np.isnan(contrast(db, fitted, "s", "rated", by="kind")["p"]).all()
    assert "every fit of the map has seen" in caplog.text


def test_show_tells_how_a_map_was_made(rated):
    db = rated[0]
    [scored] = map_features(db, "s", targets="rated", cv=5, save="m").rows()
    shown = {row["property"]: row["value"] for row in show(db, "m").rows()}
    assert (shown["targets"], shown["folds"]) == ("rated", "5, with rows grouped by word")
    assert float(shown["penalty"]) == load_map(db, "m").record.penalty
    assert float(shown["feature_rho"]) == pytest.approx(scored["feature_rho"], abs=1e-3)


def test_a_map_of_format_1_decodes_and_says_how_to_get_p_values(tmp_path, caplog):
    with tarfile.open(Path(__file__).parents[1] / "store" / "format-1.tar.gz") as archive:
        archive.extractall(tmp_path, filter="data")
    db = connect(tmp_path / "format-1.lex")
    assert {row["seen"] for row in decode(db, "kernel", "tiny", "pets").rows()} == {None}
    [row] = contrast(db, "kernel", "tiny", "SELECT *, row_number() OVER () % 2 AS half FROM pets", by="half").rows()[:1]
    assert (row["difference"] is not None, row["p"], row["p_fixed_map"]) == (True, None, None)
    assert "--targets ROWS --method kernel --features size" in caplog.text


def test_contrast_with_the_map_fixed_is_a_t_test_of_its_rows(rated):
    db, x, _ = rated
    fitted = fit_map(db, "s", targets=FIRST_HALF)
    a, _, c = (fitted.predict(x[60 + i :: 3]) for i in range(3))
    rows = f"SELECT word, kind, word[2:]::INT // 3 AS trio {SECOND_HALF} ORDER BY hash(word)"
    paired = contrast(db, fitted, "s", rows, by="kind", levels="c,A", pair="trio")
    np.testing.assert_allclose(paired["p_fixed_map"], np.minimum(6 * stats.ttest_rel(c, a).pvalue, 1))
    np.testing.assert_allclose([paired["c"], paired["difference"]], [c.mean(0), (c - a).mean(0)])
    of_rows = stats.ttest_rel(c, a).confidence_interval()
    assert (paired["ci_low"] < of_rows.low).all()
    unpaired = contrast(db, fitted, "s", rows, by="kind", levels="c,a")
    np.testing.assert_allclose(unpaired["p_fixed_map"], np.minimum(6 * stats.ttest_ind(c, a).pvalue, 1), atol=0.06)
    three = contrast(db, fitted, "s", rows, by="kind")
    assert np.isnan(three["difference"]).all()
    assert np.isfinite(three["p"]).all()


def test_contrast_counts_a_word_once_however_many_rows_it_has(rated):
    db = rated[0]
    fitted, rows = fit_map(db, "s", targets=FIRST_HALF), f"SELECT word, hash(word) % 2 AS coin {SECOND_HALF}"
    once = contrast(db, fitted, "s", rows, by="coin")
    many, unrelated = (
        contrast(db, fitted, "s", f"FROM ({rows}), range(50)", by="coin", group=g) for g in (None, "none")
    )
    np.testing.assert_allclose(many["p_uncorrected"], once["p_uncorrected"])
    assert unrelated["p_fixed_map"].min() < 0.001 < once["p_fixed_map"].min()


@pytest.mark.parametrize("components", [None, 4])
def test_a_shift_in_the_vectors_is_an_effect_only_if_the_map_knows_it(rated, add_words, components):
    db, x, _ = rated
    words = [f"w{i:03}" for i in range(120)]
    shifted = x + np.eye(12)[0] + np.random.default_rng(1).normal(size=x.shape) / 20
    add_words(db, "s", [*words, *(f"{word}+" for word in words)], np.vstack([x, shifted]), replace=True)
    rows = "SELECT word || use AS word, 'use' || use AS use, word AS pair FROM rated, (VALUES (''), ('+')) t(use)"
    noise = pa.table({"word": words, "f0": np.random.default_rng(2).normal(size=120)})
    real, unrelated = (
        contrast(db, fit_map(db, "s", targets=targets, components=components), "s", rows, by="use", pair="pair")
        for targets in ("rated", noise)
    )
    assert real["p"][0] < 0.001
    assert unrelated["p_fixed_map"][0] < 0.001 < 0.05 < unrelated["p"][0]


def test_the_variance_of_a_map_is_never_below_that_of_the_fits_that_predict(rated):
    db, x, _ = rated
    held_out, first_less_second = fit_map(db, "s", targets="rated").held_out, lambda rows: rows[:1] - rows[1:2]
    wild = replace(held_out.models[0], weights=50 * held_out.models[0].weights)
    held_out = replace(held_out, models=[wild, *held_out.models[1:]])
    of_new_rows, of_seen_rows = (held_out.variance(x, seen, first_less_second)[0] for seen in (False, True))
    assert of_seen_rows.sum() > 100 * of_new_rows.sum()


def test_similarity_is_the_cosine_of_two_keys(rated):
    db, x, _ = rated
    rows, key = "SELECT word, 'w000' AS other, kind FROM rated", ["word", "other"]
    fitted = fit_map(db, "s", targets="rated", components=3)
    decoded = matrix(decode(db, fitted, "s", "rated"))
    for options, vectors in (({}, x), ({"center": True}, x - x.mean(0)), ({"map": fitted}, decoded)):
        cosines = 1 - cdist(vectors, vectors[:1], "cosine")[:, 0]
        np.testing.assert_allclose(similarity(db, "s", rows, key=key, **options)["cosine"], cosines, atol=1e-6)
    groups, expected = similarity(db, "s", rows, key=key, by="kind", map=fitted), cosines.reshape(40, 3)
    np.testing.assert_allclose(groups["cosine"], expected.mean(0), atol=1e-6)
    np.testing.assert_allclose(groups["ci_low"], stats.ttest_1samp(expected, 0).confidence_interval().low, atol=1e-6)


def test_an_interval_of_cosines_counts_a_word_once_in_either_key(rated):
    pairs = "SELECT word AS a, 'w' || (word[2:]::INT + 100) AS b, 1 AS one FROM rated WHERE word < 'w020'"
    both = f"{pairs} UNION ALL SELECT b, a, one FROM ({pairs})"
    once, twice, unrelated = (
        similarity(rated[0], "s", rows, key=["a", "b"], by="one", group=group).rows()[0]
        for rows, group in ((pairs, None), (both, None), (both, "none"))
    )
    assert twice["ci_low"] == pytest.approx(once["ci_low"], abs=0.01)
    assert unrelated["ci_low"] > once["ci_low"] + 0.03
