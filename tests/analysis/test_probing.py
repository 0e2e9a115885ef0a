import numpy as np
import pytest
from scipy import stats
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import balanced_accuracy_score, roc_auc_score
from sklearn.model_selection import PredefinedSplit, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from lexstore.analysis import explain, explanation, fit_map, probe
from lexstore.analysis.probing import control_labels
from lexstore.analysis.solvers.top_features import overlap_precision
from lexstore.analysis.studies.paper_settings import outcome_tests, papers_map
from lexstore.store import LexstoreError

FOLD = np.arange(120) % 4
TASKS = "SELECT task, word, fold, value > 1 AS label FROM (UNPIVOT rated ON f1, f2, f3, f4 INTO NAME task VALUE value)"


def pipeline():
    return make_pipeline(StandardScaler(), LogisticRegression(tol=1e-10, max_iter=10_000))


def test_many_tasks_of_two_and_three_classes_match_scikit_learn(rated):
    db, x, y = rated
    rows = """SELECT 'sign' AS task, word, fold, if(f0 > 0, 'plus', 'minus') AS label FROM rated UNION ALL
              SELECT 'three', word, fold, if(f1 > 1, 'high', if(f1 > 0, 'mid', 'low')) FROM rated"""
    labels = np.where(y[:, 0] > 0, "plus", "minus"), np.select([y[:, 1] > 1, y[:, 1] > 0], ["high", "mid"], "low")
    expected = [cross_val_predict(pipeline(), x, each, cv=PredefinedSplit(FOLD)) for each in labels]
    assert (
        probe(db, "s", task=rows, c=1, cv="fold", show="items")["predicted"].tolist()
        == np.concatenate(expected).tolist()
    )
    for row, gold, predicted in zip(probe(db, "s", task=rows, c=1, cv="fold").rows(), labels, expected, strict=True):
        assert row["ci_low"] < row["accuracy"] == (gold == predicted).mean() < row["ci_high"]
        assert row["majority"] == np.unique(gold, return_counts=True)[1].max() / 120
        assert row["balanced_accuracy"] == pytest.approx(balanced_accuracy_score(gold, predicted))


def test_control_labels_are_random_per_word_and_at_chance_on_unseen_words(rated):
    words = np.repeat(np.arange(2000), 2)
    labels = control_labels(words, (words < 500).astype(int), 0)
    assert np.array_equal(labels[::2], labels[1::2])
    assert (labels[:1000].mean(), labels[1000:].mean()) == pytest.approx((0.25, 0.25), abs=0.06)
    rows = "SELECT 'w' || range % 400 AS word, range % 2 AS label FROM range(1600)"
    unseen, seen = (probe(rated[0], "random:500", task=rows, control=True, group=g).rows()[0] for g in (None, "none"))
    assert unseen["control_accuracy"] == pytest.approx(0.5, abs=0.08)
    assert seen["control_accuracy"] > 0.95
    assert unseen["selectivity"] == unseen["accuracy"] - unseen["control_accuracy"]


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("rated", "column named label"),
        ("SELECT word, 1 AS label FROM rated", "two or more"),
        ("SELECT word, f0 AS label FROM rated", "lexstore map"),
    ],
)
def test_what_is_no_task_gets_a_message(rated, rows, message):
    with pytest.raises(LexstoreError, match=message):
        probe(rated[0], "s", task=rows)


def test_ap_of_an_example_worked_out_by_hand():
    # The task's top three are 0, 1 and 2. The items lead with (0, 3, 1), (2, 1, 0) and (3, 4, 0).
    decoded = np.array([[5, 3, 1, 4, 2], [3, 4, 5, 1, 2], [3, 2, 1, 5, 4]])
    expected = [(1 + 1 / 2 + 2 / 3) / 3, 1, (0 + 0 + 1 / 3) / 3]
    np.testing.assert_allclose(overlap_precision(decoded, np.array([0, 1, 2])), expected)


