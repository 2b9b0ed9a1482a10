"""Rough sizes of a fit, from the model's shape and the data's tokens."""

import math

import numpy as np

from budgetsweep.execution.planned import ModelSetup
from budgetsweep.training.checkpoints import PACKED_FAMILIES
from budgetsweep.training.fits import Recipe
from budgetsweep.training.tokens import Tokens

_CUDA_CONTEXT_BYTES = 1e9
_PROCESS_BYTES = 0.9e9
_OPTIMIZER_FLOPS = 200
"""A step moves each trained weight through memory several times, which costs about this much."""


def host_bytes(setup: ModelSetup, tokens: Tokens, batch_size: int) -> float:
    """One worker's memory on a CPU, with its share of Ray's processes. Frozen states are shared."""
    states = 0 if setup.layers == "all" else setup.state_bytes(tokens)
    return _PROCESS_BYTES + gpu_bytes(setup, tokens, batch_size) - _CUDA_CONTEXT_BYTES - states


def gpu_bytes(setup: ModelSetup, tokens: Tokens, batch_size: int) -> float:
    """An upper estimate of one worker's memory on a card."""
    checkpoint, layers = setup.subject.checkpoint, _trained_layers(setup)
    # Weights, their pristine copy, two gradients, AdamW's two moments and a bfloat16 copy.
    trained = (
        checkpoint.weight_bytes if setup.layers == "all" else 4 * _layer_weights(setup) * layers
    )
    longest = np.sort(tokens.lengths)[-batch_size * tokens.per_item :]
    padded = len(longest) * longest[-1]
    activations = 80 * checkpoint.width * max(layers, 1) * padded
    states = 0 if setup.layers == "all" else setup.state_bytes(tokens)
    return _CUDA_CONTEXT_BYTES + checkpoint.weight_bytes + 6 * trained + activations + states


def fit_flops(setup: ModelSetup, tokens: Tokens, recipe: Recipe) -> float:
    """Floating-point operations in one fit, with frozen states already computed."""
    packed = setup.subject.checkpoint.config["model_type"] in PACKED_FAMILIES
    weights, layers = _layer_weights(setup), _trained_layers(setup)
    head = setup.subject.checkpoint.width**2
    if packed:
        passes = len(tokens.ids) * max(layers - 1, 0) + len(tokens.lengths) * min(layers, 1)
    else:
        passes = 2 * len(tokens.ids) * layers  # about half of a padded batch is padding
    # 80% of the items are trained on at 6 operations a weight, and 20% predicted at 2.
    per_epoch = (0.8 * 6 + 0.2 * 2) * (passes * weights + len(tokens.lengths) * head)
    steps = math.ceil(0.8 * tokens.items / recipe.batch_size)
    return recipe.epochs * (per_epoch + steps * _OPTIMIZER_FLOPS * (layers * weights + head))


def fit_calls(setup: ModelSetup, tokens: Tokens, recipe: Recipe) -> float:
    """A fit's time in Python and in starting kernels, in steps of a bare two-layer head."""
    packed = setup.subject.checkpoint.config["model_type"] in PACKED_FAMILIES
    steps = recipe.epochs * math.ceil(0.8 * tokens.items / recipe.batch_size)
    return steps * ((3 if packed else 6) + 6 * _trained_layers(setup))


def cache_flops(setup: ModelSetup, tokens: Tokens) -> float:
    frozen = (setup.subject.checkpoint.depth or 12) - _trained_layers(setup)
    return 2 * len(tokens.ids) * frozen * _layer_weights(setup)


def _trained_layers(setup: ModelSetup) -> int:
    return setup.layers if isinstance(setup.layers, int) else setup.subject.checkpoint.depth or 12


def _layer_weights(setup: ModelSetup) -> int:
    return 12 * setup.subject.checkpoint.width**2
