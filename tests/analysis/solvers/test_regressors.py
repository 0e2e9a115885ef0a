"""Ridge, kernel ridge and the network, and what all fitted maps share."""

import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.compose import TransformedTargetRegressor
from sklearn.kernel_ridge import KernelRidge
from sklearn.linear_model import Ridge, RidgeCV
from sklearn.metrics import r2_score
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import KernelCenterer, StandardScaler

from lexstore.analysis.solvers import kernel, kernel_system, leaving_out, mlp, ridge
from lexstore.analysis.solvers.penalties import PENALTIES
from lexstore.analysis.solvers.splits import validation_mask
from lexstore.store.errors import LexstoreError

every_method = pytest.mark.parametrize("method", [ridge, kernel, mlp])


@given(st.integers(15, 60), st.integers(2, 60), st.integers(1, 4), st.integers(0, 999))
def test_ridge_equals_ridge_cv_in_each_fold(problem, fold_by_fold, rows, dim, features, seed):
    x, y = problem(rows, dim, features, seed)
    fold = np.arange(rows) % 3 - 1
    tuned = TransformedTargetRegressor(RidgeCV(PENALTIES * dim), transformer=StandardScaler())
    expected = fold_by_fold(make_pipeline(StandardScaler(), tuned), x, y, fold)
    assert_allclose(ridge.cross_validate(x, y, fold), expected, rtol=0, atol=1e-7)


def refitted(regressor, x, y, groups, penalties):
    """The regressor whose penalty does best when it is really refitted without each group."""

    def error(penalty):
        total = 0
        for held in groups == np.unique(groups)[:, None]:
            total += np.square(regressor(penalty, x, y, ~held)(held) - y[held]).sum(0) @ (1 / y.var(0))
        return total

    return min(penalties, key=error)


@pytest.mark.parametrize("dim", [8, 70])
def test_ridge_chooses_the_penalty_that_refitting_without_each_group_does(problem, dim):
    x, y = problem(45, dim, 3)
    groups = np.repeat([7, 3, 9, 20, 4, 5, 6], [1, 1, 3, 5, 5, 10, 20])
    z = StandardScaler().fit_transform(x.astype(float))

    def regressor(penalty, z, y, train):
        return lambda rows: Ridge(penalty).fit(z[train], y[train]).predict(z[rows])

    best = refitted(regressor, z, y, groups, PENALTIES * dim)
    assert_allclose(ridge.fit(x, y, groups).predict(x), Ridge(best).fit(z, y).predict(z), atol=1e-8)


