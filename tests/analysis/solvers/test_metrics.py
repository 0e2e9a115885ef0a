import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from numpy.testing import assert_allclose, assert_array_equal
from scipy.stats import rankdata, spearmanr
from sklearn.metrics import average_precision_score, explained_variance_score, mean_squared_error
from sklearn.metrics.pairwise import cosine_similarity

from lexstore.analysis.solvers import metrics

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning", "ignore::scipy.stats.ConstantInputWarning")

tied_pairs = arrays(float, st.tuples(st.just(2), st.integers(2, 9), st.integers(2, 9)), elements=st.integers(-2, 3))


def scipy_columns(a, b):
    return np.array([spearmanr(u, v).statistic for u, v in zip(a.T, b.T, strict=True)])


def noisy(rows, features, seed=0):
    rng = np.random.default_rng(seed)
    gold = rng.standard_normal((rows, features))
    return gold + rng.standard_normal(gold.shape), gold


@given(tied_pairs)
def test_spearman_with_ties_and_constants_is_scipys(pair):
    a, b = pair
    assert_allclose(metrics.column_spearman(a, b), scipy_columns(a, b), atol=1e-12)
    assert_allclose(metrics.row_spearman(a, b), scipy_columns(a.T, b.T), atol=1e-12)


def test_centring_removes_the_correlation_that_feature_means_give():
    a, b = np.random.default_rng(0).standard_normal((2, 200, 14)) + np.arange(14)
    assert metrics.row_spearman(a, b).mean() > 0.9
    expected = scipy_columns((a - b.mean(0)).T, (b - b.mean(0)).T)
    assert_allclose(metrics.centered_row_spearman(a, b), expected, atol=1e-12)


def test_errors_are_scikit_learns_and_a_constant_feature_is_left_out():
    predicted, gold = noisy(50, 4)
    gold[:, 0] = 0.1
    assert_allclose(metrics.mse(predicted, gold), mean_squared_error(gold, predicted, multioutput="raw_values"))
    explained = metrics.explained_variance(predicted, gold)
    assert metrics.defined_mean(explained) == pytest.approx(explained_variance_score(gold[:, 1:], predicted[:, 1:]))
    assert np.isnan(metrics.defined_mean(explained[:1]))


def test_training_means_leave_out_the_rows_own_fold():
    means = metrics.training_means(np.array([[1.0], [3], [8], [4]]), np.array([0, 0, 1, -1]))
    assert_allclose(means[:, 0], [6, 6, 8 / 3, np.nan])


def test_retrieval_ranks_are_those_of_the_whole_cosine_matrix():
    predicted, gold = noisy(1100, 6)
    expected = rankdata(-cosine_similarity(predicted, gold), "min", axis=1).diagonal()
    assert_array_equal(metrics.retrieval_ranks(predicted, gold), expected)
    assert_array_equal(metrics.retrieval_ranks(predicted, gold, top=10), expected.clip(max=11))


def test_equal_and_parallel_gold_rows_share_the_better_rank():
    gold = np.tile(noisy(7, 65)[1], (90, 1)) * np.arange(1, 631)[:, None]
    predicted = gold + 0.1
    predicted[0] = 0
    assert metrics.retrieval_ranks(predicted, gold).tolist() == [630] + [1] * 629


@given(tied_pairs)
def test_average_precision_with_ties_is_scikit_learns(pair):
    expected = [average_precision_score(g > 0, p) if g.max() > 0 else np.nan for p, g in zip(*pair, strict=True)]
    assert_allclose(metrics.average_precision(*pair), expected)


@pytest.mark.parametrize("rows", [40, 500])
@pytest.mark.parametrize("ratings", [np.positive, np.round, lambda gold: gold.clip(min=0.5)])
def test_influences_predict_spearman_of_the_resampled_rows(rows, ratings):
    a, b = noisy(rows, 2)
    b = ratings(b)
    draws = np.random.default_rng(1).integers(rows, size=(400, rows))
    exact = np.array([metrics.column_spearman(a[draw], b[draw]) for draw in draws])
    rho, influence = metrics.spearman_influence(a, b)
    ours = rho + influence[draws].mean(1)
    assert ((ours - exact).std(0) < 2 / rows).all()
    assert_allclose(ours.std(0), exact.std(0), rtol=0.15)


def test_influences_come_with_spearman_itself_even_if_perfect_or_undefined():
    a, b = noisy(30, 3)
    b[:, 0], b[:, 1] = a[:, 0], 1
    assert_allclose(metrics.spearman_influence(a, b)[0], scipy_columns(a, b))
