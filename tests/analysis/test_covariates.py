import numpy as np
import pytest
from sklearn.linear_model import LinearRegression, RidgeCV
from sklearn.metrics import explained_variance_score
from sklearn.preprocessing import StandardScaler

from lexstore.analysis import map_features
from lexstore.analysis.solvers.penalties import PENALTIES
from lexstore.store import LexstoreError

OPTIONS = {"targets": "rated", "features": "f0", "cv": "fold"}


def plain(x, y, covariates, fold):
    """The variance that the covariates explain, and that with ridge on what they leave."""
    alone, together = np.empty((2, len(y)))
    for number in np.unique(fold):
        train, held = fold != number, fold == number
        y_fit, x_fit = (LinearRegression().fit(covariates[train], a[train]).predict(covariates) for a in (y, x))
        rest = StandardScaler().fit((x - x_fit)[train]).transform(x - x_fit)
        ridge = RidgeCV(PENALTIES * x.shape[1]).fit(rest[train], (y - y_fit)[train])
        alone[held], together[held] = y_fit[held], y_fit[held] + ridge.predict(rest[held])
    return explained_variance_score(y, alone), explained_variance_score(y, together)


def test_unique_variance_is_scikit_learns_for_numbers_and_classes(rated):
    db, x, y = rated
    [row] = map_features(db, "s", covariates="f1, F2,kind", **OPTIONS).rows()
    alone, together = plain(x, y[:, 0], np.hstack([y[:, 1:3], np.eye(3)[np.arange(120) % 3, 1:]]), np.arange(120) % 4)
    found = [row[name] for name in ("covariate_variance", "explained_variance", "unique_variance")]
    assert found == pytest.approx([alone, together, together - alone], abs=1e-5)
    assert row["metric"] == "unique_variance" and 0 < row["ci_low"] < row["unique_variance"] < row["ci_high"]


@pytest.mark.parametrize("method", ["ridge", "pls", "kernel"])
def test_a_space_that_repeats_a_covariate_adds_nothing_and_nor_does_noise(rated, add_words, tmp_path, method):
    db, _, y = rated
    copies = np.outer(y[:, 1], np.arange(1, 9)).astype(np.float16)
    add_words(tmp_path / "store.lex", "copy", db.rows("rated")["word"].to_pylist(), copies)
    rows = "SELECT word, f1, f0 + 2 * f1 AS time FROM rated"
    result = map_features(db, ["copy", "random:20"], targets=rows, covariates="f1", method=method)
    copy, noise = result.rows()
    assert result.features == ["time"] and copy["covariate_variance"] > 0.6 and copy["unique_variance"] == 0
    assert copy["ci_low"] < 0 < copy["ci_high"] and noise["ci_low"] < 0


def test_units_repeats_and_missing_values_of_covariates(rated, caplog):
    db = rated[0]
    expected = map_features(db, "s", covariates="f1", **OPTIONS | {"targets": "FROM rated WHERE word > 'w004'"})
    rows = "SELECT *, CASE WHEN word > 'w004' THEN 1e9 + 1e4 * f1 END AS c1, f1 AS c2, 7 AS c3 FROM rated"
    found = map_features(db, "s", covariates="c*", **OPTIONS | {"targets": rows})
    assert found["skipped"] == [5] and found["unique_variance"] == pytest.approx(expected["unique_variance"], abs=1e-6)
    assert "5 of 120 rows have no value for some covariate (c1)" in caplog.text


def test_layers_components_features_and_comparisons_all_take_covariates(db):
    options = {"targets": "nouns", "covariates": "size", "cv": 4}
    result = map_features(db, "bert@all", compare=True, **options)
    assert "size" not in result.features and result.plot().axes[0].get_ylabel() == "unique_variance"
    assert result["difference"][1:] == pytest.approx(result["unique_variance"][1:] - result["unique_variance"][0])
    by_feature = map_features(db, "bert", show="features", **options)
    assert by_feature["unique_variance"].mean() == pytest.approx(result["unique_variance"][-1])
    assert map_features(db, "bert", components="1,3", **options)["components"].tolist() == [1, 3]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"covariates": "f0"}, "would predict itself"),
        ({"covariates": "word"}, "too many for 120 rows"),
        ({"covariates": "c", "targets": "SELECT *, {'a': f1} AS c FROM rated"}, "'c' holds struct"),
        ({"covariates": "c", "targets": "SELECT *, unnest([f1, f2])::VARCHAR AS c FROM rated"}, "TRY_CAST"),
        ({"covariates": "f1", "save": "m"}, "does not go with --covariates"),
        ({"metric": "unique_variance"}, "metric cannot be"),
    ],
)
def test_mistakes_are_named(rated, options, message):
    with pytest.raises(LexstoreError, match=message):
        map_features(rated[0], "s", **OPTIONS | options)
