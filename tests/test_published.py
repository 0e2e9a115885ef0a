"""Real data and real models, against figures that independent programs measured on the same files."""

import numpy as np
import pytest

from lexstore.analysis import contrast, explain, fit_map, map_features, probe, rsa, similarity
from lexstore.analysis.studies.proietti import IN_LEMMA_ORDER, TRANSITIVE, Alternation
from lexstore.ingest import ingest_dataset, ingest_table, ingest_tokens, ingest_vectors
from lexstore.query import connect
from lexstore.store import LexstoreError

DISTILBERT = "distilbert/distilbert-base-uncased"
VERBS = "FROM proto_roles WHERE protocol = 'spr2' AND part = 'train' AND role IN ({})"


@pytest.fixture(scope="module")
def db(data, tmp_path_factory):
    store = tmp_path_factory.mktemp("published")
    for name in ("ewt", "uds", "alternation", "causative", "binder", "verbnet", "warriner", "simlex"):
        ingest_dataset(store, name, data / name)
    ingest_table(store, "brysbaert", next((data / "brysbaert").glob("*.xlsx")))
    ingest_vectors(store, "spacy", data / "vectors" / "spacy-lg-subset.bin")
    return connect(store)


@pytest.mark.parametrize(
    ("model", "figures"),
    [
        (DISTILBERT, {"nsubj": (1972, 0.486, 0.440), "dobj": (797, 0.351, 0.371)}),
        ("EleutherAI/pythia-70m", {"nsubj": (1972, 0.400, 0.384), "dobj": (797, 0.228, 0.248)}),
    ],
)
def test_proto_roles(db, model, figures):
    space, roles = model.partition("/")[2], ", ".join(map(repr, figures))
    ingest_tokens(db, space, model=model, rows=VERBS.format(roles), layers=-1, no_bos=True)
    for role, expected in figures.items():
        [row] = map_features(db, space, targets=IN_LEMMA_ORDER.format(role), components=10, cv="fold").rows()
        assert (row["rows"], row["item_rho_centered_pooled"], row["feature_rho_pooled"]) == pytest.approx(
            expected, abs=0.005
        )


def test_alternation_and_the_causative_probe(db):
    space = DISTILBERT.partition("/")[2]
    for rows in (TRANSITIVE, "alternation", "causative_task"):
        ingest_tokens(db, space, model=DISTILBERT, rows=rows, layers=-1, no_bos=True)
    papers = Alternation.of(db, space, db.rows(TRANSITIVE), db.rows("alternation"))
    expected = {"volition": 0.56, "awareness": 0.49, "sentient": 0.48, "was_for_benefit": 0.32, "instigation": 0.29}
    expected |= {"partitive": -0.18, "change_of_state": -0.25, "change_of_state_continuous": -0.29}
    places = [papers.properties.index(name) for name in expected]
    assert papers.difference[places] == pytest.approx(list(expected.values()), abs=0.006)
    assert papers.p[places].max() < 0.01
    roles = fit_map(db, space, targets=TRANSITIVE)
    result = contrast(db, roles, space, "alternation", by="use", levels="transitive,intransitive", pair="lemma")
    signs = dict(zip(result["feature"], np.sign(result["difference"]), strict=True))
    assert all(signs[name] == np.sign(difference) for name, difference in expected.items())
    assert probe(db, space, task="causative_task", c=1)["accuracy"] == pytest.approx([0.912], abs=0.005)


def test_binder(db):
    [row] = map_features(db, "spacy", targets="binder", components=30, cv="loo").rows()
    names = ("rows", "explained_variance", "top1", "top5", "top10", "item_rho", "feature_rho_pooled")
    assert [row[name] for name in names] == pytest.approx([534, 0.566, 0.213, 0.511, 0.678, 0.757, 0.706], abs=0.001)


