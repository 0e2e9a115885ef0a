"""The code for a GPU, on a CPU that keeps a GPU's rules. That shows where each tensor lies, and nothing of kernels."""

from dataclasses import replace
from types import SimpleNamespace

import pytest
import torch
import transformers
from torch import Tensor
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_leaves, tree_map

from lexstore.ingest import encode
from lexstore.ingest.encoding import devices, encoder

MAY_MIX_DEVICES = ("__set__", "copy_")
TEXTS = ["The seal broke the seal.", "The seal broke.", "Hi", "She wrote twice."]


def is_on_gpu(tensor):
    return hasattr(tensor.untyped_storage(), "is_on_gpu")


class PretendedGpu(TorchFunctionMode):
    """Marks the memory of whatever is sent to `device`, and fails where PyTorch would on mixing it with the CPU's."""

    def __init__(self, device):
        super().__init__()
        self.device = device
        self.products = set()  # the types in which it has multiplied

    def __torch_function__(self, func, types, args=(), kwargs=None):
        kwargs = kwargs or {}
        name = func.__name__
        if func == Tensor.device.__get__ and is_on_gpu(args[0]):
            return self.device
        if func == Tensor.is_cpu.__get__:
            return not is_on_gpu(args[0])
        leaves = tree_leaves((args, kwargs))
        tensors = [leaf for leaf in leaves if isinstance(leaf, Tensor)]
        has_gpu_input = any(map(is_on_gpu, tensors))
        assert not (has_gpu_input and name in ("numpy", "__array__")), "NumPy cannot read a GPU's memory"

        goes_to_gpu = any(map(self._is_the_gpu, leaves))
        goes_to_cpu = name == "cpu" or (name == "to" and any(str(leaf) == "cpu" for leaf in leaves[1:]))
        if has_gpu_input and name not in MAY_MIX_DEVICES:
            assert all(is_on_gpu(tensor) or tensor.ndim == 0 for tensor in tensors), f"{name} mixes devices"
        if has_gpu_input and name in ("linear", "addmm"):
            self.products.add(args[1].dtype)

        args, kwargs = tree_map(lambda leaf: "cpu" if self._is_the_gpu(leaf) else leaf, (args, kwargs))
        result = func(*args, **kwargs)
        if name in ("to", "cpu") and (goes_to_cpu if has_gpu_input else goes_to_gpu):
            result = result.clone()
        if goes_to_gpu or (has_gpu_input and not goes_to_cpu):
            for tensor in tree_leaves(result):
                if isinstance(tensor, Tensor):
                    tensor.untyped_storage().is_on_gpu = True
        return result

    def _is_the_gpu(self, value):
        return isinstance(value, torch.device) and value == self.device


@pytest.fixture
def gpu(monkeypatch):
    """The second of two CUDA cards, on which even a small job is packed."""
    device = torch.device("cuda:1")
    event = SimpleNamespace(synchronize=lambda: None)
    monkeypatch.setattr(encoder, "device_named", torch.device)
    monkeypatch.setattr(encoder, "BATCHES_BEFORE_PACKING", 0)
    monkeypatch.setitem(devices.TUNINGS, "cuda", replace(devices.TUNINGS["cuda"], pieces=160))
    monkeypatch.setattr(devices, "free_memory", lambda _: 10**10)
    monkeypatch.setattr(torch.cuda, "current_stream", lambda _: SimpleNamespace(record_event=lambda: event))
    return PretendedGpu(device)


def test_it_notices_a_tensor_that_was_left_behind(gpu):
    with gpu, pytest.raises(AssertionError, match="mixes devices"):
        torch.ones(2, device=gpu.device).add(torch.ones(2))


@pytest.mark.parametrize("architecture", ["bert", "gpt2"])
def test_vectors_and_surprisal_on_it_are_the_cpus(gpu, tiny_model, oracle, architecture):
    model = tiny_model(architecture, num_hidden_layers=1)
    if architecture == "bert":
        transformers.AutoModelForMaskedLM.from_pretrained(model).save_pretrained(model)
    on_cpu = encode(model, TEXTS, device="cpu", surprisal=True)
    with gpu:
        found = encode(model, TEXTS, device="cuda:1", surprisal=True)
    assert gpu.products == {torch.float16, torch.float32}  # the second for the check
    assert oracle.errors(found.array, on_cpu.array).max() < 0.01
    assert found["surprisal"] == pytest.approx(on_cpu["surprisal"], abs=0.05)
