"""The published sets, against the counts and checksums in each folder's SOURCE.md."""

import csv
import re
import shutil
from collections import Counter

import numpy as np
import pytest

from lexstore.ingest import ingest_corpus
from lexstore.ingest.datasets import NAMES
from lexstore.ingest.datasets.downloads import is_sound
from lexstore.ingest.datasets.loading import dataset_named, ingest_dataset
from lexstore.ingest.readers.archives import find_members
from lexstore.ingest.readers.conllu import read_conllu
from lexstore.ingest.readers.corpus_file import corpus_files
from lexstore.ingest.text.tables import ingest_table
from lexstore.query.connection import connect
from lexstore.store.errors import LexstoreError


@pytest.fixture(scope="module")
def db(data, tmp_path_factory):
    store = tmp_path_factory.mktemp("datasets") / "all.lex"
    for name in NAMES:
        ingest_dataset(store, name, data / name)
    with connect(store) as db:
        yield db


def ask(db, query):
    return db.sql(query).fetchall()


def numeric(db, table):
    return [name for name, kind, *_ in ask(db, f"DESCRIBE {table}") if kind in ("BIGINT", "DOUBLE")]


def test_ewt_is_train_dev_and_test_in_that_order(db):
    query = "SELECT source, count(*) FROM sentences WHERE corpus = 'ewt' GROUP BY 1 ORDER BY min(sentence_id)"
    assert ask(db, query) == [
        ("en-ud-train.conllu", 12543),
        ("en-ud-dev.conllu", 2002),
        ("en-ud-test.conllu", 2077),
    ]


@pytest.mark.parametrize("role", ["nsubj", "dobj"])
def test_proto_roles_reproduce_every_cell_of_the_published_spaces(db, data, role):
    with (data / "uds" / f"sspace_spr2_{role}.csv").open() as file:
        (_, *properties), *published = csv.reader(file)
    ours = ask(
        db,
        f"""SELECT p.lemma || '.' || sentence_number, {", ".join(properties)}
            FROM proto_roles p JOIN tokens USING (token_id) JOIN sentences USING (sentence_id)
            WHERE protocol = 'spr2' AND part = 'train' AND role = '{role}'""",
    )
    means = np.array([row[1:] for row in ours])
    scaled = (means - means.min(0)) / np.ptp(means, axis=0)

    def cells(keys, values):  # a key repeats where a sentence has a verb twice
        return Counter((key, *row) for key, row in zip(keys, values.round(9).tolist(), strict=True))

    theirs = np.array([row[1:] for row in published], float)
    assert cells([row[0] for row in ours], scaled) == cells([row[0] for row in published], theirs)
    assert numeric(db, "proto_roles") == ["token_id", "arg_id", *properties]


def test_every_annotation_is_kept_and_its_argument_has_the_rated_role(db):
    assert ask(db, "SELECT count(*), count(response) FROM uds_ratings") == [(207506, 207499)]
    roles = """SELECT avg((deprel = role)::INT), avg(contains(arg_phrase, lower(form))::INT)
               FROM uds_ratings r JOIN tokens t ON t.token_id = r.arg_id"""
    assert min(ask(db, roles)[0]) > 0.99


def test_uds_needs_release_1_2(data, tmp_path):
    with pytest.raises(LexstoreError, match=r"First run: lexstore ingest dataset ewt$"):
        ingest_dataset(tmp_path / "store", "uds", data / "uds")
    ingest_corpus(tmp_path / "store", "ewt", data / "ewt-current" / "en_ewt-ud-dev.conllu")
    with pytest.raises(LexstoreError, match=r"EWT 1\.2, and corpus 'ewt' is another"):
        ingest_dataset(tmp_path / "store", "uds", data / "uds")


def test_ewt_refuses_another_release_under_any_file_names(data, tmp_path):
    with pytest.raises(LexstoreError, match=r"lacks en-ud-train.*release 1\.2"):
        ingest_dataset(tmp_path / "store", "ewt", data / "ewt-current")
    for part in ("train", "dev", "test"):
        shutil.copy(data / "ewt-current" / "en_ewt-ud-dev.conllu", tmp_path / f"en-ud-{part}.conllu")
    with pytest.raises(LexstoreError, match=r"not EWT release 1\.2"):
        ingest_dataset(tmp_path / "store", "ewt", tmp_path)


