import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from sklearn.cross_decomposition import PLSRegression
from sklearn.linear_model import LinearRegression

from lexstore.analysis.solvers import pls
from lexstore.analysis.solvers.eigenvectors import top_eigenvectors
from lexstore.store.errors import LexstoreError


def converged(components):
    return PLSRegression(components, tol=1e-24, max_iter=50000)


@pytest.mark.parametrize(
    ("rows", "dim", "features", "folds"),
    [
        (40, 12, 5, 40),
        (30, 90, 6, 30),
        (110, 9, 1, 110),
        (900, 20, 4, 3),
        (60, 15, 200, 3),
        (40, 150, 200, 3),
        (170, 140, 160, 2),
    ],
)
def test_every_number_of_components_equals_scikit_learn(problem, fold_by_fold, rows, dim, features, folds):
    x, y = problem(rows, dim, features)
    fold = np.arange(rows) % folds
    for components, ours in zip([6, 1], pls.cross_validate(x, y, fold, [6, 1]), strict=True):
        assert_allclose(ours, fold_by_fold(converged(components), x, y, fold), rtol=0, atol=1e-8)


@given(
    st.integers(22, 50),
    st.integers(3, 50),
    st.integers(1, 5),
    st.sampled_from([1, 3, 21]),
    st.integers(0, 999),
)
def test_any_folds_equal_scikit_learn_and_fold_minus_one_is_not_predicted(
    problem, fold_by_fold, rows, dim, features, folds, seed
):
    x, y = problem(rows, dim, features, seed)
    fold = np.random.default_rng(seed).permutation(rows) % (folds + 1) - 1
    expected = fold_by_fold(converged(3), x, y, fold)
    assert_allclose(pls.cross_validate(x, y, fold, [3])[0], expected, rtol=0, atol=1e-8)


@pytest.mark.parametrize("shape", [(80, 20, 4), (20, 80, 4)])
def test_a_fit_predicts_new_rows_as_scikit_learn_does(problem, shape):
    x, y = problem(*shape)
    expected = converged(5).fit(x[5:].astype(float), y[5:]).predict(x[:5].astype(float))
    assert_allclose(pls.fit(x[5:], y[5:], 5).predict(x[:5]), expected, rtol=0, atol=1e-8)


@pytest.mark.parametrize(("rows", "folds"), [(24, 24), (900, 4), (12, 4)])
def test_columns_that_are_constant_or_extreme_in_one_fold_stay_exact(problem, fold_by_fold, rows, folds):
    x, y = problem(rows, 10, 4)
    x[:, :2], y[:, :2] = 0.5, 0
    x[0, 1], y[1, 1], x[2, 2] = 2, 1, 1e6
    fold = np.arange(rows) % folds
    expected = fold_by_fold(converged(3), x, y, fold)
    assert_allclose(pls.cross_validate(x, y, fold, [3])[0], expected, rtol=1e-9, atol=1e-8)


def test_constant_targets_are_predicted_as_they_are(problem):
    x, _ = problem(30, 8, 1)
    assert_allclose(pls.cross_validate(x, np.full((30, 2), 0.1), np.arange(30) % 3, [4]), 0.1)


@pytest.mark.parametrize("noise", [0, 1])
def test_as_many_components_as_dimensions_is_least_squares(problem, fold_by_fold, noise):
    x, y = problem(300, 80, 2)
    y, fold = x[:, :2] + noise * y, np.arange(300) % 20
    expected = fold_by_fold(LinearRegression(tol=1e-12), x, y, fold)
    assert_allclose(pls.cross_validate(x, y, fold, [80])[0], expected, rtol=0, atol=1e-8)


def test_components_past_a_perfect_fit_change_nothing(problem, fold_by_fold):
    x, y = problem(60, 400, 3)
    fold = np.arange(60) % 10
    many, most = pls.cross_validate(x, y, fold, [30, 53])
    assert_allclose(many, fold_by_fold(converged(30), x, y, fold), rtol=0, atol=1e-8)
    assert_allclose(most, fold_by_fold(converged(53), x, y, fold), rtol=0, atol=1e-8)


@pytest.mark.parametrize("asked", [9, 1000])
@pytest.mark.parametrize("dim", [12, 60])
def test_too_many_components_name_the_largest_usable_number(problem, asked, dim):
    x, y = problem(30, dim, 3)
    x = x[[*np.arange(29) % 9, 9]]  # Ten vectors, of rank 9 once centred, and the last fold lacks one.
    with pytest.raises(LexstoreError, match="at most 8 "):
        pls.cross_validate(x, y, np.arange(30), [asked])
    assert np.isfinite(pls.cross_validate(x, y, np.arange(30), [8])).all()
    with pytest.raises(LexstoreError, match="at most 9 "):
        pls.fit(x, y, asked + 1)


def test_rounding_to_float32_adds_no_rank(problem):
    x, y = problem(100, 4, 3)
    with pytest.raises(LexstoreError, match="at most 4 "):
        pls.fit(x @ np.random.default_rng(0).random((4, 30), np.float32), y, 5)


def test_what_cannot_be_fitted_is_refused(problem):
    x, y = problem(10, 4, 2)
    with pytest.raises(LexstoreError, match="one vector"):
        pls.fit(np.ones_like(x), y, 1)
    with pytest.raises(LexstoreError, match="at least 1"):
        pls.fit(x, y, 0)
    with pytest.raises(LexstoreError, match="fewer than 2 rows"):
        pls.cross_validate(x, y, np.zeros(10, int), [1])


@pytest.mark.parametrize("size", [3, 65, 150])
@pytest.mark.parametrize("second", [0, 0.5, 0.9999, 1])
def test_the_top_eigenvector_is_found_however_close_the_second(size, second):
    axes = np.linalg.qr(np.random.default_rng(0).standard_normal((size, size)))[0]
    matrix = axes * [1, *np.linspace(second, 0, size - 1)] @ axes.T
    vector = top_eigenvectors(matrix[None])[0]
    vector /= np.linalg.norm(vector)
    assert_allclose(matrix @ vector, vector, rtol=0, atol=1e-12)
