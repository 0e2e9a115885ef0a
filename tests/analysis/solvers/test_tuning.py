import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.cross_decomposition import PLSRegression
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from lexstore.analysis.solvers import logistic, logistic_tuning, pls_tuning
from lexstore.analysis.solvers.trials import tuning_for


@given(st.integers(1, 40), st.booleans(), st.integers(20, 200), st.integers(0, 99))
def test_no_trial_of_a_fold_has_its_rows_or_splits_a_group(folds, one_split, most_rows, seed):
    groups = np.random.default_rng(seed).permutation(np.arange(150) % 50)
    fold = groups % 2 - 1 if one_split or folds == 1 else groups % folds
    tuning = tuning_for(fold, groups, seed, most_rows)
    for number, choice in enumerate(tuning.choice_of_fold):
        for trial in (trial for trial in tuning.trials if choice in trial.checks):
            train, check = tuning.rows[trial.train], tuning.rows[trial.checks[choice]]
            assert number not in fold[train]
            assert number not in fold[check]
            assert not set(groups[train]) & set(groups[check])
    assert {choice for trial in tuning.trials for choice in trial.checks} == set(tuning.choice_of_fold)


@pytest.mark.parametrize(("rows", "dim"), [(150, 12), (40, 60)])
def test_pls_takes_the_components_that_do_best_in_scikit_learns_trials(problem, rows, dim):
    x, y = problem(rows, dim, 3)
    x, fold = x.astype(float), np.arange(rows) % 10
    tuning, errors = tuning_for(fold, None, 0), np.zeros((5, 12))
    for trial in tuning.trials:
        for count in range(1, 13):
            fitted = PLSRegression(count, tol=1e-12, max_iter=5000).fit(x[trial.train], y[trial.train])
            for choice, check in trial.checks.items():
                errors[choice, count - 1] += np.square(
                    (fitted.predict(x[check]) - y[check]) / y[trial.train].std(0)
                ).sum()
    chosen = pls_tuning.best_components(x, y, fold)
    assert chosen.tolist() == (errors.argmin(1) + 1)[tuning.choice_of_fold].tolist()
    expected = (
        PLSRegression(chosen[3], tol=1e-24, max_iter=50_000).fit(x[fold != 3], y[fold != 3]).predict(x[fold == 3])
    )
    np.testing.assert_allclose(pls_tuning.cross_validate(x, y, fold)[0][fold == 3], expected, atol=1e-7)


def test_pls_keeps_within_the_rank_of_repeated_vectors(problem):
    x, y = problem(60, 20, 2)
    assert pls_tuning.best_components(x[np.arange(60) % 3], y, np.arange(60) % 10).max() <= 2


def converged(c):
    return make_pipeline(StandardScaler(), LogisticRegression(C=c, solver="newton-cg", tol=1e-9))


@pytest.mark.parametrize("classes", [2, 4])
def test_a_probe_takes_a_c_that_does_about_best_in_scikit_learns_trials(problem, classes):
    x, y = problem(300, 40, 1)
    x, labels, fold = x.astype(float), y[:, 0].argsort().argsort() * classes // 300, np.full(300, -1)
    trials = [(trial.train, trial.checks[0]) for trial in tuning_for(fold, None, 0).trials]
    losses = {
        c: sum(log_loss(labels[b], converged(c).fit(x[a], labels[a]).predict_proba(x[b])) for a, b in trials)
        for c in logistic_tuning.candidates_for(300, 40)
    }
    [chosen] = logistic_tuning.best_c(x, labels, fold)
    assert min(losses) < chosen < max(losses)
    assert losses[chosen] < 1.01 * min(losses.values())


@pytest.mark.parametrize("c", [1e-4, 0.01, 30])
def test_scores_at_any_c_are_scikit_learns(problem, c):
    x, y = problem(200, 30, 1)
    labels = (y[:, 0] > np.quantile(y, 0.7)).astype(int)
    expected = converged(c).fit(x.astype(float), labels).decision_function(x.astype(float))
    np.testing.assert_allclose(logistic.fit(x, labels, c).predict(x)[:, 0], expected, atol=0.03)


@pytest.mark.parametrize("folds", [3, 10, 100])
def test_a_folds_own_labels_change_none_of_its_choices(problem, folds):
    x, y = problem(200, 30, 2)
    fold = np.arange(200) % folds
    other = np.where(fold[:, None] == 0, -50 * y, y)
    assert pls_tuning.best_components(x, y, fold)[0] == pls_tuning.best_components(x, other, fold)[0]
    first, second = (logistic_tuning.best_c(x, (each[:, 0] > np.median(y[:, 0])) * 1, fold) for each in (y, other))
    assert first[0] == second[0]
