"""Every command that the README, the tutorial and the cookbook show is run, in order."""

import re
import runpy
import shlex
import shutil
import tomllib
from pathlib import Path

import numpy as np
import pytest

from lexstore.query import connect

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
COMMAND = re.compile(r"""cat > (\S+) <<'END'\n(.*?)^END\n|((?:"[^"]*"|\\\n|[^\n])+)\n""", re.DOTALL | re.MULTILINE)
SET_UP = ("make", "pip", ".")  # what brings these tests about


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text("utf-8"), re.DOTALL)


def copy_lines(source, target, numbers):
    lines = source.read_bytes().splitlines(keepends=True)
    target.parent.mkdir(parents=True, exist_ok=True)
    target.write_bytes(b"".join(lines[number] for number in numbers))


def put_samples(data, folder):
    """The first rows of the sets whose encoding would take minutes."""
    copy_lines(data / "raw-c" / "raw-c.csv", folder / "raw-c.csv", range(121))
    copy_lines(data / "provo" / "provo-pythia-70m.tsv", folder / "provo.tsv", range(601))
    for file in data.glob("blimp/*.jsonl"):
        copy_lines(file, folder / "blimp" / file.name, range(30))
    change = data / "nordiachange" / "subset1"
    shutil.copytree(change / "stats", folder / "nordiachange" / "stats")
    for file in sorted(change.glob("data/*/uses.tsv"))[:6]:
        copy_lines(file, folder / "nordiachange" / file.relative_to(change), [0, 1, -1])


@pytest.mark.parametrize("page", ["README.md", "docs/tutorial.md", "docs/cookbook.md"])
def test_the_commands_of_a_page_run(page, data, cli, tmp_path, monkeypatch):
    (tmp_path / "vectors.bin").symlink_to(data / "vectors" / "spacy-lg-subset.bin")
    (tmp_path / "treebank.conllu").symlink_to(data / "ewt-current" / "en_ewt-ud-dev.conllu")
    put_samples(data, tmp_path)
    commands = 0
    for file, content, line in COMMAND.findall("".join(blocks(page, "sh"))):
        program, *arguments = shlex.split(line.replace("\\\n", ""), comments=True) or ["cat"]
        if program == "cat":
            (tmp_path / file).write_text(content, "utf-8")
        elif program == "export":
            monkeypatch.setenv(*arguments[0].split("="))
        elif program == "cp":
            shutil.copy(ROOT / arguments[0], arguments[1])
        elif program not in SET_UP:
            assert program == "lexstore"
            # Data sets come from the local folder, and the main branch stands in for a checkpoint.
            arguments += [data / arguments[2]] if arguments[:2] == ["ingest", "dataset"] else []
            arguments = [
                each for word in arguments for each in (sorted(Path().glob(word)) if "/*" in str(word) else [word])
            ]
            cli(*("main" if argument == "step3000" else argument for argument in arguments))
            commands += 1
    assert commands == "".join(blocks(page, "sh")).count("lexstore ")
    for code in blocks(page, "python"):
        exec(code, {})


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
