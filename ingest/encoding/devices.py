"""Putting a model on a device, in a precision, on that device's fastest kernels."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.attention import SDPBackend, sdpa_kernel

from ...store.errors import LexstoreError

DTYPES = {
    "float32": torch.float32,
    "tf32": torch.float32,
    "float16": torch.float16,
    "bfloat16": torch.bfloat16,
}


@dataclass(frozen=True)
class Tuning:
    pieces: int  # in a batch
    padding: int  # wasted pieces that cost as much as starting another batch
    precisions: tuple[str, ...]  # that `auto` tries, fastest first


TUNINGS = {
    "cpu": Tuning(1_024, 32, ()),
    "mps": Tuning(4_096, 256, ("float16",)),
    "cuda": Tuning(32_768, 1_024, ("float16", "tf32")),
}


def device_named(name: str) -> torch.device:
    """`auto` is the accelerator if there is one."""
    counts = {"cuda": torch.cuda.device_count(), "mps": int(torch.backends.mps.is_available()), "cpu": 1}
    present = [kind for kind, count in counts.items() if count]
    kind, _, index = (present[0] if name == "auto" else name).partition(":")
    if kind not in present or (index and not (index.isdecimal() and int(index) < counts[kind])):
        known = [f"cuda:{i}" for i in range(counts["cuda"])] + [kind for kind in present if kind != "cuda"]
        raise LexstoreError(f"there is no device '{name}' here. Choose from: {', '.join(known)}.")
    return torch.device(kind, int(index)) if index else torch.device(kind)


def send(array: np.ndarray, device: torch.device) -> Tensor:
    """Only CUDA copies the array before it returns, so only there is it safe not to wait."""
    return torch.from_numpy(array).to(device, non_blocking=device.type == "cuda")


def _linear(input: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
    return torch.ops.mkldnn._linear_pointwise(input, weight, bias, "none", [], "")


def _use_onednn(module: nn.Module) -> None:
    """Run the linear layers on oneDNN. PyTorch's default, MKL, leaves AVX-512 unused on AMD processors."""
    layers: Any = module.modules()
    for layer in layers:
        if type(layer) is nn.Linear:
            layer.forward = partial(_linear, weight=layer.weight, bias=layer.bias)
        elif type(layer).__name__ == "Conv1D":  # GPT-2's linear layer, whose weight is transposed
            layer.weight.data = layer.weight.T.contiguous().T
            layer.forward = partial(_linear, weight=layer.weight.T, bias=layer.bias)


class Placement:
    """A float32 module on a device. The exact weights stay in main memory, to change precision from."""

    def __init__(self, module: nn.Module, device: torch.device) -> None:
        self.module, self.device, self.precision = module.eval().requires_grad_(False), device, "float32"
        delicate = set(getattr(module, "_keep_in_fp32_modules", None) or ())  # T5 would clamp without them
        self._exact = [(p, p.data, not delicate.isdisjoint(name.split("."))) for name, p in module.named_parameters()]

    def set_precision(self, precision: str) -> None:
        # Buffers, such as rotary frequencies, stay float32.
        for parameter, exact, delicate in self._exact:
            keep = delicate or not exact.is_floating_point()
            parameter.data = exact.to(self.device, exact.dtype if keep else DTYPES[precision])
        self.module.to(self.device)
        self.precision = precision

    def settle(self) -> None:
        """Take the fastest kernels for a precision that will not change again."""
        x86 = torch.backends.cpu.get_cpu_capability().startswith("AVX") and torch.backends.mkldnn.is_available()
        if self.device.type == "cpu" and self.precision == "float32" and x86:
            self._exact.clear()
            _use_onednn(self.module)

    @contextmanager
    def running(self) -> Iterator[None]:
        # cuDNN's attention plans anew for each shape of batch, which takes longer than the batch.
        attention = [SDPBackend.FLASH_ATTENTION, SDPBackend.EFFICIENT_ATTENTION, SDPBackend.MATH]
        matmul = torch.backends.cuda.matmul
        before, matmul.fp32_precision = matmul.fp32_precision, "tf32" if self.precision == "tf32" else "ieee"
        try:
            with torch.inference_mode(), sdpa_kernel(attention):
                yield
        finally:
            matmul.fp32_precision = before
