"""Real data and real models, against figures that independent programs measured on the same files."""

import pytest

from lexstore.analysis import contrast, explain, fit_map, map_features, probe
from lexstore.analysis.studies.proietti import IN_LEMMA_ORDER, TRANSITIVE
from lexstore.ingest import ingest_dataset, ingest_tokens, ingest_vectors
from lexstore.query import connect

DISTILBERT = "distilbert/distilbert-base-uncased"
VERBS = "FROM proto_roles WHERE protocol = 'spr2' AND part = 'train' AND role IN ({})"


@pytest.fixture(scope="module")
def db(data, tmp_path_factory):
    store = tmp_path_factory.mktemp("published")
    for name in ("ewt", "uds", "alternation", "causative", "binder", "verbnet"):
        ingest_dataset(store, name, data / name)
    ingest_vectors(store, "spacy", data / "vectors" / "spacy-lg-subset.bin")
    return connect(store)


@pytest.mark.parametrize(
    ("model", "figures"),
    [
        (DISTILBERT, {"nsubj": (1972, 0.486, 0.440), "dobj": (797, 0.351, 0.371)}),
        ("EleutherAI/pythia-70m", {"nsubj": (1972, 0.400, 0.384), "dobj": (797, 0.228, 0.248)}),
        ("google-bert/bert-large-uncased", {"dobj": (797, 0.333, 0.359)}),  # nsubj would triple the time
    ],
)
def test_proto_roles(db, model, figures):
    space, roles = model.partition("/")[2], ", ".join(map(repr, figures))
    ingest_tokens(db, space, model=model, rows=VERBS.format(roles), layers=-1, no_bos=True)
    for role, expected in figures.items():
        [row] = map_features(db, space, targets=IN_LEMMA_ORDER.format(role), components=10, cv="fold").rows()
        assert (row["rows"], row["item_rho_centered"], row["feature_rho_pooled"]) == pytest.approx(expected, abs=0.005)


def test_alternation_and_the_causative_probe(db):
    space = DISTILBERT.partition("/")[2]
    for rows in (TRANSITIVE, "alternation", "causative_task"):
        ingest_tokens(db, space, model=DISTILBERT, rows=rows, layers=-1, no_bos=True)
    roles = fit_map(db, space, targets=TRANSITIVE, components=10)
    result = contrast(db, roles, space, "alternation", by="use", levels="transitive,intransitive", pair="lemma")
    expected = {"volition": 0.56, "awareness": 0.49, "sentient": 0.48, "was_for_benefit": 0.32, "instigation": 0.29}
    expected |= {"partitive": -0.18, "change_of_state": -0.25, "change_of_state_continuous": -0.29}
    differences = {row["feature"]: row["difference"] for row in result.rows() if row["feature"] in expected}
    assert differences == pytest.approx(expected, abs=0.006)
    assert probe(db, space, task="causative_task")["accuracy"] == pytest.approx([0.912], abs=0.005)


def test_binder(db):
    [row] = map_features(db, "spacy", targets="binder", cv="loo").rows()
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
    features = fit_map(db, "spacy", targets="binder")
    [top] = explain(db, features, "spacy", task=f"FROM verbnet_tasks WHERE task = '{task}'")["top_features"]
    assert set(top[:3]) <= set(expected.split()) <= set(top)
