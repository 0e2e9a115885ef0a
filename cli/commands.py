"""What all commands share: the store option, the output options, and how a result gets out."""

import functools
import os
import shlex
import shutil
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from ..store.actions import acting, shareable
from ..store.reporting import log

Decorator = Callable[[Callable[..., Any]], Callable[..., Any]]

TERMINAL_ROWS = 500
FILE = click.Path(path_type=Path)


class Several(click.Option):
    """An option that may be repeated, or followed by many values: `--corpus ewt gum`."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs | {"multiple": True})


class Command(click.Command):
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        greedy = {flag for param in self.params if isinstance(param, Several) for flag in param.opts}
        spelt, flag = [], None
        for arg in args:
            if arg.startswith("-"):
                flag = arg if arg in greedy else None
            elif flag and spelt[-1] != flag:
                spelt.append(flag)
            spelt.append(arg)
        return super().parse_args(ctx, spelt)


def options(*decorators: Decorator) -> Decorator:
    """Several options as one decorator, in the order that help shows them."""
    return lambda function: functools.reduce(lambda wrapped, add: add(wrapped), reversed(decorators), function)


def choice(*values: str) -> click.Choice:
    return click.Choice(values, case_sensitive=False)


store_option = click.option("-s", "--store", type=FILE, help="The store's folder. [$LEXSTORE, else store.lex]")
replace_option = click.option("--replace", is_flag=True, help="Overwrite a name that is taken.")
seed_option = click.option(
    "--seed", type=click.IntRange(0, 2**32 - 1), metavar="N", help="For all that is drawn; 0 by default."
)
key_option = click.option(
    "--key", multiple=True, metavar="COL", help="Names the vectors; twice joins two. [token_id, else word]"
)
combine_option = click.option(
    "--combine", type=choice("mean", "sum", "concat"), help="How a range of layers makes a vector. [mean]"
)
drop_option = click.option("--drop-vectors", is_flag=True, help="Discard the vectors of tokens that a corpus loses.")


def given(arguments: dict[str, Any]) -> dict[str, Any]:
    """The options that the user gave. The rest keep the defaults of the Python function."""
    return {name: value for name, value in arguments.items() if value is not None and value != ()}


def store_of(store: Path | None) -> Path | None:
    """`--store` may stand before the command or after it."""
    return store or click.get_current_context().find_root().params.get("store")


def command(
    name: str, *, plot: bool = False, replaces: bool = False, vectors: bool = False
) -> Callable[..., click.Command]:
    """Make a command from a function of the store and some options, which returns a result.

    It gains the shared output options. `plot` says that the result has a picture, `replaces` that the
    function wants `replace` too, and `vectors` that it has the formats of `get`.
    """
    shared = [
        click.option("--format", type=choice("table", "csv", "tsv", "json"), help="How to print the result. [table]"),
        click.option(
            "-o",
            "--output",
            type=FILE,
            metavar="FILE",
            help="Write the result, in the format of its extension.",
        ),
        click.option("--into", metavar="TABLE", help="Save the result in the store."),
        *[click.option("--plot", type=FILE, metavar="FILE", help="Draw the result, as .png, .pdf or .svg.")] * plot,
        replace_option,
        store_option,
    ]

    def decorate(function: Callable[..., Any]) -> click.Command:
        @functools.wraps(function)
        def run(store: Path | None, format: str | None, replace: bool, **arguments: Any) -> Any:
            outlets = {name: arguments.pop(name, None) for name in ("output", "into", "plot")}
            store = store_of(store)
            _skip_pandas()
            _check_outlets(store, replace, vectors, **outlets)
            with acting(_command_line()):
                result = function(store, **given(arguments), **{"replace": replace} if replaces else {})
                _emit(result, store, format, replace, **outlets)
            return result

        own, run.__click_params__ = getattr(function, "__click_params__", []), []  # pyright: ignore
        options(*shared)(run).__click_params__ += own  # pyright: ignore
        return click.command(name, cls=Command)(run)

    return decorate


def _command_line() -> str:
    """The running command, with the arguments and options that the user gave, but for the store."""
    context = click.get_current_context()
    words = ["lexstore", *context.command_path.removeprefix(context.find_root().command_path).split()]
    for parameter in context.command.params:
        name = parameter.name or ""
        if name == "store" or context.get_parameter_source(name) != click.core.ParameterSource.COMMANDLINE:
            continue
        value = context.params[name]
        for each in value if isinstance(value, tuple) else [value]:
            if isinstance(parameter, click.Option):
                words.append(parameter.opts[-1])
            if not isinstance(each, bool):
                words.append(shareable(each))
    return shlex.join(words)


class _NoPandas:
    @staticmethod
    def find_spec(name: str, *_: object) -> None:
        if name == "pandas":
            raise ImportError(name)


def _skip_pandas() -> None:
    """PyArrow looks for pandas once, on first use, and importing it takes longer than most commands."""
    import pyarrow

    sys.meta_path.insert(0, _NoPandas)  # pyright: ignore[reportArgumentType]
    try:
        pyarrow.array([0])
    finally:
        sys.meta_path.remove(_NoPandas)  # pyright: ignore[reportArgumentType]


def _check_outlets(
    store: Path | None, replace: bool, vectors: bool, output: Path | None, into: str | None, plot: Path | None
) -> None:
    """Refuse a bad destination before the work, not after it."""
    from ..query.exports import PICTURES, TABLE_WRITERS, VECTOR_FILES, check_target

    if output:
        check_target(output, (*TABLE_WRITERS, *(VECTOR_FILES if vectors else ())))
    if plot:
        check_target(plot, PICTURES)
    if into is not None:
        from ..store.commit import check_name

        check_name(store, "table", into, replace)


def _emit(
    result: Any,
    store: Path | None,
    format: str | None,
    replace: bool,
    output: Path | None,
    into: str | None,
    plot: Path | None,
) -> None:
    if output:
        result.write(output)
        log.info(f"Wrote {len(result):,} rows to %s", output)
    if into is not None:
        result.into(store, into, replace=replace)
        log.info(f"Saved {len(result):,} rows as table '%s'", into)
    if plot:
        result.plot(plot)
        log.info("Drew %s", plot)
    if format or not (output or into):
        show(result, format or "table")


def show(result: Any, format: str = "table") -> None:
    if format == "table":
        from ..query.display import table_text

        terminal = sys.stdout.isatty()
        width = shutil.get_terminal_size().columns if terminal or "COLUMNS" in os.environ else None
        print(table_text(result.table, TERMINAL_ROWS if terminal else None, width))
    else:
        from ..query.exports import write_text

        write_text(result.table, sys.stdout, format)
    sys.stdout.flush()