@pytest.mark.parametrize("rank", ["pattern", "weight"])
def test_top_features_come_from_the_training_items(rated, rank):
    db, x, y = rated
    fitted, label, train = papers_map(db, "s", "rated", 6), y[:, 2] > 1, FOLD > 0
    decoded = fitted.predict(x)
    model = pipeline().fit(decoded[train], label[train])
    pattern = np.corrcoef(model.decision_function(decoded[train]), decoded[train].T)[0, 1:]
    top = np.argsort(-(pattern if rank == "pattern" else model[-1].coef_[0]))[:3]
    ap = overlap_precision(decoded[~train], top)
    rows = "SELECT word, f2 > 1 AS label, if(fold = 0, 'test', 'train') AS split FROM rated"
    [row] = explain(db, fitted, "s", task=rows, top=3, c=1, rank=rank).rows()
    assert row["top_features"] == [f"f{i}" for i in top]
    assert row["ap_diff"] == pytest.approx(ap[label[~train]].mean() - ap[~label[~train]].mean())
    assert row["accuracy"] == probe(db, "s", task=rows, c=1)["accuracy"]


def test_auc_is_scikit_learns_and_only_for_two_classes(rated):
    db, x, y = rated
    rows, train = "SELECT word, {} AS label, if(fold = 0, 'test', 'train') AS split FROM rated", FOLD > 0
    scores = pipeline().fit(x[train], y[train, 0] > 0).decision_function(x[~train])
    expected = roc_auc_score(y[~train, 0] > 0, scores)
    assert probe(db, "s", task=rows.format("f0 > 0"), c=1)["auc"] == pytest.approx([expected], abs=0.005)
    assert probe(db, "s", task=rows.format("kind")).rows()[0]["auc"] is None


def test_a_tuned_probe_on_noise_keeps_to_the_majority_where_c_1_falls_below_it(rated):
    rows = "SELECT range::VARCHAR AS word, range % 10 < 3 AS label FROM range(600)"
    tuned, fixed = (probe(rated[0], "random", task=rows, c=c).rows()[0] for c in (None, 1))
    assert fixed["ci_high"] < fixed["majority"] < tuned["ci_high"]
    assert tuned["accuracy"] > 0.68


def test_leaving_one_out_of_even_classes_scores_at_chance_and_not_below(rated):
    rows = "SELECT range::VARCHAR AS word, range % 2 AS label FROM range(300)"
    [row] = probe(rated[0], "random:50", task=rows, cv="loo").rows()
    assert (row["accuracy"], row["auc"]) == pytest.approx((0.5, 0.5), abs=0.1)


def test_any_scikit_learn_classifier_is_a_method(rated):
    db, x, y = rated
    rows = "SELECT word, fold, f0 > 0 AS label FROM rated"
    expected = cross_val_predict(SVC(), x, y[:, 0] > 0, cv=PredefinedSplit(FOLD))
    assert probe(db, "s", task=rows, cv="fold", method=SVC(), show="items")["predicted"].tolist() == expected.tolist()
    assert probe(db, "s", task=rows, method=SVC())["auc"] > 0.7


def test_explain_compares_only_items_that_the_labels_do_not_set_apart(rated):
    db = rated[0]
    fitted = fit_map(db, "s", targets="rated")
    real = explanation(db, fitted, "s", task=TASKS, top=2, cv="fold")
    assert real.tests()["between"].tolist() == ["positive, negative", "TP, FP", "FN, TN"]
    items = real.items.df()
    centred = items[["ap", "label"]].astype(float).groupby(items["task"]).transform(lambda each: each - each.mean())
    assert real.tests()["difference"][0] == pytest.approx(stats.linregress(centred["label"], centred["ap"]).slope)
    assert real.tests()["p"][0] < 0.001

    noise = "SELECT task, word, hash(task || word) % 2 AS label FROM rated, range(20) AS t(task)"
    shuffled = explanation(db, fitted, "s", task=noise, top=2, c=1)
    assert outcome_tests(shuffled.by_outcome())[0]["p"] < 0.001  # the paper's Kruskal-Wallis test
    assert shuffled.tests()["p"].min() > 0.05


def test_the_papers_tests_agree_with_scipy():
    tp, tn, fp, fn = np.random.default_rng(0).normal([[1], [0], [0.5], [0.2]], size=(4, 30))
    p = {row["between"]: row["p"] for row in outcome_tests({"TP": tp, "TN": tn, "FP": fp, "FN": fn})}
    assert p["TP, TN, FP, FN"] == pytest.approx(stats.kruskal(tp, tn, fp, fn).pvalue)
    assert p["TP, FN"] == pytest.approx(min(1, 6 * stats.mannwhitneyu(tp, fn).pvalue))
