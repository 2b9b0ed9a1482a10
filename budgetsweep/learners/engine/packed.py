"""This module is the fast path, which runs the BERT-like families without wasted work.

The model's own parameters go through the same mathematics, but tokens are packed with no
padding, the last layer computes only the position that the head reads, and the optimizer sees
only the embedding rows that the data uses.
"""

from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from typing_extensions import override

from budgetsweep.learners.engine.attention import Padding, attend, attend_from_first_token
from budgetsweep.learners.engine.families import ModelParts, TransformerLayer
from budgetsweep.learners.engine.kernels import dropout, linear
from budgetsweep.learners.engine.models import MeanPooled
from budgetsweep.learners.engine.network import Batch, Network
from budgetsweep.learners.engine.tokens import Tokens, concatenate_ranges
from budgetsweep.learners.heads import Head

_CPU_BLOCKS = 3
"""On a CPU, attention pads a batch in up to this many blocks of sequences of similar length."""
# On a GPU, sizes are rounded up to multiples of these, so that a few graphs serve all batches.
_GPU_TOKEN_MULTIPLE = 256
_GPU_LENGTH_MULTIPLE = 32


class _Indices(NamedTuple):
    """The indices name the arrays of a batch whose tokens lie end to end, without padding.

    The batch's sequences are sorted by length, and a slot is a position in its padded blocks.

    Attributes:
        rows: The items' positions in the dataset.
        unsort: The permutation that puts the sorted sequences back in the order of the rows.
        sequences: The sorted sequences' numbers in the dataset.
        first_tokens: For each sequence, where it starts among the packed tokens.
        token_of_slot: For each slot, the packed token that fills it.
        is_token: For each slot, 1 for a token and 0 for padding.
        tokens: For each packed token, its position among the dataset's tokens.
        positions: For each packed token, its position id.
        slot_of_token: For each packed token, its slot.
    """

    rows: Tensor
    unsort: Tensor
    sequences: Tensor
    first_tokens: Tensor
    token_of_slot: Tensor
    is_token: Tensor
    tokens: Tensor
    positions: Tensor
    slot_of_token: Tensor


