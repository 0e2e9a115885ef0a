"""The `lexstore` command."""

import errno
import io
import logging
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import click

from ..store.errors import LexstoreError
from ..store.reporting import log
from .analyses import ANALYSES
from .commands import Group, refuse_repeats, store_option
from .demo import demo
from .geometry import GEOMETRY
from .ingests import ingest
from .queries import QUERIES
from .upkeep import UPKEEP


@contextmanager
def _interruptible() -> Iterator[None]:
    """End quietly after Ctrl-C, whichever error a library turns it into."""
    pressed = []

    def interrupt(*_: object) -> None:
        pressed.append(True)
        raise KeyboardInterrupt

    usual = signal.signal(signal.SIGINT, interrupt)
    try:
        yield
    except Exception:
        if pressed:
            raise click.Abort from None
        raise
    finally:
        signal.signal(signal.SIGINT, usual)


class Lexstore(Group):
    """Reports a mistake in one message."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        refuse_repeats(self, ctx, args)
        return super().parse_args(ctx, args)

    def invoke(self, ctx: click.Context) -> Any:
        try:
            with _interruptible():
                return super().invoke(ctx)
        except LexstoreError as error:
            raise click.ClickException(str(error)) from error
        except MemoryError as error:
            raise click.ClickException("out of memory. Select fewer rows or layers.") from error
        except UnicodeEncodeError as error:
            raise click.ClickException(f"{error.object[:80]!r} is not valid text.") from error
        except OSError as error:
            if error.errno == errno.EPIPE:  # click ends quietly when the reader has gone
                raise
            raise click.ClickException(str(error)) from error


class Notes(logging.Handler):
    """Writes to whatever is standard error at the time, which a progress bar redirects."""

    def emit(self, record: logging.LogRecord) -> None:
        print(record.getMessage(), file=sys.stderr)


@click.group(cls=Lexstore, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
@store_option
@click.version_option(package_name="lexstore", prog_name="lexstore")
def main(store: object) -> None:
    """Encode once, then query, map and probe embeddings with SQL.

    SQL picks the rows, and a space supplies their vectors. To see it work, run: lexstore demo

    \b
    SPACE  bert, bert@8, bert@-2, bert@9..12, bert@all, bert@8+glove,
           random, random:768
    ROWS   the name of a table or view, or one query
    """
    if not log.handlers:
        log.addHandler(Notes())
        log.setLevel(logging.INFO)
        log.propagate = False
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")


@click.command()
@click.argument("shell", type=click.Choice(["bash", "zsh", "fish"]))
def completion(shell: str) -> None:
    """Print a shell's script for completing commands and options.

    \b
    Example, for ~/.bashrc:
      eval "$(lexstore completion bash)"
    """
    from click.shell_completion import get_completion_class

    completer = get_completion_class(shell)
    assert completer is not None
    print(completer(main, {}, "lexstore", "_LEXSTORE_COMPLETE").source())


for command in (demo, ingest, *QUERIES, *GEOMETRY, *ANALYSES, *UPKEEP, completion):
    main.add_command(command)
