import numpy as np
import pyarrow as pa
import pytest

from lexstore.analysis import evaluate, map_features
from lexstore.analysis.sampling.features import feature_names
from lexstore.store import LexstoreError

RNG = np.random.default_rng(0)
FEATURES = [f"f{i}" for i in range(6)]


def rating(low=1, high=7):
    return RNG.uniform(low, high, 60)


def whole(low, high):
    return RNG.integers(low, high + 1, 60)


def chosen(**columns):
    return feature_names(pa.table(columns), None, [])


def test_keys_and_columns_that_options_name_are_not_features(rated):
    db = rated[0]
    rows = "SELECT *, 1 AS rater_id, 2 AS position, word[2:]::INT // 2 AS item, fold AS f, fold % 2 AS half FROM rated"
    assert evaluate(db, "s", targets=rows, cv="f", by="half").names == FEATURES
    assert evaluate(db, "s", targets=rows, features="F5,f[01]").names == ["f5", "f0", "f1"]
    with pytest.raises(LexstoreError, match="not numbers"):
        evaluate(db, "s", targets=rows, features="kind")


@pytest.mark.parametrize(
    ("name", "values"),
    [
        *((name, RNG.permutation(9000)[:60]) for name in ("id", "wordID", "column_1", "Unnamed: 0", "X", "...1", "No")),
        ("anything", RNG.permutation(60)),
        ("anything", np.arange(0.0, 600, 10)),
        *(
            (name, rating(0.5, 3))
            for name in ("val_sd", "V.SD.Sum", "SD(val)", "valStd", "valsd", "val_var", "log_freq", "Zipf")
        ),
        *((name, whole(3, 7)) for name in ("n", "V.Rat.Sum", "nRaters", "count", "length", "item", "split")),
    ],
)
def test_ids_row_numbers_and_statistics_are_left_out_with_a_word(caplog, name, values):
    assert chosen(**{name: values}, val=rating(), aro=rating()) == ["val", "aro"]
    assert f"Not taken for ratings: {name}" in caplog.text


@pytest.mark.parametrize("name", ["split", "item", "Number", "count", "x", "rat"])
def test_a_rating_keeps_a_name_that_bookkeeping_has_too(name):
    assert name in chosen(**{name: rating()}, val=rating())
    assert name in chosen(**{name: whole(1, 7)}, val=whole(1, 7))


def test_a_raters_number_is_no_rating_even_on_the_same_scale():
    assert chosen(rater=whole(1, 6), list=whole(1, 7), val=whole(1, 7), position=rating()) == ["val", "position"]


def test_items_that_are_numbered_within_the_scale_are_no_rating():
    assert chosen(item=np.arange(60) // 2 + 1, val=whole(0, 50)) == ["val"]


def test_frequencies_or_numbers_with_no_rating_beside_them_are_what_is_predicted():
    assert chosen(no=np.arange(60), frequency=rating()) == ["frequency"]
    assert chosen(magnitude=np.arange(60)) == ["magnitude"]


def test_features_of_long_norms_called_split_and_item_make_no_folds(rated):
    rows = """PIVOT (SELECT word, feature, 1 AS frequency FROM (UNPIVOT rated ON f0 AS {}, f1 AS {}, f2, f3
                     INTO NAME feature VALUE value) WHERE value > 1.5)
              ON feature USING coalesce(sum(frequency), 0) GROUP BY word"""
    named, plain = (map_features(rated[0], "s", targets=rows.format(*n)) for n in (["split", "item"], ["h", "g"]))
    assert named.features == ["f2", "f3", "item", "split"]
    assert named.rows() == plain.rows()
    for features in ("f?", "*"):
        some = evaluate(rated[0], "s", targets=rows.format("split", "item"), features=features)
        assert some.sample.description == "10, with rows grouped by word"
    assert some.names == named.features


@pytest.mark.parametrize(
    ("columns", "proposal"),
    [
        ({"Size.M": rating(), "Size.SD": rating(), "known": rating(0.8, 1)}, "Size.M"),
        ({"val": rating(), "aro": rating(), "rt": rating(400, 900)}, "val,aro"),
        ({"val": rating(), "aro": rating(), "is noun": whole(0, 1)}, "val,aro"),
        ({"a b": rating(100, 700), "c": rating(100, 700), "recall": rating(0, 1)}, "'a b,c'"),
    ],
)
def test_columns_of_several_kinds_stop_with_a_proposal(columns, proposal):
    with pytest.raises(LexstoreError, match=f"not one kind of rating.*--features {proposal},"):
        chosen(**columns)
    assert feature_names(pa.table(columns), "*", []) == list(columns)


def test_token_ids_under_another_name_are_no_feature(db):
    assert evaluate(db, "bert", targets="SELECT token_id, token_id AS other, size FROM nouns", features="*").names == [
        "size"
    ]


def test_a_result_shows_its_features(rated):
    result = map_features(rated[0], "s", targets="rated")
    assert result.features == FEATURES
    assert repr(result).endswith("Features (6): f0, f1, f2, f3, f4, f5")
