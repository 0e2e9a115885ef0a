import pickle

import numpy as np
import pytest
from scipy import stats
from scipy.spatial.distance import cdist
from sklearn.cross_decomposition import PLSRegression
from sklearn.linear_model import Ridge
from sklearn.metrics import average_precision_score, explained_variance_score
from sklearn.model_selection import PredefinedSplit, cross_val_predict
from sklearn.svm import SVC, SVR

from lexstore.analysis import contrast, decode, evaluate, explain, fit_map, map_features, probe, similarity
from lexstore.store import LexstoreError

FOLD = np.arange(120) % 4
FEATURES = [f"f{i}" for i in range(6)]


def pls(components):
    return PLSRegression(components, tol=1e-24, max_iter=50_000)


def matrix(result):
    return np.column_stack([result[name] for name in FEATURES])


def mean_rho(a, b):
    return np.mean([stats.spearmanr(u, v).statistic for u, v in zip(a, b, strict=True)])


def test_every_metric_matches_scikit_learn_and_scipy(rated):
    db, x, y = rated
    for row in map_features(db, "s", targets="rated", components="2..4:2", cv="fold").rows():
        predicted = cross_val_predict(pls(row["components"]), x, y, cv=PredefinedSplit(FOLD))
        distances = cdist(predicted, y, "cosine")
        ranks = 1 + (distances < distances.diagonal()[:, None]).sum(1)
        training_means = np.array([y[fold != FOLD].mean(0) for fold in FOLD])
        expected = {
            "rows": 120,
            "mse": np.square(predicted - y).mean(),
            "explained_variance": explained_variance_score(y, predicted),
            **{f"top{n}": (ranks <= n).mean() for n in (1, 5, 10)},
            "item_rho": mean_rho(predicted, y),
            "item_rho_centered": mean_rho(predicted - training_means, y - y.mean(0)),
            "item_rho_centered_pooled": mean_rho(predicted - y.mean(0), y - y.mean(0)),
            "feature_r": stats.pearsonr(predicted - training_means, y).statistic.mean(),
            "feature_rho": mean_rho((predicted - training_means).T, y.T),
            "feature_rho_pooled": mean_rho(predicted.T, y.T),
        }
        assert {name: row[name] for name in expected} == pytest.approx(expected, abs=1e-8)


def test_items_features_and_groups_show_the_same_predictions(rated):
    db, x, y = rated
    predicted = cross_val_predict(pls(3), x, y, cv=PredefinedSplit(FOLD))
    options = {"targets": "FROM rated ORDER BY word DESC", "components": 3, "cv": "fold"}
    items = map_features(db, "s", show="items", **options)
    np.testing.assert_allclose(matrix(items), predicted[::-1], atol=1e-8)
    np.testing.assert_array_equal(items["given_f4"], y[::-1, 4])
    features = map_features(db, "s", show="features", **options)
    np.testing.assert_allclose(features["mse"], np.square(predicted - y).mean(0))
    groups = map_features(db, "s", by="KIND", **options)
    assert groups["kind"].tolist() == ["a", "b", "c"]
    np.testing.assert_allclose(groups["item_rho"], [mean_rho(predicted[i::3], y[i::3]) for i in range(3)])


def test_sparse_norms_get_mean_average_precision(rated):
    db, _, y = rated
    options = {"targets": "SELECT word, (COLUMNS('f\\d') > 2)::INT FROM rated", "components": 3}
    items = map_features(db, "s", show="items", **options)
    predicted = np.column_stack([items[name] for name in items.columns[-12:-6]])
    expected = np.mean([average_precision_score(g, p) for g, p in zip(y > 2, predicted, strict=True) if g.any()])
    [row] = map_features(db, "s", **options).rows()
    assert row["mean_ap"] == pytest.approx(expected)
    assert row["mean_ap"] > row["mean_ap_baseline"]
    assert (row["metric"], row["ci_low"] < row["mean_ap"] < row["ci_high"]) == ("mean_ap", True)


