"""Imports point one way, and heavy ones wait."""

import ast
import subprocess
import sys
from importlib.util import resolve_name
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
ALLOWED = {
    "store": set(),
    "query": {"store"},
    "ingest": {"query", "store"},
    "analysis": {"query", "store"},
    "cli": {"ingest", "analysis", "query", "store"},
}


def folders_imported(path):
    package = ".".join(["lexstore", *path.relative_to(ROOT).parts[:-1]])
    for node in ast.walk(ast.parse(path.read_text("utf-8"))):
        if isinstance(node, ast.ImportFrom):
            module = resolve_name("." * node.level + (node.module or ""), package)
            names = [f"{module}.{alias.name}" for alias in node.names]
        else:
            names = [alias.name for alias in node.names] if isinstance(node, ast.Import) else []
        yield from (name.split(".")[1] for name in names if name.startswith("lexstore."))


@pytest.mark.parametrize("folder", ALLOWED)
def test_imports_point_one_way(folder):
    imported = {name for path in (ROOT / folder).rglob("*.py") for name in folders_imported(path)}
    assert imported - {folder} == ALLOWED[folder]


@pytest.mark.parametrize(
    ("arguments", "also_absent"),
    [
        (["--help"], {"numpy", "duckdb", "pyarrow"}),
        (["ls"], set()),
        (["near", "static", "seal"], set()),
        (["map", "bert", "--targets", "nouns", "--components", "2"], set()),
        (["probe", "bert", "--task", "SELECT token_id, alive > 3 AS label FROM nouns"], set()),
    ],
)
def test_commands_import_only_what_they_need(store, arguments, also_absent):
    script = "import sys; from lexstore.cli.main import main; main(standalone_mode=False); print(*sys.modules)"
    output = subprocess.run([sys.executable, "-c", script, *arguments], capture_output=True, text=True, check=True)
    heavy = {"torch", "transformers", "sklearn", "scipy.stats", "pandas", "matplotlib", "zarr", "h5py"}
    assert not (heavy | also_absent) & set(output.stdout.splitlines()[-1].split())
