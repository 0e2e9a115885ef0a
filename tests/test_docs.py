"""Every command of the README, the tutorial and the cookbook is run, in order, and prints what the page shows."""

import io
import re
import runpy
import shlex
import subprocess
import tomllib
from contextlib import redirect_stdout
from pathlib import Path

import numpy as np
import pytest

from lexstore.cli.main import main
from lexstore.query import connect

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
SCRIPT_AND_OUTPUT = re.compile(r"```sh\n(.*?)```\n(?:\n```text\n(.*?)```)?", re.DOTALL)
HERE_DOCUMENT = r"cat > \S+ <<'END'\n.*?\nEND"
COMMAND_LINE = r"""(?:"[^"]*"|\\\n|[^\n])+"""  # It goes on after a backslash, and inside quotes.
DECIMAL = re.compile(r"-?\d+\.\d+(?:e-?\d+)?")
TOLERANCE = 0.01  # Processors round differently, which can move one row of a hundred to another class.
SET_UP = ("make test", ". .venv/bin/activate")  # what brings these tests about
# No page shows output that depends on the last three.
STAND_INS = {
    "make demo": "lexstore demo",
    "--revision step3000": "--revision main",
    "FacebookAI/xlm-roberta-base --rows uses --layers 12": "EleutherAI/pythia-70m --rows uses --layers 1",
    "part = 'train'": "part = 'dev'",
}


class Terminal(io.StringIO):
    def isatty(self):
        return True


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text("utf-8"), re.DOTALL)


def put_files(data):
    """The files that the pages expect in the working folder. Of NorDiaChange, there are ten uses."""
    change = data / "nordiachange" / "subset1"
    for name, source in {
        "cli/nouns.csv": ROOT / "cli" / "nouns.csv",
        "vectors.bin": data / "vectors" / "spacy-lg-subset.bin",
        "treebank.conllu": data / "ewt-current" / "en_ewt-ud-dev.conllu",
        "raw-c.csv": data / "raw-c" / "raw-c.csv",
        "provo.tsv": data / "provo" / "provo-pythia-70m.tsv",
        "blimp": data / "blimp",
        "nordiachange/stats": change / "stats",
    }.items():
        Path(name).parent.mkdir(exist_ok=True)
        Path(name).symlink_to(source)
    for file in sorted(change.glob("data/*/uses.tsv"))[:5]:
        header, early, *_, late = file.read_bytes().splitlines(keepends=True)
        sample = "nordiachange" / file.relative_to(change)
        sample.parent.mkdir(parents=True)
        sample.write_bytes(header + early + late)


def run_lexstore(command, data):
    """What the command prints on a terminal, without its notes. Data sets come from the local folder."""
    arguments = []
    for word in shlex.split(command.replace("\\\n", ""), comments=True)[1:]:
        arguments += sorted(map(str, Path().glob(word))) if "/*" in word else [word]
    if arguments[:2] == ["ingest", "dataset"]:
        arguments.append(str(data / arguments[2]))
    with redirect_stdout(Terminal()) as terminal:
        main(arguments, standalone_mode=False)
    return terminal.getvalue()


def run_script(script, data, monkeypatch):
    """Runs each command of an `sh` block, and returns what the last `lexstore` printed."""
    for real, stand_in in STAND_INS.items():
        script = script.replace(real, stand_in)
    printed = ""
    for command in re.findall(f"{HERE_DOCUMENT}|{COMMAND_LINE}", script, re.DOTALL):
        if command.startswith("lexstore "):
            printed = run_lexstore(command, data)
        elif command.startswith("export "):
            monkeypatch.setenv(*command.removeprefix("export ").split("="))
        elif not command.startswith(SET_UP):
            subprocess.run(command, shell=True, check=True)
    return printed


def is_same_line(shown, printed):
    if DECIMAL.sub("#", shown).split() != DECIMAL.sub("#", printed).split():
        return False
    numbers = zip(DECIMAL.findall(shown), DECIMAL.findall(printed), strict=True)
    return all(abs(float(a) - float(b)) <= TOLERANCE for a, b in numbers)


def agrees(shown, printed):
    """A last line `...` stands for the rest of the output."""
    shown, printed = shown.splitlines(), printed.splitlines()
    if shown[-1] == "..." and len(printed) >= len(shown):
        shown.pop()
        printed = printed[: len(shown)]
    return len(shown) == len(printed) and all(map(is_same_line, shown, printed))


@pytest.mark.parametrize(
    ("shown", "expected"),
    [
        ("rho\nbert  0.498\nglove  0.300", True),
        ("rho\nbert  0.500\n...", True),
        ("rho\nbert  0.520\n...", False),
        ("rho\ngpt2  0.500\n...", False),
        ("rho\nbert  0.500", False),
        ("rho\nbert  0.500\nglove  0.300\n...", False),
    ],
)
def test_shown_output_may_differ_only_by_rounding(shown, expected):
    assert agrees(shown, "rho\nbert  0.500\nglove  0.300\n") == expected


@pytest.mark.parametrize("page", ["README.md", "docs/tutorial.md", "docs/cookbook.md"])
def test_the_commands_of_a_page_print_what_it_shows(page, data, monkeypatch):
    put_files(data)
    monkeypatch.setenv("COLUMNS", "80")
    steps = SCRIPT_AND_OUTPUT.findall((ROOT / page).read_text("utf-8"))
    assert [shown for _, shown in steps if shown] == blocks(page, "text") != []
    outdated = []
    for script, shown in steps:
        printed = run_script(script, data, monkeypatch)
        if shown and not agrees(shown, printed):
            outdated.append(f"{script}now prints\n{printed}")
    assert not outdated, "\n".join(outdated)
    for code in blocks(page, "python"):
        exec(code, {})


def test_the_readme_lists_every_page():
    table = (ROOT / "README.md").read_text("utf-8").split("## Documentation")[1]
    assert set(re.findall(r"\(docs/([\w-]+\.md)\)", table)) == {page.name for page in PAGES[1:]}


def test_a_store_can_be_read_with_plain_duckdb_and_zarr(store):
    names = {}
    exec(blocks("docs/format.md", "python")[0], names)
    assert np.array_equal(names["vector"], connect(store).vectors("bert@2", [14])[0])


def test_the_reference_of_commands_is_current(capsys):
    runpy.run_path(ROOT / "docs" / "write_commands.py")
    assert capsys.readouterr().out == (ROOT / "docs" / "commands.md").read_text("utf-8"), "run `make docs`"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / path if path else page
        assert target.exists()
        if anchor:
            headings = re.findall(r"(?m)^#+ (.*)", target.read_text("utf-8"))
            assert anchor in [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]


def test_every_package_is_listed_for_the_wheel():
    settings = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["tool"]["setuptools"]
    found = [
        path.parent for folder in settings["package-dir"].values() for path in (ROOT / folder).rglob("__init__.py")
    ]
    assert sorted(settings["packages"]) == sorted(".".join(["lexstore", *p.relative_to(ROOT).parts]) for p in found)
