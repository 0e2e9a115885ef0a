"""Which files make a model. This needs neither torch nor transformers, which take seconds to import."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from ....store.errors import LexstoreError, listing
from .hub import cannot_load, file_of
from .network import Checkpoint

ELMO_FILES = ("*options.json", "*weights.hdf5")

# A model's folder may also hold results, logs and a trainer's state, which are no part of it.
MODEL_FILES = (
    *("*.safetensors", "pytorch_model*.bin", "*.index.json"),
    *("config.json", "generation_config.json", "preprocessor_config.json", "processor_config.json"),
    *("modules.json", "config_sentence_transformers.json", "sentence_bert_config.json"),
    *("tokenizer*.json", "special_tokens_map.json", "added_tokens.json", "*vocab*.json", "*vocab*.txt"),
    *("merges.txt", "dict.txt", "bpe.codes", "*.model", "*.spm"),
)


def model_files(folder: Path) -> Sequence[Path]:
    """The files that decide a local model's vectors. Their hash is its revision."""
    if holds_elmo(folder):
        return elmo_files(folder)
    folder /= subfolder_of(Checkpoint(str(folder)))
    return sorted(path for path in folder.iterdir() if any(map(path.match, MODEL_FILES)))


def subfolder_of(checkpoint: Checkpoint) -> str:
    """Where the transformer lies. Older sentence-transformers models keep it in a folder of its own."""
    if "model_type" in json_of(checkpoint, "config.json"):
        return ""
    modules = json_of(checkpoint, "modules.json")
    if modules and not modules[0]["type"].endswith(".Transformer"):
        cause = f"this sentence-transformers model begins with {modules[0]['type']}, not with a transformer"
        raise cannot_load(checkpoint.source, cause, "Static vectors are read by `lexstore ingest vectors`.")
    return modules[0]["path"] if modules else ""


def json_of(checkpoint: Checkpoint, name: str) -> Any:
    """What one of a model's files holds, which is nothing if it lacks the file."""
    path = file_of(checkpoint, name)
    return json.loads(path.read_bytes()) if path else {}


def holds_elmo(folder: str | Path) -> bool:
    return any(_matches(folder, pattern) for pattern in ELMO_FILES)


def elmo_files(folder: str | Path) -> tuple[Path, Path]:
    """The options and the weights of the one model in `folder`."""
    found = []
    for pattern in ELMO_FILES:
        paths = _matches(folder, pattern)
        if len(paths) != 1:
            raise LexstoreError(
                f"ELMo needs one file named {pattern} in {folder}, which has "
                f"{listing([path.name for path in paths]) or 'none'}. "
                "Give each model a folder of its own, with its options and its weights."
            )
        found += paths
    return found[0], found[1]


def _matches(folder: str | Path, pattern: str) -> list[Path]:
    # macOS leaves a hidden `._name` beside each file on other systems' disks.
    return sorted(path for path in Path(folder).glob(pattern) if not path.name.startswith("."))