def test_binder_has_one_row_for_each_word_and_only_the_features_as_numbers(db, data):
    listed = re.search(r"values 0-6:(.*?)\n-", (data / "binder" / "SOURCE.md").read_text(), re.DOTALL)[1].split()
    assert numeric(db, "binder") == [name for (name,) in ask(db, "SELECT feature FROM binder_features")] == listed
    assert ask(db, "SELECT count(*), count(DISTINCT word), count(Complexity) FROM binder") == [(534, 534, 534)]
    assert ask(db, "SELECT count(*), count(Complexity), count(IMG) FROM binder_ratings") == [(535, 434, 487)]
    special = "SELECT word, word_class, Complexity FROM binder WHERE word IN ('used', 'spoke') ORDER BY word"
    assert ask(db, special) == [("spoke", "verb", 0), ("used", "verb", 0)]


def test_verbnet_tasks_have_every_member_and_as_many_others(db, data):
    counts = re.findall(r"\| (\S+-\d\S*) \| (\d+) \|", (data / "verbnet" / "SOURCE.md").read_text())
    tasks = ask(db, "SELECT task, sum(label), count(DISTINCT word) FROM verbnet_tasks GROUP BY task")
    assert sorted(tasks) == sorted((task, int(count), 2 * int(count)) for task, count in counts)
    assert ask(db, "SELECT count(DISTINCT word) FROM verbnet") == [(4570,)]
    assert ask(db, "SELECT count(*) FROM verbnet_classes WHERE parent IS NULL") == [(329,)]
    assert not ask(db, "FROM verbnet_tasks JOIN verbnet USING (word) WHERE label = 0 AND top_class = task")


def test_a_subclass_inherits_roles_and_frames(db):
    roles = dict(ask(db, "SELECT role, restrictions FROM verbnet_roles WHERE class = 'spray-9.7-1-1'"))
    assert (roles["Agent"], roles["Destination"]) == ("+animate", "+location and -region")
    frames = ask(db, "SELECT defined_in, frame, syntax FROM verbnet_frames WHERE class = 'spray-9.7-1-1'")
    assert frames[0] == (
        "spray-9.7",
        "NP V NP PP.destination",
        ["NP.Agent", "VERB", "NP.Theme", "PREP", "NP.Destination"],
    )
    assert frames[-1][0] == "spray-9.7-1-1"


@pytest.mark.parametrize(
    ("rows", "negative", "positive"),
    [
        ("concreteness_task", 82, 222),
        ("valence_task", 1032, 718),
        ("animacy_task", 471, 400),
        ("object_animacy_task", 128, 654),
        ("causative_task WHERE split = 'train'", 2053, 1947),
        ("causative_task WHERE split = 'test'", 496, 504),
    ],
)
def test_tasks_have_the_published_classes(db, rows, negative, positive):
    assert ask(db, f"SELECT label, count(*) FROM {rows} GROUP BY 1 ORDER BY 1") == [
        (0, negative),
        (1, positive),
    ]


def test_token_ids_point_at_the_words_meant(db, data):
    def forms(table, other, key="token_id"):
        return ask(db, f"SELECT t.form, r.{other} FROM {table} r JOIN tokens t ON t.token_id = r.{key}")

    with (data / "causative" / "causative_verbs.csv").open() as file:
        assert set(forms("causative_task", "label")) == {(verb, int(label)) for verb, label in csv.reader(file)}
    assert all(text.endswith(f" {form}.") for form, text in forms("object_animacy_task", "sentence"))
    assert all(form == noun for form, noun in forms("dtfit", "object"))
    assert all(form == text.split()[2] for form, text in forms("dtfit", "sentence", "verb_id"))
    assert all(form[:2] == lemma[:2] for form, lemma in forms("alternation", "lemma"))
    assert Counter(use for _, use in forms("alternation", "use")) == {"transitive": 50, "intransitive": 50}


