"""Any Hugging Face model that reads text: an encoder, a decoder, an encoder-decoder's encoder, CLIP's text side."""

from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from ....store.errors import LexstoreError
from ..alignment import Passage, Pieces
from ..batching import NO_LIMIT, Batch, Limits
from ..devices import send
from ..sharing import shared_slots
from .hub import no_surprisal
from .huggingface.checkpoint import (
    is_masked,
    load_config,
    load_language_model,
    load_text_module,
    text_config,
)
from .huggingface.head import LanguageModelHead
from .huggingface.packing import can_pack, packed_attention
from .huggingface.vocabulary import Vocabulary
from .network import MOST_POSITIONS, Checkpoint, Network, Shape, StopPassError, Take

LONGEST_PACKED = 128  # pieces in a row; longer rows are few, and lose little to padding


class TransformerNetwork(Network):
    """No flag in a model's config says reliably whether it is causal, whether padding or packing leaves it
    unchanged, or where its layers are. `inspect` and `try_packing` find each out by trying.
    """

    @staticmethod
    def recognises(source: str) -> bool:
        return True

    @staticmethod
    def shape(checkpoint: Checkpoint) -> Shape:
        config = text_config(load_config(checkpoint))
        return Shape(config.num_hidden_layers, config.hidden_size)

    def __init__(self, checkpoint: Checkpoint, *, bos: bool, head: bool) -> None:
        config = load_config(checkpoint)
        self._config = text_config(config)
        self._source = checkpoint.source
        self._wants_bos = bos
        self._vocabulary = Vocabulary(checkpoint, self._config)  # first, since it is quicker to refuse
        if head:
            self.module, self._body = load_language_model(checkpoint, config)
            self.head = LanguageModelHead(self.module, self._vocabulary, is_masked=is_masked(config))
        else:
            self.module = self._body = load_text_module(checkpoint, config)
        self._blocks: nn.ModuleList | None = None
        self._surround(self._vocabulary.prefix, self._vocabulary.suffix)

    def _surround(self, prefix: list[int], suffix: list[int]) -> None:
        """Put these special tokens around every row, and set the limits to suit."""
        self._prefix = prefix
        self._suffix = suffix
        self.start_token = self._vocabulary.name_of(prefix[0]) if prefix else None
        added = len(prefix) + len(suffix)
        positions = min(_positions(self._body, self._config), self._vocabulary.longest_input)
        self.limits = Limits(int(positions) - added, added, alone_above=_rescaled_above(self._config) - added)

    @property
    def _device(self) -> torch.device:
        return next(self._body.parameters()).device

    def pieces(self, passage: Passage) -> Pieces:
        return self._vocabulary.pieces(passage)

    def inspect(self) -> None:
        layers = range(self._config.num_hidden_layers + 1)
        length = min(12, self.limits.room, self.limits.alone_above)
        half = length // 2
        row, other_ending = np.split(self._vocabulary.random_pieces(2 * length), 2)
        other_ending[:half] = row[:half]
        rows = [row, other_ending, row[:half]]
        reported = self._states(rows, layers)

        whole, changed, padded = reported[-1].split(length)  # the last layer of each of the three rows
        [alone] = self._states([row[:half]], [layers[-1]])
        can_pad = _close(padded, alone)
        causal = _close(whole[:half], changed[:half], 1e-5) and not _close(whole, changed, 1e-5)
        self._find_blocks(rows, reported)

        if causal:  # what follows a word cannot change it, so there is no suffix
            start = self._prefix or self._vocabulary.bos
            self._surround(start if self._wants_bos else [], [])
        self.limits = replace(self.limits, causal=causal, can_pad=can_pad)
        if isinstance(self.head, LanguageModelHead):
            self._check_head(self.head, row)

    def _find_blocks(self, rows: list[np.ndarray], reported: list[Tensor]) -> None:
        """Hooks on the blocks let a pass stop early. They are kept if they see the states that the model `reported`."""
        depth = self._config.num_hidden_layers
        stacks = (part for part in self._body.modules() if isinstance(part, nn.ModuleList) and len(part) == depth)
        self._blocks = next(stacks, None)
        hooked = []
        with suppress(KeyError, LexstoreError):
            hooked = self._states(rows, range(depth + 1))
        if len(hooked) != len(reported) or not all(map(_close, hooked, reported)):
            self._blocks = None

    def _check_head(self, head: LanguageModelHead, row: np.ndarray) -> None:
        """The head must suit the way that the model reads, and give the model's own logits when applied in blocks."""
        if self.limits.causal and head.mask_id is not None:
            raise no_surprisal(self._source, "it has a masked model's head, but reads only the words before")
        if not self.limits.causal and head.mask_id is None:
            raise no_surprisal(self._source, "it reads ahead, and has no way to fill in a hidden word")
        agrees = False
        [states] = self._states([row], [self._config.num_hidden_layers])
        ids = send(np.array([*self._prefix, *row, *self._suffix]), states.device)
        expected = head.own_logits(ids)[len(self._prefix) :][: len(row)]
        with suppress(AttributeError, IndexError, RuntimeError, TypeError):
            blocks = [block for _, block in head.logits(states, expected.shape[1] // 2 + 1)]
            agrees = _close(torch.cat(blocks, 1).log_softmax(1), expected.log_softmax(1), 1e-4)
        if not agrees:
            raise no_surprisal(self._source, "its head cannot be applied apart from its layers")

    def try_packing(self, pieces: int, layer: int) -> None:
        padded = self.limits
        agrees = False
        with suppress(Exception):  # a model that cannot take such a batch may fail in any way
            window = getattr(self._config, "sliding_window", None) or NO_LIMIT
            longest = min(LONGEST_PACKED, padded.room, padded.alone_above, window - padded.added)
            self.limits = replace(padded, packs_up_to=longest)
            agrees = can_pack(self._body) and self._packing_agrees(pieces, layer)
        if not agrees:
            self.limits = padded

    def _packing_agrees(self, pieces: int, layer: int) -> bool:
        """Whether the end of a full batch, with the longest rows that will be packed, equals those rows run alone."""
        longest = self.limits.packs_up_to
        count = max(1, pieces // (longest + self.limits.added))
        rows = np.split(self._vocabulary.random_pieces(count * longest), count)
        short = longest // 8 + 1  # the last row is short, and begins like the one above it
        rows.append(np.append(rows[-1][: short // 2], rows[0][short // 2 : short][::-1]))
        packed = self._states(rows, [layer])[0].split(longest)
        return all(_close(packed[i], self._states([rows[i]], [layer])[0], 1e-4) for i in (-2, -1))

    def _states(self, rows: list[np.ndarray], layers: Sequence[int]) -> list[Tensor]:
        """For each layer, the (pieces, dim) states of all rows, joined."""
        found: list[Tensor] = []
        self.run(Batch.of(rows), layers, lambda _, states: found.append(states))
        return found

    def run(self, batch: Batch, layers: Sequence[int], take: Take) -> None:
        lengths = batch.lengths + self.limits.added
        ids = self._with_special_tokens(batch)
        is_real = np.arange(ids.shape[1]) < lengths[:, None]  # and not padding
        columns = batch.columns + len(self._prefix)
        if len(ids) == 1 or batch.lengths.max() > self.limits.packs_up_to:
            inputs = {"input_ids": ids}
            if not (self.limits.causal or is_real.all()):
                inputs["attention_mask"] = is_real.astype(np.int64)
            self._forward(inputs, batch.rows, columns, layers, take)
            return

        # Each piece gets a slot in one long row. Under a causal model, rows that begin alike share those slots.
        slots = shared_slots(ids, lengths) if self.limits.causal else np.cumsum(is_real).reshape(ids.shape) - 1
        with packed_attention(self._body, slots, lengths, self._device):
            inputs = self._in_one_row(ids, is_real, slots)
            self._forward(inputs, np.zeros_like(columns), slots[batch.rows, columns], layers, take)

    def _in_one_row(self, ids: np.ndarray, is_real: np.ndarray, slots: np.ndarray) -> dict[str, np.ndarray]:
        """The model's inputs, each (1, slots). A piece keeps the position that it has in its own row."""
        used = slots[is_real]
        _, columns = np.nonzero(is_real)
        packed_ids, positions = np.zeros((2, 1, used.max() + 1), np.int64)
        packed_ids[0, used] = ids[is_real]
        positions[0, used] = columns + _first_position(self._body)
        return {"input_ids": packed_ids, "position_ids": positions}

    def _with_special_tokens(self, batch: Batch) -> np.ndarray:
        """(rows, longest). Rows are padded on the right, where no model counts positions from."""
        lead = len(self._prefix)
        ids = np.pad(batch.ids, ((0, 0), (lead, len(self._suffix))), "edge")
        ids[:, :lead] = self._prefix
        for i, token in enumerate(self._suffix):
            ids[np.arange(len(ids)), lead + batch.lengths + i] = token
        return ids

    def _forward(
        self, inputs: dict[str, np.ndarray], rows: np.ndarray, columns: np.ndarray, layers: Sequence[int], take: Take
    ) -> None:
        """Run the model, and hand over the states at `rows` and `columns` of its input."""
        device = self._device
        tensors = {name: send(array, device) for name, array in inputs.items()}
        places = send(rows, device), send(columns, device)
        height, width = inputs["input_ids"].shape

        def pick(layer: int, states: Tensor) -> None:
            if states.ndim != 3 or len(states) != height or states.shape[1] < width:
                raise LexstoreError(f"the model '{self._source}' does not give a vector per piece in each layer.")
            take(layer, states[places])

        if self._blocks is not None:
            self._run_hooked(self._blocks, tensors, layers, pick)
            return
        states = self._body(**tensors, output_hidden_states=True).hidden_states
        depth = self._config.num_hidden_layers
        if len(states) != depth + 1:  # a model that runs its blocks in a loop gives more, so `depth` is not its last
            raise LexstoreError(
                f"the model '{self._source}' gives {len(states) - 1} layers, and its config says {depth}. "
                f"So its layers cannot be numbered. Use another model."
            )
        for layer in layers:
            pick(layer, states[layer])

    def _run_hooked(self, blocks: nn.ModuleList, inputs: dict[str, Tensor], layers: Sequence[int], pick: Take) -> None:
        """A middle layer is what goes into the next block, so it never gets the model's final norm."""

        def hook_for(layer: int) -> Callable[..., None]:
            def hook(_: nn.Module, args: tuple[Tensor, ...], kwargs: dict[str, Tensor]) -> None:
                pick(layer, args[0] if args else kwargs["hidden_states"])
                if layer == layers[-1]:
                    raise StopPassError

            return hook

        with ExitStack() as hooks, suppress(StopPassError):
            for layer in layers:
                if layer < len(blocks):
                    hooks.enter_context(blocks[layer].register_forward_pre_hook(hook_for(layer), with_kwargs=True))
            pick(len(blocks), self._body(**inputs).last_hidden_state)


def _close(a: Tensor, b: Tensor, tolerance: float = 1e-3) -> bool:
    return a.shape == b.shape and bool((a - b).norm() <= tolerance * b.norm())


def _first_position(module: nn.Module) -> int:
    """RoBERTa's positions start after its padding index."""
    table = getattr(getattr(module, "embeddings", None), "position_embeddings", None)
    return table.padding_idx + 1 if isinstance(table, nn.Embedding) and table.padding_idx is not None else 0


def _positions(module: nn.Module, config: Any) -> int:
    """The longest input, with its special tokens."""
    stated = getattr(config, "max_position_embeddings", None) or getattr(config, "max_seq_len", 0)
    return min(stated - _first_position(module), MOST_POSITIONS) if stated > 0 else MOST_POSITIONS


def _rescaled_above(config: Any) -> int:
    """The length of input past which LongRoPE (Phi-3) changes its frequencies, for all rows of a batch at once."""
    rope = getattr(config, "rope_parameters", None) or {}
    return rope["original_max_position_embeddings"] if rope.get("rope_type") == "longrope" else NO_LIMIT
