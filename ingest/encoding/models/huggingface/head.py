"""A model's language-model head, applied to the last layer's states, a block of the vocabulary at a time."""

from collections.abc import Iterator
from contextlib import ExitStack, suppress
from typing import Any
from unittest.mock import patch

import torch
import transformers
from torch import Tensor

from ...kernels import float32_linear
from ..network import Head, StopPassError
from .vocabulary import Vocabulary


class LanguageModelHead(Head):
    """A head is some layers, a product with the vocabulary, and often a scale or a soft cap on the result.

    Each family writes the first and the last in its own way, so the model itself computes them, with its body cut
    out. Only the product is ours. It is in float32: GPT-2's logits lie near -100, where bfloat16 has steps of 0.5.
    """

    def __init__(self, model: Any, vocabulary: Vocabulary, *, is_masked: bool) -> None:
        self._model = model
        self._projection = model.get_output_embeddings()
        self._body: Any = None  # the part that the model runs before its head
        self._body_output: Any = None  # the class of what that gives
        size = len(self._projection.weight)
        self.starts_word = vocabulary.word_starts(size)
        self.ends_text = vocabulary.text_ends(size)
        self.mask_id = vocabulary.mask_id if is_masked else None

    def own_logits(self, ids: Tensor) -> Tensor:
        """The (pieces, vocabulary) logits of the whole model for one row. Call it first: it finds the body."""

        def note(part: Any, _: Any, output: Any) -> None:  # the outermost part is the last to finish
            self._body = part
            self._body_output = type(output)

        with ExitStack() as hooks:
            for part in self._model.modules():
                if isinstance(part, transformers.PreTrainedModel) and part is not self._model:
                    hooks.enter_context(part.register_forward_hook(note))
            return self._model(input_ids=ids[None]).logits[0]

    def logits(self, states: Tensor, width: int) -> Iterator[tuple[int, Tensor]]:
        projected = self._input_of_projection(states).float()
        bias = self._projection.bias
        for i, weight in enumerate(self._projection.weight.split(width)):
            first = i * width
            block = float32_linear(projected, weight, None if bias is None else bias[first : first + width])
            yield first, self._scaled(block, states[:1])

    def _input_of_projection(self, states: Tensor) -> Tensor:
        """The states after the head's first layers, if it has any."""
        found = []

        def stop(input: Tensor) -> Tensor:
            found.append(input[0])
            raise StopPassError

        with suppress(StopPassError):
            self._run_without_body(states, stop)
        return found[0]

    def _scaled(self, block: Tensor, any_state: Tensor) -> Tensor:
        """A block of the product, after the model's own scale or cap. The state only gets the model that far."""
        return self._run_without_body(any_state, lambda _: block[None])[0].float()

    def _run_without_body(self, states: Tensor, projection: Any) -> Tensor:
        """The model's logits if its body gave these states, and `projection` were its product with the vocabulary."""
        output = self._body_output(last_hidden_state=states[None])
        ids = torch.zeros(1, len(states), dtype=torch.int64, device=states.device)
        with (
            patch.object(self._body, "forward", lambda *_, **__: output),
            patch.object(self._projection, "forward", projection),
        ):
            return self._model(input_ids=ids).logits
