"""This module loads a Hugging Face model with the head that the task needs."""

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

_PASS_THROUGH_SCALE = 0.25
"""Under a probe, a head's new layers are the identity times this, and pass the pooled state on."""


class MeanPooled(nn.Module):
    """A mean-pooled model is an encoder with one linear layer on the normalised mean over tokens.

    Args:
        encoder: A model from `transformers` without a head. Its pooler is removed.
        outputs: The number of logits for a sequence.
    """

    def __init__(self, encoder: Any, outputs: int) -> None:
        super().__init__()
        encoder.pooler = None
        self.base_model = encoder
        self.config = encoder.config
        self.norm = nn.LayerNorm(self.config.hidden_size, 1e-12, elementwise_affine=False)
        self.classifier = nn.Linear(self.config.hidden_size, outputs)

    def forward(self, **inputs: Any) -> Any:
        """Classify padded sequences.

        Args:
            **inputs: The encoder's arguments, with `attention_mask` among them. Tensors are
                sequences × length, or items × options × length.

        Returns:
            An object whose `logits` are sequences × outputs.
        """
        flat_inputs = {
            name: value.flatten(0, -2) if isinstance(value, Tensor) else value
            for name, value in inputs.items()
        }
        mask = flat_inputs["attention_mask"][:, None].float()
        mean = (mask @ self.base_model(**flat_inputs).last_hidden_state)[:, 0] / mask.sum(dim=2)
        return SimpleNamespace(logits=self.classifier(self.norm(mean)))


def load_model(
    folder: Path, head: Head, init: Initialization = CHECKPOINT_INIT
) -> tuple[Any, list[str]]:
    """Load a pretrained model as a classifier for a task.

    Args:
        folder: The model's files.
        head: The classes, which of the model's outputs scores each, and whether the head is new.
        init: What fits start from. If that is a probe (a linear classifier on the frozen encoder),
            the model has no dropout. If it also has a `layer`, the model reads the mean over tokens
            there.

    Returns:
        The model in float32, and the names of the parameters that each fit must draw anew. For a
        start from a probe there are none.

    Raises:
        InputError: If the model cannot be loaded, or lacks weights that should be pretrained.
    """
    if not init.from_probe:
        return _load_classifier(folder, head)
    if init.layer is None:
        model, fresh_names = _load_classifier(folder, head)
        draw_fresh_weights(model, fresh_names, seed=0)
        for parameter in map(model.get_parameter, fresh_names):
            if parameter.ndim > 1:
                parameter.data.zero_().fill_diagonal_(_PASS_THROUGH_SCALE)
    else:
        outputs = 1 if head.multiple_choice else len(head.classes)
        model = MeanPooled(_load_encoder(folder, init.layer), outputs)
    # A few epochs from a good start need no dropout, which costs a CPU a sixth of its time.
    for module in model.modules():
        if isinstance(module, nn.Dropout):
            module.p = 0.0
    return model, []


def head_modules(model: Any) -> list[nn.Module]:
    """List the modules above a model's encoder layers, which are trained even with `layers: 0`.

    Args:
        model: A classifier.

    Returns:
        Its children other than the encoder, and then the encoder's pooler if there is one.
    """
    modules = [child for child in model.children() if child is not model.base_model]
    pooler = getattr(model.base_model, "pooler", None)
    if pooler is not None:
        modules.append(pooler)
    return modules


def find_output_layer(model: Any, head: Head) -> nn.Linear:
    """Find the linear layer that gives a model's logits.

    Args:
        model: A classifier.
        head: Says whether the task is multiple choice, where that layer has a single output.

    Returns:
        The last linear layer above the encoder that has the right number of outputs.
    """
    if isinstance(model, MeanPooled):
        return model.classifier
    outputs = 1 if head.multiple_choice else model.config.num_labels
    candidates = [
        module
        for parent in head_modules(model)
        for module in parent.modules()
        if isinstance(module, nn.Linear) and module.out_features == outputs
    ]
    return candidates[-1]


@torch.no_grad()
def draw_fresh_weights(model: Any, names: list[str], seed: int) -> None:
    """Initialise some of a model's parameters as BERT does.

    Matrices are drawn from a normal distribution, biases become zero, and norms' scales one.

    Args:
        model: The model, which is changed in place.
        names: The parameters' names.
        seed: Alone determines the values, which are the same on any device.
    """
    generator = torch.Generator().manual_seed(seed)
    std = getattr(model.config, "initializer_range", 0.02)
    for name in names:
        parameter = model.get_parameter(name)
        if parameter.ndim > 1:
            parameter.copy_(torch.randn(parameter.shape, generator=generator) * std)
        else:
            parameter.fill_(0.0 if name.endswith("bias") else 1.0)


