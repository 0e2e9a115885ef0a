"""ELMo (Peters et al. 2018) from its published options and TensorFlow weights.

The original carries its LSTMs' state from one batch to the next. Here every sentence starts afresh,
so its vectors depend on nothing else.
"""

from __future__ import annotations

import json
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.nn.utils.rnn import pack_sequence

from ....store.errors import LexstoreError, require
from ..alignment import Passage, Pieces
from ..batching import Batch, Limits
from ..devices import send
from .folders import elmo_files, holds_elmo
from .network import MOST_POSITIONS, Checkpoint, Network, Shape, Take

if TYPE_CHECKING:
    import h5py

# A word is spelled in UTF-8 bytes, and these marks follow the 256 byte values.
SENTENCE_START, SENTENCE_END, WORD_START, WORD_END, PADDING = range(256, 261)

State = tuple[Tensor, Tensor]
"""A layer's last output (2, sentences, projection) and its memory (2, sentences, cells)."""


class ElmoNetwork(Network):
    """ELMo reads whole words, so each word is its own piece."""

    @staticmethod
    def recognises(source: str) -> bool:
        return holds_elmo(source)

    @staticmethod
    def shape(checkpoint: Checkpoint) -> Shape:
        options_path, _ = elmo_files(checkpoint.source)
        lstm = json.loads(options_path.read_bytes())["lstm"]
        return Shape(lstm["n_layers"], 2 * lstm["projection_dim"])

    def __init__(self, checkpoint: Checkpoint, *, bos: bool, head: bool) -> None:
        self.module = Elmo(checkpoint.source)
        self.limits = Limits(room=MOST_POSITIONS)

    def pieces(self, passage: Passage) -> Pieces:
        bounds = np.searchsorted(passage.sentence, np.arange(len(passage.texts) + 1))
        words = np.arange(len(passage.forms))
        return Pieces(passage.forms.to_numpy(zero_copy_only=False), bounds, words, words)

    def run(self, batch: Batch, layers: Sequence[int], take: Take) -> None:
        sentences = [row[:length].tolist() for row, length in zip(batch.ids, batch.lengths, strict=True)]
        states = self.module(sentences, layers[-1])
        places = send(batch.rows, states[0].device), send(batch.columns, states[0].device)
        for layer in layers:
            take(layer, states[layer][places])


