"""The command or call that is running, and the files that it reads: what a commit writes into the history."""

import functools
import hashlib
import inspect
import os
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from numbers import Number
from pathlib import Path
from typing import ParamSpec, TypeVar

from .sharing import shareable

P = ParamSpec("P")
T = TypeVar("T")

LARGE_BYTES = 1 << 24  # a larger input is hashed on another core, while it is being read
MOST_ITEMS = 100  # of a list, in the text of a call

_hashing = threading.Lock()


@dataclass
class InputFile:
    path: Path
    stamp: tuple[int, int] | None  # its size and time of change, when it was read
    _sha256: str | None = None

    def sha256(self) -> str | None:
        """As `sha256sum` prints it. None if the file has changed or gone since it was read."""
        with _hashing:
            if self._sha256 is None and self.stamp == _stamp(self.path):
                with self.path.open("rb") as file:
                    self._sha256 = hashlib.file_digest(file, "sha256").hexdigest()
        return self._sha256


@dataclass
class Action:
    """A command line, or the text of a Python call."""

    command: str
    inputs: dict[Path, InputFile] = field(default_factory=dict)


_current: ContextVar[Action | None] = ContextVar("action", default=None)


def current_action() -> Action | None:
    """An object that can be saved later, such as a result, keeps this and gives it to `committing`."""
    return _current.get()


@contextmanager
def acting(command: str) -> Iterator[None]:
    """Put all that is committed within the block down to `command`, unless that is part of another."""
    token = _current.set(current_action() or Action(command))
    try:
        yield
    finally:
        _current.reset(token)


def recorded(function: Callable[P, T]) -> Callable[P, T]:
    """Make the calls of a public function known to the history. Its first parameter is the store."""
    store_parameter = next(iter(inspect.signature(function).parameters))

    @functools.wraps(function)
    def call(*args: P.args, **kwargs: P.kwargs) -> T:
        if current_action():
            return function(*args, **kwargs)
        arguments = [_argument_text(value) for value in args[1:]]
        arguments += [f"{name}={_argument_text(value)}" for name, value in kwargs.items() if name != store_parameter]
        with acting(f"{function.__name__}({', '.join(arguments)})"):
            return function(*args, **kwargs)

    return call


def note_input(file: str | os.PathLike[str], *, hash_ahead: bool = True) -> None:
    """Say that the running action reads a file. Without `hash_ahead` it is hashed only if something is committed."""
    action = current_action()
    path = Path(file).absolute()
    if action is None or path in action.inputs or not (stamp := _stamp(path)):
        return
    action.inputs[path] = noted = InputFile(path, stamp)
    if hash_ahead and stamp[0] > LARGE_BYTES:
        threading.Thread(target=noted.sha256, daemon=True).start()


def _stamp(path: Path) -> tuple[int, int] | None:
    """None for what is no plain file that may be read. Hashing a pipe would take its bytes from the reader."""
    if not (os.access(path, os.R_OK) and path.is_file()):
        return None
    status = path.stat()
    return status.st_size, status.st_mtime_ns


def _argument_text(value: object) -> str:
    if isinstance(value, str | os.PathLike):
        return repr(shareable(value))
    if isinstance(value, list | tuple):
        items = [_argument_text(item) for item in value[:MOST_ITEMS]]
        if len(value) > MOST_ITEMS:
            items.append(f"<{len(value) - MOST_ITEMS:,} more>")
        return f"[{', '.join(items)}]"
    is_estimator = hasattr(type(value), "get_params")
    if value is None or isinstance(value, Number) or is_estimator:
        return str(value)
    return f"<{type(value).__name__}>"
