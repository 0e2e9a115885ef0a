"""Notes and progress, both on standard error.

Notes go through the `lexstore` logger: Python shows its warnings by default, and the CLI shows all.
"""

import logging
import shlex
import sys
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from datetime import timedelta

log = logging.getLogger("lexstore")

Advance = Callable[[float], None]

SECONDS_BETWEEN_LINES = 15


@contextmanager
def progress(description: str, total: float) -> Iterator[Advance]:
    """Yield a function that reports work done: a bar on a terminal, an occasional line in a log file."""
    if sys.stderr.isatty():
        from rich.console import Console
        from rich.progress import Progress

        with Progress(console=Console(stderr=True), transient=True, redirect_stdout=False) as bar:
            task = bar.add_task(description, total=total)
            yield lambda amount: bar.advance(task, amount)
        return

    start = shown = time.monotonic()
    done = 0.0

    def advance(amount: float) -> None:
        nonlocal done, shown
        done += amount
        if done and (now := time.monotonic()) - shown > SECONDS_BETWEEN_LINES:
            shown, left = now, timedelta(seconds=round((now - start) * max(total - done, 0) / done))
            log.info("%s: %.0f%%, %s left", description, 100 * done / max(total, done), left)

    yield advance


def command_text(words: Iterable[str]) -> str:
    """A command that can be pasted into a shell."""
    return " ".join(map(_quoted, words))


def _quoted(word: str) -> str:
    """SQL has single quotes, and reads better between double ones."""
    if "'" in word and not set(word) & set('"$`\\!'):
        return f'"{word}"'
    return shlex.quote(word)


def size_text(size: float) -> str:
    """A number of bytes as people say it: `1.3 GB`."""
    for unit in ("bytes", "kB", "MB", "GB"):
        if size < 999.5:  # or it would round to 1000
            return f"{size:.3g} {unit}"
        size /= 1000
    return f"{size:,.1f} TB"
