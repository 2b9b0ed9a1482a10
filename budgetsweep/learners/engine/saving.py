"""Saving a trained model so that stock `transformers` gives its calibrated probabilities."""

from collections.abc import Callable
from pathlib import Path

import numpy as np
import torch
from torch import nn
from transformers import AutoTokenizer

from budgetsweep.learners.engine.engine import Engine
from budgetsweep.learners.engine.models import last_layer, reads_segments
from budgetsweep.learners.fits import Fit
from budgetsweep.progress import Progress


def fit_keeping_best(engine: Engine, fit: Fit, best: Callable[[np.ndarray], int]) -> np.ndarray:
    """Leave the model at the epoch that `best` picks from the held logits, and return those."""
    held, kept, parameters = list[np.ndarray](), list[torch.Tensor](), engine.gradients.parameters

    def keep(logits: np.ndarray) -> None:
        held.append(logits)
        if best(np.array(held)) == len(held) - 1:
            kept[:] = [parameter.detach().to("cpu", copy=True) for parameter in parameters]
        progress.reach(len(held))

    with Progress("Training", fit.recipe.epochs, "epochs") as progress:
        progress.begin(0)
        engine.fit(fit, keep)
    for parameter, values in zip(parameters, kept, strict=True):
        parameter.data.copy_(values)
    return np.array(held)


@torch.no_grad()
def save_calibrated(engine: Engine, folder: Path, temperature: float) -> None:
    """The last layer gets one output per class, in their order, divided by the temperature."""
    model, head = engine.network.model, engine.network.head
    last = last_layer(model, head)
    outputs = [0] if head.multiple_choice else list(head.outputs)
    for name, parameter in list(last.named_parameters()):
        setattr(last, name, nn.Parameter(parameter[outputs] / temperature))
    if not head.multiple_choice:
        model.config.id2label = dict(enumerate(head.classes))
        model.config.label2id = {name: number for number, name in enumerate(head.classes)}
        model.config.problem_type = "single_label_classification"
    # Some tokenizers leave out the segment ids that the model was trained with.
    inputs = ["input_ids", *["token_type_ids"] * reads_segments(model.config), "attention_mask"]
    tokenizer = AutoTokenizer.from_pretrained(
        model.name_or_path,
        model_max_length=engine.network.tokens.limit,
        split_special_tokens=True,
        model_input_names=inputs,
    )
    tokenizer.pad_token = tokenizer.pad_token or tokenizer.eos_token
    model.save_pretrained(folder)
    tokenizer.save_pretrained(folder)
