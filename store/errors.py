"""The one exception that a user's mistake raises, and the makings of its messages."""

from collections.abc import Iterable, Sequence
from difflib import get_close_matches
from importlib.util import find_spec


class LexstoreError(Exception):
    """A mistake that the user can mend. The message gives its cause and its remedy."""


def listing(items: Sequence[object], most: int = 5) -> str:
    """`a, b, c and 4 more`."""
    shown = ", ".join(str(item) for item in items[:most])
    return shown if len(items) <= most else f"{shown} and {len(items) - most:,} more"


def counted(count: int, noun: str) -> str:
    """`1 layer`, or `2,000 layers`."""
    return f"1 {noun}" if count == 1 else f"{count:,} {noun}s"


def nearest(name: str, known: Iterable[str]) -> str:
    """A sentence to end a message with: the known names most like `name`, or failing that the first few."""
    folded = {candidate.lower(): candidate for candidate in known}
    if close := get_close_matches(name.lower(), folded):
        return f"Did you mean {' or '.join(repr(folded[match]) for match in close)}?"
    return f"Choose from: {listing(list(folded.values()), 12)}." if folded else "There are none yet."


def check_choice(option: str, value: str, choices: Sequence[str]) -> None:
    if value not in choices:
        raise LexstoreError(f"{option} cannot be {value!r}. Choose from: {', '.join(choices)}.")


def require(module: str, extra: str) -> None:
    """Stop with the install line unless the optional `module` is there."""
    if find_spec(module) is None:
        raise LexstoreError(
            f"this needs {module}, which the '{extra}' extra brings. "
            f'In lexstore\'s folder, run: pip install ".[{extra}]"'
        )
