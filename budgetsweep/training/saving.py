"""Saving a trained model so that stock `transformers` gives its calibrated probabilities."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import nn
from transformers import AutoTokenizer

from budgetsweep.training.engine import Engine
from budgetsweep.training.fits import Fit
from budgetsweep.training.models import head_modules, reads_segments


def fit_keeping_best(
    engine: Engine, fit: Fit, criterion: Callable[[int, np.ndarray], float]
) -> tuple[int, np.ndarray]:
    """Leave the model at the epoch whose held logits score lowest. Returns it, and those logits."""
    best: dict[str, Any] = {}

    def keep(epoch: int, logits: np.ndarray) -> None:
        if (value := criterion(epoch, logits)) <= best.get("value", np.inf) or epoch == 1:
            weights = [p.detach().to("cpu", copy=True) for p in engine.gradients.parameters]
            best.update(value=value, epoch=epoch, logits=logits, weights=weights)

    engine.fit(fit, keep)
    with torch.no_grad():
        for parameter, kept in zip(engine.gradients.parameters, best["weights"], strict=True):
            parameter.copy_(kept)
    return best["epoch"], best["logits"]


@torch.no_grad()
def save_calibrated(
    engine: Engine, folder: Path, temperature: float, max_length: int, facts: dict[str, Any]
) -> None:
    """The last layer gets one output per class, in their order, divided by the temperature."""
    model, head = engine.network.model, engine.network.head
    layers = [m for top in head_modules(model) for m in top.modules() if isinstance(m, nn.Linear)]
    width = 1 if head.multiple_choice else model.config.num_labels
    last = [layer for layer in layers if layer.out_features == width][-1]
    outputs = [0] if head.multiple_choice else list(head.outputs)
    for name, parameter in list(last.named_parameters()):
        setattr(last, name, nn.Parameter(parameter[outputs] / temperature))
    if not head.multiple_choice:
        model.config.id2label = dict(enumerate(head.classes))
        model.config.label2id = {name: number for number, name in enumerate(head.classes)}
        model.config.problem_type = "single_label_classification"
    model.config.budgetsweep = facts
    # Some tokenizers leave out the segment ids that the model was trained with.
    inputs = ["input_ids", *["token_type_ids"] * reads_segments(model.config), "attention_mask"]
    tokenizer = AutoTokenizer.from_pretrained(
        model.name_or_path,
        model_max_length=max_length,
        split_special_tokens=True,
        model_input_names=inputs,
    )
    tokenizer.pad_token = tokenizer.pad_token or tokenizer.eos_token
    model.save_pretrained(folder)
    tokenizer.save_pretrained(folder)
