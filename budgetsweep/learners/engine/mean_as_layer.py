"""This module rewrites a `MeanPooled` model as a classifier that plain `transformers` can load.

Such a classifier reads only the first token, so one more layer does the pooling. With queries and
keys of zero, attention is the mean over tokens.
"""

from copy import deepcopy
from typing import Any

import torch
from torch import nn
from transformers import AutoModelForMultipleChoice, AutoModelForSequenceClassification

from budgetsweep.learners.engine.families import ModelParts, find_parts
from budgetsweep.learners.engine.models import MeanPooled

_MEAN_GAIN = 2**14
"""The mean is scaled up by this, to drown the token's state that a residual connection adds."""
_INPUT_SCALE = 2**-12
"""The pooling layer's input is scaled down by this, so that the sum's squares fit in float16."""
_LINEAR_TANH_SCALE = 2**-10
"""Values that are scaled by this are so near zero that tanh leaves them as they are."""


@torch.no_grad()
def as_stock_classifier(model: MeanPooled, multiple_choice: bool) -> Any:
    """Build a standard `transformers` classifier that computes what a mean-pooled model does.

    Args:
        model: The trained model, which is left unchanged.
        multiple_choice: Whether to build a multiple-choice model, or a sequence classifier.

    Returns:
        A model of the same family with one more layer, on the CPU. Its logits are the same but for
        a small numerical error.
    """
    config = deepcopy(model.config)
    config.num_hidden_layers += 1
    config.num_labels = model.classifier.out_features
    kind = AutoModelForMultipleChoice if multiple_choice else AutoModelForSequenceClassification
    stock = kind.from_config(config, dtype=torch.float32).eval()
    stock.base_model.load_state_dict(model.base_model.state_dict(), strict=False)
    parts = find_parts(stock)
    assert parts is not None
    _make_last_layer_average(parts, model.config.hidden_size)
    _make_head_linear(parts, model.classifier)
    return stock


def _make_last_layer_average(parts: ModelParts, width: int) -> None:
    """Set the last layer's weights so that it gives each token the normalised mean over tokens.

    The final norm of the layer below is scaled down too, to keep sums in half precision's range.

    Args:
        parts: The layers of a model that has an extra last one for this. They are changed in place.
        width: The size of its hidden states.
    """
    below, pooling = parts.layers[-2:]
    for parameter in below.down_norm.parameters():
        parameter.mul_(_INPUT_SCALE)
    for parameter in pooling.module.parameters():
        parameter.zero_()
    identity = torch.eye(width)
    pooling.value.weight.copy_(identity)
    pooling.merge.weight.copy_(_MEAN_GAIN * identity)
    for norm in (pooling.merge_norm, pooling.down_norm):
        norm.weight.fill_(1)


def _make_head_linear(parts: ModelParts, classifier: nn.Linear) -> None:
    """Set a two-layer head's weights so that it computes what one linear `classifier` does.

    The first layer moves its input to where the activation is linear, and the second undoes that.

    Args:
        parts: A model's layers and head. The head's two linear layers are overwritten in place.
        classifier: The trained layer to imitate, which is left unchanged.
    """
    width = classifier.in_features
    if any(isinstance(step, nn.ReLU) for step in parts.head):
        # A ReLU is linear above zero, and a normalised value is never under minus the width's root.
        scale = 1.0
        shift = width**0.5
    else:
        scale = _LINEAR_TANH_SCALE
        shift = 0.0
    dense, output = (step for step in parts.head if isinstance(step, nn.Linear))
    weight = classifier.weight.cpu()
    dense.weight.copy_(scale * torch.eye(width))
    dense.bias.fill_(shift)
    output.weight.copy_(weight / scale)
    output.bias.copy_(classifier.bias.cpu() - shift * weight.sum(dim=1))
