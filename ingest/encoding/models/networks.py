"""The two kinds of model, behind one face: pieces in, and each wanted layer's states out."""

from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from ....store.errors import LexstoreError, require
from ..alignment import Passage, Pieces
from ..devices import send
from ..recipe import Recipe
from .hub import loading_options
from .tokenizer import PlainTokenizer

Take = Callable[[int, Tensor], None]  # is given a layer and its (rows, lead + longest + trail, dim) states

MOST_POSITIONS = 8_192  # for models that state no limit, or one at which attention would not fit in memory
PROBE = "The quick brown fox jumps over the lazy dog, and then it sleeps."


class ElmoNetwork:
    """ELMo reads whole words, so each word is its own piece."""

    causal, can_pad, lead, trail, room, start_token = False, True, 0, 0, MOST_POSITIONS, None

    def __init__(self, recipe: Recipe) -> None:
        require("h5py", "hdf5")
        from .elmo import Elmo

        self.module: nn.Module = Elmo(recipe.source)

    def inspect(self) -> None:
        """There is nothing to find out."""

    def pieces(self, passage: Passage) -> Pieces:
        bounds = np.searchsorted(passage.sentence, np.arange(len(passage.texts) + 1))
        words = np.arange(len(passage.forms))
        return Pieces(passage.forms.to_numpy(zero_copy_only=False), bounds, words, words)

    def run(self, ids: np.ndarray, lengths: np.ndarray, layers: Sequence[int], take: Take) -> None:
        states = self.module([row[:length].tolist() for row, length in zip(ids, lengths, strict=True)], layers[-1])
        for layer in layers:
            take(layer, states[layer])


class _EnoughError(Exception):
    """Ends a forward pass at the deepest layer that is wanted."""


class TransformerNetwork:
    """Any Hugging Face encoder or decoder; of an encoder-decoder, the encoder.

    No flag in a model's config says reliably whether it is causal, whether padding leaves it
    unchanged, or where its layers are. `inspect` finds each out by trying.
    """

    def __init__(self, recipe: Recipe) -> None:
        self.module, tokenizer = _load(recipe)
        self._recipe, self._tokenizer = recipe, PlainTokenizer(tokenizer)
        self.pieces = self._tokenizer.pieces
        self._prefix, self._suffix = self._tokenizer.prefix, self._tokenizer.suffix
        self._name_of = tokenizer.convert_ids_to_tokens
        config: Any = self.module.config
        starts = (tokenizer.bos_token_id, getattr(config, "bos_token_id", None), tokenizer.eos_token_id)
        self._bos = next(([i] for i in starts if isinstance(i, int) and i < len(tokenizer)), [])
        self._positions = _positions(self.module, tokenizer)
        self._blocks: nn.ModuleList | None = None
        self.causal, self.can_pad = False, True

    @property
    def lead(self) -> int:
        return len(self._prefix)

    @property
    def trail(self) -> int:
        return len(self._suffix)

    @property
    def room(self) -> int:
        return self._positions - self.lead - self.trail

    @property
    def start_token(self) -> str | None:
        return self._name_of(self._prefix[0]) if self._prefix else None

    def inspect(self) -> None:
        depth = self._recipe.depth
        words = np.resize(self._tokenizer.ids(PROBE), min(12, self.room))
        whole, half = len(words), len(words) // 2

        def states(rows: list[np.ndarray], *lengths: int) -> list[Tensor]:
            found: list[Tensor] = []
            self.run(np.array(rows), np.array(lengths), range(depth + 1), lambda _, state: found.append(state))
            return found

        changed = np.concatenate([words[:half], words[: half - 1 : -1]])
        reference = states([words, changed, words], whole, whole, half)
        beginnings = reference[-1][:, : self.lead + half]
        self.can_pad = _close(beginnings[2], states([words[:half]], half)[-1][0, : self.lead + half])
        causal = _close(beginnings[0], beginnings[1], 1e-5) and not _close(reference[-1][0], reference[-1][1], 1e-5)

        stacks = (m for m in self.module.modules() if isinstance(m, nn.ModuleList) and len(m) == depth)
        self._blocks = next(stacks, None)
        hooked = []
        with suppress(StopIteration, KeyError):
            hooked = states([words, changed, words], whole, whole, half)
        if len(hooked) != len(reference) or not all(map(_close, hooked, reference)):
            self._blocks = None

        if causal:
            self.causal, self._suffix = True, []  # what follows a word cannot change it
            self._prefix = [] if self._recipe.options.no_bos else self._prefix or self._bos

    def run(self, ids: np.ndarray, lengths: np.ndarray, layers: Sequence[int], take: Take) -> None:
        """Rows are padded on the right, where no model counts positions from."""
        full = np.pad(ids, ((0, 0), (self.lead, self.trail)), "edge")
        full[:, : self.lead] = self._prefix
        for i, token in enumerate(self._suffix):
            full[np.arange(len(ids)), self.lead + lengths + i] = token
        device = next(self.module.parameters()).device
        inputs = {"input_ids": send(full, device)}
        if not self.causal and lengths.min() < ids.shape[1]:
            mask = np.arange(full.shape[1]) < (lengths + self.lead + self.trail)[:, None]
            inputs["attention_mask"] = send(mask.astype(np.int64), device)
        if self._blocks is None:
            states = self.module(**inputs, output_hidden_states=True).hidden_states
            if len(states) <= layers[-1] or states[layers[-1]].shape[1] < full.shape[1]:
                raise LexstoreError(f"{self._recipe.name} does not give a vector per piece in each layer.")
            for layer in layers:
                take(layer, states[layer])
        else:
            self._run_hooked(self._blocks, inputs, layers, take)

    def _run_hooked(self, blocks: nn.ModuleList, inputs: dict[str, Tensor], layers: Sequence[int], take: Take) -> None:
        """A middle layer is what goes into the next block, so it never gets the model's final norm."""

        def hook_for(layer: int) -> Callable[..., None]:
            def hook(_: nn.Module, args: tuple[Tensor, ...], kwargs: dict[str, Tensor]) -> None:
                take(layer, args[0] if args else kwargs["hidden_states"])
                if layer == layers[-1]:
                    raise _EnoughError

            return hook

        with ExitStack() as hooks, suppress(_EnoughError):
            for layer in layers:
                if layer < len(blocks):
                    hooks.enter_context(blocks[layer].register_forward_pre_hook(hook_for(layer), with_kwargs=True))
            take(len(blocks), self.module(**inputs).last_hidden_state)