def test_spaces_are_scored_on_the_same_rows(rated, add_words):
    db, x, _ = rated
    add_words(db, "few", [f"w{i:03}" for i in range(100)], x[:100])
    rows = "SELECT word, CASE WHEN word > 'w004' THEN f0 END AS a, f1 FROM rated"
    whole, few = map_features(db, ["s", "few"], targets=rows, components=2).rows()
    assert (whole["rows"], whole["skipped"]) == (95, 25)
    assert whole | {"space": "few"} == few


def test_an_undefined_correlation_is_null_and_left_out_of_the_mean(rated):
    options = {"targets": "SELECT word, f0, 3 AS flat FROM rated", "components": 2}
    good, flat = map_features(rated[0], "s", show="features", **options).rows()
    assert flat["rho"] is None
    assert map_features(rated[0], "s", **options)["feature_rho"] == pytest.approx([good["rho"]])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"components": 13}, "12"),
        ({"components": "1..999999999999"}, "1 to 2,000"),
        ({"components": 2, "method": "ridge"}, "is for pls"),
        ({"components": "2,3", "save": "m"}, "keeps one map"),
        ({"cv": "flod"}, "Did you mean 'fold'"),
        ({"cv": 1}, "2 or more folds"),
        ({"group": "kind"}, "3 group.*--cv 3"),
        ({"compare": True}, "two or more"),
        ({"method": SVC()}, "not a regressor"),
        ({"method": Ridge(), "save": "m"}, "no pickles"),
    ],
)
def test_mistakes_get_cause_and_remedy(rated, options, message):
    with pytest.raises(LexstoreError, match=message):
        map_features(rated[0], "s", targets="rated", **options)


def test_sparse_pca_is_fitted_inside_the_fold_and_names_its_components(rated):
    db = rated[0]
    split = "SELECT * REPLACE ({} AS f0), if(fold = 0, 'test', 'train') AS split FROM rated"

    def held_out(f0):
        fit = evaluate(db, "s", targets=split.format(f0), features="f?", components=3, reduce="sparse-pca")
        y = fit.targets.y[fit.sample.rows]
        x = fit.targets.population.vectors(fit.selections[0], fit.sample.rows)
        return fit.names, fit.regressor.cross_validate(x, y, fit.sample.fold, fit.sample.groups)[0].predicted

    names, predicted = held_out("f0")
    assert names == FEATURES
    np.testing.assert_array_equal(predicted, held_out("if(fold = 0, f1 * 50, f0)")[1])


def test_a_by_column_never_overwrites_a_column_of_the_result(rated):
    db, rows = rated[0], "SELECT *, kind AS components, kind AS rho, kind AS layer, 'w000' AS other FROM rated"
    for name, own, result in (
        ("components", 2, map_features(db, "s", targets=rows, components=2, by="components")),
        ("layer", 0, similarity(db, "s", rows, key=["word", "other"], by="layer")),
    ):
        assert (result[name].tolist(), result[f"{name}_1"].tolist()) == ([own] * 3, ["a", "b", "c"])
    features = map_features(db, "s", targets=rows, components=2, by="rho", show="features")
    assert set(features["rho_1"]) == {"a", "b", "c"}


def test_the_default_is_ridge_and_components_imply_pls(rated):
    def method(**options):
        [row] = map_features(rated[0], "s", targets="rated", **options).rows()
        return row["method"], row["components"]

    assert (method(), method(components=4)) == (("ridge", None), ("pls", 4))
    assert method(method="pls")[1] >= 5  # six features follow from six directions
    assert map_features(rated[0], "random", targets="rated", method="pls")["components"] == 1


@pytest.mark.parametrize("cv", [10, "loo"])
def test_the_default_does_not_overfit_noise_and_finds_nothing_in_it(rated, cv):
    [row] = map_features(rated[0], "random:300", targets="rated", cv=cv).rows()
    assert row["explained_variance"] > -0.04
    assert row["ci_low"] < 0 < row["ci_high"]
    assert abs(row["item_rho_centered"]) < 0.12


