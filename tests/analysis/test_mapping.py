import numpy as np
import pytest
from scipy import stats
from scipy.spatial.distance import cdist
from sklearn.cross_decomposition import PLSRegression
from sklearn.metrics import average_precision_score, explained_variance_score
from sklearn.model_selection import PredefinedSplit, cross_val_predict

from lexstore.analysis import contrast, decode, evaluate, fit_map, map_features, similarity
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
            "item_rho_centered": mean_rho(predicted - y.mean(0), y - y.mean(0)),
            "feature_rho": mean_rho((predicted - training_means).T, y.T),
            "feature_rho_pooled": mean_rho(predicted.T, y.T),
        }
        assert {name: row[name] for name in expected} == pytest.approx(expected, abs=1e-8)


def test_items_features_and_groups_show_the_same_predictions(rated):
    db, x, y = rated
    predicted = cross_val_predict(pls(3), x, y, cv=PredefinedSplit(FOLD))
    options = {"targets": "FROM rated ORDER BY word DESC", "components": 3, "cv": "fold"}
    np.testing.assert_allclose(matrix(map_features(db, "s", show="items", **options)), predicted[::-1], atol=1e-8)
    features = map_features(db, "s", show="features", **options)
    np.testing.assert_allclose(features["mse"], np.square(predicted - y).mean(0))
    groups = map_features(db, "s", by="KIND", **options)
    assert groups["kind"].tolist() == ["a", "b", "c"]
    np.testing.assert_allclose(groups["item_rho"], [mean_rho(predicted[i::3], y[i::3]) for i in range(3)])


@pytest.mark.parametrize("metric", ["feature_rho_pooled", "explained_variance", "mse"])
def test_intervals_agree_with_a_plain_bootstrap(rated, metric):
    db, _, y = rated
    options = {"targets": "rated", "components": 3, "cv": "fold"}
    predicted = matrix(map_features(db, "s", show="items", **options))
    statistic = {
        "feature_rho_pooled": lambda a, b: (
            np.corrcoef(stats.rankdata(a, axis=0).T, stats.rankdata(b, axis=0).T).diagonal(6).mean()
        ),
        "explained_variance": lambda a, b: np.mean(1 - (a - b).var(0) / b.var(0)),
        "mse": lambda a, b: np.square(a - b).mean(),
    }[metric]
    draws = np.random.default_rng(1).integers(120, size=(1000, 120))
    low, high = np.percentile([statistic(predicted[rows], y[rows]) for rows in draws], [2.5, 97.5])
    [row] = map_features(db, "s", metric=metric, **options).rows()
    assert (row["ci_low"], row["ci_high"]) == pytest.approx((low, high), abs=0.15 * (high - low))


def test_compare_is_a_paired_test_against_the_first(rated):
    db, _, y = rated
    options = {"targets": "rated", "components": 3}
    errors = [np.square(matrix(map_features(db, s, show="items", **options)) - y).mean(1) for s in ("s", "random:9")]
    first, second = map_features(db, ["s", "random:9"], compare=True, metric="mse", **options).rows()
    assert first["p"] is None
    assert second["p"] == pytest.approx(stats.ttest_rel(*errors).pvalue)
    assert second["difference_low"] < second["difference"] == pytest.approx(second["mse"] - first["mse"])


def test_sparse_norms_get_mean_average_precision(rated):
    db, _, y = rated
    options = {"targets": "SELECT word, (COLUMNS('f\\d') > 2)::INT FROM rated", "components": 3}
    items = map_features(db, "s", show="items", **options)
    predicted = np.column_stack([items[name] for name in items.columns[-6:]])
    expected = np.mean([average_precision_score(g, p) for g, p in zip(y > 2, predicted, strict=True) if g.any()])
    [row] = map_features(db, "s", **options).rows()
    assert row["mean_ap"] == pytest.approx(expected)
    assert row["mean_ap"] > row["mean_ap_baseline"]


def test_which_columns_are_features(rated):
    db = rated[0]
    rows = "SELECT *, 1 AS rater_id, 2 AS position, f0 * 9 AS item, fold AS block, fold % 2 AS half FROM rated"
    assert evaluate(db, "s", targets=rows, cv="block", by="half").names == FEATURES
    assert evaluate(db, "s", targets=rows, features="F5,f[01]").names == ["f5", "f0", "f1"]
    with pytest.raises(LexstoreError, match="not numbers"):
        evaluate(db, "s", targets=rows, features="kind")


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
    ],
)
def test_mistakes_get_cause_and_remedy(rated, options, message):
    with pytest.raises(LexstoreError, match=message):
        map_features(rated[0], "s", targets="rated", **options)


