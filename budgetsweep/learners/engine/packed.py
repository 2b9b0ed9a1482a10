"""The BERT-like families without wasted work.

The model's own parameters go through the same mathematics, but tokens are packed with no
padding, the last layer computes only the position that the head reads, and the optimizer sees
only the embedding rows that the data uses.
"""

from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from budgetsweep.learners.engine.attention import Padding, attend, attend_first
from budgetsweep.learners.engine.families import ModelParts, TransformerLayer
from budgetsweep.learners.engine.kernels import dropout, linear
from budgetsweep.learners.engine.models import MeanPooled
from budgetsweep.learners.engine.network import Batch, Network
from budgetsweep.learners.engine.tokens import Tokens, concatenate_ranges
from budgetsweep.learners.heads import Head

_CPU_BLOCKS = 3
# On a GPU, sizes are rounded up so that a few recorded graphs serve all batches.
_GPU_TOKENS, _GPU_LENGTH = 256, 32


class _Indices(NamedTuple):
    """A batch's `parts`. Its sequences are sorted by length, and a slot is a padded position."""

    rows: Tensor
    unsort: Tensor
    sequences: Tensor
    firsts: Tensor
    token_of_slot: Tensor
    real: Tensor
    tokens: Tensor
    positions: Tensor
    slot_of_token: Tensor


