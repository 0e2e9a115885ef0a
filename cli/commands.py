"""What all commands share: their common options, and how a function becomes a command."""

import sys
from collections import Counter
from collections.abc import Callable
from dataclasses import fields
from pathlib import Path
from typing import Any

import click

from ..store.actions import acting
from ..store.reporting import command_text
from ..store.sharing import shareable
from .outlets import Outlets

Decorator = Callable[[Callable[..., Any]], Callable[..., Any]]

FILE = click.Path(path_type=Path)


class Several(click.Option):
    """An option that may be repeated, or followed by many values: `--corpus ewt gum`."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs | {"multiple": True})


class Unsigned(click.ParamType):
    """An integer that fits some bits. As a plain `click.IntRange` it would put its limits into the help."""

    name = "integer"

    def __init__(self, bits: int) -> None:
        self._range = click.IntRange(0, 2**bits - 1)

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> int:
        return self._range.convert(value, param, ctx)


class Group(click.Group):
    """Lists commands in the order of their use."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self.commands)


class Command(click.Command):
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        args = self._with_a_flag_for_each_value(args)
        refuse_repeats(self, ctx, args)
        return super().parse_args(ctx, args)

    def _with_a_flag_for_each_value(self, args: list[str]) -> list[str]:
        """`--corpus ewt gum` as `--corpus ewt --corpus gum`, which is how Click wants it."""
        flags_of_several = {flag for param in self.params if isinstance(param, Several) for flag in param.opts}
        spelt_out: list[str] = []
        open_flag = None
        for arg in args:
            if arg.startswith("-"):
                open_flag = arg if arg in flags_of_several else None
            elif open_flag and spelt_out[-1] != open_flag:
                spelt_out.append(open_flag)
            spelt_out.append(arg)
        return spelt_out


def refuse_repeats(command: click.Command, ctx: click.Context, args: list[str]) -> None:
    """Of an option that takes one value and is given twice, Click would silently use the last."""
    if ctx.resilient_parsing:  # as in a shell's completion
        return
    _, _, in_order = command.make_parser(ctx).parse_args(list(args))
    for option, times in Counter(in_order).items():
        if times > 1 and isinstance(option, click.Option) and not (option.multiple or option.is_flag):
            raise click.UsageError(f"{option.opts[-1]} is given {times} times, and takes one value.", ctx)


def options(*decorators: Decorator) -> Decorator:
    """Several options as one decorator, in the order that help shows them."""

    def add_all(function: Callable[..., Any]) -> Callable[..., Any]:
        for add in reversed(decorators):
            function = add(function)
        return function

    return add_all


def choice(*values: str) -> click.Choice:
    return click.Choice(values, case_sensitive=False)


store_option = click.option("-s", "--store", type=FILE, help="The store's folder. [$LEXSTORE, else store.lex]")
replace_option = click.option("--replace", is_flag=True, help="Overwrite a name that is taken.")
seed_option = click.option("--seed", type=Unsigned(bits=32), metavar="N", help="For all that is drawn; 0 by default.")
key_option = click.option(
    "--key", multiple=True, metavar="COL", help="Names the vectors; twice joins two. [token_id, else word]"
)
combine_option = click.option(
    "--combine", type=choice("mean", "sum", "concat"), help="How a range of layers makes a vector. [mean]"
)
drop_option = click.option("--drop-vectors", is_flag=True, help="Discard the vectors of tokens that a corpus loses.")
format_option = click.option(
    "--format", type=choice("table", "csv", "tsv", "json"), help="How to print the result. [table]"
)
output_option = click.option(
    "-o", "--output", type=FILE, metavar="FILE", help="Write the result, in the format of its extension."
)
into_option = click.option("--into", metavar="TABLE", help="Save the result in the store.")
plot_option = click.option("--plot", type=FILE, metavar="FILE", help="Draw the result, as .png, .pdf or .svg.")
page_option = click.option(
    "--plot", type=FILE, metavar="FILE", help="Draw the result, as .png, .pdf or .svg, or as a page to explore: .html."
)


def given(arguments: dict[str, Any]) -> dict[str, Any]:
    """The options that the user gave. The rest keep the defaults of the Python function."""
    return {name: value for name, value in arguments.items() if value is not None and value != ()}


def store_of(store: Path | None) -> Path | None:
    """`--store` may stand before the command or after it."""
    before = click.get_current_context().find_root().params.get("store")
    if store and before and store != before:
        raise click.UsageError("--store is given 2 times, and takes one value.")
    return store or before


def command(
    name: str, *, plot: bool = False, page: bool = False, replaces: bool = False, vectors: bool = False
) -> Callable[..., click.Command]:
    """Make a command from a function of the store and some options, which returns a result.

    It gains the shared output options. `plot` says that the result has a picture, `page` that this can be HTML,
    `replaces` that the function wants `replace` too, and `vectors` that it has the formats of `get`.
    """
    picture_options = [page_option if page else plot_option] if plot else []
    shared = [format_option, output_option, into_option, *picture_options, replace_option, store_option]

    def decorate(function: Callable[..., Any]) -> click.Command:
        def run(**arguments: Any) -> Any:
            arguments["store"] = store_of(arguments["store"])
            outlets = Outlets(**{field.name: arguments.pop(field.name, None) for field in fields(Outlets)})
            if replaces:
                arguments["replace"] = outlets.replace
            _skip_pandas()
            outlets.check(vectors=vectors, page=page)
            with acting(_command_line()):
                result = function(outlets.store, **given(arguments))
                outlets.send(result)
            return result

        made = click.command(name, cls=Command)(function)
        made.callback = run
        for add in shared:
            add(made)
        return made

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
    return command_text(words)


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
