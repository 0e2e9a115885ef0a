"""Finding a device that works, and how much to give it at once."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from ...store.errors import LexstoreError
from ...store.reporting import log
from .failures import cause_of

MOST_BATCH_BYTES = 1 << 30  # of a batch's vectors in float32; up to three batches are on their way to the disk
WORKING_VECTORS = 24  # that a block holds for each piece as it runs; most are in its feed-forward layer


@dataclass(frozen=True)
class Tuning:
    pieces: int  # in a batch, if memory allows
    padding: int  # wasted pieces that cost as much as starting another batch
    logits: int  # in a block; a CPU's should stay in its cache
    precisions: tuple[str, ...]  # that `auto` tries, fastest first


TUNINGS = {
    "cpu": Tuning(1_024, 32, 1 << 20, ("float32",)),
    "mps": Tuning(4_096, 256, 1 << 24, ("float16", "float32")),
    "cuda": Tuning(32_768, 1_024, 1 << 26, ("float16", "tf32", "float32")),
}


def device_named(name: str) -> torch.device:
    """`auto` is the accelerator if there is one that works."""
    counts = {"cuda": torch.cuda.device_count(), "mps": int(torch.backends.mps.is_available()), "cpu": 1}
    present = [kind for kind, count in counts.items() if count]
    kind, _, index = (present[0] if name == "auto" else name).partition(":")
    is_known_index = not index or (index.isdecimal() and int(index) < counts.get(kind, 0))
    if kind not in present or not is_known_index:
        lacks_cuda = kind == "cuda" and not torch.backends.cuda.is_built()
        cause = f", since PyTorch {torch.__version__} was built without CUDA" if lacks_cuda else ""
        known = [f"cuda:{i}" for i in range(counts["cuda"])] + [kind for kind in present if kind != "cuda"]
        raise LexstoreError(f"there is no device '{name}' here{cause}. Choose from: {', '.join(known)}.")
    device = torch.device(kind, int(index)) if index else torch.device(kind)

    # A GPU is counted even if its driver is too old, or if this build of PyTorch has no code for it.
    try:
        ones = torch.ones(2, 2, device=device)
        (ones @ ones).sum().item()
    except (RuntimeError, AssertionError) as error:
        fault = f"PyTorch {torch.__version__} cannot run on {device}: {cause_of(error)}."
        if name != "auto":
            raise LexstoreError(
                f"{fault} Install a PyTorch that suits this GPU and its driver, or use --device cpu."
            ) from error
        log.warning("%s Encoding on the CPU.", fault)
        return torch.device("cpu")
    return device


def batch_pieces(device: torch.device, dim: int, layers: int) -> int:
    """How many pieces a batch may have, for a model of `dim` that is on the device and keeps so many `layers`."""
    kept_bytes = 4 * dim * layers  # for each piece
    pieces = min(TUNINGS[device.type].pieces, MOST_BATCH_BYTES // kept_bytes)
    if (free := free_memory(device)) is not None:
        # Two batches are on the device at once, each in float32 and in float16. Half of the memory is a margin.
        needed = 3 * kept_bytes + 4 * dim * WORKING_VECTORS
        pieces = min(pieces, free // 2 // needed)
    return max(pieces, 1)


def free_memory(device: torch.device) -> int | None:
    """In bytes. A CPU's batches are too small for that to matter."""
    if device.type == "cuda":
        cached = torch.cuda.memory_reserved(device) - torch.cuda.memory_allocated(device)
        return torch.cuda.mem_get_info(device)[0] + cached
    if device.type == "mps":
        return torch.mps.recommended_max_memory() - torch.mps.current_allocated_memory()
    return None


def send(array: np.ndarray, device: torch.device) -> Tensor:
    """Copy an array to the device. CUDA has read the array when this returns, so it need not wait. MPS must."""
    return torch.from_numpy(array).to(device, non_blocking=device.type == "cuda")
