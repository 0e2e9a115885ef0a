"""Running a model over a passage: for each wanted word, a pooled vector in each layer, and its surprisal."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from typing import TypeVar

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from ...store.errors import LexstoreError
from ...store.reporting import log
from ..readers.sentences import cut
from .accuracy import alarms, are_close_enough
from .alignment import Passage, Pieces
from .batching import Batch, Windows
from .devices import TUNINGS, batch_pieces, device_named, send
from .failures import cause_of, is_out_of_memory
from .models.hub import loading_errors, no_surprisal
from .models.kinds import kind_of
from .narrowing import Dtype, half_keeps
from .placement import HALVES, Placement
from .prediction import predictor_for
from .recipe import Recipe

SAMPLE_CHARACTERS = 500  # of each sentence in the sample
GLANCE_SENTENCES = 8  # of the sample, on which a precision that was asked for by name is compared with float32
BATCHES_BEFORE_PACKING = 16  # trying to pack costs a batch, and packing saves about 7% of each
CAUSAL_GAIN = 4  # packing may save so many times as much under a causal model, whose rows share their beginnings

T = TypeVar("T")


@dataclass(frozen=True)
class Output:
    """What one batch gives. Every array has a row for each of its targets."""

    targets: np.ndarray  # indexes into the passage's targets
    layers: dict[int, np.ndarray]
    surprisal: np.ndarray | None = None  # in bits, if it was asked for; NaN where it is undefined
    entropy: np.ndarray | None = None


@dataclass(frozen=True)
class _Pooled:
    """A batch's results in float32, on the device."""

    vectors: dict[int, Tensor]  # by layer, (targets, dim)
    bits: Tensor  # (2, targets): surprisal and entropy. Without them it is empty.


@dataclass(frozen=True)
class _Launched:
    """A batch that the device may still be working on."""

    batch: Batch
    vectors: dict[int, Tensor]  # by layer, in float32 and on the device
    copies: dict[int, Tensor]  # the same as they will be stored, on their way to main memory
    bits: Tensor  # this and the next two are on their way as well
    is_finite: Tensor
    copy_is_faithful: dict[int, Tensor]  # by layer: whether float16 has kept its vectors
    arrival: torch.Event | None  # on CUDA, where the copies must be waited for

    def arrives_finite(self) -> bool:
        if self.arrival is not None:
            self.arrival.synchronize()
        return bool(self.is_finite)

    def output(self) -> Output:
        """Only after `arrives_finite`."""
        layers = {}
        for layer, wide in self.vectors.items():
            layers[layer] = (self.copies[layer] if self.copy_is_faithful[layer] else wide.cpu()).numpy()
        if not (scored := self.batch.scored):
            return Output(self.batch.targets, layers)
        surprisal, entropy = np.where(scored.is_defined, self.bits.numpy(), np.nan)
        return Output(self.batch.targets, layers, surprisal, entropy)


