"""How surprising each wanted word is to a model, and how unsure the model is before it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor

from ...store.indexes import ranges
from .batching import END_OF_TEXT, Batch, Scored
from .devices import TUNINGS, send
from .kernels import float32_linear
from .models.network import Head, Network, Take
from .sharing import shared_slots

BITS_PER_NAT = 1 / math.log(2)
LEAST_LOGIT = -80.0  # below the largest. Smaller ones add nothing, and their exponentials are slow to compute with.
NARROWEST_BLOCK = 256
WIDEST_BLOCK = 16_384  # A block's weights are copied to float32, and a large model's whole head would take gigabytes.


@dataclass(frozen=True)
class _Forecasts:
    """What the head foresees from some states, in nats."""

    of_pieces: Tensor  # (pieces,): the surprisal of each piece that was asked about
    of_sets: Tensor  # (states, sets): the surprisal of getting any piece of a set
    entropy: Tensor  # (states,)


class CausalPredictor:
    """Surprisal from the words before (Pimentel and Meister 2024).

    The sum over a word's pieces is not enough, since the word must also end. Let B be the surprisal of a boundary:
    of any piece that starts a word, or of the end of the text. A piece before a boundary gains that B, and the piece
    after it loses the same. So the pieces of a written word sum to its surprisal, however tokens divide them.
    """

    def __init__(self, network: Network, head: Head, depth: int, device: torch.device) -> None:
        self._network = network
        self._head = head
        self._depth = depth
        self._device = device
        self._is_corrected = bool(head.starts_word.any())  # a piece that marks the end of a word needs no correction
        self._sets = _as_matrix(head, [head.starts_word | head.ends_text, ~head.starts_word], device)

    def run(self, batch: Batch, scored: Scored, layers: Sequence[int], take: Take, most_pieces: int) -> Tensor:
        """Do what `Network.run` does, and give the targets' (2, targets) surprisals and entropies in bits."""
        pieces = batch.ids[scored.rows, scored.columns]
        starts_word = self._head.starts_word[pieces]
        ends_word = (scored.following == END_OF_TEXT) | self._head.starts_word[scored.following]
        ending = np.flatnonzero(ends_word & self._is_corrected)  # the pieces that a boundary follows

        # A piece is foreseen by the state before it, and the end of a word by the state of its last piece.
        earliest = -self._network.limits.added  # the start token's column, or 0 if there is none
        rows = np.concatenate([scored.rows, scored.rows[ending]])
        columns = np.concatenate([np.maximum(scored.columns - 1, earliest), scored.columns[ending]])
        distinct, state_of_place = _distinct_states(batch, rows, columns)
        states = self._last_states(batch, rows[distinct], columns[distinct], layers, take)
        state_before, state_at_end = np.split(state_of_place, [len(pieces)])
        forecasts = _forecasts(self._head, states, state_before, pieces, self._sets)

        boundary, no_space = forecasts.of_sets.T
        state_before, state_at_end = send(state_before, self._device), send(state_at_end, self._device)
        nats = forecasts.of_pieces
        nats[send(ending, self._device)] += boundary[state_at_end]
        nats -= boundary[state_before] * send(starts_word, self._device)
        # Where a text's first piece has no mark for a space, all that is known is that it has none.
        nats -= no_space[state_before] * send(scored.opens_text & ~starts_word, self._device)
        return _by_target(scored, nats, forecasts.entropy[state_before])

    def _last_states(
        self, batch: Batch, rows: np.ndarray, columns: np.ndarray, layers: Sequence[int], take: Take
    ) -> Tensor:
        """The last layer at `rows` and `columns`, from the same pass that gives `take` the batch's own pieces."""
        pooled = len(batch.rows) if layers else 0  # the places that `take` wants, which are asked for first
        found = []

        def share_out(layer: int, states: Tensor) -> None:
            if layer in layers:
                take(layer, states[:pooled])
            if layer == self._depth:
                found.append(states[pooled:])

        rows = np.append(batch.rows[:pooled], rows)
        columns = np.append(batch.columns[:pooled], columns)
        self._network.run(replace(batch, rows=rows, columns=columns), sorted({*layers, self._depth}), share_out)
        return found[0]


