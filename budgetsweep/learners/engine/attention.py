"""Attention over packed tokens: the only place where padding exists."""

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
    """How packed tokens map to padded blocks of sequences of similar length."""

    blocks: tuple[tuple[int, int], ...]
    token_of_slot: Tensor
    slot_of_token: Tensor
    masks: list[Tensor]
    """Per block, sequences × length: 0 for a token and -inf for padding."""

    def pad(self, packed: Tensor) -> list[Tensor]:
        """Tokens × width, as blocks of sequences × length × width."""
        slots = packed.index_select(0, self.token_of_slot)
        pieces = slots.split([count * length for count, length in self.blocks])
        return [piece.unflatten(0, block) for piece, block in zip(pieces, self.blocks, strict=True)]

    def mean(self, packed: Tensor) -> Tensor:
        """Sequences × width."""
        pairs = zip(self.masks, self.pad(packed), strict=True)
        return torch.cat([mask.softmax(dim=1)[:, None] @ block for mask, block in pairs])[:, 0]


def attend(states: Tensor, layer: TransformerLayer, heads: int, padding: Padding) -> Tensor:
    """Self-attention for every token."""
    projected = [
        padding.pad(linear(states, part)) for part in (layer.query, layer.key, layer.value)
    ]
    results = []
    for *block, mask in zip(*projected, padding.masks, strict=True):
        query, key, value = (part.unflatten(2, (heads, -1)).transpose(1, 2) for part in block)
        bias = mask[:, None, None, :].to(query.dtype)
        if states.is_cpu:
            scores = (query @ key.mT).mul_(query.shape[-1] ** -0.5).add_(bias)
            mixed = dropout(scores.softmax(dim=-1), layer.attention_dropout) @ value
        else:
            rate = layer.attention_dropout.p * layer.attention_dropout.training
            with sdpa_kernel(_GPU_KERNELS):
                mixed = functional.scaled_dot_product_attention(query, key, value, bias, rate)
        results.append(mixed.transpose(1, 2).flatten(2).flatten(0, 1))
    return torch.cat(results).index_select(0, padding.slot_of_token)


def attend_first(
    states: Tensor, first: Tensor, layer: TransformerLayer, heads: int, padding: Padding
) -> Tensor:
    """Self-attention for each sequence's first token alone.

    With one query, q·(Wx) = (Wᵀq)·x and Σp(Wx) = W(Σpx), so no token's key or value is ever
    computed. The key's bias adds the same to every score, and the softmax cancels it.
    """
    width = states.shape[1]
    query = linear(first, layer.query).unflatten(1, (heads, -1)).transpose(0, 1)
    query = query * query.shape[-1] ** -0.5
    probes = (query @ layer.key.weight.view(heads, -1, width)).transpose(0, 1)
    mixed, totals = [], []
    counts = [count for count, _ in padding.blocks]
    for probe, block, mask in zip(
        probes.split(counts), padding.pad(states), padding.masks, strict=True
    ):
        scores = probe.contiguous() @ block.mT + mask[:, None, :]
        weights = dropout(scores.softmax(dim=-1), layer.attention_dropout)
        mixed.append(weights @ block)
        totals.append(weights.sum(dim=-1, keepdim=True))
    values = layer.value.weight.view(heads, -1, width) @ torch.cat(mixed).permute(1, 2, 0)
    # After dropout the weights no longer sum to one, and the value's bias scales with them.
    bias = torch.cat(totals) * layer.value.bias.view(heads, -1)
    return (values.permute(2, 0, 1) + bias).flatten(1)
