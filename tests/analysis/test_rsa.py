import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from scipy.spatial.distance import pdist

from lexstore.analysis import rsa
from lexstore.analysis.geometry import pairs as pair_values
from lexstore.analysis.geometry.pairs import Pairs, centred_products, ranked_distances, sums_by_row
from lexstore.analysis.inference.pair_scores import score_of
from lexstore.store import LexstoreError


def spearman(x, y, kept=slice(None)):
    return stats.spearmanr(*(pdist(each, "cosine").round(9)[kept] for each in (x, y)))[0]


def cka(x, y):
    """From the unbiased HSIC of Song et al. (2012)."""

    def hsic(a, b):
        n, k, m = len(a), a @ a.T, b @ b.T
        np.fill_diagonal(k, 0)
        np.fill_diagonal(m, 0)
        return (k * m).sum() + k.sum() * m.sum() / ((n - 1) * (n - 2)) - 2 * k.sum(0) @ m.sum(0) / (n - 2)

    return hsic(x, y) / np.sqrt(hsic(x, x) * hsic(y, y))


def score(prepare, x, y, pairs):
    return score_of(sums_by_row(prepare(x, pairs), prepare(y, pairs), pairs).sum(0))


@given(st.integers(12, 40), st.integers(2, 6), st.integers(1, 3), st.integers(0, 999))
def test_scores_equal_direct_computations_across_strips_ties_and_groups(rows, dim, size, seed):
    rng = np.random.default_rng(seed)
    x, y = rng.normal(size=(rows, dim)) + 5, rng.integers(1, 4, size=(rows, 3)).astype(float)
    groups = rng.permutation(rows) // size
    first, second = np.triu_indices(rows, 1)
    unrelated = groups[first] != groups[second]
    levels = np.eye(rows)[first[unrelated]] + np.eye(rows)[second[unrelated]]
    products = np.column_stack([(each @ each.T)[first, second][unrelated] for each in (x, y)])
    left = products - levels @ np.linalg.lstsq(levels, products)[0]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(pair_values, "STRIP_ROWS", 7)
        patch.setattr(pair_values, "RANKED_AT_ONCE", 16)
        assert score(ranked_distances, x, y, Pairs(groups)) == pytest.approx(spearman(x, y, unrelated), abs=1e-5)
        assert score(centred_products, x, y, Pairs.all_of(rows)) == pytest.approx(cka(x, y), abs=1e-4)
        assert score(centred_products, x, y, Pairs(groups)) == pytest.approx(np.corrcoef(left.T)[0, 1], abs=1e-4)


@pytest.mark.parametrize(("method", "direct"), [("spearman", spearman), ("cka", cka)])
def test_a_space_against_ratings_with_the_interval_of_a_full_jackknife(rated, method, direct):
    db, x, y = rated
    real, noise = rsa(db, ["s", "random"], rows="rated", method=method).rows()
    assert (real["against"], real["rows"], real["score"]) == ("features", 120, pytest.approx(direct(x, y), abs=1e-5))
    without_each = [direct(np.delete(x, i, 0), np.delete(y, i, 0)) for i in range(120)]
    assert real["ci_high"] - real["ci_low"] == pytest.approx(2 * 1.98 * np.std(without_each) * 119**0.5, rel=0.15)
    assert real["p"] < 0.001 and noise["p"] > 0.05 and noise["ci_low"] < 0 < noise["ci_high"]
    [scaled] = rsa(db, "s", rows="rated", method=method, standardize=True)["score"]
    assert scaled == pytest.approx(direct(stats.zscore(x), stats.zscore(y)), abs=1e-5)


def test_one_feature_is_compared_by_its_differences(rated):
    db, x, y = rated
    expected = stats.spearmanr(pdist(x, "cosine"), pdist(y[:, :1]))[0]
    assert rsa(db, "s", rows="rated", features="f0")["score"] == pytest.approx([expected], abs=1e-5)


@pytest.mark.parametrize("method", ["spearman", "cka"])
def test_rows_that_repeat_a_word_do_not_make_noise_significant(rated, method):
    repeated = "FROM (FROM rated LIMIT 12), range(10) AS copies(copy_id)"
    [row] = rsa(rated[0], "random", rows=repeated, method=method).rows()
    assert row["score"] > row["score_adjusted"] + 0.1
    assert row["p"] > 0.05 and row["ci_low"] < 0 and row["ci_high"] >= row["score"]
    assert rsa(rated[0], "random", rows=repeated, method=method, group="none")["p"] < 0.001


@pytest.mark.parametrize(("method", "direct"), [("spearman", spearman), ("cka", cka)])
def test_layers_against_layers_make_a_heat_map_without_tests(db, method, direct):
    result = rsa(db, "bert@all", against="bert@1,3", rows="nouns", method=method)
    layers = [db.vectors(f"bert@{layer}", "nouns").astype(float) for layer in range(4)]
    assert result["score"] == pytest.approx([direct(a, layers[b]) for a in layers for b in (1, 3)], abs=1e-4)
    assert result["against_layer"].tolist() == [1, 3] * 4 and result.table["p"].null_count == 8
    assert result.plot().axes[0].images[0].get_array().shape == (4, 2)
    curve = rsa(db, "bert@1", against="bert@all", rows="nouns", method=method)
    assert curve["score"] == pytest.approx(result["score"][::2], abs=1e-5)
    assert curve.plot().axes[0].lines[0].get_xdata().tolist() == [0, 1, 2, 3]


@pytest.mark.parametrize(("method", "direct"), [("spearman", spearman), ("cka", cka)])
def test_vectors_of_zeros_do_not_make_two_unrelated_spaces_agree(rated, add_words, method, direct):
    words, (a, b) = np.arange(100).astype(str), 2 + np.random.default_rng(0).normal(size=(2, 100, 10))
    a[:10] = b[:12] = 0
    add_words(rated[0], "a", words, a)
    add_words(rated[0], "b", words, b)
    [row] = rsa(rated[0], "a", against="b", rows=pa.table({"word": words}), method=method).rows()
    assert (row["rows"], row["skipped"], row["score"]) == (88, 12, pytest.approx(direct(a[12:], b[12:]), abs=1e-4))
    assert row["p"] > 0.05


def test_too_many_or_too_few_rows_are_refused(rated):
    for count in (3, 20_001):
        with pytest.raises(LexstoreError, match=f"4 to 20,000 rows, not {count:,}"):
            rsa(rated[0], "random:2", against="random:3", rows=pa.table({"word": np.arange(count).astype(str)}))
    with pytest.raises(LexstoreError, match="not with both"):
        rsa(rated[0], "s", against="random", features="f0", rows="rated")


def test_the_lengths_of_lists_raise_the_score_of_noise_but_not_what_is_tested(rated):
    rng = np.random.default_rng(0)
    lists = pa.table({"word": [rng.integers(10**9, size=n).astype(str).tolist() for n in rng.integers(1, 13, 100)]})
    [row] = rsa(rated[0], "random", against="random", rows=lists).rows()
    assert row["score"] > 0.8 and abs(row["score_adjusted"]) < 0.05 and row["p"] > 0.05 and row["ci_low"] < 0
    unequal = pa.table({"word": [rng.integers(10**9, size=n).astype(str).tolist() for n in range(1, 21)]})
    assert rsa(rated[0], "random", against="random", rows=unequal).rows()[0]["p"] is None
    assert abs(rsa(rated[0], "random", against="random:768", rows="rated")["score"][0]) < 0.05
