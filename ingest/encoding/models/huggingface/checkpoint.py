"""Loading the part of a checkpoint that reads text, or refusing the checkpoint by its cause."""

from collections.abc import Callable, Collection
from pathlib import Path
from typing import Any
from unittest.mock import patch

import torch
import transformers
from torch import nn

from .....store.errors import LexstoreError
from ..folders import json_of, subfolder_of
from ..hub import WHAT_A_MODEL_IS, cannot_load, no_surprisal
from ..network import Checkpoint

UNQUANTISED = "Use the model that it was made from; --precision bfloat16 halves that one's memory."
OTHER_TASKS = ("Classification", "QuestionAnswering", "MultipleChoice")  # how their classes' names end


def loading_options(checkpoint: Checkpoint) -> dict[str, Any]:
    """The arguments for `from_pretrained`."""
    options = {"trust_remote_code": checkpoint.trust_remote_code, "subfolder": subfolder_of(checkpoint)}
    return options if checkpoint.is_folder else options | {"revision": checkpoint.revision}


def load_config(checkpoint: Checkpoint) -> Any:
    """The config of the whole model. Whatever can be refused without the weights is refused here."""
    source = checkpoint.source
    options = loading_options(checkpoint)
    inside = Path(options["subfolder"])
    if adapter := json_of(checkpoint, (inside / "adapter_config.json").as_posix()):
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
    """The part that reads text."""
    is_encoder_alone = any(name.endswith("EncoderModel") for name in config.architectures or ())
    has_own_class = is_encoder_alone and type(config) in transformers.MODEL_FOR_TEXT_ENCODING_MAPPING
    loader = transformers.AutoModelForTextEncoding if has_own_class else transformers.AutoModel
    model, missing = _load(checkpoint, loader)
    module = _text_module(model)
    _check_text_module(checkpoint, model, module, missing)
    return module


def load_language_model(checkpoint: Checkpoint, config: Any) -> tuple[nn.Module, nn.Module]:
    """The model with its head, and its part that reads text. A head that the checkpoint lacks would be random."""
    source = checkpoint.source
    if config.is_encoder_decoder:
        raise no_surprisal(source, "it is an encoder-decoder, and only its encoder runs")
    if tuned := [name for name in config.architectures or () if name.endswith(OTHER_TASKS)]:
        raise no_surprisal(source, f"it was trained for another task ({tuned[0]})")
    if json_of(checkpoint, "modules.json"):
        raise no_surprisal(source, "it is a sentence-transformers model, trained for another task")
    if not is_masked(config) and not _loads_as(config, transformers.AutoModelForCausalLM):
        raise no_surprisal(source, f"a model of the type '{config.model_type}' has no language-model head")

    loader = transformers.AutoModelForMaskedLM if is_masked(config) else transformers.AutoModelForCausalLM
    model, missing = _load(checkpoint, loader)
    module = _text_module(model.base_model)
    _check_text_module(checkpoint, model, module, missing)
    if module is not model.base_model:  # a tower for images would take room on the device
        for name, part in list(model.base_model.named_children()):
            if module not in part.modules():
                setattr(model.base_model, name, None)
    if lacking := [name for name in model.state_dict() if name in missing and "pooler." not in name]:
        raise no_surprisal(source, f"its checkpoint has no trained language-model head (it lacks {lacking[0]})")
    if not isinstance(model.get_output_embeddings(), nn.Linear):
        raise no_surprisal(source, "its head does not end in a linear layer")
    return model, module


def is_masked(config: Any) -> bool:
    """Whether its head fills in hidden pieces. BERT and its like can also be trained as decoders."""
    return _loads_as(config, transformers.AutoModelForMaskedLM) and not getattr(config, "is_decoder", False)


def _loads_as(config: Any, loader: Any) -> bool:
    return type(config) in loader._model_mapping or loader.__name__ in getattr(config, "auto_map", {})


def _load(checkpoint: Checkpoint, loader: Any) -> tuple[Any, Collection[str]]:
    """A model with each weight in the precision that it was saved in, and the names of those that were missing.

    Weights that need no conversion stay mapped from their files, and take no memory of their own.
    """
    transformers.logging.set_tqdm_hook(_downloads_only)
    # No argument does this: dtype="auto" would also round what the model computes for itself, such as tables of
    # positions, and the float32 weights of a mixed checkpoint.
    with patch.object(transformers.PreTrainedModel, "_get_dtype_plan", return_value={"*": None}, create=True):
        model, report = loader.from_pretrained(
            checkpoint.source, dtype=torch.float32, output_loading_info=True, **loading_options(checkpoint)
        )
    for part in model.modules():
        if isinstance(part, transformers.PreTrainedModel):
            part.config.use_cache = False
    return model, report["missing_keys"]


def _check_text_module(checkpoint: Checkpoint, model: Any, module: Any, missing: Collection[str]) -> None:
    if getattr(module, "main_input_name", "input_ids") != "input_ids":
        raise _reads_no_text(checkpoint.source, model.config)

    used = {id(weight) for weight in module.state_dict(keep_vars=True).values()}
    for name, weight in model.state_dict(keep_vars=True).items():
        if id(weight) not in used or "pooler." in name:
            continue
        if name in missing:
            raise cannot_load(checkpoint.source, f"its checkpoint lacks weights, such as {name}")
        if isinstance(weight, nn.Parameter) and weight.element_size() == 1:
            raise cannot_load(checkpoint.source, f"its weights are quantised ({name} is {weight.dtype})", UNQUANTISED)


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


def _downloads_only(factory: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    """Hide the progress bar for loading weights. With None, the others show on a terminal."""
    hidden = True if kwargs.get("desc") == "Loading weights" else None
    return factory(*args, **kwargs | {"disable": hidden})