def test_sentences_that_differ_in_synonyms_share_an_item(db):
    query = "SELECT count(*) FROM object_animacy_task GROUP BY item ORDER BY item LIMIT 4"
    assert ask(db, query) == [(4,), (4,), (4,), (2,)]


def test_a_set_is_replaced_only_with_leave_and_keeps_its_token_ids(data, tmp_path):
    renamed = shutil.copy(data / "dtfit" / "TypicalityRatings_Triples.sentences", tmp_path / "triples (1).txt")
    ingest_dataset(tmp_path / "store", "dtfit", renamed)
    with connect(tmp_path / "store") as db:
        before = ask(db, "FROM dtfit")
        with pytest.raises(LexstoreError, match="--replace"):
            ingest_dataset(db, "dtfit", renamed)
        ingest_dataset(db, "dtfit", data / "dtfit", replace=True)
        assert ask(db, "FROM dtfit") == before


@pytest.mark.parametrize(
    ("name", "message"),
    [("bindr", "Did you mean 'binder'"), ("simlex", "has no column 'word1'"), ("causative", "lacks")],
)
def test_a_wrong_name_or_file_is_refused(tmp_path, name, message):
    (tmp_path / "other.csv").write_text("word,x\ndog,1\n")
    with pytest.raises(LexstoreError, match=message):
        ingest_dataset(tmp_path / "store", name, tmp_path / "other.csv")


@pytest.mark.parametrize("name", NAMES)
def test_downloads_are_pinned_to_the_recorded_commits_and_checksums(data, name):
    source = (data / name / "SOURCE.md").read_text()
    for download in dataset_named(name).downloads:
        assert re.search("[0-9a-f]{40}", download.url)[0] in source
        assert is_sound(next((data / name).glob("*.gz")), download) if download.members else download.sha256 in source


@pytest.mark.parametrize(
    ("file", "rows", "text", "numbers"),
    [
        ("alternation/df_50_causative_alt.csv", 100, 4, 2),
        ("animacy/animacy_norms_vanarsdall.tsv", 1200, 1, 12),
        ("binder/WordSet1_Ratings.xlsx", 535, 5, 78),
        ("brysbaert/Concreteness*.xlsx", 39954, 2, 7),
        ("causative/causative_verbs.csv", 100, 1, 1),
        ("causative/test.csv", 1000, 1, 1),
        ("causative/train.csv", 4000, 1, 1),
        ("dtfit/*.sentences", 806, 5, 2),
        ("object-animacy/*.csv", 1564, 5, 2),
        ("simlex/SimLex-999.txt", 999, 3, 7),
        ("uds/protoroles*.tsv", 207506, 11, 6),
        ("uds/sspace_spr2_dobj.csv", 797, 1, 14),
        ("uds/sspace_spr2_nsubj.csv", 1972, 1, 14),
        ("warriner/*.csv", 13915, 1, 64),
    ],
)
def test_every_table_loads_through_the_general_command(data, tmp_path, file, rows, text, numbers):
    folder, pattern = file.split("/")
    [path] = find_members(data / folder, [pattern], tmp_path).values()
    ingest_table(tmp_path / "store", "t", path, columns="text,label" if folder == "causative" else None)
    with connect(tmp_path / "store") as db:
        assert db.sql("FROM t").shape == (rows, text + numbers)
        assert len(numeric(db, "t")) == numbers
        if folder in ("warriner", "brysbaert"):
            assert ask(db, "SELECT count(word), count_if(word = 'null') FROM t") == [(rows, 1)]


@pytest.mark.parametrize(
    ("folder", "sentences", "words"),
    [("ewt", 16622, 254830), ("ewt-current", 4078, 50241), ("gum", 13369, 235313)],
)
def test_every_treebank_loads_through_the_general_reader(data, tmp_path, caplog, folder, sentences, words):
    paths = find_members(data / folder, ["*.conllu"], tmp_path).values()
    batches = [batch for file in corpus_files(list(paths)) for batch in read_conllu(file)]
    assert (sum(map(len, batches)), sum(len(batch.words) for batch in batches)) == (sentences, words)
    assert "differs" not in caplog.text
