"""`lexstore demo`: a tour of the main commands, on a small sample that comes with the package."""

import shlex
import shutil
import textwrap
from pathlib import Path

import click

from ..store.errors import LexstoreError, require
from ..store.reporting import command_text
from .commands import FILE

SAMPLE = Path(__file__).with_name("nouns.csv")
MODEL = "distilbert/distilbert-base-uncased"


# Each step's explanation, and its command. FOLDER stands for the demo's.
TOUR = {
    "Load a spreadsheet: a noun in each sentence, with model-labelled ratings from 1 to 5.": (
        f"ingest table nouns FOLDER/{SAMPLE.name} --sentence sentence --target noun"
    ),
    "Encode the sentences. The first run downloads the model.": f"ingest tokens bert --model {MODEL} --corpus nouns",
    "Ask in SQL.": """sql "SELECT noun, sentence, alive, size FROM nouns WHERE noun IN ('seal', 'crane')" """,
    "Find the nearest nouns to one token.": (
        """near bert --rows "SELECT token_id FROM nouns WHERE sentence LIKE 'The seal slid%'" --among nouns -k 3"""
    ),
    "Which layers know the ratings? Each is scored on unseen nouns, with no model in memory.": (
        "map bert@0,3,6 random --targets nouns --plot FOLDER/layers.png"
    ),
    "Which ratings does the last layer know best? Keep that map.": (
        "map bert --targets nouns --show features --save ratings"
    ),
    "Apply the map to words that nobody rated.": (
        """decode ratings bert "SELECT form, token_id FROM tokens WHERE form IN ('keeper', 'envelope', 'valley')" """
    ),
    "Last, a page to explore. Open it in a browser, point at the dots, and step through the layers.": (
        "project bert@all nouns --color alive --plot FOLDER/nouns.html -o FOLDER/nouns_projected.csv"
    ),
}


@click.command()
@click.argument("folder", type=FILE, default="demo.lex")
@click.pass_context
def demo(ctx: click.Context, folder: Path) -> None:
    """Build a small store in FOLDER, and show each command.

    \b
    Example:
      lexstore demo
    """
    require("torch", "ingest")
    sample = folder / SAMPLE.name
    again = sample.is_file() and sample.read_bytes() == SAMPLE.read_bytes()
    if not again and folder.exists() and any(folder.iterdir()):
        raise LexstoreError(f"{folder} holds files that are not the demo's. Name a new folder.")
    folder.mkdir(parents=True, exist_ok=True)
    shutil.copyfile(SAMPLE, sample)
    click.secho(f"$ export LEXSTORE={shlex.quote(str(folder))}", bold=True)
    for explanation, line in TOUR.items():
        arguments = [word.replace("FOLDER", str(folder)) for word in shlex.split(line)]
        if again and ("table" in arguments or "--save" in arguments):
            arguments.append("--replace")
        _explain(explanation)
        click.secho(f"$ lexstore {command_text(arguments)}", bold=True)
        ctx.find_root().command.main(["--store", str(folder), *arguments], standalone_mode=False)
    _explain("The store is yours to explore. Start with:")
    click.secho(f"#   lexstore -s {shlex.quote(str(folder))} ls", fg="cyan")


def _explain(text: str) -> None:
    width = shutil.get_terminal_size().columns
    click.secho("\n" + textwrap.fill(text, width, initial_indent="# ", subsequent_indent="# "), fg="cyan")