def test_a_features_unit_changes_nothing(rated):
    rows = "SELECT word, f0, f1, {} * (hash(word) % 1000)::DOUBLE AS noise FROM rated"
    small, large = (
        map_features(rated[0], "s", targets=rows.format(unit), features="*", show="features") for unit in (1e-3, 1e3)
    )
    np.testing.assert_allclose(small["explained_variance"], large["explained_variance"], atol=1e-9)


def test_leave_one_out_takes_5000_rows_and_refuses_more(rated):
    rows = "SELECT range::VARCHAR word, sin(range) y FROM range({})"
    assert map_features(rated[0], "random:4", targets=rows.format(5000), cv="loo")["rows"] == 5000
    with pytest.raises(LexstoreError, match="5,000 rows"):
        map_features(rated[0], "random:4", targets=rows.format(5001), cv="loo")


def test_compare_is_a_paired_test_that_doubles_the_variance_and_is_corrected_over_the_table(rated):
    db, _, y = rated
    spaces, options = ["s", "random:9", "random:5"], {"targets": "rated", "components": 3}
    errors = [np.square(matrix(map_features(db, s, show="items", **options)) - y).mean(1) for s in spaces[:2]]
    first, second, _ = map_features(db, spaces, compare=True, metric="mse", **options).rows()
    assert first["p"] is None
    expected = 2 * stats.t.sf(abs(stats.ttest_rel(*errors).statistic) / np.sqrt(2), 119)
    assert (second["p_uncorrected"], second["p"]) == pytest.approx((expected, 2 * expected), rel=1e-6, abs=0)
    assert second["difference_low"] < second["difference"] == pytest.approx(second["mse"] - first["mse"])
    by_kind = map_features(db, spaces, compare=True, by="kind", **options)
    np.testing.assert_allclose(by_kind["p"], np.minimum(6 * by_kind["p_uncorrected"], 1))


def test_spaces_are_compared_though_pls_chooses_other_components_for_each(rated):
    first, second = map_features(rated[0], ["s", "random"], targets="rated", method="pls", compare=True).rows()
    assert first["components"] != second["components"]
    assert second["p"] < 0.001


@pytest.mark.parametrize(
    ("options", "reason"),
    [
        ({"metric": "feature_rho_pooled"}, "Use --metric feature_rho"),
        ({"metric": "explained_variance", "cv": 0.3}, "on one split"),
        ({"group": "kind", "cv": 3}, "fewer than 5 groups"),
    ],
)
def test_an_interval_that_cannot_be_calibrated_is_left_out_with_its_reason(rated, caplog, options, reason):
    _, row = map_features(rated[0], ["s", "random"], targets="rated", compare=True, **options).rows()
    assert [row[name] for name in ("ci_low", "ci_high", "difference_low", "p")] == [None] * 4
    assert row["difference"] < 0
    assert reason in caplog.text


@pytest.mark.parametrize("estimator", [Ridge(3), SVR()])
def test_any_scikit_learn_regressor_is_a_method(rated, estimator):
    db, x, y = rated
    expected = np.column_stack([cross_val_predict(estimator, x, each, cv=PredefinedSplit(FOLD)) for each in y.T])
    items = map_features(db, "s", targets="rated", method=estimator, cv="fold", show="items")
    np.testing.assert_allclose(matrix(items), expected, atol=1e-8)
    assert decode(db, fit_map(db, "s", targets="rated", method=estimator), "s", ["w001"])["seen"].all()


def test_results_can_be_pickled_with_their_pictures(rated):
    db, task = rated[0], "SELECT word, f0 > 0 AS label FROM rated"
    fitted = pickle.loads(pickle.dumps(fit_map(db, "s", targets="rated")))
    for result in (
        *(map_features(db, "s", targets="rated", show=show) for show in ("summary", "features", "items")),
        decode(db, fitted, "s", "rated"),
        contrast(db, fitted, "s", "rated", by="kind"),
        probe(db, "s", task=task),
        explain(db, fitted, "s", task=task),
        similarity(db, "s", "SELECT word, 'w000' AS other FROM rated", key=["word", "other"]),
    ):
        again = pickle.loads(pickle.dumps(result))
        assert again.table == result.table
        assert again.plot().axes
