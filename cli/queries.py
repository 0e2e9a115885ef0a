"""The commands that look things up."""

from pathlib import Path
from typing import Any

import click

from .commands import Several, Unsigned, choice, combine_option, command, key_option

kind_option = click.option(
    "--kind", type=choice("corpus", "table", "view", "space", "map"), help="Which, if several have the name."
)
center_option = click.option("--center", is_flag=True, help="Take the space's mean from every vector first.")
standardize_option = click.option(
    "--standardize", is_flag=True, help="Z-score each dimension first, over all the space's vectors."
)


def ask(function: str, store: Path | None, arguments: dict[str, Any]) -> Any:
    """Call a function of `lexstore.query`, which is imported only now so that `--help` answers at once."""
    from .. import query

    return getattr(query, function)(query.connect(store), **arguments)


@command("ls")
def ls(store: Path | None) -> Any:
    """List what the store holds.

    \b
    Example:
      lexstore -s roles.lex ls
    """
    return ask("ls", store, {})


@command("show")
@click.argument("name")
@kind_option
def show(store: Path | None, **arguments: Any) -> Any:
    """Describe one thing in the store, and say what made it.

    NAME is a corpus, table, view, space or map.

    \b
    Example:
      lexstore show bert
    """
    return ask("show", store, arguments)


@command("history")
@click.argument("name", required=False)
def history(store: Path | None, **arguments: Any) -> Any:
    """List the commands that changed the store, or NAME in it.

    Each comes with its input files and their hashes.

    \b
    Example:
      lexstore history bert
    """
    return ask("history", store, arguments)


@command("sql")
@click.argument("query")
def sql(store: Path | None, **arguments: Any) -> Any:
    """Run one DuckDB query. In it, vector(SPACE, key) gives a vector as a list.

    \b
    Example:
      lexstore sql "SELECT upos, count(*) FROM tokens GROUP BY upos"
    """
    return ask("sql", store, arguments)


@command("get", vectors=True)
@click.argument("space")
@click.argument("rows")
@key_option
@click.option("--missing", type=choice("error", "skip", "nan"), help="For a row without a vector. [error]")
@combine_option
def get(store: Path | None, **arguments: Any) -> Any:
    """Give rows their vectors. -o also writes .npy, .zarr, .h5, .vec and .bin.

    \b
    Example:
      lexstore get bert@8 "FROM tokens WHERE lemma = 'break'" -o break.parquet
    """
    return ask("get", store, arguments)


@command("near")
@click.argument("space")
@click.argument("words", nargs=-1)
@click.option("--token", cls=Several, type=Unsigned(bits=63), metavar="ID...", help="Search for these tokens.")
@click.option("--rows", metavar="ROWS", help="Search for the key of each row.")
@click.option("--key", metavar="COL", help="The key of --rows. [token_id, else word]")
@click.option("--among", metavar="ROWS", help="Search only these words or tokens.")
@click.option("-k", type=int, metavar="N", help="How many neighbours. [10]")
@center_option
@standardize_option
@combine_option
def near(store: Path | None, **arguments: Any) -> Any:
    """Find the nearest words or tokens, by exact cosine.

    \b
    Examples:
      lexstore near glove dog cat -k 5
      lexstore near bert --token 1207 --among "FROM tokens WHERE upos = 'NOUN'"
    """
    return ask("near", store, arguments)


QUERIES = (ls, show, history, sql, get, near)
