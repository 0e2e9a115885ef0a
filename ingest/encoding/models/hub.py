"""What can be known of a model without loading its weights."""

import json
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from ....store.errors import LexstoreError
from .elmo_files import elmo_files, is_elmo


@contextmanager
def hub_errors(model: object) -> Iterator[None]:
    """Report in one line that a model could not be found or loaded. The libraries raise many kinds."""
    try:
        yield
    except (LexstoreError, MemoryError):
        raise
    except Exception as error:
        cause = re.sub(r"\s*\(Request ID.*?\)", "", str(error).strip().split("\n")[0])
        remedy = "MODEL is a name on the Hugging Face hub, a model's folder, or a folder with ELMo's files."
        if "trust_remote_code" in str(error):
            cause, remedy = "it needs code of its own", "If you trust that code, add --trust-remote-code."
        raise LexstoreError(f"cannot load the model '{model}': {cause.rstrip('.')}. {remedy}") from error


def pinned_revision(name: str, revision: str | None) -> str:
    """The commit that a branch or tag of a hub model stands at."""
    from huggingface_hub import hf_hub_download

    with hub_errors(name):
        return Path(hf_hub_download(name, "config.json", revision=revision)).parent.name


def loading_options(source: str, revision: str, trust_remote_code: bool) -> dict[str, Any]:
    """The arguments for `from_pretrained`."""
    return {"trust_remote_code": trust_remote_code} | ({} if Path(source).is_absolute() else {"revision": revision})


def shape_of(source: str, revision: str, trust_remote_code: bool) -> tuple[int, int]:
    """A model's last layer, and the width of its vectors."""
    if is_elmo(source):
        lstm = json.loads(elmo_files(source)[0].read_bytes())["lstm"]
        return lstm["n_layers"], 2 * lstm["projection_dim"]
    from transformers import AutoConfig

    config = AutoConfig.from_pretrained(source, **loading_options(source, revision, trust_remote_code))
    config = getattr(config, "text_config", None) or config
    return config.num_hidden_layers, config.hidden_size
