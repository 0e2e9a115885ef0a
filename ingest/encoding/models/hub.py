"""Finding a model's files, on the Hugging Face hub or in a folder, and saying why that failed."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from ....store.errors import LexstoreError
from ..failures import cause_of
from .network import Checkpoint

WHAT_A_MODEL_IS = "MODEL is a name on the Hugging Face hub, a model's folder, or a folder with ELMo's files."


def cannot_load(model: object, cause: str, remedy: str = "") -> LexstoreError:
    return LexstoreError(f"cannot load the model '{model}': {cause.rstrip('.')}. {remedy}".rstrip())


def no_surprisal(model: object, cause: str) -> LexstoreError:
    return LexstoreError(
        f"the model '{model}' cannot give surprisal: {cause}. Use a causal or masked language model, "
        f"such as openai-community/gpt2, or leave out --surprisal."
    )


@contextmanager
def loading_errors(model: object) -> Iterator[None]:
    """Report in one line that a model could not be found or loaded. The libraries raise many kinds."""
    try:
        yield
    except (LexstoreError, MemoryError):
        raise
    except Exception as error:
        from huggingface_hub.errors import HFValidationError

        if "trust_remote_code" in str(error):
            remedy = "If you trust that code, add --trust-remote-code."
            raise cannot_load(model, "it needs code of its own", remedy) from error
        if isinstance(error, HFValidationError):
            raise cannot_load(
                model, "there is no such folder, and no model on the hub can have this name", WHAT_A_MODEL_IS
            ) from error
        cause = re.sub(r"\s*\(Request ID.*?\)", "", cause_of(error))
        raise cannot_load(model, cause, WHAT_A_MODEL_IS if isinstance(error, OSError) else "") from error


def file_of(checkpoint: Checkpoint, name: str) -> Path | None:
    """One of a model's files, fetched if need be, or None if it has no such file."""
    if checkpoint.is_folder:
        path = Path(checkpoint.source, name)
        return path if path.is_file() else None
    from huggingface_hub import hf_hub_download
    from huggingface_hub.errors import EntryNotFoundError

    try:
        return Path(hf_hub_download(checkpoint.source, name, revision=checkpoint.revision))
    except EntryNotFoundError:
        return None


def pinned_revision(name: str, revision: str | None) -> str:
    """The commit that a branch or tag of a hub model stands at. The cache names a folder after it."""
    from huggingface_hub.utils import validate_repo_id  # pyright: ignore[reportPrivateImportUsage]

    validate_repo_id(name)  # a path fails this
    for file in ("config.json", "modules.json", "adapter_config.json"):
        if path := file_of(Checkpoint(name, revision), file):
            return path.parent.name
    raise cannot_load(
        name, "the hub has no such model or revision with a config.json, or is out of reach", WHAT_A_MODEL_IS
    )
