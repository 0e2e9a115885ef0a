import pickle

import numpy as np
import pytest
from sklearn.decomposition import PCA
from sklearn.manifold import trustworthiness

from lexstore.analysis import project
from lexstore.store import LexstoreError


def points(result):
    return np.column_stack([result["x"], result["y"]])


@pytest.mark.parametrize("rows", [2, 8, 120])
def test_pca_is_scikit_learns_in_the_order_of_the_rows(rated, rows):
    db, x, _ = rated
    result = project(db, "s", f"FROM (FROM rated LIMIT {rows}) ORDER BY word DESC")
    assert points(result) == pytest.approx(PCA(2).fit_transform(x[:rows])[::-1], abs=1e-4)


def test_layers_do_not_flip_and_each_gets_a_panel(db):
    result = project(db, "bert@all", "nouns", color="alive")
    layers = points(result).reshape(4, -1, 2)
    assert ((layers[1:] * layers[:-1]).sum(1) > 0).all()
    titles = [axes.get_title() for axes in pickle.loads(pickle.dumps(result)).plot().axes]
    assert titles[:4] == [f"bert@{layer}" for layer in range(4)]


def test_tsne_keeps_neighbours_and_takes_one_layer(db):
    rows = "FROM tokens LIMIT 40"
    assert trustworthiness(db.vectors("bert", rows), points(project(db, "bert", rows, method="tsne"))) > 0.8
    with pytest.raises(LexstoreError, match="one layer at a time"):
        project(db, "bert@all", rows, method="tsne")


def test_an_axis_runs_from_minus_one_to_one(rated):
    db, x, _ = rated
    score = project(db, "s", "rated", axis="w000, W001:w002")["score"]
    assert [score[:2].mean(), score[2]] == pytest.approx([-1, 1], abs=1e-5)
    assert np.corrcoef(score, x @ (x[2] - x[:2].mean(0)))[0, 1] == pytest.approx(1)
    assert project(db, "s", "rated", axis=(["w000", "w001"], ["w002"]))["score"] == pytest.approx(score)
    for axis, message in (("w000", "two lists"), ("w000:nope", "lacks 'nope'"), ("w000:w000", "same vector")):
        with pytest.raises(LexstoreError, match=message):
            project(db, "s", "rated", axis=axis)


def test_in_a_token_space_an_end_is_the_mean_of_its_words_tokens(db):
    result = project(db, "bert@1,2", "tokens", axis="seal:The")
    for layer in (1, 2):
        own = result["layer"] == layer
        means = [
            result["score"][own & (np.char.lower(result["form"].astype(str)) == w)].mean() for w in ("seal", "the")
        ]
        assert means == pytest.approx([-1, 1], abs=1e-4)
    with pytest.raises(LexstoreError, match="no token of 'zebu'"):
        project(db, "bert", "nouns", axis="seal:zebu")
