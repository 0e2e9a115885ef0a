"""Commands for a message to quote, so that the remedy can be pasted into a shell."""

import shlex
from collections.abc import Sequence

from ..store.catalog import folder_of
from ..store.vectors import StoredSpace


def encoding_command(stored: StoredSpace, what: Sequence[str]) -> str:
    """The `ingest tokens` that extends a space with its own settings. `what` names the tokens."""
    space, folder = stored.space, stored.snapshot.folder
    words = ["lexstore", *(() if folder == folder_of(None) else ("-s", str(folder)))]
    if "pool" not in space.settings:
        return shlex.join(
            [*words, "ingest", "vectors", space.name, "FILE", "--corpus", "CORPUS", "--replace"]
        )
    words += ["ingest", "tokens", space.name, "--model", space.model, *what]
    if len(space.layers) <= space.depth:
        words += ["--layers", ",".join(map(str, space.layers))]
    if space.settings["pool"] != "mean":
        words += ["--pool", space.settings["pool"]]
    if space.settings["bos"] is False:
        words += ["--no-bos"]
    return shlex.join(words)
