"""Batches without padding: the rows lie end to end as one, and attention stays within each."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from inspect import signature
from itertools import groupby
from typing import Any

import numpy as np
import torch
import transformers
from torch import Tensor, nn

from ...devices import send
from ...failures import is_out_of_memory

PACKED = "lexstore_packed"
VARLEN_TOLERANCE = 0.02  # of the result's length; two kernels in bfloat16 differ by about a fifth of that


@dataclass(frozen=True)
class _Layout:
    """Attention reads whole rows, longest first. The model's one row may hold a piece only once for several."""

    runs: list[tuple[int, int]]  # a length, and how many rows in succession have it
    bounds: Tensor  # (rows + 1,): where each row begins
    spread: Tensor | None  # for each piece of those rows, its slot in the model's row; None if they are the same
    gather: Tensor | None  # for each slot, one of its pieces


_layout: ContextVar[_Layout] = ContextVar("layout")


def can_pack(model: Any) -> bool:
    """Whether it is worth trying: the model takes positions, and its attention is one that can be replaced."""
    return "position_ids" in signature(model.forward).parameters and model.config._attn_implementation == "sdpa"


@contextmanager
def packed_attention(model: Any, slots: np.ndarray, lengths: np.ndarray, device: torch.device) -> Iterator[None]:
    """Have `model` read its one row as several. `slots` is (rows, longest), and says where their pieces lie in it."""
    transformers.AttentionInterface.register(PACKED, _attend)
    _layout.set(_laid_out(slots, lengths, device))
    usual = model.config._attn_implementation
    model.config._attn_implementation = PACKED  # set_attn_implementation() takes too long for every batch
    try:
        yield
    finally:
        model.config._attn_implementation = usual


def _laid_out(slots: np.ndarray, lengths: np.ndarray, device: torch.device) -> _Layout:
    order = np.argsort(-lengths, kind="stable")
    lengths = lengths[order]
    runs = [(length, len(list(same))) for length, same in groupby(lengths.tolist())]
    bounds = send(np.cumsum([0, *lengths], dtype=np.int32), device)
    spread = slots[order][np.arange(slots.shape[1]) < lengths[:, None]]
    if np.array_equal(spread, np.arange(len(spread))):
        return _Layout(runs, bounds, None, None)
    _, gather = np.unique(spread, return_index=True)
    return _Layout(runs, bounds, send(spread, device), send(gather, device))


def _attend(
    module: nn.Module, query: Tensor, key: Tensor, value: Tensor, attention_mask: Tensor | None, **options: Any
) -> tuple[Tensor, None]:
    """From (1, heads, slots, head dim) to (1, slots, heads, head dim)."""
    layout = _layout.get()
    inputs = [part[0].transpose(0, 1) for part in (query, key, value)]
    if layout.spread is not None:
        inputs = [part.index_select(0, layout.spread) for part in inputs]
    if suits_varlen(query) and varlen_agrees(module, inputs, layout, options):
        mixed = _in_one_call(module, inputs, layout, options)
    else:
        mixed = _by_length(module, inputs, layout, options)
    if layout.gather is not None:
        mixed = mixed.index_select(0, layout.gather)
    return mixed[None], None


def _by_length(module: nn.Module, inputs: list[Tensor], layout: _Layout, options: dict[str, Any]) -> Tensor:
    """Query, key, value and result are (pieces, heads, head dim). Rows of one length go together."""
    attention = transformers.AttentionInterface()["sdpa"]
    parts = []
    start = 0
    for length, rows in layout.runs:
        end = start + length * rows
        unpacked = [part[start:end].unflatten(0, (rows, length)).transpose(1, 2) for part in inputs]
        mixed, _ = attention(module, *unpacked, None, **options)
        parts.append(mixed.flatten(0, 1))
        start = end
    return torch.cat(parts)


def _in_one_call(module: nn.Module, inputs: list[Tensor], layout: _Layout, options: dict[str, Any]) -> Tensor:
    """The same by PyTorch's variable-length attention."""
    from torch.nn.attention.varlen import varlen_attn

    query, key, value = inputs
    is_causal = options.get("is_causal")
    if is_causal is None:
        is_causal = getattr(module, "is_causal", True)
    longest = layout.runs[0][0]
    mixed: Any = varlen_attn(
        *(query, key, value, layout.bounds, layout.bounds, longest, longest),
        scale=options.get("scaling"),
        window_size=(-1, 0) if is_causal else (-1, -1),
        enable_gqa=query.shape[1] != key.shape[1],
    )
    return mixed


def suits_varlen(query: Tensor) -> bool:
    return query.is_cuda and query.dtype in (torch.float16, torch.bfloat16)


def varlen_agrees(module: Any, inputs: list[Tensor], layout: _Layout, options: dict[str, Any]) -> bool:
    """Each attention layer tries both ways on its first batch, and remembers whether they agreed."""
    if not hasattr(module, "lexstore_varlen_agrees"):
        expected = _by_length(module, inputs, layout, options).float()
        try:
            error = (_in_one_call(module, inputs, layout, options) - expected).norm()
            module.lexstore_varlen_agrees = bool(error <= VARLEN_TOLERANCE * expected.norm())
        except (RuntimeError, ImportError, TypeError, ValueError) as failure:  # an older GPU, or an older PyTorch
            if is_out_of_memory(failure):
                raise
            module.lexstore_varlen_agrees = False
    return module.lexstore_varlen_agrees