def test_leave_one_out_refuses_too_many_rows(rated):
    with pytest.raises(LexstoreError, match="5,000 rows"):
        map_features(rated[0], "random:4", targets="SELECT range::VARCHAR word, range y FROM range(5001)", cv="loo")


@pytest.mark.parametrize("method", ["pls", "ridge", "kernel", "mlp"])
def test_a_saved_map_predicts_as_when_it_was_fitted(rated, method):
    db, x, y = rated
    options = {"targets": "rated", "method": method, "components": 3 if method == "pls" else None}
    assert map_features(db, "s", save="m", cv=3, **options)["feature_rho"] > 0.4
    decoded = matrix(decode(db, "m", "s", "rated"))
    np.testing.assert_array_equal(decoded, fit_map(db, "s", **options).predict(x))
    if method == "pls":
        np.testing.assert_allclose(decoded, pls(3).fit(x, y).predict(x), atol=1e-8)
    top = decode(db, "m", "s", ["w007"], top=2).rows()[0]
    assert top["top_features"] == [FEATURES[i] for i in np.argsort(-decoded[7])[:2]]


def test_sparse_pca_is_fitted_inside_the_fold_and_names_its_components(rated):
    db = rated[0]
    split = "SELECT * REPLACE ({} AS f0), if(fold = 0, 'test', 'train') AS split FROM rated"

    def held_out(f0):
        fit = evaluate(db, "s", targets=split.format(f0), components=3, reduce="sparse-pca")
        y = fit.targets.y[fit.sample.rows]
        x = fit.targets.population.vectors(fit.selections[0], fit.sample.rows)
        return fit.names, fit.regressor.cross_validate(x, y, fit.sample.fold, fit.sample.groups)

    names, predicted = held_out("f0")
    assert names == FEATURES
    np.testing.assert_array_equal(predicted, held_out("if(fold = 0, f1 * 50, f0)")[1])


def test_contrast_agrees_with_scipy(rated):
    db, x, _ = rated
    fitted = fit_map(db, "s", targets="rated", components=3)
    a, b, c = (fitted.predict(x[i::3]) for i in range(3))
    rows = "SELECT word, kind, word[2:]::INT // 3 AS trio FROM rated ORDER BY hash(word)"
    for options, p in (
        ({"levels": "c,A"}, stats.mannwhitneyu(c, a).pvalue),
        ({"levels": "c,a", "pair": "trio"}, stats.wilcoxon(c, a).pvalue),
        ({}, stats.kruskal(a, b, c).pvalue),
    ):
        result = contrast(db, fitted, "s", rows, by="kind", **options)
        np.testing.assert_allclose(result["p"], np.minimum(6 * p, 1))
        np.testing.assert_allclose(result["c"], c.mean(0))
        np.testing.assert_allclose(result["difference"], (c - a).mean(0) if options else np.nan)


def test_similarity_is_the_cosine_of_two_keys(rated):
    db, x, _ = rated
    rows, key = "SELECT word, 'w000' AS other, kind FROM rated", ["word", "other"]
    fitted = fit_map(db, "s", targets="rated", components=3)
    for options, vectors in (({}, x), ({"center": True}, x - x.mean(0)), ({"map": fitted}, fitted.predict(x))):
        cosines = 1 - cdist(vectors, vectors[:1], "cosine")[:, 0]
        np.testing.assert_allclose(similarity(db, "s", rows, key=key, **options)["cosine"], cosines, atol=1e-6)
    groups = similarity(db, "s", rows, key=key, by="kind", map=fitted)
    np.testing.assert_allclose(groups["cosine"], cosines.reshape(40, 3).mean(0), atol=1e-6)
    assert (groups["ci_low"] < groups["cosine"]).all()


def test_a_by_column_never_overwrites_a_column_of_the_result(rated):
    db, rows = rated[0], "SELECT *, kind AS components, kind AS rho, kind AS layer, 'w000' AS other FROM rated"
    for name, own, result in (
        ("components", 2, map_features(db, "s", targets=rows, components=2, by="components")),
        ("layer", 0, similarity(db, "s", rows, key=["word", "other"], by="layer")),
    ):
        assert (result[name].tolist(), result[f"{name}_1"].tolist()) == ([own] * 3, ["a", "b", "c"])
    features = map_features(db, "s", targets=rows, components=2, by="rho", show="features")
    assert set(features["rho_1"]) == {"a", "b", "c"}
