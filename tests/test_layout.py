"""Imports point one way, heavy ones wait, the store keeps its schema to itself, and the map of the code is whole."""

import ast
import re
import subprocess
import sys
import tomllib
from collections import Counter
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


def modules_in_the_map():
    """A heading names a package. In its table, a row without a folder has that of the row above."""
    sections = re.findall(r"(?ms)^### (\w+)/$(.*?)(?=^#)", (ROOT / "docs" / "development.md").read_text("utf-8"))
    for package, section in sections:
        folder = ""
        for row in re.findall(r"(?m)^\| (.*) \|$", section):
            *naming, _job = row.split(" | ")
            for name in re.findall(r"`(.+?)`", "".join(naming)):
                if name.endswith("/"):
                    folder = name
                else:
                    yield f"lexstore.{package}.{folder.replace('/', '.')}{name}"


def test_the_map_of_the_code_lists_every_module_once():
    modules = [module for module, path in MODULES.items() if path.name != "__init__.py"]
    assert Counter(modules_in_the_map()) == Counter(modules), "bring docs/development.md up to date"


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


WITHOUT_EXTRAS = """
import shlex, sys

class Absent:
    def find_spec(name, *_):
        if name.partition(".")[0] in sys.argv[1].split():
            raise ModuleNotFoundError(name, name=name)

sys.meta_path.insert(0, Absent)
from lexstore.cli.main import main
for command in sys.argv[2:]:
    main(shlex.split(command), standalone_mode=False)
import lexstore.analysis.studies.chersoni, lexstore.analysis.studies.proietti
"""


def test_the_analyses_run_without_the_extras(store):
    extras = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]["optional-dependencies"]
    absent = {re.match(r"\w+", requirement)[0] for requirements in extras.values() for requirement in requirements}
    absent |= {"dask", "huggingface_hub", "safetensors", "tokenizers"}  # which those bring along
    task = "SELECT *, alive > 3 AS label FROM nouns"
    commands = [
        "map bert --targets nouns --save ratings --plot map.png -o map.xlsx",
        "decode ratings bert nouns",
        f"contrast ratings bert '{task}' --by label",
        f"probe bert --task '{task}' --c 1",
        f"explain ratings bert --task '{task}' --c 1",
        "similarity bert 'SELECT *, token_id + 1 AS next_token_id FROM nouns' --key token_id --key next_token_id",
        "rsa bert --rows nouns",
        "cluster bert nouns -k 2",
        "project bert nouns --plot page.html",
    ]
    in_store = [f"{command} --store {store.name}" for command in commands]
    subprocess.run([sys.executable, "-c", WITHOUT_EXTRAS, " ".join(absent), *in_store], check=True)
    assert "seal" in Path("page.html").read_text("utf-8")