def _close(a: Tensor, b: Tensor, tolerance: float = 1e-3) -> bool:
    return a.shape == b.shape and bool((a - b).norm() <= tolerance * b.norm())


def _load(recipe: Recipe) -> tuple[nn.Module, Any]:
    import transformers

    transformers.logging.set_verbosity_error()  # a checkpoint's unused head is no news
    options = loading_options(recipe.source, recipe.revision, recipe.options.trust_remote_code)
    tokenizer = transformers.AutoTokenizer.from_pretrained(recipe.source, **options)
    transformers.logging.set_tqdm_hook(_downloads_only)
    model, report = transformers.AutoModel.from_pretrained(
        recipe.source, dtype=torch.float32, output_loading_info=True, **options
    )
    lacking = sorted(name for name in report["missing_keys"] if not name.startswith(("pooler.", "decoder.")))
    if lacking:
        raise LexstoreError(f"the checkpoint of {recipe.name} lacks weights, such as {lacking[0]}.")
    if model.config.is_encoder_decoder or (hasattr(model, "decoder") and hasattr(model, "encoder")):
        model = model.get_encoder()
    model.config.use_cache = False
    return model, tokenizer


def _downloads_only(factory: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    return factory(*args, **kwargs | {"disable": kwargs.get("desc") == "Loading weights" or None})


def _positions(module: nn.Module, tokenizer: Any) -> int:
    """The longest input. Some tokenizers claim 1e30, and RoBERTa's positions start after its padding index."""
    limits = [
        MOST_POSITIONS,
        tokenizer.model_max_length,
        getattr(module.config, "max_position_embeddings", None),
    ]
    table = getattr(getattr(module, "embeddings", None), "position_embeddings", None)
    if isinstance(table, nn.Embedding) and table.padding_idx is not None:
        limits.append(table.num_embeddings - table.padding_idx - 1)
    return min(int(limit) for limit in limits if limit and limit > 0)
