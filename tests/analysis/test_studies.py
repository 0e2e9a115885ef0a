"""Both studies on the real data sets, with a tiny model, down to the page in a browser."""

import json
import os
import re
import shlex
import shutil
import subprocess

import pytest

from lexstore.analysis import study
from lexstore.analysis.studies import chersoni, proietti
from lexstore.analysis.studies.report_items import Table
from lexstore.ingest import ingest_dataset, ingest_tokens, ingest_types, ingest_vectors
from lexstore.query import connect
from lexstore.store import LexstoreError

AWKWARD = "<i>50%_&$x$"  # a name that is markup to HTML, LaTeX and Matplotlib

MEASURE = """<script>addEventListener("load", () => document.body.textContent = "MEASURED" + JSON.stringify({
  images: [...document.images].map(image => image.naturalWidth),
  overflow: document.documentElement.scrollWidth - document.documentElement.clientWidth,
  fetched: performance.getEntriesByType("resource").length,
  italics: document.querySelectorAll("i").length,
  tables: document.querySelectorAll("table").length,
}) + "MEASURED")</script>"""


@pytest.fixture(scope="module")
def db(data, tmp_path_factory, tiny_bert):
    store = tmp_path_factory.mktemp("studies")
    for name in (*proietti.DATASETS, *chersoni.DATASETS):
        ingest_dataset(store, name, data / name)
    for view in ("proietti_tokens", "chersoni_tokens"):
        ingest_tokens(store, AWKWARD, model=tiny_bert, rows=view, layers="2,3")
    text = data / "wikipedia" / "enwiki-part0.txt.gz"
    ingest_types(store, "words", text, model=tiny_bert, words="chersoni_words", contexts=1, layers="2,3")
    ingest_vectors(store, "spacy", data / "vectors" / "spacy-lg-subset.bin", words="chersoni_words")
    return connect(store)


def in_browser(page, tmp_path):
    """Open a copy of the page, far from its folder, and measure it."""
    (tmp_path / "alone.html").write_text(page.read_text("utf-8").replace("</body>", f"{MEASURE}</body>"), "utf-8")
    flags = "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking"
    flags += " --disable-component-update --disable-sync --window-size=1200,900 --dump-dom"
    flags += " --no-sandbox" * (os.geteuid() == 0)
    browser = [shutil.which("chromium") or "chromium", *flags.split(), f"--user-data-dir={tmp_path / 'profile'}"]
    dom = subprocess.run([*browser, (tmp_path / "alone.html").as_uri()], capture_output=True, text=True, timeout=120)
    return json.loads(dom.stdout.split("MEASURED")[1])


@pytest.mark.parametrize(
    ("paper", "spaces", "tables", "figures"),
    [
        ("proietti", [AWKWARD], [2], ["1", "2", "3", "4"]),
        ("chersoni", ["spacy", "words", AWKWARD], range(5, 13), ["1a", "1b", "2", "3", "4a", "4b", "5", "6", "7"]),
    ],
)
def test_a_report_has_every_table_and_figure_and_opens_alone(db, tmp_path, paper, spaces, tables, figures):
    study(db, paper, spaces, folder=tmp_path / "out", seed=5)
    files = {path.name for path in (tmp_path / "out").rglob("*")}
    assert files >= {f"table-{n}.{kind}" for n in tables for kind in ("csv", "tex")}
    assert files >= {f"figure-{n}.{kind}" for n in figures for kind in ("png", "pdf")}
    record = json.loads((tmp_path / "out" / "provenance.json").read_text("utf-8"))
    assert (record["seed"], {space["name"] for space in record["spaces"]}) == (5, set(spaces))
    assert any("'spacy' lacks" in note for note in record["left_out"]) == ("spacy" in spaces)
    for latex in (tmp_path / "out" / "tables").glob("*.tex"):
        assert not re.search(r"(?<!\\)[%_<]", re.sub(r"(?m)^%.*", "", latex.read_text("utf-8")))

    page = in_browser(tmp_path / "out" / "report.html", tmp_path)
    assert len(page["images"]) == sum(name.endswith(".png") for name in files)
    assert page["tables"] == 1 + sum(name.endswith(".csv") for name in files)
    assert min(page["images"]) > 400
    assert (page["overflow"], page["fetched"], page["italics"]) == (0, 0, 0)


def test_the_same_store_and_seed_give_the_same_tables(db):
    def tables(seed):
        exhibits = chersoni.paper(db, chersoni.prepare(db, ["words", AWKWARD]), seed)
        return {exhibit.name: exhibit.result.rows() for exhibit in exhibits if isinstance(exhibit, Table)}

    first = tables(1)
    assert first == tables(1)
    assert first["table-8"] != tables(2)["table-8"]
    assert [row["space"] for row in first["table-9"]] == ["words"] * 2  # types and tokens are one model
    assert [row["top10: published"] for row in first["table-6"]] == [None, 0.01]  # only `random` is the paper's


def test_all_that_is_missing_is_named_at_once_with_commands_that_add_it(data, store, cli, tmp_path):
    with pytest.raises(LexstoreError) as error:
        study(connect(store), "proietti", ["bert"], folder=tmp_path / "out")
    commands = [shlex.split(line)[1:] for line in str(error.value).splitlines() if line.startswith("    lexstore")]
    assert [command[1:3] for command in commands] == [*(["dataset", d] for d in proietti.DATASETS), ["tokens", "bert"]]
    assert not (tmp_path / "out").exists()
    for command in commands:
        cli(*command, *([data / command[2]] if command[1] == "dataset" else []))
    assert len(proietti.prepare(connect(store), ["bert"])) == 1