class Encoder:
    """A model on a device. `sample` holds sentences from all over the work, to check tokenizer and precision on."""

    def __init__(self, recipe: Recipe, device: str, sample: Sequence[str]) -> None:
        self.recipe = recipe
        self.device = device_named(device)
        self._tuning = TUNINGS[self.device.type]
        self._pieces_seen = 0
        self._tried_packing = False
        self._wants_surprisal = recipe.options.surprisal
        asked = recipe.options.precision
        precisions = self._tuning.precisions if asked == "auto" else (asked,)

        with loading_errors(recipe.name):
            kind = kind_of(recipe.checkpoint.source)
            self.network = kind(recipe.checkpoint, bos=not recipe.options.no_bos, head=self._wants_surprisal)
            if self._wants_surprisal and not self.network.head:
                raise no_surprisal(recipe.name, "its files hold no language-model head")
            self._placement = Placement(self.network.module, self.device)
            with self._fitting("its weights"):
                self._set_precision(precisions[0])
                with self._placement.running(exact=True):
                    self.network.inspect()
        head = self.network.head
        self._predictor = predictor_for(self.network, head, recipe.depth, self.device) if head else None

        sentences = [cut(text[:SAMPLE_CHARACTERS]) for text in sample]
        windows = self.prepare(Passage.of(sentences))
        self._check_vocabulary(windows.pieces)
        self._choose_precision(precisions, windows)
        if asked in HALVES:
            self._warn_if_far_off(self.prepare(Passage.of(sentences[:GLANCE_SENTENCES])))

    @property
    def precision(self) -> str:
        return self._placement.precision

    def prepare(self, passage: Passage) -> Windows:
        """Tokenize and align. It leaves the device alone, so it can overlap with `run`."""
        passage = passage.joined()
        pieces = self.network.pieces(passage)
        return Windows(passage, pieces, self.network.limits, self.recipe.options.pool, surprisal=self._wants_surprisal)

    def run(self, windows: Windows, dtype: Dtype) -> Iterator[Output]:
        """Batch by batch, the results for each of the passage's targets that has pieces.

        A layer comes as float32 where float16 would change one of its vectors by over 0.1%.
        """
        self._pieces_seen += self._pieces_to_read(windows)
        self.expect(self._pieces_seen)
        windows = windows.within(self.network.limits)
        launches = self._in_batches(windows, range(len(windows)), partial(self._launch, dtype=dtype))
        previous = None
        for current in launches:  # the device works on one batch while the one before it is handed over
            if previous:
                yield from self._collect(windows, *previous, dtype)
            previous = current
        if previous:
            yield from self._collect(windows, *previous, dtype)

    def _check_vocabulary(self, pieces: Pieces) -> None:
        words = len(np.unique(pieces.word))
        known = len(np.unique(pieces.word[~pieces.are_unknown[pieces.piece]]))
        if known < words / 2:
            raise LexstoreError(
                f"the tokenizer of {self.recipe.name} does not know {words - known:,} of {words:,} sampled words, so "
                f"their vectors would say nothing of them. Use a model for this language, with its own tokenizer."
            )

    def _set_precision(self, precision: str) -> None:
        self._placement.set_precision(precision)
        self._batch_pieces = batch_pieces(self.device, self.recipe.dim, len(self.recipe.layers) + self._wants_surprisal)

    def _choose_precision(self, precisions: Sequence[str], sample: Windows) -> None:
        """Go from the first of `precisions` to the next until one agrees with float32. The last needs no check."""
        for slower in precisions[1:]:
            if not self._failure_on(sample) and are_close_enough(*self._compared_with_float32(sample)):
                break
            log.info("%s is not accurate enough in %s: going on in %s", self.recipe.name, self.precision, slower)
            with self._fitting(f"its weights in float32, and it is not accurate enough in {self.precision}"):
                self._set_precision(slower)
        if self._placement.halves_products_only and self._failure_on(sample):  # DeBERTa cannot mix precisions
            self._placement.set_precision(self.precision, throughout=True)
        if failure := self._failure_on(sample):
            raise LexstoreError(f"{self.recipe.name} cannot run in {self.precision} ({failure}). Use --precision auto.")
        self._placement.settle()

    def _failure_on(self, sample: Windows) -> str | None:
        """Why the model cannot run in half precision at all. Some operations have no such kernel."""
        if self.precision not in HALVES or not len(sample):
            return None
        try:
            with self._fitting("one sentence"):
                self._pooled(sample.batch(len(sample) - 1, len(sample)))
        except RuntimeError as error:
            return cause_of(error)
        return None

    def _warn_if_far_off(self, sample: Windows) -> None:
        if found := alarms(*self._compared_with_float32(sample)):
            log.warning(
                f"{self.recipe.name} is not accurate in {self.precision}: on a few sentences, {' and '.join(found)}. "
                f"--precision auto avoids that."
            )

    def _compared_with_float32(self, sample: Windows) -> tuple[np.ndarray, np.ndarray]:
        """A cosine for each word in each layer, and how far off each surprisal and entropy is."""

        def both_ways(batch: Batch) -> tuple[_Pooled, _Pooled]:
            return self._pooled(batch), self._pooled(batch, exact=True)

        cosines, bits_off = [np.empty(0)], [np.empty(0)]
        for _, (rounded, exact) in self._in_batches(sample, range(len(sample)), both_ways):
            for layer, vectors in rounded.vectors.items():
                are_equal = (vectors == exact.vectors[layer]).all(1)  # zeros have no cosine
                cosine = functional.cosine_similarity(vectors, exact.vectors[layer])
                cosines.append(cosine.masked_fill(are_equal, 1).cpu().numpy())
            bits_off.append((rounded.bits - exact.bits).abs().flatten().cpu().numpy())
        return np.concatenate(cosines), np.concatenate(bits_off)

    def _pieces_to_read(self, windows: Windows) -> int:
        pieces = int(windows.lengths.sum())
        if self._predictor and not self.network.limits.causal:  # it reads a word's window again for each of its pieces
            pieces += pieces * len(windows.has_pieces) // max(len(windows), 1)
        return pieces

    def expect(self, pieces: int) -> None:
        """The work has at least so many pieces. Try packing once, as soon as that is enough to repay the trial."""
        if self.network.limits.causal:
            pieces *= CAUSAL_GAIN
        if not self._tried_packing and pieces > BATCHES_BEFORE_PACKING * self._batch_pieces:
            self._tried_packing = True
            deepest = self.recipe.depth if self._predictor else self.recipe.layers[-1]
            with self._placement.running(exact=True):
                self.network.try_packing(self._batch_pieces, deepest)

    def _in_batches(self, windows: Windows, which: range, work: Callable[[Batch], T]) -> Iterator[tuple[range, T]]:
        """Do `work` on some of the windows, and give each batch's windows with its result.

        Out of memory, this batch and all later ones are halved.
        """
        begin = which.start
        while begin < which.stop:
            end = min(windows.batch_end(begin, self._batch_pieces, self._tuning.padding), which.stop)
            batch = windows.batch(begin, end)
            try:
                result = work(batch)
            except RuntimeError as error:
                if not is_out_of_memory(error):
                    raise
                # Under a masked model even one row may shrink, since its copies fill a batch.
                if len(batch.lengths) == 1 and self._batch_pieces <= batch.ids.size:
                    raise self._no_room("one sentence") from error
                self._batch_pieces = max(min(self._batch_pieces, batch.ids.size) // 2, 1)
                log.info("Out of memory: going on with batches of %d pieces", self._batch_pieces)
            else:
                yield range(begin, end), result
                begin = end

    def _pooled(self, batch: Batch, *, exact: bool = False) -> _Pooled:
        bags = send(batch.bags, self.device)
        members = torch.arange(len(batch.rows), device=self.device)
        mode = "max" if self.recipe.options.pool == "max" else "mean"
        vectors = {}

        def pool(layer: int, states: Tensor) -> None:
            if len(members) == len(bags):  # each target is one piece
                vectors[layer] = states.float()
            else:
                vectors[layer] = functional.embedding_bag(members, states.float(), bags, mode=mode)

        with self._placement.running(exact=exact):
            if self._predictor and batch.scored:
                bits = self._predictor.run(batch, batch.scored, self.recipe.layers, pool, self._batch_pieces)
                return _Pooled(vectors, bits)
            self.network.run(batch, self.recipe.layers, pool)
        return _Pooled(vectors, torch.empty(0, device=self.device))

    def _launch(self, batch: Batch, dtype: Dtype, *, exact: bool = False) -> _Launched:
        """Start a batch, and its results' copies to main memory. On CUDA this waits for neither."""
        pooled = self._pooled(batch, exact=exact)
        is_cuda = self.device.type == "cuda"
        fetch = partial(Tensor.to, device="cpu", non_blocking=is_cuda)
        copies, copy_is_faithful = {}, {}
        total = pooled.bits.sum()  # finite only if every value is
        for layer, wide in pooled.vectors.items():
            stored = wide.half() if dtype == "float16" else wide
            copies[layer] = fetch(stored)
            copy_is_faithful[layer] = fetch(half_keeps(stored, wide))
            total = total + wide.sum()
        bits = fetch(pooled.bits)
        is_finite = fetch(total.isfinite())
        arrival = torch.cuda.current_stream(self.device).record_event() if is_cuda else None
        return _Launched(batch, pooled.vectors, copies, bits, is_finite, copy_is_faithful, arrival)

    def _collect(self, windows: Windows, which: range, launched: _Launched, dtype: Dtype) -> Iterator[Output]:
        """The batch's output. One that overflowed is redone in float32, in parts if it no longer fits."""
        if launched.arrives_finite():
            yield launched.output()
            return
        for _, redone in self._in_batches(windows, which, partial(self._launch, dtype=dtype, exact=True)):
            if not redone.arrives_finite():
                raise LexstoreError(f"{self.recipe.name} gives values that are not finite, even in float32.")
            yield redone.output()

    @contextmanager
    def _fitting(self, what: str) -> Iterator[None]:
        """Turn running out of memory into a message."""
        try:
            yield
        except RuntimeError as error:
            if is_out_of_memory(error):
                raise self._no_room(what) from error
            raise

    def _no_room(self, what: str) -> LexstoreError:
        remedy = "Use a device with more memory"
        if self.precision not in HALVES:
            remedy += ", or accept the rounding of --precision bfloat16 or float16, which need half as much"
        return LexstoreError(
            f"{self.recipe.name} does not fit on {self.device}: there is no room for {what}. {remedy}."
        )
