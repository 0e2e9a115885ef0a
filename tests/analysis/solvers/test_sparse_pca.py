import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.decomposition import SparsePCA

from lexstore.analysis.solvers import sparse_pca
from lexstore.store.errors import LexstoreError


def test_the_components_are_scikit_learns_in_the_features_order(problem):
    y = problem(200, 3, 6)[1]
    theirs = SparsePCA(6, method="cd", random_state=0).fit(y).components_
    theirs = np.abs(theirs[np.abs(theirs).argmax(0)])
    reduction = sparse_pca.fit(y)
    assert_allclose(reduction.loadings, theirs, atol=1e-3)
    assert_array_equal(reduction.leading_features, range(6))


def test_new_rows_come_back_from_their_scores_and_a_constant_feature_scores_zero(problem):
    y = problem(100, 3, 4)[1]
    y[:, 2] = 0.1
    reduction = sparse_pca.fit(y[20:])
    scores = reduction.transform(y[:20])
    assert_allclose(reduction.inverse(scores), y[:20])
    assert not scores[:, 2].any()


def test_too_many_features_are_refused():
    with pytest.raises(LexstoreError, match="--features"):
        sparse_pca.fit(np.zeros((5, 2500)))
