"""Saving a trained model so that stock `transformers` gives its calibrated probabilities."""

import math
from collections.abc import Callable
from contextlib import nullcontext
from copy import deepcopy
from pathlib import Path
from typing import Any

import numpy as np
import torch
from tokenizers import Regex, normalizers
from torch import nn
from transformers import AutoTokenizer, PreTrainedTokenizerFast

from budgetsweep.learners.engine.engine import Engine
from budgetsweep.learners.engine.mean_as_layer import as_stock_classifier
from budgetsweep.learners.engine.models import MeanPooled, last_layer, reads_segments
from budgetsweep.learners.fits import Fit
from budgetsweep.learners.lengths import TextEnds
from budgetsweep.progress import Progress


def fit_keeping_best(engine: Engine, fit: Fit, best: Callable[[np.ndarray], int]) -> np.ndarray:
    """Leave the model at the epoch that `best` picks from the held logits, and return those."""
    held, kept, parameters = list[np.ndarray](), list[torch.Tensor](), engine.gradients.parameters

    def keep(logits: np.ndarray) -> None:
        held.append(logits)
        if best(np.array(held)) == len(held) - 1:
            kept[:] = [parameter.detach().to("cpu", copy=True) for parameter in parameters]

    steps = fit.recipe.epochs * math.ceil(fit.rows_per_epoch / fit.recipe.batch_size)
    with Progress("Training", steps, "steps") if steps else nullcontext() as progress:
        if progress:
            progress.begin(0)
        engine.fit(fit, keep, progress.advance_to if progress else None)
    for parameter, values in zip(parameters, kept, strict=True):
        parameter.data.copy_(values)
    return np.array(held)


@torch.no_grad()
def save_calibrated(
    engine: Engine, folder: Path, temperature: float, ends: TextEnds | None = None
) -> None:
    """The last layer gets one output per class, in their order, divided by the temperature."""
    trained, head, tokens = engine.network.model, engine.network.head, engine.network.tokens
    is_mean = isinstance(trained, MeanPooled)
    model = as_stock_classifier(trained, head.multiple_choice) if is_mean else deepcopy(trained)
    last = last_layer(model, head)
    outputs = [0] if head.multiple_choice else list(head.outputs)
    for name, parameter in list(last.named_parameters()):
        setattr(last, name, nn.Parameter(parameter[outputs] / temperature))
    if not head.multiple_choice:
        model.config.id2label = dict(enumerate(head.classes))
        model.config.label2id = {name: number for number, name in enumerate(head.classes)}
        model.config.problem_type = (
            f"{'multi' if head.multi_label else 'single'}_label_classification"
        )
    # Some tokenizers leave out the segment ids that the model was trained with.
    inputs = ["input_ids", *["token_type_ids"] * reads_segments(model.config), "attention_mask"]
    tokenizer = AutoTokenizer.from_pretrained(
        trained.config.name_or_path,
        padding_side="left" if tokens.pad_left else "right",
        model_max_length=tokens.token_limit,
        split_special_tokens=True,
        model_input_names=inputs,
    )
    tokenizer.pad_token = tokenizer.pad_token or tokenizer.eos_token
    model.save_pretrained(folder)
    (_reading_ends(tokenizer, ends) if ends else tokenizer).save_pretrained(folder)


def _reading_ends(tokenizer: Any, ends: TextEnds) -> Any:
    """As `Annotations.shortened`. A family's own class would not load a changed normalizer."""
    core = tokenizer.backend_tokenizer
    middle = normalizers.Replace(Regex(rf"(?m)\A.{{{ends[0]}}}\K.+(?=.{{{ends[1]}}}\z)"), " ")
    core.normalizer = normalizers.Sequence([middle, *filter(None, [core.normalizer])])
    kept = ("padding_side", "model_max_length", "model_input_names", "split_special_tokens")
    settings = {name: getattr(tokenizer, name) for name in kept} | tokenizer.special_tokens_map
    return PreTrainedTokenizerFast(tokenizer_object=core, **settings)
