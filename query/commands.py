"""Commands for a message to quote, so that the remedy can be pasted into a shell."""

from collections.abc import Sequence
from os.path import relpath
from pathlib import Path

from ..store.catalog import folder_of
from ..store.reporting import command_text
from ..store.vectors import StoredSpace


def folder_record(model: str, store: Path) -> dict[str, str]:
    """A local model's entry in `made_with`: the way to it from the store, which holds no absolute path."""
    same_drive = Path(model).drive == store.drive
    return {"folder": Path(relpath(model, store.resolve())).as_posix() if same_drive else Path(model).name}


def model_of(stored: StoredSpace) -> str:
    """The MODEL that made a space."""
    way = stored.space.made_with.folder
    return str((stored.catalog.folder.resolve() / way).resolve()) if way else stored.space.model


def program(folder: Path) -> list[str]:
    """The words that begin a command on this store."""
    return ["lexstore"] if folder == folder_of(None) else ["lexstore", "-s", str(folder)]


def model_options(stored: StoredSpace) -> list[str]:
    """The options that encode as a space was encoded."""
    space = stored.space
    words = ["--model", model_of(stored)]
    if len(space.layers) <= space.depth:
        words += ["--layers", ",".join(map(str, space.layers)) or "none"]
    if space.settings.pool not in (None, "mean"):
        words += ["--pool", space.settings.pool]
    if space.context == "document":
        words += ["--context", "document"]
    if not space.settings.bos:
        words.append("--no-bos")
    if {chunk.dtype for chunks in stored.chunks.values() for chunk in chunks} == {"float32"}:
        words += ["--dtype", "float32"]
    if space.made_with.trust_remote_code:
        words.append("--trust-remote-code")
    return words


def encoding_command(stored: StoredSpace, what: Sequence[str]) -> str:
    """The ingest that extends a token space. `what` names the tokens."""
    name = stored.space.name
    if stored.space.settings.pool:
        words = ["tokens", name, *model_options(stored), *what]
    else:
        words = ["vectors", name, "FILE", "--corpus", "CORPUS", "--replace"]
    return command_text([*program(stored.catalog.folder), "ingest", *words])