class MaskedPredictor:
    """Pseudo-surprisal: each piece is hidden in turn, with the rest of its token (Kauf and Ivanova 2023)."""

    def __init__(self, network: Network, head: Head, depth: int, device: torch.device) -> None:
        self._network = network
        self._head = head
        self._depth = depth
        self._sets = _as_matrix(head, [], device)

    def run(self, batch: Batch, scored: Scored, layers: Sequence[int], take: Take, most_pieces: int) -> Tensor:
        """As `CausalPredictor.run`. Each piece takes a copy of its row, and `most_pieces` are read at once."""
        if layers:
            self._network.run(batch, layers, take)
        states: list[Tensor] = []
        each = np.arange(len(scored.rows))
        copies_at_once = max(most_pieces // (batch.ids.shape[1] + self._network.limits.added), 1)
        for first in range(0, len(each), copies_at_once):
            copies = self._masked_copies(batch, scored, each[first : first + copies_at_once])
            self._network.run(copies, [self._depth], lambda _, found: states.append(found))
        forecasts = _forecasts(self._head, torch.cat(states), each, batch.ids[scored.rows, scored.columns], self._sets)
        return _by_target(scored, forecasts.of_pieces, forecasts.entropy)

    def _masked_copies(self, batch: Batch, scored: Scored, part: np.ndarray) -> Batch:
        """A row for each of the scored pieces in `part`, which is the row's one target."""
        lengths = batch.lengths[scored.rows[part]]
        ids = batch.ids[scored.rows[part], : lengths.max()]
        columns = scored.columns[part]
        hidden = np.searchsorted(scored.target, scored.target[part], "right") - part  # pieces to the token's end
        each = np.arange(len(part))
        ids[np.repeat(each, hidden), ranges(columns, hidden)] = self._head.mask_id
        return Batch(ids, lengths, targets=each, rows=each, columns=columns, bags=each)


def predictor_for(network: Network, head: Head, depth: int, device: torch.device) -> CausalPredictor | MaskedPredictor:
    kind = CausalPredictor if network.limits.causal else MaskedPredictor
    return kind(network, head, depth, device)


def _distinct_states(batch: Batch, rows: np.ndarray, columns: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Of some places in a batch: one for each distinct state, and the number of each place's state among those.

    Rows that begin alike have the same states there. All rows share the start token, whose column is below 0.
    """
    slots = np.where(columns < 0, -1, shared_slots(batch.ids, batch.lengths)[rows, columns])
    _, distinct, state_of_place = np.unique(slots, return_index=True, return_inverse=True)
    return distinct, state_of_place


def _as_matrix(head: Head, sets: list[np.ndarray], device: torch.device) -> Tensor:
    """(1 + sets, vocabulary), with a 1 for each member. The first row is the whole vocabulary."""
    return send(np.array([np.ones_like(head.starts_word), *sets], np.float32), device)


def _forecasts(head: Head, states: Tensor, state_of_piece: np.ndarray, pieces: np.ndarray, sets: Tensor) -> _Forecasts:
    """State `state_of_piece[i]` is asked about `pieces[i]`. `sets` comes from `_as_matrix`.

    The logits would be the largest array of all, so they come in blocks of the vocabulary, and only sums are kept.
    A piece's *odds* are exp(its logit - the top logit of its block), which cannot overflow.
    """
    device = states.device
    rows, wanted = send(state_of_piece, device), send(pieces, device)
    chosen = torch.zeros(len(pieces), device=device)  # the logit of each of `pieces`
    tops = []  # for each block, (states,): its top logit
    masses = []  # (states, 1 + sets): the sum of the odds in each set
    moments = []  # (states,): the sum of odds * log(odds), which the entropy needs
    width = min(max(TUNINGS[device.type].logits // len(states), NARROWEST_BLOCK), WIDEST_BLOCK)
    for first, logits in head.logits(states, width):
        stop = first + logits.shape[1]
        column = wanted.clamp(first, stop - 1)
        chosen = torch.where(column == wanted, logits[rows, column - first], chosen)
        tops.append(logits.amax(1))
        logits = logits.sub_(tops[-1][:, None]).clamp_(min=LEAST_LOGIT)
        odds = logits.exp()
        masses.append(float32_linear(odds, sets[:, first:stop].contiguous()))
        moments.append(odds.mul_(logits).sum(1))

    top, mass, moment = torch.stack(tops), torch.stack(masses), torch.stack(moments)
    log_total = (top + mass[..., 0].log()).logsumexp(0)
    log_top = top - log_total  # (blocks, states): the log probability of each block's likeliest piece
    return _Forecasts(
        of_pieces=log_total[rows] - chosen,
        of_sets=-(log_top[..., None] + mass[..., 1:].log()).logsumexp(0),
        entropy=-(log_top.exp() * (moment + log_top * mass[..., 0])).sum(0),
    )


def _by_target(scored: Scored, surprisal: Tensor, entropy: Tensor) -> Tensor:
    """From nats for each piece to (2, targets) in bits: the sum of the surprisals, and the first entropy."""
    device = surprisal.device
    first = np.flatnonzero(np.diff(scored.target, prepend=-1))
    sums = surprisal.new_zeros(len(first))
    sums.index_add_(0, send(scored.target, device), surprisal * send(scored.counts, device))
    bits = torch.stack([sums, entropy[send(first, device)]]) * BITS_PER_NAT
    return bits.clamp(min=0)  # rounding can take a certain word just below
