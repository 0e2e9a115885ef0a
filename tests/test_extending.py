"""The examples of docs/extending.md work, when they are put where the page says."""

import csv
import io
import re
import shlex
import sys
from importlib import import_module
from pathlib import Path

import numpy as np
import pytest
import torch
from safetensors.torch import save_file
from sklearn.decomposition import PCA
from sklearn.linear_model import LinearRegression
from sklearn.pipeline import make_pipeline

from lexstore import analysis
from lexstore.analysis.solvers import regressors
from lexstore.cli import geometry
from lexstore.cli.main import main
from lexstore.ingest.datasets import loading
from lexstore.ingest.encoding.models import kinds

PAGE = (Path(__file__).parents[1] / "docs" / "extending.md").read_text("utf-8")


def blocks(heading, language):
    section = PAGE.split(f"\n## {heading}\n")[1].split("\n## ")[0]
    return re.findall(rf"```{language}\n(.*?)```", section, re.DOTALL)


@pytest.fixture
def add_module(tmp_path, monkeypatch):
    """Imports a section's first example as the module that its first line names."""
    added = []

    def add(heading):
        code = blocks(heading, "python")[0]
        path = Path(code.splitlines()[0].removeprefix("# "))
        (tmp_path / path.name).write_text(code, "utf-8")
        package = import_module(".".join(["lexstore", *path.parent.parts]))
        monkeypatch.setattr(package, "__path__", [*package.__path__, str(tmp_path)])
        added.append(f"{package.__name__}.{path.stem}")
        return import_module(added[-1])

    yield add
    for name in added:
        sys.modules.pop(name, None)


@pytest.fixture
def run_command(cli, store):
    def run(heading, *more):
        return cli("--store", store, *shlex.split(blocks(heading, "sh")[0])[1:], *more)

    return run


def test_the_regressor_is_scored_and_saved(add_module, run_command, db, monkeypatch):
    names = vars(regressors) | {"pcr": add_module("A regressor")}
    monkeypatch.setitem(regressors.SOLVERS, "pcr", eval(re.search(r'`"pcr": (.*?)`', PAGE)[1], names))
    run_command("A regressor")
    saved = analysis.load_map(db, "ratings")
    x = db.vectors("bert", "nouns").astype(float)
    y = db.sql(f"SELECT {', '.join(saved.features)} FROM nouns").fetchall()
    expected = make_pipeline(PCA(20, svd_solver="full"), LinearRegression()).fit(x, y).predict(x)
    assert saved.predict(x) == pytest.approx(expected, abs=1e-3)


def test_the_model_gives_what_it_gives_on_each_sentence_alone(add_module, run_command, db, monkeypatch):
    monkeypatch.setattr(kinds, "KINDS", [add_module("A model").GruNetwork, *kinds.KINDS])
    sentences = db.sql("SELECT list(form ORDER BY token_id) FROM tokens GROUP BY sentence_id ORDER BY min(token_id)")
    sentences = [forms for (forms,) in sentences.fetchall()]
    words = ["<unk>", *sorted({form for forms in sentences[::2] for form in forms})]
    torch.manual_seed(0)
    model = torch.nn.ModuleDict({"embed": torch.nn.Embedding(len(words), 6), "gru": torch.nn.GRU(6, 6)})
    Path("my_gru").mkdir()
    Path("my_gru/vocab.txt").write_text("\n".join(words), "utf-8")
    save_file(model.state_dict(), "my_gru/gru.safetensors")
    run_command("A model")
    ids = [torch.tensor([words.index(form) if form in words else 0 for form in forms]) for forms in sentences]
    expected = torch.cat([model["gru"](model["embed"](each))[0] for each in ids]).detach().numpy()
    assert db.vectors("gru@1", "FROM tokens ORDER BY token_id") == pytest.approx(expected, abs=1e-3)


def test_the_data_set_loads(add_module, run_command, db, monkeypatch):
    add_module("A data set")
    monkeypatch.setattr(loading, "NAMES", (*loading.NAMES, "brysbaert"))
    Path("norms.csv").write_text("Word,Bigram,Conc.M,Conc.SD\nspoon,0,4.9,0.3\nhope,0,1.3,0.6\n", "utf-8")
    run_command("A data set", "norms.csv")
    assert db.sql("SELECT word, concreteness FROM brysbaert").fetchall() == [("spoon", 4.9), ("hope", 1.3)]


def test_the_analysis_runs_as_a_command(add_module, run_command, db, monkeypatch):
    monkeypatch.setattr(analysis, "length", add_module("An analysis").length, raising=False)
    names = dict(vars(geometry))
    exec(blocks("An analysis", "python")[1], names)
    monkeypatch.setitem(main.commands, "length", names["length"])
    rows = list(csv.DictReader(io.StringIO(run_command("An analysis", "--format", "csv").stdout)))
    expected = [np.linalg.norm(db.vectors(f"bert@{layer}", "nouns"), axis=1).mean() for layer in range(4)]
    assert [float(row["length"]) for row in rows] == pytest.approx(expected, rel=1e-5)
    assert all(float(row["ci_low"]) < float(row["length"]) < float(row["ci_high"]) for row in rows)