@pytest.mark.parametrize("groups", [np.arange(20), np.arange(20) // 3])
def test_kernel_ridge_equals_scikit_learn_at_the_penalty_that_refitting_chooses(problem, groups):
    x, y = problem(25, 6, 2)
    z = StandardScaler().fit(x[:20].astype(float)).transform(x.astype(float))

    def regressor(penalty, gram, y, train):
        train = np.flatnonzero(train)
        centred = KernelCenterer().fit(gram[train][:, train]).transform(gram[:, train])
        fitted = KernelRidge(penalty, kernel="precomputed").fit(centred[train], y[train] - y[train].mean(0))
        return lambda rows: fitted.predict(centred[rows]) + y[train].mean(0)

    gram = rbf_kernel(z, gamma=0.35 / 6)
    best = refitted(regressor, gram[:20, :20], y[:20], groups, PENALTIES)
    expected = regressor(best, gram, y, np.arange(25) < 20)(slice(20, None))
    assert_allclose(kernel.fit(x[:20], y[:20], groups).predict(x[20:]), expected, atol=1e-8)


def test_ridge_on_many_rows_takes_the_best_penalty_of_an_inner_split(problem):
    x, y = problem(5200, 30, 2)
    y += 20 * np.random.default_rng(1).standard_normal(y.shape)
    apart = validation_mask(np.arange(5200), 0.2, np.random.default_rng(0))
    exact = x.astype(float)

    def fitted(penalty, rows):
        return make_pipeline(StandardScaler(), Ridge(penalty)).fit(exact[rows], y[rows])

    def error(penalty):
        return np.square((fitted(penalty, ~apart).predict(exact[apart]) - y[apart]) / y[~apart].std(0)).sum()

    best = min(PENALTIES * 30, key=error)
    assert PENALTIES[0] < best / 30 < PENALTIES[-1]
    assert_allclose(ridge.fit(x, y).predict(x), fitted(best, slice(None)).predict(exact), atol=1e-8)


@pytest.mark.parametrize(("method", "copies"), [(ridge, 4), (ridge, 70), (kernel, 4), (mlp, 4)])
def test_groups_keep_near_copies_from_fooling_the_inner_choice(method, copies):
    rng = np.random.default_rng(0)
    groups = np.repeat(np.arange(150), copies)
    x = rng.standard_normal((150, 80))[groups] + 0.01 * rng.standard_normal((len(groups), 80))
    x, y, fold = x.astype(np.float32), rng.standard_normal((150, 8))[groups], groups % 2
    assert r2_score(y, method.cross_validate(x, y, fold, groups)) > -0.05
    assert r2_score(y, method.cross_validate(x, y, fold)) < -0.1


@every_method
def test_a_folds_predictions_are_those_of_a_fit_that_never_saw_it(problem, method):
    x, y = problem(60, 8, 3)
    x[:, :2], y[:, :2] = 0.1, 0.1
    x[1, 1] = y[1, 1] = 5  # constant without fold 0
    fold, groups = np.arange(60) % 3 - 1, np.arange(60) // 6
    predicted = method.cross_validate(x, y, fold, groups, seed=4)
    assert np.isnan(predicted[fold == -1]).all()
    assert_allclose(predicted[fold == 0, :2], 0.1)
    for held in (fold == 0, fold == 1):
        model = method.fit(x[~held], y[~held], groups[~held], seed=4)
        assert_allclose(predicted[held], model.predict(x[held]), atol=1e-5, equal_nan=False)


@every_method
def test_a_map_is_rebuilt_from_its_arrays(problem, method):
    x, y = problem(40, 8, 3)
    model = method.fit(x, y, groups=np.zeros(40, int))
    assert {array.ndim for array in model.arrays().values()} == {1, 2}
    rebuilt = type(model)(**{name: array.copy() for name, array in model.arrays().items()})
    assert_allclose(rebuilt.predict(x), model.predict(x), equal_nan=False)


@pytest.mark.parametrize("method", [kernel, mlp])
def test_a_curve_is_learnt_where_ridge_fails(method):
    x = np.random.default_rng(0).standard_normal((500, 4), np.float32)
    x = np.tile(x, 5)
    y, fold = np.abs(x[:, :2]).astype(float), np.arange(500) % 2
    assert r2_score(y, ridge.cross_validate(x, y, fold)) < 0.05
    assert r2_score(y, method.cross_validate(x, y, fold)) > 0.7


@given(st.integers(8, 40), st.integers(1, 50), st.integers(0, 999))
def test_the_closed_form_equals_refitting_without_each_group(problem, rows, dim, seed):
    x, y = problem(rows, dim, 2, seed)
    groups = np.unique(np.random.default_rng(seed).integers(rows, size=rows), return_inverse=True)[1]
    z, penalties = StandardScaler().fit_transform(x.astype(float)), np.resize([0.1, 30], groups.max() + 1)
    predicted, whole = leaving_out.Spectrum.of(z).predictions(y, groups, penalties), Ridge(30).fit(z, y)
    pulls, errors = leaving_out.influences(x, y, groups, 30)
    for group, penalty in enumerate(penalties[:4]):
        held = groups == group
        without = Ridge(penalty).fit(z[~held], y[~held])
        assert_allclose(predicted[held], without.predict(z[held]), atol=1e-6)
        if penalty == 30:
            change = (whole.coef_ - without.coef_) / x.astype(float).std(0)
            assert_allclose(errors[held].T @ pulls[held], change, atol=1e-6)


@pytest.mark.parametrize("sizes", [[1] * 62, [20, *[1, 2] * 15]])
def test_leaving_one_out_sees_no_held_out_rating_and_scores_as_refitting_does(problem, sizes):
    """With about as many rows as dimensions, a penalty that is too weak is ruinous."""
    groups = np.repeat(np.arange(len(sizes)), sizes)
    x, y = problem(len(groups), 60, 3)
    predicted, held = ridge.cross_validate(x, y, groups, groups), groups == 0
    changed = np.where(held[:, None], 1000 * y, y)
    assert_allclose(ridge.cross_validate(x, changed, groups, groups)[held], predicted[held], atol=1e-6)
    models = ridge.fit_folds(x, y, groups, groups, 0)
    refitted = np.vstack([model.predict(x[groups == group]) for group, model in enumerate(models)])
    assert r2_score(y, predicted) == pytest.approx(r2_score(y, refitted), abs=0.04)


def test_leaving_one_out_of_kernel_ridge_sees_no_held_out_rating_and_scores_as_refitting_does(problem):
    x, y = problem(50, 12, 2)
    rows = np.arange(50)
    predicted = kernel.cross_validate(x, y, rows)
    assert_allclose(kernel.cross_validate(x, np.where(rows[:, None] == 0, 1000, y), rows)[0], predicted[0], atol=1e-6)
    refitted = np.vstack([model.predict(x[[row]]) for row, model in enumerate(kernel.fit_folds(x, y, rows, None, 0))])
    assert r2_score(y, predicted) == pytest.approx(r2_score(y, refitted), abs=0.02)


@pytest.mark.parametrize("dim", [3, 20])
def test_on_many_rows_iterating_solves_the_same_equations(problem, monkeypatch, dim):
    x, y = problem(300, dim, 3)
    y += np.abs(x[:, :3] - x[:, :3].mean(0)) / x[:, :3].std(0) * y.std(0)
    y[:, 2] = 0.1
    fold, noise = np.arange(300) % 4 - 1, np.random.default_rng(1).normal(size=y.shape)
    for name, value in (("STRIP_ROWS", 64), ("LANDMARKS", 40), ("MOST_KEPT_BYTES", 50_000), ("WEIGHTS_AT_ONCE", 1_200)):
        monkeypatch.setattr(kernel_system, name, value)
    for name, value in (("MOST_FACTORISED", 100), ("FOLDS_AT_ONCE", 2)):
        monkeypatch.setattr(kernel, name, value)
    predicted = kernel.cross_validate(x, y, fold)
    gram = rbf_kernel(StandardScaler().fit_transform(x.astype(float)), gamma=0.35 / dim)
    for number, model in enumerate(kernel.fit_folds(x, y, fold, None, 0)):
        train = fold != number
        centred = KernelCenterer().fit(gram[train][:, train]).transform(gram[:, train])
        exact = KernelRidge(model.penalty, kernel="precomputed").fit(centred[train], y[train] - y[train].mean(0))
        assert_allclose(predicted[~train], exact.predict(centred[~train]) + y[train].mean(0), atol=0.01 * y.std())
    changed = kernel.cross_validate(x, np.where(fold[:, None] == 0, noise, y), fold)
    assert_allclose(changed[fold == 0], predicted[fold == 0], atol=1e-3 * y.std())
    assert abs(r2_score(noise[fold >= 0], kernel.cross_validate(x, noise, fold)[fold >= 0])) < 0.05


def test_on_many_rows_that_repeat_their_words_the_penalty_is_as_strong_as_all_rows_need(problem, monkeypatch):
    x, y = problem(300, 20, 8)
    groups = np.repeat(np.arange(60), 12)
    once = r2_score(y[60:], kernel.fit(x[:60], y[:60]).predict(x[60:]))
    monkeypatch.setattr(kernel_system, "LANDMARKS", 100)
    monkeypatch.setattr(kernel, "MOST_FACTORISED", 100)
    monkeypatch.setattr(kernel, "TUNING_ROWS", 100)
    model = kernel.fit(x[groups], y[groups], groups)
    assert r2_score(y[60:], model.predict(x[60:])) > once - 0.02
    fold = groups % 2
    changed = np.where(fold[:, None] == 0, 0, y[groups])
    before, after = (kernel.fit_folds(x[groups], each, fold, groups, 0)[0] for each in (y[groups], changed))
    assert before.penalty == after.penalty


@pytest.mark.parametrize("dim", [5, 60])
def test_many_more_features_than_rows_get_the_predictions_of_each_folds_fit(problem, dim):
    x, y = problem(30, dim, 700)
    y[:, 3] = 0.1
    fold = np.arange(30) % 4 - 1
    predicted = ridge.cross_validate(x, y, fold)
    assert np.isnan(predicted[fold < 0]).all() and (predicted[fold >= 0, 3] == 0.1).all()
    for held in (fold == 0, fold == 2):
        assert_allclose(predicted[held], ridge.fit(x[~held], y[~held]).predict(x[held]), atol=1e-6)


def test_the_network_follows_its_seed(problem):
    x, y = problem(50, 8, 2)
    first, again, other = (mlp.cross_validate(x, y, np.arange(50) % 2, seed=seed) for seed in (0, 0, 1))
    assert_array_equal(first, again)
    assert not np.allclose(first, other)


def test_the_kernel_refuses_too_many_rows():
    with pytest.raises(LexstoreError, match="at most 60,000 rows"):
        kernel.fit(np.zeros((60_001, 2), np.float32), np.zeros((60_001, 1)))


@given(st.lists(st.integers(1, 50), min_size=2, max_size=30), st.integers(0, 99))
def test_an_inner_split_takes_whole_groups_and_leaves_some(sizes, seed):
    groups = np.repeat(np.arange(len(sizes)), sizes)
    apart = validation_mask(groups, 0.2, np.random.default_rng(seed))
    assert 0 < apart.mean() <= 0.5
    assert not set(groups[apart]) & set(groups[~apart])


def test_the_solvers_load_neither_scipy_nor_scikit_learn():
    program = (
        "from lexstore.analysis.solvers import kernel, logistic, metrics, mlp, pls, ridge, sparse_pca;"
        "import sys; print({'scipy', 'sklearn'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", program], text=True).strip() == "set()"
