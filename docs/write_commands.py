"""Prints docs/commands.md, from the commands' own help."""

import inspect
from collections.abc import Iterator

import click

from lexstore.cli.main import main

SHARED = ("format", "output", "into", "plot", "replace", "store", "help")
INTRODUCTION = """# Commands

This page is `lexstore COMMAND --help` for every command. [Names and tables](tables.md) defines SPACE, ROWS and
keys, and the options that the commands share: `--store`, `--format`, `-o`, `--into`, `--plot` and `--replace`.
Defaults are in brackets. A mistake gives one message on standard error, and an exit status other than 0."""


def sections(command: click.Command, context: click.Context) -> Iterator[str]:
    if isinstance(command, click.Group):
        for name, each in command.commands.items():
            yield from sections(each, click.Context(each, context, name))
        return
    text, _, examples = inspect.cleandoc(command.help or "").partition("\b\n")
    usage = " ".join([context.command_path, *command.collect_usage_pieces(context)[1:]])
    yield f"## {context.command_path.removeprefix('lexstore ')}\n\n`{usage}`\n\n{text.strip()}"
    records = [option.get_help_record(context) for option in command.params if option.name not in SHARED]
    if rows := [[cell.replace("|", "\\|") for cell in record] for record in records if record and record[0][0] == "-"]:
        yield "| Option | Meaning |\n|---|---|\n" + "\n".join(f"| `{option}` | {meaning} |" for option, meaning in rows)
    yield "```sh\n" + "\n".join(line.strip() for line in examples.splitlines()[1:]) + "\n```"


print(INTRODUCTION, *sections(main, click.Context(main, info_name="lexstore")), sep="\n\n")
