"""Rough sizes of a fine-tune, from the model's shape and the data's tokens."""

import math
from typing import TYPE_CHECKING

import numpy as np

from budgetsweep.learners.fits import Recipe

if TYPE_CHECKING:
    from budgetsweep.learners.finetune import FineTune

_CUDA_CONTEXT_BYTES = 1e9
_PROCESS_BYTES = 0.9e9
_OPTIMIZER_FLOPS = 200
"""A step moves each trained weight through memory several times, which costs about this much."""


def state_bytes(learner: "FineTune") -> float:
    """Of the frozen layers' output. A head alone mostly needs one state per sequence."""
    tokens, pooled = learner.tokens, learner.layers == 0 and learner.checkpoint.is_packed
    states = len(tokens.lengths if pooled else tokens.ids) * (learner.layers != "all")
    return 4 * learner.checkpoint.width * states


def memory_bytes(learner: "FineTune", batch_size: int) -> tuple[float, float]:
    """One worker's on a card, and on a CPU with Ray's processes, where states are shared."""
    checkpoint, tokens, (layers, weights) = learner.checkpoint, learner.tokens, _trained(learner)
    # Weights, their pristine copy, two gradients, AdamW's two moments and a bfloat16 copy.
    trained = checkpoint.weight_bytes if learner.layers == "all" else 4 * weights * layers
    longest = np.sort(tokens.lengths)[-batch_size * tokens.per_item :]
    activations = 80 * checkpoint.width * max(layers, 1) * len(longest) * longest[-1]
    own = checkpoint.weight_bytes + 6 * trained + activations
    return _CUDA_CONTEXT_BYTES + own + state_bytes(learner), _PROCESS_BYTES + own


def fit_work(learner: "FineTune", recipe: Recipe) -> tuple[float, float]:
    """One fit's operations, and its time in Python in steps of a bare two-layer head."""
    tokens, packed, (layers, weights) = (
        learner.tokens,
        learner.checkpoint.is_packed,
        _trained(learner),
    )
    head = learner.checkpoint.width**2
    if packed:
        cheap = min(layers, not learner.start)  # a last layer that computes one position
        passes = len(tokens.ids) * (layers - cheap) + len(tokens.lengths) * cheap
    else:
        passes = 2 * len(tokens.ids) * layers  # about half of a padded batch is padding
    # 80% of the items are trained on at 6 operations a weight, and 20% predicted at 2.
    per_epoch = (0.8 * 6 + 0.2 * 2) * (passes * weights + len(tokens.lengths) * head)
    steps = recipe.epochs * math.ceil(0.8 * tokens.items / recipe.batch_size)
    flops = recipe.epochs * per_epoch + steps * _OPTIMIZER_FLOPS * (layers * weights + head)
    return flops, steps * ((3 if packed else 6) + 6 * layers)


def frozen_flops(learner: "FineTune") -> float:
    layers, weights = _trained(learner)
    return 2 * len(learner.tokens.ids) * (_depth(learner) - layers) * weights


def _trained(learner: "FineTune") -> tuple[int, int]:
    """The layers that are trained, and the weights in one."""
    checkpoint, layers = learner.checkpoint, learner.layers
    return layers if isinstance(layers, int) else _depth(learner), 12 * checkpoint.width**2


def _depth(learner: "FineTune") -> int:
    return (learner.start and learner.start.layer) or learner.checkpoint.depth or 12
