"""Imports point one way, heavy ones wait, and the store keeps its schema to itself."""

import ast
import re
import subprocess
import sys
from graphlib import TopologicalSorter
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
MODULES = {
    ".".join(["lexstore", *path.relative_to(ROOT).with_suffix("").parts]).removesuffix(".__init__"): path
    for folder in ALLOWED
    for path in (ROOT / folder).rglob("*.py")
}


def imported_by(path):
    """The project's modules that a file imports, also inside functions and for type checking."""
    package = ".".join(["lexstore", *path.relative_to(ROOT).parts[:-1]])
    for node in ast.walk(ast.parse(path.read_text("utf-8"))):
        if isinstance(node, ast.ImportFrom):
            module = resolve_name("." * node.level + (node.module or ""), package)
            names = [f"{module}.{alias.name}" for alias in node.names]
            yield from (name if name in MODULES else module for name in names if name.startswith("lexstore."))
        elif isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names if alias.name.startswith("lexstore."))


@pytest.mark.parametrize("folder", ALLOWED)
def test_imports_point_one_way(folder):
    imported = {name.split(".")[1] for path in (ROOT / folder).rglob("*.py") for name in imported_by(path)}
    assert imported - {folder} == ALLOWED[folder]


def test_no_modules_import_each_other_even_through_others():
    imports = {module: set(imported_by(path)) for module, path in MODULES.items()}
    order = list(TopologicalSorter(imports).static_order())  # its CycleError names the modules
    assert order.index("lexstore.store.catalog") < order.index("lexstore.query.connection")


def test_only_the_store_names_its_private_schema():
    scripts = "".join(path.read_text("utf-8") for path in (ROOT / "store").glob("format_*.sql"))
    tables = re.findall(r"CREATE TABLE lexstore\.(\w+)", scripts)
    private = re.compile(rf"""\blexstore"?\."?(\{{|({"|".join(tables)})\b)""")
    naming = {module for module, path in MODULES.items() if private.search(path.read_text("utf-8"))}
    assert "lexstore.store.catalog" in naming
    assert {module for module in naming if not module.startswith("lexstore.store.")} == set()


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
