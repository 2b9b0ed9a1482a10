"""This module computes self-attention over packed tokens, and is the only one that pads them.

Packed tokens are those of a batch's sequences, laid end to end without padding.
"""

from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional
from torch.nn.attention import SDPBackend, sdpa_kernel

from budgetsweep.learners.engine.families import TransformerLayer
from budgetsweep.learners.engine.kernels import dropout, linear

# cuDNN's kernel is left out: it makes a new plan for every sequence length.
_GPU_KERNELS = [SDPBackend.EFFICIENT_ATTENTION, SDPBackend.MATH]


@dataclass(frozen=True, eq=False)
class Padding:
    """A padding maps packed tokens to padded blocks of sequences of similar length.

    A slot is a position in the blocks, counted through all of them.

    Attributes:
        blocks: Each block's number of sequences, and the length that they are padded to.
        token_of_slot: For each slot, the packed token that fills it. Padding repeats some token.
        slot_of_token: For each packed token, its slot.
        masks: For each block, sequences × length, with 0 for a token and -inf for padding.
    """

    blocks: tuple[tuple[int, int], ...]
    token_of_slot: Tensor
    slot_of_token: Tensor
    masks: list[Tensor]

    def pad(self, packed: Tensor) -> list[Tensor]:
        """Copy tokens that lie end to end into padded blocks of sequences of similar length.

        Args:
            packed: The states of a batch's tokens, as tokens × width.

        Returns:
            For each block, sequences × length × width. Padding holds copies of other tokens and not
            zeros, so it must be masked.
        """
        slots = packed.index_select(0, self.token_of_slot)
        pieces = slots.split([count * length for count, length in self.blocks])
        return [piece.unflatten(0, block) for piece, block in zip(pieces, self.blocks, strict=True)]

    def mean(self, packed: Tensor) -> Tensor:
        """Average the states of each sequence's tokens.

        Args:
            packed: The states of a batch's tokens, end to end without padding, as tokens × width.

        Returns:
            Sequences × width.
        """
        # A mask's softmax is even over the tokens, and zero on the padding.
        pairs = zip(self.masks, self.pad(packed), strict=True)
        return torch.cat([mask.softmax(dim=1)[:, None] @ block for mask, block in pairs])[:, 0]


def attend(states: Tensor, layer: TransformerLayer, heads: int, padding: Padding) -> Tensor:
    """Compute multi-head self-attention for every token.

    Args:
        states: The layer's input, as tokens × width, with the sequences end to end and no padding.
        layer: The layer whose queries, keys and values are used.
        heads: The number of attention heads.
        padding: The map between the tokens and the padded blocks of sequences that attention uses.

    Returns:
        Tokens × width in the same order: the heads' outputs side by side, before the output
        projection.
    """
    queries = padding.pad(linear(states, layer.query))
    keys = padding.pad(linear(states, layer.key))
    values = padding.pad(linear(states, layer.value))
    outputs = []
    for *block, mask in zip(queries, keys, values, padding.masks, strict=True):
        query, key, value = (part.unflatten(2, (heads, -1)).transpose(1, 2) for part in block)
        bias = mask[:, None, None, :].to(query.dtype)
        if states.is_cpu:
            scores = (query @ key.mT).mul_(query.shape[-1] ** -0.5).add_(bias)
            attended = dropout(scores.softmax(dim=-1), layer.attention_dropout) @ value
        else:
            rate = layer.attention_dropout.p if layer.attention_dropout.training else 0.0
            with sdpa_kernel(_GPU_KERNELS):
                attended = functional.scaled_dot_product_attention(query, key, value, bias, rate)
        outputs.append(attended.transpose(1, 2).flatten(2).flatten(0, 1))
    return torch.cat(outputs).index_select(0, padding.slot_of_token)


def attend_from_first_token(
    states: Tensor, first_states: Tensor, layer: TransformerLayer, heads: int, padding: Padding
) -> Tensor:
    """Compute multi-head self-attention for each sequence's first token alone.

    With one query, q·(Wx) = (Wᵀq)·x and Σp(Wx) = W(Σpx), so no token's key or value is ever
    computed. The key's bias adds the same to every score, and the softmax cancels it.

    Args:
        states: The layer's input, as tokens × width, with the sequences end to end and no padding.
        first_states: The rows of `states` that start a sequence.
        layer: The layer whose queries, keys and values are used.
        heads: The number of attention heads.
        padding: The map between the tokens and the padded blocks of sequences that attention uses.

    Returns:
        Sequences × width: the heads' outputs side by side, before the output projection.
    """
    width = states.shape[1]
    query = linear(first_states, layer.query).unflatten(1, (heads, -1)).transpose(0, 1)
    query = query * query.shape[-1] ** -0.5
    projected_queries = (query @ layer.key.weight.view(heads, -1, width)).transpose(0, 1)
    queries_by_block = projected_queries.split([count for count, _ in padding.blocks])
    weighted_states = []
    weight_sums = []
    for queries, block, mask in zip(
        queries_by_block, padding.pad(states), padding.masks, strict=True
    ):
        scores = queries.contiguous() @ block.mT + mask[:, None, :]
        weights = dropout(scores.softmax(dim=-1), layer.attention_dropout)
        weighted_states.append(weights @ block)
        weight_sums.append(weights.sum(dim=-1, keepdim=True))
    values = layer.value.weight.view(heads, -1, width) @ torch.cat(weighted_states).permute(1, 2, 0)
    # After dropout the weights no longer sum to one, and the value's bias scales with them.
    bias = torch.cat(weight_sums) * layer.value.bias.view(heads, -1)
    return (values.permute(2, 0, 1) + bias).flatten(1)