class Elmo(nn.Module):
    """The model in `folder`. Layer 0 is the word's own embedding, twice; the others join both directions."""

    def __init__(self, folder: str | Path) -> None:
        require("h5py", "hdf5")
        import h5py

        super().__init__()
        options_path, weights_path = elmo_files(folder)
        try:
            options = json.loads(options_path.read_bytes())
            self.depth: int = options["lstm"]["n_layers"]
            self.dim: int = 2 * options["lstm"]["projection_dim"]
            with h5py.File(weights_path, "r") as weights:
                self.embed = CharacterCnn(options["char_cnn"], weights)
                self.layers = nn.ModuleList(BiLstm(options["lstm"], weights, i) for i in range(self.depth))
        except (OSError, LookupError, TypeError, ValueError) as error:
            raise LexstoreError(
                f"{options_path.name} and {weights_path.name} in {folder} are not the options and weights "
                f"of one ELMo model ({error}). Download both again."
            ) from error
        self.requires_grad_(False)

    def forward(self, sentences: list[list[str]], deepest: int) -> list[Tensor]:
        """Layers 0 to `deepest`, each (sentences, longest, dim) with zeros after a sentence's last word."""
        distinct: dict[str, int] = {}
        words = [distinct.setdefault(word, len(distinct)) for sentence in sentences for word in sentence]
        spellings = [list(word.encode(errors="ignore")) for word in distinct]
        embedded = self.embed([*spellings, [SENTENCE_START], [SENTENCE_END]])
        device = embedded.device

        # Both directions read the words step by step, and a sentence leaves the batch when it ends.
        lengths = torch.tensor([len(sentence) for sentence in sentences])
        runs = torch.arange(len(words)).split(lengths.tolist())
        packed = pack_sequence(
            [torch.stack([run, run.flip(0)], dim=1) for run in runs if len(run)], enforce_sorted=False
        )
        reading_order = packed.data.T.to(device)
        sizes = packed.batch_sizes.tolist()
        activations = [embedded[torch.tensor(words, device=device)[reading_order]]]

        # The boundary that opens a direction is the same in every sentence, so it is read once.
        boundaries = embedded[-2:, None]
        for layer in self.layers[:deepest]:
            boundaries, state = layer(boundaries, [1])
            activations.append(layer(activations[-1], sizes, state)[0])

        longest = int(lengths.max())
        places = (torch.arange(longest) < lengths[:, None]).flatten().nonzero()[:, 0].to(device)
        result = embedded.new_zeros(len(activations), len(sentences) * longest, 2, self.dim // 2)
        for padded, activation in zip(result, activations, strict=True):
            padded[places[reading_order], torch.arange(2, device=device)[:, None]] = activation
        return list(result.view(-1, len(sentences), longest, self.dim))


class CharacterCnn(nn.Module):
    """A word's embedding from its spelling: convolutions, highway layers and a projection."""

    def __init__(self, options: dict[str, Any], weights: h5py.File) -> None:
        super().__init__()
        self.slots: int = options["max_characters_per_token"]
        self.activation = {"relu": torch.relu, "tanh": torch.tanh}[options["activation"]]
        self.characters = nn.Parameter(_tensor(weights, "char_embed"))
        filters = range(len(options["filters"]))
        self.kernels = nn.ParameterList(
            _tensor(weights, f"CNN/W_cnn_{i}")[0].permute(2, 1, 0).contiguous() for i in filters
        )
        self.bias = nn.Parameter(torch.cat([_tensor(weights, f"CNN/b_cnn_{i}") for i in filters]))
        highways = [f"CNN_high_{i}" for i in range(options["n_highway"])]
        self.gates = nn.ModuleList(_linear(weights, group, "carry") for group in highways)
        self.transforms = nn.ModuleList(_linear(weights, group, "transform") for group in highways)
        self.projection = _linear(weights, "CNN_proj", "proj")

    def forward(self, spellings: list[list[int]]) -> Tensor:
        """(words, projection). As in the original, a word is cut to the bytes that fit between its marks."""
        marked = [[WORD_START, *spelling[: self.slots - 2], WORD_END] for spelling in spellings]
        # Padding past one window of the widest kernel repeats that window, and cannot change a maximum.
        width = min(self.slots, max(map(len, marked)) + max(kernel.shape[2] for kernel in self.kernels))
        ids = torch.tensor([word + [PADDING] * (width - len(word)) for word in marked])
        characters = self.characters[ids.to(self.characters.device)].transpose(1, 2)
        peaks = [functional.conv1d(characters, kernel).amax(dim=2) for kernel in self.kernels]
        hidden = self.activation(torch.cat(peaks, dim=1) + self.bias)
        for gate, transform in zip(self.gates, self.transforms, strict=True):
            hidden = torch.lerp(hidden, transform(hidden).relu(), gate(hidden).sigmoid().to(hidden.dtype))
        return self.projection(hidden)


class BiLstm(nn.Module):
    """One layer of both language models: LSTMs with projection and clipping, stacked on a leading axis."""

    def __init__(self, options: dict[str, Any], weights: h5py.File, index: int) -> None:
        super().__init__()
        self.cell_clip: float = options["cell_clip"] or float("inf")
        self.output_clip: float = options["proj_clip"] or float("inf")
        self.residual = index > 0 and options["use_skip_connections"]
        groups = [f"RNN_{direction}/RNN/MultiRNNCell/Cell{index}/LSTMCell" for direction in (0, 1)]
        kernel, bias, projection = (
            torch.stack([_tensor(weights, f"{group}/{name}") for group in groups]) for name in ("W_0", "B", "W_P_0")
        )
        if projection.shape[1:] != (options["dim"], options["projection_dim"]):
            raise ValueError("their sizes differ")
        bias.view(2, 4, -1)[:, 2] += 1  # TensorFlow adds this to the forget gate at run time.
        self.from_input, self.from_output = (nn.Parameter(half.contiguous()) for half in kernel.chunk(2, 1))
        self.bias = nn.Parameter(bias[:, None])
        self.projection = nn.Parameter(projection)

    def forward(self, inputs: Tensor, sizes: list[int], state: State | None = None) -> tuple[Tensor, State]:
        """Outputs shaped like `inputs`, (2, words, projection), and the state after the last step.

        Step t takes the next `sizes[t]` words, which never grows. A state of one sentence serves them all.
        """
        _, cells, width = self.projection.shape
        output, memory = state or (inputs.new_zeros(2, 1, width), inputs.new_zeros(2, 1, cells))
        outputs = []
        for gates in torch.baddbmm(self.bias, inputs, self.from_input).split(sizes, dim=1):
            size = gates.shape[1]
            write, content, keep, show = gates.add_(output[:, :size] @ self.from_output).chunk(4, dim=2)
            memory = torch.addcmul(keep.sigmoid() * memory[:, :size], write.sigmoid(), content.tanh())
            memory.clamp_(-self.cell_clip, self.cell_clip)
            output = (show.sigmoid() * memory.tanh()) @ self.projection
            outputs.append(output.clamp_(-self.output_clip, self.output_clip))
        joined = torch.cat(outputs, dim=1)
        return (joined + inputs if self.residual else joined), (output, memory)


def _tensor(weights: h5py.File, name: str) -> Tensor:
    return torch.from_numpy(np.asarray(weights[name], dtype=np.float32))


def _linear(weights: h5py.File, group: str, name: str) -> nn.Linear:
    matrix = _tensor(weights, f"{group}/W_{name}")
    layer = nn.Linear(len(matrix), matrix.shape[1], device="meta")
    layer.weight = nn.Parameter(matrix.T)
    layer.bias = nn.Parameter(_tensor(weights, f"{group}/b_{name}"))
    return layer
