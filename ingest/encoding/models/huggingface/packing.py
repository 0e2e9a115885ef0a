"""Batches without padding: the rows lie end to end as one, and attention stays within each."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from inspect import signature
from itertools import groupby
from typing import Any

import numpy as np
import torch
import transformers
from torch import Tensor, nn

PACKED = "lexstore_packed"

# Of the batch at hand: a length, and how many rows in succession have it.
_runs: ContextVar[list[tuple[int, int]]] = ContextVar("runs")


def can_pack(model: Any) -> bool:
    """Whether it is worth trying: the model takes positions, and its attention is one that can be replaced."""
    return "position_ids" in signature(model.forward).parameters and model.config._attn_implementation == "sdpa"


@contextmanager
def packed_attention(model: Any, lengths: np.ndarray) -> Iterator[None]:
    """Have `model` read its one row as several, of these lengths."""
    transformers.AttentionInterface.register(PACKED, _attend)
    _runs.set([(length, len(list(same))) for length, same in groupby(lengths.tolist())])
    usual = model.config._attn_implementation
    model.config._attn_implementation = PACKED  # set_attn_implementation() takes too long for every batch
    try:
        yield
    finally:
        model.config._attn_implementation = usual


def _attend(
    module: nn.Module, query: Tensor, key: Tensor, value: Tensor, attention_mask: Tensor | None, **options: Any
) -> tuple[Tensor, None]:
    """From (1, heads, pieces, head dim) to (1, pieces, heads, head dim). Rows of one length go together."""
    attention = transformers.AttentionInterface()["sdpa"]
    parts = []
    start = 0
    for length, rows in _runs.get():
        end = start + length * rows
        unpacked = [part[0, :, start:end].unflatten(1, (rows, length)).transpose(0, 1) for part in (query, key, value)]
        mixed, _ = attention(module, *unpacked, None, **options)
        parts.append(mixed.flatten(0, 1))
        start = end
    return torch.cat(parts)[None], None
