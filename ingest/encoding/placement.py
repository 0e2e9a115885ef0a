"""A model's weights on a device, held once, in the precision that they run in."""

import re
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.overrides import TorchFunctionMode

from .kernels import keep_freed_memory, use_bfloat16_kernels, use_fast_kernels

HALVES = {"float16": torch.float16, "bfloat16": torch.bfloat16}

# cuDNN's attention is left out: it plans anew for each shape of batch, which takes longer than the batch.
ATTENTION = [SDPBackend.FLASH_ATTENTION, SDPBackend.EFFICIENT_ATTENTION, SDPBackend.MATH]


@dataclass
class _Weight:
    name: str
    tensor: Tensor  # the module's own parameter or buffer
    exact: Tensor  # the same memory, unless that has been rounded; then the values as saved, in their file
    is_embedding: bool


class Placement:
    """Moves a module's weights one at a time from where they were loaded, so that no whole copy is made."""

    def __init__(self, module: nn.Module, device: torch.device) -> None:
        self.module = module.eval().requires_grad_(False)
        self.device = device
        self.precision = "float32"
        self.halves_products_only = False
        self._embeddings = [layer for layer in module.modules() if isinstance(layer, nn.Embedding)]
        tables = {id(layer.weight) for layer in self._embeddings}
        named = [*module.named_parameters(), *module.named_buffers()]
        self._weights = [_Weight(name, tensor, tensor.data, id(tensor) in tables) for name, tensor in named]

    def set_precision(self, precision: str, *, throughout: bool = False) -> None:
        """On a CPU only the products gain from bfloat16, so sums and norms stay float32, unless `throughout`."""
        self.precision = precision
        self.halves_products_only = self.device.type == "cpu" and precision == "bfloat16" and not throughout
        for weight in self._weights:
            dtype = self._dtype_of(weight)
            weight.tensor.data = weight.exact.to(self.device, dtype)
            if dtype in (weight.exact.dtype, torch.float32):
                weight.exact = weight.tensor.data

    def _dtype_of(self, weight: _Weight) -> torch.dtype:
        if not weight.exact.is_floating_point():
            return weight.exact.dtype
        if self.precision not in HALVES or any(re.search(name, weight.name) for name in self._kept_in_float32()):
            return torch.float32
        is_matrix = weight.exact.ndim > 1
        is_parameter = isinstance(weight.tensor, nn.Parameter)
        if not self.halves_products_only:
            # Of the buffers, a table of positions is added to the states, and rotary frequencies must stay exact.
            return HALVES[self.precision] if is_parameter or is_matrix else torch.float32
        if weight.is_embedding:
            return weight.exact.dtype
        return torch.bfloat16 if is_parameter and is_matrix else torch.float32

    def _kept_in_float32(self) -> list[str]:
        """Patterns for the weights that a transformers model says half precision would spoil."""
        always = getattr(self.module, "_keep_in_fp32_modules_strict", None) or ()
        overflowing = getattr(self.module, "_keep_in_fp32_modules", None) or ()
        return [*always, *overflowing] if self.precision == "float16" else [*always]

    def settle(self) -> None:
        """Take the fastest kernels for a precision that will not change again."""
        if self.device.type != "cpu":
            return
        keep_freed_memory()
        if self.precision == "float32":
            self._weights.clear()
            use_fast_kernels(self.module)
        elif self.precision == "bfloat16":
            use_bfloat16_kernels(self.module)

    @contextmanager
    def running(self, *, exact: bool = False) -> Iterator[None]:
        """Run in the chosen precision, or with `exact` in float32, for which each weight is widened as it is used."""
        with ExitStack() as stack:
            stack.enter_context(torch.inference_mode())
            stack.enter_context(sdpa_kernel(ATTENTION))
            stack.enter_context(_float32_as("tf32" if self.precision == "tf32" and not exact else "ieee"))
            if exact and self.precision in HALVES:
                halved = {id(w.tensor): w.exact for w in self._weights if w.tensor.dtype in HALVES.values()}
                stack.enter_context(_Widening(halved, self.device))
                for name, buffer in self.module.named_buffers():  # a table that grows meanwhile would stay float32
                    owner, _, own_name = name.rpartition(".")
                    stack.callback(setattr, self.module.get_submodule(owner), own_name, buffer)
            elif self.halves_products_only:
                stack.enter_context(torch.autocast("cpu", torch.bfloat16))
                for layer in self._embeddings:
                    stack.enter_context(layer.register_forward_hook(lambda _, __, rows: rows.float()))
            yield


class _Widening(TorchFunctionMode):
    """Gives each operation the float32 values of the weights that it uses, and keeps none of them."""

    DESCRIBING = (Tensor.device.__get__, Tensor.shape.__get__, Tensor.size, Tensor.is_floating_point)  # pyright: ignore

    def __init__(self, exact: dict[int, Tensor], device: torch.device) -> None:
        """`exact` has the values as they were saved, by the `id` of each halved weight."""
        super().__init__()
        self._exact = exact
        self._device = device

    def __torch_function__(
        self, func: Callable[..., Any], types: Any, args: tuple[Any, ...] = (), kwargs: dict[str, Any] | None = None
    ) -> Any:
        kwargs = kwargs or {}
        if func in self.DESCRIBING:
            return func(*args, **kwargs)
        if func == Tensor.dtype.__get__ and id(args[0]) in self._exact:  # pyright: ignore
            return torch.float32
        if func is functional.embedding and id(args[1]) in self._exact:  # of the largest weight, a few rows will do
            table = self._exact[id(args[1])]
            return table[args[0].to(table.device)].to(self._device, torch.float32)
        return func(*map(self._widened, args), **{name: self._widened(value) for name, value in kwargs.items()})

    def _widened(self, value: Any) -> Any:
        if type(value) in (list, tuple):
            return type(value)(map(self._widened, value))
        if id(value) in self._exact:
            return self._exact[id(value)].to(self._device).float()
        return value


@contextmanager
def _float32_as(mode: str) -> Iterator[None]:
    """Have CUDA multiply float32 exactly (`ieee`) or as `tf32`. By default, cuDNN's convolutions take the second."""
    backends: list[Any] = [torch.backends.cuda.matmul, torch.backends.cudnn.conv, torch.backends.cudnn.rnn]  # pyright: ignore
    before = [backend.fp32_precision for backend in backends]
    for backend in backends:
        backend.fp32_precision = mode
    try:
        yield
    finally:
        for backend, usual in zip(backends, before, strict=True):
            backend.fp32_precision = usual
