import numpy as np
import pyarrow as pa
import pytest
from scipy import stats
from scipy.spatial.distance import cdist

from lexstore.analysis import similarity
from lexstore.query import near
from lexstore.store import LexstoreError

WORDS = np.array([f"w{i:03}" for i in range(120)])
KEY = ["a", "b"]


def cosines(a, b):
    return 1 - cdist(a, b, "cosine")


@pytest.fixture
def pairs(rated):
    """60 pairs without a shared word, with a rating that follows their cosine, and has ties."""
    x = rated[1]
    cosine = cosines(x[:60], x[60:]).diagonal()
    rating = np.round(4 * cosine + np.random.default_rng(0).normal(size=60))
    return pa.table({"a": WORDS[:60], "b": WORDS[60:], "rating": rating, "kind": ["x", "y"] * 30}), cosine, rating


def test_rho_is_scipys_and_its_interval_the_bootstraps(rated, pairs):
    table, cosine, rating = pairs
    [row] = similarity(rated[0], "s", table, key=KEY, against="RATING").rows()
    assert (row["rows"], row["rho"]) == (60, pytest.approx(stats.spearmanr(cosine, rating)[0]))
    draws = np.random.default_rng(0).integers(60, size=(1000, 60))
    resampled = np.percentile([stats.spearmanr(cosine[i], rating[i])[0] for i in draws], [2.5, 97.5])
    assert [row["ci_low"], row["ci_high"]] == pytest.approx(resampled, abs=0.04)
    by_kind = similarity(rated[0], "s", table, key=KEY, against="rating", by="kind")
    assert by_kind["rho"] == pytest.approx([stats.spearmanr(cosine[i::2], rating[i::2])[0] for i in (0, 1)])


def test_repeating_the_rows_does_not_narrow_the_interval(rated, pairs):
    once, often = (
        similarity(rated[0], "s", pa.concat_tables([pairs[0]] * n), key=KEY, against="rating").rows()[0] for n in (1, 9)
    )
    assert (often["ci_low"], often["ci_high"]) == pytest.approx((once["ci_low"], once["ci_high"]))


def test_compare_finds_the_better_space_and_noise_finds_nothing(rated, pairs, tmp_path):
    result = similarity(rated[0], ["random", "s", "random:50"], pairs[0], key=KEY, against="rating", compare=True)
    noise, real, other_noise = result.rows()
    assert noise["ci_low"] < 0 < noise["ci_high"] and noise["p"] is None
    assert real["difference"] == pytest.approx(real["rho"] - noise["rho"]) and real["p"] < 0.01
    assert real["p"] == pytest.approx(2 * real["p_uncorrected"]) and other_noise["p"] > 0.05
    assert result.plot().axes[0].get_xlabel() == "rho"


def test_a_row_without_a_rating_is_left_out_and_counted(rated, pairs):
    table, cosine, rating = pairs
    table = table.set_column(2, "rating", pa.array(rating, mask=np.arange(60) < 7))
    [row] = similarity(rated[0], "s", table, key=KEY, against="rating").rows()
    assert (row["rows"], row["skipped"]) == (53, 7)
    assert row["rho"] == pytest.approx(stats.spearmanr(cosine[7:], rating[7:])[0])


@pytest.mark.parametrize("pairwise", [False, True])
def test_cosines_that_differ_only_by_rounding_have_no_correlation(rated, pairs, pairwise):
    [row] = similarity(rated[0], "s", pairs[0], key=["a", "a"], against="rating", pairwise=pairwise).rows()
    assert row["rho"] is None


@pytest.mark.parametrize("center", [False, True])
def test_a_vector_of_zeros_has_no_cosine_and_is_counted_in_its_own_group(rated, pairs, add_words, center):
    db, x, _ = rated
    add_words(db, "z", WORDS, np.where(np.isin(np.arange(120), [0, 60, 2])[:, None], 0, x))
    options = {"key": KEY, "by": "kind", "center": center}
    assert similarity(db, "z", pairs[0], **options)["rows"].tolist() == [28, 30]
    assert similarity(db, ["s", "z"], pairs[0], against="rating", **options)["skipped"].tolist() == [2, 2, 0, 0]
    assert len(near(db, "z", "w000", center=center)) == 0


def test_pairwise_is_the_mean_over_all_pairs_and_standardize_uses_the_whole_space(rated):
    db, x, _ = rated
    lists = pa.table({"a": [list(WORDS[:3]), [WORDS[9]]], "b": [list(WORDS[3:8]), list(WORDS[10:12])]})
    for vectors, options in ((x, {}), (stats.zscore(x), {"standardize": True}), (x - x.mean(0), {"center": True})):
        sides = [(vectors[:3], vectors[3:8]), (vectors[9:10], vectors[10:12])]
        found = similarity(db, "s", lists, key=KEY, pairwise=True, **options)["cosine"]
        assert found == pytest.approx([cosines(a, b).mean() for a, b in sides], abs=1e-6)
        found = similarity(db, "s", lists, key=KEY, **options)["cosine"]
        assert found == pytest.approx([cosines([a.mean(0)], [b.mean(0)]).item() for a, b in sides], abs=1e-6)
        expected = np.sort(cosines(vectors[:1], vectors[1:])[0])[::-1][:4]
        assert near(db, "s", "w000", k=4, **options)["cosine"] == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"against": "kind"}, "column of numbers"),
        ({"against": "ratin"}, "Did you mean 'rating'"),
        ({"against": "rating", "compare": True}, "two or more"),
    ],
)
def test_mistakes_are_named(rated, pairs, options, message):
    with pytest.raises(LexstoreError, match=message):
        similarity(rated[0], "s", pairs[0], key=KEY, **options)