class PackedNetwork(Network):
    def __init__(
        self,
        model: Any,
        parts: ModelParts,
        head: Head,
        tokens: Tokens,
        device: torch.device,
        layers: int | str = "all",
        whole_vocabulary: bool = False,
    ) -> None:
        self._embeddings = model.base_model.embeddings
        ids = tokens.ids
        if not whole_vocabulary:
            # Held-out rows' words stay too, so weight decay reaches all that is ever read.
            used, ids = np.unique(ids, return_inverse=True)
            table = self._embeddings.word_embeddings.weight.detach()[torch.from_numpy(used)]
            self._embeddings.word_embeddings = nn.Embedding.from_pretrained(table, freeze=False)
        super().__init__(model.to(device), head, tokens, device)
        self.ids = torch.tensor(ids, dtype=torch.int64, device=device)
        self._parts, self._heads = parts, model.config.num_attention_heads
        self.round_sizes = device.type != "cpu"
        self._depth, self._by_mean = len(parts.layers), isinstance(model, MeanPooled)
        self._frozen = None if isinstance(layers, str) else self._depth - layers
        if self._frozen is not None:
            self.freeze_all_but([layer.module for layer in parts.layers[self._frozen :]])

    @property
    def state_lengths(self) -> np.ndarray:
        head_only = self._frozen == self._depth
        return np.ones_like(self.tokens.lengths) if head_only else self.tokens.lengths

    def make_batch(self, rows: np.ndarray) -> Batch:
        sequences = self.tokens.sequences(rows)
        order = np.argsort(self.tokens.lengths[sequences], kind="stable")
        sequences = sequences[order]
        lengths = self.tokens.lengths[sequences]
        firsts = np.cumsum(lengths) - lengths
        if self.round_sizes:
            blocks = [(len(lengths), _round_up(lengths[-1], _GPU_LENGTH))]
        else:
            # Equal numbers of tokens per block leave the few long sequences to themselves.
            block_of = firsts * _CPU_BLOCKS // lengths.sum()
            pieces = np.split(lengths, np.flatnonzero(np.diff(block_of)) + 1)
            blocks = [(len(piece), int(piece[-1])) for piece in pieces]
        counts, widths = zip(*blocks, strict=True)
        padded = np.repeat(widths, counts)
        slot_of_token = concatenate_ranges(np.cumsum(padded) - padded, lengths)
        # Padding repeats some token, spread out so that a GPU's gradient writes do not collide.
        token_of_slot = np.arange(padded.sum()) % len(slot_of_token)
        token_of_slot[slot_of_token] = np.arange(len(slot_of_token))
        real = np.zeros(len(token_of_slot), dtype=np.int64)
        real[slot_of_token] = 1
        per_token = [
            concatenate_ranges(self.tokens.starts[sequences], lengths),
            concatenate_ranges(np.full_like(lengths, self._parts.first_position), lengths),
            slot_of_token,
        ]
        if self.round_sizes:
            # Nothing attends to the filler tokens, so they reach neither logits nor gradients.
            size = _round_up(len(slot_of_token), _GPU_TOKENS)
            per_token = [np.resize(array, size) for array in per_token]
        arrays = [rows, np.argsort(order), sequences, firsts, token_of_slot, real, *per_token]
        return self._join(arrays, blocks, sequences)

    def head_outputs(self, batch: Batch) -> Tensor:
        indices = _Indices(*batch.parts)
        if self._frozen is not None and self.has_frozen_states:
            states = self._states(
                batch.sequences,
                indices.sequences if self._frozen == self._depth else indices.tokens,
            )
            states = self._encode(states, batch, self._frozen, self._depth)
        else:
            states = self._encode(self._embed(batch), batch, 0, self._depth)
        for step in self._parts.head:
            states = linear(states, step) if isinstance(step, nn.Linear) else step(states)
        return states.index_select(0, indices.unsort)

    def frozen_states(self, rows: np.ndarray) -> Tensor | None:
        if self._frozen is None:
            return None
        batch = self.make_batch(rows)
        states = self._encode(self._embed(batch), batch, 0, self._frozen)
        lengths = self.state_lengths[batch.sequences]
        unsort = _Indices(*batch.parts).unsort.cpu().numpy()
        return states[concatenate_ranges((np.cumsum(lengths) - lengths)[unsort], lengths[unsort])]

    def features(self, rows: np.ndarray, first: bool) -> Tensor:
        batch = self.make_batch(rows)
        indices, padding, states = _Indices(*batch.parts), self._padding(batch), self._embed(batch)
        pooled = []
        for layer in (None, *self._parts.layers):
            if layer:
                states = _feed_forward(states, attend(states, layer, self._heads, padding), layer)
            pooled.append(states[indices.firsts] if first else padding.mean(states))
        return torch.stack(pooled, dim=1)[indices.unsort]

    def _embed(self, batch: Batch) -> Tensor:
        indices = _Indices(*batch.parts)
        index, positions = indices.tokens, indices.positions
        tables = self._embeddings
        states = tables.word_embeddings(self.ids[index]) + tables.position_embeddings(positions)
        if segments := getattr(tables, "token_type_embeddings", None):
            single = segments.num_embeddings == 1
            states = states + (segments.weight if single else segments(self.types[index]))
        states = dropout(tables.LayerNorm(states), tables.dropout)
        return linear(states, self._parts.projection) if self._parts.projection else states

    def _encode(self, states: Tensor, batch: Batch, start: int, stop: int) -> Tensor:
        """Run layers start … stop - 1. The model's last layer gives one state per sequence."""
        padding = self._padding(batch)
        for number in range(start, stop):
            layer, is_last = self._parts.layers[number], number == self._depth - 1
            if is_last and not self._by_mean:
                first = states.index_select(0, _Indices(*batch.parts).firsts)
                mixed = attend_first(states, first, layer, self._heads, padding)
                return _feed_forward(first, mixed, layer)
            states = _feed_forward(states, attend(states, layer, self._heads, padding), layer)
            if is_last:
                return padding.mean(states)
        return states

    def _padding(self, batch: Batch) -> Padding:
        indices = _Indices(*batch.parts)
        bias = torch.where(indices.real > 0, 0.0, -torch.inf)
        pieces = bias.split([count * length for count, length in batch.blocks])
        masks = [piece.view(block) for piece, block in zip(pieces, batch.blocks, strict=True)]
        return Padding(batch.blocks, indices.token_of_slot, indices.slot_of_token, masks)


def _feed_forward(states: Tensor, mixed: Tensor, layer: TransformerLayer) -> Tensor:
    """All of a layer that comes after attention."""
    states = layer.merge_norm(states + dropout(linear(mixed, layer.merge), layer.merge_dropout))
    expanded = layer.activation(linear(states, layer.up))
    return layer.down_norm(states + dropout(linear(expanded, layer.down), layer.down_dropout))


def _round_up(size: int, step: int) -> int:
    return int(-(-size // step) * step)
