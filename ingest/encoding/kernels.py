"""Faster ways for a CPU to compute what a model computes in float32."""

import math
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

# PyTorch's default, MKL, leaves AVX-512 unused on AMD processors. Without AVX-512 it is faster than oneDNN.
PREFERS_ONEDNN = torch.backends.cpu.get_cpu_capability() == "AVX512" and torch.backends.mkldnn.is_available()

TANH_GELUS = ("NewGELUActivation", "GELUTanh")  # transformers' classes
_LINEAR_TERM = 2 * math.sqrt(2 / math.pi)
_CUBIC_TERM = 0.044715 * _LINEAR_TERM


def use_fast_kernels(module: nn.Module) -> None:
    """Change a float32 module on the CPU for good."""
    layers: Any = module.modules()
    for layer in layers:
        if type(layer).__name__ in TANH_GELUS:
            layer.forward = _tanh_gelu
        elif PREFERS_ONEDNN and type(layer) is nn.Linear:
            layer.forward = partial(_onednn_linear, weight=layer.weight, bias=layer.bias)
        elif PREFERS_ONEDNN and type(layer).__name__ == "Conv1D":  # GPT-2's linear layer, whose weight is transposed
            layer.weight.data = layer.weight.T.contiguous().T
            layer.forward = partial(_onednn_linear, weight=layer.weight.T, bias=layer.bias)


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
