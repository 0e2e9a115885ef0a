"""Faster ways for a CPU to compute what a model computes."""

import ctypes
import math
import platform
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from .devices import TUNINGS

# PyTorch's default, MKL, leaves AVX-512 unused on AMD processors. Without AVX-512 it is faster than oneDNN.
PREFERS_ONEDNN = torch.backends.cpu.get_cpu_capability() == "AVX512" and torch.backends.mkldnn.is_available()

# An x86 processor without instructions for bfloat16 takes eight times longer over it than over float32.
MULTIPLIES_BFLOAT16 = (
    not torch.backends.cpu.get_cpu_capability().startswith("AVX") or torch.cpu._is_avx512_bf16_supported()
)

# oneDNN reorders a weight for every product, unless it gets a copy in its own order. Only a small model may have one.
MOST_REORDERED_BYTES = 500_000_000

TANH_GELUS = ("NewGELUActivation", "GELUTanh")  # transformers' classes
_LINEAR_TERM = 2 * math.sqrt(2 / math.pi)
_CUBIC_TERM = 0.044715 * _LINEAR_TERM

M_TRIM_THRESHOLD, M_MMAP_THRESHOLD = -1, -3  # glibc's names for two of its settings


def keep_freed_memory() -> None:
    """Have glibc keep up to 256 MB for the next batch. Taking it back from the system costs about 8% of a batch."""
    if platform.libc_ver()[0] == "glibc":
        libc = ctypes.CDLL(None)
        libc.mallopt(M_MMAP_THRESHOLD, 32 << 20)  # the most that it allows
        libc.mallopt(M_TRIM_THRESHOLD, 256 << 20)


def use_fast_kernels(module: nn.Module) -> None:
    """Change a float32 module on the CPU for good."""
    layers: list[Any] = list(module.modules())
    for layer in layers:
        if type(layer).__name__ in TANH_GELUS:
            layer.forward = _tanh_gelu
    if not PREFERS_ONEDNN:
        return
    products = [layer for layer in layers if type(layer) is nn.Linear or type(layer).__name__ == "Conv1D"]
    is_small = sum(layer.weight.nbytes for layer in products) <= MOST_REORDERED_BYTES
    for layer in products:
        weight = layer.weight
        if type(layer) is not nn.Linear:  # GPT-2's linear layer, whose weight is transposed
            layer.weight.data = weight.T.contiguous().T
            weight = layer.weight.T
        if is_small:
            weight = torch.ops.mkldnn._reorder_linear_weight(weight, TUNINGS["cpu"].pieces)
        layer.forward = partial(_onednn_linear, weight=weight, bias=layer.bias)


def use_bfloat16_kernels(module: nn.Module) -> None:
    """Change a bfloat16 module on the CPU for good."""
    if not MULTIPLIES_BFLOAT16:
        _widen_products(module)
    elif PREFERS_ONEDNN:
        for layer in module.modules():
            if type(layer) is nn.Linear:
                layer.forward = partial(_narrowed_linear, weight=layer.weight, bias=layer.bias)


def _narrowed_linear(input: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
    """What autocast computes, without first copying the bias into every row of the result."""
    return _onednn_linear(input.to(weight.dtype), weight, None if bias is None else bias.to(weight.dtype))


def _widen_products(module: nn.Module) -> None:
    """Have the module multiply in float32, widening each weight only while it is used."""
    layers: Any = module.modules()
    for layer in layers:
        if type(layer) is nn.Linear:
            layer.forward = partial(_widened_linear, weight=layer.weight, bias=layer.bias, is_transposed=False)
        elif type(layer).__name__ == "Conv1D":
            layer.forward = partial(_widened_linear, weight=layer.weight, bias=layer.bias, is_transposed=True)


def _widened_linear(input: Tensor, weight: Tensor, bias: Tensor | None, *, is_transposed: bool) -> Tensor:
    """The result has the weight's type, which is float32 while a batch is redone exactly."""
    return float32_linear(input, weight.T if is_transposed else weight, bias).to(weight.dtype)


def float32_linear(input: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """A linear layer in float32, on any device, whatever precision its arguments and the model have."""
    linear = _onednn_linear if PREFERS_ONEDNN and input.is_cpu else functional.linear
    with torch.autocast("cpu", enabled=False):
        return linear(input.float(), weight.float(), None if bias is None else bias.float())


def _onednn_linear(input: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
    return torch.ops.mkldnn._linear_pointwise(input, weight, bias, "none", [], "")


def _tanh_gelu(input: Tensor) -> Tensor:
    """GPT-2's activation, by (1 + tanh u) / 2 = sigmoid 2u. PyTorch's tanh takes three times as long."""
    gate = torch.addcmul(input.new_tensor(_LINEAR_TERM), input, input, value=_CUBIC_TERM)
    return gate.mul_(input).sigmoid_().mul_(input)
