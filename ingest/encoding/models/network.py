"""What every kind of model provides: pieces in, and each wanted layer's states out."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Protocol

from ..alignment import Passage, Pieces
from ..batching import Batch, Limits

if TYPE_CHECKING:
    from torch import Tensor, nn

MOST_POSITIONS = 8_192  # for models that state no limit, or one at which attention would not fit in memory

# Is given a layer, and the (pieces, dim) states at a batch's `rows` and `columns`.
Take = Callable[[int, "Tensor"], None]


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


class Network(Protocol):
    """A kind of model. The encoder sees to devices, precision, batches and pooling."""

    module: nn.Module
    limits: Limits
    start_token: str | None = None

    @staticmethod
    def recognises(source: str) -> bool:
        """Whether a folder, or a name on the hub, holds a model of this kind."""
        ...

    @staticmethod
    def files(folder: Path) -> Sequence[Path]:
        """The files that decide a local model's vectors. Their hash is its revision."""
        ...

    @staticmethod
    def shape(checkpoint: Checkpoint) -> Shape:
        """Found without loading the weights."""
        ...

    def __init__(self, checkpoint: Checkpoint, *, bos: bool) -> None:
        """Load `module` on the CPU, with its weights as they were saved. `bos` gives a causal model a start token."""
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

    def try_packing(self, pieces: int, layers: Sequence[int]) -> None:
        """Optional: set `limits.packs_up_to`, if a batch of so many pieces can do without padding."""
        return