@pytest.mark.parametrize(
    ("task", "expected"),
    [
        ("run-51.3.2", "LowerLimb Path Motion Away Fast"),
        ("cooking-45.3", "Temperature Smell Taste Color Bright"),
        ("sound_emission-43.2", "High Sound Loud Audition Music"),
    ],
)
def test_top_features(db, task, expected):
    """The non-members of each class are drawn anew, so the lists agree in their leading features."""
    features = fit_map(db, "spacy", targets="binder", components=30)
    [top] = explain(db, features, "spacy", task=f"FROM verbnet_tasks WHERE task = '{task}'", c=1)["top_features"]
    assert set(top[:3]) <= set(expected.split()) <= set(top)


def test_warriner_gives_its_means_and_brysbaert_a_proposal(db):
    result = map_features(db, "spacy", targets="warriner")
    assert result.features == [name for name in db.rows("warriner").column_names if ".Mean." in name]
    assert result["feature_rho"] == pytest.approx([0.64], abs=0.01)
    with pytest.raises(LexstoreError, match=r"--features Conc\.M,"):
        map_features(db, "spacy", targets="brysbaert")


@pytest.mark.parametrize("size", [100, 500])
@pytest.mark.parametrize(
    ("space", "rows", "features", "label"),
    [
        ("spacy", "FROM warriner", "*.Mean.Sum", '"A.Mean.Sum" > 4.5'),
        ("spacy", "FROM brysbaert", "Conc.M", '"Conc.M" > 4'),
        ("spacy", "FROM binder", None, "Slow > 1"),
        ("distilbert-base-uncased", VERBS.format("'dobj'"), None, "change_of_state > 3"),
    ],
)
def test_the_defaults_hold_on_samples_of_published_norms(db, space, rows, features, label, size):
    if space == "spacy":
        rows += " WHERE word IN (SELECT word FROM space_words)"
    else:
        ingest_tokens(db, space, model=DISTILBERT, rows=rows, layers=-1, no_bos=True)
    table, rng, explained = db.rows(f"SELECT *, {label} AS label {rows}"), np.random.default_rng(0), []
    for _ in range(10):
        sample = table.take(rng.permutation(len(table))[:size])
        results = (map_features(db, space, targets=sample, features=features, method=m) for m in (None, "pls"))
        explained.append([result["explained_variance"][0] for result in results])
        [probed] = probe(db, space, task=sample).rows()
        assert probed["ci_high"] >= probed["majority"]
    default, tuned_pls = np.mean(explained, axis=0)
    assert default >= max(tuned_pls - 0.04, -0.02)


def test_cosines_against_ratings(db, data):
    pairs = {"sentence": ["sentence1", "sentence2"], "target": "string"}
    ingest_table(db, "rawc", data / "raw-c" / "raw-c.csv", **pairs)
    ingest_tokens(db, "rawc_bert", model=DISTILBERT, corpus="rawc", layers="1..6")
    keys = ["sentence1_token_id", "sentence2_token_id"]
    found = similarity(db, "rawc_bert@all", "rawc", key=keys, against="mean_relatedness")["rho"]
    assert found == pytest.approx([0.269, 0.342, 0.438, 0.542, 0.577, 0.625], abs=0.002)
    found = similarity(db, "spacy", "simlex", key=["word1", "word2"], against="SimLex999")["rho"]
    assert found == pytest.approx([0.408], abs=0.001)


def test_binders_ratings_and_static_vectors_arrange_words_alike(db):
    scores = [rsa(db, "spacy", rows="binder", method=method)["score"][0] for method in ("spearman", "cka")]
    assert scores == pytest.approx([0.374, 0.543], abs=0.001)


@pytest.mark.parametrize(("covariates", "expected"), [("word_len,freq", 0.767), ("word_len,freq,surprisal", 0.784)])
def test_what_covariates_explain_of_provos_reading_times(db, data, covariates, expected):
    ingest_table(db, "provo", data / "provo" / "provo-gpt2-small.tsv", word="word", document="text_id", replace=True)
    [row] = map_features(db, "random:20", targets="provo", features="time", covariates=covariates).rows()
    assert (row["rows"], row["covariate_variance"]) == (2668, pytest.approx(expected, abs=0.001))
    assert row["ci_low"] < 0 < row["ci_high"]
