"""Loading a Hugging Face model with the head that the task needs."""

import json
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import torch
import transformers
from torch import Tensor, nn

from budgetsweep.errors import InputError
from budgetsweep.learners.checkpoints import PACKED_FAMILIES, explain_load_error
from budgetsweep.learners.heads import Head
from budgetsweep.learners.initialization import CHECKPOINT_INIT, Initialization


class MeanPooled(nn.Module):
    """An encoder whose only head is a linear layer on the normalised mean over tokens."""

    def __init__(self, encoder: Any, outputs: int) -> None:
        super().__init__()
        encoder.pooler = None
        self.base_model, self.config = encoder, encoder.config
        self.norm = nn.LayerNorm(self.config.hidden_size, 1e-12, elementwise_affine=False)
        self.classifier = nn.Linear(self.config.hidden_size, outputs)

    def forward(self, **inputs: Any) -> Any:
        flat = {n: v.flatten(0, -2) if isinstance(v, Tensor) else v for n, v in inputs.items()}
        mask = flat["attention_mask"][:, None].float()
        mean = (mask @ self.base_model(**flat).last_hidden_state)[:, 0] / mask.sum(dim=2)
        return SimpleNamespace(logits=self.classifier(self.norm(mean)))


def load_model(
    folder: Path, head: Head, init: Initialization = CHECKPOINT_INIT
) -> tuple[Any, list[str]]:
    """The model in float32, and the names of the parameters that each fit draws anew."""
    if not init.from_probe:
        return _classifier(folder, head)
    if init.layer is None:
        model, fresh = _classifier(folder, head)
        draw_fresh_weights(model, fresh, 0)
        for parameter in map(model.get_parameter, fresh):
            if parameter.ndim > 1:  # a new layer passes the pooled state on
                parameter.data.zero_().fill_diagonal_(0.25)
    else:
        model = MeanPooled(
            _encoder(folder, init.layer), 1 if head.multiple_choice else len(head.classes)
        )
    # A few epochs from a good start need no dropout, which costs a CPU a sixth of its time.
    for module in model.modules():
        if isinstance(module, nn.Dropout):
            module.p = 0.0
    return model, []


def _encoder(folder: Path, layers: int) -> Any:
    config = json.loads((folder / "config.json").read_bytes())
    family = config.get("model_type", "bert")
    # AutoModel would want a decoder, which checkpoints such as sentence-t5 leave out.
    kind = "ForTextEncoding" if family.endswith("t5") else ""
    cut = {"num_hidden_layers": layers} if family in PACKED_FAMILIES else {}
    model, loaded = _load(kind, folder, cut)
    if missing := [name for name in loaded["missing_keys"] if "pooler" not in name]:
        raise InputError(f"{folder} has no weights for {min(missing)}. Use a complete model.")
    return model.get_encoder() if hasattr(model, "decoder") else model


def _classifier(folder: Path, head: Head) -> tuple[Any, list[str]]:
    options: dict[str, Any] = {}
    if head.fresh:
        options["ignore_mismatched_sizes"] = True
        if not head.multiple_choice:
            options["id2label"] = dict(enumerate(head.classes))
            options["label2id"] = {name: index for index, name in enumerate(head.classes)}
    kind = "ForMultipleChoice" if head.multiple_choice else "ForSequenceClassification"
    model, loaded = _load(kind, folder, options)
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


def _load(kind: str, folder: Path, options: dict[str, Any]) -> tuple[Any, dict[str, Any]]:
    verbosity = transformers.logging.get_verbosity()
    transformers.logging.set_verbosity_error()  # it would list a head's weights as unused or new
    transformers.logging.disable_progress_bar()
    try:
        return getattr(transformers, f"AutoModel{kind}").from_pretrained(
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
    finally:
        transformers.logging.set_verbosity(verbosity)


def head_modules(model: Any) -> list[nn.Module]:
    """What sits above the encoder layers, and is trained even with `layers: 0`."""
    modules = [child for child in model.children() if child is not model.base_model]
    pooler = getattr(model.base_model, "pooler", None)
    return modules if pooler is None else [*modules, pooler]


def last_layer(model: Any, head: Head) -> nn.Linear:
    layers = [m for top in head_modules(model) for m in top.modules() if isinstance(m, nn.Linear)]
    if isinstance(model, MeanPooled):
        return model.classifier
    width = 1 if head.multiple_choice else model.config.num_labels
    return [layer for layer in layers if layer.out_features == width][-1]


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