def uses_segment_ids(config: Any) -> bool:
    """Tell whether a model tells a pair's two texts apart by `token_type_ids`.

    Args:
        config: The model's config, as `transformers` loads it.

    Returns:
        True for XLNet, and for models with more than one segment embedding.
    """
    return config.model_type == "xlnet" or getattr(config, "type_vocab_size", 0) > 1


def _load_encoder(folder: Path, layers: int) -> Any:
    """Load a pretrained model's encoder in float32, without a head.

    Args:
        folder: The model's files.
        layers: The number of lowest layers that a BERT-like model keeps. Other models keep all.

    Returns:
        The model, or only its encoder half if it also has a decoder.

    Raises:
        InputError: If it cannot be loaded, or any weights are missing other than the pooler's.
    """
    config = json.loads((folder / "config.json").read_bytes())
    family = config.get("model_type", "bert")
    # AutoModel would want a decoder, which checkpoints such as sentence-t5 leave out.
    class_suffix = "ForTextEncoding" if family.endswith("t5") else ""
    options = {"num_hidden_layers": layers} if family in PACKED_FAMILIES else {}
    model, loading_info = _load_pretrained(class_suffix, folder, options)
    if missing := [name for name in loading_info["missing_keys"] if "pooler" not in name]:
        raise InputError(f"{folder} has no weights for {min(missing)}. Use a complete model.")
    return model.get_encoder() if hasattr(model, "decoder") else model


def _load_classifier(folder: Path, head: Head) -> tuple[Any, list[str]]:
    """Load a pretrained model in float32, with its family's usual head for the task.

    Args:
        folder: The model's files.
        head: Gives the classes, whether the task is multiple choice, and whether the head is new.

    Returns:
        The model, and the names of a new head's parameters, which each fit must draw at random.
        There are none if the trained head is kept.

    Raises:
        InputError: If it cannot be loaded, or any weights are missing other than a new head's.
    """
    options: dict[str, Any] = {}
    if head.fresh:
        options["ignore_mismatched_sizes"] = True
        if not head.multiple_choice:
            options["id2label"] = dict(enumerate(head.classes))
            options["label2id"] = {name: index for index, name in enumerate(head.classes)}
    class_suffix = "ForMultipleChoice" if head.multiple_choice else "ForSequenceClassification"
    model, loading_info = _load_pretrained(class_suffix, folder, options)
    absent = set(loading_info["missing_keys"])
    absent.update(entry[0] for entry in loading_info["mismatched_keys"])
    in_head = {id(parameter) for module in head_modules(model) for parameter in module.parameters()}
    in_encoder = {id(parameter) for parameter in model.base_model.parameters()}
    fresh_names = []
    for name, parameter in model.named_parameters():
        if name in absent and not (head.fresh and id(parameter) in in_head):
            raise InputError(
                f"The model in {folder} has no weights for {name}, so it would start from noise. "
                "Use a complete checkpoint; if only its head is missing, set head: new."
            )
        # ModernBERT's `head` is pretrained with its layers, and only `classifier` is the task's.
        is_pretrained = id(parameter) in in_encoder or name.startswith("head.")
        if name in absent or (head.fresh and not is_pretrained):
            fresh_names.append(name)
    return model, fresh_names


def _load_pretrained(
    class_suffix: str, folder: Path, options: dict[str, Any]
) -> tuple[Any, dict[str, Any]]:
    """Load a model in float32 through `transformers`, without its warnings.

    Its progress bars are switched off for the whole process. No code from the model's folder is
    run.

    Args:
        class_suffix: What follows `AutoModel` in the class's name, such as "ForMultipleChoice", or
            "".
        folder: The model's files.
        options: Further keyword arguments for `from_pretrained`.

    Returns:
        The model, and the report from `transformers` of weights that were missing or did not fit.

    Raises:
        InputError: For any failure but a lack of memory, whose error is passed on.
    """
    verbosity = transformers.logging.get_verbosity()
    transformers.logging.set_verbosity_error()  # It would list a head's weights as unused or new.
    transformers.logging.disable_progress_bar()
    try:
        return getattr(transformers, f"AutoModel{class_suffix}").from_pretrained(
            folder,
            dtype=torch.float32,
            output_loading_info=True,
            trust_remote_code=False,
            **options,
        )
    except (MemoryError, torch.OutOfMemoryError):
        raise
    except Exception as error:  # transformers and safetensors raise many kinds.
        raise InputError(
            f"The model in {folder} cannot be loaded for this task: {explain_load_error(error)}"
        ) from None
    finally:
        transformers.logging.set_verbosity(verbosity)
