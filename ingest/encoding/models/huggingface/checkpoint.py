"""Loading the part of a checkpoint that reads text, or refusing the checkpoint by its cause."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any
from unittest.mock import patch

import torch
import transformers
from torch import nn

from .....store.errors import LexstoreError
from ..hub import WHAT_A_MODEL_IS, cannot_load, file_of
from ..network import Checkpoint

UNQUANTISED = "Use the model that it was made from; --precision bfloat16 halves that one's memory."


def subfolder_of(checkpoint: Checkpoint) -> str:
    """Where the transformer lies. Older sentence-transformers models keep it in a folder of its own."""
    if "model_type" in _json(checkpoint, "config.json"):
        return ""
    modules = _json(checkpoint, "modules.json")
    if modules and not modules[0]["type"].endswith(".Transformer"):
        cause = f"this sentence-transformers model begins with {modules[0]['type']}, not with a transformer"
        raise cannot_load(checkpoint.source, cause, "Static vectors are read by `lexstore ingest vectors`.")
    return modules[0]["path"] if modules else ""


def loading_options(checkpoint: Checkpoint) -> dict[str, Any]:
    """The arguments for `from_pretrained`."""
    options = {"trust_remote_code": checkpoint.trust_remote_code, "subfolder": subfolder_of(checkpoint)}
    return options if checkpoint.is_folder else options | {"revision": checkpoint.revision}


def load_config(checkpoint: Checkpoint) -> Any:
    """The config of the whole model. Whatever can be refused without the weights is refused here."""
    source = checkpoint.source
    options = loading_options(checkpoint)
    inside = Path(options["subfolder"])
    if adapter := _json(checkpoint, (inside / "adapter_config.json").as_posix()):
        raise cannot_load(
            source,
            f"it holds a PEFT adapter ({adapter.get('peft_type')}) for '{adapter.get('base_model_name_or_path')}'",
            "Merge the two with peft's merge_and_unload(), and save the result and its tokenizer in a new folder.",
        )
    if checkpoint.is_folder and not Path(source, inside, "config.json").is_file():
        if any(Path(source).glob("*.gguf")):
            raise cannot_load(source, "GGUF files hold quantised weights", UNQUANTISED)
        raise cannot_load(source, "the folder has no config.json", WHAT_A_MODEL_IS)

    transformers.logging.set_verbosity_error()  # a checkpoint's unused head is no news
    config = transformers.AutoConfig.from_pretrained(source, **options)
    for part in (config, text_config(config)):
        # MLX's checkpoints have the second name.
        settings = getattr(part, "quantization_config", None) or getattr(part, "quantization", None)
        if isinstance(settings, dict) and settings:
            method = f" ({settings['quant_method']})" if "quant_method" in settings else ""
            raise cannot_load(source, f"its weights are quantised{method}", UNQUANTISED)
    if not hasattr(text_config(config), "vocab_size"):
        raise _reads_no_text(source, config)
    return config


def text_config(config: Any) -> Any:
    """The config of the part that reads text."""
    for name in ("text_config", "encoder"):
        if isinstance(inner := getattr(config, name, None), transformers.PreTrainedConfig):
            return text_config(inner)
    return config


def load_text_module(checkpoint: Checkpoint, config: Any) -> nn.Module:
    """The part that reads text, with each weight in the precision that it was saved in.

    Weights that need no conversion stay mapped from their files, and take no memory of their own.
    """
    is_encoder_alone = any(name.endswith("EncoderModel") for name in config.architectures or ())
    has_own_class = is_encoder_alone and type(config) in transformers.MODEL_FOR_TEXT_ENCODING_MAPPING
    loader = transformers.AutoModelForTextEncoding if has_own_class else transformers.AutoModel
    transformers.logging.set_tqdm_hook(_downloads_only)
    # No argument does this: dtype="auto" would also round what the model computes for itself, such as tables of
    # positions, and the float32 weights of a mixed checkpoint.
    with patch.object(transformers.PreTrainedModel, "_get_dtype_plan", return_value={"*": None}, create=True):
        model, report = loader.from_pretrained(
            checkpoint.source, dtype=torch.float32, output_loading_info=True, **loading_options(checkpoint)
        )
    module: Any = _text_module(model)
    if getattr(module, "main_input_name", "input_ids") != "input_ids":
        raise _reads_no_text(checkpoint.source, config)

    used = {id(weight) for weight in module.state_dict(keep_vars=True).values()}
    for name, weight in model.state_dict(keep_vars=True).items():
        if id(weight) not in used or "pooler." in name:
            continue
        if name in report["missing_keys"]:
            raise cannot_load(checkpoint.source, f"its checkpoint lacks weights, such as {name}")
        if isinstance(weight, nn.Parameter) and weight.element_size() == 1:
            raise cannot_load(checkpoint.source, f"its weights are quantised ({name} is {weight.dtype})", UNQUANTISED)
    getattr(module, "config", config).use_cache = False
    return module


def _text_module(model: Any) -> nn.Module:
    """The text side of a model of several media, and the encoder of an encoder-decoder."""
    for name in ("text_model", "language_model"):
        if isinstance(inner := getattr(model, name, None), transformers.PreTrainedModel):
            return _text_module(inner.base_model)
    if hasattr(model, "encoder") and (model.config.is_encoder_decoder or hasattr(model, "decoder")):
        return _text_module(model.encoder)
    return model


def _reads_no_text(source: str, config: Any) -> LexstoreError:
    return cannot_load(source, f"a model of the type '{config.model_type}' does not read text as word pieces")


def _json(checkpoint: Checkpoint, name: str) -> Any:
    """What one of a model's files holds, which is nothing if it lacks the file."""
    path = file_of(checkpoint, name)
    return json.loads(path.read_bytes()) if path else {}


def _downloads_only(factory: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    """Hide the progress bar for loading weights. With None, the others show on a terminal."""
    hidden = True if kwargs.get("desc") == "Loading weights" else None
    return factory(*args, **kwargs | {"disable": hidden})
