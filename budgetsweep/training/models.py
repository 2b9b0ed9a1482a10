"""Loading a Hugging Face model with the head that the task needs."""

from pathlib import Path
from typing import Any

import torch
from torch import nn
from transformers import AutoModelForMultipleChoice, AutoModelForSequenceClassification

from budgetsweep.errors import InputError
from budgetsweep.training.checkpoints import Head, explain_load_error


def load_model(folder: Path, head: Head) -> tuple[Any, list[str]]:
    """The model in float32, and the names of the parameters that have no trained values."""
    kind = (
        AutoModelForMultipleChoice if head.multiple_choice else AutoModelForSequenceClassification
    )
    options: dict[str, Any] = {}
    if head.fresh:
        options["ignore_mismatched_sizes"] = True
        if not head.multiple_choice:
            options["id2label"] = dict(enumerate(head.classes))
            options["label2id"] = {name: index for index, name in enumerate(head.classes)}
    try:
        model, loaded = kind.from_pretrained(
            folder,
            dtype=torch.float32,
            output_loading_info=True,
            trust_remote_code=False,
            **options,
        )
    except (MemoryError, torch.OutOfMemoryError):
        raise
    except Exception as error:  # transformers and safetensors raise many kinds
        raise InputError(
            f"The model in {folder} cannot be loaded for this task: {explain_load_error(error)}"
        ) from None

    absent = set(loaded["missing_keys"]) | {entry[0] for entry in loaded["mismatched_keys"]}
    in_head = {id(parameter) for module in head_modules(model) for parameter in module.parameters()}
    in_body = {id(parameter) for parameter in model.base_model.parameters()}
    fresh = []
    for name, parameter in model.named_parameters():
        if name in absent and not (head.fresh and id(parameter) in in_head):
            raise InputError(
                f"The model in {folder} has no weights for {name}, so it would start from noise. "
                "Use a complete checkpoint; if only its head is missing, set head: new."
            )
        # ModernBERT's `head` is pretrained with its layers, and only `classifier` is the task's.
        pretrained = id(parameter) in in_body or name.startswith("head.")
        if name in absent or (head.fresh and not pretrained):
            fresh.append(name)
    return model, fresh


def head_modules(model: Any) -> list[nn.Module]:
    """What sits above the encoder layers, and is trained even with `layers: 0`."""
    modules = [child for child in model.children() if child is not model.base_model]
    pooler = getattr(model.base_model, "pooler", None)
    return modules if pooler is None else [*modules, pooler]


@torch.no_grad()
def draw_fresh_weights(model: Any, names: list[str], seed: int) -> None:
    """Initialise these parameters as BERT does, from the seed alone and alike on any device."""
    generator = torch.Generator().manual_seed(seed)
    spread = getattr(model.config, "initializer_range", 0.02)
    for name in names:
        parameter = model.get_parameter(name)
        if parameter.ndim > 1:
            parameter.copy_(torch.randn(parameter.shape, generator=generator) * spread)
        else:
            parameter.fill_(0.0 if name.endswith("bias") else 1.0)


def reads_segments(config: Any) -> bool:
    """Whether the model tells a pair's two texts apart by `token_type_ids`."""
    return config.model_type == "xlnet" or getattr(config, "type_vocab_size", 0) > 1
