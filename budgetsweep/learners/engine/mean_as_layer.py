"""A `MeanPooled` model as a stock classifier, which reads only the first token.

One more layer does the pooling. With queries and keys of zero, attention is the mean over tokens.
"""

from copy import deepcopy
from typing import Any

import torch
from torch import nn
from transformers import AutoModelForMultipleChoice, AutoModelForSequenceClassification

from budgetsweep.learners.engine.families import find_parts
from budgetsweep.learners.engine.models import MeanPooled

_GAIN = 2**14
"""Of the mean over the token's own state, which a residual connection adds to it."""
_SHRINK = 2**-6
"""Of the layer's input, so that the sum stays within half precision's range."""
_NEAR_ZERO = 2**-10
"""tanh is linear here."""


@torch.no_grad()
def as_stock_classifier(model: MeanPooled, multiple_choice: bool) -> Any:
    config, width = deepcopy(model.config), model.config.hidden_size
    config.num_hidden_layers += 1
    config.num_labels = model.classifier.out_features
    kind = AutoModelForMultipleChoice if multiple_choice else AutoModelForSequenceClassification
    stock = kind.from_config(config, dtype=torch.float32).eval()
    stock.base_model.load_state_dict(model.base_model.state_dict(), strict=False)
    parts, identity = find_parts(stock), torch.eye(width)
    assert parts is not None
    *_, top, pooling = parts.layers
    for parameter in top.down_norm.parameters():
        parameter.mul_(_SHRINK)
    for parameter in pooling.module.parameters():
        parameter.zero_()
    pooling.value.weight.copy_(identity)
    pooling.merge.weight.copy_(_GAIN * identity)
    for norm in (pooling.merge_norm, pooling.down_norm):
        norm.weight.fill_(1)
    # A ReLU is linear above zero, and a normalised value is never under minus the width's root.
    has_relu = any(isinstance(step, nn.ReLU) for step in parts.head)
    scale, shift = (1, width**0.5) if has_relu else (_NEAR_ZERO, 0)
    dense, last = (step for step in parts.head if isinstance(step, nn.Linear))
    weight, bias = model.classifier.weight.cpu(), model.classifier.bias.cpu()
    dense.weight.copy_(scale * identity)
    dense.bias.fill_(shift)
    last.weight.copy_(weight / scale)
    last.bias.copy_(bias - shift * weight.sum(dim=1))
    return stock
