"""The peers for encoding: a model's bare forward pass under ONNX Runtime and under OpenVINO, each at its best."""

import sys
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
import transformers

from .harness import timed

BATCH_SIZES = (16, 64)  # sentences; each peer gets the faster
SAMPLED_PIECES = 3_000  # a peer runs about so many of a text at each size, and its time is scaled to the rest

# From (sentences, longest) ids and mask to the (sentences, longest, dim) states of each layer that is kept.
Engine = Callable[[np.ndarray, np.ndarray], list[np.ndarray]]


class _Layers(torch.nn.Module):
    """What is exported. It makes the mask itself, since transformers' own code for that cannot be traced."""

    def __init__(self, model: torch.nn.Module, *, is_causal: bool, all_layers: bool) -> None:
        super().__init__()
        self.model = model
        self.is_causal = is_causal
        self.all_layers = all_layers

    def forward(self, ids: torch.Tensor, mask: torch.Tensor) -> tuple[torch.Tensor, ...]:
        allowed = mask[:, None, None, :].bool()
        if self.is_causal:
            places = torch.arange(ids.shape[1])
            allowed = allowed & (places[:, None] >= places)
        bias = torch.where(allowed, 0.0, -1e9)
        states = self.model(ids, attention_mask=bias, output_hidden_states=True).hidden_states
        return states if self.all_layers else states[-1:]


@dataclass(frozen=True)
class Exported:
    file: Path
    tokenizer: transformers.PreTrainedTokenizerBase


def exported(name: str, folder: Path, *, is_causal: bool, all_layers: bool) -> Exported:
    """A causal model's tokenizer adds its start token, as lexstore does."""
    tokenizer = transformers.AutoTokenizer.from_pretrained(name, **({"add_bos_token": True} if is_causal else {}))
    model = transformers.AutoModel.from_pretrained(name, dtype=torch.float32, attn_implementation="eager")
    model.config.use_cache = False
    module = _Layers(model, is_causal=is_causal, all_layers=all_layers).eval()
    example = (torch.ones(2, 8, dtype=torch.int64), torch.ones(2, 8, dtype=torch.int64))
    axes = {name: {0: "sentences", 1: "pieces"} for name in ("ids", "mask")}
    file = folder / "model.onnx"
    with warnings.catch_warnings(action="ignore"), torch.no_grad():
        torch.onnx.export(module, example, file, input_names=list(axes), dynamic_axes=axes, dynamo=False)
    return Exported(file, tokenizer)


def onnx_runtime(model: Exported) -> Engine:
    import onnxruntime

    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()  # which turns on every optimisation of the graph
    options.intra_op_num_threads = torch.get_num_threads()
    session = onnxruntime.InferenceSession(model.file, options, providers=["CPUExecutionProvider"])
    return lambda ids, mask: session.run(None, {"ids": ids, "mask": mask})


def openvino(model: Exported, precision: str = "f32") -> Engine:
    sys.modules["openvino_telemetry"] = None  # or importing OpenVINO reports its use over the network
    import openvino

    settings = {
        "PERFORMANCE_HINT": "LATENCY",
        "INFERENCE_PRECISION_HINT": precision,
        "INFERENCE_NUM_THREADS": torch.get_num_threads(),
        "ENABLE_HYPER_THREADING": True,
    }
    request = openvino.Core().compile_model(model.file, "CPU", settings).create_infer_request()
    return lambda ids, mask: list(request.infer({"ids": ids, "mask": mask}, share_outputs=True).values())


def forward_seconds(engine: Engine, model: Exported, texts: list[str]) -> float:
    """For the distinct texts, in batches sorted by their number of pieces. Tokenizing and pooling are left out."""
    rows = sorted(model.tokenizer(list(set(texts)))["input_ids"], key=len)
    engine(*_padded(rows[:8]))  # warms it up
    times = []
    for size in BATCH_SIZES:
        batches = [_padded(rows[first : first + size]) for first in range(0, len(rows), size)]
        pieces = sum(ids.size for ids, _ in batches)
        step = min(max(pieces // SAMPLED_PIECES, 1), len(batches))
        sample = batches[step // 2 :: step]
        seconds = sum(timed(lambda batch=batch: engine(*batch))[0] for batch in sample)
        times.append(seconds * pieces / sum(ids.size for ids, _ in sample))
    return min(times)


def word_vectors(engine: Engine, model: Exported, text: str, spans: np.ndarray) -> np.ndarray:
    """The last layer's mean over the pieces of each (start, end) in a sentence."""
    pieces = model.tokenizer(text, return_offsets_mapping=True)
    starts, ends = np.array(pieces["offset_mapping"]).T
    overlap = (starts < spans[:, 1:]) & (ends > spans[:, :1])
    return overlap @ engine(*_padded([pieces["input_ids"]]))[-1][0] / overlap.sum(1, keepdims=True)


def _padded(rows: list[list[int]]) -> tuple[np.ndarray, np.ndarray]:
    lengths = np.array([len(row) for row in rows])
    mask = np.arange(lengths.max()) < lengths[:, None]
    ids = np.zeros(mask.shape, np.int64)
    ids[mask] = np.concatenate(rows)
    return ids, mask.astype(np.int64)
