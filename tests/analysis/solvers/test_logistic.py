import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from lexstore.analysis.solvers import logistic, preconditioners
from lexstore.store.errors import LexstoreError


def converged():
    return make_pipeline(StandardScaler(), LogisticRegression(solver="newton-cg", tol=1e-9, max_iter=999))


def classes_of(y, count):
    return (y[:, 0].argsort().argsort() / len(y) * count).astype(int)


@pytest.mark.parametrize(
    ("rows", "dim", "classes", "folds"),
    [(600, 40, 2, 5), (300, 400, 2, 5), (500, 30, 4, 3), (200, 250, 3, 3), (70, 5, 2, 70)],
)
def test_predictions_agree_with_scikit_learn(problem, fold_by_fold, rows, dim, classes, folds):
    x, y = problem(rows, dim, 1)
    labels, fold = 3 * classes_of(y, classes) + 1, np.arange(rows) % folds
    expected = fold_by_fold(converged(), x, labels, fold)
    assert np.mean(logistic.cross_validate(x, labels, fold) == expected) >= 0.995


@given(st.integers(12, 150), st.integers(1, 80), st.integers(2, 5), st.integers(0, 999))
def test_scores_are_scikit_learns(problem, rows, dim, classes, seed):
    x, y = problem(rows, dim, 1, seed)
    labels = classes_of(y, classes)
    expected = converged().fit(x.astype(float), labels).decision_function(x.astype(float))
    assert_allclose(logistic.fit(x, labels).predict(x), expected.reshape(rows, -1), rtol=0, atol=0.03)


def test_collinear_features_and_a_rare_class_converge(problem, caplog):
    x, y = problem(3000, 6, 1)
    x = x @ np.random.default_rng(0).random((6, 65), np.float32)
    labels = (classes_of(y, 500) == 0).astype(int)
    expected = converged().fit(x.astype(float), labels).decision_function(x.astype(float))
    assert_allclose(logistic.fit(x, labels).predict(x)[:, 0], expected, rtol=0, atol=0.03)
    assert not caplog.records


@pytest.mark.parametrize("lone", [0, 1, 2])
def test_a_fold_that_lacks_a_class_is_fitted_on_the_others(problem, fold_by_fold, lone):
    x, y = problem(90, 5, 1)
    labels, fold = classes_of(y, 3), np.arange(90) % 3
    fold[labels == lone] = 0
    assert_array_equal(logistic.cross_validate(x, labels, fold), fold_by_fold(converged(), x, labels, fold))


@pytest.mark.parametrize("fold", [[0, 0, 0, 1, 1, 1], [0, 0, 0, -1, -1, -1]])
def test_a_fold_with_one_class_predicts_it_and_fold_minus_one_is_not_predicted(problem, fold):
    fold = np.array(fold)
    predicted = logistic.cross_validate(problem(6, 3, 1)[0], np.array([4, 4, 4, 7, 7, 7]), fold)
    assert_array_equal(predicted, np.where(fold < 0, -1, [7, 7, 7, 4, 4, 4]))


def test_columns_that_are_constant_or_extreme_in_one_fold_change_no_other(problem, fold_by_fold):
    x, y = problem(200, 8, 1)
    x[:, :2] = 0.1
    x[0, 1], x[1, 2], x[2, 3] = 3, 1e8, 300 * x[:, 3].std()
    labels, fold = classes_of(y, 2), np.arange(200) % 4
    assert_array_equal(logistic.cross_validate(x, labels, fold), fold_by_fold(converged(), x, labels, fold))


def test_classes_may_share_one_preconditioner(problem, monkeypatch):
    monkeypatch.setattr(preconditioners, "MOST_INVERSE_CELLS", 0)
    x, y = problem(200, 10, 1)
    labels = classes_of(y, 5)
    expected = converged().fit(x.astype(float), labels).decision_function(x.astype(float))
    assert_allclose(logistic.fit(x, labels).predict(x), expected, rtol=0, atol=0.03)


def test_one_class_and_too_many_are_refused():
    x = np.zeros((10000, 1), np.float32)
    with pytest.raises(LexstoreError, match="two or more classes"):
        logistic.fit(x, np.zeros(10000, int))
    with pytest.raises(LexstoreError, match="10,000 classes"):
        logistic.cross_validate(x, np.arange(10000), np.arange(10000) // 2)
