"""The commands that look after a store."""

import sys
from pathlib import Path
from typing import Any

import click

from .. import ingest as api
from ..store.errors import counted
from .commands import FILE, Several, command, drop_option
from .queries import kind_option

REMEDIES = {
    "space": "For a damaged space, run the ingest or copy that made it again: it rebuilds just the damaged segments.",
    "map": "Fit a damaged map again, with --replace.",
    "view": "Save a view that does not run again, with `ingest view --replace`, or remove it.",
}


@command("copy", replaces=True)
@click.argument("dest", type=FILE)
@click.argument("spaces", nargs=-1, metavar="[SPACE]...")
@click.option("--rows", cls=Several, metavar="ROWS...", help="Copy only the vectors of these tokens and words.")
@click.option("--drop-vectors", is_flag=True, help="Let --replace discard vectors that only DEST has.")
def copy(store: Path | None, **arguments: Any) -> Any:
    """Make a smaller store with some spaces, layers and rows.

    The copy is a complete store. Run the command again to resume or extend it.

    \b
    Example:
      lexstore copy laptop.lex bert@8 bert@24 --rows proto_roles
    """
    from ..query import connect

    return api.copy(connect(store), **arguments)


@command("verify")
def verify(store: Path | None) -> Any:
    """Check the store for damage.

    Every chunk is checked against its checksum, and the catalog against the arrays.

    \b
    Example:
      lexstore -s laptop.lex verify
    """
    result = api.verify(store)
    if faulty := result["kind"][result["status"] != "ok"].tolist():
        remedies = [remedy for kind, remedy in REMEDIES.items() if kind in faulty]

        def fail() -> None:  # after the table that names them has been printed
            raise click.ClickException(" ".join([f"the store has {counted(len(faulty), 'fault')}.", *remedies]))

        click.get_current_context().call_on_close(fail)
    return result


@command("rm")
@click.argument("name", required=False)
@kind_option
@click.option("--leftovers", is_flag=True, help="Remove what killed runs have left, in place of NAME.")
@drop_option
@click.option("-y", "--yes", is_flag=True, help="Do not ask first.")
def rm(store: Path | None, leftovers: bool, yes: bool, name: str | None = None, **arguments: Any) -> Any:
    """Remove one thing from the store, and free its disk space.

    NAME is a corpus, table, view, space or map.

    \b
    Example:
      lexstore rm bert --yes
    """
    from ..ingest.upkeep.removal import what_rm_removes

    if leftovers == (name is not None):
        raise click.UsageError("Give either NAME or --leftovers.")
    found = [] if name is None else what_rm_removes(store, name, arguments.get("kind"))
    what = " and ".join(f"{kind} '{own}'" for kind, own in found) or "all leftovers, unfinished spaces included"
    if not yes:
        print(f"Remove {what}? [y/N] ", end="", file=sys.stderr, flush=True)
        if sys.stdin.readline().strip().lower() not in ("y", "yes"):
            raise click.ClickException("nothing was removed. Answer y, or add --yes.")
    return api.rm_leftovers(store) if name is None else api.rm(store, name, **arguments)


UPKEEP = (copy, verify, rm)