class PackedNetwork(Network):
    """This network runs a BERT-like model on tokens that are laid end to end, without padding.

    Args:
        model: The classifier. It is moved to the device, and may lose rows of its embeddings.
        parts: Its layers and head, as `find_parts` gives them.
        head: How its outputs map to the data's classes.
        tokens: The tokenized dataset.
        device: Where batches are computed.
        layers: The number of top layers that are trained, or "all".
        whole_vocabulary: Whether to keep the embeddings of words that the data lacks.

    Attributes:
        round_sizes: Whether batches are filled up to a few standard sizes, as they are on a GPU.
    """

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
            used_ids, ids = np.unique(ids, return_inverse=True)
            table = self._embeddings.word_embeddings.weight.detach()[torch.from_numpy(used_ids)]
            self._embeddings.word_embeddings = nn.Embedding.from_pretrained(table, freeze=False)
        super().__init__(model.to(device), head, tokens, device)
        self.ids = torch.tensor(ids, dtype=torch.int64, device=device)
        self.round_sizes = device.type != "cpu"
        self._parts = parts
        self._attention_heads = model.config.num_attention_heads
        self._depth = len(parts.layers)
        self._pools_by_mean = isinstance(model, MeanPooled)
        # With 0, the embeddings are frozen. With None, they are trained too.
        self._frozen_depth = None if isinstance(layers, str) else self._depth - layers
        if self._frozen_depth is not None:
            self.freeze_all_but([layer.module for layer in parts.layers[self._frozen_depth :]])

    @property
    def state_lengths(self) -> np.ndarray:
        """The number of vectors that the frozen layers output for each sequence of the dataset.

        That is one per token, or a single pooled one if only the head is trained.
        """
        if self._frozen_depth == self._depth:
            return np.ones_like(self.tokens.lengths)
        return self.tokens.lengths

    @override
    def make_batch(self, rows: np.ndarray) -> Batch:
        """Prepare the indices for running some items with their tokens end to end, without padding.

        Sequences are sorted by length. With `round_sizes`, filler tokens that affect no result
        bring the batch to a multiple of 256 tokens.

        Args:
            rows: The items' positions in the dataset.

        Returns:
            The batch, on the network's device.
        """
        sequences = self.tokens.sequences(rows)
        order = np.argsort(self.tokens.lengths[sequences], kind="stable")
        sequences = sequences[order]
        lengths = self.tokens.lengths[sequences]
        first_tokens = np.cumsum(lengths) - lengths
        blocks = self._choose_blocks(lengths, first_tokens)
        slot_of_token, token_of_slot, is_token = _assign_slots(blocks, lengths)
        per_token = [
            concatenate_ranges(self.tokens.starts[sequences], lengths),
            concatenate_ranges(np.full_like(lengths, self._parts.first_position), lengths),
            slot_of_token,
        ]
        if self.round_sizes:
            # Nothing attends to the filler tokens, so they reach neither logits nor gradients.
            size = _round_up(len(slot_of_token), _GPU_TOKEN_MULTIPLE)
            per_token = [np.resize(array, size) for array in per_token]
        # These are in the order of the fields of `_Indices`.
        arrays = [rows, np.argsort(order), sequences, first_tokens, token_of_slot, is_token]
        return self._join_into_batch(arrays + per_token, blocks, sequences)

    @override
    def head_outputs(self, batch: Batch) -> Tensor:
        """Run the layers and the head, from the frozen layers' stored output if there is any.

        Args:
            batch: The index arrays for some items, from `make_batch`.

        Returns:
            Sequences × the model's raw outputs, in the order of the batch's items. An item has one
            sequence, or in multiple choice one for each option.
        """
        indices = _Indices(*batch.parts)
        if self._frozen_depth is not None and self.has_frozen_states:
            is_pooled = self._frozen_depth == self._depth
            state_index = indices.sequences if is_pooled else indices.tokens
            states = self._stored_states(batch.sequences, state_index)
            states = self._run_layers(states, batch, self._frozen_depth, self._depth)
        else:
            states = self._run_layers(self._embed(batch), batch, 0, self._depth)
        for step in self._parts.head:
            states = linear(states, step) if isinstance(step, nn.Linear) else step(states)
        return states.index_select(0, indices.unsort)

    @override
    def frozen_states(self, rows: np.ndarray) -> Tensor | None:
        """Compute the output of the embeddings and the lower layers that are not trained.

        Args:
            rows: The items' positions in the dataset.

        Returns:
            States × width in the order of `rows`: one per token, or one per sequence if only the
            head is trained. None if the whole model is trained.
        """
        if self._frozen_depth is None:
            return None
        batch = self.make_batch(rows)
        states = self._run_layers(self._embed(batch), batch, 0, self._frozen_depth)
        lengths = self.state_lengths[batch.sequences]
        starts = np.cumsum(lengths) - lengths
        unsort = _Indices(*batch.parts).unsort.cpu().numpy()
        return states[concatenate_ranges(starts[unsort], lengths[unsort])]

    @override
    def features(self, rows: np.ndarray, first: bool) -> Tensor:
        """Pool the hidden states of each layer into one vector for each sequence.

        Args:
            rows: The items' positions in the dataset.
            first: Whether to take the first token's state, in place of the mean over tokens.

        Returns:
            Sequences × layers × width in the order of `rows`. The embeddings are the first layer.
        """
        batch = self.make_batch(rows)
        indices = _Indices(*batch.parts)
        padding = self._make_padding(batch)

        def pool(states: Tensor) -> Tensor:
            """Reduce tokens × width to each sequence's first state if `first`, else its mean."""
            return states[indices.first_tokens] if first else padding.mean(states)

        states = self._embed(batch)
        pooled = [pool(states)]
        for layer in self._parts.layers:
            states = self._run_layer(states, layer, padding)
            pooled.append(pool(states))
        return torch.stack(pooled, dim=1)[indices.unsort]

    def _choose_blocks(
        self, lengths: np.ndarray, first_tokens: np.ndarray
    ) -> list[tuple[int, int]]:
        """Group a batch's sequences into the blocks that attention pads to one length.

        With `round_sizes`, as on a GPU, there is one block, whose length is a multiple of 32.
        Otherwise there are up to three, with about equally many tokens.

        Args:
            lengths: The sequences' numbers of tokens, in ascending order.
            first_tokens: Where each sequence starts when all their tokens are laid end to end.

        Returns:
            Each block's number of consecutive sequences, and the length that they are padded to.
        """
        if self.round_sizes:
            return [(len(lengths), _round_up(lengths[-1], _GPU_LENGTH_MULTIPLE))]
        # Equal numbers of tokens per block leave the few long sequences to themselves.
        block_of_sequence = first_tokens * _CPU_BLOCKS // lengths.sum()
        lengths_by_block = np.split(lengths, np.flatnonzero(np.diff(block_of_sequence)) + 1)
        return [(len(block), int(block[-1])) for block in lengths_by_block]

    def _embed(self, batch: Batch) -> Tensor:
        """Compute the first layer's input from a batch's word, position and segment embeddings.

        Args:
            batch: The index arrays for some items, from `make_batch`.

        Returns:
            Tokens × width, with the sequences end to end, after the embeddings' norm and dropout
            and any projection to the layers' width.
        """
        indices = _Indices(*batch.parts)
        embeddings = self._embeddings
        states = embeddings.word_embeddings(self.ids[indices.tokens])
        states = states + embeddings.position_embeddings(indices.positions)
        if segments := getattr(embeddings, "token_type_embeddings", None):
            if segments.num_embeddings == 1:
                states = states + segments.weight
            else:
                states = states + segments(self.segment_ids[indices.tokens])
        states = dropout(embeddings.LayerNorm(states), embeddings.dropout)
        return linear(states, self._parts.projection) if self._parts.projection else states

    def _run_layers(self, states: Tensor, batch: Batch, start: int, stop: int) -> Tensor:
        """Run a range of the transformer layers on a batch.

        Args:
            states: The input of layer `start`, as tokens × width with the sequences end to end.
            batch: The index arrays that say how those tokens form sequences.
            start: The first layer to run, counted from 0.
            stop: The layer before which to stop. If it equals `start`, `states` is returned as it
                is.

        Returns:
            Tokens × width. If the model's last layer was run, it is sequences × width, sorted by
            length: the mean over tokens for a mean-pooled model, and otherwise the first token's
            state.
        """
        padding = self._make_padding(batch)
        for number in range(start, stop):
            layer = self._parts.layers[number]
            is_last = number == self._depth - 1
            if is_last and not self._pools_by_mean:
                first_states = states.index_select(0, _Indices(*batch.parts).first_tokens)
                attended = attend_from_first_token(
                    states, first_states, layer, self._attention_heads, padding
                )
                return _finish_layer(first_states, attended, layer)
            states = self._run_layer(states, layer, padding)
            if is_last:
                return padding.mean(states)
        return states

    def _run_layer(self, states: Tensor, layer: TransformerLayer, padding: Padding) -> Tensor:
        """Run one whole transformer layer, attention and feed-forward block, on every token.

        Args:
            states: The layer's input, as tokens × width with the sequences end to end.
            layer: The layer's modules.
            padding: The map between the tokens and the padded blocks of sequences that attention
                uses.

        Returns:
            The layer's output, in the shape of `states`.
        """
        return _finish_layer(states, attend(states, layer, self._attention_heads, padding), layer)

    def _make_padding(self, batch: Batch) -> Padding:
        """Build the map between a batch's end-to-end tokens and attention's padded blocks.

        Args:
            batch: The index arrays for some items, from `make_batch`.

        Returns:
            The map, with a mask for each block that is 0 for a token and -inf for padding.
        """
        indices = _Indices(*batch.parts)
        bias = torch.where(indices.is_token > 0, 0.0, -torch.inf)
        pieces = bias.split([count * length for count, length in batch.blocks])
        masks = [piece.view(block) for piece, block in zip(pieces, batch.blocks, strict=True)]
        return Padding(batch.blocks, indices.token_of_slot, indices.slot_of_token, masks)


