"""Running a model over a passage: one pooled vector for each wanted word and layer."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from ...store.errors import LexstoreError
from ...store.reporting import log
from .alignment import Passage
from .batching import Batch, Windows
from .devices import TUNINGS, Placement, device_named, send
from .models.elmo_files import is_elmo
from .models.hub import hub_errors
from .models.networks import ElmoNetwork, TransformerNetwork
from .recipe import Dtype, Recipe

LEAST_COSINE = 0.9999  # with float32, for a faster precision to be taken
MOST_CHANGE = 1e-3  # of a vector's length, for it to be stored as float16
SAMPLE_PIECES = 2_048

Layers = dict[int, np.ndarray]


@dataclass(frozen=True)
class _Launched:
    """A batch that the device may still be working on."""

    batch: Batch
    vectors: dict[int, Tensor]  # float32, on the device
    on_host: Callable[[], tuple[list[Tensor], Tensor]]


class Encoder:
    def __init__(self, recipe: Recipe, device: str) -> None:
        self.recipe, self.device = recipe, device_named(device)
        self._tuning = TUNINGS[self.device.type]
        self._batch_pieces = self._tuning.pieces
        with hub_errors(recipe.name):
            self.network = (ElmoNetwork if is_elmo(recipe.source) else TransformerNetwork)(recipe)
            self._placement = Placement(self.network.module, self.device)
            with self._placement.running():
                self.network.inspect()
        self.precision: str | None = None  # chosen on the first passage

    def prepare(self, passage: Passage) -> Windows:
        """Tokenize and align. It leaves the device alone, so it can overlap with `run`."""
        network = self.network
        pool = self.recipe.options.pool
        return Windows(passage, network.pieces(passage), room=network.room, causal=network.causal, pool=pool)

    def run(self, windows: Windows, dtype: Dtype) -> Iterator[tuple[np.ndarray, Layers]]:
        """Batch by batch, indexes into the passage's targets and their (targets, dim) vectors in each layer.

        A layer comes as float32 where float16 would change one of its vectors by over 0.1%.
        """
        if len(windows) and self.precision is None:
            self._choose_precision(windows)
        previous = None
        for launched in self._launches(windows, dtype):  # the device works on one while we hand over the other
            if previous:
                yield self._collect(previous, dtype)
            previous = launched
        if previous:
            yield self._collect(previous, dtype)

    def _end(self, windows: Windows, begin: int, pieces: int) -> int:
        padding = self._tuning.padding if self.network.can_pad else 0
        return windows.batch_end(begin, pieces, padding, self.network.lead + self.network.trail)

    def _launches(self, windows: Windows, dtype: Dtype) -> Iterator[_Launched]:
        begin = 0
        while begin < len(windows):
            batch = windows.batch(begin, end := self._end(windows, begin, self._batch_pieces))
            try:
                launched = self._launch(batch, dtype)
            except RuntimeError as error:
                if "out of memory" not in str(error):
                    raise
                if end - begin == 1:
                    raise LexstoreError(
                        f"{self.device} has too little memory for one sentence. "
                        f"Use a larger device, or --precision float16."
                    ) from error
                self._batch_pieces = min(self._batch_pieces, batch.ids.size) // 2
                log.info("Out of memory: going on with batches of %d pieces", self._batch_pieces)
            else:
                yield launched
                begin = end

    def _pooled(self, batch: Batch) -> dict[int, Tensor]:
        device, vectors = self.device, {}
        rows, columns, bags = (
            send(array, device) for array in (batch.rows, batch.columns + self.network.lead, batch.bags)
        )
        members = torch.arange(len(rows), device=device)
        mode = "max" if self.recipe.options.pool == "max" else "mean"

        def pool(layer: int, states: Tensor) -> None:
            pieces = states[rows, columns].float()
            single = len(rows) == len(bags)
            vectors[layer] = pieces if single else functional.embedding_bag(members, pieces, bags, mode=mode)

        with self._placement.running():
            self.network.run(batch.ids, batch.lengths, self.recipe.layers, pool)
        return vectors

    def _launch(self, batch: Batch, dtype: Dtype) -> _Launched:
        vectors = self._pooled(batch)
        checks = torch.stack([torch.stack([v.isfinite().all(), fits_half(v)]) for v in vectors.values()])
        stored = [v.half() if dtype == "float16" else v for v in vectors.values()]
        *copies, checks = (tensor.to("cpu", non_blocking=tensor.is_cuda) for tensor in (*stored, checks))
        arrived = torch.cuda.current_stream(self.device).record_event() if self.device.type == "cuda" else None

        def on_host() -> tuple[list[Tensor], Tensor]:
            if arrived:
                arrived.synchronize()
            return copies, checks

        return _Launched(batch, vectors, on_host)

    def _collect(self, launched: _Launched, dtype: Dtype) -> tuple[np.ndarray, Layers]:
        copies, checks = launched.on_host()
        finite, fits = checks.T.tolist()
        if not all(finite):
            return self._in_float32(launched.batch, dtype)
        exact = launched.vectors.items()
        layers = {n: (copy if ok else v.cpu()).numpy() for (n, v), copy, ok in zip(exact, copies, fits, strict=True)}
        return launched.batch.targets, layers

    def _in_float32(self, batch: Batch, dtype: Dtype) -> tuple[np.ndarray, Layers]:
        """Redo a batch that overflowed."""
        usual = self._placement.precision
        if usual == "float32":
            raise LexstoreError(f"{self.recipe.name} gives values that are not finite, even in float32.")
        try:
            self._placement.set_precision("float32")
            return self._collect(self._launch(batch, dtype), dtype)
        except torch.OutOfMemoryError as error:
            raise LexstoreError(
                f"a batch overflows in {usual}, and {self.device} has no room to redo it in float32. "
                f"Go on with --precision float32 or bfloat16."
            ) from error
        finally:
            self._placement.set_precision(usual)

    def _choose_precision(self, windows: Windows) -> None:
        """`auto` takes the first precision that agrees with float32 on a sample of long and short sentences."""
        placement, asked = self._placement, self.recipe.options.precision
        try:
            placement.set_precision("float32" if asked == "auto" else asked)
            if asked == "auto" and self._tuning.precisions:
                begins = sorted({0, len(windows) // 2, len(windows) * 7 // 8})
                sample = [windows.batch(begin, self._end(windows, begin, SAMPLE_PIECES)) for begin in begins]
                exact = [v for batch in sample for v in self._pooled(batch).values()]
                for precision in (*self._tuning.precisions, "float32"):
                    placement.set_precision(precision)
                    tried = (v for batch in sample for v in self._pooled(batch).values())
                    if precision == "float32" or all(map(_agree, tried, exact)):
                        break
        except torch.OutOfMemoryError as error:
            raise LexstoreError(
                f"{self.recipe.name} does not fit on {self.device}. Use a larger device, or "
                f"--precision float16 or bfloat16, which skips the check against float32."
            ) from error
        placement.settle()
        self.precision = placement.precision


def _agree(a: Tensor, b: Tensor) -> bool:
    return bool(((functional.cosine_similarity(a, b) >= LEAST_COSINE) | (a == b).all(1)).all())


def fits_half(vectors: Tensor) -> Tensor:
    """Whether float16 keeps every one of (rows, dim) to 0.1%. It fails for values too large or too small."""
    return ((vectors.half() - vectors).norm(dim=1) <= MOST_CHANGE * vectors.norm(dim=1)).all()
