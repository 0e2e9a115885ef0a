"""What every kind of model provides: pieces in, and each wanted layer's states out."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Protocol

import numpy as np

from ..alignment import Passage, Pieces
from ..batching import Batch, Limits

if TYPE_CHECKING:
    from torch import Tensor, nn

MOST_POSITIONS = 8_192  # for models that state no limit, or one at which attention would not fit in memory

# Is given a layer, and the (pieces, dim) states at a batch's `rows` and `columns`.
Take = Callable[[int, "Tensor"], None]


class StopPassError(Exception):
    """Ends a forward pass once it has given all that is wanted."""


@dataclass(frozen=True)
class Checkpoint:
    """A model at one fixed revision. `source` is a name on the hub, or an absolute folder."""

    source: str
    revision: str | None = None
    trust_remote_code: bool = False

    @property
    def is_folder(self) -> bool:
        return Path(self.source).is_absolute()


@dataclass(frozen=True)
class Shape:
    depth: int  # the last layer; layer 0 holds the embeddings
    dim: int


class Head(Protocol):
    """What a language model foresees from its last layer. The arrays have an entry for each piece that it knows."""

    starts_word: np.ndarray  # all false if the tokenizer marks no starts
    ends_text: np.ndarray
    mask_id: int | None  # of the piece that hides another from a masked model

    def logits(self, states: Tensor, width: int) -> Iterator[tuple[int, Tensor]]:
        """For each block of `width` pieces, the id of its first and the (states, width) logits in float32."""
        ...


class Network(Protocol):
    """A kind of model. The encoder sees to devices, precision, batches and pooling."""

    module: nn.Module
    limits: Limits
    start_token: str | None = None
    head: Head | None = None

    @staticmethod
    def recognises(source: str) -> bool:
        """Whether a folder, or a name on the hub, holds a model of this kind."""
        ...

    @staticmethod
    def shape(checkpoint: Checkpoint) -> Shape:
        """Found without loading the weights."""
        ...

    def __init__(self, checkpoint: Checkpoint, *, bos: bool, head: bool) -> None:
        """Load `module` on the CPU, with its weights as they were saved.

        `bos` gives a causal model a start token. `head` asks for `self.head` too, if this kind can have one.
        """
        ...

    def pieces(self, passage: Passage) -> Pieces:
        """Cut a passage into pieces. This runs on a thread of its own, beside `run`."""
        ...

    def run(self, batch: Batch, layers: Sequence[int], take: Take) -> None:
        """Call `take` for each of `layers`, in rising order."""
        ...

    def inspect(self) -> None:
        """Optional: settle `limits` by trying the model. It is called once, on the device and in float32."""
        return

    def try_packing(self, pieces: int, layer: int) -> None:
        """Optional: set `limits.packs_up_to`, if a batch of so many pieces needs no padding, up to this layer."""
        return