def _assign_slots(
    blocks: list[tuple[int, int]], lengths: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Map end-to-end tokens to their slots, which are positions in padded blocks, and back.

    Args:
        blocks: Each block's number of consecutive sequences, and the length that they are padded
            to.
        lengths: The sequences' numbers of tokens.

    Returns:
        Each token's slot, each slot's token, and for each slot 1 unless it is padding. A slot of
        padding points at an arbitrary token.
    """
    sequence_counts, block_lengths = zip(*blocks, strict=True)
    padded_lengths = np.repeat(block_lengths, sequence_counts)
    slot_of_token = concatenate_ranges(np.cumsum(padded_lengths) - padded_lengths, lengths)
    # Padding repeats some token, spread out so that a GPU's gradient writes do not collide.
    token_of_slot = np.arange(padded_lengths.sum()) % len(slot_of_token)
    token_of_slot[slot_of_token] = np.arange(len(slot_of_token))
    is_token = np.zeros(len(token_of_slot), dtype=np.int64)
    is_token[slot_of_token] = 1
    return slot_of_token, token_of_slot, is_token


def _finish_layer(states: Tensor, attended: Tensor, layer: TransformerLayer) -> Tensor:
    """Compute the part of a transformer layer that comes after attention.

    That is the output projection and the feed-forward block, each with its residual and norm.

    Args:
        states: The layer's input, as tokens × width.
        attended: The attention heads' outputs side by side, in the same shape.
        layer: The layer's modules.

    Returns:
        The layer's output, in that shape.
    """
    states = layer.merge_norm(states + dropout(linear(attended, layer.merge), layer.merge_dropout))
    expanded = layer.activation(linear(states, layer.up))
    return layer.down_norm(states + dropout(linear(expanded, layer.down), layer.down_dropout))


def _round_up(size: int, multiple: int) -> int:
    """Return the smallest multiple of `multiple` that is at least `size`."""
    return int(-(-size // multiple) * multiple)
