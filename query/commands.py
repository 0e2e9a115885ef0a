"""Commands for a message to quote, so that the remedy can be pasted into a shell."""

import shlex
from collections.abc import Sequence

from ..store.catalog import folder_of
from ..store.vectors import StoredSpace


def model_of(stored: StoredSpace) -> str:
    """The MODEL that made a space. A local folder is recorded by the way to it from the store."""
    way = stored.space.made_with.get("folder")
    return str((stored.snapshot.folder.resolve() / way).resolve()) if way else stored.space.model


def encoding_command(stored: StoredSpace, what: Sequence[str]) -> str:
    """The `ingest tokens` that extends a space with its own settings. `what` names the tokens."""
    space, folder = stored.space, stored.snapshot.folder
    words = ["lexstore", *(() if folder == folder_of(None) else ("-s", str(folder)))]
    if "pool" not in space.settings:
        return shlex.join(
            [*words, "ingest", "vectors", space.name, "FILE", "--corpus", "CORPUS", "--replace"]
        )
    words += ["ingest", "tokens", space.name, "--model", model_of(stored), *what]
    if len(space.layers) <= space.depth:
        words += ["--layers", ",".join(map(str, space.layers))]
    if space.settings["pool"] != "mean":
        words += ["--pool", space.settings["pool"]]
    if space.settings["bos"] is False:
        words += ["--no-bos"]
    return shlex.join(words)
